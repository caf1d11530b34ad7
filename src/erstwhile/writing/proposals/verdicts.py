"""Plans judgements: a verdict on another's decision or on a finding, and the owner's vouching for a record."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Assertion, Change, Link, Mark, Proposal, Step
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.requests.writes import Approve, Resolve, Settle, Verdict
from erstwhile.recall.state import judges, merges
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.state.verdicts import FINDING, key, mark_on, pins, proposal_key
from erstwhile.recall.view import View
from erstwhile.writing.commit import plan_each
from erstwhile.writing.draft import Draft
from erstwhile.writing.policy import as_given, unless_held
from erstwhile.writing.replies import VerdictGiven, WriteReply

_ON_A_DECISION = ("agree", "dissent", "dismiss")


def resolve(draft: Draft, request: Resolve) -> WriteReply:
    """Plan verdicts on others' decisions."""
    given = plan_each("verdicts", request.verdicts, Verdict, lambda item, _: _judge(draft, item))
    return WriteReply(verdicts=tuple(given))


def settle(draft: Draft, request: Settle) -> WriteReply:
    """Record a verdict on a finding, or take one back. It pins the subjects as the verdict's change has left them."""
    ids = subjects_of(request)
    for cited, id in zip(request.subjects, ids, strict=True):
        if cited not in (id, (draft.before.find(id) or draft.view.record(id)).citation):
            raise Refused(f"{cited} has been reworded since the verdict was given. Call `reflect` again.")
    old = mark_on(draft.view, request.check, ids, request.state)
    if request.verdict == "reopen":
        if old is None:
            raise Refused("That finding is open already. `reflect` with `settled` lists those that can be reopened.")
        unless_held(draft, lambda: Step("settle", as_given(request)), lambda: draft.remove(old))
        return WriteReply()
    value = without_empty(**request.model_dump() | {"subjects": ids}, by=draft.author.actor, pins=pins(draft.view, ids))
    # An agent may not alter the owner's mark, so its later verdict is a mark beside that one.
    if old and (draft.author.authority, old.authority) != ("agent", "owner"):
        draft.amend(old, replace(old, value=value, authority=draft.author.authority))
    else:
        draft.add(Mark(kind=FINDING, name=key(request.check, ids, request.state), value=value))
    return WriteReply()


def subjects_of(request: Settle) -> list[str]:
    return [cited.partition("@")[0] for cited in request.subjects]


def attach(draft: Draft, proposal: Proposal) -> None:
    """Tie a proposal to the findings that it would settle, and word it as the verdicts that it is."""
    view = draft.view
    verdicts = _verdicts_in(proposal)
    if not verdicts:
        return
    keys = (proposal_key(view, verdict.check, subjects_of(verdict), verdict.state) for verdict in verdicts)
    table = view.tables.proposals
    table.file_under(proposal.id, keys)
    table.update(worded(view, proposal))


def worded(view: View, proposal: Proposal) -> Proposal:
    """Return the proposal with its verdicts in words, in place of the marks that store them."""
    verdicts = _verdicts_in(proposal)
    if not verdicts:
        return proposal
    summary = _in_words(view, verdicts[0])
    if len(verdicts) > 1:
        summary += f" (and {len(verdicts) - 1} more)"
    diff = [entry for entry in proposal.diff if not _is_verdict(entry)]
    diff += [_entry(view, verdict) for verdict in verdicts]
    return replace(proposal, summary=summary, diff=diff)


def _verdicts_in(proposal: Proposal) -> list[Settle]:
    return [Settle(**step["arguments"]) for step in proposal.steps if step["tool"] == "settle"]


def _in_words(view: View, verdict: Settle) -> str:
    records = filter(None, map(view.find, subjects_of(verdict)[:2]))
    named = " and ".join(f'"{headline(record.title or record.text)}"' for record in records)
    words = f"{verdict.verdict} ({verdict.check})".replace("_", " ")
    return f"{words}: {named}" if named else words


def _is_verdict(entry: Reply) -> bool:
    """Tell whether an entry of a stored diff is a verdict, in words or as its mark."""
    kinds = [*entry.get("changes", {}).get("kind", {}).values(), entry.get("kept", {}).get("kind")]
    return entry["kind"] == "verdict" or (entry["kind"] == "mark" and FINDING in kinds)


def _entry(view: View, verdict: Settle) -> Reply:
    said = without_empty(verdict=verdict.verdict, reason=verdict.reason, until=verdict.until)
    changes = {name: {"to": value} for name, value in said.items()}
    return {"op": "mark", "kind": "verdict", "record": _in_words(view, verdict), "changes": changes}


def _judge(draft: Draft, item: Verdict) -> VerdictGiven:
    """Record one judge's word on another's decision. A dissent changes nothing by itself."""
    view = draft.view
    change = view.ledger.change(id=item.id)
    if change is None:
        raise NotFound(f'No change has the id "{headline(item.id)}". `timeline` with view changes lists them.')
    if item.verdict not in _ON_A_DECISION:
        raise Refused(f"A decision takes one of the verdicts {', '.join(_ON_A_DECISION)}.")
    if _is_own(draft, change):
        raise Refused(f"{change.id} is your own decision, and needs another judge. To take it back, undo it.")
    if item.verdict == "dissent" and not item.reason:
        raise Refused("A dissent needs a `reason`.")
    value = without_empty(by=draft.author.actor, verdict=item.verdict, reason=item.reason)
    marks = judges.verdicts(view, change.id)
    old = next((mark for mark in marks if judges.is_same(view, mark.value["by"], draft.author.actor)), None)
    if old:
        draft.amend(old, replace(old, value=value))
    else:
        draft.add(Mark(kind=judges.VERDICT, name=change.id, value=value))
    return VerdictGiven(change.id, item.verdict)


def _is_own(draft: Draft, change: Change) -> bool:
    """Tell whether the author would be judging its own decision. The owner may judge anything.

    A proposal is planned with the owner's authority too, but keeps its agent's channel.
    """
    author = draft.author
    is_proposed = author.channel == change.channel and (change.authority == "agent" or bool(change.accepted_by))
    return (author.authority != "owner" or is_proposed) and judges.is_same(draft.view, author.actor, change.actor)


def approve(draft: Draft, request: Approve) -> WriteReply:
    """Make records the owner's, with their assertions and links."""
    if draft.author.authority != "owner":
        raise Refused("Only the owner approves a record.")
    records = [merges.root(draft.view, draft.view.named(id).id) for id in request.ids]
    with vouching_together(draft):
        for record in records:
            if record.status == "retracted":
                raise Refused(f"{draft.view.label(record)} is retracted. Undo that first, if it was true after all.")
            vouch(draft, record.id)
            # An ending by another record is approved with that record.
            own = [said for said in merges.assertions_of(draft.view, record.id) if not said.successor]
            _adopt(draft, [*own, *_links_and_endings(draft.view, record.id)])
    return WriteReply(approved=tuple(record.id for record in records))


def vouch(draft: Draft, id: str, *, with_links: bool = True) -> None:
    """Make a record the owner's, if they are the author. On what was theirs already, agents' words stay unapproved."""
    view = draft.view
    if draft.author.authority != "owner" or not view.find(id):
        return
    members = merges.group(view, id)
    if not is_owners(view, id):
        links = _links_and_endings(view, id) if with_links else []
        _adopt(draft, [*merges.assertions_of(view, id), *links])
        if draft.vouched is None:
            _adopt(draft, _endings(view, id))
        else:
            draft.vouched.append(id)
    ends = merges.roots(view, [end for member in members for end in (member.subject, member.object) if end])
    names = [end for end in ends if end.kind == "entity" and not end.text]
    for vouched in (*members, *names):
        record = view.record(vouched.id)
        draft.amend(record, replace(record, authority="owner", untrusted=False))


@contextmanager
def vouching_together(draft: Draft) -> Iterator[None]:
    """Put off looking up what ended each vouched record, so that a long succession is worked out only once."""
    ids: list[str] = []
    draft.vouched = ids
    try:
        yield
    finally:
        draft.vouched = None
    _adopt(draft, [said for id in ids if draft.view.find(id) for said in _endings(draft.view, id)])


def _endings(view: View, id: str) -> list[Assertion | Link]:
    """Return others' assertions that ended a record: it must not come back to life by becoming the owner's."""
    spans = periods_of(view.as_if_approved(), id).spans
    causes = {span.cause for span in spans}
    later = merges.roots(view, [span.successor for span in spans])
    return [said for record in later for said in merges.assertions_of(view, record.id) if said.id in causes]


def _links_and_endings(view: View, id: str) -> list[Assertion | Link]:
    """Return a record's links, and the endings that it gives to what it replaces."""
    links = [link for member in merges.ids(view, id) for link in view.links_from(member)]
    replaced = (link for link in links if link.kind == "replaces")
    endings = [said for link in replaced for said in view.assertions(link.target) if said.successor == link.source]
    return [*links, *endings]


def _adopt(draft: Draft, rows: list[Assertion | Link]) -> None:
    """Give rows the owner's authority."""
    for row in {row.id: row for row in rows}.values():
        draft.amend(row, replace(row, authority="owner"))
