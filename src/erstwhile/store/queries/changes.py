"""Queries on what a change touched, read in bounded pieces, and on which changes touched a text or a world."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from erstwhile.model.records import Assertion, Link, Mark, Operation, Record, Row
from erstwhile.store.engine import Connection
from erstwhile.store.ledger import VERSIONED
from erstwhile.store.queries.records import OWNERS, RecordQueries

_FEW = 2_000  # up to so many matching records, their changes are looked up one by one


class Condition(NamedTuple):
    """A part of a WHERE clause, and the values of its placeholders."""

    sql: str
    values: list[Any]


class Version(NamedTuple):
    """A version of a row, and the position at which it gave way."""

    row: Row
    until: int | None


class ChangeQueries:
    """What a change touched, and which changes touched something."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def touched(self, position: int, limit: int) -> list[str]:
        """Return the ids of the records that a change touched. Entities, mostly made on the way, come last."""
        sql = "SELECT id, kind FROM records WHERE since = ? ORDER BY key LIMIT ?"
        written = self._connection.run(sql, position, limit)
        ids = dict.fromkeys(id for id, kind in written if kind != "entity")
        for table, owner in OWNERS.items():
            if table == "records" or len(ids) >= limit:
                continue
            for bound in ("since", "until"):
                sql = f"SELECT +{owner} FROM {table} WHERE {bound} = ? GROUP BY 1 ORDER BY min(key) LIMIT ?"
                ids |= dict.fromkeys(id for (id,) in self._connection.run(sql, position, limit))
        ids |= dict.fromkeys(id for id, _ in written)
        return list(ids)[:limit]

    def rows_written(self, position: int) -> tuple[int, int, int]:
        """Count the records that a change wrote, the passages that it added, and those that it removed."""
        sql = (
            "SELECT (SELECT count(*) FROM records WHERE since = ?), "
            "(SELECT count(*) FROM passages WHERE since = ?), (SELECT count(*) FROM passages WHERE until = ?)"
        )
        return self._connection.run(sql, position, position, position)[0]

    def operations_on(self, position: int, ids: list[str]) -> list[Operation]:
        """Return a change's operations on these records, then on their assertions, then on their links."""
        operations = []
        for row in (Record, Assertion, Link):
            owner = OWNERS[VERSIONED[row].name]
            where = Condition(f"{owner} IN (?*) AND (+since = ? OR +until = ?)", [ids, position, position])
            operations += self._operations(row, position, where)
        return operations

    def marks_set(self, position: int, kinds: list[str]) -> list[Operation]:
        """Return a change's operations on marks of these kinds."""
        where = Condition("(since = ? OR until = ?) AND +kind IN (?*)", [position, position, kinds])
        return self._operations(Mark, position, where)

    def history(self, row: Row) -> list[Version]:
        """Return every version of a row, the oldest first."""
        return self._versions(type(row), [row.id])

    def histories(self, position: int, limit: int) -> Iterator[list[Version]]:
        """Yield the histories of some rows that a change wrote or removed, up to `limit` of each from a table."""
        for row, table in VERSIONED.items():
            sql = (
                f"SELECT id FROM (SELECT id FROM {table.name} WHERE since = ? LIMIT ?) AS written "
                f"UNION SELECT id FROM (SELECT id FROM {table.name} WHERE until = ? LIMIT ?) AS closed"
            )
            ids = [id for (id,) in self._connection.run(sql, position, limit, position, limit)]
            if not ids:
                continue
            by_id = defaultdict(list)
            for version in self._versions(row, ids):
                by_id[version.row.id].append(version)
            yield from by_id.values()

    def choices(self, of: Literal["verb", "actor", "world"]) -> list[str]:
        """Return the distinct values of a column, in order, for a filter to offer."""
        table = "records" if of == "world" else "changes"
        return [value for (value,) in self._connection.run(f"SELECT DISTINCT {of} FROM {table} ORDER BY {of}")]

    def changes_holding(self, position: int, text: str) -> Condition:
        """Return the condition that a text is in a change's reason, or in any wording of a record that it touched."""
        in_reason = _contains("reason", text)
        in_record = self._touching(position, _contains("records.title || ' ' || records.text", text))
        return Condition(f"({in_reason.sql} OR {in_record.sql})", in_reason.values + in_record.values)

    def changes_within(self, position: int, world: str) -> Condition:
        """Return the condition that a change touched a record of this world."""
        return self._touching(position, Condition("+records.world = ?", [world]))

    def _versions(self, row: type[Row], ids: list[str]) -> list[Version]:
        table = VERSIONED[row]
        sql = f"SELECT until, {table.columns} FROM {table.name} WHERE id IN (?*) ORDER BY +key"
        return [Version(table.decode(found[1:]), found[0]) for found in self._connection.run(sql, ids)]

    def _operations(self, row: type[Row], position: int, where: Condition) -> list[Operation]:
        """Pair the versions that a change closed with those that it wrote."""
        table = VERSIONED[row]
        sql = (
            f"SELECT {table.columns} FROM {table.name} "
            f"WHERE {where.sql} AND (+until IS NULL OR +until > +since) ORDER BY +key"
        )
        versions = [table.decode(found) for found in self._connection.run(sql, *where.values)]
        before = {version.id: version for version in versions if version.since < position}
        after = {version.id: version for version in versions if version.since == position}
        return [Operation(before.get(id), after.get(id)) for id in before | after]

    def _touching(self, position: int, on_record: Condition) -> Condition:
        """Return the condition that a change touched a record which meets `on_record`."""
        sql = f"SELECT id FROM records WHERE {on_record.sql} LIMIT ?"
        ids = [id for (id,) in self._connection.run(sql, *on_record.values, _FEW + 1)]
        if len(ids) <= _FEW:
            positions = RecordQueries(self._connection).positions_changing(position, ids)
            return Condition("position IN (?*)", [positions])
        # Such records are common, so going through the changes soon fills a page.
        ways = [
            f"EXISTS (SELECT 1 FROM {table} AS touched WHERE touched.{bound} = changes.position "
            f"AND EXISTS (SELECT 1 FROM records WHERE records.id = touched.{owner} AND {on_record.sql}))"
            for table, owner in OWNERS.items()
            for bound in ("since", "until")
        ]
        return Condition(f"({' OR '.join(ways)})", on_record.values * len(ways))


def _contains(column: str, text: str) -> Condition:
    """Return the condition that a column contains a text, letter for letter but in any case.

    SQLite's `lower` knows only ASCII, so the text's other letters are lowered one by one.
    """
    small_forms = {form: _lowered(form) for letter in text for form in _cases(letter) if not form.isascii()}
    replacements = {form: small for form, small in small_forms.items() if form != small}
    lowered_column = f"lower({column})"
    values = []
    for form, small in replacements.items():
        lowered_column = f"replace({lowered_column}, ?, ?)"
        values += [form, small]
    escaped = re.sub("[%_!]", r"!\g<0>", "".join(map(_lowered, text)))
    values.append(f"%{escaped}%")
    sql = f"{lowered_column} LIKE ? ESCAPE '!'"
    if not replacements:
        return Condition(sql, values)

    # Replacing is slow, so it is tried only on texts that have the first of these letters.
    first_letter = next(iter(replacements.values()))
    patterns = [f"%{form}%" for form, small in small_forms.items() if small == first_letter]
    has_letter = " OR ".join(f"{column} LIKE ?" for _ in patterns)
    return Condition(f"(({has_letter}) AND {sql})", patterns + values)


def _lowered(letter: str) -> str:
    """Return a letter's small form, or the letter itself if that form isn't a single character."""
    return next(form for form in (letter.upper().lower(), letter.lower(), letter) if len(form) == 1)


def _cases(letter: str) -> set[str]:
    """Return every single character that is a form of this letter."""
    capital = letter.upper()
    final = f"a{capital}".lower()[1:]  # at the end of a word, a sigma has another small form
    return {form for form in (letter, _lowered(letter), capital, final) if len(form) == 1}
