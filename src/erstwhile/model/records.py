"""The rows of the ledger. They are immutable: a change replaces one version with another."""

import re
import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["entity", "claim", "note", "source"]
# "undone" marks a record whose creation was taken back. No read returns one.
Status = Literal["active", "retracted", "merged", "archived", "undone"]
LinkKind = Literal["about", "premise", "replaces", "contradicts", "variant", "merged"]
# Only "says" states a period. "ends" closes one; "confirms" and "doubts" weigh on strength alone.
Stance = Literal["says", "ends", "confirms", "doubts"]
Authority = Literal["owner", "agent", "import"]

REAL = "real"
GLOBAL = "global"  # the project of what someone meant for everywhere
PERSONAL = "personal"  # the project of what was said in no folder, or in the home folder
THING = "thing"  # the type of an entity that was given none

_LETTERS = "abcdefghjkmnpqrstvwxyz"
_DIGITS = "0123456789"
_ID = re.compile(rf"([{_LETTERS}][0-9][{_LETTERS}0-9]{{10}})(?:@([0-9]{{1,9}}))?")
_URL = re.compile(r"erstwhile://[^/]+/")


def new_id() -> str:
    """A letter, a digit, then 50 random bits: never a word, a number or a command-line flag."""
    bits = secrets.randbits(90)
    tail = "".join((_LETTERS + _DIGITS)[bits >> shift & 31] for shift in range(0, 50, 5))
    return _LETTERS[(bits >> 50) % len(_LETTERS)] + _DIGITS[(bits >> 70) % 10] + tail


def parse_citation(text: str) -> tuple[str, int | None] | None:
    """The id and revision in `id`, `id@rev` or a record's URL. None means that the text is a name."""
    match = _ID.fullmatch(_URL.sub("", text.strip(), count=1))
    return (match[1], int(match[2]) if match[2] else None) if match else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    id: str = field(default_factory=new_id)
    since: int = field(default=0, compare=False)  # the ledger position that wrote this version


@dataclass(frozen=True, slots=True, kw_only=True)
class Record(Row):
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

    @property
    def citation(self) -> str:
        return f"{self.id}@{self.rev}"

    @property
    def wording(self) -> tuple[Any, ...]:
        """What a citation pins. Only a change of this makes a new revision."""
        return (self.title, self.text, self.subject, self.relation, self.object, self.value, self.fields)


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage(Row):
    record: str
    ordinal: int
    text: str
    locator: str = ""
    speaker: str = ""
    at: int | None = None
    piece: int = 0  # counts the passages of one message or section
    origin: str = ""  # what a later import or `ingest` knows its message by


@dataclass(frozen=True, slots=True, kw_only=True)
class Assertion(Row):
    """One saying of a record."""

    record: str
    speaker: str
    said_at: int
    ordinal: int = 0  # orders the sayings of one instant, and survives amendment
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Link(Row):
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
    """Of the record that the row is, or belongs to. A mark has none."""
    match row:
        case Assertion(record=id) | Passage(record=id) | Link(source=id) | Record(id=id):
            return id
        case _:
            return ""
