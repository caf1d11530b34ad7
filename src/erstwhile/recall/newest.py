"""What a reader needs of the newest or the foremost records, kept with the space and caught up after each write."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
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
    summaries: dict[str, Any]  # by id, the most recently written first. Threads share it, so it is never altered.


@dataclass(frozen=True, slots=True)
class _Shortlist:
    epoch: str
    position: int
    ids: list[str]


def newest(view: View, kind: Kind, most: int, summarise: Callable[[Record], T]) -> Mapping[str, T]:
    """Return a summary of each of the `most` newest active records of a kind, by id, the newest first.

    Only what was written since the last call is read, so `summarise` must depend on nothing but its record.
    """
    if view.shared is None:
        return _read(view, kind, most, summarise)
    key = (newest, kind, most, summarise)
    epoch = view.shared.edition.epoch
    kept: _Kept | None = view.shared.results.get(key)
    if kept is None or kept.epoch != epoch or kept.position > view.position:
        summaries = _read(view, kind, most, summarise)
    elif kept.position == view.position:
        return kept.summaries
    else:
        summaries = _caught_up(view, kept, kind, most, summarise)
    view.shared.results[key] = _Kept(epoch, view.position, summaries)
    return summaries


def _read(view: View, kind: Kind, most: int, summarise: Callable[[Record], T]) -> dict[str, T]:
    records = view.ledger.selected(view.position, Selection(kinds=[kind]), limit=most)
    return {record.id: summarise(record) for record in records}


def _caught_up(view: View, kept: _Kept, kind: Kind, most: int, summarise: Callable[[Record], T]) -> dict[str, T]:
    written = view.ledger.active_since(kept.position, view.position, kind, limit=most)
    closed = view.ledger.ids_closed_since(kept.position, view.position)
    summaries = {record.id: summarise(record) for record in written}
    still_standing = ((id, summary) for id, summary in kept.summaries.items() if id not in closed)
    summaries.update(islice(still_standing, most - len(summaries)))
    if len(summaries) < most == len(kept.summaries):  # there is room again for older ones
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
