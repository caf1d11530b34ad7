"""Keeps a reply within the caller's budget: texts are shortened before hits are dropped.

Shortens a text to the part that matches a question.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import cache, cached_property
from json.encoder import encode_basestring
from typing import Any

from erstwhile.model.replies import Reply, compact, shorten
from erstwhile.model.text.terms import terms

Cut = Callable[[str, int], str]

_NESTING = (dict, list)
_SHORTEST_TEXT, _READABLE_TEXT = 80, 160
_FOLDED = ("history", "newer", "claims", "disputed_by")


def fit(build: Callable[[int], Reply], count: int, max_chars: int, cut: Cut = shorten) -> Reply:
    """The fullest reply that fits. `build(n)` gives the reply with its first `n` of `count` items."""
    whole = _Measured(build(count))
    if whole.length <= max_chars:
        return whole.reply
    crowded = not whole.fits(max_chars, _READABLE_TEXT, cut)

    @cache
    def first(items: int) -> _Measured:
        return _Measured((_thinned(build(items)) if crowded else build(items)) | {"truncated": True})

    def can_hold(items: int) -> bool:
        return first(items).fits(max_chars, _SHORTEST_TEXT, cut)

    kept = first(count if can_hold(count) else _largest(0, count, can_hold))
    size = _largest(_SHORTEST_TEXT, max_chars, lambda size: kept.fits(max_chars, size, cut))
    return _with_texts(kept.reply, size, cut)  # type: ignore[no-any-return]


class _Measured:
    """Tells whether a reply would fit with shorter texts, without writing it out again."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.length = len(compact(reply))

    @cached_property
    def _texts(self) -> list[str]:
        return _texts_in(self.reply)

    def fits(self, max_chars: int, size: int, cut: Cut) -> bool:
        long = [text for text in self._texts if len(text) > size]
        # A cut text has `size` characters at most. What more it saves is worked out only while that matters.
        excess = self.length - max_chars - sum(len(text) - size for text in long)
        for text in long:
            if excess <= 0:
                break
            excess -= _length(text) - _length(cut(text, size)) - (len(text) - size)
        return excess <= 0


def _length(text: str) -> int:
    return len(encode_basestring(text))


def _largest(low: int, high: int, holds: Callable[[int], bool]) -> int:
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if holds(middle) else (low, middle - 1)
    return low


def _thinned(reply: Reply) -> Reply:
    """What is folded under a hit gives way before the hits do, but never all of it: the old must not come alone."""

    def thin(hit: Reply) -> Reply:
        first = {name: hit[name][0] for name in _FOLDED if name in hit}
        return hit | {name: [{key: one[key] for key in ("id", "text", "status", "at")}] for name, one in first.items()}

    return reply | {"results": [thin(hit) for hit in reply["results"]]} if "results" in reply else reply


def _texts_in(value: Reply | list[Any]) -> list[str]:
    text = isinstance(value, dict) and value.get("text")
    texts = [text] if isinstance(text, str) else []
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, _NESTING):
            texts += _texts_in(item)
    return texts


def _with_texts(value: Any, size: int, cut: Cut) -> Any:
    if isinstance(value, list):
        return [_with_texts(item, size, cut) for item in value]
    if not isinstance(value, dict):
        return value
    shorter = {name: _with_texts(item, size, cut) for name, item in value.items() if isinstance(item, _NESTING)}
    if isinstance(text := value.get("text"), str):
        shorter["text"] = cut(text, size)
    return value | shorter


# Short pieces, so that a match can be placed in a script without spaces too.
_PIECE = re.compile(r"[\x21-\x7e]+|\S{1,20}")


class Excerpts:
    def __init__(self, wanted: Collection[str]) -> None:
        self._wanted = frozenset(wanted)
        self._places = cache(self._find)

    def _find(self, text: str) -> list[tuple[int, int, frozenset[str]]]:
        wanted = self._wanted
        pieces = (piece for piece in _PIECE.finditer(text) if not wanted.isdisjoint(terms(piece[0])))
        return [(*piece.span(), wanted.intersection(terms(piece[0]))) for piece in pieces]

    def cut(self, text: str, size: int) -> str:
        if len(text) <= size:
            return text
        start, end = self._best_window(self._places(text), size - 20)
        if end < size * 0.7:
            return shorten(text, size)
        start = max(min(start - (size - (end - start)) // 3, len(text) - size + 1), 0)
        space = text.find(" ", start, start + 12)
        return "…" + shorten(text[space + 1 if space >= 0 else start :], size - 1) if start else shorten(text, size)

    def _best_window(self, places: list[tuple[int, int, frozenset[str]]], size: int) -> tuple[int, int]:
        """The one with the most distinct terms, of which those that the text has least often count most."""
        often = Counter(term for *_, found in places for term in found)
        inside: Counter[str] = Counter()
        best, window, first = 0.0, (0, 0), 0
        for last, (_, end, found) in enumerate(places):
            inside.update(found)
            while first < last and end - places[first][0] > size:
                inside.subtract(places[first][2])
                first += 1
            if (score := sum(1 + 1 / often[term] for term, count in inside.items() if count)) > best:
                best, window = score, (places[first][0], end)
        return window
