"""The rows that make up the graph, newest first and a page at a time, so that a hub costs what is read of it."""

from collections.abc import Iterator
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
) -> Iterator[Record]:
    """Claims with an object, or with a value instead; `at` keeps those with one id at one end."""
    tests: dict[str, Any] = {"+world IN (?*)": worlds, "+status IN (?*)": ["active", "merged"]}
    tests["+value <> ?" if valued else "+object <> ?"] = ""
    if relations:
        tests["relation IN (?*)"] = relations
    if at:
        tests[f"{at[0]} = ?"] = at[1]
    return _paged(ledger, Record, position, tests)


def links(
    ledger: Ledger, position: int, *, kind: str, at: tuple[Literal["source", "target"], str] | None = None
) -> Iterator[Link]:
    return _paged(ledger, Link, position, {"kind = ?": kind} | ({f"{at[0]} = ?": at[1]} if at else {}))


def worlds(ledger: Ledger) -> list[str]:
    """Of every version, so that the index alone answers."""
    return [world for (world,) in ledger.connection.run("SELECT DISTINCT world FROM records ORDER BY world LIMIT 200")]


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
