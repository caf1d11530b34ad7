"""The machine's time, which may be wrong and may run backwards. A space's own time is `View.now`, which never does."""

import time


def now() -> int:
    """Return the time in microseconds since the epoch, like every stored time."""
    return time.time_ns() // 1000
