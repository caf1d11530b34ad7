"""A session with `ERSTWHILE_HOOKS=off` is told nothing, and nothing captures it later."""

import json
import shutil
from pathlib import Path

import pytest

from erstwhile.system.hooks_off import note_off, was_off
from tests.clients.hooks.test_capture import passages
from tests.clients.hooks.test_hooks import (
    ASKED,
    DEPLOYS,
    Claude,
    agent,  # noqa: F401 - fixtures
    claude,  # noqa: F401 - fixtures
    shop,  # noqa: F401 - fixtures
)
from tests.clients.hooks.test_pickup import agree_an_hour_ago, pick_up, talk
from tests.driving import run, run_json, store

pytestmark = pytest.mark.sqlite

# ruff: noqa: F811

OFF = {"ERSTWHILE_HOOKS": "off"}


@pytest.mark.slow
def test_what_is_said_after_resuming_with_hooks_off_is_not_caught_up_on(agent, claude, shop):
    store(agent, DEPLOYS)
    claude.turn("Hello", "Hi")
    claude.hook("stop")
    assert claude.hook("prompt", prompt=ASKED, env=OFF) == ""
    claude.turn("Hello, salaries", "Goodbye")

    Claude(shop).hook("session-start")
    claude.hook("stop")

    assert passages(agent) == ["Hello", "Hi"]


@pytest.mark.slow
def test_dream_leaves_it_out_and_an_import_that_names_it_takes_it(agent, claude, tmp_path):
    claude.turn("Hello", "Hi")
    claude.hook("stop", env=OFF)
    folder = tmp_path / "claude/projects/shop"
    folder.mkdir(parents=True)
    transcript = shutil.copy(claude.transcript, folder / f"{claude.id}.jsonl")

    run("dream", "--jobs", "consolidate", env={"CLAUDE_CONFIG_DIR": str(tmp_path / "claude")})
    assert run_json("import", folder)["skipped"] == {"transcripts of sessions whose hooks were off": 1}
    assert passages(agent) == []

    run("import", transcript)
    assert passages(agent) == ["Hello", "Hi"]


def test_it_is_not_picked_up(agent, shop, tmp_path, monkeypatch):
    monkeypatch.setenv("CURSOR_CONFIG_DIR", str(shop.parent / "cursor"))
    talk(shop, "Hello, salaries", "Goodbye")
    talk(shop, "Hello", session="s2")
    run("hook", "session-start", "--client", "cursor", input=json.dumps({"conversation_id": "s1"}), env=OFF)
    agree_an_hour_ago()
    pick_up()
    assert passages(agent) == ["Hello", "Hi"]


@pytest.mark.parametrize(
    ("written", "found", "is_same"),
    [
        ("sessions/rollout-12345678-9.jsonl", "archived_sessions/rollout-12345678-9.jsonl.zst", True),
        ("chats/session-12345678.json", "chats/session-12345678.jsonl", True),
        ("shop/12345678-9.jsonl", "shop/12345678-9/subagents/agent-1.jsonl", True),
        ("12345678-9/events.jsonl", "87654321-0/events.jsonl", False),
    ],
)
def test_its_transcript_is_known_wherever_the_client_puts_it(home, written, found, is_same):
    note_off(home, "12345678-9", written)
    assert was_off(home, Path(found)) is is_same
