"""What a plan does, exactly, in words that the owner can judge it by."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from erstwhile.model.changes import Operation
from erstwhile.model.records import Assertion, Link, Mark, Passage, Record, Row
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.recall.hits import when
from erstwhile.recall.view import View

_BOOKKEEPING = {"id", "since", "rev", "ordinal", "origin", "author", "at", "record", "piece", "target_rev"}
_REFERENCES = {"subject", "object", "successor", "source", "target"}


def diff(view: View, operations: Sequence[Operation]) -> list[Reply]:
    """The view is the one after the operations. What is new has no id yet: accepting plans it afresh."""
    new = {op.row.id for op in operations if op.before is None}
    return [entry for operation in operations for entry in _entries(view, operation, new)]


def subject_of(row: Row) -> str:
    match row:
        case Assertion(record=id) | Passage(record=id) | Link(source=id) | Record(id=id):
            return id
        case _:
            return ""


def _entries(view: View, operation: Operation, new: set[str]) -> Iterator[Reply]:
    row, id = operation.row, subject_of(operation.row)
    record = _any_version(view, id) if id else None
    if isinstance(row, Passage) and record and record.kind == "note":
        return  # they only repeat its text
    before, after = _values(view, operation.before), _values(view, operation.after)
    changes = {
        name: {side: values[name] for side, values in (("from", before), ("to", after)) if name in values}
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    }
    if operation.before and operation.after and changes.keys() <= {"authority"} and not isinstance(row, Record):
        return  # approving a record covers its sayings and links
    if not operation.before:
        changes.pop("authority", None)
    yield filled(
        op=operation.name,
        kind=row.kind if isinstance(row, Record) else type(row).__name__.lower(),
        id=id not in new and id,
        record=record and headline(record.title or record.text, 200),
        changes=changes,
        evidence=isinstance(row, Assertion) and _evidence(view, row),
    )


def _any_version(view: View, id: str) -> Record:
    return view.ledger.versions(Record, view.position, id=id)[-1]


def _values(view: View, row: Row | None) -> dict[str, Any]:
    values = (
        {field.name: getattr(row, field.name) for field in fields(row) if field.name not in _BOOKKEEPING} if row else {}
    )
    for name in _REFERENCES & values.keys() if not isinstance(row, Mark) else ():
        if values[name]:
            other = _any_version(view, values[name])
            values[name] = headline(other.title or other.text, 200)
    if isinstance(row, Assertion):
        values["said_at"] = when(row.said_at)
    if isinstance(row, Record):
        values |= {f"fields.{name}": value for name, value in values.pop("fields").items()}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in filled(**values).items()}


def _evidence(view: View, assertion: Assertion) -> Reply:
    if not (assertion.passage and (passage := view.passage(assertion.passage))):
        return {}
    source = view.record(passage.record)
    return filled(
        source=source.id, title=source.title, by=passage.speaker, text=passage.text, untrusted=source.untrusted
    )
