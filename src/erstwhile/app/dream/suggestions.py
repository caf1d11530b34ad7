"""Decides what becomes of a job's suggestions: a proposal, a change, or only a line in the report."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from erstwhile.app.dream.jobs import Spent, Suggestion, author
from erstwhile.app.dream.state import read_json, write_private
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.records import GLOBAL, Mark, Step
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub
from erstwhile.recall.space import Space
from erstwhile.writing import plans, policy
from erstwhile.writing.commit import ChangeContext, commit
from erstwhile.writing.draft import Draft
from erstwhile.writing.proposals.propose import effects, keys_of, propose

Manner = Literal["inbox", "direct", "rehearse", "replay"]

_APPLIED = "dreamt"


@dataclass(frozen=True, slots=True)
class Kept:
    """What became of a suggestion."""

    steps: Sequence[Step]  # those that could be taken
    turned_down: int = 0  # steps that the owner rejected or undid before
    refused: int = 0  # steps that break a rule
    outcome: Literal["", "recorded", "proposed", "applied"] = ""
    proposal: str = ""
    change: str = ""


@dataclass(frozen=True, slots=True)
class Keeper:
    """Proposes or applies suggestions in a space."""

    space: Space
    owed: Path  # what must still be recorded about the latest direct change, should the run be killed
    batch: str

    def admit(self, job: str) -> None:
        """Refuse a job that the space's policy doesn't allow to write."""
        with self.space.database.reading() as connection:
            policy.admit_author(Draft(self.space.latest(connection), author(job), GLOBAL))

    def keep(self, job: str, suggestion: Suggestion, manner: Manner, model: str = "") -> Kept:
        """Propose, apply or only record a suggestion, as `manner` says."""
        if manner == "replay":  # today's ledger can't tell whether a step fitted the past
            return Kept(suggestion.steps, outcome="recorded" if suggestion.steps else "")
        reason = headline(scrub(suggestion.reason).text, limits.NAME_CHARS)
        # The commit itself is direct in any manner, since the marks of what was read never wait for the owner.
        context = ChangeContext(author(job), job, suggestion.project, reason, batch=self.batch, model=model)

        def plan(draft: Draft) -> Kept:
            wanted = [step for step in suggestion.steps if not _was_turned_down(draft, step)]
            steps = _takeable(draft, wanted)
            kept = Kept(steps, turned_down=len(suggestion.steps) - len(wanted), refused=len(wanted) - len(steps))
            if manner == "rehearse":
                return replace(kept, outcome="recorded") if steps and effects(draft, steps).diff else kept
            to_propose = steps
            if manner == "direct" and not suggestion.is_guess:
                plans.run(draft, steps)
                to_propose = draft.held
            draft.held = []
            proposal = _propose(draft, context, to_propose)
            if proposal:
                kept = replace(kept, outcome="proposed", proposal=proposal)
            if not draft.operations:
                plans.run(draft, suggestion.done)
                return kept
            self._owe(job, draft.change_id, steps, suggestion.done)
            return replace(kept, outcome="applied", change=draft.change_id)

        kept = commit(self.space, context, plan).result
        if kept.change:
            self.settle_up()
        return kept

    def _owe(self, job: str, change: str, steps: Sequence[Step], done: Sequence[Step]) -> None:
        applied = [_fingerprint(step) for step in steps if step.tool == "revise"]
        owed = {"job": job, "change": change, "applied": applied, "done": [asdict(step) for step in done]}
        write_private(self.owed, json.dumps(owed))

    def settle_up(self) -> None:
        """Record the marks that are owed for the latest direct change.

        They are a change of their own: undone with the work, they would have the next run do it again.
        """
        owed = read_json(self.owed)
        if not owed:
            return

        def plan(draft: Draft) -> None:
            if draft.view.ledger.change(id=owed["change"]):
                for name in owed["applied"]:
                    draft.add(Mark(kind=_APPLIED, name=name, value={}))
                plans.run(draft, [Step(**step) for step in owed["done"]])

        with suppress(Refused):  # as when the job is no longer an approved judge, which must not stop every later run
            commit(self.space, ChangeContext(author(owed["job"]), "settle"), plan)
        self.owed.unlink(missing_ok=True)


def _fingerprint(step: Step) -> str:
    revisions = [(item["id"], item["action"], item.get("others")) for item in step.arguments["revisions"]]
    return digest(json.dumps(revisions))


def _was_turned_down(draft: Draft, step: Step) -> bool:
    """Tell whether a step was rejected, or was applied once and is called for again, so was taken back."""
    view = draft.view
    if step.tool == "revise" and view.ledger.rows(Mark, view.position, kind=_APPLIED, name=_fingerprint(step)):
        return True
    table = view.tables.proposals
    return any(old.state == "rejected" for key in keys_of(draft, step) for old in table.with_key(key))


def _takeable(draft: Draft, steps: list[Step]) -> list[Step]:
    """Return the steps without those that break a rule, so that one bad item doesn't cost a source its others."""
    if not steps or _can_take(draft, steps):
        return steps
    sound: list[Step] = []
    for step in steps:
        if _can_take(draft, [*sound, step]):
            sound.append(step)
    return sound


def _can_take(draft: Draft, steps: Sequence[Step]) -> bool:
    try:
        effects(draft, steps)
    except Refused:
        return False
    return True


def _propose(draft: Draft, context: ChangeContext, steps: Sequence[Step]) -> str:
    """Put steps into the inbox, and return the proposal's id if it is a new one."""
    if not steps:
        return ""
    table = draft.view.tables.proposals
    waiting = table.count_waiting(draft.now)
    # Half is kept for agents, whose writes would otherwise be refused for suggestions that nobody asked for.
    room = limits.PROPOSALS // 2
    if waiting.get(context.author.actor, 0) >= limits.PROPOSALS_OF_ONE or sum(waiting.values()) >= room:
        raise Spent("the inbox is full")
    proposal = propose(draft, replace(context, mode="inbox"), steps)
    if proposal is None or table.count_waiting(draft.now) == waiting:
        return ""
    return proposal.id
