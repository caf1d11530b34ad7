"""`timeline`: events and work in the order that they happened, or changes in the order that they were made."""

from dataclasses import dataclass, field, replace
from itertools import islice

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import REAL
from erstwhile.model.replies import ALWAYS_SHOWN, REFERENCE, ReplyRecord
from erstwhile.model.requests.reads import Timeline
from erstwhile.model.time.dates import DAY, parse_moment, wall_clock
from erstwhile.model.time.periods import ALWAYS, NEVER
from erstwhile.model.time.showing import local_bound
from erstwhile.model.time.zones import current_zone
from erstwhile.recall.budget import fit_reply
from erstwhile.recall.dated import Line, PointHit, moment_of
from erstwhile.recall.filters import misnamed, projects_meant
from erstwhile.recall.log import LoggedChange, during, filter_for, logged_change, requested_changes
from erstwhile.recall.newest import kept_up
from erstwhile.recall.view import View
from erstwhile.recall.work import CommitEntry, Period, SessionEntry, Work, commit_entries, session_entries, work_in
from erstwhile.store.ledger import Selection

_SHORTEST_ENTRY = 70  # characters


@dataclass(frozen=True, slots=True, kw_only=True)
class EventsResult(ReplyRecord):
    """The reply of `timeline` for events."""

    warning: str
    timeline: str
    now: str
    events: list[PointHit] = field(metadata=ALWAYS_SHOWN)
    undated: list[PointHit]
    total_sessions: int | None
    sessions: list[SessionEntry]
    total_commits: int | None
    commits: list[CommitEntry]
    next_offset: int | None
    notice: str
    truncated: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangesResult(ReplyRecord):
    """The reply of `timeline` for changes."""

    warning: str
    changes: list[LoggedChange] = field(metadata=ALWAYS_SHOWN)
    next_offset: int | None
    notice: str
    truncated: bool = False


def timeline(view: View, request: Timeline) -> EventsResult | ChangesResult:
    """Return one page of the events or the changes in a request's window."""
    window = _window(request)
    warning = misnamed(view, project=request.projects, world=request.worlds)
    request = request.model_copy(update={"projects": projects_meant(view, request.projects)})
    if request.view == "changes":
        return _changes(view, request, window, warning)
    return _events(view, request, window, warning)


def days_stated(view: View) -> list[int]:
    """Return the days that the space speaks of, in order and counted from the epoch. The view must be the latest."""
    queries = view.tables.records

    def read(after: int = 0) -> list[int]:
        moments = filter(None, map(moment_of, queries.stated_dates(after)))
        return sorted({wall_clock(moment.earliest) // DAY for moment in moments})

    def catch_up(kept: list[int], earlier: int) -> list[int]:
        if queries.withdrawn_dates(earlier) <= queries.stated_dates(earlier):  # as where a claim was only approved
            return sorted({*kept, *read(earlier)})
        return read()

    return kept_up(view, (days_stated, current_zone()), read, catch_up)


def _window(request: Timeline) -> tuple[int, int]:
    """Return the half-open window from the start of `after` to the start of `before`."""
    start = parse_moment(request.after).earliest if request.after else ALWAYS
    end = parse_moment(request.before).earliest if request.before else NEVER
    if end <= start:
        raise Refused(
            f"Nothing can lie from the start of {request.after} (`after`) to the start of {request.before} "
            "(`before`). Give `before` a later date: after 2024 and before 2025 is the year 2024."
        )
    return start, end


def _events(view: View, request: Timeline, window: tuple[int, int], warning: str) -> EventsResult:
    if request.by or request.unreviewed or request.order != "newest":
        raise Refused("`order`, `by` and `unreviewed` choose among changes. Give `view` changes too.")
    work = _work(view, request, window)
    try:
        line = Line(view, request)
    except NotFound:
        if not _is_about_a_file(view, request):
            raise
        line = None
    limit = request.limit
    is_overview = request.detail == "concise" and "limit" not in request.model_fields_set
    if is_overview:
        limit = max(limit, min(max(len(work.sessions), len(work.commits)), request.max_chars // _SHORTEST_ENTRY))
    start = request.offset
    stop = start + limit + 1
    events = [line.hit(point) for point in islice(line.dated(*window), start, stop)] if line else []
    undated = [line.hit(point) for point in islice(line.undated(), start, stop)] if line else []
    sessions = session_entries(view, work.sessions[start:stop], checked=request.limit)
    commits = commit_entries(view, work.commits[start:stop])
    longest = max(len(events), len(undated), len(sessions), len(commits))

    def page(count: int) -> EventsResult:
        return EventsResult(
            warning=warning,
            timeline=line.name if line else "",
            now=local_bound(line.now.text) if line else "",
            events=events[:count],
            undated=undated[:count],
            total_sessions=len(work.sessions) or None,
            sessions=sessions[:count],
            total_commits=len(work.commits) or None,
            commits=commits[:count],
            next_offset=start + count if count < longest else None,
            notice=REFERENCE if count else "",
        )

    return fit_reply(page, min(longest, limit), request.max_chars, thin=_thinned if is_overview else None)


def _work(view: View, request: Timeline, window: tuple[int, int]) -> Work:
    """Return the work in the window. With `about`, it is that which changed a file or a folder of this name."""
    if request.timeline or request.nearest:
        return Work()
    selection = Selection(worlds=request.worlds or [REAL], projects=request.projects)
    return work_in(view, Period(selection, window[0], min(window[1], NEVER - 1), not request.after, request.about))


def _is_about_a_file(view: View, request: Timeline) -> bool:
    """Tell whether `about` is a path that was changed at any time."""
    work = _work(view, request, (ALWAYS, NEVER))
    return bool(request.about and (work.sessions or work.commits))


def _thinned(page: EventsResult) -> EventsResult:
    sessions = [session.thinned() for session in page.sessions]
    return replace(page, sessions=sessions, commits=[commit.thinned() for commit in page.commits])


def _changes(view: View, request: Timeline, window: tuple[int, int], warning: str) -> ChangesResult:
    if request.timeline or request.nearest:
        raise Refused("`timeline` and `nearest` place events. For changes, give `after`, `before` or `about`.")
    wanted = filter_for(view, request.about, Selection(worlds=request.worlds, projects=request.projects))
    stop = request.offset + request.limit + 1
    found = requested_changes(view, request, during(view, wanted, window), range(request.offset, stop))
    changes = [logged_change(view, change) for change in found[: request.limit]]

    def page(count: int) -> ChangesResult:
        return ChangesResult(
            warning=warning,
            changes=changes[:count],
            next_offset=request.offset + count if count < len(found) else None,
            notice=REFERENCE if count else "",
        )

    return fit_reply(page, len(changes), request.max_chars)
