"""Claims that may not both hold: one is wrong, or it was true once."""

from collections.abc import Iterator
from itertools import chain
from operator import gt

from erstwhile.model.records import Record
from erstwhile.recall import labels, lineage, lookalikes, merges
from erstwhile.recall.contrast import CONFLICTS
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.view import View
from erstwhile.reflection import pairs
from erstwhile.reflection.findings import Finding, Scope, acting, check
from erstwhile.store.findings import Candidates

_LOOKED_AT = 500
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
    for first, second, kind in pairs.claim_pairs(scope, *CONFLICTS):
        summary = f"{_DIFFERENCES[kind]} {_HOW} If you can't tell, contradict labels both as disputed."
        yield Finding((first, second), summary, 0.8, without=_without(scope.view, first, second))


@check(waits=False, end_first=pairs.end(0), merge=pairs.merge, contradict=pairs.contradict)
def successions(scope: Scope) -> Iterator[Finding]:
    for first, second, kind in chain(pairs.claim_pairs(scope, "later"), pairs.claim_pairs(scope, "alike")):
        if not pairs.are_events(scope.view, first):
            summary = "The second was said later, and may outdate the first. If both hold, dismiss this."
            yield Finding((first, second), summary, 0.5 if kind == "later" else 0.15)
    yield from _across_projects(scope)


def _across_projects(scope: Scope) -> Iterator[Finding]:
    view = scope.view
    ids = list(
        scope.among or Candidates(view.ledger.connection).with_other_values(pairs.one_at_a_time(view), _LOOKED_AT)
    )
    view.preload(ids)
    summary = "Another project gave another value later. If the two mean different things by this name, dismiss this."
    for first in merges.roots(view, ids):
        for second in lookalikes.values_elsewhere(view, first, gt):
            if not are_seen_together(first, second):
                yield Finding((first, second), summary, 0.15)


@check(waits=True, **_ENDINGS, **_RETRACTIONS)
def disputes(scope: Scope) -> Iterator[Finding]:
    view, seen = scope.view, set()
    ids = list(scope.among or _maybe_disputed(view))
    view.preload(ids)
    for record in merges.roots(view, ids):
        for other in labels.disputes(view, record) if record.status == "active" else ():
            if (pair := frozenset((record.id, other.id))) not in seen:
                seen.add(pair)
                first, second = pairs.in_order_said(view, *sorted((record, other), key=lambda one: one.id))
                yield Finding(
                    (first, second), f"They are in dispute. {_HOW}", 0.9, without=_without(view, first, second)
                )


def _maybe_disputed(view: View) -> list[str]:
    table = Candidates(view.ledger.connection)
    return [
        *table.linked("contradicts", _LOOKED_AT),
        *table.with_other_values(pairs.one_at_a_time(view), _LOOKED_AT),
        *table.linked("replaces", _LOOKED_AT),
    ]


def _without(view: View, *pair: Record) -> list[str]:
    """Only what holds now can end, and the owner is not asked twice to let an agent's claim succeed theirs."""
    can_end = pairs.are_current(view, *pair) and not pairs.are_events(view, *pair)
    return [] if can_end and not any(lineage.challengers(view, one.id) for one in pair) else [*_ENDINGS]
