"""Tasks and workers."""

import logging
import threading
from queue import SimpleQueue

import pytest

from erstwhile.system.background import Task, Worker


@pytest.fixture
def log(caplog):
    """A server's log keeps Erstwhile's records from reaching pytest's own handler."""
    logger = logging.getLogger("erstwhile.system.background")
    logger.addHandler(caplog.handler)
    caplog.set_level(logging.INFO, logger.name)
    yield caplog
    logger.removeHandler(caplog.handler)


def test_a_task_goes_on_when_its_caller_stops_waiting():
    release = threading.Event()
    task = Task("slow", release.wait)

    task.wait(0.01)
    assert task.is_running

    release.set()
    task.wait()
    assert not task.is_running


def test_a_worker_outlives_a_failure_and_logs_none_of_its_text(log):
    rounds = SimpleQueue()
    text = "quokka"

    def fail():
        rounds.put("ran")
        raise KeyError(text)

    worker = Worker("counting", fail)
    for _ in range(2):
        worker.wake()
        assert rounds.get(timeout=30) == "ran"
    worker.close()

    assert "counting failed: KeyError" in log.text
    assert text not in log.text


@pytest.mark.parametrize(("runs_on_closing", "expected"), [(True, ["ran"]), (False, [])])
def test_closing_cuts_the_delay_short(runs_on_closing, expected):
    rounds = []
    worker = Worker("gathering", lambda: rounds.append("ran"), delay=3_600, runs_on_closing=runs_on_closing)
    worker.wake()
    worker.wake()

    worker.close()

    assert rounds == expected
