"""`log`: finds changes in the ledger, and words their descriptions as a reply."""

from dataclasses import dataclass, field, replace

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Assertion, Change, Link, parse_citation
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord, headline
from erstwhile.model.requests.reads import Changes, Log
from erstwhile.model.time.periods import UNKNOWN
from erstwhile.model.time.showing import local_iso
from erstwhile.recall.changes import Edit, GivenVerdict, MarkEdit, describe_operations
from erstwhile.recall.state import judges, merges
from erstwhile.recall.state.merges import concerning, named_in
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection
from erstwhile.store.queries.actors import ChangeFilter

_MOST_SHOWN = 10  # of a change's operations, and of its verdicts
_LONGEST_TEXT = 100  # to look for


@dataclass(frozen=True, slots=True, kw_only=True)
class LoggedOperation(ReplyRecord):
    """One thing that a change did, as the log shows it."""

    op: str
    id: str = ""
    kind: str
    text: str
    was: str = ""
    status: str = ""
    link: str = ""
    stance: str = ""
    valid_until: str = ""
    labels: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class LoggedChange(ReplyRecord):
    """A change as `log` and `timeline` show it."""

    id: str
    at: str
    by: str
    unverified_model: str
    accepted_by: str
    verb: str
    channel: str
    authority: str
    reason: str
    certainty: float | None
    batch: str
    undone_by: str
    verdicts: list[GivenVerdict]
    more_verdicts: int | None
    operations: list[LoggedOperation]
    more_operations: int | None
    passages_added: int | None
    passages_removed: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class LogResult(ReplyRecord):
    """The reply of `log`."""

    changes: list[LoggedChange] = field(metadata=ALWAYS_SHOWN)
    next_offset: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangeSearch:
    """The filters of the dashboard's lists of changes. An empty one doesn't narrow."""

    window: tuple[int, int]
    change: str = ""  # or a batch
    record: str = ""
    world: str = ""
    verb: str = ""
    actor: str = ""
    text: str = ""


def log(view: View, request: Log) -> LogResult:
    """Return one page of the changes that a request asks for."""
    end = request.offset + request.limit
    found = requested_changes(view, request, filter_for(view, request.id), range(request.offset, end + 1))
    return LogResult(
        changes=[logged_change(view, change) for change in found[: request.limit]],
        next_offset=end if len(found) > request.limit else None,
    )


def requested_changes(view: View, request: Changes, wanted: ChangeFilter, page: range) -> list[Change]:
    """Return a page of the changes that pass a filter and the request's `by` and `unreviewed`, in its order."""
    if request.by:
        wanted = replace(wanted, actors=judges.names_of(view, request.by))
    if request.unreviewed:
        wanted = replace(wanted, unreviewed=True, self_judged=judges.self_judged(view))
    return view.tables.activity.changes(view.position, wanted, order=request.order, page=page)


def search_changes(view: View, search: ChangeSearch, page: range, order: str = "newest") -> list[Change]:
    """Return a page of the changes that pass the dashboard's filters."""
    if len(search.text) > _LONGEST_TEXT or "\0" in search.text:
        raise Refused(f"The text to look for can have at most {_LONGEST_TEXT} characters, and no NUL. Give less of it.")
    record = search.record
    if record and search.world:
        record = named_in(view, record, [search.world]).id
    wanted = replace(
        during(view, filter_for(view, search.change or record), search.window),
        world=search.world,
        actors=judges.names_of(view, search.actor) if search.actor else None,
        verb=search.verb or None,
        text=search.text,
    )
    return view.tables.activity.changes(view.position, wanted, order=order, page=page)


def filter_for(view: View, reference: str, within: Selection | None = None) -> ChangeFilter:
    """Return the filter for one change, a batch, or the changes to a record or within some worlds and projects."""
    within = within or Selection()
    positions = None
    if reference:
        if view.ledger.changes(after=0, upto=view.position, limit=1, id=reference):
            return ChangeFilter(id=reference)
        if view.ledger.changes(after=0, upto=view.position, limit=1, batch=reference):
            return ChangeFilter(batch=reference)
        positions = _positions_about(view, reference, within.worlds)
    if within.worlds or within.projects:
        inside = view.tables.records.positions_within(view.position, within)
        positions = inside if positions is None else sorted(set(positions) & set(inside))
    return ChangeFilter(positions=positions)


def during(view: View, wanted: ChangeFilter, window: tuple[int, int]) -> ChangeFilter:
    """Narrow a filter to the changes made in a half-open window of time."""

    def position_before(instant: int) -> int:
        return view.ledger.position_at(min(max(instant - 1, 0), view.now))

    start, end = window
    return replace(wanted, after=position_before(start), upto=position_before(end))


def logged_change(view: View, change: Change) -> LoggedChange:
    """Word a change's description for a reply."""
    description = describe_operations(view, change, _MOST_SHOWN)
    then = view.at(change.position)
    operations = [
        _logged_mark(edit) if isinstance(edit, MarkEdit) else _logged_edit(then, edit) for edit in description.edits
    ]
    return LoggedChange(
        id=change.id,
        at=local_iso(change.at),
        by=description.by,
        unverified_model=change.model,
        accepted_by=description.accepted_by,
        verb=change.verb,
        channel=change.channel,
        authority=change.authority,
        reason=change.reason,
        certainty=change.certainty,
        batch=change.batch,
        undone_by=description.undone_by.id if description.undone_by else "",
        verdicts=description.verdicts[-_MOST_SHOWN:],
        more_verdicts=_not_shown(len(description.verdicts)),
        operations=operations,
        more_operations=_not_shown(description.total),
        passages_added=description.passages_added or None,
        passages_removed=description.passages_removed or None,
    )


def verbs(view: View) -> list[str]:
    """Return the verbs that the space's changes have."""
    return view.tables.changes.choices("verb")


def actors(view: View) -> list[str]:
    """Return the judges who have made a change."""
    return sorted({judges.judge_of(view, actor) for actor in view.tables.changes.choices("actor")})


def worlds(view: View) -> list[str]:
    """Return the worlds that any record has ever been in."""
    return view.tables.changes.choices("world")


def _positions_about(view: View, reference: str, worlds: list[str]) -> list[int]:
    """Return the positions of the changes to the record with this id or name."""
    cited = parse_citation(reference)
    id = cited[0] if cited else named_in(view, reference, worlds).id
    record = view.find(id)
    ids = [id]
    if record and record.kind == "entity":
        # An entity itself seldom changes: what is said about it does.
        ids = [*merges.ids(view, id), *concerning(view, id)]
    positions = view.tables.records.positions_changing(view.position, ids)
    if not positions:
        raise NotFound(f"No change, batch or record has the id {id}. `erstwhile log` lists the latest changes.")
    return positions


def _not_shown(count: int) -> int | None:
    return count - _MOST_SHOWN if count > _MOST_SHOWN else None


def _logged_edit(then: View, edit: Edit) -> LoggedOperation:
    """Word an edit. `then` is the view just after its change."""
    record = edit.record
    row = edit.row
    logged = LoggedOperation(
        op=edit.action,
        id=record.id,
        kind=record.kind,
        text=headline(record.text if record.kind == "claim" else record.title, 200),
        status="" if record.status == "active" else record.status,
    )
    if edit.previous and edit.previous.text != record.text:
        logged = replace(logged, was=headline(edit.previous.text, 200))
    if isinstance(row, Link):
        logged = replace(logged, link=f"{row.kind} {row.target}")
    if isinstance(row, Assertion):
        if not edit.is_new and row.stance != "says":
            logged = replace(logged, stance=row.stance)
        if row.valid_until != UNKNOWN:
            logged = replace(logged, valid_until=row.valid_until)
    if then.find(record.id) and is_untrusted(then, record):
        logged = replace(logged, labels=["untrusted"])
    return logged


def _logged_mark(edit: MarkEdit) -> LoggedOperation:
    return LoggedOperation(op=edit.action, kind=edit.kind, text=edit.name, status=_mark_status(edit))


def _mark_status(edit: MarkEdit) -> str:
    """Return what a mark that concerns judges says once the change is made."""
    if edit.is_removed:
        return "removed"
    if edit.kind == judges.VERDICT:
        return edit.verdict
    if edit.counts_as:
        return f"counts as {edit.counts_as}"
    if edit.kind == judges.JUDGE:
        return "approved" if edit.is_approved else "not approved"
    return ""
