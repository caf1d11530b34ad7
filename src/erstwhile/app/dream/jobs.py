"""What a job is: a function from a context to suggestions. The worker decides what becomes of them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import get_args

from erstwhile.model.records import Author, Step
from erstwhile.recall.view import View
from erstwhile.system.settings.sections import DreamJob


class Spent(Exception):
    """A budget of the run is used up. A job lets it pass: the worker ends that job, and says why."""


class Unusable(Exception):
    """An answer that was cut off or is malformed. A job counts it as dropped, and marks nothing as read."""


@dataclass(slots=True)
class Model:
    """A language model, with the run's budget for it."""

    name: str  # recorded with what it suggests
    complete: Callable[[str], str]  # raises `Unusable`, or `Unavailable` where asking again is pointless
    most_calls: int
    most_chars: int
    calls: int = 0
    chars: int = 0
    unusable: int = 0  # of the calls' answers

    def ask(self, prompt: str) -> str:
        """Return the model's answer, or raise `Spent` if the budget doesn't allow the question."""
        if self.calls >= self.most_calls:
            raise Spent("the budget of calls is spent")
        if self.chars + len(prompt) > self.most_chars:
            raise Spent("the budget of input is spent")
        self.calls += 1
        self.chars += len(prompt)
        return self.complete(prompt)


@dataclass(frozen=True, slots=True)
class Suggestion:
    """One proposal, or one change. A step that the owner rejected before is left out, so give each item its own."""

    steps: Sequence[Step]  # may be empty
    reason: str
    # `settle` steps that record what was read or judged. They are taken in any mode, together with the suggestion.
    done: Sequence[Step] = ()
    project: str = field(kw_only=True)  # that of what it was made from
    is_guess: bool = field(default=False, kw_only=True)  # the pair judge's, which even a direct job only proposes


@dataclass(frozen=True, slots=True)
class Context:
    """What a job works with."""

    # As of the replay's date, if any. Close a view before asking the model, and before yielding.
    view: Callable[[], AbstractContextManager[View]]
    model: Model | None
    dropped: Counter[str] = field(default_factory=Counter)  # by cause, in the job's own words
    remarks: list[str] = field(default_factory=list)  # lines for the report, which may hold remembered text


Work = Callable[[Context], Iterator[Suggestion]]


@dataclass(frozen=True, slots=True)
class Part:
    """One registered function of a job."""

    work: Work
    needs_model: bool


JOBS: dict[str, list[Part]] = {name: [] for name in get_args(DreamJob)}


def job(name: str, *, needs_model: bool = False) -> Callable[[Work], Work]:
    """Register a part of a job. Those that need no model run first, and the others only with one.

    In a shadow run nothing that a part yields is stored, so it must not count on that to get on.
    """

    def register(work: Work) -> Work:
        JOBS[name].append(Part(work, needs_model))
        JOBS[name].sort(key=lambda part: part.needs_model)
        return work

    return register


def author(job: str) -> Author:
    """Return the author of a job's proposals and changes."""
    return Author(f"dream/{job}", "dream", "agent")
