"""Follows the messages that were typed while Claude worked. Many versions record them nowhere but in the queue."""

from collections import deque
from dataclasses import dataclass, field

from erstwhile.files.readers.chats.claude_code_prompts import result_text
from erstwhile.files.readers.json_stream import JsonObject, text_at
from erstwhile.model.identity import digest


@dataclass(frozen=True, slots=True)
class Queued:
    """A message that waits for Claude."""

    text: str
    origin: str
    number: int  # its place among all that were queued


@dataclass
class Queue:
    """The messages that wait, and those that Claude was handed in the middle of a turn."""

    _waiting: deque[Queued] = field(default_factory=deque)
    _handed: list[Queued] = field(default_factory=list)
    _count: int = 0
    _recorded: dict[str, int] = field(default_factory=dict)  # by a text: how many were queued when it got a record

    def add(self, record: JsonObject) -> None:
        """Take an operation. After `dequeue` a message gets its own record, and `popAll` returns all to the editor."""
        text = result_text(record).strip()
        match record.get("operation"):
            case "enqueue":
                self._waiting.append(Queued(text, digest("queued", text_at(record, "timestamp"), text), self._count))
                self._count += 1
            case "dequeue" if self._waiting:
                self._waiting.popleft()
            case "remove" if self._waiting:
                message = next((waiting for waiting in self._waiting if waiting.text == text), self._waiting[0])
                self._waiting.remove(message)
                self._handed.append(message)
            case "popAll":
                self._waiting.clear()

    def note_recorded(self, content: object) -> None:
        """Note a message that has a record of its own, so that it isn't kept twice."""
        if self._waiting or self._handed:
            self._recorded[result_text({"content": content}).strip()] = self._count

    def carried(self) -> object:
        """Return, for comparison, all that bears on what later records come to."""
        return [
            [(message.origin, self._has_record(message)) for message in messages]
            for messages in (self._waiting, self._handed)
        ]

    def _has_record(self, message: Queued) -> bool:
        return self._recorded.get(message.text, 0) > message.number

    def take_handed(self) -> list[Queued]:
        """Return the messages that Claude was handed since its last reply, and that have no record."""
        handed = [message for message in self._handed if not self._has_record(message)]
        self._handed.clear()
        return handed
