"""Checks for old records that nobody asks for, and for questions that are often asked and badly answered."""

from collections.abc import Iterator
from dataclasses import dataclass

from erstwhile.app.reflect.findings import Finding, Scope, acting, check, memory, no_change
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, Step
from erstwhile.model.replies import ReplyRecord
from erstwhile.model.requests.writes import Verdict
from erstwhile.model.time.dates import DAY
from erstwhile.recall.standing import is_rule
from erstwhile.recall.state import merges
from erstwhile.recall.state.labels import strength
from erstwhile.recall.state.status import status_of
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.state.vocabulary import is_open
from erstwhile.recall.view import View

_IDLE_DAYS = 90
_FADED = 0.2
# The owner's rules are followed without being looked up, and the hooks that tell them count no retrieval.
_RULE_TYPES = ("decision", "preference", "lesson")
_MOST_IDLE = 1_000
_IDLE_AT_ONCE = 50

_OFTEN = 3
_MOST_GAPS = 200


@dataclass(frozen=True, slots=True)
class MissedQuery(ReplyRecord):
    """The details of `gaps`."""

    query: str


@check(waits=False, archive=acting("archive"), keep=no_change)
def faded(scope: Scope) -> Iterator[Finding]:
    """Find old records that nobody asks for. Archiving one takes it out of searches, and `restore` brings it back."""
    view = scope.view
    before = view.now - _IDLE_DAYS * DAY
    ids = view.tables.housekeeping.idle_ids(view.position, before, [*scope.among], _MOST_IDLE)
    for place, id in enumerate(ids):
        if place % _IDLE_AT_ONCE == 0:
            view.preload(ids[place : place + _IDLE_AT_ONCE])
        record = view.record(id)
        why = _why_idle(view, record, before)
        if why:
            yield Finding([record], f"{why} Archive it, or keep it.", weight=0.2)


def _why_idle(view: View, record: Record, before: int) -> str:
    """Return why a record counts as faded, or "" if it doesn't."""
    used = view.tables.usage.last_use(merges.ids(view, record.id))
    if used and (used > before or strength(view, record) >= _FADED):
        return ""
    if _is_spared(view, record, before):
        return ""
    if used:
        return f"It has faded, and was not retrieved in the last {_IDLE_DAYS} days."
    return f"It is over {_IDLE_DAYS} days old, and was never retrieved."


def _is_spared(view: View, record: Record, before: int) -> bool:
    """Tell whether an unused record stays all the same. What no longer holds is out of the way already."""
    if record.type in _RULE_TYPES and is_owners(view, record.id):
        return True
    if is_rule(view, record):
        return True
    if any(assertion.said_at > before for assertion in merges.assertions_of(view, record.id)):
        return True
    for absorbed in merges.group(view, record.id)[1:]:
        if is_important(absorbed) or view.links_to(absorbed.id, "premise"):
            return True
    return status_of(view, record) != "current" or is_open(view, record)


def is_important(record: Record) -> bool:
    return record.pinned or (record.importance or 0) > 0.5


def _answer(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.text:
        raise Refused("Give the answer as `text`, in one self-contained sentence.")
    return [memory(text=verdict.text)]


def _ask(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    assert isinstance(finding.details, MissedQuery)
    return [memory(text=verdict.text or finding.details.query, type="question")]


@check(waits=False, answer=_answer, ask=_ask)
def gaps(scope: Scope) -> Iterator[Finding]:
    """Find questions that are often asked and badly answered. There are none unless the query log is on."""
    for key, query, times in scope.view.tables.usage.often_missed(scope.view.now, _OFTEN, _MOST_GAPS):
        yield Finding(
            [],
            f"This was searched for {times} times, and nothing matched well. Give the answer as `text`, "
            "or keep it as an open question with ask.",
            weight=0.4,
            details=MissedQuery(query),
            state=key,
        )
