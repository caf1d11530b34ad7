"""OpenCode's sessions: from its database, from an export, or from the older tree of files."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import opencode_stores
from erstwhile.files.readers.chats.calls import Call
from erstwhile.files.readers.chats.session import Session, within
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at, time_at
from erstwhile.model.errors import Refused
from erstwhile.model.imports import SourceText

NAME = "OpenCode sessions"

_UNTITLED = "New session - "
_QUOTED = re.compile(r'"((?:\\"(?!\Z)|[^"])*+)"')
_FEEDBACK = "rejected permission to use this specific tool call with the following feedback:"


def recognises(file: File) -> bool:
    if opencode_stores.is_database(file):
        return True
    keys = json_stream.keys_in_head(file)
    return _is_session(keys.get(("info",), set())) or _is_session(keys.get((), set())) or _is_piece(file)


def read(file: File) -> Iterator[SourceText]:
    if opencode_stores.is_database(file):
        yield from _read_database(file)
    elif not _is_piece(file):
        skipped: Counter[str] = Counter()
        record = json_stream.whole(file, "Export the session again.")
        if "info" not in record:
            record = opencode_stores.from_tree(file, record, skipped)
        yield _source(file, record, skipped)


def read_session(path: Path) -> Iterator[SourceText]:
    """Yield the one session that `opencode.db/ID` names."""
    sources = list(_read_database(File(path.parent), path.name))
    if not sources:
        raise Refused(f"{printable(path.parent)} has no session {printable(path.name)}. See `opencode session list`.")
    yield from sources


def _is_session(keys: set[str]) -> bool:
    return {"id", "projectID", "directory"} <= keys


def _is_piece(file: File) -> bool:
    """Return whether this is a message or a part in the tree, which is read with its session."""
    is_in_tree = not {"message", "part"}.isdisjoint(file.path.parts[-3:-1])
    return is_in_tree and json_stream.has_key(file, "sessionID", "messageID")


def _read_database(file: File, id: str = "") -> Iterator[SourceText]:
    skipped: Counter[str] = Counter()
    for record in opencode_stores.from_database(file, skipped, id):
        yield _source(file, record, skipped.copy())
        skipped.clear()


def _source(file: File, record: JsonObject, skipped: Counter[str]) -> SourceText:
    info = object_at(record, "info")
    id = text_at(info, "id") or printable(file.path.stem)
    session = Session("opencode", "OpenCode", id, text_at(info, "directory"), skipped=skipped)
    undone = text_at(object_at(info, "revert"), "messageID")
    messages = objects_at(record, "messages")
    for place, message in enumerate(messages):
        if undone and text_at(object_at(message, "info"), "id") == undone:
            skipped["rolled back"] += len(messages) - place
            break
        _add(session, object_at(message, "info"), objects_at(message, "parts"))
    title = text_at(info, "title")
    return session.source(file, "" if title.startswith(_UNTITLED) else title, is_subagent=bool(info.get("parentID")))


def _add(session: Session, info: JsonObject, parts: list[JsonObject]) -> None:
    times = object_at(info, "time")
    at = time_at(times, "created")
    if info.get("role") == "user":
        texts = (_unquoted(_text(part)) for part in parts)
        session.prompt("\n\n".join(filter(None, texts)), at, text_at(info, "id"))
    elif info.get("summary") is True:
        session.skipped["compaction summary"] += 1
    elif info.get("role") == "assistant":
        session.move_to(text_at(object_at(info, "path"), "cwd"))
        _add_reply(session, parts, at, is_complete="completed" in times)
        if info.get("finish") == "tool-calls":
            session.narrate()


def _add_reply(session: Session, parts: list[JsonObject], at: int | None, *, is_complete: bool) -> None:
    for part in parts:
        times = object_at(part, "time")
        if part.get("type") == "tool":
            state = object_at(part, "state")
            session.call(_call(text_at(part, "tool"), state), time_at(object_at(state, "time"), "end") or at)
        elif is_complete or "end" in times or not times:
            session.reply(_text(part), time_at(times, "start") or at)
        else:
            session.skipped["unfinished turn"] += 1


def _text(part: JsonObject) -> str:
    """Return a part's text, unless OpenCode or a plugin made it, as for an attached file."""
    is_said = part.get("type") == "text" and not part.get("synthetic") and not part.get("ignored")
    return text_at(part, "text") if is_said else ""


def _unquoted(text: str) -> str:
    """Return a prompt without the quotes that `opencode run` puts around an argument with a space."""
    quoted = _QUOTED.fullmatch(text)
    return quoted[1].replace('\\"', '"') if quoted and " " in text else text


def _call(name: str, state: JsonObject) -> Call:
    call = Call(name, object_at(state, "input"), "not run")
    if _FEEDBACK in text_at(state, "error")[:200]:
        return replace(call, status="refused", remark=text_at(state, "error").partition(_FEEDBACK)[2])
    if state.get("status") != "completed":
        return call
    details = object_at(state, "metadata")
    output = text_at(state, "output")
    if call.kind == "report":
        output = within("task_result", output) or output.partition("<task_metadata>")[0]
    has_failed = details.get("exit", 0) != 0  # it is null after a timeout
    is_new_file = details.get("exists") is False
    return replace(call, status="failed" if has_failed else "ok", output=output, is_new_file=is_new_file)
