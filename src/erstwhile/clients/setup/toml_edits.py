"""Edits of TOML text that keep its comments. tomlkit can move a key into another table, so each result is read back."""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import tomlkit

from erstwhile.clients.setup.json_edits import Route


def edit_toml(text: str, route: Route, value: Any) -> str:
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
