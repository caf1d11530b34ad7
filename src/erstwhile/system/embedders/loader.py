"""Holds the embedding model, which is fetched and loaded in the background so that nothing else waits for it."""

import logging
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.model.errors import Unavailable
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
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._chosen = settings.embedder
        self._lock = threading.Lock()
        self._embedder: Embedder | None = None
        self._loader: threading.Thread | None = None
        self._started = self._failed = self._used = -float("inf")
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
        """For callers from elsewhere: its name and its state no longer give a path or a service's host."""
        self._is_discreet = True
        if self._chosen.is_folder:
            self.name = Path(self.name).name

    def get(self, *, wait: float | None, download: bool = True) -> "Embedder | None":
        """The model, if it is ready `wait` seconds after its loading began. Only None waits for a download."""
        self._used = time.monotonic()
        if getattr(self._embedder, "swapped", False):
            self._unload()
        if self._embedder is None and (loader := self._start(download)):
            if wait is None:
                loader.join()
            elif not self._downloading:
                loader.join(max(0, self._started + wait - time.monotonic()))
        return self._embedder

    def unload_if_idle(self) -> None:
        """A thread that is still embedding keeps the model alive until it is done."""
        seconds = self._chosen.unload_after
        if self._embedder and not self.remote and seconds and time.monotonic() - self._used > seconds:
            from erstwhile.system.embedders import onnx

            self._unload()
            onnx.release_freed_memory()
            logger.info("model unloaded")

    def close(self) -> None:
        """A thread that is inside the runtime when Python exits would abort the process."""
        with self._lock:
            self.closing.set()
        if self._loader and not self._downloading:
            self._loader.join(_LAST_LOAD_SECONDS)

    def _unload(self) -> None:
        with self._lock:
            self._embedder, self._state = None, "unloaded until it is needed"

    def _start(self, download: bool) -> threading.Thread | None:
        with self._lock:
            if self._embedder or (self._loader and self._loader.is_alive()):
                return self._loader
            missing = self.is_missing()
            # After a failed download, `erstwhile setup` or another server may have brought the model.
            arrived = self._downloading and not missing
            pause = _RETRY_SERVICE_SECONDS if self.remote else _RETRY_SECONDS
            if self.closing.is_set() or (time.monotonic() - self._failed < pause and not arrived):
                return None
            if missing and (self._settings.offline or not download):
                self._state = "not downloaded" + (", and `offline` is set" if self._settings.offline else " yet")
                return None
            self._downloading, self._started = missing, time.monotonic()
            self._state = "downloading" if missing else "waiting for its service" if self.remote else "loading"
            self._loader = threading.Thread(target=self._load, name="model", daemon=True)
            self._loader.start()
            return self._loader

    def is_missing(self) -> bool:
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
                    self._downloading, self._started, self._state = False, time.monotonic(), "loading"
            embedder = _open(self._settings, self.closing)
            with self._lock:
                self.fingerprint, self._used = embedder.fingerprint, time.monotonic()
                self._embedder, self._state = embedder, "ready"
            logger.info("model ready")
        except Exception as error:  # noqa: BLE001 - or the state would say "loading" for ever
            reason = error if isinstance(error, Unavailable) else f"it failed with {type(error).__name__}."
            self._failed, self._state, self.trouble = time.monotonic(), f"unavailable: {reason}", ""
            logger.warning("model %s", self._state)


def _open(settings: Settings, closing: threading.Event) -> "Embedder":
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
    from erstwhile.system.embedders.remote import Bedrock, Ollama, OpenAi

    if chosen.provider == "bedrock":
        return Bedrock(chosen)
    return Ollama(chosen) if chosen.provider == "ollama" else OpenAi(chosen)
