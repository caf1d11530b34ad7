"""Cuts a message into paragraphs and code, for a template to set apart.

It only says where a stretch starts and ends. Nothing in a text becomes a link, a picture or markup.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple

from erstwhile.server.dashboard.formatting import Run

BlockKind = Literal["paragraph", "heading", "code"]
Style = Literal["", "code", "strong"]

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FENCE = re.compile(r"[ \t]*+(`{3,}+(?!.*`)|~{3,}+)(.*)")
_HEADING = re.compile(r"#{1,6} +(?=\S)")
_CODE = r"(?<!`)`(?P<code>[^`\n]{1,300})`(?!`)"
_INLINE_CODE = re.compile(_CODE)
_INLINE = re.compile(rf"{_CODE}|(?<![\w*/])\*\*(?P<strong>[^\s*/][^*\n]{{0,300}})(?<=\S)\*\*(?![\w*])")


class Phrase(NamedTuple):
    """A stretch of a block in one style."""

    style: Style
    runs: list[Run]


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, a heading or lines of code, which stand from `start` to before `end` in their text."""

    kind: BlockKind
    start: int
    end: int
    phrases: list[Phrase]
    caption: str = ""  # what follows a fence, such as the code's language


class MarkedText:
    """A text with marks, from which stretches can be cut."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.text = "".join(run.text for run in runs)
        self._runs = runs
        self._starts = [0, *accumulate(len(run.text) for run in runs)]

    def cut(self, start: int, end: int) -> list[Run]:
        runs = []
        for place in range(bisect_right(self._starts, start) - 1, len(self._runs)):
            begins = self._starts[place]
            if begins >= end:
                break
            run = self._runs[place]
            runs.append(Run(run.text[max(start - begins, 0) : end - begins], run.is_marked))
        return runs


def as_code(marked: MarkedText) -> list[Block]:
    """Return a whole text as one block of code."""
    end = len(marked.text.rstrip())
    return [Block("code", 0, end, [Phrase("", marked.cut(0, end))])]


def blocks_of(marked: MarkedText, *, is_markdown: bool) -> list[Block]:
    """Return a text's blocks. Only in Markdown do `#` and `**` count: elsewhere they may be part of a pasted script."""
    blocks = []
    for kind, start, end, caption in _stretches(marked.text, is_markdown=is_markdown):
        last = start + len(marked.text[start:end].rstrip())
        if kind == "code":
            phrases = [Phrase("", marked.cut(start, last))]
        else:
            phrases = list(_phrases(marked, start, last, "", _INLINE if is_markdown else _INLINE_CODE))
        blocks.append(Block(kind, start, last, phrases, caption))
    return blocks


def plain_words(markdown: str) -> str:
    """Return an answer's paragraphs for a short excerpt: without headings, blocks of code and signs of style."""
    blocks = blocks_of(MarkedText([Run(markdown, False)]), is_markdown=True)
    paragraphs = [block.phrases for block in blocks if block.kind == "paragraph"]
    words = ["".join(run.text for phrase in phrases for run in phrase.runs) for phrases in paragraphs]
    return " ".join(words) or markdown


def _stretches(text: str, *, is_markdown: bool) -> Iterator[tuple[BlockKind, int, int, str]]:
    """Yield each block's kind, start, end and caption. A table counts as code, so that its columns line up."""
    lines = list(_LINE.finditer(text))
    place = 0
    while place < len(lines):
        line = lines[place]
        fence = _FENCE.match(line[0])
        heading = _HEADING.match(line[0]) if is_markdown else None
        place += 1
        if fence:
            while place < len(lines) and not _closes(lines[place][0], fence[1]):
                place += 1
            yield "code", line.end(), lines[place - 1].end(), fence[2].strip()
            place += 1
        elif heading:
            yield "heading", line.start() + heading.end(), line.end(), ""
        elif line[0].strip():
            is_table = line[0].startswith("|")
            while place < len(lines) and _continues(lines[place][0], is_table=is_table):
                place += 1
            yield "code" if is_table else "paragraph", line.start(), lines[place - 1].end(), ""


def _closes(line: str, fence: str) -> bool:
    bare = line.strip()
    return bare.startswith(fence) and not bare.strip(fence[0])


def _continues(line: str, *, is_table: bool) -> bool:
    if not line.strip() or _FENCE.match(line):
        return False
    return line.startswith("|") == is_table


def _phrases(marked: MarkedText, start: int, end: int, style: Style, pattern: re.Pattern[str]) -> Iterator[Phrase]:
    for match in pattern.finditer(marked.text, start, end):
        yield Phrase(style, marked.cut(start, match.start()))
        if match["code"]:
            yield Phrase("code", marked.cut(*match.span("code")))
        else:
            yield from _phrases(marked, *match.span("strong"), "strong", _INLINE_CODE)
        start = match.end()
    yield Phrase(style, marked.cut(start, end))
