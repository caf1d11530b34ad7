"""Which entries hold which terms, as arrays that need no parsing: a term in 100,000 entries is read in milliseconds.

A posting is 64 bits: 26 of its term's hash, its entry's key, and 6 for how often the term occurs there. Up to ten more
bits of the hash choose its bucket. A write appends one block of postings to the fresh ones. Once those cover enough
entries they are sealed into a segment, with one row for each bucket. Reading a term takes one row from each segment,
so every sixteen are merged into one. That is never merged again, so a write costs the same at any size.
"""

import hashlib
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from erstwhile.model.text.terms import is_stop_term
from erstwhile.model.text.word_forms import is_form
from erstwhile.recall.index.entries import decoding
from erstwhile.store.index import BUCKETS, Blocks

if TYPE_CHECKING:
    from numpy.typing import NDArray

SEGMENT_ENTRIES = 4096
SEGMENTS_MERGED = 16
KEY_SHIFT = 6
KEY_MASK = 2**32 - 1
HASH_SHIFT = 38
MOST_OFTEN = 63
FRESH = [("bucket", "<u2"), ("posting", "<u8")]
_FRESH = struct.Struct("<HQ")
_TERM_BUCKETS = range(1024)
FORM_BUCKETS = range(1024, 1536)
_STOP_BUCKETS = range(1536, BUCKETS)


@lru_cache(maxsize=100_000)
def address(term: str) -> tuple[int, int]:
    """Return a term's bucket and hash.

    Stop words have buckets of their own, so no other term reads past them. So have other forms, which a query seeks
    many of: in a space that is mostly English, their buckets are nearly empty.
    """
    bits = int.from_bytes(hashlib.blake2s(term.encode(errors="replace"), digest_size=5).digest(), "little")
    buckets = _TERM_BUCKETS
    if is_form(term):
        buckets = FORM_BUCKETS
    elif is_stop_term(term):
        buckets = _STOP_BUCKETS
    return buckets[bits % len(buckets)], bits >> 14


def add(blocks: Blocks, entries: Iterable[tuple[int, Sequence[str]]]) -> None:
    """Add the postings of entries, which come in order of key, each with its terms."""
    _, sealed = blocks.sealed()
    packed: list[bytes] = []
    key = 0
    for key, terms in entries:
        counts = Counter(terms)
        entry = key << KEY_SHIFT
        packed += [
            _FRESH.pack(bucket, hashed << HASH_SHIFT | entry | (count if count < MOST_OFTEN else MOST_OFTEN))
            for (bucket, hashed), count in zip(map(address, counts), counts.values(), strict=True)
        ]
        if key - sealed >= SEGMENT_ENTRIES:
            _seal(blocks, key, blocks.fresh_after(0) + b"".join(packed))
            sealed = key
            packed = []
    if packed:
        blocks.add_fresh(key, b"".join(packed))


@decoding()
def entries_with(blocks: Blocks, segments: Sequence[int], fresh: bytes, term: str) -> set[int]:
    """Return the keys of the entries that have a term. It is for a write, which may not use the shared arrays."""
    import numpy as np

    bucket, hashed = address(term)
    rows = np.frombuffer(fresh, FRESH)
    sealed = np.frombuffer(blocks.bucket(bucket, segments) if segments else b"", "<u8")
    found = np.concatenate([sealed, rows["posting"][rows["bucket"] == bucket]])
    found = found[found >> HASH_SHIFT == hashed]
    return set((found >> KEY_SHIFT & KEY_MASK).tolist())


@decoding()
def _seal(blocks: Blocks, last_entry: int, fresh: bytes) -> None:
    """Sort the fresh postings into buckets, and store them as a segment."""
    import numpy as np

    rows = np.frombuffer(fresh, FRESH)
    order = np.argsort(rows["bucket"], kind="stable")
    buckets, starts = np.unique(rows["bucket"][order], return_index=True)
    parts: list[NDArray[Any]] = np.split(rows["posting"][order], starts[1:]) if len(rows) else []
    blocks.seal(last_entry, zip(buckets.tolist(), (part.tobytes() for part in parts), strict=True))
    merge_oldest(blocks)


def merge_oldest(blocks: Blocks) -> bool:
    """Merge the oldest full run of segments that are as they were sealed. Return whether there was one."""
    numbers = blocks.segments()
    for first in numbers:
        run = range(first, first + SEGMENTS_MERGED)
        if first % SEGMENTS_MERGED == 1 and run[-1] <= numbers[-1]:
            blocks.merge([number for number in numbers if number in run])
            return True
    return False
