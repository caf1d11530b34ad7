"""What a job is: a function from a context to suggestions. The runner decides what becomes of them.

The jobs' parts that need no model. They suggest only what a check makes plain.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import islice
from typing import get_args

from erstwhile.app.reflect.findings import CHECKS, Finding, Scope
from erstwhile.app.reflect.queue import findings
from erstwhile.model.records import Step
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Verdict
from erstwhile.model.text.casing import differ_in_case, sentence_key
from erstwhile.recall.state.wording import CLOSE, CONFLICTS, contrast, is_rewording
from erstwhile.recall.view import View
from erstwhile.system.settings.sections import DreamJob


class Spent(Exception):
    """A budget of the run is used up. A job lets it pass: the runner ends that job, and says why."""


class Unusable(Exception):
    """An answer that was cut off or is malformed. A job counts it as dropped, and marks nothing as read."""


@dataclass(slots=True)
class Model:
    name: str  # recorded with what it suggests
    complete: Callable[[str], str]  # raises `Unusable`, or `Unavailable` where asking again is pointless
    most_calls: int
    most_chars: int
    calls: int = 0
    chars: int = 0
    unusable: int = 0  # of the calls' answers

    def ask(self, prompt: str) -> str:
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


@dataclass(frozen=True, slots=True)
class Context:
    # As of the replay's date, if any. Close a view before asking the model, and before yielding.
    view: Callable[[], AbstractContextManager[View]]
    model: Model | None
    dropped: Counter[str] = field(default_factory=Counter)  # by cause, in the job's own words
    remarks: list[str] = field(default_factory=list)  # lines for the report, which may hold remembered text


Work = Callable[[Context], Iterator[Suggestion]]


@dataclass(frozen=True, slots=True)
class Part:
    work: Work
    needs_model: bool


JOBS: dict[str, list[Part]] = {name: [] for name in get_args(DreamJob)}


def job(name: str, *, needs_model: bool = False) -> Callable[[Work], Work]:
    """Registers a part of a job. Those that need no model run first, and the others only with one.

    In a shadow run nothing that a part yields is stored, so it must not count on that to get on.
    """

    def register(work: Work) -> Work:
        JOBS[name].append(Part(work, needs_model))
        JOBS[name].sort(key=lambda part: part.needs_model)
        return work

    return register


_LOOKED_AT = 500  # of each check's findings
_CHANGED = re.compile(r"\b((?<=no )longer|any ?more|now|these days)\b", re.IGNORECASE)


@job("supersede")
def supersede(context: Context) -> Iterator[Suggestion]:
    return _remedied(context, "successions", "end_first", _tells_of_a_change)


def _tells_of_a_change(finding: Finding) -> bool:
    """The later one says that things have changed, and without those words it would contradict the earlier."""
    older, newer = finding.subjects
    bare, cues = _CHANGED.subn("", newer.text)
    conflicts = contrast(older.text, " ".join(bare.split()), CLOSE) in CONFLICTS
    return bool(cues) and conflicts and not older.pinned


@job("consolidate")
def consolidate(context: Context) -> Iterator[Suggestion]:
    yield from _remedied(context, "duplicate_claims", "merge", _have_one_wording)
    yield from _remedied(context, "duplicate_notes", "merge", _have_one_text)
    yield from _remedied(context, "duplicate_entities", "merge", _have_one_name)


def _have_one_wording(finding: Finding) -> bool:
    """One word may be all that tells two facts apart, and only a reader knows a synonym from another thing."""
    return is_rewording(*(claim.text for claim in finding.subjects))


def _have_one_text(finding: Finding) -> bool:
    return len({sentence_key(note.text) for note in finding.subjects}) == 1


def _have_one_name(finding: Finding) -> bool:
    if differ_in_case(*(entity.title for entity in finding.subjects)):
        return False
    return len({re.sub(r"[\s.,'_-]", "", entity.title.casefold()) for entity in finding.subjects}) == 1


@job("forget")
def forget(context: Context) -> Iterator[Suggestion]:
    return _remedied(context, "faded", "archive")


@job("gaps")
def gaps(context: Context) -> Iterator[Suggestion]:
    """Only someone who knows the answers can fill them."""
    with context.view() as view:
        found = islice(findings(Scope(view), CHECKS["gaps"]), _LOOKED_AT)
        context.remarks.extend(f"Often asked, and badly answered: {finding.detail['query']}" for finding in found)
    return iter(())


def _remedied(
    context: Context, name: str, verdict: str, is_plain: Callable[[Finding], bool] = lambda _: True
) -> Iterator[Suggestion]:
    """A record is in one suggestion at most, since taking one would make the others stale."""
    check, suggestions, taken = CHECKS[name], [], set[str]()
    with context.view() as view:
        for finding in islice(findings(Scope(view), check), _LOOKED_AT):
            ids = {subject.id for subject in finding.subjects}
            if (
                ids.isdisjoint(taken)
                and verdict not in finding.without
                and _share_a_project(finding)
                and is_plain(finding)
            ):
                taken |= ids
                steps = check.remedies[verdict](view, finding, Verdict(id=name, verdict=verdict))
                suggestions.append(Suggestion(steps, _told(finding), project=finding.subjects[0].project))
    yield from suggestions


def _share_a_project(finding: Finding) -> bool:
    return len({subject.project for subject in finding.subjects}) == 1


def _told(finding: Finding) -> str:
    """After its first sentence, a summary tells an agent how to answer."""
    cause = finding.summary.partition(". ")[0].removesuffix(".")
    return f"{cause}: " + " and ".join(f'"{headline(one.title or one.text, 200)}"' for one in finding.subjects)
