"""Holds the embedding model, which is fetched and loaded in the background so that nothing else waits for it."""

import logging
import math
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.model.errors import Unavailable
from erstwhile.system.background import Task
from erstwhile.system.settings import Settings
from erstwhile.system.settings.sections import EmbedderSettings

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Embedder
    from erstwhile.system.embedders.remote import Api

_RETRY_SECONDS = 60
_RETRY_SERVICE_SECONDS = 10
_LAST_LOAD_SECONDS = 30
_DISCREET = "unavailable: `erstwhile doctor` on the server names the cause."

logger = logging.getLogger(__name__)


class EmbedderLoader:
    """Loads the embedding model when it is first asked for, unloads it when idle, and says what state it is in."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._chosen = settings.embedder
        self._lock = threading.Lock()
        self._embedder: Embedder | None = None
        self._loader: Task | None = None
        self._started_at = -math.inf
        self._failed_at = -math.inf
        self._used_at = -math.inf
        self._downloading = False
        self._state = "not loaded"
        self.closing = threading.Event()
        self.remote = self._chosen.provider != "onnx"
        self.name = f"{self._chosen.provider}:{self._chosen.model}" if self.remote else self._chosen.model
        self.fingerprint = ""  # of the model as it was last loaded
        self.trouble = ""  # why the loaded model was of no use the last time
        self._is_discreet = False

    @property
    def state(self) -> str:
        state = f"unavailable: {self.trouble}" if self.trouble else self._state
        return _DISCREET if self._is_discreet and state.startswith("unavailable") else state

    def be_discreet(self) -> None:
        """Keep paths and a service's host out of the model's name and state, for callers from elsewhere."""
        self._is_discreet = True
        if self._chosen.is_folder:
            self.name = Path(self.name).name

    def get(self, *, wait: float | None, download: bool = True) -> "Embedder | None":
        """Return the model, if it is ready `wait` seconds after its loading began. Only None waits for a download."""
        self._used_at = time.monotonic()
        if getattr(self._embedder, "swapped", False):
            self._unload()
        loader = self._start(download) if self._embedder is None else None
        if loader and wait is None:
            loader.wait()
        elif loader and wait is not None and not self._downloading:
            loader.wait(max(0, self._started_at + wait - time.monotonic()))
        return self._embedder

    def unload_if_idle(self) -> None:
        """Unload a local model that nobody has asked for lately. A thread that is still embedding keeps it alive."""
        seconds = self._chosen.unload_after
        if self._embedder and not self.remote and seconds and time.monotonic() - self._used_at > seconds:
            from erstwhile.system.embedders import onnx

            self._unload()
            onnx.release_freed_memory()
            logger.info("model unloaded")

    def close(self) -> None:
        """Wait for a load in progress: a thread inside the ONNX runtime when Python exits would abort the process."""
        with self._lock:
            self.closing.set()
        if self._loader and not self._downloading:
            self._loader.wait(_LAST_LOAD_SECONDS)

    def _unload(self) -> None:
        with self._lock:
            self._embedder = None
            self._state = "unloaded until it is needed"

    def _start(self, download: bool) -> Task | None:
        """Start loading unless that is under way, and return the task. Return None if it can't be loaded just now."""
        with self._lock:
            if self._embedder or (self._loader and self._loader.is_running):
                return self._loader
            missing = self.is_missing()
            # After a failed download, `erstwhile setup` or another server may have brought the model.
            arrived = self._downloading and not missing
            pause = _RETRY_SERVICE_SECONDS if self.remote else _RETRY_SECONDS
            if self.closing.is_set() or (time.monotonic() - self._failed_at < pause and not arrived):
                return None
            if missing and (self._settings.offline or not download):
                self._state = "not downloaded, and `offline` is set" if self._settings.offline else "not downloaded yet"
                return None
            self._downloading = missing
            self._started_at = time.monotonic()
            if missing:
                self._state = "downloading"
            elif self.remote:
                self._state = "waiting for its service"
            else:
                self._state = "loading"
            self._loader = Task("model", self._load)
            return self._loader

    def is_missing(self) -> bool:
        """Tell whether the model has yet to be downloaded."""
        from erstwhile.system.embedders import onnx

        chosen = self._chosen
        return not (self.remote or chosen.is_folder or onnx.is_downloaded(chosen.model, chosen.file))

    def _load(self) -> None:
        from erstwhile.system.embedders import onnx

        try:
            if self._downloading:
                onnx.download(self._chosen.model, self._chosen.file)
                with self._lock:
                    if self.closing.is_set():
                        return
                    self._downloading = False
                    self._started_at = time.monotonic()
                    self._state = "loading"
            embedder = _open(self._settings, self.closing)
            with self._lock:
                self.fingerprint = embedder.fingerprint
                self._used_at = time.monotonic()
                self._embedder = embedder
                self._state = "ready"
            logger.info("model ready")
        except Exception as error:  # noqa: BLE001 - or the state would say "loading" for ever
            reason = error if isinstance(error, Unavailable) else f"it failed with {type(error).__name__}."
            self._failed_at = time.monotonic()
            self._state = f"unavailable: {reason}"
            self.trouble = ""
            logger.warning("model %s", self._state)


def _open(settings: Settings, closing: threading.Event) -> "Embedder":
    """Return the embedder that the settings choose."""
    from erstwhile.system.embedders.onnx import OnnxEmbedder

    chosen = settings.embedder
    if chosen.is_default:
        return OnnxEmbedder(chosen)
    from erstwhile.system.embedders.calibration import Calibrated
    from erstwhile.system.embedders.remote import RemoteEmbedder

    if chosen.provider == "onnx":
        return Calibrated(OnnxEmbedder(chosen), settings.home)
    # boto3 may ask other hosts for credentials, wherever the endpoint is.
    if settings.offline and (chosen.provider == "bedrock" or not chosen.is_loopback):
        raise Unavailable("`offline` forbids a provider beyond this machine. Unset it, or choose a local embedder.")
    return Calibrated(RemoteEmbedder(_api(chosen), chosen, closing), settings.home)


def _api(chosen: EmbedderSettings) -> "Api":
    from erstwhile.system.embedders.bedrock import Bedrock
    from erstwhile.system.embedders.http import Ollama, OpenAi

    if chosen.provider == "bedrock":
        return Bedrock(chosen)
    return Ollama(chosen) if chosen.provider == "ollama" else OpenAi(chosen)
