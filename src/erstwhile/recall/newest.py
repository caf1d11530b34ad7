"""What a reader needs of the newest or the foremost records, kept with the space and caught up after each write."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from erstwhile.model.records import Kind, Record
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

T = TypeVar("T")
Shortlisting = Callable[[View, Selection, int], list[Record]]

_MOST_WRITTEN = 5_000  # with more, a shortlist is read anew


@dataclass(frozen=True, slots=True)
class _Kept:
    epoch: str
    position: int
    value: Any  # threads share it, so it is never altered


@dataclass(frozen=True, slots=True)
class _Shortlist:
    epoch: str
    position: int
    ids: list[str]


def kept_up(view: View, key: Hashable, read: Callable[[], T], catch_up: Callable[[T, int], T]) -> T:
    """Return `read()`, and keep it with the space.

    After a write, `catch_up` gets the kept value and its position, and returns the present one without altering it.
    """
    if view.shared is None:
        return read()
    epoch = view.shared.edition.epoch
    kept: _Kept | None = view.shared.results.get(key)
    if kept is None or kept.epoch != epoch or kept.position > view.position:
        value = read()
    elif kept.position == view.position:
        value = kept.value
    else:
        value = catch_up(kept.value, kept.position)
    view.shared.results[key] = _Kept(epoch, view.position, value)
    return value


def newest(view: View, kind: Kind, most: int, summarise: Callable[[Record], T]) -> Mapping[str, T]:
    """Return a summary of each of the `most` newest active records of a kind, by id, the newest first.

    Only what was written since the last call is read, so `summarise` must depend on nothing but its record.
    """
    asked = (kind, most, summarise)
    return kept_up(view, (newest, *asked), partial(_read, view, *asked), partial(_caught_up, view, *asked))


def _read(view: View, kind: Kind, most: int, summarise: Callable[[Record], T]) -> dict[str, T]:
    records = view.ledger.selected(view.position, Selection(kinds=[kind]), limit=most)
    return {record.id: summarise(record) for record in records}


def _caught_up(
    view: View, kind: Kind, most: int, summarise: Callable[[Record], T], kept: dict[str, T], earlier: int
) -> dict[str, T]:
    written = view.ledger.active_since(earlier, view.position, kind, limit=most)
    closed = view.ledger.ids_closed_since(earlier, view.position)
    summaries = {record.id: summarise(record) for record in written}
    still_standing = ((id, summary) for id, summary in kept.items() if id not in closed)
    summaries.update(islice(still_standing, most - len(summaries)))
    if len(summaries) < most == len(kept):  # there is room again for older ones
        return _read(view, kind, most, summarise)
    return summaries


def shortlist(view: View, selection: Selection, read: Shortlisting, *, limit: int) -> list[Record]:
    """Return `read(view, selection, limit)`, without going through all of a project's records each time.

    `read` must choose and order records by their own rows alone. What it chose is kept for each of the selection's
    shares, so that projects have the global one in common. It then chooses among those and what was written since.
    """
    shares = [share for share in selection.shares if not selection.projects or share.project in selection.projects]
    if view.shared is None or not shares:
        return read(view, selection, limit)
    lists = [_shortlist_of(view, replace(selection, shares=[share]), read, limit) for share in shares]
    filled = [records for records in lists if records]
    if len(filled) <= 1:
        return filled[0] if filled else []
    return read(view, replace(selection, ids=[record.id for records in filled for record in records]), limit)


def _shortlist_of(view: View, selection: Selection, read: Shortlisting, limit: int) -> list[Record]:
    assert view.shared is not None
    key = (shortlist, read, repr(selection), limit)
    epoch = view.shared.edition.epoch
    kept: _Shortlist | None = view.shared.results.get(key)
    ids = _contenders(view, kept, limit) if kept and kept.epoch == epoch else None
    if ids is None:
        records = read(view, selection, limit)
    else:
        records = read(view, replace(selection, ids=ids), limit) if ids else []
    view.shared.results[key] = _Shortlist(epoch, view.position, [record.id for record in records])
    return records


def _contenders(view: View, kept: _Shortlist, limit: int) -> list[str] | None:
    """Return the ids of all records that can be on a kept list now, or None if any record can."""
    if kept.position == view.position:
        return kept.ids
    if kept.position > view.position:
        return None
    is_full = len(kept.ids) == limit
    if is_full and not view.ledger.ids_closed_since(kept.position, view.position).isdisjoint(kept.ids):
        return None
    written = view.ledger.ids_written_since(kept.position, limit=_MOST_WRITTEN)
    return [*kept.ids, *written] if len(written) < _MOST_WRITTEN else None
