"""Pairs a claim's sentence with similar ones by their terms, for as long as either of the two has no vector."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from erstwhile.model.records import GLOBAL, PERSONAL, Record
from erstwhile.model.text.terms import query_terms
from erstwhile.store.similar import Sentence, SimilarPairs

Pair = tuple[int, int, float]  # two entries and their closeness

_OVERLAP = 0.28
_SHARED_NAME = 0.15
_RARE = 8
_CAPITALISED = re.compile(r"\b[^\W\d_a-z][\w-]+")
_COMMON = 256  # a term in this many sentences tells no more than one in all of them
_POSTINGS = 32
_CANDIDATES = 16
_SCOPES = 2**31 - 1  # room after each term for its projects, which keeps them on one page of the index
_CLOSEST = 6
_ADJACENT = 2
_EVERYWHERE = (zlib.crc32(GLOBAL.encode()), zlib.crc32(PERSONAL.encode()))


def sentence_of(record: Record, entry: int) -> Sentence:
    return Sentence(entry, zlib.crc32(record.world.encode()), zlib.crc32(record.project.encode()), record.text)


def add_sentences(table: SimilarPairs, position: int, sentences: Sequence[Sentence]) -> None:
    """Store sentences under their terms, so that they can be found as candidates."""
    filed = []
    for sentence in sentences:
        for term in _terms(sentence):
            filed.append((term, sentence.entry))
            filed.append((_in_project(sentence.project, term), sentence.entry))
    table.add_sentences(position, sentences, filed)


def pair(table: SimilarPairs, sentences: Sequence[Sentence]) -> None:
    """Pair each stored sentence with the earlier ones that share its terms."""
    keywords = TermOverlap(table)
    for sentence in sentences:
        table.add_pairs(keywords.pairs(sentence))


def pairs_to_keep(entry: int, closeness: dict[int, float]) -> list[Pair]:
    """Return a few pairs on either side in time: the closest, and the adjacent.

    The adjacent ones matter where a fact has changed more often than there is room for among the closest.
    """
    earlier = [other for other in closeness if other < entry]
    later = [other for other in closeness if other > entry]
    pairs: list[Pair] = []
    for side in (earlier, later):
        closest = sorted(side, key=lambda other: (-closeness[other], -other))[:_CLOSEST]
        adjacent = sorted(side, key=lambda other: abs(other - entry))[:_ADJACENT]
        pairs += [(entry, other, closeness[other]) for other in {*closest, *adjacent}]
    return pairs


def projects_met(sentence: Sentence) -> list[int]:
    """Return the projects whose claims a sentence may be paired with.

    The list is empty for a global or personal sentence, which meets them all.
    """
    return [] if sentence.project in _EVERYWHERE else [sentence.project, *_EVERYWHERE]


class TermOverlap:
    """Compares sentences by their terms, of which the rare ones count most. Good for one transaction."""

    def __init__(self, table: SimilarPairs) -> None:
        self._table = table
        self._frequencies: dict[int, int] = {}
        self._weights: dict[int, float] = {}

    def pairs(self, sentence: Sentence) -> list[Pair]:
        """Return the pairs of a sentence with the earlier ones that it overlaps enough."""
        others = self._table.sentences(self.candidates(sentence, below=sentence.entry))
        self._count(term for other in others for term in _terms(other))
        closeness = {}
        for other in others:
            share = self._overlap(sentence, other) + self.name_bonus(sentence, other)
            if share >= _OVERLAP:
                closeness[other.entry] = share
        return pairs_to_keep(sentence.entry, closeness)

    def candidates(self, sentence: Sentence, *, below: int = 2**31) -> list[int]:
        """Return the entries that share the most of a sentence's rarest terms."""
        self._count(_terms(sentence))
        rarest = sorted(_terms(sentence), key=lambda term: (-self._weights[term], term))[:_CANDIDATES]
        projects = projects_met(sentence)
        keys = {term: [_in_project(project, term) for project in projects] or [term] for term in rarest}
        filed = self._table.with_terms([key for term in rarest for key in keys[term]], below, _POSTINGS)
        scores: Counter[int] = Counter()
        for term in rarest:
            weight = round(100 * self._weights[term])
            entries = (entry for key in keys[term] for entry in filed[key])
            for entry in sorted(entries, reverse=True)[:_POSTINGS]:
                scores[entry] = scores.get(entry, 0) + weight
        del scores[sentence.entry]
        return [entry for entry, _ in scores.most_common(_CANDIDATES)]

    def name_bonus(self, sentence: Sentence, other: Sentence) -> float:
        """Return what two sentences gain by sharing a rare name.

        A model knows no Bramble and no Moonrake, so it underrates them.
        """
        shared = _names(sentence) & _names(other)
        self._count(shared)
        if any(self._frequencies[term] <= _RARE for term in shared):
            return _SHARED_NAME
        return 0

    def _count(self, terms: Iterable[int]) -> None:
        """Read, in one query, the frequencies of those terms that have no weight yet."""
        new = {term for term in terms if term not in self._weights}
        if not new:
            return
        for term, frequency in self._table.frequencies(list(new), _COMMON).items():
            self._frequencies[term] = frequency
            self._weights[term] = math.log(2 * _COMMON / max(frequency, 2))

    def _overlap(self, sentence: Sentence, other: Sentence) -> float:
        """Return the weighted share of their terms that two sentences have in common, from 0 to 1."""
        ours = _terms(sentence)
        theirs = _terms(other)
        shared = ours & theirs
        if not shared:
            return 0
        return self._total(shared) / math.sqrt(self._total(ours) * self._total(theirs))

    def _total(self, terms: frozenset[int]) -> float:
        return sum(self._weights[term] for term in terms)


@lru_cache(maxsize=4096)
def _terms(sentence: Sentence) -> frozenset[int]:
    return _hashed(sentence.text, sentence.world)


@lru_cache(maxsize=4096)
def _names(sentence: Sentence) -> frozenset[int]:
    capitalised = (word for word in _CAPITALISED.findall(sentence.text) if word[0].isupper())
    return _hashed(" ".join(capitalised), sentence.world) & _terms(sentence)


def _hashed(text: str, world: int) -> frozenset[int]:
    """Hash a text's terms with its world, so that a novel's words neither match nor make the real ones look common."""
    return frozenset(zlib.crc32(term.encode(), world) * _SCOPES for term in query_terms(text))


def _in_project(project: int, term: int) -> int:
    """Return a term's key within a project, by which its sentences are found without reading past all others."""
    return term + 1 + project % (_SCOPES - 1)
