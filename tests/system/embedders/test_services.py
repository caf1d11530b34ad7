"""Embedding services, each against a stand-in on loopback."""

import subprocess
import sys
from email.utils import formatdate

import numpy as np
import pytest

from erstwhile import Memory
from erstwhile.app.dream.run import Request, dream
from erstwhile.system.embedders import loader
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.settings import load_settings
from tests.driving import COMMAND, bytes_of, run, run_json, store, texts
from tests.server.mcp.wire import Wire, eventually
from tests.system.embedders.service import KEY, configure

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

FACT = "Mara is allergic to peanuts."
PROVIDERS = {
    "openai": {"provider": "openai", "model": "text-embedding-3-small", "api_key_env": "EMBEDDING_KEY"},
    "ollama": {"provider": "ollama", "model": "nomic-embed-text"},
    "titan": {"provider": "bedrock", "model": "amazon.titan-embed-text-v2:0", "region": "eu-west-1"},
    "cohere-3": {"provider": "bedrock", "model": "cohere.embed-english-v3", "region": "eu-west-1"},
    "cohere-4": {"provider": "bedrock", "model": "cohere.embed-v4:0", "region": "eu-west-1"},
}


@pytest.fixture
def choose(home, service):
    def chosen(name="openai", top="", **more):
        if PROVIDERS[name]["provider"] == "bedrock":
            pytest.importorskip("boto3")
        url = service.url + "/v1" * (name == "openai")
        configure(home, top, **PROVIDERS[name] | {"url": url} | more)
        return EmbedderLoader(load_settings())

    return chosen


def trouble(held):
    assert held.get(wait=None) is None
    return held.state


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.no_space
def test_each_text_gets_its_own_vector_however_many_or_odd(choose, service, name):
    embedder = choose(name).get(wait=None)
    many = [f"word{n}" for n in range(110)]

    vectors = embedder.embed([*many, "", " ", "\ud800"])

    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert np.allclose(vectors[:110], [service.vector(text, vectors.shape[1]) for text in many], atol=1e-5)


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.no_space
def test_no_part_of_a_long_text_is_cut_off(choose, service, name):
    embedder = choose(name).get(wait=None)
    service.window = 150
    words = [f"w{n}" for n in range(2500)]

    assert len(embedder.embed(["short", " ".join(words), "猫" * 4000])) == 3

    assert set(words) <= set(" ".join(service.embedded).split())
    assert "".join(service.embedded).count("猫") == 4000


@pytest.mark.parametrize("name", ["openai", "ollama", "titan", "cohere-4"])
@pytest.mark.no_space
def test_dimensions_are_asked_for(choose, name):
    assert choose(name, dimensions=256).get(wait=None).embed(["tea"]).shape == (1, 256)


@pytest.mark.no_space
def test_queries_are_told_from_documents(choose, service):
    prefixed = choose("ollama", query_prefix="q: ", document_prefix="d: ").get(wait=None)
    prefixed.embed(["tea"]), prefixed.embed(["milk"], query=True)
    assert {"d: tea", "q: milk"} <= set(service.embedded)

    cohere = choose("cohere-3").get(wait=None)
    cohere.embed(["tea"]), cohere.embed(["milk"], query=True)
    assert [body["input_type"] for body in service.requests[-2:]] == ["search_document", "search_query"]


@pytest.mark.parametrize("name", ["openai", "titan"])
@pytest.mark.no_space
def test_a_busy_service_is_asked_again(choose, service, name):
    service.faults = [(status, {}, {"message": "busy"}) for status in (429, 500, 503)]

    assert choose(name).get(wait=None)
    assert service.requests[:4] == [service.requests[0]] * 4


@pytest.mark.parametrize("wait", ["1800", formatdate(2**32, usegmt=True)])
def test_a_service_that_asks_for_a_long_pause_is_left_alone(choose, service, wait):
    choose()
    with Memory() as memory:
        store(memory, FACT)
        eventually(lambda: memory.status()["pending_embeddings"] == 0)
        service.faults, service.requests = [(429, {"Retry-After": wait}, {"error": {"message": "Slow down"}})], []

        for _ in range(3):
            found = memory.search("peanuts")
            assert texts(found) == [FACT] and "HTTP 429: Slow down" in found["warning"]
        assert "HTTP 429" in memory.status()["model"]["state"]
    assert len(service.requests) == 1


@pytest.mark.parametrize(
    ("status", "answer", "said"),
    [
        (401, {"error": {"message": f"Incorrect key {KEY[:12]}***"}}, "the key in EMBEDDING_KEY"),
        (400, {"error": {"message": f"Bad header: Bearer {KEY}"}}, "HTTP 400"),
        (404, {"error": "model not found, try pulling it first"}, "try pulling it first"),
        (429, {"error": {"code": "insufficient_quota"}}, "quota"),
        (200, "<html>", "not as an embedding service"),
        (200, {"data": []}, "one sound vector for each"),
        (200, {"data": [{"index": 0, "embedding": [0, 0]}]}, "one sound vector for each"),
        (200, {"data": [{"index": 0, "embedding": [1, None]}]}, "one sound vector for each"),
    ],
)
@pytest.mark.no_space
def test_a_failure_that_waiting_cannot_mend_is_named_and_not_retried(choose, service, status, answer, said):
    service.faults = [(status, {}, answer)]

    state = trouble(choose())

    assert said in state and KEY[:12] not in state
    assert len(service.requests) == 1


def test_a_query_is_sent_without_its_secrets(choose, service):
    choose()
    run("remember", FACT)

    run("search", "kayak DB_PASSWORD=" + "k9xQ2vLm7p <private>zanzibar</private>")

    sent = str(service.requests)
    assert "kayak" in sent and "k9xQ2vLm7p" not in sent and "zanzibar" not in sent


def test_a_text_that_the_service_always_refuses_holds_up_no_other(choose, service):
    with Memory() as memory:
        store(memory, FACT)
        store(memory, "The kayak is unspeakable.")
    choose()
    service.refuses = "unspeakable"

    run("reindex")

    assert any(FACT in text for text in service.embedded)
    assert texts(run_json("search", "kayak"))[0] == "The kayak is unspeakable."


@pytest.mark.no_space
def test_dimensions_that_a_server_ignores_are_noticed(choose, service):
    service.faults = [(200, {}, {"data": [{"index": 0, "embedding": [1, 2, 3]}]})]

    assert "3 dimensions, not 256" in trouble(choose(dimensions=256))


@pytest.mark.parametrize("name", ["openai", "titan"])
@pytest.mark.no_space
def test_a_redirect_is_not_followed(choose, service, name):
    service.faults = [(307, {"Location": f"{service.url}/v1/embeddings"}, {})]

    assert "redirects elsewhere" in trouble(choose(name))
    assert len(service.requests) == 1


@pytest.mark.no_space
def test_a_silent_service_times_out(choose, service):
    service.stall_on = ""

    assert "did not answer within 0.05 seconds" in trouble(choose(timeout=0.05))


def test_a_key_is_sent_only_where_it_was_named_and_is_written_nowhere(choose, service, home, monkeypatch):
    configure(home, provider="openai", model="any", url=f"{service.url}/v1")
    run("search", "tea")
    assert service.keys == {None}

    choose(top='log_level = "debug"')
    service.faults = [(400, {}, {"error": {"message": f"Bad: {KEY}"}})]
    for _ in ("refused", "accepted"):
        with Wire() as server:
            server.remember(FACT)
            eventually(lambda: "waiting" not in server.call("status")["model"]["state"])
            server.finish()
    assert f"Bearer {KEY}" in service.keys
    assert not [path for path in home.rglob("*") if path.is_file() and KEY.encode() in bytes_of(path)]

    monkeypatch.delenv("EMBEDDING_KEY")
    assert "EMBEDDING_KEY is not set" in trouble(choose())


@pytest.mark.no_space
def test_offline_allows_only_loopback_which_no_proxy_sees(choose, service, monkeypatch):
    def never(_):
        raise AssertionError("a client was made")

    monkeypatch.setenv("http_proxy", service.url)  # The stand-in has no page for a proxied request.
    monkeypatch.setenv("no_proxy", "")
    assert choose("ollama", top="offline = true").get(wait=None)

    monkeypatch.setattr(loader, "_api", never)
    assert "`offline` forbids" in trouble(choose(top="offline = true", url="https://embeddings.invalid/v1"))
    assert "`offline` forbids" in trouble(choose("titan", top="offline = true"))


@pytest.mark.no_space
def test_bedrock_names_its_extra(choose, monkeypatch):
    held = choose("titan")
    monkeypatch.setitem(sys.modules, "boto3", None)

    assert "erstwhile[bedrock]" in trouble(held)


def test_keywords_take_over_while_a_service_hangs(choose, service):
    choose(timeout=3600)
    with Memory() as memory:
        store(memory, "Deploys happen on Tuesdays.")
        eventually(lambda: memory.status()["pending_embeddings"] == 0)
        service.stall_on = ""

        assert "did not answer in time" in store(memory, FACT)["warning"]
        found = memory.search("peanuts")
        assert texts(found)[0] == FACT and "Keyword search only" in found["warning"]

        service.stall_on = None
        service.released.set()
        eventually(lambda: memory.status()["pending_embeddings"] == 0)
        eventually(lambda: "warning" not in memory.search("peanuts"))


def test_a_model_that_finds_everything_alike_is_centred(choose, service):
    service.crowding = 2
    choose()
    run("reindex")
    with Memory() as memory:
        old = store(memory, "The Kestrel API listens on port 8080.")
        assert "similar" not in store(memory, "Noor dislikes cats.")
        assert [one["id"] for one in store(memory, "The Kestrel API listens on port 9443.")["similar"]] == [old["id"]]

    service.embedded.clear()
    assert choose().get(wait=None) and len(service.embedded) == 1


def test_another_model_behind_the_same_name_is_noticed_even_while_running(choose, service):
    choose("ollama")
    with Memory() as memory:
        store(memory, FACT)
        eventually(lambda: memory.status()["pending_embeddings"] == 0)
        service.weights = 2

        assert "another model" in store(memory, "Deploys happen on Tuesdays.")["warning"]
        eventually(lambda: "another model" in memory.search("peanuts")["warning"])
        assert memory.status()["pending_embeddings"] == 1

        (embedding,) = (one for one in dream(load_settings(), Request(["gaps"]))["stages"] if one["name"] == "embed")
        assert "another model" in embedding["problems"][0]

        assert run_json("reindex") == {"embedded": 2, "pending_embeddings": 0}
        assert "warning" not in memory.search("peanuts")


def test_a_killed_reindex_resumes_where_it_was(choose, service):
    choose()
    with Memory() as memory:
        memory.ingest(messages=[{"text": f"Message number {n}."} for n in range(400)])
    run("reindex")
    choose(dimensions=64)
    searched = run("search", "number 7")
    assert searched.stderr.count("another model") == 1 and "put off" not in searched.stderr

    service.stall_on = "number 0."
    with subprocess.Popen([*COMMAND, "reindex"], stdout=subprocess.DEVNULL) as killed:
        assert service.stalled.wait(120)
        killed.kill()
    service.stall_on = None
    left = run_json("status")["pending_embeddings"]

    assert 0 < left < 400
    assert run_json("reindex") == {"embedded": left, "pending_embeddings": 0}
    found = run_json("search", "number 7")
    assert texts(found)[0] == "Message number 7." and "warning" not in found


def test_an_import_is_kept_when_the_service_fails(choose, service, tmp_path):
    (tmp_path / "note.md").write_text(FACT)
    choose()
    service.faults = [(401, {}, {})] * 2

    reply = run_json("import", "note.md")

    assert reply["passages"] == 1 and reply["pending_embeddings"] and "refused access" in reply["warning"]
    assert run("reindex", check=False).returncode == 1
    assert run_json("reindex")["pending_embeddings"] == 0


def test_of_several_servers_one_works_off_the_backlog_newest_first(choose, service, tmp_path):
    (tmp_path / "log.md").write_text("".join(f"# Day\n\nEntry {n}\n\n" for n in range(100)))
    choose()
    run("import", "log.md", "--no-embed")

    with Memory() as one, Memory() as other:
        eventually(lambda: one.status()["pending_embeddings"] + other.status()["pending_embeddings"] == 0)

    entries = [int(text.split()[-1]) for text in service.embedded if "Entry" in text]
    assert sorted(entries) == list(range(100))
    assert min(entries[:10]) > 80 and max(entries[-5:]) < 20
