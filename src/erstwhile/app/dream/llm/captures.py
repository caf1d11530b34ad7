"""A part of the job `extract`: a type for each capture that came without one. Its words stay as they are."""

from collections.abc import Iterator
from typing import Literal

from erstwhile.app.dream.jobs import Context, Suggestion, job
from erstwhile.app.dream.llm.model import model_of
from erstwhile.app.dream.llm.prompts import Item, Question, ask, mark_asked, was_asked, wording
from erstwhile.app.reflect.findings import CHECKS, Scope
from erstwhile.app.reflect.queue import findings
from erstwhile.model.records import Step
from erstwhile.model.requests.writes import Verdict

_ASKED = "model_classified"
_TASK = """
Say what kind of thing this captured text is, in one item:
{"action": "classify", "type": "..."}
- type: fact, decision, preference, question, event, or signal for an observation that is none of these.
"""


class _Classify(Item):
    type: Literal["fact", "decision", "preference", "question", "event", "signal"]


@job("extract", needs_model=True)
def captures(context: Context) -> Iterator[Suggestion]:
    """Suggest a type for each untyped capture that the model has not been asked about."""
    check = CHECKS["untyped_captures"]
    with context.view() as view:
        untyped = [found for found in findings(Scope(view), check) if not was_asked(view, _ASKED, found.subjects)]
    for finding in model_of(context).setbacks.in_turn(untyped, lambda finding: [finding.subjects[0].id]):
        (capture,) = finding.subjects
        with context.view() as view:
            question = Question([capture.id], _TASK, {"capture": wording(view, capture)})
        types = ask(context, question, {"classify": _Classify}, lambda item: item.type)
        if types is None:
            continue
        steps: list[Step] = []
        if types:
            with context.view() as view:
                steps += check.remedies[types[0]](view, finding, Verdict(id=capture.id, verdict=types[0]))
        reason = f"Gives the capture {capture.id} a type."
        yield Suggestion(steps, reason, [mark_asked(_ASKED, [capture])], project=capture.project)
