"""Finds the records that a new or altered one would repeat."""

from dataclasses import replace
from itertools import product

from erstwhile.model.casing import are_told_apart
from erstwhile.model.identity import identity, wording_facet
from erstwhile.model.records import Record
from erstwhile.recall import merges
from erstwhile.recall.view import View


def twins(view: View, new: Record) -> list[Record]:
    """Active ones first, retracted ones last."""
    if new.kind == "entity":
        return list(filter(None, [view.entity(new.title, new.world)]))
    # Merged entities are one thing, whichever of their names a triple was stored under.
    subjects, objects = (merges.ids(view, id) if id else [""] for id in (new.subject, new.object))
    keys = (identity(replace(new, subject=s, object=o)) for s, o in product(subjects, objects))
    found = view.with_facet(*filter(None, keys))
    if new.kind == "claim":
        # The same sentence is the same claim, also where only one of its sayings spelled out the triple.
        found += [twin for twin in view.with_facet(wording_facet(new)) if bool(twin.relation) != bool(new.relation)]
    others = [twin for twin in found if twin.id != new.id and not are_told_apart(twin, new)]
    return sorted(others, key=lambda twin: (is_retracted(view, twin), twin.status != "active"))


def is_retracted(view: View, record: Record) -> bool:
    return merges.root(view, record.id).status == "retracted"
