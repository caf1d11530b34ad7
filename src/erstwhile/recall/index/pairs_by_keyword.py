"""Pairs each claim's sentence with those that look like it: by keywords when written, by meaning once embedded."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from erstwhile.model.records import GLOBAL, PERSONAL, Record
from erstwhile.model.text.terms import query_terms
from erstwhile.store.index import Index
from erstwhile.store.similar import Sentence, SimilarPairs

Pair = tuple[int, int, float]

_OVERLAP = 0.28
_SHARED_NAME = 0.15
_RARE = 8
_CAPITALISED = re.compile(r"\b[^\W\d_a-z][\w-]+")
_COMMON = 256  # a term in this many sentences tells no more than one in all of them
_POSTINGS = 32
_CANDIDATES = 16
_SCOPES = 2**31 - 1  # room after each term for its projects, which keeps them on one page of the index
_CLOSEST, _ADJACENT = 6, 2


def code(name: str) -> int:
    return zlib.crc32(name.encode())


_EVERYWHERE = (code(GLOBAL), code(PERSONAL))


def sentence_of(record: Record, entry: int) -> Sentence:
    return Sentence(entry, code(record.world), code(record.project), record.text)


def add(index: Index, position: int, sentences: Sequence[Sentence]) -> None:
    table = index.similar
    filed = ((key, one.entry) for one in sentences for term in _terms(one) for key in (term, _in(one.project, term)))
    table.add_sentences(position, sentences, filed)
    keywords = TermOverlap(table)
    for one in sentences:
        others = table.sentences(keywords.candidates(one, below=one.entry))
        keywords.weigh(others)
        overlaps = {other.entry: keywords.overlap(one, other) + keywords.name_bonus(one, other) for other in others}
        table.add_pairs(kept(one.entry, {entry: share for entry, share in overlaps.items() if share >= _OVERLAP}))


def kept(entry: int, closeness: dict[int, float]) -> Iterable[Pair]:
    """A few on either side in time. The adjacent ones matter where a fact has changed more often than that."""
    for side in ([other for other in closeness if other < entry], [other for other in closeness if other > entry]):
        closest = sorted(side, key=lambda other: (-closeness[other], -other))[:_CLOSEST]
        adjacent = sorted(side, key=lambda other: abs(other - entry))[:_ADJACENT]
        yield from ((entry, other, closeness[other]) for other in {*closest, *adjacent})


class TermOverlap:
    """Compares sentences by their terms, of which the rare ones count most. Good for one transaction."""

    def __init__(self, table: SimilarPairs) -> None:
        self._table = table
        self._frequencies: dict[int, int] = {}
        self._weights: dict[int, float] = {}

    def weigh(self, sentences: Iterable[Sentence]) -> None:
        """Counts all their terms in one query. It comes before `overlap`."""
        self._count(term for sentence in sentences for term in _terms(sentence))

    def _count(self, terms: Iterable[int]) -> None:
        if new := list({term for term in terms if term not in self._weights}):
            for term, frequency in self._table.frequencies(new, _COMMON).items():
                self._frequencies[term] = frequency
                self._weights[term] = math.log(2 * _COMMON / max(frequency, 2))

    def candidates(self, sentence: Sentence, *, below: int = 2**31) -> list[int]:
        self._count(_terms(sentence))
        scores: Counter[int] = Counter()
        rarest = sorted(_terms(sentence), key=lambda term: (-self._weights[term], term))[:_CANDIDATES]
        keys = {term: [_in(project, term) for project in projects_met(sentence)] or [term] for term in rarest}
        filed = self._table.with_terms([key for some in keys.values() for key in some], below, _POSTINGS)
        for term in rarest:
            weight = round(100 * self._weights[term])
            entries = (entry for key in keys[term] for entry in filed[key])
            for entry in sorted(entries, reverse=True)[:_POSTINGS]:
                scores[entry] = scores.get(entry, 0) + weight
        del scores[sentence.entry]
        return [entry for entry, _ in scores.most_common(_CANDIDATES)]

    def overlap(self, one: Sentence, other: Sentence) -> float:
        """From 0 to 1."""
        ours, theirs = _terms(one), _terms(other)
        if not (shared := ours & theirs):
            return 0
        return self._total(shared) / math.sqrt(self._total(ours) * self._total(theirs))

    def name_bonus(self, one: Sentence, other: Sentence) -> float:
        """A model knows no Bramble and no Moonrake, so it underrates two sentences that share a rare name."""
        self._count(shared := _names(one) & _names(other))
        return _SHARED_NAME * any(self._frequencies[term] <= _RARE for term in shared)

    def _total(self, terms: frozenset[int]) -> float:
        return sum(map(self._weights.__getitem__, terms))


def projects_met(sentence: Sentence) -> list[int]:
    """Those whose claims it may be paired with. Empty for a global or personal one, which meets them all."""
    return [] if sentence.project in _EVERYWHERE else [sentence.project, *_EVERYWHERE]


@lru_cache(maxsize=4096)
def _terms(sentence: Sentence) -> frozenset[int]:
    return _hashed(sentence.text, sentence.world)


@lru_cache(maxsize=4096)
def _names(sentence: Sentence) -> frozenset[int]:
    capitalised = (word for word in _CAPITALISED.findall(sentence.text) if word[0].isupper())
    return _hashed(" ".join(capitalised), sentence.world) & _terms(sentence)


def _hashed(text: str, world: int) -> frozenset[int]:
    """Salted with the world, so that a novel's words neither match nor make the real ones look common."""
    return frozenset(zlib.crc32(term.encode(), world) * _SCOPES for term in query_terms(text))


def _in(project: int, term: int) -> int:
    """A term is filed for its project too, so that a project's sentences are found without reading past all others."""
    return term + 1 + project % (_SCOPES - 1)
