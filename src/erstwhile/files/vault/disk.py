"""The one way to touch the vault's disk: never outside it, never through a link, never half a file.

Paths count from the vault's root and have forward slashes. Failures are `OSError`s.

Tells what a sync service or a merge left half done. Such a file is reported, and never applied.

One sync: what both halves of the vault work with, and what they have to report.
"""

import errno
import hashlib
import os
import re
import secrets
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from erstwhile.files.readers.documents import front_matter
from erstwhile.files.readers.file import printable
from erstwhile.model import limits
from erstwhile.model.records import PERSONAL, Author, Change, Record
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.recall.projects import project_of
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store.vault import Stamp
from erstwhile.system.disk import flush, make_folder
from erstwhile.system.settings import Settings

NOTE_BYTES = 4 * limits.NOTE_CHARS + 4  # with a byte order mark
PAGE_BYTES = 64_000_000  # about 200,000 claims

_TEMPORARY = re.compile(r"\.erstwhile-[0-9a-f]{12}\.tmp")
_BINARY = getattr(os, "O_BINARY", 0)
# A pipe that took a file's name would block its reader for good.
_READING = os.O_RDONLY | _BINARY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


class Moved(OSError):
    """The file is not as it was last seen, so it was left alone."""


class Content(NamedTuple):
    data: bytes
    stamp: Stamp

    @property
    def hash(self) -> str:
        return hash_of(self.data)


def hash_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def _stamp(status: os.stat_result) -> Stamp:
    """Cut to what a signed 64-bit column holds."""
    return Stamp(status.st_size, max(-(2**63), min(status.st_mtime_ns, 2**63 - 1)), status.st_ino & (2**63 - 1))


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise OSError(errno.EFBIG, f"it is larger than {most // 1_000_000} MB")


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root

    def place(self, path: str) -> Path:
        place = self.root
        for name in path.split("/") if path else ():
            if name in ("", ".", "..") or "\0" in name or (place := place / name).name != name:
                raise OSError(errno.EINVAL, "that is no path inside the vault")
            if place.is_symlink():
                raise OSError(errno.ELOOP, "a symbolic link is in the way")
        return place

    def walk(
        self,
        folder: str = "",
        *,
        enters: Callable[[str], bool] = lambda _: True,
        on_error: Callable[[str, OSError], None],
    ) -> Iterator[tuple[str, Stamp]]:
        """Every Markdown file, leaving out links and names that start with a dot."""
        folders = [folder]
        for current in folders:
            try:
                with os.scandir(self.place(current)) as listing:
                    entries = [entry for entry in listing if not entry.name.startswith(".")]
                for entry in entries:
                    path = f"{current}/{entry.name}" if current else entry.name
                    if entry.is_dir(follow_symlinks=False):
                        folders += [path] * enters(path)
                    elif path[-3:].lower() == ".md" and entry.is_file(follow_symlinks=False):
                        with suppress(FileNotFoundError):
                            yield path, _stamp(os.lstat(entry.path))  # on Windows, the entry's own has no inode
            except OSError as error:
                on_error(current, error)

    def stamp(self, path: str) -> Stamp | None:
        try:
            return _stamp(self.place(path).lstat())
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read(self, path: str, *, most: int = PAGE_BYTES) -> Content | None:
        """None where it is missing. The stamp is from before the reading, so a write meanwhile is noticed later."""
        try:
            descriptor = os.open(self.place(path), _READING)
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.EINVAL, "it is not a regular file")
            _check_size(status.st_size, most)
            with os.fdopen(descriptor, "rb", closefd=False) as stream:
                return Content(stream.read(), _stamp(status))
        finally:
            os.close(descriptor)

    def write(self, path: str, data: bytes, *, over: str | None) -> Stamp:
        """`over` is the hash of what may be replaced, or None where no file may be there. Else raises `Moved`."""
        _check_size(len(data), PAGE_BYTES)
        place = self.place(path)
        make_folder(place.parent)
        draft = place.with_name(f".erstwhile-{secrets.token_hex(6)}.tmp")
        try:
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o600), "wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            with suppress(OSError):
                draft.chmod(stat.S_IMODE(place.stat().st_mode))
            stamp = _stamp(draft.stat())
            self._expect(path, over)
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)
        flush(place.parent)
        return stamp

    def remove(self, path: str, *, over: str) -> None:
        if self.stamp(path):
            self._expect(path, over)
            self.place(path).unlink()

    def move(self, path: str, to: str) -> None:
        source, target = self.place(path), self.place(to)
        if target.exists() and not target.samefile(source):
            raise Moved(errno.EEXIST, "another file has that name")
        make_folder(target.parent)
        source.rename(target)
        flush(target.parent)

    def sweep(self, folder: str) -> None:
        """Removes what a killed write left. Only for whoever holds the vault's lock."""
        for parent, _, names in os.walk(self.place(folder)):
            for name in filter(_TEMPORARY.fullmatch, names):
                Path(parent, name).unlink(missing_ok=True)

    def _expect(self, path: str, hash: str | None) -> None:
        found = self.read(path)
        if (found.hash if found else None) != hash:
            raise Moved(errno.EAGAIN, "it changed meanwhile")


# Dropbox and Nextcloud, Obsidian Sync, Syncthing, ownCloud, Seafile, and git's merge tool. Services that translate
# their label keep the brackets, and the date after it.
_COPY = re.compile(
    r"\([^()/]*conflicted copy[^()/]*\)|\.sync-conflict-\d{8}|_conflict-\d{8}|\(SFConflict "
    r"|\([^()/]*(?:[ck]onfli[ckt]|конфликт|競合|冲突|衝突|충돌)[^()/]*\d{4}-\d\d-\d\d[^()/]*\)"
    r"|_(?:BASE|LOCAL|REMOTE|BACKUP)_\d+\.md$",
    re.IGNORECASE,
)
_MARK = re.compile(r"^(?:<{7} |={7}[ \t\r]*$|>{7} | {0,3}(?:```|~~~))", re.MULTILINE)
_OPEN_HEADER = re.compile(r"-{1,3}|---[ \t]*\n(?:[\w-]*|[\w -]+:.*)", re.DOTALL)

UNFINISHED = "It looks half-written, and was not applied. Save the whole file again."
COPY = "It is a conflict copy, and was not applied. Merge it into the original by hand, then delete it."
MARKERS = "It has merge markers, and was not applied. Finish the merge."


def is_copy(path: str) -> bool:
    return bool(_COPY.search(path))


def is_unfinished(text: str) -> bool:
    """Whether a file ends inside its front matter, or has the NULs that a crash leaves in place of unwritten text."""
    return "\0" in text or (bool(_OPEN_HEADER.fullmatch(text)) and not front_matter.split(text)[0])


def has_markers(text: str) -> bool:
    """Markers inside a code block belong to a note about merging."""
    in_code, expected = False, "<=>"
    for found in _MARK.finditer(text):
        mark = found[0].lstrip()[0]
        if mark in "`~":
            in_code = not in_code
        elif mark == expected[0] and not (in_code and mark == "<") and not (expected := expected[1:]):
            return True
    return False


CHANNEL = "vault"
MOST_REMOVALS = 20  # more at once wait for the owner, as a proposal

_PROBLEMS_SHOWN = 50


@dataclass
class Run:
    space: Space
    settings: Settings
    author: Author  # the owner, on the vault's channel
    files: Files
    adopt: bool = False
    is_stopping: Callable[[], bool] = lambda: False  # long work asks between steps, and leaves the rest for later
    notes: Counter[str] = field(default_factory=Counter)  # what became of the owner's own files
    generated: Counter[str] = field(default_factory=Counter)
    proposals: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # by path
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def project(self) -> str:
        """The project of what names none: the repository that the vault lies in, or else `personal`."""
        root = self.files.root.resolve()
        repositories = [folder for folder in (root, *root.parents) if (folder / ".git").exists()]
        if self.settings.has_default_vault or not repositories:
            return PERSONAL
        return project_of(self.settings, str(repositories[0]))

    def failed(self, path: str, error: OSError) -> None:
        self.problems[path] = f"It was left as it is: {error.strerror or type(error).__name__}."

    def reply(self) -> Reply:
        problems = [
            {"path": scrub(printable(path)).text, "problem": problem}
            for path, problem in sorted(self.problems.items())[:_PROBLEMS_SHOWN]
        ]
        return without_empty(
            vault=printable(self.files.root),
            space=self.space.name,
            notes=dict(+self.notes),
            generated=dict(+self.generated),
            proposals=list(dict.fromkeys(self.proposals)),
            problems=problems,
            more_problems=len(self.problems) - len(problems) or None,
            warning=" ".join(dict.fromkeys(self.warnings)),
        )


def removal_in_vault(view: View, record: Record) -> Change | None:
    """The change that archived or retracted a record, if it came from the vault. A file's return undoes only those."""
    if record.status not in ("archived", "retracted"):
        return None
    since = record.since
    for version in reversed(view.ledger.versions(Record, view.position, id=record.id)):
        if version.status != record.status:
            break
        since = version.since
    change = view.ledger.change(position=since)
    return change if change and change.channel == CHANNEL else None
