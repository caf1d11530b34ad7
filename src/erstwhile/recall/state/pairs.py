"""A claim's neighbours in the index, with their stored judgements, and which of them could compete with it at all."""

from dataclasses import replace
from typing import NamedTuple

from erstwhile.model.judgements import VERY_SURE, Judgement
from erstwhile.model.records import Record
from erstwhile.model.time.dates import HOUR
from erstwhile.recall.state import merges
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View, per_view
from erstwhile.store.similar import SimilarPair

_CONSIDERED = 64
_ONE_SITTING = HOUR // 6
_BEYOND_DOUBT = 0.99

Said = tuple[int, int]  # a time, and the ordinal of an assertion


class Neighbour(NamedTuple):
    """A claim that resembles another, seen from that other."""

    id: str  # of the survivor
    closeness: float
    said: Said
    is_later: bool
    entries: tuple[int, int]  # of the earlier sentence and the later
    judgement: Judgement | None
    is_waiting: bool  # the pair judge has yet to see the later of the two

    @property
    def label(self) -> str:
        """The judgement's label, or "" if there is none."""
        return self.judgement.label if self.judgement else ""


def neighbours(view: View, id: str) -> list[Neighbour]:
    """Return the neighbours of a claim and of what was merged into it, the closest first."""
    return _neighbours(view, id, False)


def neighbours_in_question(view: View, id: str) -> list[Neighbour]:
    """Return enough of `neighbours` to tell what may replace or repeat a claim. Most claims have none of those."""
    return _neighbours(view, id, True)


@per_view
def _neighbours(view: View, id: str, in_question: bool) -> list[Neighbour]:
    """Return the stored neighbours, with the updates that follow from their judgements.

    Two claims that each replace the same earlier one give values for one thing. So the later of them replaces the
    other, unless the pair judge is very sure that both hold.
    """
    found = _stored_neighbours(view, id, in_question)
    if not any(map(_may_be_a_rival, found)):
        return found
    rivals = _other_updates(view, found)
    return [_as_replacing(near) if near.id in rivals and _may_be_a_rival(near) else near for near in found]


def _may_be_a_rival(near: Neighbour) -> bool:
    judgement = near.judgement
    return judgement is not None and judgement.label in ("both", "unsure") and judgement.both < VERY_SURE


def _other_updates(view: View, found: list[Neighbour]) -> set[str]:
    """Return the claims that replace what the claim with these neighbours replaces."""
    replaced = [near.id for near in found if near.label == "replaces" and not near.is_later]
    preload_pairs(view, replaced, in_question=True)
    theirs = [near for id in replaced for near in _stored_neighbours(view, id, True)]
    return {near.id for near in theirs if near.label == "replaces" and near.is_later}


def _as_replacing(near: Neighbour) -> Neighbour:
    assert near.judgement is not None
    return near._replace(judgement=replace(near.judgement, label="replaces"))


@per_view
def _stored_neighbours(view: View, id: str, in_question: bool) -> list[Neighbour]:
    members = merges.ids(view, id)
    if len(members) > 1:  # one member's `both` may overrule what was said of another
        in_question = False
    preload_pairs(view, members, in_question=in_question)
    pairs = [pair for member in members for pair in _pairs_read(view, in_question)[member]]
    if not pairs:
        return []
    view.preload(pair.record for pair in pairs if pair.was_merged)
    found: dict[str, Neighbour] = {}
    for pair in sorted(pairs, key=lambda pair: -pair.closeness):
        neighbour = _neighbour(view, pair, last_said(view, id))
        known = found.get(neighbour.id)
        if known is None or (neighbour.judgement and not known.judgement):
            found[neighbour.id] = neighbour
    return [neighbour for neighbour in found.values() if neighbour.id not in members]


def _neighbour(view: View, pair: SimilarPair, ours: Said) -> Neighbour:
    id = pair.record
    said = pair.said
    if pair.was_merged and view.find(id):
        id = merges.root(view, id).id
        said = last_said(view, id)
    if said > ours:
        entries = (pair.our_entry, pair.entry)
        return Neighbour(id, pair.closeness, said, True, entries, pair.as_later, not pair.is_judged)
    entries = (pair.entry, pair.our_entry)
    return Neighbour(id, pair.closeness, said, False, entries, pair.as_earlier, not pair.is_ours_judged)


def preload_pairs(view: View, ids: list[str], *, in_question: bool = False) -> None:
    """Read in one statement what `neighbours` needs for these claims, or only what `neighbours_in_question` does."""
    read = _pairs_read(view, in_question)
    unread = [id for id in dict.fromkeys(ids) if id not in read]
    if unread:
        found = view.tables.similar.of(unread, view.position, _CONSIDERED, in_question=in_question)
        read.update(found)
        _pairs_read(view, True).update(found)


def note_unpaired(view: View, ids: list[str]) -> None:
    """Note that these claims are not indexed yet, which saves asking for their pairs."""
    for in_question in (False, True):
        _pairs_read(view, in_question).update({id: [] for id in ids})


@per_view
def _pairs_read(view: View, in_question: bool) -> dict[str, list[SimilarPair]]:
    return {}


def judgement_of(view: View, one: Record, other: Record) -> Judgement | None:
    """Return what the pair judge said of two claims, in the order in which they were said."""
    return _judgement_among(view, neighbours(view, one.id), other)


def _judgement_among(view: View, found: list[Neighbour], other: Record) -> Judgement | None:
    survivor = merges.root(view, other.id).id
    return next((near.judgement for near in found if near.id == survivor), None)


def label_of(view: View, one: Record, other: Record) -> str:
    """Return the label of two claims' judgement, or "" if they have none."""
    judgement = judgement_of(view, one, other)
    return judgement.label if judgement else ""


@per_view
def last_said(view: View, id: str) -> Said:
    """Return when a record was last said."""
    assertions = merges.assertions_of(view, id)
    times = [(assertion.said_at, assertion.ordinal) for assertion in assertions if assertion.stance == "says"]
    return max(times, default=(view.record(id).at, 0))


def is_confirmed_since(view: View, one: Record, other: Record) -> bool:
    """Tell whether the earlier of two claims was confirmed after the later was said."""
    earlier, later = sorted((one, other), key=lambda claim: last_said(view, claim.id))
    return any(
        assertion.stance == "confirms" and (assertion.said_at, assertion.ordinal) > last_said(view, later.id)
        for assertion in merges.assertions_of(view, earlier.id)
    )


def may_compete(view: View, one: Record, other: Record) -> bool:
    """Return False where, however alike two claims are, neither can be taken for an update of the other."""
    if not are_comparable(view, one, other):
        return False
    # Who lists several things at once means them all, unless the pair judge finds otherwise.
    if not _said_together(view, one, other):
        return True
    judgement = _judgement_among(view, neighbours_in_question(view, one.id), other)
    return judgement is not None and judgement.label in ("replaces", "same")


def are_listed_together(view: View, one: Record, other: Record) -> bool:
    """Tell whether two claims were said at once, and neither corrects the other beyond doubt."""
    if not _said_together(view, one, other):
        return False
    judgement = _judgement_among(view, neighbours_in_question(view, one.id), other)
    return judgement is None or judgement.replaces < _BEYOND_DOUBT


def are_comparable(view: View, one: Record, other: Record) -> bool:
    """Tell whether two claims' types, triples and premises leave it to their wording how they relate."""
    if (one.type == "question") != (other.type == "question") or _joins(view, one) or _joins(view, other):
        return False
    if {one.type, other.type} == {"decision", "outcome"} or one.world != other.world:
        return False
    if one.object and other.object and one.relation == other.relation and _said_together(view, one, other):
        return False
    return not (_about_different_things(view, one, other) or rests_on(view, one, other) or rests_on(view, other, one))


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
