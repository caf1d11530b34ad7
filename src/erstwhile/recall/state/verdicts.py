"""The memory of verdicts on findings. One holds until a subject's wording or status moves, as a proposal does."""

from collections.abc import Sequence

from erstwhile.model.identity import digest
from erstwhile.model.records import Mark
from erstwhile.model.replies import Reply
from erstwhile.model.time.dates import parse_moment
from erstwhile.recall.view import View, per_position, per_view

FINDING = "finding"


def pin(view: View, id: str) -> str:
    record = view.find(id)
    return f"{record.citation} {record.status}" if record else "gone"


def pins(view: View, ids: Sequence[str]) -> str:
    return digest(*sorted(pin(view, id) for id in ids))


def key(check: str, ids: Sequence[str], state: str = "") -> str:
    """Findings without subjects are told apart by their state."""
    return digest(check, *(sorted(ids) or [state]))


def mark_on(view: View, check: str, ids: Sequence[str], state: str = "") -> Mark | None:
    return next(reversed(view.ledger.rows(Mark, view.position, kind=FINDING, name=key(check, ids, state))), None)


def verdict_on(view: View, check: str, ids: Sequence[str], state: str) -> Reply | None:
    mark = mark_on(view, check, ids, state)
    if mark is None or (mark.value["pins"], mark.value.get("state", "")) != (pins(view, ids), state):
        return None
    if "until" in mark.value and parse_moment(mark.value["until"]).earliest <= view.now:
        return None
    return {name: mark.value[name] for name in ("verdict", "by", "reason", "until") if name in mark.value}


def both_hold(view: View, one: str, other: str) -> bool:
    """Whether the owner dismissed the finding that one outdates the other, and neither has changed since."""
    pinned = _dismissed_pairs(view).get(frozenset((one, other)), [])
    return bool(pinned) and pins(view, [one, other]) in pinned


@per_view
@per_position
def _dismissed_pairs(view: View) -> dict[frozenset[str], list[str]]:
    found: dict[frozenset[str], list[str]] = {}
    for mark in view.ledger.rows(Mark, view.position, kind=FINDING, authority="owner"):
        if mark.value.get("verdict") == "dismiss" and mark.value.get("check") in ("successions", "contradictions"):
            found.setdefault(frozenset(mark.value["subjects"]), []).append(mark.value["pins"])
    return found


def proposal_key(view: View, check: str, ids: Sequence[str], state: str) -> str:
    return digest(FINDING, key(check, ids), pins(view, ids), state)


def proposal_on(view: View, check: str, ids: Sequence[str], state: str) -> Reply | None:
    """A verdict that waits for the owner, or that they rejected."""
    for one in view.tables.proposals.with_key(proposal_key(view, check, ids, state)):
        if one.state == "rejected" or one.is_waiting(view.now):
            return {"proposal": one.id, "state": one.state, "by": one.actor}
    return None
