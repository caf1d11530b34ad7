"""The pairs of claims that nobody has decided on, and the remedies that the checks on pairs share."""

from collections.abc import Iterator
from typing import NamedTuple

from erstwhile.app.reflect.findings import Finding, Remedy, Scope, revision
from erstwhile.model.records import GLOBAL, PERSONAL, Record, Step
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.similar import last_said, may_compete, rests_on
from erstwhile.recall.state.status import periods_of, value_of
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.state.wording import CLOSE, Contrast, contrast
from erstwhile.recall.view import View, per_view

_MOST_CLOSE_PAIRS = 3_000
_MOST_LOOSE_PAIRS = 1_000
_READ_AT_ONCE = 50


class _Pair(NamedTuple):
    first: str
    second: str
    contrast: Contrast


def claim_pairs(scope: Scope, *wanted: Contrast) -> Iterator[tuple[Record, Record, Contrast]]:
    """Yield the undecided pairs of similar claims that differ in a wanted way, the one said earlier first."""
    view = scope.view
    found = [pair for pair in _contrasted(view, tuple(scope.among)) if pair.contrast in wanted]
    for start in range(0, len(found), _READ_AT_ONCE):
        batch = found[start : start + _READ_AT_ONCE]
        view.preload(id for pair in batch for id in (pair.first, pair.second))
        for pair in batch:
            first = view.find(pair.first)
            second = view.find(pair.second)
            if first is None or second is None:
                continue
            if are_undecided(view, first, second) and _may_be_one_matter(view, first, second, pair.contrast):
                earlier, later = in_order_said(view, first, second)
                yield earlier, later, pair.contrast


def are_undecided(view: View, first: Record, second: Record) -> bool:
    """Tell whether two records both hold in one place, and nothing says yet how they relate."""
    return (
        first.status == second.status == "active"
        and first.world == second.world
        and are_seen_together(first, second)
        and are_current(view, first, second)
        and not history.related(view, first.id, second.id)
        and not rests_on(view, first, second)
        and not rests_on(view, second, first)
    )


def are_current(view: View, *records: Record) -> bool:
    return all(periods_of(view, record.id).status == "current" for record in records)


def are_events(view: View, *records: Record) -> bool:
    """Tell whether each record is an event, or has absorbed one."""
    return all(any(member.type == "event" for member in merges.group(view, record.id)) for record in records)


def in_order_said(view: View, first: Record, second: Record) -> tuple[Record, Record]:
    if last_said(view, first.id) <= last_said(view, second.id):
        return first, second
    return second, first


def one_at_a_time(view: View) -> list[str]:
    """Return the relations of which a subject has one value at a time."""
    known = vocabulary(view)
    return [name for name in known.relations if known.one_at_a_time(name)]


def merge(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    """Merge a finding's subjects. The first survives, unless the second applies more widely or is the owner's."""

    def rank(record: Record) -> tuple[bool, bool, bool]:
        return record.project != GLOBAL, record.project != PERSONAL, not is_owners(view, record.id)

    kept, absorbed = sorted(finding.subjects, key=rank)
    # An earlier verdict of the same call may have merged either of them.
    kept = merges.root(view, kept.id)
    absorbed = merges.root(view, absorbed.id)
    if kept.id == absorbed.id:
        return []
    return [revision(kept.id, "merge", others=[absorbed.citation])]


def contradict(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    """Mark a finding's two subjects as disputed."""
    first, second = finding.subjects
    return [revision(second.id, "contradict", others=[first.citation])]


def end(place: int) -> Remedy:
    """Return the remedy that ends the subject in that place, and lets the other succeed it."""

    def remedy(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
        ended = finding.subjects[place]
        successor = finding.subjects[1 - place]
        return [revision(ended.id, "end", others=[successor.citation])]

    return remedy


@per_view
def _contrasted(view: View, among: tuple[str, ...]) -> list[_Pair]:
    """Work out how similar claims differ from the index's texts alone, since reading the records costs far more."""
    table = view.tables.candidates
    if among:
        pairs = table.similar_pairs_among(among)
    else:
        pairs = table.similar_pairs(CLOSE, float("inf"), _MOST_CLOSE_PAIRS)
        pairs += table.similar_pairs(0, CLOSE, _MOST_LOOSE_PAIRS)
    # An update may share few words with what it outdates, so each claim's closest forerunner counts in any case.
    closest = {pair.second: pair for pair in sorted(pairs, key=lambda pair: pair.closeness)}
    contrasted = []
    for pair in pairs:
        kind = contrast(pair.first_text, pair.second_text, pair.closeness)
        if not kind and closest[pair.second] is pair:
            kind = "alike"
        contrasted.append(_Pair(pair.first, pair.second, kind))
    return contrasted


def _may_be_one_matter(view: View, first: Record, second: Record, kind: Contrast) -> bool:
    """Tell whether two claims' dates and triples let them be about one matter, which their wording can't show."""
    if first.type == second.type == "event" and first.fields.get("date") != second.fields.get("date"):
        return False
    if kind != "same" and not may_compete(view, first, second):
        return False
    if not (first.subject and second.subject):
        return True
    if kind == "same" and value_of(view, first.id) != value_of(view, second.id):
        return False
    if merges.root(view, first.subject).id != merges.root(view, second.subject).id:
        return False
    if not {first.relation, second.relation} <= vocabulary(view).relations.keys():
        return True
    # Neither two values of a relation that is declared to have many, nor the values of two relations.
    return first.relation != second.relation and kind != "value"
