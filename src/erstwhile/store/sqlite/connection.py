"""One connection to a SQLite file, and SQLite's failures as a cause and a fix."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import apsw

from erstwhile.model.errors import Unavailable
from erstwhile.store.engine import damaged
from erstwhile.system.disk import obstacle

PATIENCE_SECONDS = 60
OF_THE_DISK = (apsw.ReadOnlyError, apsw.CantOpenError, apsw.IOError, apsw.PermissionsError, OSError)
_NOT_TEXT = "a text in it is not UTF-8"


def parts(path: Path) -> list[Path]:
    """Return the paths of a database's file and of its side files."""
    return [Path(f"{path}{suffix}") for suffix in ("", "-journal", "-wal", "-shm")]


@contextmanager
def explained(path: Path, named: Path | str = "") -> Iterator[None]:
    """Turn SQLite's errors into a cause and a fix. `named` is whose content the file holds, if it is a copy."""
    try:
        yield
    except apsw.BusyError as error:
        raise Unavailable(
            f"Another process has held {path} for {PATIENCE_SECONDS} seconds. Nothing was written; try again."
        ) from error
    except apsw.FullError as error:
        raise full(path) from error
    except (apsw.CorruptError, apsw.NotADBError) as error:
        raise damaged(named or path, str(error)) from error
    except apsw.SQLError as error:
        if not str(error).startswith(("no such table", "no such column", "unsupported file format")):
            raise
        raise damaged(named or path, str(error)) from error
    except OF_THE_DISK as error:
        fix = obstacle(*parts(path))
        if not fix:
            said = getattr(error, "strerror", None) or error
            fix = f"The system says: {said}. Check the disk, your quota on it, and the folder's permissions."
        raise Unavailable(f"Can't use {path}. {fix}") from error


def full(path: Path) -> Unavailable:
    return Unavailable(f"The disk under {path.parent} is full. Nothing was written; free some room.")


class SqliteConnection:
    """A connection to a SQLite file. A frozen one only reads, and takes no lock."""

    def __init__(self, path: Path, *, is_frozen: bool = False) -> None:
        self._path = path
        self._file = _identity(path)
        self._log: tuple[int, int] | None = None
        self.is_frozen = is_frozen
        self._written_at = _last_written(path) if is_frozen else None
        if is_frozen:
            self.raw = frozen(path)
        else:
            self.raw = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE, statementcachesize=300)
        try:
            self.raw.set_busy_handler(_wait_for_turn)
            # Or SQLite plans a statement with `LIMIT ?` anew on every run, which takes three times as long.
            self.raw.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
            # `fullfsync` makes macOS flush the drive's cache too. Temporary files would hold text outside the home.
            self.run("PRAGMA secure_delete = ON; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY")
            self.run(f"PRAGMA cache_size = -{_cache_kilobytes(path)}")
            self.run("PRAGMA schema_version")  # the first read opens the WAL
        except BaseException:
            self.raw.close()
            raise
        self._log = _identity(_log_of(path))

    @classmethod
    def to_read(cls, path: Path) -> Self:
        """Connect for reading, frozen if the disk allows nothing else.

        Even reading needs side files, which a full or read-only disk refuses. Without a WAL, the file has it all.
        """
        try:
            return cls(path)
        except OF_THE_DISK:
            with suppress(FileNotFoundError):
                if _log_of(path).stat().st_size:
                    raise
            return cls(path, is_frozen=True)

    @property
    def vectors(self) -> "SqliteVectors":
        return SqliteVectors(self)

    def is_in_place(self) -> bool:
        """Return whether the open file and its WAL still have their names.

        SQLite would commit to a file or a WAL that has lost its name, and the write would die with this process.
        """
        return self._file == _identity(self._path) and self._log in (None, _identity(_log_of(self._path)))

    def require_unmoved(self) -> None:
        """Refuse the result of a frozen read if the file has changed, since no lock kept writers out."""
        if self.is_frozen and self._written_at != _last_written(self._path):
            raise Unavailable(f"{self._path} was written while it was read without a lock. Try again.")

    def run(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        if "?*" in sql:
            sql = sql.replace("?*", "SELECT value FROM json_each(?)")
            values = tuple(json.dumps(value) if isinstance(value, list) else value for value in values)
        try:
            return self.raw.execute(sql, values).fetchall()
        except UnicodeDecodeError:
            raise apsw.CorruptError(_NOT_TEXT) from None

    def each(self, sql: str) -> Iterator[tuple[Any, ...]]:
        """Yield the rows one at a time, as a whole table needs."""
        try:
            yield from self.raw.execute(sql)
        except UnicodeDecodeError:
            raise apsw.CorruptError(_NOT_TEXT) from None

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.raw.executemany(sql, rows)

    def define(self, sql: str) -> None:
        self.run(sql)

    def joined(self, sql: str, *values: Any) -> bytes:
        return self.run(f"SELECT CAST(group_concat(item, '') AS BLOB) FROM ({sql})", *values)[0][0] or b""

    def listed(self, sql: str, *values: Any) -> str:
        return self.run(f"SELECT group_concat(item, ' ') FROM ({sql})", *values)[0][0] or ""


class SqliteVectors:
    """The table of vectors on SQLite, which stores them packed."""

    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    def add(self, rows: Iterable[tuple[int, bytes]]) -> None:
        self._connection.run_many("INSERT INTO vectors VALUES (?, ?)", rows)

    def rows(self, entries: list[int]) -> list[tuple[int, bytes]]:
        return self._connection.run("SELECT entry, vector FROM vectors WHERE entry IN (?*) ORDER BY entry", entries)

    def packed(self, entries: list[int]) -> bytes:
        return self._connection.joined("SELECT vector AS item FROM vectors WHERE entry IN (?*)", entries)

    def cosines(self, entries: list[int], vector: object) -> None:
        return None

    def misfits(self, dimensions: int) -> int:
        return int(self._connection.run("SELECT count(*) FROM vectors WHERE length(vector) - 8 <> ?", dimensions)[0][0])


def frozen(path: Path) -> apsw.Connection:
    """Open a file read-only, without a lock and passing over the WAL, so that no other file is needed."""
    return apsw.Connection(f"{path.absolute().as_uri()}?immutable=1", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)


def _cache_kilobytes(path: Path) -> int:
    """Return SQLite's usual 2 MB, or for a large file enough that a search leaves the trees' inner pages there."""
    return min(max(path.stat().st_size // 100_000, 2_000), 12_000)


def _log_of(path: Path) -> Path:
    """Return the path of the WAL, which lies beside the file itself where the path is a link."""
    return Path(f"{path.resolve() if path.is_symlink() else path}-wal")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino


def _last_written(path: Path) -> int:
    return path.stat().st_mtime_ns


def _wait_for_turn(tries: int) -> bool:
    """Poll at a steady pace. SQLite's own handler backs off, and would starve behind a busy writer."""
    time.sleep(0.002)
    return tries < PATIENCE_SECONDS / 0.002
