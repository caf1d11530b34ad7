"""What a record is about, and what is about it, through merges."""

from collections.abc import Sequence
from contextlib import suppress

from erstwhile.model.errors import NotFound
from erstwhile.model.records import REAL, Record
from erstwhile.recall import merges
from erstwhile.recall.view import View
from erstwhile.store.timeline import ids_concerning


def named_in(view: View, reference: str, worlds: Sequence[str]) -> Record:
    """The record with this id, or with this name in the first of the worlds that has one."""
    *first, last = worlds or [REAL]
    for world in first:
        with suppress(NotFound):
            return merges.root(view, view.named(reference, world).id)
    return merges.root(view, view.named(reference, last).id)


def concerning(view: View, id: str) -> list[str]:
    """The ids of the records that have it as subject or object, or are `about` it. Some may have been merged."""
    return ids_concerning(view.ledger.connection, view.position, merges.ids(view, id))


def mentioned(view: View, record: Record) -> list[Record]:
    """Its subject, its object and what it is `about`."""
    about = [link.target for link in merges.links_from(view, record.id, "about")]
    return merges.roots(view, [id for id in (record.subject, record.object, *about) if id])
