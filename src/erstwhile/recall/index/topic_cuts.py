"""Finds where a document changes its subject, so that its passages can be cut there. It takes no lock."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

from erstwhile.model.imports import Part
from erstwhile.model.text.passages import cuts_at_drops, sentence_ends
from erstwhile.system.deadline import time_left

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Embedder, Vectors

_GAPS_AT_ONCE = 28
_SIDE = 2  # sentences compared on each side of a gap: one alone is often too short to have a subject
_SENTENCE_CHARS = 600  # enough to tell a sentence's subject


def is_long(part: Part) -> bool:
    """Tell whether the part has yet to be cut, and there is a choice of where."""
    return part.cuts is None and bool(sentence_ends(part.text))


def cut_by_topic(part: Part, embedder: "Embedder", pool: ThreadPoolExecutor | None) -> tuple[Part, bool]:
    """Return the part with its cuts, and whether time sufficed. What it did not reach is cut by paragraphs."""
    ends = sentence_ends(part.text)
    spans = zip([0, *ends], [*ends, None], strict=True)
    sentences = [part.text[start:end][:_SENTENCE_CHARS] for start, end in spans]

    def cosines_from(first: int) -> list[float]:
        start = max(first - _SIDE + 1, 0)
        gaps = range(first, min(first + _GAPS_AT_ONCE, len(ends)))
        vectors = embedder.embed(sentences[start : gaps.stop + _SIDE])
        return [_cosine_across(vectors, gap + 1 - start) for gap in gaps]

    run = pool.map if pool else map
    cosines = []
    for batch in run(cosines_from, _batch_starts(len(ends))):
        cosines += batch
    cuts = cuts_at_drops(part.text, ends[: len(cosines)], cosines)
    return replace(part, cuts=cuts), len(cosines) == len(ends)


def _batch_starts(gaps: int) -> Iterator[int]:
    """Yield the first gap of each batch, until the deadline."""
    for first in range(0, gaps, _GAPS_AT_ONCE):
        if time_left() <= 0:
            return
        yield first


def _cosine_across(vectors: "Vectors", gap: int) -> float:
    """Return the mean cosine between the sentences before a gap and those after it."""
    before = vectors[max(gap - _SIDE, 0) : gap]
    after = vectors[gap : gap + _SIDE]
    return float((before @ after.T).mean())
