"""What the finders share: quick ways to locate candidates."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple


class Hit(NamedTuple):
    start: int
    end: int
    kind: str


@cache
def pattern_of(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


@cache
def _mask(members: str) -> bytes:
    return bytes(chr(byte) in members for byte in range(256))


def runs(folded: bytes, members: str, shortest: int) -> Iterator[tuple[int, int]]:
    """Spans of the long stretches made only of the given characters."""
    return stretches(folded.translate(_mask(members)), shortest)


def stretches(flags: bytes, shortest: int) -> Iterator[tuple[int, int]]:
    flags, end = flags + b"\0", 0
    while (start := flags.find(b"\1" * shortest, end)) >= 0:
        end = flags.index(0, start)
        yield start, end


def places(folded: bytes, *needles: bytes) -> Iterator[tuple[int, int]]:
    for needle in needles:
        end = 0
        while (start := folded.find(needle, end)) >= 0:
            end = start + len(needle)
            yield start, end
