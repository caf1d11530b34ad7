"""mem0's `history.db`, which lists every wording that a memory has had."""

from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

from erstwhile.files.readers.file import File
from erstwhile.files.readers.memories import mem0
from erstwhile.files.readers.memories.values import moment, words
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Entry, ForeignMemory, LeftOut, Say, Wording

NAME = "mem0's history database"

_MAX_BYTES = 250_000_000
_JOURNAL_MODE = slice(18, 20)


def recognises(file: File) -> bool:
    head = file.head_bytes
    return head.startswith(b"SQLite format 3\0") and b"old_memory" in head and b"new_memory" in head


def read(file: File) -> Iterator[ForeignMemory]:
    memories = groupby(_rows(file), key=lambda row: words(row.get("memory_id")))
    yield ForeignMemory(mem0.SYSTEM, (entry for key, rows in memories for entry in _memory(key, list(rows))))


def _rows(file: File) -> Iterator[dict[str, Any]]:
    """Yield the history from a copy in memory, so the file may lie in an archive and is never locked or written."""
    import sqlite3

    data = bytearray(file.content(_MAX_BYTES))
    data[_JOURNAL_MODE] = b"\1\1"  # a database in memory can't be in WAL mode
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(data)
            del data
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.CALL_CHARS)  # a computed column could be of any size
            database.row_factory = sqlite3.Row
            database.text_factory = lambda raw: raw.decode(errors="replace")
            # A view of that name could run for ever.
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'history' AND type = 'table'").fetchone():
                raise sqlite3.DatabaseError("it has no table named history")
            yield from map(dict, database.execute("SELECT * FROM history ORDER BY memory_id, rowid"))
    except sqlite3.Error as error:
        raise Refused(f"Can't read {file.name} as mem0's history: {error}. Stop mem0 and copy it again.") from error


def _memory(key: str, rows: list[dict[str, Any]]) -> Iterator[Entry]:
    wordings = [Wording(words(rows[0].get("old_memory")), moment(rows[0].get("created_at")))]
    wordings += [Wording(words(row.get("new_memory")), _at(row), words(row.get("actor_id"))) for row in rows]
    wordings = [wording for wording in wordings if wording.text]
    if not key or not wordings:
        yield LeftOut("memories without text")
        return
    *earlier, last = wordings
    yield Say(key, {"text": last.text}, last.at, last.by, earlier)
    if rows[-1].get("event") == "DELETE" or rows[-1].get("is_deleted"):
        yield mem0.put_away(key, "retract", _at(rows[-1]))


def _at(row: dict[str, Any]) -> int | None:
    return moment(row.get("updated_at")) or moment(row.get("created_at"))
