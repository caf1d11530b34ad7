"""Plans the inverse of a change. It looks at what stands now, so a later change that was undone is no obstacle."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import (
    GLOBAL,
    Assertion,
    Change,
    Link,
    LinkKind,
    Operation,
    Passage,
    Record,
    Row,
    record_id,
)
from erstwhile.model.replies import headline
from erstwhile.model.tombstones import ERASE
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft


class AlreadyUndone(Refused):
    """Everything is as it was before the change."""


def undo(draft: Draft, id: str) -> list[Change]:
    """Take back a change, or a batch newest first, and return the changes that were undone."""
    ledger = draft.view.ledger
    changes = ledger.changes(id=id)
    if id and not changes:
        changes = ledger.changes(batch=id)
    if not changes:
        hint = "That is a record: retract it, or undo" if draft.view.find(id) else "Undo takes"
        raise NotFound(f'No change has the id "{headline(id)}". {hint} the `change` of an earlier reply or of the log.')
    if any(change.verb == ERASE for change in changes):
        raise Refused(f"Change {id} is an erasure, which can't be undone. Remember again what you still need.")
    if not any(ledger.operations(change.position, limit=1) for change in changes):
        raise Refused(f"All that change {id} did has been erased, so there is nothing to undo.")
    undone = [change for change in changes if _Inverse(draft, change).plan()]
    if not undone:
        raise AlreadyUndone(f"Change {id} has been undone already. To bring it back, undo the change that undid it.")
    draft.overrules_owner |= any(change.authority != "agent" for change in undone)
    return undone


class _Inverse:
    """The undoing of one change."""

    def __init__(self, draft: Draft, change: Change) -> None:
        self._draft = draft
        self._view = draft.view
        self._change = change
        self._operations = [self._as_rescoped(operation) for operation in draft.view.ledger.operations(change.position)]
        self._asserted = {
            operation.row.id: operation.row.record
            for operation in self._operations
            if isinstance(operation.row, Assertion)
        }
        self._asserted_records = set(self._asserted.values())

    def plan(self) -> bool:
        """Plan the inverse. Return False where everything already is as it was before the change."""
        steps = self._steps()
        self._draft.apply([step for step in steps if not isinstance(step.row, Record)])
        on_records = [step for step in steps if isinstance(step.row, Record)]
        # Entities last: whether one is still used depends on the claims that go.
        on_records.sort(key=lambda step: _is_entity(step.row))
        restored = [step for step in [*on_records, *self._unsaid(steps)] if self._restore(step)]
        removed_passages = [step for step in steps if isinstance(step.row, Passage) and not step.after]
        for step in [*restored, *removed_passages]:
            self._check_unused(step)
        for step in steps:
            self._check_anchored(step.after)
        return bool(restored) or len(steps) > len(on_records)

    def _steps(self) -> list[Operation]:
        """Return the operations that lead back, and refuse if a later change has altered one of the rows."""
        staying = {operation.row.id for operation in self._operations if self._stays(operation)}
        steps = []
        for operation in self._operations:
            now = self._now(operation.row)
            before = operation.before if _exists(operation.before) else None
            after = operation.after if _exists(operation.after) else None
            if now == before or self._belongs_to(operation, staying):
                continue
            if now != after:
                if before is None and self._was_made_on_the_way(operation.row):
                    continue
                raise self._blocked(now.since if now else self._closing(operation.row), "has changed", operation.row)
            steps.append(Operation(now, before))
        return steps

    def _as_rescoped(self, operation: Operation) -> Operation:
        """Return an operation of 0.1.0 on a global record as if made in the project that the record has been given."""
        sides = [row for row in (operation.before, operation.after) if isinstance(row, Record)]
        if self._change.project or {row.project for row in sides} != {GLOBAL}:
            return operation
        (now,) = self._view.ledger.rows(Record, self._view.position, id=operation.row.id)
        before, after = (
            replace(row, project=now.project) if isinstance(row, Record) else None
            for row in (operation.before, operation.after)
        )
        return Operation(before, after)

    def _now(self, row: Row) -> Row | None:
        """Return the version of a row that stands now, or None."""
        if isinstance(row, Record):
            return self._view.find(row.id)
        return next(iter(self._view.ledger.rows(type(row), self._view.position, id=row.id)), None)

    def _closing(self, row: Row) -> int:
        """Return the position at which a row was removed."""
        last = self._view.ledger.versions(type(row), self._view.position, id=row.id)[-1]
        return self._view.ledger.closed_at(last) or last.since

    def _stays(self, operation: Operation) -> bool:
        """Tell whether the operation created a record that others said too, which is theirs as well."""
        if not isinstance(operation.row, Record) or _exists(operation.before):
            return False
        assertions = self._view.assertions(operation.row.id)
        return any(said.stance == "says" and said.id not in self._asserted for said in assertions)

    def _belongs_to(self, operation: Operation, staying: set[str]) -> bool:
        """Tell whether an operation is on one of the records that stay, or on a part of one."""
        match operation.row:
            case Link(kind="about", source=record) | Passage(record=record) | Record(id=record):
                return record in staying
            case _:
                return False

    def _unsaid(self, steps: list[Operation]) -> Iterator[Operation]:
        """Yield the removal of each claim or note that stayed for another's assertion, and now loses its last."""
        handled = {step.row.id for step in steps if isinstance(step.row, Record) and not step.after}
        altered = {step.row.id for step in steps}
        ids = {step.row.record for step in steps if isinstance(step.row, Assertion) and not step.after}
        for record in filter(None, map(self._view.find, sorted(ids - handled))):
            if record.kind not in ("claim", "note"):
                continue
            if any(said.stance == "says" for said in self._view.assertions(record.id)):
                continue
            if record.id not in altered and record != self._view.at(self._change.position).find(record.id):
                raise self._blocked(record.since, "has changed", record)
            own = [link for link in self._view.links_from(record.id) if link.kind == "about"]
            self._draft.remove(*own, *self._view.passages(record.id))
            yield Operation(record, None)

    def _check_anchored(self, row: Row | None) -> None:
        """Refuse to bring back a row that refers to a record which has been taken back since."""
        for id in _refers_to(row):
            if id and not self._view.find(id):
                (gone,) = self._view.ledger.rows(Record, self._view.position, id=id)
                raise self._blocked(gone.since, "took back", gone)

    def _restore(self, step: Operation) -> bool:
        """Put a record back as it was. Return False for an entity that came along and is still used, which stays."""
        (now,) = self._view.ledger.rows(Record, self._view.position, id=step.row.id)
        if not step.after and self._was_made_on_the_way(now) and next(_uses(self._view, now), None):
            return False
        self._draft.amend(now, step.after if isinstance(step.after, Record) else replace(now, status="undone"))
        return True

    def _was_made_on_the_way(self, row: Row) -> bool:
        """Tell whether a row is an entity that the change created only because a claim named it."""
        return _is_entity(row) and row.id not in self._asserted_records

    def _check_unused(self, step: Operation) -> None:
        """Refuse to take back what a later change builds on."""
        row = step.row
        view = self._view
        if isinstance(row, Passage):
            uses: Iterator[Row] = iter(view.ledger.rows(Assertion, view.position, passage=row.id))
        elif isinstance(row, Record) and not step.after:
            uses = _uses(view, row)
        elif isinstance(row, Record) and isinstance(step.before, Record) and row.wording != step.before.wording:
            uses = (link for link in view.links_to(row.id, "premise") if link.target_rev >= step.before.rev)
        else:
            return
        use = next(uses, None)
        if use:
            raise self._blocked(use.since, "builds on", row)

    def _blocked(self, position: int, how: str, row: Row) -> Refused:
        """Return the refusal that names the change at this position as the obstacle."""
        later = self._view.ledger.change(position=position)
        id = record_id(row) or row.id
        records = self._view.ledger.rows(Record, self._view.position, id=id)
        what = self._view.label(records[0]) if records else id
        who = f"the later change {later.id} ({later.verb} by {later.actor})" if later else "another part of this call"
        return Refused(f"Can't undo {self._change.id}: {who} {how} {what}. Undo that one first, or retract the record.")


def _exists(row: Row | None) -> bool:
    return row is not None and not (isinstance(row, Record) and row.status == "undone")


def _is_entity(row: Row) -> bool:
    return isinstance(row, Record) and row.kind == "entity"


def _refers_to(row: Row | None) -> tuple[str, ...]:
    match row:
        case Assertion():
            return row.record, row.successor
        case Link():
            return row.source, row.target
        case Record():
            return row.subject, row.object
        case _:
            return ()


def _uses(view: View, record: Record) -> Iterator[Row]:
    """Yield the rows that refer to a record."""
    yield from view.assertions(record.id)
    yield from view.links_from(record.id)
    yield from view.links_to(record.id, *get_args(LinkKind))
    yield from view.records(subject=record.id)
    yield from view.records(object=record.id)
    yield from view.ledger.passages(view.position, record.id, limit=1)
