"""`reflect` lists the findings that nobody has settled, and `resolve` turns verdicts into an ordinary change."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from erstwhile.app.reflect import checks  # noqa: F401 - they register themselves
from erstwhile.app.reflect.findings import CHECKS, Check, Finding, Scope
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import digest
from erstwhile.model.records import GLOBAL, Step, parse_citation
from erstwhile.model.replies import ALWAYS_SHOWN, INLINE, REFERENCE, Reply, ReplyRecord, headline, without_empty
from erstwhile.model.requests.reads import Reflect
from erstwhile.model.requests.writes import Resolve, Verdict
from erstwhile.model.time.dates import DAY, day, parse_moment
from erstwhile.recall.budget import fit_reply
from erstwhile.recall.caller_code import CallerCode
from erstwhile.recall.filters import misnamed, projects_meant
from erstwhile.recall.hits import RecordHit
from erstwhile.recall.space import Space
from erstwhile.recall.state.trust import pending
from erstwhile.recall.state.verdicts import pins, proposal_on, verdict_on
from erstwhile.recall.view import View
from erstwhile.writing.commit import ChangeContext, Committed, plan_each
from erstwhile.writing.draft import Draft
from erstwhile.writing.policy import as_given
from erstwhile.writing.replies import VerdictGiven, WriteReply
from erstwhile.writing.submit import Take, hold_steps, submit_steps

ALWAYS_ALLOWED = ("dismiss", "defer")

_COUNTED = 20  # of each check, whatever the page
# Each further finding of one check counts for less, so that no check fills the page.
_FURTHER = 0.9
_DEFERRED = 14 * DAY


@dataclass(frozen=True, slots=True, kw_only=True)
class FindingHit(ReplyRecord):
    """A finding as `reflect` shows it."""

    id: str
    check: str
    summary: str
    subjects: list[RecordHit] = field(metadata=ALWAYS_SHOWN)
    details: ReplyRecord | None = field(metadata=INLINE)
    verdicts: list[str]
    settled: Reply | None  # the verdict that it was given, or the proposal that this became


@dataclass(frozen=True, slots=True, kw_only=True)
class ReflectResult(ReplyRecord):
    """The reply of `reflect`."""

    findings: list[FindingHit] = field(metadata=ALWAYS_SHOWN)
    counts: dict[str, int | str]  # by check, such as 3 or "20+"
    next_offset: int | None
    warning: str
    notice: str
    truncated: bool = False


def reflect(view: View, request: Reflect) -> ReflectResult:
    """Return one page of the findings of the checks that a request names, the most pressing first."""
    scope = Scope(view, projects=projects_meant(view, request.projects))
    warning = misnamed(view, project=request.projects)
    most = max(request.offset + request.limit + 1, _COUNTED)
    by_check = {}
    counts: dict[str, int | str] = {}
    for check in _chosen(request.checks):
        found = list(islice(findings(scope, check, are_settled=request.settled), most))
        if found:
            by_check[check.name] = found
            counts[check.name] = len(found) if len(found) < most else f"{most}+"
    ranked = _ranked(by_check)[request.offset :]
    hits = [finding_hit(view, check, finding) for check, finding in ranked[: request.limit]]

    def page(count: int) -> ReflectResult:
        return ReflectResult(
            findings=hits[:count],
            counts=counts,
            next_offset=request.offset + count if count < len(ranked) else None,
            warning=warning,
            notice=REFERENCE if count else "",
        )

    return fit_reply(page, len(hits), request.max_chars)


def findings(scope: Scope, check: Check, *, are_settled: bool = False) -> Iterator[Finding]:
    """Yield a check's settled findings, or its open ones without those that a waiting proposal deals with."""
    view = scope.view
    projects = {*scope.projects, GLOBAL}
    for finding in check.look(scope):
        if scope.projects and any(subject.project not in projects for subject in finding.subjects):
            continue
        if _is_settled(view, check, finding) != are_settled:
            continue
        if are_settled or not any(id in pending(view) for id in finding.subject_ids):
            yield finding


def resolve(
    space: Space, context: ChangeContext, request: Resolve, code: CallerCode | None = None
) -> Committed[WriteReply]:
    """Commit, or propose, a call's verdicts on findings and on changes."""

    def plan(draft: Draft, take: Take) -> list[VerdictGiven]:
        draft.before.code = code

        def judge(item: Verdict, _: str) -> VerdictGiven:
            if is_finding_id(item.id):
                # As it stood before this call: one verdict must not make the next one, on the same page, stale.
                check, finding = find_again(draft.before, item.id)
                steps = steps_for(draft.view, check, finding, item)
                is_agents_remedy = draft.author.authority == "agent" and item.verdict in check.remedies
                taken = hold_steps(draft, steps) if is_agents_remedy and finding.needs_owner else take(steps)
            else:
                taken = take([Step("resolve", {"verdicts": [as_given(item)]})])
            return VerdictGiven(item.id, item.verdict, taken.outcome, taken.created)

        return plan_each("verdicts", request.verdicts, Verdict, judge)

    return submit_steps(space, context, plan)


def verdicts_of(check: Check, finding: Finding) -> list[str]:
    """Return the verdicts that an open finding can be given."""
    own = [name for name in check.remedies if name not in finding.without]
    return [*own, *ALWAYS_ALLOWED]


def finding_id(view: View, check: Check, finding: Finding) -> str:
    """Return an id that says what a finding is about and how that stood.

    So the queue need not be stored, and reading it writes nothing.
    """
    fingerprint = digest(pins(view, finding.subject_ids), finding.state)[:6]
    return ":".join([check.name, *finding.subject_ids, fingerprint])


def is_finding_id(id: str) -> bool:
    return ":" in id and not parse_citation(id)


def find_again(view: View, id: str) -> tuple[Check, Finding]:
    """Return the finding that has this id, or refuse if what it is about has changed."""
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


def steps_for(view: View, check: Check, finding: Finding, verdict: Verdict) -> list[Step]:
    """Return the steps of a verdict's remedy, then the step that remembers the verdict."""
    allowed = verdicts_of(check, finding)
    if verdict.verdict not in (*allowed, "reopen"):
        raise Refused(f"This finding takes one of: {', '.join(allowed)}.")
    settlement = without_empty(
        check=check.name,
        subjects=[subject.citation for subject in finding.subjects],
        state=finding.state,
        verdict=verdict.verdict,
        reason=verdict.reason,
        until=_deferred_until(view, verdict),
    )
    remedy = check.remedies.get(verdict.verdict)
    steps = remedy(view, finding, verdict) if remedy else []
    return [*steps, Step("settle", settlement)]


def _chosen(names: list[str]) -> list[Check]:
    for name in names:
        if name not in CHECKS:
            raise Refused(f'There is no check "{headline(name)}". The checks are {", ".join(CHECKS)}.')
    return [CHECKS[name] for name in dict.fromkeys(names or CHECKS)]


def _ranked(by_check: dict[str, list[Finding]]) -> list[tuple[Check, Finding]]:
    """Merge the checks' findings: those that wait for someone first, then by weight. Each check keeps its order."""
    scored = []
    for name, found in by_check.items():
        weight = found[0].weight
        for place, finding in enumerate(found):
            weight = min(weight, finding.weight)
            scored.append((CHECKS[name], finding, weight * _FURTHER**place))
    scored.sort(key=lambda item: (not item[0].waits, -item[2]))
    return [(check, finding) for check, finding, _ in scored]


def _is_settled(view: View, check: Check, finding: Finding) -> bool:
    about = (check.name, finding.subject_ids, finding.state)
    return bool(verdict_on(view, *about) or proposal_on(view, *about))


def finding_hit(view: View, check: Check, finding: Finding) -> FindingHit:
    """Return a finding as `reflect` shows it."""
    about = (check.name, finding.subject_ids, finding.state)
    verdict = verdict_on(view, *about)
    proposal = proposal_on(view, *about)
    if verdict:
        verdicts = ["reopen"]
    elif proposal:
        verdicts = []  # it is the owner's to decide, or to reconsider
    else:
        verdicts = verdicts_of(check, finding)
    return FindingHit(
        id=finding_id(view, check, finding),
        check=check.name,
        summary=finding.summary,
        subjects=[RecordHit.of(view, subject) for subject in finding.subjects],
        details=finding.details,
        verdicts=verdicts,
        settled=verdict or proposal,
    )


def _deferred_until(view: View, verdict: Verdict) -> str:
    """Return the date until which a verdict defers its finding, or "" for any other verdict."""
    is_deferral = verdict.verdict == "defer"
    if not verdict.until:
        return day(view.now + _DEFERRED) if is_deferral else ""
    if not is_deferral:
        raise Refused("`until` goes with the verdict defer.")
    if parse_moment(verdict.until).earliest <= view.now:
        raise Refused("`until` must lie in the future. Leave it out to defer for two weeks.")
    return verdict.until
