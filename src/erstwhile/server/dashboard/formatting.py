"""Dates and lengths of time in words, never more exact than they were given.

Cuts a text into runs, so that a template can mark some of them without trusting any.

A change, in plain words.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from unicodedata import category

from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Change, Link, Mark, Operation, Record
from erstwhile.model.replies import counted, headline
from erstwhile.model.text.terms import UNSPACED, terms
from erstwhile.model.time.dates import DAY, Moment, iso, parse_moment
from erstwhile.model.time.periods import ALWAYS, NEVER, dated
from erstwhile.model.tombstones import ERASE
from erstwhile.recall import log
from erstwhile.recall.state import judges, verdicts
from erstwhile.recall.view import View

_UNITS = (("year", 365.2425), ("month", 30.436875), ("week", 7), ("day", 1))


def calendar(at: int) -> datetime:
    return datetime.fromisoformat(iso(at))


def day_words(at: int) -> str:
    moment = calendar(at)
    return f"{moment.day} {moment:%b} {moment.year:04}"


def instant_words(at: int) -> str:
    return f"{day_words(at)}, {calendar(at):%H:%M:%S} UTC"


def date_words(moment: Moment) -> str:
    """Such as 2024, Q2 2024, May 2024 or 3 May 2024. They can be read back as the same date."""
    first, days = calendar(moment.earliest), (moment.latest + 1 - moment.earliest) // DAY
    if days == 0:
        return instant_words(moment.earliest)
    if days == 1:
        return day_words(moment.earliest)
    unit = f"{first:%b} " if days <= 31 else f"Q{first.month // 3 + 1} " if days < 365 else ""
    return f"{unit}{first.year:04}"


def gap_words(earlier: Moment, later: Moment, *, least_days: int) -> str:
    """Such as "3 years", where the dates prove a gap of at least so many days, and longer than either is vague."""
    vaguest = max(moment.latest - moment.earliest for moment in (earlier, later)) / DAY
    if later.earliest - earlier.latest < max(least_days, vaguest - 2) * DAY:
        return ""
    days = ((later.earliest + later.latest) - (earlier.earliest + earlier.latest)) / 2 / DAY
    unit, size = next((unit, size) for unit, size in _UNITS if days >= size * 0.97 or vaguest >= size * 0.9)
    return counted(max(round(days / size), 1), unit)


def bound_words(bound: str) -> str:
    """A period's start or end, or an event's date, which may be a label or anything else."""
    try:
        moment = dated(bound)
    except Refused:
        return bound
    return date_words(moment) if moment else bound.removeprefix("label:")


def window(first: str, last: str) -> tuple[int, int]:
    """Half-open, and it takes in the whole of both dates."""
    start = parse_moment(first).earliest if first else ALWAYS
    end = parse_moment(last).latest + 1 if last else NEVER
    if end <= start:
        raise Refused(f"The range ends ({last}) before it starts ({first}). Swap the two dates.")
    return start, end


_SCRIPTS = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED)
_MARK = f"[{''.join(one for one in map(chr, range(0x300, 0x3400)) if category(one)[0] == 'M')}]"
_LETTER = rf"(?=\w)[{_SCRIPTS}]{_MARK}*+"
# Letters of scripts without spaces are taken singly and in overlapping pairs, as the index takes them.
_WORD = re.compile(rf"(?=(?P<pair>{_LETTER}{_LETTER})?)(?:{_LETTER}|(?:[^\W{_SCRIPTS}]{_MARK}*+)++[+#]*)")


class Run(NamedTuple):
    text: str
    is_marked: bool


def matched(text: str, wanted: Collection[str]) -> list[Run]:
    """Marks the words that have one of a question's terms."""
    spans = []
    for word in _WORD.finditer(text):
        if word["pair"] and next(iter(terms(word["pair"])), "") in wanted:
            spans.append(word.span("pair"))
        elif any(term in wanted for term in terms(word[0])):
            spans.append(word.span())
    return _runs(text, spans)


def quoted(text: str, quotes: Iterable[str]) -> list[Run]:
    """A quote may differ from its passage in its spaces and line breaks."""
    found = (re.search(r"\s+".join(map(re.escape, quote.split())), text) for quote in quotes if quote.strip())
    return _runs(text, sorted(match.span() for match in found if match))


def _runs(text: str, spans: Iterable[tuple[int, int]]) -> list[Run]:
    runs: list[Run] = []
    done = 0
    for start, end in spans:
        if runs and start <= done:
            runs[-1] = Run(runs[-1].text + text[done:end], True)
        else:
            runs += [Run(text[done:start], False), Run(text[start:end], True)]
        done = max(done, end)
    return [run for run in (*runs, Run(text[done:], False)) if run.text]


_DID = {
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
    "tie": "tied records to a conversation",
}
_CHANNELS = {
    "cli": "the command line",
    "mcp": "MCP",
    "python": "Python",
    "dashboard": "the dashboard",
    "vault": "the vault",
    "hook": "a hook",
    "dream": "a dream run",
    "upkeep": "routine upkeep",
    "device": "another device",
}
_STATUSES = {"active": "restored", "undone": "taken back"}
_STANCES = {"says": "said", "ends": "ended", "confirms": "confirmed", "doubts": "doubted"}
_LINKS = {"premise": "rests on", "variant": "a variant of", "merged": "merged into"}
_TRAITS = (
    *("type", "subject", "relation", "object", "value", "fields", "tags", "aliases"),
    *("project", "world", "confidence", "importance"),
)
_MOST_STEPS = 12
_LONGEST_COMPARED = 600


@dataclass(frozen=True, slots=True)
class Step:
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
    change: Change
    by: str
    accepted_by: str
    effect: log.Effect
    lines: list[Line]
    notes: list[str]

    @property
    def at(self) -> str:
        return iso(self.change.at)

    @property
    def clock(self) -> str:
        return f"{calendar(self.change.at):%H:%M}"

    @property
    def did(self) -> str:
        words, count = _DID.get(self.change.verb, f"made a change ({self.change.verb})"), self.effect.count
        if " " in words:  # it has its object already
            return words
        if count == 1 and self.lines:
            kind = self.lines[0].record.kind
            return f"{words} {'an' if kind == 'entity' else 'a'} {kind}"
        return f"{words} {count:,} records" if count > 1 else f"{words} something"

    @property
    def is_undone(self) -> bool:
        """Known only of a change that added records."""
        return bool(self.lines) and all(line.is_gone and line.did == "added" for line in self.lines)

    @property
    def can_undo(self) -> bool:
        return self.change.verb != ERASE and not self.is_undone and bool(self.effect.count or self.notes)


def through(channel: str) -> str:
    return f"through {_CHANNELS.get(channel, channel)}"


def entry(view: View, change: Change, listed: range) -> Entry:
    effect = log.effect(view, change, listed)
    links = [op.row for touch in effect.touches for op in touch.operations[:_MOST_STEPS] if isinstance(op.row, Link)]
    view.records(id=[*(touch.record.id for touch in effect.touches), *(link.target for link in links)])
    notes = [_marked(operation) for operation in effect.marks[:_MOST_STEPS]]
    notes += [_verdict(view, mark) for mark in judges.verdicts(view, change.id)[-_MOST_STEPS:]]
    by, accepted_by = (actor and judges.judge_of(view, actor) for actor in (change.actor, change.accepted_by))
    return Entry(change, by, accepted_by, effect, [_line(view, touch) for touch in effect.touches], notes)


def _line(view: View, touch: log.Touch) -> Line:
    record, operations = touch.record, touch.operations
    before = next((op.before for op in operations if isinstance(op.before, Record)), None)
    steps = [Step(words) for words in _amended(before, record)] if before else []
    steps += [_step(view, op) for op in operations[:_MOST_STEPS] if not isinstance(op.row, Record)]
    reworded = _reworded(before, record) if before else None
    return Line(record, _did(touch, before), steps, reworded, not view.find(record.id))


def _did(touch: log.Touch, before: Record | None) -> str:
    record = touch.record
    if before and before.status != record.status:
        return _STATUSES.get(record.status, record.status)
    if before:
        return "reworded" if (before.title, before.text) != (record.title, record.text) else "amended"
    match touch.operations:
        case [Operation(after=Record()), *_]:
            return "added"
        case [Operation(None, Assertion(stance=stance)), *_]:
            return "said again" if stance == "says" else _STANCES[stance]
        case [Operation(None, Link()), *_]:
            return "linked"
        case _:
            return "amended"


def _reworded(before: Record, after: Record) -> tuple[str, str] | None:
    """Long texts are compared on the record's own page."""
    pair = (before.text, after.text) if before.text != after.text else (before.title, after.title)
    return pair if pair[0] != pair[1] and max(map(len, pair)) <= _LONGEST_COMPARED else None


def _amended(before: Record, after: Record) -> Iterator[str]:
    if changed := [name for name in _TRAITS if getattr(before, name) != getattr(after, name)]:
        yield f"changed its {', '.join(changed)}"
    if before.pinned != after.pinned:
        yield "pinned" if after.pinned else "unpinned"
    if before.authority != after.authority:
        yield "approved" if after.authority == "owner" else "no longer approved"


def _step(view: View, operation: Operation) -> Step:
    row, prefix = operation.row, "" if operation.after else "no longer "
    if isinstance(row, Link):
        other = view.find(row.target)
        return Step(f"{prefix}{_LINKS.get(row.kind, row.kind)}{'' if other else ' a record that is gone'}", other)
    assert isinstance(row, Assertion)
    words = [f"{prefix}{_STANCES[row.stance]} by {judges.judge_of(view, row.speaker)}"]
    if row.valid_from:
        words.append(f"true from {bound_words(row.valid_from)}")
    if row.valid_until not in ("", "open"):
        words.append("now over" if row.valid_until == "unknown" else f"until {bound_words(row.valid_until)}")
    if row.passage or row.url or row.commit or row.path:
        words.append("with evidence")
    return Step(", ".join(words))


def _marked(operation: Operation) -> str:
    mark = operation.row
    assert isinstance(mark, Mark)
    match mark.kind:
        case judges.VERDICT:
            words = f"the verdict “{mark.value['verdict']}” on an earlier change"
        case verdicts.FINDING:
            words = f"the verdict “{mark.value['verdict']}” on a finding"
        case judges.JUDGE if "as" in mark.value:
            words = f"that {mark.name} counts as {mark.value['as']}"
        case judges.JUDGE:
            words = f"that {mark.name} is {'' if mark.value.get('approved') else 'not '}an approved judge"
        case kind:
            words = f"the {kind} “{mark.name}”"
    return f"{'Recorded' if operation.after else 'Took back'} {words}."


def _verdict(view: View, mark: Mark) -> str:
    reason = headline(mark.value.get("reason", ""), 400)
    by = judges.judge_of(view, mark.value["by"])
    return f"Later judged “{mark.value['verdict']}” by {by}{f': {reason}' if reason else '.'}"
