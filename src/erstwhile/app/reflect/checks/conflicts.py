"""Checks for claims that may not both hold: one is wrong, or it was true once."""

from collections.abc import Iterator
from itertools import chain
from operator import gt

from erstwhile.app.reflect import pairs
from erstwhile.app.reflect.findings import Finding, Scope, acting, check
from erstwhile.model.records import Record
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.state import history, labels, merges, similar
from erstwhile.recall.state.wording import CONFLICTS
from erstwhile.recall.view import View

_MOST_CLAIMS = 500
_HOW = "End one that was true once; retract one that never was."
_DIFFERENCES = {
    "negation": "One denies what the other says.",
    "number": "They give different numbers.",
    "value": "They give different values.",
}
_ENDINGS = {"end_first": pairs.end(0), "end_second": pairs.end(1)}
_RETRACTIONS = {"retract_first": acting("retract", 0), "retract_second": acting("retract", 1)}


@check(waits=True, **_ENDINGS, **_RETRACTIONS, contradict=pairs.contradict)
def contradictions(scope: Scope) -> Iterator[Finding]:
    """Find similar claims of which one denies the other, or gives another number or value."""
    for first, second, kind in pairs.claim_pairs(scope, *CONFLICTS):
        summary = f"{_DIFFERENCES[kind]} {_HOW} If you can't tell, contradict labels both as disputed."
        yield Finding((first, second), summary, 0.8, without=_impossible_endings(scope.view, first, second))


@check(waits=False, end_first=pairs.end(0), merge=pairs.merge, contradict=pairs.contradict)
def successions(scope: Scope) -> Iterator[Finding]:
    """Find claims that a similar, later one may outdate."""
    for first, second, kind in chain(pairs.claim_pairs(scope, "later"), pairs.claim_pairs(scope, "alike")):
        if not pairs.are_events(scope.view, first):
            summary = "The second was said later, and may outdate the first. If both hold, dismiss this."
            yield Finding((first, second), summary, 0.5 if kind == "later" else 0.15)
    yield from _across_projects(scope)


def _across_projects(scope: Scope) -> Iterator[Finding]:
    view = scope.view
    ids = list(scope.among or view.tables.candidates.with_other_values(pairs.one_at_a_time(view), _MOST_CLAIMS))
    view.preload(ids)
    summary = "Another project gave another value later. If the two mean different things by this name, dismiss this."
    for first in merges.roots(view, ids):
        for second in similar.values_elsewhere(view, first, gt):
            if not are_seen_together(first, second):
                yield Finding((first, second), summary, 0.15)


@check(waits=True, **_ENDINGS, **_RETRACTIONS)
def disputes(scope: Scope) -> Iterator[Finding]:
    """Find the pairs of records that are labelled as disputed."""
    view = scope.view
    ids = list(scope.among or _maybe_disputed(view))
    view.preload(ids)
    seen = set()
    for record in merges.roots(view, ids):
        if record.status != "active":
            continue
        for other in labels.disputes(view, record):
            pair = frozenset((record.id, other.id))
            if pair in seen:
                continue
            seen.add(pair)
            by_id = sorted((record, other), key=lambda disputed: disputed.id)
            first, second = pairs.in_order_said(view, *by_id)
            without = _impossible_endings(view, first, second)
            yield Finding((first, second), f"They are in dispute. {_HOW}", 0.9, without=without)


def _maybe_disputed(view: View) -> list[str]:
    table = view.tables.candidates
    return [
        *table.linked("contradicts", _MOST_CLAIMS),
        *table.with_other_values(pairs.one_at_a_time(view), _MOST_CLAIMS),
        *table.linked("replaces", _MOST_CLAIMS),
    ]


def _impossible_endings(view: View, *pair: Record) -> list[str]:
    """Return the verdicts that end a claim, if they don't apply to this pair.

    Only what holds now can end, and the owner is not asked twice to let an agent's claim succeed theirs.
    """
    can_end = pairs.are_current(view, *pair) and not pairs.are_events(view, *pair)
    if can_end and not any(history.challengers(view, record.id) for record in pair):
        return []
    return list(_ENDINGS)
