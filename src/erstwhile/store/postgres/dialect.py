"""Turns the SQL that the engines share into PostgreSQL's, with the meaning that it has in SQLite."""

import re
from functools import lru_cache
from itertools import count

from erstwhile.store.engine import IN_ANY_TEXTS

# A unary plus keeps the planner off a column's index. PostgreSQL has one for numbers only.
PRELUDE = """
    CREATE FUNCTION unindexed(text) RETURNS text IMMUTABLE LANGUAGE sql RETURN $1 || '';
    CREATE OPERATOR + (RIGHTARG = text, FUNCTION = unindexed);
"""

_LITERAL = r"""'[^']*'|"[^"]*"|--[^\n]*"""
_PLACES = {
    IN_ANY_TEXTS: "= ANY((SELECT ${}::text[])::text[])",
    "NOT IN (?*)": "<> ALL(${})",
    "IN (?*)": "= ANY(${})",
    "(?*)": "(SELECT unnest(${}::bigint[]))",
    "?": "${}",
}
_IN_QUERIES = re.compile("|".join([_LITERAL, *map(re.escape, _PLACES)]))
_PLAIN_INSERT = re.compile(r"(INSERT INTO [^?]+ VALUES )(\(\?(?:, \?)*\))((?: ON CONFLICT DO NOTHING)?)")
# SQLite's integers have 64 bits, and it compares text by its bytes.
_TYPES = {"INTEGER": "BIGINT", "TEXT": 'TEXT COLLATE "C"'}
_IN_DEFINITIONS = re.compile(rf"{_LITERAL}|\b(?:{'|'.join(_TYPES)})\b")


@lru_cache(maxsize=1024)
def query(sql: str) -> str:
    """Return a query with PostgreSQL's numbered placeholders."""
    numbers = count(1)
    return _IN_QUERIES.sub(
        lambda found: _PLACES[found[0]].format(next(numbers)) if found[0] in _PLACES else found[0], sql
    )


@lru_cache(maxsize=128)
def is_plain_insert(sql: str) -> bool:
    """Tell whether a statement inserts values alone, so that many rows in one mean the same as one after another."""
    return bool(_PLAIN_INSERT.fullmatch(sql))


def insert_of(sql: str, *, rows: int) -> str:
    """Return a plain insert for several rows, with numbered placeholders."""
    start, row, end = _PLAIN_INSERT.split(sql)[1:4]
    width = row.count("?")
    numbered = (", ".join(f"${first + place}" for place in range(width)) for first in range(1, rows * width + 1, width))
    return f"{start}({'), ('.join(numbered)}){end}"


def definition(sql: str) -> str:
    """Return a table's definition with PostgreSQL's types."""
    return _IN_DEFINITIONS.sub(lambda found: _TYPES.get(found[0], found[0]), sql)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
