"""The notes that Claude Code keeps in `projects/<folder>/memory`. They belong to that folder's project."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.documents import text
from erstwhile.files.readers.file import File, printable
from erstwhile.model.errors import Refused
from erstwhile.model.imports import SourceText

NAME = "Claude Code memory files"

_ENCODED = re.compile(r"(?:[A-Za-z]-)?-[A-Za-z0-9-]*")
_SAMPLED = 10


def recognises(file: File) -> bool:
    return file.suffix == ".md" and _project_folder(file) is not None and text.recognises(file)


def read(file: File) -> Iterator[SourceText]:
    folder = _project_folder(file) or file.path.parent
    directory = _recorded_directory(file, folder) or _directory_on_disk(
        Path(folder.anchor), folder.name.partition("-")[2].lstrip("-")
    )
    for note in text.read(file):
        name = note.fields.get("name")
        title = name if isinstance(name, str) and name.strip() else note.title
        tags = (*note.tags, "memory")
        yield replace(note, title=title, publisher="Claude Code", directory=directory or folder.name, tags=tags)


def _project_folder(file: File) -> Path | None:
    memories = (folder for folder in file.path.parents if folder.name == "memory")
    return next((folder.parent for folder in memories if _ENCODED.fullmatch(folder.parent.name)), None)


def _recorded_directory(file: File, folder: Path) -> str:
    """Return the real path from a transcript beside the notes: the folder's name lost its punctuation."""
    if file.member:
        files = file.member.siblings.under(folder)
    else:
        files = (File(path) for path in folder.glob("*.jsonl") if path.is_file() and not path.is_symlink())
    for transcript in (other for other in islice(files, _SAMPLED) if other.path.parent == folder):
        try:
            for record in json_stream.first_records(transcript):
                directory = json_stream.text_at(record, "cwd")
                if directory:
                    return directory
        except (OSError, Refused):
            continue
    return ""


def _directory_on_disk(folder: Path, rest: str) -> str:
    """Return the folder on this disk whose path gives the name, for notes that outlived the transcripts."""
    if not rest:
        return printable(folder)
    try:
        children = [(child, re.sub(r"[^A-Za-z0-9]", "-", child.name)) for child in sorted(folder.iterdir())]
    except OSError:
        return ""
    for child, name in children:
        if f"{rest}-".startswith(f"{name}-"):
            found = _directory_on_disk(child, rest[len(name) + 1 :])
            if found:
                return found
    return ""
