"""Turns steps into a proposal, by planning them as if they were accepted and then taking that back.

What a plan does, exactly, in words that the owner can judge it by.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, name_key
from erstwhile.model.records import (
    LIFETIME,
    Assertion,
    Link,
    Mark,
    Operation,
    Passage,
    Proposal,
    Record,
    Row,
    Step,
    parse_citation,
    record_id,
)
from erstwhile.model.replies import Reply, headline, shorten, without_empty
from erstwhile.model.text.casing import sentence_key
from erstwhile.model.time.dates import day
from erstwhile.recall.hits import place_of, when
from erstwhile.recall.state import history
from erstwhile.recall.state.status import standing
from erstwhile.recall.state.trust import is_untrusted, rests_on_untrusted
from erstwhile.recall.state.verdicts import pin
from erstwhile.recall.view import View, per_view
from erstwhile.store.proposals import Proposals
from erstwhile.writing import plans, rules
from erstwhile.writing.commit import ChangeContext, refuse_all
from erstwhile.writing.draft import Draft

_BOOKKEEPING = {"id", "since", "rev", "ordinal", "origin", "author", "at", "record", "piece", "target_rev"}
_REFERENCES = {"subject", "object", "successor", "source", "target"}


def diff(view: View, operations: Sequence[Operation]) -> list[Reply]:
    """The view is the one after the operations. A new record has a number: accepting gives it its id."""
    created = dict.fromkeys(op.row.id for op in operations if op.before is None and isinstance(op.row, Record))
    new = {id: number for number, id in enumerate(created, 1)}
    return [entry for operation in operations for entry in _entries(view, operation, new)]


def _entries(view: View, operation: Operation, new: dict[str, int]) -> Iterator[Reply]:
    row, id = operation.row, record_id(operation.row)
    record = _any_version(view, id) if id else None
    if isinstance(row, Passage) and record and record.kind == "note":
        return  # they only repeat its text
    before, after = _values(view, operation.before), _values(view, operation.after)
    changes = {
        name: {side: values[name] for side, values in (("from", before), ("to", after)) if name in values}
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    }
    approves = bool(before and after and "authority" in changes)
    if not (before and after):
        changes.pop("authority", None)
    # The owner must see all that they would vouch for. Elsewhere, what stays only tells one row from another.
    shows_rest = approves or "untrusted" in changes or not isinstance(row, Record)
    kept = {name: value for name, value in after.items() if name not in changes and name != "authority"}
    if isinstance(row, Record) and not shows_rest:
        kept = {name: value for name, value in place_of(row).items() if name in kept}
    yield without_empty(
        op=operation.name,
        kind=row.kind if isinstance(row, Record) else type(row).__name__.lower(),
        id=id not in new and id,
        new=new.get(id),
        record=record and _label(record),
        changes=changes,
        kept=kept,
        evidence=isinstance(row, Assertion) and _evidence(view, row),
    )


def _label(record: Record) -> str:
    """With its spacing as it is, since odd characters must not get lost on the way to the owner."""
    return shorten(record.title or record.text, 200)


@per_view
def _any_version(view: View, id: str) -> Record:
    return view.ledger.versions(Record, view.position, id=id)[-1]


def _values(view: View, row: Row | None) -> dict[str, Any]:
    values = (
        {field.name: getattr(row, field.name) for field in fields(row) if field.name not in _BOOKKEEPING} if row else {}
    )
    for name in _REFERENCES & values.keys() if not isinstance(row, Mark) else ():
        if values[name]:
            values[name] = _label(_any_version(view, values[name]))
    if isinstance(row, Assertion):
        values["said_at"] = when(row.said_at)
    if isinstance(row, Record):
        values |= {f"fields.{name}": value for name, value in values.pop("fields").items()}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in without_empty(**values).items()}


def _evidence(view: View, assertion: Assertion) -> Reply:
    if not (assertion.passage and (passage := view.passage(assertion.passage))):
        return {}
    source = view.record(passage.record)
    return without_empty(
        source=source.id,
        title=source.title,
        publisher=source.publisher,
        by=passage.speaker,
        text=passage.text,
        untrusted=is_untrusted(view, source),
    )


# Asking again with only these changed is asking for the same.
_INCIDENTAL = {"evidence", "confidence", "importance", "tags", "about", "type", "kind"}
_BOUNDS = {"valid_from": "unknown", "valid_until": "open"}
# These tell one saying or link from another, but not what it says.
_PROVENANCE = ("id", "since", "ordinal", "speaker", "said_at", "at", "passage", "quote", "url", "commit", "path")


@dataclass(frozen=True, slots=True)
class Effects:
    diff: list[Reply]
    pins: dict[str, str]
    alters: dict[str, str]  # a digest of each alteration, and the record that it concerns
    altered: set[str]
    untrusted: bool

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.pins, self.alters)

    def fit(self, proposal: Proposal) -> bool:
        return self.pins == proposal.pins and set(self.alters) <= set(proposal.alters)


def fingerprint(pins: Mapping[str, str], alters: Iterable[str]) -> str:
    """A digest of what a plan rests on and alters, by which a decision names the diff that was shown."""
    return digest(*sorted(pins.values()), *sorted(alters))


def propose(draft: Draft, intent: ChangeContext, steps: Sequence[Step]) -> Proposal | None:
    """None where the steps would change nothing. The same request, while it waits, gives the same proposal."""
    table = draft.view.tables.proposals
    found = effects(draft, steps)
    keys = [key for step in steps for key in keys_of(draft, step)]
    earlier = [table.with_key(key) for key in keys]
    refuse_all([_rejection(old) for olds in earlier for old in olds if old.state == "rejected"])
    if not found.diff:
        return None
    waiting = [{old.id for old in olds if old.is_waiting(draft.now) and found.fit(old)} for olds in earlier]
    if same := set.intersection(*waiting):
        return table.find(min(same))
    _check_room(table, draft)
    proposal = Proposal(
        at=draft.now,
        expires=draft.now + LIFETIME,
        actor=intent.author.actor,
        channel=intent.author.channel,
        model=intent.model,
        project=draft.project,
        reason=intent.reason,
        certainty=intent.certainty,
        summary=summary_of(draft.view, steps, found.diff),
        untrusted=found.untrusted or any(step.tool == "ingest" for step in steps),
        steps=json.loads(json.dumps([asdict(step) for step in steps])),
        diff=found.diff,
        pins=found.pins,
        alters=sorted(found.alters),
        altered=sorted(found.altered),
    )
    table.add(proposal, keys)
    draft.view.known.derived.clear()  # which proposals wait is among the derived values
    return proposal


def effects(draft: Draft, steps: Sequence[Step]) -> Effects:
    view = draft.view
    with draft.attempt(as_accepted=True) as attempt:
        plans.run(draft, steps)
        operations = attempt.operations
        refuse_all(rules.broken_by(view, operations))
        described = diff(view, operations)
        touched = [id for id in dict.fromkeys(record_id(op.row) for op in operations) if id and view.find(id)]
        untrusted = any(rests_on_untrusted(view, id) for id in touched)
        periods = {id: _period(view, id) for id in history.with_kin(view, touched)}
        attempt.abandon()
    moved = {id: after for id, after in periods.items() if view.find(id) and _period(view, id) != after}
    placed = {op.row.id for op in operations}
    described += (
        _restated(view, id, after) | without_empty(kept=id not in placed and place_of(view.record(id)))
        for id, after in moved.items()
    )
    altering = [op for op in operations if _is_alteration(op) and view.find(record_id(op.row))]
    altered = {*moved, *(record_id(op.row) for op in altering if not _only_approves(op))}
    altered |= {op.row.target for op in altering if isinstance(op.row, Link) and op.row.kind == "merged"}
    seen = {*moved, *(id for op in operations for id in _mentioned(op))}
    alters = {digest(id, *(periods[id][bound] for bound in _BOUNDS)): id for id in moved}
    alters |= {_signature(op): record_id(op.row) for op in altering}
    return Effects(
        diff=described,
        pins={id: pin(view, id) for id in sorted(seen) if view.find(id)},
        alters=alters,
        altered=altered,
        untrusted=untrusted,
    )


def _period(view: View, id: str) -> Reply:
    return {"status": standing(view, id).status} | _BOUNDS | standing(view, id).period()


def _restated(view: View, id: str, after: Reply) -> Reply:
    record, before = view.record(id), _period(view, id)
    changes = {name: {"from": before[name], "to": value} for name, value in after.items() if before[name] != value}
    return without_empty(
        op="period", kind=record.kind, id=id, record=headline(record.title or record.text, 200), changes=changes
    )


def _is_alteration(operation: Operation) -> bool:
    match operation.before, operation.after:
        case None, Assertion(stance="ends" | "doubts") | Link(kind="merged") | Passage():
            return True
        case before, _:
            return before is not None


def _only_approves(operation: Operation) -> bool:
    before, after = operation.before, operation.after
    return isinstance(before, Record | Assertion | Link) and replace(before, authority="owner") == after


def _signature(operation: Operation) -> str:
    """Which attributes of which row it alters, and from what. A row that it adds has no id to go by."""
    before, after = operation.before, operation.after
    if before is None:
        return digest(operation.name, record_id(operation.row))
    if _only_approves(operation):  # what is approved may have been added to, or amended without a new revision
        said = {name: value for name, value in asdict(before).items() if name not in (*_PROVENANCE, "rev")}
        return digest("approve", record_id(before), json.dumps(said, sort_keys=True))
    old, new = asdict(before), asdict(after) if after else {}
    changed = {
        name: value
        for name, value in old.items()
        if value != new.get(name) and name not in ("since", "rev", "authority")
    }
    return digest(before.id, json.dumps(changed, sort_keys=True))


def _mentioned(operation: Operation) -> Iterator[str]:
    yield record_id(operation.row)
    if isinstance(link := operation.row, Link) and link.kind != "about":
        yield link.target


def keys_of(draft: Draft, step: Step) -> Iterator[str]:
    """A rejection holds for each item, however it is batched, until the record that it concerns is reworded."""
    for item in step.arguments[plans.ITEMS[step.tool]] if step.tool in plans.ITEMS else [step.arguments]:
        asked: dict[str, Any] = item if isinstance(item, dict) else {"id": item}
        asked = {name: value for name, value in asked.items() if step.tool != "remember" or name not in _INCIDENTAL}
        if step.tool != "resolve" and "id" in asked:
            asked["id"] = _cited(draft.view, asked["id"])
        if asked.get("relation") and step.tool == "remember":
            asked.pop("text", None)
        plain = {name: _comparable(value) for name, value in asked.items() if value}
        yield digest(step.tool, json.dumps(plain, sort_keys=True))


def _comparable(value: object) -> object:
    """Text without the spacing and capitals that carry no meaning. Any other value stays as it is."""
    return "\n".join(sentence_key(value)) if isinstance(value, str) else value


def _cited(view: View, reference: str) -> str:
    try:
        return view.named(reference).citation
    except Refused:  # a change, or a project
        return cited[0] if (cited := parse_citation(reference)) else name_key(reference)


def _rejection(old: Proposal) -> str:
    why = f' ("{headline(old.comment, 200)}")' if old.comment else ""
    return f"The owner rejected this on {day(old.decided_at or old.at)}, as proposal {old.id}{why}. Leave it out."


def _check_room(table: Proposals, draft: Draft) -> None:
    waiting = table.count_waiting(draft.now)
    if waiting.get(draft.author.actor, 0) >= limits.PROPOSALS_OF_ONE or sum(waiting.values()) >= limits.PROPOSALS:
        raise Refused(
            f"At most {limits.PROPOSALS_OF_ONE} proposals of one actor, and {limits.PROPOSALS} in all, can wait for "
            "the owner. Nothing was proposed; ask the user to run `erstwhile review`."
        )


def summary_of(view: View, steps: Sequence[Step], described: list[Reply]) -> str:
    said = [
        _in_words(view, step.tool, item)
        for step in steps
        for item in step.arguments.get(plans.ITEMS.get(step.tool, ""), [step.arguments])
    ]
    summary = headline(said[0], 200) + f" (and {len(said) - 1} more)" * (len(said) > 1)
    periods = (entry for entry in described if entry["op"] == "period")
    ended = [entry["record"] for entry in periods if entry["changes"].get("status", {}).get("to") == "past"]
    # A list of proposals may be all that the owner reads, and "approve" alone hides what it would cost them.
    if ended and steps[0].tool in ("approve", "remember"):
        summary += f' (ends "{headline(ended[0], 120)}"' + f" and {len(ended) - 1} more" * (len(ended) > 1) + ")"
    return summary


def _in_words(view: View, tool: str, item: Any) -> str:
    item = item if isinstance(item, dict) else {"id": item}
    cited = parse_citation(item.get("id", ""))
    record = view.find(cited[0]) if cited else None
    what = (record.title or record.text) if record else item.get("title") or item.get("text") or item.get("id", "")
    return f"{item.get('action') or item.get('verdict') or tool}: {what}"
