"""All that a space holds and can't rebuild, read a page at a time and written into an empty space."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from erstwhile.model.identity import facets
from erstwhile.model.records import Assertion, Change, Link, Passage, Proposal, Record, Row
from erstwhile.model.tombstones import ERASED
from erstwhile.store.engine import PAGE, Connection, in_pages
from erstwhile.store.ledger import CHANGES, RECORDS, VERSIONED, Table
from erstwhile.store.proposals import PROPOSALS

_REFERENCES: dict[type[Row], dict[str, type[Row]]] = {
    Record: {"subject": Record, "object": Record},
    Passage: {"record": Record},
    Assertion: {"record": Record, "successor": Record, "passage": Passage},
    Link: {"source": Record, "target": Record},
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """How often a record has helped, and when it last did."""

    id: str
    helped: int
    last_at: int


class Item(NamedTuple):
    """One row of a dump."""

    row: Change | Row | Proposal | Usage
    until: int | None = None  # of a version that has given way
    keys: Sequence[str] = ()  # of a proposal


class Flaw(NamedTuple):
    """What is wrong with a version: the `ordinal`th of its type, counting from 1."""

    row: type[Row]
    ordinal: int
    problem: str


_USAGE = Table("usage", Usage)
_UNVERSIONED: dict[type, Table[Any]] = {Change: CHANGES, Proposal: PROPOSALS, Usage: _USAGE}


def items(connection: Connection) -> Iterator[Item]:
    """Yield changes by position, each type's versions in the order written, then proposals and usage by id."""
    yield from map(Item, CHANGES.every(connection, "position"))
    for table in VERSIONED.values():
        yield from (Item(row, until) for row, until in _versions(connection, table))
    proposals = PROPOSALS.every(connection, "id", "")
    while page := list(islice(proposals, PAGE)):
        yield from _with_keys(connection, page)
    yield from map(Item, _USAGE.every(connection, "id", ""))


def latest_records(connection: Connection) -> Iterator[list[Record]]:
    """Yield the latest version of every record, a page at a time."""
    records = (record for record, until in _versions(connection, RECORDS) if until is None)
    while page := list(islice(records, PAGE)):
        yield page


def _versions(connection: Connection, table: Table[Any]) -> Iterator[tuple[Any, int | None]]:
    for _, until, *values in in_pages(connection, table.name, "key", f"until, {table.columns}"):
        yield table.decode(values), until


def _with_keys(connection: Connection, proposals: list[Proposal]) -> Iterator[Item]:
    keys = defaultdict(list)
    sql = "SELECT proposal, key FROM proposal_keys WHERE proposal IN (?*)"
    for id, key in connection.run(sql, [proposal.id for proposal in proposals]):
        keys[id].append(key)
    return (Item(proposal, keys=sorted(keys[proposal.id])) for proposal in proposals)


def is_empty(connection: Connection) -> bool:
    return not any(connection.run(f"SELECT 1 FROM {table.name} LIMIT 1") for table in _UNVERSIONED.values())


def holds(connection: Connection, item: Item) -> bool:
    """Return whether the space has the item, or what became of it later. A version comes with its change."""
    match item.row:
        case Change(id=id, position=position):
            return bool(connection.run("SELECT 1 FROM changes WHERE position = ? AND id = ?", position, id))
        case Proposal(id=id, state=state):
            return bool(connection.run("SELECT 1 FROM proposals WHERE id = ? AND ? IN ('pending', state)", id, state))
        case Usage(id=id, helped=helped):
            return bool(connection.run("SELECT 1 FROM usage WHERE id = ? AND helped >= ?", id, helped))
        case _:
            return True


class Loader:
    """Writes items as they are, into an empty space. The index is the caller's to rebuild."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._last_key = dict.fromkeys(VERSIONED, 0)
        self._waiting: dict[str, list[Sequence[Any]]] = defaultdict(list)

    def add(self, item: Item) -> bool:
        """Write an item. Return False for a second change, proposal or usage count with one id."""
        if isinstance(item.row, Row):
            self._add_version(item.row, item.until)
            return True
        table = _UNVERSIONED[type(item.row)]
        if not self._connection.run(f"{table.insert} ON CONFLICT DO NOTHING RETURNING id", *table.encode(item.row)):
            return False
        for key in set(item.keys):
            self._queue("INSERT INTO proposal_keys VALUES (?, ?)", (key, item.row.id))
        return True

    def _add_version(self, row: Row, until: int | None) -> None:
        table = VERSIONED[type(row)]
        # A new assertion's ordinal is the next key, so the gaps that erasure left must stay open.
        key = max(self._last_key[type(row)] + 1, row.ordinal if isinstance(row, Assertion) else 0)
        self._last_key[type(row)] = key
        sql = f"INSERT INTO {table.name} (key, until, {table.columns}) VALUES (?, ?, {table.slots})"
        self._queue(sql, [key, until, *table.encode(row)])
        if isinstance(row, Record):
            for facet in facets(row):
                self._queue("INSERT INTO facets VALUES (?, ?)", (facet, key))

    def _queue(self, sql: str, values: Sequence[Any]) -> None:
        self._waiting[sql].append(values)
        if len(self._waiting[sql]) == PAGE:
            self._connection.run_many(sql, self._waiting.pop(sql))

    def finish(self) -> Flaw | None:
        """Write what is still queued, and return the first version that doesn't fit with the others."""
        while self._waiting:
            self._connection.run_many(*self._waiting.popitem())
        for row, keys, problem in _checks():
            key = self._connection.run(f"SELECT min(key) FROM ({keys}) AS flawed")[0][0]
            if key is not None:
                counted = self._connection.run(f"SELECT count(*) FROM {VERSIONED[row].name} WHERE key <= ?", key)
                return Flaw(row, counted[0][0], problem)
        return None


def _checks() -> Iterator[tuple[type[Row], str, str]]:
    """Yield queries for the keys of flawed versions, each with what is wrong with those."""
    for row, table in VERSIONED.items():
        following = "lead(since) OVER (PARTITION BY id ORDER BY key) AS following"
        versions = f"SELECT key FROM (SELECT key, until, {following} FROM {table.name}) AS versions"
        yield row, f"{versions} WHERE following < coalesce(until, following + 1)", "overlaps its next version"
        if row is Record:
            yield row, f"{versions} WHERE until < coalesce(following, until + 1)", "ends, and no version follows it"
        for column, target in _REFERENCES.get(row, {}).items():
            problem = f"has a `{column}` that is no {target.__name__.lower()} of the file, or only a later one"
            yield row, _dangling(table, column, VERSIONED[target]), problem


def _dangling(table: Table[Any], column: str, target: Table[Any]) -> str:
    """Return a query for the keys of the versions whose `column` names no row of `target`."""
    tests = [f'NOT EXISTS (SELECT 1 FROM {target.name} AS t WHERE t.id = r."{column}" AND +t.since <= r.since)']
    if column not in ("record", "source", "target"):
        tests.append(f"r.\"{column}\" <> ''")
    # What outlives an erasure goes on naming the erased id. A passage can't outlive its own record.
    if column != "record":
        tests.append(f"NOT EXISTS (SELECT 1 FROM marks AS m WHERE m.kind = '{ERASED}' AND m.name = r.\"{column}\")")
    return f"SELECT key FROM {table.name} AS r WHERE {' AND '.join(tests)}"
