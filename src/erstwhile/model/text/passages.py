"""Cuts text into sections and passages. Nothing is lost: the pieces join back into the text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from erstwhile.model.imports import Part
from erstwhile.model.secrets import scrub

# Places to cut, best first. A cut falls at the end of a match.
_BREAKS = (
    re.compile(r"\n(?:[^\S\n]*+\n)++"),
    re.compile(r"\n"),
    re.compile(r"""[.!?…؟।]["'”’»)\]]{0,3}+\s++|[。！？｡]++[」』”’）》]{0,3}+"""),
    re.compile(r"\s++"),
)
_VISIBLE = re.compile(r"\S")
_SENTENCE_END = re.compile(f"{_BREAKS[0].pattern}|{_BREAKS[2].pattern}")

PASSAGE_CHARACTERS = 900
MAX_HEADING = 120  # characters of one heading that a locator repeats


_UP_TO_A_BOUNDARY = re.compile(r".*[\s\u3000-\u30ff\u4e00-\u9fff\uff0c]", re.DOTALL)
_LIKE_A_SEED_PHRASE = re.compile(r"\b(?:[a-z]{3,8},? ){11,}[a-z]{3,8}\b")


_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_HASHES = re.compile(r" {0,3}(#{1,6})(?:[ \t]|$)")
_UNDERLINE = re.compile(r" {0,3}(?:=++|-++)[ \t]*+$")
_RULE = re.compile(r" {0,3}([-*_])[ \t]*+(?:\1[ \t]*+){2,}+$")
_NESTING = re.compile(r" {0,3}(?:[>|<]|(?:[-*+]|\d{1,9}[.)])(?:[ \t]|$))")
_FENCE = re.compile(r"([ \t]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++)?)(`{3,}+(?!.*`)|~{3,}+)")
_COMMENT = re.compile(r" {0,3}<!--")


@dataclass(frozen=True, slots=True)
class Heading:
    """A Markdown heading, and where it stands in the text."""

    start: int
    end: int
    level: int
    title: str


def cut(text: str, size: int = PASSAGE_CHARACTERS) -> list[str]:
    """Return pieces of about `size` characters and at most 1.3 times that, none of them blank.

    A piece is longer only where a run of white space leaves no other way to keep all the text.
    """
    if size < 1:
        raise ValueError("size must be at least 1")
    last = len(text.rstrip()) - 1
    pieces: list[str] = []
    start = 0
    while start <= last:
        end = _end_of_piece(text, start, last, size)
        pieces.append(text[start:end])
        start = end
    return pieces


def sentence_ends(text: str) -> list[int]:
    """Return where sentences or paragraphs meet, in a text that is too long for one passage."""
    last = len(text.rstrip()) - 1
    bounds = _bounds(text, 0, last, PASSAGE_CHARACTERS)
    if bounds is None:
        return []
    return [match.end() for match in _SENTENCE_END.finditer(text, bounds[0]) if match.end() <= last]


def cuts_at_drops(text: str, ends: Sequence[int], similarities: Sequence[float]) -> tuple[int, ...]:
    """Return cuts, within the bounds of `cut`, where the sentences on both sides are least alike."""
    last = len(text.rstrip()) - 1
    cuts = [0]
    while bounds := _bounds(text, cuts[-1], last, PASSAGE_CHARACTERS):
        _, low, high = bounds
        within = range(bisect_left(ends, low), bisect_right(ends, high))
        if within:
            cuts.append(ends[min(within, key=similarities.__getitem__)])
        else:
            cuts.append(_end_of_piece(text, cuts[-1], last, PASSAGE_CHARACTERS))
    return tuple(cuts[1:])


def pieces_of(part: Part) -> list[str]:
    """Return a part's passages, by its own cuts if it has them."""
    if part.cuts is None:
        return cut(part.text)
    return [part.text[start:end] for start, end in zip((0, *part.cuts), (*part.cuts, None), strict=True)]


def sections(markdown: str) -> list[Part]:
    """Return one part for each heading and its body. A heading with no body joins the section after it."""
    parts: list[Part] = []
    path: dict[int, str] = {}
    start = 0
    body = 0
    for heading in headings(markdown):
        if _VISIBLE.search(markdown, body, heading.start):
            parts.append(Part(markdown[start : heading.start], _locator(path)))
            start = heading.start
        path = {level: title for level, title in path.items() if level < heading.level}
        path[heading.level] = label(heading.title)
        body = heading.end
    if _VISIBLE.search(markdown, start):
        parts.append(Part(markdown[start:], _locator(path)))
    return parts


def label(title: str) -> str:
    """Return a title as a locator repeats it. It is scrubbed first: half a secret would no longer be recognised."""
    return shortened(scrub(" ".join(title.split())).text, MAX_HEADING)


def shortened(line: str, limit: int) -> str:
    """Shorten a line, but never inside a word or a seed phrase: half a secret would no longer be recognised."""
    if len(line) <= limit:
        return line
    for phrase in _LIKE_A_SEED_PHRASE.finditer(line, 0, limit + 200):
        if phrase.start() < limit <= phrase.end():
            limit = phrase.start()
    kept = _UP_TO_A_BOUNDARY.match(line, 0, limit)
    return (kept[0].rstrip() if kept else "") + "…"


def headings(markdown: str) -> Iterator[Heading]:
    """Yield the `#` and underlined headings, in one pass over the lines, which a full parser can't promise."""
    paragraph: int | None = None  # where the open paragraph began: an underline makes it a heading
    nested = False  # in a list, quote or table, where "---" is a rule and no underline
    for start, end, line in _lines_of_prose(markdown):
        hashes = _HASHES.match(line)
        if hashes:
            yield Heading(start, end, len(hashes[1]), _without_closing_hashes(line[hashes.end() :]))
            paragraph = None
            nested = False
        elif paragraph is not None and _UNDERLINE.match(line):
            title = markdown[paragraph:start].lstrip("=")  # reStructuredText may rule a title above as well
            yield Heading(paragraph, end, 1 if "=" in line else 2, " ".join(title.split()))
            paragraph = None
        elif not line.strip() or _RULE.match(line):
            paragraph = None
            nested = False
        elif _NESTING.match(line):
            paragraph = None
            nested = True
        elif paragraph is None and not nested and not line.startswith(("    ", "\t")):
            paragraph = start


def _end_of_piece(text: str, start: int, last: int, size: int) -> int:
    """Return the best cut after the piece's first visible character, and no later than the text's `last`."""
    bounds = _bounds(text, start, last, size)
    if bounds is None:
        return len(text)
    visible, low, high = bounds
    aim = min(max(start + min(size, (len(text) - start) // 2), low), high)
    for pattern in _BREAKS:
        ends = [match.end() for match in pattern.finditer(text, max(visible, low - 8), high)]
        ends = ends[bisect_left(ends, low) :]
        if ends:
            return min(ends, key=lambda end: abs(end - aim))
    return aim


def _bounds(text: str, start: int, last: int, size: int) -> tuple[int, int, int] | None:
    """Return a piece's first visible character and its earliest and latest end, or None if it takes all the rest."""
    longest = size * 13 // 10
    shortest = size // 3
    visible = _VISIBLE.search(text, start)
    if len(text) - start <= longest or visible is None or visible.start() == last:
        return None
    high = max(min(start + longest, len(text) - shortest, last), visible.end())
    low = min(max(start + shortest, visible.end()), high)
    return visible.start(), low, high


def _locator(path: dict[int, str]) -> str:
    return " > ".join(filter(None, path.values()))


def _without_closing_hashes(title: str) -> str:
    words = title.split()
    return " ".join(words[:-1] if words and not words[-1].strip("#") else words)


def _lines_of_prose(markdown: str) -> Iterator[tuple[int, int, str]]:
    """Yield each line's start, end and text, with lines of fenced code and of comments given as blank."""
    fence: re.Match[str] | None = None
    comment = False
    for match in _LINE.finditer(markdown):
        line = match[0].rstrip("\r\n")
        if fence:
            if _closes(line, fence):
                fence = None
            line = ""
        elif comment or _COMMENT.match(line):
            comment = "-->" not in line
            line = ""
        elif fence := _opening_fence(line):
            line = ""
        yield match.start(), match.end(), line


def _opening_fence(line: str) -> re.Match[str] | None:
    """Return the fence that a line opens. One indented further holds no heading, and may be indented code."""
    fence = _FENCE.match(line)
    return fence if fence and not line.startswith(("    ", "\t")) else None


def _closes(line: str, fence: re.Match[str]) -> bool:
    indent, mark = fence.groups()
    bare = line.strip()
    margin = len(indent) if indent.strip() else 0
    return bare.startswith(mark) and not bare.strip(mark[0]) and line.index(mark) <= margin + 3
