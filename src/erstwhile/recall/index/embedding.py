"""Search by meaning as a process offers it: the model, the background worker, and what to say without them.

Gives index entries their vectors. Vectors follow the ledger: a write never depends on them.

Finds where a document changes its subject, so that its passages can be cut there. It takes no lock.
"""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from erstwhile.model.errors import ErstwhileError, Unavailable
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.records import new_id
from erstwhile.model.text.passages import cuts_at_drops, sentence_ends
from erstwhile.recall.space import Space
from erstwhile.store.index import Index
from erstwhile.system.deadline import time_left, until
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.logs import without_message
from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Embedder, Vectors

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
    from erstwhile.recall.index import arrays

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
        added = index.add_vectors({key: arrays.pack(key, vector) for key, vector in made.items()})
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


_WINDOWS_AT_ONCE = 28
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
        start, gaps = max(first - _SIDE + 1, 0), range(first, min(first + _WINDOWS_AT_ONCE, len(ends)))
        vectors = embedder.embed(sentences[start : gaps.stop + _SIDE])
        return [_across(vectors, gap + 1 - start) for gap in gaps]

    found = [value for values in (pool.map if pool else map)(batch, _while_time(len(ends))) for value in values]
    cuts = cuts_at_drops(part.text, ends[: len(found)], found)
    return replace(part, cuts=cuts), len(found) == len(ends)


def _while_time(gaps: int) -> Iterator[int]:
    for first in range(0, gaps, _WINDOWS_AT_ONCE):
        if time_left() <= 0:
            return
        yield first


def _across(vectors: "Vectors", gap: int) -> float:
    """The mean cosine between the sentences before a gap and those after it."""
    return float((vectors[max(gap - _SIDE, 0) : gap] @ vectors[gap : gap + _SIDE].T).mean())


EMBEDDED_AT_ONCE = 200  # of a write's entries; the worker does the rest
_SEARCH_WAITS = 5.0
_SEARCH_WAITS_FOR_SERVICE = 4.0
_WRITE_WAITS = 2.0
_WRITE_WAITS_FOR_SERVICE = 1.8  # leaves time for the write itself
_SMALL_BACKLOG = 64
_POLL_SECONDS = 2.0
_LONGEST_REST_SECONDS = 600.0

logger = logging.getLogger(__name__)


class EmbeddingWorker:
    def __init__(self, settings: Settings, spaces: Callable[[], list[Space]], *, background: bool) -> None:
        self.model = EmbedderLoader(settings)
        self._settings = settings
        self._spaces = spaces
        self._background = background
        self._worker = threading.Thread(target=self._work, name="embedding", daemon=True)
        self._starting = threading.Lock()
        self._woken = threading.Event()
        self._embedding = threading.Lock()
        self._resting: dict[Space, tuple[float, float]] = {}  # until when, and how long next time

    def query(self, space: Space, text: str) -> tuple["Vectors | None", str]:
        """The query's vector, and a warning if this search can't see everything by meaning."""
        self.wake()
        embedder, deadline = self._for_search()
        if embedder is None:
            return None, self.warning()
        vector = None
        with self._attempt(deadline):
            with space.view() as view:
                require_match(view.index, embedder)
                backlog = view.index.backlog(_SMALL_BACKLOG + 1)
            vector = embedder.embed([text], query=True)[0]
        if vector is None:
            return None, self.warning()
        if backlog and (backlog <= _SMALL_BACKLOG or not self._background):
            with self._attempt(deadline):
                catch_up(space, embedder, lambda _: time_left() > 0)
        return vector, self._backlog_warning(space) if backlog else ""

    def _for_search(self) -> tuple["Embedder | None", float]:
        if self.model.remote:
            deadline = time.monotonic() + _SEARCH_WAITS_FOR_SERVICE
            return self.model.get(wait=_SEARCH_WAITS_FOR_SERVICE), deadline
        return self.model.get(wait=_SEARCH_WAITS if self._background else None), time.monotonic() + _SEARCH_WAITS

    def _for_write(self) -> tuple["Embedder | None", float]:
        if self.model.remote:
            deadline = time.monotonic() + _WRITE_WAITS_FOR_SERVICE
            return self.model.get(wait=_WRITE_WAITS_FOR_SERVICE), deadline
        return self.model.get(wait=_WRITE_WAITS, download=self._background), time.monotonic() + _WRITE_WAITS

    def _backlog_warning(self, space: Space) -> str:
        with space.view() as view:
            left = view.index.backlog()
        mend = "They are being embedded." if self._background else "Run `erstwhile reindex` to embed them."
        cause = f"The embedding model is {self.model.state}" if self.model.trouble else mend
        return f"{left:,} texts can only be found by keyword so far. {cause}" if left else ""

    def warning(self) -> str:
        state = self.model.state
        meanwhile = "" if state.startswith("unavailable") else ", until the vectors catch up"
        return f"Keyword search only{meanwhile}: the embedding model is {state}"

    def embed_now(self, space: Space, keys: Sequence[int]) -> bool:
        """After a write. A failure here must not make the write, which is on disk, look failed."""
        embedder, deadline = self._for_write()
        if embedder is None or not keys:
            return embedder is not None
        # The default model is known to be fast enough for all that a write hands over.
        with self._attempt(math.inf if self._settings.embedder.is_default else deadline):
            embed_in_time(space, embedder, list(keys[:EMBEDDED_AT_ONCE]))
            return True
        return False

    def cut(self, material: SourceText, *, patient: bool = False) -> tuple[SourceText, str]:
        """Marks where a document's subject changes, if the owner chose that. Warns of what is left to paragraphs."""
        if self._settings.cutting != "meaning":
            return material, ""
        parts = list(material.parts)
        if not (long := [place for place, part in enumerate(parts) if is_long(part)]):
            return material, ""
        embedder, deadline = (self.model.get(wait=None), math.inf) if patient else self._for_write()
        if embedder:
            with self._attempt(deadline), threads(embedder) if patient else nullcontext() as pool:
                for place in long:
                    parts[place], whole = cut_by_topic(parts[place], embedder, pool)
                    if not whole:
                        warning = "Partly cut by paragraphs, to answer in time. `erstwhile import` has no such limit."
                        return replace(material, parts=parts), warning
                return replace(material, parts=parts), ""
        return replace(material, parts=parts), f"Cut by paragraphs: the embedding model is {self.model.state}"

    @property
    def cutter(self) -> Callable[[SourceText], tuple[SourceText, str]] | None:
        """For an import, which can wait. None where documents are cut by paragraphs."""
        return partial(self.cut, patient=True) if self._settings.cutting == "meaning" else None

    def embed_all(self, space: Space, report: Callable[[int], None]) -> None:
        """Works off the whole backlog on every core. After a failure, `warning` says why some is left."""

        def go_on(done: int) -> bool:
            report(done)
            return True

        if embedder := self.model.get(wait=None):
            with self._attempt():
                catch_up(space, embedder, go_on, every_core=True)

    @contextmanager
    def _attempt(self, deadline: float = math.inf) -> Iterator[None]:
        """Keywords work without vectors, so a failure is noted and not raised."""
        try:
            with until(deadline):
                yield
        except Exception as error:  # noqa: BLE001
            known = isinstance(error, ErstwhileError)
            trouble = str(error) if known else f"embedding failed with {type(error).__name__}."
            if trouble != self.model.trouble and (self._background or not known):  # a command's reply tells it
                _log_failure(error)
            self.model.trouble = trouble
        else:
            self.model.trouble = ""

    def wake(self) -> None:
        with self._starting:
            if self._background and self._worker.ident is None:
                self._worker.start()
        self._woken.set()

    def close(self) -> None:
        self.model.closing.set()
        self._woken.set()
        with self._embedding:
            self.model.close()

    def _work(self) -> None:
        while not self.model.closing.is_set():
            self._woken.clear()
            try:
                for space in self._spaces():
                    self._attend(space)
                with self._embedding:
                    if not self.model.closing.is_set():
                        self.model.unload_if_idle()
            except Exception as error:  # noqa: BLE001 - nothing would start the worker again
                _log_failure(error)
            self._woken.wait(_POLL_SECONDS)

    def _attend(self, space: Space) -> None:
        """One that can't be used, as after its deletion, is asked ever less often, and doesn't hold up the others."""
        rests_until, pause = self._resting.get(space, (0.0, _POLL_SECONDS / 2))
        if time.monotonic() < rests_until:
            return
        try:
            self._work_off(space)
        except (ErstwhileError, OSError) as error:
            if space not in self._resting:
                _log_failure(error)
            self._resting[space] = (time.monotonic() + pause, min(pause * 2, _LONGEST_REST_SECONDS))
        else:
            self._resting.pop(space, None)

    def _work_off(self, space: Space) -> None:
        with self._embedding:
            if self.model.closing.is_set() or not self._has_work(space):
                return
        from filelock import FileLock, Timeout

        try:
            # People run five servers. One at a time works, so the others needn't even load the model.
            with FileLock(self._settings.home / "embedding.lock", blocking=False, mode=0o600):
                # A download is not waited for: it may hang, and the lock would stop servers that have the model.
                if embedder := self.model.get(wait=_SEARCH_WAITS):
                    with self._embedding, self._attempt():
                        catch_up(space, embedder, lambda _: not self.model.closing.is_set())
        except Timeout:
            return

    def _has_work(self, space: Space) -> bool:
        """A backlog among another model's vectors is none: it would keep this model loaded for ever."""
        with space.view() as view:
            ours = self.model.fingerprint
            return bool(view.index.backlog(1)) and (not ours or matches(view.index, ours))


def _log_failure(error: Exception) -> None:
    """Without the message: a service's may quote the text that it was sent."""
    foreseen = isinstance(error, ErstwhileError | OSError)
    logger.warning("embedding put off: %s", type(error).__name__ if foreseen else without_message(error))
