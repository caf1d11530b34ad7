"""No acknowledged write is lost, and no half of one is left."""

import random
import time
from collections import Counter
from contextlib import ExitStack, closing
from itertools import chain

import apsw
import numpy as np
import pytest

from erstwhile import Memory
from erstwhile.recall.index import postings
from erstwhile.system.settings import load_settings
from tests import engines
from tests.server.mcp.wire import Wire

pytestmark = pytest.mark.slow

BATCH = 25


def query(home, sql):
    if url := load_settings().database_url:
        return [value for (value,) in engines.sql(url, sql, schema="erstwhile_default")]
    with closing(apsw.Connection(str(home / "spaces" / "default.db"))) as database:
        return [value for (value,) in database.execute(sql)]


def assert_sound(home, *, changes):
    assert load_settings().database_url or query(home, "PRAGMA integrity_check") == ["ok"]
    assert query(home, "SELECT position FROM changes ORDER BY position") == list(range(1, changes + 1))
    entries = query(home, "SELECT key FROM entries ORDER BY key")
    blocks = b"".join(query(home, "SELECT block FROM fresh_postings"))
    sealed = np.frombuffer(b"".join(query(home, "SELECT block FROM postings")), "<u8")
    found = np.concatenate([sealed, np.frombuffer(blocks, postings.FRESH)["posting"]])
    assert np.unique(found >> postings.KEY_SHIFT & 0xFFFFFFFF).tolist() == entries
    assert query(home, "SELECT entry FROM vectors UNION ALL SELECT entry FROM unembedded ORDER BY 1") == entries


def test_four_servers_write_at_once_to_a_home_that_does_not_exist_yet(home):
    assert not home.exists()
    with ExitStack() as stack:
        # At this level nothing is logged, so the first writes race to make the home itself.
        servers = [stack.enter_context(Wire("--log-level", "error", name=f"agent-{n}")) for n in range(4)]
        for server in servers:
            server.reply(server.hello)
        sent = {
            (server, server.send("remember", memories=[{"text": text}])): text
            for number in range(20)
            for n, server in enumerate(servers)
            for text in [f"Writer {n} made note {number}."]
        }
        stored = {server.result(id)["memories"][0]["id"]: text for (server, id), text in sent.items()}
        hits = servers[0].call("search", limit=200, max_chars=100_000)["results"]
        for server in servers:
            server.finish()

    assert {hit["id"]: hit["text"] for hit in hits} == stored and len(stored) == 80
    assert Counter(hit["by"] for hit in hits) == {f"agent-{n}": 20 for n in range(4)}
    assert_sound(home, changes=80)


def write_until_killed(words, chance, env):
    """Returns the words whose batches were acknowledged."""
    with Wire(env=env) as server:
        server.reply(server.hello)
        sent = {}
        for word in words:
            sent[server.send("remember", memories=[{"text": f"{word} item {n}"} for n in range(BATCH)])] = word
        server.reply(chance.choice(list(sent)[:4]))
        time.sleep(chance.uniform(0, 0.03))
        server.process.kill()
        server.drain()
        return {word for id, word in sent.items() if id in server.replies and server.result(id)}


@pytest.mark.slow_on_postgres
def test_a_kill_in_mid_write_loses_nothing_acknowledged_and_leaves_no_half(home, keywords_only, monkeypatch):
    chance = random.Random(9)
    rounds = [[f"batch{round}x{number}" for number in range(30)] for round in range(4)]
    acknowledged = set().union(*(write_until_killed(words, chance, keywords_only) for words in rounds))

    for name, value in keywords_only.items():
        monkeypatch.setenv(name, value)
    with Memory() as memory:
        found = {word: len(memory.search(word, limit=100, max_chars=50_000)["results"]) for word in chain(*rounds)}
        kept = {word for word, count in found.items() if count}

        assert acknowledged <= kept
        assert set(found.values()) == {0, BATCH}
        assert memory.status()["counts"]["claim"] == len(kept) * BATCH
        assert memory.remember([{"text": "Life goes on."}])["change"]
    assert_sound(home, changes=len(kept) + 1)
