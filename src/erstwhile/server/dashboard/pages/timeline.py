"""The timeline page: what happened, or when the memory learned it, along a line with its gaps and the present."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby, islice, pairwise
from typing import Any, Generic, TypeVar

from erstwhile.model.errors import Refused
from erstwhile.model.records import REAL
from erstwhile.model.replies import Reply
from erstwhile.model.requests.reads import Timeline
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.time.dates import DAY, Moment, day, instant, parse_moment
from erstwhile.recall import log
from erstwhile.recall.dated import Lasting, Line, Point
from erstwhile.recall.view import View
from erstwhile.server.dashboard.change_words import entry
from erstwhile.server.dashboard.filters import window
from erstwhile.server.dashboard.formatting import bound_words, date_words, gap_words
from erstwhile.server.dashboard.request import Shown, Visit, page

T = TypeVar("T")

_PAGE = 40
_UNDATED = 12  # in the tray beside the line
_LASTING = 12  # above the line
_RECORDS = 3  # of each change


@dataclass(frozen=True, slots=True)
class Stop(Generic[T]):
    """One date on the line, with what lies there."""

    moment: Moment
    items: list[T] = field(default_factory=list)  # none where it marks the present
    gap: str = ""  # since the stop before it
    is_future: bool = False

    @property
    def words(self) -> list[str]:
        """The date, and the time of day if it has one."""
        return date_words(self.moment).split(", ")

    @property
    def is_vague(self) -> bool:
        return self.moment.latest - self.moment.earliest > 2 * DAY  # a day may have 25 hours


@dataclass(frozen=True, slots=True, kw_only=True)
class Stretch:
    """The part of the line that one page shows."""

    now: Moment
    window: tuple[int, int]
    is_first: bool
    is_last: bool
    is_backwards: bool
    long_days: int  # a gap of so many days is labelled


@dataclass(frozen=True, slots=True, kw_only=True)
class Contents:
    """What one page shows besides its filters."""

    stops: list[Stop[Any]] = field(default_factory=list)
    more: str = ""  # the address of the next page
    undated: list[Reply] = field(default_factory=list)
    next_undated: int = 0
    lasting: list[Reply] = field(default_factory=list)  # what held all through the range
    has_more_lasting: bool = False
    today: str = ""


@page("/timeline", section="timeline")
def timeline(visit: Visit) -> Shown:
    """Show a page of the line, by when things happened or by when they were recorded."""
    in_record_time = _is_chosen(visit, "clock", "record")
    with visit.session.space().view(code=visit.session.code()) as view:
        read_page = _record_time if in_record_time else _content_time
        mistake = None
        try:
            contents = read_page(visit, view, _stretch(visit, view, in_record_time))
        except Refused as refusal:
            contents = Contents()
            mistake = visit.mistake(refusal)
        values = {
            "contents": contents,
            "in_record_time": in_record_time,
            "worlds": [world for world in log.worlds(view) if in_record_time or world != REAL],
            "timelines": [record.title for record in view.records(type="timeline") if record.status == "active"],
            "is_filtered": bool(visit.arguments("about", "world", "timeline", "from", "to", "offset")),
        }
    return Shown("timeline.html", "Timeline", values, mistake)


def _stretch(visit: Visit, view: View, in_record_time: bool) -> Stretch:
    return Stretch(
        now=instant(view.now),
        window=window(visit),
        is_first=not visit.number("offset"),
        is_last=True,
        is_backwards=_is_chosen(visit, "order", "newest"),
        long_days=2 if in_record_time else 90,
    )


def _is_chosen(visit: Visit, name: str, value: str) -> bool:
    """Tell whether a parameter has the one value that it can have."""
    if visit.text(name) not in ("", value):
        raise Refused(f"`{name}` can be `{value}`, or left out.")
    return bool(visit.text(name))


def _content_time(visit: Visit, view: View, stretch: Stretch) -> Contents:
    arguments: dict[str, Any] = {**visit.arguments("about", "timeline"), "worlds": visit.texts("world")}
    if stretch.is_backwards:
        arguments["before"] = "9999"  # a request that has only an end is read from there backwards
    line = Line(view, validate_request(Timeline, arguments))
    offset = visit.number("offset")
    undated_offset = visit.number("undated")
    # The offset counts from the date on which the last page ended, so a late page costs no more than the first.
    resumed_at = visit.text("at") if offset else ""
    points = list(islice(line.dated(*stretch.window, resumed_at), offset, offset + _PAGE + 1))
    undated = list(islice(line.undated(), undated_offset, undated_offset + _UNDATED + 1))
    view.preload(point.record for point in (*points, *undated))
    lasting = line.lasting(*stretch.window, limit=_LASTING) if stretch.is_first else Lasting([], has_more=False)

    stretch = replace(stretch, now=line.now, is_last=len(points) <= _PAGE)
    placed = [(parse_moment(point.date), _in_words(line, point)) for point in points[:_PAGE]]
    return Contents(
        stops=_stops(placed, stretch),
        more="" if stretch.is_last else _next_page(visit, points[:_PAGE], resumed_at, offset),
        undated=[_in_words(line, point) for point in undated[:_UNDATED]],
        next_undated=undated_offset + _UNDATED if len(undated) > _UNDATED else 0,
        lasting=[_in_words(line, point) for point in lasting.points],
        has_more_lasting=lasting.has_more,
        today=day(line.now.earliest),
    )


def _next_page(visit: Visit, points: list[Point], resumed_at: str, offset: int) -> str:
    last_date = points[-1].date
    if points[0].date == last_date:
        return visit.here(at=resumed_at, offset=offset + len(points))
    return visit.here(at=last_date, offset=sum(point.date == last_date for point in points))


def _in_words(line: Line, point: Point) -> Reply:
    """Return a point's hit for the template, with its dates in words."""
    hit = line.hit(point).hit
    return hit.as_reply() | {
        "edge": point.edge,
        "date": bound_words(point.date),
        "valid_from": bound_words(hit.valid_from),
        "valid_until": bound_words(hit.valid_until),
    }


def _record_time(visit: Visit, view: View, stretch: Stretch) -> Contents:
    offset = visit.number("offset")
    search = log.ChangeSearch(window=stretch.window, record=visit.text("about"), world=visit.text("world"))
    order = "newest" if stretch.is_backwards else "oldest"
    found = log.search_changes(view, search, range(offset, offset + _PAGE + 1), order)
    placed = [(parse_moment(day(change.at)), entry(view, change, range(_RECORDS))) for change in found[:_PAGE]]
    stretch = replace(stretch, is_last=len(found) <= _PAGE)
    more = "" if stretch.is_last else visit.here(offset=offset + _PAGE)
    return Contents(stops=_stops(placed, stretch), more=more)


def _stops(placed: Iterable[tuple[Moment, T]], stretch: Stretch) -> list[Stop[T]]:
    """Group dated items, which are in order, into stops. Add the present, and label the long gaps."""
    stops = []
    for moment, pairs in groupby(placed, lambda pair: pair[0]):
        items = [item for _, item in pairs]
        stops.append(Stop(moment, items, is_future=moment.earliest > stretch.now.latest))
    if not stops:
        return []
    place = _place_of_now(stops, stretch)
    if place is not None:
        stops.insert(place, Stop(stretch.now))
    with_gaps = [replace(stop, gap=_gap(last.moment, stop.moment, stretch)) for last, stop in pairwise(stops)]
    return [stops[0], *with_gaps]


def _place_of_now(stops: list[Stop[T]], stretch: Stretch) -> int | None:
    """Return where the present goes, unless that is outside the range or at an edge that another page adjoins."""
    start, end = stretch.window
    if stretch.now.latest < start or stretch.now.earliest >= end:
        return None
    place = sum(stop.is_future == stretch.is_backwards for stop in stops)
    if (place == 0 and not stretch.is_first) or (place == len(stops) and not stretch.is_last):
        return None
    return place


def _gap(last: Moment, following: Moment, stretch: Stretch) -> str:
    if stretch.is_backwards:
        words = gap_words(following, last, least_days=stretch.long_days)
        return f"{words} earlier" if words else ""
    words = gap_words(last, following, least_days=stretch.long_days)
    return f"{words} later" if words else ""
