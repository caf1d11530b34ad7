"""Every index entry's traits and sketch, as arrays addressed by key. Each search loads only what is new.

How vectors are stored: eight bits a dimension to score with, and one bit a dimension to scan.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erstwhile.recall.index import postings
from erstwhile.recall.index.entries import LAYOUT, EntryInfo, decoding
from erstwhile.recall.view import View
from erstwhile.store.index import Index
from erstwhile.store.ledger import Selection
from erstwhile.system.embedders.base import Vectors

Keys = NDArray[np.int64]


def signs(vector: Vectors) -> NDArray[np.uint64]:
    bits = np.packbits(vector > 0).tobytes()
    return np.frombuffer(bits + bytes(-len(bits) % 8), "<u8")


def pack(key: int, vector: Vectors) -> tuple[bytes, bytes]:
    """The vector and its sketch, each led by the entry's key, so that many can be read as one array."""
    lead = key.to_bytes(8, "little")
    scaled = np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8)
    return lead + scaled.tobytes(), lead + signs(vector).tobytes()


def cosines(index: Index, keys: Sequence[int] | Keys, vector: Vectors) -> tuple[Keys, Vectors]:
    """Of those entries that have a vector. They are rounded so that equal texts tie, whichever rows they were."""
    if (scored := index.vector_table.cosines(np.asarray(keys).tolist(), vector)) is not None:
        rows = np.array(scored, dtype=[("key", "<i8"), ("cosine", "<f4")])
        return rows["key"], rows["cosine"].round(5)
    found, theirs = load(index, keys, len(vector))
    return found, (theirs @ vector).round(5)


@decoding()
def load(index: Index, keys: Sequence[int] | Keys, dimensions: int) -> tuple[Keys, Vectors]:
    """The unit vectors of those entries that have one."""
    rows = np.frombuffer(
        index.vectors(np.asarray(keys).tolist()), dtype=[("key", "<i8"), ("vector", "i1", (dimensions,))]
    )
    vectors = rows["vector"].astype(np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-9)[:, None]
    return rows["key"], vectors


Mask = NDArray[np.bool_]

_TRAITS = np.dtype([(name, f"<{code}") for name, code in zip(EntryInfo._fields, LAYOUT.format[1:], strict=True)])
_COLUMNS: dict[str, Any] = {name: _TRAITS[name] for name in EntryInfo._fields}
_COLUMNS |= {"until": np.uint32, "next": np.uint32, "embedded": np.bool_}
_OPEN = 2**32 - 1
_CHUNK = 50_000
_SAMPLE = 256
_STRIDE = 16
_PRIOR_WEIGHT, _PRIOR_MEAN, _PRIOR_SPREAD = 30, 0.08, 0.1


def integers(text: str) -> Keys:
    return np.fromstring(text, dtype=np.int64, sep=" ")


@dataclass(frozen=True, slots=True)
class Fresh:
    """The postings that are not yet in a segment."""

    segments: int = 0
    last_entry: int = 0
    buckets: NDArray[np.uint16] = field(default_factory=lambda: np.zeros(0, np.uint16))
    postings: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))


@dataclass(frozen=True, slots=True)
class IndexSnapshot:
    """The catalogue as one search sees it. Key 0 is no entry, and is never visible."""

    columns: dict[str, NDArray[Any]]
    sketches: list[NDArray[np.uint64]]
    average_length: float
    fresh: "Fresh"
    sample: Vectors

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

    @decoding()
    def postings(self, index: Index, term: str) -> tuple[Keys, NDArray[np.float32]]:
        """The entries that have a term, in order, and how often."""
        bucket, hashed = postings.address(term)
        sealed = np.frombuffer(index.blocks.bucket(bucket, self.fresh.segments) if self.fresh.segments else b"", "<u8")
        found = np.concatenate([sealed, self.fresh.postings[self.fresh.buckets == bucket]])
        found = found[found >> postings.HASH_SHIFT == hashed].view(np.int64)
        return found >> postings.KEY_SHIFT & _OPEN, (found & postings.MOST_OFTEN).astype(np.float32)

    def nearness(self, vector: Vectors, mask: Mask) -> "Nearness":
        """By how many signs each entry differs from the vector. Scoring the nearest properly is the caller's job."""
        distances = np.zeros(self.size, np.uint16)
        words = signs(vector)
        # In slices that fit the processor's cache.
        for start in range(0, self.size, 32_768):
            part = slice(start, start + 32_768)
            for column, word in zip(self.sketches, words, strict=False):
                distances[part] += np.bitwise_count(column[part] ^ word)
        return Nearness(distances, mask & self["embedded"])

    def usual_cosine(self, vector: Vectors) -> tuple[float, float]:
        """The mean and spread over the store. A small store leans on what is usual between unrelated texts."""
        cosines = self.sample @ vector if len(self.sample) else np.zeros(0)
        weight = len(cosines) + _PRIOR_WEIGHT
        mean = (cosines.sum() + _PRIOR_WEIGHT * _PRIOR_MEAN) / weight
        variance = (((cosines - mean) ** 2).sum() + _PRIOR_WEIGHT * _PRIOR_SPREAD**2) / weight
        return float(mean), float(np.sqrt(variance))


@dataclass(frozen=True, slots=True)
class Nearness:
    distances: NDArray[np.uint16]
    mask: Mask

    def best(self, count: int, among: Mask | None = None) -> Keys:
        mask = self.mask if among is None else self.mask & among
        if (size := np.count_nonzero(mask)) > 200 * count:
            # A sample tells how near the nearest are, which spares sorting them all.
            sample = self.distances[::_STRIDE][mask[::_STRIDE]]
            if len(sample) > (rank := 2 * count // _STRIDE + 8):
                mask = mask & (self.distances <= np.partition(sample, rank)[rank])
        keys = np.flatnonzero(mask) if size else np.zeros(0, np.int64)
        return best_of(keys, -self.distances[keys].astype(np.float32), count)


def best_of(keys: Keys, scores: NDArray[Any], count: int) -> Keys:
    """Best first, and of equals the newest."""
    if len(keys) > count:
        kept = scores >= np.partition(scores, -count)[-count]
        keys, scores = keys[kept], scores[kept]
    return keys[np.lexsort((-keys, -scores))[:count]]


class IndexArrays:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reset("")

    def _reset(self, epoch: str) -> None:
        self._epoch = epoch
        self._columns = {name: np.zeros(1, dtype) for name, dtype in _COLUMNS.items()}
        self._sketches: list[NDArray[np.uint64]] = []
        self._last_entry = self._last_sketch = self._last_closing = self._total_length = self._sampled = 0
        self._fresh = Fresh()
        self._sample: Vectors = np.zeros((0, 0), np.float32)

    @decoding()
    def shelf(self, index: Index) -> IndexSnapshot:
        """Call it in a read transaction only: a write may yet be rolled back."""
        with self._lock:
            state = index.state()
            if state.get("epoch", "") != self._epoch:
                self._reset(state.get("epoch", ""))
            last = index.next_key() - 1
            self._load_entries(index, last)
            self._load_fresh(index, last)
            self._load_closings(index)
            self._load_sketches(index, int(state.get("dimensions", 0)))
            self._load_sample(index, int(state.get("dimensions", 0)))
            size = self._last_entry + 1
            return IndexSnapshot(
                {name: column[:size] for name, column in self._columns.items()},
                [column[:size] for column in self._sketches],
                max(self._total_length / max(size - 1, 1), 1),
                self._fresh,
                self._sample,
            )

    def _load_fresh(self, index: Index, last: int) -> None:
        segments, _ = index.blocks.sealed()
        old = self._fresh if self._fresh.segments == segments else Fresh(segments)
        if last > old.last_entry:
            rows = np.frombuffer(index.blocks.fresh_after(old.last_entry), postings.FRESH)
            buckets, found = (
                np.concatenate([old.buckets, rows["bucket"]]),
                np.concatenate([old.postings, rows["posting"]]),
            )
            self._fresh = Fresh(segments, last, buckets, found)

    def _load_sample(self, index: Index, dimensions: int) -> None:
        if self._last_sketch > self._sampled * 1.1:
            embedded = np.flatnonzero(self._columns["embedded"])
            spread = embedded[np.linspace(0, len(embedded) - 1, min(len(embedded), _SAMPLE)).astype(int)]
            self._sampled, (_, self._sample) = self._last_sketch, load(index, spread, dimensions)

    def _load_entries(self, index: Index, last: int) -> None:
        if last >= len(self._columns["since"]):
            capacity = last + last // 4 + 1_000
            self._columns = {name: _grown(column, capacity) for name, column in self._columns.items()}
            self._sketches = [_grown(column, capacity) for column in self._sketches]
        elif last > self._last_entry:
            # A search in another thread must not be led to an entry beyond its own shelf.
            self._columns["next"] = self._columns["next"].copy()
        for after in range(self._last_entry, last, _CHUNK):
            upto = min(after + _CHUNK, last)
            rows = np.frombuffer(index.traits_between(after, upto), _TRAITS)
            for name in EntryInfo._fields:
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
