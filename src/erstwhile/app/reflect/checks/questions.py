"""The check for open questions that a later decision may answer."""

from collections.abc import Iterator

from erstwhile.app.reflect import pairs
from erstwhile.app.reflect.findings import Finding, Scope, check, revision
from erstwhile.model.records import Record, Step
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.state import merges
from erstwhile.recall.state.pairs import neighbours
from erstwhile.recall.state.vocabulary import is_open
from erstwhile.recall.view import View

_MOST_QUESTIONS = 500
_CLOSE = 0.6


def _answer(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    question, decision = finding.subjects
    # An earlier verdict of the same call may have given the decision another question.
    answered = view.record(decision.id).fields.get("answers") or []
    if not isinstance(answered, list):
        answered = [answered]
    return [revision(decision.id, "amend", fields={"answers": [*answered, question.id]})]


@check(answer=_answer)
def answered_questions(scope: Scope) -> Iterator[Finding]:
    """Find open questions, each with a later decision that may answer it, the closest first."""
    view = scope.view
    summary = "The decision may answer this open question. If it does, answer links the two and closes the question."
    for question in scope.records(types=["question"], kinds=["claim"], most=_MOST_QUESTIONS):
        if is_open(view, question):
            for decision in _possible_answers(view, question):
                yield Finding((question, decision), summary, 0.6)


def _possible_answers(view: View, question: Record) -> Iterator[Record]:
    """Yield the later decisions that the pair judge takes to settle a question, or that are close to it."""
    likely = [
        near.id
        for near in neighbours(view, question.id)
        if near.is_later and (near.label in ("replaces", "same") or near.closeness >= _CLOSE)
    ]
    view.preload(likely)
    for decision in merges.roots(view, likely):
        if decision.type == "decision" and pairs.are_undecided(view, question, decision):
            yield decision
