"""Describes exactly what a plan does, as the JSON that a proposal stores and the owner judges it by."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from erstwhile.model.records import Assertion, Mark, Operation, Passage, Record, Row, record_id
from erstwhile.model.replies import Reply, shorten, without_empty
from erstwhile.recall.hits import shown_project, shown_world, when
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View, per_view

_BOOKKEEPING = {"id", "since", "rev", "ordinal", "origin", "author", "at", "record", "piece", "target_rev", "code"}
_REFERENCES = {"subject", "object", "successor", "source", "target"}


def diff(view: View, operations: Sequence[Operation]) -> list[Reply]:
    """Return an entry for each operation, in the view after them. A new record has a number, and no id yet."""
    numbers: dict[str, int] = {}
    for operation in operations:
        if operation.before is None and isinstance(operation.row, Record):
            numbers.setdefault(operation.row.id, len(numbers) + 1)
    entries = []
    for operation in operations:
        id = record_id(operation.row)
        record = _any_version(view, id) if id else None
        only_repeats_a_note = isinstance(operation.row, Passage) and record is not None and record.kind == "note"
        if not only_repeats_a_note:
            entries.append(_entry(view, operation, record, numbers.get(id)))
    return entries


def place_of(record: Record) -> Reply:
    """Return a record's project and world, unless they are global and real."""
    return without_empty(project=shown_project(record), world=shown_world(record))


def _entry(view: View, operation: Operation, record: Record | None, number: int | None) -> Reply:
    row = operation.row
    before = _values(view, operation.before)
    after = _values(view, operation.after)
    changes = _changes(before, after)
    if not (before and after):
        changes.pop("authority", None)
    kept = {name: value for name, value in after.items() if name not in changes and name != "authority"}
    # The owner must see all that they would vouch for. Elsewhere, what stays only tells one row from another.
    if isinstance(row, Record) and "authority" not in changes and "untrusted" not in changes:
        kept = {name: value for name, value in place_of(row).items() if name in kept}
    return without_empty(
        op=operation.name,
        kind=row.kind if isinstance(row, Record) else type(row).__name__.lower(),
        id=record.id if record and number is None else "",
        new=number,
        record=_label(record) if record else "",
        changes=changes,
        kept=kept,
        evidence=_evidence(view, row) if isinstance(row, Assertion) else None,
    )


def _changes(before: Reply, after: Reply) -> dict[str, Reply]:
    """Return what each attribute that differs goes from and to. A side on which it is empty is left out."""
    changes = {}
    for name in before | after:
        if before.get(name) != after.get(name):
            changes[name] = {side: values[name] for side, values in (("from", before), ("to", after)) if name in values}
    return changes


def _label(record: Record) -> str:
    """Return a record's first words with their spacing, since odd characters must reach the owner."""
    return shorten(record.title or record.text, 200)


@per_view
def _any_version(view: View, id: str) -> Record:
    """Return a record's latest version, even if it is undone."""
    return view.ledger.versions(Record, view.position, id=id)[-1]


def _values(view: View, row: Row | None) -> Reply:
    """Return the attributes of a row that mean something to the owner, with records named by their words."""
    if row is None:
        return {}
    values: dict[str, Any] = {
        field.name: getattr(row, field.name) for field in fields(row) if field.name not in _BOOKKEEPING
    }
    if not isinstance(row, Mark):
        for name in _REFERENCES & values.keys():
            if values[name]:
                values[name] = _label(_any_version(view, values[name]))
    if isinstance(row, Assertion):
        values["said_at"] = when(row.said_at)
    if isinstance(row, Record):
        values |= {f"fields.{name}": value for name, value in values.pop("fields").items()}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in without_empty(**values).items()}


def _evidence(view: View, assertion: Assertion) -> Reply:
    passage = view.passage(assertion.passage) if assertion.passage else None
    if passage is None:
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
