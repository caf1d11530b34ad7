"""A file as the readers see it: a cheap look at its start, then its text, whole or line by line.

The one place where bytes become text.

Streams over packed data. Nothing is unpacked to disk, where it would lie with its secrets.
"""

import codecs
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, BinaryIO

from erstwhile.model.errors import Refused

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UTF8 = "utf-8-sig"
# Bytes that aren't UTF-8 arrive as surrogate escapes. Reading only those as cp1252 suits a whole file in that
# encoding, and spares the rest of a UTF-8 file that has one stray byte.
_CP1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def encoding_of(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if _are_high_bytes(head[1::2]):
        return "utf-16-le"
    return "utf-16-be" if _are_high_bytes(head[::2]) else _UTF8


def _are_high_bytes(alternate: bytes) -> bool:
    """In UTF-16, every other byte of Latin, Greek, Cyrillic, Hebrew or Arabic text is below 7."""
    return sum(map(alternate.count, range(7))) > len(alternate) / 2


def text_stream(stream: BinaryIO, encoding: str) -> io.TextIOWrapper:
    """Ends every line with LF. What is read from it must pass through `repaired`."""
    return io.TextIOWrapper(stream, encoding, errors="surrogateescape" if encoding == _UTF8 else "replace")


def repaired(raw: str) -> str:
    return clean(raw.translate(_CP1252) if not raw.isascii() and _SURROGATE.search(raw) else raw)


def clean(text: str) -> str:
    """Without NULs, CRs and lone surrogates, all of which an escape in JSON or YAML can bring back."""
    if not text.isascii() and _SURROGATE.search(text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def is_text(raw: str) -> bool:
    """False for binary data, and for legacy encodings of other scripts, which cp1252 would turn to nonsense."""
    controls, strays = len(_CONTROL.findall(raw)), len(_SURROGATE.findall(raw))
    return controls <= max(2, len(raw) // 50) and strays <= max(16, len(raw) // 4)


HEAD_BYTES = 16_384
MAX_DOCUMENT_BYTES = 50_000_000
MAX_STREAMED_BYTES = 2_000_000_000
MAX_LINE_CHARACTERS = 50_000_000


class UnknownFormat(Refused):
    """No reader knows the file."""


def printable(path: Path | str) -> str:
    """Bytes of a name that aren't UTF-8 are spelt out, so that it can be stored and stays distinct."""
    return str(path).encode("utf-8", "backslashreplace").decode()


class Members(dict[Path, "Member"]):
    """An archive's files, in its order. It holds no `File`, since each keeps its head for as long as it lives."""

    def under(self, folder: Path) -> Iterator["File"]:
        """In the order of their names, and without a look at any other."""
        prefix, names = f"{folder}{os.sep}", self._by_name
        for place in range(bisect_left(names, prefix, key=str), len(names)):
            if not str(names[place]).startswith(prefix):
                return
            yield File(names[place], self[names[place]])

    @cached_property
    def _by_name(self) -> list[Path]:
        return sorted(self, key=str)


@dataclass(frozen=True)
class Member:
    """What an archive knows of a file in it."""

    size: int  # 0 in a compressed file, which doesn't say
    modified_at: int
    place: int  # a compressed archive is read fastest in this order
    open: Callable[[], BinaryIO]
    siblings: "Members" = field(repr=False, compare=False)


@dataclass(frozen=True)
class File:
    """It may lie in an archive, so read it through these methods and never through its path."""

    path: Path  # resolved; for a member, the archive's path and then the member's
    member: Member | None = None

    @property
    def name(self) -> str:
        return printable(self.path)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def modified_at(self) -> int:
        return self.member.modified_at if self.member else self.path.stat().st_mtime_ns // 1000

    @property
    def size(self) -> int:
        return self.member.size if self.member else self.path.stat().st_size

    def open(self) -> BinaryIO:
        """A new binary stream, which can seek."""
        return self.member.open() if self.member else self.path.open("rb")

    def content(self, limit: int = MAX_DOCUMENT_BYTES) -> bytes:
        self._require_within(self.size, limit)
        with self.open() as stream:
            data = stream.read(limit + 1)
        self._require_within(len(data), limit)
        return data

    @cached_property
    def head_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def head(self) -> str | None:
        """The start of the text, or None if the file isn't text."""
        raw = text_stream(io.BytesIO(self.head_bytes), self._encoding).read()
        return repaired(raw) if is_text(raw) else None

    @property
    def is_whole_in_head(self) -> bool:
        return len(self.head_bytes) < HEAD_BYTES

    @property
    def is_blank(self) -> bool:
        return self.is_whole_in_head and self.head is not None and not self.head.strip()

    def text(self) -> str:
        return repaired(text_stream(io.BytesIO(self.content()), self._encoding).read())

    def characters(self) -> io.TextIOWrapper:
        """A new text stream. What is read from it must pass through `decoding.repaired`."""
        return text_stream(self.open(), self._encoding)

    def lines(self) -> Iterator[str | None]:
        """Each line with its ending, if it has one. None stands for a line that is too long to hold."""
        self._require_within(self.size, MAX_STREAMED_BYTES)
        with self.characters() as stream:
            while line := stream.readline(MAX_LINE_CHARACTERS + 1):
                if len(line) <= MAX_LINE_CHARACTERS or line.endswith("\n"):
                    yield repaired(line)
                    continue
                yield None
                while line and not line.endswith("\n"):
                    line = stream.readline(HEAD_BYTES)

    @cached_property
    def _encoding(self) -> str:
        return encoding_of(self.head_bytes)

    def _require_within(self, size: int, limit: int) -> None:
        if size > limit:
            raise Refused(f"{self.name} is over the limit of {limit // 10**6:,} MB. Split it.")


_BLOCK = 1 << 18
_BLOCKS_HELD = 128
_LARGEST_READ = 100_000_000


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    """Each library has its own errors for damaged data."""
    from zstandard import ZstdError

    damage = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, ZstdError, EOFError, OSError)
    try:
        yield
    except (*damage, ValueError, NotImplementedError, OverflowError, MemoryError) as error:
        raise Refused(f"Can't unpack {name}: it is damaged or incomplete ({error}). Get a new copy.") from error


class Unpacked(io.RawIOBase):
    """Lets a stream that only runs forwards be read at any place.

    Going back means starting again, so the latest blocks are kept: a look at a member's start and then the
    reading of it cost one pass.
    """

    def __init__(self, name: str, start: Callable[[], IO[bytes]], reached: Callable[[int], None]) -> None:
        self._name, self._start, self._reached = name, start, reached
        self._source: IO[bytes] | None = None
        self._blocks: OrderedDict[int, bytes] = OrderedDict()
        self._next = self._position = 0
        self._size: int | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        while whence == io.SEEK_END and self._size is None:
            self._block(self._next)
        base = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size or 0}[whence]
        self._position = max(0, base + offset)
        return self._position

    def read(self, size: int = -1) -> bytes:
        if size > _LARGEST_READ:  # only a forged header asks for this much
            raise Refused(f"Can't unpack {self._name}: it has a header of {size:,} bytes. Get a new copy.")
        return super().read(size) or b""

    def readinto(self, buffer: Any) -> int:
        done = 0
        while done < len(buffer):
            number, start = divmod(self._position, _BLOCK)
            if not (data := memoryview(self._block(number))[start : start + len(buffer) - done]):
                break
            buffer[done : done + len(data)] = data
            done += len(data)
            self._position += len(data)
        return done

    def close(self) -> None:
        if self._source:
            self._source.close()
        self._blocks.clear()
        super().close()

    def _block(self, number: int) -> bytes:
        while number not in self._blocks:
            if self._size is not None and number * _BLOCK >= self._size:
                return b""
            with unpacking(self._name):
                self._advance(again=number < self._next)
        return self._blocks[number]

    def _advance(self, *, again: bool) -> None:
        if self._source is None or again:
            if self._source:
                self._source.close()
            self._source, self._next = self._start(), 0
        block = b""
        while len(block) < _BLOCK and (more := self._source.read(_BLOCK - len(block))):
            block += more
        self._reached(self._next * _BLOCK + len(block))
        if len(block) < _BLOCK:
            self._size = self._next * _BLOCK + len(block)
        self._blocks[self._next] = block
        self._blocks.move_to_end(self._next)
        self._next += 1
        if len(self._blocks) > _BLOCKS_HELD:
            self._blocks.popitem(last=False)
