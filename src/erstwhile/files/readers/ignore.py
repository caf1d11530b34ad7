"""The walk over the files of a folder that are worth reading, and its ignore rules, in git's syntax."""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# The later file has the last word, so that a person can bring back what git leaves out.
RULE_FILES = (".gitignore", ".erstwhileignore")
MAX_BYTES = 1_000_000

# Each wildcard multiplies the time that a match can take, so a name keeps three `*`, and a path three `**`.
_MANY_STARS = re.compile(r"(?<!\*)((?:\*++[^*/]++){2})\*++[^*/][^/]*\*")
_MANY_DEPTHS = re.compile(r"^((?>.*?\*\*/){3}).*\*\*/")


SKIPPED_FOLDERS = frozenset({"node_modules", "tool-results", "__pycache__", "__MACOSX"})
GENERATED_FOLDER_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")

# Those with a hidden name, such as .trash, .stversions, .history and .recycle, need no mention.
_BACKUP_FOLDER = re.compile(
    r"(?:^|/)(?:logseq/(?:bak|version-files)|[^/]+\.scriv/Snapshots|nppBackup|__history|__recovery"
    r"|\$RECYCLE\.BIN|[#@]recycle|#snapshot|@eaDir)$",
    re.IGNORECASE,
)
_BACKUP_FILE = re.compile(
    r"~$|^~\$|^#.+#$|\.(?:bak\d*|bkp|backup|orig|old|sw[op]|tmp|crswap)$|\.(?:bak|orig)\.\w+$"
    r"|\.(?:md|txt)\.(?:bak|backup|save)\b|~\d{8}-\d{6}\.\w+$",
    re.IGNORECASE,
)


class IgnoreRules:
    """The ignore rules of a folder tree, each folder's read once. Rules above the root don't count.

    Editors' backups are ignored unless a rule brings them back.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: dict[Path, GitIgnoreSpec | None] = {}

    def ignores(self, path: Path, *, is_folder: bool = False) -> bool:
        """Return whether a path under the root is ignored. As in git, nothing in an ignored folder comes back."""
        names = path.relative_to(self._root).parts
        return any(self._excludes(names[:end], is_folder or end < len(names)) for end in range(1, len(names) + 1))

    def _excludes(self, names: tuple[str, ...], is_folder: bool) -> bool:
        for depth in reversed(range(len(names))):
            folder = self._root.joinpath(*names[:depth])
            if folder not in self._rules:
                self._rules[folder] = _rules_in(folder)
            rules = self._rules[folder]
            if rules is not None:
                ending = "/" if is_folder else ""
                verdict = rules.check_file("/".join(names[depth:]) + ending).include
                if verdict is not None:
                    return verdict
        return is_backup(self._root.joinpath(*names), is_folder=is_folder)


def spec_of(lines: Sequence[str]) -> "GitIgnoreSpec | None":
    """Return the rules that these lines state, or None if there are no lines."""
    if not lines:
        return None
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in lines:
        # Git passes over a malformed pattern too, and has nothing to say about "[[".
        with suppress(ValueError, re.error), warnings.catch_warnings(action="ignore"):
            patterns += GitIgnoreSpec.from_lines([_bounded(line)]).patterns
    return GitIgnoreSpec(patterns)


def walk(
    path: Path, wanted: Callable[[Path], bool] = lambda _: True, whole: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path]:
    """Yield a file itself, or a folder's files in sorted order, without hidden, generated and ignored ones.

    No link below the folder is followed: it leads outside, or to something that the walk decides on anyway.
    A folder that is to be read `whole` is yielded and not entered. So is a missing path or a folder that can't
    be listed, so that `read` reports it and the walk goes on.
    """
    pending = [path]
    rules = IgnoreRules(path)
    while pending:
        current = pending.pop()
        try:
            children = _children(current, rules)
        except OSError:  # most often because it is a file
            children = None
        if children is None or whole(current):
            if wanted(current):
                yield current
        else:
            pending.extend(sorted(children, key=lambda child: child.name, reverse=True))


def is_listed(name: str) -> bool:
    """Return whether a file or folder of this name is walked at all."""
    return not name.startswith(".") and name not in SKIPPED_FOLDERS


def is_backup(path: Path, *, is_folder: bool) -> bool:
    """Return whether an editor or a sync service keeps old versions under this name."""
    if is_folder:
        return bool(_BACKUP_FOLDER.search(f"{path.parent.name}/{path.name}"))
    return bool(_BACKUP_FILE.search(path.name))


def _rules_in(folder: Path) -> "GitIgnoreSpec | None":
    return spec_of([line for name in RULE_FILES for line in _lines(folder / name)])


def _bounded(pattern: str) -> str:
    """Return the pattern with few enough wildcards to match quickly.

    It errs towards ignoring: a pattern that excludes gets wider, and one that brings back is dropped.
    """
    wider = _MANY_DEPTHS.sub(r"\1", _MANY_STARS.sub(r"\1*", pattern))
    return "" if wider != pattern and pattern.startswith("!") else wider


def _lines(path: Path) -> list[str]:
    try:
        if path.is_symlink() or not path.is_file():
            return []
        with File(path).characters() as stream:
            return clean(stream.read(MAX_BYTES)).split("\n")
    except OSError:
        return []


def _children(folder: Path, rules: IgnoreRules) -> list[Path]:
    with os.scandir(folder) as entries:
        found = ((folder / entry.name, entry.is_dir()) for entry in entries if _is_wanted(entry))
        return [path for path, is_folder in found if not rules.ignores(path, is_folder=is_folder)]


def _is_wanted(entry: os.DirEntry[str]) -> bool:
    if not is_listed(entry.name) or entry.is_symlink():
        return False
    if entry.is_dir():
        return not any(os.path.lexists(Path(entry.path, mark)) for mark in GENERATED_FOLDER_MARKS)
    return entry.is_file()
