"""Codex's rollouts: the prompts, steps and closing answers of a thread."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import base, codex_threads
from erstwhile.files.readers.chats.codex_prompts import request, typed
from erstwhile.files.readers.chats.codex_tools import Tools, folder_of, parsed
from erstwhile.files.readers.chats.work import Event, Work
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at, time_at
from erstwhile.model.code.anchors import CodeState
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part, SourceText, is_dream

NAME = "Codex rollouts"

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_SPEAKERS = {"user_message": "user", "UserMessage": "user", "agent_message": "assistant", "AgentMessage": "assistant"}


def recognises(file: File) -> bool:
    return any(
        record.get("type") in _TYPES and object_at(record, "payload") for record in json_stream.first_records(file)
    )


def read(file: File) -> Iterator[SourceText]:
    thread = _Thread(printable(file.path.stem))
    for record in codex_threads.records(file, thread.skipped):
        thread.add(record)
    # Each message is recorded twice, and only the events are free of what Codex adds to the prompt.
    track = thread.events if thread.events.has_messages else thread.responses
    track.settle()
    track.note_turn(thread.turn)
    parts = [replace(part, folders=track.turns[part.origin].folders) for part in track.work.parts]
    parts = _at_first_commit(parts, object_at(thread.meta, "git"))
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
        title=base.title(codex_threads.name_of(file, thread.id) or thread.name, parts),
        parts=parts,
        at=next((part.at for part in parts if part.at is not None), None),
        publisher="Codex",
        directory=thread.directory,
        fields={"session": thread.id, "branch": text_at(object_at(thread.meta, "git"), "branch"), "path": file.name},
        skipped=dict(skipped),
        remote=text_at(object_at(thread.meta, "git"), "repository_url"),
    )


def _at_first_commit(parts: list[Part], git: JsonObject) -> list[Part]:
    """Give the commit at which a thread began to its first turn, for as long as that changed no file."""
    commit = text_at(git, "commit_hash")
    if not re.fullmatch("[0-9a-f]{40,64}", commit):
        return parts
    state = CodeState(commit=commit, branch=text_at(git, "branch"))
    for place, part in enumerate(parts):
        is_later_prompt = place > 0 and part.speaker == "user" and not part.step
        if is_later_prompt or part.step in ("files", "commit"):
            return [*(replace(early, code=state) for early in parts[:place]), *parts[place:]]
    return [replace(part, code=state) for part in parts]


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
    """The parts of a thread, with its messages as one of two kinds of record gives them: events or response items."""

    turns: dict[str, _Turn] = field(default_factory=dict)  # by each part's origin
    skipped: Counter[str] = field(default_factory=Counter)
    has_messages: bool = False
    work: Work = field(init=False)
    tools: Tools = field(init=False)
    _pending: list[Part] = field(default_factory=list)  # answers that a later call would show to be narration
    _said: Counter[str] = field(default_factory=Counter)
    _messages: list[Part] = field(default_factory=list)  # the prompts and closing answers, as they were recorded
    _noted: int = 0  # the number of parts whose turn is known

    def __post_init__(self) -> None:
        self.work = Work(self.skipped)
        self.tools = Tools(self.work)

    def add(self, speaker: str, text: str, phase: str, at: int | None, scope: str, turn: _Turn) -> None:
        self.has_messages = True
        if speaker == "user":
            text = typed(text)
        if speaker == "user" and not request(text):
            self.skipped["injected context"] += 1
        elif phase == "commentary":
            origin = digest(scope, phase, text)
            if f"codex:{origin}" not in self.turns:
                self.work.narration(Part(text, origin[:12], speaker, at, f"codex:{origin}"))
        elif self._last_message() == (speaker, text):
            self.skipped["duplicate"] += 1
        elif text:
            # A fork replays its parent's turns with new times, so a message is known by its turn and its words.
            key = digest(scope, speaker, text)
            self._said[key] += 1
            origin = digest(key, str(self._said[key]))
            part = Part(text, origin[:12], speaker, at, f"codex:{origin}")
            self.turns[part.origin] = turn
            if speaker == "user":
                self.settle()
                self._messages.append(part)
                self.work.prompt(replace(part, text=request(text)))
                return
            self._pending.append(part)
            if phase == "final_answer":
                self.settle()

    def note_turn(self, turn: _Turn) -> None:
        """Note the turn of the steps that the last record added."""
        for part in self.work.parts[self._noted :]:
            self.turns.setdefault(part.origin, turn)
        self._noted = len(self.work.parts)

    def settle(self) -> None:
        """Take the pending messages for closing answers."""
        self.work.end_turn()
        self.work.parts += self._pending
        self._messages += self._pending
        self._pending.clear()

    def narrate(self) -> None:
        """Take the pending messages for narration."""
        for part in self._pending:
            self.work.narration(part)
        self._pending.clear()

    def roll_back(self, turns: int) -> None:
        self.settle()
        while turns > 0 and self._messages:
            dropped = self._messages.pop()
            if dropped.speaker == "user":
                turns -= 1
            while self.work.parts.pop().origin != dropped.origin:
                self.skipped["rolled back"] += 1
            self.skipped["rolled back"] += 1
        self._noted = min(self._noted, len(self.work.parts))

    def _last_message(self) -> tuple[str, str] | None:
        messages = self._pending or self._messages
        return (messages[-1].speaker, messages[-1].text) if messages else None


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

    @property
    def tracks(self) -> tuple[_Track, _Track]:
        return self.events, self.responses

    def add(self, record: JsonObject) -> None:
        turn = self.turn
        self._add_record(record)
        for track in self.tracks:
            track.work.begin_in(self.directory)
            track.note_turn(turn)

    def _add_record(self, record: JsonObject) -> None:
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

    def _begin_turn(self) -> None:
        for track in self.tracks:
            track.work.end_turn()
        self.turn = _Turn(self.turn.folder)

    def _place(self, at: int | None) -> Event:
        return Event(self._scope(), at, self.turn.folder)

    def _add_context(self, folder: str) -> None:
        if folder != self.turn.folder and (self.turn.has_context or self.turn.has_reply):
            self._begin_turn()
        self.turn.folder = folder
        self.turn.has_context = True

    def _add_message(self, track: _Track, speaker: str, text: str, phase: str, at: int | None) -> None:
        if speaker != "user":
            self.turn.has_reply = True
        elif self.turn.has_reply:
            self._begin_turn()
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
            self._begin_turn()
            self.events.settle()
            self.responses.settle()
        else:
            if kind in ("exec_command_end", "CommandExecution") and text_at(item, "cwd"):
                self.turn.visited.add(os.path.normpath(folder_of(item)))
            for track in self.tracks:
                track.tools.event(item, self._place(at))
            self.skipped["bookkeeping"] += 1
            if kind == "turn_aborted":
                self._begin_turn()

    def _add_response(self, item: JsonObject, at: int | None) -> None:
        kind = text_at(item, "type")
        role = text_at(item, "role")
        for track in self.tracks:
            track.tools.response(item, self._place(at))
            if role == "user":
                track.tools.notification("".join(_texts(item)), self._place(at))
        if role in ("user", "assistant"):
            texts = map(typed, _texts(item)) if role == "user" else _texts(item)
            self._add_message(self.responses, role, "\n\n".join(filter(None, texts)), text_at(item, "phase"), at)
        elif kind.endswith("_call"):
            self.skipped["tool call"] += 1
            self.turn.has_reply = True
            self.turn.visited.update(_workdirs(item, self.turn.folder))
            self.events.narrate()
            self.responses.narrate()
        elif role:
            self.skipped["injected context"] += 1
        else:
            self.skipped["thinking" if kind == "reasoning" else "tool output"] += 1

    def _scope(self) -> str:
        """Return the id within which a message is known: its turn's or, in early versions, its thread's."""
        return self.turn_id or text_at(self.meta, "forked_from_id") or self.id


def _workdirs(call: JsonObject, folder: str) -> Iterator[str]:
    """Yield the folder that a call runs its command in, if it names one."""
    named = text_at(parsed(text_at(call, "arguments")), "workdir")
    named = named or text_at(object_at(call, "action"), "working_directory")
    if named:
        yield os.path.normpath(Path(folder, named))


def _texts(item: JsonObject) -> list[str]:
    return [text for block in objects_at(item, "content") if (text := text_at(block, "text").strip())]
