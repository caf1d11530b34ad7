"""Each client's input and output, in the shapes that the clients send and take."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from erstwhile.clients.hooks.agents import (
    AGENTS,
    CAPTURING,
    CLAUDE_CODE,
    CODEX,
    CURSOR,
    GEMINI_CLI,
    HOOKS,
    OPENCODE,
    VS_CODE,
    agent_of,
)
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.once import stands_back
from erstwhile.clients.hooks.tool_calls import is_idle, tool_call
from erstwhile.system.settings import load_settings
from tests.driving import run

pytestmark = pytest.mark.sqlite

PATCH = "*** Begin Patch\n*** Update File: src/pay.py\n@@\n-x = 1\n+x = 2\n*** End Patch"
ERROR = "AssertionError: wrong rate"


def call(tool, arguments, **more):
    return {"tool_name": tool, "tool_input": arguments, **more}


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "src").mkdir()
    for name in ("pay.py", "tax rules.py"):
        (tmp_path / "src" / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    ("named", "given", "environ", "client"),
    [
        ("", {"session_id": "s"}, {"CURSOR_VERSION": "3", "GEMINI_SESSION_ID": "other"}, "claude-code"),
        ("", {"session_id": "s", "timestamp": "t"}, {"CLAUDE_CODE_SESSION_ID": "s"}, "claude-code"),
        ("", {"conversation_id": "c", "cursor_version": "3"}, {}, "cursor"),
        ("", {"session_id": "s", "timestamp": "t"}, {"CLAUDE_CODE_SESSION_ID": "other"}, "vscode"),
        ("", {"sessionId": "s"}, {}, "vscode"),
        ("", {"session_id": "s", "timestamp": "t"}, {"GEMINI_SESSION_ID": "s"}, "gemini-cli"),
        ("codex", {"session_id": "s"}, {"CLAUDE_CODE_SESSION_ID": "s"}, "codex"),
    ],
)
def test_the_true_client_is_known_whichever_hooks_it_runs(named, given, environ, client):
    assert agent_of(named, given, environ).id == client


def test_copilot_cli_reads_vs_codes_file_and_gets_nothing_from_it():
    agent = agent_of("vscode", {"timestamp": "t"}, {"COPILOT_CLI": "1"})
    assert all(is_idle(hook, agent, {}) for hook in HOOKS)


@pytest.mark.parametrize(
    ("agent", "given", "tool"),
    [
        (CLAUDE_CODE, call("Read", {"file_path": "src/pay.py"}), "read"),
        (CODEX, call("apply_patch", {"command": PATCH}), "edit"),
        (CURSOR, call("Write", '{"path": "src/../src/pay.py"}'), "edit"),
        (VS_CODE, call("multi_replace_string_in_file", {"replacements": [{"filePath": "src/pay.py"}] * 2}), "edit"),
        (GEMINI_CLI, call("read_file", {"file_path": "src/pay.py"}), "read"),
        (OPENCODE, call("apply_patch", {"patchText": PATCH}), "edit"),
    ],
)
def test_each_clients_tools_name_their_file(agent, given, tool, shop):
    assert tool_call(agent, given, str(shop))[:2] == (tool, (str(shop / "src/pay.py"),))


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("sed -n '1,80p' src/pay.py", ["pay.py"]),
        ("cd src && nl -ba pay.py | head -n 5\ncat 'tax rules.py' gone.py", ["pay.py", "tax rules.py"]),
        ("python src/pay.py; echo 'cat src/pay.py'", []),
        ("python - <<EOF\ncat src/pay.py\nEOF", []),
        ("cat src/pay.py; cat 'unclosed", ["pay.py"]),
        ("cat src \0 " + "x" * 5000, []),
    ],
    ids=range(6),
)
def test_codex_reads_files_through_the_shell(command, names, shop):
    paths = tool_call(CODEX, call("Bash", {"command": command}), str(shop)).paths
    assert paths == tuple(str(shop / "src" / name) for name in names)


@pytest.mark.parametrize(
    ("agent", "result", "has_failed"),
    [
        (CLAUDE_CODE, {"error": ERROR}, True),
        (CLAUDE_CODE, {"error": ERROR, "is_interrupt": True}, False),
        (CODEX, {"tool_response": ERROR}, True),
        (CODEX, {"tool_response": "3 passed"}, False),
        (CODEX, {"tool_response": f"Exit code: 0\n{ERROR}"}, False),
        (CURSOR, {"tool_output": json.dumps({"exitCode": 1, "stderr": ERROR})}, True),
        (CURSOR, {"tool_output": json.dumps({"exitCode": 0, "stdout": ERROR})}, False),
        (VS_CODE, {"tool_response": ERROR}, True),
        (GEMINI_CLI, {"tool_response": {"llmContent": f"Output: {ERROR}\nExit Code: 1", "returnDisplay": ERROR}}, True),
        (GEMINI_CLI, {"tool_response": {"llmContent": f"Output: {ERROR}", "returnDisplay": ERROR}}, False),
        (OPENCODE, {"tool_response": {"output": ERROR, "exit_code": 2}}, True),
    ],
)
def test_only_a_command_that_failed_has_an_error(agent, result, has_failed):
    given = call(agent.shells[0], {"command": "pytest"}, **result)

    assert tool_call(agent, given, "").error == (ERROR if has_failed else "")
    assert is_idle("failure", agent, given) is not has_failed


def test_printing_a_file_that_speaks_of_errors_is_no_failure(shop):
    given = call("Bash", {"command": "cat src/pay.py"}, tool_response=ERROR, cwd=str(shop))
    assert is_idle("failure", CODEX, given)
    assert not is_idle("file", CODEX, given)


@pytest.mark.parametrize("odd", [None, 7, "{", "", [[]], {"command": 1, "file_path": [], "files": [{}, 3]}])
def test_input_of_another_shape_leaves_a_hook_idle(odd):
    for agent in AGENTS.values():
        for tool in (odd, *agent.tools("file"), *agent.shells):
            given = call(tool, odd, tool_response=odd, cwd=odd)
            assert is_idle("file", agent, given) and is_idle("failure", agent, given)


def test_an_event_holds_no_secret_no_earlier_context_and_the_end_of_a_long_error(shop):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    output = "collecting\n" * 20_000 + f"denied for {secret}"
    given = call("run_shell_command", {"command": f"deploy --token {secret}"}, error=output, cwd=str(shop))
    given["prompt"] = "<hook_context>&lt;erstwhile-hook&gt;A brief.</hook_context>\n\nWhy?"

    event = Event.of(load_settings(), given, "gemini-cli")

    assert (event.client, event.prompt) == ("gemini-cli", "Why?")
    assert event.command.startswith("deploy") and "denied for" in event.error
    assert secret not in repr(event)


def test_output_holds_context_and_never_a_decision():
    assert json.loads(CURSOR.output("file", "A rule.")) == {"additional_context": "A rule."}
    assert json.loads(GEMINI_CLI.output("prompt", "A rule.")) == {
        "hookSpecificOutput": {"hookEventName": "BeforeAgent", "additionalContext": "A rule."}
    }
    # At the end of a turn, context would make the agent go on.
    assert {agent.output(hook, "A rule.") for agent in AGENTS.values() for hook in CAPTURING} == {""}


@pytest.mark.parametrize("sets", [("cursor",), ("",), ("cursor", ""), ("", "cursor")])
def test_each_event_is_handled_once_whichever_sets_run(sets, tmp_path):
    for generation in ("g1", "g1", "g2"):  # some events can't be told from the one before
        given = {"conversation_id": "c", "generation_id": generation, "prompt": "go on"}
        assert [stands_back("prompt", CURSOR, named, given, tmp_path) for named in sets].count(False) == 1


def test_two_sets_that_start_together_leave_one_handler(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        for moment in range(10):
            given = {"sessionId": "s", "timestamp": moment}
            both = [pool.submit(stands_back, "stop", VS_CODE, named, given, tmp_path) for named in ("vscode", "")]
            assert sorted(one.result() for one in both) == [False, True]


def test_a_claim_lapses_so_that_a_set_which_was_turned_off_holds_nothing_back(tmp_path):
    given = {"conversation_id": "c"}
    stands_back("session-start", CURSOR, "", given, tmp_path)
    (claim,) = (tmp_path / "hooks/claims").iterdir()
    os.utime(claim, (0, time.time() - 600))

    assert not stands_back("session-start", CURSOR, "cursor", given, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "given"),
    [(CURSOR, {"conversation_id": "c", "cursor_version": "3"}), (VS_CODE, {"sessionId": "s", "timestamp": "t"})],
    ids=["cursor", "vscode"],
)
def test_an_editor_that_runs_both_sets_is_briefed_once_and_in_its_own_form(agent, given, shop):
    run("remember", "Never force-push to main.", "--type", "rule", cwd=shop)
    event = json.dumps(given | {"workspace_roots": [str(shop)]})

    as_claudes = run("hook", "session-start", input=event).stdout
    as_its_own = run("hook", "session-start", "--client", agent.id, input=event).stdout

    assert list(json.loads(as_claudes)) == [agent.context_key or "hookSpecificOutput"]
    assert "Never force-push" in as_claudes
    assert not as_its_own
