"""`resolve`: turns each verdict into the steps of an ordinary change."""

from erstwhile.model.dates import DAY, day, parse_moment
from erstwhile.model.errors import Refused
from erstwhile.model.proposals import Step
from erstwhile.model.replies import Reply, filled
from erstwhile.model.writes import Resolve, Verdict
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.reflection.findings import Check, Finding
from erstwhile.reflection.queue import find_again, is_finding_id, verdicts_of
from erstwhile.writing.commit import Committed, Intent, each
from erstwhile.writing.draft import Draft
from erstwhile.writing.holding import as_given
from erstwhile.writing.submitting import Take, submit_steps

_DEFERRED = 14 * DAY


def resolve(space: Space, intent: Intent, request: Resolve) -> Committed[Reply]:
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
    memory = filled(
        check=check.name,
        subjects=subjects,
        state=finding.state,
        verdict=verdict.verdict,
        reason=verdict.reason,
        until=until,
    )
    return [*(remedy(view, finding, verdict) if remedy else ()), Step("settle", memory)]
