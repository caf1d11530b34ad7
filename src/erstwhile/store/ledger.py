"""The ledger: changes in order, and the versions of rows that they opened and closed.

Maps the model's rows to their tables, whose columns have the same names.
"""

import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from erstwhile.model.identity import facets
from erstwhile.model.records import Assertion, Change, Link, Mark, Operation, Passage, Record, Row
from erstwhile.store.engine import Connection, damaged, in_pages, next_key

T = TypeVar("T")


def _json(text: str) -> Any:
    return {} if text == "{}" else json.loads(text)


def _strings(text: str) -> tuple[str, ...]:
    return () if text == "[]" else tuple(json.loads(text))


class Table(Generic[T]):
    def __init__(self, name: str, row: type[T], **decoders: Callable[[Any], Any]) -> None:
        self.name = name
        self.row = row
        self.names = [field.name for field in dataclasses.fields(row)]  # type: ignore[arg-type]
        self.columns = ", ".join(f'"{column}"' for column in self.names)
        self.slots = ", ".join("?" for _ in self.names)
        self.insert = f"INSERT INTO {name} ({self.columns}) VALUES ({self.slots})"
        self.update = f"UPDATE {name} SET " + ", ".join(f'"{column}" = ?' for column in self.names)
        self._decoders, self.has_decoders = decoders, bool(decoders)
        self._setters = [getattr(row, name).__set__ for name in self.names]

    def decode(self, values: Sequence[Any]) -> T:
        """Sets the slots itself: a frozen row's `__init__` takes three times as long."""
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
        named = {name: getattr(row, name) for name in self.names} | instead
        for name, decoder in self._decoders.items():
            named[name] = int(named[name]) if decoder is bool else json.dumps(named[name], ensure_ascii=False)
        return list(named.values())

    def every(self, connection: Connection, key: str, after: int | str = -1) -> Iterator[T]:
        return (self.decode(row[1:]) for row in in_pages(connection, self.name, key, self.columns, after))


CHANGES = Table("changes", Change)
RECORDS = Table("records", Record, fields=_json, tags=_strings, aliases=_strings, pinned=bool, untrusted=bool)
VERSIONED: dict[type[Row], Table[Any]] = {
    Record: RECORDS,
    Passage: Table("passages", Passage),
    Assertion: Table("assertions", Assertion),
    Link: Table("links", Link),
    Mark: Table("marks", Mark, value=_json),
}


R = TypeVar("R", bound=Row)
Match = str | int | list[Any]

# The unary plus keeps the planner off the indexes on positions, which would be the worst choice.
VISIBLE = "+since <= ? AND (+until IS NULL OR +until > ?)"
_FIRST_SAID = "SELECT min(said_at) FROM assertions WHERE record = records.id"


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
        return not (self.kinds or self.types or self.projects or self.shares or self.ids or self.facets or self._bounds)

    @property
    def _bounds(self) -> dict[str, int]:
        return {test: at for test, at in ((">=", self.after), ("<", self.before)) if at is not None}

    def where(self, position: int) -> tuple[str, list[Any]]:
        # Nearly every record has the same status and world, so their indexes are no way in.
        columns = {"kind": self.kinds, "type": self.types, "project": self.projects, "id": self.ids}
        columns |= {"+world": self.worlds, "+status": self.statuses}
        wanted = {column: values for column, values in columns.items() if values}
        tests = [VISIBLE, *(f"{column} IN (?*)" for column in wanted)]
        tests += ["key IN (SELECT version FROM facets WHERE facet = ?)"] * len(self.facets)
        tests += [f"coalesce(({_FIRST_SAID}), at) {test} ?" for test in self._bounds]
        bound = [position, position, *wanted.values(), *self.facets, *self._bounds.values()]
        if self.shares:
            any_share = " OR ".join(["(+project = ? AND ? IN ('', type) AND type != ?)"] * len(self.shares))
            tests.append(f"project IN (?*) AND ({any_share})")
            bound.append([share.project for share in self.shares])
            for share in self.shares:
                bound += [share.project, share.only_type, share.except_type]
        return " AND ".join(tests), bound


def _matching(columns: dict[str, Match]) -> str:
    return " AND ".join(
        f'"{name}" IN (?*)' if isinstance(value, list) else f'"{name}" = ?' for name, value in columns.items()
    )


class Ledger:
    """The ledger as one transaction sees it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _select(self, row: type[R], rest: str, *values: Any) -> list[R]:
        table = VERSIONED[row]
        found = self._connection.run(f"SELECT {table.columns} FROM {table.name} WHERE {rest}", *values)
        return [table.decode(values) for values in found]

    def rows(self, row: type[R], position: int, *, limit: int = 2**31, **columns: Match) -> list[R]:
        """The rows that stood at a position and have these values, in the order written."""
        rest = f"{_matching(columns)} AND {VISIBLE} ORDER BY +key LIMIT ?"
        return self._select(row, rest, *columns.values(), position, position, limit)

    def versions(self, row: type[R], position: int, **columns: Match) -> list[R]:
        """Every version written up to a position, standing or not."""
        return self._select(row, f"{_matching(columns)} AND +since <= ? ORDER BY +key", *columns.values(), position)

    def with_facet(self, position: int, wanted: list[str]) -> list[Record]:
        rest = f"key IN (SELECT version FROM facets WHERE facet IN (?*)) AND {VISIBLE} ORDER BY key"
        return self._select(Record, rest, wanted, position, position)

    def selected(self, position: int, selection: Selection, *, limit: int, offset: int = 0) -> list[Record]:
        """Most recently written first."""
        where, values = selection.where(position)
        return self._select(Record, f"{where} ORDER BY key DESC LIMIT ? OFFSET ?", *values, limit, offset)

    def passages(self, position: int, record: str, *, start: int = 0, limit: int = 2**31) -> list[Passage]:
        rest = f"record = ? AND ordinal >= ? AND {VISIBLE} ORDER BY ordinal LIMIT ?"
        return self._select(Passage, rest, record, start, position, position, limit)

    def last_passages(self, position: int, record: str, limit: int) -> list[Passage]:
        rest = f"record = ? AND {VISIBLE} ORDER BY ordinal DESC LIMIT ?"
        return self._select(Passage, rest, record, position, position, limit)[::-1]

    def next_ordinal(self) -> int:
        """A number above that of every assertion so far."""
        return next_key(self._connection, "assertions")

    def counts(self, column: str) -> dict[str, int]:
        """How many active records have each value of a column, the commonest first."""
        sql = f"SELECT +{column}, count(*) FROM records WHERE +until IS NULL AND +status = 'active' GROUP BY 1"
        return dict(self._connection.run(f"{sql} ORDER BY 2 DESC, 1"))

    def ever_used(self, column: str, limit: int) -> list[str]:
        """The values of a column in any version of any record, so that its index alone answers."""
        sql = f"SELECT DISTINCT {column} FROM records ORDER BY {column} LIMIT ?"
        return [value for (value,) in self._connection.run(sql, limit)]

    def passage_count(self) -> int:
        closed = "SELECT count(*) FROM passages WHERE until IS NOT NULL"
        return int(self._connection.run(f"SELECT (SELECT count(*) FROM passages) - ({closed})")[0][0])

    def _changes(self, rest: str, *values: Any) -> list[Change]:
        found = self._connection.run(f"SELECT {CHANGES.columns} FROM changes {rest}", *values)
        return [CHANGES.decode(row) for row in found]

    def head(self) -> Change | None:
        return next(iter(self._changes("ORDER BY position DESC LIMIT 1")), None)

    def change(self, **columns: Match) -> Change | None:
        return next(iter(self._changes(f"WHERE {_matching(columns)}", *columns.values())), None)

    def changes(self, *, after: int = 0, upto: int = 2**31, limit: int = 2**31, **columns: Match) -> list[Change]:
        """Newest first."""
        tests = " AND ".join(filter(None, ["position > ? AND position <= ?", _matching(columns)]))
        return self._changes(f"WHERE {tests} ORDER BY position DESC LIMIT ?", after, upto, *columns.values(), limit)

    def position_at(self, at: int) -> int:
        found = self._changes("WHERE at <= ? ORDER BY at DESC, position DESC LIMIT 1", at)
        return found[0].position if found else 0

    def closed_at(self, row: Row) -> int | None:
        """The position at which this version gave way."""
        sql = f"SELECT max(until) FROM {VERSIONED[type(row)].name} WHERE id = ? AND +since = ?"
        return self._connection.run(sql, row.id, row.since)[0][0]  # type: ignore[no-any-return]

    def operations(self, position: int, *, limit: int = 2**31) -> list[Operation]:
        """What a change did; `limit` holds for each table."""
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
        opened: list[tuple[int, Any]] = list(
            enumerate((op.after for op in operations if op.after), next_key(self._connection, table.name))
        )
        self._connection.run_many(
            f"INSERT INTO {table.name} (key, {table.columns}) VALUES (?, {table.slots})",
            ([key, *table.encode(row, since=position)] for key, row in opened),
        )
        if table is RECORDS:
            pairs = [(facet, key) for key, record in opened for facet in facets(record)]
            self._connection.run_many("INSERT INTO facets VALUES (?, ?)", pairs)

    def append(self, change: Change) -> None:
        self._connection.run(CHANGES.insert, *CHANGES.encode(change))
