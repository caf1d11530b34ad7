"""The chapters, title and author of a book in Markdown or plain text."""

import re
from itertools import pairwise

from erstwhile.model.imports import Part
from erstwhile.model.text.passages import label

_NUMBER = (
    r"\d{1,3}|[ivxlc]{1,8}|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:[- ]\w+)?"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
)

# What follows the number tells "Chapter 2 The Storm" from a sentence such as "Chapter 2 is late".
_CHAPTER = re.compile(
    rf"(?i:chapter|chapitre|kapitel|cap[ií]tulo|capitolo|hoofdstuk|глава)\s++(?P<number>(?i:{_NUMBER}))"
    r"(?:$|\s*+[.:—–-]|\s++[^a-z])|第(?P<han>[\d〇零一二三四五六七八九十百千]{1,6})[章回]"
)

_LONGEST_TITLE = 100

_TITLE = re.compile(r"^Title:[ \t]*+(.+)", re.MULTILINE)

_AUTHOR = re.compile(r"^[ \t*_]*+(?:Author:|[Bb]y)[^\S\n]++([^\W\da-z_][^\n*_]{1,60})[*_]*+$", re.MULTILINE)


def are_chapters(sections: list[Part]) -> bool:
    """Return whether the sections' headings name at least two different chapters."""
    titles = (title for section in sections for title in section.locator.split(" > "))
    return len(set(filter(None, map(_number, titles)))) > 1


def by_chapter(text: str) -> list[Part]:
    """Return the chapters of a text that has no marked headings, or nothing if it has fewer than two."""
    lines = text.splitlines(keepends=True)
    starts = _chapter_starts(lines)
    if len(starts) < 2:
        return []
    opening = "".join(lines[: starts[0]])
    parts = [Part(opening)] if opening.strip() else []
    for start, end in pairwise([*starts, len(lines)]):
        parts.append(Part("".join(lines[start:end]), _title(lines[start : start + 3])))
    return parts


def title_and_author(text: str) -> tuple[str, str]:
    """Return the title and the author as a title page gives them."""
    title, author = (pattern.search(text, 0, 2000) for pattern in (_TITLE, _AUTHOR))
    first = text.lstrip().partition("\n")[0]
    plain = first if len(first) <= _LONGEST_TITLE and not _number(first.lstrip("# ")) else ""
    return label(title[1] if title else plain.lstrip("# ")), label(author[1] if author else "")


def _chapter_starts(lines: list[str]) -> list[int]:
    """Return the indexes of the lines that begin a chapter. Those that follow one another are a table of contents."""
    numbered = [(index, _number(line)) for index, line in enumerate(lines) if not line.isspace()]
    last = {number: index for index, number in numbered if number}
    starts = []
    for (_, before), (index, number), (_, after) in zip([(0, ""), *numbered], numbered, numbered[1:], strict=False):
        if not number or after:
            continue
        ends_contents = bool(before) and last[number] > index
        follows_blank = index == 0 or lines[index - 1].isspace()
        if follows_blank and not ends_contents:
            starts.append(index)
    return starts


def _number(line: str) -> str:
    """Return the number of the chapter that a line begins, or ""."""
    line = line.strip()
    match = _CHAPTER.match(line) if len(line) <= _LONGEST_TITLE else None
    return (match["number"] or match["han"]).casefold() if match else ""


def _title(lines: list[str]) -> str:
    """Return a chapter's title from its first lines. A bare number may have its title on the next line."""
    first, second, third = (line.strip() for line in [*lines, "", ""][:3])
    named = len(first.split()) <= 2 and len(second) <= 60 and not second.endswith(".") and not third
    return label(f"{first} {second}" if named else first)
