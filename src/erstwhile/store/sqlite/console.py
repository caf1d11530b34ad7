"""The owner's SQL on SQLite: a read-only connection, and an authorizer that lets nothing but reads through."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import apsw

from erstwhile.model.errors import Refused
from erstwhile.store import console
from erstwhile.store.sqlite.connection import SqliteConnection, explained, frozen

_READING = {apsw.SQLITE_SELECT, apsw.SQLITE_READ, apsw.SQLITE_FUNCTION, apsw.SQLITE_RECURSIVE}
_VALUE_BYTES = 50_000_000
_HEAP_BYTES = 1_000_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class SqliteConsole:
    """Runs the owner's queries on a SQLite file."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def views(self) -> dict[str, list[str]]:
        with explained(self._path), closing(_connect(self._path)) as raw:
            names = raw.execute("SELECT name FROM temp.sqlite_schema").fetchall()
            sql = "SELECT name FROM pragma_table_info(?, 'temp')"
            return {str(name): [str(column) for (column,) in raw.execute(sql, (name,))] for (name,) in names}

    def query(self, sql: str, *, limit: int, seconds: float) -> console.Result:
        deadline = time.monotonic() + seconds
        # For the whole process, which is the command's own. Sorting happens in memory, to keep text inside the home.
        apsw.hard_heap_limit(_HEAP_BYTES)
        with explained(self._path), closing(_connect(self._path)) as raw:
            raw.limit(apsw.SQLITE_LIMIT_ATTACHED, 0)
            raw.limit(apsw.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
            raw.authorizer = _authorize
            raw.set_progress_handler(lambda: time.monotonic() > deadline, 100)
            try:
                return _run(raw.cursor(), sql, limit)
            except (apsw.AuthError, apsw.ReadOnlyError):
                raise Refused(console.ONLY_READS) from None
            except apsw.InterruptError:
                raise console.stopped(seconds) from None
            except (apsw.TooBigError, apsw.NoMemError, MemoryError):
                raise Refused(console.TOO_LARGE) from None
            except (apsw.SQLError, apsw.BindingsError, apsw.MismatchError, ValueError, OverflowError) as error:
                raise console.failed(error) from None


def _connect(path: Path) -> apsw.Connection:
    usual = SqliteConnection.to_read(path)
    with closing(usual.raw):
        raw = frozen(path) if usual.is_frozen else apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)
    raw.set_busy_timeout(5_000)
    raw.create_scalar_function("iso", _iso, 1, deterministic=True)
    raw.execute(f"PRAGMA temp_store = MEMORY; {console.view_definitions()} PRAGMA query_only = ON").fetchall()
    return raw


def _iso(*given: Any) -> str | None:
    """Return a stored time in ISO form, always of one width so that times compare as text."""
    at = given[0]
    if not isinstance(at, int):
        return None
    return (_EPOCH + timedelta(microseconds=at)).isoformat(timespec="seconds").replace("+00:00", "Z")


def _authorize(action: int, _: str | None, name: str | None, *__: str | None) -> int:
    loads = action == apsw.SQLITE_FUNCTION and name == "load_extension"
    return apsw.SQLITE_OK if action in _READING and not loads else apsw.SQLITE_DENY


def _run(cursor: apsw.Cursor, sql: str, limit: int) -> console.Result:
    columns: list[str] = []

    def admit(statement: apsw.Cursor, *_: Any) -> bool:
        if statement.has_vdbe:  # a comment has none
            if columns or not statement.is_readonly:
                raise Refused(console.ONLY_READS)
            columns.extend(name for name, _ in statement.get_description())
        return True

    cursor.exec_trace = admit
    rows, truncated = console.first_rows(cursor.execute(sql), limit)
    if not columns:
        raise Refused(console.ONLY_READS)
    return console.Result(columns, rows, truncated)
