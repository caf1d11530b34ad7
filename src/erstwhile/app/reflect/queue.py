"""`reflect`: the findings of all checks that nobody has settled, ranked and paged.

`resolve`: turns each verdict into the steps of an ordinary change.
"""

from collections.abc import Iterator
from itertools import islice

from erstwhile.app.reflect import checks  # noqa: F401 - they register themselves
from erstwhile.app.reflect.findings import CHECKS, Check, Finding, Scope
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import digest
from erstwhile.model.records import GLOBAL, Step, parse_citation
from erstwhile.model.replies import REFERENCE, Reply, headline, without_empty
from erstwhile.model.requests.reads import Reflect
from erstwhile.model.requests.writes import Resolve, Verdict
from erstwhile.model.time.dates import DAY, day, parse_moment
from erstwhile.recall.budget import fit
from erstwhile.recall.filters import misnamed, projects_meant
from erstwhile.recall.hits import record_hit
from erstwhile.recall.space import Space
from erstwhile.recall.state.trust import pending
from erstwhile.recall.state.verdicts import pins, proposal_on, verdict_on
from erstwhile.recall.view import View
from erstwhile.writing.commit import ChangeContext, Committed, each
from erstwhile.writing.draft import Draft
from erstwhile.writing.policy import as_given
from erstwhile.writing.submit import Take, submit_steps

ALWAYS_ALLOWED = ("dismiss", "defer")
_COUNTED = 20  # of each check, whatever the page
# Each further finding of one check counts for less, so that no check fills the page.
_FURTHER = 0.9


def reflect(view: View, request: Reflect) -> Reply:
    scope = Scope(view, projects=projects_meant(view, request.projects))
    warning = misnamed(view, project=request.projects)
    most = max(request.offset + request.limit + 1, _COUNTED)
    found = {
        c.name: list(islice(findings(scope, c, are_settled=request.settled), most)) for c in _chosen(request.checks)
    }
    ranked = sorted(
        ((CHECKS[name], finding, place) for name, some in found.items() for place, finding in enumerate(some)),
        key=lambda item: (
            not item[0].waits,
            -min(one.weight for one in found[item[0].name][: item[2] + 1]) * _FURTHER ** item[2],
        ),
    )[request.offset :]
    shown = [_shown(view, check, finding) for check, finding, _ in ranked[: request.limit]]
    counts = {name: len(some) if len(some) < most else f"{most}+" for name, some in found.items() if some}

    def page(count: int) -> Reply:
        more = count < len(ranked) and request.offset + count
        return {"findings": shown[:count]} | without_empty(
            counts=counts, next_offset=more, warning=warning, notice=count > 0 and REFERENCE
        )

    return fit(page, len(shown), request.max_chars)


def findings(scope: Scope, check: Check, *, are_settled: bool = False) -> Iterator[Finding]:
    """Without those that a waiting proposal already deals with."""
    view = scope.view
    for finding in check.look(scope):
        ids = [subject.id for subject in finding.subjects]
        applies = not scope.projects or all(one.project in (*scope.projects, GLOBAL) for one in finding.subjects)
        if not applies or (_earlier(view, check, finding) is not None) != are_settled:
            continue
        if are_settled or not any(id in pending(view) for id in ids):
            yield finding


def _earlier(view: View, check: Check, finding: Finding) -> Reply | None:
    about = (check.name, [subject.id for subject in finding.subjects], finding.state)
    return verdict_on(view, *about) or proposal_on(view, *about)


def verdicts_of(check: Check, finding: Finding) -> list[str]:
    return [*(name for name in check.remedies if name not in finding.without), *ALWAYS_ALLOWED]


def _chosen(names: list[str]) -> list[Check]:
    if unknown := [name for name in names if name not in CHECKS]:
        raise Refused(f'There is no check "{headline(unknown[0])}". The checks are {", ".join(CHECKS)}.')
    return [CHECKS[name] for name in dict.fromkeys(names)] or list(CHECKS.values())


def _shown(view: View, check: Check, finding: Finding) -> Reply:
    earlier = _earlier(view, check, finding)
    # What became a proposal is the owner's to decide, or to reconsider.
    verdicts = ["reopen"] * ("proposal" not in earlier) if earlier else verdicts_of(check, finding)
    return {
        "id": finding_id(view, check, finding),
        "check": check.name,
        "summary": finding.summary,
        "subjects": [record_hit(view, subject) for subject in finding.subjects],
        **finding.detail,
    } | without_empty(verdicts=verdicts, settled=earlier)


def finding_id(view: View, check: Check, finding: Finding) -> str:
    """It says what it is about and how that stood, so the queue need not be stored, and reading it writes nothing."""
    ids = [subject.id for subject in finding.subjects]
    return ":".join([check.name, *ids, digest(pins(view, ids), finding.state)[:6]])


def is_finding_id(id: str) -> bool:
    return ":" in id and not parse_citation(id)


def find_again(view: View, id: str) -> tuple[Check, Finding]:
    name, *ids, _ = id.split(":")
    if name not in CHECKS or not all(map(parse_citation, ids)):
        raise NotFound(f'No finding has the id "{headline(id)}". Give one just as `reflect` did.')
    check = CHECKS[name]
    for finding in check.look(Scope(view, among=ids)):
        if finding_id(view, check, finding) == id:
            return check, finding
    raise Refused(
        f"The finding {headline(id, 100)} is stale: what it is about has changed since. Call `reflect` again."
    )


_DEFERRED = 14 * DAY


def resolve(space: Space, intent: ChangeContext, request: Resolve) -> Committed[Reply]:
    def plan(draft: Draft, take: Take) -> Reply:
        def judge(item: Verdict, _: str) -> Reply:
            if is_finding_id(item.id):
                # As it stood before this call: one verdict must not make the next one, on the same page, stale.
                steps = steps_for(draft.view, *find_again(draft.before, item.id), item)
            else:
                steps = [Step("resolve", {"verdicts": [as_given(item)]})]
            return {"id": item.id, "verdict": item.verdict} | take(steps)

        return {"verdicts": each("verdicts", request.verdicts, Verdict, judge)}

    return submit_steps(space, intent, plan)


def steps_for(view: View, check: Check, finding: Finding, verdict: Verdict) -> list[Step]:
    """The verdict's change, then the memory of the verdict."""
    if verdict.verdict not in (*verdicts_of(check, finding), "reopen"):
        raise Refused(f"This finding takes one of: {', '.join(verdicts_of(check, finding))}.")
    until = verdict.until or day(view.now + _DEFERRED) if verdict.verdict == "defer" else ""
    if (verdict.until and not until) or (until and parse_moment(until).earliest <= view.now):
        raise Refused("`until` goes with the verdict defer, and lies in the future.")
    remedy = check.remedies.get(verdict.verdict)
    subjects = [subject.citation for subject in finding.subjects]
    memory = without_empty(
        check=check.name,
        subjects=subjects,
        state=finding.state,
        verdict=verdict.verdict,
        reason=verdict.reason,
        until=until,
    )
    return [*(remedy(view, finding, verdict) if remedy else ()), Step("settle", memory)]
