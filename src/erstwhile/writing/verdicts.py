"""Plans `resolve`: one judge's word on another's decision."""

from dataclasses import replace

from erstwhile.model.changes import Change
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.proposals import Proposal, Step
from erstwhile.model.records import Mark
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.model.writes import Resolve, Settle, Verdict
from erstwhile.recall import judges, settled
from erstwhile.recall.view import View
from erstwhile.store.proposals import Proposals
from erstwhile.writing.commit import each
from erstwhile.writing.draft import Draft
from erstwhile.writing.holding import as_given, unless_held

_ON_A_DECISION = ("agree", "dissent", "dismiss")


def resolve(draft: Draft, request: Resolve) -> Reply:
    return {"verdicts": each("verdicts", request.verdicts, Verdict, lambda item, _: _judge(draft, item))}


def settle(draft: Draft, request: Settle) -> Reply:
    """It pins the subjects as the verdict's own change has left them."""
    ids = subjects_of(request)
    for cited, id in zip(request.subjects, ids, strict=True):
        if cited not in (id, (draft.before.find(id) or draft.view.record(id)).citation):
            raise Refused(f"{cited} has been reworded since the verdict was given. Call `reflect` again.")
    old = settled.mark_on(draft.view, request.check, ids, request.state)
    if request.verdict == "reopen":
        if old is None:
            raise Refused("That finding is open already. `reflect` with `settled` lists those that can be reopened.")
        unless_held(draft, lambda: Step("settle", as_given(request)), lambda: draft.remove(old))
        return {}
    value = filled(
        **request.model_dump() | {"subjects": ids}, by=draft.author.actor, pins=settled.pins(draft.view, ids)
    )
    # An agent may not alter the owner's mark, so its later verdict is a mark beside that one.
    if old and (draft.author.authority, old.authority) != ("agent", "owner"):
        draft.amend(old, replace(old, value=value, authority=draft.author.authority))
    else:
        draft.add(Mark(kind=settled.FINDING, name=settled.key(request.check, ids, request.state), value=value))
    return {}


def subjects_of(request: Settle) -> list[str]:
    return [cited.partition("@")[0] for cited in request.subjects]


def attach(draft: Draft, proposal: Proposal) -> None:
    """Ties a proposal to the findings that it would settle, and words it as the verdicts that it is."""
    view, verdicts = draft.view, _verdicts_in(proposal)
    if not verdicts:
        return
    keys = (settled.proposal_key(view, one.check, subjects_of(one), one.state) for one in verdicts)
    table = Proposals(view.ledger.connection)
    table.file_under(proposal.id, keys)
    table.update(worded(view, proposal))


def worded(view: View, proposal: Proposal) -> Proposal:
    """The proposal with its verdicts in words, in place of the marks that store them."""
    verdicts = _verdicts_in(proposal)
    if not verdicts:
        return proposal
    summary = _in_words(view, verdicts[0])
    if len(verdicts) > 1:
        summary += f" (and {len(verdicts) - 1} more)"
    diff = [entry for entry in proposal.diff if not _is_verdict(entry)] + [_entry(view, one) for one in verdicts]
    return replace(proposal, summary=summary, diff=diff)


def _verdicts_in(proposal: Proposal) -> list[Settle]:
    return [Settle(**step["arguments"]) for step in proposal.steps if step["tool"] == "settle"]


def _in_words(view: View, verdict: Settle) -> str:
    records = filter(None, map(view.find, subjects_of(verdict)[:2]))
    named = " and ".join(f'"{headline(record.title or record.text)}"' for record in records)
    return f"{verdict.verdict} ({verdict.check})".replace("_", " ") + f": {named}" * bool(named)


def _is_verdict(entry: Reply) -> bool:
    kinds = [*entry.get("changes", {}).get("kind", {}).values(), entry.get("kept", {}).get("kind")]
    return entry["kind"] == "verdict" or (entry["kind"] == "mark" and settled.FINDING in kinds)


def _entry(view: View, verdict: Settle) -> Reply:
    said = filled(verdict=verdict.verdict, reason=verdict.reason, until=verdict.until)
    changes = {name: {"to": value} for name, value in said.items()}
    return {"op": "mark", "kind": "verdict", "record": _in_words(view, verdict), "changes": changes}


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
