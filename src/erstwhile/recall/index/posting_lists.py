"""The postings as searches read them: the fresh ones all in memory, and of the sealed ones those last used."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from erstwhile.recall.index import postings
from erstwhile.store.index import BUCKETS, Blocks, IndexState

Packed = NDArray[np.uint64]
# The keys of the entries that have a term, in order, and how often each has it.
PostingList = tuple[NDArray[np.int64], NDArray[np.float32]]

Address = tuple[int, int]  # a term's bucket and hash

_KEPT_BYTES = 24 * 2**20
_BYTES_TO_KEEP_A_TERM = 500  # beside its postings
_SMALL_BUCKET = 1_024  # postings
_NO_ENTRIES: PostingList = (np.zeros(0, np.int64), np.zeros(0, np.float32))


class _Compact(NamedTuple):
    """One term's postings, in five bytes each."""

    keys: NDArray[np.uint32]
    counts: NDArray[np.uint8]

    @property
    def size(self) -> int:
        """The bytes that it takes to keep."""
        return self.keys.nbytes + self.counts.nbytes + _BYTES_TO_KEEP_A_TERM


class _Sealed:
    """The postings of some segments. Within an epoch they change only when another is sealed.

    A small bucket is kept whole: a query seeks a hundred forms that no entry has, each in a row of every segment.
    """

    def __init__(self, segments: list[int]) -> None:
        self.segments = segments
        self.last_segment = max(segments, default=0)
        self._lock = threading.Lock()
        self._small_buckets: dict[int, Packed] = {}
        self._terms: OrderedDict[Address, _Compact] = OrderedDict()  # the last used comes last
        self._bytes = 0  # of the terms

    def read(self, blocks: Blocks, addresses: set[Address]) -> dict[Address, _Compact]:
        """Return these terms' postings, reading in one statement those that aren't kept."""
        if not self.segments:
            return {}
        with self._lock:
            found = {address: self._terms[address] for address in addresses if address in self._terms}
            buckets = {bucket: self._small_buckets.get(bucket) for bucket, _ in addresses - found.keys()}
        unread = [bucket for bucket, packed in buckets.items() if packed is None]
        read = {bucket: np.frombuffer(block, "<u8") for bucket, block in blocks.buckets(unread, self.segments).items()}
        for bucket, hashed in addresses - found.keys():
            packed = buckets[bucket]
            found[bucket, hashed] = _with_hash(read[bucket] if packed is None else packed, hashed)
        self._keep(read, found)
        return found

    def _keep(self, buckets: dict[int, Packed], terms: dict[Address, _Compact]) -> None:
        with self._lock:
            self._small_buckets |= {
                bucket: packed for bucket, packed in buckets.items() if len(packed) <= _SMALL_BUCKET
            }
            for address, compact in terms.items():
                if address in self._terms:
                    self._terms.move_to_end(address)
                elif address[0] not in self._small_buckets:
                    self._terms[address] = compact
                    self._bytes += compact.size
            while self._bytes > _KEPT_BYTES:
                _, oldest = self._terms.popitem(last=False)
                self._bytes -= oldest.size


@dataclass(frozen=True, slots=True)
class PostingLists:
    """The postings up to one entry."""

    sealed: _Sealed = field(default_factory=lambda: _Sealed([]))
    last_entry: int = 0
    fresh_buckets: NDArray[np.uint16] = field(default_factory=lambda: np.zeros(0, np.uint16))
    fresh: Packed = field(default_factory=lambda: np.zeros(0, np.uint64))

    def caught_up(self, blocks: Blocks, state: IndexState) -> "PostingLists":
        """Return postings that reach at least as far as the index does in this state."""
        old = self if self.sealed.last_segment == state.last_segment else PostingLists(_Sealed(blocks.segments()))
        if state.last_entry <= old.last_entry:
            return old
        rows = np.frombuffer(blocks.fresh_after(old.last_entry), postings.FRESH)
        buckets = np.concatenate([old.fresh_buckets, rows["bucket"]])
        return PostingLists(old.sealed, state.last_entry, buckets, np.concatenate([old.fresh, rows["posting"]]))

    def of(self, blocks: Blocks, terms: Sequence[str]) -> dict[str, PostingList]:
        """Return each term's list."""
        addresses = {term: postings.address(term) for term in terms}
        sealed = self.sealed.read(blocks, set(addresses.values()))
        fresh = self._fresh_in({bucket for bucket, _ in addresses.values()})
        by_term = {}
        for term, (bucket, hashed) in addresses.items():
            parts = [sealed[bucket, hashed]] if sealed else []
            if bucket in fresh:
                parts.append(_with_hash(fresh[bucket], hashed))
            by_term[term] = _joined(parts)
        return by_term

    def _fresh_in(self, buckets: Collection[int]) -> dict[int, Packed]:
        """Return the fresh postings in those of the buckets that have any, after one pass over them all."""
        is_wanted = np.zeros(BUCKETS, np.bool_)
        is_wanted[list(buckets)] = True
        places = is_wanted.take(self.fresh_buckets).nonzero()[0]
        found = self.fresh[places]
        found_in = self.fresh_buckets[places]
        return {bucket: found[found_in == bucket] for bucket in np.bincount(found_in).nonzero()[0].tolist()}


_ABSENT = _Compact(np.zeros(0, np.uint32), np.zeros(0, np.uint8))


def _with_hash(bucket: Packed, hashed: int) -> _Compact:
    """Return one term's postings. Where terms are mixed, `compress` is several times as fast as indexing by a mask."""
    found = bucket.compress(bucket >> postings.HASH_SHIFT == hashed)
    if not len(found):
        return _ABSENT
    # Each cast drops the bits above its field.
    keys = (found >> postings.KEY_SHIFT).astype(np.uint32)
    return _Compact(keys, found.astype(np.uint8) & np.uint8(postings.MOST_OFTEN))


def _joined(parts: list[_Compact]) -> PostingList:
    if all(part is _ABSENT for part in parts):
        return _NO_ENTRIES
    keys = np.concatenate([part.keys for part in parts], dtype=np.int64)
    return keys, np.concatenate([part.counts for part in parts], dtype=np.float32)
