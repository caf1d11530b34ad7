"""The owner's decisions on proposals. No tool reaches these."""

from contextlib import suppress
from dataclasses import replace

from erstwhile.model.changes import Author
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.proposals import LIFETIME, Proposal, Step
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.recall.settled import pin
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store.proposals import Proposals
from erstwhile.writing import plans
from erstwhile.writing.commit import Committed, Intent, commit, one_line, refuse_secrets
from erstwhile.writing.draft import Draft
from erstwhile.writing.outcomes import labelled
from erstwhile.writing.proposing import effects
from erstwhile.writing.undo import AlreadyUndone, undo


def proposal_named(view: View, id: str) -> Proposal:
    if proposal := Proposals(view.ledger.connection).find(id.strip()):
        return proposal
    raise NotFound(f'No proposal has the id "{headline(id)}". `erstwhile review list` shows those that wait.')


def moved_pin(view: View, proposal: Proposal) -> str:
    """Why it is stale, as far as can be told without planning it again."""
    for id, was in proposal.pins.items():
        if (now := pin(view, id)) != was:
            return f"it saw {was}, which is now {now}"
    return ""


def accept(space: Space, owner: Author, id: str, comment: str = "") -> Committed[Reply]:
    """Plans it again against today's state. The change is its author's, with the owner's authority."""
    refuse_secrets({"reason": comment})
    with space.view() as view:
        asked = proposal_named(view, id)
    steps = [Step(**step) for step in asked.steps]
    verbs = {item.get("action", step.tool) for step in steps for item in step.arguments.get("revisions", [{}])}
    intent = Intent(
        Author(asked.actor, asked.channel, "owner"),
        verbs.pop() if len(verbs) == 1 else "revise",
        asked.project,
        asked.reason,
        asked.certainty,
        model=asked.model,
        accepted_by=owner.actor,
        trusts=True,
    )

    def plan(draft: Draft) -> Reply:
        proposal = _undecided(draft.view, id)
        if why := why_stale(draft, proposal):
            raise Refused(
                f"Proposal {id} is stale: {why}. Nothing was changed. Reject it, or make the change yourself."
            )
        accepted = replace(proposal, state="accepted")
        _decide(draft, accepted, owner, comment)  # first, so that the reply no longer says `pending`
        reply = plans.run(draft, steps)
        change = draft.change_id if draft.operations else ""
        _decide(draft, replace(accepted, change=change), owner, comment)
        return filled(proposal=proposal.id, change=change) | labelled(draft.view, reply)

    return commit(space, intent, plan)


def why_stale(draft: Draft, proposal: Proposal) -> str:
    """Plans it as accepting would, and takes that back."""
    draft.said_at, steps = proposal.at, [Step(**step) for step in proposal.steps]
    why = moved_pin(draft.view, proposal)
    try:
        if not why and not set(effects(draft, steps).alters) <= set(proposal.alters):
            why = "it would now alter something that its diff doesn't show"
    except Refused as error:
        why = one_line(error)
    return why


def reject(space: Space, owner: Author, id: str, comment: str = "") -> Reply:
    def plan(draft: Draft) -> Reply:
        proposal = _undecided(draft.view, id)
        _decide(draft, replace(proposal, state="rejected"), owner, comment)
        return {"proposal": proposal.id, "state": "rejected"}

    return commit(space, Intent(owner, "reject", reason=comment), plan).result


def reconsider(space: Space, owner: Author, id: str) -> Reply:
    """Puts a decided or lapsed proposal back in the queue, undoing its change if it was accepted."""

    def plan(draft: Draft) -> Reply:
        proposal = proposal_named(draft.view, id)
        if proposal.is_waiting(draft.now):
            raise Refused(f"Proposal {proposal.id} is still waiting, so there is no decision to take back.")
        if proposal.change:
            with suppress(AlreadyUndone):
                undo(draft, proposal.change)
        # Undoing a correction makes a new revision, of the wording that the proposal saw.
        pins = {id: pin(draft.view, id) for id in proposal.pins} if proposal.change else proposal.pins
        waiting = replace(proposal, state="pending", decided_at=None, decided_by="", comment="", change="", pins=pins)
        Proposals(draft.view.ledger.connection).update(replace(waiting, expires=draft.now + LIFETIME))
        return filled(proposal=proposal.id, state="pending", change=draft.operations and draft.change_id)

    return commit(space, Intent(owner, "undo"), plan).result


def _undecided(view: View, id: str) -> Proposal:
    proposal = proposal_named(view, id)
    if not proposal.is_waiting(view.now):
        state = "has lapsed" if proposal.state == "pending" else f"was {proposal.state} already"
        raise Refused(
            f"Proposal {proposal.id} {state}. `erstwhile review undo {proposal.id}` puts it back in the queue."
        )
    return proposal


def _decide(draft: Draft, proposal: Proposal, owner: Author, comment: str) -> None:
    decided = replace(proposal, decided_at=draft.now, decided_by=owner.actor, comment=comment)
    Proposals(draft.view.ledger.connection).update(decided)
    draft.view.known.clear()
