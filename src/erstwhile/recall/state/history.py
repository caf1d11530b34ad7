"""What came before a record, and what took its place."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from erstwhile.model.records import Record
from erstwhile.model.time.periods import ALWAYS
from erstwhile.recall.state import merges
from erstwhile.recall.state.status import Family, family_of, members, periods_of
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.view import View, per_view

_LONGEST_CHAIN = 200


class _Ahead(NamedTuple):
    """The active records along a line of successors, as far as they matter."""

    current: tuple[str, ...] = ()
    last_past: str = ""
    last: str = ""


@per_view
def related_values(view: View, id: str) -> list[Record]:
    """Return a record's related values: its relation's others, and those on its chains of replacement, if active."""
    family = family_of(view, id)
    values = list(members(view, family)) if family else []
    return _others(view, id, [*values, *_chained(view, id)])


def with_related_values(view: View, ids: Iterable[str]) -> list[str]:
    """Return these ids and those of their related values, going through every family once."""
    ids = list(ids)
    families = dict.fromkeys(filter(None, (family_of(view, id) for id in ids)))
    others = [id for family in families for id in members(view, family)]
    others += (other for id in ids for other in _chained(view, id))
    return list(dict.fromkeys([*ids, *(id for id in others if view.record(id).status == "active")]))


def current_related_values(view: View, id: str) -> list[Record]:
    """Return the related values that are current, without going through the whole family again."""
    family = family_of(view, id)
    chained = [other for other in _chained(view, id) if periods_of(view, other).status == "current"]
    return _others(view, id, [*_current(view, family), *chained])


def _others(view: View, id: str, ids: list[str]) -> list[Record]:
    """Return the active records among `ids`, each once and without the record `id` itself."""
    own = merges.root(view, id).id
    return [record for record in map(view.record, dict.fromkeys(ids)) if record.status == "active" and record.id != own]


@per_view
def _chained(view: View, id: str) -> list[str]:
    """Return those on a record's chains of replacement, or nothing if they could only be of its own family."""
    own = merges.root(view, id).id
    family = family_of(view, id)
    if family and own in members(view, family) and _keeps_to_itself(view, family):
        return []
    return [*_chain(view, own, _next), *_chain(view, own, _replaced)]


@per_view
def _keeps_to_itself(view: View, family: Family) -> bool:
    """Tell whether no member of a family replaces, or is replaced by, a record outside it."""
    within = members(view, family)
    return all(step in within for id in within for step in (*_next(view, id), *_replaced(view, id)))


def _chain(view: View, id: str, steps: Callable[[View, str], list[str]]) -> list[str]:
    """Return the ids that `steps` leads to from this one, the nearest first."""
    chain = [id]
    seen = {id}
    for link in chain:
        for step in steps(view, link):
            if step not in seen:
                seen.add(step)
                chain.append(step)
        if len(chain) > _LONGEST_CHAIN:
            break
    return chain[1:]


@per_view
def _next(view: View, id: str) -> list[str]:
    return [record.id for record in merges.roots(view, [periods_of(view, id).successor])]


@per_view
def _replaced(view: View, id: str) -> list[str]:
    targets = [link.target for link in merges.links_from(view, id, "replaces")]
    return [record.id for record in merges.roots(view, targets)]


def successors(view: View, id: str) -> list[Record]:
    """Return what stands in the place of a past record now, or the last of the line if that has ended too."""
    if periods_of(view, id).status != "past":
        return []
    ahead = _ahead(view, id)
    family = family_of(view, ahead.last or id)
    current = dict.fromkeys([*ahead.current, *_current(view, family)])
    if current:
        return [view.record(successor) for successor in current]
    return [view.record(ahead.last_past)] if ahead.last_past else []


@per_view
def _current(view: View, family: Family | None) -> list[str]:
    if family is None:
        return []
    active = (id for id in members(view, family) if view.record(id).status == "active")
    return [id for id in active if periods_of(view, id).status == "current"]


@per_view
def _walked(view: View) -> dict[str, _Ahead]:
    """Return the lines walked so far. They share their tails, so a long history is walked only once."""
    return {}


def _ahead(view: View, id: str) -> _Ahead:
    """Return what lies ahead of a record along its line of successors."""
    walked = _walked(view)
    step = id
    line: dict[str, str] = {}  # each record on the way, and its successor
    while step and step not in walked and step not in line:
        line[step] = next(iter(_next(view, step)), "")
        step = line[step]
    if step in line:  # in a circle, what lies ahead depends on where one starts
        walked = {next(reversed(line)): _Ahead()}
    for earlier, later in reversed(line.items()):
        if earlier not in walked:
            walked[earlier] = _preceded_by(view, view.record(later), walked[later]) if later else _Ahead()
    return walked[id]


def _preceded_by(view: View, first: Record, rest: _Ahead) -> _Ahead:
    if first.status != "active":
        return rest
    status = periods_of(view, first.id).status
    current = (first.id, *rest.current) if status == "current" else rest.current
    last_past = rest.last_past
    if not last_past and status == "past":
        last_past = first.id
    return _Ahead(current, last_past, rest.last or first.id)


def predecessors(view: View, id: str) -> list[Record]:
    """Return the related values that ended no later than this record, the latest first."""
    own = _last_end(view, id)
    past = [record for record in related_values(view, id) if periods_of(view, record.id).status == "past"]
    past = [record for record in past if _last_end(view, record.id) <= own]
    return sorted(past, key=lambda record: _last_end(view, record.id), reverse=True)


@per_view
def _last_end(view: View, id: str) -> tuple[int, int]:
    lead = periods_of(view, id).lead()
    return (lead.end.latest, lead.assertion.ordinal) if lead else (ALWAYS, 0)


def challengers(view: View, id: str) -> list[Record]:
    """Return what would stand in the place of the owner's record, if they approved it."""
    if not periods_of(view, id).challenger:
        return []
    if_approved = successors(view.as_if_approved(), id)
    return [successor for successor in if_approved if periods_of(view, successor.id).status != "past"]


@per_view
def challenged(view: View, id: str) -> list[Record]:
    """Return the owner's records that this one is a challenger of."""
    if is_owners(view, id):
        return []
    family = family_of(view, id)
    challenged_values = _challenged_in(view, family) if family else []
    held = _others(view, id, [*challenged_values, *_chain(view, id, _replaced)])
    return [owners for owners in held if any(other.id == id for other in challengers(view, owners.id))]


@per_view
def _challenged_in(view: View, family: Family) -> list[str]:
    return [id for id in members(view, family) if periods_of(view, id).challenger]


def related(view: View, one: str, other: str) -> bool:
    """Tell whether the memory already knows how two records stand to each other."""
    one = merges.root(view, one).id
    other = merges.root(view, other).id
    family = family_of(view, one)
    if one == other or (family is not None and family == family_of(view, other)):
        return True
    return other in _settled(view, one)


@per_view
def _settled(view: View, id: str) -> set[str]:
    """Return the records that are linked to this one as contradictions, variants or replacements."""
    partners = [*merges.partners(view, id, "contradicts"), *merges.partners(view, id, "variant")]
    return {record.id for record in (*partners, *_others(view, id, _chained(view, id)))}
