"""Qwen Code's sessions: records as in Claude Code, with Gemini's messages in them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import gemini
from erstwhile.files.readers.chats.calls import Call
from erstwhile.files.readers.chats.session import Session
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at, time_at
from erstwhile.model.imports import SourceText

NAME = "Qwen Code sessions"

_MID_TURN = "mid_turn_user_message"


def recognises(file: File) -> bool:
    if not json_stream.has_key(file, "parentUuid", "sessionId"):
        return False
    return any(
        "sessionId" in record and ("parts" in object_at(record, "message") or "systemPayload" in record)
        for record in json_stream.first_records(file)
    )


def read(file: File) -> Iterator[SourceText]:
    skipped: Counter[str] = Counter()
    records = _without_rewound(json_stream.records(file, skipped), skipped)
    first = next(iter(records), {})
    id = text_at(first, "sessionId") or printable(file.path.stem)
    session = Session("qwen", "Qwen Code", id, text_at(first, "cwd"), text_at(first, "gitBranch"), skipped)
    waiting: dict[str, Call] = {}
    title = ""
    for record in records:
        title = text_at(object_at(record, "systemPayload"), "customTitle") or title
        if record.get("isSidechain"):
            skipped["sub-agent"] += 1
        else:
            _add(session, record, waiting)
    yield session.source(file, title)


def _without_rewound(records: Iterator[JsonObject], skipped: Counter[str]) -> list[JsonObject]:
    """Return the records that no rewind took back. A rewind's parent is the last record that stays."""
    kept: list[JsonObject] = []
    lengths = {"": 0}
    for record in records:
        if record.get("subtype") == "rewind":
            length = min(lengths.get(text_at(record, "parentUuid"), len(kept)), len(kept))
            skipped["rolled back"] += len(kept) - length
            del kept[length:]
        kept.append(record)
        if text_at(record, "uuid"):
            lengths[text_at(record, "uuid")] = len(kept)
    return kept


def _add(session: Session, record: JsonObject, waiting: dict[str, Call]) -> None:
    at = time_at(record, "timestamp")
    parts = objects_at(object_at(record, "message"), "parts")
    subtype = text_at(record, "subtype")
    session.move_to(text_at(record, "cwd"))
    match record.get("type"):
        case "user" if subtype in ("", _MID_TURN):
            text = text_at(object_at(record, "systemPayload"), "displayText") or gemini.text_of(parts)
            session.prompt(text, at, text_at(record, "uuid"), is_mid_turn=subtype == _MID_TURN)
        case "assistant":
            session.reply(gemini.text_of(parts), at)
            for asked in filter(None, (object_at(part, "functionCall") for part in parts)):
                session.narrate()
                waiting[text_at(asked, "id")] = Call(text_at(asked, "name"), object_at(asked, "args"))
        case "tool_result":
            for result in filter(None, (object_at(part, "functionResponse") for part in parts)):
                call = waiting.pop(text_at(result, "id"), Call(""))
                session.call(_answered(call, object_at(result, "response"), record), at)
        case _:
            session.skipped["bookkeeping"] += 1


def _answered(call: Call, response: JsonObject, record: JsonObject) -> Call:
    status = text_at(object_at(record, "toolCallResult"), "status") or ("error" if "error" in response else "success")
    call = gemini.answered(call, status, response)
    return replace(call, status="not run") if call.arguments.get("is_background") is True else call
