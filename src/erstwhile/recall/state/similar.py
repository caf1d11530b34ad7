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
from erstwhile.recall.state.status import family_of, periods_of, triple_of, value_of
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
_PRELOADED = 5
_TIED = 0.03
_CLOSE_ENOUGH = 0.75
_AT_ODDS = (*CONFLICTS, "later")
_DOUBTS_THE_OWNER = 0.5  # their word stands for long, so something loosely like it is bound to come along
_ONE_SITTING = HOUR // 6

Said = tuple[int, int]  # a time, and the ordinal of an assertion
Order = Callable[[Said, Said], bool]  # `lt` for those said before a claim, `gt` for those said after it


def similar(view: View, record: Record) -> list[Record]:
    """Return the current claims, said before this one, that it may outdate. The closest comes first.

    An update nearly always outdates the closest. The others often share only a name with it, so they need a reason.
    """
    elsewhere = values_elsewhere(view, record, lt)
    found = list(islice(_similar_claims(view, record, lt), _SHOWN))
    claim = merges.root(view, record.id)
    pairs = _pairs_in_order(view, claim.id, lt)

    def closeness(other: Record) -> float:
        return max((pairs[id].closeness for id in merges.ids(view, other.id) if id in pairs), default=0)

    def has_a_reason(other: Record) -> bool:
        is_close = closeness(other) >= min(closeness(found[0]) - _TIED, _CLOSE_ENOUGH)
        is_one_relation = claim.relation == other.relation != ""
        return is_close or is_one_relation or bool(contrast(claim.text, other.text, closeness(other)))

    return _distinct([*filter(has_a_reason, found), *elsewhere])[:_SHOWN]


def newer(view: View, record: Record) -> list[Record]:
    """Return the current claims, said after this one, that may outdate it: its likely update, then the closest."""
    return list(_newer(view, record.id))


@per_view
def _newer(view: View, id: str) -> list[Record]:
    record = view.record(id)
    closest = islice(_similar_claims(view, record, gt), _SHOWN)
    updates = [*islice(likely_updates(view, record), 1), *later_elsewhere(view, record)]
    found = _distinct([*updates, *closest])
    if found and periods_of(view, record.id).status == "past":
        # It is known to be over, so a guess at what followed needs more than a shared name.
        found = [later for later in found if _may_follow(view, record, later)]
    return found[:_SHOWN]


def _may_follow(view: View, record: Record, later: Record) -> bool:
    """Tell whether a later claim has more in common with an ended one than a name."""
    pair = _pairs_in_order(view, record.id, gt).get(later.id)
    if pair is None or is_news(later.text) or not share_a_name(record.text, later.text):
        return True
    return pair.closeness >= _CLOSE_ENOUGH or bool(contrast(record.text, later.text, pair.closeness))


def likely_updates(view: View, record: Record) -> Iterator[Record]:
    """Yield the claims that may update this one, the likeliest first, for where there is room for one only.

    What changes the claim, or a paraphrase of it, comes before what only follows it.
    """
    if record.kind != "claim" or record.type in ("event", "question"):
        return
    for wording in (record, *_paraphrases(view, record)):
        for change in _changes(view, wording):
            if last_said(view, change.id) > last_said(view, record.id) and _is_undecided(view, record, change):
                yield change
    yield from _at_odds(view, record)
    yield from _followers(view, record)


def _changes(view: View, record: Record) -> Iterator[Record]:
    """Yield the later claims that are at odds with this one, or follow it and tell of a change."""
    paraphrases = _paraphrase_ids(view, record)
    yield from (later for later in _at_odds(view, record) if later.id not in paraphrases)
    later_pairs = _pairs_in_order(view, merges.root(view, record.id).id, gt).values()
    # Finding the followers reads each one's own pairs, so that is done only where one of them may be news.
    if any(pair.was_merged or is_news(pair.text) for pair in later_pairs):
        yield from (later for later in _followers(view, record) if is_news(later.text) and later.id not in paraphrases)


def _paraphrases(view: View, record: Record) -> Iterator[Record]:
    found = _survivors(view, _paraphrase_ids(view, record)[:_SHOWN])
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
    """Yield the later claims whose own closest earlier claim is this one."""
    pairs = _pairs_in_order(view, record.id, gt)
    for later in islice(_similar_claims(view, record, gt), _SHOWN):
        its_closest = next(iter(_pairs_in_order(view, later.id, lt)), "")
        if its_closest not in merges.ids(view, record.id):
            continue
        if not is_owners(view, record.id) or later.id not in pairs or _doubts_the_owner(record, pairs[later.id]):
            yield later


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
    if relation not in known.relations:
        return True
    # A relation that is declared to have several values gains one, unless the later sentence tells of a change.
    later = max(one, other, key=lambda claim: _begun(view, claim.id))
    return is_news(later.text)


def _begun(view: View, id: str) -> Said:
    """Return when a claim's present period began, as far as is known."""
    lead = periods_of(view, id).lead()
    return (lead.begins, lead.assertion.ordinal) if lead else last_said(view, id)


def _distinct(records: list[Record]) -> list[Record]:
    return list({record.id: record for record in records}.values())


def _doubts_the_owner(record: Record, later: SimilarPair) -> bool:
    """Tell whether a claim is close enough to doubt the owner's. A name alone brings any two about Ana close."""
    return later.closeness >= (_CLOSE_ENOUGH if share_a_name(record.text, later.text) else _DOUBTS_THE_OWNER)


def _at_odds(view: View, record: Record) -> Iterator[Record]:
    """Return the later claims whose wording conflicts with it, the last said first: a value may change often."""
    claim = merges.root(view, record.id)
    pairs = _pairs_in_order(view, claim.id, gt) if record.kind == "claim" else {}
    updates = (id for id in pairs if contrast(claim.text, pairs[id].text, pairs[id].closeness) in _AT_ODDS)
    return _undecided(view, claim, sorted(updates, key=lambda id: pairs[id].said, reverse=True), gt)


def preload_newer(view: View, records: list[Record]) -> None:
    """Read together most of what `newer` will need for all of these."""
    ids = [record.id for record in records if record.kind == "claim" and record.status == "active"]
    _preload_pairs(view, ids)
    # Only the later claims can outdate one, and its paraphrases, whose updates are its own too.
    needed: list[str] = []
    for id in ids:
        needed += islice(_pairs_in_order(view, id, gt), _PRELOADED)
        needed += _paraphrase_ids(view, view.record(id))[:_SHOWN]
    _preload_pairs(view, needed)
    preload_state(view, needed)


def _similar_claims(view: View, record: Record, in_order: Order) -> Iterator[Record]:
    if record.kind != "claim":
        return iter(())
    claim = merges.root(view, record.id)
    return _undecided(view, claim, list(_pairs_in_order(view, claim.id, in_order)), in_order)


def _undecided(view: View, claim: Record, ids: list[str], in_order: Order) -> Iterator[Record]:
    """Return those of these claims that were said in this order to it, and may compete with it."""
    ordered = (
        other for other in _survivors(view, ids) if in_order(last_said(view, other.id), last_said(view, claim.id))
    )
    return (other for other in ordered if _is_undecided(view, claim, other))


@per_view
def _pairs_in_order(view: View, id: str, in_order: Order) -> dict[str, SimilarPair]:
    """Return a claim's pairs, the closest first, without that half which plainly lies on the wrong side in time."""
    said = last_said(view, id)
    found: dict[str, SimilarPair] = {}
    for other in _pairs(view, id):
        if other.record not in found and (other.was_merged or in_order(other.said, said)):
            found[other.record] = other
    return found


def _pairs(view: View, id: str) -> list[SimilarPair]:
    """Return the pairs of a claim and of what was merged into it, the closest first."""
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


def _survivors(view: View, ids: list[str]) -> Iterator[Record]:
    """Yield these records' survivors, each once. The first few are usually enough, so the rest are read later."""
    seen: set[str] = set()
    for some in (ids[:_SHOWN], ids[_SHOWN:]):
        view.preload(some)
        found = [record for record in merges.roots(view, some) if record.id not in seen]
        yield from found
        seen.update(record.id for record in found)


@per_view
def last_said(view: View, id: str) -> Said:
    """Return when a record was last said."""
    assertions = merges.assertions_of(view, id)
    times = [(assertion.said_at, assertion.ordinal) for assertion in assertions if assertion.stance == "says"]
    return max(times, default=(view.record(id).at, 0))


def _is_undecided(view: View, claim: Record, other: Record) -> bool:
    """Tell whether the other claim is current, may compete with this one, and nobody has said how they relate."""
    return (
        other.status == "active"
        and other.world == claim.world
        and are_seen_together(claim, other)
        and may_compete(view, claim, other)
        and periods_of(view, other.id).status == "current"
        and not related(view, claim.id, other.id)
        and not both_hold(view, claim.id, other.id)
    )


def may_compete(view: View, one: Record, other: Record) -> bool:
    """Return False where, however alike two claims are, neither can be taken for an update of the other."""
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
    """Tell whether one record has the other as a direct premise."""
    return any(link.target in merges.ids(view, premise.id) for link in merges.links_from(view, inference.id, "premise"))


def _joins(view: View, claim: Record) -> bool:
    """Tell whether a claim only ties two records together, as an answer to its question, and repeats their words."""
    if not claim.object:
        return False
    subject = view.find(claim.subject)
    return subject is not None and subject.kind != "entity"


def _said_together(view: View, one: Record, other: Record) -> bool:
    """Tell whether two claims were said at once. Another memory dated each item of a list as it stored it."""
    gap = abs(last_said(view, one.id)[0] - last_said(view, other.id)[0])
    if one.authority == other.authority == "import":
        return gap <= _ONE_SITTING
    return gap == 0


def _about_different_things(view: View, one: Record, other: Record) -> bool:
    """Tell whether two triples concern different things. Swapped ends may say the same the other way round."""
    if not (one.subject and other.subject):
        return False
    if not (_names(view, one, other.subject) and _names(view, other, one.subject)):
        return True
    # Where Ana lives says nothing of where she works. What she likes may well outdate her dislike of the same thing.
    known = vocabulary(view).relations
    are_two_relations = one.relation != other.relation and one.relation in known and other.relation in known
    return are_two_relations and bool(one.object and other.object) and not _names(view, one, other.object)


def _names(view: View, triple: Record, entity: str) -> bool:
    """Tell whether a triple has this entity as its subject or its object."""
    ends = merges.roots(view, [triple.subject, triple.object])
    return any(root in ends for root in merges.roots(view, [entity]))
