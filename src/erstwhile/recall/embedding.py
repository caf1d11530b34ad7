"""Gives index entries their vectors. Vectors follow the ledger: a write never depends on them."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from erstwhile.model.records import new_id
from erstwhile.recall.space import Space
from erstwhile.store.index import Index

if TYPE_CHECKING:
    from erstwhile.providers.embedder import Embedder

_BATCH = 16


def matches(index: Index, embedder: "Embedder") -> bool:
    """Vectors of two models can't be compared, even at the same size."""
    return index.state().get("embedder", embedder.fingerprint) == embedder.fingerprint


def embed_entries(space: Space, embedder: "Embedder", keys: list[int]) -> None:
    from erstwhile.recall import vectors

    with space.view() as view:
        if not matches(view.index, embedder):
            return
        epoch, entries = view.index.state().get("epoch"), view.index.entries(keys)
    if not entries:
        return
    found = embedder.embed([entry.text for entry in entries.values()])
    # Not durable: a vector that a power cut loses is simply made again.
    with space.database.writing(durable=False) as connection:
        index = Index(connection)
        state = index.state()
        if state.get("epoch") != epoch or not matches(index, embedder):
            return
        if "embedder" not in state:
            index.set_state("embedder", embedder.fingerprint)
            index.set_state("dimensions", str(found.shape[1]))
        made = dict(zip(entries, found, strict=True))
        added = index.add_vectors({key: vectors.pack(key, vector) for key, vector in made.items()})
        space.neighbours.pair(index, {key: made[key] for key in added})


def catch_up(space: Space, embedder: "Embedder", go_on: Callable[[int], bool], *, every_core: bool = False) -> None:
    """Works off the backlog, newest first, for as long as `go_on(entries just done)` allows."""
    workers = _cores() if every_core else 1
    with ThreadPoolExecutor(workers) as pool:
        run = pool.map if every_core else map
        done = 0
        while go_on(done):
            with space.view() as view:
                wanted = _BATCH * workers * (8 if every_core else 1)
                keys = view.index.unembedded(wanted) if matches(view.index, embedder) else []
            if not (done := len(keys)):
                return
            batches = [keys[start : start + _BATCH] for start in range(0, done, _BATCH)]
            list(run(lambda batch: embed_entries(space, embedder, batch), batches))


def adopt(space: Space, embedder: "Embedder") -> None:
    """Drops the vectors of another model, and queues every entry for this one."""
    with space.database.writing() as connection:
        index = Index(connection)
        if not matches(index, embedder):
            index.clear_vectors()
            index.set_state("embedder", embedder.fingerprint)
            index.set_state("dimensions", str(embedder.embed(["size"]).shape[1]))
            index.set_state("epoch", new_id())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
