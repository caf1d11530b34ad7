"""What happened, in content time; or when the memory learned it, in record time.

Lays dated things along a line, with its long gaps and the present.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby, islice, pairwise
from typing import Any, Generic, TypeVar

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import REAL
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.requests.reads import Timeline
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.time.dates import DAY, Moment, day, instant, parse_moment
from erstwhile.recall import log
from erstwhile.recall.timeline import Line, Point
from erstwhile.recall.view import View
from erstwhile.server.dashboard.formatting import bound_words, date_words, entry, gap_words, window
from erstwhile.server.dashboard.request import Shown, Visit, page

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Stop(Generic[T]):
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
        return self.moment.latest - self.moment.earliest > DAY


@dataclass(frozen=True, slots=True, kw_only=True)
class Stretch:
    """The part of the line that one page shows."""

    now: Moment
    window: tuple[int, int]
    is_first: bool
    is_last: bool
    is_backwards: bool
    long_days: int  # a gap of so many days is labelled


def stops(placed: Iterable[tuple[Moment, T]], stretch: Stretch) -> list[Stop[T]]:
    found = [
        Stop(moment, [item for _, item in own], is_future=moment.earliest > stretch.now.latest)
        for moment, own in groupby(placed, lambda pair: pair[0])
    ]
    if found and (place := _place_of_now(found, stretch)) is not None:
        found.insert(place, Stop(stretch.now))
    return found[:1] + [replace(stop, gap=_gap(last.moment, stop.moment, stretch)) for last, stop in pairwise(found)]


def _place_of_now(found: list[Stop[T]], stretch: Stretch) -> int | None:
    """None if it falls outside the range, or at the edge of a page that has a neighbour there."""
    place = sum(stop.is_future == stretch.is_backwards for stop in found)
    start, end = stretch.window
    is_elsewhere = (place == 0 and not stretch.is_first) or (place == len(found) and not stretch.is_last)
    return None if is_elsewhere or stretch.now.latest < start or stretch.now.earliest >= end else place


def _gap(last: Moment, following: Moment, stretch: Stretch) -> str:
    earlier, later = (following, last) if stretch.is_backwards else (last, following)
    words = gap_words(earlier, later, least_days=stretch.long_days)
    return words and f"{words} {'earlier' if stretch.is_backwards else 'later'}"


_PAGE = 40
_TRAY = 12
_RECORDS = 3


@page("/timeline", section="timeline")
def timeline(visit: Visit) -> Shown:
    in_record_time = _one_of(visit, "clock", "record")
    with visit.session.space().view() as view:
        stretch = Stretch(
            now=instant(view.now),
            window=window(visit.text("from"), visit.text("to")),
            is_first=not visit.number("offset"),
            is_last=True,
            is_backwards=_one_of(visit, "order", "newest"),
            long_days=2 if in_record_time else 90,
        )
        values = {
            "in_record_time": in_record_time,
            "worlds": [world for world in log.worlds(view) if in_record_time or world != REAL],
            "timelines": [one.title for one in view.records(type="timeline") if one.status == "active"],
            "is_filtered": bool(visit.arguments("about", "world", "timeline", "from", "to", "offset")),
        } | dict.fromkeys(("stops", "more", "undated", "next_undated", "unknown", "today"), "")
        try:
            values |= (_record_time if in_record_time else _content_time)(visit, view, stretch)
        except NotFound as error:  # shown under the filters, where it can be put right
            values["unknown"] = str(error)
    return Shown("timeline.html", "Timeline", values)


def _one_of(visit: Visit, name: str, other: str) -> bool:
    if visit.text(name) not in ("", other):
        raise Refused(f"`{name}` can be `{other}`, or left out.")
    return bool(visit.text(name))


def _content_time(visit: Visit, view: View, stretch: Stretch) -> dict[str, Any]:
    # A request that has only an end is read from there backwards.
    narrowing = without_empty(worlds=visit.texts("world"), before=stretch.is_backwards and "9999")
    line = Line(view, validate_request(Timeline, visit.arguments("about", "timeline") | narrowing))
    offset, skipped = visit.number("offset"), visit.number("undated")
    # The offset counts from the date on which the last page ended, so a late page costs no more than the first.
    resumed_at = visit.text("at") if offset else ""
    points = list(islice(line.dated(*stretch.window, resumed_at), offset, offset + _PAGE + 1))
    undated = list(islice(line.undated(), skipped, skipped + _TRAY + 1))
    view.preload(point.record for point in (*points, *undated))
    stretch = replace(stretch, now=line.now, is_last=len(points) <= _PAGE)
    return {
        "stops": stops([(parse_moment(point.date), _shown(line, point)) for point in points[:_PAGE]], stretch),
        "more": not stretch.is_last and visit.here(**_after(points[:_PAGE], resumed_at, offset)),
        "undated": [_shown(line, point) for point in undated[:_TRAY]],
        "next_undated": len(undated) > _TRAY and skipped + _TRAY,
        "today": day(line.now.earliest),
    }


def _after(points: list[Point], resumed_at: str, offset: int) -> dict[str, Any]:
    last = points[-1].date
    if points[0].date == last:
        return {"at": resumed_at, "offset": offset + len(points)}
    return {"at": last, "offset": sum(point.date == last for point in points)}


def _shown(line: Line, point: Point) -> Reply:
    hit = line.shown(point)
    bounds = {name: bound_words(hit.get(name, "")) for name in ("date", "valid_from", "valid_until")}
    return hit | bounds | {"edge": point.edge}


def _record_time(visit: Visit, view: View, stretch: Stretch) -> dict[str, Any]:
    offset = visit.number("offset")
    wanted = log.Wanted(window=stretch.window, record=visit.text("about"), world=visit.text("world"))
    order = "newest" if stretch.is_backwards else "oldest"
    found = log.changes(view, wanted, range(offset, offset + _PAGE + 1), order)
    placed = [(parse_moment(day(change.at)), entry(view, change, range(_RECORDS))) for change in found[:_PAGE]]
    stretch = replace(stretch, is_last=len(found) <= _PAGE)
    return {"stops": stops(placed, stretch), "more": not stretch.is_last and visit.here(offset=offset + _PAGE)}
