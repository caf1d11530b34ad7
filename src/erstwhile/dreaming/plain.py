"""The jobs' parts that need no model. They suggest only what a check makes plain."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from erstwhile.dreaming.jobs import Context, Suggestion, job
from erstwhile.model.casing import differ_in_case, sentence_key
from erstwhile.model.replies import headline
from erstwhile.model.writes import Verdict
from erstwhile.recall.contrast import CLOSE, CONFLICTS, contrast, is_rewording
from erstwhile.reflection.findings import CHECKS, Finding, Scope
from erstwhile.reflection.queue import findings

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
