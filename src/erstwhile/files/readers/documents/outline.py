"""Paragraphs and headings, from any format, grouped into the parts of a document."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from erstwhile.files.readers.file import File, printable
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import label
from erstwhile.model.time.dates import stored_at


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph or a heading."""

    text: str
    level: int = 0  # 1 to 6 for a heading
    anchors: tuple[str, ...] = ()  # the ids by which a link reaches it


def written_at(date: str) -> int | None:
    """Return the instant of a date that has a year. "Today" would mean something else at each import."""
    with suppress(Refused):
        return stored_at(date) if re.search(r"\d{4}", date) else None
    return None


def by_heading(blocks: Iterable[Block]) -> list[Part]:
    """Return one part for each heading and its body. A heading with no body joins the section after it."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    path: dict[int, str] = {}
    has_body = False
    for block in blocks:
        if block.level:
            path = {level: title for level, title in path.items() if level < block.level}
            path[block.level] = label(block.text)
            carried = [] if has_body else sections.pop()[1]
            sections.append((" > ".join(path.values()), carried))
        sections[-1][1].append(block.text)
        has_body = not block.level
    return [Part("\n\n".join(texts) + "\n\n", locator) for locator, texts in sections if texts]


def document(file: File, parts: list[Part], title: str = "", at: int | None = None, publisher: str = "") -> SourceText:
    """Return the source for a file. Its title and time are the file's own unless they are given."""
    return SourceText(
        origin=f"file:{file.name}",
        type="document",
        title=" ".join(title.split()) or printable(file.path.stem),
        parts=parts,
        at=file.modified_at if at is None else at,
        publisher=label(publisher),
        directory=printable(file.path.parent),
        fields={"path": file.name},
    )
