"""The owner's review of proposals, agents' records and judges. No tool reaches it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from erstwhile.app.review_code import with_code
from erstwhile.app.review_queues import Queue as Queue
from erstwhile.app.review_queues import ids_in, origins
from erstwhile.app.review_replies import (
    Decision,
    Decisions,
    Diff,
    JudgesChanged,
    Listing,
    Origins,
    Page,
    ProposalPart,
    Queued,
    QueuedProposal,
    QueuedRecord,
    WholeQueue,
)
from erstwhile.app.session import Session
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Change, Proposal, Record, Step, new_id, parse_citation, whole_id
from erstwhile.model.replies import REFERENCE, ReplyRecord, counted, headline
from erstwhile.model.requests import types
from erstwhile.model.requests.validation import Arguments, validate_request
from erstwhile.model.requests.writes import Approve
from erstwhile.recall.hits import ProposalHit, ShortHit, when
from erstwhile.recall.roster import Roster, roster
from erstwhile.recall.state import merges
from erstwhile.recall.state.judges import judge_of
from erstwhile.recall.state.pairs import preload_pairs
from erstwhile.recall.state.preload import preload_state
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View
from erstwhile.writing import judges, plans
from erstwhile.writing.commit import ChangeContext, commit, refuse_secrets
from erstwhile.writing.draft import Draft
from erstwhile.writing.proposals import decide
from erstwhile.writing.proposals.decide import Seen
from erstwhile.writing.proposals.parts import Part, parts_of
from erstwhile.writing.proposals.propose import Effects, effects, fingerprint, summary_of
from erstwhile.writing.proposals.verdicts import approve
from erstwhile.writing.revise.undo import undo

Action = Literal["accept", "reject", "undo", "approve", "retract"]
Subject = Proposal | Record

# Each is planned afresh to show what it would do now, which bounds a page. One proposal is never cut.
_PAGE_ITEMS = 30
_PAGE_MEMORIES = 60

_QUEUES: dict[Action, Queue] = {
    "accept": "waiting",
    "reject": "waiting",
    "undo": "decided",
    "approve": "unreviewed",
    "retract": "unreviewed",
}


class _Request(Arguments):
    names: list[Annotated[types.Name, StringConstraints(min_length=1)]] = Field(default_factory=list)
    by: types.Name = ""
    session: types.Name = ""
    reason: types.Sentence = ""
    limit: types.Limit = 1
    offset: types.Offset = 0


class OwnerReview:
    """What the owner can list, read and decide in one space."""

    def __init__(self, session: Session, space: str = "") -> None:
        if session.author.authority != "owner":
            raise Refused("Only the owner reviews. Ask the user to run `erstwhile review`.")
        self._owner = session.author
        self._embeddings = session.embeddings
        self._space = session.space(space)
        self._code = session.code

    def listing(
        self, queue: Queue = "waiting", *, by: str = "", session: str = "", limit: int = 200, offset: int = 0
    ) -> Listing:
        """List the proposals that wait, oldest first; or the decided ones or unreviewed records, newest first."""
        request = validate_request(_Request, {"by": by, "session": session, "limit": limit, "offset": offset})
        end = offset + limit
        with self._space.view() as view:
            ids = ids_in(view, queue, request.by, request.session)
            items = [_queued(view, _subject(view, id)) for id in ids[offset:end]]
        items = self._with_code(items)
        return Listing(
            items=items,
            of_records=queue == "unreviewed",
            total=len(ids),
            next_offset=end if end < len(ids) else None,
            notice=REFERENCE if items else "",
        )

    def page(self, queue: Queue, *, by: str = "", session: str = "", offset: int = 0) -> Page:
        """Return the diffs that fill one page of a queue, with a proposal's memories in its place."""
        request = validate_request(_Request, {"by": by, "session": session, "offset": offset})
        shown: list[str] = []
        end = offset
        with self._space.view() as view:
            ids = ids_in(view, queue, request.by, request.session)
            for id in ids[offset : offset + _PAGE_ITEMS]:
                parts = parts_of(decide.proposal_named(view, id)) if queue == "waiting" else []
                own = [part.id for part in parts] or [id]
                if shown and len(shown) + len(own) > _PAGE_MEMORIES:
                    break
                shown += own
                end += 1
        return Page(self.diffs(shown), total=len(ids), next_offset=end if end < len(ids) else None)

    def origins(self, queue: Queue = "waiting") -> Origins:
        """Return the agents and sessions to which a queue can be narrowed."""
        with self._space.view() as view:
            return origins(view, queue)

    def everything(self, action: Action, *, by: str = "", session: str = "", untrusted: bool = False) -> WholeQueue:
        """Return what an action on all of its queue would take. Nothing untrusted is vouched for in bulk unasked."""
        request = validate_request(_Request, {"by": by, "session": session})
        with self._space.view() as view:
            ids = ids_in(view, _QUEUES[action], request.by, request.session)
            if action == "undo":
                return WholeQueue([id for id in ids if decide.proposal_named(view, id).state != "pending"])
            if untrusted or action in ("reject", "retract"):
                return WholeQueue(ids)
            left_out = {id for id in ids if _is_untrusted(view, _subject(view, id))}
        return WholeQueue([id for id in ids if id not in left_out], [id for id in ids if id in left_out])

    def diff(self, id: str) -> Diff:
        """Show what accepting a proposal, or approving a record, would do now. A later acceptance may do that much."""
        request = validate_request(_Request, {"names": [id]})
        (shown,) = self._planned_diffs(request.names, keep=True)
        (subject,) = self._with_code([shown.subject])
        return replace(shown, subject=subject)

    def diffs(self, ids: Sequence[str]) -> list[Diff]:
        """Return the diffs for a page that may go unread. They count as shown only to a decision with their `seen`.

        Planning needs the write lock, so it is left out where every stored diff is still current.
        """
        request = validate_request(_Request, {"names": list(ids)})
        diffs = self._current_diffs(request.names)
        subjects = self._with_code([diff.subject for diff in diffs])
        return [replace(diff, subject=subject) for diff, subject in zip(diffs, subjects, strict=True)]

    def decide(
        self, action: Action, ids: Sequence[str], *, reason: str = "", seen: str | Mapping[str, str] = ""
    ) -> Decisions:
        """Take an action on each proposal, part or record. Each stands or falls alone, and several are one batch.

        `seen` is that of the diff that was shown, or of each by id. Undoing a batch takes back all of its decisions.
        A decision that fails has an `error`, and so has the reply.
        """
        request = validate_request(_Request, {"names": list(ids), "reason": reason})
        refuse_secrets({"reason": request.reason})
        if action in ("accept", "reject"):
            self._split_for(request.names)
        with self._space.view() as view:
            names = list(dict.fromkeys(id for name in request.names for id in _meant(view, action, name)))
        fingerprints = dict.fromkeys(names, seen) if isinstance(seen, str) else dict(seen)
        if len(names) > 1:
            fingerprints = self._outdated({id: fingerprints[id] for id in names if fingerprints.get(id)})
        batch = new_id() if len(names) > 1 and action != "undo" else ""
        context = ChangeContext(self._owner, action, reason=request.reason, batch=batch)
        with self._space.view() as view:
            proposals = filter(None, map(view.tables.proposals.find, names))
            alterations = frozenset(alteration for proposal in proposals for alteration in proposal.alters)
            position = view.position
        decisions = [
            self._decide_one(action, id, context, Seen(fingerprints.get(id, ""), position, alterations)) for id in names
        ]
        warning = self._embed([entry for decision in decisions for entry in decision.entries])

        failed = sum(decision.outcome == "failed" for decision in decisions)
        has_decided = any(decision.outcome not in ("failed", "unchanged") for decision in decisions)
        return Decisions(
            decisions=decisions,
            batch=batch if has_decided else "",
            warning=warning,
            error=f"Could not {action} {failed:,} of {len(decisions):,}." if failed else "",
            notice=REFERENCE if decisions else "",
        )

    def judges(self) -> Roster:
        with self._space.view() as view:
            return roster(view)

    def approve_judges(self, names: list[str], *, reason: str = "") -> JudgesChanged:
        return self._change_judges("approve_judge", names, reason, judges.approve)

    def revoke_judges(self, names: list[str], *, reason: str = "") -> JudgesChanged:
        return self._change_judges("revoke_judge", names, reason, judges.revoke)

    def rename_judge(self, old: str, new: str, *, reason: str = "") -> JudgesChanged:
        def plan(draft: Draft, names: list[str]) -> ReplyRecord:
            return judges.rename(draft, *names)

        return self._change_judges("rename_judge", [old, new], reason, plan)

    def fold_judges(self, others: list[str], into: str, *, reason: str = "") -> JudgesChanged:
        """Let several judges count as one."""

        def plan(draft: Draft, names: list[str]) -> ReplyRecord:
            return judges.fold(draft, others=names[1:], into=names[0])

        return self._change_judges("fold_judges", [into, *others], reason, plan)

    def require_approval(self, wanted: bool, *, reason: str = "") -> JudgesChanged:
        """Set whether judges need the owner's approval."""
        return self._change_judges("require_judges", [], reason, lambda draft, _: judges.require(draft, wanted))

    def _with_code(self, items: list[Queued]) -> list[Queued]:
        """Add what became of the code that each names. It is done apart, so that no write lock is held for it."""
        with self._space.view(code=self._code()) as view:
            return with_code(view, items)

    def _current_diffs(self, ids: list[str]) -> list[Diff]:
        with self._space.view() as view:
            proposals = [proposal for proposal in map(view.tables.proposals.find, ids) if proposal]
            if len(proposals) == len(ids) and not any(_needs_planning(view, proposal) for proposal in proposals):
                return [_stored_diff(view, proposal) for proposal in proposals]
        return self._planned_diffs(ids, keep=False)

    def _planned_diffs(self, ids: list[str], *, keep: bool) -> list[Diff]:
        def plan(draft: Draft) -> list[Diff]:
            _preload(draft.before, ids)
            return [_diff_of(draft, id, keep=keep) for id in ids]

        return commit(self._space, ChangeContext(self._owner, "approve"), plan).result

    def _split_for(self, ids: list[str]) -> None:
        """Split the proposals of which parts are named."""

        def plan(draft: Draft) -> None:
            for id in ids:
                unsplit = _unsplit(draft.before, id)
                if unsplit:
                    decide.split(draft, unsplit[0])

        if any(whole_id(id) != id for id in ids):
            commit(self._space, ChangeContext(self._owner, "approve"), plan)

    def _outdated(self, fingerprints: dict[str, str]) -> dict[str, str]:
        """Return those of a batch's diffs that are out of date, and store the others as shown.

        They are compared before the first decision, since that may alter the diffs of the rest.
        """

        def is_current(draft: Draft, id: str) -> bool:
            try:
                if _diff_of(draft, id, keep=False).seen != fingerprints[id]:
                    return False
            except Refused:  # which its decision will report
                return False
            if draft.before.tables.proposals.find(id):
                _diff_of(draft, id, keep=True)
            return True

        def plan(draft: Draft) -> dict[str, str]:
            return {id: seen for id, seen in fingerprints.items() if not is_current(draft, id)}

        return commit(self._space, ChangeContext(self._owner, "approve"), plan).result if fingerprints else {}

    def _embed(self, entries: list[int]) -> str:
        """Give what was accepted its vectors, and return a warning if the model is missing."""
        is_embedded = not entries or self._embeddings.embed_now(self._space, entries)
        if entries:
            self._embeddings.judge_now(self._space)
        self._embeddings.wake()
        return "" if is_embedded else self._embeddings.warning()

    def _decide_one(self, action: Action, id: str, context: ChangeContext, seen: Seen) -> Decision:
        text = ""
        try:
            with self._space.view() as view:
                subject = None if action == "undo" and decide.is_batch(view, id) else _subject(view, id)
            if subject is None:
                return self._take_back_batch(id)
            id = subject.id
            text = subject.summary if isinstance(subject, Proposal) else headline(subject.title or subject.text, 200)
            if isinstance(subject, Proposal):
                decision = self._decide_proposal(action, subject, context, seen)
            else:
                decision = self._decide_record(action, subject, context, seen)
        except Refused as error:
            decision = Decision(outcome="failed", error=str(error), unseen=isinstance(error, decide.Unseen))
        return replace(decision, id=id, text=text)

    def _take_back_batch(self, batch: str) -> Decision:
        done = decide.reconsider_batch(self._space, self._owner, batch)
        change = done.change.id if done.change else ""
        return Decision(id=batch, text=counted(done.result, "decision"), outcome="undone", change=change)

    def _decide_proposal(self, action: Action, proposal: Proposal, context: ChangeContext, seen: Seen) -> Decision:
        if action == "accept":
            return self._accept(proposal, context, seen)
        if action == "reject":
            decide.reject(self._space, self._owner, proposal.id, context.reason, seen, context.batch)
            return Decision(outcome="rejected")
        if action == "undo":
            reconsidered = decide.reconsider(self._space, self._owner, proposal.id)
            return Decision(outcome="waiting", change=reconsidered.change)
        fitting = "reject" if action == "retract" else "accept"
        raise Refused(f"{proposal.id} is a proposal. Use `erstwhile review {fitting} {proposal.id}`.")

    def _decide_record(self, action: Action, record: Record, context: ChangeContext, seen: Seen) -> Decision:
        if action in ("accept", "approve"):
            return self._approve(record, context, seen)
        if action == "retract":
            return self._retract(record, context)
        if action == "undo":
            return self._take_back(record, context)
        raise Refused(
            f"{record.id} is a record, and in the memory already. `erstwhile review retract {record.id}` takes it out."
        )

    def _accept(self, proposal: Proposal, context: ChangeContext, seen: Seen) -> Decision:
        committed = decide.accept(self._space, self._owner, proposal.id, context.reason, seen, context.batch)
        with self._space.view() as view:
            accepted = decide.proposal_named(view, proposal.id)
        is_diff_new = accepted.alters != proposal.alters and not seen.fingerprint
        return Decision(
            outcome="accepted",
            change=committed.result.change,
            memories=committed.result.done.memories,
            revisions=committed.result.done.revisions,
            source=committed.result.done.source,
            diff=accepted.diff if is_diff_new else (),
            entries=committed.entries,
        )

    def _approve(self, record: Record, context: ChangeContext, seen: Seen) -> Decision:
        def plan(draft: Draft) -> None:
            if seen.fingerprint and seen.fingerprint != _effects_of_approval(draft, record).fingerprint:
                raise decide.Unseen(f"{record.id} has changed since it was shown. Read it again, then approve it.")
            approve(draft, Approve(ids=[record.id]))

        change = commit(self._space, replace(context, verb="approve"), plan).change
        if change is None:
            return Decision(outcome="unchanged")
        return Decision(outcome="approved", change=change.id)

    def _retract(self, record: Record, context: ChangeContext) -> Decision:
        steps = plans.revising([{"id": record.citation, "action": "retract"}])
        change = commit(self._space, context, lambda draft: plans.run(draft, steps)).change
        if change is None:
            return Decision(outcome="unchanged")
        return Decision(outcome="retracted", change=change.id)

    def _take_back(self, record: Record, context: ChangeContext) -> Decision:
        """Take back a record's approval, or its retraction if it is retracted."""
        verb = "retract" if record.status == "retracted" else "approve"
        with self._space.view() as view:
            decided = _last_change(view, record, verb)
            proposal = view.tables.proposals.find(decided.id)
        if proposal:
            raise Refused(f"A proposal did that to {record.id}. Use `erstwhile review undo {proposal.id}`.")
        change = commit(self._space, context, partial(undo, id=decided.id)).change
        return Decision(outcome="restored" if verb == "retract" else "unapproved", change=change.id if change else "")

    def _change_judges(
        self, verb: str, names: list[str], reason: str, plan: Callable[[Draft, list[str]], ReplyRecord]
    ) -> JudgesChanged:
        request = validate_request(_Request, {"names": names, "reason": reason})
        refuse_secrets({"name": request.names})
        context = ChangeContext(self._owner, verb, reason=request.reason)
        committed = commit(self._space, context, lambda draft: plan(draft, request.names))
        return JudgesChanged(change=committed.change.id if committed.change else "", result=committed.result)


def _meant(view: View, action: Action, id: str) -> list[str]:
    """Return what an id stands for in a decision. A split proposal stands for the parts to which that applies."""
    proposal = view.tables.proposals.find(id)
    if proposal is None or proposal.state != "split":
        return [id]
    parts = view.tables.proposals.parts_of(proposal.id)
    if action == "undo":
        return [part.id for part in reversed(parts) if not part.is_waiting(view.now)] or [id]
    return [part.id for part in parts if part.is_waiting(view.now)] or [id]


def _unsplit(view: View, id: str) -> tuple[Proposal, Part] | None:
    """Return the part with this id and its proposal, if that still waits as a whole."""
    whole = view.tables.proposals.find(whole_id(id)) if whole_id(id) != id else None
    if whole is None or not whole.is_waiting(view.now):
        return None
    return next(((whole, part) for part in parts_of(whole) if part.id == id), None)


def _subject(view: View, reference: str) -> Subject:
    """Find the proposal or the record that an id, a citation or a name means."""
    id, rev = parse_citation(reference) or ("", None)
    if id:
        proposal = view.tables.proposals.find(id)
        if proposal:
            return proposal
        whole = view.tables.proposals.find(whole_id(id))
        if whole:
            raise _no_part(view, whole, id)
        if view.ledger.change(id=id):
            raise Refused(f"{id} is a change. `erstwhile resolve` judges one, and `erstwhile undo` takes it back.")
    try:
        record = view.named(reference)
    except NotFound:
        raise NotFound(
            f'No proposal or record has the id "{headline(reference)}". `erstwhile review list` shows what waits.'
        ) from None
    if rev not in (None, record.rev):
        raise Refused(f"{reference} has moved on to {record.citation}. Read that first.")
    return merges.root(view, record.id)


def _no_part(view: View, whole: Proposal, id: str) -> Refused:
    """Return the refusal of a part that isn't stored by itself."""
    if _unsplit(view, id):
        return Refused(f"{id} is part of a proposal that still waits. Accept or reject it.")
    if whole.state == "split" or whole.is_waiting(view.now):
        return NotFound(
            f"Proposal {whole.id} has no part {id}. `erstwhile review list` shows its parts, "
            "and a memory that rests on another is decided with that one."
        )
    return Refused(f"Proposal {whole.id} no longer waits. `erstwhile review undo {whole.id}` puts all of it back.")


def _queued(view: View, subject: Subject) -> Queued:
    if isinstance(subject, Proposal):
        return _queued_proposal(view, subject)
    hit = replace(ShortHit.of(view, subject), by=judge_of(view, subject.author))
    return QueuedRecord(hit=hit, kind=subject.kind)


def _queued_proposal(view: View, proposal: Proposal) -> QueuedProposal:
    hit = ProposalHit.of(view, proposal)
    decided_at = "" if proposal.decided_at is None else when(proposal.decided_at)
    if not proposal.is_waiting(view.now):
        return QueuedProposal(hit=hit, decided_at=decided_at)
    if _is_untrusted(view, proposal):
        hit = replace(hit, labels=("untrusted",))
    stale = decide.moved_pin(view, proposal)
    parts = [ProposalPart(part.id, summary_of(view, part.steps, [])) for part in parts_of(proposal)]
    return QueuedProposal(hit=hit, stale=stale, expires=when(proposal.expires), decided_at=decided_at, parts=parts)


def _is_untrusted(view: View, subject: Subject) -> bool:
    """Tell whether a subject rests on outside text. What a proposal concerns may have come to while it waited."""
    if isinstance(subject, Record):
        return is_untrusted(view, subject)
    concerned = filter(None, map(view.find, subject.pins))
    return subject.untrusted or any(is_untrusted(view, record) for record in concerned)


def _needs_planning(view: View, proposal: Proposal) -> bool:
    """Tell whether a proposal waits, and the memory has changed since it was made."""
    latest = view.ledger.change(position=view.position)
    return proposal.is_waiting(view.now) and latest is not None and latest.at > proposal.at


def _stored_diff(view: View, proposal: Proposal, *, stale: str = "") -> Diff:
    queued = _queued_proposal(view, proposal)
    if stale:
        queued = replace(queued, stale=stale)
    seen = fingerprint(proposal.pins, proposal.alters)
    return Diff(subject=queued, channel=proposal.channel, diff=proposal.diff, seen=seen)


def _preload(view: View, ids: list[str]) -> None:
    """Read together what the hits of those that are records need."""
    records = list(view.find_all(ids))
    preload_state(view, records)
    preload_pairs(view, records)


def _diff_of(draft: Draft, id: str, *, keep: bool) -> Diff:
    """Return the diff of a proposal, a part or a record. Keeping a part's changed diff splits its proposal."""
    unsplit = _unsplit(draft.before, id)
    if unsplit is None:
        return _planned_diff(draft, _subject(draft.before, id), keep=keep)
    whole, part = unsplit
    diff = _planned_diff(draft, decide.as_proposal(draft, whole, part), keep=False)
    if not (keep and diff.changed):
        return diff
    decide.split(draft, whole)
    return _planned_diff(draft, decide.proposal_named(draft.before, id), keep=True)


def _planned_diff(draft: Draft, subject: Subject, *, keep: bool) -> Diff:
    """Return the diff as of now. With `keep`, a proposal that has come to alter something else stores it."""
    view = draft.before
    if isinstance(subject, Record):
        return _approval_diff(draft, subject)
    if not subject.is_waiting(view.now):
        return _stored_diff(view, subject)
    replanned = decide.replan(draft, subject)
    if replanned.found is None:
        return _stored_diff(view, subject, stale=replanned.stale)
    current = decide.with_effects(view, subject, replanned.found)
    is_changed = current.alters != subject.alters
    if keep and is_changed:
        view.tables.proposals.update(current)
    return replace(_stored_diff(view, current), seen=replanned.found.fingerprint, changed=is_changed)


def _approval_diff(draft: Draft, record: Record) -> Diff:
    """Return what approving a record would do, credited to the change that wrote its present version."""
    view = draft.before
    approval = _effects_of_approval(draft, record)
    change = view.ledger.change(position=record.since)
    assert change is not None
    hit = replace(ShortHit.of(view, record), by=judge_of(view, change.actor), at=when(change.at))
    return Diff(
        subject=QueuedRecord(hit=hit, kind=record.kind),
        channel=change.channel,
        unverified_model=change.model,
        reason=change.reason,
        certainty=change.certainty,
        diff=approval.diff,
        seen=approval.fingerprint,
    )


def _effects_of_approval(draft: Draft, record: Record) -> Effects:
    return effects(draft, [Step("approve", {"ids": [record.id]})])


def _last_change(view: View, record: Record, verb: str) -> Change:
    for version in reversed(view.ledger.versions(Record, view.position, id=record.id)):
        change = view.ledger.change(position=version.since)
        if change and change.verb == verb:
            return change
    raise Refused(f"{view.label(record)} has no decision to take back. `erstwhile log {record.id}` lists its changes.")
