"""The ledger: changes in order, and the versions of rows that they opened and closed.

Each kind of row in the model has a table whose columns have the same names.
"""

import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

from erstwhile.model.code.stamps import NO_STAMP, CodeStamp
from erstwhile.model.identity import facets
from erstwhile.model.records import Assertion, Change, Link, Mark, Operation, Passage, Record, Row
from erstwhile.model.time.dates import DAY, date_only_bound
from erstwhile.store.engine import IN_ANY_TEXTS, Connection, damaged, in_pages

T = TypeVar("T")
R = TypeVar("R", bound=Row)
Match = str | int | list[Any]

# The unary plus keeps the planner off the indexes on positions, which would be the worst choice.
VISIBLE = "+since <= ? AND (+until IS NULL OR +until > ?)"
_FIRST_SAID = "SELECT min(said_at) FROM assertions WHERE record = records.id"

# The two ways to choose a bundle's records. Each defines `chosen`, a table of their keys and ids.
_ASKED = f"chosen AS (SELECT key, id FROM records WHERE id {IN_ANY_TEXTS} AND {VISIBLE})"
_ASKED_WITH_VALUES = f"""
    asked AS (SELECT id, type, subject, relation, object FROM records WHERE id {IN_ANY_TEXTS} AND {VISIBLE}),
    relations AS (SELECT DISTINCT subject, relation FROM asked WHERE relation <> '' AND type <> 'event'),
    given AS (
        SELECT id, object FROM relations CROSS JOIN records
        WHERE records.subject = relations.subject AND records.relation = relations.relation AND {VISIBLE}
    ),
    wanted AS (
        SELECT id FROM asked UNION SELECT subject FROM asked UNION SELECT object FROM asked
        UNION SELECT id FROM given UNION SELECT object FROM given
    ),
    chosen AS (
        SELECT key, records.id FROM wanted CROSS JOIN records
        WHERE records.id BETWEEN wanted.id AND wanted.id AND {VISIBLE}
    )
"""


def _json(text: str) -> Any:
    return {} if text == "{}" else json.loads(text)


def _strings(text: str) -> tuple[str, ...]:
    return () if text == "[]" else tuple(json.loads(text))


@lru_cache(maxsize=1024)  # a session's thousands of passages share a few
def read_stamp(text: str) -> CodeStamp:
    return CodeStamp.of(json.loads(text)) if text else NO_STAMP


class Table(Generic[T]):
    """Maps one of the model's row classes to its table. `decoders` read the columns that are not stored as they are."""

    def __init__(self, name: str, row: type[T], **decoders: Callable[[Any], Any]) -> None:
        self.name = name
        self.row = row
        self.names = [field.name for field in dataclasses.fields(row)]  # type: ignore[arg-type]
        self.columns = ", ".join(f'"{column}"' for column in self.names)
        self.slots = ", ".join("?" for _ in self.names)
        self.insert = f"INSERT INTO {name} ({self.columns}) VALUES ({self.slots})"
        self.update = f"UPDATE {name} SET " + ", ".join(f'"{column}" = ?' for column in self.names)
        self.has_decoders = bool(decoders)
        self._decoders = decoders
        self._setters = [getattr(row, name).__set__ for name in self.names]

    def decode(self, values: Sequence[Any]) -> T:
        """Return the row with these values. It sets the slots itself: a frozen `__init__` takes three times as long."""
        row = object.__new__(self.row)
        for fill, value in zip(self._setters, values, strict=True):
            fill(row, value)
        try:
            for name, decoder in self._decoders.items():
                object.__setattr__(row, name, decoder(getattr(row, name)))
        except (ValueError, TypeError):
            raise damaged("The space", f"one of its {self.name} can't be read") from None
        return row

    def encode(self, row: T, **instead: Any) -> list[Any]:
        """Return a row's values as they are stored, with `instead` in place of those that it names."""
        named = {name: getattr(row, name) for name in self.names} | instead
        for name, decoder in self._decoders.items():
            if decoder is bool:
                named[name] = int(named[name])
            elif decoder is read_stamp:
                members = named[name].as_json()
                named[name] = json.dumps(members, ensure_ascii=False, separators=(",", ":")) if members else ""
            else:
                named[name] = json.dumps(named[name], ensure_ascii=False)
        return list(named.values())

    def as_stored(self, row: T, position: int) -> T:
        """Return a row as it would be read back after being written at a position."""
        return self.decode(self.encode(row, since=position))

    def every(self, connection: Connection, key: str, after: int | str = -1) -> Iterator[T]:
        """Yield every row of the table, in the order of the column `key`."""
        return (self.decode(row[1:]) for row in in_pages(connection, self.name, key, self.columns, after))


CHANGES = Table("changes", Change)
RECORDS = Table(
    "records", Record, fields=_json, tags=_strings, aliases=_strings, pinned=bool, untrusted=bool, code=read_stamp
)
VERSIONED: dict[type[Row], Table[Any]] = {
    Record: RECORDS,
    Passage: Table("passages", Passage, code=read_stamp),
    Assertion: Table("assertions", Assertion, code=read_stamp),
    Link: Table("links", Link),
    Mark: Table("marks", Mark, value=_json),
}


class Edition(NamedTuple):
    """Names one state of a space. A write moves the last change; an erasure, a restore or a reindex, the epoch."""

    position: int = 0
    change: str = ""
    at: int = 0
    epoch: str = ""


@dataclass(frozen=True, slots=True)
class Bundle:
    """Records with their assertions and links. Each list is in the order written."""

    records: list[Record] = field(default_factory=list)
    assertions: list[Assertion] = field(default_factory=list)
    links_from: list[Link] = field(default_factory=list)
    links_to: list[Link] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Share:
    """A project's records: all of them, those of one type, or those of every other type."""

    project: str
    only_type: str = ""
    except_type: str = ""

    def holds(self, record: Record) -> bool:
        is_of_type = self.only_type in ("", record.type) and record.type != self.except_type
        return record.project == self.project and is_of_type


@dataclass(frozen=True, slots=True)
class Selection:
    """Which records a read is about. An empty list doesn't narrow."""

    kinds: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)
    shares: list[Share] = field(default_factory=list)  # any of them
    ids: list[str] = field(default_factory=list)
    facets: list[str] = field(default_factory=list)  # all of them
    worlds: list[str] = field(default_factory=list)
    statuses: list[str] = field(default_factory=lambda: ["active"])
    after: int | None = None  # when it was first said, or for a source when it began
    before: int | None = None

    @property
    def is_broad(self) -> bool:
        """Whether it narrows by nothing but world and status."""
        by_column = self.kinds or self.types or self.projects or self.shares or self.ids
        return not (by_column or self.facets) and self.after is None and self.before is None

    def where(self, position: int) -> tuple[str, list[Any]]:
        """Return the selection as a condition on `records`, with the values to bind."""
        tests = [VISIBLE]
        bound: list[Any] = [position, position]
        aside = "+" if self.ids else ""  # ids are the best way in
        columns = {"kind": self.kinds, f"{aside}type": self.types, f"{aside}project": self.projects, "id": self.ids}
        # Nearly every record has the same status and world, so their indexes are no way in.
        columns |= {"+world": self.worlds, "+status": self.statuses}
        for column, values in columns.items():
            if values:
                tests.append(f"{column} IN (?*)")
                bound.append(values)
        for facet in self.facets:
            tests.append("key IN (SELECT version FROM facets WHERE facet = ?)")
            bound.append(facet)
        for comparison, at in ((">=", self.after), ("<", self.before)):
            if at is not None:
                first_said = f"coalesce(({_FIRST_SAID}), at)"
                tests.append(f"{first_said} {comparison} {edge_for(first_said)}")
                bound += [date_only_bound(at), at]
        if self.shares:
            any_share = " OR ".join(["(+project = ? AND ? IN ('', type) AND type != ?)"] * len(self.shares))
            if self.types and "fact" not in self.types:  # other types are rarer than the global project's records
                aside = "+"
            tests.append(f"{aside}project IN (?*) AND ({any_share})")
            bound.append([share.project for share in self.shares])
            for share in self.shares:
                bound += [share.project, share.only_type, share.except_type]
        return " AND ".join(tests), bound


def _matching(columns: dict[str, Match]) -> str:
    """Return a condition that each column has its value, or one of its values."""
    return " AND ".join(
        f'"{name}" IN (?*)' if isinstance(value, list) else f'"{name}" = ?' for name, value in columns.items()
    )


@cache
def _bundle_query(chosen: str) -> str:
    """Return a query whose rows are a part's number and a key, then the columns of a record, an assertion and a link.

    Only the columns of the row's own table are filled. The parts are numbered as `Bundle` lists them.
    The joins say `BETWEEN x AND x` for `= x`, which makes PostgreSQL look each row up by its index: until it has
    statistics, as just after an import, it would hash whole tables.
    """
    tables = [VERSIONED[row] for row in (Record, Assertion, Link)]
    columns = ", ".join(f'{table.name}."{name}"' for table in tables for name in table.names)
    return f"""
        WITH {chosen}, parts AS (
            SELECT 0 AS part, key FROM chosen
            UNION ALL SELECT 1, assertions.key FROM chosen CROSS JOIN assertions
            WHERE record BETWEEN chosen.id AND chosen.id AND {VISIBLE}
            UNION ALL SELECT 2, links.key FROM chosen CROSS JOIN links
            WHERE source BETWEEN chosen.id AND chosen.id AND {VISIBLE}
            UNION ALL SELECT 3, links.key FROM chosen CROSS JOIN links
            WHERE target BETWEEN chosen.id AND chosen.id AND {VISIBLE} AND kind IN (?*)
        )
        SELECT part, parts.key, {columns} FROM parts
        LEFT JOIN records ON records.key
            BETWEEN CASE WHEN part = 0 THEN parts.key END AND CASE WHEN part = 0 THEN parts.key END
        LEFT JOIN assertions ON assertions.key
            BETWEEN CASE WHEN part = 1 THEN parts.key END AND CASE WHEN part = 1 THEN parts.key END
        LEFT JOIN links ON links.key
            BETWEEN CASE WHEN part > 1 THEN parts.key END AND CASE WHEN part > 1 THEN parts.key END
    """


class Ledger:
    """The ledger as one transaction sees it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._next_keys: dict[str, int] = {}  # by table, once this transaction has needed one

    def _select(self, row: type[R], rest: str, *values: Any) -> list[R]:
        table = VERSIONED[row]
        found = self._connection.run(f"SELECT {table.columns} FROM {table.name} WHERE {rest}", *values)
        return [table.decode(values) for values in found]

    def rows(self, row: type[R], position: int, *, limit: int = 2**31, **columns: Match) -> list[R]:
        """Return the rows that stood at a position and have these values, in the order written."""
        rest = f"{_matching(columns)} AND {VISIBLE} ORDER BY +key LIMIT ?"
        return self._select(row, rest, *columns.values(), position, position, limit)

    def versions(self, row: type[R], position: int, **columns: Match) -> list[R]:
        """Return every version written up to a position, standing or not."""
        return self._select(row, f"{_matching(columns)} AND +since <= ? ORDER BY +key", *columns.values(), position)

    def bundle(self, position: int, ids: list[str], kinds: Sequence[str], *, with_values: bool = False) -> Bundle:
        """Return records, their assertions, the links from them and the links of some kinds to them.

        `with_values` adds each triple's subject and object, and its relation's other values with their objects.
        It is one statement, since each costs a round trip on PostgreSQL.
        """
        sql = _bundle_query(_ASKED_WITH_VALUES if with_values else _ASKED)
        positions = [position] * (2 * sql.count(VISIBLE))
        rows = self._connection.run(sql, ids, *positions, list(kinds))
        rows.sort(key=lambda row: row[1])
        assertions = VERSIONED[Assertion]
        links = VERSIONED[Link]
        assertion_start = 2 + len(RECORDS.names)
        link_start = assertion_start + len(assertions.names)
        return Bundle(
            records=[RECORDS.decode(row[2:assertion_start]) for row in rows if row[0] == 0],
            assertions=[assertions.decode(row[assertion_start:link_start]) for row in rows if row[0] == 1],
            links_from=[links.decode(row[link_start:]) for row in rows if row[0] == 2],
            links_to=[links.decode(row[link_start:]) for row in rows if row[0] == 3],
        )

    def passage_versions(self, position: int, ids: list[str]) -> list[tuple[Passage, int | None]]:
        """Return every version of these passages up to a position, each with the position at which it gave way."""
        table = VERSIONED[Passage]
        sql = f"SELECT until, {table.columns} FROM passages WHERE id IN (?*) AND +since <= ? ORDER BY +key"
        return [(table.decode(row[1:]), row[0]) for row in self._connection.run(sql, ids, position)]

    def with_facet(self, position: int, wanted: list[str]) -> list[Record]:
        """Return the records that have any of these facets."""
        rest = f"key IN (SELECT version FROM facets WHERE facet IN (?*)) AND {VISIBLE} ORDER BY key"
        return self._select(Record, rest, wanted, position, position)

    def selected(self, position: int, selection: Selection, *, limit: int, offset: int = 0) -> list[Record]:
        """Return the records of a selection, the most recently written first."""
        where, values = selection.where(position)
        return self._select(Record, f"{where} ORDER BY key DESC LIMIT ? OFFSET ?", *values, limit, offset)

    def active_since(self, earlier: int, position: int, kind: str, *, limit: int) -> list[Record]:
        """Return the active records of a kind that were written after an earlier position, the most recent first."""
        rest = f"since > ? AND kind = ? AND +status = 'active' AND {VISIBLE} ORDER BY +key DESC LIMIT ?"
        return self._select(Record, rest, earlier, kind, position, position, limit)

    def ids_written_since(self, earlier: int, *, limit: int) -> list[str]:
        """Return the record's id for each version that was written after an earlier position."""
        return [id for (id,) in self._connection.run("SELECT id FROM records WHERE since > ? LIMIT ?", earlier, limit)]

    def ids_closed_since(self, earlier: int, position: int) -> set[str]:
        """Return the ids of the records of which a version gave way after an earlier position."""
        sql = "SELECT id FROM records WHERE until > ? AND until <= ?"
        return {id for (id,) in self._connection.run(sql, earlier, position)}

    def passages(self, position: int, record: str, *, start: int = 0, limit: int = 2**31) -> list[Passage]:
        """Return a record's passages in order, from the ordinal `start` on."""
        rest = f"record = ? AND ordinal >= ? AND {VISIBLE} ORDER BY ordinal LIMIT ?"
        return self._select(Passage, rest, record, start, position, position, limit)

    def last_passages(self, position: int, record: str, limit: int) -> list[Passage]:
        """Return a record's last passages, in order."""
        rest = f"record = ? AND {VISIBLE} ORDER BY ordinal DESC LIMIT ?"
        return self._select(Passage, rest, record, position, position, limit)[::-1]

    def next_ordinal(self) -> int:
        """Return a number above that of every assertion so far."""
        return self._next_key("assertions")

    def has_passages(self) -> bool:
        """Tell whether the space holds any passage. Only a write may ask."""
        return self._next_key("passages") > 1

    def _next_key(self, table: str) -> int:
        """Return a table's first unused key. They can be counted on here, since a space has one writer at a time."""
        if not self._next_keys:
            names = [versioned.name for versioned in VERSIONED.values()]
            columns = ", ".join(f"(SELECT coalesce(max(key), 0) + 1 FROM {name})" for name in names)
            self._next_keys = dict(zip(names, self._connection.run(f"SELECT {columns}")[0], strict=True))
        return self._next_keys[table]

    def forget_keys(self) -> None:
        """Read the unused keys anew when they are next needed, as after a rollback."""
        self._next_keys = {}

    def counts(self, column: str) -> dict[str, int]:
        """Return how many active records have each value of a column, the commonest first."""
        sql = f"SELECT +{column}, count(*) FROM records WHERE +until IS NULL AND +status = 'active' GROUP BY 1"
        return dict(self._connection.run(f"{sql} ORDER BY 2 DESC, 1"))

    def ever_used(self, column: str, limit: int) -> list[str]:
        """Return the values of a column in any version of any record, so that its index alone answers."""
        sql = f"SELECT DISTINCT {column} FROM records ORDER BY {column} LIMIT ?"
        return [value for (value,) in self._connection.run(sql, limit)]

    def passage_count(self) -> int:
        """Return how many passages stand now."""
        closed = "SELECT count(*) FROM passages WHERE until IS NOT NULL"
        return int(self._connection.run(f"SELECT (SELECT count(*) FROM passages) - ({closed})")[0][0])

    def _changes(self, rest: str, *values: Any) -> list[Change]:
        found = self._connection.run(f"SELECT {CHANGES.columns} FROM changes {rest}", *values)
        return [CHANGES.decode(row) for row in found]

    def head(self) -> Change | None:
        """Return the last change."""
        return next(iter(self._changes("ORDER BY position DESC LIMIT 1")), None)

    def edition(self) -> Edition:
        epoch = "coalesce((SELECT value FROM index_state WHERE name = 'epoch'), '')"
        found = self._connection.run(f"SELECT position, id, at, {epoch} FROM changes ORDER BY position DESC LIMIT 1")
        return Edition(*found[0]) if found else Edition()

    def change(self, **columns: Match) -> Change | None:
        """Return a change that has these values, or None."""
        return next(iter(self._changes(f"WHERE {_matching(columns)}", *columns.values())), None)

    def changes(self, *, after: int = 0, upto: int = 2**31, limit: int = 2**31, **columns: Match) -> list[Change]:
        """Return the changes that have these values, the newest first."""
        tests = "position > ? AND position <= ?"
        if columns:
            tests += f" AND {_matching(columns)}"
        return self._changes(f"WHERE {tests} ORDER BY position DESC LIMIT ?", after, upto, *columns.values(), limit)

    def position_at(self, at: int) -> int:
        """Return the position of the last change made by this time, or 0."""
        found = self._changes("WHERE at <= ? ORDER BY at DESC, position DESC LIMIT 1", at)
        return found[0].position if found else 0

    def closed_at(self, row: Row) -> int | None:
        """Return the position at which this version gave way, or None."""
        sql = f"SELECT max(until) FROM {VERSIONED[type(row)].name} WHERE id = ? AND +since = ?"
        return self._connection.run(sql, row.id, row.since)[0][0]  # type: ignore[no-any-return]

    def operations(self, position: int, *, limit: int = 2**31) -> list[Operation]:
        """Return what a change did. `limit` holds for each table."""
        found: list[Operation] = []
        for row in VERSIONED:
            closed = self._select(row, "until = ? AND +since < ? ORDER BY key LIMIT ?", position, position, limit)
            opened = self._select(row, f"since = ? AND {VISIBLE} ORDER BY key LIMIT ?", *[position] * 3, limit)
            before = {version.id: version for version in closed}
            found += [Operation(before.pop(version.id, None), version) for version in opened]
            found += [Operation(version, None) for version in before.values()]
        return found

    def apply(self, position: int, operations: Sequence[Operation]) -> None:
        """Write operations on rows of one type."""
        table = VERSIONED[type(operations[0].row)]
        self._connection.run_many(
            f"UPDATE {table.name} SET until = ? WHERE id = ? AND +until IS NULL",
            [(position, operation.before.id) for operation in operations if operation.before],
        )
        new_rows: list[Any] = [operation.after for operation in operations if operation.after]
        opened = list(enumerate(new_rows, self._next_key(table.name)))
        self._next_keys[table.name] += len(opened)
        self._connection.run_many(
            f"INSERT INTO {table.name} (key, {table.columns}) VALUES (?, {table.slots})",
            ([key, *table.encode(row, since=position)] for key, row in opened),
        )
        if table is RECORDS:
            pairs = [(facet, key) for key, record in opened for facet in facets(record)]
            self._connection.run_many("INSERT INTO facets VALUES (?, ?)", pairs)

    def renew_facets(self) -> None:
        """Work out again the facets of every record with tags or aliases, which an earlier release knew fewer of."""
        found = self._connection.run(
            f"SELECT key, {RECORDS.columns} FROM records WHERE length(tags) > 2 OR length(aliases) > 2"
        )
        pairs = [(facet, values[0]) for values in found for facet in facets(RECORDS.decode(values[1:]))]
        self._connection.run_many("INSERT INTO facets VALUES (?, ?) ON CONFLICT DO NOTHING", pairs)

    def append(self, change: Change) -> None:
        """Add a change to the end of the ledger."""
        self._connection.run(CHANGES.insert, *CHANGES.encode(change))


def edge_for(at: str) -> str:
    """Return SQL for a window's edge, to compare a stored instant with. Bind its `date_only_bound`, then itself."""
    return f"CASE WHEN {at} % {DAY} = 0 THEN CAST(? AS BIGINT) ELSE CAST(? AS BIGINT) END"
