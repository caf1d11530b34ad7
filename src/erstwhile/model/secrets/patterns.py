"""What the finders of secrets share: quick ways to locate candidates, and the pattern of a value.

A finder takes the text, and `folded`: its lower-case ASCII bytes, which have the same offsets.
"""

import re
from collections.abc import Iterator
from functools import cache
from string import ascii_lowercase
from typing import NamedTuple

_ONLY_LETTERS = bytes(byte if chr(byte) in ascii_lowercase else 32 for byte in range(256))


# A value in quotes, which may themselves be escaped, or a bare one.
VALUE = (
    r"""(?:[bur]?(?P<quote>"{3}|'{3}|\\?["'`])(?P<quoted>[^\n]{0,512}?)(?<!\\)(?P=quote)"""
    r"""|["']?(?P<bare>[^\s"'`]{1,256}))"""
)


class Hit(NamedTuple):
    """Where a secret is in a text, and its kind."""

    start: int
    end: int
    kind: str


@cache
def pattern_of(pattern: str) -> re.Pattern[str]:
    """Return the pattern compiled for ASCII. Compiling on first use keeps the import quick."""
    return re.compile(pattern, re.ASCII)


def letters_of(folded: bytes) -> bytes:
    """Return the text with a space in place of everything but its letters, an escaped line break included."""
    return folded.replace(b"\\n", b"  ").translate(_ONLY_LETTERS)


def runs(folded: bytes, members: str, shortest: int) -> Iterator[tuple[int, int]]:
    """Yield the spans of the long stretches made only of the given characters."""
    return stretches(folded.translate(_mask(members)), shortest)


def stretches(flags: bytes, shortest: int) -> Iterator[tuple[int, int]]:
    """Yield the spans of at least `shortest` flags in a row that are 1."""
    flags += b"\0"
    end = 0
    while (start := flags.find(b"\1" * shortest, end)) >= 0:
        end = flags.index(0, start)
        yield start, end


def places(folded: bytes, *needles: bytes) -> Iterator[tuple[int, int]]:
    """Yield the span of each occurrence of each needle."""
    for needle in needles:
        end = 0
        while (start := folded.find(needle, end)) >= 0:
            end = start + len(needle)
            yield start, end


def value_span(match: re.Match[str]) -> tuple[int, int]:
    """Return the span of the match's group `value`, or of the `VALUE` in it."""
    if "value" in match.re.groupindex:
        return match.span("value")
    return match.span("quoted" if match["quote"] else "bare")


@cache
def _mask(members: str) -> bytes:
    return bytes(chr(byte) in members for byte in range(256))
