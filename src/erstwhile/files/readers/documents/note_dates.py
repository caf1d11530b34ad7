"""The date that a note states: in its properties, in its name or in a `Date:` line. An ambiguous one is no date."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import PurePath
from typing import Any

from erstwhile.model.errors import Refused
from erstwhile.model.time.dates import MONTH_NAMES, SECOND, stored_at

# Properties by their letters alone, so that `date created`, `date_created` and `dateCreated` are one. The first wins.
_WRITTEN = (
    *("date", "created", "createdat", "datecreated", "createddate", "creationdate", "createdon", "createdtime"),
    *("published", "publishedat", "datepublished", "publisheddate", "publishdate", "pubdate"),
)
_EDITED = ("updated", "updatedat", "dateupdated", "lastupdated", "modified", "datemodified", "lastmodified", "lastmod")

_LONGEST_VALUE = 200
_OPENING_LINES = 20

_YEAR = r"(?:19|20)\d\d"
_MONTH = rf"(?:{'|'.join(f'{name}|{name[:3]}' for name in MONTH_NAMES)}|Sept)"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_GAP = r"[-.,/ ]{1,2}"
_WHOLE_DAY = re.compile(
    rf"""(?<![0-9a-z])(?:
        {_YEAR}(?P<gap>[-./ ])\d\d(?P=gap)\d\d | {_YEAR}-\d\d?-\d\d?
        | \d\d?(?P<other_gap>[-./])\d\d?(?P=other_gap){_YEAR}
        | {_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR} | {_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR} | {_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}
        | {_YEAR}[年년][ ]?\d\d?[月월][ ]?\d\d?[日일]
    )(?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)
# A Zettelkasten id. After a hyphen or a sign, such digits are a ticket's or a build's number.
_DIGITS_ALONE = re.compile(rf"(?<![^ (])({_YEAR}\d{{4}})(?:T?([01]\d|2[0-3])([0-5]\d)([0-5]\d)?)?(?![0-9A-Za-z])")
_EPOCH_TIME = re.compile(r"(1\d{9})(?:\d{3})?")  # seconds, or Dendron's and Logseq's milliseconds
_FOLDERS = re.compile(
    rf"(?:^|/)({_YEAR})[-/](?:\1[-/])?(\d\d|{_MONTH})(?:[-. ]+[^\W\d]+)?[-/](\d\d)(?:[- ][^\W\d][^/]*|/[^/]+)?$",
    re.IGNORECASE,
)
_WEEK = re.compile(rf"({_YEAR})-?W(\d\d)")
_PERIOD = re.compile(rf"({_YEAR})-(\d\d|Q\d)|{_MONTH} {_YEAR}")
_DATE_LINE = re.compile(
    r"^[-*>|#+:_ \t]{0,8}(?:date|created|date created|datum|fecha|дата|日付|日期)[*_ ]{0,3}[:：|][*_:]{0,3}(.+)",
    re.IGNORECASE | re.MULTILINE,
)


def stated_date(properties: dict[str, Any], path: PurePath, text: str) -> int | None:
    """Return when a note says that it was written, or None if only its file's time can tell."""
    return next((at for at in _candidates(properties, path, text) if at is not None), None)


def _candidates(properties: dict[str, Any], path: PurePath, text: str) -> Iterator[int | None]:
    """Yield what each sign says, the firmest first."""
    by_letters = {re.sub(r"[-_ ]", "", name.casefold()): value for name, value in properties.items()}
    yield from (_of_property(by_letters.get(name)) for name in _WRITTEN)
    # A post with pictures is a folder that has the post's name.
    name = path.parent.name if path.stem.casefold() in ("index", "_index") else path.stem
    yield _day_in(name)
    yield _of_folders(path)
    yield _of_date_line(text)
    yield _of_period(name)
    yield from (_of_property(by_letters.get(name)) for name in _EDITED)


def _of_property(value: object) -> int | None:
    match value:
        case [[str(link)]] | [[[str(link)]]]:  # YAML reads a link that was left unquoted as a list in a list
            return _of_text(link)
        case str() | int():
            return _of_text(str(value))
        case [str(only)]:
            return _day_in(only[:_LONGEST_VALUE])
    return None


def _of_text(text: str) -> int | None:
    text = text[:_LONGEST_VALUE].strip(" \t*_|\"'")
    epoch = _EPOCH_TIME.fullmatch(text)
    if epoch:
        return int(epoch[1]) * SECOND
    whole = _parsed(text)
    return _day_in(text) if whole is None else whole


def _day_in(text: str) -> int | None:
    """Return the one day that stands among other words. Several give none, since any could be meant."""
    text = text.replace("_", " ")
    written = [found[0] for found in _WHOLE_DAY.finditer(text)]
    for digits, hour, minute, second in _DIGITS_ALONE.findall(text):
        written.append(f"{digits}T{hour}{minute}{second}" if hour else digits)
    days = set(map(_parsed, written))
    return days.pop() if len(days) == 1 else None


def _of_folders(path: PurePath) -> int | None:
    """Return the day of a path such as 2024/03/05.md, 2024/03-March/05.md or 2024/03/05/standup.md."""
    found = _FOLDERS.search("/".join([*path.parent.parts[-4:], path.stem]))
    if found is None or "/" not in found[0].lstrip("/"):  # the name alone has had its turn
        return None
    return _parsed("-".join(found.groups()))


def _of_date_line(text: str) -> int | None:
    """Return the date of a `Date:` line near the top. A log with several dates has none of its own."""
    lines = [line for line in text.splitlines() if line.strip()]
    opening = "\n".join(lines[:_OPENING_LINES]).partition("```")[0]
    first = _DATE_LINE.search(opening)
    if first is None:
        return None
    label = first[0].removesuffix(first[1])
    values = {line.removeprefix(label).strip() for line in lines if line.startswith(label)}
    return _of_text(first[1]) if len(values) == 1 else None


def _of_period(name: str) -> int | None:
    """Return the first day of a weekly, monthly or quarterly note."""
    week = _WEEK.fullmatch(name)
    if week:
        with suppress(ValueError):
            return _parsed(date.fromisocalendar(int(week[1]), int(week[2]), 1).isoformat())
    period = _PERIOD.fullmatch(name)
    if period is None:
        return None
    could_be_two_years = period[1] and period[2] == str(int(period[1]) + 1)[2:]  # 2011-12
    return None if could_be_two_years else _parsed(name)


def _parsed(text: str) -> int | None:
    with suppress(Refused):
        return stored_at(text)
    return None
