"""Which files of a folder are worth offering to the readers."""

import os
from collections.abc import Iterator
from pathlib import Path

SKIPPED_FOLDERS = frozenset({"node_modules", "tool-results", "__pycache__"})
GENERATED_FOLDER_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")


def files_under(path: Path) -> Iterator[Path]:
    """A file itself, or a folder's files in sorted order, without hidden and generated ones.

    No link below the folder is followed: it leads outside, or to something that the walk decides on anyway.
    A missing path or a folder that can't be listed is yielded, so that `read` reports it and the walk goes on.
    """
    pending = [path]
    while pending:
        current = pending.pop()
        try:
            pending.extend(sorted(_wanted_in(current), key=lambda child: child.name, reverse=True))
        except OSError:  # most often because it is a file
            yield current


def _wanted_in(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return [folder / entry.name for entry in entries if _is_wanted(entry)]


def _is_wanted(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith(".") or entry.is_symlink():
        return False
    if entry.is_dir():
        generated = any(os.path.lexists(Path(entry.path, mark)) for mark in GENERATED_FOLDER_MARKS)
        return entry.name not in SKIPPED_FOLDERS and not generated
    return entry.is_file()
