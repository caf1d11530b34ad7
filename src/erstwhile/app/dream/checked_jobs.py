"""The parts of jobs that need no language model. They suggest what a check of `reflect` makes plain or likely."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from erstwhile.app.dream.jobs import Context, Suggestion, job
from erstwhile.app.reflect.checks.housekeeping import MissedQuery
from erstwhile.app.reflect.findings import CHECKS, Finding, Scope
from erstwhile.app.reflect.queue import findings
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Verdict
from erstwhile.model.text.casing import differ_in_case, sentence_key
from erstwhile.recall.state.pairs import judgement_of
from erstwhile.recall.view import View

_MAX_FINDINGS = 500  # of each check
_CONFIDENT = 0.85  # a proposal asks for the owner's time, so it needs more than a finding does


@job("supersede")
def supersede(context: Context) -> Iterator[Suggestion]:
    """Suggest ending a claim that a later one likely outdates."""
    return _remedied(context, "successions", "end_first", _is_likely_update, is_guess=True)


def _is_likely_update(view: View, finding: Finding) -> bool:
    older, newer = finding.subjects
    judgement = judgement_of(view, older, newer)
    return judgement is not None and judgement.replaces >= _CONFIDENT and not older.pinned


@job("consolidate")
def consolidate(context: Context) -> Iterator[Suggestion]:
    """Suggest merging claims that likely say the same, and notes and entities that plainly are the same."""
    yield from _remedied(context, "duplicate_claims", "merge", _say_the_same, is_guess=True)
    yield from _remedied(context, "duplicate_notes", "merge", _have_one_text)
    yield from _remedied(context, "duplicate_entities", "merge", _have_one_name)


def _say_the_same(view: View, finding: Finding) -> bool:
    judgement = judgement_of(view, *finding.subjects)
    return judgement is not None and judgement.same >= _CONFIDENT


def _have_one_text(view: View, finding: Finding) -> bool:
    return len({sentence_key(note.text) for note in finding.subjects}) == 1


def _have_one_name(view: View, finding: Finding) -> bool:
    if differ_in_case(*(entity.title for entity in finding.subjects)):
        return False
    return len({re.sub(r"[\s.,'_-]", "", entity.title.casefold()) for entity in finding.subjects}) == 1


@job("forget")
def forget(context: Context) -> Iterator[Suggestion]:
    """Suggest archiving what has faded."""
    return _remedied(context, "faded", "archive")


@job("gaps")
def gaps(context: Context) -> Iterator[Suggestion]:
    """Remark on what is often asked and badly answered. Only someone who knows the answers can fill the gaps."""
    with context.view() as view:
        for finding in islice(findings(Scope(view), CHECKS["gaps"]), _MAX_FINDINGS):
            if isinstance(finding.details, MissedQuery):
                context.remarks.append(f"Often asked, and badly answered: {finding.details.query}")
    return iter(())


def _remedied(
    context: Context,
    name: str,
    verdict: str,
    is_wanted: Callable[[View, Finding], bool] = lambda view, finding: True,
    *,
    is_guess: bool = False,
) -> Iterator[Suggestion]:
    """Yield a check's remedy for each wanted finding.

    A record is in one suggestion at most, since taking one would make the others stale.
    """
    check = CHECKS[name]
    suggestions = []
    taken: set[str] = set()
    with context.view() as view:
        for finding in islice(findings(Scope(view), check), _MAX_FINDINGS):
            ids = {subject.id for subject in finding.subjects}
            if ids & taken or verdict in finding.without:
                continue
            if _share_a_project(finding) and is_wanted(view, finding):
                taken |= ids
                steps = check.remedies[verdict](view, finding, Verdict(id=name, verdict=verdict))
                project = finding.subjects[0].project
                suggestions.append(Suggestion(steps, _reason(finding), project=project, is_guess=is_guess))
    yield from suggestions


def _share_a_project(finding: Finding) -> bool:
    return len({subject.project for subject in finding.subjects}) == 1


def _reason(finding: Finding) -> str:
    """Return the first sentence of a finding's summary, with its subjects. The rest tells an agent how to answer."""
    cause = finding.summary.partition(". ")[0].removesuffix(".")
    quoted = [f'"{headline(subject.title or subject.text, 200)}"' for subject in finding.subjects]
    return f"{cause}: {' and '.join(quoted)}"
