"""ONNX models other than the default, and a server's model when it is idle."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from erstwhile import Memory
from erstwhile.system.embedders import onnx
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.settings import load_settings
from tests.driving import run_json, store, texts
from tests.server.mcp.wire import eventually
from tests.system.embedders.service import configure

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

FACT = "Mara is allergic to peanuts."


def field(number, content):
    """One field of a protocol buffer."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    return varint(number << 3 | 2) + varint(len(content)) + content


def lookup_model(seed):
    """An ONNX model whose only input is `input_ids`, and which gives each token a vector of its own."""
    table = np.random.default_rng(seed).normal(size=(30522, 32)).astype("<f4")
    node = field(1, b"table") + field(1, b"input_ids") + field(2, b"states") + field(4, b"Gather")
    weights = field(1, 30522) + field(1, 32) + field(2, 1) + field(8, b"table") + field(9, table.tobytes())
    given, made = (
        field(1, name) + field(2, field(1, field(1, kind))) for name, kind in [(b"input_ids", 7), (b"states", 1)]
    )
    graph = field(1, node) + field(2, b"lookup") + field(5, weights) + field(11, given) + field(12, made)
    return field(1, 8) + field(7, graph) + field(8, field(2, 17))


@pytest.fixture
def folder(home):
    path = home / "model"
    (path / "1_Pooling").mkdir(parents=True)
    shutil.copy(onnx._cached(onnx.DEFAULT_MODEL, "")[0] / "tokenizer.json", path)
    (path / "model.onnx").write_bytes(lookup_model(1))
    return path


def loaded(home, **settings):
    configure(home, **{"model": "./model"} | settings)
    model = EmbedderLoader(load_settings())
    return model.get(wait=None) or model.state


@pytest.mark.no_space
def test_a_models_own_configuration_counts_unless_a_setting_does(home, folder):
    by_settings = loaded(home, pooling="max", window=32, query_prefix="ask ", document_prefix="say ")
    plain = loaded(home)
    (folder / "1_Pooling/config.json").write_text(
        '{"pooling_mode_mean_tokens": false, "pooling_mode_max_tokens": true}'
    )
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 32}')
    (folder / "config_sentence_transformers.json").write_text('{"prompts": {"query": "ask ", "passage": "say "}}')
    text = [" ".join(map(str, range(100)))]

    own = loaded(home)

    assert own.fingerprint == by_settings.fingerprint
    assert np.array_equal(own.embed(text), by_settings.embed(text))
    assert not np.allclose(own.embed(text), own.embed(text, query=True))
    assert not np.allclose(own.embed(text), plain.embed(text))
    undone = loaded(home, pooling="mean", window=512, query_prefix="", document_prefix="")
    assert undone.fingerprint == plain.fingerprint


@pytest.mark.no_space
def test_whatever_changes_the_vectors_changes_the_fingerprint(home, folder):
    (folder / "other.onnx").write_bytes(lookup_model(2))
    changes = [{}, {"file": "other.onnx"}, {"pooling": "max"}, {"window": 64}, {"query_prefix": "q"}]
    prints = [loaded(home, **change).fingerprint for change in [*changes, {"document_prefix": "q"}]]
    assert len(set(prints)) == 6

    moved = folder.rename(home / "moved")
    assert loaded(home, model=str(moved)).fingerprint == prints[0]


def test_new_weights_in_the_same_folder_are_never_mixed_with_the_old(home, folder):
    configure(home, model="./model")
    run_json("remember", FACT), run_json("reindex")
    (folder / "model.onnx").write_bytes(lookup_model(2))

    run_json("remember", "Deploys happen on Tuesdays.")
    found = run_json("search", "peanuts")

    assert texts(found) == [FACT] and "another model" in found["warning"]
    assert run_json("status")["pending_embeddings"] == 1
    assert run_json("reindex") == {"embedded": 2, "pending_embeddings": 0}
    assert "warning" not in run_json("search", "peanuts")


@pytest.mark.no_space
def test_a_model_that_cannot_be_run_as_its_makers_meant_says_why(home, folder):
    assert "has no onnx/missing.onnx" in loaded(home, file="onnx/missing.onnx")
    (folder / "modules.json").write_text(json.dumps([{"type": "sentence_transformers.models.Dense"}]))
    assert "dense layer" in loaded(home)
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "weightedmean"}')
    assert "Set `pooling`" in loaded(home)


def test_a_model_from_the_hub_brings_its_configuration_and_then_works_offline(home, folder, tmp_path):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = folder / self.path.split("/", 5)[5]
            content = path.read_bytes() if path.exists() else b""
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "max"}')
    configure(home, model="someone/lookup")
    env = {"HF_HUB_CACHE": str(tmp_path / "hub"), "no_proxy": "*", "HF_TOKEN": ""}
    run_json("remember", FACT, env=env | {"ERSTWHILE_OFFLINE": "1"})
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        run_json("reindex", env=env | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"})
        hub.shutdown()

    configure(home, "offline = true", model="someone/lookup", pooling="max")
    assert "warning" not in run_json("search", "peanuts", env=env)


def test_an_idle_server_unloads_the_model_and_loads_it_again_on_need(home):
    configure(home, unload_after=0.2)
    with Memory() as memory:
        store(memory, FACT)
        eventually(lambda: "unloaded" in memory.status()["model"]["state"])

        assert texts(memory.search("which food makes her ill?")) == [FACT]
