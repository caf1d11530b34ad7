"""A copy of a space that is changed in the format that it has, so that the version which made it still opens it."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from erstwhile.store import formats
from erstwhile.store.sqlite import SqliteDatabase, files
from erstwhile.store.sqlite.connection import SqliteConnection


class UnmigratedDatabase(SqliteDatabase):
    """Each transaction lends the file the tables and columns that later formats added, and takes them back."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle = []
        self._writer = threading.Lock()

    @contextmanager
    def reading(self, beside: object = None) -> Iterator[SqliteConnection]:
        with self._widened("ROLLBACK") as connection:
            yield connection

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[SqliteConnection]:
        with self._widened("COMMIT") as connection:
            yield connection

    @contextmanager
    def _widened(self, end: str) -> Iterator[SqliteConnection]:
        with files.open_file(self.path) as connection:
            connection.run("PRAGMA synchronous = FULL; BEGIN IMMEDIATE")
            is_old = files.format_of(connection, self.path) != formats.SPACE.current
            lent = list(_additions(connection)) if is_old else []
            for add, _ in lent:
                connection.run(add)
            yield connection
            if end == "COMMIT":
                for _, remove in lent:
                    connection.run(remove)
            connection.run(end)


def _additions(connection: SqliteConnection) -> Iterator[tuple[str, str]]:
    """Yield, for each table and column that the file lacks, the statements that add and remove it."""
    with closing(apsw.Connection(":memory:")) as current:
        current.execute(formats.SPACE.schema()).fetchall()
        for table, create in current.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table'").fetchall():
            held = {name for (name,) in connection.run("SELECT name FROM pragma_table_info(?)", table)}
            if not held:
                yield str(create), f"DROP TABLE {table!s}"
                continue
            for name, kind, default in current.execute(
                "SELECT name, type, dflt_value FROM pragma_table_info(?)", (table,)
            ).fetchall():
                if name not in held:
                    add = f'ALTER TABLE {table!s} ADD COLUMN "{name}" {kind} DEFAULT {default or "NULL"}'
                    yield add, f'ALTER TABLE {table!s} DROP COLUMN "{name}"'
