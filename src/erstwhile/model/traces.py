"""A trace: what one tool call, import or dream run was asked, what it gave, and the stages in between."""

from dataclasses import dataclass, field

from erstwhile.model.records import new_id
from erstwhile.model.replies import Reply
from erstwhile.model.stages import Timing


@dataclass(frozen=True, slots=True, kw_only=True)
class Trace:
    id: str = field(default_factory=new_id)
    at: int
    expires: int
    tool: str
    actor: str
    channel: str
    position: int
    failed: bool
    seconds: float
    arguments: Reply
    reply: str  # as it was sent, unless `omitted` says otherwise
    reply_chars: int
    omitted: tuple[str, ...]  # why text is missing: setting, erasure, refusal, size, spaces, secret
    ids: tuple[str, ...]  # of records, the reply's own hits first
    stages: tuple[Timing, ...]
