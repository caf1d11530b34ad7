"""Holds a model that is fetched and loaded in the background, so that nothing else waits for it."""

import logging
import math
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from erstwhile.model.errors import Unavailable
from erstwhile.system.background import Task

if TYPE_CHECKING:
    from erstwhile.system.pretrained.shared import SharedModel

_RETRY_SECONDS = 60
_LAST_LOAD_SECONDS = 30
_DISCREET = "unavailable: `erstwhile doctor` on the server names the cause."

Model = TypeVar("Model")

_M_ARENA_MAX = -8  # as in malloc.h

logger = logging.getLogger(__name__)


class ModelLoader(ABC, Generic[Model]):
    """Loads a model when it is first asked for, unloads it when idle, and says what state it is in."""

    def __init__(self, role: str, *, offline: bool, unload_after: float) -> None:
        """`role` names the model in the log. With an `unload_after` of 0 seconds, it stays loaded."""
        self._role = role
        self._offline = offline
        self._unload_after = unload_after
        self._retry_seconds: float = _RETRY_SECONDS
        self._loading_state = "loading"
        self._lock = threading.Lock()
        self._model: Model | None = None
        self._loader: Task | None = None
        self._started_at = -math.inf
        self._failed_at = -math.inf
        self._used_at = -math.inf
        self._downloading = False
        self._state = "not loaded"
        self._is_discreet = False
        self._note_file: Path | None = None  # of the model's own process, if it is to have one
        self._has_company: Callable[[], bool] = lambda: False
        self.closing = threading.Event()
        self.trouble = ""  # why the loaded model was of no use the last time

    @abstractmethod
    def is_missing(self) -> bool:
        """Tell whether the model has yet to be downloaded."""

    @abstractmethod
    def _download(self) -> None:
        """Bring the model's files, or raise `Unavailable`."""

    @abstractmethod
    def _open(self) -> Model:
        """Return the model, ready for use, or raise `Unavailable`."""

    @property
    def state(self) -> str:
        state = f"unavailable: {self.trouble}" if self.trouble else self._state
        return _DISCREET if self._is_discreet and state.startswith("unavailable") else state

    def be_discreet(self) -> None:
        """Keep paths and a service's host out of the model's state, for callers from elsewhere."""
        self._is_discreet = True

    def share_in(self, home: Path, has_company: Callable[[], bool]) -> None:
        """Have a local model run in a process that this home's servers share, if others run when it is loaded.

        For a server that is alone, a second process would only cost time and memory.
        """
        self._has_company = has_company
        self._note_file = home / "model-processes" / f"{self._role.replace(' ', '-')}.json"

    def _shared(self, open_model: Callable[[], object], version: object = "") -> "SharedModel | None":
        """Return a hold on the model's process, or None if the model is to run in this one."""
        if self._note_file is None or not self._has_company():
            return None
        from erstwhile.system.pretrained.shared import NoProcess, SharedModel

        try:
            return SharedModel(self._note_file, open_model, version)
        except NoProcess:
            logger.info("%s has no process of its own", self._role)
            return None

    def get(self, *, wait: float | None, download: bool = True) -> Model | None:
        """Return the model, if it is ready `wait` seconds after its loading began. Only None waits for a download."""
        self._used_at = time.monotonic()
        loader = self._start(download) if self._model is None else None
        if loader and wait is None:
            loader.wait()
        elif loader and wait is not None and not self._downloading:
            loader.wait(max(0, self._started_at + wait - time.monotonic()))
        return self._model

    def unload_if_idle(self) -> None:
        """Unload a model that nobody has asked for lately. A thread that is still using it keeps it alive."""
        if self._model and self._unload_after and time.monotonic() - self._used_at > self._unload_after:
            self._unload()
            release_freed_memory()
            logger.info("%s unloaded", self._role)

    def close(self) -> None:
        """Wait for a load in progress: a thread inside native code when Python exits may abort the process."""
        with self._lock:
            self.closing.set()
        if self._loader and not self._downloading:
            self._loader.wait(_LAST_LOAD_SECONDS)

    def _unload(self) -> None:
        with self._lock:
            self._model = None
            self._state = "unloaded until it is needed"

    def _start(self, download: bool) -> Task | None:
        """Start loading unless that is under way, and return the task. Return None if it can't be loaded just now."""
        with self._lock:
            if self._model or (self._loader and self._loader.is_running):
                return self._loader
            missing = self.is_missing()
            # After a failed download, `erstwhile setup` or another server may have brought the model.
            arrived = self._downloading and not missing
            if self.closing.is_set() or (time.monotonic() - self._failed_at < self._retry_seconds and not arrived):
                return None
            if missing and (self._offline or not download):
                self._state = "not downloaded, and `offline` is set" if self._offline else "not downloaded yet"
                return None
            self._downloading = missing
            self._started_at = time.monotonic()
            self._state = "downloading" if missing else self._loading_state
            self._loader = Task(self._role, self._load)
            return self._loader

    def _load(self) -> None:
        try:
            if self._downloading:
                self._download()
                with self._lock:
                    if self.closing.is_set():
                        return
                    self._downloading = False
                    self._started_at = time.monotonic()
                    self._state = "loading"
            model = self._open()
            with self._lock:
                self._used_at = time.monotonic()
                self._model = model
                self._state = "ready"
            logger.info("%s ready", self._role)
        except Exception as error:  # noqa: BLE001 - or the state would say "loading" for ever
            reason = error if isinstance(error, Unavailable) else f"it failed with {type(error).__name__}."
            self._failed_at = time.monotonic()
            self._state = f"unavailable: {reason}"
            self.trouble = ""
            logger.warning("%s %s", self._role, self._state)


def share_freed_memory() -> None:
    """Make glibc keep one heap for all threads. Otherwise each thread that has searched keeps its own peak."""
    if sys.platform == "linux":
        with suppress(AttributeError, ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Return to the system the memory that glibc keeps after loading. Other C libraries have no such call."""
    if sys.platform == "linux":
        with suppress(AttributeError, ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).malloc_trim(0)
