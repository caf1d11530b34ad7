"""Formats values for templates: dates and channels as words, and texts as runs of which some are marked.

A date is never made more exact than it was given. Runs let a template mark words without trusting any text.
"""

import re
from collections.abc import Collection, Iterable
from datetime import date, datetime
from typing import NamedTuple
from unicodedata import category

from erstwhile.model.errors import Refused
from erstwhile.model.replies import counted
from erstwhile.model.text.terms import UNSPACED, terms
from erstwhile.model.text.word_forms import NO_FORMS, QueryForms
from erstwhile.model.time.dates import DAY, Moment, date_of
from erstwhile.model.time.periods import dated
from erstwhile.model.time.showing import with_offset

_UNIT_DAYS = (("year", 365.2425), ("month", 30.436875), ("week", 7), ("day", 1))
_CHANNELS = {
    "cli": "the command line",
    "mcp": "MCP",
    "python": "Python",
    "dashboard": "the dashboard",
    "vault": "the vault",
    "hook": "a hook",
    "dream": "a dream run",
    "upkeep": "routine upkeep",
    "device": "another device",
}

_SCRIPTS = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED)
_COMBINING = "".join(letter for letter in map(chr, range(0x300, 0x3400)) if category(letter).startswith("M"))
_MARK = f"[{_COMBINING}]"
_LETTER = rf"(?=\w)[{_SCRIPTS}]{_MARK}*+"
# Letters of scripts without spaces are taken singly and in overlapping pairs, as the index takes them.
_WORD = re.compile(rf"(?=(?P<pair>{_LETTER}{_LETTER})?)(?:{_LETTER}|(?:[^\W{_SCRIPTS}]{_MARK}*+)++[+#]*)")


class Run(NamedTuple):
    """A stretch of a text that is either marked or not."""

    text: str
    is_marked: bool


def day_words(at: int) -> str:
    """Word a stored instant's day in the visitor's zone."""
    return calendar_words(date_of(at))


def calendar_words(day: date) -> str:
    return f"{day.day} {day:%b} {day.year:04}"


def instant_words(at: int) -> str:
    """Word an instant in the visitor's zone. The offset tells apart the two hours that clocks show twice."""
    there = datetime.fromisoformat(with_offset(at))
    return f"{calendar_words(there)}, {there:%H:%M:%S %Z}"


def date_words(moment: Moment) -> str:
    """Word a date, such as 2024, Q2 2024, May 2024 or 3 May 2024. The words can be read back as the same date."""
    if moment.is_instant:
        return instant_words(moment.earliest)
    if "/" in moment.text:  # a span of days, such as last week
        return moment.text
    days = round((moment.latest - moment.earliest) / DAY)  # a change of the clocks makes one longer or shorter
    first = date_of(moment.earliest)
    if days <= 1:
        return calendar_words(first)
    if days <= 31:
        return f"{first:%b} {first.year:04}"
    if days < 365:
        return f"Q{first.month // 3 + 1} {first.year:04}"
    return f"{first.year:04}"


def gap_words(earlier: Moment, later: Moment, *, least_days: int) -> str:
    """Word the gap between two dates, such as "3 years".

    There are no words unless the dates prove a gap of at least `least_days`, and longer than either date is vague.
    """
    vague_days = max(earlier.latest - earlier.earliest, later.latest - later.earliest) / DAY
    if later.earliest - earlier.latest < max(least_days, vague_days - 2) * DAY:
        return ""
    days = ((later.earliest + later.latest) - (earlier.earliest + earlier.latest)) / 2 / DAY
    unit, size = next((unit, size) for unit, size in _UNIT_DAYS if days >= size * 0.97 or vague_days >= size * 0.9)
    return counted(max(round(days / size), 1), unit)


def bound_words(bound: str) -> str:
    """Word a period's start or end, or an event's date, which may be a label or anything else."""
    try:
        moment = dated(bound)
    except Refused:
        return bound
    return date_words(moment) if moment else bound.removeprefix("label:")


def through(channel: str) -> str:
    """Word the channel that a change came through."""
    return f"through {_CHANNELS.get(channel, channel)}"


def matched(text: str, wanted: Collection[str], forms: QueryForms = NO_FORMS) -> list[Run]:
    """Mark the words of a text that have one of a question's terms, in any form."""
    terms_in = forms.reader(text)
    spans = []
    for word in _WORD.finditer(text):
        if word["pair"] and next(iter(terms(word["pair"])), "") in wanted:
            spans.append(word.span("pair"))
        elif any(term in wanted for term in terms_in(word[0])):
            spans.append(word.span())
    return _runs(text, spans)


def quoted(text: str, quotes: Iterable[str]) -> list[Run]:
    """Mark the quotes in a passage's text, from which they may differ in their spaces and line breaks."""
    spans = []
    for quote in quotes:
        pattern = r"\s+".join(map(re.escape, quote.split()))
        match = re.search(pattern, text)
        if pattern and match:
            spans.append(match.span())
    return _runs(text, sorted(spans))


def _runs(text: str, spans: Iterable[tuple[int, int]]) -> list[Run]:
    """Cut a text at the spans to mark, which are in order and may overlap."""
    runs: list[Run] = []
    done = 0
    for start, end in spans:
        if runs and start <= done:
            runs[-1] = Run(runs[-1].text + text[done:end], True)
        else:
            runs.append(Run(text[done:start], False))
            runs.append(Run(text[start:end], True))
        done = max(done, end)
    runs.append(Run(text[done:], False))
    return [run for run in runs if run.text]
