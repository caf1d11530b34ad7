"""Codex's rollouts: the prompts and closing answers of a thread."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import base
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at, time_at
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part, SourceText, is_dream

NAME = "Codex rollouts"

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_SPEAKERS = {"user_message": "user", "UserMessage": "user", "agent_message": "assistant", "AgentMessage": "assistant"}
_TAGS = (
    "environment_context|user_instructions|INSTRUCTIONS|skills?|recommended_plugins|turn_aborted|user_shell_command"
    "|subagent_notification|permissions instructions|hook_prompt|user_action"
)
_WRAPPER = re.compile(rf"\s*+<({_TAGS})(?: [^<>]*+)?>.*?(?:</\1>|\Z)", re.DOTALL)
_IMAGE = re.compile(r"</?image(?: [^<>]*+)?>")
_REQUEST = "## My request for Codex:"


def recognises(file: File) -> bool:
    return any(
        record.get("type") in _TYPES and object_at(record, "payload") for record in json_stream.first_records(file)
    )


def read(file: File) -> Iterator[SourceText]:
    thread = _Thread(printable(file.path.stem))
    for record in json_stream.records(file, thread.skipped):
        thread.add(record)
    # Each message is recorded twice, and only the events are free of what Codex adds to the prompt.
    track = thread.events if thread.events.has_messages else thread.responses
    parts = [replace(part, folders=track.turns[part.origin].folders) for part in track.parts]
    skipped = thread.skipped + track.skipped
    if "subagent" in object_at(thread.meta, "source") or thread.meta.get("thread_source") == "subagent":
        skipped = Counter({"sub-agent": len(parts)})
        parts = []
    if is_dream(parts):
        skipped = Counter({"dream's own run": len(parts)})
        parts = []
    yield SourceText(
        origin=f"codex:{thread.id}",
        type="conversation",
        title=base.title(thread.name, parts),
        parts=parts,
        at=next((part.at for part in parts if part.at is not None), None),
        publisher="Codex",
        directory=thread.directory,
        fields={"session": thread.id, "branch": text_at(object_at(thread.meta, "git"), "branch"), "path": file.name},
        skipped=dict(skipped),
        remote=text_at(object_at(thread.meta, "git"), "repository_url"),
    )


@dataclass
class _Turn:
    """The folders of one turn. Its `turn_context` comes before its prompt in some versions, and after it in others."""

    folder: str = ""
    visited: set[str] = field(default_factory=set)  # the folders of its commands
    has_context: bool = False
    has_reply: bool = False

    @property
    def folders(self) -> tuple[str, ...]:
        return (self.folder, *sorted(self.visited), self.folder)


@dataclass
class _Track:
    """The messages of a thread, as one of its two kinds of record gives them: events or response items."""

    parts: list[Part] = field(default_factory=list)
    turns: dict[str, _Turn] = field(default_factory=dict)  # by each part's origin
    skipped: Counter[str] = field(default_factory=Counter)
    has_messages: bool = False
    settled: int = 0  # the parts before this one are no narration, whatever comes next
    _said: Counter[str] = field(default_factory=Counter)

    def add(self, speaker: str, text: str, phase: str, at: int | None, scope: str, turn: _Turn) -> None:
        self.has_messages = True
        if speaker == "user":
            text = _typed(text)
        if speaker == "user" and not text:
            self.skipped["injected context"] += 1
        elif phase == "commentary":
            self.skipped["narration"] += 1
        elif self.parts and (self.parts[-1].speaker, self.parts[-1].text) == (speaker, text):
            self.skipped["duplicate"] += 1
        elif text:
            # A fork replays its parent's turns with new times, so a message is known by its turn and its words.
            key = digest(scope, speaker, text)
            self._said[key] += 1
            origin = digest(key, str(self._said[key]))
            self.parts.append(Part(text, origin[:12], speaker, at, f"codex:{origin}"))
            self.turns[f"codex:{origin}"] = turn
            if speaker == "user" or phase == "final_answer":
                self.settled = len(self.parts)

    def drop_narration(self) -> None:
        if len(self.parts) > self.settled:
            self.skipped["narration"] += len(self.parts) - self.settled
        del self.parts[self.settled :]

    def roll_back(self, turns: int) -> None:
        while turns > 0 and self.parts:
            dropped = self.parts.pop()
            if dropped.speaker == "user":
                turns -= 1
            self.skipped["rolled back"] += 1
        self.settled = len(self.parts)


@dataclass
class _Thread:
    """A rollout's state, as its records are read in order."""

    id: str
    meta: JsonObject = field(default_factory=dict)
    name: str = ""
    directory: str = ""
    turn_id: str = ""
    turn: _Turn = field(default_factory=_Turn)
    events: _Track = field(default_factory=_Track)
    responses: _Track = field(default_factory=_Track)
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, record: JsonObject) -> None:
        payload = object_at(record, "payload")
        at = time_at(record, "timestamp")
        self.turn_id = text_at(payload, "turn_id") or self.turn_id
        match record.get("type"):
            case "session_meta" if not self.meta:  # a later one is a parent's, replayed
                self.meta = payload
                self.id = text_at(payload, "id") or self.id
                self.directory = text_at(payload, "cwd")
                self.turn.folder = self.directory
            case "turn_context":
                self.directory = self.directory or text_at(payload, "cwd")
                self._add_context(text_at(payload, "cwd") or self.turn.folder)
            case "event_msg":
                self._add_event(payload, at)
            case "response_item":
                self._add_response(payload, at)
            case _:
                self.skipped["compaction summary" if record.get("type") == "compacted" else "bookkeeping"] += 1

    def _add_context(self, folder: str) -> None:
        if folder != self.turn.folder and (self.turn.has_context or self.turn.has_reply):
            self.turn = _Turn()
        self.turn.folder = folder
        self.turn.has_context = True

    def _add_message(self, track: _Track, speaker: str, text: str, phase: str, at: int | None) -> None:
        if speaker != "user":
            self.turn.has_reply = True
        elif self.turn.has_reply:
            self.turn = _Turn(self.turn.folder)
        track.add(speaker, text, phase, at, self._scope(), self.turn)

    def _add_event(self, event: JsonObject, at: int | None) -> None:
        item = object_at(event, "item") if event.get("type") == "item_completed" else event
        kind = text_at(item, "type")
        if kind in _SPEAKERS:
            text = text_at(item, "message").strip() or "\n\n".join(_texts(item))
            self._add_message(self.events, _SPEAKERS[kind], text, text_at(item, "phase"), at)
        elif kind == "thread_name_updated":
            self.name = text_at(event, "thread_name")
        elif kind == "thread_rolled_back" and isinstance(event.get("num_turns"), int):
            self.events.roll_back(event["num_turns"])
            self.responses.roll_back(event["num_turns"])
        elif kind in ("task_complete", "turn_complete"):
            self.turn_id = ""
            self.turn = _Turn(self.turn.folder)
            self.events.settled = len(self.events.parts)
            self.responses.settled = len(self.responses.parts)
        else:
            self.skipped["bookkeeping"] += 1
            if kind == "turn_aborted":
                self.turn = _Turn(self.turn.folder)

    def _add_response(self, item: JsonObject, at: int | None) -> None:
        kind = text_at(item, "type")
        role = text_at(item, "role")
        if role in ("user", "assistant"):
            texts = map(_typed, _texts(item)) if role == "user" else _texts(item)
            self._add_message(self.responses, role, "\n\n".join(filter(None, texts)), text_at(item, "phase"), at)
        elif kind.endswith("_call"):
            self.skipped["tool call"] += 1
            self.turn.has_reply = True
            self.turn.visited.update(_workdirs(item, self.turn.folder))
            self.events.drop_narration()
            self.responses.drop_narration()
        elif role:
            self.skipped["injected context"] += 1
        else:
            self.skipped["thinking" if kind == "reasoning" else "tool output"] += 1

    def _scope(self) -> str:
        """Return the id within which a message is known: its turn's or, in early versions, its thread's."""
        return self.turn_id or text_at(self.meta, "forked_from_id") or self.id


def _workdirs(call: JsonObject, folder: str) -> Iterator[str]:
    """Yield the folder that a call runs its command in, if it names one."""
    with suppress(ValueError, RecursionError):
        arguments = json.loads(text_at(call, "arguments"))
        if isinstance(arguments, dict) and text_at(arguments, "workdir"):
            yield os.path.normpath(Path(folder, text_at(arguments, "workdir")))


def _texts(item: JsonObject) -> list[str]:
    return [text for block in objects_at(item, "content") if (text := text_at(block, "text").strip())]


def _typed(text: str) -> str:
    """Return what the person typed, without what Codex adds to a prompt."""
    if text.startswith("# AGENTS.md") or _IMAGE.fullmatch(text):
        return ""
    if text.startswith(("# Context from my IDE", "# Files mentioned by the user")):
        return text.rpartition(_REQUEST)[2].strip()
    start = 0
    while wrapper := _WRAPPER.match(text, start):
        start = wrapper.end()
    return text[start:].strip()
