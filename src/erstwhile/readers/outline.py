"""Paragraphs and headings, from any format, grouped into the parts of a document."""

from collections.abc import Iterable
from dataclasses import dataclass

from erstwhile.model.cutting import MAX_HEADING, shortened
from erstwhile.model.material import Material, Part
from erstwhile.model.secrets import scrub
from erstwhile.readers.file import File, printable

PASSAGE_CHARACTERS = 900


@dataclass(frozen=True, slots=True)
class Block:
    text: str
    level: int = 0  # 1 to 6 for a heading
    anchors: tuple[str, ...] = ()  # the ids by which a link reaches it


def label(title: str) -> str:
    """A title as a locator repeats it. Scrubbed first: half of a secret would no longer be recognised."""
    return shortened(scrub(" ".join(title.split())).text, MAX_HEADING)


def by_heading(blocks: Iterable[Block]) -> list[Part]:
    """One part for each heading and its body. A heading with no body joins the section after it."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    path: dict[int, str] = {}
    has_body = False
    for block in blocks:
        if block.level:
            path = {level: title for level, title in path.items() if level < block.level}
            path[block.level] = label(block.text)
            sections.append((" > ".join(path.values()), [] if has_body else sections.pop()[1]))
        sections[-1][1].append(block.text)
        has_body = not block.level
    return [Part("\n\n".join(texts) + "\n\n", locator) for locator, texts in sections if texts]


def document(file: File, parts: list[Part], title: str = "", at: int | None = None, publisher: str = "") -> Material:
    return Material(
        origin=f"file:{file.name}",
        type="document",
        title=" ".join(title.split()) or printable(file.path.stem),
        parts=parts,
        at=file.modified_at if at is None else at,
        publisher=label(publisher),
        directory=printable(file.path.parent),
        fields={"path": file.name},
    )
