"""Finds changes by the records that they touched: by a text, letter for letter but in any case, or by a world."""

import re
from typing import Any

from erstwhile.store.engine import Connection
from erstwhile.store.timeline import OWNERS, positions_changing

Test = tuple[str, list[Any]]

_FEW = 2_000


def changes_holding(connection: Connection, position: int, text: str) -> Test:
    """A test on `changes`: the text is in its reason, or in any wording of a record that it touched."""
    in_reason, for_reason = _holds("reason", text)
    in_record, for_record = _touching(connection, position, *_holds("records.title || ' ' || records.text", text))
    return f"({in_reason} OR {in_record})", [*for_reason, *for_record]


def changes_within(connection: Connection, position: int, world: str) -> Test:
    return _touching(connection, position, "+records.world = ?", [world])


def _touching(connection: Connection, position: int, test: str, values: list[Any]) -> Test:
    found = connection.run(f"SELECT id FROM records WHERE {test} LIMIT ?", *values, _FEW + 1)
    if len(found) <= _FEW:
        return "position IN (?*)", [positions_changing(connection, position, [id for (id,) in found])]
    # Such records are common, so going through the changes soon fills a page.
    ways = [
        f"EXISTS (SELECT 1 FROM {table} AS touched WHERE touched.{bound} = changes.position "
        f"AND EXISTS (SELECT 1 FROM records WHERE records.id = touched.{owner} AND {test}))"
        for table, owner in OWNERS.items()
        for bound in ("since", "until")
    ]
    return f"({' OR '.join(ways)})", values * len(ways)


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
