"""The ledger, read as a list of changes.

The ledger, read change by change with the records that each one touched.

Every judge that a space has seen, with its record.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import name_key
from erstwhile.model.records import (
    Assertion,
    Change,
    Link,
    Mark,
    Operation,
    Passage,
    Record,
    Row,
    parse_citation,
    record_id,
)
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.requests.reads import Changes, Log
from erstwhile.model.time.dates import iso
from erstwhile.model.time.periods import UNKNOWN
from erstwhile.recall.hits import when
from erstwhile.recall.state import judges, merges
from erstwhile.recall.state.merges import concerning, named_in
from erstwhile.recall.state.trust import taint
from erstwhile.recall.state.verdicts import FINDING
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection
from erstwhile.store.queries.actors import Sought

_SHOWN = 10
_READ = 2_000
_STANCES = {"says": "assert", "ends": "end", "confirms": "confirm", "doubts": "weaken"}


def log(view: View, request: Log) -> Reply:
    end = request.offset + request.limit
    found = listed(view, request, narrowed(view, request.id), range(request.offset, end + 1))
    changes = [describe(view, change) for change in found[: request.limit]]
    return {"changes": changes} | without_empty(next_offset=len(found) > request.limit and end)


def listed(view: View, request: Changes, sought: Sought, page: range) -> list[Change]:
    if request.by:
        sought = replace(sought, actors=judges.names_of(view, request.by))
    if request.unreviewed:
        sought = replace(sought, unreviewed=True, self_judged=judges.self_judged(view))
    return view.tables.activity.changes(view.position, sought, order=request.order, page=page)


def narrowed(view: View, reference: str, within: Selection | None = None) -> Sought:
    """What to ask the ledger for: one change, a batch, or the changes to a record or to some worlds and projects."""
    ledger, within = view.ledger, within or Selection()
    for column in ("id", "batch"):
        if reference and ledger.changes(after=0, upto=view.position, limit=1, **{column: reference}):
            return Sought(id=reference) if column == "id" else Sought(batch=reference)
    positions = _positions_about(view, reference, within.worlds) if reference else None
    if within.worlds or within.projects:
        inside = view.tables.records.positions_within(view.position, within)
        positions = inside if positions is None else sorted(set(positions) & set(inside))
    return Sought(positions=positions)


def _positions_about(view: View, reference: str, worlds: list[str]) -> list[int]:
    id = cited[0] if (cited := parse_citation(reference)) else named_in(view, reference, worlds).id
    record = view.find(id)
    # An entity itself seldom changes: what is said about it does.
    ids = [*merges.ids(view, id), *concerning(view, id)] if record and record.kind == "entity" else [id]
    if positions := view.tables.records.positions_changing(view.position, ids):
        return positions
    raise NotFound(f"No change, batch or record has the id {id}. `erstwhile log` lists the latest changes.")


def describe(view: View, change: Change) -> Reply:
    operations = view.ledger.operations(change.position, limit=_READ)
    then = view.at(change.position)
    passages = Counter(
        bool(op.after) for op in operations if isinstance(op.row, Passage) and not (op.before and op.after)
    )
    created = {op.row.id for op in operations if op.before is None}
    shown = [op for op in operations if not isinstance(op.row, Passage) and concerned(op) not in created - {op.row.id}]
    shown = [op for op in shown if not (isinstance(op.row, Mark) and op.row.kind.startswith(("tombstone", "imported")))]
    told = _without_repeats(shown)
    verdicts = judges.verdicts(view, change.id)
    return without_empty(
        id=change.id,
        at=iso(change.at),
        by=judges.judge_of(view, change.actor),
        unverified_model=change.model,
        accepted_by=change.accepted_by and judges.judge_of(view, change.accepted_by),
        verb=change.verb,
        channel=change.channel,
        authority=change.authority,
        reason=change.reason,
        certainty=change.certainty,
        batch=change.batch,
        verdicts=[_verdict(view, mark) for mark in verdicts[-_SHOWN:]],
        more_verdicts=len(verdicts) > _SHOWN and len(verdicts) - _SHOWN,
        operations=[_operation(then, operation) for operation in told[:_SHOWN]],
        more_operations=len(told) > _SHOWN and len(told) - _SHOWN,
        passages_added=passages[True] or None,
        passages_removed=passages[False] or None,
    )


def _without_repeats(operations: list[Operation]) -> list[Operation]:
    """To approve a record is to amend each of its rows, which is one thing to a reader."""
    once: dict[object, Operation] = {}
    for place, operation in enumerate(operations):
        once.setdefault(concerned(operation) if _name(operation) == "approve" else place, operation)
    return list(once.values())


def _name(operation: Operation) -> str:
    """That of the action which does this, where the grammar's own word would tell less."""
    match operation.before, operation.after:
        case None, Assertion(stance=stance):
            return _STANCES[stance]
        case Record() | Assertion() | Link() as before, after if replace(before, authority="owner") != before:
            approved = after and replace(before, authority="owner", since=after.since) == after
            return "approve" if approved else operation.name
        case _:
            return operation.name


def _verdict(view: View, mark: Mark) -> Reply:
    reason = headline(mark.value.get("reason", ""), 400)
    return without_empty(by=judges.judge_of(view, mark.value["by"]), verdict=mark.value["verdict"], reason=reason)


def _marked(mark: Row | None) -> str:
    """What a mark that concerns judges says once the change is made."""
    match mark:
        case Mark(kind=judges.VERDICT):
            return str(mark.value["verdict"])
        case Mark(kind=judges.JUDGE) if "as" in mark.value:
            return f"counts as {mark.value['as']}"
        case Mark(kind=judges.JUDGE):
            return "approved" if mark.value.get("approved") else "not approved"
        case _:
            return "" if mark else "removed"


def concerned(operation: Operation) -> str:
    """The id of the record that its row belongs to, or of the mark."""
    return record_id(operation.row) or operation.row.id


def _operation(then: View, operation: Operation) -> Reply:
    row = operation.row
    if isinstance(row, Mark):
        return without_empty(op=operation.name, kind=row.kind, text=row.name, status=_marked(operation.after))
    (record,) = then.ledger.rows(Record, then.position, id=concerned(operation))
    before = operation.before
    reworded = isinstance(before, Record) and before.text != record.text
    return without_empty(
        op=_name(operation),
        id=record.id,
        kind=record.kind,
        text=headline(record.text if record.kind == "claim" else record.title, 200),
        was=reworded and isinstance(before, Record) and headline(before.text, 200),
        status=record.status != "active" and record.status,
        link=isinstance(row, Link) and f"{row.kind} {row.target}",
        stance=isinstance(row, Assertion) and bool(before) and row.stance != "says" and row.stance,
        valid_until=isinstance(row, Assertion) and row.valid_until != UNKNOWN and row.valid_until,
        **taint(then, record) if then.find(record.id) else {},
    )


MOST_LISTED = 1_000
_LONGEST_TEXT = 100
# Other marks are bookkeeping.
_TELLING = [judges.VERDICT, judges.JUDGE, judges.RULE, FINDING, "vocabulary"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Wanted:
    """An empty one doesn't narrow."""

    window: tuple[int, int]
    change: str = ""  # or a batch
    record: str = ""
    world: str = ""
    verb: str = ""
    actor: str = ""
    text: str = ""


@dataclass(frozen=True, slots=True)
class Touch:
    record: Record  # as the change left it
    operations: list[Operation]


@dataclass(frozen=True, slots=True)
class Effect:
    touches: list[Touch]  # those that were asked for
    count: int  # of all; from `MOST_LISTED` on, there may be more
    passages: tuple[int, int]  # added and removed
    marks: list[Operation]


def changes(view: View, wanted: Wanted, page: range, order: str = "newest") -> list[Change]:
    if len(wanted.text) > _LONGEST_TEXT or "\0" in wanted.text:
        raise Refused(f"The text to look for can have at most {_LONGEST_TEXT} characters, and no NUL. Give less of it.")
    after, upto = (view.ledger.position_at(min(max(bound - 1, 0), view.now)) for bound in wanted.window)
    record = wanted.record and wanted.world and named_in(view, wanted.record, [wanted.world]).id
    sought = replace(narrowed(view, wanted.change or record or wanted.record), world=wanted.world)
    actors = judges.names_of(view, wanted.actor) if wanted.actor else None
    sought = replace(sought, after=after, upto=upto, actors=actors, verb=wanted.verb or None, text=wanted.text)
    return view.tables.activity.changes(view.position, sought, order=order, page=page)


def effect(view: View, change: Change, listed: range) -> Effect:
    position = change.position
    every = view.tables.changes.touched(position, MOST_LISTED)
    ids = every[listed.start : listed.stop]
    operations = defaultdict(list)
    for operation in view.tables.changes.operations_on(position, ids):
        operations[concerned(operation)].append(operation)
    records = {record.id: record for record in view.ledger.rows(Record, position, id=ids)}
    written, added, removed = view.tables.changes.rows_written(position)
    touches = [Touch(records[id], operations[id]) for id in ids if id in records]
    marks = view.tables.changes.marks_set(position, _TELLING)
    return Effect(touches, max(written, len(every)), (added, removed), marks)


def verbs(view: View) -> list[str]:
    return view.tables.changes.choices("verb")


def actors(view: View) -> list[str]:
    return sorted({judges.judge_of(view, actor) for actor in view.tables.changes.choices("actor")})


def worlds(view: View) -> list[str]:
    return view.tables.changes.choices("world")


_MODELS_SHOWN = 10


@dataclass(slots=True)
class _Tally:
    made: Counter[str] = field(default_factory=Counter)
    models: Counter[str] = field(default_factory=Counter)
    received: Counter[str] = field(default_factory=Counter)
    given: Counter[str] = field(default_factory=Counter)
    last: int = 0


def roster(view: View) -> Reply:
    """The most recently active first."""
    tallies, known = _tallies(view), judges.known(view)
    listed = [_judge(view, known[key], tallies[key]) for key in sorted(known, key=lambda key: -tallies[key].last)]
    return {"judges": listed} | without_empty(approval_required=judges.needs_approval(view))


def _tallies(view: View) -> dict[str, _Tally]:
    tallies: dict[str, _Tally] = defaultdict(_Tally)

    def of(actor: str) -> _Tally:
        return tallies[name_key(judges.judge_of(view, actor))]

    for actor, model, what, count, last in view.tables.activity.activity(view.now):
        tally = of(actor)
        tally.made[what] += count
        tally.last = max(tally.last, last)
        if model:
            tally.models[model] += count
    for _, actor, _, verdict in view.tables.activity.verdicts_given(view.position):
        if of(actor) is not of(verdict["by"]):
            of(actor).received[verdict["verdict"]] += 1
            of(verdict["by"]).given[verdict["verdict"]] += 1
    return tallies


def _judge(view: View, names: list[str], tally: _Tally) -> Reply:
    name = judges.judge_of(view, names[0])
    return {"name": name, "approved": judges.is_approved(view, name), "changes": tally.made["changes"]} | without_empty(
        also=[other for other in names if other != name],
        proposals={state: count for state, count in tally.made.items() if state != "changes"},
        unverified_models=[model for model, _ in tally.models.most_common(_MODELS_SHOWN)],
        more_models=len(tally.models) > _MODELS_SHOWN and len(tally.models) - _MODELS_SHOWN,
        verdicts_received=dict(tally.received),
        verdicts_given=dict(tally.given),
        last_at=bool(tally.last) and when(tally.last),
    )
