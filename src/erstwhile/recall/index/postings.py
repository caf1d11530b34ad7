"""Which entries hold which terms, as arrays that need no parsing: a term in 100,000 entries is read in milliseconds.

A posting is 64 bits: 26 of its term's hash, its entry's key, and 6 for how often the term occurs there. Ten more
bits of the hash choose its bucket. A write appends one block of postings to the fresh ones. Once those cover enough
entries they are sealed into a segment, with one row for each bucket. Nothing is ever merged, so a write costs the same
at any size, and reading a term takes one row from each segment.
"""

import hashlib
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from erstwhile.model.text.terms import is_stop_term
from erstwhile.recall.index.entries import decoding
from erstwhile.store.index import BUCKETS, Blocks

if TYPE_CHECKING:
    from numpy.typing import NDArray

SEGMENT_ENTRIES = 4096
KEY_SHIFT, HASH_SHIFT, MOST_OFTEN = 6, 38, 63
FRESH = [("bucket", "<u2"), ("posting", "<u8")]
_FRESH = struct.Struct("<HQ")


@lru_cache(maxsize=100_000)
def address(term: str) -> tuple[int, int]:
    """Its bucket and its hash. Stop words have buckets of their own, so no other term has to read past them."""
    bits = int.from_bytes(hashlib.blake2s(term.encode(errors="replace"), digest_size=5).digest(), "little")
    half = BUCKETS // 2
    return bits % half + half * is_stop_term(term), bits >> 14


def add(blocks: Blocks, entries: Iterable[tuple[int, Sequence[str]]]) -> None:
    """Entries come in order of key."""
    _, sealed = blocks.sealed()
    packed: list[bytes] = []
    key = 0
    for key, terms in entries:
        counts, entry = Counter(terms), key << KEY_SHIFT
        packed += [
            _FRESH.pack(bucket, hashed << HASH_SHIFT | entry | (count if count < MOST_OFTEN else MOST_OFTEN))
            for (bucket, hashed), count in zip(map(address, counts), counts.values(), strict=True)
        ]
        if key - sealed >= SEGMENT_ENTRIES:
            _seal(blocks, key, blocks.fresh_after(0) + b"".join(packed))
            sealed, packed = key, []
    if packed:
        blocks.add_fresh(key, b"".join(packed))


@decoding()
def entries_with(blocks: Blocks, segments: int, fresh: bytes, term: str) -> set[int]:
    """The keys of the entries that have a term. A write uses this, since it may not read through the catalogue."""
    import numpy as np

    bucket, hashed = address(term)
    rows = np.frombuffer(fresh, FRESH)
    sealed = np.frombuffer(blocks.bucket(bucket, segments) if segments else b"", "<u8")
    found = np.concatenate([sealed, rows["posting"][rows["bucket"] == bucket]])
    found = found[found >> HASH_SHIFT == hashed]
    return set((found >> KEY_SHIFT & 2**32 - 1).tolist())


@decoding()
def _seal(blocks: Blocks, last_entry: int, fresh: bytes) -> None:
    import numpy as np

    rows = np.frombuffer(fresh, FRESH)
    order = np.argsort(rows["bucket"], kind="stable")
    buckets, starts = np.unique(rows["bucket"][order], return_index=True)
    parts: list[NDArray[Any]] = np.split(rows["posting"][order], starts[1:]) if len(rows) else []
    blocks.seal(last_entry, zip(buckets.tolist(), (part.tobytes() for part in parts), strict=True))
