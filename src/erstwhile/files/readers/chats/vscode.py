"""VS Code's chat history: a snapshot of a session, or a log of changes to one."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats.calls import Call, arguments_of
from erstwhile.files.readers.chats.session import Session
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at, time_at
from erstwhile.model.imports import SourceText

NAME = "VS Code chat sessions"

_SNAPSHOT, _SET, _APPEND, _DELETE = range(4)
_UNFINISHED = (0, 4)  # a response that is pending, or waits for the person
_NOT_CONFIRMED = (0, 5)  # a call that was denied, or skipped
_SESSION_KEYS = frozenset({"requests", "sessionId", "creationDate", "initialLocation", "responderUsername"})
_EMPTY_FENCE = re.compile(r"^```\w*+\s*+```$", re.MULTILINE)
_BEFORE_DRIVE = re.compile(r"^/(?=[A-Za-z]:)")


def recognises(file: File) -> bool:
    keys = json_stream.keys_in_head(file)
    outer = keys.get((), set())
    held = keys.get(("v",), set()) if "kind" in outer else outer
    return len(held & _SESSION_KEYS) >= 3  # a long draft of a prompt may come before `requests`


def read(file: File) -> Iterator[SourceText]:
    skipped: Counter[str] = Counter()
    state: JsonObject = {}
    for record in json_stream.whole_or_lines(file, skipped):
        if "kind" not in record:
            state = record
        elif record["kind"] == _SNAPSHOT:
            state = object_at(record, "v")
        else:
            try:
                _apply(state, record)
            except (LookupError, TypeError, ValueError, AttributeError):
                skipped["bad line"] += 1
    id = text_at(state, "sessionId") or printable(file.path.stem)
    session = Session("vscode", "VS Code", id, workspace_folder(file), skipped=skipped)
    for request in objects_at(state, "requests"):
        _add(session, request)
    yield session.source(file, text_at(state, "customTitle"))


def workspace_folder(file: File) -> str:
    """Return the folder of the workspace in whose storage the file lies, or the one that holds its workspace file."""
    for storage in file.path.parents[:3]:
        noted = json_stream.object_beside(file, storage / "workspace.json")
        address = text_at(noted, "folder") or text_at(noted, "workspace").rpartition("/")[0]
        if address:
            path = "/" + address.partition("://")[2].partition("/")[2]
            return _BEFORE_DRIVE.sub("", clean(unquote(path)))
    return ""


def _apply(state: JsonObject, change: JsonObject) -> None:
    *way, last = change["k"]
    holder: Any = state
    for key in way:
        holder = holder[key]
    if change["kind"] == _SET:
        holder[last] = change.get("v")
    elif change["kind"] == _DELETE:
        with suppress(KeyError):
            del holder[last]
    elif change["kind"] == _APPEND:
        items = holder.setdefault(last, []) if isinstance(holder, dict) else holder[last]
        del items[change.get("i", len(items)) :]
        items.extend(change.get("v", []))


def _add(session: Session, request: JsonObject) -> None:
    at = time_at(request, "timestamp")
    if not (request.get("isSystemInitiated") or request.get("confirmation")):  # the latter is a click on a button
        session.prompt(text_at(object_at(request, "message"), "text"), at)
    progress = object_at(request, "modelState")
    is_unfinished = progress.get("value") in _UNFINISHED if progress else "result" not in request
    if is_unfinished:
        session.skipped["unfinished turn"] += 1
        return
    shown = objects_at(request, "response")
    rounds = objects_at(object_at(object_at(request, "result"), "metadata"), "toolCallRounds")
    if rounds:
        _add_rounds(session, rounds, shown, at)
    else:
        _add_shown(session, shown, at)


def _add_rounds(session: Session, rounds: list[JsonObject], shown: list[JsonObject], at: int | None) -> None:
    """Add the model's own replies and calls, which the hooks' transcript has too. What was shown gives the results."""
    commands: dict[str, list[Call]] = {}
    for command in filter(None, map(_command, reversed(shown))):
        commands.setdefault(command.line, []).append(command)
    edited = {_edited(item) for item in shown}
    for reply in rounds:
        at = time_at(reply, "timestamp") or at
        session.reply(text_at(reply, "response"), at)
        for asked in objects_at(reply, "toolCalls"):
            call = Call(text_at(asked, "name"), arguments_of(asked.get("arguments")))
            if commands.get(call.line):
                call = commands[call.line].pop()
            elif call.changes() and not any(_comparable(change.path) in edited for change in call.changes()):
                call = replace(call, status="not run")
            session.call(call, at)


def _add_shown(session: Session, shown: list[JsonObject], at: int | None) -> None:
    """Add a response from the pieces that the chat showed."""
    pieces: list[str] = []
    for item in [*shown, {"kind": "end"}]:
        kind = text_at(item, "kind")
        if kind == "inlineReference":
            reference = object_at(item, "inlineReference")
            pieces.append(f"`{text_at(reference, 'name') or text_at(reference, 'path').rpartition('/')[2]}`")
        elif kind in ("", "markdownContent"):
            pieces.append(text_at(item, "value") or text_at(object_at(item, "content"), "value"))
        elif kind in ("toolInvocationSerialized", "end"):
            session.reply(_EMPTY_FENCE.sub("", "".join(pieces)), at)
            pieces.clear()
            if kind != "end":
                session.call(_command(item) or Call(""), at)
        elif kind == "textEditGroup":
            path = _BEFORE_DRIVE.sub("", text_at(object_at(item, "uri"), "path"))
            session.call(Call("edit", {"path": path}, "ok"), at)


def _edited(item: JsonObject) -> str:
    is_edit = item.get("kind") in ("textEditGroup", "notebookEditGroup")
    return _comparable(text_at(object_at(item, "uri"), "path")) if is_edit else ""


def _comparable(path: str) -> str:
    return path.replace("\\", "/").lstrip("/").casefold()


def _command(item: JsonObject) -> Call | None:
    """Return the command that an item of a response shows, if it shows one."""
    data = object_at(item, "toolSpecificData")
    if data.get("kind") != "terminal":
        return None
    line = text_at(object_at(data, "commandLine"), "original") or text_at(data, "command")
    output = text_at(object_at(data, "terminalCommandOutput"), "text")
    call = Call("run_in_terminal", {"command": line}, output=output)
    code = object_at(data, "terminalCommandState").get("exitCode")
    if item.get("isConfirmed") is False or object_at(item, "isConfirmed").get("type") in _NOT_CONFIRMED:
        return replace(call, status="refused")
    if isinstance(code, int):
        return replace(call, status="failed" if code else "ok")
    return call
