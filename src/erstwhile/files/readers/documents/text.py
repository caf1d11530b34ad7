"""Plain text and Markdown, Obsidian's notes and whole books included."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from erstwhile.files.readers.detect import other_format
from erstwhile.files.readers.documents import front_matter
from erstwhile.files.readers.documents.chapters import are_chapters, by_chapter, title_and_author
from erstwhile.files.readers.documents.outline import document, written_at
from erstwhile.files.readers.file import File
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import headings, label, sections
from erstwhile.model.text.private import without_private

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
    title = _take_title(fields) or title
    tags = _take_tags(fields)
    if book:
        author = _author(fields) or author
    source = document(file, parts, title, _date(fields), author)
    yield replace(source, type="book" if book else "document", tags=tags, fields=fields | source.fields)


def _chapters(body: str, parts: list[Part]) -> list[Part]:
    """Return the chapters if the text is a book. Under a lone heading, chapters may still be plain lines."""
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
    """Remove the title from the properties, and return it."""
    for key in _keys(fields, "title"):
        if _is_word_or_number(fields[key]):
            return " ".join(str(fields.pop(key)).split())
    return ""


def _first_heading(body: str) -> str:
    """Return the heading that names the whole: a top one that comes first, or else the only top one."""
    found = (heading for heading in headings(body) if heading.title)
    first = next(found, None)
    if first and first.level == 1:
        return label(first.title)
    top = [heading.title for heading in found if heading.level == 1]
    return label(top[0]) if len(top) == 1 else ""


def _take_tags(fields: dict[str, Any]) -> tuple[str, ...]:
    """Remove the tags from the properties, and return them. Tags that differ only in case are one.

    They are a list, or text that commas or else spaces divide.
    """
    tags: dict[str, str] = {}
    for key in _keys(fields, "tags", "tag"):
        value = fields.pop(key)
        if isinstance(value, str):
            value = value.split("," if "," in value else None)
        for item in filter(_is_word_or_number, value if isinstance(value, list) else [value]):
            tag = str(item).strip().lstrip("#")
            if tag:
                tags.setdefault(tag.casefold(), tag)
    return tuple(tags.values())


def _date(fields: dict[str, Any]) -> int | None:
    dates = (written_at(str(fields[key])) for key in _keys(fields, *_DATE_KEYS) if _is_word_or_number(fields[key]))
    return next((at for at in dates if at is not None), None)
