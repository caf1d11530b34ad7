import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from erstwhile import Memory
from erstwhile.app.runtime import Runtime
from erstwhile.clients.hooks import channel, dispatch
from erstwhile.clients.hooks.invocation import Invocation
from erstwhile.clients.hooks.serving import HookServer
from erstwhile.system.settings import load_settings
from tests.driving import store

pytestmark = pytest.mark.sqlite

DEPLOYS = "The billing service deploys to Frankfurt every Tuesday"
ASKED = "When does the billing service deploy to Frankfurt?"


@pytest.fixture
def shop(home, tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    with Memory(actor="claude", project=str(folder)) as memory:
        store(memory, DEPLOYS)
    return folder


@contextmanager
def serving(folder, **flags):
    settings = load_settings(**flags)
    with (
        closing(Runtime(settings, background=False)) as runtime,
        closing(HookServer(settings, str(folder), lambda: runtime)),
    ):
        runtime.embeddings.model.get(wait=None)
        yield


def prompt(folder, session="one", **variables):
    return Invocation("prompt", {"session_id": session, "cwd": str(folder), "prompt": ASKED}, os.environ | variables)


def test_a_server_gives_the_hooks_own_answer_once(home, shop):
    with serving(shop):
        answer = channel.ask(home, prompt(shop))
        assert DEPLOYS in answer.output
        assert answer == dispatch.answer(prompt(shop, "two"))
        assert dispatch.answer(prompt(shop)).output == ""
    assert not list(channel.notes_folder(home).iterdir())


def test_the_hooks_folder_space_and_variables_decide(home, shop, tmp_path):
    (tmp_path / "blog").mkdir()
    with serving(shop):
        assert channel.ask(home, prompt(tmp_path / "blog")) == ("", "")
        assert channel.ask(home, prompt(shop)._replace(space="other")) == ("", "")
        assert channel.ask(home, prompt(shop, ERSTWHILE_SPACE="other")) is None
    with serving(tmp_path / "blog", space="other"):
        assert DEPLOYS in channel.ask(home, prompt(shop)).output


def test_a_server_is_passed_over_if_it_is_exposed_or_of_another_version(home, shop, monkeypatch):
    with serving(shop):
        channel.notes_folder(home).chmod(0o755)
        assert channel.ask(home, prompt(shop)) is None
        channel.notes_folder(home).chmod(0o700)
        monkeypatch.setattr("erstwhile.__version__", "99")
        assert channel.ask(home, prompt(shop)) is None


def test_without_unix_sockets_the_key_admits_a_hook(home, shop, monkeypatch):
    monkeypatch.delattr(socket, "AF_UNIX")
    with serving(shop):
        assert DEPLOYS in channel.ask(home, prompt(shop)).output
        (note,) = channel.notes_folder(home).glob("*.json")
        note.write_text(json.dumps(json.loads(note.read_text()) | {"key": "wrong"}))
        assert channel.ask(home, prompt(shop, "two")) is None


@pytest.mark.slow
def test_a_hook_stays_light_beside_a_real_server_and_clears_up_after_its_death(home, shop):
    def hook(session):
        command = [sys.executable, "-X", "importtime", "-m", "erstwhile", "hook", "prompt"]
        given = json.dumps(prompt(shop, session).given)
        return subprocess.run(command, input=given, capture_output=True, text=True, check=True)

    with subprocess.Popen([sys.executable, "-m", "erstwhile", "serve"], stdin=subprocess.PIPE, cwd=shop) as server:
        while not (notes := list(channel.notes_folder(home).glob("[!.]*.json"))):
            assert server.poll() is None
            time.sleep(0.05)
        address = Path(json.loads(notes[0].read_text())["address"])
        attempts = (hook(f"try {number}") for number in range(5))  # one that is still starting counts as busy
        assert any(DEPLOYS in done.stdout and "pydantic" not in done.stderr for done in attempts)
        server.kill()

    assert DEPLOYS in dispatch.answer(prompt(shop)).output
    assert channel.ask(home, prompt(shop)) is None
    assert not address.parent.exists()
    assert not notes[0].exists()
