"""Gemini CLI's sessions: a log of messages and changes to them, or in older versions one JSON object."""

import hashlib
import ntpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats.calls import Call
from erstwhile.files.readers.chats.session import Session
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, objects_in, text_at, time_at
from erstwhile.model.imports import SourceText

NAME = "Gemini CLI sessions"

_NOT_TYPED = re.compile(r"(?:System: )?Please continue\.\Z|I ran the following shell command:|This is the Gemini CLI\.")
_AFTER_SUMMARY = "Got it. Thanks for the additional context!"
_REFERENCED = "--- Content from referenced files ---"
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d++)", re.MULTILINE)
_SIGNAL = re.compile(r"^Signal: (?!\(none\)|0$)", re.MULTILINE)
_AFTER_OUTPUT = re.compile(r"^(?:Error: \(none\)|(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*)$", re.M)
_UNTRUSTED = re.compile(r"</?untrusted_context(?: [^<>]*+)?>\n?")
_NEVER_ENDED = ("Command moved to background", "Command is running in background", "Command was cancelled")
_PLAN_FEEDBACK = "Plan rejected. User feedback:"
_MAX_PATH = 1_000


@dataclass
class _Log:
    """A session's header and messages.

    Only a rewind takes messages back. Compression also removes or shortens them, but they were said all the same.
    """

    header: JsonObject = field(default_factory=dict)
    messages: dict[str, JsonObject] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    _fresh: list[str] = field(default_factory=list)  # the ids that are new since the last record of another kind

    def add(self, record: JsonObject) -> None:
        if text_at(record, "id"):
            self._put(record)
            return
        if "$rewindTo" in record:
            while text_at(record, "$rewindTo") in self.messages:
                self.messages.popitem()
                self.skipped["rolled back"] += 1
        elif "$patch" in record:
            removed = object_at(record, "$patch").get("removeIds")
            self._drop_copies_of({str(id) for id in removed} if isinstance(removed, list) else set())
        else:
            self._set(object_at(record, "$set") or record)
        self._fresh.clear()

    def _put(self, message: JsonObject) -> None:
        id = text_at(message, "id") or str(len(self.messages))
        if id not in self.messages:
            self._fresh.append(id)
        self.messages[id] = message

    def _set(self, values: JsonObject) -> None:
        self.header |= {key: value for key, value in values.items() if key != "messages"}
        listed = objects_at(values, "messages")
        if not listed:
            return
        removed = self.messages.keys() - {text_at(message, "id") for message in listed}
        for message in listed:
            if text_at(message, "id") not in self.messages:
                self._put(message)
        self._drop_copies_of(removed)

    def _drop_copies_of(self, removed: set[str]) -> None:
        """Drop the messages that a rewritten history repeats under new ids."""
        texts = {text_of(self.messages[id].get("content")) for id in removed if id in self.messages}
        for id in set(self._fresh) - removed:
            if text_of(self.messages[id].get("content")) in texts:
                del self.messages[id]
                self.skipped["duplicate"] += 1


def recognises(file: File) -> bool:
    keys = json_stream.keys_in_head(file).get((), set())
    return "sessionId" in keys and ("projectHash" in keys or {"startTime", "lastUpdated"} <= keys)


def read(file: File) -> Iterator[SourceText]:
    log = _Log()
    for record in json_stream.whole_or_lines(file, log.skipped):
        log.add(record)
    id = text_at(log.header, "sessionId") or printable(file.path.stem)
    session = Session("gemini-cli", "Gemini CLI", id, _project_folder(file, log), skipped=log.skipped)
    for message in log.messages.values():
        _add(session, message)
    yield session.source(file, text_at(log.header, "summary"), is_subagent=log.header.get("kind") == "subagent")


def text_of(content: object) -> str:
    """Return the text of a string or of a list of parts, without thoughts and the files that a prompt refers to."""
    if isinstance(content, str):
        text = clean(content)
    else:
        parts = objects_in(content if isinstance(content, list) else [content])
        text = "".join(text_at(part, "text") for part in parts if not part.get("thought"))
    return text.partition(_REFERENCED)[0].strip()


def answered(call: Call, status: str, response: JsonObject) -> Call:
    """Return a call with its result. A command's tool succeeds even where the command fails."""
    output = _UNTRUSTED.sub("", text_at(response, "output") or text_at(response, "error")).strip()
    if output.startswith(_PLAN_FEEDBACK):
        remark = output.removeprefix(_PLAN_FEEDBACK).partition("\n\nThe plan is stored at:")[0]
        return replace(call, status="refused", remark=remark)
    codes = _EXIT_CODE.findall(output)
    has_run = status == "success" or (status == "error" and bool(codes))
    if not has_run or output.startswith(_NEVER_ENDED):
        return replace(call, status="not run")
    if not call.line:
        return replace(call, status="ok", output=output, is_new_file=output.startswith("Successfully created"))
    has_failed = (bool(codes) and codes[-1] != "0") or bool(_SIGNAL.search(output))
    printed = output.partition("\nOutput: ")[2] if output.startswith("Command: ") else output.removeprefix("Output: ")
    printed = _AFTER_OUTPUT.sub("", printed).removeprefix("(empty)")
    return replace(call, status="failed" if has_failed else "ok", output=printed)


def _add(session: Session, message: JsonObject) -> None:
    at = time_at(message, "timestamp")
    text = text_of(message.get("displayContent")) or text_of(message.get("content"))
    kind = text_at(message, "type")
    if kind == "user" and not _NOT_TYPED.match(text):
        session.prompt(text, at, text_at(message, "id"))
    elif kind == "gemini" and text != _AFTER_SUMMARY:
        session.reply(text, at)
        for record in objects_at(message, "toolCalls"):
            session.call(_call(record), time_at(record, "timestamp") or at)
    else:
        session.skipped["bookkeeping"] += 1


def _call(record: JsonObject) -> Call:
    results = [object_at(part, "functionResponse") for part in objects_at(record, "result")]
    own = next((result for result in results if result.get("id") in (None, record.get("id")) and result), {})
    call = Call(text_at(record, "name"), object_at(record, "args"))
    return answered(call, text_at(record, "status"), object_at(own, "response"))


def _project_folder(file: File, log: _Log) -> str:
    """Return the folder that is noted beside the session, or else one that has the hash in its header."""
    project = file.path.parent.parent
    noted = file.text_beside(project / ".project_root").strip()
    if noted:
        return clean(noted)
    registry = object_at(json_stream.object_beside(file, project.parent.parent / "projects.json"), "projects")
    candidates = set(map(clean, registry))
    for message in log.messages.values():
        for record in objects_at(message, "toolCalls"):
            for value in (*object_at(record, "args").values(), object_at(record, "resultDisplay").get("filePath")):
                candidates.update(folders_around(value))
    wanted = text_at(log.header, "projectHash")
    return next((folder for folder in candidates if hashlib.sha256(folder.encode()).hexdigest() == wanted), "")


def folders_around(path: object) -> Iterator[str]:
    """Yield an absolute path of any system, and each folder that holds it. Any other value yields nothing."""
    if not isinstance(path, str) or len(path) > _MAX_PATH or not re.match(r"/|[A-Za-z]:[\\/]", path):
        return
    folder = clean(path)
    while ntpath.dirname(folder) != folder:
        yield folder
        folder = ntpath.dirname(folder)
