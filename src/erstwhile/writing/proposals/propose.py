"""Turns steps into a proposal, by planning them as if they were accepted and then taking that back."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from erstwhile.model import limits
from erstwhile.model.code.stamps import CodeStamp
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, name_key
from erstwhile.model.records import (
    LIFETIME,
    Assertion,
    Link,
    Operation,
    Passage,
    Proposal,
    Record,
    Step,
    parse_citation,
    record_id,
)
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.text.casing import sentence_key
from erstwhile.model.time.dates import day
from erstwhile.recall.state import history
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.state.trust import rests_on_untrusted
from erstwhile.recall.state.verdicts import pin
from erstwhile.recall.view import View
from erstwhile.store.proposals import Proposals
from erstwhile.writing import plans, rules
from erstwhile.writing.commit import ChangeContext, refuse_all
from erstwhile.writing.draft import Draft
from erstwhile.writing.proposals.diff import diff, place_of

# Asking again with only these changed is asking for the same.
_INCIDENTAL = {"evidence", "confidence", "importance", "tags", "about", "type", "kind"}
_BOUNDS = {"valid_from": "unknown", "valid_until": "open"}
# These tell one assertion or link from another, but not what it says.
_PROVENANCE = ("id", "since", "ordinal", "speaker", "said_at", "at", "passage", "quote", "url", "commit", "path")


@dataclass(frozen=True, slots=True)
class Effects:
    """What a plan would do: its diff, the records that it rests on, and what it alters of those that exist."""

    diff: list[Reply]
    pins: dict[str, str]
    alters: dict[str, str]  # a digest of each alteration, and the record that it concerns
    altered: set[str]
    untrusted: bool

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.pins, self.alters)

    def fit(self, proposal: Proposal) -> bool:
        """Tell whether a proposal rests on the same records, and showed all that this alters."""
        return self.pins == proposal.pins and set(self.alters) <= set(proposal.alters)


def fingerprint(pins: Mapping[str, str], alters: Iterable[str]) -> str:
    """Return a digest of what a plan rests on and alters, by which a decision names the diff that was shown."""
    return digest(*sorted(pins.values()), *sorted(alters))


def propose(draft: Draft, context: ChangeContext, steps: Sequence[Step]) -> Proposal | None:
    """Store steps as a proposal, or return None if they would change nothing.

    The same request, while it waits, gives the same proposal.
    """
    table = draft.view.tables.proposals
    found = effects(draft, steps)
    keys = [key for step in steps for key in keys_of(draft, step)]
    earlier = [table.with_key(key) for key in keys]
    refuse_all([_rejection(old) for olds in earlier for old in olds if old.state == "rejected"])
    if not found.diff:
        return None
    waiting = [{old.id for old in olds if old.is_waiting(draft.now) and found.fit(old)} for olds in earlier]
    same = set.intersection(*waiting)
    if same:
        return table.find(min(same))
    _check_room(table, draft)
    proposal = Proposal(
        at=draft.now,
        expires=draft.now + LIFETIME,
        actor=context.author.actor,
        channel=context.author.channel,
        model=context.model,
        project=draft.project,
        reason=context.reason,
        certainty=context.certainty,
        summary=summary_of(draft.view, steps, found.diff),
        untrusted=found.untrusted or any(step.tool == "ingest" for step in steps),
        steps=json.loads(json.dumps([asdict(step) for step in steps])),
        diff=found.diff,
        pins=found.pins,
        alters=sorted(found.alters),
        altered=sorted(found.altered),
        code=CodeStamp(draft.code),
    )
    table.add(proposal, keys)
    draft.view.known.derived.clear()  # which proposals wait is among the derived values
    return proposal


def effects(draft: Draft, steps: Sequence[Step]) -> Effects:
    """Return what the steps would do if they were accepted. The draft is left as it was."""
    view = draft.view
    with draft.attempt(as_accepted=True) as attempt:
        plans.run(draft, steps)
        operations = attempt.operations
        refuse_all(rules.broken_by(view, operations))
        described = diff(view, operations)
        concerned = dict.fromkeys(record_id(operation.row) for operation in operations)
        touched = [id for id in concerned if id and view.find(id)]
        untrusted = any(rests_on_untrusted(view, id) for id in touched)
        periods = {id: _period(view, id) for id in history.with_related_values(view, touched)}
        attempt.abandon()
    moved = {id: after for id, after in periods.items() if view.find(id) and _period(view, id) != after}
    written = {operation.row.id for operation in operations}
    described += [_period_entry(view, id, after, with_place=id not in written) for id, after in moved.items()]
    altered = set(moved)
    alters = {digest(id, *(after[bound] for bound in _BOUNDS)): id for id, after in moved.items()}
    for operation in operations:
        row = operation.row
        if not (_is_alteration(operation) and view.find(record_id(row))):
            continue
        alters[_signature(operation)] = record_id(row)
        if not _only_approves(operation):
            altered.add(record_id(row))
        if isinstance(row, Link) and row.kind == "merged":
            altered.add(row.target)
    seen = {*moved, *(id for operation in operations for id in _mentioned(operation))}
    return Effects(
        diff=described,
        pins={id: pin(view, id) for id in sorted(seen) if view.find(id)},
        alters=alters,
        altered=altered,
        untrusted=untrusted,
    )


def _period(view: View, id: str) -> Reply:
    return {"status": periods_of(view, id).status} | _BOUNDS | periods_of(view, id).period()


def _period_entry(view: View, id: str, after: Reply, *, with_place: bool) -> Reply:
    """Return the diff's entry for a record whose status or period would move."""
    record = view.record(id)
    before = _period(view, id)
    changes = {name: {"from": before[name], "to": value} for name, value in after.items() if before[name] != value}
    return without_empty(
        op="period",
        kind=record.kind,
        id=id,
        record=headline(record.title or record.text, 200),
        changes=changes,
        kept=place_of(record) if with_place else None,
    )


def _is_alteration(operation: Operation) -> bool:
    """Tell whether an operation changes what a record says or how it stands, and doesn't merely add to it."""
    match operation.before, operation.after:
        case None, Assertion(stance="ends" | "doubts") | Link(kind="merged") | Passage():
            return True
        case before, _:
            return before is not None


def _only_approves(operation: Operation) -> bool:
    before = operation.before
    after = operation.after
    return isinstance(before, Record | Assertion | Link) and replace(before, authority="owner") == after


def _signature(operation: Operation) -> str:
    """Return a digest of which attributes of which row an operation alters, and from what.

    A row that it adds has no id to go by.
    """
    before = operation.before
    after = operation.after
    if before is None:
        return digest(operation.name, record_id(operation.row))
    if _only_approves(operation):  # what is approved may have been added to, or amended without a new revision
        said = {name: value for name, value in asdict(before).items() if name not in (*_PROVENANCE, "rev", "code")}
        return digest("approve", record_id(before), json.dumps(said, sort_keys=True))
    old = asdict(before)
    new = asdict(after) if after else {}
    changed = {
        name: value
        for name, value in old.items()
        if value != new.get(name) and name not in ("since", "rev", "authority", "code")
    }
    return digest(before.id, json.dumps(changed, sort_keys=True))


def _mentioned(operation: Operation) -> Iterator[str]:
    """Yield the records that an operation rests on."""
    yield record_id(operation.row)
    if isinstance(operation.row, Link) and operation.row.kind != "about":
        yield operation.row.target


def keys_of(draft: Draft, step: Step) -> Iterator[str]:
    """Yield a digest of each item that a step asks for.

    A rejection holds for each item, however it is batched, until the record that it concerns is reworded.
    """
    items = step.arguments[plans.ITEMS[step.tool]] if step.tool in plans.ITEMS else [step.arguments]
    for item in items:
        asked: dict[str, Any] = item if isinstance(item, dict) else {"id": item}
        asked = {name: value for name, value in asked.items() if step.tool != "remember" or name not in _INCIDENTAL}
        if step.tool != "resolve" and "id" in asked:
            asked["id"] = _cited(draft.view, asked["id"])
        if asked.get("relation") and step.tool == "remember":
            asked.pop("text", None)
        plain = {name: _comparable(value) for name, value in asked.items() if value}
        yield digest(step.tool, json.dumps(plain, sort_keys=True))


def _comparable(value: object) -> object:
    """Return text without the spacing and capitals that carry no meaning. Any other value stays as it is."""
    return "\n".join(sentence_key(value)) if isinstance(value, str) else value


def _cited(view: View, reference: str) -> str:
    """Return the citation of the record that a reference names, or else the reference in a comparable form."""
    try:
        return view.named(reference).citation
    except Refused:  # a change, or a project
        cited = parse_citation(reference)
        return cited[0] if cited else name_key(reference)


def _rejection(old: Proposal) -> str:
    why = f' ("{headline(old.comment, 200)}")' if old.comment else ""
    return f"The owner rejected this on {day(old.decided_at or old.at)}, as proposal {old.id}{why}. Leave it out."


def _check_room(table: Proposals, draft: Draft) -> None:
    """Refuse a proposal when too many wait already."""
    waiting = table.count_waiting(draft.now)
    if waiting.get(draft.author.actor, 0) >= limits.PROPOSALS_OF_ONE or sum(waiting.values()) >= limits.PROPOSALS:
        raise Refused(
            f"At most {limits.PROPOSALS_OF_ONE} proposals of one actor, and {limits.PROPOSALS} in all, can wait for "
            "the owner. Nothing was proposed; ask the user to run `erstwhile review`."
        )


def summary_of(view: View, steps: Sequence[Step], described: list[Reply]) -> str:
    """Return the line that stands for a proposal in a list."""
    said = [
        _in_words(view, step.tool, item)
        for step in steps
        for item in step.arguments.get(plans.ITEMS.get(step.tool, ""), [step.arguments])
    ]
    summary = headline(said[0], 200)
    if len(said) > 1:
        summary += f" (and {len(said) - 1} more)"
    periods = (entry for entry in described if entry["op"] == "period")
    ended = [entry["record"] for entry in periods if entry["changes"].get("status", {}).get("to") == "past"]
    # A list of proposals may be all that the owner reads, and "approve" alone hides what it would cost them.
    if ended and steps[0].tool in ("approve", "remember"):
        more = f" and {len(ended) - 1} more" if len(ended) > 1 else ""
        summary += f' (ends "{headline(ended[0], 120)}"{more})'
    return summary


def _in_words(view: View, tool: str, item: Any) -> str:
    item = item if isinstance(item, dict) else {"id": item}
    cited = parse_citation(item.get("id", ""))
    record = view.find(cited[0]) if cited else None
    what = (record.title or record.text) if record else item.get("title") or item.get("text") or item.get("id", "")
    return f"{item.get('action') or item.get('verdict') or tool}: {what}"
