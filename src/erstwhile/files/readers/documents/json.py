"""JSON that is one document. An export of many chats or records that no other reader knows is refused."""

import json
import re
from collections.abc import Iterator
from typing import Any

from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.documents.outline import document
from erstwhile.files.readers.file import File, UnknownFormat
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import PASSAGE_CHARACTERS, label

NAME = "JSON documents"

MAX_BYTES = 2_000_000
MAX_DEPTH = 32
MAX_RECORDS = 50

_START = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+[\[{"])')
_SETTINGS = re.compile(r"(?:package|composer|[jt]sconfig.*|.*[-.]lock|.*\.(?:config|schema))\.json|.*\.(?:map|lock)")
_OTHER_SUFFIXES = (".jsonl", ".ndjson", ".ipynb", ".canvas")
_SPEAKERS = frozenset({"role", "sender", "speaker", "from"})
_WORDS = frozenset({"content", "text", "message", "parts", "value", "body"})
_EXPORTED = frozenset({"messages", "chat_messages", "conversations", "chats", "turns", "memories", "records"})


def recognises(file: File) -> bool:
    if file.suffix in _OTHER_SUFFIXES or _SETTINGS.fullmatch(file.path.name.lower()):
        return False
    wrapped = file.suffix == ".json" and (file.head or "").lstrip().startswith(("//", "/*", "#", "`"))
    return wrapped or bool(_START.match(file.head or ""))  # so that the refusal can name the line


def read(file: File) -> Iterator[SourceText]:
    value = _load(file)
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        raise _export_refusal(file, "a list of chats or records")
    parts = list(_parts(file, value, ()))
    yield document(file, parts, _title(value))


def _title(value: Any) -> str:
    if isinstance(value, dict):
        for key in ("title", "name"):
            if isinstance(value.get(key), str):
                return clean(value[key])
    return ""


def _load(file: File) -> Any:
    with file.open() as stream:
        if file.size > MAX_BYTES or len(stream.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise _export_refusal(file, f"over {MAX_BYTES // 10**6} MB, which is more than one document")
    try:
        # Numbers stay as they were written.
        return json.loads(file.text(), strict=False, parse_int=str, parse_float=str, parse_constant=str)
    except RecursionError:
        raise _too_deep(file) from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and error.doc[error.pos] in "{[":
            raise _export_refusal(file, "a series of records") from error
        place = f"line {error.lineno}, column {error.colno}"
        raise Refused(
            f"Can't import {file.name}: it isn't valid JSON ({error.msg}: {place}). "
            "Correct it: JSON allows no comments, code fences or trailing commas."
        ) from error


def _parts(file: File, value: Any, path: tuple[str, ...]) -> Iterator[Part]:
    """Yield one part for an object's plain values, and one for each long text, which is cited by its own path."""
    if len(path) >= MAX_DEPTH:
        raise _too_deep(file)
    _refuse_export(file, value, path)
    lines: list[str] = []
    below: list[Part] = []
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in members:
        step = f"[{key}]" if isinstance(key, int) else f".{label(clean(key))}"
        text = _plain(item)
        if text is None:
            below += _parts(file, item, (*path, step))
        elif text.strip():
            line = clean(f"{text}\n" if isinstance(key, int) else f"{key}: {text}\n")
            if len(line) > PASSAGE_CHARACTERS / 3:
                below.append(Part(line, _locator((*path, step))))
            else:
                lines.append(line)
    if lines:
        # The path is repeated in the text, because "port: 5432" means little without "database".
        heading = f"{_locator(path)}\n" if path else ""
        yield Part(heading + "".join(lines), _locator(path))
    yield from below


def _plain(value: Any) -> str | None:
    """Return a value or a flat list as text, or None for what holds objects or lists."""
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        return "; ".join(filter(None, map(_plain, value)))
    if isinstance(value, dict | list):
        return None
    return str(value).lower() if isinstance(value, bool) else value or ""


def _locator(path: tuple[str, ...]) -> str:
    return "".join(path).removeprefix(".") or "$"


def _refuse_export(file: File, value: Any, path: tuple[str, ...]) -> None:
    """Refuse a value that holds messages, or many records of one shape."""
    members = value.values() if isinstance(value, dict) else value
    objects = [item for item in members if isinstance(item, dict)]
    keys = [{key.lower() for key in item} for item in objects]
    if any(names & _SPEAKERS and names & _WORDS for names in keys):
        raise _export_refusal(file, f"a chat, with messages at {_locator(path)}")
    is_named_as_export = bool(objects and path) and path[-1][1:].lower() in _EXPORTED
    are_many_alike = len(objects) > MAX_RECORDS and len(set(map(frozenset, keys))) <= len(objects) / 2
    if is_named_as_export or are_many_alike:
        raise _export_refusal(file, f"a list of chats or records at {_locator(path)}")


def _export_refusal(file: File, reason: str) -> Refused:
    return UnknownFormat(
        f"Can't import {file.name}: it looks like a JSON export of an unknown shape ({reason}). As one document it "
        "would lose who said what, and when. Convert it to a supported export, or to one file for each record."
    )


def _too_deep(file: File) -> Refused:
    return UnknownFormat(f"Can't import {file.name}: its JSON nests deeper than {MAX_DEPTH}. Flatten it.")
