"""Finds the sentences that are nearest in meaning to a newly embedded one, by scanning claims alone."""

import math

import numpy as np
from numpy.typing import NDArray

from erstwhile.recall.index import arrays
from erstwhile.recall.index.entries import decoding
from erstwhile.recall.index.pairs_by_keyword import TermOverlap, kept, projects_met
from erstwhile.recall.state.wording import is_news
from erstwhile.store.index import Index
from erstwhile.store.similar import Sentence, SimilarPairs
from erstwhile.system.embedders.base import Vectors

_CANDIDATES = 64
_RESCORED = 16
_NEAR_NEWS = 0.35


class Neighbours:
    """Sentences' sketches in columns: entry, world, project, then the signs. Only the space's one writer uses it."""

    def __init__(self) -> None:
        self._epoch = ""
        self._columns: NDArray[np.uint64] = np.zeros((0, 0), np.uint64)
        self._committed = 0

    def pair(self, index: Index, embedded: dict[int, Vectors]) -> None:
        """Call it in the transaction that stores these entries' vectors."""
        table = index.similar
        if not (sentences := table.sentences(list(embedded))):
            return
        sketches = [_sketch(one, embedded[one.entry]) for one in sentences]
        columns = self._extended(table, index.state().get("epoch", ""), sketches)
        table.drop_comparable_pairs([one.entry for one in sentences])
        keywords, bar = TermOverlap(table), _bar(columns.shape[1])
        for one, sketch in zip(sentences, sketches, strict=True):
            candidates = {*_nearest(columns, sketch, projects_met(one)), *keywords.candidates(one)} - {one.entry}
            closeness = _compare(index, keywords, one, embedded[one.entry], sorted(candidates))
            close = {entry: value for entry, value in closeness.items() if value >= bar}
            table.add_pairs(kept(one.entry, close or _outdated_by(one, closeness)))

    @decoding()
    def _extended(self, table: SimilarPairs, epoch: str, sketches: list[NDArray[np.uint64]]) -> NDArray[np.uint64]:
        width = len(sketches[0])
        if epoch != self._epoch or width != len(self._columns):
            self._epoch, self._committed, self._columns = epoch, 0, np.zeros((width, 0), np.uint64)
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


def _sketch(sentence: Sentence, vector: Vectors) -> NDArray[np.uint64]:
    lead = np.array([sentence.entry, sentence.world, sentence.project], "<u8")
    return np.concatenate([lead, arrays.signs(vector)])


def _nearest(columns: NDArray[np.uint64], sketch: NDArray[np.uint64], projects: list[int]) -> list[int]:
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


def _compare(index: Index, keywords: TermOverlap, one: Sentence, vector: Vectors, keys: list[int]) -> dict[int, float]:
    found, scores = arrays.cosines(index, keys, vector)
    cosines = dict(zip(found.tolist(), scores.tolist(), strict=True))
    best = sorted(cosines, key=lambda key: -cosines[key])[:_RESCORED]
    others = index.similar.sentences(best)
    return {other.entry: cosines[other.entry] + keywords.name_bonus(one, other) for other in others}


def _outdated_by(sentence: Sentence, closeness: dict[int, float]) -> dict[int, float]:
    """One that says that something has changed, as in "We switched to Vitest", often leaves out what."""
    earlier = [entry for entry, value in closeness.items() if entry < sentence.entry and value >= _NEAR_NEWS]
    closest = sorted(earlier, key=closeness.__getitem__)[-1:]
    return {entry: closeness[entry] for entry in closest if is_news(sentence.text)}


def _bar(sentences: int) -> float:
    """The least cosine that counts as close. It is low, because a missed update leaves an old fact standing alone
    and a false one costs a glance. It rises a little with the store, where chance neighbours come closer.
    """
    return min(0.40 + 0.04 * math.log10(max(sentences / 100, 1)), 0.46)
