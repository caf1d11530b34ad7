"""The jobs' parts that need no model. They suggest only what a check makes plain."""

from collections.abc import Callable, Iterator
from itertools import islice

from erstwhile.dreaming.jobs import Context, Suggestion, job
from erstwhile.model.replies import headline
from erstwhile.model.writes import Verdict
from erstwhile.recall.view import View
from erstwhile.reflection.findings import CHECKS, Finding, Scope
from erstwhile.reflection.queue import findings

_LOOKED_AT = 500  # of each check's findings


@job("forget")
def forget(context: Context) -> Iterator[Suggestion]:
    return _remedied(context, "faded", lambda *_: "archive")


def _remedied(context: Context, name: str, verdict_on: Callable[[View, Finding], str]) -> Iterator[Suggestion]:
    """A record is in one suggestion at most, since taking one would make the others stale."""
    check, suggestions, taken = CHECKS[name], [], set[str]()
    with context.view() as view:
        for finding in islice(findings(Scope(view), check), _LOOKED_AT):
            ids = {subject.id for subject in finding.subjects}
            if ids.isdisjoint(taken) and (verdict := verdict_on(view, finding)):
                taken |= ids
                steps = check.remedies[verdict](view, finding, Verdict(id=name, verdict=verdict))
                suggestions.append(Suggestion(steps, _told(finding)))
    yield from suggestions


def _told(finding: Finding) -> str:
    return " ".join([finding.summary, *(f'"{headline(one.title or one.text, 200)}"' for one in finding.subjects)])
