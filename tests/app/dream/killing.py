"""A dream that dies, as by kill -9, just after one of its transactions."""

import multiprocessing
import os
import signal
import sys
from contextlib import contextmanager

from erstwhile.cli import main
from erstwhile.store.sqlite import SqliteDatabase


def dream_until(transactions):
    """Its exit code. It is forked from the process that has done the imports."""
    process = multiprocessing.get_context("forkserver").Process(target=_dream, args=(transactions, dict(os.environ)))
    process.start()
    process.join()
    return process.exitcode


def _dream(left, environment):
    writing = SqliteDatabase.writing

    @contextmanager
    def counted(*arguments, **more):
        nonlocal left
        with writing(*arguments, **more) as connection:
            yield connection
        if not (left := left - 1):
            os.kill(os.getpid(), signal.SIGKILL)

    SqliteDatabase.writing = counted
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["erstwhile", "dream"]
    main()
