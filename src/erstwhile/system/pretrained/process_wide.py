"""A library's setting that exists only for the whole process, and that the host program should get back."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack


class ProcessWide:
    """Keeps a setting applied while any thread is inside. The first applies it, and the last restores it."""

    def __init__(self, apply: Callable[[], AbstractContextManager[object]]) -> None:
        self._apply = apply
        self._lock = threading.Lock()
        self._inside = 0
        self._applied = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._applied.enter_context(self._apply())
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._applied.close()
