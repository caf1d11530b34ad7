"""A proposal is a change that is not committed yet: the request, and what it would have done when it was made."""

from dataclasses import dataclass, field
from typing import Any, Literal

from erstwhile.model.dates import DAY
from erstwhile.model.records import new_id

State = Literal["pending", "accepted", "rejected"]

# Nobody has to review anything: a proposal that is left alone lapses.
LIFETIME = 30 * DAY


@dataclass(frozen=True, slots=True)
class Step:
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Proposal:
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

    def is_waiting(self, now: int) -> bool:
        return self.state == "pending" and now < self.expires
