"""English phrases that name a stretch of days, and which days each one means."""

import re
from calendar import monthrange
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, NamedTuple

from erstwhile.model.time.dates import MONTH_NAMES, WEEKDAY_NAMES

_MONTH_NAMES = [name.lower() for name in MONTH_NAMES]
_WEEKDAYS = [name.lower() for name in WEEKDAY_NAMES]
_MONTHS = {name[:3]: number for number, name in enumerate(_MONTH_NAMES, 1)}
# First months, in the northern hemisphere.
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_VAGUE = {"couple": (2, 3), "few": (2, 5), "several": (3, 7)}
_STEPS = {"last": -1, "previous": -1, "past": -1, "this": 0, "next": 1, "coming": 1}
_NEAR_DAYS = {"yesterday": -1, "last night": -1, "tomorrow": 1, "day before yesterday": -2, "day after tomorrow": 2}
ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "1st": 1, "2nd": 2, "3rd": 3, "4th": 4}

_MONTH = rf"(?P<month>{'|'.join(_MONTH_NAMES)}|(?:sept|{'|'.join(_MONTHS)})(?:\.(?=\s\d))?)"
_WHOLE_MONTH = rf"(?P<month>{'|'.join(_MONTH_NAMES)})"
_YEAR = r"(?P<year>(?:1[5-9]|20)\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_TO_DAY = r"(?:(?:[-\u2013]| (?:to|and) )(?P<until>\d\d?)(?:st|nd|rd|th)?)?"
_OF = r"(?:,? (?:of )?|,)"
_WHICH_YEAR = rf"{_OF}(?:{_YEAR}|(?P<step>last|this|next) year)"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
_WEEKDAY = rf"(?P<weekday>{'|'.join(_WEEKDAYS)})"
_STEP = r"(?P<step>last|this(?: past| coming)?|next)"
_UNIT = r"(?P<unit>day|weekend|week|month|quarter|year)"
_COUNT = rf"(?:an? )?(?P<count>\d{{1,3}}|a|{'|'.join([*_NUMBERS, *_VAGUE])})(?: of)?"

# Every phrase holds one of these, at most `REACH` characters after its start.
CLUE = re.compile(
    rf"day|week|month|quarter|year|night|morning|afternoon|evening|tomorrow|q[1-4]|(?:1[5-9]|20)\d\d"
    rf"|{'|'.join([*_MONTHS, *_SEASONS])}"
)
REACH = 28


Parts = dict[str, str]

# A "number" or a "word" could mean something else, so it takes a preposition to make it a date.
Doubt = Literal["", "number", "word"]


class Days(NamedTuple):
    """A stretch of days, both ends included."""

    first: date
    last: date


class Now(NamedTuple):
    """The day that relative phrases count from."""

    today: date
    ahead: bool = False  # whether a bare "June" is the next one, and not the latest


Reader = Callable[[Parts, Now], Days]


@dataclass(frozen=True, slots=True)
class Phrase:
    """A pattern that names days, and the function that reads its groups."""

    pattern: re.Pattern[str]
    read: Reader
    doubt: Doubt


PHRASES: list[Phrase] = []


def spaced(pattern: str) -> re.Pattern[str]:
    """Compile a pattern in which a space stands for a little white space. The bound keeps matching linear."""
    return re.compile(pattern.replace(" ", r"\s{1,3}"))


def months(year: int, first: int, count: int = 1) -> Days:
    """Return the days of `count` months. `first` may lie outside 1 to 12, and then counts on into other years."""
    start = year * 12 + first - 1
    first_year, first_month = divmod(start, 12)
    last_year, last_month = divmod(start + count - 1, 12)
    first_day = date(first_year, first_month + 1, 1)
    _, last_day = monthrange(last_year, last_month + 1)
    return Days(first_day, date(last_year, last_month + 1, last_day))


def around(day: date, unit: str, step: int) -> Days:
    """Return the calendar unit that lies some steps from the one that holds the day. Weeks start on Monday."""
    length = {"month": 1, "quarter": 3, "year": 12}.get(unit)
    if length:
        return months(day.year, (day.month - 1) // length * length + 1 + step * length, length)
    if unit == "day":
        return Days(day + timedelta(step), day + timedelta(step))
    sunday = day + timedelta(6 - day.weekday() + 7 * step)
    return Days(sunday - timedelta(1 if unit == "weekend" else 6), sunday)


def _phrase(*patterns: str, doubt: Doubt = "") -> Callable[[Reader], Reader]:
    """Register the decorated function as the reader of these patterns."""

    def register(read: Reader) -> Reader:
        PHRASES.extend(Phrase(spaced(rf"{pattern}(?![\w%]|[.,:/]\d)"), read, doubt) for pattern in patterns)
        return read

    return register


def _step(parts: Parts) -> int:
    return _STEPS[parts["step"].split()[-1]]


def _in_its_year(parts: Parts, now: Now, of_year: Callable[[int], Days]) -> Days:
    """Return the days in the year that the phrase gives, or else in the latest or the next that fits."""
    if "year" in parts:
        return of_year(int(parts["year"]))
    if "step" in parts:
        return of_year(now.today.year + _step(parts))
    latest = of_year(now.today.year)
    if now.ahead:
        return latest if latest.last >= now.today else of_year(now.today.year + 1)
    return latest if latest.first <= now.today else of_year(now.today.year - 1)


def _yearly(parts: Parts, year: int) -> Days:
    """Return the season, quarter, month or days that the phrase names, in the given year."""
    if "season" in parts:
        return months(year, _SEASONS[parts["season"]], 3)
    if "quarter" in parts:
        return months(year, (ORDINALS.get(parts["quarter"]) or int(parts["quarter"])) * 3 - 2, 3)
    month = _MONTHS.get(parts["month"][:3]) or int(parts["month"])
    if "day" not in parts:
        return months(date(year, month, 1).year, month)
    return Days(*sorted(date(year, month, int(day)) for day in (parts["day"], parts.get("until", parts["day"]))))


@_phrase(
    rf"{_YEAR}(?P<joint>[-/.])(?P<month>\d\d?)(?P=joint)(?P<day>\d\d?)(?:t[\d:.]{{2,18}}z?)?",
    rf"{_YEAR}-(?P<month>0[1-9]|1[0-2])(?!-\d)",
    rf"(?P<day>1[3-9]|[23]\d)[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
    rf"(?P<month>\d\d?)/(?P<day>1[3-9]|[23]\d)/{_YEAR}",
    rf"(?:{_WEEKDAY},? )?(?:the )?{_DAY}{_TO_DAY}(?: of |-| ){_MONTH}(?:-|{_OF}){_YEAR}",
    rf"(?:{_WEEKDAY},? )?(?:the )?{_DAY}{_TO_DAY} (?:of )?{_MONTH}(?:{_WHICH_YEAR})?",
    rf"(?:{_WEEKDAY},? )?{_MONTH} (?:the )?{_DAY}{_TO_DAY}(?:{_WHICH_YEAR})?",
    rf"{_MONTH}{_WHICH_YEAR}",
    rf"{_SEASON}{_WHICH_YEAR}",
    rf"q(?P<quarter>[1-4])(?:{_WHICH_YEAR})",
    rf"{_YEAR}(?:-| )?q(?P<quarter>[1-4])",
    rf"(?P<quarter>{'|'.join(ORDINALS)}) quarter{_WHICH_YEAR}",
)
@_phrase(_WHOLE_MONTH, _SEASON, r"q(?P<quarter>[1-4])", doubt="word")
def _in_the_calendar(parts: Parts, now: Now) -> Days:
    return _in_its_year(parts, now, lambda year: _yearly(parts, year))


@_phrase(rf"{_YEAR}(?:[-\u2013](?P<until>(?:19|20)\d\d))?(?!-\w)", doubt="number")
def _years(parts: Parts, _: Now) -> Days:
    first, last = sorted((int(parts["year"]), int(parts.get("until", parts["year"]))))
    return Days(date(first, 1, 1), date(last, 12, 31))


@_phrase(rf"{_STEP} (?:{_WHOLE_MONTH}|{_SEASON})")
def _stepped_part_of_a_year(parts: Parts, now: Now) -> Days:
    near = [_yearly(parts, now.today.year + step) for step in range(-2, 2)]
    if _step(parts) < 0:
        return max(days for days in near if days.last < now.today)
    if _step(parts) > 0:
        return min(days for days in near if days.first > now.today)
    return near[1] if near[1].last >= now.today else near[2]


@_phrase(rf"{_STEP} {_WEEKDAY}")
@_phrase(_WEEKDAY, doubt="word")
def _weekday(parts: Parts, now: Now) -> Days:
    offset = _WEEKDAYS.index(parts["weekday"]) - now.today.weekday()
    if "step" not in parts:
        return around(now.today, "day", offset % 7 if now.ahead else -(-offset % 7))
    return around(now.today, "day", {-1: offset % 7 - 7, 0: offset, 1: offset % 7 or 7}[_step(parts)])


@_phrase(rf"(?P<near>{'|'.join(_NEAR_DAYS)}|today|tonight|this (?:morning|afternoon|evening))")
def _near_day(parts: Parts, now: Now) -> Days:
    return around(now.today, "day", _NEAR_DAYS.get(" ".join(parts["near"].split()), 0))


@_phrase(rf"{_STEP} (?P<unit>weekend|week|month|quarter|year)(?!\sof\b)")
def _stepped_unit(parts: Parts, now: Now) -> Days:
    return around(now.today, parts["unit"], _step(parts))


def _counts(parts: Parts) -> tuple[int, int]:
    """Return the least and the most that a count such as "3" or "a few" means."""
    word = parts.get("count", "a")
    if word.isdecimal():
        exact = int(word)
    elif word in _NUMBERS:
        exact = _NUMBERS.index(word) + 1
    else:
        exact = 1
    return _VAGUE.get(word, (exact, exact))


@_phrase(rf"{_COUNT} {_UNIT}s? (?:ago|back)")
def _ago(parts: Parts, now: Now) -> Days:
    least, most = _counts(parts)
    return Days(around(now.today, parts["unit"], -most).first, around(now.today, parts["unit"], -least).last)


@_phrase(rf"{_COUNT} {_UNIT}s? from now")
def _hence(parts: Parts, now: Now) -> Days:
    least, most = _counts(parts)
    return Days(around(now.today, parts["unit"], least).first, around(now.today, parts["unit"], most).last)


@_phrase(rf"(?P<step>last|past|next) {_COUNT} {_UNIT}s", rf"the (?P<step>past|coming) {_UNIT}")
def _stretch(parts: Parts, now: Now) -> Days:
    length = {"day": 1, "month": 31, "quarter": 92, "year": 366}.get(parts["unit"], 7) * _counts(parts)[1]
    return Days(*sorted((now.today, now.today + timedelta(_step(parts) * length))))
