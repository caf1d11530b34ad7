"""A merge is only a link, from the absorbed record to the survivor. Reads follow it.

What a record is about, and what is about it, through merges.
"""

from collections.abc import Sequence
from contextlib import suppress

from erstwhile.model.errors import NotFound
from erstwhile.model.records import REAL, Assertion, Link, LinkKind, Record
from erstwhile.recall.view import View, per_view


@per_view
def root(view: View, id: str) -> Record:
    record, seen = view.record(id), {id}
    while record.status == "merged":
        target = next((link.target for link in view.links_from(record.id) if link.kind == "merged"), id)
        if target in seen:
            break
        seen.add(target)
        record = view.record(target)
    return record


@per_view
def group(view: View, id: str) -> list[Record]:
    """The survivor, then everything that was merged into it."""
    members = [root(view, id)]
    for member in members:
        absorbed = [link.source for link in view.links_to(member.id, "merged") if link.source != members[0].id]
        view.preload(absorbed)
        members += filter(None, map(view.find, absorbed))
    return members


@per_view
def ids(view: View, id: str) -> list[str]:
    return [member.id for member in group(view, id)]


@per_view
def sayings(view: View, id: str) -> list[Assertion]:
    """The assertions of the whole group, in ledger order."""
    if len(members := ids(view, id)) == 1:
        return view.assertions(members[0])
    found = (assertion for member in members for assertion in view.assertions(member))
    return sorted(found, key=lambda assertion: assertion.ordinal)


def links_from(view: View, id: str, kind: LinkKind) -> list[Link]:
    return [link for member in ids(view, id) for link in view.links_from(member) if link.kind == kind]


def links_to(view: View, id: str, kind: LinkKind) -> list[Link]:
    return [link for member in ids(view, id) for link in view.links_to(member, kind)]


@per_view
def partners(view: View, id: str, kind: LinkKind) -> list[Record]:
    """The other ends of a symmetric kind of link."""
    ends = [link.target for link in links_from(view, id, kind)] + [link.source for link in links_to(view, id, kind)]
    return roots(view, ends) if ends else []


def roots(view: View, members: list[str]) -> list[Record]:
    found = {}
    for id in members:
        if record := id and view.find(id):
            survivor = root(view, id) if record.status == "merged" else record
            found[survivor.id] = survivor
    return list(found.values())


def named_in(view: View, reference: str, worlds: Sequence[str]) -> Record:
    """The record with this id, or with this name in the first of the worlds that has one."""
    *first, last = worlds or [REAL]
    for world in first:
        with suppress(NotFound):
            return root(view, view.named(reference, world).id)
    return root(view, view.named(reference, last).id)


def concerning(view: View, id: str) -> list[str]:
    """The ids of the records that have it as subject or object, or are `about` it. Some may have been merged."""
    return view.tables.records.ids_concerning(view.position, ids(view, id))


def mentioned(view: View, record: Record) -> list[Record]:
    """Its subject, its object and what it is `about`."""
    about = [link.target for link in links_from(view, record.id, "about")]
    return roots(view, [id for id in (record.subject, record.object, *about) if id])
