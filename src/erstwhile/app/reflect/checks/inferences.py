"""Checks for inferences whose premises have changed, or never held together."""

from collections.abc import Iterator, Sequence

from erstwhile.app.reflect import pairs
from erstwhile.app.reflect.findings import Finding, Scope, acting, check, revision
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, Step
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.state import merges
from erstwhile.recall.state.labels import changed_premises, clashing_premises
from erstwhile.recall.view import View

_MOST_INFERENCES = 1_000
_PREMISES_SHOWN = 5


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
