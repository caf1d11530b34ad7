"""Other clients' events, folders that routes keep out, and answers that `stop` doesn't see."""

import json
import os
import threading

import pytest

from tests.clients.hooks.test_hooks import (
    ASKED,
    DEPLOYS,
    Claude,
    agent,  # noqa: F401 - fixtures
    claude,  # noqa: F401 - fixtures
    shop,  # noqa: F401 - fixtures
)
from tests.driving import run, run_json, spaces, store, texts
from tests.files.importer.test_places import repository, route

pytestmark = pytest.mark.slow_on_postgres

# ruff: noqa: F811


def passages(agent):
    return sorted(texts(agent.search("hello hi goodbye", kinds=["passage"])))


def prompt(env=None, **event):
    return run("hook", "prompt", input=json.dumps({"prompt": ASKED, **event}), env=env).stdout


def test_the_folder_is_taken_from_whatever_the_client_gives(agent, shop):
    store(agent, DEPLOYS)
    assert DEPLOYS in prompt(conversation_id="cursor", cwd="", workspace_roots=[str(shop)])
    assert DEPLOYS in prompt(sessionId="code", cwd=str(shop))
    assert DEPLOYS in prompt(session_id="other", env={"CLAUDE_PROJECT_DIR": str(shop)})
    assert prompt(session_id="nowhere") == ""


def test_in_an_ignored_or_unknown_folder_nothing_is_recalled_or_kept(agent, claude, shop, home, tmp_path):
    store(agent, DEPLOYS, project="global")
    route(home, ignore=shop)
    assert claude.hook("session-start") == claude.hook("prompt", prompt=ASKED) == ""
    assert prompt(workspace_roots=[str(tmp_path / "blog"), str(shop)]) == prompt() == ""
    assert not (home / "hooks").exists()
    assert DEPLOYS in prompt(cwd=str(tmp_path / "blog"))


def test_a_routed_folder_recalls_from_its_own_space(claude, shop, home):
    route(home, work=shop)
    claude.turn("Look up our releases", DEPLOYS)
    claude.hook("stop")
    assert DEPLOYS in Claude(shop).hook("prompt", prompt=ASKED)


def test_a_session_that_moved_is_recalled_only_there_and_not_to_itself(claude, shop):
    claude.turn("Hello", "Hi")
    claude.folder = repository("blog")
    claude.turn("Look up our releases", DEPLOYS)
    claude.hook("stop")
    assert claude.hook("prompt", prompt=ASKED) == Claude(shop).hook("prompt", prompt=ASKED) == ""
    assert DEPLOYS in Claude(claude.folder).hook("prompt", prompt=ASKED)


def test_a_trace_holds_no_private_text(agent, claude, home):
    store(agent, DEPLOYS)
    assert DEPLOYS in claude.hook("prompt", prompt=f"{ASKED} <private>zebulon {'word ' * 300}</private>")
    assert not any(b"zebulon" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_turns_from_before_a_move_into_an_ignored_folder_are_still_captured(agent, claude, home, tmp_path):
    route(home, ignore=tmp_path / "payroll")
    claude.turn("Hello", "Hi")
    claude.folder = tmp_path / "payroll"
    claude.turn("Hello, salaries", "Goodbye")
    claude.hook("stop")
    assert passages(agent) == ["Hello", "Hi"]


@pytest.mark.parametrize(
    ("client", "content"),
    [
        ("cursor", '{"role": "user", "message": {"content": [{"type": "text", "text": "Hello"}]}}\n'),
        ("copilot", '{"type": "user.message", "id": "m1", "data": {"content": "Hello"}, "parentId": null}\n'),
    ],
)
def test_another_clients_transcript_is_kept_under_that_clients_name(agent, claude, client, content):
    claude.transcript.write_text(content)
    claude.hook("stop")
    assert passages(agent) == ["Hello"]
    assert [change["by"] for change in run_json("log")["changes"]] == [client]


def test_stop_waits_for_the_last_answer_even_if_it_repeats_the_one_before(agent, claude, home):
    claude.turn("Hello", "Hi")
    claude.write("user", "Goodbye")
    is_over = threading.Event()

    def answer_once_the_hook_waits():
        while not (home / "hooks/unfinished-captures").exists() and not is_over.wait(0.01):
            pass
        is_over.wait(0.5)
        claude.write("assistant", "Hi")

    writer = threading.Thread(target=answer_once_the_hook_waits)
    writer.start()
    claude.hook("stop", last_assistant_message="Hi", env={"NO_COLOR": "1"})  # with `env`, it isn't forked
    is_over.set()
    writer.join()
    assert agent.status()["counts"]["passage"] == 4


@pytest.mark.parametrize("later", ["session-end", "the next start", "another session's stop"])
def test_what_an_interrupted_session_left_is_caught_up(agent, claude, shop, later):
    claude.hook("prompt", prompt="Hello")
    claude.turn("Hello", "Hi")
    if later == "session-end":
        claude.hook("session-end")
    elif later == "the next start":
        Claude(shop).hook("session-start")
    else:
        Claude(shop).hook("stop")
        assert passages(agent) == []
        os.utime(claude.transcript, (1, 1))
        Claude(shop).hook("stop")
    assert passages(agent) == ["Hello", "Hi"]


def test_a_session_of_another_space_is_not_caught_up_into_this_one(claude, shop):
    claude.hook("prompt", prompt="Hello", env={"ERSTWHILE_SPACE": "work"})
    claude.turn("Hello", "Hi")
    Claude(shop).hook("session-start")
    assert spaces() == []
