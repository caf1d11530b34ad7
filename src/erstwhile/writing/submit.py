"""Takes a request down the change path under its author's mode: it commits, is proposed, or some of each.

Journal mode: an agent only appends short entries of its own, which expire into the archive.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.records import Proposal, Record, Step
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import parse
from erstwhile.model.requests.writes import NewMemory, Remember
from erstwhile.model.time.dates import DAY, HOUR, day
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection
from erstwhile.writing import plans
from erstwhile.writing.commit import ChangeContext, Committed, commit, each, one_line
from erstwhile.writing.draft import Draft
from erstwhile.writing.policy import as_given
from erstwhile.writing.proposals import verdicts
from erstwhile.writing.proposals.propose import effects, propose
from erstwhile.writing.remember import labelled, remember

_TAKES = ("text", "title", "tags", "project", "evidence", "kind", "type")


def append(draft: Draft, request: Remember) -> Reply:
    ledger, actor = draft.view.ledger, draft.author.actor
    recent = ledger.changes(after=ledger.position_at(draft.now - HOUR), actor=actor)
    written = draft.view.records(type="journal", since=[change.position for change in recent])
    if len(written) + len(request.memories) > limits.JOURNAL_ENTRIES_AN_HOUR:
        raise Refused(
            f"A journal takes at most {limits.JOURNAL_ENTRIES_AN_HOUR} entries an hour. Nothing was changed; "
            "write fewer, fuller entries, or try later."
        )
    return {"memories": each("memories", request.memories, NewMemory, lambda item, _: _entry(draft, item))}


def _entry(draft: Draft, item: NewMemory) -> Reply:
    if extra := ", ".join(sorted(set(item.model_dump(exclude_defaults=True)) - set(_TAKES))):
        raise Refused(f"In journal mode a memory is an entry in your journal, which has no {extra}. Say it in `text`.")
    if len(item.text) > limits.JOURNAL_CHARS:
        raise Refused(f"A journal entry has at most {limits.JOURNAL_CHARS:,} characters. Shorten it.")
    expires = day(draft.now + limits.JOURNAL_DAYS * DAY)
    entry = item.model_copy(update={"kind": "note", "type": "journal", "fields": {"expires": expires}})
    record = draft.view.record(remember(draft, entry).id)
    return {
        "id": record.id,
        "citation": record.citation,
        "outcome": "created",
        "project": record.project,
        "note": f"A journal entry, kept in view until {expires}.",
    }


def expired(view: View) -> list[Record]:
    """One that the owner approved or pinned stays."""
    entries = view.ledger.selected(view.position, Selection(types=["journal"]), limit=2**31)
    due = (entry for entry in entries if str(entry.fields.get("expires", "9")) <= day(view.now))
    return [entry for entry in due if entry.authority == "agent" and not entry.pinned]


def expire(draft: Draft) -> None:
    for entry in expired(draft.view):
        draft.amend(entry, replace(entry, status="archived"))


_ITEM: dict[str, type[BaseModel]] = {"remember": writes.NewMemory, "revise": writes.Revision, "resolve": writes.Verdict}
Take = Callable[[Sequence[Step]], Reply]

_WAITS = "It waits for the owner, who reviews it with `erstwhile review`. Tell the user if it matters now."
_STORED = (
    "The memory is stored. What it would end or change of the owner's waits for them, in `erstwhile review`. "
    "Tell the user if it matters now."
)


def submit(
    space: Space,
    intent: ChangeContext,
    tool: str,
    request: BaseModel,
    prepared: Callable[[Draft, Any], Reply] | None = None,
) -> Committed[Reply]:
    """The result is the tool's reply. `prepared` is the tool's plan with some of its work done outside the lock."""

    def plan(draft: Draft) -> Reply:
        mode = intent.mode if intent.author.authority == "agent" else "direct"
        if mode == "inbox":
            return _all_proposed(draft, intent, tool, request)
        if mode == "journal" and isinstance(request, writes.Remember):
            return append(draft, request)
        reply = (prepared or plans.PLANS[tool][1])(draft, request)
        return labelled(draft.view, reply | _held(draft, intent, tool))

    return _answered(commit(space, intent, plan))


def submit_steps(space: Space, intent: ChangeContext, plan: Callable[[Draft, Take], Reply]) -> Committed[Reply]:
    """For a writer that makes up its steps as it goes. `take` plans some, or holds them, and says what they did."""
    is_held = intent.author.authority == "agent" and intent.mode == "inbox"

    def planned(draft: Draft) -> Reply:
        def take(steps: Sequence[Step]) -> Reply:
            if is_held:
                effects(draft, steps)  # so that a step that can't be taken is refused where it is given
                draft.held += steps
                return {"outcome": "proposed"}
            held, made = len(draft.held), []
            for step in steps:
                if step.tool == "settle" and len(draft.held) > held:  # a verdict waits with its change
                    draft.held.append(step)
                else:
                    made += [memory["id"] for memory in plans.run(draft, [step]).get("memories", ())]
            return without_empty(outcome=len(draft.held) > held and "proposed", created=made)

        reply = plan(draft, take)
        if not is_held:
            return reply | _held(draft, intent, "resolve")
        steps, draft.held = draft.held, []
        proposal = _proposed(draft, intent, steps)
        return reply | without_empty(proposal=proposal and proposal.id, note=proposal and _WAITS)

    return _answered(commit(space, intent, planned))


def _answered(done: Committed[Reply]) -> Committed[Reply]:
    return Committed(done.change, without_empty(change=done.change and done.change.id) | done.result, done.entries)


def _held(draft: Draft, intent: ChangeContext, tool: str) -> Reply:
    """What an agent says of its own commits even if what comes with it can't be proposed."""
    steps, draft.held = _joined(draft.held), []
    try:
        proposal = _proposed(draft, intent, steps)
    except Refused as error:
        if tool != "remember" and any(step.tool != "approve" for step in steps):
            raise
        return {"note": f"The owner's record stays as it is. {one_line(error)}."}
    return {"proposal": proposal.id, "note": _STORED if tool == "remember" else _WAITS} if proposal else {}


def _proposed(draft: Draft, intent: ChangeContext, steps: list[Step]) -> Proposal | None:
    if proposal := propose(draft, intent, steps) if steps else None:
        verdicts.attach(draft, proposal)
    return proposal


def _joined(steps: list[Step]) -> list[Step]:
    revisions = [item for step in steps if step.tool == "revise" for item in step.arguments["revisions"]]
    return [Step("revise", {"revisions": revisions})] * bool(revisions) + [s for s in steps if s.tool != "revise"]


def _all_proposed(draft: Draft, intent: ChangeContext, tool: str, request: BaseModel) -> Reply:
    arguments = request.model_dump(
        mode="json", exclude_unset=True, exclude={"space", "reason", "certainty", "model", plans.ITEMS.get(tool, "")}
    )
    if tool not in _ITEM:
        proposal = propose(draft, intent, [Step(tool, arguments)])
        return {"proposal": proposal.id, "note": _WAITS} if proposal else {"note": "The memory holds this already."}
    name = plans.ITEMS[tool]
    given: Sequence[Any] = getattr(request, name)
    try:
        items = [as_given(parse(_ITEM[tool], item)) for item in given]
    except Refused:
        effects(draft, [Step(tool, {name: given})])  # names every problem, each with its place
        raise
    if not (proposal := propose(draft, intent, [Step(tool, {name: items})])):
        return {"note": "The memory holds this already."}
    listed = [
        without_empty(id=item.get("id", proposal.id), action=item.get("action"), outcome="proposed") for item in items
    ]
    if tool == "remember":
        listed = [
            one | {"project": item.get("project") or draft.project} for one, item in zip(listed, items, strict=True)
        ]
    return {name: listed, "proposal": proposal.id, "note": _WAITS}
