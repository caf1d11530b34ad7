"""The query log: searches that found nothing good. It lives outside the ledger, and no export holds it."""

from collections.abc import Iterable
from typing import NamedTuple

from erstwhile.store.engine import Connection


class Query(NamedTuple):
    key: str  # the same for the same words in any order
    text: str  # empty where it was answered well
    expires: int


def log(connection: Connection, queries: Iterable[Query]) -> None:
    """A good answer takes back the misses before it."""
    for query in queries:
        if query.text:
            connection.run("INSERT INTO missed_queries VALUES (?, ?, ?)", *query)
        else:
            connection.run("DELETE FROM missed_queries WHERE key = ?", query.key)


def has_expired(connection: Connection, now: int) -> bool:
    return bool(connection.run("SELECT 1 FROM missed_queries WHERE expires <= ? LIMIT 1", now))


def expire(connection: Connection, now: int) -> None:
    connection.run("DELETE FROM missed_queries WHERE expires <= ?", now)


def clear(connection: Connection) -> None:
    connection.run("DELETE FROM missed_queries")


def often_missed(connection: Connection, now: int, times: int, limit: int) -> list[tuple[str, str, int]]:
    """Each one's key, a wording of it, and how often. The commonest first."""
    sql = (
        "SELECT key, min(text), count(*) FROM missed_queries WHERE expires > ? "
        "GROUP BY key HAVING count(*) >= ? ORDER BY count(*) DESC, key LIMIT ?"
    )
    return connection.run(sql, now, times, limit)
