"""The postings as searches read them: the fresh ones all in memory, and of the sealed ones the buckets last used."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from erstwhile.recall.index import postings
from erstwhile.store.index import BUCKETS, Blocks, IndexState

Packed = NDArray[np.uint64]
# The keys of the entries that have a term, in order, and how often each has it.
PostingList = tuple[NDArray[np.int64], NDArray[np.float32]]

_KEPT_BYTES = 24 * 2**20
_NO_ENTRIES: PostingList = (np.zeros(0, np.int64), np.zeros(0, np.float32))


class _SealedBuckets:
    """The buckets of the first few segments, which never change within an epoch."""

    def __init__(self, segments: int) -> None:
        self.segments = segments
        self._lock = threading.Lock()
        self._kept: OrderedDict[int, Packed] = OrderedDict()  # the last used comes last
        self._bytes = 0

    def read(self, blocks: Blocks, buckets: Collection[int]) -> dict[int, Packed]:
        """Return these buckets, reading in one statement those that aren't kept."""
        if not self.segments:
            return {}
        with self._lock:
            found = {bucket: self._kept[bucket] for bucket in buckets if bucket in self._kept}
        unread = [bucket for bucket in buckets if bucket not in found]
        for bucket, block in blocks.buckets(unread, self.segments).items():
            found[bucket] = np.frombuffer(block, "<u8")
        self._keep(found)
        return found

    def _keep(self, used: dict[int, Packed]) -> None:
        with self._lock:
            for bucket, packed in used.items():
                if bucket not in self._kept:
                    self._kept[bucket] = packed
                    self._bytes += packed.nbytes
                self._kept.move_to_end(bucket)
            while self._bytes > _KEPT_BYTES:
                # Going by age alone, a few long buckets would push out hundreds that cost as much to read.
                bucket = max(self._oldest(), key=lambda bucket: self._kept[bucket].nbytes)
                self._bytes -= self._kept.pop(bucket).nbytes

    def _oldest(self) -> list[int]:
        """Return the half of the kept buckets that has gone unused for longest."""
        return list(self._kept)[: len(self._kept) // 2 + 1]


@dataclass(frozen=True, slots=True)
class PostingLists:
    """The postings up to one entry."""

    sealed: _SealedBuckets = field(default_factory=lambda: _SealedBuckets(0))
    last_entry: int = 0
    fresh_buckets: NDArray[np.uint16] = field(default_factory=lambda: np.zeros(0, np.uint16))
    fresh: Packed = field(default_factory=lambda: np.zeros(0, np.uint64))

    def caught_up(self, blocks: Blocks, state: IndexState) -> "PostingLists":
        """Return postings that reach at least as far as the index does in this state."""
        old = self if self.sealed.segments == state.segments else PostingLists(_SealedBuckets(state.segments))
        if state.last_entry <= old.last_entry:
            return old
        rows = np.frombuffer(blocks.fresh_after(old.last_entry), postings.FRESH)
        buckets = np.concatenate([old.fresh_buckets, rows["bucket"]])
        return PostingLists(old.sealed, state.last_entry, buckets, np.concatenate([old.fresh, rows["posting"]]))

    def of(self, blocks: Blocks, terms: Sequence[str]) -> dict[str, PostingList]:
        """Return each term's list."""
        addresses = {term: postings.address(term) for term in terms}
        buckets = {bucket for bucket, _ in addresses.values()}
        sources = (self.sealed.read(blocks, buckets), self._fresh_in(buckets))
        by_term = {}
        for term, (bucket, hashed) in addresses.items():
            in_bucket = [source[bucket] for source in sources if bucket in source]
            by_term[term] = _unpacked([packed[packed >> postings.HASH_SHIFT == hashed] for packed in in_bucket])
        return by_term

    def _fresh_in(self, buckets: Collection[int]) -> dict[int, Packed]:
        """Return the fresh postings in those of the buckets that have any, after one pass over them all."""
        is_wanted = np.zeros(BUCKETS, np.bool_)
        is_wanted[list(buckets)] = True
        places = is_wanted.take(self.fresh_buckets).nonzero()[0]
        found = self.fresh[places]
        found_in = self.fresh_buckets[places]
        return {bucket: found[found_in == bucket] for bucket in np.bincount(found_in).nonzero()[0].tolist()}


def _unpacked(parts: list[Packed]) -> PostingList:
    if not any(map(len, parts)):
        return _NO_ENTRIES
    keys = np.concatenate(parts).view(np.int64)
    counts = (keys.astype(np.uint8) & postings.MOST_OFTEN).astype(np.float32)
    keys >>= postings.KEY_SHIFT
    keys &= postings.KEY_MASK
    return keys, counts
