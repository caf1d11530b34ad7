"""The ledger, read as a list of changes."""

from collections import Counter

from erstwhile.model.changes import Change, Operation
from erstwhile.model.dates import iso
from erstwhile.model.errors import NotFound
from erstwhile.model.reads import Log
from erstwhile.model.records import Assertion, Link, Mark, Passage, Record, parse_citation
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.recall.view import View

_SHOWN = 10
_READ = 2_000


def log(view: View, request: Log) -> Reply:
    return {"changes": [describe(view, change) for change in _changes(view, request)]}


def _changes(view: View, request: Log) -> list[Change]:
    ledger, bounds = view.ledger, {"upto": view.position, "limit": request.limit}
    if not request.id:
        return ledger.changes(**bounds)
    if found := ledger.changes(id=request.id, **bounds) or ledger.changes(batch=request.id, **bounds):
        return found
    id = cited[0] if (cited := parse_citation(request.id)) else view.named(request.id).id
    if positions := positions_touching(view, id):
        return ledger.changes(position=positions, **bounds)
    raise NotFound(f"No change, batch or record has the id {id}. `erstwhile log` lists the latest changes.")


def positions_touching(view: View, record: str) -> list[int]:
    ledger, position = view.ledger, view.position
    rows = [
        *ledger.versions(Record, position, id=record),
        *ledger.versions(Assertion, position, record=record),
        *ledger.versions(Link, position, source=record),
        *ledger.versions(Passage, position, record=record),
    ]
    return sorted({at for row in rows for at in (row.since, ledger.closed_at(row)) if at})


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
        valid_until=isinstance(row, Assertion) and row.valid_until,
    )
