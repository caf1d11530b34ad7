"""Claims that resemble each other, where one may outdate the other. Resemblance only suggests: the caller decides."""

from collections.abc import Callable
from itertools import islice
from operator import gt, lt

from erstwhile.model.records import GLOBAL, Record
from erstwhile.recall import merges
from erstwhile.recall.lineage import related
from erstwhile.recall.standing import standing
from erstwhile.recall.view import View
from erstwhile.store.lookalikes import Lookalikes

_SHOWN = 3
_CONSIDERED = 64

Said = tuple[int, int]


def similar(view: View, record: Record) -> list[Record]:
    """The current claims, said before this one, that it may outdate. The closest comes first."""
    return _lookalikes(view, record, lt)


def newer(view: View, record: Record) -> list[Record]:
    """The current claims, said after this one, that may outdate it. The closest comes first."""
    return _lookalikes(view, record, gt)


def _lookalikes(view: View, record: Record, in_order: Callable[[Said, Said], bool]) -> list[Record]:
    if record.kind != "claim":
        return []
    claim = merges.root(view, record.id)
    alike = Lookalikes(view.ledger.connection).of(merges.ids(view, claim.id), view.position, _CONSIDERED)
    ordered = (one for one in merges.roots(view, alike) if in_order(_last_said(view, one), _last_said(view, claim)))
    return list(islice((other for other in ordered if _is_undecided(view, claim, other)), _SHOWN))


def _last_said(view: View, claim: Record) -> Said:
    sayings = (one for one in merges.sayings(view, claim.id) if one.stance == "says")
    return max(((one.said_at, one.ordinal) for one in sayings), default=(claim.at, 0))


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
    return not (_names(view, one, other.subject) or _names(view, other, one.subject))


def _names(view: View, triple: Record, entity: str) -> bool:
    ends = merges.roots(view, [triple.subject, triple.object])
    return any(root in ends for root in merges.roots(view, [entity]))
