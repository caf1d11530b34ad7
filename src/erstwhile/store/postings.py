"""The keyword index's tables. `recall/postings.py` says what the blocks hold."""

from collections.abc import Iterable

from erstwhile.store.engine import Connection, next_key

BUCKETS = 2048


class Blocks:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add_fresh(self, last_entry: int, block: bytes) -> None:
        self._connection.run("INSERT INTO fresh_postings VALUES (?, ?)", last_entry, block)

    def fresh_after(self, entry: int) -> bytes:
        sql = "SELECT block AS item FROM fresh_postings WHERE last_entry > ? ORDER BY last_entry"
        return self._connection.joined(sql, entry)

    def sealed(self) -> tuple[int, int]:
        """How many segments there are, and the last entry in them."""
        found = self._connection.run("SELECT number, last_entry FROM segments ORDER BY number DESC LIMIT 1")
        return found[0] if found else (0, 0)

    def seal(self, last_entry: int, buckets: Iterable[tuple[int, bytes]]) -> None:
        number = next_key(self._connection, "segments", "number")
        self._connection.run("INSERT INTO segments VALUES (?, ?)", number, last_entry)
        rows = ((number * BUCKETS + bucket, block) for bucket, block in buckets)
        self._connection.run_many("INSERT INTO postings VALUES (?, ?)", rows)
        self._connection.run("DELETE FROM fresh_postings")

    def bucket(self, bucket: int, segments: int) -> bytes:
        """That bucket of each segment, in order."""
        keys = [number * BUCKETS + bucket for number in range(1, segments + 1)]
        return self._connection.joined("SELECT block AS item FROM postings WHERE key IN (?*) ORDER BY key", keys)

    def clear(self) -> None:
        for table in ("fresh_postings", "postings", "segments"):
            self._connection.run(f"DELETE FROM {table}")
