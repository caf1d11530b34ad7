"""Which files of a folder are worth offering to the readers.

The ignore rules of a folder tree, in git's syntax.
"""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from erstwhile.files.readers import file
from erstwhile.files.readers.file import File

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# The later file has the last word, so that a person can bring back what git leaves out.
RULE_FILES = (".gitignore", ".erstwhileignore")
MAX_BYTES = 1_000_000

# Each wildcard multiplies the time that a match can take, so a name keeps three `*`, and a path three `**`.
_MANY_STARS = re.compile(r"(?<!\*)((?:\*++[^*/]++){2})\*++[^*/][^/]*\*")
_MANY_DEPTHS = re.compile(r"^((?>.*?\*\*/){3}).*\*\*/")


class Ignoring:
    """Reads each folder's rules once. Rules above the root don't count."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: dict[Path, GitIgnoreSpec | None] = {}

    def ignores(self, path: Path, *, is_folder: bool = False) -> bool:
        """Of a path under the root. As in git, nothing comes back from inside an ignored folder."""
        names = path.relative_to(self._root).parts
        return any(self._excludes(names[:end], is_folder or end < len(names)) for end in range(1, len(names) + 1))

    def _excludes(self, names: tuple[str, ...], is_folder: bool) -> bool:
        for depth in reversed(range(len(names))):
            folder = self._root.joinpath(*names[:depth])
            if folder not in self._rules:
                self._rules[folder] = _rules_in(folder)
            if (rules := self._rules[folder]) is not None:
                verdict = rules.check_file("/".join(names[depth:]) + "/" * is_folder).include
                if verdict is not None:
                    return verdict
        return False


def _rules_in(folder: Path) -> "GitIgnoreSpec | None":
    return spec_of([line for name in RULE_FILES for line in _lines(folder / name)])


def spec_of(lines: Sequence[str]) -> "GitIgnoreSpec | None":
    if not lines:
        return None
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in lines:
        # Git passes over a malformed pattern too, and has nothing to say about "[[".
        with suppress(ValueError, re.error), warnings.catch_warnings(action="ignore"):
            patterns += GitIgnoreSpec.from_lines([_bounded(line)]).patterns
    return GitIgnoreSpec(patterns)


def _bounded(pattern: str) -> str:
    """It errs towards ignoring: a pattern that excludes gets wider, and one that brings back is dropped."""
    wider = _MANY_DEPTHS.sub(r"\1", _MANY_STARS.sub(r"\1*", pattern))
    return "" if wider != pattern and pattern.startswith("!") else wider


def _lines(path: Path) -> list[str]:
    try:
        if path.is_symlink() or not path.is_file():
            return []
        with File(path).characters() as stream:
            return file.repaired(stream.read(MAX_BYTES)).split("\n")
    except OSError:
        return []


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
