"""A client's configuration file, in JSON or TOML, as text that is edited in place.

JSON may have comments and trailing commas, and every character outside the edit stays where it is. TOML keeps its
comments; tomlkit can move a key into another table, so each result is read back.
"""

import codecs
import json
import re
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from erstwhile.model.errors import Refused, Unavailable

Route = Sequence[str | int]

# Group 1 stays as it is. What is never closed is in it too, or it would be scanned again from each opening inside it.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING}|/\*(?!.*?\*/).*)|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])", re.DOTALL)
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


@dataclass(frozen=True, slots=True)
class _Member:
    key: str | int
    start: int
    value: int
    end: int


def content_of(path: Path) -> bytes | None:
    """Return a file's bytes, or None if there is no such file."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Unavailable(f"Can't read {path}: {error.strerror}.") from error


class Document:
    """A configuration file in memory. Edits keep its encoding, its layout and its comments."""

    def __init__(self, path: Path, content: bytes | None) -> None:
        self.path = path
        self._given = content
        self._is_toml = path.suffix == ".toml"
        self._mark = next(filter((content or b"").startswith, _MARKS), b"")
        self._encoding = _MARKS.get(self._mark, "utf-8")
        self._edited = False
        try:
            text = (content or b"").removeprefix(self._mark).decode(self._encoding)
            self._take(text if text.strip() or self._is_toml else "{}\n")
        except (ValueError, RecursionError) as error:
            raise Refused(f"{path} is not valid {'TOML' if self._is_toml else 'JSON'} ({error}).") from None

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls(path, content_of(path))

    @property
    def content(self) -> bytes | None:
        if not self._edited:
            return self._given
        return self._mark + self._text.encode(self._encoding, "backslashreplace")

    def get(self, route: Route) -> Any:
        """Return the value at a route, or None where there is nothing."""
        value = self._values
        for depth, key in enumerate(route):
            if isinstance(key, int):
                items = self._checked(value, route[:depth], list)
                value = items[key] if key < len(items) else None
            else:
                value = self._checked(value, route[:depth], dict).get(key)
        return value

    def table(self, route: Route) -> dict[str, Any]:
        return dict(self._checked(self.get(route), route, dict))

    def items(self, route: Route) -> list[Any]:
        return list(self._checked(self.get(route), route, list))

    def put(self, route: Route, value: Any) -> None:
        if self.get(route) != value:
            self._edit(route, value)

    def drop(self, route: Route, *, keep: int = 0) -> None:
        """Remove a value, and what that leaves empty, except for the first `keep` steps of the route."""
        if self.get(route) is not None:
            self._edit(route, None)
            if len(route) > keep + 1 and not self.get(route[:-1]):
                self.drop(route[:-1], keep=keep)

    def _checked(self, value: Any, route: Route, kind: type) -> Any:
        if not isinstance(value, kind | None):
            place = f"`{'.'.join(map(str, route))}`" if route else "the whole"
            raise Refused(f"In {self.path}, {place} should be {'a list' if kind is list else 'names with values'}.")
        return value or kind()

    def _edit(self, route: Route, value: Any) -> None:
        try:
            if self._is_toml:
                self._take(_edit_toml(self._text, route, value))
            elif value is None:
                self._take(_drop_json(self._text, route))
            else:
                self._take(_put_json(self._text, route, value))
        except (ValueError, IndexError, TypeError) as error:
            raise Refused(f"{self.path} has a form that can't be edited safely.") from error
        self._edited = True

    def _take(self, text: str) -> None:
        self._values: Any = tomllib.loads(text) if self._is_toml else parse(text)
        self._text = text


def parse(text: str) -> Any:
    """Parse JSON that may have comments and trailing commas."""
    return json.loads(_strict(text))


def _put_json(text: str, route: Route, value: Any) -> str:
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


def _drop_json(text: str, route: Route) -> str:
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


def _edit_toml(text: str, route: Route, value: Any) -> str:
    """Set a key in TOML text, or remove it if the value is None."""
    # tomlkit ends its own lines with \n, whatever the file uses.
    newline = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
    text = text.replace(newline, "\n")
    wanted = _without_empty_tables(_set(tomllib.loads(text), route, value))
    ways: list[Callable[[], str]] = [
        lambda: _without_table(text, route) if value is None else _with_table(text, route, value),
        lambda: tomlkit.dumps(_set(tomlkit.parse(text), route, value)),
    ]
    for way in ways:
        with suppress(ValueError):
            edited = way()
            values = tomllib.loads(edited)
            is_left_over = value is None and _has(values, route)
            if _without_empty_tables(values) == wanted and not is_left_over:
                return edited.replace("\n", newline)
    raise ValueError("no edit keeps the meaning of the rest")


def _with_table(text: str, route: Route, value: Any) -> str:
    """Add a table at the end, where it parts no comment from what that is about."""
    if text:
        text += "\n"
    return text + tomlkit.dumps(_set({}, route, value))


def _without_table(text: str, route: Route) -> str:
    """Remove a table by its lines, since tomlkit would take along the comments above the next table."""
    header = re.escape(".".join(map(str, route)))
    return re.sub(rf"(?m)(?:^\n)?^\[{header}(?:\.\w+)?\].*\n?(?:^[^\[#\n].*\n?)*", "", text)


def _set(whole: Any, route: Route, value: Any) -> Any:
    table = whole
    steps = list(route)
    while len(steps) > 1 and steps[0] in table:
        table = table[steps.pop(0)]
    if value is None:
        del table[steps[0]]
        return whole
    for inner in reversed(steps[1:]):
        value = {inner: value}
    table[steps[0]] = value
    return whole


def _has(table: Any, route: Route) -> bool:
    """Tell whether a key is there, even as an empty table, which a client would take for a server with no command."""
    return not route or (route[0] in table and _has(table[route[0]], route[1:]))


def _without_empty_tables(table: dict[str, Any]) -> dict[str, Any]:
    inner = {key: _without_empty_tables(value) if isinstance(value, dict) else value for key, value in table.items()}
    return {key: value for key, value in inner.items() if value != {}}
