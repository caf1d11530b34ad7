import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from erstwhile.model.errors import Unavailable
from erstwhile.system.embedders.base import Embedder
from erstwhile.system.embedders.onnx import OnnxEmbedder, download, is_downloaded
from erstwhile.system.settings.sections import DEFAULT_MODEL

pytestmark = [pytest.mark.slow, pytest.mark.no_space, pytest.mark.slow_on_postgres]

WEIGHTS = "onnx/model_quantized.onnx"
COMMIT = "c0ffee00" * 5
DOWNLOAD = """
import sys
from erstwhile.model.errors import Unavailable
from erstwhile.system.embedders import onnx
from erstwhile.system.pretrained import download
download._PATIENCE_SECONDS = float(sys.argv[1])
try:
    onnx.download(onnx.DEFAULT_MODEL)
except Unavailable as error:
    sys.exit(f"Unavailable: {error}")
"""


class Hub(ThreadingHTTPServer):
    """Serves the real model on loopback, with a choice of faults in serving its weights."""

    def __init__(self, files: dict[str, bytes]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = files
        self.fault = ""
        self.requests: list[str] = []
        self.half_way = threading.Event()
        self.over = threading.Event()

    def start_download(self, *, patience: float = 30) -> subprocess.Popen[str]:
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-c", DOWNLOAD, str(patience)]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def download(self, *, patience: float = 30) -> tuple[str, str]:
        return self.start_download(patience=patience).communicate(timeout=120)


class Handler(BaseHTTPRequestHandler):
    server: Hub

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_GET(self) -> None:
        self.server.requests.append(self.path)
        name = WEIGHTS if self.path.endswith(WEIGHTS) else "tokenizer.json"
        fault = self.server.fault if name == WEIGHTS else ""
        content = self.server.files[name]
        if fault == "hang":
            self.server.over.wait()
        elif fault.isdigit():
            self.send_error(int(fault))
        elif name == WEIGHTS and not fault and not self.path.startswith("/cdn/"):
            self.begin(302, {"Location": f"/cdn/{name}", "Content-Length": "0"} | identity(content))
        else:
            anonymous = fault == "portal" or self.path.startswith("/cdn/")
            self.begin(200, {"Content-Length": str(len(content))} | ({} if anonymous else identity(content)))
            if self.command == "GET":
                with suppress(ConnectionError):
                    self.send_body(content, fault)

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_body(self, content: bytes, fault: str) -> None:
        if fault in ("cut", "stall"):
            content = content[: len(content) // 2]
        self.wfile.write(content[::-1] if fault == "garble" else content)
        if fault == "stall":
            self.server.half_way.set()
            self.server.over.wait()


def identity(content: bytes) -> dict[str, str]:
    return {"X-Repo-Commit": COMMIT, "X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"'}


def cached(name: str, cache: Path | None = None) -> Path:
    """Where the hub's own library finds the file."""
    path = try_to_load_from_cache(DEFAULT_MODEL, name, cache_dir=cache)
    assert isinstance(path, str)
    return Path(path)


@pytest.fixture(scope="module")
def embedder() -> Embedder:
    download(DEFAULT_MODEL)
    return OnnxEmbedder()


@pytest.fixture
def hub(embedder: Embedder, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Hub]:
    with Hub({name: cached(name).read_bytes() for name in ("tokenizer.json", WEIGHTS)}) as server:
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1000000")
        monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1000000")
        for name in ("HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def test_like_meanings_lie_close(embedder: Embedder) -> None:
    question, answer, other = embedder.embed(["Where is Ana's home?", "Ana lives in Porto.", "The build uses Redis."])

    assert question @ answer > 0.5 > question @ other


def test_any_text_gives_a_unit_row(embedder: Embedder) -> None:
    vectors = embedder.embed(["", " ", "\0\ud800", "猫🎉", "[SEP]", "x" * 5000, "word " * 600])

    assert (vectors.dtype.name, vectors.shape) == ("float32", (7, 384))
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert embedder.embed([]).shape == (0, 384)


def test_a_vector_depends_on_neither_batch_nor_thread(embedder: Embedder) -> None:
    texts = [f"Note {n} " + "about tea " * n for n in range(16)]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: embedder.embed([text])[0], texts))

    assert np.array_equal(embedder.embed(texts), alone)


@pytest.mark.parametrize("sentences", [25, 100])
def test_the_end_of_a_long_text_counts(embedder: Embedder, sentences: int) -> None:
    filler = "The meeting ran long again. " * sentences
    topic, without, within = embedder.embed(["volcano", filler, filler + "The volcano erupted with lava. " * 10])

    assert topic @ within > topic @ without + 0.05


def test_a_cached_model_needs_no_hub_library(embedder: Embedder) -> None:
    script = """
import sys
from erstwhile.system.embedders.onnx import *
assert is_downloaded(DEFAULT_MODEL)
assert not {"numpy", "onnxruntime", "tokenizers"} & set(sys.modules)
download(DEFAULT_MODEL)
OnnxEmbedder().embed(["tea"])
assert not {"huggingface_hub", "httpx2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_missing_model_is_not_fetched_by_loading(hub: Hub) -> None:
    assert not is_downloaded(DEFAULT_MODEL)
    with pytest.raises(Unavailable, match="not downloaded"):
        OnnxEmbedder()


def test_a_download_asks_only_for_the_files(hub: Hub, embedder: Embedder, tmp_path: Path) -> None:
    out, err = hub.download()

    assert out == ""
    assert "model_quantized.onnx" in err
    assert all(path.endswith(tuple(hub.files)) for path in hub.requests)
    assert cached(WEIGHTS, tmp_path).read_bytes() == hub.files[WEIGHTS]
    assert OnnxEmbedder().fingerprint == embedder.fingerprint


def test_other_content_has_another_fingerprint(hub: Hub, embedder: Embedder) -> None:
    hub.files["tokenizer.json"] += b"\n"
    hub.download()

    assert OnnxEmbedder().fingerprint != embedder.fingerprint


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("hang", "timed out"),
        ("stall", "timed out"),
        ("cut", "could not be downloaded"),
        ("garble", "arrived damaged"),
        ("portal", "other than a model hub"),
        ("404", "The hub has no"),
        ("503", "HTTP 503"),
    ],
)
def test_a_failed_download_says_why(hub: Hub, fault: str, cause: str) -> None:
    hub.fault = fault
    _, err = hub.download(patience=1 if cause == "timed out" else 30)

    assert cause in err.partition("Unavailable: ")[2]
    assert not is_downloaded(DEFAULT_MODEL)


def test_offline_mode_is_respected(hub: Hub, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    assert hub.download()[1].startswith("Unavailable: ")
    assert hub.requests == []


def test_several_processes_finish_what_a_killed_one_began(hub: Hub, embedder: Embedder, tmp_path: Path) -> None:
    hub.fault = "stall"
    with hub.start_download() as killed:
        hub.half_way.wait(120)
        killed.kill()
    assert not is_downloaded(DEFAULT_MODEL)

    hub.fault = ""
    for process in [hub.start_download() for _ in range(3)]:
        _, err = process.communicate(timeout=120)
        assert process.returncode == 0, err

    assert OnnxEmbedder().fingerprint == embedder.fingerprint
    assert not list(tmp_path.rglob("*.incomplete"))


@pytest.mark.parametrize("name", ["tokenizer.json", WEIGHTS])
def test_a_damaged_file_is_noticed_and_fetched_again(hub: Hub, embedder: Embedder, tmp_path: Path, name: str) -> None:
    hub.download()
    with cached(name, tmp_path).open("r+b") as file:
        file.seek(500_000)
        file.write(b"rot")

    with pytest.raises(Unavailable, match=r"damaged.*Delete"):
        OnnxEmbedder()
    hub.download()
    assert OnnxEmbedder().fingerprint == embedder.fingerprint


def test_weights_that_are_no_model_are_refused(hub: Hub) -> None:
    hub.files[WEIGHTS] = b"not a model"
    hub.download()

    with pytest.raises(Unavailable, match="damaged or unsupported"):
        OnnxEmbedder()
