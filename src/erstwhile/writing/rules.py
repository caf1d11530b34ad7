"""What must hold after every change, whichever verb planned it."""

from collections.abc import Callable, Iterator, Sequence

from erstwhile.model.identity import identity
from erstwhile.model.records import Link, Operation, Record
from erstwhile.model.text.casing import are_told_apart
from erstwhile.recall.state import merges
from erstwhile.recall.view import View, per_view
from erstwhile.writing.vocabulary import declared_rules

Rule = Callable[[View, Operation], Iterator[str]]


def one_record_for_each_identity(view: View, operation: Operation) -> Iterator[str]:
    """Object to an active record that says the same as another."""
    record = operation.after
    if not isinstance(record, Record) or record.status != "active":
        return
    key = identity(record)
    if not key:
        return
    for other in view.with_facet(key):
        if other.id != record.id and other.status == "active" and not are_told_apart(other, record):
            change = view.ledger.change(position=other.since)
            since = f", since change {change.id}" if change else ""
            yield f"{view.label(record)} would repeat {view.label(other)}{since}. {_instead(operation)}"


def _instead(operation: Operation) -> str:
    """Return what the caller can do instead of repeating a record."""
    match operation.before:
        case Record(status="merged"):
            return "To set it apart, correct it in the same call, or undo the change that merged it."
        case Record(status="active"):
            return "If they are one thing, merge them; else choose another title."
        case _:
            return "Revise that one instead."


def worlds_stay_apart(view: View, operation: Operation) -> Iterator[str]:
    """Object to a link or a triple that joins two worlds."""
    match operation.after:
        case Link(kind=kind, source=source, target=target) if kind != "variant":
            pairs = [(source, target)]
        case Record() as record if record.status != "undone":
            pairs = [(record.id, end) for end in (record.subject, record.object) if end]
            if isinstance(operation.before, Record) and operation.before.world != record.world:
                pairs += [(record.id, other) for other in _bound_to(view, record)]
        case _:
            return
    for first_id, second_id in pairs:
        first = view.find(first_id)
        second = view.find(second_id)
        if first and second and first.world != second.world:
            yield (
                f"{view.label(first)} is in the world {first.world}, and {view.label(second)} in {second.world}. "
                "Only evidence and variants cross worlds."
            )


def _bound_to(view: View, record: Record) -> Iterator[str]:
    """Yield the records that must share this one's world."""
    yield from (link.target for link in view.links_from(record.id) if link.kind != "variant")
    yield from (
        link.source for link in view.links_to(record.id, "about", "premise", "replaces", "contradicts", "merged")
    )
    yield from (claim.id for claim in [*view.records(subject=record.id), *view.records(object=record.id)])


def merges_are_sound(view: View, operation: Operation) -> Iterator[str]:
    """Object to a merged record without exactly one survivor, and to a merge of records that can't be one."""
    match operation.row:
        case Link(kind="merged" | "contradicts", source=id):
            record = view.find(id)
        case Record(id=id) if operation.before:
            record = view.find(id)
        case _:
            return
    if record is None:
        return
    survivors = [link for link in view.links_from(id) if link.kind == "merged"]
    expected = 1 if record.status == "merged" else 0
    root = merges.root(view, id)
    if len(survivors) != expected or root.status == "merged":
        yield f"{view.label(record)} has been merged anew since. Unmerge it first."
    yield from _unfit_to_merge(view, root.id)


@per_view
def _unfit_to_merge(view: View, id: str) -> list[str]:
    members = merges.group(view, id)
    if len(members) == 1:
        return []
    label = view.label(members[0])
    inside = {member.id for member in members}
    problems = []
    if any(link.target in inside for link in merges.links_from(view, id, "contradicts")):
        problems.append(f"{label} would absorb a record that contradicts it. End or retract one of the two.")
    if len({identity(member) for member in members if member.type == "event"}) > 1:
        problems.append(f"{label} would hold two events, which never merge. Retract one if it happened once.")
    return problems


def nothing_rests_on_itself(view: View, operation: Operation) -> Iterator[str]:
    """Object to a new premise that closes a circle."""
    link = operation.after
    if operation.before or not isinstance(link, Link) or link.kind != "premise":
        return
    grounded = _grounded(view)
    if link.source in grounded:
        return
    reached = [link.target]
    seen = {link.target}
    for id in reached:
        below = _premises(view, id) - seen - grounded
        reached += below
        seen |= below
    if link.source in seen:
        yield f"{view.label(view.record(link.source))} would rest on itself. Remove one premise of the circle."
    for id in (*reversed(reached), link.source):
        if _premises(view, id) <= grounded:
            grounded.add(id)


def _premises(view: View, id: str) -> set[str]:
    return {link.target for link in view.links_from(id) if link.kind == "premise"}


@per_view
def _grounded(view: View) -> set[str]:
    """Return the records below which there is known to be no circle, so that a long chain is walked once."""
    return set()


def only_statements_replace(view: View, operation: Operation) -> Iterator[str]:
    """Object to a replacement by anything but a claim or a note."""
    link = operation.after
    new = view.find(link.source) if isinstance(link, Link) and link.kind == "replaces" else None
    if new and new.kind not in ("claim", "note"):
        yield f"Only a claim or a note can replace one, and not {view.label(new)}. Remember what holds now first."


RULES: list[Rule] = [
    one_record_for_each_identity,
    worlds_stay_apart,
    merges_are_sound,
    nothing_rests_on_itself,
    only_statements_replace,
    declared_rules,
]


def broken_by(view: View, operations: Sequence[Operation]) -> list[str]:
    """Return every objection of every rule to these operations, each once."""
    found = (problem for operation in operations for rule in RULES for problem in rule(view, operation))
    return list(dict.fromkeys(found))
