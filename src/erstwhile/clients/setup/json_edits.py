"""Edits of JSON text that may have comments and trailing commas. Every character outside an edit stays where it is."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Route = Sequence[str | int]

# Group 1 stays as it is. What is never closed is in it too, or it would be scanned again from each opening inside it.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'

_COMMENT = re.compile(rf"({_STRING}|/\*(?!.*?\*/).*)|//[^\r\n]*|/\*.*?\*/", re.DOTALL)

_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])", re.DOTALL)

_GAP = re.compile(r"[\s,:]*")

_DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class _Member:
    key: str | int
    start: int
    value: int
    end: int


def parse(text: str) -> Any:
    """Parse JSON that may have comments and trailing commas."""
    return json.loads(_strict(text))


def put_json(text: str, route: Route, value: Any) -> str:
    """Set a value in JSON text, making what is missing on the way. An index past the end of a list appends."""
    strict = _strict(text)
    opening = _skip(strict, 0)
    for depth, key in enumerate(route):
        members = _members(strict, opening)
        found = [member for member in members if member.key == key]
        if not found:
            for inner in reversed(route[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            return _append(text, opening, members, key, value)
        opening = found[-1].value
    written = _written(text, value, _indent_at(text, found[-1].start))
    return text[:opening] + written + text[found[-1].end :]


def drop_json(text: str, route: Route) -> str:
    """Remove a member from JSON text, with its comma."""
    strict = _strict(text)
    bare = _blanked(_COMMENT, text)
    opening = _skip(strict, 0)
    for key in route:
        members = _members(strict, opening)
        place = max(number for number, member in enumerate(members) if member.key == key)
        opening = members[place].value
    gone = members[place]
    before = text[: gone.start].rstrip(" \t")
    # The line break stays where it ends a comment and something else follows on the member's line.
    if re.match(r"[ \t]*,?[ \t]*\r?\n", text[gone.end :]):
        before = before.removesuffix("\n").removesuffix("\r")
    comma = _comma_after(bare, gone.end)
    if comma is not None:
        return before + text[gone.end : comma] + text[comma + 1 :]
    if place > 0:
        comma = _comma_after(bare, members[place - 1].end)
        if comma is not None:
            before = before[:comma] + before[comma + 1 :]
    return before + text[gone.end :]


def _append(text: str, opening: int, members: list[_Member], key: str | int, value: Any) -> str:
    """Add a last member to the object or list that begins at `opening`, in the file's own style."""
    bare = _blanked(_COMMENT, text)
    newline = _newline(text)
    end = members[-1].end if members else opening + 1
    closing = _skip(bare, end)
    outer = _indent_at(text, opening)
    own_line = bool(members) and "\n" in text[opening : members[-1].start]
    indent = _indent_at(text, members[-1].start) if own_line else outer + _step(text)
    name = f"{json.dumps(key)}: " if isinstance(key, str) else ""
    trailing = _comma_after(bare, end) is not None
    place = len(text[:closing].rstrip())
    last = text[place:closing] if "\n" in text[place:closing] else newline + outer
    member = newline + indent + name + _written(text, value, indent)
    separator = ""
    if trailing:
        member += ","
    elif members:
        separator = ","
    return text[:end] + separator + text[end:place] + member + last + text[closing:]


def _members(strict: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    start = _skip(strict, opening + 1)
    while strict[start] not in "}]":
        if strict[opening] == "{":
            key, key_end = _DECODER.raw_decode(strict, start)
            value = _skip(strict, key_end)
        else:
            key = len(members)
            value = start
        _, end = _DECODER.raw_decode(strict, value)
        members.append(_Member(key, start, value, end))
        start = _skip(strict, end)
    return members


def _strict(text: str) -> str:
    """Return the text as plain JSON, with everything at the same offset."""
    return _blanked(_LAST_COMMA, _blanked(_COMMENT, text))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _skip(text: str, place: int) -> int:
    gap = _GAP.match(text, place)
    return gap.end() if gap else place


def _comma_after(bare: str, place: int) -> int | None:
    comma = bare.find(",", place, _skip(bare, place))
    return None if comma < 0 else comma


def _written(text: str, value: Any, indent: str) -> str:
    return json.dumps(value, indent=_step(text), ensure_ascii=False).replace("\n", _newline(text) + indent)


def _indent_at(text: str, place: int) -> str:
    line = text[text.rfind("\n", 0, place) + 1 : place]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(text: str) -> str:
    first = re.search(r'\n([ \t]+)"', text)
    return first[1] if first else "  "


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
