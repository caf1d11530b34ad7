import gc
import importlib
import os
import time

import pytest
from hypothesis import settings

from erstwhile import Memory
from erstwhile.cli.options import owners_memory
from erstwhile.model.time.zones import set_default_zone
from erstwhile.recall.index import judging
from erstwhile.system.embedders import onnx
from tests import forking

pytest_plugins = ["tests.engines"]

os.environ["TZ"] = "UTC"  # whatever the machine's zone, here and in every process that a test starts
if hasattr(time, "tzset"):
    time.tzset()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _warmed_up():
    importlib.import_module("tests.shared_model")
    forking.start()
    gc.freeze()  # the collected tests last the whole run, and every search for cycles would visit them
    gc.set_threshold(10_000)


_pooled = {}


@pytest.fixture(autouse=True)
def _same_text_same_vector(request, monkeypatch):
    """The default model runs once for each text, however many tests and engines store it, unless it is under test."""
    run = onnx.OnnxEmbedder._pool

    def once(embedder, tokens):
        if not getattr(embedder, "fingerprint", "").startswith(onnx.DEFAULT_MODEL):
            return run(embedder, tokens)
        if (key := (embedder.fingerprint, *tokens)) not in _pooled:
            _pooled[key] = run(embedder, tokens)
        return _pooled[key]

    if request.path.parent.name != "embedders":
        monkeypatch.setattr(onnx.OnnxEmbedder, "_pool", once)


@pytest.fixture(autouse=True)
def _writes_wait_for_the_pair_judge(monkeypatch):
    """What a write reports must not depend on how busy the machine is."""
    for name in ("_WRITE_WAITS", "_WRITE_WAITS_ALONE", "_LOAD_SECONDS"):
        monkeypatch.setattr(judging, name, 120)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, new_database):
    """Every test has its own home and database, and works outside any repository."""
    clients_folders = ("GEMINI_CLI_HOME", "XDG_DATA_HOME", "CURSOR_CONFIG_DIR", "COPILOT_HOME", "QWEN_HOME")
    for name in list(os.environ):
        if name.startswith(("ERSTWHILE_", "CLINE_")) or name in ("CLAUDE_PROJECT_DIR", *clients_folders):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ERSTWHILE_HOME", str(tmp_path / "home"))
    if url := new_database():
        monkeypatch.setenv("ERSTWHILE_DATABASE_URL", url)
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):  # where `dream` looks for transcripts
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.chdir(tmp_path)
    set_default_zone("UTC")
    return tmp_path / "home"


@pytest.fixture
def no_pair_judge(home, monkeypatch):
    """For a test of sizes, whose many look-alike sentences would keep the pair judge busy for a minute."""
    monkeypatch.setenv("ERSTWHILE_PAIR_JUDGE", "false")


@pytest.fixture
def memory(home):
    with Memory(actor="tester") as opened:
        yield opened


@pytest.fixture
def owner(home):
    """The same space as `memory`, with the authority that the command line has."""
    with owners_memory(actor="ana") as opened:
        yield opened


@pytest.fixture
def anyio_backend():
    return "asyncio"
