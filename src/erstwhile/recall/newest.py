"""What a reader needs of the newest records of a kind, kept with the space and caught up after each write."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from erstwhile.model.records import Kind, Record
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _Kept:
    epoch: str
    position: int
    summaries: dict[str, Any]  # by id, the most recently written first. Threads share it, so it is never altered.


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
