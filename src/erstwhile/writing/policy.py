"""What an agent's mode lets it commit, and what of its request must wait for the owner.

It looks at operations, so no verb or argument can get around it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Link, Mark, Mode, Operation, Passage, Record, Step, record_id
from erstwhile.recall.state import history, judges, merges
from erstwhile.recall.state.status import family_of, periods_of
from erstwhile.recall.state.trust import is_owners, is_untrusted
from erstwhile.recall.view import View, per_view
from erstwhile.writing.draft import Draft

T = TypeVar("T")

_AMENDED = ("type", "title", "tags", "aliases", "confidence", "importance", "pinned", "fields")
_CORRECTED = ("text", "subject", "relation", "object", "value")


def admit_author(draft: Draft) -> None:
    """Refuse an agent that isn't an approved judge, in a space that requires one."""
    actor = draft.author.actor
    view = draft.before
    if draft.author.authority == "agent" and judges.needs_approval(view) and not judges.is_approved(view, actor):
        raise Refused(
            f'Only approved judges may write in the space {view.space}, and "{actor}" is not one. Nothing was '
            "changed. The owner can approve it with `erstwhile judges approve`."
        )


def enforce(draft: Draft, mode: Mode) -> None:
    """Refuse an agent's change that its mode doesn't allow, after the plan has held back what must wait."""
    if draft.author.authority != "agent":
        return
    operations = draft.operations
    if mode == "direct" and not (draft.overrules_owner or needs_owner(draft, operations)):
        return
    if mode == "journal" and all(_appends_to_journal(draft, operation) for operation in operations):
        return
    raise Refused(f"In {mode} mode only the owner can make this change. Nothing was changed; ask the user.")


def _appends_to_journal(draft: Draft, operation: Operation) -> bool:
    match operation.before, operation.after:
        case None, Record(id=id) | Passage(record=id) | Assertion(record=id):
            return draft.view.record(id).type == "journal" and not draft.before.find(id)
        case _:
            return False


def needs_owner(draft: Draft, operations: Sequence[Operation]) -> bool:
    """Tell whether only the owner may make these operations."""
    if any(_alters_the_owners(draft, operation) for operation in operations):
        return True
    # What an agent only adds binds nothing of the owner's, and makes nothing trusted. A merge also alters a record.
    altered = {record_id(operation.row) for operation in operations if operation.before}
    existing = [id for id in altered if id and draft.before.find(id)]
    return any(_becomes_trusted(draft, id) for id in existing) or _moves_the_owners(draft, existing)


def ends_the_owners(view: View, operations: Sequence[Operation]) -> bool:
    """Tell whether the operations state an end for a record of the owner's."""
    added = (operation.after for operation in operations if operation.before is None)
    return any(isinstance(row, Assertion) and row.stance == "ends" and is_owners(view, row.record) for row in added)


def _alters_the_owners(draft: Draft, operation: Operation) -> bool:
    """Tell whether an operation alters what is the owner's.

    Confirming, citing and linking alter nothing. Nor does a new assertion, which binds only once it is accepted.
    """
    view = draft.view
    match operation.before, operation.after:
        case Record() as before, Record() as after:
            return is_owners(draft.before, before.id) or _rewrites_journal(before, after) or _is_put_away(view, before)
        case Assertion(authority="owner") | Link(authority="owner") | Mark(authority="owner"), _:
            return True
        case (Passage(record=id), _) | (_, Passage(record=id)):
            return is_owners(view, id)
        case None, Assertion(stance="doubts", record=id) | Assertion(stance="ends", successor="", record=id):
            return is_owners(view, id)
        case None, Link(kind="merged", source=id):
            return is_owners(view, id)
        case _:
            return False


def _rewrites_journal(before: Record, after: Record) -> bool:
    return before.type == "journal" and (before.type, before.wording) != (after.type, after.wording)


def _is_put_away(view: View, record: Record) -> bool:
    """Tell whether the owner put a record away. It then stays as they left it, though they never vouched for it."""
    if record.status == "active":
        return False
    change = view.ledger.change(position=record.since)
    return change is not None and change.authority == "owner"


def _becomes_trusted(draft: Draft, id: str) -> bool:
    after = draft.view.find(id)
    if after is None:
        return False
    return is_untrusted(draft.before, draft.before.record(id)) and not is_untrusted(draft.view, after)


def _moves_the_owners(draft: Draft, ids: list[str]) -> bool:
    """Tell whether a change to agents' records alters one of the owner's that names them, or that they ended."""
    depending: set[str] = set()
    for view in (draft.before, draft.view):
        for survivor in merges.roots(view, ids):
            depending.update(_depending_on(draft.before, view, survivor.id))
    owners = (other for other in depending if is_owners(draft.before, other))
    return any(_meaning(draft.before, other) != _meaning(draft.view, other) for other in owners)


def _depending_on(before: View, view: View, id: str) -> Iterator[str]:
    """Yield the records whose meaning may depend on this one: those that name it, or that it may have ended."""
    ids = merges.ids(view, id)
    naming = (*view.records(subject=ids, authority="owner"), *view.records(object=ids, authority="owner"))
    yield from (claim.id for claim in naming)
    replaced = [link.target for link in merges.links_from(view, id, "replaces")]
    yield from replaced
    # The periods of the owner's claims follow from no assertion of an agent's.
    if replaced or any(assertion.authority != "agent" for assertion in merges.assertions_of(view, id)):
        family = family_of(view, id)
        if family:
            yield from _owners_among(before, tuple(merges.ids(view, family.subject)), family.relation)


@per_view
def _owners_among(view: View, subjects: tuple[str, ...], relation: str) -> list[str]:
    claims = view.records(subject=list(subjects), relation=relation)
    view.preload(claim.id for claim in claims)
    return [
        claim.id for claim in claims if is_owners(view, claim.id) and merges.root(view, claim.id).status != "retracted"
    ]


def _meaning(view: View, id: str) -> object:
    """Return what a record says beyond its own row, for comparison: whom it names, and when it held."""
    record = view.record(id)
    subjects = [(end.id, end.title) for end in merges.roots(view, [record.subject])]
    objects = [(end.id, end.title) for end in merges.roots(view, [record.object])]
    periods = {(span.assertion.valid_from, span.end) for span in periods_of(view, id).spans}
    return subjects, objects, periods


def unless_held(draft: Draft, step: Callable[[], Step], plan: Callable[[], T]) -> T | None:
    """Plan one item whole. If it needs the owner, take it back whole, hold its `step` and return None."""
    if draft.author.authority != "agent":
        return plan()
    with draft.attempt() as attempt:
        result = plan()
        operations = attempt.operations
        ends_theirs = ends_the_owners(draft.view, operations)
        if not (draft.overrules_owner or ends_theirs or needs_owner(draft, operations)):
            return result
        attempt.abandon()
    draft.held.append(step())
    return None


def as_given(item: BaseModel) -> dict[str, Any]:
    """Return an item as JSON, with only the arguments that the caller gave."""
    return item.model_dump(mode="json", exclude_unset=True)


def amend_or_hold(draft: Draft, before: Record, after: Record) -> None:
    """Amend a record. What an agent would change of the owner's is held instead, as revisions to propose."""
    if after == before:
        return
    with draft.attempt() as attempt:
        draft.amend(before, after)
        if draft.author.authority != "agent" or not needs_owner(draft, attempt.operations):
            return
        attempt.abandon()
    if after.status == "retracted" or before.status == "archived":
        step = _revision(before.id, "retract" if after.status == "retracted" else "restore", {})
        if step not in draft.held:
            draft.held.append(step)
    for action, names in (("amend", _AMENDED), ("correct", _CORRECTED)):
        changed = {name: getattr(after, name) for name in names if getattr(before, name) != getattr(after, name)}
        if changed:
            draft.held.append(_revision(before.id, action, changed))


def _revision(id: str, action: str, arguments: dict[str, Any]) -> Step:
    return Step("revise", {"revisions": [{"id": id, "action": action, **arguments}]})


def hold_succession(draft: Draft, ids: list[str]) -> None:
    """Hold for approval those of an agent's claims that would end or restate one of the owner's."""
    if draft.author.authority != "agent":
        return
    view = draft.view
    approved = view.as_if_approved()
    replaced = {id: _replaced(view, id) for id in ids}
    near = {*history.with_related_values(view, ids), *(old for olds in replaced.values() for old in olds)}
    moved = {id for id in near if is_owners(view, id) and _period(view, id) != _period(approved, id)}
    if not moved:
        return
    movers = moved | {periods_of(approved, id).successor for id in moved}

    def follows_a_mover(id: str) -> bool:
        """Tell whether it is current beside one that would move, which an earlier, waiting claim may end first."""
        is_current = periods_of(view, id).status == "current"
        return is_current and not moved.isdisjoint([*replaced[id], *history.with_related_values(view, [id])])

    binding = [id for id in replaced if id in movers or follows_a_mover(id)]
    if binding:
        draft.held.append(Step("approve", {"ids": binding}))


def _replaced(view: View, id: str) -> list[str]:
    return [old.id for old in merges.roots(view, [link.target for link in merges.links_from(view, id, "replaces")])]


def _period(view: View, id: str) -> object:
    return periods_of(view, id).status, periods_of(view, id).period()
