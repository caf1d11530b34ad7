"""Plans `resolve`: one judge's word on another's decision.

The owner vouches for a record, which makes it theirs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Assertion, Change, Link, Mark, Proposal, Step
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.requests.writes import Approve, Resolve, Settle, Verdict
from erstwhile.recall.state import judges, merges
from erstwhile.recall.state.status import standing
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.state.verdicts import FINDING, key, mark_on, pins, proposal_key
from erstwhile.recall.view import View
from erstwhile.writing.commit import each
from erstwhile.writing.draft import Draft
from erstwhile.writing.policy import as_given, unless_held

_ON_A_DECISION = ("agree", "dissent", "dismiss")


def resolve(draft: Draft, request: Resolve) -> Reply:
    return {"verdicts": each("verdicts", request.verdicts, Verdict, lambda item, _: _judge(draft, item))}


def settle(draft: Draft, request: Settle) -> Reply:
    """It pins the subjects as the verdict's own change has left them."""
    ids = subjects_of(request)
    for cited, id in zip(request.subjects, ids, strict=True):
        if cited not in (id, (draft.before.find(id) or draft.view.record(id)).citation):
            raise Refused(f"{cited} has been reworded since the verdict was given. Call `reflect` again.")
    old = mark_on(draft.view, request.check, ids, request.state)
    if request.verdict == "reopen":
        if old is None:
            raise Refused("That finding is open already. `reflect` with `settled` lists those that can be reopened.")
        unless_held(draft, lambda: Step("settle", as_given(request)), lambda: draft.remove(old))
        return {}
    value = without_empty(**request.model_dump() | {"subjects": ids}, by=draft.author.actor, pins=pins(draft.view, ids))
    # An agent may not alter the owner's mark, so its later verdict is a mark beside that one.
    if old and (draft.author.authority, old.authority) != ("agent", "owner"):
        draft.amend(old, replace(old, value=value, authority=draft.author.authority))
    else:
        draft.add(Mark(kind=FINDING, name=key(request.check, ids, request.state), value=value))
    return {}


def subjects_of(request: Settle) -> list[str]:
    return [cited.partition("@")[0] for cited in request.subjects]


def attach(draft: Draft, proposal: Proposal) -> None:
    """Ties a proposal to the findings that it would settle, and words it as the verdicts that it is."""
    view, verdicts = draft.view, _verdicts_in(proposal)
    if not verdicts:
        return
    keys = (proposal_key(view, one.check, subjects_of(one), one.state) for one in verdicts)
    table = view.tables.proposals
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
    return entry["kind"] == "verdict" or (entry["kind"] == "mark" and FINDING in kinds)


def _entry(view: View, verdict: Settle) -> Reply:
    said = without_empty(verdict=verdict.verdict, reason=verdict.reason, until=verdict.until)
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
    value = without_empty(by=draft.author.actor, verdict=item.verdict, reason=item.reason)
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


def approve(draft: Draft, request: Approve) -> Reply:
    if draft.author.authority != "owner":
        raise Refused("Only the owner approves a record.")
    records = [merges.root(draft.view, draft.view.named(id).id) for id in request.ids]
    with vouching_together(draft):
        for record in records:
            if record.status == "retracted":
                raise Refused(f"{draft.view.label(record)} is retracted. Undo that first, if it was true after all.")
            vouch(draft, record.id)
            # An ending by another record is approved with that record.
            own = [saying for saying in merges.sayings(draft.view, record.id) if not saying.successor]
            _adopt(draft, [*own, *_bearing(draft.view, record.id)])
    return {"approved": [record.id for record in records]}


def vouch(draft: Draft, id: str, *, with_links: bool = True) -> None:
    """It does nothing for anyone but the owner. On what was theirs already, agents' words stay unapproved."""
    view = draft.view
    if draft.author.authority != "owner" or not view.find(id):
        return
    members = merges.group(view, id)
    if not is_owners(view, id):
        _adopt(draft, [*merges.sayings(view, id), *(_bearing(view, id) if with_links else ())])
        if draft.vouched is None:
            _adopt(draft, _endings(view, id))
        else:
            draft.vouched.append(id)
    ends = merges.roots(view, [end for member in members for end in (member.subject, member.object) if end])
    names = [end for end in ends if end.kind == "entity" and not end.text]
    for record in (view.record(record.id) for record in (*members, *names)):
        draft.amend(record, replace(record, authority="owner", untrusted=False))


@contextmanager
def vouching_together(draft: Draft) -> Iterator[None]:
    """What ended each record is looked up at the close, so that a long succession is worked out only once."""
    draft.vouched = ids = list[str]()
    try:
        yield
    finally:
        draft.vouched = None
    _adopt(draft, [saying for id in ids if draft.view.find(id) for saying in _endings(draft.view, id)])


def _endings(view: View, id: str) -> list[Assertion | Link]:
    """The sayings of others that ended it: a past claim must not come back to life by becoming the owner's."""
    spans = standing(view.as_if_approved(), id).spans
    causes = {span.cause for span in spans}
    later = merges.roots(view, [span.successor for span in spans])
    return [saying for record in later for saying in merges.sayings(view, record.id) if saying.id in causes]


def _bearing(view: View, id: str) -> list[Assertion | Link]:
    """Its links, and the endings that it gives to what it replaces."""
    links = [link for member in merges.ids(view, id) for link in view.links_from(member)]
    replaced = (link for link in links if link.kind == "replaces")
    return [*links, *(a for link in replaced for a in view.assertions(link.target) if a.successor == link.source)]


def _adopt(draft: Draft, rows: list[Assertion | Link]) -> None:
    for row in {row.id: row for row in rows}.values():
        draft.amend(row, replace(row, authority="owner"))
