"""Work that runs beside the calls. Every background thread starts here, as a `Task` or a `Worker`."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from erstwhile.model.errors import ErstwhileError
from erstwhile.system.logs import without_message

# An agent's calls come in bursts. After so long without one, the next is unlikely to meet work that starts now.
LULL_SECONDS = 0.4

logger = logging.getLogger(__name__)


def log_failure(name: str, error: Exception, level: int = logging.INFO) -> None:
    """Log that background work failed, without the error's message, which may quote remembered text.

    A foreseen error is logged at `level`. Any other is a warning, with its traceback.
    """
    if isinstance(error, ErstwhileError | OSError):
        logger.log(level, "%s put off: %s", name, type(error).__name__)
    else:
        logger.warning("%s failed: %s", name, without_message(error))


class Calls:
    """The calls that this process is answering, so that work which can wait keeps out of their way."""

    def __init__(self) -> None:
        self._running: set[object] = set()
        self._last_ended = -math.inf

    @contextmanager
    def running(self) -> Iterator[None]:
        """Count the block as a call."""
        call = object()
        self._running.add(call)
        try:
            yield
        finally:
            self._last_ended = time.monotonic()
            self._running.remove(call)

    def is_quiet(self, seconds: float) -> bool:
        """Tell whether no call is running, and none has been for so long."""
        return not self._running and time.monotonic() - self._last_ended >= seconds

    def wait_for_lull(self, stopping: threading.Event, at_most: float) -> None:
        """Wait until calls have paused for `LULL_SECONDS`, for at most so many seconds, or until `stopping` is set."""
        deadline = time.monotonic() + at_most
        while not self.is_quiet(LULL_SECONDS) and time.monotonic() < deadline:
            if stopping.wait(LULL_SECONDS / 2):
                return


CALLS = Calls()


class Task:
    """One piece of work in a thread of its own. A failure is logged, and never raised."""

    def __init__(self, name: str, work: Callable[[], object], *, delays_exit: bool = False) -> None:
        """Start `work`. With `delays_exit`, the process doesn't end before the work has."""
        self._thread = threading.Thread(target=_run_logged, args=(name, work), name=name, daemon=not delays_exit)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def wait(self, seconds: float | None = None) -> None:
        """Wait until the work has ended, or for at most `seconds`, after which it goes on alone."""
        # The garbage collector may close a session from any thread, this one included.
        if self._thread is not threading.current_thread():
            self._thread.join(seconds)


class Worker:
    """Runs `work` each time it is woken, until it is closed. A round that fails is logged, and the next one runs."""

    def __init__(
        self,
        name: str,
        work: Callable[[], object],
        *,
        every: float | None = None,
        delay: float = 0,
        gives_way: float = 0,
        runs_on_closing: bool = False,
    ) -> None:
        """Prepare the worker, whose thread starts at the first `wake`.

        With `every`, a round also begins unasked, that many seconds after the last. Each round waits `delay`
        seconds first, so that several wakings share it, and then up to `gives_way` seconds for a lull in the calls.
        With `runs_on_closing`, closing runs one last round.
        """
        self.closing = threading.Event()  # long work watches this, and pauses on it
        self._name = name
        self._work = work
        self._every = every
        self._delay = delay
        self._gives_way = gives_way
        self._runs_on_closing = runs_on_closing
        self._woken = threading.Event()
        self._starting = threading.Lock()
        self._task: Task | None = None

    def wake(self) -> None:
        """Ask for a round."""
        self._woken.set()
        with self._starting:
            if self._task is None:
                self._task = Task(self._name, self._run_rounds)

    def close(self, seconds: float | None = None) -> None:
        """Stop the worker, and wait for its present round to end, or for at most `seconds`."""
        self.closing.set()
        self._woken.set()
        if self._task:
            self._task.wait(seconds)

    def _run_rounds(self) -> None:
        while True:
            self._woken.wait(self._every)
            self.closing.wait(self._delay)
            CALLS.wait_for_lull(self.closing, self._gives_way)
            self._woken.clear()
            if self.closing.is_set():
                break
            _run_logged(self._name, self._work)
        if self._runs_on_closing:
            _run_logged(self._name, self._work)


def _run_logged(name: str, work: Callable[[], object]) -> None:
    try:
        work()
    except Exception as error:  # noqa: BLE001 - Python's own report would print the message
        log_failure(name, error)
