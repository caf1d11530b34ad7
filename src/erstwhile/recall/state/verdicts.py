"""Verdicts on findings. Each holds until a subject's wording or status changes, as a proposal does."""

from collections.abc import Sequence

from erstwhile.model.identity import digest
from erstwhile.model.records import Mark
from erstwhile.model.replies import Reply
from erstwhile.model.time.dates import parse_moment
from erstwhile.recall.view import View, per_position, per_view

FINDING = "finding"


def pin(view: View, id: str) -> str:
    """Return a record's revision and status, which a verdict depends on."""
    record = view.find(id)
    return f"{record.citation} {record.status}" if record else "gone"


def pins(view: View, ids: Sequence[str]) -> str:
    """Return one digest of the pins of several records."""
    return digest(*sorted(pin(view, id) for id in ids))


def key(check: str, ids: Sequence[str], state: str = "") -> str:
    """Return the name of a finding's mark. Findings without subjects are told apart by their state."""
    return digest(check, *(sorted(ids) or [state]))


def mark_on(view: View, check: str, ids: Sequence[str], state: str = "") -> Mark | None:
    """Return the latest mark on a finding, whether or not its verdict still holds."""
    marks = view.ledger.rows(Mark, view.position, kind=FINDING, name=key(check, ids, state))
    return marks[-1] if marks else None


def verdict_on(view: View, check: str, ids: Sequence[str], state: str) -> Reply | None:
    """Return the verdict on a finding as it was stored, if it still holds."""
    mark = mark_on(view, check, ids, state)
    if mark is None or mark.value["pins"] != pins(view, ids) or mark.value.get("state", "") != state:
        return None
    if "until" in mark.value and parse_moment(mark.value["until"]).earliest <= view.now:
        return None
    return {name: mark.value[name] for name in ("verdict", "by", "reason", "until") if name in mark.value}


def both_hold(view: View, one: str, other: str) -> bool:
    """Tell whether anyone dismissed the finding that one outdates the other, and neither has changed since."""
    pinned = _dismissed_pairs(view).get(frozenset((one, other)), [])
    return bool(pinned) and pins(view, [one, other]) in pinned


@per_view
@per_position
def _dismissed_pairs(view: View) -> dict[frozenset[str], list[str]]:
    """Return the pins with which each pair of claims was dismissed."""
    found: dict[frozenset[str], list[str]] = {}
    for mark in view.ledger.rows(Mark, view.position, kind=FINDING):
        if mark.value.get("verdict") == "dismiss" and mark.value.get("check") in ("successions", "contradictions"):
            found.setdefault(frozenset(mark.value["subjects"]), []).append(mark.value["pins"])
    return found


def proposal_key(view: View, check: str, ids: Sequence[str], state: str) -> str:
    """Return the key under which a proposed verdict on this finding is filed."""
    return digest(FINDING, key(check, ids), pins(view, ids), state)


def proposal_on(view: View, check: str, ids: Sequence[str], state: str) -> Reply | None:
    """Return a verdict on a finding that waits for the owner, or that they rejected."""
    for proposal in view.tables.proposals.with_key(proposal_key(view, check, ids, state)):
        if proposal.state == "rejected" or proposal.is_waiting(view.now):
            return {"proposal": proposal.id, "state": proposal.state, "by": proposal.actor}
    return None
