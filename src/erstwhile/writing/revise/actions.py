"""The register of `revise`'s actions, and those that leave a record's wording alone.

They say what became of a record, how far to believe it, or how it stands to others.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from erstwhile.model.errors import Refused
from erstwhile.model.records import Record
from erstwhile.model.requests.writes import Revision, Settle
from erstwhile.model.time.periods import UNKNOWN
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.labels import changed_premises, disputes
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.state.verdicts import both_hold
from erstwhile.recall.view import View
from erstwhile.writing import assertions
from erstwhile.writing.draft import Draft
from erstwhile.writing.proposals.verdicts import settle
from erstwhile.writing.records import existing, link

Plan = Callable[[Draft, Record, Revision], str | None]


@dataclass(frozen=True, slots=True)
class Action:
    """An action's plan, the arguments that it takes, and the statuses of the records that it applies to."""

    plan: Plan
    takes: frozenset[str]
    statuses: tuple[str, ...]


ACTIONS: dict[str, Action] = {}


def action(takes: str = "", *, on: tuple[str, ...] = ("active",)) -> Callable[[Plan], Plan]:
    """Register a plan under its name. It may return a note for the reply."""

    def register(plan: Plan) -> Plan:
        ACTIONS[plan.__name__] = Action(plan, frozenset(takes.split()), on)
        return plan

    return register


@action(on=("active", "archived"))
def retract(draft: Draft, record: Record, item: Revision) -> str | None:
    """Mark a record as never having been true, and point out claims that still name it."""
    draft.amend(record, replace(record, status="retracted"))
    ids = merges.ids(draft.view, record.id)
    claims = [*draft.view.records(subject=ids), *draft.view.records(object=ids)]
    active = [claim.id for claim in claims if claim.status == "active"]
    if active:
        return f"Claims that name it still stand, such as {', '.join(active[:5])}. Retract any that are wrong."
    return None


@action()
def archive(draft: Draft, record: Record, item: Revision) -> None:
    draft.amend(record, replace(record, status="archived"))


@action("valid_until others evidence")
def end(draft: Draft, record: Record, item: Revision) -> str | None:
    """State that a record stopped holding, or that `others` replaced it."""
    if item.valid_until == "open":
        raise Refused("An end can't be open. Remember it again if it has resumed, or undo the change that ended it.")
    known_end = _known_end(draft.view, record)
    for name in item.others:
        other = existing(draft, name, record.world)
        if record.id in [later.id for later in history.successors(draft.view, other.id)]:
            raise Refused(
                f"{draft.view.label(other)} is past: this very record replaced it. "
                f"If it holds again, remember it again with `replaces` naming {record.id}."
            )
        until = item.valid_until
        if not until and other.id in [later.id for later in history.successors(draft.view, record.id)]:
            until = known_end
        assertions.succeed(draft, record, other, until, item.evidence)
    if item.others:
        return None
    if known_end and not item.valid_until and not item.evidence:
        return f'It had ended already, and its end, "{known_end}", is kept. Give `valid_until` to change that.'
    assertions.end(draft, record, item.valid_until or known_end, item.evidence)
    return None


def _known_end(view: View, record: Record) -> str:
    """Return when a past record ended, if that is known. Ending it again without a date must not lose that."""
    current = periods_of(view, record.id)
    until = current.period().get("valid_until", "")
    return until if current.status == "past" and until != UNKNOWN else ""


@action("evidence")
def confirm(draft: Draft, record: Record, item: Revision) -> str | None:
    """Support a record. For an inference this also says that it follows from its premises as they are now."""
    assertions.weigh(draft, record, "confirms", item.evidence)
    for premise in merges.links_from(draft.view, record.id, "premise"):
        draft.amend(premise, replace(premise, target_rev=draft.view.record(premise.target).rev, at=draft.now))
    changed = changed_premises(draft.view, record.id)
    if changed:
        names = ", ".join(map(draft.view.label, changed[:5]))
        return f"It stays stale because of {names}. Restore that, or amend the premises that lead to it."
    return None


@action("evidence")
def weaken(draft: Draft, record: Record, item: Revision) -> None:
    """Add a doubt to a record."""
    assertions.weigh(draft, record, "doubts", item.evidence)


def absorb(draft: Draft, survivor: Record, other: Record) -> None:
    """Merge a record into a survivor. Nothing is copied or moved, so the merge can be taken apart at any time."""
    link(draft, "merged", draft.amend(other, replace(other, status="merged")), survivor)


@action("others")
def merge(draft: Draft, record: Record, item: Revision) -> None:
    """Let a record absorb `others`, unless they can't be one thing."""
    view = draft.view
    others = _others(draft, record, item)
    rivals = {rival.id for rival in disputes(view, record)}
    for other in others:
        pair = f"{view.label(record)} and {view.label(other)}"
        if record.kind != other.kind or record.kind == "source":
            raise Refused(f"{pair} can't merge: only two claims, two entities or two notes can.")
        if record.type == other.type == "event":
            raise Refused(f"{pair} are two events, which never merge. Retract one if it happened only once.")
        if other.id in rivals:
            raise Refused(f"{pair} are in dispute. End or retract one; if their objects are one thing, merge those.")
        rivals.update(rival.id for rival in disputes(view, other))
    for other in others:
        absorb(draft, record, other)


@action("others", on=("active", "archived", "retracted", "merged"))
def unmerge(draft: Draft, record: Record, item: Revision) -> str:
    """Free the record itself if it was absorbed; else what it absorbed, or those of them in `others`."""
    view = draft.view
    absorbed = {member.id: member for member in merges.group(view, record.id)[1:]}
    if item.others:
        freed = [view.named(other, record.world) for other in item.others]
    elif record.status == "merged":
        freed = [record]
    else:
        freed = [view.record(merged.source) for merged in view.links_to(record.id, "merged")]
    if not freed or any(member.id not in absorbed for member in freed):
        raise Refused(f"There is no such merge in {view.label(record)}. Fetch it to see what it absorbed.")
    for member in {member.id: member for member in freed}.values():
        draft.remove(*(merged for merged in view.links_from(member.id) if merged.kind == "merged"))
        draft.amend(member, replace(member, status="active"))
    return f"Standing apart again: {', '.join(member.id for member in freed)}."


@action("others")
def contradict(draft: Draft, record: Record, item: Revision) -> None:
    """Link claims or notes that can't both hold."""
    for other in _others(draft, record, item):
        if not {record.kind, other.kind} <= {"claim", "note"}:
            raise Refused("Only claims and notes can contradict each other. Remember a claim that says what is wrong.")
        if record.id not in [known.id for known in merges.partners(draft.view, other.id, "contradicts")]:
            link(draft, "contradicts", record, other)


@action("others")
def coexist(draft: Draft, record: Record, item: Revision) -> None:
    """State that claims hold side by side, whatever the pair judge guesses. It dismisses the finding on each pair."""
    for other in _others(draft, record, item):
        pair = f"{draft.view.label(record)} and {draft.view.label(other)}"
        if not record.kind == other.kind == "claim":
            raise Refused(f"{pair} aren't both claims, and only a claim is ever taken for an update of another.")
        if history.related(draft.view, record.id, other.id):
            raise Refused(
                f"{pair} are already related, by a relation with one value at a time or by a revision, so no guess is "
                "made about them. Amend their periods, or undo the change that related them."
            )
        if not both_hold(draft.view, record.id, other.id):
            settle(draft, Settle(check="successions", subjects=[record.id, other.id], verdict="dismiss"))


@action("others")
def variant(draft: Draft, record: Record, item: Revision) -> None:
    """Link records that tell one matter in two worlds."""
    for other in _others(draft, record, item):
        if other.world == record.world:
            raise Refused(
                f"Variants tell one matter in two worlds, but both are in {record.world}. Use `contradict` or `merge`."
            )
        if record.id not in [known.id for known in merges.partners(draft.view, other.id, "variant")]:
            link(draft, "variant", record, other)


def _others(draft: Draft, record: Record, item: Revision) -> list[Record]:
    """Return the active records that `others` names, each once."""
    if not item.others:
        raise Refused(f"`{item.action}` needs `others`: the ids of the other records.")
    others = {other.id: other for other in (existing(draft, name, record.world) for name in item.others)}
    if record.id in others:
        raise Refused(f"`others` names {draft.view.label(record)} itself, or something already merged into it.")
    for other in others.values():
        if other.status != "active":
            raise Refused(f"{draft.view.label(other)} is {other.status}, so `{item.action}` doesn't apply to it.")
    return list(others.values())
