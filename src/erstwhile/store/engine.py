"""What the store needs from a database engine.

Queries are plain SQL that every engine understands, with `?` for a value and `(?*)` for a list.
A `+` before a column keeps the planner off its index.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from erstwhile.model.errors import Unavailable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

PAGE = 200  # rows
# `IN (?*)` for texts, in a statement that takes longer to plan than to run. One plan then serves all short lists.
IN_ANY_TEXTS = "IN (?*) /* with one plan */"


class Unusable(Unavailable):
    """The fault is in the content, and not in the disk or in a lock."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause} {fix}")
        self.cause = cause
        self.fix = fix


class TooNew(Unusable):
    """The database has a newer format. Nothing is wrong with it, and no backup would help."""


def damaged(named: object, fault: str) -> Unusable:
    fix = "`erstwhile doctor` names the way back, such as a sound backup for `erstwhile backup --restore`."
    return Unusable(f"{named} is damaged ({fault}).", fix)


class VectorTable(Protocol):
    """The only way to the column `vectors.vector`, whose type is the engine's own.

    A packed vector is its entry's key in eight bytes, then a signed byte for each dimension.
    """

    def add(self, rows: Iterable[tuple[int, bytes]]) -> None:
        """Store rows of an entry and its packed vector."""

    def rows(self, entries: list[int]) -> list[tuple[int, bytes]]:
        """Return the entries' vectors as `add` takes them, on any engine."""

    def packed(self, entries: list[int]) -> bytes:
        """Return the entries' packed vectors, end to end."""

    def cosines(self, entries: list[int], vector: "NDArray[np.float32]") -> list[tuple[int, float]] | None:
        """Return each entry's cosine with a unit vector, or None if the engine leaves that to its caller."""

    def misfits(self, dimensions: int) -> int:
        """Count the vectors that have another size."""


class Connection(Protocol):
    """Runs statements inside one transaction."""

    @property
    def vectors(self) -> VectorTable: ...

    def run(self, sql: str, *values: Any) -> list[tuple[Any, ...]]: ...

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def define(self, sql: str) -> None:
        """Create or alter tables, by statements written as in `schema.sql`."""

    def joined(self, sql: str, *values: Any) -> bytes:
        """Return the byte strings in the query's one column, named `item`, end to end."""

    def listed(self, sql: str, *values: Any) -> str:
        """Return the integers in the query's one column, named `item`, separated by spaces."""


class Database(Protocol):
    """A space or the list of accounts, which hands out transactions."""

    def reading(self, beside: Connection | None = None) -> AbstractContextManager[Connection]:
        """Open a snapshot. `beside` is a longer read of another space, which may lend it its connection."""

    def writing(self, *, durable: bool = True) -> AbstractContextManager[Connection]:
        """Open the space's one write transaction: all or nothing, and if durable, on disk when the block ends."""

    def read_ahead(self) -> None:
        """Bring a large space into the system's cache, for a process that will search it often. This may take long."""

    def close(self) -> None: ...


def next_key(connection: Connection, table: str, column: str = "key") -> int:
    """Return a table's next key. This is safe without a sequence, because a space has one writer at a time."""
    return int(connection.run(f"SELECT coalesce(max({column}), 0) + 1 FROM {table}")[0][0])


def in_pages(connection: Connection, table: str, key: str, columns: str, after: Any = -1) -> Iterator[tuple[Any, ...]]:
    """Yield every row, led by its key, without holding the table in memory."""
    sql = f"SELECT {key}, {columns} FROM {table} WHERE {key} > ? ORDER BY {key} LIMIT ?"
    while rows := connection.run(sql, after, PAGE):
        yield from rows
        after = rows[-1][0]
