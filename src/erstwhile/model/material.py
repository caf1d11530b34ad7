"""Verbatim material on its way in, from a reader or from `ingest`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Part:
    """One message or one section. It may be cut into several passages, but never shares one."""

    text: str
    locator: str = ""  # the message's id, or the path of headings
    speaker: str = ""
    at: int | None = None  # microseconds since the epoch, UTC
    origin: str = ""  # set where the part is unique across all files, such as a message's UUID
    cuts: tuple[int, ...] | None = None  # where its passages meet, if that is settled; else paragraphs decide
    folders: tuple[str, ...] = ()  # where its turn worked, from the prompt to the answer


@dataclass(frozen=True, slots=True)
class Material:
    """A conversation or a document."""

    origin: str  # stable between imports: "claude-code:<session id>", "file:<absolute path>"
    type: str  # "conversation" only ever grows; a "document" is replaced by its newer version
    title: str
    parts: list[Part]
    at: int | None = None
    publisher: str = ""
    directory: str = ""  # where the work began, which decides the project
    tags: tuple[str, ...] = ()
    fields: dict[str, Any] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)  # what the reader left out, by reason
    remote: str = ""  # the URL of the repository in `directory`, if the file records it


# Every prompt of `dream` begins with this line.
DREAM_MARKER = "[erstwhile dream: an unattended run, never to be imported]"


def is_dream(parts: Sequence[Part]) -> bool:
    """Only the opening counts: a session that merely talks about the marker is somebody's own."""
    return bool(parts) and parts[0].text.startswith(DREAM_MARKER)
