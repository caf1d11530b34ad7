import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.app.dream.llm.stand_in import configure, dream
from tests.driving import run, run_json

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="the stand-in commands are scripts"),
    pytest.mark.slow_on_postgres,
]

RECORDER = """
seen = dict(arguments=sys.argv[1:], prompt=sys.stdin.read(), folder=os.getcwd(), files=os.listdir())
seen |= {"flag": os.environ.get("ERSTWHILE_DREAMING"), "names": [*os.environ]}
json.dump(seen, open(sys.argv[0] + ".json", "w"))
print('{"items": []}')
"""
# Its child holds a lock for as long as it lives.
HANGER = """
import fcntl, time
fcntl.flock(lock := open(sys.argv[0] + ".lock", "w"), fcntl.LOCK_EX)
os.fork()
time.sleep(120)
"""


@pytest.fixture(autouse=True)
def _something_to_read(memory):
    memory.ingest(title="Notes", text="The kayak is in the shed.")


def script(tmp_path, body, name="model"):
    path = tmp_path / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!{sys.executable}\nimport json, os, sys\n{body}")
    path.chmod(0o755)
    return str(path)


def seen(program):
    path = Path(f"{program}.json")
    return path.exists() and json.loads(path.read_text())


def test_a_command_runs_only_with_consent_that_names_it(home, tmp_path):
    program = script(tmp_path, RECORDER)
    configure(home, command=[program, "$HOME; it's"])
    refusal = dream("extract", "--send-to", program, check=False)["error"]
    assert not seen(program)

    dream("extract", *shlex.split(refusal[refusal.index("--send-to") :]))
    call = seen(program)
    assert (call["arguments"], call["files"], call["flag"]) == (["$HOME; it's"], [], "1")
    assert "kayak" in call["prompt"]
    assert not Path(call["folder"]).exists()


def test_offline_outranks_consent_and_leaves_loopback_alone(home, tmp_path, chat):
    dream("extract", "--shadow", env={"ERSTWHILE_OFFLINE": "1"})
    assert chat.prompts

    configure(home, "offline = true", command=[program := script(tmp_path, RECORDER)])
    assert "`offline`" in dream("extract", "--send-to", program, check=False)["error"]
    assert not seen(program)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("claude", ["--tools ''", "--strict-mcp-config", "disableAllHooks", "--no-session-persistence"]),
        ("codex", ["--sandbox read-only", "--ephemeral", "shell_tool=false", "hooks=false"]),
    ],
)
def test_a_preset_has_no_tools_and_its_session_is_never_imported(home, tmp_path, name, flags):
    program = script(tmp_path, RECORDER, name)
    configure(home, command=name, model="small")
    dream("extract", "--send-to", name, env={"PATH": str(tmp_path / "bin")})
    call = seen(program)
    assert all(flag in shlex.join(call["arguments"]) for flag in [*flags, "--model small"])

    for text, kept in ((call["prompt"], 0), (f"What is this? {call['prompt']}", 1)):
        records = {
            "claude": {"type": "user", "sessionId": "s", "uuid": "u", "message": {"role": "user", "content": text}},
            "codex": {"type": "event_msg", "payload": {"type": "user_message", "message": text}},
        }
        (path := tmp_path / "session.jsonl").write_text(json.dumps(records[name]) + "\n")
        assert run_json("import", path).get("sources", 0) == kept


def test_remembered_text_names_no_file_to_claude(home, tmp_path, memory):
    program = script(tmp_path, RECORDER, "claude")
    configure(home, command="claude")
    dream("extract", "--send-to", "claude", env={"PATH": str(tmp_path / "bin")})
    memory.ingest(title="Mail", text=(text := "See @~/.aws/credentials and $deploy."))

    dream("extract", "--send-to", "claude", env={"PATH": str(tmp_path / "bin")})

    call = seen(program)
    assert not {"@", "$"} & set(call["prompt"])
    assert json.loads(call["prompt"].partition("<data>")[2].partition("</data>")[0])["passages"][0]["text"] == text
    assert {"CLAUDE_CODE_DISABLE_ATTACHMENTS", "CLAUDE_CODE_SAFE_MODE"} <= set(call["names"])


def test_codex_keeps_its_configuration_and_starts_none_of_its_servers(home, tmp_path):
    (folder := Path(os.environ["CODEX_HOME"])).mkdir()
    (folder / "config.toml").write_text('model_provider = "own"\n[mcp_servers."my.files"]\ncommand = "files"')
    program = script(tmp_path, RECORDER, "codex")
    configure(home, command="codex")

    dream("extract", "--send-to", "codex", env={"PATH": str(tmp_path / "bin")})

    assert 'mcp_servers={"my.files"={enabled=false}}' in seen(program)["arguments"]
    assert "--ignore-user-config" not in seen(program)["arguments"]


@pytest.mark.parametrize("is_ollama", [True, False])
def test_a_prompt_that_a_local_model_would_cut_settles_nothing(chat, is_ollama):
    chat.is_ollama, chat.context_tokens = is_ollama, 100
    assert dream("extract")["dropped"] == {"prompt too long for the model": 1}

    chat.context_tokens = 4_096
    assert "dropped" not in dream("extract")
    assert len(chat.prompts) == 2


@pytest.mark.parametrize(
    ("answer", "is_used"),
    [
        ('I could say {"items": [1]}, or not.</think>\n{"items": []}', True),
        ('<think>It ends with </think>, so {maybe}.</think>{"items": []}', True),
        ('{"items": []} would do.</think>', False),
        ('<think>{"items": []} would do, but', False),
    ],
)
def test_a_models_thoughts_are_not_its_answer(chat, answer, is_used):
    chat.answer = lambda _: answer

    assert ("dropped" not in dream("extract")) == is_used


def test_a_command_that_hangs_is_ended_with_its_children(home, tmp_path):
    configure(home, command=[program := script(tmp_path, HANGER)], timeout=2)

    assert dream("extract", "--send-to", program)["dropped"] == {"no answer in time": 1}
    with FileLock(f"{program}.lock", timeout=20):
        pass


def test_a_command_that_never_stops_printing_is_ended(home, tmp_path):
    configure(home, command=[program := script(tmp_path, "while True: print('x' * 100)")])

    assert dream("extract", "--send-to", program)["dropped"] == {"answer too long": 1}


def test_a_command_that_fails_says_why(home, tmp_path):
    configure(home, command=[program := script(tmp_path, "sys.exit('Please log in.')")])

    assert "status 1: Please log in." in dream("extract", "--send-to", program, check=False)["error"]


def test_a_busy_endpoint_is_asked_again_and_its_key_is_never_shown(home, chat, monkeypatch):
    monkeypatch.setenv("CHAT_KEY", "opensesame")
    configure(home, url=chat.url, model="stand-in", api_key_env="CHAT_KEY")
    chat.faults = [(503, "busy"), (404, "No such model for opensesame")]
    error = dream("extract", check=False)["error"]

    assert chat.keys == {f"Bearer {os.environ['CHAT_KEY']}"}
    assert "No such model for [key]" in error


def test_an_answer_that_the_endpoint_calls_cut_off_is_not_used(chat):
    chat.finish_reason = "length"

    assert dream("extract")["dropped"] == {"answer cut off": 1}


def test_a_command_line_in_one_string_is_refused(home):
    configure(home, command="llm -m small")

    assert "a list of a program and its arguments" in run("dream", check=False).stderr
