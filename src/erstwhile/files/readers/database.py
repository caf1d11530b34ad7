"""Another program's SQLite file, which is read and never changed."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from erstwhile.files.readers.file import File
from erstwhile.model import limits
from erstwhile.model.errors import Refused

if TYPE_CHECKING:
    import sqlite3

Row = dict[str, Any]

_MAX_COPIED_BYTES = 250_000_000
_JOURNAL_MODE = slice(18, 20)
_WAL_MODE = b"\2\2"


class Database:
    """An open file. `tables` are its ordinary ones: reading a view or a virtual table could run for ever."""

    def __init__(self, connection: "sqlite3.Connection") -> None:
        self._connection = connection
        listed = self.query("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        self.tables = {row["name"] for row in listed}

    def query(self, sql: str, *values: object) -> Iterator[Row]:
        return map(dict, self._connection.execute(sql, values))

    def rows(self, table: str) -> Iterator[Row]:
        """Yield a table's rows in the order written, or none if the file has no such table."""
        if table in self.tables:
            yield from self.query(f'SELECT * FROM "{table}" ORDER BY rowid')


def is_store(file: File, fits: Callable[[Database], bool], *usual_names: str) -> bool:
    """Tell whether a file is a database that `fits`. One that can't be read is refused only under a usual name."""
    if not file.head_bytes.startswith(b"SQLite format 3\0"):
        return False
    try:
        with opened(file) as database:
            return fits(database)
    except Refused:
        if file.path.name in usual_names:
            raise
        return False


@contextmanager
def opened(file: File) -> Iterator[Database]:
    """Yield the database as it stands at one moment. What SQLite can't read, also within the block, is refused."""
    import sqlite3

    try:
        with closing(_copy(file) if file.member else _in_place(file)) as connection:
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.CALL_CHARS)  # a computed column has any size
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("BEGIN")
            yield Database(connection)
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote a damaged schema
        raise Refused(
            f"Can't read the database {file.name}: {error}. Stop the program that writes it, and copy it again."
        ) from error


def _in_place(file: File) -> "sqlite3.Connection":
    """Open a file on disk, with the log in which a running program keeps its latest writes."""
    import sqlite3

    # Where there is no log, even a reader would make one, and leave it there.
    is_at_rest = file.head_bytes[_JOURNAL_MODE] == _WAL_MODE and not file.path.with_name(_log_name(file)).exists()
    return sqlite3.connect(f"{file.path.as_uri()}?mode=ro&immutable={int(is_at_rest)}", uri=True)


def _copy(file: File) -> "sqlite3.Connection":
    """Open an archive's member as a copy in memory."""
    import sqlite3

    log = file.member.siblings.get(file.path.with_name(_log_name(file))) if file.member else None
    if log and log.size:
        raise Refused(f"The latest part of {file.name} is in {_log_name(file)}. Unpack the archive first.")
    data = bytearray(file.content(_MAX_COPIED_BYTES))
    data[_JOURNAL_MODE] = b"\1\1"  # a database in memory can't be in WAL mode
    connection = sqlite3.connect(":memory:")
    connection.deserialize(data)
    return connection


def _log_name(file: File) -> str:
    return f"{file.path.name}-wal"
