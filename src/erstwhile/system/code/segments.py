"""The word index's files. Each maps hashes of words to the versions of files that hold them, and never changes.

A file is a row of segments, a table of contents in JSON, and that table's length. It is mapped and not loaded, so a
short-lived process reads only the pages that it asks about.
"""

import json
import os
import string
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, islice
from mmap import mmap
from typing import BinaryIO, NamedTuple
from zlib import crc32

from erstwhile.system.code.objects import FileVersion
from erstwhile.system.code.process import CannotTell

UNREAD = crc32(b"/")  # no word and no name: a file whose blob this clone lacked is indexed under it
_SEGMENT_FILES = 4096
_MOST_UNREAD = 20  # in a segment. A clone that lacks more has no files to speak of
_LENGTH_BYTES = 8
_WORD_BYTES = frozenset(f"{string.ascii_letters}{string.digits}_".encode())
_ONLY_WORDS = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256))

ReadBlobs = Callable[[list[str]], Iterator[bytes | None]]


class Coverage(NamedTuple):
    """Says that all files of `commits` are indexed, provided that those of `needs` are."""

    needs: list[str]
    commits: list[str]


def word_hashes(content: bytes) -> set[int]:
    return set(map(crc32, set(content.translate(_ONLY_WORDS).split())))


def name_hashes(path: str) -> set[int]:
    """Return the hashes under which a path's folders and file name are indexed."""
    return {crc32(b"/" + name) for name in os.fsencode(path).split(b"/")}


def holds(content: bytes, text: bytes) -> bool:
    """Say whether a text stands in a content, and not just as a part of longer words."""
    start = content.find(text)
    while start >= 0:
        end = start + len(text)
        joins_left = start > 0 and text[0] in _WORD_BYTES and content[start - 1] in _WORD_BYTES
        joins_right = end < len(content) and text[-1] in _WORD_BYTES and content[end] in _WORD_BYTES
        if not joins_left and not joins_right:
            return True
        start = content.find(text, start + 1)
    return False


class Segment:
    """The postings of a few thousand files: sorted hashes, and for each the numbers of the files that hold it."""

    def __init__(self, sections: Sequence[memoryview]) -> None:
        hashes, starts, numbers, record_starts, self._records = sections
        self._hashes = hashes.cast("I")
        self._starts = starts.cast("I")
        self._numbers = numbers.cast("H")
        self._record_starts = record_starts.cast("I")
        self._versions: dict[int, FileVersion] = {}

    def holding(self, hashes: Iterable[int]) -> Iterator[FileVersion]:
        """Yield the files that have all the hashes, which is every file if there are none."""
        postings = []
        for wanted in hashes:
            place = bisect_left(self._hashes, wanted)
            if place == len(self._hashes) or self._hashes[place] != wanted:
                return
            postings.append(self._numbers[self._starts[place] : self._starts[place + 1]])
        postings.sort(key=len)
        numbers: Iterable[int] = postings[0] if postings else range(len(self._record_starts) - 1)
        for others in postings[1:]:
            numbers = filter(partial(contains, others), numbers)
        yield from map(self._version, numbers)

    def _version(self, number: int) -> FileVersion:
        if number not in self._versions:
            record = self._records[self._record_starts[number] : self._record_starts[number + 1]]
            blob, _, path = os.fsdecode(bytes(record)).partition(" ")
            self._versions[number] = FileVersion(path, blob)
        return self._versions[number]


class IndexFile:
    """One file of the index, from its bytes. A damaged one raises `ValueError`."""

    def __init__(self, content: bytes | mmap) -> None:
        self.size = len(content)
        view = memoryview(content)
        length = int.from_bytes(view[-_LENGTH_BYTES:], "little")
        try:
            contents = json.loads(bytes(view[-_LENGTH_BYTES - length : -_LENGTH_BYTES]))
            self.coverage = [Coverage(*row) for row in contents["coverage"]]
            self.segments = [Segment([view[start:end] for start, end in row]) for row in contents["segments"]]
        except (KeyError, TypeError) as error:
            raise ValueError("The index file is damaged.") from error


def write_index_file(
    file: BinaryIO,
    versions: Iterable[FileVersion],
    read: ReadBlobs,
    coverage: list[Coverage],
) -> None:
    """Index the versions into a file."""
    remaining = iter(versions)
    segments = []
    while batch := list(islice(remaining, _SEGMENT_FILES)):
        bounds = []
        for section in _sections(batch, read):
            bounds.append((file.tell(), file.tell() + len(section)))
            file.write(section)
            file.write(bytes(-len(section) % 4))
        segments.append(bounds)
    contents = json.dumps({"coverage": coverage, "segments": segments}).encode()
    file.write(contents + len(contents).to_bytes(_LENGTH_BYTES, "little"))


def contains(ordered: Sequence[int], number: int) -> bool:
    place = bisect_left(ordered, number)
    return place < len(ordered) and ordered[place] == number


def _words_of(blobs: list[str], read: ReadBlobs) -> Iterator[set[int]]:
    """Yield the hashes of each blob's words, or `UNREAD` for one that can't be read."""
    done = 0
    with suppress(CannotTell):
        for content in read(blobs):
            done += 1
            yield word_hashes(content or b"")
    unread = 0
    for blob in blobs[done:]:
        try:
            yield word_hashes(next(read([blob])) or b"")
        except CannotTell:
            unread += 1
            if unread > _MOST_UNREAD:
                raise
            yield {UNREAD}


def _sections(versions: list[FileVersion], read: ReadBlobs) -> list[bytes]:
    postings: defaultdict[int, list[int]] = defaultdict(list)
    words = _words_of([version.blob for version in versions if version.blob], read)
    for number, version in enumerate(versions):
        held = next(words) if version.blob else set()
        for word in held | name_hashes(version.path):
            postings[word].append(number)
    hashes = sorted(postings)
    numbers = array("H")
    starts = array("I", [0])
    for word in hashes:
        numbers.fromlist(postings[word])
        starts.append(len(numbers))
    records = [os.fsencode(f"{version.blob} {version.path}") for version in versions]
    record_starts = array("I", accumulate(map(len, records), initial=0))
    return [
        array("I", hashes).tobytes(),
        starts.tobytes(),
        numbers.tobytes(),
        record_starts.tobytes(),
        b"".join(records),
    ]
