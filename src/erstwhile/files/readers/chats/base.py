"""What the readers of chats share: branches, titles, and memories kept as documents."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from erstwhile.files.readers.file import File
from erstwhile.files.readers.json_stream import LIST, keys_in_head
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.secrets import scrub
from erstwhile.model.text.passages import sections, shortened
from erstwhile.model.text.private import private_spans, without_private

MAX_TITLE = 80

_TELLING_WORDS = 3
_SLASH_COMMAND = re.compile(r"/[\w:-]++(?:\s|$)")
_PLAN_LABEL = re.compile(r"^#*+\s*+(?:(?:Implementation )?Plan: )?")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")


def has_outer_key(file: File, *names: str) -> bool:
    """Tell whether an export's own items have one of these keys, and not merely something deep inside them."""
    keys = keys_in_head(file)
    return any(keys.get(path, set()) & set(names) for path in ((), (LIST,), ("conversations", LIST)))


def branch(parents: Mapping[str, str], leaf: str, time_of: Callable[[str], int | None]) -> list[str]:
    """Return the ids from the root to the leaf, or to the newest leaf where that one is unknown."""
    if leaf not in parents:
        inner = set(parents.values())
        leaves = [id for id in parents if id not in inner] or list(parents)
        leaf = max(reversed(leaves), key=lambda id: time_of(id) or 0, default="")
    path: dict[str, None] = {}
    while leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def message_origin(conversation: str, message: str) -> str:
    """Return a message's origin. A UUID is the same message in a copy; any other id may be used again."""
    return message if _UUID.fullmatch(message) else f"{conversation}:{message}"


def title(given: str, parts: list[Part]) -> str:
    """Return the given title, else the start of the first prompt that tells of the session, or its plan's heading.

    A client makes its title from all that was said, so it isn't used where any of that was private.
    """
    if any(private_spans(part.text) for part in parts):
        given = ""
    openings = [_opening(part) for part in parts if part.speaker == "user" or part.step == "plan"]
    line = next(filter(None, openings), "")
    if any(part.step for part in parts) or _SLASH_COMMAND.match(line):
        line = next(filter(_is_telling, openings), line)
    # Scrubbed first, since part of a secret would no longer be recognised.
    return " ".join(given.split()) or shortened(scrub(line).text, MAX_TITLE)


def title_traits(part: Part) -> set[str]:
    """Return what `title` looks for and finds in a part. Only the first part with each trait bears on a title."""
    opening = _opening(part) if part.speaker == "user" or part.step == "plan" else ""
    traits = {
        "private": private_spans(part.text),
        "step": part.step,
        "opening": opening,
        "telling": _is_telling(opening),
    }
    return {trait for trait, is_found in traits.items() if is_found}


def _is_telling(line: str) -> bool:
    is_long = len(line.split()) >= _TELLING_WORDS or len(line) >= MAX_TITLE // 2
    return is_long and not _SLASH_COMMAND.match(line)


def _opening(part: Part) -> str:
    """Return the first line of a prompt or a plan. One that only introduces the next is joined to it."""
    text = without_private(part.text).strip()
    lines = [line.rstrip("\\ ") for line in text.split("\n", 5)[:5]]  # a backslash is how one types a line break
    if part.step == "plan":
        return _PLAN_LABEL.sub("", lines[0])
    if lines[0].endswith(":"):
        return " ".join(" ".join(lines).split())
    return lines[0]


def document(origin: str, title: str, text: str, at: int | None, publisher: str, tag: str) -> SourceText:
    """Return a memory, a project file or an attachment as a document, without its private text."""
    text = without_private(text)
    parts = [replace(part, at=at) for part in sections(text)] if text.strip() else []
    return SourceText(origin, "document", title, parts, at, publisher, tags=(tag,))
