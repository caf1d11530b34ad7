"""A client's configuration file, in JSON or TOML, as text that is edited in place."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

from erstwhile.clients.setup.json_edits import Route, drop_json, parse, put_json
from erstwhile.clients.setup.toml_edits import edit_toml
from erstwhile.model.errors import Refused, Unavailable

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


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
                self._take(edit_toml(self._text, route, value))
            elif value is None:
                self._take(drop_json(self._text, route))
            else:
                self._take(put_json(self._text, route, value))
        except (ValueError, IndexError, TypeError) as error:
            raise Refused(f"{self.path} has a form that can't be edited safely.") from error
        self._edited = True

    def _take(self, text: str) -> None:
        self._values: Any = tomllib.loads(text) if self._is_toml else parse(text)
        self._text = text
