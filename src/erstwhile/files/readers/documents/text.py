"""Plain text and Markdown, Obsidian's notes and whole books included.

Knowing a book in Markdown or text by its chapters.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from erstwhile.files.readers.detect import other_format
from erstwhile.files.readers.documents import front_matter
from erstwhile.files.readers.documents.outline import document, written_at
from erstwhile.files.readers.file import File
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import headings, label, sections
from erstwhile.model.text.private import without_private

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
    titles = (title for section in sections for title in section.locator.split(" > "))
    return len(set(filter(None, map(_number, titles)))) > 1


def by_chapter(text: str) -> list[Part]:
    """The chapters of a text that has no marked headings, or nothing if it has fewer than two."""
    lines = text.splitlines(keepends=True)
    inked = [(index, _number(line)) for index, line in enumerate(lines) if not line.isspace()]
    last = {number: index for index, number in inked if number}
    starts = [
        index
        for (_, before), (index, number), (_, after) in zip([(0, ""), *inked], inked, inked[1:], strict=False)
        # Chapter lines that follow one another are a table of contents.
        if number and not after and not (before and last[number] > index) and (not index or lines[index - 1].isspace())
    ]
    if len(starts) < 2:
        return []
    opening = "".join(lines[: starts[0]])
    chapters = [Part("".join(lines[a:b]), _title(lines[a : a + 3])) for a, b in pairwise([*starts, len(lines)])]
    return [Part(opening), *chapters] if opening.strip() else chapters


def title_and_author(text: str) -> tuple[str, str]:
    """As a title page gives them."""
    title, author = (pattern.search(text, 0, 2000) for pattern in (_TITLE, _AUTHOR))
    first = text.lstrip().partition("\n")[0]
    plain = first if len(first) <= _LONGEST_TITLE and not _number(first.lstrip("# ")) else ""
    return label(title[1] if title else plain.lstrip("# ")), label(author[1] if author else "")


def _number(line: str) -> str:
    match = _CHAPTER.match(line) if len(line := line.strip()) <= _LONGEST_TITLE else None
    return (match["number"] or match["han"]).casefold() if match else ""


def _title(lines: list[str]) -> str:
    """A bare number may have its title on the next line."""
    first, second, third = (line.strip() for line in [*lines, "", ""][:3])
    named = len(first.split()) <= 2 and len(second) <= 60 and not second.endswith(".") and not third
    return label(f"{first} {second}" if named else first)


NAME = "Markdown and plain text"

_DATE_KEYS = ("date", "created", "created_at", "date created", "published")


def recognises(file: File) -> bool:
    return other_format(file) is None


def read(file: File) -> Iterator[SourceText]:
    header, body = front_matter.split(without_private(file.text()))
    properties = front_matter.properties(header)
    parts = sections(body)
    book = _chapters(body, parts)
    parts = book or parts
    if header and (properties is None or not parts):
        parts.insert(0, Part(header))  # kept as text where it can't be parsed, or is all that the note says
    if not parts:
        return
    fields = properties or {}
    title, author = title_and_author(body) if book else (_first_heading(body), "")
    title, tags = _take_title(fields) or title, _take_tags(fields)
    material = document(file, parts, title, _date(fields), (_author(fields) or author) if book else "")
    yield replace(material, type="book" if book else "document", tags=tags, fields=fields | material.fields)


def _chapters(body: str, parts: list[Part]) -> list[Part]:
    """Nothing unless it is a book. Under a lone heading, chapters may still be plain lines."""
    if are_chapters(parts):
        return parts
    return by_chapter(body) if len(parts) <= 2 else []


def _author(fields: dict[str, Any]) -> str:
    value = next((fields[key] for key in _keys(fields, "author", "authors")), "")
    return ", ".join(map(str, filter(_is_word_or_number, value if isinstance(value, list) else [value])))


def _keys(fields: dict[str, Any], *names: str) -> list[str]:
    return [key for name in names for key in fields if key.casefold() == name]


def _is_word_or_number(value: object) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _take_title(fields: dict[str, Any]) -> str:
    for key in _keys(fields, "title"):
        if _is_word_or_number(fields[key]):
            return " ".join(str(fields.pop(key)).split())
    return ""


def _first_heading(body: str) -> str:
    """Of several top headings, one names the whole only if no lesser heading comes before it."""
    found = (heading for heading in headings(body) if heading.title)
    if (first := next(found, None)) and first.level == 1:
        return label(first.title)
    top = [heading.title for heading in found if heading.level == 1]
    return label(top[0]) if len(top) == 1 else ""


def _take_tags(fields: dict[str, Any]) -> tuple[str, ...]:
    """From a list, or from text that commas or else spaces divide. Tags that differ only in case are one."""
    tags: dict[str, str] = {}
    for key in _keys(fields, "tags", "tag"):
        value = fields.pop(key)
        if isinstance(value, str):
            value = value.split("," if "," in value else None)
        for item in filter(_is_word_or_number, value if isinstance(value, list) else [value]):
            if tag := str(item).strip().lstrip("#"):
                tags.setdefault(tag.casefold(), tag)
    return tuple(tags.values())


def _date(fields: dict[str, Any]) -> int | None:
    dates = (written_at(str(fields[key])) for key in _keys(fields, *_DATE_KEYS) if _is_word_or_number(fields[key]))
    return next((at for at in dates if at is not None), None)
