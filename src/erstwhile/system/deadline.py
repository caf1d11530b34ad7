"""Bounds the time spent waiting for another machine."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")

_GLANCE_SECONDS = 0.1
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Someone is waiting for this thread: a provider gives up at `deadline`, which is on the monotonic clock."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def time_left() -> float:
    return _deadline.get() - time.monotonic()


def in_time(request: Callable[[], T], seconds: float, closing: threading.Event | None = None) -> T:
    """A socket's timeout doesn't cover the name look-up, and starts again for each address and each byte."""
    outcomes: SimpleQueue[tuple[T] | Exception] = SimpleQueue()

    def attempt() -> None:
        try:
            outcomes.put((request(),))
        except Exception as error:  # noqa: BLE001 (raised again in the caller's thread)
            outcomes.put(error)

    deadline = time.monotonic() + seconds
    threading.Thread(target=attempt, name="request", daemon=True).start()
    while (left := deadline - time.monotonic()) > 0 and not (closing and closing.is_set()):
        try:
            outcome = outcomes.get(timeout=min(left, _GLANCE_SECONDS))
        except Empty:
            continue
        if isinstance(outcome, Exception):
            raise outcome
        return outcome[0]
    raise TimeoutError("timed out")
