"""A database as a SQLite file."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw

from erstwhile.model.errors import Unavailable
from erstwhile.store import formats
from erstwhile.store.engine import damaged
from erstwhile.store.sqlite.connection import PATIENCE_SECONDS, SqliteConnection, explained, parts
from erstwhile.system.disk import flush, make_file, make_folder, read_ahead

_IDLE_CONNECTIONS = 4
_READER_PATIENCE_SECONDS = 10
_REWRITTEN_IN_MEMORY_BYTES = 256 * 2**20


class SqliteDatabase:
    """One space in one file, created on first use."""

    def __init__(
        self, path: Path, before_upgrade: Callable[[], None] = lambda: None, *, format: formats.Format = formats.SPACE
    ) -> None:
        self.path = path
        self.format = format
        self._idle: list[SqliteConnection] = []
        self._writer = threading.Lock()
        create(path, lambda draft: draft.run(f"BEGIN; {format.schema()} COMMIT"))
        with self.reading() as connection:
            outdated = self._format(connection) != format.current
        if outdated:
            before_upgrade()
            with self.writing() as connection:
                format.upgrade(connection)

    @contextmanager
    def reading(self, beside: object = None) -> Iterator[SqliteConnection]:
        with self._transaction("BEGIN", SqliteConnection.to_read) as connection:
            yield connection
            connection.require_unmoved()

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[SqliteConnection]:
        begin = f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}; BEGIN IMMEDIATE"
        with self._writer, self._transaction(begin, SqliteConnection) as connection:
            # A newer version may have upgraded the file since this process opened it.
            self._format(connection)
            yield connection
            if not connection.is_in_place():
                raise self._gone()

    def purge(self) -> None:
        """Leave no byte of a deleted row in the file or its log.

        Secure delete zeroes a row where it lies, but not the copies left behind when rows moved between pages.
        """
        with self._writer, explained(self.path), closing(SqliteConnection(self.path).raw) as raw:
            if self.path.stat().st_size > _REWRITTEN_IN_MEMORY_BYTES:
                raw.pragma("temp_store", "FILE")
            raw.execute("PRAGMA synchronous = FULL; VACUUM").fetchall()
            raw.set_busy_timeout(200)
            deadline = time.monotonic() + _READER_PATIENCE_SECONDS
            while raw.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                if time.monotonic() > deadline:
                    raise Unavailable(f"Another program is still reading an older state of {self.path}. Close it.")
                time.sleep(0.02)

    def read_ahead(self) -> None:
        read_ahead(self.path)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().raw.close()

    @contextmanager
    def _transaction(self, begin: str, connect: Callable[[Path], SqliteConnection]) -> Iterator[SqliteConnection]:
        with explained(self.path):
            connection = self._borrow(connect)
            try:
                connection.run(begin)
                yield connection
                connection.run("COMMIT")
            finally:
                if connection.raw.in_transaction:
                    connection.run("ROLLBACK")
                # One that can only read would go on refusing writes after the disk has been mended.
                if len(self._idle) < _IDLE_CONNECTIONS and not connection.raw.readonly("main"):
                    self._idle.append(connection)
                else:
                    connection.raw.close()

    def _borrow(self, connect: Callable[[Path], SqliteConnection]) -> SqliteConnection:
        """Return an idle connection whose file is still in place, or else a new one."""
        with suppress(IndexError):
            idle = self._idle.pop()
            while not idle.is_in_place():
                idle.raw.close()
                idle = self._idle.pop()
            return idle
        if not self.path.exists():
            raise self._gone()
        return connect(self.path)

    def _gone(self) -> Unavailable:
        return Unavailable(
            f"The space {self.path.stem} was deleted or replaced while in use. Nothing was written. If it is gone, "
            "the owner can run `erstwhile backup --restore` or `erstwhile spaces create`."
        )

    def _format(self, connection: SqliteConnection) -> str:
        try:
            ((version,),) = connection.run("SELECT version_num FROM alembic_version")
        except (apsw.SQLError, ValueError):
            raise damaged(self.path, f"it is empty, or is not an Erstwhile {self.format.what}") from None
        return self.format.known(version, str(self.path))


def create(path: Path, fill: Callable[[SqliteConnection], object]) -> bool:
    """Create a database, and return False if it was there already.

    It is built under another name, so that it exists whole or not at all.
    """
    with explained(path):
        if path.exists():
            return False
        from filelock import FileLock

        make_folder(path.parent)
        with FileLock(path.parent / ".creating.lock", timeout=PATIENCE_SECONDS, mode=0o600):
            if path.exists():
                return False
            draft = path.parent / ".creating"
            # The WAL of a space that was removed by hand would be replayed into the new one.
            for leftover in parts(draft) + parts(path)[1:]:
                leftover.unlink(missing_ok=True)
            try:
                make_file(draft)
                connection = SqliteConnection(draft)
                with closing(connection.raw):
                    fill(connection)
                    connection.run("PRAGMA journal_mode = WAL")
                draft.rename(path)
            finally:
                draft.unlink(missing_ok=True)
            flush(path.parent)
    return True
