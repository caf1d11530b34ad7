"""The parts of jobs that need no model. They suggest only what a check of `reflect` makes plain."""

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
from erstwhile.recall.state.wording import CLOSE, CONFLICTS, contrast, is_rewording

_MAX_FINDINGS = 500  # of each check
_CUE_OF_CHANGE = re.compile(r"\b((?<=no )longer|any ?more|now|these days)\b", re.IGNORECASE)


@job("supersede")
def supersede(context: Context) -> Iterator[Suggestion]:
    """Suggest ending a claim that a later one plainly outdates."""
    return _remedied(context, "successions", "end_first", _tells_of_a_change)


def _tells_of_a_change(finding: Finding) -> bool:
    """Tell whether the later claim says that things have changed, and would otherwise contradict the earlier."""
    older, newer = finding.subjects
    bare, cue_count = _CUE_OF_CHANGE.subn("", newer.text)
    conflicts = contrast(older.text, " ".join(bare.split()), CLOSE) in CONFLICTS
    return cue_count > 0 and conflicts and not older.pinned


@job("consolidate")
def consolidate(context: Context) -> Iterator[Suggestion]:
    """Suggest merging claims, notes and entities that are plainly the same."""
    yield from _remedied(context, "duplicate_claims", "merge", _have_one_wording)
    yield from _remedied(context, "duplicate_notes", "merge", _have_one_text)
    yield from _remedied(context, "duplicate_entities", "merge", _have_one_name)


def _have_one_wording(finding: Finding) -> bool:
    """Tell whether two claims are the same sentence.

    One word may be all that tells two facts apart, and only a reader knows a synonym from another thing.
    """
    return is_rewording(*(claim.text for claim in finding.subjects))


def _have_one_text(finding: Finding) -> bool:
    return len({sentence_key(note.text) for note in finding.subjects}) == 1


def _have_one_name(finding: Finding) -> bool:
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
    context: Context, name: str, verdict: str, is_plain: Callable[[Finding], bool] = lambda _: True
) -> Iterator[Suggestion]:
    """Yield a check's remedy for each plain finding.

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
            if _share_a_project(finding) and is_plain(finding):
                taken |= ids
                steps = check.remedies[verdict](view, finding, Verdict(id=name, verdict=verdict))
                suggestions.append(Suggestion(steps, _reason(finding), project=finding.subjects[0].project))
    yield from suggestions


def _share_a_project(finding: Finding) -> bool:
    return len({subject.project for subject in finding.subjects}) == 1


def _reason(finding: Finding) -> str:
    """Return the first sentence of a finding's summary, with its subjects. The rest tells an agent how to answer."""
    cause = finding.summary.partition(". ")[0].removesuffix(".")
    quoted = [f'"{headline(subject.title or subject.text, 200)}"' for subject in finding.subjects]
    return f"{cause}: {' and '.join(quoted)}"
