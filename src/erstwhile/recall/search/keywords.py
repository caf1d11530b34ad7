"""BM25 for one question: over each entry's own words to find candidates, and with its neighbours' to score them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from erstwhile.model.text.terms import contains, fold, query_terms
from erstwhile.model.text.word_forms import is_hash
from erstwhile.recall.index.arrays import IndexSnapshot, Keys, Mask, best_of, united
from erstwhile.recall.index.entries import SHORT, decoding
from erstwhile.recall.index.posting_lists import PostingList
from erstwhile.recall.search.query import Question
from erstwhile.store.index import Index

Scores = NDArray[np.float32]

_K1 = 1.0
_B = 0.6
# A short message leans on those around it: ("Which city?", "Porto."). Weights are relative to its own words.
_AROUND = (("previous", 0.5, 0.4), ("next", 0.2, 0.15))
_UNSEEN = 30  # imagined entries without the term: in a store of three, a word that all three have is still rare
_LITERALS_CHECKED = 400
_TERMS_OF_A_LITERAL = 32


@dataclass(frozen=True, slots=True)
class _Term:
    """The entries that have a term, and how often."""

    keys: Keys  # in order
    counts: Scores
    rarity: float

    def count_at(self, keys: Keys) -> Scores:
        """Return how often each of these entries has the term."""
        if not len(self.keys):
            return np.zeros(keys.shape, np.float32)
        places = self.keys.searchsorted(keys)
        counts: Scores = self.counts.take(places, mode="clip") * (self.keys.take(places, mode="clip") == keys)
        return counts


class Keywords:
    """Scores entries by one question's terms."""

    def __init__(self, index: Index, snapshot: IndexSnapshot, question: Question) -> None:
        self._index = index
        self._snapshot = snapshot
        self._forms = question.forms
        self._read: dict[str, _Term] = {}
        literal_terms = [term for literal in question.literals for term in _terms_of_literal(literal)]
        self.read([*question.terms, *question.names, *literal_terms])
        self._terms = [self._term(term) for term in question.terms]
        self._rarities = np.array([term.rarity for term in self._terms], np.float32)[:, None]
        # What an entry of ordinary length scores if it has every term once.
        self.whole = sum(term.rarity for term in self._terms) or 1.0

    def rarity(self, term: str) -> float:
        """Return how much a term counts: the fewer entries have it, the more."""
        return self._term(term).rarity

    def frequency(self, term: str) -> int:
        """Return how many entries have a term, in any form."""
        return len(self._term(term).keys)

    def read(self, terms: Sequence[str]) -> None:
        """Read the postings of several terms together. A term and its other forms count as one word."""
        languages = self._snapshot.languages
        unread = {term: self._forms.alternatives(term, languages) for term in terms if term not in self._read}
        if not unread:
            return
        postings = self._snapshot.postings(self._index, [*unread, *chain.from_iterable(unread.values())])
        for term, alternatives in unread.items():
            keys, counts = postings[term]
            others = [
                _weighted(postings[form], weight) for form, weight in alternatives.items() if len(postings[form][0])
            ]
            if others:
                keys, counts = _either((keys, counts), reduce(_either, others))
            rarity = np.log1p((self._snapshot.size + _UNSEEN - len(keys)) / (len(keys) + 0.5))
            self._read[term] = _Term(keys, counts, float(rarity))

    def _term(self, term: str) -> _Term:
        if term not in self._read:
            self.read([term])
        return self._read[term]

    @decoding()
    def own(self, mask: Mask) -> tuple[Keys, Scores]:
        """Return every entry in the mask that has a term, with its BM25."""
        scores = np.zeros(self._snapshot.size, np.float32)
        for term in self._terms:
            saturated = self._saturated(term.counts, self._snapshot["length"].take(term.keys))
            saturated *= term.rarity
            np.add.at(scores, term.keys, saturated)
        keys = ((scores > 0) & mask).nonzero()[0]
        return keys, scores.take(keys)

    def _saturated(self, counts: Scores, lengths: NDArray[np.number]) -> Scores:
        norm: Scores = np.multiply(lengths, _K1 * _B / self._snapshot.average_length, dtype=np.float32)
        norm += np.float32(_K1 * (1 - _B))
        saturated: Scores = counts + norm
        np.divide(counts, saturated, out=saturated)
        saturated *= np.float32(_K1 + 1)
        return saturated

    def in_context(self, keys: Keys) -> tuple[Scores, Scores]:
        """Return BM25 with the neighbours' words, and the share of the question's weight that is there at all."""
        around, weights = self.around(keys)
        lengths = (self._snapshot["length"][around] * weights).sum(0) / weights.sum(0)
        # Neighbours repeat, and keys that are in order are found sooner.
        distinct = united(around.ravel())
        places = distinct.searchsorted(around)
        counts = np.zeros((len(self._terms), len(keys)), np.float32)
        for row, term in zip(counts, self._terms, strict=True):
            (term.count_at(distinct).take(places) * weights).sum(0, out=row)
        # The neighbours make the text longer, so they count against it as well as for it.
        scores = (self._rarities * self._saturated(counts, lengths)).sum(0)
        covered = (self._rarities * (counts > 0)).sum(0)
        return scores, covered / np.float32(self.whole)

    def around(self, keys: Keys) -> tuple[Keys, Scores]:
        """Return rows of each key and of its short neighbours, 0 where it has none, with their weights."""
        is_short = self._snapshot["flags"][keys] & SHORT > 0
        if not is_short.any():
            return keys[None], np.ones((1, len(keys)), np.float32)
        rows = [keys]
        weights = [np.ones(len(keys), np.float32)]
        for direction, *shares in _AROUND:
            step = np.where(is_short, keys, 0)
            for share in shares:
                step = self._snapshot[direction][step].astype(np.int64)
                step[self._snapshot["flags"][step] & SHORT == 0] = 0
                rows.append(step)
                weights.append(np.float32(share) * (step > 0))
        return np.array(rows), np.array(weights)

    def with_all(self, terms: Sequence[str], mask: Mask) -> Keys:
        """Return the entries in the mask that have every term."""
        rarest, *others = sorted(map(self._term, terms), key=lambda term: len(term.keys))
        keys = rarest.keys[mask[rarest.keys]]
        for term in others:
            keys = keys[term.count_at(keys) > 0]
        return keys

    def has_any(self, terms: tuple[str, ...], keys: Keys) -> Mask:
        """Return which of these entries have one of the terms."""
        return np.any([self._term(term).count_at(keys) > 0 for term in terms], axis=0)  # type: ignore[no-any-return]

    def holding(self, literal: str, mask: Mask) -> tuple[Keys, float]:
        """Return the entries in which a literal stands exactly, and its share of the question's weight."""
        terms = _terms_of_literal(literal)
        if not terms:
            return np.zeros(0, np.int64), 0
        keys = self.with_all(terms, mask)
        if len(keys) > _LITERALS_CHECKED:
            keys = keys[-50 * _LITERALS_CHECKED :]
            keys = best_of(keys, self.in_context(keys)[0], _LITERALS_CHECKED)
        if len(keys) and not is_hash(literal):  # a hash is the same at any length
            entries = self._index.entries(keys.tolist()).values()
            keys = np.array([entry.key for entry in entries if contains(fold(entry.text), literal)], np.int64)
        return keys, min(sum(self._term(term).rarity for term in terms) / self.whole, 1)


def _weighted(postings: PostingList, weight: float) -> PostingList:
    keys, counts = postings
    return keys, counts * np.float32(weight)


def _either(one: PostingList, other: PostingList) -> PostingList:
    """Return the entries of two lists of postings, in order, each with the higher of its counts."""
    (keys, counts), (few_keys, few_counts) = sorted([one, other], key=lambda postings: -len(postings[0]))
    places = keys.searchsorted(few_keys)
    is_new = keys.take(places, mode="clip") != few_keys
    highest = counts.copy()
    np.maximum.at(highest, places[~is_new], few_counts[~is_new])
    if not is_new.any():
        return keys, highest
    return np.insert(keys, places[is_new], few_keys[is_new]), np.insert(highest, places[is_new], few_counts[is_new])


def _terms_of_literal(literal: str) -> list[str]:
    return query_terms(literal)[:_TERMS_OF_A_LITERAL]
