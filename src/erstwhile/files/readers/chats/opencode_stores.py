"""OpenCode's database and its older tree of files. Each gives a session in the shape of `opencode export`."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import MAX_LINE_CHARACTERS, File
from erstwhile.files.readers.json_stream import JsonObject, object_at, text_at, time_at
from erstwhile.model.errors import Refused

if TYPE_CHECKING:
    import sqlite3

_MAX_ARCHIVED_BYTES = 250_000_000
_TABLES = "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name IN ('session', 'message', 'part')"


def is_database(file: File) -> bool:
    head = file.head_bytes
    has_columns = all(column in head for column in (b"message_id", b"session_id", b"time_created", b"time_compacting"))
    return head.startswith(b"SQLite format 3\0") and (has_columns or file.path.match("opencode*.db"))


def is_session(path: Path) -> bool:
    """Return whether the path names one session in a database, as `opencode.db/ID` does."""
    return path.parent.suffix == ".db" and path.name.startswith("ses") and os.path.isfile(path.parent)  # noqa: PTH113 - Path's raises without access


def updates(database: Path, id: str = "") -> dict[str, int]:
    """Return for each of the person's sessions, or for one, when its messages last changed, in milliseconds."""
    query = (
        "SELECT id, (SELECT coalesce(max(time_updated), 0) FROM message WHERE session_id = session.id)"
        " FROM session WHERE parent_id IS NULL AND ? IN ('', id)"
    )
    with _opened(File(database)) as connection:
        return {str(session): int(mark) for session, mark in connection.execute(query, [id])}


def from_database(file: File, skipped: Counter[str], id: str = "") -> Iterator[JsonObject]:
    """Yield every session, or the one with this id."""
    with _opened(file) as connection:
        for row in connection.execute(
            "SELECT * FROM session WHERE ? IN ('', id) ORDER BY time_created", [id]
        ).fetchall():
            session = dict(row)
            revert = json_stream.parse_object(str(session.get("revert")))
            info = session | {"parentID": session.get("parent_id"), "revert": revert}
            with connection:
                connection.execute("BEGIN")  # so that the messages and their parts are of one moment
                messages = _messages(connection, text_at(session, "id"), skipped)
            yield {"info": info, "messages": messages}


def from_tree(file: File, info: JsonObject, skipped: Counter[str]) -> JsonObject:
    """Return the session of a file `storage/session/PROJECT/ID.json`."""
    storage = file.path.parent.parent.parent
    infos = _objects_in(file, storage / "message", text_at(info, "id"), skipped)
    infos.sort(key=lambda message: time_at(object_at(message, "time"), "created") or 0)
    messages = [
        {"info": message, "parts": _objects_in(file, storage / "part", text_at(message, "id"), skipped)}
        for message in infos
    ]
    return {"info": info, "messages": messages}


def _objects_in(file: File, parent: Path, name: str, skipped: Counter[str]) -> list[JsonObject]:
    if not name.replace("-", "").replace("_", "").isalnum():  # an id must not lead to another folder
        return []
    found = [json_stream.object_beside(file, path) for path in file.paths_beside(parent / name)]
    skipped.update("bad record" for record in found if not record)
    return [record for record in found if record]


def _messages(connection: "sqlite3.Connection", session: str, skipped: Counter[str]) -> list[JsonObject]:
    parts: dict[str, list[JsonObject]] = {}
    query = "SELECT message_id, CASE WHEN length(data) <= ? THEN data END FROM part WHERE session_id = ? ORDER BY id"
    for message, data in connection.execute(query, [MAX_LINE_CHARACTERS, session]):
        parts.setdefault(message, []).append(_record(data, skipped))
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    rows = connection.execute(query, [session])
    return [{"info": _record(data, skipped) | {"id": id}, "parts": parts.get(id, [])} for id, data in rows]


def _record(data: object, skipped: Counter[str]) -> JsonObject:
    record = json_stream.parse_object(str(data))
    if record is None:
        skipped["bad record"] += 1
    return record or {}


@contextmanager
def _opened(file: File) -> Iterator["sqlite3.Connection"]:
    """Open a database read-only where it lies, so that what a running OpenCode has in its log is seen too."""
    import sqlite3

    try:
        with ExitStack() as stack:
            path = file.path.absolute()
            if file.member:
                path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "opencode.db")
                for ending in ("", "-wal"):
                    member = file.beside(file.path.with_name(file.path.name + ending))
                    if member:
                        Path(f"{path}{ending}").write_bytes(member.content(_MAX_ARCHIVED_BYTES))
            connection = stack.enter_context(closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)))
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda raw: clean(raw.decode(errors="replace"))
            if connection.execute(_TABLES).fetchone()[0] != 3:  # a view of such a name could run for ever
                raise sqlite3.DatabaseError("it lacks the tables session, message and part")
            yield connection
    except (sqlite3.Error, ValueError) as error:
        raise Refused(
            f"Can't read {file.name} as OpenCode's database: {error}. Import what `opencode export` prints instead."
        ) from error
