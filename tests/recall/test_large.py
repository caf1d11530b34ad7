"""Reads of unusually large things do no more work than the job needs. Work is counted, never timed."""

import sys
from datetime import date, timedelta

import pytest

from erstwhile import Memory
from erstwhile.store.sqlite.connection import SqliteConnection
from erstwhile.system.embedders.loader import EmbedderLoader
from tests.driving import revise

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]


@pytest.fixture(autouse=True)
def _no_model(monkeypatch):
    monkeypatch.setattr(EmbedderLoader, "get", lambda *_, **__: None)


def calls_of(read):
    """Of Python functions in this thread, counting each step of a generator."""
    events = []
    sys.setprofile(lambda _, event, __: events.append(event))
    try:
        read()
    finally:
        sys.setprofile(None)
    return events.count("call")


def chain(size):
    steps = [{"text": f"Hub step{n}.", "type": "inference", "premises": [f"memories[{n}]"]} for n in range(size)]
    return [{"text": "Hub start."}, *steps]


def values(size):
    triple = {"subject": "Hub", "relation": "has_version"}
    days = (str(date(2000, 1, 1) + timedelta(n)) for n in range(size))
    return [triple | {"text": f"Hub v{n}.", "value": f"v{n}", "valid_from": day} for n, day in enumerate(days)]


def spokes(size):
    return [
        {"text": f"Hub has n{n}.", "subject": "Hub", "relation": "contains", "object": f"n{n}"} for n in range(size)
    ]


def work_of_reads(memories):
    with Memory(space=f"of-{len(memories)}") as memory:
        first, *_, last = (one["id"] for one in memory.remember(memories)["memories"])
        revise(memory, first, "correct", text="Hub v0 had n0.")
        memory.search("hub")  # loads the index
        reads = {
            "search": lambda: memory.search("hub"),
            "list": lambda: memory.search(valid_at="2000"),
            "fetch": lambda: memory.fetch(last),
            "brief": lambda: memory.brief("Hub"),
            "explore": lambda: memory.explore(last, limit=10),
            "timeline": lambda: memory.timeline(limit=10),
            "reflect": memory.reflect,
        }
        return {name: calls_of(read) for name, read in reads.items()}


@pytest.mark.parametrize("shape", [chain, values, spokes])
def test_four_times_the_size_is_at_most_about_four_times_the_work(shape):
    small, large = work_of_reads(shape(20)), work_of_reads(shape(80))
    assert {name: (small[name], calls) for name, calls in large.items() if calls > 4.4 * small[name]} == {}


def test_fetch_reads_a_source_only_as_far_as_it_shows_it(memory, monkeypatch):
    messages = [{"speaker": "Ana", "text": f"Message number {number}."} for number in range(1_000)]
    source = memory.ingest(title="Chat", messages=messages)["source"]
    whole, run, rows = memory.fetch(source)["text"], SqliteConnection.run, []

    def counted(connection, sql, *values):
        found = run(connection, sql, *values)
        rows.append(len(found) * ("FROM passages" in sql))
        return found

    monkeypatch.setattr(SqliteConnection, "run", counted)
    pages = [memory.fetch(source, max_chars=2_000)]
    assert sum(rows) < 150

    while "next_offset" in pages[-1]:
        pages.append(memory.fetch(source, max_chars=2_000, offset=pages[-1]["next_offset"]))
    assert "".join(page["text"] for page in pages) == whole
    assert whole.endswith("Ana: Message number 999.")
