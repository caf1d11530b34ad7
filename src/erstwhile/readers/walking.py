"""Which files of a folder are worth offering to the readers."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from erstwhile.readers.ignoring import Ignoring

SKIPPED_FOLDERS = frozenset({"node_modules", "tool-results", "__pycache__", "__MACOSX"})
GENERATED_FOLDER_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")


def walk(
    path: Path, wanted: Callable[[Path], bool] = lambda _: True, whole: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path]:
    """A file itself, or a folder's files in sorted order, without hidden, generated and ignored ones.

    No link below the folder is followed: it leads outside, or to something that the walk decides on anyway.
    A folder that is to be read `whole` is yielded and not entered. So is a missing path or a folder that can't
    be listed, so that `read` reports it and the walk goes on.
    """
    pending, ignoring = [path], Ignoring(path)
    while pending:
        current = pending.pop()
        try:
            children = _children(current, ignoring)
        except OSError:  # most often because it is a file
            children = None
        if children is None or whole(current):
            if wanted(current):
                yield current
        else:
            pending.extend(sorted(children, key=lambda child: child.name, reverse=True))


def is_listed(name: str) -> bool:
    return not name.startswith(".") and name not in SKIPPED_FOLDERS


def _children(folder: Path, ignoring: Ignoring) -> list[Path]:
    with os.scandir(folder) as entries:
        found = ((folder / entry.name, entry.is_dir()) for entry in entries if _is_wanted(entry))
        return [path for path, is_folder in found if not ignoring.ignores(path, is_folder=is_folder)]


def _is_wanted(entry: os.DirEntry[str]) -> bool:
    if not is_listed(entry.name) or entry.is_symlink():
        return False
    if entry.is_dir():
        return not any(os.path.lexists(Path(entry.path, mark)) for mark in GENERATED_FOLDER_MARKS)
    return entry.is_file()
