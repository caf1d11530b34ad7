"""Search by meaning as a process offers it: the model, the backlog's worker, and what to say without them.

A write never depends on the model. What has no vector when it commits waits in the backlog.
"""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, TypeVar

from erstwhile.model.errors import ErstwhileError
from erstwhile.model.imports import SourceText
from erstwhile.model.records import new_id
from erstwhile.recall.index import vectors
from erstwhile.recall.index.judging import Judging
from erstwhile.recall.index.topic_cuts import cut_by_topic, is_long
from erstwhile.recall.index.vectors import EmbeddedTexts
from erstwhile.recall.space import Space
from erstwhile.store.index import Index, IndexState
from erstwhile.system.background import CALLS, Worker, log_failure
from erstwhile.system.deadline import time_left, until
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Embedder, Vectors

EMBEDDED_AT_ONCE = 200  # of a write's entries; the worker does the rest
# Each is one short of a power of two, since a service is also sent the sentence that vouches for its model.
_BATCH = 15
_SERVICE_BATCH = 63
_KEPT_VECTORS = 2_048
_BACKGROUND_CORES = 4  # at most, and only between calls
_BETWEEN_CALLS_SECONDS = 1.0
_REQUESTS_AT_ONCE = 4
_SEARCH_WAITS = 5.0
_SEARCH_WAITS_FOR_SERVICE = 4.0
_WRITE_WAITS = 2.0
_WRITE_WAITS_FOR_SERVICE = 1.8  # leaves time for the write itself
_JUDGING_WAITS = 3.0
_JUDGING_ROUND_SECONDS = 5.0  # then new texts get their turn to be embedded
_QUIET_SECONDS = 2.0  # without a call, before the background judges
_SMALL_BACKLOG = 64
_VAST_BACKLOG = 2_000  # no search could work off so many, so none waits for them
_POLL_SECONDS = 2.0
_LONGEST_REST_SECONDS = 600.0
_PARTLY_CUT = "Partly cut by paragraphs, to answer in time. `erstwhile import` has no such limit."

T = TypeVar("T")


def matches(index: Index, fingerprint: str) -> bool:
    """Tell whether this model made the stored vectors. Those of two models can't be compared, even at one size."""
    return index.state().get("embedder", fingerprint) == fingerprint


def embed_entries(space: Space, embedder: "Embedder", keys: list[int]) -> None:
    """Embed entries of the backlog, outside the write lock, and store their vectors."""
    with space.view() as view:
        state = view.index.state()
        vectors.require_model(state.get("embedder", ""), embedder.fingerprint)
        entries = view.index.entries(keys)
    if not entries:
        return
    found = embedder.embed([entry.text for entry in entries.values()])
    by_key = dict(zip(entries, found, strict=True))
    vectors.store_from_backlog(space, embedder.fingerprint, state.get("epoch", ""), by_key)


def catch_up(space: Space, embedder: "Embedder", go_on: Callable[[int], bool]) -> None:
    """Work off the backlog in this thread, newest first, for as long as `go_on(entries just done)` allows."""
    from erstwhile.recall.index.backlog import BacklogOrder

    order = BacklogOrder(space)
    keys: list[int] = []
    while go_on(len(keys)):
        keys = order.take(_BATCH)
        if not keys:
            return
        embed_entries(space, embedder, keys)


def catch_up_in_threads(
    space: Space, embedder: "Embedder", go_on: Callable[[int], bool], threads: Callable[[], int]
) -> None:
    """Work off the backlog as `catch_up` does, with as many batches under way as `threads` allows at the time."""
    from erstwhile.recall.index.backlog import BacklogOrder

    size = _SERVICE_BATCH if embedder.remote else _BATCH
    order = BacklogOrder(space)
    once = embedder if embedder.remote else _EachTextOnce(embedder)
    running: dict[Future[None], int] = {}  # the size of each batch
    done = 0
    with _threads(embedder) as pool:
        while go_on(done):
            while len(running) < threads() and (keys := order.take(size)):
                running[pool.submit(embed_entries, space, once, keys)] = len(keys)
            if not running:
                return
            done = 0
            for batch in wait(running, return_when=FIRST_COMPLETED).done:
                batch.result()
                done += running.pop(batch)


class _EachTextOnce:
    """An embedder that keeps its latest vectors, since a fifth of a coding session's steps repeat an earlier one."""

    def __init__(self, embedder: "Embedder") -> None:
        self.fingerprint = embedder.fingerprint
        self.remote = embedder.remote
        self._vector = lru_cache(_KEPT_VECTORS)(lambda text, query: embedder.embed([text], query=query))

    def embed(self, texts: Sequence[str], *, query: bool = False) -> "Vectors":
        import numpy as np

        return np.concatenate([self._vector(text, query) for text in texts])


def adopt(space: Space, embedder: "Embedder") -> None:
    """Drop the vectors of another model, and queue every entry for this one."""
    dimensions = embedder.embed(["size"]).shape[1]
    with space.database.writing() as connection:
        index = Index(connection)
        if not matches(index, embedder.fingerprint):
            index.clear_vectors()
            index.set_state("embedder", embedder.fingerprint)
            index.set_state("dimensions", str(dimensions))
            index.set_state("epoch", new_id())


class EmbeddingWorker:
    """Holds a process's model, lends it to searches and writes for a bounded time, and works off the backlog."""

    def __init__(self, settings: Settings, spaces: Callable[[], list[Space]], *, background: bool) -> None:
        self.model = EmbedderLoader(settings)
        self.judging = Judging(settings, background=background)
        self._settings = settings
        self._spaces = spaces
        self._background = background
        self._worker = Worker("embedding", self._work, every=_POLL_SECONDS, gives_way=_POLL_SECONDS)
        self._embedding = threading.Lock()
        self._judging = threading.Lock()
        self._resting: dict[Space, tuple[float, float]] = {}  # until when, and how long next time

    def share_models(self, has_company: Callable[[], bool]) -> None:
        """Have the local models run in processes of their own, which this home's servers share if there are several."""
        self.model.share_in(self._settings.home, has_company)
        self.judging.model.share_in(self._settings.home, has_company)

    def query(self, space: Space, text: str, state: IndexState) -> tuple["Vectors | None", str]:
        """Return the query's vector, and a warning if this search can't see everything by meaning."""
        self.wake()
        embedder, deadline = self._for_search()
        if embedder is None:
            return None, self.warning()
        vector = None
        with self._attempt(deadline):
            vectors.require_model(state.embedder, embedder.fingerprint)
            vector = embedder.embed([text], query=True)[0]
        if vector is None:
            return None, self.warning()
        if not state.backlog:
            return vector, ""
        if state.backlog <= _SMALL_BACKLOG or not (self._background or _has_vast_backlog(space)):
            with self._attempt(deadline):
                catch_up(space, embedder, lambda _: time_left() > 0)
        return vector, self._backlog_warning(space)

    def _for_search(self) -> tuple["Embedder | None", float]:
        """Return the model, if it is ready in time, and a search's deadline."""
        if self.model.remote:
            deadline = time.monotonic() + _SEARCH_WAITS_FOR_SERVICE
            return self.model.get(wait=_SEARCH_WAITS_FOR_SERVICE), deadline
        return self.model.get(wait=_SEARCH_WAITS if self._background else None), time.monotonic() + _SEARCH_WAITS

    def _for_write(self) -> tuple["Embedder | None", float]:
        """Return the model, if it is ready in time, and a write's deadline."""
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
        """Return what a reply says when it had to do without the model."""
        state = self.model.state
        meanwhile = "" if state.startswith("unavailable") else ", until the vectors catch up"
        return f"Keyword search only{meanwhile}: the embedding model is {state}"

    def embed_ahead(self, space: Space, texts: Sequence[str]) -> EmbeddedTexts | None:
        """Embed as many of a write's texts as its time allows, before it takes the lock. None without the model."""
        embedder, deadline = self._for_entries()
        if embedder is None:
            return None
        found: dict[str, Vectors] = {}
        try:
            with until(deadline):
                for batch in _batches_in_time(texts):
                    found.update(zip(batch, embedder.embed(batch), strict=True))
        except Exception as error:  # noqa: BLE001 - the write goes on without vectors
            self.note_failure(error)
            return None
        return EmbeddedTexts(space, embedder.fingerprint, found, deadline - time.monotonic())

    def embed_rest(self, embedded: EmbeddedTexts, keys: Sequence[int]) -> bool:
        """Embed the entries that `embed_ahead` didn't foresee, in the time left. Return False after a failure."""
        embedder = self.model.get(wait=0, download=False)
        if embedder is None:
            return False
        if embedded.seconds_left <= 0:
            return True
        return self._embed_entries(embedded.space, embedder, keys, time.monotonic() + embedded.seconds_left)

    def embed_now(self, space: Space, keys: Sequence[int]) -> bool:
        """Embed the entries of a write that is on disk. Return False if the model is missing or fails."""
        embedder, deadline = self._for_entries()
        if embedder is None:
            return False
        return not keys or self._embed_entries(space, embedder, keys, deadline)

    def _for_entries(self) -> tuple["Embedder | None", float]:
        """Return what `_for_write` does, but no deadline for the default model, which is known to be fast enough."""
        embedder, deadline = self._for_write()
        return embedder, math.inf if self._settings.embedder.is_default else deadline

    def _embed_entries(self, space: Space, embedder: "Embedder", keys: Sequence[int], deadline: float) -> bool:
        """Embed entries until the deadline. A failure must not make the write, which is on disk, look failed."""
        with self._attempt(deadline):
            for batch in _batches_in_time(keys[:EMBEDDED_AT_ONCE]):
                embed_entries(space, embedder, batch)
            return True
        return False

    def cut(self, source: SourceText, *, patient: bool = False) -> tuple[SourceText, str]:
        """Mark where a document's subject changes, if the owner chose that, and warn of what is left to paragraphs."""
        if self._settings.cutting != "meaning":
            return source, ""
        parts = list(source.parts)
        long = [place for place, part in enumerate(parts) if is_long(part)]
        if not long:
            return source, ""
        embedder, deadline = (self.model.get(wait=None), math.inf) if patient else self._for_write()
        if embedder:
            with self._attempt(deadline), _threads(embedder) if patient else nullcontext() as pool:
                for place in long:
                    parts[place], is_whole = cut_by_topic(parts[place], embedder, pool)
                    if not is_whole:
                        return replace(source, parts=parts), _PARTLY_CUT
                return replace(source, parts=parts), ""
        return replace(source, parts=parts), f"Cut by paragraphs: the embedding model is {self.model.state}"

    @property
    def cutter(self) -> Callable[[SourceText], tuple[SourceText, str]] | None:
        """The `cut` of an import, which can wait. None where documents are cut by paragraphs."""
        return partial(self.cut, patient=True) if self._settings.cutting == "meaning" else None

    def embed_all(self, space: Space, report: Callable[[int], None]) -> None:
        """Work off the whole backlog on every core. After a failure, `warning` says why some is left."""

        def go_on(done: int) -> bool:
            report(done)
            return True

        embedder = self.model.get(wait=None)
        if embedder:
            with self._attempt():
                catch_up_in_threads(space, embedder, go_on, partial(_workers, embedder))

    def judge_now(self, space: Space, seconds: float = _JUDGING_WAITS) -> None:
        """Judge the claims that wait for the pair judge, for about so long. A failure leaves them waiting."""
        deadline = time.monotonic() + seconds
        self.judge_all(space, lambda _: time.monotonic() < deadline)

    def judge_all(self, space: Space, go_on: Callable[[int], bool]) -> None:
        """Judge the claims that wait for the pair judge, for as long as `go_on(claims just done)` allows."""
        try:
            self.judging.catch_up(space, go_on)
        except (ErstwhileError, OSError) as error:
            log_failure("judging", error, logging.WARNING)

    @contextmanager
    def _attempt(self, deadline: float = math.inf) -> Iterator[None]:
        """Use the model until a deadline. Keywords work without vectors, so a failure is noted and not raised."""
        try:
            with until(deadline):
                yield
        except Exception as error:  # noqa: BLE001
            self.note_failure(error)
        else:
            self.model.trouble = ""

    def note_failure(self, error: Exception) -> None:
        """Keep why the model was of no use, for `warning`, and log it once."""
        is_foreseen = isinstance(error, ErstwhileError)
        trouble = str(error) if is_foreseen else f"embedding failed with {type(error).__name__}."
        if trouble != self.model.trouble and (self._background or not is_foreseen):  # a command's reply tells it
            log_failure("embedding", error, logging.WARNING)
        self.model.trouble = trouble

    def wake(self) -> None:
        """Ask for the backlog to be worked off, if this process has a background."""
        if self._background:
            self._worker.wake()

    def close(self) -> None:
        self.model.closing.set()
        self._worker.close(seconds=0)
        with self._judging:
            self.judging.model.close()
        with self._embedding:
            self.model.close()

    def _work(self) -> None:
        """Run one round: each space's backlog and unjudged claims, then the unloading of idle models."""
        if self.judging.model.is_on and self.judging.model.is_missing():
            self.judging.model.get(wait=0)  # begins the download
        for space in self._spaces():
            self._attend(space)
        with self._embedding:
            if not self.model.closing.is_set():
                self.model.unload_if_idle()
                self.judging.model.unload_if_idle()

    def _attend(self, space: Space) -> None:
        """Work off a space's backlog. One that can't be used, as after its deletion, is asked ever less often."""
        rests_until, pause = self._resting.get(space, (0.0, _POLL_SECONDS / 2))
        if time.monotonic() < rests_until:
            return
        try:
            self._work_off(space)
            self._judge_off(space)
        except (ErstwhileError, OSError) as error:
            if space not in self._resting:
                log_failure("embedding", error, logging.WARNING)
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
                embedder = self.model.get(wait=_SEARCH_WAITS)
                if embedder:
                    with self._embedding, self._attempt():
                        self._catch_up_in_background(space, embedder)
        except Timeout:
            return

    def _catch_up_in_background(self, space: Space, embedder: "Embedder") -> None:
        """Work off the backlog. A large one takes several cores, for as long as no call comes."""

        def go_on(_: int) -> bool:
            return not self.model.closing.is_set()

        def threads() -> int:
            return min(_workers(embedder), _BACKGROUND_CORES) if CALLS.is_quiet(_BETWEEN_CALLS_SECONDS) else 1

        with space.view() as view:
            is_large = view.index.backlog(_SMALL_BACKLOG + 1) > _SMALL_BACKLOG
        if is_large and not embedder.remote:
            catch_up_in_threads(space, embedder, go_on, threads)
        else:
            catch_up(space, embedder, go_on)

    def _judge_off(self, space: Space) -> None:
        """Judge while no call comes, once the vectors that decide on neighbours are there, if they can be."""
        with self._judging:
            if not self._is_at_leisure():
                return
            with space.view() as view:
                if not self.judging.has_work(view, space):
                    return
            if self._has_work(space) and not self.model.state.startswith("unavailable"):
                return
            from filelock import FileLock, Timeout

            deadline = time.monotonic() + _JUDGING_ROUND_SECONDS

            def go_on(_: int) -> bool:
                return time.monotonic() < deadline and self._is_at_leisure()

            with suppress(Timeout), FileLock(self._settings.home / "judging.lock", blocking=False, mode=0o600):
                self.judging.catch_up(space, go_on, pair_by_pair=True)

    def _is_at_leisure(self) -> bool:
        return CALLS.is_quiet(_QUIET_SECONDS) and not self.model.closing.is_set()

    def _has_work(self, space: Space) -> bool:
        """Tell whether there is a backlog. One among another model's vectors would keep this model loaded for ever."""
        with space.view() as view:
            ours = self.model.fingerprint
            return bool(view.index.backlog(1)) and (not ours or matches(view.index, ours))


def _has_vast_backlog(space: Space) -> bool:
    with space.view() as view:
        return view.index.backlog(_VAST_BACKLOG) == _VAST_BACKLOG


@contextmanager
def _threads(embedder: "Embedder") -> Iterator[ThreadPoolExecutor]:
    """Yield a pool. The runtime lets go of Python's lock, so threads fill the cores and share one copy of the model."""
    pool = ThreadPoolExecutor(_workers(embedder))
    try:
        yield pool
    finally:
        # Ctrl-C is not kept waiting for a service's retries, which end when the model is closed.
        pool.shutdown(wait=not embedder.remote, cancel_futures=True)


def _workers(embedder: "Embedder") -> int:
    if embedder.remote:
        return _REQUESTS_AT_ONCE
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _batches(items: Sequence[T], size: int) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def _batches_in_time(items: Sequence[T]) -> Iterator[list[T]]:
    """Yield the items in batches until the caller's deadline, or all at once if there is none."""
    size = EMBEDDED_AT_ONCE if time_left() == math.inf else _BATCH
    for batch in _batches(items, size):
        yield batch
        if time_left() <= 0:
            return
