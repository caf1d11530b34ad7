"""What must hold after every change, whichever verb planned it."""

from collections.abc import Callable, Iterator

from erstwhile.model.changes import Operation
from erstwhile.model.identity import identity
from erstwhile.model.records import Link, Record
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft

Rule = Callable[[View, Operation], Iterator[str]]


def one_record_for_each_identity(view: View, operation: Operation) -> Iterator[str]:
    record = operation.after
    if isinstance(record, Record) and record.status == "active" and (key := identity(record)):
        for twin in view.with_facet(key):
            if twin.id != record.id and twin.status == "active":
                change = view.ledger.change(position=twin.since)
                since = f", since change {change.id}" if change else ""
                yield f"{view.label(record)} would repeat {view.label(twin)}{since}. Revise that one instead."


def worlds_stay_apart(view: View, operation: Operation) -> Iterator[str]:
    match operation.after:
        case Link(kind=kind, source=source, target=target) if kind != "variant":
            pairs = [(source, target)]
        case Record(status="active") as record:
            pairs = [(record.id, end) for end in (record.subject, record.object) if end]
        case _:
            return
    for ends in pairs:
        one, other = (view.find(end) for end in ends)
        if one and other and one.world != other.world:
            yield (
                f"{view.label(one)} is in the world {one.world}, and {view.label(other)} in {other.world}. "
                "Only evidence and variants cross worlds."
            )


RULES: list[Rule] = [one_record_for_each_identity, worlds_stay_apart]


def broken_by(draft: Draft) -> list[str]:
    found = (problem for operation in draft.operations for rule in RULES for problem in rule(draft.view, operation))
    return list(dict.fromkeys(found))
