"""The YAML properties at the top of a note."""

import json
import re
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

from erstwhile.files.readers.decoding import clean

MAX_CHARACTERS = 32_000
MAX_DEPTH = 16
MAX_ALIASES = 8  # each can double what the header expands to

_LARGEST_EXACT = 2**53  # beyond it, a JSON reader may round a whole number

_HEADER = re.compile(r"---[ \t]*+\n.*?^(?:---|\.\.\.)[ \t]*+(?:\n|\Z)", re.DOTALL | re.MULTILINE)


def split(text: str) -> tuple[str, str]:
    """Return the header with its fences, which is empty if there is none, and the body."""
    header = _HEADER.match(text)
    return (header[0], text[header.end() :]) if header else ("", text)


def properties(header: str) -> dict[str, Any] | None:
    """Return the properties that JSON can hold, with dates and numbers as typed, or None if the header is bad."""
    source = header.rstrip().partition("\n")[2][:-3]
    if not source.strip():
        return {}
    loaded = _load(source) if len(source) <= MAX_CHARACTERS else None
    if not isinstance(loaded, dict):
        return None
    return {clean(str(key)): _cleaned(value) for key, value in loaded.items() if _fits_json([key, value])}


def _load(source: str) -> object:
    from ruamel.yaml import YAML

    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _constructor()
    yaml.allow_duplicate_keys = True
    try:
        with warnings.catch_warnings(action="ignore"):
            return yaml.load(source) if _is_bounded(source) else None
    except Exception:  # noqa: BLE001 - odd tags and keys make the library raise built-in errors of every kind
        return None


@cache
def _constructor() -> type:
    """Return a constructor that keeps values as typed. Dates stay text, so an impossible one costs nothing."""
    from ruamel.yaml.constructor import SafeConstructor

    class AsTypedConstructor(SafeConstructor):
        pass

    AsTypedConstructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
    for kind in ("int", "float"):
        AsTypedConstructor.add_constructor(f"tag:yaml.org,2002:{kind}", lambda _, node: _number_or_text(node.value))
    return AsTypedConstructor


def _number_or_text(typed: str) -> object:
    """Return a number only if it reads back as it was typed, which 1.10, 01234 and 4e10 don't."""
    with suppress(ValueError):
        number = json.loads(typed)
        if json.dumps(number) == typed and (isinstance(number, float) or abs(number) <= _LARGEST_EXACT):
            return number
    return typed


def _is_bounded(source: str) -> bool:
    """Return whether the header is within the limits, by the parser's events, before anything is expanded."""
    from ruamel.yaml import YAML, events

    depth = 0
    aliases = 0
    for event in YAML(typ="safe", pure=True).parse(source):
        if isinstance(event, events.CollectionStartEvent):
            depth += 1
        elif isinstance(event, events.CollectionEndEvent):
            depth -= 1
        elif isinstance(event, events.AliasEvent):
            aliases += 1
        if depth > MAX_DEPTH or aliases > MAX_ALIASES:
            return False
    return True


def _fits_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


def _cleaned(value: object) -> object:
    if isinstance(value, dict):
        return {clean(str(key)): _cleaned(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(item) for item in value]
    return clean(value) if isinstance(value, str) else value
