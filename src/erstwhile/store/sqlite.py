"""Everything that is particular to SQLite."""

import json
import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import apsw

from erstwhile.model.errors import Unavailable
from erstwhile.store import formats

if TYPE_CHECKING:
    import sqlalchemy

_PATIENCE_SECONDS = 60
_IDLE_CONNECTIONS = 4


class SqliteConnection:
    def __init__(self, path: Path) -> None:
        self.raw = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE, statementcachesize=300)
        self.raw.set_busy_handler(_wait_for_turn)
        # Or SQLite plans a statement with `LIMIT ?` anew on every run, which takes three times as long as a look-up.
        self.raw.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        # `fullfsync` makes macOS flush the drive's cache too. Temporary files would hold text outside the home.
        self.raw.execute("PRAGMA secure_delete = ON; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY").fetchall()

    def run(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        if "?*" in sql:
            sql = sql.replace("?*", "SELECT value FROM json_each(?)")
            values = tuple(json.dumps(value) if isinstance(value, list) else value for value in values)
        return self.raw.execute(sql, values).fetchall()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.raw.executemany(sql, rows)

    def joined(self, sql: str, *values: Any) -> bytes:
        return self.run(f"SELECT CAST(group_concat(item, '') AS BLOB) FROM ({sql})", *values)[0][0] or b""

    def listed(self, sql: str, *values: Any) -> str:
        return self.run(f"SELECT group_concat(item, ' ') FROM ({sql})", *values)[0][0] or ""


def _wait_for_turn(tries: int) -> bool:
    """Poll at a steady pace. SQLite's own handler backs off, and would starve behind a busy writer."""
    time.sleep(0.002)
    return tries < _PATIENCE_SECONDS / 0.002


class SqliteDatabase:
    """One space in one file, created on first use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[SqliteConnection] = []
        self._writer = threading.Lock()
        with self._explained():
            if not path.exists():
                self._create()
        with self.reading() as connection:
            outdated = self._format(connection) != formats.CURRENT
        if outdated:
            with self.writing() as connection:
                formats.upgrade(_for_alembic(connection.raw))

    def reading(self) -> AbstractContextManager[SqliteConnection]:
        return self._transaction("BEGIN")

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[SqliteConnection]:
        begin = f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}; BEGIN IMMEDIATE"
        with self._writer, self._transaction(begin) as connection:
            # A newer version may have upgraded the file since this process opened it.
            self._format(connection)
            yield connection

    def close(self) -> None:
        while self._idle:
            self._idle.pop().raw.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[SqliteConnection]:
        with self._explained():
            connection = self._borrow()
            try:
                connection.run(begin)
                yield connection
                connection.run("COMMIT")
            finally:
                if connection.raw.in_transaction:
                    connection.run("ROLLBACK")
                if len(self._idle) < _IDLE_CONNECTIONS:
                    self._idle.append(connection)
                else:
                    connection.raw.close()

    def _borrow(self) -> SqliteConnection:
        try:
            return self._idle.pop()
        except IndexError:
            return SqliteConnection(self.path)

    def _format(self, connection: SqliteConnection) -> str:
        try:
            ((version,),) = connection.run("SELECT version_num FROM alembic_version")
        except (apsw.SQLError, ValueError):
            raise Unavailable(f"{self.path} is not an Erstwhile space. Move it away, or restore a backup.") from None
        return formats.known(version, str(self.path))

    def _create(self) -> None:
        """Build the file under another name, so that a space either exists whole or not at all."""
        from filelock import FileLock

        self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        with FileLock(self.path.parent / ".creating.lock", timeout=_PATIENCE_SECONDS, mode=0o600):
            if self.path.exists():
                return
            draft = self.path.parent / ".creating"
            for leftover in ("", "-journal", "-wal", "-shm"):
                Path(f"{draft}{leftover}").unlink(missing_ok=True)
            draft.touch(mode=0o600)
            connection = SqliteConnection(draft)
            connection.run(f"BEGIN; {formats.schema()} COMMIT; PRAGMA journal_mode = WAL")
            connection.raw.close()
            draft.rename(self.path)
            _flush_folder(self.path.parent)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except apsw.BusyError as error:
            raise Unavailable(
                f"Another process has held {self.path} for {_PATIENCE_SECONDS} seconds. Nothing was written; try again."
            ) from error
        except apsw.FullError as error:
            raise Unavailable(f"The disk under {self.path} is full. Nothing was written; free some room.") from error
        except (apsw.CorruptError, apsw.NotADBError) as error:
            raise Unavailable(f"{self.path} is damaged ({error}). Move it away, and restore a backup.") from error
        except (apsw.ReadOnlyError, apsw.CantOpenError, apsw.IOError, apsw.PermissionsError, OSError) as error:
            raise Unavailable(
                f"Can't use {self.path} ({error}). Check the disk and the folder's permissions, or set ERSTWHILE_HOME."
            ) from error


def _flush_folder(folder: Path) -> None:
    # Windows can't open a folder, and journals the rename by itself.
    with suppress(PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class _DbapiCursor:
    """Enough of the standard cursor for SQLAlchemy's SQLite dialect to run on apsw."""

    rowcount = -1
    lastrowid = None

    def __init__(self, raw: apsw.Connection) -> None:
        self._raw = raw
        self._rows: Iterator[Any] = iter(())
        self.description: tuple[Any, ...] | None = None

    def execute(self, sql: str, values: Sequence[Any] = ()) -> None:
        cursor = self._raw.cursor()
        cursor.exec_trace = self._describe
        self._rows = iter(cursor.execute(sql, values).fetchall())
        self.rowcount = self._raw.changes()

    def _describe(self, cursor: apsw.Cursor, *_: Any) -> bool:
        self.description = cursor.description or None
        return True

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._raw.executemany(sql, rows)

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchall(self) -> list[Any]:
        return list(self._rows)

    def close(self) -> None:
        self._rows = iter(())


class _DbapiConnection:
    """Lends a transaction that is already open: whoever opened it commits or rolls back."""

    def __init__(self, raw: apsw.Connection) -> None:
        self._raw = raw

    def cursor(self) -> _DbapiCursor:
        return _DbapiCursor(self._raw)

    def _leave_to_the_lender(self, *_: Any, **__: Any) -> None:
        return None

    commit = rollback = close = create_function = _leave_to_the_lender


def _for_alembic(raw: apsw.Connection) -> "sqlalchemy.Connection":
    import sqlalchemy

    return sqlalchemy.create_engine("sqlite://", creator=lambda: _DbapiConnection(raw)).connect()
