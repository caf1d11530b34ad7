"""Dates as people write them, kept at the precision given.

An instant is a whole number of microseconds since the epoch, in UTC. Days are those of `current_zone`, so the moment
of "2025-03-01" differs from reader to reader, and only its text may be stored.

A column of instants, such as a passage's `at`, holds a date without a time as that date's midnight in UTC. Such a
value is that date in every zone: see `stored_at` and `placed`.
"""

import re
import unicodedata
from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache

from erstwhile.model.errors import Refused
from erstwhile.model.time.zones import current_zone, in_zone

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR: int = 60 * MINUTE
DAY: int = 24 * HOUR

_EPOCH = date(1970, 1, 1)
_FIRST = (date.min - _EPOCH).days * DAY
_LAST = ((date.max - _EPOCH).days + 1) * DAY - 1
_LONGEST = 100

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = {name[:end].lower(): n for n, name in enumerate(MONTH_NAMES, 1) for end in (3, None)} | {"sept": 9}
_WEEKDAYS = {name[:end].lower(): n for n, name in enumerate(WEEKDAY_NAMES) for end in (3, 4, 5, None)}

_HOW = "Write it like 2025, 2025-03, 2025-03-01 or 2025-03-01T10:00:00Z."
_ZONE = r"(?:(?:utc|gmt)? ?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?: \([a-z ]+\))?|z|utc|gmt|ut)"
_CLOCK = re.compile(
    r"(?:(?<=\d)t|(?<![^ ,]))(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m\b)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
)
_ZONE_AFTER_CLOCK = re.compile(rf" ?{_ZONE}(?![^ ,])")
_ZONE_AT_END = re.compile(rf" {_ZONE}$")
_COMPACT_DAY = re.compile(r"^((?:19|20)\d\d)(\d\d)(\d\d)(?=t|$)")
_COMPACT_CLOCK = re.compile(r"(?<=\dt)(\d\d)(\d\d)?(\d\d)?(?![\d:])")
_WEEKDAY = re.compile(rf"\b({'|'.join(_WEEKDAYS)})\b\.?")
_FILLER = re.compile(r"\b(?:on|at|of|the|in)\b|(?<=\d)(?:st|nd|rd|th)\b|[,()]")
_RELATIVE = re.compile(
    r"\b(?:now|today|tonight|yesterday|tomorrow|ago|last|next|this|recently|soon|(?:hour|day|week|month|year)s?)\b"
)

_YEAR = r"(?P<year>\d{4})"
_MONTH = r"(?P<month>\d\d?)"
_NAMED = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_DAY = r"(?P<day>\d\d?)"
_GAP = r"(?:[-/ ]|\. ?)"
_FORMS = (
    _YEAR,
    rf"{_YEAR}{_GAP}{_MONTH}(?:{_GAP}{_DAY})?",
    rf"{_MONTH}{_GAP}{_YEAR}",
    rf"(?:{_DAY}{_GAP}?)?{_NAMED}{_GAP}?{_YEAR}",
    rf"{_NAMED}{_GAP}?{_DAY}{_GAP}{_YEAR}",
    rf"{_YEAR}{_GAP}{_NAMED}(?:{_GAP}{_DAY})?",
    rf"{_YEAR}{_GAP}?q(?P<quarter>\d)",
    rf"q(?P<quarter>\d){_GAP}{_YEAR}",
    rf"{_YEAR}[年년](?: ?{_MONTH}[月월](?: ?{_DAY}[日일])?)?",
)
_EITHER_ORDER = rf"(\d\d?){_GAP}(\d\d?){_GAP}(\d{{4}})"


@dataclass(frozen=True, slots=True)
class Moment:
    """Some instant from `earliest` to `latest`, both inclusive. `text` is canonical, and parses back to this."""

    text: str
    earliest: int
    latest: int

    @property
    def is_instant(self) -> bool:
        return self.earliest == self.latest


class _Unreadable(Exception):
    """The cause and the fix, as the rest of a sentence that starts with the text."""


def parse_moment(text: str) -> Moment:
    """Read a year, quarter, month, day or instant. Raises `Refused` rather than guess.

    A date, and a time that names no zone, are read in the current zone.
    """
    return _moment_in(current_zone(), text)


@lru_cache(maxsize=32_768)  # every read of a long history asks for all of its dates again
def _moment_in(zone: tzinfo, text: str) -> Moment:
    try:
        with in_zone(zone):
            return _parse(_tidy(text))
    except _Unreadable as problem:
        shown = text if len(text) <= _LONGEST else text[:40] + "…"
        raise Refused(f'"{shown.encode(errors="replace").decode()}" {problem}') from None


def instant(at: int) -> Moment:
    """Return the moment that is exactly this instant."""
    return Moment(iso(at), at, at)


def microseconds(moment: datetime) -> int:
    """Return a datetime's instant, in UTC if it names no zone. Raise `OverflowError` outside years 1 to 9999."""
    in_utc = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return (in_utc - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def iso(at: int) -> str:
    """Return an instant as text, such as 2025-03-01T10:00:00Z, with a fraction only if there is one."""
    text = _as_datetime(at).isoformat()
    return (text.rstrip("0") if at % SECOND else text) + "Z"


def stored_at(text: str) -> int:
    """Return what a column of instants holds for a date or a time as someone wrote it."""
    moment = parse_moment(text)
    if not moment.is_instant:
        return _moment_in(UTC, moment.text).earliest
    return stored_time(moment.earliest)


def stored_time(at: int) -> int:
    """Return what a column of instants holds for a time of day.

    17:00 in a Californian summer is midnight in UTC. A microsecond more keeps it from being the next day's date.
    """
    return at + 1 if is_date_only(at) and wall_clock(at) != at else at


def is_date_only(at: int) -> bool:
    """Tell whether a stored instant stands for a date without a time."""
    return at % DAY == 0


def placed(at: int) -> int:
    """Return a stored instant for comparing with moments: a date without a time is the start of that day here."""
    return _from_wall_clock(at) if is_date_only(at) else at


def date_only_bound(at: int) -> int:
    """Return what a window's edge is for dates without a time: the first of them that is `placed` at or after it."""
    if not _FIRST <= at <= _LAST:
        return at
    midnight = wall_clock(at) // DAY * DAY
    return midnight if placed(midnight) >= at else midnight + DAY


def stored_text(at: int) -> str:
    """Return a stored instant as text that `stored_at` reads back in any zone."""
    return day(at) if is_date_only(at) else iso(at)


def wall_clock(at: int) -> int:
    """Return what the current zone's clocks show at an instant, in microseconds since they showed the epoch."""
    within_range = min(max(at, _FIRST + 2 * DAY), _LAST - 2 * DAY)
    there = _as_datetime(within_range).replace(tzinfo=UTC).astimezone(current_zone())
    return at + _utc_offset(there)


def local(at: int) -> datetime:
    """Return an instant as the current zone's date and time."""
    within_range = min(max(at, _FIRST + DAY), _LAST - DAY)
    return _as_datetime(within_range).replace(tzinfo=UTC).astimezone(current_zone())


def day(at: int) -> str:
    """Return a stored instant's day in the current zone, such as 2025-03-01."""
    return date_of(at).isoformat()


def date_of(at: int) -> date:
    """Return a stored instant's date in the current zone. A date without a time is the same in all."""
    return _EPOCH + timedelta(days=day_number(at))


def day_number(at: int) -> int:
    """Return `date_of` as a count of days since the epoch."""
    shown = at if is_date_only(at) else wall_clock(at)
    return min(max(shown, _FIRST), _LAST) // DAY


def start_of(first: date) -> int:
    """Return the first instant of a day in the current zone, also where the clocks skip its midnight."""
    return _from_wall_clock((first - _EPOCH).days * DAY)


def whole_days(text: str, first: date, last: date) -> Moment:
    """Return the moment from the start of the first day to the end of the last."""
    following = _from_wall_clock(((last - _EPOCH).days + 1) * DAY)
    return Moment(text, max(start_of(first), _FIRST), min(following - 1, _LAST))


def _from_wall_clock(shown: int) -> int:
    """Return when the current zone's clocks first show a time. One that they skip is read by the offset before."""
    there = _as_datetime(min(max(shown, _FIRST), _LAST)).replace(tzinfo=current_zone())
    return shown - _utc_offset(there)


def _as_datetime(at: int) -> datetime:
    return datetime.fromordinal(_EPOCH.toordinal()) + timedelta(microseconds=at)


def _utc_offset(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // timedelta(microseconds=1)


def _tidy(text: str) -> str:
    text = " ".join(text.split())
    if len(text) > _LONGEST:
        raise _Unreadable(f"is too long for a date. {_HOW}")
    text = re.sub("[\u2010-\u2013\u2212]", "-", unicodedata.normalize("NFKC", text).lower()).removesuffix(".")
    text = _COMPACT_DAY.sub(r"\1-\2-\3", text)
    return _COMPACT_CLOCK.sub(lambda clock: ":".join(clock.groups("00")), text)


def _parse(text: str) -> Moment:
    clock = _CLOCK.search(text)
    if clock is None:
        return _calendar_unit(re.sub(r" (?:utc|gmt)$", "", text))
    after = text[clock.end() :]
    zone = _ZONE_AFTER_CLOCK.match(after) or _ZONE_AT_END.search(after)
    if zone:
        after = after[: zone.start()] + after[zone.end() :]
    elif re.match(r" [a-z]{1,3}t\b", after) and after[1:4] not in (*_MONTHS, *_WEEKDAYS):
        raise _Unreadable("names a time zone, and such names are ambiguous. Give an offset, like +01:00, or UTC.")
    with in_zone(UTC):  # where every day has 24 hours
        unit = _calendar_unit(f"{text[: clock.start()]} {after}")
    if unit.latest - unit.earliest >= DAY:
        raise _Unreadable(f"has a time but no day. {_HOW}")
    shown = unit.earliest + _since_midnight(clock)
    at = shown - _offset(zone) if zone else _from_wall_clock(shown)
    if not _FIRST <= at <= _LAST:
        raise _Unreadable("falls outside the years 1 to 9999 in UTC. Check the year.")
    return instant(at)


def _since_midnight(clock: re.Match[str]) -> int:
    hour, minute, second = (int(clock[name] or 0) for name in ("hour", "minute", "second"))
    fraction = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise _Unreadable("has an impossible time. With am or pm, give an hour from 1 to 12.")
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    elapsed = (hour * 60 + minute) * MINUTE + second * SECOND + fraction
    if minute > 59 or second > 59 or elapsed > DAY:
        raise _Unreadable("has an impossible time. Give one from 00:00:00 to 23:59:59.")
    return elapsed


def _offset(zone: re.Match[str]) -> int:
    hours = int(zone["hours"] or 0)
    minutes = int(zone["minutes"] or 0)
    if hours > 23 or minutes > 59:
        raise _Unreadable("has an impossible offset from UTC. Give one like +01:00 or -0530.")
    offset = (hours * 60 + minutes) * MINUTE
    return -offset if zone["sign"] == "-" else offset


def _calendar_unit(text: str) -> Moment:
    """Return the year, quarter, month or day that a text names, checked against any weekday in it."""
    weekday = _WEEKDAY.search(text)
    rest = " ".join(_FILLER.sub(" ", _WEEKDAY.sub(" ", text, count=1)).split())
    if weekday and not rest:
        raise _Unreadable("names only a weekday. Give the date itself, like 2025-03-01.")
    unit = _checked_unit(**_fields(rest))
    if weekday:
        _check_weekday(unit, _WEEKDAYS[weekday[1]])
    return unit


def _check_weekday(unit: Moment, weekday: int) -> None:
    if unit.latest - unit.earliest >= 2 * DAY:
        raise _Unreadable(f"has a weekday but no day of the month. {_HOW}")
    actual = date.fromisoformat(unit.text).weekday()
    if actual != weekday:
        raise _Unreadable(f"is impossible: {unit.text} is a {WEEKDAY_NAMES[actual]}. Correct the date or the weekday.")


def _fields(text: str) -> dict[str, int]:
    for form in _FORMS:
        found = re.fullmatch(form, text)
        if found:
            return {name: _MONTHS.get(value) or int(value) for name, value in found.groupdict().items() if value}
    found = re.fullmatch(_EITHER_ORDER, text)
    if found:
        return _only_reading(*map(int, found.groups()))
    raise _Unreadable(_diagnosis(text))


def _only_reading(first: int, second: int, year: int) -> dict[str, int]:
    """Return the day and month of a date such as 25/03/2025, or refuse it if they could be swapped."""
    low, high = sorted((first, second))
    if 1 <= low < high <= 12:
        readings = " or ".join(
            f"{d} {MONTH_NAMES[m - 1]} {year} ({year:04}-{m:02}-{d:02})" for d, m in ((first, second), (second, first))
        )
        raise _Unreadable(f"is ambiguous: it could be {readings}. Write the one that you mean.")
    return {"year": year, "month": low, "day": high}


def _diagnosis(text: str) -> str:
    """Return why a text is no date, and how to write it."""
    if _RELATIVE.search(text):
        return "is relative, and depends on when it was said. Give the date itself, like 2025-03-01."
    pieces = re.findall(r"q\d|\d+|[^\W\d]+", text)
    if not pieces or not all(piece in _MONTHS or re.fullmatch(r"q\d|\d\d?", piece) for piece in pieces):
        return f"is not a date that can be read. {_HOW}"
    if len(pieces) > 2 or any(piece.isdecimal() and int(piece) > 31 for piece in pieces):
        return "has a two-digit year, which could be in any century. Write all four digits, like 2025-03-01."
    return "has no four-digit year. Add the year, like 2025-03-01."


def _checked_unit(*, year: int, quarter: int | None = None, month: int | None = None, day: int | None = None) -> Moment:
    _check_range("year", year, 9999)
    if quarter is not None:
        _check_range("quarter", quarter, 4)
        return _months(f"{year:04}-Q{quarter}", year, quarter * 3 - 2, quarter * 3)
    if month is None:
        return _months(f"{year:04}", year, 1, 12)
    _check_range("month", month, 12)
    if day is None:
        return _months(f"{year:04}-{month:02}", year, month, month)
    _check_range(f"day in {MONTH_NAMES[month - 1]} {year}", day, monthrange(year, month)[1])
    only = date(year, month, day)
    return whole_days(only.isoformat(), only, only)


def _check_range(name: str, value: int, most: int) -> None:
    if not 1 <= value <= most:
        raise _Unreadable(f"is impossible: {value} is not a {name}. Give one from 1 to {most}.")


def _months(text: str, year: int, first: int, last: int) -> Moment:
    return whole_days(text, date(year, first, 1), date(year, last, monthrange(year, last)[1]))
