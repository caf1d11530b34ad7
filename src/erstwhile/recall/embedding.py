"""Gives index entries their vectors. Vectors follow the ledger: a write never depends on them."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from erstwhile.model.errors import Unavailable
from erstwhile.model.records import new_id
from erstwhile.providers.waiting import time_left
from erstwhile.recall.space import Space
from erstwhile.store.index import Index

if TYPE_CHECKING:
    from erstwhile.providers.embedder import Embedder

# One short of a power of two, since a service is also sent the sentence that vouches for its model.
_BATCH, _SERVICE_BATCH = 15, 63
_BATCHES_A_ROUND = 8
_REQUESTS_AT_ONCE = 4


def matches(index: Index, fingerprint: str) -> bool:
    """Vectors of two models can't be compared, even at the same size."""
    return index.state().get("embedder", fingerprint) == fingerprint


def require_match(index: Index, embedder: "Embedder") -> None:
    if not matches(index, embedder.fingerprint):
        raise Unavailable(
            "The stored vectors are from another model. "
            "Run `erstwhile reindex`, and restart any server that was started before the change."
        )


def embed_entries(space: Space, embedder: "Embedder", keys: list[int]) -> None:
    from erstwhile.recall import vectors

    with space.view() as view:
        require_match(view.index, embedder)
        epoch, entries = view.index.state().get("epoch"), view.index.entries(keys)
    if not entries:
        return
    found = embedder.embed([entry.text for entry in entries.values()])
    # Not durable: a vector that a power cut loses is simply made again.
    with space.database.writing(durable=False) as connection:
        index = Index(connection)
        require_match(index, embedder)
        state = index.state()
        if state.get("epoch") != epoch:
            return
        if "embedder" not in state:
            index.set_state("embedder", embedder.fingerprint)
            index.set_state("dimensions", str(found.shape[1]))
        made = dict(zip(entries, found, strict=True))
        added = index.add_vectors({key: vectors.pack(key, vector) for key, vector in made.items()})
        space.neighbours.pair(index, {key: made[key] for key in added})


def embed_in_time(space: Space, embedder: "Embedder", keys: list[int]) -> None:
    """What the caller's deadline leaves undone stays in the backlog."""
    size = len(keys) if time_left() == float("inf") else _BATCH
    for batch in _batches(keys, size):
        embed_entries(space, embedder, batch)
        if time_left() <= 0:
            return


def catch_up(space: Space, embedder: "Embedder", go_on: Callable[[int], bool], *, every_core: bool = False) -> None:
    """Works off the backlog, newest first, for as long as `go_on(entries just done)` allows."""
    size = _SERVICE_BATCH if embedder.remote and every_core else _BATCH
    wanted = size * _workers(embedder) * _BATCHES_A_ROUND if every_core else size
    with threads(embedder) if every_core else nullcontext() as pool:
        done = 0
        while go_on(done):
            with space.view() as view:
                keys = view.index.unembedded(wanted)
            if not (done := len(keys)):
                return
            list((pool.map if pool else map)(lambda batch: embed_entries(space, embedder, batch), _batches(keys, size)))


@contextmanager
def threads(embedder: "Embedder") -> Iterator[ThreadPoolExecutor]:
    """The runtime lets go of Python's lock, so threads fill the cores and share one copy of the model."""
    pool = ThreadPoolExecutor(_workers(embedder))
    try:
        yield pool
    finally:
        # Ctrl-C is not kept waiting for a service's retries, which end when the model is closed.
        pool.shutdown(wait=not embedder.remote, cancel_futures=True)


def adopt(space: Space, embedder: "Embedder") -> None:
    """Drops the vectors of another model, and queues every entry for this one."""
    dimensions = embedder.embed(["size"]).shape[1]
    with space.database.writing() as connection:
        index = Index(connection)
        if not matches(index, embedder.fingerprint):
            index.clear_vectors()
            index.set_state("embedder", embedder.fingerprint)
            index.set_state("dimensions", str(dimensions))
            index.set_state("epoch", new_id())


def _batches(keys: list[int], size: int) -> list[list[int]]:
    return [keys[start : start + size] for start in range(0, len(keys), size)]


def _workers(embedder: "Embedder") -> int:
    if embedder.remote:
        return _REQUESTS_AT_ONCE
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
