"""Takes a request down the change path under its author's mode: it commits, is proposed, or some of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from erstwhile.model.errors import Refused
from erstwhile.model.records import Proposal, Step
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import parse
from erstwhile.recall.space import Space
from erstwhile.recall.state.labels import disputes, labels
from erstwhile.recall.state.pairs import note_unpaired
from erstwhile.recall.view import View
from erstwhile.writing import journal, plans
from erstwhile.writing.commit import ChangeContext, Committed, commit, one_line
from erstwhile.writing.draft import Draft
from erstwhile.writing.policy import as_given
from erstwhile.writing.proposals import verdicts
from erstwhile.writing.proposals.propose import effects, propose
from erstwhile.writing.replies import RevisionMade, StoredMemory, VerdictGiven, WriteReply

_ITEM_MODELS: dict[str, type[BaseModel]] = {
    "remember": writes.NewMemory,
    "revise": writes.Revision,
    "resolve": writes.Verdict,
}
_WAITS = "It waits for the owner, who reviews it with `erstwhile review`. Tell the user if it matters now."
_STORED = (
    "The memory is stored. What it would end or change of the owner's waits for them, in `erstwhile review`. "
    "Tell the user if it matters now."
)
_HELD_ALREADY = "The memory holds this already."


@dataclass(frozen=True, slots=True)
class Taken:
    """What some steps did."""

    outcome: str = ""  # "proposed", where they wait for the owner
    created: tuple[str, ...] = ()


Take = Callable[[Sequence[Step]], Taken]


def submit(
    space: Space, context: ChangeContext, tool: str, request: BaseModel, prepared: plans.Plan | None = None
) -> Committed[WriteReply]:
    """Commit a tool's request. `prepared` is the tool's plan, with some of its work done outside the lock."""
    return commit(space, context, lambda draft: plan_request(draft, context, tool, request, prepared))


def plan_request(
    draft: Draft, context: ChangeContext, tool: str, request: BaseModel, prepared: plans.Plan | None = None
) -> WriteReply:
    """Plan a tool's request, and propose whatever of it must wait for the owner."""
    if context.binding_mode == "inbox":
        return _propose_whole(draft, context, tool, request)
    if context.binding_mode == "journal" and isinstance(request, writes.Remember):
        return _with_change(draft, journal.append(draft, request))
    _, plan = plans.PLANS[tool]
    reply = (prepared or plan)(draft, request)
    reply = reply.updated_by(_propose_held(draft, context, tool))
    return _with_change(draft, with_labels(draft.view, reply))


def submit_steps(
    space: Space, context: ChangeContext, plan: Callable[[Draft, Take], Sequence[VerdictGiven]]
) -> Committed[WriteReply]:
    """Commit verdicts whose steps are made up on the way. `take` plans some, or holds them, and says what they did."""

    def plan_verdicts(draft: Draft) -> WriteReply:
        if context.binding_mode == "inbox":
            given = plan(draft, lambda steps: hold_steps(draft, steps))
            proposal = _propose(draft, context, draft.take_held())
            held = WriteReply(proposal=proposal.id, note=_WAITS) if proposal else WriteReply()
        else:
            given = plan(draft, lambda steps: _take_steps(draft, steps))
            held = _propose_held(draft, context, "resolve")
        return _with_change(draft, replace(held, verdicts=tuple(given)))

    return commit(space, context, plan_verdicts)


def with_labels(view: View, reply: WriteReply) -> WriteReply:
    """Add the labels of the reply's records. They come last, since a proposal that came with the change adds one."""
    note_unpaired(view, [memory.id for memory in reply.memories if memory.outcome == "created"])
    memories = []
    for memory in reply.memories:
        record = view.record(memory.id)
        shown = tuple(label for label in labels(view, record) if label != "unreviewed")
        rivals = tuple(rival.id for rival in disputes(view, record))
        memories.append(replace(memory, labels=shown, disputed_by=rivals))
    revisions = []
    for revision in reply.revisions:
        revised = view.find(revision.id)
        revisions.append(replace(revision, labels=tuple(labels(view, revised))) if revised else revision)
    return replace(reply, memories=tuple(memories), revisions=tuple(revisions))


def _with_change(draft: Draft, reply: WriteReply) -> WriteReply:
    return replace(reply, change=draft.change_id) if draft.operations else reply


def hold_steps(draft: Draft, steps: Sequence[Step]) -> Taken:
    """Keep steps for the proposal that the change ends with."""
    effects(draft, steps)  # so that a step that can't be taken is refused where it is given
    draft.held += steps
    return Taken("proposed")


def _take_steps(draft: Draft, steps: Sequence[Step]) -> Taken:
    held_before = len(draft.held)
    created = []
    for step in steps:
        if step.tool == "settle" and len(draft.held) > held_before:  # a verdict waits with its change
            draft.held.append(step)
        else:
            created += [memory.id for memory in plans.run(draft, [step]).memories]
    outcome = "proposed" if len(draft.held) > held_before else ""
    return Taken(outcome, tuple(created))


def _propose_held(draft: Draft, context: ChangeContext, tool: str) -> WriteReply:
    """Propose the steps that the plan held back. What an agent says of its own commits even if they are refused."""
    steps = _join_revisions(draft.take_held())
    try:
        proposal = _propose(draft, context, steps)
    except Refused as error:
        if tool != "remember" and any(step.tool != "approve" for step in steps):
            raise
        return WriteReply(note=f"The owner's record stays as it is. {one_line(error)}.")
    if proposal is None:
        return WriteReply()
    return WriteReply(proposal=proposal.id, note=_STORED if tool == "remember" else _WAITS)


def _propose(draft: Draft, context: ChangeContext, steps: list[Step]) -> Proposal | None:
    if not steps:
        return None
    proposal = propose(draft, context, steps)
    if proposal:
        verdicts.attach(draft, proposal)
    return proposal


def _join_revisions(steps: list[Step]) -> list[Step]:
    """Return the steps with all revisions in one, which comes first."""
    revisions = [item for step in steps if step.tool == "revise" for item in step.arguments["revisions"]]
    others = [step for step in steps if step.tool != "revise"]
    if not revisions:
        return others
    return [Step("revise", {"revisions": revisions}), *others]


def _propose_whole(draft: Draft, context: ChangeContext, tool: str, request: BaseModel) -> WriteReply:
    """Make one proposal of the whole request, as inbox mode does."""
    items: list[dict[str, Any]] = []
    if tool in _ITEM_MODELS:
        items = _items_as_given(draft, tool, request)
        arguments: dict[str, Any] = {plans.ITEMS[tool]: items}
    else:
        left_out = {"space", "reason", "certainty", "model", plans.ITEMS.get(tool, "")}
        arguments = request.model_dump(mode="json", exclude_unset=True, exclude=left_out)
    proposal = propose(draft, context, [Step(tool, arguments)])
    if proposal is None:
        return WriteReply(note=_HELD_ALREADY)
    reply = WriteReply(proposal=proposal.id, note=_WAITS)
    if tool == "remember":
        projects = (item.get("project") or draft.project for item in items)
        memories = (StoredMemory(id=proposal.id, outcome="proposed", project=project) for project in projects)
        return replace(reply, memories=tuple(memories))
    if tool == "revise":
        return replace(reply, revisions=tuple(RevisionMade(item["id"], item["action"], "proposed") for item in items))
    return replace(reply, verdicts=tuple(VerdictGiven(item["id"], "", "proposed") for item in items))


def _items_as_given(draft: Draft, tool: str, request: BaseModel) -> list[dict[str, Any]]:
    """Return the request's items, checked, in the form that a proposal stores."""
    name = plans.ITEMS[tool]
    given: Sequence[Any] = getattr(request, name)
    try:
        return [as_given(parse(_ITEM_MODELS[tool], item)) for item in given]
    except Refused:
        effects(draft, [Step(tool, {name: given})])  # names every problem, each with its place
        raise
