"""Scores index entries against a query: keywords and meaning, added up."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from erstwhile.model.terms import query_terms
from erstwhile.providers.embedder import Vectors
from erstwhile.recall import traits, vectors
from erstwhile.recall.catalogue import Mask, Shelf, integers
from erstwhile.recall.vectors import Keys
from erstwhile.store.index import Index

_K1, _B = 1.2, 0.75
_CANDIDATES = 300
_KEYWORDS, _MEANING, _BARE_NAME = 4.2, 7.0, 0.25


@dataclass(frozen=True, slots=True)
class Ranked:
    """Best first."""

    keys: Keys
    scores: NDArray[np.float32]


def rank(index: Index, shelf: Shelf, mask: Mask, query: str, vector: Vectors | None, wanted: int) -> Ranked:
    count = max(_CANDIDATES, wanted * 3)
    keywords = _bm25(index, shelf, query) * mask
    matching = np.flatnonzero(keywords)
    keys = matching[np.argsort(-keywords[matching], kind="stable")[:count]]
    if vector is not None:
        keys = np.union1d(keys, shelf.nearest(vector, mask, count))
    keys = np.sort(keys)
    scores = _KEYWORDS * keywords[keys] / (keywords.max() or 1)
    if vector is not None:
        embedded, found = vectors.load(index, keys, len(vector))
        scores[np.searchsorted(keys, embedded)] += _MEANING * (found @ vector)
    scores[shelf["flags"][keys] & traits.BARE > 0] *= _BARE_NAME
    order = np.lexsort((-keys, -scores))
    return Ranked(keys[order], scores[order])


def _bm25(index: Index, shelf: Shelf, query: str) -> NDArray[np.float32]:
    scores = np.zeros(shelf.size, np.float32)
    for term in query_terms(query):
        keys, counts = np.unique(integers(index.postings(term, 2**31)), return_counts=True)
        rarity = np.log1p((shelf.size - len(keys) + 0.5) / (len(keys) + 0.5))
        norm = _K1 * (1 - _B + _B * shelf["length"][keys] / shelf.average_length)
        scores[keys] += rarity * counts * (_K1 + 1) / (counts + norm)
    return scores
