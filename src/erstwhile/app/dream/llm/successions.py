"""A part of the job `supersede`: whether the newer of two similar claims outdates the older."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from erstwhile.app.dream.jobs import Context, Suggestion, job
from erstwhile.app.dream.llm import grounding
from erstwhile.app.dream.llm.model import model_of
from erstwhile.app.dream.llm.prompts import Item, Question, ask, mark_asked, was_asked, wording
from erstwhile.app.reflect.findings import CHECKS, Scope, revision
from erstwhile.app.reflect.queue import findings
from erstwhile.model.records import GLOBAL, Record, Step
from erstwhile.model.requests.types import Sentence
from erstwhile.recall.hits import attribution
from erstwhile.recall.view import View

_ASKED = "model_compared"
_MAX_PAIRS = 500
_TASK = """
Two claims resemble each other. Does the newer one outdate the older: was the older true once, and is it no longer,
because of what the newer says? Claims that can both be true, or that say the same, outdate nothing.
If it does, give one item:
{"action": "outdated", "older_quote": "...", "newer_quote": "..."}
- The quotes: the words of each claim that can't both hold now, copied exactly.
"""


class _Outdated(Item):
    older_quote: Sentence
    newer_quote: Sentence


@job("supersede", needs_model=True)
def successions(context: Context) -> Iterator[Suggestion]:
    """Suggest ending each claim that the model finds outdated by a similar one.

    It gets one pair to a call, so that outside text in one pair can't sway the judgement of another.
    """
    with context.view() as view:
        pairs = list(islice(_undecided(view), _MAX_PAIRS))
    ended: set[str] = set()
    for older, newer in model_of(context).setbacks.in_turn(pairs, lambda pair: [claim.id for claim in pair]):
        if ended & {older.id, newer.id}:
            continue
        with context.view() as view:
            data = {"older": _dated(view, older), "newer": _dated(view, newer)}
        question = Question([older.id, newer.id], _TASK, data)
        steps = ask(context, question, {"outdated": _Outdated}, partial(_grounded, older, newer))
        if steps is None:
            continue
        if steps:
            ended.add(older.id)
        reason = f"The model judges that {newer.id} outdates {older.id}."
        yield Suggestion(steps[:1], reason, [mark_asked(_ASKED, [older, newer])], project=older.project)


def _undecided(view: View) -> Iterator[tuple[Record, Record]]:
    """Yield the pairs of an older and a newer claim that are left for the model to judge."""
    for name in ("contradictions", "successions"):
        for finding in findings(Scope(view), CHECKS[name]):
            older, newer = finding.subjects
            if newer.project not in (older.project, GLOBAL):  # what one project says ends nothing beyond it
                continue
            if not (older.pinned or "end_first" in finding.without or was_asked(view, _ASKED, finding.subjects)):
                yield older, newer


def _dated(view: View, claim: Record) -> dict[str, str]:
    said_at, _ = attribution(view, claim)
    return {"said": said_at, "text": wording(view, claim)}


def _grounded(older: Record, newer: Record, item: _Outdated) -> Step:
    grounding.check_quote(item.older_quote, older.text)
    grounding.check_quote(item.newer_quote, newer.text)
    return revision(older.citation, "end", others=[newer.citation])
