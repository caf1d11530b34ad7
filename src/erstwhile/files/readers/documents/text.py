"""Plain text and Markdown, Obsidian's notes and whole books included."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from erstwhile.files.readers.detect import other_format
from erstwhile.files.readers.documents.chapters import are_chapters, by_chapter, title_and_author
from erstwhile.files.readers.documents.note import parse_note, words_in
from erstwhile.files.readers.documents.outline import document
from erstwhile.files.readers.file import File
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import headings, label, sections

NAME = "Markdown and plain text"


def recognises(file: File) -> bool:
    return other_format(file) is None


def read(file: File) -> Iterator[SourceText]:
    note = parse_note(file.text(), file.path)
    parts = sections(note.body)
    book = _chapters(note.body, parts)
    parts = book or parts
    if note.header:
        parts.insert(0, Part(note.header))
    if not parts:
        return
    title, author = title_and_author(note.body) if book else (_first_heading(note.body), "")
    if book:
        author = _author(note.fields) or author
    source = document(file, parts, note.title or title, note.at, author)
    fields = note.fields | source.fields
    if note.aliases:
        fields["aliases"] = list(note.aliases)
    type = "book" if book else "document"
    yield replace(source, type=type, tags=note.tags, fields=fields, states_date=note.at is not None)


def _chapters(body: str, parts: list[Part]) -> list[Part]:
    """Return the chapters if the text is a book. Under a lone heading, chapters may still be plain lines."""
    if are_chapters(parts):
        return parts
    return by_chapter(body) if len(parts) <= 2 else []


def _author(fields: dict[str, Any]) -> str:
    value = next((value for name, value in fields.items() if name.casefold() in ("author", "authors")), "")
    return ", ".join(words_in(value))


def _first_heading(body: str) -> str:
    """Return the heading that names the whole: a top one that comes first, or else the only top one."""
    found = (heading for heading in headings(body) if heading.title)
    first = next(found, None)
    if first and first.level == 1:
        return label(first.title)
    top = [heading.title for heading in found if heading.level == 1]
    return label(top[0]) if len(top) == 1 else ""
