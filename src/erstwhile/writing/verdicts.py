"""Plans `resolve`: one judge's word on another's decision."""

from dataclasses import replace

from erstwhile.model.changes import Change
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Mark
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.model.writes import Resolve, Settle, Verdict
from erstwhile.recall import judges, settled
from erstwhile.writing.commit import each
from erstwhile.writing.draft import Draft

_ON_A_DECISION = ("agree", "dissent", "dismiss")


def resolve(draft: Draft, request: Resolve) -> Reply:
    return {"verdicts": each("verdicts", request.verdicts, Verdict, lambda item, _: _judge(draft, item))}


def settle(draft: Draft, request: Settle) -> Reply:
    """It pins the subjects as the verdict's own change has left them."""
    old = settled.mark_on(draft.view, request.check, request.subjects)
    if request.verdict == "reopen":
        if old is None:
            raise Refused("That finding is open already. `reflect` with `settled` lists those that can be reopened.")
        draft.remove(old)
        return {}
    value = filled(**request.model_dump(), by=draft.author.actor, pins=settled.pins(draft.view, request.subjects))
    # An agent may not alter the owner's mark, so its later verdict is a mark beside that one.
    if old and (draft.author.authority, old.authority) != ("agent", "owner"):
        draft.amend(old, replace(old, value=value, authority=draft.author.authority))
    else:
        draft.add(Mark(kind=settled.FINDING, name=settled.key(request.check, request.subjects), value=value))
    return {}


def _judge(draft: Draft, item: Verdict) -> Reply:
    """A dissent is on record, and changes nothing by itself."""
    view = draft.view
    if not (change := view.ledger.change(id=item.id)):
        raise NotFound(f'No change has the id "{headline(item.id)}". `timeline` with view changes lists them.')
    if item.verdict not in _ON_A_DECISION:
        raise Refused(f"A decision takes one of the verdicts {', '.join(_ON_A_DECISION)}.")
    if _is_own(draft, change):
        raise Refused(f"{change.id} is your own decision, and needs another judge. To take it back, undo it.")
    if item.verdict == "dissent" and not item.reason:
        raise Refused("A dissent needs a `reason`.")
    value = filled(by=draft.author.actor, verdict=item.verdict, reason=item.reason)
    earlier = (m for m in judges.verdicts(view, change.id) if judges.is_same(view, m.value["by"], draft.author.actor))
    if old := next(earlier, None):
        draft.amend(old, replace(old, value=value))
    else:
        draft.add(Mark(kind=judges.VERDICT, name=change.id, value=value))
    return {"id": change.id, "verdict": item.verdict}


def _is_own(draft: Draft, change: Change) -> bool:
    """The owner may judge anything. A proposal is planned with their authority too, but keeps its agent's channel."""
    author = draft.author
    is_proposed = author.channel == change.channel and (change.authority == "agent" or bool(change.accepted_by))
    return (author.authority != "owner" or is_proposed) and judges.is_same(draft.view, author.actor, change.actor)
