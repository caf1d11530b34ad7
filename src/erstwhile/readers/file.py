"""A file as the readers see it: a cheap look at its start, then its text, whole or line by line."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from erstwhile.model.errors import Refused
from erstwhile.readers import decoding

HEAD_BYTES = 16_384
MAX_DOCUMENT_BYTES = 50_000_000
MAX_STREAMED_BYTES = 2_000_000_000
MAX_LINE_CHARACTERS = 50_000_000


def printable(path: Path | str) -> str:
    """Bytes of a name that aren't UTF-8 are spelt out, so that it can be stored and stays distinct."""
    return str(path).encode("utf-8", "backslashreplace").decode()


@dataclass(frozen=True)
class File:
    path: Path  # resolved

    @property
    def name(self) -> str:
        return printable(self.path)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def modified_at(self) -> int:
        return self.path.stat().st_mtime_ns // 1000

    @cached_property
    def head_bytes(self) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def head(self) -> str | None:
        """The start of the text, or None if the file isn't text."""
        raw = decoding.text_stream(io.BytesIO(self.head_bytes), self._encoding).read()
        return decoding.repaired(raw) if decoding.is_text(raw) else None

    @property
    def is_whole_in_head(self) -> bool:
        return len(self.head_bytes) < HEAD_BYTES

    @property
    def is_blank(self) -> bool:
        return self.is_whole_in_head and self.head is not None and not self.head.strip()

    def text(self) -> str:
        with self._open(MAX_DOCUMENT_BYTES) as stream:
            return decoding.repaired(stream.read())

    def lines(self) -> Iterator[str | None]:
        """Each line with its ending, if it has one. None stands for a line that is too long to hold."""
        with self._open(MAX_STREAMED_BYTES) as stream:
            while line := stream.readline(MAX_LINE_CHARACTERS):
                if len(line) < MAX_LINE_CHARACTERS or line.endswith("\n"):
                    yield decoding.repaired(line)
                    continue
                yield None
                while line and not line.endswith("\n"):
                    line = stream.readline(HEAD_BYTES)

    @cached_property
    def _encoding(self) -> str:
        return decoding.encoding_of(self.head_bytes)

    def _open(self, limit: int) -> io.TextIOWrapper:
        if (size := self.path.stat().st_size) > limit:
            raise Refused(f"{self.name} has {size:,} bytes, over the limit of {limit // 10**6:,} MB. Split it.")
        return decoding.text_stream(self.path.open("rb"), self._encoding)
