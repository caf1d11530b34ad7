"""A repository's commits, read through git itself: one source for each month, to which later imports add."""

import os
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from erstwhile.files.readers.file import printable
from erstwhile.model.code.anchors import CodeState
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.replies import headline, shorten
from erstwhile.model.steps import Commit, FileAction, FileChange, files_as_text
from erstwhile.model.time.dates import SECOND, iso, stored_time

_ACTIONS: dict[str, FileAction] = {"A": "created", "D": "deleted"}
_MOST_FILES = 200  # of one commit
_FILES_IN_A_STEP = 15
_MESSAGE_CHARS = 20_000
_SHORT_HASH = 12
_LAST_SECOND = 253_402_300_799  # of the year 9999
# They would point git at another repository, as they do inside a git hook.
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
# The flags override each setting that would change the output, or have git run another program.
_LOG = (
    *("log", "--reverse", "--no-merges", "--root", "-z", "--name-status", "--no-renames", "--no-relative"),
    *("--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-color", "--encoding=UTF-8"),
    *("--format=%H%x00%at%x00%aN%x00%B", "--ignore-missing", "HEAD", "--"),
)


@dataclass(frozen=True, slots=True)
class _Logged:
    """A commit as git's log gives it."""

    hash: str
    at: int
    author: str
    message: str
    files: list[FileChange] = field(default_factory=list)


def repository_of(folder: Path) -> Path:
    """Return the path that stands for a folder's commits in an import: its `.git`, or the bare repository."""
    if not folder.is_dir():
        raise Refused(f"{printable(folder)} is not a folder. With --commits, name a git repository.")
    is_in_work_tree = _git(folder, "rev-parse", "--is-inside-work-tree").strip() == b"true"
    found = _git(folder, "rev-parse", "--show-toplevel" if is_in_work_tree else "--absolute-git-dir")
    path = Path(os.fsdecode(found.removesuffix(b"\n")))
    return path / ".git" if is_in_work_tree else path


def is_repository(path: Path) -> bool:
    """Tell whether a path is a `.git` or a bare repository."""
    return path.name == ".git" or all(os.path.lexists(path / name) for name in ("HEAD", "objects", "refs"))


def read(repository: Path) -> Iterator[SourceText]:
    """Yield the commits that lead to the one which is checked out, without merges."""
    folder = Path(os.path.realpath(repository.parent if repository.name == ".git" else repository))
    by_month: dict[str, list[Part]] = defaultdict(list)
    for commit in _parse(_git(folder, *_LOG).decode(errors="replace")):
        month = iso(commit.at)[:7]  # in UTC: it names a source, which every zone must find again
        by_month[month] += _parts(commit)
    for month, parts in by_month.items():
        yield SourceText(
            origin=f"commits:{printable(folder)}:{month}",
            type="commits",
            title=f"Commits of {printable(Path(folder.name))}, {month}",
            parts=parts,
            at=parts[0].at,
            directory=printable(folder),
        )


def _git(folder: Path, *arguments: str) -> bytes:
    """Return what git prints in a folder, or refuse with its complaint."""
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    environment["GIT_NO_LAZY_FETCH"] = "1"
    try:
        done = subprocess.run(
            ["git", "-C", folder.absolute(), *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise Refused(f"Can't run git: {error.strerror}. Install it to import commits.") from error
    if done.returncode:
        complaint = headline(done.stderr.decode(errors="replace"), 400)
        raise Refused(f"Can't read the commits of {printable(folder)}: {complaint}. Name a repository that git reads.")
    return done.stdout


def _parse(log: str) -> list[_Logged]:
    """Read the log's fields: four for a commit, then a letter and a path for each of its files."""
    commits: list[_Logged] = []
    fields = iter(log.split("\0"))
    for first in map(str.strip, fields):
        if len(first) == 1:
            path = next(fields).replace("\n", " ")
            commits[-1].files.append(FileChange(_ACTIONS.get(first, "edited"), path))
        elif first:
            stated = next(fields)
            seconds = min(int(stated), _LAST_SECOND) if stated.isdecimal() else 0
            commits.append(_Logged(first, seconds * SECOND, author=next(fields), message=next(fields).strip()))
    return commits


def _parts(commit: _Logged) -> list[Part]:
    """Return a commit's step and its files' steps. Their origins leave out the hash, which a rebase changes."""
    files = commit.files[:_MOST_FILES]
    origin = "commit:" + digest(commit.author, str(commit.at), commit.message, files_as_text(files))
    text = Commit(commit.hash[:_SHORT_HASH], shorten(commit.message, _MESSAGE_CHARS)).as_text()
    message = Part(
        text, commit.hash[:_SHORT_HASH], commit.author, stored_time(commit.at), origin, step="commit", turn=origin
    )
    message = replace(message, code=CodeState(commit=commit.hash))
    parts = [message]
    for start in range(0, len(files), _FILES_IN_A_STEP):
        listed = files_as_text(files[start : start + _FILES_IN_A_STEP])
        parts.append(replace(message, text=listed, origin=f"{origin}:{start}", step="files", cuts=()))
    return parts
