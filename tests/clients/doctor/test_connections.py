import json
import os
import sys
import threading

import psutil
import pytest

from erstwhile.clients.doctor import connections
from erstwhile.system.embedders.recipe import TOKENIZER
from erstwhile.system.settings.sections import DEFAULT_MODEL
from tests.clients.doctor.visiting import complaint, complaints, doctor, follow, write_transcript
from tests.driving import run, run_json
from tests.system.embedders.test_onnx import WEIGHTS, Hub, cached

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

OLDER = "import erstwhile; erstwhile.__version__ = '0.0.1'; from erstwhile.cli import main; main()"
STUBBORN = """
import signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(90)", sys.argv[1]])
time.sleep(90)
"""


@pytest.fixture(autouse=True)
def _database_that_clients_find(home):
    if url := os.environ.get("ERSTWHILE_DATABASE_URL"):
        home.mkdir(0o700)
        (home / "config.toml").write_text(f'database_url = "{url}"')


def register(user, *args, command=sys.executable, **env):
    (file := user / ".cursor" / "mcp.json").parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"mcpServers": {"erstwhile": {"command": command, "args": args, "env": env}}}))
    return file


@pytest.mark.parametrize("has_history", [False, True])
def test_it_passes_strictly_right_after_setup(user, has_history):
    for folder in (".claude", ".codex", ".cursor", ".gemini"):
        (user / folder).mkdir()
    if has_history:
        write_transcript(user)
    run("setup", "--yes")

    checks = run_json("doctor", "--strict")["checks"]

    assert sum("starts version" in check["summary"] for check in checks) == 4
    assert {"hooks", *["index"] * has_history} <= {check["check"] for check in checks}
    assert doctor("--strict")["passed"]


@pytest.mark.parametrize(
    ("args", "more", "status", "cause"),
    [
        (["serve"], {"command": "/gone/erstwhile"}, "failure", "can't be started"),
        (["-m", "erstwhile_gone"], {}, "failure", "No module named erstwhile_gone"),
        (["-c", OLDER, "serve"], {}, "warning", "version 0.0.1"),
        (["-m", "erstwhile", "serve"], {"ERSTWHILE_HOME": "other"}, "warning", "another home"),
    ],
)
def test_setup_mends_a_bad_registration(user, args, more, status, cause):
    register(user, *args, **more)

    found = complaint("client", status)

    assert cause in found["summary"]
    follow(found, "--yes")
    assert not complaints()


def test_the_mend_keeps_the_mode_that_was_registered(user):
    file = register(user, "serve", "--mode", "inbox", command="/gone/erstwhile")

    follow(complaint("client", "failure"), "--yes")

    assert json.loads(file.read_text())["mcpServers"]["erstwhile"]["args"][-2:] == ["--mode", "inbox"]


def test_the_server_is_started_with_the_registered_environment(user):
    register(user, "-m", "erstwhile", "serve", ERSTWHILE_MODE="loud")

    assert "A setting is wrong" in complaint("client", "failure")["summary"]


def test_a_client_s_broken_file_is_named_and_then_its_lack_of_the_server(user):
    (file := register(user)).write_text("{ broken")
    assert str(file) in complaint("client", "failure")["summary"]
    file.write_text("{}")

    follow(complaint("client", "warning"), "--yes")

    assert not complaints()


def test_lost_hooks_are_installed_again(user):
    (user / ".claude").mkdir()
    run("setup", "--yes")
    (user / ".claude" / "settings.json").write_text("{}")

    follow(complaint("hooks", "warning"), "--yes")

    assert not complaints()


def test_a_server_that_never_answers_is_ended_with_its_children(user, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 1)
    register(user, "-c", STUBBORN, str(user))

    assert "gave no answer" in complaint("client", "failure")["summary"]
    assert not [one for one in psutil.process_iter(["cmdline"]) if str(user) in (one.info["cmdline"] or ())]


def test_a_missing_model_is_fetched_by_setup_and_not_by_the_doctor(tmp_path, monkeypatch):
    with Hub({name: cached(name).read_bytes() for name in (TOKENIZER, WEIGHTS)}) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "models"))
        monkeypatch.setenv("ERSTWHILE_PAIR_JUDGE", "false")  # this hub has only the embedder
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)

        found = complaint("model", "failure")

        assert f"{DEFAULT_MODEL} is not downloaded" in found["summary"] and not hub.requests
        follow(found, "--yes")
        hub.shutdown()
    assert not complaints()
