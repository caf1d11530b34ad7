"""Claims that may outdate each other, by stored judgements. A guess orders and labels them, and ends nothing."""

from collections.abc import Callable, Iterator
from operator import gt, lt

from erstwhile.model.judgements import VERY_SURE
from erstwhile.model.records import Record
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.standing import is_rule
from erstwhile.recall.state import merges
from erstwhile.recall.state.history import related, successors
from erstwhile.recall.state.pairs import (
    Neighbour,
    Said,
    are_listed_together,
    is_confirmed_since,
    judgement_of,
    label_of,
    last_said,
    may_compete,
    neighbours_in_question,
    preload_pairs,
    rests_on,
)
from erstwhile.recall.state.preload import preload_state
from erstwhile.recall.state.status import family_of, periods_of, triple_of, value_of
from erstwhile.recall.state.subjects import is_generic, values_given
from erstwhile.recall.state.trust import is_owners, is_untrusted
from erstwhile.recall.state.verdicts import both_hold
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View, per_view
from erstwhile.store.similar import LOOSE

__all__ = [
    "judgement_of",
    "label_of",
    "last_said",
    "later_elsewhere",
    "likely_outdated",
    "likely_update",
    "likely_updates",
    "may_compete",
    "newer",
    "paraphrases",
    "preload_newer",
    "rests_on",
    "similar",
    "updated",
    "values_elsewhere",
]

_SHOWN = 3
_MOST_OPEN = 8
_LONGEST_CHAIN = 64
_PRELOADED_STEPS = 3
_TIED = 0.03
_CLOSE_ENOUGH = 0.75
_LINKING = ("replaces", "same")
_NEVER_OUTDATED = ("event", "question")

Order = Callable[[Said, Said], bool]  # `lt` for those said before a claim, `gt` for those said after it


def similar(view: View, record: Record) -> list[Record]:
    """Return the current claims, said before this one, that it may outdate or repeat. The likeliest comes first."""
    if record.kind != "claim":
        return []
    claim = merges.root(view, record.id)
    earlier = [near for near in neighbours_in_question(view, claim.id) if not near.is_later]
    judged = _undecided(view, claim, [near for near in earlier if near.label in _LINKING])
    found = [*judged, *_doubtful(view, claim, earlier), *values_elsewhere(view, record, lt)]
    return _distinct(found)[:_SHOWN]


def _doubtful(view: View, claim: Record, earlier: list[Neighbour]) -> list[Record]:
    """Return the close claims that the pair judge has not settled.

    An update nearly always outdates the closest. The others often share only a name with it, so they need a reason.
    """
    open_ones = _undecided(view, claim, _open(earlier))
    if not open_ones:
        return []
    closeness = {near.id: near.closeness for near in earlier}
    closest = max([closeness[open_ones[0].id], *(near.closeness for near in earlier if near.judgement)])
    least = min(closest - _TIED, _CLOSE_ENOUGH)
    return [other for other in open_ones if closeness[other.id] >= least or claim.relation == other.relation != ""]


def newer(view: View, record: Record) -> list[Record]:
    """Return the current claims, said after this one, that may outdate it: its likely update, then the closest."""
    return list(_newer(view, record.id)) if record.kind == "claim" else []


@per_view
def _newer(view: View, id: str) -> list[Record]:
    claim = merges.root(view, id)
    later = [near for near in neighbours_in_question(view, claim.id) if near.is_later]
    open_ones = _open(later)
    if periods_of(view, claim.id).status == "past":
        # It is known to be over, so a guess at what followed needs more than a shared name.
        open_ones = [near for near in open_ones if near.closeness >= _CLOSE_ENOUGH]
    replacing = [near for near in later if near.label == "replaces"]
    found = [
        *_updates(view, claim.id)[:1],
        *later_elsewhere(view, claim),
        *_undecided(view, claim, [*replacing, *open_ones]),
    ]
    return _distinct(found)[:_SHOWN]


def likely_update(view: View, record: Record) -> Record | None:
    """Return the claim that a current one is to be folded under, as likely outdated by it."""
    if record.status != "active" or periods_of(view, record.id).status != "current":
        return None
    return next((later for later in likely_updates(view, record) if _may_fold(view, record, later)), None)


def _may_fold(view: View, record: Record, later: Record) -> bool:
    """Tell whether a guess may put a later claim in a record's place. Where it may not, they stand side by side."""
    if are_listed_together(view, record, later):
        return False
    if is_untrusted(view, later) and not is_untrusted(view, record):
        return False
    if not (is_owners(view, record.id) or record.pinned or is_rule(view, record)):
        return True
    if is_untrusted(view, later) or not is_owners(view, later.id):
        return False
    # An agent that repeats what the owner once said does not make it the owner's latest word.
    by_owner = [
        (assertion.said_at, assertion.ordinal)
        for assertion in merges.assertions_of(view, later.id)
        if assertion.authority == "owner" and assertion.stance in ("says", "confirms")
    ]
    return not by_owner or max(by_owner) > last_said(view, record.id)


def likely_outdated(view: View, record: Record) -> list[Record]:
    """Return the claims that are to be folded under this one, the last said first."""
    return [old for old in updated(view, record) if likely_update(view, old) == record]


def updated(view: View, record: Record) -> list[Record]:
    """Return the current claims that this one replaces, directly or in turn, the last said first, whoever said them."""
    if record.kind != "claim" or not neighbours_in_question(view, record.id):
        return []
    reached = merges.roots(view, _walk(view, [record.id], _backwards)[1:])
    found = [old for old in reached if _is_current(view, old) and record in _updates(view, old.id)]
    return sorted(found, key=lambda old: last_said(view, old.id), reverse=True)


def likely_updates(view: View, record: Record) -> Iterator[Record]:
    """Yield the current claims that replace this one, directly or in turn, the last said first, whoever said them."""
    return iter(_updates(view, record.id) if record.kind == "claim" else ())


@per_view
def _updates(view: View, id: str) -> list[Record]:
    claim = merges.root(view, id)
    if claim.type in _NEVER_OUTDATED or not neighbours_in_question(view, claim.id):
        return []
    wordings = [claim, *paraphrases(view, claim)]
    # To say the same again, in any words, overrules all that was said in between.
    said = max(last_said(view, wording.id) for wording in wordings)
    first = []
    for wording in wordings:
        nearby = neighbours_in_question(view, wording.id)
        replacing = [near for near in nearby if near.label == "replaces" and near.said > said]
        first += [later.id for later in _unsettled(view, wording, replacing) if _is_unsettled(view, claim, later)]
    chain = merges.roots(view, _walk(view, first, _forwards))
    found = [later for later in chain if _is_current(view, later) and _is_unsettled(view, claim, later)]
    return sorted(found, key=lambda later: last_said(view, later.id), reverse=True)


def paraphrases(view: View, record: Record) -> list[Record]:
    """Return the current claims that say the same as this one."""
    nearby = neighbours_in_question(view, record.id)
    return _undecided(view, record, [near for near in nearby if near.label == "same"])


def _walk(view: View, start: list[str], step: Callable[[View, Record], list[Record]]) -> list[str]:
    """Return these ids and all that `step` leads to from them, reading each round's pairs together."""
    reached = list(dict.fromkeys(start))
    fresh = list(reached)
    while fresh and len(reached) < _LONGEST_CHAIN:
        preload_pairs(view, fresh, in_question=True)
        found = _distinct([other for id in fresh for other in step(view, view.record(id))])
        fresh = [other.id for other in found if other.id not in reached]
        reached += fresh
    return reached


def _forwards(view: View, claim: Record) -> list[Record]:
    """Return what is known or likely to come next after a claim."""
    if periods_of(view, claim.id).status == "past":
        return successors(view, claim.id)
    if claim.kind != "claim":
        return []
    linked = filter(_links, neighbours_in_question(view, claim.id))
    return _unsettled(view, claim, [near for near in linked if near.is_later])


def _backwards(view: View, claim: Record) -> list[Record]:
    """Return what a claim replaces or repeats."""
    linked = filter(_links, neighbours_in_question(view, claim.id))
    ids = [near.id for near in linked if near.label == "same" or not near.is_later]
    view.preload(ids)
    return merges.roots(view, ids)


def _links(near: Neighbour) -> bool:
    return near.label in _LINKING


def _open(found: list[Neighbour]) -> list[Neighbour]:
    """Return the first few close neighbours of which the pair judge is unsure, or which it has yet to see."""
    unsettled = (near for near in found if near.label == "unsure" or (near.is_waiting and not near.judgement))
    return [near for near in unsettled if near.closeness > LOOSE][:_MOST_OPEN]


def _undecided(view: View, claim: Record, found: list[Neighbour]) -> list[Record]:
    """Return the claims of `_unsettled` that are current."""
    return [other for other in _unsettled(view, claim, found) if _is_current(view, other)]


def _unsettled(view: View, claim: Record, found: list[Neighbour]) -> list[Record]:
    """Return those of a claim's neighbours that may compete with it, where nobody has said how they relate."""
    if not found:
        return []
    ids = [near.id for near in found]
    view.preload(ids)
    return [other for other in merges.roots(view, ids) if _is_unsettled(view, claim, other)]


def _is_unsettled(view: View, claim: Record, other: Record) -> bool:
    return (
        other.status == "active"
        and are_seen_together(claim, other)
        and may_compete(view, claim, other)
        and not related(view, claim.id, other.id)
        and not both_hold(view, claim.id, other.id)
        and not is_confirmed_since(view, claim, other)
    )


def _is_current(view: View, record: Record) -> bool:
    return record.status == "active" and periods_of(view, record.id).status == "current"


def preload_newer(view: View, records: list[Record]) -> None:
    """Read together most of what `newer`, `likely_update` and `likely_outdated` will need for all of these."""
    fresh = [record.id for record in records if record.kind == "claim" and record.status == "active"]
    preload_pairs(view, fresh, in_question=True)
    needed = []
    for id in fresh:
        later = [near for near in neighbours_in_question(view, id) if near.is_later]
        needed += [near.id for near in _open(later)]
    seen = set(fresh)
    for _ in range(_PRELOADED_STEPS):
        linked = [near.id for id in fresh for near in neighbours_in_question(view, id) if _links(near)]
        preload_state(view, [*needed, *linked])
        fresh = [id for id in dict.fromkeys(linked) if id not in seen and view.find(id)]
        seen.update(fresh)
        preload_pairs(view, fresh, in_question=True)


def later_elsewhere(view: View, record: Record) -> list[Record]:
    """Return the values that other projects have since given for a subject of the same name."""
    return [other for other in values_elsewhere(view, record, gt) if not both_hold(view, record.id, other.id)]


def values_elsewhere(view: View, record: Record, in_order: Order) -> list[Record]:
    """Return its relation's other current values, in other histories, that began in this order to it."""
    if record.kind != "claim" or record.status != "active":
        return []
    triple = triple_of(view, record.id)
    if triple is None or triple.type == "event" or periods_of(view, record.id).status != "current":
        return []
    subject = merges.root(view, triple.subject)
    if is_generic(subject):
        return []
    given = merges.roots(view, [claim.id for claim in values_given(view, subject.id, triple.relation)])
    return [
        other
        for other in reversed(given)
        if other.status == "active"
        and _may_replace_from_afar(view, triple.relation, record, other)
        and periods_of(view, other.id).status == "current"
        and value_of(view, other.id) != value_of(view, record.id)
        and in_order(_begun(view, other.id), _begun(view, record.id))
        and not related(view, record.id, other.id)
    ]


def _may_replace_from_afar(view: View, relation: str, one: Record, other: Record) -> bool:
    """Tell whether two values could compete, though neither succession nor resemblance compares them."""
    known = vocabulary(view)
    if known.one_at_a_time(relation):
        return family_of(view, other.id) not in (None, family_of(view, one.id))
    if are_seen_together(one, other) or one.world != other.world or other.type == "event":
        return False
    if relation in known.relations:  # it is declared to have several values, so as a rule it gains one
        return label_of(view, one, other) == "replaces"
    # A second value is itself a sign of an update, which only a very sure `both` outweighs.
    judgement = judgement_of(view, one, other)
    return judgement is None or (judgement.label != "same" and judgement.both < VERY_SURE)


def _begun(view: View, id: str) -> Said:
    """Return when a claim's present period began, as far as is known."""
    lead = periods_of(view, id).lead()
    return (lead.begins, lead.assertion.ordinal) if lead else last_said(view, id)


def _distinct(records: list[Record]) -> list[Record]:
    return list({record.id: record for record in records}.values())
