"""Holds the embedding model, which is fetched and loaded in the background so that nothing else waits for it."""

import logging
import threading
import time
from typing import TYPE_CHECKING

from erstwhile.model.errors import Unavailable
from erstwhile.settings import Settings

if TYPE_CHECKING:
    from erstwhile.providers.embedder import Embedder

_RETRY_SECONDS = 60
_LAST_LOAD_SECONDS = 30

logger = logging.getLogger(__name__)


class Model:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._embedder: Embedder | None = None
        self._loader: threading.Thread | None = None
        self._started = self._failed = -float("inf")
        self._downloading = self._closed = False
        self.state = "not loaded"

    @property
    def name(self) -> str:
        from erstwhile.providers.onnx import DEFAULT_MODEL

        return DEFAULT_MODEL

    def get(self, *, wait: float | None, download: bool = True) -> "Embedder | None":
        """The model, if it is ready `wait` seconds after its loading began. Only None waits for a download."""
        if self._embedder is None and (loader := self._start(download)):
            if wait is None:
                loader.join()
            elif not self._downloading:
                loader.join(max(0, self._started + wait - time.monotonic()))
        return self._embedder

    def close(self) -> None:
        """A thread that is inside the runtime when Python exits would abort the process."""
        with self._lock:
            self._closed = True
        if self._loader and not self._downloading:
            self._loader.join(_LAST_LOAD_SECONDS)

    def _start(self, download: bool) -> threading.Thread | None:
        from erstwhile.providers import onnx

        with self._lock:
            if self._embedder or (self._loader and self._loader.is_alive()):
                return self._loader
            missing = not onnx.is_downloaded(self.name)
            # After a failed download, `erstwhile setup` or another server may have brought the model.
            arrived = self._downloading and not missing
            if self._closed or (time.monotonic() - self._failed < _RETRY_SECONDS and not arrived):
                return None
            if missing and (self._settings.offline or not download):
                self.state = "not downloaded" + (", and `offline` is set" if self._settings.offline else " yet")
                return None
            self._downloading, self._started = missing, time.monotonic()
            self.state = "downloading" if missing else "loading"
            self._loader = threading.Thread(target=self._load, name="model", daemon=True)
            self._loader.start()
            return self._loader

    def _load(self) -> None:
        from erstwhile.providers import onnx

        try:
            if self._downloading:
                onnx.download(self.name)
                with self._lock:
                    if self._closed:
                        return
                    self._downloading, self._started, self.state = False, time.monotonic(), "loading"
            self._embedder = onnx.OnnxEmbedder(self.name)
            self.state = "ready"
            logger.info("model ready")
        except Exception as error:  # noqa: BLE001 - or the state would say "loading" for ever
            reason = error if isinstance(error, Unavailable) else f"it failed with {type(error).__name__}."
            self._failed, self.state = time.monotonic(), f"unavailable: {reason}"
            logger.warning("model %s", self.state)
