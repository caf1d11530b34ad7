"""Memories as lines of `[date] - text`, the form in which assistants hand them to each other."""

import re
from collections.abc import Iterator
from dataclasses import replace

from erstwhile.files.readers.documents.outline import document, written_at
from erstwhile.files.readers.file import File
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import label
from erstwhile.model.text.private import without_private

NAME = "memory lines ([date] - text)"

_LINE = re.compile(r"\s*+(?:[-*]\s)?\[([^\[\]]*?\d{4}[^\[\]]*+|(?i:unknown|no date|undated)[^\[\]]*+)\]\s*+[-–—]\s")
_FRAME = ("```", "#")


def recognises(file: File) -> bool:
    lines = [line for line in (file.head or "").splitlines() if line.strip() and not line.startswith(_FRAME)]
    dated = sum(1 for line in lines if _LINE.match(line[:100]))
    return file.suffix != ".log" and not (file.head or "").startswith("---") and dated > len(lines) * 0.6


def read(file: File) -> Iterator[SourceText]:
    parts = []
    heading = ""
    for line in map(str.strip, without_private(file.text()).splitlines()):
        if line.startswith("#") and line.lstrip("#").startswith(" "):
            heading = label(line.lstrip("# "))
        elif line and not line.startswith("```"):
            dated = _LINE.match(line[:100])
            parts.append(Part(line, heading, at=written_at(dated[1]) if dated else None))
    yield replace(document(file, parts), tags=("memory",))
