"""Queries on records by their edges, their dates and what they concern.

Edges come newest first and a page at a time, so that a hub costs only what is read of it. The other queries read ids
and dates without the records themselves.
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

# The tables that make up a record, each with the column that holds the record's id.
OWNERS = {"records": "id", "assertions": "record", "links": "source", "passages": "record"}


class RecordQueries:
    """Records by their edges, their dates and what they concern."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def unstamped_rewordings(self, position: int) -> dict[tuple[str, str], int]:
        """Return, by a record's id and text, when it was reworded so without a stamp. An undo says nothing anew."""
        sql = """
            SELECT later.id, later.text, changes.at FROM records AS earlier
            CROSS JOIN records AS later CROSS JOIN changes
            WHERE earlier.until <= ? AND later.id = earlier.id AND +later.since = earlier.until
            AND later.code = '' AND later.text <> earlier.text
            AND changes.position = later.since AND changes.verb <> 'undo' ORDER BY changes.at
        """
        return {(id, text): at for id, text, at in self._connection.run(sql, position)}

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
        """Yield the claims with an object, or with a value if `valued`. `at` keeps those with one id at one end."""
        tests: dict[str, Any] = {"+world IN (?*)": worlds, "+status IN (?*)": ["active", "merged"]}
        filled_column = "value" if valued else "object"
        tests[f"+{filled_column} <> ?"] = ""
        if relations:
            tests["relation IN (?*)"] = relations
        if at:
            tests[f"{at[0]} = ?"] = at[1]
        if types:
            tests[_may_have_type("records.id, records.subject, records.object")] = list(types)
        return self._paged(Record, position, tests)

    def links(
        self,
        position: int,
        *,
        kind: str,
        at: tuple[Literal["source", "target"], str] | None = None,
        types: Sequence[str] = (),
    ) -> Iterator[Link]:
        """Yield the links of a kind. `at` keeps those with one id at one end."""
        tests: dict[str, Any] = {"kind = ?": kind}
        if at:
            tests[f"{at[0]} = ?"] = at[1]
        if types:
            tests[_may_have_type("links.source, links.target")] = list(types)
        return self._paged(Link, position, tests)

    def _paged(self, row: type[R], position: int, tests: dict[str, Any]) -> Iterator[R]:
        """Yield the rows that pass the tests, newest first, reading ever larger pages."""
        table = VERSIONED[row]
        where = " AND ".join([*tests, VISIBLE])
        sql = f"SELECT {table.columns} FROM {table.name} WHERE {where} ORDER BY key DESC LIMIT ? OFFSET ?"
        offset = 0
        size = _FIRST_PAGE
        while True:
            page = self._connection.run(sql, *tests.values(), position, position, size, offset)
            yield from map(table.decode, page)
            if len(page) < size:
                return
            offset += size
            size = min(size * 8, _LARGEST_PAGE)

    def event_dates(self, position: int, selection: Selection) -> dict[str, tuple[str, str]]:
        """Return each event's fields `date` and `timeline`, in the order written."""
        where, values = replace(selection, types=["event"]).where(position)
        found = self._connection.run(f"SELECT id, fields FROM records WHERE {where} ORDER BY +key", *values)
        all_fields = _decoded(text for _, text in found)
        dates = {}
        for (id, _), fields in zip(found, all_fields, strict=True):
            dates[id] = (str(fields.get("date") or ""), str(fields.get("timeline") or ""))
        return dates

    def stated_periods(self, position: int, selection: Selection) -> list[tuple[str, str, str]]:
        """Return the record, start and end of each assertion that states either."""
        where, values = selection.where(position)
        sql = (
            f"SELECT record, valid_from, valid_until FROM assertions WHERE (valid_from != '' OR valid_until != '') "
            f"AND {VISIBLE} AND EXISTS (SELECT 1 FROM records WHERE id = assertions.record AND {where}) ORDER BY +key"
        )
        return self._connection.run(sql, position, position, *values)

    def ids_concerning(self, position: int, ids: list[str]) -> list[str]:
        """Return the ids of the claims that name any of these records, and of the records that are about one."""
        ways = (
            "id FROM records WHERE subject IN (?*)",
            "id FROM records WHERE object IN (?*)",
            "source FROM links WHERE target IN (?*) AND kind = 'about'",
        )
        sql = " UNION ".join(f"SELECT {way} AND {VISIBLE}" for way in ways)
        values = [ids, position, position] * len(ways)
        return [id for (id,) in self._connection.run(f"{sql} ORDER BY 1", *values)]

    def claims_at(self, position: int, end: str, ids: list[str], limit: int) -> list[str]:
        """Return the ids of the latest active claims whose `end`, subject or object, is one of these."""
        is_active = f"+status = 'active' AND {VISIBLE}"
        sql = f"SELECT id FROM records WHERE {end} IN (?*) AND {is_active} ORDER BY +key DESC LIMIT ?"
        return [id for (id,) in self._connection.run(sql, ids, position, position, limit)]

    def is_used(self, column: str, value: str) -> bool:
        """Tell whether any version of any record has this value in this column."""
        return bool(self._connection.run(f"SELECT 1 FROM records WHERE {column} = ? LIMIT 1", value))

    def names(self, position: int, world: str, limit: int, type: str = "") -> list[str]:
        """Return the titles and aliases of a world's newest active records that have one."""
        sql = f"""
            SELECT title, aliases FROM records
            WHERE title <> '' AND +status = 'active' AND +world = ? AND ? IN ('', type) AND {VISIBLE}
            ORDER BY key DESC LIMIT ?
        """
        names = []
        for title, aliases in self._connection.run(sql, world, type, position, position, limit):
            names.append(title)
            if len(aliases) > len("[]"):
                names += json.loads(aliases)
        return names

    def tags(self, limit: int) -> list[str]:
        """Return the tags of the newest records that have any."""
        sql = "SELECT tags FROM records WHERE length(tags) > 2 AND +until IS NULL ORDER BY key DESC LIMIT ?"
        lists = {tags for (tags,) in self._connection.run(sql, limit)}
        return sorted({tag for tags in lists for tag in json.loads(tags)})

    def positions_changing(self, position: int, ids: list[str]) -> list[int]:
        """Return the positions where the records, or their assertions, links or passages, were written or gave way."""
        sql = " UNION ".join(
            f"SELECT since, until FROM {table} WHERE {owner} IN (?*) AND +since <= ?" for table, owner in OWNERS.items()
        )
        values = [ids, position] * len(OWNERS)
        versions = self._connection.run(sql, *values)
        return sorted({bound for bounds in versions for bound in bounds if bound})

    def positions_within(self, position: int, selection: Selection) -> list[int]:
        """Return the positions that changed any record that was ever in a selection's worlds and projects."""
        sql = "SELECT DISTINCT id FROM records WHERE +since <= ?"
        values: list[Any] = [position]
        if selection.worlds:
            sql += " AND world IN (?*)"
            values.append(selection.worlds)
        if selection.projects:
            sql += " AND project IN (?*)"
            values.append(selection.projects)
        found = self._connection.run(sql, *values)
        return self.positions_changing(position, [id for (id,) in found])

    def stated_dates(self, after: int = 0) -> set[str]:
        """Return the starts, ends and events' dates written after a position that stand now. Some are no dates."""
        return self._dates("since > ? AND +until IS NULL", after)

    def withdrawn_dates(self, after: int) -> set[str]:
        """Return the dates, as `stated_dates` does, of the versions that gave way after a position."""
        return self._dates("until > ?", after)

    def _dates(self, test: str, position: int) -> set[str]:
        stated = f"(valid_from != '' OR valid_until != '') AND {test}"
        periods = self._connection.run(
            f"SELECT DISTINCT valid_from, valid_until FROM assertions WHERE {stated}", position
        )
        events = self._connection.run(f"SELECT DISTINCT fields FROM records WHERE +type = 'event' AND {test}", position)
        dates = {str(fields.get("date")) for fields in _decoded(text for (text,) in events)}
        return dates | {date for period in periods for date in period}


def _may_have_type(id_columns: str) -> str:
    """Return SQL that tells whether a record in one of the columns may have one of some types.

    It errs on the side of keeping: any version counts, and so does whatever was merged into another record.
    """
    typed = "+other.type IN (?*) OR +other.status = 'merged'"
    return f"EXISTS (SELECT 1 FROM records AS other WHERE other.id IN ({id_columns}) AND ({typed}))"


def _decoded(texts: Iterable[str]) -> list[dict[str, Any]]:
    """Decode JSON objects as one array, which is several times as fast as one by one."""
    return list(json.loads(f"[{','.join(texts)}]"))
