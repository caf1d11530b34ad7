"""How far each transcript is stored, so that a capture reads what it has gained. It holds hashes and places only."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from erstwhile.files.importer.bookmarks import Filing
from erstwhile.files.readers.chats.claude_code_gain import Settled
from erstwhile.files.readers.file import printable
from erstwhile.model.identity import digest
from erstwhile.system import disk


@dataclass(frozen=True, slots=True)
class Progress:
    """The turns of a transcript that need no second reading, for as long as their filing holds."""

    settled: Settled
    filing: Filing


def load(home: Path, transcript: Path) -> Progress | None:
    """Return a transcript's progress, or None if its note is missing or spoilt."""
    try:
        checksum, _, text = _note(home, transcript).read_text(encoding="ascii").partition("\n")
        if checksum != digest(text):
            return None
        values = json.loads(text)
        spans = [(start, end) for start, end in values["settled"].pop("spans")]
        return Progress(Settled(spans, **values["settled"]), Filing(**values["filing"]))
    except (OSError, ValueError, TypeError, KeyError):
        return None


def save(home: Path, transcript: Path, progress: Progress) -> None:
    text = json.dumps(progress, default=_members)
    with suppress(OSError):
        disk.replace_file(_note(home, transcript), f"{digest(text)}\n{text}".encode())


def _members(record: Progress | Settled | Filing) -> dict[str, object]:
    """Return a record's members. `asdict` would copy each of a long transcript's hashes."""
    return {name: getattr(record, name) for name in record.__slots__}


def _note(home: Path, transcript: Path) -> Path:
    return home / "hooks" / "progress" / digest(printable(transcript))
