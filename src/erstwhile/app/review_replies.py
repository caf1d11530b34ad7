"""The replies of the owner's review."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from erstwhile.model.replies import ALWAYS_SHOWN, INLINE, INTERNAL, REFERENCE, Detail, Reply, ReplyRecord
from erstwhile.recall.hits import ProposalHit, ShortHit
from erstwhile.writing.replies import RevisionMade, StoredMemory


@dataclass(frozen=True, slots=True)
class ProposalPart(ReplyRecord):
    """A memory or a revision of a proposal that can be decided by itself, with any that rest on it."""

    id: str
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class QueuedProposal(ReplyRecord):
    """A proposal in a queue."""

    hit: ProposalHit = field(metadata=INLINE)
    stale: str = ""  # why it can't be accepted any more
    expires: str = ""
    decided_at: str = ""
    parts: Sequence[ProposalPart] = ()  # none where it is one decision


@dataclass(frozen=True, slots=True, kw_only=True)
class QueuedRecord(ReplyRecord):
    """An agent's record that the owner may approve."""

    hit: ShortHit = field(metadata=INLINE)
    kind: str


Queued = QueuedProposal | QueuedRecord


@dataclass(frozen=True, slots=True, kw_only=True)
class Listing(ReplyRecord):
    """One page of a queue."""

    items: list[Queued] = field(metadata=ALWAYS_SHOWN)
    of_records: bool = field(metadata=INTERNAL)
    total: int
    next_offset: int | None
    notice: str

    def as_reply(self, detail: Detail = "full") -> Reply:
        """Return the JSON object, in which the items are called `records` or `proposals`."""
        reply = ReplyRecord.as_reply(self, detail)
        name = "records" if self.of_records else "proposals"
        return {name: reply.pop("items"), **reply}


@dataclass(frozen=True, slots=True)
class Origin(ReplyRecord):
    """An agent or a session, and how much of a queue comes from it."""

    id: str  # by which a queue is narrowed to it
    name: str
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Origins(ReplyRecord):
    """Where a queue comes from."""

    agents: list[Origin]
    sessions: list[Origin]


@dataclass(frozen=True, slots=True)
class WholeQueue(ReplyRecord):
    """What an action on all of its queue would take, and the untrusted ones that it would leave out."""

    ids: list[str] = field(metadata=ALWAYS_SHOWN)
    left_out: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class Diff(ReplyRecord):
    """What accepting a proposal, or approving a record, would do."""

    subject: Queued = field(metadata=INLINE)
    channel: str
    # These three are of the change that wrote a record. A proposal's hit has its own.
    unverified_model: str = ""
    reason: str = ""
    certainty: float | None = None
    notice: str = REFERENCE
    diff: list[Reply] = field(metadata=ALWAYS_SHOWN)  # in the form in which proposals store it
    seen: str  # the fingerprint by which a decision names this diff
    changed: bool = False  # since it was proposed

    @property
    def parts(self) -> Sequence[ProposalPart]:
        return self.subject.parts if isinstance(self.subject, QueuedProposal) else ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision(ReplyRecord):
    """How a decision on one proposal or record came out."""

    id: str = ""
    text: str = ""
    outcome: str
    change: str = ""
    memories: Sequence[StoredMemory] = ()
    revisions: Sequence[RevisionMade] = ()
    source: str = ""
    diff: Sequence[Reply] = ()  # if what was done differs from what was first proposed
    error: str = ""
    unseen: bool = False  # it failed because a new diff must be shown first
    proposal: Diff | None = None  # that new diff, which the terminal adds
    entries: Sequence[int] = field(default=(), metadata=INTERNAL)  # of the index, which still lack a vector


@dataclass(frozen=True, slots=True, kw_only=True)
class Decisions(ReplyRecord):
    """How one action on several proposals or records came out."""

    decisions: list[Decision] = field(metadata=ALWAYS_SHOWN)
    batch: str  # by which all of them are taken back at once
    warning: str
    error: str
    notice: str
    left_out: Sequence[str] = ()  # of a whole queue, which the terminal adds


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgesChanged(ReplyRecord):
    """A change to the judges, and what holds after it."""

    change: str
    result: ReplyRecord = field(metadata=INLINE)


@dataclass(frozen=True, slots=True)
class Page:
    """The diffs on one page of a queue. `total` and `next_offset` count whole proposals."""

    diffs: list[Diff]
    total: int
    next_offset: int | None
