"""A file as the readers see it: a cheap look at its start, then its text, whole or line by line."""

import io
import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from erstwhile.files.readers.decoding import HEAD_BYTES, UTF8, Encoding, clean, encoding_of
from erstwhile.model.errors import Refused

MAX_DOCUMENT_BYTES = 50_000_000
MAX_STREAMED_BYTES = 2_000_000_000
MAX_LINE_CHARACTERS = 50_000_000

_SAMPLE_BYTES = 1 << 20


class UnknownFormat(Refused):
    """The refusal of a file that no reader knows."""


class UnknownTranscript(UnknownFormat):
    """The refusal of a conversation that no reader knows. It is named even where a walk came across it."""


class Members(dict[Path, "Member"]):
    """An archive's files, in its order. It holds no `File`, since each keeps its head for as long as it lives."""

    def under(self, folder: Path) -> Iterator["File"]:
        """Yield the files below a folder in the order of their names, without a look at any other."""
        prefix = f"{folder}{os.sep}"
        names = self._by_name
        for place in range(bisect_left(names, prefix, key=str), len(names)):
            if not str(names[place]).startswith(prefix):
                return
            yield File(names[place], self[names[place]])

    @cached_property
    def _by_name(self) -> list[Path]:
        return sorted(self, key=str)


@dataclass(frozen=True)
class Member:
    """An archive's entry for one of its files."""

    size: int  # 0 in a compressed file, which doesn't say
    modified_at: int
    place: int  # a compressed archive is read fastest in this order
    open: Callable[[], BinaryIO]
    siblings: "Members" = field(repr=False, compare=False)


@dataclass(frozen=True)
class File:
    """A file on disk or in an archive. Read it through these methods, and never through its path."""

    path: Path  # resolved; for a member, the archive's path and then the member's
    member: Member | None = None
    read_as: set[str] = field(default_factory=set, init=False, compare=False)  # the encodings to report, so far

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
        """Return a new binary stream, which can seek."""
        return self.member.open() if self.member else self.path.open("rb")

    def content(self, limit: int = MAX_DOCUMENT_BYTES) -> bytes:
        """Return all the bytes, or refuse a file over the limit."""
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
        return clean(self._head_encoding.decode(self.head_bytes)) if self._head_encoding else None

    @property
    def is_whole_in_head(self) -> bool:
        return len(self.head_bytes) < HEAD_BYTES

    @property
    def is_blank(self) -> bool:
        return self.is_whole_in_head and self.head is not None and not self.head.strip()

    def text(self) -> str:
        content = self.content()
        return clean(self.using(self._encoding).decode(content))

    def characters(self) -> io.TextIOWrapper:
        """Return a new text stream. What is read from it must pass through `clean`."""
        codec = self.using(self._encoding).codec
        return io.TextIOWrapper(self.open(), codec, errors="replace")

    def using(self, encoding: Encoding) -> Encoding:
        """Note for the report that some of the file is read in this encoding, and return it."""
        if encoding.reported_as:
            self.read_as.add(encoding.reported_as)
        return encoding

    def lines(self) -> Iterator[str | None]:
        """Yield each line with its ending, if it has one. None stands for a line that is too long to hold."""
        self._require_within(self.size, MAX_STREAMED_BYTES)
        with self.characters() as stream:
            while line := stream.readline(MAX_LINE_CHARACTERS + 1):
                if len(line) <= MAX_LINE_CHARACTERS or line.endswith("\n"):
                    yield clean(line)
                    continue
                yield None
                while line and not line.endswith("\n"):
                    line = stream.readline(HEAD_BYTES)

    def beside(self, path: Path) -> "File | None":
        """Return another file of the same disk or archive, if there is a regular one at that path."""
        if self.member:
            member = self.member.siblings.get(path)
            return File(path, member) if member else None
        return File(path) if os.path.isfile(path) else None  # noqa: PTH113 - Path's raises without access

    def text_beside(self, path: Path) -> str:
        """Return the text of such a file, or "" if it can't be read."""
        other = self.beside(path)
        try:
            return other.text() if other else ""
        except OSError:
            return ""

    def paths_beside(self, folder: Path) -> list[Path]:
        """Return the paths in a folder of the same disk or archive, in order."""
        if self.member:
            return [file.path for file in self.member.siblings.under(folder)]
        return sorted(folder.iterdir()) if os.path.isdir(folder) else []  # noqa: PTH112 - Path's raises without access

    @cached_property
    def _head_encoding(self) -> Encoding | None:
        return encoding_of(self.head_bytes, is_whole=self.is_whole_in_head)

    @cached_property
    def _encoding(self) -> Encoding:
        """The encoding of the text, judged by its start and by the first megabyte that isn't plain ASCII."""
        if self.is_whole_in_head or self._head_encoding is None:
            return self._head_encoding or UTF8
        with self.open() as stream:
            start = stream.read(HEAD_BYTES)
            chunk = stream.read(_SAMPLE_BYTES)
            for _ in range(MAX_DOCUMENT_BYTES // _SAMPLE_BYTES):
                if not (len(chunk) == _SAMPLE_BYTES and start.isascii() and chunk.isascii()):
                    break
                chunk = stream.read(_SAMPLE_BYTES)
            rest = stream.read(HEAD_BYTES)
        return encoding_of(start + chunk + rest, is_whole=len(rest) < HEAD_BYTES) or self._head_encoding

    def _require_within(self, size: int, limit: int) -> None:
        if size > limit:
            raise Refused(f"{self.name} is over the limit of {limit // 10**6:,} MB. Split it.")


def printable(path: Path | str) -> str:
    """Return a path as text that can be stored. Bytes that aren't UTF-8 are spelt out, so it stays distinct."""
    return str(path).encode("utf-8", "backslashreplace").decode()
