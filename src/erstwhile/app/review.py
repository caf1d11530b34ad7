"""The owner's facade for reviewing: proposals, agents' records, and judges. No tool reaches it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from erstwhile.app.session import Session
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Change, Proposal, Record, Step, new_id, parse_citation
from erstwhile.model.replies import REFERENCE, Reply, headline, without_empty
from erstwhile.model.requests import types
from erstwhile.model.requests.validation import Arguments, validate_request
from erstwhile.model.requests.writes import Approve
from erstwhile.recall.hits import proposal_hit, short_hit, when
from erstwhile.recall.log import roster
from erstwhile.recall.state import judges, merges
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View
from erstwhile.writing.commit import ChangeContext, commit, refuse_secrets
from erstwhile.writing.draft import Draft
from erstwhile.writing.proposals import decide
from erstwhile.writing.proposals import decide as judging
from erstwhile.writing.proposals.decide import Seen
from erstwhile.writing.proposals.propose import Effects, effects, fingerprint
from erstwhile.writing.proposals.verdicts import approve
from erstwhile.writing.revise.undo import undo

Queue = Literal["waiting", "decided", "unreviewed"]
Action = Literal["accept", "reject", "undo", "approve"]

_QUEUES: dict[Action, Queue] = {"accept": "waiting", "reject": "waiting", "undo": "decided", "approve": "unreviewed"}


class _Asked(Arguments):
    names: list[Annotated[types.Name, StringConstraints(min_length=1)]] = Field(default_factory=list)
    by: types.Name = ""
    reason: types.Sentence = ""
    limit: types.Limit = 1
    offset: types.Offset = 0


class Reviewing:
    def __init__(self, session: Session, space: str = "") -> None:
        if session.author.authority != "owner":
            raise Refused("Only the owner reviews. Ask the user to run `erstwhile review`.")
        self._owner, self._meaning, self._space = session.author, session.embeddings, session.space(space)

    def listing(self, queue: Queue = "waiting", *, by: str = "", limit: int = 200, offset: int = 0) -> Reply:
        """Proposals that wait, oldest first; those decided or lapsed, or unreviewed records, newest first."""
        asked = validate_request(_Asked, {"by": by, "limit": limit, "offset": offset})
        with self._space.view() as view:
            ids, end = _queued(view, queue, asked.by), offset + limit
            items = [_listed(view, _subject(view, id)) for id in ids[offset:end]]
        return {"records" if queue == "unreviewed" else "proposals": items, "total": len(ids)} | without_empty(
            next_offset=end < len(ids) and end, notice=bool(items) and REFERENCE
        )

    def everything(self, action: Action, *, by: str = "", untrusted: bool = False) -> Reply:
        """The `ids` that an action on all of its queue would take. None is vouched for in bulk if it is untrusted."""
        with self._space.view() as view:
            ids = _queued(view, _QUEUES[action], validate_request(_Asked, {"by": by}).by)
            if action == "undo":
                return {"ids": [id for id in ids if decide.proposal_named(view, id).state != "pending"]}
            checked = [] if untrusted or action == "reject" else ids
            left_out = dict.fromkeys(id for id in checked if _is_tainted(view, _subject(view, id)))
        return {"ids": [id for id in ids if id not in left_out]} | without_empty(left_out=list(left_out))

    def diff(self, id: str) -> Reply:
        """What accepting a proposal, or approving a record, would do now. A later acceptance may do that much."""
        (shown,) = self._planned([id], keep=True)
        return shown

    def diffs(self, ids: Sequence[str]) -> list[Reply]:
        """The diffs for a page that may go unread. They count as shown only to a decision that gives their `seen`.

        Planning needs the write lock, so it is left out where every stored diff is still current.
        """
        with self._space.view() as view:
            subjects = [_subject(view, id) for id in validate_request(_Asked, {"names": list(ids)}).names]
            proposals = [one for one in subjects if isinstance(one, Proposal) and not _needs_planning(view, one)]
            if len(proposals) == len(subjects):
                return [_stored_diff(view, proposal) for proposal in proposals]
        return self._planned(ids, keep=False)

    def _planned(self, ids: Sequence[str], *, keep: bool) -> list[Reply]:
        names = validate_request(_Asked, {"names": list(ids)}).names

        def plan(draft: Draft) -> list[Reply]:
            return [_planned_diff(draft, _subject(draft.before, id), keep=keep) for id in names]

        return commit(self._space, ChangeContext(self._owner, "approve"), plan).result

    def decide(self, action: Action, ids: Sequence[str], *, reason: str = "", seen: str = "") -> Reply:
        """Each stands or falls alone. One that fails has an `error`, and so has the reply.

        `seen` is that of the diff that was shown. A decision is marked `unseen` if it needs a new diff shown first.
        """
        asked = validate_request(_Asked, {"names": list(dict.fromkeys(ids)), "reason": reason})
        refuse_secrets({"reason": asked.reason})
        intent = ChangeContext(self._owner, action, reason=asked.reason, batch=new_id() if len(asked.names) > 1 else "")
        act = {"accept": self._accept, "reject": self._reject, "undo": self._undo, "approve": self._approve}[action]
        with self._space.view() as view:
            proposals = filter(None, map(view.tables.proposals.find, asked.names))
            alterations = frozenset(alteration for proposal in proposals for alteration in proposal.alters)
            shown = Seen(seen, view.position, alterations)
        done = [self._decided(id, partial(act, intent=intent, seen=shown)) for id in asked.names]
        self._meaning.wake()
        failed, warnings = sum("error" in one for one in done), [one.pop("warning", "") for one in done]
        return {"decisions": done} | without_empty(
            batch=any(one["outcome"] == "approved" for one in done) and intent.batch,
            warning=max(warnings, default=""),
            error=failed > 0 and f"Could not {action} {failed:,} of {len(done):,}.",
            notice=bool(done) and REFERENCE,
        )

    def _decided(self, id: str, act: Callable[[Proposal | Record], Reply]) -> Reply:
        about = {"id": id}
        try:
            with self._space.view() as view:
                subject = _subject(view, id)
            text = subject.summary if isinstance(subject, Proposal) else headline(subject.title or subject.text, 200)
            about = {"id": subject.id, "text": text}
            return about | act(subject)
        except decide.Unseen as error:
            return about | {"outcome": "failed", "error": str(error), "unseen": True}
        except Refused as error:
            return about | {"outcome": "failed", "error": str(error)}

    def _accept(self, subject: Proposal | Record, intent: ChangeContext, seen: Seen) -> Reply:
        if isinstance(subject, Record):
            return self._approve(subject, intent, seen)
        done = decide.accept(self._space, self._owner, subject.id, intent.reason, seen)
        ready = not done.entries or self._meaning.embed_now(self._space, done.entries)
        made = {name: done.result.get(name) for name in ("change", "memories", "revisions", "source")}
        with self._space.view() as view:
            accepted = decide.proposal_named(view, subject.id)
        if accepted.alters != subject.alters and not seen.fingerprint:
            made["diff"] = accepted.diff
        return without_empty(outcome="accepted", **made, warning=not ready and self._meaning.warning())

    def _approve(self, subject: Proposal | Record, intent: ChangeContext, seen: Seen) -> Reply:
        if isinstance(subject, Proposal):
            raise Refused(f"{subject.id} is a proposal. Use `erstwhile review accept {subject.id}`.")

        def plan(draft: Draft) -> None:
            if seen.fingerprint and seen.fingerprint != _approving(draft, subject).fingerprint:
                raise decide.Unseen(f"{subject.id} has changed since it was shown. Read it again, then approve it.")
            approve(draft, Approve(ids=[subject.id]))

        done = commit(self._space, replace(intent, verb="approve"), plan)
        return {"outcome": "approved", "change": done.change.id} if done.change else {"outcome": "unchanged"}

    def _reject(self, subject: Proposal | Record, intent: ChangeContext, seen: Seen) -> Reply:
        if isinstance(subject, Record):
            raise Refused(
                f"{subject.id} is a record, and in the memory already. "
                f"`erstwhile revise {subject.id} retract` takes it out."
            )
        decide.reject(self._space, self._owner, subject.id, intent.reason, seen)
        return {"outcome": "rejected"}

    def _undo(self, subject: Proposal | Record, intent: ChangeContext, seen: Seen) -> Reply:
        if isinstance(subject, Proposal):
            return without_empty(
                outcome="waiting", change=decide.reconsider(self._space, self._owner, subject.id).get("change")
            )
        with self._space.view() as view:
            approval = _approval(view, subject)
            if proposal := view.tables.proposals.find(approval.id):
                raise Refused(f"A proposal approved {subject.id}. Use `erstwhile review undo {proposal.id}`.")
        done = commit(self._space, replace(intent, batch=""), partial(undo, id=approval.id))
        return without_empty(outcome="unapproved", change=done.change and done.change.id)

    def judges(self) -> Reply:
        with self._space.view() as view:
            return roster(view)

    def approve_judges(self, names: list[str], *, reason: str = "") -> Reply:
        return self._mark("approve_judge", names, reason, judging.approve)

    def revoke_judges(self, names: list[str], *, reason: str = "") -> Reply:
        return self._mark("revoke_judge", names, reason, judging.revoke)

    def rename_judge(self, old: str, new: str, *, reason: str = "") -> Reply:
        return self._mark("rename_judge", [old, new], reason, lambda draft, names: judging.rename(draft, *names))

    def fold_judges(self, others: list[str], into: str, *, reason: str = "") -> Reply:
        return self._mark("fold_judges", [into, *others], reason, lambda draft, n: judging.fold(draft, n[1:], n[0]))

    def require_approval(self, wanted: bool, *, reason: str = "") -> Reply:
        return self._mark("require_judges", [], reason, lambda draft, _: judging.require(draft, wanted))

    def _mark(self, verb: str, names: list[str], reason: str, plan: Callable[[Draft, list[str]], Reply]) -> Reply:
        asked = validate_request(_Asked, {"names": names, "reason": reason})
        refuse_secrets({"name": asked.names})
        done = commit(
            self._space, ChangeContext(self._owner, verb, reason=asked.reason), lambda d: plan(d, asked.names)
        )
        return without_empty(change=done.change and done.change.id) | done.result


def _queued(view: View, queue: Queue, by: str) -> list[str]:
    actors = judges.names_of(view, by) if by else None
    if queue == "unreviewed":
        return view.tables.activity.unreviewed_records(view.position, actors)
    if queue == "waiting":
        return view.tables.activity.waiting_proposals(view.now, actors)
    return view.tables.activity.decided_proposals(view.now, actors)


def _subject(view: View, reference: str) -> Proposal | Record:
    id, rev = parse_citation(reference) or ("", None)
    if id and (proposal := view.tables.proposals.find(id)):
        return proposal
    if id and view.ledger.change(id=id):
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


def _needs_planning(view: View, proposal: Proposal) -> bool:
    """Whether the proposal waits, and the memory has changed since it was made."""
    latest = view.ledger.change(position=view.position)
    return proposal.is_waiting(view.now) and latest is not None and latest.at > proposal.at


def _heading(view: View, subject: Proposal | Record) -> Reply:
    return _listed(view, subject) | _provenance(view, subject) | {"notice": REFERENCE}


def _stored_diff(view: View, proposal: Proposal) -> Reply:
    return _heading(view, proposal) | {"diff": proposal.diff, "seen": fingerprint(proposal.pins, proposal.alters)}


def _planned_diff(draft: Draft, subject: Proposal | Record, *, keep: bool) -> Reply:
    """The diff as of now. With `keep`, a proposal that has come to alter something else stores it."""
    view = draft.before
    if isinstance(subject, Record):
        approving = _approving(draft, subject)
        return _heading(view, subject) | {"diff": approving.diff, "seen": approving.fingerprint}
    if not subject.is_waiting(view.now):
        return _stored_diff(view, subject)
    now = decide.replan(draft, subject)
    if now.found is None:
        return _stored_diff(view, subject) | {"stale": now.stale}
    current = decide.with_effects(view, subject, now.found)
    is_changed = current.alters != subject.alters
    if keep and is_changed:
        view.tables.proposals.update(current)
    return _stored_diff(view, current) | without_empty(seen=now.found.fingerprint, changed=is_changed)


def _approving(draft: Draft, record: Record) -> Effects:
    return effects(draft, [Step("approve", {"ids": [record.id]})])


def _is_tainted(view: View, subject: Proposal | Record) -> bool:
    """What a proposal concerns may have come to rest on outside text while it waited."""
    if isinstance(subject, Record):
        return is_untrusted(view, subject)
    return subject.untrusted or any(is_untrusted(view, record) for record in filter(None, map(view.find, subject.pins)))


def _listed(view: View, subject: Proposal | Record) -> Reply:
    if isinstance(subject, Record):
        return short_hit(view, subject) | {"kind": subject.kind, "by": judges.judge_of(view, subject.author)}
    waits = subject.is_waiting(view.now)
    return proposal_hit(view, subject) | without_empty(
        labels=["untrusted"] * (waits and _is_tainted(view, subject)),
        stale=waits and decide.moved_pin(view, subject),
        expires=waits and when(subject.expires),
        decided_at=subject.decided_at is not None and when(subject.decided_at),
    )


def _provenance(view: View, subject: Proposal | Record) -> Reply:
    if isinstance(subject, Proposal):
        return {"channel": subject.channel}
    change = view.ledger.change(position=subject.since)
    assert change is not None
    return without_empty(
        by=judges.judge_of(view, change.actor),
        at=when(change.at),
        channel=change.channel,
        unverified_model=change.model,
        reason=change.reason,
        certainty=change.certainty,
    )


def _approval(view: View, record: Record) -> Change:
    for version in reversed(view.ledger.versions(Record, view.position, id=record.id)):
        change = view.ledger.change(position=version.since)
        if change and change.verb == "approve":
            return change
    raise Refused(f"{view.label(record)} has no approval to take back. `erstwhile log {record.id}` lists its changes.")
