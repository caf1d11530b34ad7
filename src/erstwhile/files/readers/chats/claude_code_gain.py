"""Reads a growing Claude Code transcript again, without the finished turns on which nothing later depends.

A turn is settled if it hands on what it was handed, such as open tasks, and gives the session nothing new, such as its
title or a folder. Without it, every other turn comes to the same parts. So no text is kept between two readings.
"""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import BinaryIO

from erstwhile.files.readers.chats import base
from erstwhile.files.readers.chats.claude_code import Call, Transcript, begins_turn
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import MAX_LINE_CHARACTERS, MAX_STREAMED_BYTES, File
from erstwhile.files.readers.json_stream import JsonObject, parse_object, text_at
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part, SourceText

_CHECKED_BYTES = 1 << 16  # of the last settled turns
_CHUNK_BYTES = 1 << 20
_MESSAGES = ("user", "assistant", "attachment")


@dataclass(frozen=True, slots=True)
class Settled:
    """The turns of a transcript that need no second reading."""

    spans: list[tuple[int, int]] = field(default_factory=list)  # of bytes, in order
    records: list[str] = field(default_factory=list)  # hashes of their records' ids
    end: int = 0  # of the prompt that follows them all
    checksum: str = ""  # of the file up to there


@dataclass(frozen=True, slots=True)
class Gain:
    """The turns of a transcript that were not settled, and those that are settled once these are stored."""

    source_text: SourceText
    calls: list[Call]
    settled: Settled


@dataclass
class _Turn:
    start: int  # in the file
    prompt: str = ""  # its record's id
    handed: object = None  # by the turns before it
    end: int = 0
    ids: list[str] = field(default_factory=list)  # of the records that first come in it
    is_needed: bool = False


class _Irregular(Exception):
    """The file has a line that only a whole reading takes rightly."""


def read(file: File, settled: Settled) -> Gain | None:
    """Read all but the settled turns, or all if the file was rewritten. Return None if it needs the usual reader."""
    if file.suffix != ".jsonl" or file.size > MAX_STREAMED_BYTES:
        return None
    with file.open() as stream:
        if settled.spans and _checksum(stream, settled.spans, settled.end) != settled.checksum:
            settled = Settled()
        try:
            reading = _Reading(file, stream, settled)
            if reading.refers_to_settled():
                reading = _Reading(file, stream, Settled())
        except _Irregular:
            return None
        return reading.finish()


class _Reading:
    """One pass over a transcript, which notes where its turns lie."""

    def __init__(self, file: File, stream: BinaryIO, settled: Settled) -> None:
        self._stream = stream
        self._settled = settled
        self._transcript = Transcript(file)
        self._turns = [_Turn(0)]
        self._turn_of: dict[str, _Turn] = {}  # by a record's id
        self._prompt_end = 0
        for start, end, line in _lines(stream, settled.spans):
            record = parse_object(line)
            if record is not None:
                self._add(record, start, end)
            self._turns[-1].end = end

    def refers_to_settled(self) -> bool:
        """Tell whether a record repeats or sums up one of a settled turn."""
        leaves = [leaf for leaf, _ in self._transcript.session.summaries]
        return not set(self._settled.records).isdisjoint(map(_hash, [*self._turn_of, *leaves]))

    def finish(self) -> Gain:
        source_text = self._transcript.finish()
        for leaf, _ in self._transcript.session.summaries:
            if leaf in self._turn_of:
                self._turn_of[leaf].is_needed = True
        self._note_firsts(source_text.parts)
        spans = list(self._settled.spans)
        records = list(self._settled.records)
        for turn, following in pairwise(self._turns):
            # A dream's own run has no parts, and is known for one by its first turn.
            if source_text.parts and not turn.is_needed and turn.handed == following.handed:
                spans.append((turn.start, turn.end))
                records += map(_hash, turn.ids)
        spans = _joined(spans)
        settled = Settled(spans, records, self._prompt_end, _checksum(self._stream, spans, self._prompt_end))
        return Gain(source_text, self._transcript.calls, settled)

    def _add(self, record: JsonObject, start: int, end: int) -> None:
        transcript = self._transcript
        id = text_at(record, "uuid")
        if not id and record.get("type") in _MESSAGES:  # it is known by its number among all records
            raise _Irregular
        handed = transcript.carried() if self._stands_alone(record) else None
        transcript.add(record)
        if id in self._turn_of:
            self._turn_of[id].is_needed = True
            self._turns[-1].is_needed = True
            return
        if handed and transcript.dialogue.last_prompt == id:
            self._turns.append(_Turn(start, id, handed))
            self._prompt_end = end
        if id:
            self._turn_of[id] = self._turns[-1]
            self._turns[-1].ids.append(id)

    def _stands_alone(self, record: JsonObject) -> bool:
        """Tell whether a record is a request that takes neither its folder nor its branch from the turn before."""
        has_branch = text_at(record, "gitBranch") or not self._transcript.session.branch
        return bool(has_branch and text_at(record, "cwd")) and begins_turn(record)

    def _note_firsts(self, parts: list[Part]) -> None:
        """Mark the turns that first give their folders what a source takes its place, date and title from."""
        by_prompt = {turn.prompt: turn for turn in self._turns}
        turn = self._turns[0]
        found: dict[tuple[str, ...], set[str]] = {}
        for part in parts:
            turn = by_prompt.get(part.origin, turn)
            traits = base.title_traits(part) | {"undated" if part.at is None else "dated"}
            known = found.setdefault(part.folders, set())
            if not traits <= known:
                turn.is_needed = True
                known |= traits


def _lines(stream: BinaryIO, spans: list[tuple[int, int]]) -> Iterator[tuple[int, int, str]]:
    """Yield each line outside the spans, after its start and its end."""
    skips = dict(spans)
    start = stream.seek(0)
    while True:
        if start in skips:
            start = stream.seek(skips[start])
        data = stream.readline(MAX_LINE_CHARACTERS)
        if not data:
            return
        try:
            line = data.decode()
        except UnicodeDecodeError:
            raise _Irregular from None
        if len(data) == MAX_LINE_CHARACTERS or line.startswith("\ufeff") or "\0" in line or "\r" in line.rstrip():
            raise _Irregular
        yield start, start + len(data), clean(line)
        start += len(data)


def _checksum(stream: BinaryIO, spans: list[tuple[int, int]], end: int) -> str:
    """Return a hash of which file this is, and of its bytes up to `end`. Of the spans, it has only the last bytes."""
    if not spans:
        return ""
    last_start, last_end = spans[-1]
    left_out = [*spans[:-1], (last_start, max(last_start, last_end - _CHECKED_BYTES)), (end, end)]
    checksum = hashlib.sha256(str(os.fstat(stream.fileno()).st_ino).encode())
    place = 0
    for start, stop in left_out:
        stream.seek(place)
        for chunk_start in range(place, start, _CHUNK_BYTES):
            checksum.update(stream.read(min(_CHUNK_BYTES, start - chunk_start)))
        place = stop
    return checksum.hexdigest()


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the spans in order, with those that touch as one."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and joined[-1][1] == start:
            joined[-1] = (joined[-1][0], end)
        else:
            joined.append((start, end))
    return joined


def _hash(id: str) -> str:
    return digest(id)[:12]
