"""The days that a space speaks of."""

from contextlib import suppress
from weakref import WeakKeyDictionary

from erstwhile.model.dates import DAY
from erstwhile.model.errors import Refused
from erstwhile.model.periods import dated
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store.timeline import stated_dates

_FOUND: WeakKeyDictionary[Space, tuple[int, list[int]]] = WeakKeyDictionary()


def stated_days(space: Space, latest: View) -> list[int]:
    """In order, counted from the epoch. They are read again only once the ledger has moved."""
    position, days = _FOUND.get(space, (0, []))
    if position != latest.position:
        days = sorted(_days(stated_dates(latest.ledger.connection)))
        _FOUND[space] = latest.position, days
    return days


def _days(dates: set[str]) -> set[int]:
    days = set()
    for date in {date.partition("T")[0] for date in dates}:
        with suppress(Refused):
            if moment := dated(date):
                days.add(moment.earliest // DAY)
    return days
