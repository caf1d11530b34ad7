"""Plain text and Markdown, Obsidian's notes and whole books included."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from erstwhile.model.cutting import headings, label, sections
from erstwhile.model.material import Material, Part
from erstwhile.model.private import without_private
from erstwhile.readers import chapters, front_matter
from erstwhile.readers.file import File
from erstwhile.readers.outline import document, written_at
from erstwhile.readers.sniffing import other_format

NAME = "Markdown and plain text"

_DATE_KEYS = ("date", "created", "created_at", "date created", "published")


def recognises(file: File) -> bool:
    return other_format(file) is None


def read(file: File) -> Iterator[Material]:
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
    title, author = chapters.title_and_author(body) if book else (_first_heading(body), "")
    title, tags = _take_title(fields) or title, _take_tags(fields)
    material = document(file, parts, title, _date(fields), (_author(fields) or author) if book else "")
    yield replace(material, type="book" if book else "document", tags=tags, fields=fields | material.fields)


def _chapters(body: str, parts: list[Part]) -> list[Part]:
    """Nothing unless it is a book. Under a lone heading, chapters may still be plain lines."""
    if chapters.are_chapters(parts):
        return parts
    return chapters.by_chapter(body) if len(parts) <= 2 else []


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
