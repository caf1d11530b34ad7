"""What the doctor says of each client's hooks and captures."""

import json
import os
import time

import pytest

from erstwhile.clients.doctor.arrival import check_hooks, check_without_hooks
from erstwhile.clients.hooks import activity, pickup
from erstwhile.system.settings import load_settings
from tests.clients.doctor.visiting import write_transcript
from tests.driving import run

pytestmark = pytest.mark.sqlite


def claude_code():
    return check_hooks(load_settings(), "claude-code", "Claude Code")


def written_in(path, seconds):
    os.utime(path, (time.time() + seconds,) * 2)


def test_hooks_that_do_not_run_when_their_client_is_used_are_a_warning(user):
    transcript = write_transcript(user)
    written_in(transcript, -60)
    activity.note_setup(load_settings(), "claude-code")
    assert (claude_code().status, "none has run yet" in claude_code().summary) == ("ok", True)

    written_in(transcript, 60)
    assert (claude_code().status, "/hooks" in claude_code().mend) == ("warning", True)

    run("hook", "stop", input=json.dumps({"session_id": "s1", "transcript_path": str(transcript), "cwd": str(user)}))
    assert claude_code().summary.startswith("Memory arrives in Claude Code")
    assert "last captured at" in claude_code().summary

    written_in(transcript, 86_400)
    assert "no hook has run since" in claude_code().summary


def test_a_client_without_hooks_is_named_with_the_way_to_capture_it(user):
    settings = load_settings()
    assert not list(check_without_hooks(settings))
    session = user / ".copilot/session-state/s1/events.jsonl"
    session.parent.mkdir(parents=True)
    session.touch()

    (declined,) = check_without_hooks(settings)
    pickup.agree(settings, ["copilot"])
    (agreed,) = check_without_hooks(settings)

    assert "Copilot CLI" in declined.summary
    assert "`erstwhile setup --pick-up`" in declined.summary
    assert "picks up its turns. Nothing has been captured" in agreed.summary
