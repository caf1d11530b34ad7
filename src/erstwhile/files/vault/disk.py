"""The one way to touch the vault's disk: never outside it, never through a link, never half a file.

Paths count from the vault's root and have forward slashes. Failures are `OSError`s.
"""

import errno
import hashlib
import os
import re
import secrets
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from erstwhile.model import limits
from erstwhile.store.vault import Stamp
from erstwhile.system.disk import flush, make_folder

NOTE_BYTES = 4 * limits.NOTE_CHARS + 4  # with a byte order mark
PAGE_BYTES = 64_000_000  # about 200,000 claims

_TEMPORARY = re.compile(r"\.erstwhile-[0-9a-f]{12}\.tmp")
_BINARY = getattr(os, "O_BINARY", 0)
# A pipe that took a file's name would block its reader for good.
_READING = os.O_RDONLY | _BINARY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


class Moved(OSError):
    """The file is not as it was last seen, so it was left alone."""


class Content(NamedTuple):
    """A file's bytes, with its stamp from before they were read."""

    data: bytes
    stamp: Stamp

    @property
    def hash(self) -> str:
        return hash_of(self.data)


def hash_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def _stamp(status: os.stat_result) -> Stamp:
    """Return a file's stamp, cut to what signed 64-bit columns hold."""
    return Stamp(status.st_size, max(-(2**63), min(status.st_mtime_ns, 2**63 - 1)), status.st_ino & (2**63 - 1))


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise OSError(errno.EFBIG, f"it is larger than {most // 1_000_000} MB")


class Files:
    """The files under a vault's root."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def place(self, path: str) -> Path:
        """Return where a path is on disk, and refuse one that leaves the vault or passes a link."""
        place = self.root
        if not path:
            return place
        for name in path.split("/"):
            place = place / name
            if name in ("", ".", "..") or "\0" in name or place.name != name:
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
        """Yield every Markdown file with its stamp, leaving out links and names that start with a dot."""
        folders = [folder]
        for current in folders:
            try:
                with os.scandir(self.place(current)) as listing:
                    entries = [entry for entry in listing if not entry.name.startswith(".")]
                for entry in entries:
                    path = f"{current}/{entry.name}" if current else entry.name
                    if entry.is_dir(follow_symlinks=False):
                        if enters(path):
                            folders.append(path)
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
        """Read a file, or return None if it is missing. The stamp is taken first, so a write meanwhile shows later."""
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
        """Write a file whole, and return its stamp.

        `over` is the hash of what may be replaced, or None where no file may be there. Anything else raises `Moved`.
        """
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
        """Delete a file, or raise `Moved` if its hash is not `over`."""
        if self.stamp(path):
            self._expect(path, over)
            self.place(path).unlink()

    def move(self, path: str, to: str) -> None:
        source = self.place(path)
        target = self.place(to)
        if target.exists() and not target.samefile(source):
            raise Moved(errno.EEXIST, "another file has that name")
        make_folder(target.parent)
        source.rename(target)
        flush(target.parent)

    def sweep(self, folder: str) -> None:
        """Remove what a killed write left. The caller holds the vault's lock."""
        for parent, _, names in os.walk(self.place(folder)):
            for name in filter(_TEMPORARY.fullmatch, names):
                Path(parent, name).unlink(missing_ok=True)

    def _expect(self, path: str, hash: str | None) -> None:
        found = self.read(path)
        if (found.hash if found else None) != hash:
            raise Moved(errno.EAGAIN, "it changed meanwhile")
