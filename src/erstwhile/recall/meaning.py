"""Search by meaning as a process offers it: the model, the background worker, and what to say without them."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from erstwhile.logs import without_message
from erstwhile.model.errors import ErstwhileError
from erstwhile.providers.model import Model
from erstwhile.recall import embedding
from erstwhile.recall.space import Space
from erstwhile.settings import Settings

if TYPE_CHECKING:
    from erstwhile.providers.embedder import Vectors

_SEARCH_WAITS = 5.0
_WRITE_WAITS = 2.0
_SMALL_BACKLOG = 64
_POLL_SECONDS = 2.0

logger = logging.getLogger(__name__)


class Meaning:
    def __init__(self, settings: Settings, spaces: Callable[[], list[Space]], *, background: bool) -> None:
        self.model = Model(settings)
        self._lock_file = settings.home / "embedding.lock"
        self._spaces = spaces
        self._background = background
        self._worker = threading.Thread(target=self._work, name="embedding", daemon=True)
        self._starting = threading.Lock()
        self._woken = threading.Event()
        self._closing = threading.Event()
        self._embedding = threading.Lock()

    def query(self, space: Space, text: str) -> tuple["Vectors | None", str]:
        """The query's vector, and a warning if this search can't see everything by meaning."""
        self.wake()
        embedder = self.model.get(wait=_SEARCH_WAITS if self._background else None)
        if embedder is None:
            return None, self.warning()
        with space.view() as view:
            if not embedding.matches(view.index, embedder):
                return None, "Keyword search only: the vectors are from another model. Run `erstwhile reindex`."
            backlog = view.index.backlog(_SMALL_BACKLOG + 1)
        try:
            if backlog and (backlog <= _SMALL_BACKLOG or not self._background):
                deadline = time.monotonic() + _SEARCH_WAITS
                embedding.catch_up(space, embedder, lambda _: time.monotonic() < deadline)
            return embedder.embed([text], query=True)[0], self._backlog_warning(space) if backlog else ""
        except ErstwhileError as error:
            return None, f"Keyword search only. {error}"
        except Exception as error:  # noqa: BLE001 - keywords still work
            _log_failure(error)
            return None, f"Keyword search only: embedding failed with {type(error).__name__}."

    def _backlog_warning(self, space: Space) -> str:
        with space.view() as view:
            left = view.index.backlog()
        mend = "They are being embedded." if self._background else "Run `erstwhile reindex` to embed them."
        return f"{left:,} texts can only be found by keyword so far. {mend}" if left else ""

    def warning(self) -> str:
        return f"Keyword search only, until the vectors catch up: the embedding model is {self.model.state}"

    def embed_now(self, space: Space, keys: list[int]) -> bool:
        """After a write. A failure here must not make the write, which is on disk, look failed."""
        embedder = self.model.get(wait=_WRITE_WAITS, download=self._background)
        try:
            if embedder and keys:
                embedding.embed_entries(space, embedder, keys)
        except Exception as error:  # noqa: BLE001
            _log_failure(error)
        return embedder is not None

    def wake(self) -> None:
        with self._starting:
            if self._background and self._worker.ident is None:
                self._worker.start()
        self._woken.set()

    def close(self) -> None:
        self._closing.set()
        self._woken.set()
        with self._embedding:
            self.model.close()

    def _work(self) -> None:
        while not self._closing.is_set():
            self._woken.clear()
            try:
                for space in self._spaces():
                    self._work_off(space)
            except Exception as error:  # noqa: BLE001 - nothing would start the worker again
                _log_failure(error)
            self._woken.wait(_POLL_SECONDS)

    def _work_off(self, space: Space) -> None:
        with self._embedding:
            if self._closing.is_set():
                return
            with space.view() as view:
                if not view.index.backlog(1):
                    return
        from filelock import FileLock, Timeout

        try:
            # People run five servers. One at a time works, so the others needn't even load the model.
            with FileLock(self._lock_file, blocking=False, mode=0o600):
                # A download is not waited for: it may hang, and the lock would stop servers that have the model.
                if embedder := self.model.get(wait=_SEARCH_WAITS):
                    with self._embedding:
                        embedding.catch_up(space, embedder, lambda _: not self._closing.is_set())
        except Timeout:
            return


def _log_failure(error: Exception) -> None:
    foreseen = isinstance(error, ErstwhileError | OSError)
    logger.warning("embedding put off: %s", type(error).__name__ if foreseen else without_message(error))
