"""Tells whether some other text, such as a change's reason, holds or repeats what is being erased."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from erstwhile.model.identity import normalized

_WORD = re.compile(r"\w+(?:[-.@]\w+)*")

_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{6,}|\d[\d.-]{10,}|.+@.+")

_ASCII_RUN = re.compile(r"[a-z0-9]+")

_RUN = 5
_SHORTEST_RUN = 3

_LONG_WORD = 16  # scripts without spaces give whole clauses as words


def plain(text: str) -> str:
    """Return a text with its case, spacing and Unicode form made uniform."""
    return " ".join(folded(text).split())


def folded(text: str) -> str:
    """Return a text with its case and Unicode form made uniform."""
    return normalized("NFKC", text).casefold()


def clue(text: str) -> str:
    """Return a run of letters and digits that any text has which holds this one, for the database to look for."""
    return max(_ASCII_RUN.findall(folded(text)), key=len, default="")


def strings(value: Any) -> Iterator[str]:
    """Yield the values in a piece of JSON, as text."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from strings(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)


def has_code(text: str) -> bool:
    """Say whether a word of the text is a code or an address, such as `quokka-71`."""
    return any(_CODE.fullmatch(word) for word in _words(text))


class Needle:
    """An exact text, whatever its case and spacing."""

    def __init__(self, text: str) -> None:
        self._text = plain(text)
        self.clue = clue(text)
        # A cut divides at most one of these.
        middle = len(self._text) // 2
        self.clues_of_halves = [clue(self._text[:middle]), clue(self._text[middle:])]

    def is_in(self, *texts: str) -> bool:
        return any(self._text in plain(text) for text in texts if text)

    def straddles(self, first: str, second: str) -> bool:
        """Return whether the two texts together hold this one more often than they do apart."""
        return plain(first + second).count(self._text) > sum(plain(text).count(self._text) for text in (first, second))


class Echoes:
    """A text repeats what is erased if it has one of its names, five of its words in a row, or a code from it."""

    def __init__(self, names: Iterable[str], texts: Iterable[str], needle: Needle | None) -> None:
        self._needle = needle
        self._runs: dict[int, set[int]] = defaultdict(set)
        for words in filter(None, map(_words, names)):
            self._add(words, len(words))
        for words in map(_words, texts):
            if len(words) >= _SHORTEST_RUN:
                self._add(words, min(len(words), _RUN))
            self._add([word for word in words if len(word) >= _LONG_WORD or _CODE.fullmatch(word)], 1)

    def _add(self, words: list[str], size: int) -> None:
        self._runs[size].update(_runs(words, size))

    def are_in(self, *texts: str) -> bool:
        if self._needle and self._needle.is_in(*texts):
            return True
        worded = (_words(text) for text in texts if text)
        return any(not runs.isdisjoint(_runs(words, size)) for words in worded for size, runs in self._runs.items())


def _words(text: str) -> list[str]:
    return _WORD.findall(plain(text))


def _runs(words: list[str], size: int) -> Iterator[int]:
    return (hash(tuple(words[start : start + size])) for start in range(len(words) - size + 1))
