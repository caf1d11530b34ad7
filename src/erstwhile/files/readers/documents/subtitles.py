"""Subtitles and meeting transcripts, as SRT or WebVTT."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.documents.html import without_break_hints
from erstwhile.files.readers.documents.outline import document
from erstwhile.files.readers.documents.speakers import Line, with_speakers
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import PASSAGE_CHARACTERS

if TYPE_CHECKING:
    from webvtt import Caption

NAME = "SRT and VTT"

_START = re.compile(r"\s*+(?:WEBVTT(?:\s|$)|(?:\d++[ \t]*+\n)?\d++:\d\d?:\d\d?[,.]\d++ *+-->)")
_COMMA = re.compile(r"(?<=:\d\d),(?=\d)")
_TIMING = re.compile(r"^[ \t]*+\d[\d:,.]*+ *+-->.*", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?\s++([^<>]{1,100})>")
_BETWEEN_VOICES = re.compile(r"\n|(?=<v[.\s])|(?<=</v>)")
_READING = re.compile(r"<r[tp]\b[^<>]*+>(?:[^<]|<(?!/?r[tp]\b|/ruby))*+")
_STYLING = re.compile(r"</?(?:[biucv]|font|lang|ruby|r[btp])\b[^<>]*+>|<[\d:.]++>|\{\\[^{}]*+\}")
_LONGEST_PAUSE = 30  # seconds


def recognises(file: File) -> bool:
    return bool(_START.match(file.head or ""))


def read(file: File) -> Iterator[SourceText]:
    import webvtt

    text = _as_vtt(file.text().lstrip())
    cues = webvtt.from_string(text).captions
    bad = len(_TIMING.findall(text)) - len(cues)  # the library passes over them in silence
    if bad > 0 and not cues:
        raise Refused(f"Can't import {file.name}: every cue has a bad time code. Write them like 00:01:05.000.")
    parts: list[Part] = []
    ended = 0
    for line in with_speakers(list(_lines(cues))):
        last = parts[-1] if parts and line.start - ended <= _LONGEST_PAUSE else None
        if last and last.speaker == line.speaker and _has_room(last.text, line.text):
            parts[-1] = replace(last, text=f"{last.text} {line.text}")
        else:
            parts.append(Part(line.text, line.time, line.speaker))
        ended = line.end
    yield replace(document(file, parts), skipped={"cues with a bad time code": bad} if bad > 0 else {})


def _has_room(text: str, more: str) -> bool:
    """Return whether a passage can take more text. One that is nearly full ends with its sentence."""
    room = PASSAGE_CHARACTERS - len(text)
    return len(more) < room and not (room < PASSAGE_CHARACTERS / 3 and text.endswith(tuple(".!?。")))


def _lines(cues: list["Caption"]) -> Iterator[Line]:
    """Yield the lines of the cues, each with the voice that a tag gives it. A voice ends with its cue."""
    shown = ("", "")
    shown_until = 0
    for number, cue in enumerate(cues):
        start = cue.start_in_seconds
        end = cue.end_in_seconds
        rolls = len(cue.lines) > 1 or cue.end_time.in_milliseconds() - cue.start_time.in_milliseconds() < 100
        voice = ""
        for index, raw in enumerate(filter(str.strip, _BETWEEN_VOICES.split("\n".join(cue.lines)))):
            tag = _VOICE.search(raw)
            if tag:
                voice = _plain(tag[1])
            text = _plain(raw)
            # Automatic captions roll: each cue begins with the line that ended the one before.
            is_repeat = index == 0 and rolls and (voice, text) == shown and start <= shown_until
            if text and not is_repeat:
                yield Line(text, voice, number, start, end, cue.start.partition(".")[0])
            shown = (voice, text)
            shown_until = end
            if raw.endswith("</v>"):
                voice = ""


def _as_vtt(text: str) -> str:
    """Return SRT as WebVTT: the library's parser for that forgives more, and the formats differ little."""
    if text.startswith("WEBVTT"):
        return text
    timed = _TIMING.sub(lambda timing: _COMMA.sub(".", timing[0]), text)
    return "WEBVTT\n\n" + "\n".join(line.strip() for line in timed.split("\n"))


def _plain(line: str) -> str:
    text = html.unescape(_STYLING.sub("", _READING.sub("", line)))
    return " ".join(without_break_hints(clean(text)).split())
