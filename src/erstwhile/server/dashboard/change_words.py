"""Puts a change's description into the words of the activity and timeline pages."""

from dataclasses import dataclass

from erstwhile.model.records import Assertion, Change, Link, Record
from erstwhile.model.replies import headline
from erstwhile.model.time.dates import local
from erstwhile.model.time.showing import local_iso
from erstwhile.model.tombstones import ERASE
from erstwhile.recall.changes import (
    MOST_EDITS,
    ChangeDescription,
    Edit,
    GivenVerdict,
    MarkEdit,
    TouchedRecord,
    describe_records,
)
from erstwhile.recall.state import judges, mutes, verdicts
from erstwhile.recall.view import View
from erstwhile.server.dashboard.formatting import bound_words

_PAST_TENSES = {
    **{verb: f"{verb}ed" for verb in ("remember", "import", "correct", "end", "retract", "amend", "confirm", "weaken")},
    **{verb: f"{verb}d" for verb in ("revise", "merge", "unmerge", "archive", "restore", "approve", "erase")},
    "ingest": "stored",
    "edit": "edited",
    "adopt": "adopted",
    "expire": "expired",
    "reject": "rejected",
    "rename_project": "renamed a project",
    "undo": "undid a change",
    "resolve": "gave a verdict",
    "contradict": "noted a contradiction",
    "variant": "noted a variant",
    "mute": "muted an item",
    "unmute": "unmuted an item",
    "tie": "tied records to a conversation",
}
_STATUSES = {"active": "restored", "undone": "taken back"}
_STANCES = {"says": "said", "ends": "ended", "confirms": "confirmed", "doubts": "doubted"}
_LINKS = {"premise": "rests on", "variant": "a variant of", "merged": "merged into"}
_LONGEST_COMPARED = 600


@dataclass(frozen=True, slots=True)
class Step:
    """One thing that a change did to a record."""

    words: str
    other: Record | None = None  # what a link leads to


@dataclass(frozen=True, slots=True)
class Line:
    """One record that a change touched."""

    record: Record
    did: str
    steps: list[Step]
    reworded: tuple[str, str] | None
    is_gone: bool  # its creation has been undone

    @property
    def text(self) -> str:
        return headline(self.record.text if self.record.kind == "claim" else self.record.title, 240)


@dataclass(frozen=True, slots=True)
class Entry:
    """One change in a list of them."""

    description: ChangeDescription
    lines: list[Line]
    notes: list[str]

    @property
    def change(self) -> Change:
        return self.description.change

    @property
    def at(self) -> str:
        return local_iso(self.change.at)

    @property
    def clock(self) -> str:
        return f"{local(self.change.at):%H:%M}"

    @property
    def did(self) -> str:
        """The rest of a sentence that begins with who made the change, such as "remembered 3 records"."""
        words = _PAST_TENSES.get(self.change.verb, f"made a change ({self.change.verb})")
        count = self.description.total
        if self.change.verb == "undo" and count > 1:  # which may have been a whole batch
            return f"undid changes to {count:,} records"
        if " " in words:  # it has its object already
            return words
        if count == 1 and self.lines:
            kind = self.lines[0].record.kind
            article = "an" if kind == "entity" else "a"
            return f"{words} {article} {kind}"
        return f"{words} {count:,} records" if count > 1 else f"{words} something"

    @property
    def is_undone(self) -> bool:
        return self.description.undone_by is not None

    @property
    def can_undo(self) -> bool:
        if self.change.verb == ERASE or self.is_undone:
            return False
        return bool(self.description.total or self.notes)


def entry(view: View, change: Change, page: range) -> Entry:
    """Word a change, with one page of the records that it touched."""
    description = describe_records(view, change, page)
    notes = [_mute_words(view, edit) if edit.kind == mutes.MUTED else _mark_words(edit) for edit in description.marks]
    notes += [_verdict_words(verdict) for verdict in description.verdicts[-MOST_EDITS:]]
    return Entry(description, [_line(touched) for touched in description.records], notes)


def _line(touched: TouchedRecord) -> Line:
    steps = [Step(words) for words in _amendments(touched)]
    for edit in touched.edits:
        if isinstance(edit.row, Link):
            steps.append(_link_step(edit, edit.row))
        elif isinstance(edit.row, Assertion):
            steps.append(_assertion_step(edit, edit.row))
    return Line(touched.record, _outcome_words(touched), steps, _texts_to_compare(touched), touched.is_gone)


def _outcome_words(touched: TouchedRecord) -> str:
    if touched.outcome == "status changed":
        return _STATUSES.get(touched.record.status, touched.record.status)
    if touched.outcome == "asserted":
        assertion = touched.edits[0].row
        assert isinstance(assertion, Assertion)
        return "said again" if assertion.stance == "says" else _STANCES[assertion.stance]
    return touched.outcome


def _texts_to_compare(touched: TouchedRecord) -> tuple[str, str] | None:
    """Return the old and the new wording, unless they are long: those are compared on the record's own page."""
    before = touched.previous
    after = touched.record
    if before is None:
        return None
    old, new = (before.text, after.text) if before.text != after.text else (before.title, after.title)
    if old == new or max(len(old), len(new)) > _LONGEST_COMPARED:
        return None
    return old, new


def _amendments(touched: TouchedRecord) -> list[str]:
    before = touched.previous
    after = touched.record
    if before is None:
        return []
    amendments = []
    if touched.changed_attributes:
        amendments.append(f"changed its {', '.join(touched.changed_attributes)}")
    if before.pinned != after.pinned:
        amendments.append("pinned" if after.pinned else "unpinned")
    if before.authority != after.authority:
        amendments.append("approved" if after.authority == "owner" else "no longer approved")
    return amendments


def _link_step(edit: Edit, link: Link) -> Step:
    words = _LINKS.get(link.kind, link.kind)
    if edit.is_removed:
        words = f"no longer {words}"
    if edit.target is None:
        words += " a record that is gone"
    return Step(words, edit.target)


def _assertion_step(edit: Edit, assertion: Assertion) -> Step:
    words = f"{_STANCES[assertion.stance]} by {edit.speaker}"
    if edit.is_removed:
        words = f"no longer {words}"
    if assertion.valid_from:
        words += f", true from {bound_words(assertion.valid_from)}"
    if assertion.valid_until == "unknown":
        words += ", now over"
    elif assertion.valid_until not in ("", "open"):
        words += f", until {bound_words(assertion.valid_until)}"
    if assertion.passage or assertion.url or assertion.commit or assertion.path:
        words += ", with evidence"
    return Step(words)


def _mark_words(edit: MarkEdit) -> str:
    if edit.kind == judges.VERDICT:
        what = f"the verdict “{edit.verdict}” on an earlier change"
    elif edit.kind == verdicts.FINDING:
        what = f"the verdict “{edit.verdict}” on a finding"
    elif edit.counts_as:
        what = f"that {edit.name} counts as {edit.counts_as}"
    elif edit.is_approved:
        what = f"that {edit.name} is an approved judge"
    elif edit.kind == judges.JUDGE:
        what = f"that {edit.name} is not an approved judge"
    else:
        what = f"the {edit.kind} “{edit.name}”"
    return f"Took back {what}." if edit.is_removed else f"Recorded {what}."


def _mute_words(view: View, edit: MarkEdit) -> str:
    record = view.find(edit.name)
    what = f"“{headline(record.title or record.text, 120)}”" if record else "an item"
    return (
        f"A project's agents may be told {what} again."
        if edit.is_removed
        else f"A project's agents aren't told {what}."
    )


def _verdict_words(given: GivenVerdict) -> str:
    words = f"Later judged “{given.verdict}” by {given.by}"
    return f"{words}: {given.reason}" if given.reason else f"{words}."
