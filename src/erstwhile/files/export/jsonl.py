"""The export file: a header, one line for each item, and a closing line that vouches for all before it."""

import dataclasses
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, create_model

from erstwhile.files.readers import decoding
from erstwhile.files.readers.file import File, printable
from erstwhile.model.code.stamps import NO_STAMP, CodeStamp
from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Change, Link, Mark, Passage, Proposal, Record, Row, parse_citation
from erstwhile.model.replies import compact, headline
from erstwhile.model.secrets import scrub
from erstwhile.model.time.dates import iso, microseconds
from erstwhile.recall.view import View
from erstwhile.store import dump
from erstwhile.store.dump import Item, Usage

# In the order of the file.
ROWS: dict[str, type] = {
    "change": Change,
    "record": Record,
    "passage": Passage,
    "assertion": Assertion,
    "link": Link,
    "mark": Mark,
    "proposal": Proposal,
    "usage": Usage,
}
NAMES = {row: name for name, row in ROWS.items()}

_TIMES = {"at", "said_at", "expires", "decided_at", "last_at"}
# Beside `valid_from` and `valid_until`, a bare `since` and `until` would read as dates.
_SINCE = "since_position"
_UNTIL = "until_position"

_Number = Annotated[int, Field(ge=0, lt=2**31 - 1)]
_CHECKED: dict[Any, Any] = {
    int: _Number,
    float | None: Annotated[float, Field(ge=0, le=1)] | None,
    tuple[str, ...]: Annotated[list[str], AfterValidator(tuple)],
}

FORMAT = "erstwhile-export"
VERSION = 2003  # a draft of version 2, numbered as in `store/formats.py`
_READABLE_VERSIONS = (1, VERSION)
_LONGEST_LINE = 1_000_000_000  # a proposal holds its request and its diff, so it can be many times a call
_HEADER = {"format": FORMAT, "version": VERSION}

# Also what is left of an export that was pretty-printed or lost its header, so that it is refused as one.
_START = re.compile(rf'[\s\[]*\{{(?:[^{{}}]*"format"\s*:\s*"{FORMAT}"|"change":\{{"id":"\w{{12}}","position":)')
# JSON lets these stand in a string, but editors and terminals act on them.
_FRAGILE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff]")


def _instant(text: str) -> int:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            return microseconds(moment)
    raise ValueError("should be a time such as 2025-03-01T10:00:00Z")


def _id(text: str) -> str:
    if parse_citation(text) != (text, None):
        raise ValueError("should be an id: a letter, a digit, and ten more of either")
    return text


_Time = Annotated[str, AfterValidator(_instant)]


class _Stamp(BaseModel):
    """The member `code` of a line."""

    model_config = ConfigDict(strict=True, extra="forbid")

    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{0,64}$")] = ""
    branch: str = ""
    uncommitted: list[str] = []
    withdrawn: list[str] = []
    worktree: str = ""
    at: _Time | None = None

    def as_stamp(self) -> CodeStamp:
        return CodeStamp.of(dict(self))


def _stamp_as_json(stamp: CodeStamp) -> dict[str, Any]:
    members = stamp.as_json()
    if stamp.at is not None:
        members["at"] = iso(stamp.at)
    return members


def _default(field: dataclasses.Field[Any]) -> Any:
    return field.default_factory() if callable(field.default_factory) else field.default


def _is_empty(value: Any) -> bool:
    return value is False or value in (None, "", (), [], {}, NO_STAMP)


# The attributes that are empty by default. Zero is a value.
_OPTIONAL = {row: {field.name for field in dataclasses.fields(row) if _is_empty(_default(field))} for row in NAMES}


def encode(item: Item) -> dict[str, Any]:
    """Return an item as the JSON of its line. Members are the row's own attributes, so none can be forgotten."""
    row = item.row
    members: dict[str, Any] = {}
    for field in dataclasses.fields(row):
        name = field.name
        value = getattr(row, name)
        if name == "since":
            members[_SINCE] = value
            if item.until is not None:
                members[_UNTIL] = item.until
        elif isinstance(value, CodeStamp):
            if value != NO_STAMP:
                members[name] = _stamp_as_json(value)
        elif not (name in _OPTIONAL[type(row)] and _is_empty(value)):
            members[name] = iso(value) if name in _TIMES else value
    if isinstance(row, Proposal):
        members["keys"] = list(item.keys)
    return {NAMES[type(row)]: members}


def decode(line: dict[str, Any]) -> Item:
    """Return the item that a line's JSON holds, or refuse it."""
    name = next(iter(line), "")
    if len(line) != 1 or name not in ROWS:
        raise Refused(f"it should be an object with just one of the members {', '.join(ROWS)} or end.")
    try:
        given = _shape(ROWS[name]).model_validate(line[name])
    except ValidationError as error:
        raise Refused(f"in this {name}, {explained(error)}") from None
    members = {member: getattr(given, member) for member in given.model_fields_set}
    until = members.pop(_UNTIL, None)
    keys = members.pop("keys", ())
    if _SINCE in members:
        members["since"] = members.pop(_SINCE)
    return Item(ROWS[name](**members), until, keys)


def explained(error: ValidationError) -> str:
    """Return a validation's first error as the end of a sentence."""
    first = error.errors()[0]
    where = headline(".".join(map(str, first["loc"])))
    wording = {"missing": "is missing", "extra_forbidden": "is unknown"}
    what = wording.get(first["type"]) or first["msg"].removeprefix("Value error, ").removeprefix("Input ")
    subject = f"`{where}`" if where else "the value"
    return f"{subject} {what.rstrip('.')}."


@cache
def _shape(row: type) -> type[BaseModel]:
    """Return the model that validates the lines of one type of row."""
    return create_model(row.__name__, __config__=ConfigDict(strict=True, extra="forbid"), **dict(_members(row)))


def _members(row: type) -> Iterator[tuple[str, Any]]:
    """Yield the name, type and default of each member of a row's line."""
    for name, hint in get_type_hints(row).items():
        if name in _TIMES:
            hint = _Time if hint is int else _Time | None
        elif name == "id":
            hint = Annotated[str, AfterValidator(_id)]
        elif hint is CodeStamp:
            hint = Annotated[_Stamp, AfterValidator(_Stamp.as_stamp)]
        member = _SINCE if name == "since" else name
        default = None if name in _OPTIONAL[row] else ...
        yield member, (_CHECKED.get(hint, hint), default)
    if issubclass(row, Row):
        yield _UNTIL, (_Number | None, None)
    if row is Proposal:
        yield "keys", list[str]


def as_jsonl(view: View, counts: Counter[str]) -> Iterator[str]:
    """Yield the lines of a space's export, and count them by kind.

    Nothing in them tells when, or under what name, so equal spaces give equal files.
    """
    checksum = hashlib.sha256()

    def line(value: dict[str, Any]) -> str:
        text = _as_line(value)
        checksum.update(text.encode())
        return text

    yield line(_HEADER)
    for item in view.tables.dump():
        counts[NAMES[type(item.row)]] += 1
        yield line(encode(item))
    yield line({"end": {"counts": counts, "sha256": checksum.hexdigest()}})


def _as_line(value: dict[str, Any]) -> str:
    return _FRAGILE.sub(lambda match: f"\\u{ord(match[0]):04x}", compact(value)) + "\n"


def is_export(path: Path) -> bool:
    """Return whether a file starts like an export."""
    try:
        return path.is_file() and bool(_START.match(File(path).head or ""))
    except OSError:  # the ordinary import explains why it can't be read
        return False


def refusal(path: Path, number: int, problem: str) -> Refused:
    """Return the error for a faulty line."""
    fix = "Nothing was imported. Use an intact copy, or export it again."
    return Refused(scrub(f"Can't import {printable(path)}, line {number}: {problem} {fix}").text)


@contextmanager
def at_line(path: Path, number: int) -> Iterator[None]:
    """Give the refusals in this block the file's name and the line's number."""
    try:
        yield
    except Refused as error:
        raise refusal(path, number, str(error)) from None
    except RecursionError:
        raise refusal(path, number, "it is nested too deeply.") from None


def read(path: Path) -> Iterator[tuple[int, dump.Item]]:
    """Yield each item with its line's number. Only a reading that comes to its end has shown the file whole."""
    texts = _texts(path)
    counts = Counter[str]()
    number, header = next(texts, (1, ""))
    our_header = _as_line(_HEADER | {"version": _version_in(path, number, header)})
    # A tool such as jq respells lines without changing them, so the checksum may also be that of our own spelling.
    as_given = hashlib.sha256(f"{header}\n".encode())
    as_ours = hashlib.sha256(our_header.encode())
    for number, text in texts:
        with at_line(path, number):
            line = _parsed(text)
            if "end" in line:
                _check_end(line["end"], counts, [as_given.hexdigest(), as_ours.hexdigest()])
                break
            item = decode(line)
            as_ours.update(_as_line(encode(item)).encode())
        as_given.update(f"{text}\n".encode())
        counts.update(line.keys())
        yield number, item
    else:
        raise refusal(path, number, "the file is cut off here, before its closing line.")
    for number, _ in texts:
        raise refusal(path, number, "it comes after the closing line. A file holds one export.")


def _texts(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines that aren't blank, with their numbers.

    Unlike `File.lines`, this has no limit on the file's size: an export can't be split.
    """
    try:
        with File(path).characters() as stream:
            for number, raw in enumerate(iter(partial(stream.readline, _LONGEST_LINE), ""), 1):
                text = decoding.clean(raw).strip(" \t\n\x1a\ufeff")
                if text:
                    yield number, text
    except OSError as error:
        raise Refused(f"Can't read {printable(path)}: {error.strerror}. Check the path and its permissions.") from error


def _parsed(text: str) -> dict[str, Any]:
    try:
        line = json.loads(text)
        # Python reads NaN, 1e999 and half a surrogate pair, none of which could be written again.
        json.dumps(line, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        line = None
    if not isinstance(line, dict):
        raise Refused("it isn't one whole, valid JSON object. The file is cut off, damaged or reformatted.")
    return line


def _version_in(path: Path, number: int, text: str) -> int:
    """Return the version that a header names, or refuse the file."""
    with at_line(path, number):
        header = _parsed(text)
        version = header.get("version")
        if header.get("format") != FORMAT or type(version) is not int or version < 1:
            raise Refused(f"it should be the header, {compact(_HEADER)}.")
    if version not in _READABLE_VERSIONS:
        raise Refused(
            f"Can't import {printable(path)}, line {number}: its format is version {version}, and this Erstwhile "
            f"reads versions 1 and {VERSION}. Nothing was imported. Upgrade Erstwhile, or use the one that wrote it."
        )
    return version


def _check_end(end: Any, counts: Counter[str], checksums: list[str]) -> None:
    stated = end.get("counts") if isinstance(end, dict) else None
    if not isinstance(stated, dict):
        raise Refused("the closing line should have `counts` and `sha256`.")
    for name in ROWS:
        if stated.get(name, 0) != counts[name]:
            raise Refused(f"the closing line's count of {name} lines doesn't match the {counts[name]} in the file.")
    if end.get("sha256") not in checksums:
        raise Refused("the checksum doesn't match, so a line was changed after the export.")
