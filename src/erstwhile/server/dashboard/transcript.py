"""A page of a source for its template: messages with their words marked, and the steps between them folded."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from erstwhile.model.records import Passage, Record
from erstwhile.model.replies import Reply, counted
from erstwhile.model.steps import FileChange, files_in
from erstwhile.model.time.dates import is_date_only
from erstwhile.recall.hits import ShortHit, when
from erstwhile.recall.reading import Page, Turn, page_around, page_before, page_from
from erstwhile.recall.search.query import understand
from erstwhile.recall.sessions import is_prompt, is_session
from erstwhile.recall.state.code_changes import preload_code
from erstwhile.recall.view import View
from erstwhile.server.dashboard.formatting import Run, day_words, matched, quoted
from erstwhile.server.dashboard.prose import Block, MarkedText, as_code, blocks_of
from erstwhile.server.dashboard.request import Visit

# The steps that are folded between messages, each with what it is counted as.
_FOLDED = {
    "command": "command",
    "files": "edit",
    "commit": "commit",
    "finding": "remark",
    "report": "report",
    "todo": "to-do list",
}
_SHOWN_CHARS = 1_600  # of a long message, until it is unfolded
_SHOWN_STEP_CHARS = 700  # of a plan or a report
_LEAST_FOLDED_CHARS = 600
_QUERY_CHARS = 2_000
_MARKED_PIECES = 5  # on each side of the opened passage, within its message


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    """A message, a step or a section. `id` is its first passage's."""

    id: str
    pieces: list[str]  # the ids of all its passages
    label: str
    at: str
    clock: str
    step: str
    is_prompt: bool
    has_failed: bool
    blocks: list[Block]
    rest: list[Block]  # folded
    files: list[tuple[FileChange, list[Run]]]
    opened: range  # the characters of the passage that the page was opened at, if that is in this message


@dataclass(frozen=True, slots=True)
class Entry:
    """One message, or steps that are folded under a summary."""

    messages: list[Message]
    summary: str = ""
    failures: int = 0


@dataclass(frozen=True, slots=True)
class ShownTurn:
    """A turn, with its day if that is not the day of the turn before."""

    day: str
    entries: list[Entry]
    memories: list[Reply]
    more_memories: int


@dataclass(frozen=True, slots=True)
class Transcript:
    """A page of a source, with the ordinals at which it meets the pages on either side."""

    is_conversation: bool
    turns: list[ShownTurn]
    earlier: int | None
    later: int | None


def transcript(visit: Visit, view: View, source: Record, opened: Passage | None = None) -> Transcript:
    """Return the page around the passage `opened`, or else the one that the visit's `offset` or `before` asks for."""
    page = _page(visit, view, source, opened)
    preload_code(view, [memory for turn in page.turns for memory in turn.memories])
    presenter = _Presenter(view, source, opened, visit.text("query")[:_QUERY_CHARS])
    turns = [presenter.turn(turn) for turn in page.turns]
    return Transcript(source.type == "conversation", turns, page.earlier, page.later)


def _page(visit: Visit, view: View, source: Record, opened: Passage | None) -> Page:
    if opened:
        return page_around(view, source, opened)
    if visit.number("before"):
        return page_before(view, source, visit.number("before"))
    return page_from(view, source, visit.number("offset"))


class _Presenter:
    """Prepares the turns of one page, in order."""

    def __init__(self, view: View, source: Record, opened: Passage | None, query: str) -> None:
        self._view = view
        self._source = source
        self._opened = opened
        self._question = understand(view, query) if opened and query else None
        self._is_conversation = source.type == "conversation"
        self._day = ""

    def turn(self, turn: Turn) -> ShownTurn:
        entries = []
        for is_folded, group in groupby(map(self._message, turn.messages), key=self._is_folded):
            messages = list(group)
            if is_folded:
                entries.append(Entry(messages, _summary(messages), sum(step.has_failed for step in messages)))
            else:
                entries += [Entry([message]) for message in messages]
        memories = [
            ShortHit.of(self._view, memory).as_reply() | {"kind": memory.kind, "type": memory.type}
            for memory in turn.memories
        ]
        return ShownTurn(self._new_day(turn.messages[0][0]), entries, memories, turn.more_memories)

    def _is_folded(self, message: Message) -> bool:
        return self._is_conversation and message.step in _FOLDED

    def _new_day(self, passage: Passage) -> str:
        if passage.at is None or not passage.speaker or day_words(passage.at) == self._day:
            return ""
        self._day = day_words(passage.at)
        return self._day

    def _message(self, pieces: list[Passage]) -> Message:
        first = pieces[0]
        opened = self._opened_range(pieces)
        marked = MarkedText([run for piece in pieces for run in self._runs(piece, is_opened=bool(opened))])
        is_typed = self._is_conversation and (is_prompt(first) or first.step == "rejection")
        if first.step in ("command", "files"):
            blocks = as_code(marked)
        else:
            blocks = blocks_of(marked, is_markdown=self._is_conversation and not is_typed)
        most_chars = _SHOWN_STEP_CHARS if first.step else _SHOWN_CHARS
        shown = _shown_count(blocks, most_chars) if self._is_conversation else len(blocks)
        return Message(
            id=first.id,
            pieces=[piece.id for piece in pieces],
            label=self._label(first),
            at="" if first.at is None else when(first.at),
            clock=_clock(first),
            step=first.step,
            is_prompt=is_typed,
            has_failed=first.outcome == "failed",
            blocks=blocks[:shown],
            rest=blocks[shown:],
            files=self._files(first, is_opened=bool(opened)) if len(pieces) == 1 else [],
            opened=opened,
        )

    def _opened_range(self, pieces: list[Passage]) -> range:
        start = 0
        for piece in pieces:
            if self._opened and piece.id == self._opened.id:
                return range(start, start + len(piece.text))
            start += len(piece.text)
        return range(0)

    def _runs(self, passage: Passage, *, is_opened: bool) -> list[Run]:
        """Mark the words that were searched for in the opened message, and elsewhere those that memories quote."""
        is_near = self._opened is not None and abs(passage.ordinal - self._opened.ordinal) <= _MARKED_PIECES
        if is_opened and is_near and self._question:
            return self._matched(passage.text)
        return quoted(passage.text, [assertion.quote for assertion in self._view.citing(passage.id)])

    def _matched(self, text: str) -> list[Run]:
        if self._question is None:
            return [Run(text, False)]
        return matched(text, {*self._question.terms, *self._question.names}, self._question.forms)

    def _files(self, step: Passage, *, is_opened: bool) -> list[tuple[FileChange, list[Run]]]:
        changes = files_in(step.text) if step.step == "files" else []
        return [(change, self._matched(change.path) if is_opened else [Run(change.path, False)]) for change in changes]

    def _label(self, passage: Passage) -> str:
        """Return who speaks, or else where in its document a section stands."""
        if passage.speaker == "assistant" and is_session(self._source) and self._source.publisher:
            return self._source.publisher
        if passage.speaker in ("user", "assistant", "subagent"):
            return passage.speaker.capitalize()
        if self._is_conversation:
            return passage.speaker or "Someone"
        return passage.speaker or passage.locator or f"Passage {passage.ordinal + 1}"


def _clock(passage: Passage) -> str:
    if passage.at is None or not passage.speaker or is_date_only(passage.at):
        return ""
    return f"{datetime.fromisoformat(when(passage.at)):%H:%M}"


def _shown_count(blocks: list[Block], most_chars: int) -> int:
    """Return how many of a message's blocks are shown before it is unfolded."""
    count = max(sum(block.end <= most_chars for block in blocks), 1)
    if count >= len(blocks) or blocks[-1].end - blocks[count].start < _LEAST_FOLDED_CHARS:
        return len(blocks)
    if count > 1 and blocks[count - 1].kind == "heading":
        return count - 1
    return count


def _summary(steps: list[Message]) -> str:
    counts = Counter(step.step for step in steps)
    return ", ".join(counted(counts[step], noun) for step, noun in _FOLDED.items() if counts[step])
