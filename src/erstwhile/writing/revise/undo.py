"""Plans the inverse of a change. It looks at what stands now, so a later change that was undone is no obstacle."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from erstwhile.model import limits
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
from erstwhile.recall.undone import last_shaped_at, undone_by
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft

_OBSTACLES_SHOWN = 10


class AlreadyUndone(Refused):
    """Everything is as it was before the change."""


@dataclass(frozen=True, slots=True)
class Obstacle:
    """A later change that must be undone first."""

    change: Change
    why: str  # what it does, such as `builds on "Minutes" (ID)`


class Blocked(Refused):
    """Later changes rest on the one to undo."""

    def __init__(self, message: str, obstacles: Sequence[Obstacle]) -> None:
        super().__init__(message)
        self.obstacles = obstacles


def undo(draft: Draft, id: str, others: Sequence[str] = ()) -> list[Change]:
    """Take back a change or a batch, and any others with it, newest first. Return the changes that were undone.

    A refusal names every later change that is in the way, so that one more call can take them all back.
    """
    asked = {change.position: change for name in (id, *others) for change in _changes_named(draft.view, name)}
    undoing = _Undoing(draft)
    with draft.attempt():
        for position in sorted(asked, reverse=True):
            undoing.take_back(asked[position])
        obstacles = [obstacle for obstacle in undoing.obstacles if obstacle.change.position not in asked]
        if obstacles:
            raise Blocked(_blocked_words(id, others, obstacles), obstacles)
    if not undoing.undone:
        raise AlreadyUndone(f"Change {id} has been undone already. To bring it back, undo the change that undid it.")
    draft.overrules_owner |= any(change.authority != "agent" for change in undoing.undone)
    return undoing.undone


def obstacles_to(draft: Draft, id: str) -> Sequence[Obstacle]:
    """Return the later changes that block an undo, and leave the draft as it was."""
    try:
        with draft.attempt() as attempt:
            undo(draft, id)
            attempt.abandon()
    except Blocked as blocked:
        return blocked.obstacles
    return ()


def _changes_named(view: View, id: str) -> list[Change]:
    """Return a change, or those of a batch, and refuse what can never be undone."""
    ledger = view.ledger
    changes = ledger.changes(id=id)
    if id and not changes:
        changes = ledger.changes(batch=id)
    if not changes:
        hint = "That is a record: retract it, or undo" if view.find(id) else "Undo takes"
        raise NotFound(f'No change has the id "{headline(id)}". {hint} the `change` of an earlier reply or of the log.')
    if any(change.verb == ERASE for change in changes):
        raise Refused(f"Change {id} is an erasure, which can't be undone. Remember again what you still need.")
    if not any(ledger.operations(change.position, limit=1) for change in changes):
        raise Refused(f"All that change {id} did has been erased, so there is nothing to undo.")
    return changes


def _blocked_words(id: str, others: Sequence[str], obstacles: Sequence[Obstacle]) -> str:
    lines = [f"Can't undo {id} alone."]
    for obstacle in obstacles[:_OBSTACLES_SHOWN]:
        change = obstacle.change
        lines.append(f"The later change {change.id} ({change.verb} by {change.actor}) {obstacle.why}.")
    if len(obstacles) > _OBSTACLES_SHOWN:
        lines.append(f"And {len(obstacles) - _OBSTACLES_SHOWN} more.")
    ids = [*others, *(obstacle.change.id for obstacle in obstacles)]
    which = "both" if len(ids) == 1 else f"all {len(ids) + 1}"
    lines.append(f"To take {which} back: `erstwhile undo {id} {' '.join(ids)}`. In `revise`, the rest go in `others`.")
    return "\n".join(lines)


class _InTheWay(Refused):
    """A later change keeps one change from being undone."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle.why)
        self.obstacle = obstacle


class _Undoing:
    """Undoes changes, and before each whatever is in its way."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._tried: set[int] = set()
        self.undone: list[Change] = []
        self.obstacles: list[Obstacle] = []

    def take_back(self, change: Change) -> None:
        if change.position in self._tried:
            return
        self._tried.add(change.position)
        waiting = [change]
        while waiting:
            obstacle = self._plan(waiting[-1])
            if obstacle is None:
                waiting.pop()
                continue
            later = obstacle.change
            if later.verb == ERASE or later.position in self._tried:
                raise Refused(
                    f"Can't undo {change.id}: the change {later.id} ({later.verb} by {later.actor}) {obstacle.why}, "
                    "and can't be taken back with it. Retract or archive the records instead."
                )
            if len(self.obstacles) == limits.LIST:
                raise Refused(
                    f"Can't undo {change.id}: more than {limits.LIST} later changes rest on it, such as {later.id}. "
                    "Undo some of those first, or archive the records instead."
                )
            self._tried.add(later.position)
            self.obstacles.append(obstacle)
            waiting.append(later)

    def _plan(self, change: Change) -> Obstacle | None:
        """Plan the inverse of a change, or else return the first obstacle to it."""
        try:
            with self._draft.attempt():
                if _Inverse(self._draft, change).plan():
                    self.undone.append(change)
        except _InTheWay as blocked:
            # What was undone once, and has moved on since, needs no undoing.
            return None if undone_by(self._draft.before, change) else blocked.obstacle
        return None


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
        for step in restored:
            self._check_unused(step)
        self._check_uncited([step.row for step in removed_passages])
        for step in steps:
            self._check_anchored(step.after)
        return bool(restored) or len(steps) > len(on_records)

    def _steps(self) -> list[Operation]:
        """Return the operations that lead back, and refuse if a later change has altered one of the rows."""
        staying = {operation.row.id for operation in self._operations if self._stays(operation)}
        standing = self._standing()
        steps = []
        for operation in self._operations:
            now = standing.get(operation.row.id)
            before = operation.before if _exists(operation.before) else None
            after = operation.after if _exists(operation.after) else None
            if now == before or self._belongs_to(operation, staying):
                continue
            if now != after:
                if before is None and self._was_made_on_the_way(operation.row):
                    continue
                position = self._shaped_at(operation.row, now.since if now else self._closing(operation.row))
                raise self._blocked(position, "has changed", operation.row)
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

    def _standing(self) -> dict[str, Row]:
        """Return, by id, the version that stands now of each of the change's rows."""
        ids: dict[type[Row], list[str]] = defaultdict(list)
        for operation in self._operations:
            ids[type(operation.row)].append(operation.row.id)
        standing: dict[str, Row] = {**self._view.find_all(ids.pop(Record, []))}
        for row_type, its in ids.items():
            standing.update((row.id, row) for row in self._view.ledger.rows(row_type, self._view.position, id=its))
        return standing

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
                raise self._blocked(self._shaped_at(record, record.since), "has changed", record)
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
        if isinstance(row, Record) and not step.after:
            uses = _uses(view, row)
        elif isinstance(row, Record) and isinstance(step.before, Record) and row.wording != step.before.wording:
            uses = (link for link in view.links_to(row.id, "premise") if link.target_rev >= step.before.rev)
        else:
            return
        use = next(uses, None)
        if use:
            raise self._blocked(self._shaped_at(use, use.since), "builds on", row)

    def _check_uncited(self, passages: list[Row]) -> None:
        """Refuse to take back passages that a later change cites."""
        by_id = {passage.id: passage for passage in passages}
        if not by_id:
            return
        for use in self._view.ledger.rows(Assertion, self._view.position, passage=list(by_id), limit=1):
            raise self._blocked(self._shaped_at(use, use.since), "builds on", by_id[use.passage])

    def _shaped_at(self, row: Row, written_at: int) -> int:
        """Return the position of the later change to which a row owes its state. An undo may only have restored it."""
        position = last_shaped_at(self._view, row)
        return position if position > self._change.position else written_at

    def _blocked(self, position: int, how: str, row: Row) -> Refused:
        """Return the refusal that names the change at this position as the obstacle."""
        later = self._view.ledger.change(position=position)
        id = record_id(row) or row.id
        records = self._view.ledger.rows(Record, self._view.position, id=id)
        what = self._view.label(records[0]) if records else id
        if later:
            return _InTheWay(Obstacle(later, f"{how} {what}"))
        return Refused(f"Can't undo {self._change.id}: another part of this call {how} {what}. Leave that part out.")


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
