"""A change: who did what, as operations that each have an inverse."""

from dataclasses import dataclass, field, replace
from typing import Literal

from erstwhile.model.records import Assertion, Authority, Link, Mark, Record, Row, new_id

Mode = Literal["direct", "inbox", "journal", "read-only"]

# The tools that write, by the mode that offers them to an agent.
_EVERY_WRITE = frozenset({"remember", "ingest", "revise", "resolve", "report_use"})
OFFERED: dict[Mode, frozenset[str]] = {
    "direct": _EVERY_WRITE,
    "inbox": _EVERY_WRITE,
    "journal": frozenset({"remember"}),
    "read-only": frozenset(),
}


def lesser(one: Mode, other: Mode) -> Mode:
    """What both allow. Neither of `inbox` and `journal` is within the other: a journal's entries skip review."""
    return one if other in (one, "direct") else other if one == "direct" else "read-only"


@dataclass(frozen=True, slots=True)
class Author:
    actor: str
    channel: str
    authority: Authority


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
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
