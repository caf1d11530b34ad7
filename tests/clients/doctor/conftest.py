import pytest

from erstwhile.system.embedders import onnx
from erstwhile.system.pretrained import cache


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch, home):
    """A user of their own, with no client, who shares only the model."""
    monkeypatch.setenv("HF_HUB_CACHE", str(cache.folder(onnx.DEFAULT_MODEL).parent))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    (folder := tmp_path / "a user").mkdir()
    for name in ("HOME", "USERPROFILE", "PATH"):
        monkeypatch.setenv(name, str(folder))
    return folder
