"""Questions that are often asked and badly answered. There are none unless the owner has turned the query log on."""

from collections.abc import Iterator

from erstwhile.model.errors import Refused
from erstwhile.model.proposals import Step
from erstwhile.model.writes import Verdict
from erstwhile.recall.view import View
from erstwhile.reflection.findings import Finding, Scope, check, memory
from erstwhile.store import queries

_OFTEN, _MOST = 3, 200


def _answer(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.text:
        raise Refused("Give the answer as `text`, in one self-contained sentence.")
    return [memory(text=verdict.text)]


def _ask(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    return [memory(text=verdict.text or finding.detail["query"], type="question")]


@check(waits=False, answer=_answer, ask=_ask)
def gaps(scope: Scope) -> Iterator[Finding]:
    for key, query, times in queries.often_missed(scope.view.ledger.connection, scope.view.now, _OFTEN, _MOST):
        yield Finding(
            [],
            f"This was searched for {times} times, and nothing matched well. Give the answer as `text`, "
            "or keep it as an open question with ask.",
            weight=0.4,
            detail={"query": query},
            state=key,
        )
