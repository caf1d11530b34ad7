"""The YAML properties at the top of a note."""

import json
import re
import warnings
from functools import cache
from typing import Any

from erstwhile.files.readers.file import clean

MAX_CHARACTERS = 32_000
MAX_DEPTH = 16
MAX_ALIASES = 8  # each can double what the header expands to

_HEADER = re.compile(r"---[ \t]*+\n.*?^(?:---|\.\.\.)[ \t]*+(?:\n|\Z)", re.DOTALL | re.MULTILINE)


def split(text: str) -> tuple[str, str]:
    """The header with its fences, which is empty if there is none, and the body."""
    header = _HEADER.match(text)
    return (header[0], text[header.end() :]) if header else ("", text)


def properties(header: str) -> dict[str, Any] | None:
    """The properties that JSON can hold, with dates as they were written, or None if the header is bad."""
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
    """Leaves dates as text, so that an impossible one doesn't cost the other properties."""
    from ruamel.yaml.constructor import SafeConstructor

    class KeepingDates(SafeConstructor):
        pass

    KeepingDates.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
    return KeepingDates


def _is_bounded(source: str) -> bool:
    """Looks at the parser's events, before anything is built or expanded."""
    from ruamel.yaml import YAML, events

    depth = aliases = 0
    for event in YAML(typ="safe", pure=True).parse(source):
        depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
        aliases += isinstance(event, events.AliasEvent)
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
