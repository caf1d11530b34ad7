"""Plans `resolve`: one judge's word on another's decision."""

from dataclasses import replace

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import name_key
from erstwhile.model.records import Mark
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.model.writes import Resolve, Verdict
from erstwhile.recall import judges
from erstwhile.writing.commit import each
from erstwhile.writing.draft import Draft

_ON_A_DECISION = ("agree", "dissent", "dismiss")


def resolve(draft: Draft, request: Resolve) -> Reply:
    return {"verdicts": each("verdicts", request.verdicts, Verdict, lambda item, _: _judge(draft, item))}


def _judge(draft: Draft, item: Verdict) -> Reply:
    """A dissent is on record, and changes nothing by itself."""
    view = draft.view
    if not (change := view.ledger.change(id=item.id)):
        raise NotFound(f'No change has the id "{headline(item.id)}". `timeline` with view changes lists them.')
    if item.verdict not in _ON_A_DECISION:
        raise Refused(f"A decision takes one of the verdicts {', '.join(_ON_A_DECISION)}.")
    judge = name_key(judges.judge_of(view, draft.author.actor))
    if judge == name_key(judges.judge_of(view, change.actor)) and draft.author.authority != "owner":
        raise Refused(f"{change.id} is your own decision, and needs another judge. To take it back, undo it.")
    if item.verdict == "dissent" and not item.reason:
        raise Refused("A dissent needs a `reason`.")
    value = filled(by=draft.author.actor, verdict=item.verdict, reason=item.reason)
    earlier = (m for m in judges.verdicts(view, change.id) if name_key(judges.judge_of(view, m.value["by"])) == judge)
    if old := next(earlier, None):
        draft.amend(old, replace(old, value=value))
    else:
        draft.add(Mark(kind=judges.VERDICT, name=change.id, value=value))
    return {"id": change.id, "verdict": item.verdict}
