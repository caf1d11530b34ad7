"""How two texts differ: line by line, and within lines that replace each other, word by word.

Characters that draw nothing, or move what follows them, spelled out so that text can't hide from its reader.
"""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

# Control characters, direction overrides, zero-width marks and tag characters. Joiners stay: scripts need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
    "\U000e0000-\U000e01ef]"
)
# Letters and marks by their category, but they draw nothing: fillers, variation selectors, the blank Braille cell.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]")


def visible(text: str) -> str:
    return _INVISIBLE.sub(lambda match: f"<U+{ord(match[0]):04X}>", text.replace("\r\n", "\n"))


def escaped(json_text: str) -> str:
    """JSON that decodes to the same value."""
    return _INVISIBLE.sub(lambda match: json.dumps(match[0])[1:-1], json_text)


def exposed(text: str) -> str:
    """Stricter than `visible`, for text that the owner judges: also joiners, odd spaces, tabs and line breaks."""
    return re.sub("[^ -~]", lambda match: f"<U+{ord(match[0]):04X}>" if _draws_nothing(match[0]) else match[0], text)


def _draws_nothing(character: str) -> bool:
    return unicodedata.category(character)[0] in "CZ" or bool(_BLANK.match(character))


Stretch = tuple[int, int]

_CONTEXT = 2
# Matching takes time with the product of the two sizes. Beyond this, all between the common ends counts as changed.
_PAIRS = 4_000_000
# Scripts that are written without spaces are compared by the character.
_WORD = re.compile(r"[^\W\u0e00-\u0eff\u2e80-\u9fff]+|.", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Block:
    """Lines that stay, go ("-") or come ("+")."""

    text: str
    sign: str = " "
    marked: Sequence[Stretch] = ()
    is_folded: bool = False  # unchanged, and far from any change

    @property
    def length(self) -> int:
        return self.text.count("\n") + 1

    def lines(self) -> Iterator[list[tuple[str, bool]]]:
        """Each as pieces, and whether they are marked, with all that would draw nothing spelled out."""
        start = 0
        for one in self.text.split("\n"):
            end = start + len(one)
            inside = [(max(a, start) - start, min(b, end) - start) for a, b in self.marked if a < end and b > start]
            yield _pieces(one, inside)
            start = end + 1


def compare(old: str, new: str) -> Iterator[Block]:
    olds, news = old.split("\n"), new.split("\n")
    for is_same, (a, b), (c, d) in _matched(olds, news):
        if is_same:
            yield from _unchanged(olds[a:b], lead=_CONTEXT * (a > 0), tail=_CONTEXT * (b < len(olds) or d < len(news)))
        else:
            yield from _replaced(olds[a:b], news[c:d])


def _unchanged(lines: list[str], *, lead: int, tail: int) -> list[Block]:
    end = len(lines) - tail
    if end - lead < 2:
        return [Block("\n".join(lines))]
    parts = enumerate((lines[:lead], lines[lead:end], lines[end:]))
    return [Block("\n".join(part), is_folded=place == 1) for place, part in parts if part]


def _replaced(olds: list[str], news: list[str]) -> Iterator[Block]:
    words = [_WORD.findall("\n".join(lines)) for lines in (olds, news)]
    changed = [sides for is_same, *sides in _matched(*words) if not is_same] if olds and news else []
    for side, (sign, lines) in enumerate((("-", olds), ("+", news))):
        if lines:
            yield Block("\n".join(lines), sign, _stretches(words[side], [sides[side] for sides in changed]))


def _stretches(words: list[str], changed: list[Stretch]) -> list[Stretch]:
    """From places among words to places among characters. A lone space doesn't part two stretches."""
    starts = [0]
    for word in words:
        starts.append(starts[-1] + len(word))
    joined: list[Stretch] = []
    for a, b in (stretch for stretch in changed if stretch[0] < stretch[1]):
        first = joined.pop()[0] if joined and words[joined[-1][1] : a] == [" "] else a
        joined.append((first, b))
    return [(starts[a], starts[b]) for a, b in joined]


def _matched(old: list[str], new: list[str]) -> list[tuple[bool, Stretch, Stretch]]:
    lead = _alike(old, new)
    tail = _alike(old[lead:][::-1], new[lead:][::-1])
    ends = len(old) - tail, len(new) - tail
    middle = [(False, (lead, ends[0]), (lead, ends[1]))]
    if (ends[0] - lead) * (ends[1] - lead) <= _PAIRS:
        found = SequenceMatcher(None, old[lead : ends[0]], new[lead : ends[1]]).get_opcodes()
        middle = [(tag == "equal", (lead + a, lead + b), (lead + c, lead + d)) for tag, a, b, c, d in found]
    last = (True, (ends[0], len(old)), (ends[1], len(new)))
    return [(True, (0, lead), (0, lead))] * (lead > 0) + middle + [last] * (tail > 0)


def _alike(old: list[str], new: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _pieces(one: str, marked: list[Stretch]) -> list[tuple[str, bool]]:
    body = len(one.rstrip(" "))
    cuts = [0, *(cut for stretch in marked for cut in stretch), len(one)]
    return [
        (exposed(one[start : min(end, body)]) + "<U+0020>" * (end - max(start, body)), place % 2 == 1)
        for place, (start, end) in enumerate(pairwise(cuts))
        if start < end
    ]
