"""The ledger, read as a list of changes."""

from collections import Counter
from typing import Any

from erstwhile.model.changes import Change, Operation
from erstwhile.model.dates import iso
from erstwhile.model.errors import NotFound
from erstwhile.model.reads import Log
from erstwhile.model.records import Assertion, Link, Mark, Passage, Record, parse_citation
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.recall import merges
from erstwhile.recall.concerns import concerning, named_in
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection
from erstwhile.store.timeline import positions_changing, positions_within

_SHOWN = 10
_READ = 2_000


def log(view: View, request: Log) -> Reply:
    found = view.ledger.changes(upto=view.position, limit=request.limit, **narrowed(view, request.id))
    return {"changes": [describe(view, change) for change in found]}


def narrowed(view: View, reference: str, within: Selection | None = None) -> dict[str, Any]:
    """What to ask the ledger for: one change, a batch, or the changes to a record or to some worlds and projects."""
    ledger, within = view.ledger, within or Selection()
    for column in ("id", "batch"):
        if reference and ledger.changes(after=0, upto=view.position, limit=1, **{column: reference}):
            return {column: reference}
    positions = _positions_about(view, reference, within.worlds) if reference else None
    if within.worlds or within.projects:
        inside = positions_within(ledger.connection, view.position, within)
        positions = inside if positions is None else sorted(set(positions) & set(inside))
    return {} if positions is None else {"position": positions}


def _positions_about(view: View, reference: str, worlds: list[str]) -> list[int]:
    id = cited[0] if (cited := parse_citation(reference)) else named_in(view, reference, worlds).id
    record = view.find(id)
    # An entity itself seldom changes: what is said about it does.
    ids = [*merges.ids(view, id), *concerning(view, id)] if record and record.kind == "entity" else [id]
    if positions := positions_changing(view.ledger.connection, view.position, ids):
        return positions
    raise NotFound(f"No change, batch or record has the id {id}. `erstwhile log` lists the latest changes.")


def describe(view: View, change: Change) -> Reply:
    operations = view.ledger.operations(change.position, limit=_READ)
    then = view.at(change.position)
    passages = Counter(
        bool(op.after) for op in operations if isinstance(op.row, Passage) and not (op.before and op.after)
    )
    created = {op.row.id for op in operations if op.before is None}
    shown = [op for op in operations if not isinstance(op.row, Passage) and _subject(op) not in created - {op.row.id}]
    return filled(
        id=change.id,
        at=iso(change.at),
        by=change.actor,
        verb=change.verb,
        channel=change.channel,
        authority=change.authority,
        reason=change.reason,
        certainty=change.certainty,
        batch=change.batch,
        operations=[_operation(then, operation) for operation in shown[:_SHOWN]],
        more_operations=len(shown) > _SHOWN and len(shown) - _SHOWN,
        passages_added=passages[True] or None,
        passages_removed=passages[False] or None,
    )


def _subject(operation: Operation) -> str:
    match operation.row:
        case Assertion(record=id) | Passage(record=id) | Link(source=id):
            return id
        case row:
            return row.id


def _operation(then: View, operation: Operation) -> Reply:
    row = operation.row
    if isinstance(row, Mark):
        return {"op": operation.name, "kind": row.kind, "text": row.name}
    (record,) = then.ledger.rows(Record, then.position, id=_subject(operation))
    before = operation.before
    reworded = isinstance(before, Record) and before.text != record.text
    return filled(
        op=operation.name,
        id=record.id,
        kind=record.kind,
        text=headline(record.text if record.kind == "claim" else record.title, 200),
        was=reworded and isinstance(before, Record) and headline(before.text, 200),
        status=record.status != "active" and record.status,
        link=isinstance(row, Link) and f"{row.kind} {row.target}",
        stance=isinstance(row, Assertion) and row.stance != "says" and row.stance,
        valid_until=isinstance(row, Assertion) and row.valid_until,
    )
