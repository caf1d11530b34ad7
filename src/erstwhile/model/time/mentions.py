"""The dates and ranges that an English question or message names. Days are those of the current zone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

from erstwhile.model.time.dates import HOUR, MINUTE, Moment, date_of, instant, iso, parse_moment, whole_days
from erstwhile.model.time.phrases import CLUE, ORDINALS, PHRASES, REACH, Days, Now, Phrase, around, months, spaced

_CONTEXT = 40
_NOW = ("now", "right now", "just now")
_THIRDS = {"early": 0, "beginning": 0, "start": 0, "mid": 1, "middle": 1, "late": 2, "end": 2}

_START = re.compile(r"(?<![\w#$€£@/.:=])(?<!\d,)(?:(?<!\w-)|(?<=mid-)|(?=[a-z]))\w")
_PART = spaced(
    rf"\b(?:the )?(?:(?P<nth>{'|'.join(ORDINALS)}|last|final) (?P<unit>week|weekend|half|day) (?:of|in)"
    r"|(?P<third>early|late|mid|(?:beginning|start|middle|end)(?= of))(?: of| in)?)(?: the)?(?:-| )\Z"
)
_BESIDE = spaced(r"\b(?:the|a|last) (?P<unit>day|weekend|week|month) (?P<side>before|after|of) \Z")
_OPEN = spaced(r"\b(?P<side>before|prior to|after|since|until|till|up to) (?:the )?\Z")
_RANGE = spaced(r"\b(?P<opening>between|from) \Z")
_JOINT = spaced(r"(?: (?P<word>and|to|until|till|through) |\s?[-\u2013]\s?)")
_FUTURE = re.compile(r"\b(?:will|going to|due|upcoming)\b|'ll\b")

_CLOCK_AGO = re.compile(r"(?P<count>\d{1,4}|an?|one) (?P<unit>hour|minute)s? ago")
_DAY_AND_CLOCK = re.compile(r"(?P<day>.+?),? (?:at )?(?P<clock>\d\d?(?::\d\d| ?[ap]\.?m\b).*)")

_BEFORE_ANY = r"in|during|throughout|since|before|after|until|till|as of|prior to"
_BEFORE_WORD = spaced(rf"\b(?:{_BEFORE_ANY})(?: the)? \Z")
_BEFORE_WEEKDAY = spaced(rf"\b(?:{_BEFORE_ANY}|on|by) \Z")
_NAME_GOES_ON = re.compile(r" (?!I\b)[A-Z]|\.\w")
_BEFORE_YEAR = spaced(rf"\b(?:{_BEFORE_ANY}|(?<!per\s)year|circa) \Z")
_BEFORE_LIKELY_YEAR = spaced(r"\b(?:from|by|for|around|through) \Z")
_COUNTED = spaced(
    r"\s?(?:[kmgt]i?b|ms|px|rpm|[km]?hz|[km]g|km|usd|eur|gbp)\b"
    r"| (?!(?:[iau]s|was|has|his|its|this|does|plus|versus|things)\b)(?:[a-z]{1,20}[^\Ws]s|people|feet|bit)\b"
)
_LOOSE = spaced(
    r"(?:ago|recently|lately|the other day|for (?:\w{1,9} ){1,3}(?:day|week|month|year)s?"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
_WHEN = spaced(
    r"(?:^|[.?!,;:]\s|\b(?:and|since|until|remember|know|me) )\W{0,3}when(?:'s|\W{0,3}\Z| "
    r"(?:exactly |else )?(?:did|do|does|is|are|am|was|were|will|has|have|had|should|would|can|could)\b)"
    r"|\b(?:remember|know|recall|tell me) when\b|\bhow (?:long|many (?:days|weeks|months|years))\b"
    r"|\b(?:what|which) (?:(?:is|was) the )?(?:date|day|week|month|year|time)\b"
)


@dataclass(frozen=True, slots=True)
class Mention:
    """A date or range that a text names, and where.

    A moment that is no calendar unit has an ISO interval as its text: 2023-05-01/2023-05-07, or ../2023-12-31.
    """

    moment: Moment
    start: int
    end: int
    relative: bool  # counted from `now`


@dataclass(frozen=True, slots=True)
class _Found:
    """A phrase that matched, with its named groups."""

    phrase: Phrase
    parts: dict[str, str]
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class _Range:
    """The days that a stretch of the text names."""

    days: Days
    start: int
    end: int
    relative: bool


def dates_in(text: str, now: int) -> list[Mention]:
    """Return the mentions in order, without overlaps. Each includes words like "since" and "early", but not "in"."""
    return [
        Mention(_moment(span.days), span.start, span.end, span.relative)
        for span in _spans(text, _lowered(text), date_of(now))
    ]


def relative_date(text: str, now: int) -> str:
    """Return the date that a whole text such as "now" or "last month" means, or "" if it is no such text.

    A span that is no calendar unit, such as last week, comes as an ISO interval.
    """
    words = " ".join(text.lower().split()).removesuffix(".")
    if words in _NOW:
        return iso(now)
    for mention in dates_in(words, now):
        is_whole = (mention.start, mention.end) == (0, len(words))
        if is_whole and mention.relative and ".." not in mention.moment.text:
            return mention.moment.text
    return ""


def moment_meant(text: str, now: int) -> Moment | None:
    """Return what a filter such as "last week", "Monday", "2 hours ago" or "yesterday 17:00" means, if anything."""
    words = " ".join(text.lower().split()).removesuffix(".")
    if words in _NOW:
        return instant(now)
    ago = _CLOCK_AGO.fullmatch(words)
    if ago:
        count = int(ago["count"]) if ago["count"].isdecimal() else 1
        return instant(now - count * (HOUR if ago["unit"] == "hour" else MINUTE))
    timed = _DAY_AND_CLOCK.fullmatch(words)
    if not timed:
        return _days_meant(words, now)
    days = _days_meant(timed["day"], now)
    return parse_moment(f"{days.text} {timed['clock']}") if days and "/" not in days.text else None


def _days_meant(words: str, now: int) -> Moment | None:
    """Return the days that the whole of the words name. As a filter they are a date, so "in" is put before them."""
    bare = re.sub(r"^(?:(?:in|on) )?(?:the )?", "", words)
    for opening in ("in ", "in the "):
        for mention in dates_in(opening + bare, now):
            is_whole = mention.start <= len(opening) and mention.end == len(opening + bare)
            if is_whole and mention.relative and ".." not in mention.moment.text:
                return mention.moment
    return None


def has_time_expression(text: str) -> bool:
    """Return whether the text says when something happens, or for how long, however vaguely."""
    lowered = _lowered(text)
    return _is_loosely_timed(lowered) or any(_spans(text, lowered, date(2030, 1, 1)))


def asks_when(query: str) -> bool:
    """Return whether a question asks for a time or a duration."""
    return bool(_WHEN.search(_lowered(query).strip()))


def _lowered(text: str) -> str:
    """Return the text in lower case, with the same offsets: `lower` makes two letters only of the dotted I."""
    return text.replace("\u0130", "i").replace("\u2019", "'").lower()


def _is_loosely_timed(text: str) -> bool:
    return any(not text[max(found.start() - 1, 0) : found.start()].isalnum() for found in _LOOSE.finditer(text))


def _scan(original: str, text: str) -> Iterator[_Found]:
    """Yield the phrases in a text. They are only tried near a clue, which keeps long texts cheap."""
    done = 0
    for clue in CLUE.finditer(text):
        for word in _START.finditer(text, max(done, clue.start() - REACH), clue.start() + 1):
            if word.start() < done:
                continue
            found = _longest(original, text, word.start())
            if found:
                done = found.end
                yield found
        done = max(done, clue.start() + 1)


def _longest(original: str, text: str, start: int) -> _Found | None:
    """Return the longest phrase that begins at `start`, unless it is a verb or a name there."""
    matches = [(match, phrase) for phrase in PHRASES if (match := phrase.pattern.match(text, start))]
    if not matches:
        return None
    match, phrase = max(matches, key=lambda pair: pair[0].end())
    parts = {name: value for name, value in match.groupdict().items() if value}
    if parts.get("month") in ("may", "march", "mar") and _is_verb(original, match):
        return None
    if phrase.doubt == "word" and "weekday" not in parts and _NAME_GOES_ON.match(original, match.end()):
        return None
    return _Found(phrase, parts, start, match.end())


def _is_verb(original: str, match: re.Match[str]) -> bool:
    """Return whether a month's name is a verb, as in "this may fail", "3 may fail" and "we march 5 miles".

    A capital, a year or an ordinal makes it a month.
    """
    if original[match.start("month")].isupper() or re.search(r"\d{4}|\d(?:st|nd|rd|th)|year", match[0]):
        return False
    return bool(re.match(r"\s+(?!and\b|to\b|at\b)\w", original[match.end() : match.end() + _CONTEXT]))


def _spans(original: str, text: str, today: date) -> Iterator[_Range]:
    """Yield the days that each phrase, or each pair of phrases that makes a range, names."""
    scanned = _scan(original, text)
    found = next(scanned, None)
    done = 0
    while found:
        following = next(scanned, None)
        try:
            span = _joined_range(text, found, following, today, done) if following else None
            if span:
                following = next(scanned, None)
            else:
                span = _single(text, found, today, done)
        except (ValueError, OverflowError):  # no such day
            span = None
        if span:
            done = span.end
            yield span
        found = following


def _before(pattern: re.Pattern[str], text: str, start: int, done: int) -> re.Match[str] | None:
    """Return the pattern's match in the words just before `start`, going back no further than `done`."""
    return pattern.search(text, max(done, start - _CONTEXT), start)


def _read(text: str, found: _Found, today: date, done: int) -> _Range:
    """Return a phrase's days, narrowed by words before it such as "early" or "the first week of"."""
    ahead = bool(_FUTURE.search(text, max(0, found.start - 2 * _CONTEXT), found.start))
    days = found.phrase.read(found.parts, Now(today, ahead))
    span = _Range(days, found.start, found.end, relative="year" not in found.parts)
    part = _before(_PART, text, found.start, done)
    if part:
        return replace(span, days=_part(days, part), start=part.start())
    return span


def _single(text: str, found: _Found, today: date, done: int) -> _Range | None:
    """Return the days of a phrase that stands alone, shaped by words such as "since", or None if it is no date."""
    span = _read(text, found, today, done)
    if not _is_date(text, found, today, introduced=span.start < found.start):
        return None
    first, last = span.days
    beside = _before(_BESIDE, text, span.start, done)
    if beside and (beside["side"] != "of" or first == last):
        return replace(span, days=_days_beside(span.days, beside["unit"], beside["side"]), start=beside.start())
    opening = _before(_OPEN, text, span.start, done)
    if not opening:
        return span
    side = opening["side"].split()[0]
    if side in ("after", "since"):
        days = Days(first if side == "since" else last + timedelta(1), date.max)
    else:
        days = Days(date.min, first - timedelta(1) if side in ("before", "prior") else last)
    return replace(span, days=days, start=opening.start())


def _is_date(text: str, found: _Found, today: date, *, introduced: bool) -> bool:
    """Return whether the words around a doubtful phrase, such as "June" or "2020", make it a date."""
    if found.phrase.doubt == "word":
        leading = _BEFORE_WEEKDAY if "weekday" in found.parts else _BEFORE_WORD
        return introduced or bool(_before(leading, text, found.start, 0))
    if found.phrase.doubt != "number":
        return True
    if _COUNTED.match(text, found.end):
        return False
    if introduced or _before(_BEFORE_YEAR, text, found.start, 0):
        return True
    return _is_likely_year(found, today) and bool(_before(_BEFORE_LIKELY_YEAR, text, found.start, 0))


def _is_likely_year(found: _Found, today: date) -> bool:
    """Return whether a number is more likely a year than a quantity, which tends to be round."""
    year = int(found.parts["year"])
    return 1900 < year <= today.year + 10 and year % 100 != 0


def _joined_range(text: str, earlier: _Found, later: _Found, today: date, done: int) -> _Range | None:
    """Return the days from one phrase to the next, if the words between them make a range."""
    if later.start - earlier.end > _CONTEXT:
        return None
    last = _read(text, later, today, earlier.end)
    # In "between March and May 2024", March takes its year from May.
    borrows_year = not last.relative and not earlier.parts.keys() & {"year", "step", "unit", "near"}
    first = _read(text, earlier, last.days.last if borrows_year else today, done)
    joint = _JOINT.fullmatch(text, first.end, last.start)
    opening = _before(_RANGE, text, first.start, done)
    if not joint or (joint["word"] == "and" and not (opening and opening["opening"] == "between")):
        return None
    years = [found for found in (earlier, later) if found.phrase.doubt == "number"]
    if years and (_COUNTED.match(text, later.end) or not any(_is_likely_year(year, today) for year in years)):
        return None
    if not opening and earlier.phrase.doubt and later.phrase.doubt:
        return None
    if last.days.last < first.days.first and last.relative:
        last = replace(last, days=later.phrase.read(later.parts, Now(first.days.first, ahead=True)))
    days = Days(min(first.days.first, last.days.first), max(first.days.last, last.days.last))
    relative = last.relative or (first.relative and not borrows_year)
    return _Range(days, opening.start() if opening else first.start, last.end, relative)


def _days_beside(days: Days, unit: str, side: str) -> Days:
    if side == "of":
        return around(days.first, unit, 0)
    length = timedelta({"day": 1, "month": 31}.get(unit, 7))
    if side == "before":
        return Days(days.first - length, days.first - timedelta(1))
    return Days(days.last + timedelta(1), days.last + length)


def _part(days: Days, part: re.Match[str]) -> Days:
    """Return the part of the days that words such as "late" or "the second half of" name."""
    if part["third"]:
        return _fraction(days, _THIRDS[part["third"]], 3)
    nth = ORDINALS.get(part["nth"])
    if part["unit"] == "half":
        return _fraction(days, 0 if nth == 1 else 1, 2)
    length = 1 if part["unit"] == "day" else 7
    first = days.first + timedelta((nth - 1) * length) if nth else days.last - timedelta(length - 1)
    if part["unit"] == "weekend":
        return around(first + timedelta((5 - first.weekday()) % 7), "weekend", 0)
    return Days(first, first + timedelta(length - 1))


def _fraction(days: Days, index: int, shares: int) -> Days:
    """Return one of several equal shares of the days, in whole months where those divide evenly."""
    first, last = days
    count = (last.year - first.year) * 12 + last.month - first.month + 1
    if count % shares == 0 and days == months(first.year, first.month, count):
        return months(first.year, first.month + index * count // shares, count // shares)
    length = (last - first).days + 1
    if length < shares:
        return days
    return Days(first + timedelta(length * index // shares), first + timedelta(length * (index + 1) // shares - 1))


def _moment(days: Days) -> Moment:
    """Return the days as a moment, named as a calendar unit if they are one."""
    first, last = days
    units = {
        Days(first, first): first.isoformat(),
        around(first, "month", 0): first.isoformat()[:7],
        around(first, "quarter", 0): f"{first.year:04}-Q{(first.month + 2) // 3}",
        around(first, "year", 0): f"{first.year:04}",
    }
    text = units.get(days) or "/".join(".." if end in (date.min, date.max) else end.isoformat() for end in days)
    return whole_days(text, first, last)
