"""What lies on a timeline: events, and the starts and ends of dated claims."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal, NamedTuple

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import field_facet, name_key
from erstwhile.model.records import REAL, Record, parse_citation
from erstwhile.model.replies import INLINE, ReplyRecord, headline
from erstwhile.model.requests.reads import Timeline
from erstwhile.model.requests.types import read_date
from erstwhile.model.time.dates import SECOND, Moment, instant, parse_moment
from erstwhile.model.time.periods import Span, dated
from erstwhile.model.time.showing import local_bound
from erstwhile.recall.hits import ShortHit, shown_project, shown_world
from erstwhile.recall.state import merges
from erstwhile.recall.state.merges import concerning, named_in
from erstwhile.recall.state.status import family_of, members, periods_of
from erstwhile.recall.view import View, per_position
from erstwhile.store.ledger import Selection

_MOST_TRACED = 1_000  # claims whose ends are worked out for a narrowed line
_MOST_LASTING = 200  # claims of which it is worked out whether they held all through a window


class Point(NamedTuple):
    """A record at a date: an event that happens, or a claim that starts, ends, or holds since then."""

    record: str
    edge: Literal["ends", "happens", "starts", "holds"]
    date: str


class Lasting(NamedTuple):
    """Claims that held all through a window."""

    points: list[Point]
    has_more: bool  # there may be others


@dataclass(frozen=True, slots=True, kw_only=True)
class PointHit(ReplyRecord):
    """A point as replies show it."""

    date: str
    edge: str  # empty for an event
    tense: str  # empty without a date
    hit: ShortHit = field(metadata=INLINE)


class _Dates(NamedTuple):
    events: dict[str, tuple[str, str]]  # each event's date and timeline
    event_ends: dict[str, int]
    stated: dict[str, list[str]]  # the records of each date or label
    moments: dict[str, Moment]  # of the dates, in order


class Line:
    """The part of a timeline that a request is about. All its dates are sorted, but only a page of records is read."""

    def __init__(self, view: View, request: Timeline) -> None:
        self._view = view
        self._request = request
        timelines = [record for record in view.records(type="timeline") if record.status != "retracted"]
        named = _named_timeline(view, timelines, request) if request.timeline else None
        self.name = named.title if named else ""
        self._own_now = _present_of(named) if named else None
        self.now = self._own_now or instant(view.now - view.now % SECOND)

        worlds = request.worlds or [named.world if named else REAL]
        selection = Selection(worlds=worlds, projects=request.projects, statuses=["active", "merged"])
        self._events, self._event_ends, self._stated, self._moments = _dates(view, selection)

        placed = {id: timeline for id, (_, timeline) in self._events.items() if timeline}
        self._only: set[str] | None = None
        self._elsewhere: set[str] = set()
        if named:
            self._only = _ids_on(view, named, placed)
        else:
            self._elsewhere.update(placed)
            for other in timelines:
                self._elsewhere.update(_ids_on(view, other, {}))
        if request.about:
            about = named_in(view, request.about, worlds).id
            ids = {*merges.ids(view, about), *concerning(view, about)}
            self._only = ids if self._only is None else self._only & ids
        if self._only is not None:
            self._narrow(replace(selection, ids=list(self._only)))

    def dated(self, start: int, end: int, resumed_at: str = "") -> Iterator[Point]:
        """Yield the points that may lie in a window, from the date `resumed_at` on if that is given.

        An event that lasts is in the window if any part of it is.
        """
        moments = {date: moment for date, moment in self._moments.items() if moment.earliest < end}
        if resumed_at:
            dates = self._in_order({**moments, resumed_at: parse_moment(resumed_at)})
            dates = dates[dates.index(resumed_at) :]
        else:
            dates = self._in_order(moments)
        for date in dates:
            if date not in moments:
                continue
            ids = self._stated[date]
            if moments[date].latest < start:
                ids = [id for id in ids if id in self._event_ends and self._event_ends[id] >= start]
            yield from self._points(date, ids)

    def lasting(self, start: int, end: int, *, limit: int) -> Lasting:
        """Return the claims that began before a window and outlasted it, the latest to begin first."""
        earlier = (date for date, moment in reversed(self._moments.items()) if moment.latest < start)
        claims = (id for date in earlier for id in self._stated[date] if id not in self._events and self._admits(id))
        ids = list(islice(claims, _MOST_LASTING + 1))
        self._view.preload(ids)
        points = []
        for claim in merges.roots(self._view, ids[:_MOST_LASTING]):
            spans = periods_of(self._view, claim.id).spans if claim.status == "active" else ()
            since = [span.start.text for span in spans if span.start and _outlasts(span, start, end)]
            if since:
                points.append(Point(claim.id, "holds", since[0]))
        return Lasting(points[:limit], has_more=len(points) > limit or len(ids) > _MOST_LASTING)

    def undated(self) -> Iterator[Point]:
        """Yield the points that have a label, or nothing, for a date."""
        for date, ids in self._stated.items():
            if date not in self._moments:
                yield from self._points(date, ids)

    def hit(self, point: Point) -> PointHit:
        """Return a point's hit, whose tense and status are those of the timeline's own present if it has one."""
        record = self._view.record(point.record)
        hit = replace(ShortHit.of(self._view, record), project=shown_project(record), world=shown_world(record))
        if self._own_now:
            at_own_now = replace(periods_of(self._view, record.id), now=self._own_now.latest)
            hit = replace(hit, status=at_own_now.status)
        moment = moment_of(point.date)
        if point.edge == "holds":  # it may have held again since
            until = periods_of(self._view, record.id).period(moment).get("valid_until", "")
            hit = replace(hit, valid_from=local_bound(point.date), valid_until=local_bound(until))
        return PointHit(
            date=local_bound(point.date),
            edge="" if point.edge == "happens" else point.edge,
            tense=_tense(moment, self.now) if moment else "",
            hit=hit,
        )

    def _narrow(self, selection: Selection) -> None:
        """Keep only the dates of the selected records."""
        view = self._view
        stated: dict[str, list[str]] = defaultdict(list)
        for date, ids in self._stated.items():
            admitted = [id for id in ids if self._admits(id)]
            if admitted:
                stated[date] = admitted
        if selection.ids:
            # The start that ended a claim may belong to one that is about something else.
            for claim in view.ledger.selected(view.position, selection, limit=_MOST_TRACED):
                if claim.relation and claim.id not in self._events:
                    ends = [span.end.text for span in periods_of(view, claim.id).spans]
                    _file_under(stated, claim.id, ends)
        self._stated = stated
        self._moments = _moments_in_order(stated)

    def _admits(self, id: str) -> bool:
        return id not in self._elsewhere and (self._only is None or id in self._only)

    def _in_order(self, moments: dict[str, Moment]) -> list[str]:
        """Sort dates as the request asks: around a date, backwards from an end, or forwards."""
        request = self._request
        dates = sorted(moments, key=lambda date: (moments[date].earliest, moments[date].latest))
        if request.nearest:
            target = self.now if request.nearest.lower() in ("now", "today") else read_date(request.nearest)
            dates.sort(key=lambda date: _distance(moments[date], target))
        elif request.before and not request.after:
            dates.reverse()
        return dates

    def _points(self, date: str, ids: list[str]) -> Iterator[Point]:
        seen: set[Point] = set()
        for id in dict.fromkeys(filter(self._admits, ids)):
            points = [Point(id, "happens", date)] if id in self._events else self._starts_and_ends(id, date)
            for point in points:
                if point not in seen and self._view.record(point.record).status == "active":
                    seen.add(point)
                    yield point

    def _starts_and_ends(self, id: str, date: str) -> list[Point]:
        """Return what a claim's date does today: it may end other values of the relation, or have been overtaken."""
        view = self._view
        claim_id = merges.root(view, id).id
        statuses = {claim_id: periods_of(view, claim_id)}
        family = family_of(view, claim_id)
        if family:
            statuses |= members(view, family)
        points = []
        for member_id, status in statuses.items():
            if any(span.end.text == date for span in status.spans):
                points.append(Point(member_id, "ends", date))
        if any(span.assertion.valid_from == date for span in statuses[claim_id].spans):
            points.append(Point(claim_id, "starts", date))
        return [point for point in points if any(map(self._admits, merges.ids(view, point.record)))]


def _outlasts(span: Span, start: int, end: int) -> bool:
    """Tell whether a span is known to have begun before a window, and not to have ended within it."""
    return span.start is not None and span.start.latest < start and span.end.earliest >= end


def moment_of(date: str) -> Moment | None:
    """Parse a date, or return None: an event's date is a field, which may hold anything."""
    try:
        return dated(date)
    except Refused:
        return None


@per_position
def _dates(view: View, selection: Selection) -> _Dates:
    """Read every date of the selected records, without the records themselves."""
    events = view.tables.records.event_dates(view.position, selection)
    event_ends = {}
    stated: dict[str, list[str]] = defaultdict(list)
    for id, (date, _) in events.items():
        stated[date].append(id)
    for id, start, end in view.tables.records.stated_periods(view.position, selection):
        if id not in events:
            _file_under(stated, id, [start, end])
        elif last := dated(end):
            event_ends[id] = last.latest
    return _Dates(events, event_ends, dict(stated), _moments_in_order(stated))


def _file_under(stated: dict[str, list[str]], id: str, bounds: list[str]) -> None:
    """File a record under those of its bounds that are dates or labels."""
    for bound in bounds:
        if bound[:1].isdecimal() or bound.startswith("label:"):
            stated[bound].append(id)


def _moments_in_order(dates: Iterable[str]) -> dict[str, Moment]:
    moments = [(date, moment) for date in dates if (moment := moment_of(date))]
    moments.sort(key=lambda pair: (pair[1].earliest, pair[1].latest))
    return dict(moments)


def _named_timeline(view: View, timelines: list[Record], request: Timeline) -> Record:
    """Find the request's timeline. A story's is found without naming its world, if no other has one of that name."""
    ids = [timeline.id for timeline in timelines if _is_called(timeline, request.timeline)]
    found = merges.roots(view, ids)
    if request.worlds:
        found = [timeline for timeline in found if timeline.world in request.worlds]
    if len(found) == 1:
        return found[0]
    name = headline(request.timeline)
    if found:
        raise Refused(f'"{name}" matches {len(found)} timelines: {_choices(view, found)}. Pass an id.')

    events = view.with_facet(field_facet("timeline", request.timeline))
    if events:
        # Events alone make a timeline. Only its own present takes an entity.
        return Record(kind="entity", type="timeline", title=request.timeline, world=events[0].world)
    known = f"There are: {_choices(view, timelines)}. " if timelines else ""
    raise NotFound(
        f'No timeline is named "{name}". {known}'
        "To make one, remember an entity of type timeline, and events `about` it."
    )


def _is_called(timeline: Record, reference: str) -> bool:
    cited = parse_citation(reference)
    if cited and cited[0] == timeline.id:
        return True
    return name_key(reference) in map(name_key, (timeline.title, *timeline.aliases))


def _choices(view: View, timelines: list[Record]) -> str:
    return ", ".join(f"{view.label(timeline)} in the world {timeline.world}" for timeline in timelines[:10])


def _ids_on(view: View, timeline: Record, placed: dict[str, str]) -> set[str]:
    """Return what is `about` a timeline, and those events whose field `timeline`, given in `placed`, names it."""
    group = [timeline]
    linked = set()
    if view.find(timeline.id):
        group = merges.group(view, timeline.id)
        linked = {link.source for link in merges.links_to(view, timeline.id, "about")}
    names = {name_key(name) for member in group for name in (member.id, member.title, *member.aliases)}
    return linked | {id for id, name in placed.items() if name_key(name) in names}


def _present_of(timeline: Record) -> Moment | None:
    now = str(timeline.fields.get("now") or "")
    try:
        return parse_moment(now) if now else None
    except Refused as error:
        raise Refused(f"Amend the field `now` of the timeline {timeline.id}: {error}") from None


def _tense(moment: Moment, now: Moment) -> str:
    if moment.latest < now.earliest:
        return "past"
    if moment.earliest > now.latest:
        return "future"
    return "present"


def _distance(moment: Moment, target: Moment) -> tuple[int, int]:
    """Return the gap between two dates, then the first's vagueness: of those that overlap, the exact come first."""
    gap = max(moment.earliest - target.latest, target.earliest - moment.latest, 0)
    return gap, moment.latest - moment.earliest
