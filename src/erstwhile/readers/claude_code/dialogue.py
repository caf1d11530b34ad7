"""The prompts and the closing answers of a transcript, in the order of the file.

Each record is a part of its own, even where several share a message id, so that a part's text never
changes as the file grows. Parent links are ignored: they dangle and branch, and following them loses text.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from erstwhile.model.identity import digest
from erstwhile.model.material import Part
from erstwhile.readers.claude_code import prompts
from erstwhile.readers.jsonl import Record, object_at, text_at, time_at

_END_OF_TURN = ("turn_duration", "stop_hook_summary")
_CONTINUING = ("tool_use", "pause_turn")
_FINISHED = ("end_turn", "stop_sequence")
_ANNOUNCEMENT = re.compile(r"(?::|\b(?:[Ll]et me(?! know)|Now (?:I'll|let's))\b(?:[^.!?\n]|\.\w)*+\.*)\Z")


@dataclass
class Dialogue:
    skipped: Counter[str]
    seen: set[str] = field(default_factory=set)
    last_prompt: str = ""  # its id
    _parts: list[Part] = field(default_factory=list)
    _pending: list[Part] = field(default_factory=list)  # the assistant's text since its last tool call
    _folders: list[str] = field(default_factory=list)  # where the present turn has worked
    _turns: dict[str, list[str]] = field(default_factory=dict)  # the folders of each part's turn, by its origin
    _records: int = 0
    _message_id: str = ""
    _stop_reason: str = ""

    def add(self, record: Record) -> None:
        self._records += 1
        if reason := self._reason_to_ignore(record):
            self.skipped[reason] += 1
            if reason == "sub-agent":
                self._visit(record)
            return
        if _begins_turn(record):
            self._folders = [] if text_at(record, "cwd") else self._folders[-1:]
        if record.get("type") in ("user", "assistant"):
            self._visit(record)
        match record.get("type"):
            case "user":
                self._add_prompt(record, record, object_at(record, "message").get("content"))
            case "assistant":
                self._add_reply(record, object_at(record, "message"))
            case "attachment" if (attachment := object_at(record, "attachment")).get("type") == "queued_command":
                self._visit(record)
                self._add_prompt(record, attachment, attachment.get("prompt"))
            case "attachment":
                self.skipped["injected context"] += 1
            case _:
                self.skipped["bookkeeping"] += 1
                if record.get("subtype") in _END_OF_TURN:
                    self._end_turn()

    def finish(self) -> list[Part]:
        if self._pending and self._is_mid_turn():
            self._drop_pending("unfinished turn")
        self._end_turn()
        return [replace(part, folders=tuple(self._turns[part.origin])) for part in self._parts]

    def _visit(self, record: Record) -> None:
        """Note the record's folder once, or twice if the turn both began and ends there."""
        folder = text_at(record, "cwd")
        if not folder or self._folders[-1:] == [folder]:
            return
        if folder in self._folders[1:]:
            del self._folders[self._folders.index(folder, 1)]
        self._folders.append(folder)

    def _reason_to_ignore(self, record: Record) -> str:
        if record.get("isSidechain"):
            return "sub-agent"
        if uuid := text_at(record, "uuid"):
            if uuid in self.seen:
                return "duplicate"
            self.seen.add(uuid)
        if record.get("isCompactSummary"):
            return "compaction summary"
        if record.get("isApiErrorMessage"):
            return "API error"
        return "injected context" if object_at(record, "message").get("model") == "<synthetic>" else ""

    def _add_prompt(self, record: Record, prompt: Record, content: object) -> None:
        """Even a hook's feedback ends the turn: the answer before it stands, whatever calls come after."""
        if any(block.get("type") == "tool_result" for block in prompts.blocks(content)):
            self._drop_pending("narration")
        self._end_turn()
        if prompts.is_injected(prompt):
            self.skipped["injected context"] += 1
        elif text := prompts.typed(record, content, self.skipped):
            self._parts.append(self._part(record, "user", text))
            self.last_prompt = self._parts[-1].locator

    def _add_reply(self, record: Record, message: Record) -> None:
        message_id = text_at(message, "id")
        if self._stop_reason in _FINISHED and message_id != self._message_id:
            self._end_turn()
        self._message_id, self._stop_reason = message_id, text_at(message, "stop_reason")
        if text := self._closing_text(prompts.blocks(message.get("content"))):
            self._pending.append(self._part(record, "assistant", text))

    def _closing_text(self, blocks: list[Record]) -> str:
        """The text after a record's last tool call. A call also shows the text before it to be narration."""
        texts: list[str] = []
        for block in blocks:
            kind = text_at(block, "type")
            if kind.endswith("tool_use"):
                self._drop_pending("narration")
                self.skipped.update(["tool call"] + ["narration"] * len(texts))
                texts.clear()
            elif kind != "text":
                self.skipped["thinking" if kind.endswith("thinking") else "tool output"] += 1
            elif text := text_at(block, "text").strip():
                texts.append(text)
        return "\n\n".join(texts)

    def _is_mid_turn(self) -> bool:
        """Many versions record no stop reason even for a closing answer, which leaves only the wording to go by."""
        if self._stop_reason:
            return self._stop_reason in _CONTINUING
        return _ANNOUNCEMENT.search(self._pending[-1].text[-300:]) is not None

    def _end_turn(self) -> None:
        if self._stop_reason in _CONTINUING:
            self._drop_pending("narration")
        self._parts += self._pending
        self._pending.clear()

    def _drop_pending(self, reason: str) -> None:
        self.skipped.update([reason] * len(self._pending))
        self._pending.clear()

    def _part(self, record: Record, speaker: str, text: str) -> Part:
        """One without an id is known by its place, or every import would append it again."""
        uuid = text_at(record, "uuid")
        origin = uuid or digest(text_at(record, "sessionId"), str(self._records), text)
        self._turns[origin] = self._folders
        return Part(text, locator=uuid, speaker=speaker, at=time_at(record, "timestamp"), origin=origin)


def _begins_turn(record: Record) -> bool:
    """Say whether the record is a new request of the person's, and not a tool's result or a program's."""
    if record.get("type") != "user" or prompts.is_injected(record):
        return False
    content = prompts.blocks(object_at(record, "message").get("content"))
    return not any(block.get("type") == "tool_result" for block in content)
