"""What came before a record, and what took its place."""

from typing import NamedTuple

from erstwhile.model.periods import ALWAYS
from erstwhile.model.records import Record
from erstwhile.recall import merges
from erstwhile.recall.standing import Family, family_of, members, standing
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


class _Ahead(NamedTuple):
    """The active records along a line of successors, as far as they matter."""

    current: tuple[str, ...] = ()
    last_past: str = ""
    last: str = ""


def successors(view: View, id: str) -> list[Record]:
    """What stands in the place of a past record now; where that has ended too, the last of the line."""
    if standing(view, id).status != "past":
        return []
    ahead = _ahead(view, id)
    family = family_of(view, ahead.last or id)
    current = dict.fromkeys([*ahead.current, *(_current(view, family) if family else ())])
    return [view.record(heir) for heir in current or [ahead.last_past] if heir]


@per_view
def _current(view: View, family: Family) -> list[str]:
    found = members(view, family).items()
    return [id for id, own in found if own.status == "current" and view.record(id).status == "active"]


@per_view
def _walked(view: View) -> dict[str, _Ahead]:
    """Lines share their tails, so a long history is walked once, however many of its records are asked about."""
    return {}


def _ahead(view: View, id: str) -> _Ahead:
    walked, step = _walked(view), id
    line: dict[str, str] = {}  # each record on the way, and its successor
    while step and step not in walked and step not in line:
        following = merges.roots(view, list(filter(None, [standing(view, step).successor])))
        line[step] = following[0].id if following else ""
        step = line[step]
    if step in line:  # in a circle, what lies ahead depends on where one starts
        walked = {next(reversed(line)): _Ahead()}
    for earlier, later in reversed(line.items()):
        if earlier not in walked:
            walked[earlier] = _with(view, view.record(later), walked[later]) if later else _Ahead()
    return walked[id]


def _with(view: View, first: Record, rest: _Ahead) -> _Ahead:
    if first.status != "active":
        return rest
    status = standing(view, first.id).status
    return _Ahead(
        (first.id, *rest.current) if status == "current" else rest.current,
        rest.last_past or (first.id if status == "past" else ""),
        rest.last or first.id,
    )


def predecessors(view: View, id: str) -> list[Record]:
    """The latest first."""
    own = _last_end(view, id)
    past = [r for r in kin(view, id) if standing(view, r.id).status == "past" and _last_end(view, r.id) <= own]
    return sorted(past, key=lambda record: _last_end(view, record.id), reverse=True)


@per_view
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
