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
from erstwhile.recall.index.entries import LAYOUT, EntryInfo, decoding
from erstwhile.recall.index.posting_lists import PostingList, PostingLists
from erstwhile.recall.view import View, per_position, per_view
from erstwhile.store.index import Index, IndexState, Origin
from erstwhile.store.ledger import Edition, Selection
from erstwhile.system.background import Task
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
_KEPT_ORIGINS = 8_000
_CACHED_ROWS = 65_536  # as many as fit the processor's cache
_SCANNED_APART = 100_000  # from so many entries on, a scan takes longer than starting a thread for it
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


@dataclass(frozen=True, slots=True, eq=False)
class IndexSnapshot:
    """The arrays as a search sees them. Key 0 is no entry, and is never visible.

    Searches share one until the index changes, so nobody may alter a mask that it keeps.
    """

    columns: dict[str, NDArray[Any]]
    sketches: list[NDArray[np.uint64]]
    average_length: float
    posting_lists: PostingLists
    sample: Vectors
    embedder: str
    languages: tuple[str, ...]
    flags_in_use: int
    known_origins: dict[int, Origin]
    _flagged: dict[int, Mask] = field(default_factory=dict)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    @property
    def size(self) -> int:
        return len(self["since"])

    def has_any(self, flags: int) -> bool:
        """Tell whether some entry has any of these flags."""
        return bool(self.flags_in_use & flags)

    def flagged(self, flags: int) -> Mask:
        """Return which entries have any of these flags."""
        flags &= self.flags_in_use
        if flags not in self._flagged:
            mask = (self["flags"] & flags).astype(np.bool_) if flags else np.zeros(self.size, np.bool_)
            mask.flags.writeable = False
            self._flagged[flags] = mask
        return self._flagged[flags]

    def origins(self, index: Index, keys: list[int]) -> list[Origin]:
        """Return what each of these entries comes from. A small space's are soon all known."""
        known = self.known_origins
        found = list(map(known.get, keys))
        unread = [key for key, origin in zip(keys, found, strict=True) if origin is None]
        read = index.origins(unread) if unread else {}
        if len(known) > _KEPT_ORIGINS:
            known.clear()
        if len(read) <= _KEPT_ORIGINS:
            known.update(read)
        return [origin or read[key] for key, origin in zip(keys, found, strict=True)]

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
    def postings(self, index: Index, terms: Sequence[str]) -> dict[str, PostingList]:
        """Return for each term the entries that have it, in order, and how often."""
        return self.posting_lists.of(index.blocks, terms)

    def distances(self, vector: Vectors) -> NDArray[np.uint16]:
        """Return by how many signs each entry differs from the vector. The caller scores the nearest properly."""
        distances = np.zeros(self.size, np.uint16)
        words = signs(vector)
        for start in range(0, self.size, _CACHED_ROWS):
            part = slice(start, start + _CACHED_ROWS)
            for column, word in zip(self.sketches, words, strict=False):
                distances[part] += np.bitwise_count(column[part] ^ word)
        return distances

    def usual_cosine(self, vector: Vectors) -> tuple[float, float]:
        """Return the mean and spread of a vector's cosines over the space. A small space leans on the prior."""
        cosines = self.sample @ vector if len(self.sample) else np.zeros(0)
        weight = len(cosines) + _PRIOR_WEIGHT
        mean = (cosines.sum() + _PRIOR_WEIGHT * _PRIOR_MEAN) / weight
        variance = (((cosines - mean) ** 2).sum() + _PRIOR_WEIGHT * _PRIOR_SPREAD**2) / weight
        return float(mean), float(np.sqrt(variance))


class Scan:
    """The distances of all entries from a vector. In a large space they are worked out beside the caller's work."""

    def __init__(self, snapshot: IndexSnapshot, vector: Vectors) -> None:
        self._snapshot = snapshot
        self._vector = vector
        self._distances: NDArray[np.uint16] | None = None
        self._task = Task("scan", self._measured) if snapshot.size >= _SCANNED_APART else None

    def nearness(self, mask: Mask) -> "Nearness":
        """Return how near the entries in the mask are, once the scan has ended."""
        if self._task:
            self._task.wait()
        return Nearness(self._measured(), mask & self._snapshot["embedded"])

    def _measured(self) -> NDArray[np.uint16]:
        if self._distances is None:
            self._distances = self._snapshot.distances(self._vector)
        return self._distances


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
        keys = mask.nonzero()[0]
        return best_of(keys, -self.distances[keys].astype(np.float32), count)


def said_from(at: NDArray[Any], edge: int) -> Mask:
    """Return which of the entries' times lie at or after a window's edge. A date without a time is the reader's."""
    date_edge = date_only_bound(edge)
    is_from: Mask = at >= edge
    if date_edge != edge:
        disputed = (is_from != (at >= date_edge)).nonzero()[0]
        is_from[disputed] ^= at[disputed] % DAY == 0
    return is_from


def best_of(keys: Keys, scores: NDArray[Any], count: int) -> Keys:
    """Return the keys with the highest scores: the best first, and of equals the newest."""
    if len(keys) > count:
        kept = (scores >= np.partition(scores, -count)[-count]).nonzero()[0]
        keys = keys[kept]
        scores = scores[kept]
    return keys[np.lexsort((-keys, -scores))[:count]]


def united(*parts: Keys) -> Keys:
    """Return the keys of all parts in order, each once. This is several times as fast as `np.unique`."""
    keys = np.concatenate(parts)
    keys.sort()
    is_first = np.ones(len(keys), np.bool_)
    is_first[1:] = keys[1:] != keys[:-1]
    return keys[is_first]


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
        self._flags_in_use = 0
        self._posting_lists = PostingLists()
        self._origins: dict[int, Origin] = {}
        self._latest: tuple[IndexState, IndexSnapshot] | None = None
        self._sample: Vectors = np.zeros((0, 0), np.float32)

    @decoding()
    def snapshot(self, view: View) -> IndexSnapshot:
        """Load what is new, and return the arrays. Call it in a read only: a write may yet be rolled back."""
        index = view.index
        state = _index_state(view)
        with self._lock:
            if state.epoch != self._epoch:
                self._reset(state.epoch)
            if self._latest and self._latest[0] != state:
                self._latest = None
            self._load_entries(index, state.last_entry)
            if view.edition is None or view.edition != self._closings_read_at:  # only a change closes entries
                self._load_closings(index)
                self._closings_read_at = view.edition
            if self._latest is None:
                self._posting_lists = self._posting_lists.caught_up(index.blocks, state)
                self._load_sketches(index, state)
                self._load_sample(index, state.dimensions)
                self._latest = (state, self._new_snapshot(state))
            return self._latest[1]

    def _new_snapshot(self, state: IndexState) -> IndexSnapshot:
        size = self._last_entry + 1
        return IndexSnapshot(
            {name: column[:size] for name, column in self._columns.items()},
            [column[:size] for column in self._sketches],
            max(self._total_length / max(size - 1, 1), 1),
            self._posting_lists,
            self._sample,
            state.embedder,
            state.languages,
            self._flags_in_use,
            self._origins,
        )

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
            self._flags_in_use |= int(np.bitwise_or.reduce(rows["flags"]))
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
