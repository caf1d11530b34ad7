"""Cursor's agent transcripts, as JSON Lines or as older plain text. They record no ids, folder or results."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats.calls import Call, arguments_of
from erstwhile.files.readers.chats.claude_code_prompts import blocks
from erstwhile.files.readers.chats.cursor_folders import folder_named
from erstwhile.files.readers.chats.session import Session, within
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.json_stream import JsonObject, object_at, text_at
from erstwhile.model.imports import SourceText
from erstwhile.model.time.dates import microseconds

NAME = "Cursor transcripts"

_FOLDER = "agent-transcripts"
_HIDDEN_THOUGHT = "[REDACTED]"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIMESTAMP = re.compile(
    r"<timestamp>\w++, (?P<month>\w{3})\w*+ (?P<day>\d\d?), (?P<year>\d{4}), (?P<hour>\d\d?):(?P<minute>\d\d)\s"
    r"(?P<half>[AP])M \(UTC(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::(?P<minutes>\d\d))?)?\)</timestamp>"
)
_ONLY_CONTEXT = re.compile(r"<(?:rules|[a-z]++(?:_[a-z]++)++)[ >]")
_SPEAKERS = {"user:": "user", "assistant:": "assistant", "A:": "assistant"}
_MARKER = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?", re.MULTILINE)
_ARGUMENT = re.compile(r"^  (\w++)(?:: |=)", re.MULTILINE)
_PROSE = re.compile(r"^\S", re.MULTILINE)


def recognises(file: File) -> bool:
    if _is_plain(file):
        return True
    return any(
        record.get("role") in ("user", "assistant")
        and "content" in object_at(record, "message")
        and "type" not in record
        for record in json_stream.first_records(file)
    )


def read(file: File) -> Iterator[SourceText]:
    skipped: Counter[str] = Counter()
    records = list(_plain_records(file, skipped) if _is_plain(file) else json_stream.records(file, skipped))
    project = next((folder.parent.name for folder in file.path.parents if folder.name == _FOLDER), "")
    calls = [call for record in records for call in map(_call, _blocks(record)) if call]
    directory, is_certain = folder_named(project, (path for call in calls for path in (call.path, call.folder)))
    session = Session("cursor", "Cursor", printable(file.path.stem), directory, skipped=skipped)
    at = None
    for record in records:
        if record.get("role") == "user":
            at = _add_prompt(session, record, at)
        elif record.get("role") == "assistant":
            _add_reply(session, record, at)
        elif record.get("type") == "turn_ended":
            session.end_turn()
    source = session.source(file, is_subagent=file.path.parent.name == "subagents")
    yield source if is_certain else replace(source, dashed_folder=printable(project))


def _blocks(record: JsonObject) -> list[JsonObject]:
    return blocks(object_at(record, "message").get("content"))


def _call(block: JsonObject) -> Call | None:
    if block.get("type") not in ("tool_use", "tool_call"):
        return None
    return Call(text_at(block, "name"), arguments_of(block.get("input")))


def _add_prompt(session: Session, record: JsonObject, before: int | None) -> int | None:
    """Add a prompt, and return the time of its turn. Around the typed text stands what Cursor attached."""
    text = "\n".join(text_at(block, "text") for block in _blocks(record) if block.get("type") == "text")
    if not text:
        return before
    at = _time_in(text.partition("<user_query>")[0])
    text = _TIMESTAMP.sub("", session.typed(text), count=1).strip()
    if "</user_query>" in text:
        session.prompt(within("user_query", text), at)
    elif _ONLY_CONTEXT.match(text) and text.endswith(">"):
        session.skipped["injected context"] += 1
    else:
        session.prompt(text, at)
    return at


def _add_reply(session: Session, record: JsonObject, at: int | None) -> None:
    """Add a reply. Older versions record no calls, so only the last reply of a turn is its answer."""
    for block in _blocks(record):
        call = _call(block)
        text = text_at(block, "text").strip().removesuffix(_HIDDEN_THOUGHT)
        if call:
            session.call(call, at)
        elif block.get("type") == "text" and text:
            session.narrate()
            session.reply(text, at)


def _time_in(text: str) -> int | None:
    found = _TIMESTAMP.search(text)
    if not found:
        return None
    offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
    hour = int(found["hour"]) % 12 + (12 if found["half"] == "P" else 0)
    try:
        zone = timezone(-offset if found["sign"] == "-" else offset)
        month = _MONTHS.index(found["month"]) + 1
        return microseconds(
            datetime(int(found["year"]), month, int(found["day"]), hour, int(found["minute"]), 0, 0, zone)
        )
    except (ValueError, OverflowError):
        return None


def _is_plain(file: File) -> bool:
    head = file.head or ""
    is_cursors = "<user_query>" in head or _FOLDER in file.path.parts
    return file.suffix == ".txt" and is_cursors and head.split(maxsplit=1)[:1] == ["user:"]


def _plain_records(file: File, skipped: Counter[str]) -> Iterator[JsonObject]:
    """Yield the messages of a plain transcript, in the shape of the newer one."""
    role = ""
    lines: list[str] = []
    is_in_query = False
    for line in file.lines():
        if line is None:
            skipped["overlong line"] += 1
        elif line.rstrip() in _SPEAKERS and not is_in_query:
            yield _plain_record(role, clean("".join(lines)))
            role = _SPEAKERS[line.rstrip()]
            lines = []
        else:
            is_in_query = role == "user" and (is_in_query or "<user_query>" in line) and "</user_query>" not in line
            lines.append(line)
    if is_in_query:
        skipped["unfinished turn"] += 1
    else:
        yield _plain_record(role, clean("".join(lines)))


def _plain_record(role: str, text: str) -> JsonObject:
    first, *marked = _MARKER.split(text) if role == "assistant" else [text]
    content: list[JsonObject] = [{"type": "text", "text": first}]
    for marker, body in zip(marked[::2], marked[1::2], strict=True):
        heading, _, rest = body.partition("\n")
        if marker == "Tool call":  # a value's later lines aren't indented, so none of this is taken for prose
            _, *pairs = _ARGUMENT.split(rest)
            given = list(zip(pairs[::2], map(str.strip, pairs[1::2]), strict=True))
            content.append({"type": "tool_use", "name": heading.strip(), "input": dict(reversed(given))})
        elif prose := _PROSE.search(rest):
            content.append({"type": "text", "text": rest[prose.start() :]})
    return {"role": role, "message": {"content": content}}
