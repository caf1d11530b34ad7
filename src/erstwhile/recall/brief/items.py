"""The items that a brief is made of, and the brief itself, as typed records."""

from dataclasses import dataclass, field, replace
from typing import Self

from erstwhile.model.code.labels import CODE_LABELS, code_labels, code_words, named_in
from erstwhile.model.records import Passage, Record
from erstwhile.model.replies import INLINE, ReplyRecord, headline, shorten
from erstwhile.recall.audience import Audience
from erstwhile.recall.hits import PassageHit, RecordHit, quoted_labels
from erstwhile.recall.state.citations import claims_from
from erstwhile.recall.state.code_changes import code_changes
from erstwhile.recall.state.updates import LIKELY_OUTDATED
from erstwhile.recall.view import View

# One more than the budget ever allows, so that cutting a longer text marks the brief as truncated.
LONGEST_TEXT = 2_001


@dataclass(frozen=True, slots=True, kw_only=True)
class Item(ReplyRecord):
    """A record or a passage in a brief."""

    id: str
    citation: str
    text: str
    status: str  # empty if it is current
    at: str
    by: str
    type: str = ""
    valid_from: str = ""
    valid_until: str = ""
    labels: tuple[str, ...] = ()
    code: tuple[str, ...] = ()  # what happened to the code that it names
    project: str = ""
    world: str = ""
    # The budget may leave out any other item, so what outdates this one stands inside it.
    newer: tuple["Item", ...] = ()
    older: tuple["Item", ...] = ()  # what it has likely outdated
    caution: str = ""
    # Of a lesson.
    trigger: str = ""
    anti_trigger: str = ""
    # Of a decision.
    rationale: str = ""
    rejected: tuple[str, ...] = ()
    outcomes: tuple["Item", ...] = ()
    # Of a to-do or a question: later work that has most of its words.
    maybe_closed_by: tuple["Item", ...] = ()
    # Of a dispute.
    against: tuple["Item", ...] = ()
    # Of a record that has ended.
    changed: str = ""
    reason: str = ""
    replaced_by: tuple[str, ...] = ()
    # Of a passage: its source's.
    title: str = ""

    @classmethod
    def of(cls, hit: RecordHit | PassageHit) -> Self:
        """Return the least that an item says: what, who, when, and where to read more."""
        return cls(
            id=hit.id,
            citation=hit.citation,
            text=headline(hit.text, LONGEST_TEXT),
            status="" if hit.status == "current" else hit.status,
            at=hit.at[:10],
            by=headline(hit.by),
            code=hit.code,
        )

    def cut(self, size: int) -> Self:
        """Return the item with each of its texts, and those of the items inside it, cut to `size` characters."""
        return replace(
            self,
            text=shorten(self.text, size),
            newer=_cut_each(self.newer, size),
            older=_cut_each(self.older, size),
            trigger=shorten(self.trigger, size),
            anti_trigger=shorten(self.anti_trigger, size),
            rationale=shorten(self.rationale, size),
            rejected=tuple(shorten(option, size) for option in self.rejected),
            outcomes=_cut_each(self.outcomes, size),
            maybe_closed_by=_cut_each(self.maybe_closed_by, size),
            against=_cut_each(self.against, size),
            reason=shorten(self.reason, size),
            title=shorten(self.title, size),
        )

    def bare(self) -> Self:
        """Return the item without what it can be understood without."""
        brief = replace(self, code=self.code[:1], older=self.older[:1])
        return replace(brief, anti_trigger="", rejected=(), outcomes=(), reason="", title="")


@dataclass(frozen=True, slots=True)
class Message(ReplyRecord):
    """A request or an answer in a conversation's last turn."""

    citation: str
    text: str
    labels: tuple[str, ...] = ()

    def cut(self, size: int) -> "Message":
        return replace(self, text=shorten(self.text, size))


@dataclass(frozen=True, slots=True, kw_only=True)
class LastTurn(ReplyRecord):
    """Where a conversation stopped. Of a coding session, also what is needed to resume it."""

    id: str
    citation: str
    title: str
    at: str
    branch: str
    labels: tuple[str, ...]
    code: tuple[str, ...] = ()  # what happened to the code that its texts and lists name
    ended: str = ""  # answered, interrupted or failed
    goal: Message | None = None  # its first prompt or plan that states a task
    earlier_request: Message | None = None  # where the last one is too short to say what was wanted
    request: Message | None
    rejection: Message | None = None
    answer: Message | None
    failing: Message | None = None
    files: tuple[str, ...] = ()
    more_files: int | None = None
    open: tuple[str, ...] = ()
    newer: tuple[Item, ...]
    caution: str

    def cut(self, size: int) -> Self:
        """Return the turn with each of its texts cut to `size` characters."""
        return replace(
            self,
            title=shorten(self.title, size),
            goal=_cut_message(self.goal, size),
            earlier_request=_cut_message(self.earlier_request, size),
            request=_cut_message(self.request, size),
            rejection=_cut_message(self.rejection, size),
            answer=_cut_message(self.answer, size),
            failing=_cut_message(self.failing, size),
            newer=_cut_each(self.newer, size),
        )

    def bare(self) -> Self:
        """Return the turn without its conversation's title and its lists."""
        return replace(self, code=self.code[:1], title="", files=(), more_files=None, open=())


Sections = dict[str, list[Item | LastTurn]]


@dataclass(frozen=True, slots=True, kw_only=True)
class BriefReply(ReplyRecord):
    """The reply of `brief`: a topic or a project, and the sections that have any items."""

    topic: str = ""
    project: str = ""
    hint: str = ""
    notice: str = ""
    markdown: str = ""
    sections: Sections = field(default_factory=dict, metadata=INLINE)
    truncated: bool = False
    warning: str = ""


def newer_item(view: View, record: Record) -> Item:
    """Return the item to show inside one that it outdates. It has no id, since it may have a place of its own too."""
    return replace(Item.of(RecordHit.of(view, record)), id="", labels=quoted_labels(view, record))


def older_item(view: View, record: Record) -> Item:
    """Return the item of a claim that is folded under its likely update."""
    return replace(Item.of(RecordHit.of(view, record)), labels=(LIKELY_OUTDATED, *quoted_labels(view, record)))


def passage_item(audience: Audience, passage: Passage) -> Item:
    """Return a passage as a brief shows it, with what has outdated it."""
    view = audience.view
    hit = PassageHit.of(view, passage)
    return replace(
        Item.of(hit),
        labels=hit.labels,
        newer=tuple(newer_item(view, record) for record in audience.newer_than_passage(passage)),
        caution=audience.caution(*claims_from(view, passage)),
    )


def part_item(audience: Audience, passage: Passage, text: str) -> Item:
    """Return the item for one line of a passage. It warns only of the code that this line names."""
    whole = passage_item(audience, passage)
    changes = named_in(text, code_changes(audience.view, passage))
    others = [label for label in whole.labels if label not in CODE_LABELS]
    return replace(whole, text=text, labels=(*code_labels(changes), *others), code=code_words(changes))


def title_of(audience: Audience, source: Record) -> str:
    """Return a source's title, if it may be told.

    A conversation is often titled with its first prompt, so the title goes once that prompt is outdated.
    """
    view = audience.view
    if source.type == "conversation":
        for opening in view.ledger.passages(view.position, source.id, limit=1):
            if not audience.is_told_passage(opening) or audience.newer_than_passage(opening):
                return ""
    return headline(source.title)


def _cut_message(message: Message | None, size: int) -> Message | None:
    return message.cut(size) if message else None


def _cut_each(items: tuple[Item, ...], size: int) -> tuple[Item, ...]:
    return tuple(item.cut(size) for item in items)
