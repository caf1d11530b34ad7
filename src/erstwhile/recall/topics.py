"""Finds where a document changes its subject, so that its passages can be cut there. It takes no lock."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

from erstwhile.model.cutting import cuts_at_drops, sentence_ends
from erstwhile.model.material import Part
from erstwhile.providers.waiting import time_left

if TYPE_CHECKING:
    from erstwhile.providers.embedder import Embedder, Vectors

_BATCH = 28
_SIDE = 2  # sentences compared on each side of a gap: one alone is often too short to have a subject
_TELLING = 600  # characters of a sentence that are enough to tell its subject


def is_long(part: Part) -> bool:
    """Whether the part has yet to be cut, and there is a choice of where."""
    return part.cuts is None and bool(sentence_ends(part.text))


def cut_by_topic(part: Part, embedder: "Embedder", pool: ThreadPoolExecutor | None) -> tuple[Part, bool]:
    """Also says whether time sufficed. What it did not reach is cut by paragraphs."""
    ends = sentence_ends(part.text)
    sentences = [part.text[start:end][:_TELLING] for start, end in zip([0, *ends], [*ends, None], strict=True)]

    def batch(first: int) -> list[float]:
        start, gaps = max(first - _SIDE + 1, 0), range(first, min(first + _BATCH, len(ends)))
        vectors = embedder.embed(sentences[start : gaps.stop + _SIDE])
        return [_across(vectors, gap + 1 - start) for gap in gaps]

    found = [value for values in (pool.map if pool else map)(batch, _while_time(len(ends))) for value in values]
    cuts = cuts_at_drops(part.text, ends[: len(found)], found)
    return replace(part, cuts=cuts), len(found) == len(ends)


def _while_time(gaps: int) -> Iterator[int]:
    for first in range(0, gaps, _BATCH):
        if time_left() <= 0:
            return
        yield first


def _across(vectors: "Vectors", gap: int) -> float:
    """The mean cosine between the sentences before a gap and those after it."""
    return float((vectors[max(gap - _SIDE, 0) : gap] @ vectors[gap : gap + _SIDE].T).mean())
