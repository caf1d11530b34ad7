"""JSON Lines and JSON lists of any size, one record at a time. A bad record costs only itself.

The `*_at` functions read a record's members, trusting nothing about its shape.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused
from erstwhile.model.identity import normalized
from erstwhile.model.time.dates import microseconds, stored_time

JsonObject = dict[str, Any]

SAMPLED_LINES = 50
LIST = "[]"  # in a path of keys, the step into a list

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


MAX_ITEM_CHARACTERS = 30_000_000
MAX_BAD_ITEMS = 1_000

_CHUNK = 1 << 20
_DECODER = json.JSONDecoder(strict=False)
_NEXT = re.compile(r'[{\]\["]')
_BRACKET_OR_QUOTE = re.compile(r'[{}\[\]"]')
_KEY_OR_BRACKET = re.compile(r'("(?:[^"\\]++|\\.?)*+"?)\s*+(:)?|[{}\[\]]', re.DOTALL)
_DEEPEST_KEY = 4
_STRING_BODY = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)


def records(file: File, skipped: Counter[str]) -> Iterator[JsonObject]:
    """Yield the object on each line. A last line that is still being written is left for the next pass."""
    for line in file.lines():
        if line is None:
            skipped["overlong line"] += 1
            continue
        record = parse_object(line)
        if record is not None:
            yield record
        elif line.strip():
            skipped["bad line" if line.endswith("\n") else "unfinished last line"] += 1


def first_records(file: File) -> Iterator[JsonObject]:
    """Yield enough of the first lines' objects to know the format by."""
    if file.head is None or not (file.head.lstrip().startswith("{") or file.suffix == ".jsonl"):
        return
    for line in islice(file.lines(), SAMPLED_LINES):
        if not line:
            return
        record = parse_object(line)
        if record:
            yield record


def keys_in_head(file: File) -> dict[tuple[str, ...], set[str]]:
    """Return the keys of the outer objects at the start of a JSON file, by the path of keys that leads to them.

    The head may break off anywhere, so it is scanned for keys and brackets and not parsed.
    """
    head = (file.head or "").lstrip()
    keys: dict[tuple[str, ...], set[str]] = {}
    if not head.startswith(("[", "{")):
        return keys
    path: list[str] = []
    for token in _KEY_OR_BRACKET.finditer(head):
        if token[0] in ("{", "["):
            path.append(LIST if token[0] == "[" else "")
        elif token[0] in ("}", "]"):
            path.pop()
            if not path:
                break
        elif token[2] and path[-1] != LIST and len(path) <= _DEEPEST_KEY:
            try:
                path[-1] = json.loads(token[1])
            except ValueError:
                break
            keys.setdefault(tuple(path[:-1]), set()).add(path[-1])
    return keys


def whole(file: File, fix: str) -> Any:
    """Return the one JSON value that a file holds, or refuse the file with `fix` as the advice."""
    try:
        return json.loads(file.text())
    except (ValueError, RecursionError) as error:
        raise Refused(f"Can't import {file.name}: it isn't valid JSON ({error}). {fix}") from None


def whole_or_lines(file: File, skipped: Counter[str]) -> Iterator[JsonObject]:
    """Yield the object on each line or, if the file is one object that spans its lines, that object."""
    first = next(file.lines(), None)
    if file.suffix != ".json" and (first or "").strip() != "{":
        yield from records(file, skipped)
    else:
        yield from objects_in([whole(file, "Import it again once its client has finished writing.")])


def object_beside(file: File, path: Path) -> JsonObject:
    """Return the object in another file of the same disk or archive, or else an empty one."""
    return parse_object(file.text_beside(path)) or {}


def text_at(record: JsonObject, key: str) -> str:
    """Return the member if it is text, or else ""."""
    value = record.get(key)
    return clean(value) if isinstance(value, str) else ""


def object_at(record: JsonObject, key: str) -> JsonObject:
    """Return the member if it is an object, or else an empty one."""
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def objects_at(record: JsonObject, key: str) -> list[JsonObject]:
    """Return the objects in the member, if it is a list."""
    return objects_in(record.get(key))


def objects_in(value: object) -> list[JsonObject]:
    """Return the objects in the value, if it is a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def time_at(record: JsonObject, key: str) -> int | None:
    """Return microseconds since the epoch, from ISO 8601 or from a count of seconds or milliseconds."""
    value = record.get(key)
    if not isinstance(value, str | int | float):
        return None
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdecimal():
            at = microseconds(datetime.fromisoformat(value.strip()))
            return stored_time(at) if ":" in value else at
        count = float(value)
        if count <= 1:
            return None
        seconds = count / 1000 if count > 1e11 else count
        return stored_time(microseconds(_EPOCH + timedelta(seconds=seconds)))
    except (ValueError, OverflowError):
        return None


def word_at(record: JsonObject, key: str) -> str:
    """Return the member as one of a fixed set of words, such as a role, however a converter has spelt it."""
    return normalized("NFKC", text_at(record, key)).strip(" .").casefold()


def has_key(file: File, *keys: str) -> bool:
    """Return whether the file is JSON that shows one of the keys near its start."""
    head = (file.head or "").lstrip()
    is_json = re.match(r'\[\s*+(?:[{\["\d]|null)|\{\s*+"', head)
    return bool(is_json and re.search(rf'(?<!\\)"(?:{"|".join(keys)})"\s*+:', head))


def objects(file: File, wrapper: str = "") -> Iterator[JsonObject | Refused]:
    """Yield the objects of a list, of a list under the key `wrapper`, or that stand alone. A bad one is a refusal."""
    opening_pattern = r"\s*+\["
    if wrapper:
        opening_pattern += rf'|\s*+\{{[^\[]*?"{wrapper}"\s*+:\s*+\['
    opening = re.match(opening_pattern, file.head or "")
    with file.characters() as stream:
        scanner = _JsonScanner(stream)
        scanner.refill()
        scanner.at = opening.end() if opening else 0
        number = 0
        bad = 0
        while (start := scanner.next_start()) not in ("", "]"):
            number += 1
            try:
                item = scanner.value()
            except EOFError:
                raise Refused(f"{file.name} breaks off in item {number:,}. Download it again.") from None
            except (ValueError, RecursionError) as error:
                bad += 1
                if bad > MAX_BAD_ITEMS:
                    raise Refused(f"{file.name} has over {MAX_BAD_ITEMS:,} damaged items. Download it again.") from None
                yield Refused(f"Skipped item {number:,} of {file.name}: {getattr(error, 'msg', error)}.")
                continue
            if isinstance(item, dict):
                yield item
        if opening and not start:
            raise Refused(f"{file.name} breaks off after item {number:,}. Download it again.")


def parse_object(line: str) -> JsonObject | None:
    """Return the object that a text holds, or None if it holds anything else."""
    try:
        value = json.loads(line.rstrip(", \t\n")) if line.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


class _JsonScanner:
    """Reads JSON values one after another from a stream, holding a chunk of it at a time."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._buffer = ""
        self.at = 0

    def refill(self) -> bool:
        """Drop what was read from the buffer, add a chunk, and return whether there was one."""
        more = clean(self._stream.read(_CHUNK))
        self._buffer = self._buffer[self.at :] + more
        self.at = 0
        return bool(more)

    def next_start(self) -> str:
        """Move to the next bracket or quote that begins a value or ends the list, and return it or ""."""
        while not (found := _NEXT.search(self._buffer, self.at)):
            self.at = len(self._buffer)
            if not self.refill():
                return ""
        self.at = found.start()
        return found[0]

    def value(self) -> object:
        try:
            value, self.at = _DECODER.raw_decode(self._buffer, self.at)
        except (ValueError, RecursionError):  # most often because it runs past what is held
            return _DECODER.decode(self._value_text())
        return value

    def _value_text(self) -> str:
        pieces = []
        size = 0
        for piece in self._pieces():
            size += len(piece)
            if size <= MAX_ITEM_CHARACTERS:
                pieces.append(piece)
        if size > MAX_ITEM_CHARACTERS:
            raise ValueError(f"it is over the limit of {MAX_ITEM_CHARACTERS:,} characters")
        return "".join(pieces)

    def _pieces(self) -> Iterator[str]:
        """Yield the next value's text in pieces. Its end is found by its brackets, without parsing it."""
        depth = 0
        in_string = False
        start = self.at
        while True:
            mark = self._end_of_string() if in_string else self._next_mark()
            if not mark:
                yield self._buffer[start : self.at]
                if not self.refill():
                    raise EOFError
                start = 0
                continue
            if mark == '"':
                in_string = not in_string
            elif mark in "{[":
                depth += 1
            else:
                depth -= 1
            if depth == 0 and not in_string:
                yield self._buffer[start : self.at]
                return

    def _end_of_string(self) -> str:
        """Move past the closing quote and return it, or return "" if the buffer ends first."""
        body = _STRING_BODY.match(self._buffer, self.at)
        if body:
            self.at = body.end()
        if not self._buffer.startswith('"', self.at):
            return ""
        self.at += 1
        return '"'

    def _next_mark(self) -> str:
        """Move past the next bracket or quote and return it, or return "" if the buffer ends first."""
        found = _BRACKET_OR_QUOTE.search(self._buffer, self.at)
        if not found:
            self.at = len(self._buffer)
            return ""
        self.at = found.end()
        return found[0]
