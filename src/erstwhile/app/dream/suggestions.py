"""Decides what becomes of a job's suggestions: a proposal, a change, or only a line in the report.

How often the owner accepts what each job proposes.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from erstwhile.app.dream.jobs import JOBS, Spent, Suggestion
from erstwhile.app.dream.state import read_json, write_private
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.records import GLOBAL, Author, Mark, Step
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.writing import plans, policy
from erstwhile.writing.commit import ChangeContext, commit
from erstwhile.writing.draft import Draft
from erstwhile.writing.proposals.propose import effects, keys_of, propose

Manner = Literal["inbox", "direct", "rehearse", "replay"]

_APPLIED = "dreamt"


def author(job: str) -> Author:
    return Author(f"dream/{job}", "dream", "agent")


@dataclass(frozen=True, slots=True)
class Keeper:
    space: Space
    owed: Path  # what must still be recorded about the latest direct change, should the run be killed
    batch: str

    def admit(self, job: str) -> None:
        with self.space.database.reading() as connection:
            policy.admit_author(Draft(self.space.latest(connection), author(job), GLOBAL))

    def keep(self, job: str, suggestion: Suggestion, manner: Manner, model: str = "") -> Reply:
        """Its `outcome` if it had one, what it made, and how many steps were `turned_down` or `refused`."""
        if manner == "replay":  # today's ledger can't tell whether a step fitted the past
            return _told(suggestion, suggestion.steps, suggestion.steps) | _recorded(bool(suggestion.steps))
        reason = headline(scrub(suggestion.reason).text, limits.NAME_CHARS)
        # The commit itself is direct in any manner, since the marks of what was read never wait for the owner.
        intent = ChangeContext(author(job), job, suggestion.project, reason, batch=self.batch, model=model)

        def plan(draft: Draft) -> Reply:
            wanted = [step for step in suggestion.steps if not _was_turned_down(draft, step)]
            steps = _takeable(draft, wanted)
            reply = _told(suggestion, wanted, steps)
            if manner == "rehearse":
                return reply | _recorded(bool(steps and effects(draft, steps).diff))
            if manner == "direct":
                plans.run(draft, steps)
            held, draft.held = draft.held if manner == "direct" else steps, []
            reply |= _proposed(draft, intent, held)
            if not draft.operations:
                plans.run(draft, suggestion.done)
                return reply
            self._owe(job, draft.change_id, steps, suggestion.done)
            return reply | {"outcome": "applied", "change": draft.change_id}

        reply = commit(self.space, intent, plan).result
        if "change" in reply:
            self.settle_up()
        return reply

    def _owe(self, job: str, change: str, steps: Sequence[Step], done: Sequence[Step]) -> None:
        applied = [_fingerprint(step) for step in steps if step.tool == "revise"]
        owed = {"job": job, "change": change, "applied": applied, "done": [asdict(step) for step in done]}
        write_private(self.owed, json.dumps(owed))

    def settle_up(self) -> None:
        """These marks are a change of their own: undone with the work, they would have the next run do it again."""
        if not (owed := read_json(self.owed)):
            return

        def plan(draft: Draft) -> None:
            if draft.view.ledger.change(id=owed["change"]):
                for name in owed["applied"]:
                    draft.add(Mark(kind=_APPLIED, name=name, value={}))
                plans.run(draft, [Step(**step) for step in owed["done"]])

        with suppress(Refused):  # as when the job is no longer an approved judge, which must not stop every later run
            commit(self.space, ChangeContext(author(owed["job"]), "settle"), plan)
        self.owed.unlink(missing_ok=True)


def _told(suggestion: Suggestion, wanted: Sequence[Step], steps: Sequence[Step]) -> Reply:
    left_out = {"turned_down": len(suggestion.steps) - len(wanted), "refused": len(wanted) - len(steps)}
    return left_out | {"steps": [asdict(step) for step in steps]}


def _recorded(would_change: bool) -> Reply:
    return without_empty(outcome=would_change and "recorded")


def _fingerprint(step: Step) -> str:
    return digest(
        json.dumps([(item["id"], item["action"], item.get("others")) for item in step.arguments["revisions"]])
    )


def _was_turned_down(draft: Draft, step: Step) -> bool:
    """It was rejected, or it was applied once and is called for again, so someone took it back."""
    view = draft.view
    if step.tool == "revise" and view.ledger.rows(Mark, view.position, kind=_APPLIED, name=_fingerprint(step)):
        return True
    table = view.tables.proposals
    return any(old.state == "rejected" for key in keys_of(draft, step) for old in table.with_key(key))


def _takeable(draft: Draft, steps: list[Step]) -> list[Step]:
    """Without those that break a rule, so that one bad item doesn't cost a source its others."""
    if not steps or _can_take(draft, steps):
        return steps
    sound: list[Step] = []
    for step in steps:
        sound += [step] * _can_take(draft, [*sound, step])
    return sound


def _can_take(draft: Draft, steps: Sequence[Step]) -> bool:
    try:
        effects(draft, steps)
    except Refused:
        return False
    return True


def _proposed(draft: Draft, intent: ChangeContext, steps: Sequence[Step]) -> Reply:
    if not steps:
        return {}
    table = draft.view.tables.proposals
    waiting = table.count_waiting(draft.now)
    # Half is kept for agents, whose writes would otherwise be refused for suggestions that nobody asked for.
    room = limits.PROPOSALS // 2
    if waiting.get(intent.author.actor, 0) >= limits.PROPOSALS_OF_ONE or sum(waiting.values()) >= room:
        raise Spent("the inbox is full")
    if (proposal := propose(draft, replace(intent, mode="inbox"), steps)) is None:
        return {}
    is_new = table.count_waiting(draft.now) != waiting
    return {"outcome": "proposed", "proposal": proposal.id} if is_new else {}


_LATEST, _ENOUGH, _POOR = 50, 10, 0.3


def acceptance(view: View) -> list[Reply]:
    table = view.tables.proposals
    waiting = table.count_waiting(view.now)

    def of(job: str) -> Reply:
        actor = author(job).actor
        reviewed = table.latest(["accepted", "rejected"], actor=actor, limit=_LATEST)
        accepted = sum(proposal.state == "accepted" for proposal in reviewed)
        counts = {"job": job, "waiting": waiting.get(actor, 0), "reviewed": len(reviewed), "accepted": accepted}
        if not reviewed:
            return counts
        rate = accepted / len(reviewed)
        return counts | {"rate": round(rate, 2)} | without_empty(poor=len(reviewed) >= _ENOUGH and rate < _POOR)

    return [of(job) for job in JOBS]
