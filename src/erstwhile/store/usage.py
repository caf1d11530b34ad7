"""Usage counts and the query log, which holds searches that found nothing good.

Both live outside the ledger, and no export holds the log.
"""

from collections.abc import Iterable
from typing import NamedTuple

from erstwhile.store.engine import Connection


class Query(NamedTuple):
    """One search, as the query log takes it."""

    key: str  # the same for the same words in any order
    text: str  # empty where it was answered well
    expires: int


class UsageTables:
    """Usage counts, the query log, and the position of the last reflection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add_uses(self, ids: Iterable[str], at: int) -> None:
        self._connection.run_many(
            "INSERT INTO usage VALUES (?, 1, ?) "
            "ON CONFLICT (id) DO UPDATE SET helped = usage.helped + 1, last_at = excluded.last_at",
            ((id, at) for id in ids),
        )

    def uses(self, ids: list[str]) -> int:
        """Return how often these ids helped, in all."""
        return int(self._connection.run("SELECT coalesce(sum(helped), 0) FROM usage WHERE id IN (?*)", ids)[0][0])

    def last_use(self, ids: list[str]) -> int:
        """Return when one of these last helped or was retrieved, or 0 if never."""
        return int(self._connection.run("SELECT coalesce(max(last_at), 0) FROM usage WHERE id IN (?*)", ids)[0][0])

    def unstamped(self, ids: list[str], since: int) -> list[str]:
        """Return the ids that were not used or retrieved after `since`."""
        stamped = self._connection.run("SELECT id FROM usage WHERE id IN (?*) AND last_at > ?", ids, since)
        return sorted(set(ids) - {id for (id,) in stamped})

    def stamp(self, ids: list[str], at: int) -> None:
        """Note that records were retrieved, if they still exist: one may have been erased meanwhile."""
        self._connection.run(
            "INSERT INTO usage SELECT DISTINCT id, 0, ? FROM records WHERE id IN (?*) "
            "ON CONFLICT (id) DO UPDATE SET last_at = excluded.last_at",
            at,
            ids,
        )

    def reflected_at(self) -> int:
        """Return the position at which someone last reflected, or 0."""
        return int(self._connection.run("SELECT coalesce(max(position), 0) FROM last_reflection")[0][0])

    def set_reflected_at(self, position: int) -> None:
        self._connection.run("DELETE FROM last_reflection")
        self._connection.run("INSERT INTO last_reflection VALUES (?)", position)

    def nth_store(self, actor: str, after: int, number: int) -> int | None:
        """Return the position of an actor's `remember` with this number, counting from 1 after a position."""
        sql = (
            "SELECT position FROM changes WHERE position > ? AND actor = ? AND verb = 'remember' "
            "AND authority <> 'import' "
            "ORDER BY position LIMIT 1 OFFSET ?"
        )
        rows = self._connection.run(sql, after, actor, number - 1)
        return int(rows[0][0]) if rows else None

    def log(self, queries: Iterable[Query]) -> None:
        """Log the searches that missed. A good answer takes back the misses before it."""
        for query in queries:
            if query.text:
                self._connection.run("INSERT INTO missed_queries VALUES (?, ?, ?)", *query)
            else:
                self._connection.run("DELETE FROM missed_queries WHERE key = ?", query.key)

    def has_expired(self, now: int) -> bool:
        return bool(self._connection.run("SELECT 1 FROM missed_queries WHERE expires <= ? LIMIT 1", now))

    def expire(self, now: int) -> None:
        self._connection.run("DELETE FROM missed_queries WHERE expires <= ?", now)

    def clear(self) -> None:
        """Empty the query log."""
        self._connection.run("DELETE FROM missed_queries")

    def often_missed(self, now: int, times: int, limit: int) -> list[tuple[str, str, int]]:
        """Return the key, a wording and the count of each query that missed `times` or more, the commonest first."""
        sql = (
            "SELECT key, min(text), count(*) FROM missed_queries WHERE expires > ? "
            "GROUP BY key HAVING count(*) >= ? ORDER BY count(*) DESC, key LIMIT ?"
        )
        return self._connection.run(sql, now, times, limit)
