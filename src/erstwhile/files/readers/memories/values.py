"""Values as other systems write them, which may be missing, null or of any type."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from erstwhile.files.readers.decoding import clean
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import slug
from erstwhile.model.imports import LeftOut
from erstwhile.model.time.dates import parse_moment, stored_at

_ZONE_NAME = re.compile(r"\[[^\[\]]*+\]$")
_LONG_FRACTION = re.compile(r"(?<=\.\d{6})\d+")
_EARLIEST_SECOND = 10**8
_LATEST_SECOND = 10**11


def words(value: object) -> str:
    """Return text or a number as clean text, and anything else as ""."""
    return clean(str(value)).strip() if isinstance(value, str | int | float) and not isinstance(value, bool) else ""


def keyword(value: object) -> str:
    """Return the value as a slug, to compare with a fixed word."""
    return slug(words(value)).rstrip(".")


def names(value: object) -> list[str]:
    """Return the names in a list, or in text that commas divide."""
    found = value if isinstance(value, list) else words(value).split(",")
    return list(filter(None, map(words, found)))[: limits.LIST]


def moment(value: object) -> int | None:
    """Return the instant of a date, or of seconds or milliseconds since the epoch."""
    if isinstance(value, int | float) and _EARLIEST_SECOND < value < _LATEST_SECOND * 1000:
        return int(value * (10**6 if value < _LATEST_SECOND else 1000))
    text = date(value)
    return stored_at(text) if text else None


def date(value: object) -> str:
    """Return a date with the precision given, or "" if the value isn't one."""
    text = _LONG_FRACTION.sub("", _ZONE_NAME.sub("", words(value)))
    if re.search(r"\d{4}", text):
        with suppress(Refused):
            return parse_moment(text).text
    return ""


def share(value: object) -> float | None:
    """Return a number brought within 0 to 1, or None if the value is no number."""
    try:
        number = float(words(value))
    except ValueError:
        return None
    return min(max(number, 0.0), 1.0) if math.isfinite(number) else None


def fields(value: object, *without: str) -> dict[str, Any]:
    """Return an object's entries that say something, as strict JSON can hold them."""
    if not isinstance(value, dict):
        return {}
    plain = {words(name): _plain(item, limits.NESTING // 2) for name, item in value.items() if name not in without}
    return {name: item for name, item in plain.items() if item not in (None, "", [], {})}


def left_out(skipped: Counter[str]) -> Iterator[LeftOut]:
    return (LeftOut(reason, count) for reason, count in skipped.items())


def needed_first(needs: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Yield the keys in their own order, but each after those that it needs.

    An entry may name only earlier ones. A cycle is cut where it closes.
    """
    entered: set[str] = set()
    pending = [(key, False) for key in reversed(list(needs))]
    while pending:
        key, is_ready = pending.pop()
        if is_ready:
            yield key
        elif key in needs and key not in entered:
            entered.add(key)
            pending += [(key, True), *((other, False) for other in needs[key])]


def _plain(value: object, depth: int) -> object:
    if isinstance(value, dict):
        return {words(name): _plain(item, depth - 1) for name, item in value.items()} if depth else None
    if isinstance(value, list):
        return [_plain(item, depth - 1) for item in value] if depth else None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return clean(value) if isinstance(value, str) else value
