"""Every index entry's traits and sketch, as arrays addressed by key. Each search loads only what is new."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erstwhile.providers.embedder import Vectors
from erstwhile.recall import vectors
from erstwhile.recall.traits import LAYOUT, Traits
from erstwhile.recall.vectors import Keys
from erstwhile.recall.view import View
from erstwhile.store.index import Index
from erstwhile.store.ledger import Selection

Mask = NDArray[np.bool_]

_TRAITS = np.dtype([(name, f"<{code}") for name, code in zip(Traits._fields, LAYOUT.format[1:], strict=True)])
_COLUMNS: dict[str, Any] = {name: _TRAITS[name] for name in Traits._fields}
_COLUMNS |= {"until": np.uint32, "next": np.uint32, "embedded": np.bool_}
_OPEN = 2**32 - 1
_CHUNK = 50_000


def integers(text: str) -> Keys:
    return np.fromstring(text, dtype=np.int64, sep=" ")


@dataclass(frozen=True, slots=True)
class Shelf:
    """The catalogue as one search sees it. Key 0 is no entry, and is never visible."""

    columns: dict[str, NDArray[Any]]
    sketches: list[NDArray[np.uint64]]
    average_length: float

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    @property
    def size(self) -> int:
        return len(self["since"])

    def visible(self, view: View, selection: Selection) -> Mask:
        mask: Mask = (self["since"] <= view.position) & (self["until"] > view.position)
        listed = view.index.numbers_outside if selection.is_broad else view.index.numbers_in
        numbers = integers(listed(view.position, selection))
        if numbers.size or not selection.is_broad:
            wanted = np.full(max(int(self["record"].max()), int(numbers.max(initial=0))) + 1, selection.is_broad)
            wanted[numbers] = not selection.is_broad
            mask &= wanted.take(self["record"])
        return mask

    def nearest(self, vector: Vectors, mask: Mask, count: int) -> Keys:
        """The entries whose signs differ least from the vector's. Scoring them properly is the caller's job."""
        mask = mask & self["embedded"]
        if np.count_nonzero(mask) <= count:
            return np.flatnonzero(mask)
        distances = np.zeros(self.size, np.uint16)
        words = vectors.signs(vector)
        # In slices that fit the processor's cache.
        for start in range(0, self.size, 32_768):
            part = slice(start, start + 32_768)
            for column, word in zip(self.sketches, words, strict=True):
                distances[part] += np.bitwise_count(column[part] ^ word)
        distances[~mask] = 64 * len(words) + 1
        bar = np.searchsorted(np.bincount(distances).cumsum(), count)
        keys = np.flatnonzero(distances <= bar)
        return keys[np.lexsort((-keys, distances[keys]))[:count]]


class Catalogue:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reset("")

    def _reset(self, epoch: str) -> None:
        self._epoch = epoch
        self._columns = {name: np.zeros(1, dtype) for name, dtype in _COLUMNS.items()}
        self._sketches: list[NDArray[np.uint64]] = []
        self._last_entry = self._last_sketch = self._last_closing = self._total_length = 0

    def shelf(self, index: Index) -> Shelf:
        """Call it in a read transaction only: a write may yet be rolled back."""
        with self._lock:
            state = index.state()
            if state.get("epoch", "") != self._epoch:
                self._reset(state.get("epoch", ""))
            self._load_entries(index)
            self._load_closings(index)
            self._load_sketches(index, int(state.get("dimensions", 0)))
            size = self._last_entry + 1
            return Shelf(
                {name: column[:size] for name, column in self._columns.items()},
                [column[:size] for column in self._sketches],
                max(self._total_length / size, 1),
            )

    def _load_entries(self, index: Index) -> None:
        last = index.next_key() - 1
        if last >= len(self._columns["since"]):
            capacity = last + last // 4 + 1_000
            self._columns = {name: _grown(column, capacity) for name, column in self._columns.items()}
            self._sketches = [_grown(column, capacity) for column in self._sketches]
        for after in range(self._last_entry, last, _CHUNK):
            upto = min(after + _CHUNK, last)
            rows = np.frombuffer(index.traits_between(after, upto), _TRAITS)
            for name in Traits._fields:
                self._columns[name][after + 1 : upto + 1] = rows[name]
            self._columns["until"][after + 1 : upto + 1] = _OPEN
            self._columns["next"][rows["previous"]] = np.arange(after + 1, upto + 1)
            self._columns["next"][0] = 0
            self._total_length += int(rows["length"].sum())
            self._last_entry = upto

    def _load_closings(self, index: Index) -> None:
        keys, positions = integers(index.closed_after(self._last_closing)).reshape(-1, 2).T
        self._columns["until"][keys] = positions
        self._last_closing = int(positions.max(initial=self._last_closing))

    def _load_sketches(self, index: Index, dimensions: int) -> None:
        last, words = index.next_sketch() - 1, -(-dimensions // 64)
        for after in range(self._last_sketch, last, _CHUNK):
            upto = min(after + _CHUNK, last)
            rows = np.frombuffer(index.sketches_between(after, upto), "<u8").reshape(-1, words + 1)
            if not self._sketches:
                self._sketches = [np.zeros(len(self._columns["since"]), np.uint64) for _ in range(words)]
            keys = rows[:, 0].astype(np.int64)
            for word, column in enumerate(self._sketches, 1):
                column[keys] = rows[:, word]
            self._columns["embedded"][keys] = True
            self._last_sketch = upto


def _grown(column: NDArray[Any], capacity: int) -> NDArray[Any]:
    grown = np.zeros(capacity, column.dtype)
    grown[: len(column)] = column
    return grown
