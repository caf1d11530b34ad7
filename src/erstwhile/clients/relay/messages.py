"""What a device and its server say to each other under /relay.

It is private: raise VERSION with any change. A `Delivery` also waits in outboxes, where a later version will find it.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from erstwhile.model import limits
from erstwhile.model.code.anchors import ChangeKind, CodeChange, CodeState, Evidence, NameKind, Statement
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.records import Mode, Outcome, StepKind
from erstwhile.model.requests.validation import UNSTORABLE
from erstwhile.model.secrets import scrub

VERSION = "4"
# On every request, and on every answer of the server's own, which tells it from a proxy's.
VERSION_HEADER = "Erstwhile-Relay"

PARCELS = 100  # in one delivery
TOLD = 5_000  # ids that a session was already reminded of
ENCLOSING = 50  # other projects whose memory applies in a folder
SHORT_NAMES = 200  # of one file
STATEMENTS = 10_000  # about code, that one answer may rest on
CHANGES_OF_ONE = 20  # of one statement's code
STATEMENT_CHARS = 100_000
_DIGESTS = 5_000  # of one state's uncommitted names, and of its withdrawn ones
_PARTS_OF_A_MOMENT = 20
_HOOK_CHARS = 10_000
_HASH = "[0-9a-f]{0,64}"
_WORDS_OF_A_CHANGE = ("name", "now", "old_value", "path", "new_path")

_FIRST = int(datetime(1, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000
_LAST = int(datetime(9999, 12, 31, tzinfo=UTC).timestamp()) * 1_000_000

Name = Annotated[str, Field(max_length=limits.NAME_CHARS)]
Line = Annotated[str, Field(max_length=limits.SENTENCE_CHARS)]
Instant = Annotated[int, Field(ge=_FIRST, le=_LAST)]
HookChars = Annotated[int, Field(ge=0, le=_HOOK_CHARS)]
Hash = Annotated[str, Field(pattern=f"^{_HASH}$")]
Digest = Annotated[str, Field(pattern=r"^[0-9A-Za-z_-]{1,64}$")]


class Message(BaseModel):
    """The base of every request: it is frozen, and takes no unknown member."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class SentState(Message):
    """How the device's checkout stood when something was said."""

    commit: Hash = ""
    branch: Name = ""
    uncommitted: tuple[Digest, ...] = Field(default=(), max_length=_DIGESTS)
    withdrawn: tuple[Digest, ...] = Field(default=(), max_length=_DIGESTS)
    worktree: Hash = ""

    @classmethod
    def of(cls, state: CodeState) -> Self:
        return cls(
            commit=state.commit if re.fullmatch(_HASH, state.commit) else "",
            branch=_few_words(state.branch),
            uncommitted=state.uncommitted[:_DIGESTS],
            withdrawn=state.withdrawn[:_DIGESTS],
            worktree=state.worktree if re.fullmatch(_HASH, state.worktree) else "",
        )

    def state(self) -> CodeState:
        return replace(CodeState(**vars(self)), branch=_few_words(self.branch))


class SentEvidence(Message):
    """A place in a repository that a statement gives as its ground."""

    path: Line = ""
    quote: Line = ""
    commit: Line = ""


class SentStatement(Message):
    """Remembered text that the device is to check against its checkout, as that stands or as it stood `at` a time."""

    key: Digest
    text: Annotated[str, Field(max_length=STATEMENT_CHARS)]
    said_at: Instant
    state: SentState = Field(default_factory=SentState)
    evidence: list[SentEvidence] = Field(default_factory=list, max_length=limits.LIST)
    at: Instant | None = None

    @classmethod
    def of(cls, statement: Statement, at: int | None) -> Self:
        evidence = [
            SentEvidence(**{name: text[: limits.SENTENCE_CHARS] for name, text in asdict(place).items()})
            for place in statement.evidence[-limits.LIST :]
        ]
        return cls(
            key=digest(repr(statement), str(at)),
            text=statement.text[:STATEMENT_CHARS],
            said_at=_in_range(statement.said_at),
            state=SentState.of(statement.state),
            evidence=evidence,
            at=None if at is None else _in_range(at),
        )

    def statement(self) -> Statement:
        evidence = tuple(Evidence(**vars(place)) for place in self.evidence)
        return Statement(text=self.text, said_at=self.said_at, state=self.state.state(), evidence=evidence)


class Consulted(Message):
    """The statements about code that an answer rests on. The server adds it to the answer as `consulted`."""

    statements: list[SentStatement] = Field(default_factory=list, max_length=STATEMENTS)
    # Stored texts that a write says again, and so needs the state for.
    texts: list[Annotated[str, Field(max_length=STATEMENT_CHARS)]] = Field(default_factory=list, max_length=STATEMENTS)


class SentChange(Message):
    """What happened to one thing that a statement names. This is all that the server learns of the code."""

    kind: ChangeKind
    name_kind: NameKind
    name: Name
    now: Name
    old_value: Name
    path: Name
    new_path: Name
    commit: Hash
    at: Instant | None
    has_namesake: bool = False

    @classmethod
    def of(cls, change: CodeChange) -> Self:
        words: dict[str, Any] = {name: _few_words(getattr(change, name)) for name in _WORDS_OF_A_CHANGE}
        at = change.at if change.at is not None and _FIRST <= change.at <= _LAST else None  # git takes any year
        return cls(**asdict(replace(change, at=at, **words)))

    def change(self) -> CodeChange:
        words: dict[str, Any] = {name: _few_words(getattr(self, name)) for name in _WORDS_OF_A_CHANGE}
        return CodeChange(**vars(self) | words)


class CodeReport(Message):
    """What a device tells of its checkout. A request without one is answered as if there were no code."""

    state: SentState = Field(default_factory=SentState)  # of a write
    # The digests of the texts that the state is for, besides those in the call itself.
    stated: list[Digest] = Field(default_factory=list, max_length=STATEMENTS)
    # By a statement's key. None stands for a check that wasn't finished.
    changes: dict[Digest, Annotated[list[SentChange], Field(max_length=CHANGES_OF_ONE)] | None] = Field(
        default_factory=dict, max_length=limits.MESSAGES
    )
    is_repeat: bool = False  # the request was just made with another report, and counts once
    is_last: bool = False  # it won't be made again, so a statement that `changes` lacks counts as not checked


def texts_in(value: object) -> Iterator[str]:
    """Yield the texts in a call's arguments, which are those that its first report has the state for."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from texts_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)


def _in_range(instant: int) -> int:
    return min(max(instant, _FIRST), _LAST)


def _few_words(text: str) -> str:
    """Return a name, a path or a value from a repository as it may be sent and stored."""
    return scrub(UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)).text[: limits.NAME_CHARS] if text else ""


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
    code: CodeReport | None = None


class Opening(Message):
    """Asks for the brief at the start of a session."""

    space: Name
    project: Name
    trouble: Name
    max_chars: HookChars = _HOOK_CHARS
    enclosing: list[Name] = Field(default_factory=list, max_length=ENCLOSING)
    remote: Name = ""  # the project's other name, which a fresh clone would give
    code: CodeReport | None = None


class Prompt(Message):
    """Asks for what bears on a prompt."""

    space: Name
    project: Name
    session: Name
    prompt: Name
    max_chars: HookChars = _HOOK_CHARS
    told: list[Name] = Field(max_length=TOLD)
    enclosing: list[Name] = Field(default_factory=list, max_length=ENCLOSING)
    code: CodeReport | None = None


class SentFile(Message):
    """A file's path in its repository, and the ends of that path that mean nothing else there."""

    path: Name
    short_names: list[Name] = Field(max_length=SHORT_NAMES)


class Moment(Message):
    """Asks for what bears on files that an agent opens, on a failed command, or else on a sub-agent's start."""

    space: Name
    project: Name
    told: list[Name] = Field(max_length=TOLD)
    files: list[SentFile] = Field(default_factory=list, max_length=_PARTS_OF_A_MOMENT)
    command: Name = ""
    errors: list[Name] = Field(default_factory=list, max_length=_PARTS_OF_A_MOMENT)
    session: Name = ""
    since: Instant = 0
    is_edit: bool = False
    max_chars: HookChars = _HOOK_CHARS
    enclosing: list[Name] = Field(default_factory=list, max_length=ENCLOSING)
    code: CodeReport | None = None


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
    code: SentState = Field(default_factory=SentState)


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
        parts = [replace(Part(**vars(part)), code=part.code.state()) for part in self.parts]
        return SourceText(
            self.origin, self.type, self.title, parts, self.at, self.publisher, "", tuple(self.tags), self.fields
        )


class Tie(Message):
    """The session, turn, branch and commit in which a change was made."""

    made: Name
    session: Name
    turn: Name
    branch: Name
    commit: Hash


class Delivery(Message):
    """What a device has read. Its parcels are checked one by one, so that a bad one costs only itself."""

    batch: Annotated[str, Field(pattern=r"^[a-z][0-9][a-z0-9]{10}$")]
    parcels: list[dict[str, Any]] = Field(default_factory=list, max_length=PARCELS)
    ties: list[Tie] = Field(default_factory=list, max_length=limits.BATCH)
    trusts: bool = False
    dry_run: bool = False
