import threading

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from tests.app.dream.llm.stand_in import Chat, configure


@pytest.fixture(autouse=True)
def _nobodys_transcripts(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
    for name in ("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name.lower().replace("home", "user")))


@pytest.fixture
def chat(home):
    with Chat() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        configure(home, url=server.url, model="stand-in")
        yield server
        server.shutdown()
