"""Claims that resemble each other, where one may outdate the other. Resemblance only suggests: the caller decides."""

from collections.abc import Callable, Iterator
from itertools import islice
from operator import gt, lt

from erstwhile.model.records import GLOBAL, Record
from erstwhile.recall import merges
from erstwhile.recall.lineage import related
from erstwhile.recall.standing import standing
from erstwhile.recall.view import View, per_view
from erstwhile.recall.vocabulary import vocabulary
from erstwhile.store.lookalikes import Lookalikes

_SHOWN = 3
_CONSIDERED = 64

Said = tuple[int, int]
Order = Callable[[Said, Said], bool]


def similar(view: View, record: Record) -> list[Record]:
    """The current claims, said before this one, that it may outdate. The closest comes first."""
    return _lookalikes(view, record, lt)


def newer(view: View, record: Record) -> list[Record]:
    """The current claims, said after this one, that may outdate it. The closest comes first."""
    return _lookalikes(view, record, gt)


def expect_newer(view: View, records: list[Record]) -> None:
    """Reads at once most of what `newer` will need for all of these."""
    claims = (record for record in records if record.kind == "claim" and record.status == "active")
    view.preload(id for claim in claims for id in _alike(view, claim.id, gt)[:_SHOWN])


def _lookalikes(view: View, record: Record, in_order: Order) -> list[Record]:
    if record.kind != "claim":
        return []
    claim = merges.root(view, record.id)
    alike = _read(view, _alike(view, claim.id, in_order))
    ordered = (one for one in alike if in_order(_last_said(view, one.id), _last_said(view, claim.id)))
    return list(islice((other for other in ordered if _is_undecided(view, claim, other)), _SHOWN))


@per_view
def _alike(view: View, id: str, in_order: Order) -> list[str]:
    """Without those that plainly lie on the wrong side in time, which is half of them."""
    table = Lookalikes(view.ledger.connection)
    alike = table.of(merges.ids(view, id), view.position, _CONSIDERED)
    times = table.last_said(alike, view.position) if alike else {}
    said = _last_said(view, id)
    return [other for other in alike if other not in times or in_order(times[other], said)]


def _read(view: View, ids: list[str]) -> Iterator[Record]:
    """Their survivors, each once. The first few are usually enough, so the rest wait until they are asked for."""
    seen: set[str] = set()
    for some in (ids[:_SHOWN], ids[_SHOWN:]):
        view.preload(some)
        yield from (found := [record for record in merges.roots(view, some) if record.id not in seen])
        seen.update(record.id for record in found)


@per_view
def _last_said(view: View, id: str) -> Said:
    sayings = [(one.said_at, one.ordinal) for one in merges.sayings(view, id) if one.stance == "says"]
    return max(sayings, default=(view.record(id).at, 0))


def _is_undecided(view: View, claim: Record, other: Record) -> bool:
    return (
        other.status == "active"
        and other.world == claim.world
        and (other.project == claim.project or GLOBAL in (other.project, claim.project))
        and not _about_different_things(view, claim, other)
        and standing(view, other.id).status == "current"
        and not related(view, claim.id, other.id)
    )


def _about_different_things(view: View, one: Record, other: Record) -> bool:
    """Only triples can tell. One whose subject is the other's object may say the same thing the other way round."""
    if not (one.subject and other.subject):
        return False
    if not (_names(view, one, other.subject) or _names(view, other, one.subject)):
        return True
    # Where Ana lives says nothing of where she works. What she likes may well outdate her dislike of the same thing.
    known = vocabulary(view).relations
    are_two_relations = one.relation != other.relation and one.relation in known and other.relation in known
    return are_two_relations and bool(one.object and other.object) and not _names(view, one, other.object)


def _names(view: View, triple: Record, entity: str) -> bool:
    ends = merges.roots(view, [triple.subject, triple.object])
    return any(root in ends for root in merges.roots(view, [entity]))
