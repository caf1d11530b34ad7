"""The pairs of claims that nobody has decided on, and the verdicts that the checks on pairs share."""

from collections.abc import Iterator

from erstwhile.model.proposals import Step
from erstwhile.model.records import GLOBAL, PERSONAL, Record
from erstwhile.model.writes import Verdict
from erstwhile.recall import lineage, merges
from erstwhile.recall.contrast import CLOSE, Contrast, contrast
from erstwhile.recall.lookalikes import last_said, may_compete, rests_on
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.standing import standing, value_of
from erstwhile.recall.trust import is_owners
from erstwhile.recall.view import View, per_view
from erstwhile.recall.vocabulary import vocabulary
from erstwhile.reflection.findings import Finding, Remedy, Scope, revision
from erstwhile.store.findings import Candidates

_CLOSE_PAIRS, _LOOSE_PAIRS = 3_000, 1_000
_READ_AT_ONCE = 50


def claim_pairs(scope: Scope, *wanted: Contrast) -> Iterator[tuple[Record, Record, Contrast]]:
    """The one that was said earlier comes first."""
    view = scope.view
    found = [pair for pair in _contrasted(view, tuple(scope.among)) if pair[2] in wanted]
    for place, (one, other, kind) in enumerate(found):
        if place % _READ_AT_ONCE == 0:
            view.preload(id for pair in found[place : place + _READ_AT_ONCE] for id in pair[:2])
        first, second = view.find(one), view.find(other)
        if first and second and are_undecided(view, first, second) and _may_be_one_matter(view, first, second, kind):
            yield *in_order_said(view, first, second), kind


@per_view
def _contrasted(view: View, among: tuple[str, ...]) -> list[tuple[str, str, Contrast]]:
    """From the index's texts alone, since reading the records costs far more."""
    table = Candidates(view.ledger.connection)
    if among:
        pairs = table.alike_among(among)
    else:
        pairs = [*table.alike(CLOSE, float("inf"), _CLOSE_PAIRS), *table.alike(0, CLOSE, _LOOSE_PAIRS)]
    # An update may share few words with what it outdates, so each claim's closest forerunner counts in any case.
    closest = {pair.other: pair for pair in sorted(pairs, key=lambda pair: pair.closeness)}
    kinds = ((pair, contrast(pair.one_text, pair.other_text, pair.closeness)) for pair in pairs)
    return [(pair.one, pair.other, kind or ("alike" if closest[pair.other] is pair else "")) for pair, kind in kinds]


def are_undecided(view: View, one: Record, other: Record) -> bool:
    return (
        one.status == other.status == "active"
        and one.world == other.world
        and are_seen_together(one, other)
        and are_current(view, one, other)
        and not lineage.related(view, one.id, other.id)
        and not (rests_on(view, one, other) or rests_on(view, other, one))
    )


def are_current(view: View, *records: Record) -> bool:
    return all(standing(view, record.id).status == "current" for record in records)


def _may_be_one_matter(view: View, one: Record, other: Record, kind: Contrast) -> bool:
    """Dates and triples tell what the wording can't."""
    if one.type == other.type == "event" and one.fields.get("date") != other.fields.get("date"):
        return False
    if kind != "same" and not may_compete(view, one, other):
        return False
    if not (one.subject and other.subject):
        return True
    if kind == "same" and value_of(view, one.id) != value_of(view, other.id):
        return False
    if merges.root(view, one.subject).id != merges.root(view, other.subject).id:
        return False
    if not {one.relation, other.relation} <= vocabulary(view).relations.keys():
        return True
    # Neither two values of a relation that is declared to have many, nor the values of two relations.
    return one.relation != other.relation and kind != "value"


def in_order_said(view: View, one: Record, other: Record) -> tuple[Record, Record]:
    return (one, other) if last_said(view, one.id) <= last_said(view, other.id) else (other, one)


def are_events(view: View, *records: Record) -> bool:
    return all(any(member.type == "event" for member in merges.group(view, record.id)) for record in records)


def one_at_a_time(view: View) -> list[str]:
    known = vocabulary(view)
    return [name for name in known.relations if known.one_at_a_time(name)]


def merge(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    """The first survives, unless the second applies more widely or is the owner's."""

    def rank(record: Record) -> tuple[bool, bool, bool]:
        return record.project != GLOBAL, record.project != PERSONAL, not is_owners(view, record.id)

    kept, absorbed = sorted(finding.subjects, key=rank)
    # An earlier verdict of the same call may have merged either of them.
    kept, absorbed = merges.root(view, kept.id), merges.root(view, absorbed.id)
    return [revision(kept.id, "merge", others=[absorbed.citation])] if kept.id != absorbed.id else []


def contradict(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    first, second = finding.subjects
    return [revision(second.id, "contradict", others=[first.citation])]


def end(place: int) -> Remedy:
    """The other one takes its place."""
    return lambda _, finding, __: [
        revision(finding.subjects[place].id, "end", others=[finding.subjects[1 - place].citation])
    ]
