"""Capture from clients that name no transcript, and the server's pick-up where hooks can't capture."""

import json
import os
import re
import time

import pytest
from filelock import FileLock

from erstwhile import Memory
from erstwhile.clients.hooks import pickup
from erstwhile.system.settings import load_settings
from tests.driving import run, run_json, spaces, texts
from tests.files.importer.test_places import repository, route

pytestmark = pytest.mark.sqlite


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """Cursor's folder is the test's own."""
    monkeypatch.setenv("CURSOR_CONFIG_DIR", str(tmp_path / "cursor"))


@pytest.fixture
def shop():
    return repository("shop")


def talk(folder, prompt, answer="Hi", *, seconds_ago=60, session="s1"):
    """Add a turn to a session of Cursor's."""
    project = re.sub(r"[^A-Za-z0-9]+", "-", str(folder)).strip("-")
    path = folder.parent / "cursor/projects" / project / "agent-transcripts" / session / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        for role, text in (("user", f"<user_query>\n{prompt}\n</user_query>"), ("assistant", answer)):
            print(json.dumps({"role": role, "message": {"content": [{"type": "text", "text": text}]}}), file=file)
    os.utime(path, (time.time() - seconds_ago,) * 2)
    return path


def stop(*roots, space="default"):
    event = {"conversation_id": "s1", "workspace_roots": [*map(str, roots)], "transcript_path": None}
    return run("hook", "stop", "--client", "cursor", "--space", space, input=json.dumps(event))


def agree_an_hour_ago(**given):
    an_hour_ago = time.time() - 3600
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: an_hour_ago)
        pickup.agree(load_settings(**given), ["cursor"])


def pick_up(**given):
    settings = load_settings(**given)
    (settings.home / "hooks/last-pick-up").unlink(missing_ok=True)
    pickup.PickUp(settings).take_turn()


def kept(shop):
    with Memory(actor="tester", project=str(shop)) as memory:
        return sorted(texts(memory.search("hello hi goodbye", kinds=["passage"])))


def test_a_transcript_that_cursor_does_not_name_is_found_and_kept_once_under_its_name(shop):
    path = talk(shop, "Hello <private>zebulon</private>")

    assert not stop(shop).stderr

    assert [text[:5] for text in kept(shop)] == ["Hello", "Hi"]
    assert "zebulon" not in str(kept(shop))
    assert [change["by"] for change in run_json("log")["changes"]] == ["cursor"]
    assert run_json("import", path)["passages"] == 0


@pytest.mark.parametrize("space", ["ignore", "work"])
def test_a_route_of_a_workspace_s_second_folder_keeps_its_turns_out_of_the_default_space(shop, home, space):
    payroll = repository("payroll")
    route(home, **{space: payroll})
    talk(shop, "Hello, salaries")
    agree_an_hour_ago()

    stop(shop, payroll)
    pick_up()
    run("hook", "session-start", input=json.dumps({"session_id": "s2", "cwd": str(shop)}))

    assert spaces() == []


def test_nothing_is_picked_up_before_the_agreement_or_after_its_end(shop):
    talk(shop, "Hello")
    pick_up()
    agree_an_hour_ago()
    pickup.agree(load_settings(), [])
    pick_up()
    assert spaces() == []


def test_only_new_and_finished_turns_are_picked_up(shop):
    talk(shop, "Hello from before", seconds_ago=7200, session="old")
    talk(shop, "Hello from just now", seconds_ago=0, session="busy")
    talk(shop, "Hello")
    agree_an_hour_ago()
    pick_up()
    assert kept(shop) == ["Hello", "Hi"]

    talk(shop, "Goodbye", "Goodbye then")
    pick_up()
    assert kept(shop) == ["Goodbye", "Goodbye then", "Hello", "Hi"]


def test_turns_go_to_the_space_of_the_agreement_whichever_server_picks_them_up(shop):
    talk(shop, "Hello")
    agree_an_hour_ago()
    pick_up(space="novel")
    assert spaces() == ["default"]

    talk(shop, "Hello again", session="s2")
    agree_an_hour_ago(space="work")
    pick_up(space="novel")
    assert sorted(spaces()) == ["default", "work"]


def test_a_session_whose_hooks_use_another_space_is_left_to_them(shop):
    talk(shop, "Hello")
    stop(shop, space="work")
    agree_an_hour_ago()
    pick_up()
    assert spaces() == ["work"]


def test_with_routes_a_transcript_of_no_known_folder_is_not_picked_up(tmp_path, home):
    route(home, ignore=tmp_path / "gone")
    talk(tmp_path / "gone", "Hello")
    agree_an_hour_ago()
    pick_up()
    assert spaces() == []


def test_one_server_picks_up_at_a_time_and_the_next_waits_a_round(shop, home):
    agree_an_hour_ago()
    talk(shop, "Hello")
    with FileLock(home / "pick-up.lock"):
        pick_up()
    assert spaces() == []

    pick_up()
    talk(shop, "Goodbye")
    pickup.PickUp(load_settings()).take_turn()
    assert kept(shop) == ["Hello", "Hi"]
