"""What a write answers with."""

from dataclasses import dataclass, field, fields, replace
from typing import Self

from erstwhile.model.replies import ALWAYS_SHOWN, INLINE, ReplyRecord


@dataclass(frozen=True, slots=True)
class SimilarClaim(ReplyRecord):
    """An older claim that a new one may outdate."""

    id: str
    text: str
    labels: tuple[str, ...] = ()
    project: str = ""  # where it is neither global nor the new claim's
    code: tuple[str, ...] = ()  # what happened to the code that it names


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredMemory(ReplyRecord):
    """What became of one item of `remember`. A proposed one has its proposal's id."""

    id: str
    citation: str = ""
    outcome: str  # created, resumed, confirmed or proposed
    project: str
    status: str = ""  # unless it is current
    valid_from: str = ""
    valid_until: str = ""
    ended: tuple[str, ...] = ()
    note: str = ""
    labels: tuple[str, ...] = ()
    disputed_by: tuple[str, ...] = ()
    similar: tuple[SimilarClaim, ...] = ()


@dataclass(frozen=True, slots=True)
class RevisionMade(ReplyRecord):
    """What became of one item of `revise`, and how its record stands now."""

    id: str
    action: str
    outcome: str = ""  # "proposed", where it waits for the owner
    note: str = ""
    citation: str = ""
    status: str = ""
    valid_from: str = ""
    valid_until: str = ""
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class VerdictGiven(ReplyRecord):
    """What became of one item of `resolve`."""

    id: str
    verdict: str
    outcome: str = ""  # "proposed", where it waits for the owner
    created: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class StoredPassage(ReplyRecord):
    """A passage that can be cited, and where it is in its source."""

    id: str
    locator: str


@dataclass(frozen=True, slots=True)
class StoredPassages(ReplyRecord):
    """The passages that `ingest` kept. The list is shown even where the owner had erased all of them."""

    passages: tuple[StoredPassage, ...] = field(metadata=ALWAYS_SHOWN)


@dataclass(frozen=True, slots=True, kw_only=True)
class WriteReply(ReplyRecord):
    """What a plan did. A tool fills the members that are its own, and a proposal of several steps may fill more."""

    change: str = ""
    memories: tuple[StoredMemory, ...] = ()
    revisions: tuple[RevisionMade, ...] = ()
    verdicts: tuple[VerdictGiven, ...] = ()
    approved: tuple[str, ...] = ()
    source: str = ""
    stored: StoredPassages | None = field(default=None, metadata=INLINE)
    skipped: int | None = None  # messages and sections that the owner has erased
    proposal: str = ""
    note: str = ""

    def updated_by(self, later: "WriteReply") -> Self:
        """Return this reply with every member that `later` fills in place of its own."""
        values = {member.name: getattr(later, member.name) for member in fields(WriteReply)}
        return replace(self, **{name: value for name, value in values.items() if value})


@dataclass(frozen=True, slots=True)
class RememberReply(ReplyRecord):
    """What `remember` stored, and what the caller may want to do about it."""

    written: WriteReply = field(metadata=INLINE)
    next: str = ""
    warning: str = ""
    suggestion: str = ""


@dataclass(frozen=True, slots=True)
class IngestReply(ReplyRecord):
    """What `ingest` kept of one source."""

    written: WriteReply = field(metadata=INLINE)
    redacted: int | None = None  # secrets
    warning: str = ""


@dataclass(frozen=True, slots=True)
class IngestedFile(ReplyRecord):
    """One of several sources at a path. `fetch` gives its passages."""

    ingested: IngestReply = field(metadata=INLINE)
    title: str = field(metadata=ALWAYS_SHOWN)


@dataclass(frozen=True, slots=True, kw_only=True)
class IngestPathReply(ReplyRecord):
    """What came of a path. A single source is answered as any `ingest` is."""

    single: IngestReply | None = field(default=None, metadata=INLINE)
    more_passages: int | None = None
    sources: tuple[IngestedFile, ...] = ()
    left_out: dict[str, int]
    failed: tuple[str, ...]
