import os
import threading

import pytest

from erstwhile.system.embedders import remote
from tests.system.embedders.service import KEY, Service


@pytest.fixture
def service(monkeypatch, tmp_path):
    """With dummy credentials, and no way for boto3 to look for real ones."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "EMBEDDING_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "dummy" if name == "AWS_ACCESS_KEY_ID" else KEY)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(remote, "_FIRST_BACKOFF_SECONDS", 0.001)
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()
