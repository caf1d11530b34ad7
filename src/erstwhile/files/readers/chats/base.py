"""What the readers of chats share: branches, titles, and memories kept as documents."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from erstwhile.model.imports import Part, SourceText
from erstwhile.model.secrets import scrub
from erstwhile.model.text.passages import sections, shortened
from erstwhile.model.text.private import private_spans, without_private

MAX_TITLE = 80

_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")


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
    """Return the given title, else the start of the first prompt.

    A client makes its title from all that was said, so it isn't used where any of that was private.
    """
    if any(private_spans(part.text) for part in parts):
        given = ""
    prompts = (without_private(part.text).strip() for part in parts if part.speaker == "user")
    prompt = next(filter(None, prompts), "")
    first_line = prompt.partition("\n")[0].rstrip("\\ ")  # a backslash is how one types a line break
    # Scrubbed first, since part of a secret would no longer be recognised.
    return " ".join(given.split()) or shortened(scrub(first_line).text, MAX_TITLE)


def document(origin: str, title: str, text: str, at: int | None, publisher: str, tag: str) -> SourceText:
    """Return a memory, a project file or an attachment as a document, without its private text."""
    text = without_private(text)
    parts = [replace(part, at=at) for part in sections(text)] if text.strip() else []
    return SourceText(origin, "document", title, parts, at, publisher, tags=(tag,))
