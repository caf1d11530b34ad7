"""What came before a record, and what took its place."""

from erstwhile.model.periods import ALWAYS
from erstwhile.model.records import Record
from erstwhile.recall import merges
from erstwhile.recall.standing import family_of, members, standing
from erstwhile.recall.view import View, per_view

_LONGEST_CHAIN = 200


@per_view
def kin(view: View, id: str) -> list[Record]:
    """The other values of its relation, and the chains of replacement that pass through it. Active ones only."""
    found = {merges.root(view, id).id: None}
    if family := family_of(view, id):
        found |= dict.fromkeys(members(view, family))
    own = next(iter(found))
    for record in [*_chain(view, own, forward=True), *_chain(view, own, forward=False)]:
        found[record] = None
    return [record for record in map(view.record, found) if record.status == "active" and record.id != own]


def _chain(view: View, id: str, *, forward: bool) -> list[str]:
    chain = [id]
    for link in chain:
        if forward:
            steps = [standing(view, link).successor]
        else:
            steps = [replaced.target for replaced in merges.links_from(view, link, "replaces")]
        chain += (step.id for step in merges.roots(view, steps) if step.id not in chain)
        if len(chain) > _LONGEST_CHAIN:
            break
    return chain[1:]


def successors(view: View, id: str) -> list[Record]:
    """What stands in the place of a past record now; where that has ended too, the last of the line."""
    if standing(view, id).status != "past":
        return []
    line = [record for record in map(view.record, _chain(view, id, forward=True)) if record.status == "active"]
    family = family_of(view, line[-1].id if line else id)
    heirs = [*line, *(map(view.record, members(view, family)) if family else ())]
    current = {r.id: r for r in heirs if r.status == "active" and standing(view, r.id).status == "current"}
    return list(current.values()) or [r for r in line if standing(view, r.id).status == "past"][-1:]


def predecessors(view: View, id: str) -> list[Record]:
    """The latest first."""
    own = _last_end(view, id)
    past = [r for r in kin(view, id) if standing(view, r.id).status == "past" and _last_end(view, r.id) <= own]
    return sorted(past, key=lambda record: _last_end(view, record.id), reverse=True)


def _last_end(view: View, id: str) -> tuple[int, int]:
    lead = standing(view, id).lead()
    return (lead.end.latest, lead.assertion.ordinal) if lead else (ALWAYS, 0)


def related(view: View, one: str, other: str) -> bool:
    """Whether the memory already knows how the two stand to each other."""
    one, other = (merges.root(view, id).id for id in (one, other))
    family = family_of(view, one)
    if one == other or (family is not None and family == family_of(view, other)):
        return True
    settled = [*merges.partners(view, one, "contradicts"), *merges.partners(view, one, "variant"), *kin(view, one)]
    return any(record.id == other for record in settled)
