"""What the store needs from a database engine.

Queries are plain SQL that every engine understands, with `?` for a value and `(?*)` for a list.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol


class Connection(Protocol):
    def run(self, sql: str, *values: Any) -> list[tuple[Any, ...]]: ...

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def joined(self, sql: str, *values: Any) -> bytes:
        """The query's one column, named `item`, of byte strings, end to end."""

    def listed(self, sql: str, *values: Any) -> str:
        """The query's one column, named `item`, of integers, separated by spaces."""


class Database(Protocol):
    def reading(self) -> AbstractContextManager[Connection]:
        """A snapshot."""

    def writing(self, *, durable: bool = True) -> AbstractContextManager[Connection]:
        """The space's one write transaction: all or nothing, and if durable, on disk when the block ends."""

    def close(self) -> None: ...


def next_key(connection: Connection, table: str, column: str = "key") -> int:
    """Safe without a sequence, because a space has one writer at a time."""
    return int(connection.run(f"SELECT coalesce(max({column}), 0) + 1 FROM {table}")[0][0])
