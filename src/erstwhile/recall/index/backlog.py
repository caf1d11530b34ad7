"""The order in which entries get their vectors: what was said last comes first, whenever it was imported."""

import numpy as np

from erstwhile.recall.index.entries import LAYOUT, EntryInfo
from erstwhile.recall.space import Space
from erstwhile.store.index import Index

_CHUNK = 20_000


class BacklogOrder:
    """Hands out each waiting entry once. Those that arrive meanwhile take their place among the rest."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._keys = np.empty(0, np.int64)  # the oldest first
        self._times = np.empty(0, np.int64)
        self._highest = 0

    def take(self, count: int) -> list[int]:
        """Return up to so many entries that still wait, or none if all have been handed out."""
        with self._space.view() as view:
            self._add_arrivals(view.index)
            while len(self._keys):
                keys = self._keys[-count:].tolist()
                self._keys = self._keys[:-count]
                self._times = self._times[:-count]
                waiting = view.index.waiting_among(keys)  # another process may be at work too
                if waiting:
                    return waiting
        return []

    def _add_arrivals(self, index: Index) -> None:
        keys = [self._keys]
        times = [self._times]
        while rows := index.backlog_traits(self._highest, _CHUNK):
            self._highest = rows[-1][0]
            keys.append(np.array([key for key, _ in rows], np.int64))
            times.append(np.array([_said_at(traits) for _, traits in rows], np.int64))
        if len(keys) > 1:
            order = np.argsort(np.concatenate(times), kind="stable")
            self._keys = np.concatenate(keys)[order]
            self._times = np.concatenate(times)[order]


def _said_at(traits: bytes) -> int:
    if len(traits) != LAYOUT.size:  # a search names the damage
        return 0
    return EntryInfo(*LAYOUT.unpack(traits)).at
