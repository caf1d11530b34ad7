"""What a reader or `ingest` hands over: verbatim sources, and other systems' memories as streams of entries.

An entry's key is the other system's own, unique within that system and the same in every export. An entry names only
entries that came before it, in this import or an earlier one, so a reader yields things before what joins them.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from erstwhile.model.code.anchors import CodeState
from erstwhile.model.code.stamps import NO_STATE
from erstwhile.model.records import Outcome, StepKind

# Every prompt of `dream` begins with this line.
DREAM_MARKER = "[erstwhile dream: an unattended run, never to be imported]"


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
    step: StepKind = ""
    outcome: Outcome = ""
    turn: str = ""  # of a step: the origin of the prompt that began its turn
    code: CodeState = NO_STATE  # as far as it is known how the code stood when this was said


@dataclass(frozen=True, slots=True)
class SourceText:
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
    lacks_folder: bool = False  # a coding session that doesn't say where it ran
    dashed_folder: str = ""  # the folder's path with dashes, where `directory` is missing or only a guess from that
    states_date: bool = False  # `at` is the document's own date and holds for all of it, unlike its file's time


@dataclass(frozen=True, slots=True)
class Ref:
    """A reference to an earlier entry, wherever an id may stand: `subject`, `about`, `others`, a `passage`, a field."""

    key: str
    name: str = ""  # the entity to use, created when missing, if no entry has the key
    locator: str = ""  # as evidence's `passage`: the part of the source that is meant


@dataclass(frozen=True, slots=True)
class Wording:
    """The text that a memory had before it was rewritten."""

    text: str
    at: int | None = None
    by: str = ""


@dataclass(frozen=True, slots=True)
class Keep:
    """An entry for a source. Where the source has no origin, the key gives it one."""

    key: str
    source_text: SourceText
    by: str = ""
    world: str = ""
    project: str = ""


@dataclass(frozen=True, slots=True)
class Say:
    """An entry for a memory, as `remember` takes it. If a later export words it differently, that is a revision."""

    key: str
    memory: dict[str, Any]  # None and "" are left out
    at: int | None = None  # when it was said, in microseconds since the epoch, UTC
    by: str = ""  # by default, the system's name
    earlier: Sequence[Wording] = ()  # oldest first


@dataclass(frozen=True, slots=True)
class Alter:
    """An entry for a revision, as `revise` takes it, with a `Ref` as its `id`. It has its own key, and is made once."""

    key: str
    revision: dict[str, Any]
    at: int | None = None
    by: str = ""
    unless_shared: bool = False  # not if another entry said the same, as two users of one system may


@dataclass(frozen=True, slots=True)
class LeftOut:
    """A count of what the reader couldn't use, for the report."""

    reason: str
    count: int = 1


Entry = Keep | Say | Alter | LeftOut


@dataclass(frozen=True, slots=True)
class ForeignMemory:
    """Another system's memory, as a stream of entries."""

    system: str  # keys are unique under it: "mem0"
    entries: Iterable[Entry]  # read once, and before the reader is asked for its next item
    names_folders: bool = False  # it knows a project only by the last name of its folder


@dataclass
class Counts:
    """The totals of an import, or of a part of one."""

    sources: int = 0
    passages: int = 0
    memories: int = 0  # new, or said once more
    revisions: int = 0
    unchanged: int = 0
    redacted: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Counts") -> None:
        for name in (count.name for count in fields(Counts)):
            setattr(self, name, getattr(self, name) + getattr(other, name))


def is_dream(parts: Sequence[Part]) -> bool:
    """Return whether the parts open with dream's marker. A session that merely talks about it is somebody's own."""
    return bool(parts) and parts[0].text.startswith(DREAM_MARKER)
