"""extract: a type for each capture that came without one. Its words stay as they are."""

from collections.abc import Iterator
from typing import Literal

from erstwhile.app.dream.jobs import Context, Suggestion, job
from erstwhile.app.dream.llm.prompts import Item, Question, ask, model_of, noted, was_asked, wording
from erstwhile.app.reflect.findings import CHECKS, Scope
from erstwhile.app.reflect.queue import findings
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
    check = CHECKS["untyped_captures"]
    with context.view() as view:
        untyped = [one for one in findings(Scope(view), check) if not was_asked(view, _ASKED, one.subjects)]
    for finding in model_of(context).setbacks.in_turn(untyped, lambda finding: [finding.subjects[0].id]):
        (capture,) = finding.subjects
        with context.view() as view:
            question = Question([capture.id], _TASK, {"capture": wording(view, capture)})
        if (types := ask(context, question, {"classify": _Classify}, lambda item: item.type)) is None:
            continue
        with context.view() as view:
            verdicts = [Verdict(id=capture.id, verdict=type) for type in types[:1]]
            steps = [step for verdict in verdicts for step in check.remedies[verdict.verdict](view, finding, verdict)]
        reason = f"Gives the capture {capture.id} a type."
        yield Suggestion(steps, reason, [noted(_ASKED, [capture])], project=capture.project)
