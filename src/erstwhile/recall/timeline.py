"""`timeline`: events in the order that they happened, or changes in the order that they were made.

What lies on a timeline: events, and the starts and ends of dated claims.

The days that a space speaks of.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Literal, NamedTuple

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import field_facet, name_key
from erstwhile.model.records import REAL, Record, parse_citation
from erstwhile.model.replies import REFERENCE, Reply, headline, without_empty
from erstwhile.model.requests.reads import Timeline
from erstwhile.model.time.dates import DAY, SECOND, Moment, instant, parse_moment
from erstwhile.model.time.periods import ALWAYS, NEVER, dated
from erstwhile.recall.budget import fit
from erstwhile.recall.filters import misnamed, projects_meant
from erstwhile.recall.hits import place_of, short_hit
from erstwhile.recall.log import describe, listed, narrowed
from erstwhile.recall.state import merges
from erstwhile.recall.state.merges import concerning, named_in
from erstwhile.recall.state.status import family_of, members, standing
from erstwhile.recall.view import View, per_position
from erstwhile.store.ledger import Selection

_TRACED = 1_000


class Point(NamedTuple):
    record: str
    edge: Literal["ends", "happens", "starts"]
    date: str


class _Dates(NamedTuple):
    events: dict[str, tuple[str, str]]  # each one's date and timeline
    event_ends: dict[str, int]
    stated: dict[str, list[str]]  # the records of each date or label
    moments: dict[str, Moment]  # of the dates, in order


@per_position
def _dates(view: View, selection: Selection) -> _Dates:
    events, ends = view.tables.records.event_dates(view.position, selection), {}
    stated: dict[str, list[str]] = defaultdict(list)
    for id, (date, _) in events.items():
        stated[date].append(id)
    for id, start, end in view.tables.records.stated_periods(view.position, selection):
        if id not in events:
            _file(stated, id, start, end)
        elif last := dated(end):
            ends[id] = last.latest
    return _Dates(events, ends, dict(stated), _in_time(stated))


def _file(stated: dict[str, list[str]], id: str, *bounds: str) -> None:
    for date in bounds:
        if date[:1].isdecimal() or date.startswith("label:"):
            stated[date].append(id)


def _in_time(dates: Iterable[str]) -> dict[str, Moment]:
    moments = ((date, moment) for date in dates if (moment := _moment(date)))
    return dict(sorted(moments, key=lambda pair: (pair[1].earliest, pair[1].latest)))


class Line:
    """The part of a timeline that a request is about. All its dates are sorted, but only a page of records is read."""

    def __init__(self, view: View, request: Timeline) -> None:
        self._view, self._request = view, request
        timelines = [record for record in view.records(type="timeline") if record.status != "retracted"]
        named = _the_timeline(view, timelines, request) if request.timeline else None
        self.name = named.title if named else ""
        self._own_now = _present(named) if named else None
        self.now = self._own_now or instant(view.now - view.now % SECOND)
        worlds = request.worlds or [named.world if named else REAL]
        selection = Selection(worlds=worlds, projects=request.projects, statuses=["active", "merged"])
        self._events, self._event_ends, self._stated, self._moments = _dates(view, selection)
        placed = {id: timeline for id, (_, timeline) in self._events.items() if timeline}
        self._only = _on(view, named, placed) if named else None
        self._elsewhere = set() if named else {*placed, *(id for other in timelines for id in _on(view, other, {}))}
        if request.about:
            about = named_in(view, request.about, worlds).id
            ids = {*merges.ids(view, about), *concerning(view, about)}
            self._only = ids if self._only is None else self._only & ids

        if self._only is not None:
            self._narrow(replace(selection, ids=list(self._only)))

    def _narrow(self, selection: Selection) -> None:
        view = self._view
        admitted = ((date, [*filter(self._admits, ids)]) for date, ids in self._stated.items())
        stated = defaultdict(list, (pair for pair in admitted if pair[1]))
        # The start that ended a claim may belong to one that is about something else.
        for claim in view.ledger.selected(view.position, selection, limit=_TRACED) if selection.ids else ():
            if claim.relation and claim.id not in self._events:
                _file(stated, claim.id, *(span.end.text for span in standing(view, claim.id).spans))
        self._stated, self._moments = stated, _in_time(stated)

    def _admits(self, id: str) -> bool:
        return id not in self._elsewhere and (self._only is None or id in self._only)

    def dated(self, start: int, end: int, resumed_at: str = "") -> Iterator[Point]:
        """Those that may lie in the window. An event that lasts is in it if any part of it is."""
        moments = {date: moment for date, moment in self._moments.items() if moment.earliest < end}
        dates = self._in_order({**moments, resumed_at: parse_moment(resumed_at)} if resumed_at else moments)
        for date in filter(moments.__contains__, dates[dates.index(resumed_at) if resumed_at else 0 :]):
            ids = [
                id
                for id in self._stated[date]
                if max(moments[date].latest, self._event_ends.get(id, start - 1)) >= start
            ]
            yield from self._points(date, ids)

    def undated(self) -> Iterator[Point]:
        for date, ids in self._stated.items():
            if date not in self._moments:
                yield from self._points(date, ids)

    def _in_order(self, moments: dict[str, Moment]) -> list[str]:
        request = self._request
        dates = sorted(moments, key=lambda date: (moments[date].earliest, moments[date].latest))
        if request.nearest:
            target = self.now if request.nearest.lower() in ("now", "today") else parse_moment(request.nearest)
            return sorted(dates, key=lambda date: _distance(moments[date], target))
        return dates[::-1] if request.before and not request.after else dates

    def _points(self, date: str, ids: list[str]) -> Iterator[Point]:
        seen: set[Point] = set()
        for id in dict.fromkeys(filter(self._admits, ids)):
            for point in [Point(id, "happens", date)] if id in self._events else self._edges(id, date):
                if point not in seen and self._view.record(point.record).status == "active":
                    seen.add(point)
                    yield point

    def _edges(self, id: str, date: str) -> list[Point]:
        """What a claim's date does today: it may end other values of the relation, or have been overtaken."""
        view, own = self._view, merges.root(self._view, id).id
        family = family_of(view, own)
        standings = {own: standing(view, own)} | (members(view, family) if family else {})
        ends = [Point(id, "ends", date) for id, one in standings.items() if any(s.end.text == date for s in one.spans)]
        starts = [Point(own, "starts", date) for span in standings[own].spans if span.assertion.valid_from == date]
        return [point for point in (*ends, *starts) if any(map(self._admits, merges.ids(view, point.record)))]

    def shown(self, point: Point) -> Reply:
        record, moment = self._view.record(point.record), _moment(point.date)
        hit = short_hit(self._view, record)
        tense = moment and _tense(moment, self.now)
        if self._own_now:
            hit["status"] = replace(standing(self._view, record.id), now=self._own_now.latest).status
        return (
            without_empty(date=point.date, edge=point.edge != "happens" and point.edge, tense=tense)
            | hit
            | place_of(record)
        )


def _the_timeline(view: View, timelines: list[Record], request: Timeline) -> Record:
    """A story's timeline is found without naming its world, if no other world has one of that name."""
    wanted, cited = name_key(request.timeline), parse_citation(request.timeline)
    named = [t.id for t in timelines if wanted in map(name_key, (t.title, *t.aliases)) or (cited and cited[0] == t.id)]
    found = [t for t in merges.roots(view, named) if not request.worlds or t.world in request.worlds]
    if len(found) == 1:
        return found[0]
    if not found and (events := view.with_facet(field_facet("timeline", request.timeline))):
        # Events alone make a timeline. Only its own present takes an entity.
        return Record(kind="entity", type="timeline", title=request.timeline, world=events[0].world)
    choices = ", ".join(f"{view.label(t)} in the world {t.world}" for t in (found or timelines)[:10])
    if found:
        raise Refused(f'"{headline(request.timeline)}" matches {len(found)} timelines: {choices}. Pass an id.')
    raise NotFound(
        f'No timeline is named "{headline(request.timeline)}". {f"There are: {choices}. " if choices else ""}'
        "To make one, remember an entity of type timeline, and events `about` it."
    )


def _on(view: View, timeline: Record, placed: dict[str, str]) -> set[str]:
    """What is `about` it, and those events whose field `timeline`, given in `placed`, names it."""
    known = view.find(timeline.id)
    group = merges.group(view, timeline.id) if known else [timeline]
    names = {name_key(name) for member in group for name in (member.id, member.title, *member.aliases)}
    linked = {link.source for link in merges.links_to(view, timeline.id, "about")} if known else set()
    return linked | {id for id, name in placed.items() if name_key(name) in names}


def _present(timeline: Record) -> Moment | None:
    now = str(timeline.fields.get("now") or "")
    try:
        return parse_moment(now) if now else None
    except Refused as error:
        raise Refused(f"Amend the field `now` of the timeline {timeline.id}: {error}") from None


def _moment(date: str) -> Moment | None:
    """An event's date is a field, which may hold anything."""
    try:
        return dated(date)
    except Refused:
        return None


def _tense(moment: Moment, now: Moment) -> str:
    return "past" if moment.latest < now.earliest else "future" if moment.earliest > now.latest else "present"


def _distance(moment: Moment, target: Moment) -> tuple[int, int]:
    """The gap between two dates; and where they overlap, the more exact comes first."""
    return max(moment.earliest - target.latest, target.earliest - moment.latest, 0), moment.latest - moment.earliest


def timeline(view: View, request: Timeline) -> Reply:
    window = _window(request)
    head = without_empty(warning=misnamed(view, project=request.projects, world=request.worlds))
    request = request.model_copy(update={"projects": projects_meant(view, request.projects)})
    return (_changes if request.view == "changes" else _events)(view, request, window, head)


def _window(request: Timeline) -> tuple[int, int]:
    """Half-open, like a period: from the start of `after` to the start of `before`."""
    start = parse_moment(request.after).earliest if request.after else ALWAYS
    end = parse_moment(request.before).earliest if request.before else NEVER
    if end <= start:
        raise Refused(
            f"Nothing can lie from the start of {request.after} (`after`) to the start of {request.before} "
            "(`before`). Give `before` a later date: after 2024 and before 2025 is the year 2024."
        )
    return start, end


def _events(view: View, request: Timeline, window: tuple[int, int], head: Reply) -> Reply:
    if request.by or request.unreviewed or request.order != "newest":
        raise Refused("`order`, `by` and `unreviewed` choose among changes. Give `view` changes too.")
    line = Line(view, request)
    page = (request.offset, request.offset + request.limit + 1)
    events = [line.shown(point) for point in islice(line.dated(*window), *page)]
    undated = [line.shown(point) for point in islice(line.undated(), *page)]
    head |= without_empty(timeline=line.name, now=line.now.text)
    longest = max(len(events), len(undated))

    def build(count: int) -> Reply:
        return (
            head | {"events": events[:count]} | without_empty(undated=undated[:count]) | _tail(request, count, longest)
        )

    return fit(build, min(longest, request.limit), request.max_chars)


def _changes(view: View, request: Timeline, window: tuple[int, int], head: Reply) -> Reply:
    if request.timeline or request.nearest:
        raise Refused("`timeline` and `nearest` place events. For changes, give `after`, `before` or `about`.")
    after, upto = (view.ledger.position_at(min(max(bound - 1, 0), view.now)) for bound in window)
    sought = narrowed(view, request.about, Selection(worlds=request.worlds, projects=request.projects))
    page = range(request.offset, request.offset + request.limit + 1)
    found = listed(view, request, replace(sought, after=after, upto=upto), page)
    changes = [describe(view, change) for change in found[: request.limit]]

    def build(count: int) -> Reply:
        return head | {"changes": changes[:count]} | _tail(request, count, len(found))

    return fit(build, len(changes), request.max_chars)


def _tail(request: Timeline, shown: int, found: int) -> Reply:
    return without_empty(next_offset=shown < found and request.offset + shown, notice=shown > 0 and REFERENCE)


@per_position
def days_stated(view: View) -> list[int]:
    """In order, counted from the epoch. The view is the latest."""
    return sorted(_days(view.tables.records.stated_dates()))


def _days(dates: set[str]) -> set[int]:
    days = set()
    for date in {date.partition("T")[0] for date in dates}:
        with suppress(Refused):
            if moment := dated(date):
                days.add(moment.earliest // DAY)
    return days
