"""Grows a store through the real write path, and a plain FTS5 table of the same text beside it.

Passages' vectors are synthetic: a million real ones take hours. Claims are embedded by the real model.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import apsw
import numpy as np

from benchmarks.corpus import Corpus, Topic
from benchmarks.homes import furnished, move
from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.model.records import Author
from erstwhile.recall.index import embedding
from erstwhile.store.engine import Connection, in_pages
from erstwhile.system.embedders.base import Embedder, Vectors
from erstwhile.system.settings import load_settings

PLAIN = "plain-fts5.db"

_CLAIMS_PER_ROOT = 4  # times the square root of the size: 400 at 10,000 passages, 4,000 at a million
_REAL_VECTORS = 100
_NOISE = 0.5


class Perturbed:
    """Stands in for the model: each vector is a blend of two real ones from the source's topic, plus noise."""

    remote = False

    def __init__(self, model: Embedder, topic: Topic, seed: int) -> None:
        self.fingerprint = model.fingerprint
        self._real = model.embed([text[:600] for text in topic.texts[:: max(len(topic.texts) // _REAL_VECTORS, 1)]])
        self._chance = np.random.default_rng(seed)

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        one, other = self._real[self._chance.integers(len(self._real), size=(2, len(texts)))]
        noise = self._chance.standard_normal(one.shape, np.float32) * np.float32(_NOISE / one.shape[1] ** 0.5)
        blend = one + other / 2 + noise
        return blend / np.linalg.norm(blend, axis=1, keepdims=True)


def stores(corpus: Corpus, folder: Path, sizes: list[int]) -> dict[int, Path]:
    """A home for each size. One that isn't in the folder yet is grown from a copy of the one before it."""
    homes: dict[int, Path] = {}
    for size in sorted(sizes):
        home, unfinished = folder / str(size), folder / f"{size}.growing"
        if not home.exists():
            _grow(corpus, furnished(unfinished, like=homes[max(homes)] if homes else None), size)
            move(unfinished, home)
        homes[size] = furnished(home)
    return homes


def _grow(corpus: Corpus, home: Path, size: int) -> None:
    # Without the background worker, which would embed the passages for real.
    session = Session(load_settings(home), Author("benchmark", "python", "agent"), project="global", background=False)
    with LocalMemory(session) as memory:
        if (model := session.embeddings.model.get(wait=None)) is None:
            raise SystemExit(session.embeddings.warning())
        stand_ins = {id(topic): Perturbed(model, topic, size + seed) for seed, topic in enumerate(corpus.topics)}
        counts, shown = memory.status()["counts"], time.monotonic()
        passages, number, claims = counts["passage"], counts["source"], counts["claim"]
        while passages < size:
            passages += len(memory.ingest(**corpus.source(number))["passages"])
            with session.space().view() as view:
                waiting = view.index.unembedded(size)
            embedding.embed_entries(session.space(), stand_ins[id(corpus.topic(number))], waiting)
            number += 1
            if due := range(claims, int(_CLAIMS_PER_ROOT * passages**0.5)):
                memory.remember([corpus.claim(claim) for claim in due])
                claims = due.stop
            if time.monotonic() > shown + 30:
                shown = time.monotonic()
                print(f"{passages:,} of {size:,} passages", flush=True)
        embedding.catch_up(session.space(), model, lambda _: True)
        with session.space().database.reading() as connection:
            _copy_to_plain(connection, home / PLAIN)


def _copy_to_plain(space: Connection, plain: Path) -> None:
    with closing(apsw.Connection(str(plain))) as connection, connection:
        connection.execute("CREATE VIRTUAL TABLE IF NOT EXISTS plain USING fts5(text, tokenize = 'porter unicode61')")
        last = connection.execute("SELECT coalesce(max(rowid), 0) FROM plain").get
        rows = in_pages(space, "passages", "key", "speaker || ' ' || text", last)
        connection.executemany("INSERT INTO plain (rowid, text) VALUES (?, ?)", rows)
