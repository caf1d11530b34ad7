"""Claims that may not both hold: one is wrong, or it was true once.

Inferences whose premises have changed, or never held together.
"""

from collections.abc import Iterator
from itertools import chain
from operator import gt

from erstwhile.app.reflect import findings
from erstwhile.app.reflect.findings import Finding, Scope, acting, check, revision
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, Step
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.state import history, labels, merges, similar
from erstwhile.recall.state.labels import changed_premises, clashing_premises
from erstwhile.recall.state.wording import CONFLICTS
from erstwhile.recall.view import View

_LOOKED_AT = 500
_HOW = "End one that was true once; retract one that never was."
_DIFFERENCES = {
    "negation": "One denies what the other says.",
    "number": "They give different numbers.",
    "value": "They give different values.",
}
_ENDINGS = {"end_first": findings.end(0), "end_second": findings.end(1)}
_RETRACTIONS = {"retract_first": acting("retract", 0), "retract_second": acting("retract", 1)}


@check(waits=True, **_ENDINGS, **_RETRACTIONS, contradict=findings.contradict)
def contradictions(scope: Scope) -> Iterator[Finding]:
    for first, second, kind in findings.claim_pairs(scope, *CONFLICTS):
        summary = f"{_DIFFERENCES[kind]} {_HOW} If you can't tell, contradict labels both as disputed."
        yield Finding((first, second), summary, 0.8, without=_without(scope.view, first, second))


@check(waits=False, end_first=findings.end(0), merge=findings.merge, contradict=findings.contradict)
def successions(scope: Scope) -> Iterator[Finding]:
    for first, second, kind in chain(findings.claim_pairs(scope, "later"), findings.claim_pairs(scope, "alike")):
        if not findings.are_events(scope.view, first):
            summary = "The second was said later, and may outdate the first. If both hold, dismiss this."
            yield Finding((first, second), summary, 0.5 if kind == "later" else 0.15)
    yield from _across_projects(scope)


def _across_projects(scope: Scope) -> Iterator[Finding]:
    view = scope.view
    ids = list(scope.among or view.tables.candidates.with_other_values(findings.one_at_a_time(view), _LOOKED_AT))
    view.preload(ids)
    summary = "Another project gave another value later. If the two mean different things by this name, dismiss this."
    for first in merges.roots(view, ids):
        for second in similar.values_elsewhere(view, first, gt):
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
                first, second = findings.in_order_said(view, *sorted((record, other), key=lambda one: one.id))
                yield Finding(
                    (first, second), f"They are in dispute. {_HOW}", 0.9, without=_without(view, first, second)
                )


def _maybe_disputed(view: View) -> list[str]:
    table = view.tables.candidates
    return [
        *table.linked("contradicts", _LOOKED_AT),
        *table.with_other_values(findings.one_at_a_time(view), _LOOKED_AT),
        *table.linked("replaces", _LOOKED_AT),
    ]


def _without(view: View, *pair: Record) -> list[str]:
    """Only what holds now can end, and the owner is not asked twice to let an agent's claim succeed theirs."""
    can_end = findings.are_current(view, *pair) and not findings.are_events(view, *pair)
    return [] if can_end and not any(history.challengers(view, one.id) for one in pair) else [*_ENDINGS]


_LOOKED_AT_INFERENCES = 1_000
_PREMISES_SHOWN = 5


def _correct(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.text:
        raise Refused("The verdict correct needs `text`: what follows from the premises as they are now.")
    inference = finding.subjects[0].id
    return [revision(inference, "correct", text=verdict.text), revision(inference, "confirm")]


@check(confirm=acting("confirm"), correct=_correct, end=acting("end"), retract=acting("retract"))
def stale_inferences(scope: Scope) -> Iterator[Finding]:
    view = scope.view
    for inference in _inferences(scope):
        changed = changed_premises(view, inference.id)
        if changed and findings.are_current(view, inference) and not clashing_premises(view, inference.id):
            own = {link.target for link in merges.links_from(view, inference.id, "premise")}
            # Confirming renews its own premises only, and can't bring back one that was put away.
            renews = all(one.id in own and merges.root(view, one.id).status == "active" for one in changed)
            summary = "The first was inferred from the others, which have changed since."
            yield Finding(
                (inference, *changed[:_PREMISES_SHOWN]),
                summary + " Confirm it if it still follows, or correct it with `text`." * renews,
                0.7,
                without=["confirm", "correct"] * (not renews) + ["end"] * (inference.kind not in ("claim", "note")),
            )


@check(retract=acting("retract"))
def unsound_inferences(scope: Scope) -> Iterator[Finding]:
    for inference in _inferences(scope):
        if clashing := clashing_premises(scope.view, inference.id):
            yield Finding((inference, *clashing), "The first rests on two premises that never held together.", 0.75)


def _inferences(scope: Scope) -> Iterator[Record]:
    """One that is stale only through another is left until that other is dealt with."""
    view = scope.view
    table = view.tables.candidates
    ids = list(scope.among[:1]) or table.on_moving_premises(findings.one_at_a_time(view), _LOOKED_AT_INFERENCES)
    view.preload(ids)
    view.preload(link.target for id in ids for link in view.links_from(id) if link.kind == "premise")
    return (record for record in merges.roots(view, ids) if record.status == "active")
