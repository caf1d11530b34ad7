"""Reads that follow merges. A merge is only a link, from the absorbed record to the survivor."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from typing import TypeVar

from erstwhile.model.errors import NotFound
from erstwhile.model.records import REAL, Assertion, Link, LinkKind, Record
from erstwhile.recall.view import View, per_view

T = TypeVar("T")


@per_view
def root(view: View, id: str) -> Record:
    """Return the record that this one was merged into, or the record itself."""
    record = view.record(id)
    seen = {id}
    while record.status == "merged":
        target = next((link.target for link in view.links_from(record.id) if link.kind == "merged"), id)
        if target in seen:
            break
        seen.add(target)
        record = view.record(target)
    return record


def per_group(read: Callable[[View, str], T]) -> Callable[[View, str], T]:
    """Make a function work its result out once for each view and group, whichever member it is asked about."""
    for_survivor = per_view(read)

    @wraps(read)
    def for_member(view: View, id: str) -> T:
        return for_survivor(view, root(view, id).id)

    return per_view(for_member)


@per_group
def group(view: View, id: str) -> list[Record]:
    """Return the survivor, then everything that was merged into it."""
    members = [root(view, id)]
    for member in members:
        absorbed = [link.source for link in view.links_to(member.id, "merged") if link.source != members[0].id]
        view.preload(absorbed)
        members += filter(None, map(view.find, absorbed))
    return members


@per_group
def ids(view: View, id: str) -> list[str]:
    """Return the ids of a record's group."""
    return [member.id for member in group(view, id)]


@per_group
def assertions_of(view: View, id: str) -> list[Assertion]:
    """Return the assertions of the whole group, in ledger order."""
    members = ids(view, id)
    if len(members) == 1:
        return view.assertions(members[0])
    found = (assertion for member in members for assertion in view.assertions(member))
    return sorted(found, key=lambda assertion: assertion.ordinal)


def links_from(view: View, id: str, kind: LinkKind) -> list[Link]:
    """Return the links of one kind from any member of the group."""
    return [link for member in ids(view, id) for link in view.links_from(member) if link.kind == kind]


def links_to(view: View, id: str, kind: LinkKind) -> list[Link]:
    """Return the links of one kind to any member of the group."""
    return [link for member in ids(view, id) for link in view.links_to(member, kind)]


@per_view
def partners(view: View, id: str, kind: LinkKind) -> list[Record]:
    """Return the other ends of a symmetric kind of link."""
    targets = [link.target for link in links_from(view, id, kind)]
    sources = [link.source for link in links_to(view, id, kind)]
    return roots(view, [*targets, *sources])


def roots(view: View, members: list[str]) -> list[Record]:
    """Return the survivors of these records, each once. Ids that name nothing are passed over."""
    found = {}
    for id in members:
        record = view.find(id) if id else None
        if record:
            survivor = root(view, id) if record.status == "merged" else record
            found[survivor.id] = survivor
    return list(found.values())


def named_in(view: View, reference: str, worlds: Sequence[str]) -> Record:
    """Return the record with this id, or with this name in the first of the worlds that has one."""
    *first, last = worlds or [REAL]
    for world in first:
        with suppress(NotFound):
            return root(view, view.named(reference, world).id)
    return root(view, view.named(reference, last).id)


def concerning(view: View, id: str) -> list[str]:
    """Return the ids of the records that have this as subject or object, or are `about` it, merged ones too."""
    return view.tables.records.ids_concerning(view.position, ids(view, id))


def mentioned(view: View, record: Record) -> list[Record]:
    """Return a record's subject, its object and what it is `about`."""
    about = [link.target for link in links_from(view, record.id, "about")]
    return roots(view, [id for id in (record.subject, record.object, *about) if id])
