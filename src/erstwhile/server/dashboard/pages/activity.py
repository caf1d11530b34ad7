"""The activity page: the ledger, with one entry for each change."""

from datetime import date
from itertools import groupby

from erstwhile.model import limits
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Change
from erstwhile.model.time.dates import date_of
from erstwhile.recall import log
from erstwhile.recall.changes import MOST_RECORDS
from erstwhile.recall.undone import batch_undone_by, undone_by
from erstwhile.recall.view import View
from erstwhile.server.dashboard.change_words import Entry, entry
from erstwhile.server.dashboard.filters import window
from erstwhile.server.dashboard.formatting import calendar_words
from erstwhile.server.dashboard.request import Shown, Visit, page

_CHANGES = 25  # on a page
_RECORDS = 8  # of each change in a list
_RECORDS_ALONE = 50  # of a change that is shown alone


@page("/activity", section="activity")
def changes(visit: Visit) -> Shown:
    """Show the changes that pass the filters, or one change alone."""
    filters = visit.arguments("change", "record", "verb", "actor", "text")
    change = visit.text("change")
    with visit.session.space().view() as view:
        is_alone = bool(change and view.ledger.change(id=change))
        if change and not is_alone and not view.ledger.changes(batch=change, limit=1):
            raise NotFound("No change or import has that id. Activity lists them all.")
        read_page = _page_of_records if is_alone else _page_of_changes
        mistake = None
        try:
            search = log.ChangeSearch(window=window(visit), **filters)
            entries, next_offset = read_page(view, search, visit.number("offset"))
        except Refused as refusal:
            entries = []
            next_offset = 0
            mistake = visit.mistake(refusal)
        obstacles = _obstacles(visit, view)
        by_day = groupby(entries, lambda listed: date_of(listed.change.at))
        values = {
            "days": [(_day_heading(view, day), list(of_day)) for day, of_day in by_day],
            "next_offset": next_offset,
            "is_alone": is_alone,
            "undone_by": _undone_by(view, change),
            "obstacles": [entry(view, later, range(_RECORDS)) for later in obstacles[:_CHANGES]],
            "obstacle_ids": [later.id for later in obstacles],
            "is_filtered": bool(filters or visit.arguments("from", "to") or visit.number("offset")),
            "about": None if mistake else view.find(visit.text("record")),
            "verbs": log.verbs(view),
            "actors": log.actors(view),
        }
    return Shown("activity.html", "Activity", values, mistake)


def _undone_by(view: View, id: str) -> Change | None:
    """Return what undid the change or the batch that the page is about."""
    if not id:
        return None
    change = view.ledger.change(id=id)
    return undone_by(view, change) if change else batch_undone_by(view, id)


def _obstacles(visit: Visit, view: View) -> list[Change]:
    """Return the later changes that an attempt to undo has found in its way."""
    ids = visit.texts("blocked_by")[: limits.LIST]
    if not (ids and visit.is_owner and visit.text("change")):
        return []
    return view.ledger.changes(id=ids)


def _page_of_changes(view: View, search: log.ChangeSearch, offset: int) -> tuple[list[Entry], int]:
    """Return a page of changes, and the next page's offset or 0."""
    found = log.search_changes(view, search, range(offset, offset + _CHANGES + 1))
    entries = [entry(view, change, range(_RECORDS)) for change in found[:_CHANGES]]
    next_offset = offset + _CHANGES if len(found) > _CHANGES else 0
    return entries, next_offset


def _page_of_records(view: View, search: log.ChangeSearch, offset: int) -> tuple[list[Entry], int]:
    """Return one change with a page of its records, and the next page's offset or 0."""
    records = range(offset, offset + _RECORDS_ALONE)
    entries = [entry(view, change, records) for change in log.search_changes(view, search, range(1))]
    has_more = any(min(listed.description.total, MOST_RECORDS) > records.stop for listed in entries)
    next_offset = records.stop if has_more else 0
    return entries, next_offset


def _day_heading(view: View, day: date) -> str:
    days_ago = (date_of(view.now) - day).days
    name = {0: "Today", 1: "Yesterday"}.get(days_ago, f"{day:%A}")
    return f"{name}, {calendar_words(day)}"
