"""Bounds the time spent waiting for another machine."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from erstwhile.system.background import Task

T = TypeVar("T")

_CHECK_SECONDS = 0.1  # between two looks at `closing`
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Have providers that are called in this block give up at `deadline`, which is on the monotonic clock."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def time_left() -> float:
    """Return the seconds that remain of the enclosing `until`."""
    return _deadline.get() - time.monotonic()


def in_time(request: Callable[[], T], seconds: float, closing: threading.Event | None = None) -> T:
    """Return what `request` does, or raise TimeoutError after `seconds` or once `closing` is set.

    A socket's timeout is not enough: it doesn't cover the name look-up, and starts again for each address and byte.
    """
    results: list[T] = []
    errors: list[Exception] = []

    def attempt() -> None:
        try:
            results.append(request())
        except Exception as error:  # noqa: BLE001 - raised again in the caller's thread
            errors.append(error)

    deadline = time.monotonic() + seconds
    task = Task("request", attempt)
    while (left := deadline - time.monotonic()) > 0 and not (closing and closing.is_set()):
        task.wait(min(left, _CHECK_SECONDS))
        if errors:
            raise errors[0]
        if results:
            return results[0]
    raise TimeoutError("timed out")
