"""Shortens a text to the part that matches a question."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cache

from erstwhile.model.replies import shorten
from erstwhile.model.terms import terms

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
