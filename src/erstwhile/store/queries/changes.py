"""What a change touched, read in bounded pieces however large the change is.

Finds changes by the records that they touched: by a text, letter for letter but in any case, or by a world.
"""

import re
from typing import Any, Literal

from erstwhile.model.records import Assertion, Link, Mark, Operation, Record, Row
from erstwhile.store.engine import Connection
from erstwhile.store.ledger import VERSIONED
from erstwhile.store.queries.records import OWNERS, RecordQueries

Test = tuple[str, list[Any]]

_FEW = 2_000


def _holds(column: str, text: str) -> Test:
    """SQLite's `lower` knows only ASCII, so the text's other letters are lowered one by one."""
    wanted = "".join(map(_lowered, text))
    others = {other: _lowered(other) for letter in text for other in _cases(letter) if not other.isascii()}
    pairs = [pair for pair in others.items() if pair[0] != pair[1]]
    lowered = "replace(" * len(pairs) + f"lower({column})" + ", ?, ?)" * len(pairs)
    test = f"{lowered} LIKE ? ESCAPE '!'"
    values = [*(letter for pair in pairs for letter in pair), "%" + re.sub("[%_!]", r"!\g<0>", wanted) + "%"]
    if not pairs:
        return test, values
    # That is slow, so it is tried only on texts that have the first of these letters.
    forms = [f"%{form}%" for form, small in others.items() if small == pairs[0][1]]
    return f"(({' OR '.join([f'{column} LIKE ?'] * len(forms))}) AND {test})", [*forms, *values]


def _lowered(letter: str) -> str:
    return next(one for one in (letter.upper().lower(), letter.lower(), letter) if len(one) == 1)


def _cases(letter: str) -> set[str]:
    capital = letter.upper()
    # At the end of a word, a sigma has another small form.
    return {one for one in (letter, _lowered(letter), capital, f"a{capital}".lower()[1:]) if len(one) == 1}


class ChangeQueries:
    """What a change touched, and which changes touched something."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def touched(self, position: int, limit: int) -> list[str]:
        """The ids of records. Entities, which are mostly made on the way, come after the others that it wrote."""
        written = self._connection.run(
            "SELECT id, kind FROM records WHERE since = ? ORDER BY key LIMIT ?", position, limit
        )
        ids = dict.fromkeys(id for id, kind in written if kind != "entity")
        for table, owner in OWNERS.items():
            for bound in ("since", "until") if table != "records" and len(ids) < limit else ():
                sql = f"SELECT +{owner} FROM {table} WHERE {bound} = ? GROUP BY 1 ORDER BY min(key) LIMIT ?"
                found = self._connection.run(sql, position, limit)
                ids |= dict.fromkeys(id for (id,) in found)
        return list(ids | dict.fromkeys(id for id, _ in written))[:limit]

    def rows_written(self, position: int) -> tuple[int, int, int]:
        """How many records it wrote, and how many passages it added and removed."""
        counted = ("records WHERE since", "passages WHERE since", "passages WHERE until")
        sql = "SELECT " + ", ".join(f"(SELECT count(*) FROM {rows} = ?)" for rows in counted)
        return self._connection.run(sql, *[position] * len(counted))[0]

    def operations_on(self, position: int, ids: list[str]) -> list[Operation]:
        """On these records, their assertions and their links."""
        where = "{} IN (?*) AND (+since = ? OR +until = ?)"
        return [
            operation
            for row in (Record, Assertion, Link)
            for operation in self._paired(
                row, position, where.format(OWNERS[VERSIONED[row].name]), ids, position, position
            )
        ]

    def marks_set(self, position: int, kinds: list[str]) -> list[Operation]:
        return self._paired(Mark, position, "(since = ? OR until = ?) AND +kind IN (?*)", position, position, kinds)

    def _paired(self, row: type[Row], position: int, where: str, *values: Any) -> list[Operation]:
        table = VERSIONED[row]
        sql = f"SELECT {table.columns} FROM {table.name} WHERE {where} AND (+until IS NULL OR +until > +since)"
        versions = [table.decode(found) for found in self._connection.run(f"{sql} ORDER BY +key", *values)]
        before = {version.id: version for version in versions if version.since < position}
        after = {version.id: version for version in versions if version.since == position}
        return [Operation(before.get(id), after.get(id)) for id in before | after]

    def choices(self, of: Literal["verb", "actor", "world"]) -> list[str]:
        table = "records" if of == "world" else "changes"
        return [value for (value,) in self._connection.run(f"SELECT DISTINCT {of} FROM {table} ORDER BY {of}")]

    def changes_holding(self, position: int, text: str) -> Test:
        """A test on `changes`: the text is in its reason, or in any wording of a record that it touched."""
        in_reason, for_reason = _holds("reason", text)
        in_record, for_record = self._touching(position, *_holds("records.title || ' ' || records.text", text))
        return f"({in_reason} OR {in_record})", [*for_reason, *for_record]

    def changes_within(self, position: int, world: str) -> Test:
        return self._touching(position, "+records.world = ?", [world])

    def _touching(self, position: int, test: str, values: list[Any]) -> Test:
        found = self._connection.run(f"SELECT id FROM records WHERE {test} LIMIT ?", *values, _FEW + 1)
        if len(found) <= _FEW:
            ids = [id for (id,) in found]
            return "position IN (?*)", [RecordQueries(self._connection).positions_changing(position, ids)]
        # Such records are common, so going through the changes soon fills a page.
        ways = [
            f"EXISTS (SELECT 1 FROM {table} AS touched WHERE touched.{bound} = changes.position "
            f"AND EXISTS (SELECT 1 FROM records WHERE records.id = touched.{owner} AND {test}))"
            for table, owner in OWNERS.items()
            for bound in ("since", "until")
        ]
        return f"({' OR '.join(ways)})", values * len(ways)
