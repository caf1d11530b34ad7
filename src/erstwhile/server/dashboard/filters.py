"""Checks a page's filters, so that a mistake in one is shown beside it and never passes for an empty memory."""

from dataclasses import replace

from starlette.datastructures import MultiDict

from erstwhile.model.errors import Refused
from erstwhile.model.records import parse_citation
from erstwhile.model.replies import headline
from erstwhile.model.requests.types import read_date
from erstwhile.model.time.dates import Moment
from erstwhile.model.time.periods import ALWAYS, NEVER
from erstwhile.recall.filters import is_unused, near_values
from erstwhile.recall.view import View
from erstwhile.server.dashboard.mistakes import Mistake, Offer, explained, misnamed
from erstwhile.server.dashboard.request import Visit


def date_in(visit: Visit, field: str) -> Moment | None:
    """Return the date in a field, which may be relative, or None if the field is empty."""
    text = visit.text(field)
    try:
        return read_date(text) if text else None
    except Refused as refusal:
        raise explained(refusal, {field: text}, field) from None


def window(visit: Visit, first: str = "from", last: str = "to") -> tuple[int, int]:
    """Return the half-open window of time that takes in the whole of the dates in two fields."""
    since = date_in(visit, first)
    until = date_in(visit, last)
    start = since.earliest if since else ALWAYS
    end = until.latest + 1 if until else NEVER
    if end <= start:
        swapped = Offer("Swap the two dates", {first: visit.text(last), last: visit.text(first)})
        raise Mistake(f"The range ends ({visit.text(last)}) before it starts ({visit.text(first)}).", last, [swapped])
    return start, end


def require_used(visit: Visit, view: View, *fields: str) -> None:
    """Refuse a type, tag, project or world that no record has. Projects name folders, so only an owner sees them."""
    for field in fields:
        for value in visit.texts(field):
            if is_unused(view, field, value):
                near = near_values(view, field, value) if visit.is_owner or field != "project" else []
                raise misnamed(f'No record has the {field} "{headline(value)}".', field, near)


def with_readable_times(visit: Visit) -> tuple[Visit, Mistake | None]:
    """Return the visit without a slider's date that can't be read, and the mistake in it."""
    mistake = None
    for field, text in visit.times.items():
        if field == "known_at" and parse_citation(text):
            continue
        try:
            date_in(visit, field)
        except Mistake as found:
            mistake = Mistake(f"{found} The page is shown without it.", field)
            others = [(name, value) for name, value in visit.given.multi_items() if name != field]
            visit = replace(visit, given=MultiDict(others))
    return visit, mistake
