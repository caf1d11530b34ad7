"""mem0's `history.db`, or `memory.db` from TypeScript, which lists every wording that a memory has had."""

from collections.abc import Iterator
from itertools import groupby

from erstwhile.files.readers.database import Row, opened
from erstwhile.files.readers.file import File
from erstwhile.files.readers.memories import mem0
from erstwhile.files.readers.memories.values import moment, words
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Entry, ForeignMemory, LeftOut, Say, Wording

NAME = "mem0's history database"

_QUERIES = {
    "history": "SELECT * FROM history ORDER BY memory_id, rowid",
    "memory_history": (
        "SELECT *, previous_value AS old_memory, new_value AS new_memory, action AS event"
        " FROM memory_history ORDER BY memory_id, rowid"
    ),
}


def recognises(file: File) -> bool:
    head = file.head_bytes
    from_python = b"old_memory" in head and b"new_memory" in head
    from_typescript = b"memory_history" in head and b"previous_value" in head and b"memory_id" in head
    return head.startswith(b"SQLite format 3\0") and (from_python or from_typescript)


def read(file: File) -> Iterator[ForeignMemory]:
    memories = groupby(_rows(file), key=lambda row: words(row.get("memory_id")))
    yield ForeignMemory(mem0.SYSTEM, (entry for key, rows in memories for entry in _memory(key, list(rows))))


def _rows(file: File) -> Iterator[Row]:
    with opened(file) as database:
        table = next((table for table in _QUERIES if table in database.tables), "")
        if not table:
            raise Refused(f"Can't read {file.name} as mem0's history: it has no table named history. Copy it again.")
        yield from database.query(_QUERIES[table])


def _memory(key: str, rows: list[Row]) -> Iterator[Entry]:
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


def _at(row: Row) -> int | None:
    return moment(row.get("updated_at")) or moment(row.get("created_at"))
