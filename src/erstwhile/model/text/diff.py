"""Text as a person is shown it to judge: how two versions differ, with invisible characters spelled out.

Texts are compared line by line and, within lines that replace each other, word by word. Characters that draw nothing,
or move what follows them, are spelled out so that text can't hide from its reader.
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
        """Yield each line as pieces and whether they are marked, with all that would draw nothing spelled out."""
        start = 0
        for line in self.text.split("\n"):
            end = start + len(line)
            inside = [(max(a, start) - start, min(b, end) - start) for a, b in self.marked if a < end and b > start]
            yield _pieces(line, inside)
            start = end + 1


def visible(text: str) -> str:
    """Return the text with control characters and direction overrides spelled out."""
    return _INVISIBLE.sub(lambda match: f"<U+{ord(match[0]):04X}>", text.replace("\r\n", "\n"))


def escaped(json_text: str) -> str:
    """Return JSON that decodes to the same value, with its invisible characters as escapes."""
    return _INVISIBLE.sub(lambda match: json.dumps(match[0])[1:-1], json_text)


def exposed(text: str) -> str:
    """Spell out more than `visible`, for text that the owner judges: joiners, odd spaces, tabs and line breaks."""
    return re.sub("[^ -~]", lambda match: f"<U+{ord(match[0]):04X}>" if _draws_nothing(match[0]) else match[0], text)


def compare(old: str, new: str) -> Iterator[Block]:
    """Yield the blocks of lines that stay, go and come, in order."""
    old_lines = old.split("\n")
    new_lines = new.split("\n")
    for is_same, (old_start, old_end), (new_start, new_end) in _matched(old_lines, new_lines):
        if is_same:
            lead = _CONTEXT if old_start > 0 else 0
            tail = _CONTEXT if old_end < len(old_lines) or new_end < len(new_lines) else 0
            yield from _unchanged(old_lines[old_start:old_end], lead=lead, tail=tail)
        else:
            yield from _replaced(old_lines[old_start:old_end], new_lines[new_start:new_end])


def _draws_nothing(character: str) -> bool:
    return unicodedata.category(character)[0] in "CZ" or bool(_BLANK.match(character))


def _unchanged(lines: list[str], *, lead: int, tail: int) -> list[Block]:
    """Return unchanged lines as blocks, with all but the first `lead` and the last `tail` folded."""
    end = len(lines) - tail
    if end - lead < 2:
        return [Block("\n".join(lines))]
    parts = enumerate((lines[:lead], lines[lead:end], lines[end:]))
    return [Block("\n".join(part), is_folded=place == 1) for place, part in parts if part]


def _replaced(old_lines: list[str], new_lines: list[str]) -> Iterator[Block]:
    """Yield the lines that go and those that come, with the words that differ marked."""
    old = "\n".join(old_lines)
    new = "\n".join(new_lines)
    old_words = _WORD.findall(old)
    new_words = _WORD.findall(new)
    removed: list[Stretch] = []
    added: list[Stretch] = []
    if old_lines and new_lines:
        for is_same, in_old, in_new in _matched(old_words, new_words):
            if not is_same:
                removed.append(in_old)
                added.append(in_new)
    if old_lines:
        yield Block(old, "-", _stretches(old_words, removed))
    if new_lines:
        yield Block(new, "+", _stretches(new_words, added))


def _stretches(words: list[str], changed: list[Stretch]) -> list[Stretch]:
    """Turn places among words into places among characters. A lone space doesn't part two stretches."""
    starts = [0]
    for word in words:
        starts.append(starts[-1] + len(word))
    joined: list[Stretch] = []
    for start, end in changed:
        if start >= end:
            continue
        if joined and words[joined[-1][1] : start] == [" "]:
            start, _ = joined.pop()
        joined.append((start, end))
    return [(starts[start], starts[end]) for start, end in joined]


def _matched(old: list[str], new: list[str]) -> list[tuple[bool, Stretch, Stretch]]:
    """Return the runs of two sequences in order: whether a run is the same in both, and where it is in each."""
    lead = _common_start(old, new)
    tail = _common_start(old[lead:][::-1], new[lead:][::-1])
    old_end = len(old) - tail
    new_end = len(new) - tail
    runs = []
    if lead:
        runs.append((True, (0, lead), (0, lead)))
    if (old_end - lead) * (new_end - lead) <= _PAIRS:
        matcher = SequenceMatcher(None, old[lead:old_end], new[lead:new_end])
        for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
            runs.append((tag == "equal", (lead + old_from, lead + old_to), (lead + new_from, lead + new_to)))
    else:
        runs.append((False, (lead, old_end), (lead, new_end)))
    if tail:
        runs.append((True, (old_end, len(old)), (new_end, len(new))))
    return runs


def _common_start(old: list[str], new: list[str]) -> int:
    """Return how many items the two sequences begin with alike."""
    for count, (old_item, new_item) in enumerate(zip(old, new, strict=False)):
        if old_item != new_item:
            return count
    return min(len(old), len(new))


def _pieces(line: str, marked: list[Stretch]) -> list[tuple[str, bool]]:
    body = len(line.rstrip(" "))
    cuts = [0, *(cut for stretch in marked for cut in stretch), len(line)]
    pieces = []
    for place, (start, end) in enumerate(pairwise(cuts)):
        if start < end:
            trailing_spaces = end - max(start, body)
            text = exposed(line[start : min(end, body)]) + "<U+0020>" * trailing_spaces
            pieces.append((text, place % 2 == 1))
    return pieces
