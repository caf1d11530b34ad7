"""Creates files and folders that only their owner can use, whatever the umask. What exists keeps its mode."""

import errno
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from erstwhile.model.errors import Unavailable

_APPEND = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
_LEAST_ROOM_BYTES = 128 * 1024
_WORTH_READING_AHEAD_BYTES = 16 * 2**20
# One request brings no more than the disk's usual read-ahead.
_READING_AHEAD = """
import os, sys
descriptor = os.open(sys.argv[1], os.O_RDONLY)
for start in range(0, int(sys.argv[2]), 2**17):
    os.posix_fadvise(descriptor, start, 2**17, os.POSIX_FADV_WILLNEED)
"""


def make_folder(folder: Path) -> None:
    if folder.is_dir():
        return
    if folder.parent != folder:
        make_folder(folder.parent)
    try:
        folder.mkdir(mode=0o700)
    except FileExistsError:
        if not folder.is_dir():
            raise
    else:
        _restrict(folder, 0o700)


def make_file(path: Path) -> None:
    os.close(open_to_append(path))


def open_to_append(path: Path) -> int:
    """Return a descriptor whose every write lands whole at the file's end, whichever processes share the file."""
    with suppress(FileNotFoundError):
        return os.open(path, _APPEND)
    make_folder(path.parent)
    descriptor = os.open(path, _APPEND | os.O_CREAT, 0o600)
    _restrict(path, 0o600)
    return descriptor


def append_line(path: Path, line: str) -> int:
    """Append a line, and return the file's new size.

    The line is written whole or not at all, since the next would be glued to a part of one.
    """
    descriptor = open_to_append(path)
    try:
        content = f"{line}\n".encode()
        written = os.write(descriptor, content)
        size = os.fstat(descriptor).st_size
        if written < len(content):
            os.ftruncate(descriptor, size - written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        return size
    finally:
        os.close(descriptor)


def replace_file(path: Path, content: bytes) -> None:
    make_folder(path.parent)
    with replacing(path) as draft:
        draft.write(content)


@contextmanager
def replacing(path: Path, *, prefix: str = ".", suffix: str = ".part") -> Iterator[BinaryIO]:
    """Yield a draft that becomes the file, whole or not at all, and is on disk when the block ends."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=prefix, suffix=suffix)
    try:
        with os.fdopen(descriptor, "wb") as draft:
            yield draft
            draft.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    with suppress(OSError):  # the file is in place, whether or not its file system can flush a folder
        flush(path.parent)


def flush(folder: Path) -> None:
    """Write a folder's entries to disk."""
    # Windows can't open a folder, and journals the rename by itself.
    with suppress(PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read_ahead(path: Path) -> None:
    """Have the system cache a large file, up to a quarter of the machine's memory. macOS and Windows can't be asked.

    Another process asks, because closing a file here would drop the locks that SQLite holds on it.
    """
    size = path.stat().st_size
    if size < _WORTH_READING_AHEAD_BYTES or not hasattr(os, "posix_fadvise"):
        return
    import subprocess

    wanted = min(size, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4)
    command = [sys.executable, "-IS", "-c", _READING_AHEAD, str(path), str(wanted)]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Turn a failure of the disk in the block into an error that names the cause and the fix."""
    try:
        yield
    except OSError as error:
        fix = obstacle(folder) or "Check the path, its permissions, and the room on its disk."
        raise Unavailable(f"Can't write in {folder}: {error.strerror or error}. {fix}") from error


def obstacle(*paths: Path) -> str:
    """Return what visibly keeps these paths from being written, with the fix. A missing one has its folder's."""
    import shutil

    for path in paths:
        there = next(filter(os.path.exists, (path, *path.parents)), path)
        with suppress(OSError):
            if is_mounted_read_only(there):
                return "Its disk is mounted read-only: mount it for writing."
            if not os.access(there, os.W_OK):
                return f"You have no permission to write {there}: grant it, or work as its owner."
            if shutil.disk_usage(there).free < _LEAST_ROOM_BYTES:
                return "Its disk is full: free some room."
    return ""


def is_mounted_read_only(path: Path) -> bool:
    with suppress(OSError):
        return hasattr(os, "statvfs") and bool(os.statvfs(path).f_flag & os.ST_RDONLY)
    return False


def _restrict(path: Path, mode: int) -> None:
    # Some file systems, such as a memory stick's, have no modes.
    with suppress(OSError):
        path.chmod(mode)
