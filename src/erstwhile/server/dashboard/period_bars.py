"""Lays periods out as bars on one time axis. Every place is a percentage of the axis's width."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from erstwhile.model.time.dates import DAY, Moment, date_of, day, start_of
from erstwhile.model.time.periods import ALWAYS, NEVER, UNKNOWN, Span, dated
from erstwhile.model.time.showing import local_bound

Look = Literal["held", "imprecise", "unplaced", "open"]
Tip = Literal["open", "unknown", "label", "followed"]

_MARGIN = 0.12  # of the dates' own extent, on each side: room for the ends that have no date
_SHORTEST_AXIS = 8 * DAY
_STUB = 7.0  # the length of a stretch that no date bounds
_THINNEST = 0.6
_MOST_TICKS = 6
_MOST_YEARS = 9
_MONTH_STEPS = (1, 2, 3, 6, *(12 * years for years in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)))


class Stretch(NamedTuple):
    """A part of a bar that is drawn in one way."""

    look: Look
    x: float
    width: float


@dataclass(frozen=True, slots=True)
class Bar:
    """One assertion's period: its stretches, the marks at its ends, and where it was said."""

    stretches: list[Stretch]
    tips: list[tuple[Tip, float]]
    said: float


@dataclass(frozen=True, slots=True)
class Axis:
    """The time from one instant to another, across a page."""

    first: int
    last: int

    def place(self, at: int) -> float:
        return round(min(max(100 * (at - self.first) / (self.last - self.first), 0), 100), 2)

    def ticks(self) -> list[tuple[float, str]]:
        """Return the place and the words of each round date that isn't too near an end."""
        ticks = []
        for tick, words in self._round_dates():
            x = self.place(start_of(tick))
            if 4 < x < 96:
                ticks.append((x, words))
        return ticks

    def _round_dates(self) -> list[tuple[date, str]]:
        first = date_of(self.first)
        last = date_of(self.last)
        length = (last - first).days
        if length < 75:
            ordinals = range(first.toordinal(), last.toordinal() + 1, length // _MOST_TICKS + 1)
            return [(tick, f"{tick.day} {tick:%b}") for tick in map(date.fromordinal, ordinals)]
        start = first.year * 12 + first.month - 1
        end = last.year * 12 + last.month - 1
        step = next(step for step in _MONTH_STEPS if end - start < step * (_MOST_TICKS if step < 12 else _MOST_YEARS))
        first_round_month = start + -start % step
        ticks = [date(month // 12, month % 12 + 1, 1) for month in range(first_round_month, end + 1, step)]
        return [(tick, f"{tick:%b} {tick.year}" if step < 12 else str(tick.year)) for tick in ticks]


def axis_for(spans: Sequence[Span], *also: int) -> Axis:
    """Return an axis that holds the spans' dates and the instants `also`, with a margin."""
    instants = [*also, *(at for span in spans for at in _instants(span) if ALWAYS < at < NEVER)]
    first = min(instants)
    last = max(instants)
    margin = int(max((last - first) * _MARGIN, (_SHORTEST_AXIS - (last - first)) / 2))
    return Axis(first - margin, last + margin)


def _instants(span: Span) -> Iterator[int]:
    yield from (span.assertion.said_at, span.end.earliest, span.end.latest)
    if span.start:
        yield from (span.start.earliest, span.start.latest)


def bar(span: Span, axis: Axis, now: int) -> Bar:
    """Lay a span out as a bar, which is solid only where it provably held, or is taken to hold until today."""
    end = span.end
    said = axis.place(span.assertion.said_at)
    stretches: list[Stretch] = []
    tips: list[tuple[Tip, float]] = []

    def add(look: Look, left: float, right: float) -> None:
        if right > left:
            stretches.append(Stretch(look, round(left, 2), round(max(right - left, _THINNEST), 2)))

    if span.start:
        sure = axis.place(span.start.latest)
        add("imprecise", axis.place(span.start.earliest), sure)
    else:
        sure = min(said, axis.place(end.earliest if dated(end.text) else end.latest))
        left = max(sure - _STUB, 1)
        add("unplaced", left, sure)
        tips.append(("label" if span.assertion.valid_from else "unknown", round(left, 2)))
    if not end.text:
        until = max(axis.place(now), sure)
        last = 99.0
        add("open", until, last)
        tips.append(("open", last))
    elif dated(end.text):
        until = axis.place(end.earliest)
        last = axis.place(end.latest)
        add("imprecise", max(until, sure), last)
    else:
        until = max(sure, said if span.assertion.said_at < end.latest else 0, axis.place(end.placed_until))
        last = axis.place(end.latest) if end.latest < NEVER else round(min(until + _STUB, 99), 2)
        add("unplaced", until, last)
        tips.append(("unknown" if end.text == UNKNOWN else "label", last))
    if not stretches or until == sure:
        until = max(until, sure + _THINNEST)
    add("held", sure, until)
    if span.successor and dated(end.text):
        tips.append(("followed", last))
    return Bar(stretches, tips, said)


def in_words(span: Span) -> str:
    """Return a span's start and end as a phrase."""
    start = f"from {_bound(span.assertion.valid_from, span.start)}" if span.assertion.valid_from else "no stated start"
    if span.end.text == UNKNOWN:
        return f"{start}, over by {day(span.end.latest)}"
    return f"{start} until {_bound(span.end.text, dated(span.end.text))}" if span.end.text else f"{start}, no known end"


def _bound(text: str, moment: Moment | None) -> str:
    return local_bound(moment.text) if moment else f"“{text.removeprefix('label:')}”"
