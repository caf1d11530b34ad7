"""What a check is: a function from a scope to findings, with the verdicts that they allow.

The pairs of claims that nobody has decided on, and the verdicts that the checks on pairs share.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from erstwhile.model.records import GLOBAL, PERSONAL, Record, Step
from erstwhile.model.replies import Reply
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.similar import last_said, may_compete, rests_on
from erstwhile.recall.state.status import standing, value_of
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.state.wording import CLOSE, Contrast, contrast
from erstwhile.recall.view import View, per_view
from erstwhile.store.ledger import Selection

_READ_AT_ONCE = 100


@dataclass(frozen=True, slots=True)
class Finding:
    subjects: Sequence[Record]
    summary: str  # the check's own words. Remembered text belongs in the subjects.
    weight: float = 0.5  # how much it matters, from 0 to 1
    detail: Reply = field(default_factory=dict)
    state: str = ""  # whatever else, besides its subjects' wording, brings it back after a verdict when it changes
    without: Sequence[str] = ()  # those of its check's verdicts that don't apply to it


@dataclass(frozen=True, slots=True)
class Scope:
    """Where a check looks. With `among`, it must find again the finding that has those subjects, and quickly."""

    view: View
    among: Sequence[str] = ()
    projects: Sequence[str] = ()

    def records(self, *, types: Sequence[str] = (), kinds: Sequence[str] = (), most: int = 2_000) -> Iterator[Record]:
        """Active ones, of any world, the most recently written first."""
        selection = Selection(kinds=[*kinds], types=[*types], ids=[*self.among])
        for offset in count(0, _READ_AT_ONCE):
            found = self.view.ledger.selected(self.view.position, selection, limit=_READ_AT_ONCE, offset=offset)
            self.view.preload(record.id for record in found)
            yield from found
            if len(found) < _READ_AT_ONCE or offset + _READ_AT_ONCE >= most:
                return


Look = Callable[[Scope], Iterator[Finding]]
Remedy = Callable[[View, Finding, Verdict], list[Step]]


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    look: Look
    remedies: Mapping[str, Remedy]
    waits: bool  # whether its findings count as waiting for someone


CHECKS: dict[str, Check] = {}


def check(*, waits: bool = True, **remedies: Remedy) -> Callable[[Look], Look]:
    """Registers a check under its name, with the change that each of its own verdicts makes.

    It yields its best findings first and lazily, since the queue reads only as many as it shows.
    """

    def register(look: Look) -> Look:
        CHECKS[look.__name__] = Check(look.__name__, look, remedies, waits)
        return look

    return register


def revision(id: str, action: str, **arguments: Any) -> Step:
    return Step("revise", {"revisions": [{"id": id, "action": action, **arguments}]})


def memory(**arguments: Any) -> Step:
    return Step("remember", {"memories": [arguments]})


def acting(action: str, place: int = 0) -> Remedy:
    """Takes an action of `revise` on the subject in that place."""
    return lambda _, finding, __: [revision(finding.subjects[place].id, action)]


def no_change(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    return []


_CLOSE_PAIRS, _LOOSE_PAIRS = 3_000, 1_000
_READ_AT_ONCE_PAIRS = 50


def claim_pairs(scope: Scope, *wanted: Contrast) -> Iterator[tuple[Record, Record, Contrast]]:
    """The one that was said earlier comes first."""
    view = scope.view
    found = [pair for pair in _contrasted(view, tuple(scope.among)) if pair[2] in wanted]
    for place, (one, other, kind) in enumerate(found):
        if place % _READ_AT_ONCE_PAIRS == 0:
            view.preload(id for pair in found[place : place + _READ_AT_ONCE_PAIRS] for id in pair[:2])
        first, second = view.find(one), view.find(other)
        if first and second and are_undecided(view, first, second) and _may_be_one_matter(view, first, second, kind):
            yield *in_order_said(view, first, second), kind


@per_view
def _contrasted(view: View, among: tuple[str, ...]) -> list[tuple[str, str, Contrast]]:
    """From the index's texts alone, since reading the records costs far more."""
    table = view.tables.candidates
    if among:
        pairs = table.alike_among(among)
    else:
        pairs = [*table.alike(CLOSE, float("inf"), _CLOSE_PAIRS), *table.alike(0, CLOSE, _LOOSE_PAIRS)]
    # An update may share few words with what it outdates, so each claim's closest forerunner counts in any case.
    closest = {pair.other: pair for pair in sorted(pairs, key=lambda pair: pair.closeness)}
    kinds = ((pair, contrast(pair.one_text, pair.other_text, pair.closeness)) for pair in pairs)
    return [(pair.one, pair.other, kind or ("alike" if closest[pair.other] is pair else "")) for pair, kind in kinds]


def are_undecided(view: View, one: Record, other: Record) -> bool:
    return (
        one.status == other.status == "active"
        and one.world == other.world
        and are_seen_together(one, other)
        and are_current(view, one, other)
        and not history.related(view, one.id, other.id)
        and not (rests_on(view, one, other) or rests_on(view, other, one))
    )


def are_current(view: View, *records: Record) -> bool:
    return all(standing(view, record.id).status == "current" for record in records)


def _may_be_one_matter(view: View, one: Record, other: Record, kind: Contrast) -> bool:
    """Dates and triples tell what the wording can't."""
    if one.type == other.type == "event" and one.fields.get("date") != other.fields.get("date"):
        return False
    if kind != "same" and not may_compete(view, one, other):
        return False
    if not (one.subject and other.subject):
        return True
    if kind == "same" and value_of(view, one.id) != value_of(view, other.id):
        return False
    if merges.root(view, one.subject).id != merges.root(view, other.subject).id:
        return False
    if not {one.relation, other.relation} <= vocabulary(view).relations.keys():
        return True
    # Neither two values of a relation that is declared to have many, nor the values of two relations.
    return one.relation != other.relation and kind != "value"


def in_order_said(view: View, one: Record, other: Record) -> tuple[Record, Record]:
    return (one, other) if last_said(view, one.id) <= last_said(view, other.id) else (other, one)


def are_events(view: View, *records: Record) -> bool:
    return all(any(member.type == "event" for member in merges.group(view, record.id)) for record in records)


def one_at_a_time(view: View) -> list[str]:
    known = vocabulary(view)
    return [name for name in known.relations if known.one_at_a_time(name)]


def merge(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    """The first survives, unless the second applies more widely or is the owner's."""

    def rank(record: Record) -> tuple[bool, bool, bool]:
        return record.project != GLOBAL, record.project != PERSONAL, not is_owners(view, record.id)

    kept, absorbed = sorted(finding.subjects, key=rank)
    # An earlier verdict of the same call may have merged either of them.
    kept, absorbed = merges.root(view, kept.id), merges.root(view, absorbed.id)
    return [revision(kept.id, "merge", others=[absorbed.citation])] if kept.id != absorbed.id else []


def contradict(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    first, second = finding.subjects
    return [revision(second.id, "contradict", others=[first.citation])]


def end(place: int) -> Remedy:
    """The other one takes its place."""
    return lambda _, finding, __: [
        revision(finding.subjects[place].id, "end", others=[finding.subjects[1 - place].citation])
    ]
