"""The log of events that Copilot CLI keeps, and that VS Code writes for its hooks."""

import re
from collections.abc import Iterator
from dataclasses import replace

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import vscode
from erstwhile.files.readers.chats.calls import Call, arguments_of
from erstwhile.files.readers.chats.session import Session
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at, time_at
from erstwhile.model.imports import SourceText

NAME = "Copilot CLI sessions"

_TYPES = ("session.start", "user.message", "assistant.message")
_EXITED = re.compile(r"<(?:exited|shellId: [^<>]{1,100} completed) with exit code (-?\d++)>\s*+\Z")
_FEEDBACK = re.compile(r"The user rejected this tool call\. User feedback: (.*)", re.DOTALL)
_NOTED_FOLDER = re.compile(r"^cwd: (.+)", re.MULTILINE)


def recognises(file: File) -> bool:
    return any(record.get("type") in _TYPES and object_at(record, "data") for record in json_stream.first_records(file))


def is_from_vscode(file: File) -> bool:
    return "vscodeVersion" in _start(file) or file.path.parent.name == "transcripts"


def read(file: File) -> Iterator[SourceText]:
    session = _session(file)
    asked: dict[str, Call] = {}
    for record in json_stream.records(file, session.skipped):
        data = object_at(record, "data")
        if data.get("parentToolCallId") or record.get("agentId"):
            session.skipped["sub-agent"] += 1
        else:
            _add(session, record, data, asked)
    yield session.source(file)


def _start(file: File) -> JsonObject:
    starts = (record for record in json_stream.first_records(file) if record.get("type") == "session.start")
    return object_at(next(starts, {}), "data")


def _session(file: File) -> Session:
    start = _start(file)
    context = object_at(start, "context")
    name = file.path.parent.name if file.path.stem == "events" else file.path.stem
    id = text_at(start, "sessionId") or printable(name)
    if is_from_vscode(file):
        return Session("vscode", "VS Code", id, vscode.workspace_folder(file) or text_at(context, "cwd"))
    noted = _NOTED_FOLDER.search(file.text_beside(file.path.with_name("workspace.yaml")))
    directory = text_at(context, "cwd") or (clean(noted[1]).strip("\"' \r") if noted else "")
    return Session("copilot", "Copilot CLI", id, directory, text_at(context, "branch"))


def _add(session: Session, record: JsonObject, data: JsonObject, asked: dict[str, Call]) -> None:
    at = time_at(record, "timestamp")
    match record.get("type"):
        case "user.message" if text_at(data, "source") in ("", "user"):
            # VS Code's history has other ids, and must give the same origins.
            session.prompt(text_at(data, "content"), at, text_at(record, "id") if session.client == "copilot" else "")
        case "assistant.message":
            session.reply(text_at(data, "content"), at)
            for request in objects_at(data, "toolRequests"):
                session.narrate()
                call = Call(text_at(request, "name"), arguments_of(request.get("arguments")))
                asked[text_at(request, "toolCallId")] = call
        case "tool.execution_start":
            asked[text_at(data, "toolCallId")] = Call(text_at(data, "toolName"), arguments_of(data.get("arguments")))
        case "tool.execution_complete":
            session.call(_answered(asked.pop(text_at(data, "toolCallId"), Call("")), data), at)
        case "session.context_changed" | "session.resume":
            session.move_to(text_at(data, "cwd") or text_at(object_at(data, "context"), "cwd"))
        case _:
            session.skipped["bookkeeping"] += 1


def _answered(call: Call, data: JsonObject) -> Call:
    """Return a call with its result. `success` says that a command ran, and not that it passed."""
    feedback = _FEEDBACK.match(text_at(object_at(data, "error"), "message"))
    if feedback:
        return replace(call, status="refused", remark=feedback[1])
    if data.get("success") is not True:
        return replace(call, status="not run")
    output = text_at(object_at(data, "result"), "content")
    if not call.line:
        return replace(call, status="ok", output=output)
    exited = _EXITED.search(output)
    if not exited:
        return call
    return replace(call, status="ok" if exited[1] == "0" else "failed", output=output[: exited.start()])
