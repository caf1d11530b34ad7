"""Zip and tar archives and compressed files, opened as folders within a limit on what they expand to."""

import bz2
import gzip
import io
import lzma
import re
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from erstwhile.files.readers.file import File, Member, Members
from erstwhile.files.readers.folder import Folder
from erstwhile.files.readers.unpacked import Unpacked, unpacking
from erstwhile.model.errors import Refused
from erstwhile.model.time.dates import microseconds

MAX_EXPANSION = 100

ALWAYS_ALLOWED_BYTES = 1_000_000_000

MAX_MEMBERS = 100_000

MAX_DEPTH = 4

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")

_LAST_SECOND = 253_402_300_799

# A member's name, size and time in microseconds, and how to open it.
_Entry = tuple[str, int, int, Callable[[], IO[bytes]]]


class TooLarge(Refused):
    """The refusal of an archive over a limit. It ends the reading of the outermost archive too."""


@dataclass
class Allowance:
    """The count of what one file on disk has expanded to, with every archive inside it."""

    file: File
    size: int = 0
    members: int = 0
    depth: int = 0

    def spend(self, size: int, members: int = 0) -> None:
        """Count more bytes and members, and raise `TooLarge` past a limit."""
        self.size += size
        self.members += members
        if self.size > ALWAYS_ALLOWED_BYTES and self.size > MAX_EXPANSION * self.file.size:
            raise self._refusal(f"expands past the limit of 1 GB or {MAX_EXPANSION} times its size, whichever is more")
        if self.members > MAX_MEMBERS:
            raise self._refusal(f"holds more than the limit of {MAX_MEMBERS:,} files")
        if self.depth > MAX_DEPTH:
            raise self._refusal(f"nests archives deeper than the limit of {MAX_DEPTH}")

    def _refusal(self, problem: str) -> TooLarge:
        return TooLarge(f"Can't import {self.file.name}: it {problem}. If you trust it, unpack it and import that.")


def is_archive(file: File) -> bool:
    return file.head_bytes.startswith(_ZIP) or _is_tar(file.head_bytes) or _decompressor(file) is not None


@contextmanager
def opened(file: File, allowance: Allowance | None = None) -> Iterator[Folder]:
    """Open an archive's regular files as a folder. A compressed file that is no tar is a folder of one."""
    allowance = allowance or Allowance(file)
    members = Members()
    allowance.depth += 1
    try:
        with ExitStack() as stack:
            with unpacking(file.name):
                for name, size, at, start in _entries(file, stack, allowance):
                    allowance.spend(size, 1)
                    path = file.path.joinpath(*_names(name))
                    members[path] = Member(size, at, allowance.members, partial(_stream, path, start), members)
            yield Folder(file.path, members, archive=file)
    finally:
        allowance.depth -= 1


def _names(name: str) -> list[str]:
    """Return the parts of a member's path, which lies below the archive's whatever the member calls itself."""
    return [part.replace(":", "_") for part in re.split(r"[/\\]", name) if part not in ("", ".", "..")] or ["_"]


def _stream(path: Path, start: Callable[[], IO[bytes]]) -> BinaryIO:
    return io.BufferedReader(Unpacked(File(path).name, start, lambda _: None))


def _entries(file: File, stack: ExitStack, allowance: Allowance) -> Iterator[_Entry]:
    """Return the members of a zip, a tar or a compressed file. `stack` closes what is opened for them."""
    if file.head_bytes.startswith(_ZIP):
        packed = stack.enter_context(file.open())
        return _zipped(file, stack.enter_context(zipfile.ZipFile(packed)))
    decompress = _decompressor(file)
    furthest = 0

    def start() -> IO[bytes]:
        packed = stack.enter_context(file.open())
        return cast(IO[bytes], decompress(packed)) if decompress else packed

    def reached(size: int) -> None:
        """Charge a compressed file as it is read, since it doesn't say how large it is."""
        nonlocal furthest
        allowance.spend(max(0, size - furthest))
        furthest = max(furthest, size)

    def again() -> IO[bytes]:
        return io.BufferedReader(Unpacked(file.name, start, reached))

    stream = stack.enter_context(Unpacked(file.name, start, reached))
    if not _is_tar(stream.read(512)):
        return iter([(file.path.stem, 0, file.modified_at, again)])
    stream.seek(0)

    def tarred(archive: tarfile.TarFile) -> Iterator[_Entry]:
        nonlocal furthest
        for info in archive:
            if info.isreg():
                furthest = max(furthest, archive.offset)  # charged by its header, before it is passed over
                at = int(info.mtime * 10**6) if 0 < info.mtime < _LAST_SECOND else file.modified_at
                yield info.name, max(0, info.size), at, cast(Any, partial(archive.extractfile, info))
            else:
                allowance.spend(0, 1)

    return tarred(stack.enter_context(tarfile.TarFile(fileobj=cast(IO[bytes], stream))))


def _zipped(file: File, archive: zipfile.ZipFile) -> Iterator[_Entry]:
    def start(info: zipfile.ZipInfo) -> IO[bytes]:
        # The library bounds its memory only for these two methods.
        if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refused(f"Can't unpack {file.name}: it has a password or a rare compression. Unpack it yourself.")
        return archive.open(info)

    for info in archive.infolist():
        if not info.filename.endswith("/") and not stat.S_ISLNK(info.external_attr >> 16):
            try:
                at = microseconds(datetime(*info.date_time, tzinfo=UTC))
            except ValueError:
                at = file.modified_at
            yield info.filename, info.file_size, at, partial(start, info)


def _is_tar(head: bytes) -> bool:
    return head[257:263] == b"ustar\0" or head[257:265] == b"ustar  \0"


def _decompressor(file: File) -> Callable[[BinaryIO], Any] | None:
    head = file.head_bytes
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        from zstandard import ZstdDecompressor

        return partial(ZstdDecompressor().stream_reader, read_across_frames=True)
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        return bz2.open
    if head.startswith(b"\x1f\x8b"):
        return gzip.open
    if head.startswith(b"\xfd7zXZ\0"):
        return lzma.open
    return None
