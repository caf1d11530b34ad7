"""Instants as replies give them: in the reader's zone, with its offset, so the first ten characters are their day."""

from contextlib import suppress
from datetime import datetime

from erstwhile.model.errors import Refused
from erstwhile.model.time.dates import MINUTE, SECOND, is_date_only, iso, local, microseconds, parse_moment, wall_clock


def local_iso(at: int) -> str:
    """Return a stored instant as text, such as 2025-03-01T02:00:00-08:00. A date without a time keeps its day."""
    return iso(at) if is_date_only(at) else with_offset(at)


def to_the_second(at: int) -> str:
    """Return `local_iso` without a fraction. Only a change's time, which may be given as `known_at`, needs one."""
    return iso(at) if is_date_only(at) else with_offset(at - at % SECOND)


def local_bound(bound: str) -> str:
    """Return a period's start or end for a reply. A time is given in the reader's zone, and all else as it stands."""
    if bound[:1].isdecimal() and bound.endswith("Z"):
        with suppress(Refused):
            return with_offset(parse_moment(bound).earliest)
    return bound


def minute_words(text: str) -> str:
    """Word a reply's time for reading, such as 2025-03-01 02:00 UTC-08:00."""
    return f"{text[:10]} {datetime.fromisoformat(text):%H:%M %Z}"


def with_offset(at: int) -> str:
    """Return an instant that is known to have a time of day, as text in the reader's zone."""
    offset = wall_clock(at) - at
    there = local(at)
    # ISO 8601 has no offsets with seconds, as towns had before time zones, and no day beyond the years 1 and 9999.
    if offset == 0 or offset % MINUTE or microseconds(there) != at:
        return iso(at)
    return iso(at + offset).removesuffix("Z") + there.isoformat()[-6:]
