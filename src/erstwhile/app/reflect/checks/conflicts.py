"""Checks for claims that may not both hold, and for inferences whose premises changed or never held together."""

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import gt

from erstwhile.app.reflect import pairs
from erstwhile.app.reflect.findings import Finding, Scope, acting, check, revision
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, Step
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.state import history, labels, merges, similar
from erstwhile.recall.state.labels import changed_premises, clashing_premises
from erstwhile.recall.state.wording import CONFLICTS
from erstwhile.recall.view import View

_MOST_CLAIMS = 500
_MOST_INFERENCES = 1_000
_PREMISES_SHOWN = 5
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


def _correct(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.text:
        raise Refused("The verdict correct needs `text`: what follows from the premises as they are now.")
    inference = finding.subjects[0].id
    return [revision(inference, "correct", text=verdict.text), revision(inference, "confirm")]


@check(confirm=acting("confirm"), correct=_correct, end=acting("end"), retract=acting("retract"))
def stale_inferences(scope: Scope) -> Iterator[Finding]:
    """Find current inferences whose premises have changed."""
    view = scope.view
    for inference in _inferences(scope):
        changed = changed_premises(view, inference.id)
        if changed and pairs.are_current(view, inference) and not clashing_premises(view, inference.id):
            yield _stale_inference(view, inference, changed)


def _stale_inference(view: View, inference: Record, changed: Sequence[Record]) -> Finding:
    own = {link.target for link in merges.links_from(view, inference.id, "premise")}
    summary = "The first was inferred from the others, which have changed since."
    without = []
    # Confirming renews its own premises only, and can't bring back one that was put away.
    if all(premise.id in own and merges.root(view, premise.id).status == "active" for premise in changed):
        summary += " Confirm it if it still follows, or correct it with `text`."
    else:
        without += ["confirm", "correct"]
    if inference.kind not in ("claim", "note"):
        without.append("end")
    return Finding((inference, *changed[:_PREMISES_SHOWN]), summary, 0.7, without=without)


@check(retract=acting("retract"))
def unsound_inferences(scope: Scope) -> Iterator[Finding]:
    """Find inferences from premises that never held together."""
    for inference in _inferences(scope):
        clashing = clashing_premises(scope.view, inference.id)
        if clashing:
            yield Finding((inference, *clashing), "The first rests on two premises that never held together.", 0.75)


def _inferences(scope: Scope) -> Iterator[Record]:
    """Yield the inferences to look at. One that is stale only through another waits until that is dealt with."""
    view = scope.view
    table = view.tables.candidates
    ids = list(scope.among[:1]) or table.on_moving_premises(pairs.one_at_a_time(view), _MOST_INFERENCES)
    view.preload(ids)
    view.preload(link.target for id in ids for link in view.links_from(id) if link.kind == "premise")
    return (record for record in merges.roots(view, ids) if record.status == "active")
