"""Where a record stands in time: its own spans, and its place among the other values of its relation."""

from collections import defaultdict
from typing import NamedTuple

from erstwhile.model.records import Assertion, Record
from erstwhile.model.text.casing import value_key
from erstwhile.model.time.periods import Periods, Span, spans_of
from erstwhile.model.time.succession import succeed
from erstwhile.recall.state import merges
from erstwhile.recall.state.subjects import history_of, values_given
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View, per_view


class Family(NamedTuple):
    """The claims that give one subject's values for a one-at-a-time relation."""

    world: str
    project: str  # whose history it is
    subject: str
    relation: str


@per_view
def periods_of(view: View, id: str) -> Periods:
    """Return a record's periods, and its status in them.

    Until the owner approves it, no word of an agent's opens, moves or closes the period of what is theirs.
    """
    record = merges.root(view, id)
    whole = _standing(view, record.id, agents=True)
    if view.all_approved or not is_owners(view, record.id):
        return whole
    owners = _standing(view, record.id, agents=False)
    is_ended_by_an_agent = whole.status == "past" and owners.status != "past"
    challenger = whole.successor if is_ended_by_an_agent else ""
    return Periods(owners.spans, view.now, whole.rivals, challenger)


def _standing(view: View, id: str, *, agents: bool) -> Periods:
    family = family_of(view, id)
    if family:
        in_family = members(view, family) if agents else _owners(view, family)
        if id in in_family:
            return in_family[id]
    return Periods(_own_spans(view, id, agents=agents), view.now)


def triple_of(view: View, id: str) -> Record | None:
    """Return the triple in a record's group: a plain sentence that absorbed a triple speaks for it."""
    return next((member for member in merges.group(view, id) if member.relation), None)


@per_view
def family_of(view: View, id: str) -> Family | None:
    """Return the family whose values take turns with this record, if it has one."""
    triple = triple_of(view, id)
    if triple is None or triple.type == "event" or not vocabulary(view).one_at_a_time(triple.relation):
        return None
    record = merges.root(view, id)
    subject = merges.root(view, triple.subject).id
    return Family(record.world, history_of(view, subject, triple.relation, record.project), subject, triple.relation)


def value_of(view: View, id: str) -> str:
    """Return a triple's value or object, in the form in which values are compared."""
    triple = triple_of(view, id)
    assert triple is not None
    # `value: "Porto"` and `object: "Porto"` say the same, and must not end each other.
    value = triple.value
    if triple.object:
        value = merges.root(view, triple.object).title or triple.object
    return "\n".join(value_key(value))


@per_view
def members(view: View, family: Family) -> dict[str, Periods]:
    """Return the periods of each claim in a family.

    An archived claim is out of sight but was true, so it still takes its turn. A retracted one never did.
    """
    return _succeeded(view, family, agents=True)


@per_view
def _owners(view: View, family: Family) -> dict[str, Periods]:
    """Return what `members` does, as if no agent had said anything."""
    return _succeeded(view, family, agents=False)


def _succeeded(view: View, family: Family, *, agents: bool) -> dict[str, Periods]:
    claims = values_given(view, family.subject, family.relation)
    survivors = merges.roots(view, [claim.id for claim in claims])
    values = {
        claim.id: value_of(view, claim.id)
        for claim in survivors
        if claim.status != "retracted" and family_of(view, claim.id) == family
    }
    spans, rivals = succeed([span for id in values for span in _own_spans(view, id, agents=agents)], values)
    by_claim: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_claim[span.claim].append(span)
    return {id: Periods(by_claim[id], view.now, rivals.get(id, ())) for id in values}


def _own_spans(view: View, id: str, *, agents: bool) -> list[Span]:
    return spans_of(id, (assertion for assertion in in_force(view, id) if agents or assertion.authority != "agent"))


def in_force(view: View, id: str) -> list[Assertion]:
    """Return a survivor's assertions, without the endings whose replacement came to nothing."""
    return [
        assertion
        for assertion in merges.assertions_of(view, id)
        if not assertion.successor or _replaces(view, assertion.successor, id)
    ]


def _replaces(view: View, successor: str, id: str) -> bool:
    """Tell whether a successor counts: what was never true replaced nothing, and nothing replaces itself."""
    found = merges.roots(view, [successor])
    return any(record.status != "retracted" and record.id != id for record in found)


def status_of(view: View, record: Record) -> str:
    """Return whether a record is current, past, future, retracted, merged or archived."""
    return periods_of(view, record.id).status if record.status == "active" else record.status
