"""Every index entry's traits and sketch, as arrays addressed by key. Each search loads only what is new.

A vector is stored twice: with eight bits a dimension to score it, and as a sketch of one bit a dimension to scan.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erstwhile.model.time.dates import DAY, date_only_bound
from erstwhile.recall.index import postings
from erstwhile.recall.index.entries import LAYOUT, EntryInfo, decoding
from erstwhile.recall.view import View, per_position, per_view
from erstwhile.store.index import Index, IndexState
from erstwhile.store.ledger import Edition, Selection
from erstwhile.system.embedders.base import Vectors

Keys = NDArray[np.int64]
Mask = NDArray[np.bool_]

_TRAITS = np.dtype([(name, f"<{code}") for name, code in zip(EntryInfo._fields, LAYOUT.format[1:], strict=True)])
_COLUMNS: dict[str, Any] = {name: _TRAITS[name] for name in EntryInfo._fields}
_COLUMNS |= {"until": np.uint32, "next": np.uint32, "embedded": np.bool_}
OPEN = 2**32 - 1  # the `until` of an entry that still stands
_CHUNK = 50_000
_SAMPLE = 256
_STRIDE = 16
_CACHED_ROWS = 32_768  # as many as fit the processor's cache
# The cosines that are usual between unrelated texts, and how many real ones they count for.
_PRIOR_MEAN = 0.08
_PRIOR_SPREAD = 0.1
_PRIOR_WEIGHT = 30


def signs(vector: Vectors) -> NDArray[np.uint64]:
    """Return a vector's sketch: a bit for each dimension, set where it is positive."""
    bits = np.packbits(vector > 0).tobytes()
    return np.frombuffer(bits + bytes(-len(bits) % 8), "<u8")


def pack(key: int, vector: Vectors) -> tuple[bytes, bytes]:
    """Return the vector and its sketch, each led by the entry's key, so that many can be read as one array."""
    lead = key.to_bytes(8, "little")
    scaled = np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8)
    return lead + scaled.tobytes(), lead + signs(vector).tobytes()


def cosines(index: Index, keys: Sequence[int] | Keys, vector: Vectors) -> tuple[Keys, Vectors]:
    """Return those entries that have a vector, and their cosines with this one.

    The cosines are rounded so that equal texts tie, whichever rows they were.
    """
    scored = index.vector_table.cosines(np.asarray(keys).tolist(), vector)
    if scored is not None:
        rows = np.array(scored, dtype=[("key", "<i8"), ("cosine", "<f4")])
        return rows["key"], rows["cosine"].round(5)
    found, theirs = load(index, keys, len(vector))
    return found, (theirs @ vector).round(5)


@decoding()
def load(index: Index, keys: Sequence[int] | Keys, dimensions: int) -> tuple[Keys, Vectors]:
    """Return those entries that have a vector, and their unit vectors."""
    packed = index.vectors(np.asarray(keys).tolist())
    rows = np.frombuffer(packed, dtype=[("key", "<i8"), ("vector", "i1", (dimensions,))])
    vectors = rows["vector"].astype(np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-9)[:, None]
    return rows["key"], vectors


@dataclass(frozen=True, slots=True)
class Fresh:
    """The postings that are not yet in a segment."""

    segments: int = 0
    last_entry: int = 0
    buckets: NDArray[np.uint16] = field(default_factory=lambda: np.zeros(0, np.uint16))
    postings: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))


@dataclass(frozen=True, slots=True)
class IndexSnapshot:
    """The arrays as one search sees them. Key 0 is no entry, and is never visible."""

    columns: dict[str, NDArray[Any]]
    sketches: list[NDArray[np.uint64]]
    average_length: float
    fresh: Fresh
    sample: Vectors
    embedder: str
    languages: tuple[str, ...]

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    @property
    def size(self) -> int:
        return len(self["since"])

    def flagged(self, flags: int) -> Mask:
        """Return which entries have any of these flags."""
        mask: Mask = self["flags"] & flags > 0
        return mask

    def visible(self, view: View, selection: Selection) -> Mask:
        """Return which entries stand at the view's position and belong to a selected record."""
        mask: Mask = (self["since"] <= view.position) & (self["until"] > view.position)
        numbers = _record_numbers(view, selection)
        if numbers.size or not selection.is_broad:
            wanted = np.full(max(int(self["record"].max()), int(numbers.max(initial=0))) + 1, selection.is_broad)
            wanted[numbers] = not selection.is_broad
            mask &= wanted.take(self["record"])
        return mask

    @decoding()
    def postings(self, index: Index, terms: Sequence[str]) -> dict[str, tuple[Keys, NDArray[np.float32]]]:
        """Return for each term the entries that have it, in order, and how often."""
        addresses = {term: postings.address(term) for term in terms}
        sealed = index.blocks.buckets((bucket for bucket, _ in addresses.values()), self.fresh.segments)
        by_term = {}
        for term, (bucket, hashed) in addresses.items():
            fresh = self.fresh.postings[self.fresh.buckets == bucket]
            in_bucket = np.concatenate([np.frombuffer(sealed[bucket], "<u8"), fresh])
            found = in_bucket[in_bucket >> postings.HASH_SHIFT == hashed].view(np.int64)
            keys = found >> postings.KEY_SHIFT & postings.KEY_MASK
            by_term[term] = (keys, (found & postings.MOST_OFTEN).astype(np.float32))
        return by_term

    def nearness(self, vector: Vectors, mask: Mask) -> "Nearness":
        """Return by how many signs each entry differs from the vector. The caller scores the nearest properly."""
        distances = np.zeros(self.size, np.uint16)
        words = signs(vector)
        for start in range(0, self.size, _CACHED_ROWS):
            part = slice(start, start + _CACHED_ROWS)
            for column, word in zip(self.sketches, words, strict=False):
                distances[part] += np.bitwise_count(column[part] ^ word)
        return Nearness(distances, mask & self["embedded"])

    def usual_cosine(self, vector: Vectors) -> tuple[float, float]:
        """Return the mean and spread of a vector's cosines over the space. A small space leans on the prior."""
        cosines = self.sample @ vector if len(self.sample) else np.zeros(0)
        weight = len(cosines) + _PRIOR_WEIGHT
        mean = (cosines.sum() + _PRIOR_WEIGHT * _PRIOR_MEAN) / weight
        variance = (((cosines - mean) ** 2).sum() + _PRIOR_WEIGHT * _PRIOR_SPREAD**2) / weight
        return float(mean), float(np.sqrt(variance))


@dataclass(frozen=True, slots=True)
class Nearness:
    """How far each entry's sketch is from a question's."""

    distances: NDArray[np.uint16]
    mask: Mask

    def best(self, count: int, among: Mask | None = None) -> Keys:
        """Return the nearest entries, the nearest first."""
        mask = self.mask if among is None else self.mask & among
        size = np.count_nonzero(mask)
        if size > 200 * count:
            # A sample tells how near the nearest are, which spares sorting them all.
            sample = self.distances[::_STRIDE][mask[::_STRIDE]]
            rank = 2 * count // _STRIDE + 8
            if len(sample) > rank:
                mask = mask & (self.distances <= np.partition(sample, rank)[rank])
        keys = np.flatnonzero(mask) if size else np.zeros(0, np.int64)
        return best_of(keys, -self.distances[keys].astype(np.float32), count)


def said_from(at: NDArray[Any], edge: int) -> Mask:
    """Return which of the entries' times lie at or after a window's edge. A date without a time is the reader's."""
    is_from: Mask = at >= np.where(at % DAY == 0, date_only_bound(edge), edge)
    return is_from


def best_of(keys: Keys, scores: NDArray[Any], count: int) -> Keys:
    """Return the keys with the highest scores: the best first, and of equals the newest."""
    if len(keys) > count:
        kept = scores >= np.partition(scores, -count)[-count]
        keys = keys[kept]
        scores = scores[kept]
    return keys[np.lexsort((-keys, -scores))[:count]]


class IndexArrays:
    """The arrays that one process keeps for a space, shared by its threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reset("")

    def _reset(self, epoch: str) -> None:
        self._epoch = epoch
        self._columns = {name: np.zeros(1, dtype) for name, dtype in _COLUMNS.items()}
        self._sketches: list[NDArray[np.uint64]] = []
        self._last_entry = 0
        self._last_sketch = 0
        self._last_closing = 0
        self._closings_read_at: Edition | None = None
        self._total_length = 0
        self._sampled = 0
        self._fresh = Fresh()
        self._sample: Vectors = np.zeros((0, 0), np.float32)

    @decoding()
    def snapshot(self, view: View) -> IndexSnapshot:
        """Load what is new, and return the arrays. Call it in a read only: a write may yet be rolled back."""
        index = view.index
        state = _index_state(view)
        with self._lock:
            if state.epoch != self._epoch:
                self._reset(state.epoch)
            self._load_entries(index, state.last_entry)
            self._load_fresh(index, state)
            if view.edition is None or view.edition != self._closings_read_at:  # only a change closes entries
                self._load_closings(index)
                self._closings_read_at = view.edition
            self._load_sketches(index, state)
            self._load_sample(index, state.dimensions)
            size = self._last_entry + 1
            return IndexSnapshot(
                {name: column[:size] for name, column in self._columns.items()},
                [column[:size] for column in self._sketches],
                max(self._total_length / max(size - 1, 1), 1),
                self._fresh,
                self._sample,
                state.embedder,
                state.languages,
            )

    def _load_fresh(self, index: Index, state: IndexState) -> None:
        old = self._fresh if self._fresh.segments == state.segments else Fresh(state.segments)
        if state.last_entry > old.last_entry:
            rows = np.frombuffer(index.blocks.fresh_after(old.last_entry), postings.FRESH)
            buckets = np.concatenate([old.buckets, rows["bucket"]])
            found = np.concatenate([old.postings, rows["posting"]])
            self._fresh = Fresh(state.segments, state.last_entry, buckets, found)

    def _load_sample(self, index: Index, dimensions: int) -> None:
        """Draw a new sample of vectors whenever their number has grown by a tenth."""
        if self._last_sketch > self._sampled * 1.1:
            embedded = np.flatnonzero(self._columns["embedded"])
            spread = embedded[np.linspace(0, len(embedded) - 1, min(len(embedded), _SAMPLE)).astype(int)]
            _, self._sample = load(index, spread, dimensions)
            self._sampled = self._last_sketch

    def _load_entries(self, index: Index, last: int) -> None:
        if last >= len(self._columns["since"]):
            capacity = last + last // 4 + 1_000
            self._columns = {name: _grown(column, capacity) for name, column in self._columns.items()}
            self._sketches = [_grown(column, capacity) for column in self._sketches]
        elif last > self._last_entry:
            # A search in another thread must not be led to an entry beyond its own snapshot.
            self._columns["next"] = self._columns["next"].copy()
        for after in range(self._last_entry, last, _CHUNK):
            upto = min(after + _CHUNK, last)
            rows = np.frombuffer(index.traits_between(after, upto), _TRAITS)
            for name in EntryInfo._fields:
                self._columns[name][after + 1 : upto + 1] = rows[name]
            self._columns["until"][after + 1 : upto + 1] = OPEN
            self._columns["next"][rows["previous"]] = np.arange(after + 1, upto + 1)
            self._columns["next"][0] = 0
            self._total_length += int(rows["length"].sum())
            self._last_entry = upto

    def _load_closings(self, index: Index) -> None:
        keys, positions = _integers(index.closed_after(self._last_closing)).reshape(-1, 2).T
        self._columns["until"][keys] = positions
        self._last_closing = int(positions.max(initial=self._last_closing))

    def _load_sketches(self, index: Index, state: IndexState) -> None:
        last = state.last_sketch
        words = math.ceil(state.dimensions / 64)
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


@per_view
def _index_state(view: View) -> IndexState:
    return view.index.summary()


@per_position
def _record_numbers(view: View, selection: Selection) -> Keys:
    """Return the numbers of a selection's records, or for a broad one those of the records that it leaves out."""
    if selection.is_broad:
        return _integers(view.index.numbers_outside(view.position, selection))
    return _integers(view.index.numbers_in(view.position, selection))


def _integers(text: str) -> Keys:
    return np.fromstring(text, dtype=np.int64, sep=" ")


def _grown(column: NDArray[Any], capacity: int) -> NDArray[Any]:
    grown = np.zeros(capacity, column.dtype)
    grown[: len(column)] = column
    return grown
