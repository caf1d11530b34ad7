"""Runs the owner's own SQL, which can only read."""

import math
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from erstwhile.model.errors import Refused
from erstwhile.store.sqlite import explained

_READING = {apsw.SQLITE_SELECT, apsw.SQLITE_READ, apsw.SQLITE_FUNCTION, apsw.SQLITE_RECURSIVE}
_VALUE_BYTES = 50_000_000
_RESULT_CHARS = 200_000_000
_HEAP_BYTES = 1_000_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ONLY_READS = "Only one SELECT is run here, and nothing was changed. `erstwhile sql` alone lists the views."


class Result(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]
    truncated: bool


def _connect(path: Path) -> apsw.Connection:
    raw = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)
    raw.set_busy_timeout(5_000)
    raw.create_scalar_function("iso", _iso, 1, deterministic=True)
    views = (Path(__file__).parent / "views.sql").read_text(encoding="utf-8")
    raw.execute(f"PRAGMA temp_store = MEMORY; {views} PRAGMA query_only = ON").fetchall()
    return raw


def _iso(*given: Any) -> str | None:
    """Of one width, so that times compare as text."""
    if not isinstance(at := given[0], int):
        return None
    return (_EPOCH + timedelta(microseconds=at)).isoformat(timespec="seconds").replace("+00:00", "Z")


def views(path: Path) -> dict[str, list[str]]:
    with explained(path), closing(_connect(path)) as raw:
        names = raw.execute("SELECT name FROM temp.sqlite_schema").fetchall()
        sql = "SELECT name FROM pragma_table_info(?, 'temp')"
        return {str(name): [str(column) for (column,) in raw.execute(sql, (name,))] for (name,) in names}


def query(path: Path, sql: str, *, limit: int, seconds: float) -> Result:
    deadline = time.monotonic() + seconds
    # For the whole process, which is the command's own. Sorting happens in memory, to keep text inside the home.
    apsw.hard_heap_limit(_HEAP_BYTES)
    with explained(path), closing(_connect(path)) as raw:
        raw.limit(apsw.SQLITE_LIMIT_ATTACHED, 0)
        raw.limit(apsw.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
        raw.authorizer = _authorize
        raw.set_progress_handler(lambda: time.monotonic() > deadline, 100)
        try:
            return _run(raw.cursor(), sql, limit)
        except (apsw.AuthError, apsw.ReadOnlyError):
            raise Refused(_ONLY_READS) from None
        except apsw.InterruptError:
            raise Refused(f"The query was stopped after {seconds:g} s. Narrow it, or raise --timeout.") from None
        except (apsw.TooBigError, apsw.NoMemError, MemoryError):
            raise Refused("The query needs too much memory. Ask for fewer or shorter values.") from None
        except (apsw.SQLError, apsw.BindingsError, apsw.MismatchError, ValueError, OverflowError) as error:
            raise Refused(f"The query failed: {error}. `erstwhile sql` alone lists the views.") from None


def _authorize(action: int, _: str | None, name: str | None, *__: str | None) -> int:
    loads = action == apsw.SQLITE_FUNCTION and name == "load_extension"
    return apsw.SQLITE_OK if action in _READING and not loads else apsw.SQLITE_DENY


def _run(cursor: apsw.Cursor, sql: str, limit: int) -> Result:
    columns: list[str] = []

    def admit(statement: apsw.Cursor, *_: Any) -> bool:
        if statement.has_vdbe:  # a comment has none
            if columns or not statement.is_readonly:
                raise Refused(_ONLY_READS)
            columns.extend(name for name, _ in statement.get_description())
        return True

    cursor.exec_trace = admit
    rows, size = [], 0
    for row in islice(cursor.execute(sql), limit + 1):
        rows.append([_plain(value) for value in row])
        if (size := size + sum(len(value) for value in rows[-1] if isinstance(value, str))) > _RESULT_CHARS:
            raise MemoryError
    if not columns:
        raise Refused(_ONLY_READS)
    return Result(columns, rows[:limit], len(rows) > limit)


def _plain(value: Any) -> Any:
    """What JSON can carry."""
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
