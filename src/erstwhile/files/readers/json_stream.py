"""The items of a JSON list of any size, one at a time. A bad item costs only itself.

JSON Lines, one line at a time, trusting nothing about a record's shape.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Any, TextIO

from erstwhile.files.readers.file import File, clean, repaired
from erstwhile.model.errors import Refused
from erstwhile.model.identity import normalized
from erstwhile.model.time.dates import microseconds

JsonObject = dict[str, Any]

SAMPLED_LINES = 50

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def records(file: File, skipped: Counter[str]) -> Iterator[JsonObject]:
    """Every object in the file. A last line that is still being written is left for the next pass."""
    for line in file.lines():
        if line is None:
            skipped["overlong line"] += 1
        elif (record := _parsed(line)) is not None:
            yield record
        elif line.strip():
            skipped["bad line" if line.endswith("\n") else "unfinished last line"] += 1


def first_records(file: File) -> Iterator[JsonObject]:
    """Enough records to know the format by."""
    if file.head is not None and (file.head.lstrip().startswith("{") or file.suffix == ".jsonl"):
        for line in takewhile(bool, islice(file.lines(), SAMPLED_LINES)):
            if record := _parsed(line or ""):
                yield record


def whole(file: File, fix: str) -> Any:
    """A file that is one JSON value."""
    try:
        return json.loads(file.text())
    except (ValueError, RecursionError) as error:
        raise Refused(f"Can't import {file.name}: it isn't valid JSON ({error}). {fix}") from None


def _parsed(line: str) -> JsonObject | None:
    try:
        value = json.loads(line.rstrip(", \t\n")) if line.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def text_at(record: JsonObject, key: str) -> str:
    value = record.get(key)
    return clean(value) if isinstance(value, str) else ""


def object_at(record: JsonObject, key: str) -> JsonObject:
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def objects_at(record: JsonObject, key: str) -> list[JsonObject]:
    return objects_in(record.get(key))


def objects_in(value: object) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def time_at(record: JsonObject, key: str) -> int | None:
    """Microseconds since the epoch, from ISO 8601 or from a count of seconds or milliseconds."""
    value = record.get(key)
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdecimal():
            moment = datetime.fromisoformat(value.strip())
        elif isinstance(value, str | int | float) and (count := float(value)) > 1:
            moment = _EPOCH + timedelta(seconds=count / 1000 if count > 1e11 else count)
        else:
            return None
        return microseconds(moment)
    except (ValueError, OverflowError):
        return None


def word_at(record: JsonObject, key: str) -> str:
    """One of a fixed set of words, such as a role, however a converter has spelt it."""
    return normalized("NFKC", text_at(record, key)).strip(" .").casefold()


MAX_ITEM_CHARACTERS = 30_000_000
MAX_BAD_ITEMS = 1_000

_CHUNK = 1 << 20
_DECODER = json.JSONDecoder(strict=False)
_NEXT = re.compile(r'[{\]\["]')
_BRACKET_OR_QUOTE = re.compile(r'[{}\[\]"]')
_STRING_BODY = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)


def has_key(file: File, *keys: str) -> bool:
    """Whether the file is JSON that shows one of the keys near its start."""
    head = (file.head or "").lstrip()
    is_json = re.match(r'\[\s*+(?:[{\["\d]|null)|\{\s*+"', head)
    return bool(is_json and re.search(rf'(?<!\\)"(?:{"|".join(keys)})"\s*+:', head))


def objects(file: File, wrapper: str = "") -> Iterator[JsonObject | Refused]:
    """From a list, from a list under the key `wrapper`, or from objects that stand alone."""
    opening = re.match(rf'\s*+\[|\s*+\{{[^\[]*?"{wrapper}"\s*+:\s*+\[' if wrapper else r"\s*+\[", file.head or "")
    with file.characters() as stream:
        text = _Text(stream)
        text.refill()
        text.at = opening.end() if opening else 0
        number = bad = 0
        while (start := text.next_start()) not in ("", "]"):
            number += 1
            try:
                if isinstance(item := text.value(), dict):
                    yield item
            except EOFError:
                raise Refused(f"{file.name} breaks off in item {number:,}. Download it again.") from None
            except (ValueError, RecursionError) as error:
                if (bad := bad + 1) > MAX_BAD_ITEMS:
                    raise Refused(f"{file.name} has over {MAX_BAD_ITEMS:,} damaged items. Download it again.") from None
                yield Refused(f"Skipped item {number:,} of {file.name}: {getattr(error, 'msg', error)}.")
        if opening and not start:
            raise Refused(f"{file.name} breaks off after item {number:,}. Download it again.")


class _Text:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._held = ""
        self.at = 0

    def refill(self) -> bool:
        more = repaired(self._stream.read(_CHUNK))
        self._held, self.at = self._held[self.at :] + more, 0
        return bool(more)

    def next_start(self) -> str:
        while not (found := _NEXT.search(self._held, self.at)):
            self.at = len(self._held)
            if not self.refill():
                return ""
        self.at = found.start()
        return found[0]

    def value(self) -> object:
        try:
            value, self.at = _DECODER.raw_decode(self._held, self.at)
        except (ValueError, RecursionError):  # most often because it runs past what is held
            return _DECODER.decode(self._whole())
        return value

    def _whole(self) -> str:
        pieces, size = [], 0
        for piece in self._pieces():
            size += len(piece)
            if size <= MAX_ITEM_CHARACTERS:
                pieces.append(piece)
        if size > MAX_ITEM_CHARACTERS:
            raise ValueError(f"it is over the limit of {MAX_ITEM_CHARACTERS:,} characters")
        return "".join(pieces)

    def _pieces(self) -> Iterator[str]:
        """Finds a value's end by its brackets, without parsing it."""
        depth, quoted, start = 0, False, self.at
        while True:
            if quoted:
                body = _STRING_BODY.match(self._held, self.at)
                self.at = body.end() if body else self.at
                if ended := self._held.startswith('"', self.at):
                    quoted, self.at = False, self.at + 1
            elif ended := bool(found := _BRACKET_OR_QUOTE.search(self._held, self.at)):
                assert found
                quoted, self.at = found[0] == '"', found.end()
                depth += (found[0] in "{[") - (found[0] in "}]")
            else:
                self.at = len(self._held)
            if not ended:
                yield self._held[start : self.at]
                if not self.refill():
                    raise EOFError
                start = 0
            elif not (depth or quoted):
                yield self._held[start : self.at]
                return
