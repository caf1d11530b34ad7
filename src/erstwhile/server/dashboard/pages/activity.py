"""The ledger: one entry for each change."""

from itertools import groupby

from erstwhile.model.errors import NotFound
from erstwhile.model.time.dates import DAY
from erstwhile.recall import log
from erstwhile.recall.view import View
from erstwhile.server.dashboard.formatting import Entry, calendar, day_words, entry, window
from erstwhile.server.dashboard.request import Shown, Visit, page

_CHANGES = 25
_RECORDS = 8  # of each change in a list
_RECORDS_ALONE = 50


@page("/activity", section="activity")
def changes(visit: Visit) -> Shown:
    filters = visit.arguments("change", "record", "verb", "actor", "text")
    wanted = log.Wanted(window=window(visit.text("from"), visit.text("to")), **filters)
    with visit.session.space().view() as view:
        is_alone = bool(wanted.change and view.ledger.change(id=wanted.change))
        if wanted.change and not is_alone and not view.ledger.changes(batch=wanted.change, limit=1):
            raise NotFound("No change or import has that id. Activity lists them all.")
        try:
            entries, next_offset = (_alone if is_alone else _listed)(view, wanted, visit.number("offset"))
            unknown = ""
        except NotFound as error:  # shown under the filters, where it can be put right
            entries, next_offset, unknown = [], 0, str(error)
        values = {
            "days": [(_day(view, day), list(own)) for day, own in groupby(entries, lambda one: one.change.at // DAY)],
            "next_offset": next_offset,
            "unknown": unknown,
            "is_alone": is_alone,
            "is_filtered": bool(filters or visit.arguments("from", "to") or visit.number("offset")),
            "about": view.find(wanted.record),
            "verbs": log.verbs(view),
            "actors": log.actors(view),
        }
    return Shown("activity.html", "Activity", values)


def _listed(view: View, wanted: log.Wanted, offset: int) -> tuple[list[Entry], int]:
    found = log.changes(view, wanted, range(offset, offset + _CHANGES + 1))
    entries = [entry(view, change, range(_RECORDS)) for change in found[:_CHANGES]]
    return entries, offset + _CHANGES if len(found) > _CHANGES else 0


def _alone(view: View, wanted: log.Wanted, offset: int) -> tuple[list[Entry], int]:
    """Here the pages are of one change's records."""
    listed = range(offset, offset + _RECORDS_ALONE)
    entries = [entry(view, change, listed) for change in log.changes(view, wanted, range(1))]
    has_more = any(min(one.effect.count, log.MOST_LISTED) > listed.stop for one in entries)
    return entries, listed.stop if has_more else 0


def _day(view: View, day: int) -> str:
    name = {0: "Today", 1: "Yesterday"}.get(view.now // DAY - day, f"{calendar(day * DAY):%A}")
    return f"{name}, {day_words(day * DAY)}"
