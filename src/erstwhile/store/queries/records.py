"""The rows that make up the graph, newest first and a page at a time, so that a hub costs what is read of it.

Which records concern something, and the dates that they carry, read without the records themselves.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar

from erstwhile.model.records import Link, Record, Row
from erstwhile.store.engine import Connection
from erstwhile.store.ledger import VERSIONED, VISIBLE, Selection

R = TypeVar("R", bound=Row)

_FIRST_PAGE = 64
_LARGEST_PAGE = 4096


def _touching(ends: str, types: Sequence[str]) -> dict[str, Any]:
    """It errs on the side of keeping: any version counts, and so does whatever was merged into another record."""
    typed = "+other.type IN (?*) OR +other.status = 'merged'"
    test = f"EXISTS (SELECT 1 FROM records AS other WHERE other.id IN ({ends}) AND ({typed}))"
    return {test: list(types)} if types else {}


# The tables that make up a record, each with the column that holds the record's id.
OWNERS = {"records": "id", "assertions": "record", "links": "source", "passages": "record"}


def _decoded(texts: Iterable[str]) -> list[dict[str, Any]]:
    """As one array, which is several times as fast as one by one."""
    return list(json.loads(f"[{','.join(texts)}]"))


class RecordQueries:
    """Records by their edges, their dates and what they concern."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def triples(
        self,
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
        return self._paged(Record, position, tests | _touching("records.id, records.subject, records.object", types))

    def links(
        self,
        position: int,
        *,
        kind: str,
        at: tuple[Literal["source", "target"], str] | None = None,
        types: Sequence[str] = (),
    ) -> Iterator[Link]:
        tests = {"kind = ?": kind} | ({f"{at[0]} = ?": at[1]} if at else {})
        return self._paged(Link, position, tests | _touching("links.source, links.target", types))

    def _paged(self, row: type[R], position: int, tests: dict[str, Any]) -> Iterator[R]:
        table = VERSIONED[row]
        where = " AND ".join([*tests, VISIBLE])
        sql = f"SELECT {table.columns} FROM {table.name} WHERE {where} ORDER BY key DESC LIMIT ? OFFSET ?"
        offset, size = 0, _FIRST_PAGE
        while True:
            page = self._connection.run(sql, *tests.values(), position, position, size, offset)
            yield from map(table.decode, page)
            if len(page) < size:
                return
            offset, size = offset + size, min(size * 8, _LARGEST_PAGE)

    def event_dates(self, position: int, selection: Selection) -> dict[str, tuple[str, str]]:
        """Each event's fields `date` and `timeline`, in the order written."""
        where, values = replace(selection, types=["event"]).where(position)
        found = self._connection.run(f"SELECT id, fields FROM records WHERE {where} ORDER BY +key", *values)
        decoded = zip((id for id, _ in found), _decoded(fields for _, fields in found), strict=True)
        return {id: (str(fields.get("date") or ""), str(fields.get("timeline") or "")) for id, fields in decoded}

    def stated_periods(self, position: int, selection: Selection) -> list[tuple[str, str, str]]:
        """The record, start and end of each assertion that states either."""
        where, values = selection.where(position)
        sql = (
            f"SELECT record, valid_from, valid_until FROM assertions WHERE (valid_from != '' OR valid_until != '') "
            f"AND {VISIBLE} AND EXISTS (SELECT 1 FROM records WHERE id = assertions.record AND {where}) ORDER BY +key"
        )
        return self._connection.run(sql, position, position, *values)

    def ids_concerning(self, position: int, ids: list[str]) -> list[str]:
        ways = (
            "id FROM records WHERE subject IN (?*)",
            "id FROM records WHERE object IN (?*)",
            "source FROM links WHERE target IN (?*) AND kind = 'about'",
        )
        sql = " UNION ".join(f"SELECT {way} AND {VISIBLE}" for way in ways)
        return [id for (id,) in self._connection.run(f"{sql} ORDER BY 1", *[ids, position, position] * len(ways))]

    def claims_at(self, position: int, end: str, ids: list[str], limit: int) -> list[str]:
        """The latest active claims whose `end`, subject or object, is one of these."""
        standing = f"+status = 'active' AND {VISIBLE}"
        sql = f"SELECT id FROM records WHERE {end} IN (?*) AND {standing} ORDER BY +key DESC LIMIT ?"
        return [id for (id,) in self._connection.run(sql, ids, position, position, limit)]

    def is_used(self, column: str, value: str) -> bool:
        """By any version of any record."""
        return bool(self._connection.run(f"SELECT 1 FROM records WHERE {column} = ? LIMIT 1", value))

    def positions_changing(self, position: int, ids: list[str]) -> list[int]:
        """Where the records, or their assertions, links or passages, were written or gave way."""
        sql = " UNION ".join(
            f"SELECT since, until FROM {table} WHERE {owner} IN (?*) AND +since <= ?" for table, owner in OWNERS.items()
        )
        return sorted(
            {at for bounds in self._connection.run(sql, *[ids, position] * len(OWNERS)) for at in bounds if at}
        )

    def positions_within(self, position: int, selection: Selection) -> list[int]:
        """The same, for every record that was ever in a selection's worlds and projects."""
        wanted = {
            name: values for name, values in (("world", selection.worlds), ("project", selection.projects)) if values
        }
        tests = "".join(f" AND {name} IN (?*)" for name in wanted)
        found = self._connection.run(
            f"SELECT DISTINCT id FROM records WHERE +since <= ?{tests}", position, *wanted.values()
        )
        return self.positions_changing(position, [id for (id,) in found])

    def stated_dates(self) -> set[str]:
        """Every start, end and event's date that stands now, in any world. Some are no dates."""
        stated = "(valid_from != '' OR valid_until != '') AND +until IS NULL"
        periods = self._connection.run(f"SELECT DISTINCT valid_from, valid_until FROM assertions WHERE {stated}")
        events = self._connection.run("SELECT DISTINCT fields FROM records WHERE type = 'event' AND +until IS NULL")
        dates = {str(fields.get("date")) for fields in _decoded(one for (one,) in events)}
        return dates | {date for period in periods for date in period}
