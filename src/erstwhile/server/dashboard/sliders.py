"""Where the two sliders can stop, and where they stand."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from erstwhile.model.records import Change, parse_citation
from erstwhile.model.requests.types import read_date
from erstwhile.model.time.dates import DAY, day, day_number, wall_clock
from erstwhile.recall.timeline import days_stated
from erstwhile.recall.view import View
from erstwhile.server.dashboard.formatting import date_words, day_words, instant_words
from erstwhile.server.dashboard.request import Visit

_ANCHORS = 40
_STOPS = 120
_NEARBY = 20
_DAYS_BEYOND = (1, 7, 14, 30)  # stops after the last date
_FIRST_DAY = (date.min - date(1970, 1, 1)).days
_LAST_DAY = (date.max - date(1970, 1, 1)).days


@dataclass(frozen=True, slots=True)
class Slider:
    """One of the two sliders that move a page through time."""

    name: str  # the argument that it sets
    title: str
    stops: list[tuple[str, str]]  # each a value and its words; the empty value is now
    place: int
    words: str  # for the value that was given, which may lie between two stops


def sliders(visit: Visit) -> list[Slider]:
    """Return the "True on" and "Known on" sliders as a visit has set them."""
    with visit.session.space().view() as latest, visit.view() as then:
        return [
            _true_on(days_stated(latest), latest, visit.text("valid_at")),
            _known_on(latest, then, visit.text("known_at")),
        ]


def scale(stated: Sequence[int], today: int) -> list[int]:
    """Return the days to stop at.

    Each stretch between stated dates gets the same room, so a far-off one squeezes no other.
    """
    anchors = sorted({*(stated[place] for place in _spread(0, len(stated) - 1, _ANCHORS)), today})
    outside = [anchors[0] - 1, *(anchors[-1] + days for days in _DAYS_BEYOND)]
    margins = [min(max(stop, _FIRST_DAY), _LAST_DAY) for stop in outside]
    steps = _STOPS // len(anchors) + 2
    between = (stop for first, last in pairwise(anchors) for stop in _spread(first, last, steps))
    return sorted({*anchors, *between, *margins})


def _spread(first: int, last: int, most: int) -> list[int]:
    """Return up to `most` whole numbers, evenly spaced from `first` to `last`."""
    if last - first < most:
        return list(range(first, last + 1))
    return [first + (last - first) * step // (most - 1) for step in range(most)]


def _true_on(stated: list[int], latest: View, given: str) -> Slider:
    today = day_number(latest.now)
    moment = read_date(given) if given else None
    beginning = [day_number(change.at) for change in latest.ledger.changes(position=1)]
    days = scale(sorted({*stated, *beginning}), today)
    chosen = wall_clock(moment.earliest) // DAY if moment else today
    stops = [("", "") if stop == today else (day(stop * DAY), day_words(stop * DAY)) for stop in days]
    place = min(range(len(days)), key=lambda place: abs(days[place] - chosen))
    return Slider("valid_at", "True on", stops, place, date_words(moment) if moment else "")


def _known_on(latest: View, then: View, given: str) -> Slider:
    """Return the slider of changes. In a long ledger it skips some, but never those next to the one shown."""
    nearby = range(then.position - _NEARBY, then.position + _NEARBY + 1)
    changes = latest.ledger.changes(position=[*_spread(1, latest.position, _STOPS), *nearby])[::-1]
    stops = [*map(_stop, changes), ("", "")]
    if not given:
        return Slider("known_at", "Known on", stops, len(changes), "")
    place = max(sum(change.position <= then.position for change in changes) - 1, 0)
    words = instant_words(then.now) if parse_citation(given) else date_words(read_date(given))
    return Slider("known_at", "Known on", stops, place, words)


def _stop(change: Change) -> tuple[str, str]:
    return change.id, instant_words(change.at)
