"""supersede: whether the newer of two look-alikes outdates the older."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from erstwhile.dreaming.asking import grounding
from erstwhile.dreaming.asking.asked import model_of
from erstwhile.dreaming.asking.questions import Item, Question, ask, noted, was_asked, wording
from erstwhile.dreaming.jobs import Context, Suggestion, job
from erstwhile.model.arguments import Name, Sentence
from erstwhile.model.proposals import Step
from erstwhile.model.records import Record
from erstwhile.recall.hits import record_hit
from erstwhile.recall.lookalikes import similar
from erstwhile.recall.standing import standing
from erstwhile.recall.trust import pending
from erstwhile.recall.view import View
from erstwhile.reflection.findings import Scope, revision

_ASKED = "model_compared"
_CLAIMS = 500
_TASK = """
A newer claim resembles some older ones. Say which older ones it outdates: they were true once, and no longer are,
because of what the newer one says. Claims that can both be true, or that say the same, outdate nothing.
For each that is outdated, give:
{"action": "outdated", "older": "...", "older_quote": "...", "newer_quote": "..."}
- older: its id. The quotes: the words of each claim that can't both hold now, copied exactly.
"""


class _Outdated(Item):
    older: Name
    older_quote: Sentence
    newer_quote: Sentence


class _Case(NamedTuple):
    newer: Record
    older: dict[str, Record]


@job("supersede", needs_model=True)
def successions(context: Context) -> Iterator[Suggestion]:
    with context.view() as view:
        recent = list(Scope(view).records(kinds=["claim"], most=_CLAIMS))
    for claim in model_of(context).setbacks.in_turn(recent, lambda claim: [claim.id]):
        with context.view() as view:
            case = _Case(claim, {one.id: one for one in _undecided(view, claim)})
            if not case.older:
                continue
            data = {"newer": _dated(view, claim), "older": [_dated(view, one) for one in case.older.values()]}
        steps = ask(context, Question([claim.id], _TASK, data), {"outdated": _Outdated}, partial(_grounded, case))
        if steps is not None:
            done = [noted(_ASKED, [older, claim]) for older in case.older.values()]
            yield Suggestion(steps, f"The model judges that {claim.id} outdates this.", done, claim.project)


def _undecided(view: View, claim: Record) -> list[Record]:
    if standing(view, claim.id).status != "current" or claim.id in pending(view):
        return []
    older = (one for one in similar(view, claim) if not one.pinned and one.id not in pending(view))
    return [one for one in older if not was_asked(view, _ASKED, [one, claim])]


def _dated(view: View, claim: Record) -> dict[str, str]:
    return {"id": claim.id, "said": record_hit(view, claim)["at"], "text": wording(view, claim)}


def _grounded(case: _Case, item: _Outdated) -> Step:
    older = grounding.shown(case.older, item.older)
    grounding.check_quote(item.older_quote, older.text)
    grounding.check_quote(item.newer_quote, case.newer.text)
    return revision(older.citation, "end", others=[case.newer.id])
