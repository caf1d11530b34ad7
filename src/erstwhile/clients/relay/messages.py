"""What a device and its server say to each other under /relay.

It is private: raise VERSION with any change. A `Delivery` also waits in outboxes, where a later version will find it.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from erstwhile.model import limits
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.records import Mode, Outcome, StepKind

VERSION = "2"
# On every request, and on every answer of the server's own, which tells it from a proxy's.
VERSION_HEADER = "Erstwhile-Relay"

PARCELS = 100  # in one delivery
TOLD = 5_000  # ids that a session was already reminded of
ENCLOSING = 50  # other projects whose memory applies in a folder

_FIRST = int(datetime(1, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000
_LAST = int(datetime(9999, 12, 31, tzinfo=UTC).timestamp()) * 1_000_000

Name = Annotated[str, Field(max_length=limits.NAME_CHARS)]
Line = Annotated[str, Field(max_length=limits.SENTENCE_CHARS)]
Instant = Annotated[int, Field(ge=_FIRST, le=_LAST)]


class Message(BaseModel):
    """The base of every request: it is frozen, and takes no unknown member."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Hello(Message):
    """Asks what the device's token allows."""


class ToolCall(Message):
    """One call of a tool."""

    tool: Name
    arguments: dict[str, Any]
    spaces: dict[Name, Mode] = Field(min_length=1)  # what the device asks for, which can only narrow its grant
    project: Name
    channel: Literal["mcp", "cli"]
    remote: Name = ""  # the project's other name, which a fresh clone would give


class Opening(Message):
    """Asks for the brief at the start of a session."""

    space: Name
    project: Name
    trouble: Name
    enclosing: list[Name] = Field(default_factory=list, max_length=ENCLOSING)
    remote: Name = ""  # the project's other name, which a fresh clone would give


class Prompt(Message):
    """Asks for what bears on a prompt."""

    space: Name
    project: Name
    session: Name
    prompt: Name
    told: list[Name] = Field(max_length=TOLD)
    enclosing: list[Name] = Field(default_factory=list, max_length=ENCLOSING)


class SentPart(Message):
    """One message or section of a parcel."""

    text: str
    locator: Line
    speaker: Line
    at: Instant | None
    origin: Line
    step: StepKind = ""
    outcome: Outcome = ""
    turn: Line = ""


class Parcel(Message):
    """A document, or a run of a conversation's messages."""

    space: Name
    project: Name
    origin: Line = Field(min_length=1)
    type: Literal["conversation", "commits", "document", "book"]
    title: str
    at: Instant | None
    publisher: Line
    tags: list[Line]
    fields: dict[str, Any]
    parts: list[SentPart] = Field(min_length=1)
    redacted: int = Field(ge=0)

    def source_text(self) -> SourceText:
        parts = [Part(**vars(part)) for part in self.parts]
        return SourceText(
            self.origin, self.type, self.title, parts, self.at, self.publisher, "", tuple(self.tags), self.fields
        )


class Tie(Message):
    """The session, turn, branch and commit in which a change was made."""

    made: Name
    session: Name
    turn: Name
    branch: Name
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{0,64}$")]


class Delivery(Message):
    """What a device has read. Its parcels are checked one by one, so that a bad one costs only itself."""

    batch: Annotated[str, Field(pattern=r"^[a-z][0-9][a-z0-9]{10}$")]
    parcels: list[dict[str, Any]] = Field(default_factory=list, max_length=PARCELS)
    ties: list[Tie] = Field(default_factory=list, max_length=limits.BATCH)
    trusts: bool = False
    dry_run: bool = False
