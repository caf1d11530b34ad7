"""The owner's decisions on proposals. No tool reaches these."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import LIFETIME, Author, Proposal, Record, Step, whole_id
from erstwhile.model.replies import INLINE, ReplyRecord, counted, headline
from erstwhile.recall.space import Space
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.state.verdicts import pin
from erstwhile.recall.view import View
from erstwhile.writing import plans
from erstwhile.writing.commit import ChangeContext, Committed, commit, one_line, refuse_secrets
from erstwhile.writing.draft import Draft
from erstwhile.writing.proposals import verdicts
from erstwhile.writing.proposals.parts import Part, parts_of
from erstwhile.writing.proposals.propose import Effects, effects, fingerprint, keys_of, summary_of
from erstwhile.writing.replies import WriteReply
from erstwhile.writing.revise.undo import AlreadyUndone, undo
from erstwhile.writing.submit import with_labels


class Unseen(Refused):
    """Accepting would do something that the owner has not been shown."""


@dataclass(frozen=True, slots=True)
class Seen:
    """What the owner had before them when they decided. Without either, that is the proposal's stored diff."""

    fingerprint: str = ""  # of the plan that was shown
    position: int | None = None  # of the ledger when they gave one command for several proposals
    alterations: frozenset[str] = frozenset()  # those in the stored diffs of all of these


@dataclass(frozen=True, slots=True)
class Replanned:
    """A waiting proposal as it would apply now, or why it can't."""

    found: Effects | None
    stale: str = ""


@dataclass(frozen=True, slots=True)
class Acceptance(ReplyRecord):
    """An accepted proposal, and what its steps did."""

    proposal: str
    change: str
    done: WriteReply = field(metadata=INLINE)


@dataclass(frozen=True, slots=True)
class ProposalState(ReplyRecord):
    """The state in which a rejection, or the taking back of a decision, leaves a proposal."""

    proposal: str
    state: str
    change: str = ""


_STORED_DIFF = Seen()


def proposal_named(view: View, id: str) -> Proposal:
    proposal = view.tables.proposals.find(id.strip())
    if proposal:
        return proposal
    raise NotFound(f'No proposal has the id "{headline(id)}". `erstwhile review list` shows those that wait.')


def moved_pin(view: View, proposal: Proposal) -> str:
    """Return why a proposal is stale, as far as can be told without planning it again, or nothing."""
    for id, was in proposal.pins.items():
        now = pin(view, id)
        if now != was:
            return f"it saw {was}, which is now {now}"
    return ""


def accept(
    space: Space, owner: Author, id: str, comment: str = "", seen: Seen = _STORED_DIFF, batch: str = ""
) -> Committed[Acceptance]:
    """Plan a proposal again against today's state. The change is its author's, with the owner's authority."""
    refuse_secrets({"reason": comment})
    with space.view() as view:
        asked = proposal_named(view, id)
    steps = [Step(**step) for step in asked.steps]
    verbs = {item.get("action", step.tool) for step in steps for item in step.arguments.get("revisions", [{}])}
    context = ChangeContext(
        Author(asked.actor, asked.channel, "owner"),
        verbs.pop() if len(verbs) == 1 else "revise",
        asked.project,
        asked.reason,
        asked.certainty,
        batch=batch,
        model=asked.model,
        accepted_by=owner.actor,
        trusts=True,
        code=asked.code.state,
    )

    def plan(draft: Draft) -> Acceptance:
        proposal = _undecided(draft.view, id)
        now = replan(draft, proposal)
        if now.found is None:
            raise Refused(
                f"Proposal {id} is stale: {now.stale}. Nothing was changed. "
                "Reject it, which leaves its author free to ask again, or make the change yourself."
            )
        if not _was_shown(draft.view, proposal, now.found, seen):
            raise Unseen(
                f"Proposal {id} would now do something that its earlier diff doesn't show. "
                "Nothing was changed. Read its new diff, then accept it again."
            )
        if now.found.alters.keys() != set(proposal.alters):
            proposal = with_effects(draft.view, proposal, now.found)
        accepted = replace(proposal, state="accepted")
        draft.said_at = proposal.at
        _decide(draft, accepted, owner, comment)  # first, so that the reply no longer says `pending`
        reply = plans.run(draft, steps)
        change = draft.change_id if draft.operations else ""
        _decide(draft, replace(accepted, change=change), owner, comment, batch)
        _keep_other_parts_current(draft, [proposal])
        return Acceptance(proposal.id, change, with_labels(draft.view, reply))

    return commit(space, context, plan)


def replan(draft: Draft, proposal: Proposal) -> Replanned:
    """Plan a proposal as accepting it would, and take that back."""
    moved = moved_pin(draft.view, proposal)
    if moved:
        return Replanned(None, moved)
    # A draft of its own, with the proposal's author, project and time.
    author = Author(proposal.actor, proposal.channel, "owner")
    trial = Draft(draft.before, author, proposal.project, trusts=True)
    trial.said_at = proposal.at
    trial.code = proposal.code.state
    try:
        return Replanned(effects(trial, [Step(**step) for step in proposal.steps]))
    except Refused as error:
        return Replanned(None, one_line(error))


def as_proposal(draft: Draft, whole: Proposal, part: Part) -> Proposal:
    """Return a part as a proposal of its own, with the diff that it has now.

    It keeps the pins that its author saw, and counts as shown only the alterations that the whole showed.
    """
    alone = replace(whole, id=part.id, steps=[asdict(step) for step in part.steps])
    found = replan(draft, replace(alone, pins={})).found
    if found is None:
        return replace(alone, summary=summary_of(draft.view, part.steps, []), diff=[], alters=[], altered=[])
    return replace(
        with_effects(draft.view, alone, found),
        untrusted=found.untrusted,
        pins={id: whole.pins[id] for id in found.pins if id in whole.pins},
        alters=sorted(found.alters.keys() & whole.alters),
    )


def split(draft: Draft, whole: Proposal) -> None:
    """Store a waiting proposal's parts in its place. It keeps its id, to which a turn may be tied, and no text."""
    table = draft.view.tables.proposals
    parts = parts_of(whole)
    for part in parts:
        keys = [key for step in part.steps for key in keys_of(draft, step)]
        table.add(as_proposal(draft, whole, part), keys)
    summary = f"{counted(len(parts), 'part')}, each decided by itself: {parts[0].id} to {parts[-1].id}"
    table.unfile(whole.id)
    table.update(replace(whole, state="split", summary=summary, steps=[], diff=[], pins={}, alters=[], altered=[]))
    draft.view.known.derived.clear()  # which proposals wait is among the derived values


def _keep_other_parts_current(draft: Draft, decided: Sequence[Proposal]) -> None:
    """Move the pins of these parts' waiting fellows along with the draft: they were all meant to apply together."""
    wholes = {whole_id(part.id) for part in decided if whole_id(part.id) != part.id}
    if not wholes:
        return
    changed = [operation.before.id for operation in draft.operations if isinstance(operation.before, Record)]
    moved = {pin(draft.before, id): pin(draft.view, id) for id in changed}
    if all(old == new for old, new in moved.items()):
        return
    table = draft.view.tables.proposals
    for other in (part for whole in wholes for part in table.parts_of(whole)):
        pins = {id: moved.get(was, was) for id, was in other.pins.items()}
        if other.state != "accepted" and pins != other.pins:
            table.update(replace(other, pins=pins))


def with_effects(view: View, proposal: Proposal, found: Effects) -> Proposal:
    """Return the proposal with the diff of a later plan. Its pins stay those of the records that its author saw."""
    steps = [Step(**step) for step in proposal.steps]
    current = replace(
        proposal,
        summary=summary_of(view, steps, found.diff),
        diff=found.diff,
        alters=sorted(found.alters),
        altered=sorted(found.altered),
    )
    return verdicts.worded(view, current)


def _was_shown(view: View, proposal: Proposal, found: Effects, seen: Seen) -> bool:
    """Tell whether the owner was shown all that the plan alters.

    Where one command accepts several proposals, each may do what the diff of another showed, and alter what the
    ones before it made the owner's.
    """
    known = seen.alterations.union(proposal.alters)
    further = {record for alteration, record in found.alters.items() if alteration not in known}
    if seen.fingerprint:
        saw_stored = seen.fingerprint == fingerprint(proposal.pins, proposal.alters)
        return seen.fingerprint == found.fingerprint or (saw_stored and not further)
    if seen.position is None:
        return not further
    earlier = view.at(seen.position)
    return all(is_owners(view, record) and not is_owners(earlier, record) for record in further)


def reject(
    space: Space, owner: Author, id: str, comment: str = "", seen: Seen = _STORED_DIFF, batch: str = ""
) -> ProposalState:
    """Turn a proposal down. That bars the same request, unless the proposal was stale or its diff out of date."""

    def plan(draft: Draft) -> ProposalState:
        proposal = _undecided(draft.view, id)
        found = replan(draft, proposal).found
        if found is None or not _was_shown(draft.view, proposal, found, seen):
            draft.view.tables.proposals.unfile(proposal.id)
        _decide(draft, replace(proposal, state="rejected"), owner, comment, batch)
        return ProposalState(proposal.id, "rejected")

    return commit(space, ChangeContext(owner, "reject", reason=comment), plan).result


def reconsider(space: Space, owner: Author, id: str) -> ProposalState:
    """Put a decided or lapsed proposal back in the queue, undoing its change if it was accepted."""

    def plan(draft: Draft) -> ProposalState:
        proposal = proposal_named(draft.view, id)
        if proposal.is_waiting(draft.now) or proposal.state == "split":
            raise Refused(f"Proposal {proposal.id} is still waiting, so there is no decision to take back.")
        if proposal.change:
            with suppress(AlreadyUndone):
                undo(draft, proposal.change)
        _reopen(draft, [proposal])
        return ProposalState(proposal.id, "pending", draft.change_id if draft.operations else "")

    return commit(space, ChangeContext(owner, "undo"), plan).result


def is_batch(view: View, id: str) -> bool:
    """Tell whether an id is that of several decisions which were made at once."""
    changes = view.ledger.changes(batch=id, limit=1)
    if not changes:
        return bool(view.tables.proposals.decided_in(id))
    return bool(changes[0].accepted_by) or changes[0].verb in ("approve", "retract")


def reconsider_batch(space: Space, owner: Author, batch: str) -> Committed[int]:
    """Take back, in one change, all of a batch's decisions that still stand, or none. Return how many there were."""

    def plan(draft: Draft) -> int:
        ledger = draft.view.ledger
        proposals = draft.view.tables.proposals.decided_in(batch)
        accepted = {proposal.change for proposal in proposals}
        count = len(proposals)
        for change in ledger.changes(batch=batch):  # the newest first
            stands = change.id in accepted or not change.accepted_by
            if not (stands and ledger.operations(change.position, limit=1)):  # an erasure may have emptied it
                continue
            with suppress(AlreadyUndone):
                undo(draft, change.id)
                if not change.accepted_by:
                    count += 1
        if not count:
            raise AlreadyUndone(f"The decisions of {batch} have been taken back already.")
        _reopen(draft, proposals)
        return count

    return commit(space, ChangeContext(owner, "undo"), plan)


def _reopen(draft: Draft, proposals: Sequence[Proposal]) -> None:
    """Let proposals wait again, once their changes are undone."""
    table = draft.view.tables.proposals
    _keep_other_parts_current(draft, proposals)
    table.leave_batches([proposal.id for proposal in proposals])
    for id in (proposal.id for proposal in proposals):
        proposal = proposal_named(draft.view, id)
        # Undoing a correction makes a new revision, of the wording that the proposal saw.
        pins = {id: pin(draft.view, id) for id in proposal.pins} if proposal.change else proposal.pins
        waiting = replace(proposal, state="pending", decided_at=None, decided_by="", comment="", change="", pins=pins)
        waiting = replace(waiting, expires=draft.now + LIFETIME)
        table.update(waiting)
        if proposal.state == "rejected":  # which unfiled it, if it was stale
            table.file_under(proposal.id, [key for step in proposal.steps for key in keys_of(draft, Step(**step))])
            verdicts.attach(draft, waiting)


def _undecided(view: View, id: str) -> Proposal:
    """Return a proposal that still waits, and refuse any other."""
    proposal = proposal_named(view, id)
    if proposal.state == "split":
        raise Refused(f"Proposal {proposal.id} has {proposal.summary}. `erstwhile review list` shows those that wait.")
    if not proposal.is_waiting(view.now):
        state = "has lapsed" if proposal.state == "pending" else f"was {proposal.state} already"
        raise Refused(
            f"Proposal {proposal.id} {state}. `erstwhile review undo {proposal.id}` puts it back in the queue."
        )
    return proposal


def _decide(draft: Draft, proposal: Proposal, owner: Author, comment: str, batch: str = "") -> None:
    decided = replace(proposal, decided_at=draft.now, decided_by=owner.actor, comment=comment)
    draft.view.tables.proposals.update(decided)
    if batch:
        draft.view.tables.proposals.join_batch(proposal.id, batch)
    draft.view.known.derived.clear()  # which proposals wait is among the derived values
