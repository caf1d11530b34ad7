"""What a change did, described once for the log, the terminal and the dashboard, which only put it into words.

A change may touch many thousands of records, so a description covers a part of it: either its first operations
(`describe_operations`), or one page of its records (`describe_records`).
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

from erstwhile.model.records import Assertion, Change, Link, Mark, Operation, Passage, Record, Row, record_id
from erstwhile.model.replies import ReplyRecord, headline
from erstwhile.recall.state import judges
from erstwhile.recall.state.mutes import MUTED
from erstwhile.recall.state.verdicts import FINDING
from erstwhile.recall.undone import undone_by
from erstwhile.recall.view import View

MOST_RECORDS = 1_000  # of one change, that can be paged through
MOST_EDITS = 12  # of one record, and of the marks, on a page of records
_MOST_OPERATIONS = 2_000  # of one change, that are read

_ACTION_OF_STANCE = {"says": "assert", "ends": "end", "confirms": "confirm", "doubts": "weaken"}
# The marks that are listed beside a page of records. The others are bookkeeping.
_NOTABLE_MARKS = [judges.VERDICT, judges.JUDGE, judges.RULE, FINDING, MUTED, "vocabulary"]
_ATTRIBUTES = (
    *("type", "subject", "relation", "object", "value", "fields", "tags", "aliases"),
    *("project", "world", "confidence", "importance"),
)

Outcome = Literal["added", "status changed", "reworded", "amended", "asserted", "linked"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """What a change did to one row: a record, or one of the record's assertions or links."""

    action: str  # such as create, amend, approve, end or link
    record: Record  # as the change left it
    row: Row
    previous: Record | None  # the record's earlier version, if the row is the record itself
    is_new: bool
    is_removed: bool
    speaker: str  # of an assertion, by the name that the judge goes by now
    target: Record | None  # of a link, unless it is gone


@dataclass(frozen=True, slots=True, kw_only=True)
class MarkEdit:
    """A mark that a change set or removed."""

    action: str
    kind: str
    name: str
    is_removed: bool
    verdict: str = ""  # on a change or a finding
    counts_as: str = ""  # the name that a judge goes by
    is_approved: bool = False  # of a judge


@dataclass(frozen=True, slots=True, kw_only=True)
class GivenVerdict(ReplyRecord):
    """A judge's later verdict on a change."""

    by: str
    verdict: str
    reason: str


@dataclass(frozen=True, slots=True)
class TouchedRecord:
    """All that a change did to one record."""

    record: Record  # as the change left it
    edits: list[Edit]
    is_gone: bool  # its creation has been undone since

    @property
    def previous(self) -> Record | None:
        """The record's earlier version, if the change wrote a new one."""
        return next((edit.previous for edit in self.edits if edit.previous), None)

    @property
    def outcome(self) -> Outcome:
        """The main thing that happened to the record."""
        previous = self.previous
        if previous:
            if previous.status != self.record.status:
                return "status changed"
            if (previous.title, previous.text) != (self.record.title, self.record.text):
                return "reworded"
            return "amended"
        if not self.edits or not self.edits[0].is_new:
            return "amended"
        row = self.edits[0].row
        if isinstance(row, Record):
            return "added"
        return "asserted" if isinstance(row, Assertion) else "linked"

    @property
    def changed_attributes(self) -> list[str]:
        """The names of what changed, besides the wording, the status, the pin and the authority."""
        previous = self.previous
        if previous is None:
            return []
        return [name for name in _ATTRIBUTES if getattr(previous, name) != getattr(self.record, name)]


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangeDescription:
    """A change, who made and judged it, and a part of what it did."""

    change: Change
    by: str
    accepted_by: str
    undone_by: Change | None
    verdicts: list[GivenVerdict]  # the oldest first
    edits: list[Edit | MarkEdit]
    records: list[TouchedRecord]  # those of the edits
    total: int  # how many operations, or records, there were to choose the part from
    passages_added: int
    passages_removed: int

    @property
    def marks(self) -> list[MarkEdit]:
        return [edit for edit in self.edits if isinstance(edit, MarkEdit)]


def describe_operations(view: View, change: Change, limit: int) -> ChangeDescription:
    """Describe a change by the first operations that tell a reader something."""
    operations = view.ledger.operations(change.position, limit=_MOST_OPERATIONS)
    notable = _notable(operations)
    part = notable[:limit]
    ids = [record_id(operation.row) for operation in part if not isinstance(operation.row, Mark)]
    passages = [operation for operation in operations if isinstance(operation.row, Passage)]
    added = sum(operation.before is None for operation in passages)
    removed = sum(operation.after is None for operation in passages)
    return _describe(view, change, ids, part, total=len(notable), passages=(added, removed))


def describe_records(view: View, change: Change, page: range) -> ChangeDescription:
    """Describe a change by one page of the records that it touched, and by its marks."""
    queries = view.tables.changes
    all_ids = queries.touched(change.position, MOST_RECORDS)
    ids = all_ids[page.start : page.stop]
    by_record: dict[str, list[Operation]] = defaultdict(list)
    for operation in queries.operations_on(change.position, ids):
        by_record[record_id(operation.row)].append(operation)
    part = [operation for id in ids for operation in by_record[id][:MOST_EDITS]]
    part += queries.marks_set(change.position, _NOTABLE_MARKS)[:MOST_EDITS]
    written, added, removed = queries.rows_written(change.position)
    return _describe(view, change, ids, part, total=max(written, len(all_ids)), passages=(added, removed))


def _describe(
    view: View, change: Change, ids: list[str], operations: list[Operation], *, total: int, passages: tuple[int, int]
) -> ChangeDescription:
    """Describe these operations of a change, which belong to the records with these ids or are marks."""
    as_left = {record.id: record for record in view.ledger.rows(Record, change.position, id=ids)}
    targets = [operation.row.target for operation in operations if isinstance(operation.row, Link)]
    existing = {record.id: record for record in view.records(id=[*ids, *targets])}

    touched = {id: TouchedRecord(as_left[id], [], id not in existing) for id in ids if id in as_left}
    edits: list[Edit | MarkEdit] = []
    for operation in operations:
        row = operation.row
        if isinstance(row, Mark):
            edits.append(_mark_edit(operation, row))
        elif record_id(row) in touched:
            owner = touched[record_id(row)]
            edit = Edit(
                action=_action(operation),
                record=owner.record,
                row=row,
                previous=operation.before if isinstance(operation.before, Record) else None,
                is_new=operation.before is None,
                is_removed=operation.after is None,
                speaker=judges.judge_of(view, row.speaker) if isinstance(row, Assertion) else "",
                target=existing.get(row.target) if isinstance(row, Link) else None,
            )
            edits.append(edit)
            owner.edits.append(edit)

    added, removed = passages
    return ChangeDescription(
        change=change,
        by=judges.judge_of(view, change.actor),
        accepted_by=judges.judge_of(view, change.accepted_by) if change.accepted_by else "",
        undone_by=undone_by(view, change),
        verdicts=[_given_verdict(view, mark) for mark in judges.verdicts(view, change.id)],
        edits=edits,
        records=list(touched.values()),
        total=total,
        passages_added=added,
        passages_removed=removed,
    )


def _notable(operations: list[Operation]) -> list[Operation]:
    """Leave out passages, bookkeeping marks, and the rows that come along with a new record."""
    created = {operation.row.id for operation in operations if operation.before is None}
    approved: set[str] = set()
    notable = []
    for operation in operations:
        row = operation.row
        owner = record_id(row)
        if isinstance(row, Passage) or (owner != row.id and owner in created):
            continue
        if isinstance(row, Mark) and row.kind.startswith(("tombstone", "imported")):
            continue
        # To approve a record is to amend each of its rows, which is one thing to a reader.
        if _is_approval(operation):
            if owner in approved:
                continue
            approved.add(owner)
        notable.append(operation)
    return notable


def _action(operation: Operation) -> str:
    """Name an operation after the action of `revise` that makes it, where the ledger's own word would tell less."""
    if operation.before is None and isinstance(operation.after, Assertion):
        return _ACTION_OF_STANCE[operation.after.stance]
    return "approve" if _is_approval(operation) else operation.name


def _is_approval(operation: Operation) -> bool:
    """Tell whether an operation makes a row the owner's, and does nothing else."""
    before = operation.before
    if not isinstance(before, Record | Assertion | Link) or before.authority == "owner":
        return False
    return replace(before, authority="owner") == operation.after


def _mark_edit(operation: Operation, mark: Mark) -> MarkEdit:
    edit = MarkEdit(action=operation.name, kind=mark.kind, name=mark.name, is_removed=operation.after is None)
    if mark.kind in (judges.VERDICT, FINDING):
        return replace(edit, verdict=mark.value["verdict"])
    if mark.kind == judges.JUDGE:
        return replace(edit, counts_as=mark.value.get("as", ""), is_approved=bool(mark.value.get("approved")))
    return edit


def _given_verdict(view: View, mark: Mark) -> GivenVerdict:
    return GivenVerdict(
        by=judges.judge_of(view, mark.value["by"]),
        verdict=mark.value["verdict"],
        reason=headline(mark.value.get("reason", ""), 400),
    )
