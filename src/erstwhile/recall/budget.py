"""Keeps a reply within the caller's budget: texts are shortened, around what matches, before hits are dropped."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from json.encoder import encode_basestring
from typing import Any, Generic, TypeVar

from erstwhile.model.replies import Detail, Reply, ReplyRecord, compact, members, shorten
from erstwhile.model.text.word_forms import NO_FORMS, QueryForms

Cut = Callable[[str, int], str]
Page = TypeVar("Page", bound=ReplyRecord)

_SHORTEST_TEXT = 80
_READABLE_TEXT = 160
_NESTING = (ReplyRecord, dict, list, tuple)
# Short pieces, so that a match can be placed in a script without spaces too.
_PIECE = re.compile(r"[\x21-\x7e]+|\S{1,20}")


def fit_reply(
    build: Callable[[int], Page],
    count: int,
    max_chars: int,
    cut: Cut = shorten,
    thin: Callable[[Page], Page] | None = None,
    detail: Detail = "full",
) -> Page:
    """Return the fullest reply that fits in `max_chars`.

    `build(n)` gives the reply with the first `n` of its `count` items, as a record with a `truncated` field. Every
    member called `text` is shortened with `cut` before an item is dropped. If the texts would become too short to read,
    `thin` first takes away what the items can do without.
    """
    whole_page = build(count)
    whole = _Measured(whole_page, detail)
    if whole.length <= max_chars:
        return whole_page
    is_crowded = not whole.fits(max_chars, _READABLE_TEXT, cut)

    @cache
    def truncated(items: int) -> _Measured[Page]:
        page = build(items)
        if thin and is_crowded:
            page = thin(page)
        return _Measured(replace(page, truncated=True), detail)  # type: ignore[type-var]

    def can_hold(items: int) -> bool:
        return truncated(items).fits(max_chars, _SHORTEST_TEXT, cut)

    kept = truncated(count if can_hold(count) else _largest(0, count, can_hold))
    text_size = _largest(_SHORTEST_TEXT, max_chars, lambda size: kept.fits(max_chars, size, cut))
    fitted: Page = _with_texts_cut(kept.reply, text_size, cut)
    return fitted


@dataclass(frozen=True, slots=True)
class _Occurrence:
    """A piece of a text that holds some of the wanted terms."""

    start: int
    end: int
    terms: frozenset[str]


class Excerpts:
    """Shortens texts to the part that best matches a question's terms."""

    def __init__(self, wanted: Collection[str], forms: QueryForms = NO_FORMS) -> None:
        self._forms = forms
        self._wanted = frozenset(wanted)
        self._occurrences = cache(self._find_occurrences)

    def cut(self, text: str, size: int) -> str:
        """Return at most `size` characters of a text, with an ellipsis wherever something was left out."""
        if len(text) <= size:
            return text
        start, end = _best_window(self._occurrences(text), size - 20)
        if end < size * 0.7:
            return shorten(text, size)
        lead_in = (size - (end - start)) // 3
        start = min(start - lead_in, len(text) - size + 1)
        if start <= 0:
            return shorten(text, size)
        space = text.find(" ", start, start + 12)
        if space >= 0:
            start = space + 1
        return "…" + shorten(text[start:], size - 1)

    def _find_occurrences(self, text: str) -> list[_Occurrence]:
        terms_in = self._forms.reader(text)
        occurrences = []
        for piece in _PIECE.finditer(text):
            found = self._wanted.intersection(terms_in(piece[0]))
            if found:
                occurrences.append(_Occurrence(piece.start(), piece.end(), found))
        return occurrences


def _best_window(occurrences: list[_Occurrence], size: int) -> tuple[int, int]:
    """Return the span with the most distinct terms. Those that the text has least often count most."""
    frequency = Counter(term for occurrence in occurrences for term in occurrence.terms)
    inside: Counter[str] = Counter()
    best_score = 0.0
    best_window = (0, 0)
    first = 0
    for last, occurrence in enumerate(occurrences):
        inside.update(occurrence.terms)
        while first < last and occurrence.end - occurrences[first].start > size:
            inside.subtract(occurrences[first].terms)
            first += 1
        score = sum(1 + 1 / frequency[term] for term, count in inside.items() if count)
        if score > best_score:
            best_score = score
            best_window = (occurrences[first].start, occurrence.end)
    return best_window


class _Measured(Generic[Page]):
    """A reply with its length. It tells whether it would fit with shorter texts, without being written out again."""

    def __init__(self, reply: Page, detail: Detail) -> None:
        self.reply = reply
        self.length = len(compact(reply.as_reply(detail)))

    @cached_property
    def _texts(self) -> list[str]:
        return _texts_in(self.reply)

    def fits(self, max_chars: int, size: int, cut: Cut) -> bool:
        long_texts = [text for text in self._texts if len(text) > size]
        # A cut text has `size` characters at most. What more it saves is worked out only while that matters.
        excess = self.length - max_chars - sum(len(text) - size for text in long_texts)
        for text in long_texts:
            if excess <= 0:
                break
            saved = _json_length(text) - _json_length(cut(text, size))
            excess -= saved - (len(text) - size)
        return excess <= 0


def _json_length(text: str) -> int:
    return len(encode_basestring(text))


def _largest(low: int, high: int, holds: Callable[[int], bool]) -> int:
    """Return the largest number up to `high` that `holds` is true for, or else `low`."""
    while low < high:
        middle = (low + high + 1) // 2
        if holds(middle):
            low = middle
        else:
            high = middle - 1
    return low


def _named_members(value: ReplyRecord | Reply) -> Iterable[tuple[str, Any]]:
    """Return the members of a record, or of a dictionary inside one, such as a user's own fields."""
    return members(value) if isinstance(value, ReplyRecord) else value.items()


def _texts_in(value: Any) -> list[str]:
    """Return every member called `text`, at any depth."""
    if isinstance(value, list | tuple):
        return [text for item in value if isinstance(item, _NESTING) for text in _texts_in(item)]
    texts = []
    for name, member in _named_members(value):
        if name == "text" and isinstance(member, str):
            texts.append(member)
        elif member and isinstance(member, _NESTING):
            texts += _texts_in(member)
    return texts


def _with_texts_cut(value: Any, size: int, cut: Cut) -> Any:
    """Return a copy in which every member called `text`, at any depth, is cut to `size`."""
    if not isinstance(value, _NESTING):
        return value
    if isinstance(value, list):
        return [_with_texts_cut(item, size, cut) for item in value]
    if isinstance(value, tuple):
        return tuple(_with_texts_cut(item, size, cut) for item in value)
    changed = {}
    for name, member in _named_members(value):
        if name == "text" and isinstance(member, str):
            changed[name] = cut(member, size)
        elif member and isinstance(member, _NESTING):
            changed[name] = _with_texts_cut(member, size, cut)
    if isinstance(value, ReplyRecord):
        return replace(value, **changed)  # type: ignore[type-var]
    return value | changed
