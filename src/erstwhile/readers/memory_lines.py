"""Memories as lines of `[date] - text`, the form in which assistants hand them to each other."""

import re
from collections.abc import Iterator

from erstwhile.model.dates import parse_moment
from erstwhile.model.errors import Refused
from erstwhile.model.material import Material, Part
from erstwhile.readers.file import File, printable

NAME = "memory lines ([date] - text)"

_LINE = re.compile(r"\s*+(?:[-*] )?\[([^\[\]]*?\d{4}[^\[\]]*+|(?i:unknown|no date|undated)[^\[\]]*+)\]\s*+[-–—] ")
_FRAME = ("```", "#")


def recognises(file: File) -> bool:
    lines = [line for line in (file.head or "").splitlines() if line.strip() and not line.startswith(_FRAME)]
    dated = sum(1 for line in lines if _LINE.match(line[:100]))
    return file.suffix != ".log" and not (file.head or "").startswith("---") and dated > len(lines) * 0.6


def read(file: File) -> Iterator[Material]:
    parts, heading = [], ""
    for line in map(str.strip, file.text().splitlines()):
        if line.startswith("#") and line.lstrip("#").startswith(" "):
            heading = line.lstrip("# ")
        elif line and not line.startswith("```"):
            parts.append(Part(line, heading, at=_date(line)))
    yield Material(
        origin=f"file:{file.name}",
        type="document",
        title=printable(file.path.stem),
        parts=parts,
        at=file.modified_at,
        directory=printable(file.path.parent),
        tags=("memory",),
        fields={"path": file.name},
    )


def _date(line: str) -> int | None:
    try:
        return parse_moment(found[1]).earliest if (found := _LINE.match(line[:100])) else None
    except Refused:
        return None
