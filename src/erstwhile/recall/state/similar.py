"""Claims that resemble each other, where one may outdate the other. Resemblance only suggests: the caller decides."""

from collections.abc import Callable, Iterator
from itertools import islice
from operator import gt, lt

from erstwhile.model.records import Record
from erstwhile.model.time.dates import HOUR
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.state import merges
from erstwhile.recall.state.history import related
from erstwhile.recall.state.preload import preload_state
from erstwhile.recall.state.status import family_of, standing, triple_of, value_of
from erstwhile.recall.state.subjects import is_generic, values_given
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.state.verdicts import both_hold
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.state.wording import (
    CLOSE,
    CONFLICTS,
    contrast,
    has_same_values,
    is_news,
    share_a_name,
    tells_of_change,
)
from erstwhile.recall.view import View, per_view
from erstwhile.store.similar import SimilarPair

_SHOWN = 3
_CONSIDERED = 64
_PARAPHRASE = 0.85
_PRELOADED = 8
_TIED, _CLOSE_ENOUGH = 0.03, 0.75
_AT_ODDS = (*CONFLICTS, "later")
_DOUBTS_THE_OWNER = 0.5  # their word stands for long, so something loosely like it is bound to come along
_ONE_SITTING = HOUR // 6

Said = tuple[int, int]
Order = Callable[[Said, Said], bool]


def similar(view: View, record: Record) -> list[Record]:
    """The current claims, said before this one, that it may outdate. The closest comes first.

    An update nearly always outdates the closest. The others often share only a name with it, so they need a reason.
    """
    elsewhere = values_elsewhere(view, record, lt)
    found = list(islice(_lookalikes(view, record, lt), _SHOWN))
    claim = merges.root(view, record.id)
    alike = _alike(view, claim.id, lt)

    def closeness(other: Record) -> float:
        return max((alike[id].closeness for id in merges.ids(view, other.id) if id in alike), default=0)

    def has_a_reason(other: Record) -> bool:
        is_close = closeness(other) >= min(closeness(found[0]) - _TIED, _CLOSE_ENOUGH)
        is_one_relation = claim.relation == other.relation != ""
        return is_close or is_one_relation or bool(contrast(claim.text, other.text, closeness(other)))

    return _distinct([*filter(has_a_reason, found), *elsewhere])[:_SHOWN]


def newer(view: View, record: Record) -> list[Record]:
    """The current claims, said after this one, that may outdate it. Its likely update comes first, then the closest."""
    closest = islice(_lookalikes(view, record, gt), _SHOWN)
    updates = [*islice(likely_updates(view, record), 1), *later_elsewhere(view, record)]
    found = _distinct([*updates, *closest])
    if found and standing(view, record.id).status == "past":
        # It is known to be over, so a guess at what followed needs more than a shared name.
        found = [later for later in found if _may_follow(view, record, later)]
    return found[:_SHOWN]


def _may_follow(view: View, record: Record, later: Record) -> bool:
    pair = _alike(view, record.id, gt).get(later.id)
    if pair is None or is_news(later.text) or not share_a_name(record.text, later.text):
        return True
    return pair.closeness >= _CLOSE_ENOUGH or bool(contrast(record.text, later.text, pair.closeness))


def likely_updates(view: View, record: Record) -> Iterator[Record]:
    """For where there is room for one only, the likeliest first.

    What changes the claim, or a paraphrase of it, comes before what only follows it.
    """
    if record.kind != "claim" or record.type in ("event", "question"):
        return
    changes = (new for one in (record, *_paraphrases(view, record)) for new in _changes(view, one))
    for change in changes:
        if last_said(view, change.id) > last_said(view, record.id) and _is_undecided(view, record, change):
            yield change
    yield from _at_odds(view, record)
    yield from _followers(view, record)


def _changes(view: View, record: Record) -> Iterator[Record]:
    """The later claims that are at odds with it, or follow it and tell of a change."""
    paraphrases = _paraphrase_ids(view, record)
    yield from (later for later in _at_odds(view, record) if later.id not in paraphrases)
    yield from (later for later in _followers(view, record) if is_news(later.text) and later.id not in paraphrases)


def _paraphrases(view: View, record: Record) -> Iterator[Record]:
    found = _read(view, _paraphrase_ids(view, record)[:_SHOWN])
    return (other for other in found if other.status == "active" and are_seen_together(record, other))


def _paraphrase_ids(view: View, record: Record) -> list[str]:
    return [
        other.record
        for other in _pairs(view, record.id)
        if other.closeness >= _PARAPHRASE
        and not tells_of_change(record.text, other.text)
        and has_same_values(record.text, other.text)
        and contrast(record.text, other.text, other.closeness) not in CONFLICTS
    ]


def _followers(view: View, record: Record) -> Iterator[Record]:
    alike = _alike(view, record.id, gt)
    for later in islice(_lookalikes(view, record, gt), _SHOWN):
        if next(iter(_alike(view, later.id, lt)), "") not in merges.ids(view, record.id):
            continue
        if not is_owners(view, record.id) or later.id not in alike or _doubts_the_owner(record, alike[later.id]):
            yield later


def later_elsewhere(view: View, record: Record) -> list[Record]:
    """The values that other projects have since given for a subject of the same name, which may be the same thing."""
    return [other for other in values_elsewhere(view, record, gt) if not both_hold(view, record.id, other.id)]


def values_elsewhere(view: View, record: Record, in_order: Order) -> list[Record]:
    """The other current values of its subject and relation, in other histories, that began in this order to it."""
    triple = triple_of(view, record.id) if record.kind == "claim" and record.status == "active" else None
    if triple is None or triple.type == "event" or standing(view, record.id).status != "current":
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
        and standing(view, other.id).status == "current"
        and value_of(view, other.id) != value_of(view, record.id)
        and in_order(_begun(view, other.id), _begun(view, record.id))
        and not related(view, record.id, other.id)
    ]


def _may_replace_from_afar(view: View, relation: str, one: Record, other: Record) -> bool:
    """Whether two values of a relation could compete, though neither succession nor resemblance compares them."""
    known = vocabulary(view)
    if known.one_at_a_time(relation):
        return family_of(view, other.id) not in (None, family_of(view, one.id))
    if are_seen_together(one, other) or one.world != other.world or other.type == "event":
        return False
    if relation not in known.relations:
        return True
    # A relation that is declared to have several values gains one, unless the later sentence tells of a change.
    later = max(one, other, key=lambda claim: _begun(view, claim.id))
    return is_news(later.text)


def _begun(view: View, id: str) -> Said:
    """When its present period began, as far as is known."""
    lead = standing(view, id).lead()
    return (lead.begins, lead.assertion.ordinal) if lead else last_said(view, id)


def _distinct(records: list[Record]) -> list[Record]:
    return list({record.id: record for record in records}.values())


def _doubts_the_owner(record: Record, later: SimilarPair) -> bool:
    """A name alone brings any two sentences about Ana that close."""
    return later.closeness >= (_CLOSE_ENOUGH if share_a_name(record.text, later.text) else _DOUBTS_THE_OWNER)


def _at_odds(view: View, record: Record) -> Iterator[Record]:
    """The later claims whose wording conflicts with it. The last said comes first: a value may have changed often."""
    claim = merges.root(view, record.id)
    alike = _alike(view, claim.id, gt) if record.kind == "claim" else {}
    updates = (id for id in alike if contrast(claim.text, alike[id].text, alike[id].closeness) in _AT_ODDS)
    return _undecided(view, claim, sorted(updates, key=lambda id: alike[id].said, reverse=True), gt)


def preload_newer(view: View, records: list[Record]) -> None:
    """Read together most of what `newer` will need for all of these."""
    ids = [record.id for record in records if record.kind == "claim" and record.status == "active"]
    _preload_pairs(view, ids)
    pairs = _pairs_read(view)
    # The similar claims, and then the closest of theirs, which may update a paraphrase.
    first = [pair.record for id in ids for pair in pairs[id][:_PRELOADED]]
    _preload_pairs(view, first)
    second = [pair.record for id in dict.fromkeys(first) for pair in pairs[id][:_PRELOADED]]
    preload_state(view, [*first, *second])


def _lookalikes(view: View, record: Record, in_order: Order) -> Iterator[Record]:
    if record.kind != "claim":
        return iter(())
    claim = merges.root(view, record.id)
    return _undecided(view, claim, list(_alike(view, claim.id, in_order)), in_order)


def _undecided(view: View, claim: Record, ids: list[str], in_order: Order) -> Iterator[Record]:
    ordered = (one for one in _read(view, ids) if in_order(last_said(view, one.id), last_said(view, claim.id)))
    return (other for other in ordered if _is_undecided(view, claim, other))


@per_view
def _alike(view: View, id: str, in_order: Order) -> dict[str, SimilarPair]:
    """The closest first, without those that plainly lie on the wrong side in time, which is half of them."""
    said, found = last_said(view, id), {}
    for other in _pairs(view, id):
        if other.record not in found and (other.was_merged or in_order(other.said, said)):
            found[other.record] = other
    return found


def _pairs(view: View, id: str) -> list[SimilarPair]:
    """Its look-alikes and those of what was merged into it, the closest first."""
    members = merges.ids(view, id)
    _preload_pairs(view, members)
    found = (other for member in members for other in _pairs_read(view)[member])
    return sorted(found, key=lambda other: -other.closeness)[:_CONSIDERED]


def _preload_pairs(view: View, ids: list[str]) -> None:
    read = _pairs_read(view)
    unread = [id for id in dict.fromkeys(ids) if id not in read]
    if unread:
        read.update(view.tables.similar.of(unread, view.position, _CONSIDERED))


@per_view
def _pairs_read(view: View) -> dict[str, list[SimilarPair]]:
    return {}


def _read(view: View, ids: list[str]) -> Iterator[Record]:
    """Their survivors, each once. The first few are usually enough, so the rest wait until they are asked for."""
    seen: set[str] = set()
    for some in (ids[:_SHOWN], ids[_SHOWN:]):
        view.preload(some)
        yield from (found := [record for record in merges.roots(view, some) if record.id not in seen])
        seen.update(record.id for record in found)


@per_view
def last_said(view: View, id: str) -> Said:
    sayings = [(one.said_at, one.ordinal) for one in merges.sayings(view, id) if one.stance == "says"]
    return max(sayings, default=(view.record(id).at, 0))


def _is_undecided(view: View, claim: Record, other: Record) -> bool:
    return (
        other.status == "active"
        and other.world == claim.world
        and are_seen_together(claim, other)
        and may_compete(view, claim, other)
        and standing(view, other.id).status == "current"
        and not related(view, claim.id, other.id)
        and not both_hold(view, claim.id, other.id)
    )


def may_compete(view: View, one: Record, other: Record) -> bool:
    """False where, however alike they are, neither can be taken for an update of the other."""
    if (one.type == "question") != (other.type == "question") or _joins(view, one) or _joins(view, other):
        return False
    if {one.type, other.type} == {"decision", "outcome"}:
        return False
    if _about_different_things(view, one, other) or rests_on(view, one, other) or rests_on(view, other, one):
        return False
    if not _said_together(view, one, other) or tells_of_change(one.text, other.text):
        return True
    # Who lists several things at once means them all, unless they are at odds.
    return not (one.object and other.object) and contrast(one.text, other.text, CLOSE) in CONFLICTS


def rests_on(view: View, inference: Record, premise: Record) -> bool:
    return any(link.target in merges.ids(view, premise.id) for link in merges.links_from(view, inference.id, "premise"))


def _joins(view: View, claim: Record) -> bool:
    """It only ties two records together, as an answer to its question, and so repeats their words."""
    subject = claim.object and view.find(claim.subject)
    return bool(subject and subject.kind != "entity")


def _said_together(view: View, one: Record, other: Record) -> bool:
    """Another memory dated each item of a list as it stored it."""
    gap = abs(last_said(view, one.id)[0] - last_said(view, other.id)[0])
    return gap <= _ONE_SITTING * (one.authority == other.authority == "import")


def _about_different_things(view: View, one: Record, other: Record) -> bool:
    """Only triples can tell. One with the other's ends swapped may say the same thing the other way round."""
    if not (one.subject and other.subject):
        return False
    if not (_names(view, one, other.subject) and _names(view, other, one.subject)):
        return True
    # Where Ana lives says nothing of where she works. What she likes may well outdate her dislike of the same thing.
    known = vocabulary(view).relations
    are_two_relations = one.relation != other.relation and one.relation in known and other.relation in known
    return are_two_relations and bool(one.object and other.object) and not _names(view, one, other.object)


def _names(view: View, triple: Record, entity: str) -> bool:
    ends = merges.roots(view, [triple.subject, triple.object])
    return any(root in ends for root in merges.roots(view, [entity]))
