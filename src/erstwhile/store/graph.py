"""The rows that make up the graph, newest first and a page at a time, so that a hub costs what is read of it."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar

from erstwhile.model.records import Link, Record, Row
from erstwhile.store.ledger import VISIBLE, Ledger
from erstwhile.store.tables import VERSIONED

R = TypeVar("R", bound=Row)

_FIRST_PAGE = 64
_LARGEST_PAGE = 4096


def triples(
    ledger: Ledger,
    position: int,
    *,
    worlds: list[str],
    relations: list[str],
    at: tuple[Literal["subject", "object"], str] | None = None,
    valued: bool = False,
    types: Sequence[str] = (),
) -> Iterator[Record]:
    """Claims with an object, or with a value instead; `at` keeps those with one id at one end."""
    tests: dict[str, Any] = {"+world IN (?*)": worlds, "+status IN (?*)": ["active", "merged"]}
    tests["+value <> ?" if valued else "+object <> ?"] = ""
    if relations:
        tests["relation IN (?*)"] = relations
    if at:
        tests[f"{at[0]} = ?"] = at[1]
    return _paged(ledger, Record, position, tests | _touching("records.id, records.subject, records.object", types))


def links(
    ledger: Ledger,
    position: int,
    *,
    kind: str,
    at: tuple[Literal["source", "target"], str] | None = None,
    types: Sequence[str] = (),
) -> Iterator[Link]:
    tests = {"kind = ?": kind} | ({f"{at[0]} = ?": at[1]} if at else {})
    return _paged(ledger, Link, position, tests | _touching("links.source, links.target", types))


def _touching(ends: str, types: Sequence[str]) -> dict[str, Any]:
    """It errs on the side of keeping: any version counts, and so does whatever was merged into another record."""
    typed = "+other.type IN (?*) OR +other.status = 'merged'"
    test = f"EXISTS (SELECT 1 FROM records AS other WHERE other.id IN ({ends}) AND ({typed}))"
    return {test: list(types)} if types else {}


def _paged(ledger: Ledger, row: type[R], position: int, tests: dict[str, Any]) -> Iterator[R]:
    table = VERSIONED[row]
    where = " AND ".join([*tests, VISIBLE])
    sql = f"SELECT {table.columns} FROM {table.name} WHERE {where} ORDER BY key DESC LIMIT ? OFFSET ?"
    offset, size = 0, _FIRST_PAGE
    while True:
        page = ledger.connection.run(sql, *tests.values(), position, position, size, offset)
        yield from map(table.decode, page)
        if len(page) < size:
            return
        offset, size = offset + size, min(size * 8, _LARGEST_PAGE)
