"""The ledger's rows and changes, proposals, and the rights of those who write.

Rows are immutable: a change replaces one version with another.
"""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from erstwhile.model.code.stamps import NO_STAMP, CodeStamp
from erstwhile.model.time.dates import DAY

Kind = Literal["entity", "claim", "note", "source"]
# "undone" marks a record whose creation was taken back. No read returns one.
Status = Literal["active", "retracted", "merged", "archived", "undone"]
LinkKind = Literal["about", "premise", "replaces", "contradicts", "variant", "merged"]
# Only "says" states a period. "ends" closes one; "confirms" and "doubts" weigh on strength alone.
Stance = Literal["says", "ends", "confirms", "doubts"]
# What a passage of a coding session is, unless it is a prompt or a closing answer.
StepKind = Literal["", "command", "files", "commit", "plan", "todo", "report", "finding", "rejection"]
Outcome = Literal["", "ok", "failed"]  # of a command
# The types of source that only ever grow. Any other is replaced by its newer version.
GROWING_TYPES = ("conversation", "commits")
Authority = Literal["owner", "agent", "import"]
Mode = Literal["direct", "inbox", "journal", "read-only"]
Toolset = Literal["erstwhile", "server-memory"]  # which tools an MCP server offers
State = Literal["pending", "accepted", "rejected", "split"]  # once split, a proposal's parts stand for it

REAL = "real"
GLOBAL = "global"  # the project of what someone meant for everywhere
PERSONAL = "personal"  # the project of what was said in no folder, or in the home folder
THING = "thing"  # the type of an entity that was given none
# Nobody has to review anything: a proposal that is left alone lapses.
LIFETIME = 30 * DAY
# The server can't see the caller's folder. The value is percent-encoded UTF-8.
PROJECT_HEADER = "Erstwhile-Project"

_LETTERS = "abcdefghjkmnpqrstvwxyz"
_DIGITS = "0123456789"
_ID = re.compile(rf"([{_LETTERS}][0-9][{_LETTERS}0-9]{{10}}(?:\.[0-9]{{1,9}})?)(?:@([0-9]{{1,9}}))?")
_URL = re.compile(r"erstwhile://[^/]+/")


def new_id() -> str:
    """Return a new id: a letter, a digit, then 50 random bits. It is never a word, a number or a command-line flag."""
    bits = secrets.randbits(90)
    tail = "".join((_LETTERS + _DIGITS)[bits >> shift & 31] for shift in range(0, 50, 5))
    return _LETTERS[(bits >> 50) % len(_LETTERS)] + _DIGITS[(bits >> 70) % 10] + tail


def part_id(proposal: str, number: int) -> str:
    """Return the id of the part of a proposal that begins with the item of this number."""
    return f"{proposal}.{number}"


def whole_id(id: str) -> str:
    """Return the id of the proposal that a part belongs to. Any other id is returned as it is."""
    return id.partition(".")[0]


def parse_citation(text: str) -> tuple[str, int | None] | None:
    """Return the id and revision in `id`, `id@rev` or a record's URL. None means that the text is a name."""
    match = _ID.fullmatch(_URL.sub("", text.strip(), count=1))
    if not match:
        return None
    return match[1], int(match[2]) if match[2] else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """One version of something that the ledger holds."""

    id: str = field(default_factory=new_id)
    since: int = field(default=0, compare=False)  # the ledger position that wrote this version


@dataclass(frozen=True, slots=True, kw_only=True)
class Record(Row):
    """A claim, an entity, a note or a source."""

    kind: Kind
    type: str
    rev: int = field(default=1, compare=False)
    title: str = ""
    text: str = ""
    subject: str = ""
    relation: str = ""
    object: str = ""
    value: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    world: str = REAL
    project: str = GLOBAL
    status: Status = "active"
    origin: str = ""  # what an import knows it by
    publisher: str = ""
    confidence: float | None = None
    importance: float | None = None
    pinned: bool = False
    author: str = ""
    authority: Authority = "agent"  # "owner" once they have written or accepted it
    untrusted: bool = False  # text from outside; what rests on it is worked out on read
    at: int = 0
    code: CodeStamp = field(default=NO_STAMP, compare=False)  # of its last rewording; its assertions have their own

    @property
    def citation(self) -> str:
        return f"{self.id}@{self.rev}"

    @property
    def wording(self) -> tuple[Any, ...]:
        """What a citation pins. Only a change of this makes a new revision."""
        return (self.title, self.text, self.subject, self.relation, self.object, self.value, self.fields)


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage(Row):
    """A piece of a source or a note that can be cited."""

    record: str
    ordinal: int
    text: str
    locator: str = ""
    speaker: str = ""
    at: int | None = None
    piece: int = 0  # counts the passages of one message or section
    origin: str = ""  # what a later import or `ingest` knows its message by
    step: StepKind = ""
    outcome: Outcome = ""
    turn: str = ""  # of a step: the origin of the prompt that began its turn
    code: CodeStamp = NO_STAMP


@dataclass(frozen=True, slots=True, kw_only=True)
class Assertion(Row):
    """One occasion on which a record was stated: by whom, when, for what period, and on what evidence."""

    record: str
    speaker: str
    said_at: int
    ordinal: int = 0  # orders the assertions of one instant, and survives amendment
    stance: Stance = "says"
    successor: str = ""  # of an ending: the record that replaced this one
    wording: str = ""  # only where it differs from the claim's text
    valid_from: str = ""
    valid_until: str = ""
    passage: str = ""
    quote: str = ""
    url: str = ""
    commit: str = ""
    path: str = ""
    authority: Authority = "agent"
    code: CodeStamp = NO_STAMP


@dataclass(frozen=True, slots=True, kw_only=True)
class Link(Row):
    """A directed link from one record to another."""

    kind: LinkKind
    source: str
    target: str
    target_rev: int = 0
    at: int = 0
    authority: Authority = "agent"


@dataclass(frozen=True, slots=True, kw_only=True)
class Mark(Row):
    """A named value that belongs to the space and not to a record, such as a vocabulary."""

    kind: str
    name: str
    value: dict[str, Any]
    authority: Authority = "agent"


def record_id(row: Row) -> str:
    """Return the id of the record that the row is, or belongs to. A mark has none."""
    match row:
        case Assertion(record=id) | Passage(record=id) | Link(source=id) | Record(id=id):
            return id
        case _:
            return ""


def lesser(first: Mode, second: Mode) -> Mode:
    """Return the mode that both allow. `inbox` and `journal` share no writing: a journal's entries skip review."""
    if second in (first, "direct"):
        return first
    return second if first == "direct" else "read-only"


@dataclass(frozen=True, slots=True)
class Author:
    """Who makes a change, through what, and with which authority."""

    actor: str
    channel: str
    authority: Authority


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One committed write: who made it, when and why. It is made of operations that each have an inverse."""

    id: str = field(default_factory=new_id)
    position: int
    at: int
    actor: str
    channel: str
    authority: Authority
    verb: str
    reason: str = ""
    certainty: float | None = None
    batch: str = ""
    model: str = ""  # as the agent declared it, which nothing verifies
    accepted_by: str = ""  # where it began as a proposal
    project: str = ""  # where its author was working; 0.1.0 didn't record that


@dataclass(frozen=True, slots=True)
class Operation:
    """One row's step from a version to the next. Either side may be absent; swapping them is the inverse."""

    before: Row | None
    after: Row | None

    @property
    def row(self) -> Row:
        row = self.after or self.before
        assert row is not None
        return row

    @property
    def name(self) -> str:
        match self.before, self.after:
            case Record() as before, Record() as after if replace(before, status=after.status) == after:
                return "set status"
            case _ if isinstance(self.row, Mark):
                return "mark"
            case Row(), Row():
                return "amend"
            case _ if isinstance(self.row, Assertion):
                return "assert" if self.after else "unassert"
            case _ if isinstance(self.row, Link):
                return "link" if self.after else "unlink"
            case _:
                return "create" if self.after else "set status"


@dataclass(frozen=True, slots=True)
class Step:
    """One request within a proposal."""

    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Proposal:
    """A change that is not committed yet: the request, and what it would have done when it was made."""

    id: str = field(default_factory=new_id)
    at: int
    actor: str
    channel: str
    model: str = ""
    project: str
    reason: str = ""
    certainty: float | None = None
    summary: str
    untrusted: bool = False
    steps: list[dict[str, Any]]
    diff: list[dict[str, Any]]
    pins: dict[str, str]  # the revision and status of each record that it saw
    alters: list[str]  # a digest of each thing that it would do to what is there already
    altered: list[str]  # those records
    state: State = "pending"
    expires: int
    decided_at: int | None = None
    decided_by: str = ""
    comment: str = ""  # the owner's reason
    change: str = ""  # the one that accepting it made
    code: CodeStamp = NO_STAMP  # as it was proposed

    def is_waiting(self, now: int) -> bool:
        return self.state == "pending" and now < self.expires


@dataclass(frozen=True, slots=True)
class Grant:
    """What a token lets its holder do."""

    id: str  # of the token, or of the consent that a client's tokens come from
    actor: str
    spaces: Mapping[str, Mode]  # never empty; the first is the default
    is_device: bool = False  # a person's own machine, whose hooks and imports are trusted as they are locally
