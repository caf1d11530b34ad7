"""Pairs a newly embedded sentence with those that are nearest in meaning, by scanning claims alone."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from erstwhile.recall.index import arrays
from erstwhile.recall.index.entries import decoding
from erstwhile.recall.index.pairs_by_keyword import Pair, TermOverlap, pairs_to_keep, projects_met
from erstwhile.store.index import Index
from erstwhile.store.similar import LOOSE, Sentence, SimilarPairs
from erstwhile.system.embedders.base import Vectors
from erstwhile.system.embedders.languages import misreads

Sketches = NDArray[np.uint64]

_CANDIDATES = 64
_RESCORED = 16
_LOOSELY_NEAR = 0.35


class SentenceSketches:
    """Sentences' sketches in columns: entry, world, project, then the signs. Only the space's one writer uses it."""

    def __init__(self) -> None:
        self._epoch = ""
        self._columns: Sketches = np.zeros((0, 0), np.uint64)
        self._committed = 0

    def pair(
        self,
        index: Index,
        epoch: str,
        fingerprint: str,
        sentences: Sequence[Sentence],
        vectors: Mapping[int, Vectors],
        *,
        are_new: bool,
    ) -> None:
        """Store the sentences' sketches and pairs, in the transaction that stores their vectors.

        Sentences that are not new were paired by keywords, and those pairs give way wherever vectors can be compared.
        A sentence in a language that the model doesn't know is paired by keywords alone.
        """
        table = index.similar
        sketches = [_sketch(sentence, vectors[sentence.entry]) for sentence in sentences]
        columns = self._add(table, epoch, sketches)
        misread = {sentence.entry for sentence in sentences if misreads(fingerprint, sentence.text)}
        if not are_new:
            table.drop_comparable_pairs([sentence.entry for sentence in sentences if sentence.entry not in misread])
        keywords = TermOverlap(table)
        bar = _least_cosine(columns.shape[1])
        pairs = []
        for sentence, sketch in zip(sentences, sketches, strict=True):
            if sentence.entry in misread:
                pairs += keywords.pairs(sentence)
                continue
            candidates = {*_nearest(columns, sketch, projects_met(sentence)), *keywords.candidates(sentence)}
            candidates.discard(sentence.entry)
            cosines = _cosines(index, sorted(candidates), vectors[sentence.entry])
            closeness = _closeness(table, keywords, sentence, cosines)
            close = {entry: value for entry, value in closeness.items() if value >= bar}
            pairs += pairs_to_keep(sentence.entry, close or _loose(closeness))
            if are_new:
                pairs += _keyword_pairs(keywords, sentence, among=candidates - cosines.keys())
        table.add_pairs(pairs)

    @decoding()
    def _add(self, table: SimilarPairs, epoch: str, sketches: list[Sketches]) -> Sketches:
        """Store these sketches, and return the columns of all."""
        width = len(sketches[0])
        if epoch != self._epoch or width != len(self._columns):
            self._epoch = epoch
            self._committed = 0
            self._columns = np.zeros((width, 0), np.uint64)
        start = self._committed
        table.add_sketches(sketch.tobytes() for sketch in sketches)
        rows = np.frombuffer(table.sketches_after(start), "<u8").reshape(-1, width)
        end = start + len(rows)
        if end > self._columns.shape[1]:
            self._columns = np.pad(self._columns[:, :start], ((0, 0), (0, len(rows) + end // 4)))
        self._columns[:, start:end] = rows.T
        # The new ones may yet be rolled back, so the next call reads them again.
        self._committed = end - len(sketches)
        return self._columns[:, :end]


def _sketch(sentence: Sentence, vector: Vectors) -> Sketches:
    lead = np.array([sentence.entry, sentence.world, sentence.project], "<u8")
    return np.concatenate([lead, arrays.signs(vector)])


def _nearest(columns: Sketches, sketch: Sketches, projects: list[int]) -> list[int]:
    """Return the entries of the sketch's world, and of these projects, whose signs differ least from its own."""
    within = columns[1] == sketch[1]
    if projects:
        within &= np.isin(columns[2], projects)
    distances = np.zeros(columns.shape[1], np.uint16)
    for column, word in zip(columns[3:], sketch[3:], strict=True):
        distances += np.bitwise_count(column ^ word)
    places = np.flatnonzero(within)
    if len(places) > _CANDIDATES:
        places = places[np.argpartition(distances[places], _CANDIDATES)[:_CANDIDATES]]
    return columns[0, places].tolist()  # type: ignore[no-any-return]


def _cosines(index: Index, keys: list[int], vector: Vectors) -> dict[int, float]:
    """Return the cosine with each of these entries that has a vector."""
    found, scores = arrays.cosines(index, keys, vector)
    return dict(zip(found.tolist(), scores.tolist(), strict=True))


def _closeness(
    table: SimilarPairs, keywords: TermOverlap, sentence: Sentence, cosines: dict[int, float]
) -> dict[int, float]:
    """Return the highest cosines, each raised where the two sentences share a rare name."""
    best = sorted(cosines, key=lambda key: -cosines[key])[:_RESCORED]
    return {other.entry: cosines[other.entry] + keywords.name_bonus(sentence, other) for other in table.sentences(best)}


def _keyword_pairs(keywords: TermOverlap, sentence: Sentence, *, among: set[int]) -> list[Pair]:
    """Return a sentence's pairs with entries that still wait for their vectors."""
    if not among:
        return []
    return [(entry, other, share) for entry, other, share in keywords.pairs(sentence) if other in among]


def _loose(closeness: dict[int, float]) -> dict[int, float]:
    """Return the nearest of sentences that are not close, for the pair judge alone.

    An update like "We switched to Vitest" often leaves out what has changed.
    """
    near = [entry for entry, value in closeness.items() if value >= _LOOSELY_NEAR]
    if not near:
        return {}
    return {max(near, key=lambda entry: (closeness[entry], entry)): LOOSE}


def _least_cosine(sentences: int) -> float:
    """Return the least cosine that counts as close among this many sentences.

    It is low, because a missed update leaves an old fact standing alone and a false one costs a glance. It rises a
    little with the space, where unrelated sentences come closer by chance.
    """
    return min(0.40 + 0.04 * math.log10(max(sentences / 100, 1)), 0.46)
