"""`timeline`: events and work in the order that they happened, or changes in the order that they were made."""

from dataclasses import dataclass, field
from itertools import islice

from erstwhile.model.errors import Refused
from erstwhile.model.records import REAL
from erstwhile.model.replies import ALWAYS_SHOWN, REFERENCE, ReplyRecord
from erstwhile.model.requests.reads import Timeline
from erstwhile.model.time.dates import DAY, parse_moment
from erstwhile.model.time.periods import ALWAYS, NEVER
from erstwhile.recall.budget import fit_reply
from erstwhile.recall.dated import Line, PointHit, moment_of
from erstwhile.recall.filters import misnamed, projects_meant
from erstwhile.recall.log import LoggedChange, during, filter_for, logged_change, requested_changes
from erstwhile.recall.view import View, per_position
from erstwhile.recall.work import CommitEntry, Period, SessionEntry, commits_in, sessions_in
from erstwhile.store.ledger import Selection


@dataclass(frozen=True, slots=True, kw_only=True)
class EventsResult(ReplyRecord):
    """The reply of `timeline` for events."""

    warning: str
    timeline: str
    now: str
    events: list[PointHit] = field(metadata=ALWAYS_SHOWN)
    undated: list[PointHit]
    sessions: list[SessionEntry]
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


@per_position
def days_stated(view: View) -> list[int]:
    """Return the days that the space speaks of, in order and counted from the epoch. The view must be the latest."""
    dates = {date.partition("T")[0] for date in view.tables.records.stated_dates()}
    moments = filter(None, map(moment_of, dates))
    return sorted({moment.earliest // DAY for moment in moments})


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
    line = Line(view, request)
    stop = request.offset + request.limit + 1
    events = [line.hit(point) for point in islice(line.dated(*window), request.offset, stop)]
    undated = [line.hit(point) for point in islice(line.undated(), request.offset, stop)]
    sessions: list[SessionEntry] = []
    commits: list[CommitEntry] = []
    if not (request.timeline or request.about or request.nearest):
        selection = Selection(worlds=request.worlds or [REAL], projects=request.projects)
        period = Period(selection, window[0], min(window[1], NEVER - 1), not request.after, slice(request.offset, stop))
        sessions = sessions_in(view, period)
        commits = commits_in(view, period)
    longest = max(len(events), len(undated), len(sessions), len(commits))

    def page(count: int) -> EventsResult:
        return EventsResult(
            warning=warning,
            timeline=line.name,
            now=line.now.text,
            events=events[:count],
            undated=undated[:count],
            sessions=sessions[:count],
            commits=commits[:count],
            next_offset=request.offset + count if count < longest else None,
            notice=REFERENCE if count else "",
        )

    return fit_reply(page, min(longest, request.limit), request.max_chars)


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
