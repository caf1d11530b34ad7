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
    record = operation.after
    if isinstance(record, Record) and record.status == "active" and (key := identity(record)):
        for twin in view.with_facet(key):
            if twin.id != record.id and twin.status == "active" and not are_told_apart(twin, record):
                change = view.ledger.change(position=twin.since)
                since = f", since change {change.id}" if change else ""
                yield f"{view.label(record)} would repeat {view.label(twin)}{since}. {_instead(operation)}"


def _instead(operation: Operation) -> str:
    match operation.before:
        case Record(status="merged"):
            return "To set it apart, correct it in the same call, or undo the change that merged it."
        case Record(status="active"):
            return "If they are one thing, merge them; else choose another title."
        case _:
            return "Revise that one instead."


def worlds_stay_apart(view: View, operation: Operation) -> Iterator[str]:
    match operation.after:
        case Link(kind=kind, source=source, target=target) if kind != "variant":
            pairs = [(source, target)]
        case Record() as record if record.status != "undone":
            pairs = [(record.id, end) for end in (record.subject, record.object) if end]
            if isinstance(operation.before, Record) and operation.before.world != record.world:
                pairs += [(record.id, other) for other in _bound_to(view, record)]
        case _:
            return
    for ends in pairs:
        one, other = (view.find(end) for end in ends)
        if one and other and one.world != other.world:
            yield (
                f"{view.label(one)} is in the world {one.world}, and {view.label(other)} in {other.world}. "
                "Only evidence and variants cross worlds."
            )


def _bound_to(view: View, record: Record) -> Iterator[str]:
    yield from (link.target for link in view.links_from(record.id) if link.kind != "variant")
    yield from (
        link.source for link in view.links_to(record.id, "about", "premise", "replaces", "contradicts", "merged")
    )
    yield from (claim.id for claim in [*view.records(subject=record.id), *view.records(object=record.id)])


def merges_are_sound(view: View, operation: Operation) -> Iterator[str]:
    match operation.row:
        case Link(kind="merged" | "contradicts", source=id) | Record(id=id) if view.find(id) and (
            operation.before or isinstance(operation.row, Link)
        ):
            record = view.record(id)
        case _:
            return
    survivors, root = [link for link in view.links_from(id) if link.kind == "merged"], merges.root(view, id)
    if len(survivors) != (record.status == "merged") or root.status == "merged":
        yield f"{view.label(record)} has been merged anew since. Unmerge it first."
    yield from _unfit_to_merge(view, root.id)


@per_view
def _unfit_to_merge(view: View, id: str) -> list[str]:
    if len(members := merges.group(view, id)) == 1:
        return []
    label, inside, problems = view.label(members[0]), {member.id for member in members}, []
    if any(link.target in inside for link in merges.links_from(view, id, "contradicts")):
        problems.append(f"{label} would absorb a record that contradicts it. End or retract one of the two.")
    if len({identity(member) for member in members if member.type == "event"}) > 1:
        problems.append(f"{label} would hold two events, which never merge. Retract one if it happened once.")
    return problems


def nothing_rests_on_itself(view: View, operation: Operation) -> Iterator[str]:
    if isinstance(link := operation.after, Link) and link.kind == "premise" and not operation.before:
        if link.source in (grounded := _grounded(view)):
            return
        reached, seen = [link.target], {link.target}
        for id in reached:
            below = {up.target for up in view.links_from(id) if up.kind == "premise"} - seen - grounded
            reached += below
            seen |= below
        if link.source in seen:
            yield f"{view.label(view.record(link.source))} would rest on itself. Remove one premise of the circle."
        for id in (*reversed(reached), link.source):
            if all(up.target in grounded for up in view.links_from(id) if up.kind == "premise"):
                grounded.add(id)


@per_view
def _grounded(view: View) -> set[str]:
    """Records below which there is known to be no circle, so that a long chain is walked once."""
    return set()


def only_statements_replace(view: View, operation: Operation) -> Iterator[str]:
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
    found = (problem for operation in operations for rule in RULES for problem in rule(view, operation))
    return list(dict.fromkeys(found))
