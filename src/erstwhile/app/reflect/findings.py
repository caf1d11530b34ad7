"""What a check is: a function from a scope to findings, with the verdicts that they allow."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from erstwhile.model.records import Kind, Record, Step
from erstwhile.model.replies import ReplyRecord
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.newest import newest
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

T = TypeVar("T")

_READ_AT_ONCE = 100


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that may need tending."""

    subjects: Sequence[Record]
    summary: str  # the check's own words. Remembered text belongs in the subjects.
    weight: float = 0.5  # how much it matters, from 0 to 1
    details: ReplyRecord | None = None  # what else the check shows with it
    state: str = ""  # whatever else, besides its subjects' wording, brings it back after a verdict when it changes
    without: Sequence[str] = ()  # those of its check's verdicts that don't apply to it
    needs_owner: bool = False  # whether an agent's remedy waits for the owner, even one that alters nothing

    @property
    def subject_ids(self) -> list[str]:
        return [subject.id for subject in self.subjects]


@dataclass(frozen=True, slots=True)
class Scope:
    """Where a check looks. With `among`, it must find again the finding that has those subjects, and quickly."""

    view: View
    among: Sequence[str] = ()
    projects: Sequence[str] = ()

    def records(self, *, types: Sequence[str] = (), kinds: Sequence[str] = (), most: int = 2_000) -> Iterator[Record]:
        """Yield active records of any world, the most recently written first."""
        selection = Selection(kinds=[*kinds], types=[*types], ids=[*self.among])
        for offset in range(0, most, _READ_AT_ONCE):
            found = self.view.ledger.selected(self.view.position, selection, limit=_READ_AT_ONCE, offset=offset)
            self.view.preload(record.id for record in found)
            yield from found
            if len(found) < _READ_AT_ONCE:
                return

    def summaries(self, kind: Kind, most: int, summarise: Callable[[Record], T]) -> Mapping[str, T]:
        """Return a summary of each active record of a kind, by id, the most recently written first.

        This is for checks that look at thousands of records to find a few: each is summarised once.
        """
        if self.among:
            return {record.id: summarise(record) for record in self.records(kinds=[kind])}
        return newest(self.view, kind, most, summarise)


Look = Callable[[Scope], Iterator[Finding]]
Remedy = Callable[[View, Finding, Verdict], list[Step]]


@dataclass(frozen=True, slots=True)
class Check:
    """A registered check: how it looks for findings, and the change that each of its own verdicts makes."""

    name: str
    look: Look
    remedies: Mapping[str, Remedy]
    waits: bool  # whether its findings count as waiting for someone


CHECKS: dict[str, Check] = {}


def check(*, waits: bool = True, **remedies: Remedy) -> Callable[[Look], Look]:
    """Register a check under its name, with the change that each of its own verdicts makes.

    A check yields its best findings first and lazily, since the queue reads only as many as it shows.
    """

    def register(look: Look) -> Look:
        CHECKS[look.__name__] = Check(look.__name__, look, remedies, waits)
        return look

    return register


def revision(id: str, action: str, **arguments: Any) -> Step:
    """Return the step that revises one record."""
    return Step("revise", {"revisions": [{"id": id, "action": action, **arguments}]})


def memory(**arguments: Any) -> Step:
    """Return the step that remembers one memory."""
    return Step("remember", {"memories": [arguments]})


def acting(action: str, place: int = 0) -> Remedy:
    """Return the remedy that takes an action of `revise` on the subject in that place."""

    def remedy(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
        return [revision(finding.subjects[place].id, action)]

    return remedy


def no_change(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    """Change nothing: the remedy of a verdict that is only remembered."""
    return []
