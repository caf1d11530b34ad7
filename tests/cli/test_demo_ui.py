import os
import signal
import subprocess

import httpx2
import pytest

from erstwhile import Memory
from tests.driving import COMMAND, spaces

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]


def test_the_demo_serves_its_example_data_and_leaves_nothing_behind(home, tmp_path, monkeypatch):
    scratch, vault = tmp_path / "scratch", tmp_path / "notes"
    scratch.mkdir()
    vault.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch), "ERSTWHILE_VAULT": str(vault)}
    command = [*COMMAND, "demo", "--ui", "--no-open", "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8") as demo:
        try:
            address = next(line for line in demo.stdout if "?token=" in line).split()[-1]
            start, _, token = address.partition("?token=")
            key = {"Erstwhile-Key": token}
            with httpx2.Client(headers=key, trust_env=False, follow_redirects=True, timeout=60) as browser:
                first = browser.get(start)
                found = browser.get(f"{first.url}search", params={"query": "how long is a seat held?"})
                assert "counted from the payment page" in found.text
            (example,) = scratch.glob("erstwhile-demo-*")
            with monkeypatch.context() as patch:
                patch.delenv("ERSTWHILE_DATABASE_URL", raising=False)  # the demo's memory is a file in any case
                opened = Memory(example, mode="read-only", vault=example / "vault")
            with opened as memory:
                assert memory.status()["proposals"] > 4  # four are agents', and the rest are dream's
                waiting = {"disputes", "stale_inferences", "unprocessed_signals", "open_discrepancies"}
                assert waiting <= set(memory.reflect()["counts"])
        finally:
            demo.send_signal(signal.SIGINT)
            demo.communicate(timeout=60)

    assert demo.returncode == 0
    assert not [*scratch.glob("erstwhile-demo-*"), *vault.iterdir()]
    assert not (home / "spaces").exists() and not spaces()
