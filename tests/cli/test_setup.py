"""PATH holds only stand-ins here, and HOME is thrown away: no test reaches a real client or scheduler."""

import json
import os
import sys
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from mcp import Client, StdioServerParameters

from erstwhile.app.tools import offered
from erstwhile.cli.commands.setup import READING_TOOLS
from erstwhile.clients import guidance
from erstwhile.clients.hooks import pickup
from erstwhile.clients.setup import hook_states, registrations
from erstwhile.system.settings import load_settings
from tests.driving import bytes_of, run, run_json, texts

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the places and stand-ins are Linux's"),
    pytest.mark.sqlite,
]

THEIRS = {
    ".claude.json": '{"numStartups":3,"mcpServers":{"other":{"command":"x"}}}',
    ".claude/settings.json": '{\n  "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}\n}\n',
    ".codex/config.toml": '# mine\r\nmodel = "x"  # too\r\n',
    ".config/Code/User/mcp.json": '\ufeff{\n\t// mine\n\t"servers": {},\n}',
    ".config/Claude/claude_desktop_config.json": "",
    "dotfiles/gemini.json": '{\n  "theme": "dark" // mine\n}\n',
}
MODEL = """import re, sys
print(ANSWER.replace("ID", re.search('"id":"(.*?)"', sys.stdin.read())[1]))
"""


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    folder = tmp_path / "Test User"
    for name, text in THEIRS.items():
        write(folder / name, text)
    (folder / ".gemini").mkdir()
    (folder / ".gemini/settings.json").symlink_to(folder / "dotfiles/gemini.json")
    for name in ("cursor", "opencode", "systemctl"):
        write(folder / "bin" / name, "#!/bin/sh\n").chmod(0o755)
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"HOME": folder, "PATH": folder / "bin", "HF_HUB_CACHE": HF_HUB_CACHE}.items():
        monkeypatch.setenv(name, str(value))
    return folder


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def state(folder):
    return {path: (path.lstat().st_mode, path.is_file() and bytes_of(path)) for path in folder.rglob("*")}


def transcript(user):
    turn = {"type": "user", "uuid": "u1", "sessionId": "s1", "timestamp": "2025-03-01T10:00:00Z", "cwd": "/nowhere"}
    turn["message"] = {"role": "user", "content": "We deploy the billing service on Tuesdays."}
    write(user / ".claude/projects/p/s1.jsonl", json.dumps(turn) + "\n")


def test_clients_that_start_the_server_elsewhere_tell_it_their_folder(user):
    write(user / ".cursor/mcp.json", '{"mcpServers": {"erstwhile": {"command": "old", "env": {"MINE": "1"}}}}')
    assert [one.client for one in registrations() if one.command and one.lacks_folder] == ["Cursor"]

    run("setup", "--yes")

    folders = {one.client: one.env["ERSTWHILE_FOLDER"] for one in registrations() if "ERSTWHILE_FOLDER" in one.env}
    assert folders == {"Cursor": "${workspaceFolder}", "Claude Desktop": "~"}
    assert "${" not in (user / ".config/Code/User/mcp.json").read_text()


def test_seven_clients_are_connected_once_and_put_back_byte_for_byte(user, home):
    before = state(user)
    said = run("setup", "--yes").stdout
    found, after = registrations(), state(user)

    assert len(found) == 7
    assert all(Path(one.command).is_absolute() and one.env["ERSTWHILE_HOME"] == str(home) for one in found)
    assert all(after[path][0] == mode for path, (mode, _) in before.items())
    assert "// mine" in (user / "dotfiles/gemini.json").read_text()
    assert {text.encode() for text in THEIRS.values()} <= {content for _, content in state(home / "setup").values()}
    assert {path.name for path in (user / ".claude/skills").iterdir()} == guidance.skills().keys()
    assert {path.name for path in (user / ".agents/skills").iterdir()} == guidance.skills().keys()
    assert [one.missing for one in hook_states()] == [()] * 6
    assert "review them under /hooks" in said

    assert "/hooks" not in run("setup", "--yes").stdout
    assert state(user) == after

    run("setup", "--yes", "--mode", "inbox")
    run("setup", "--remove", "--yes")
    assert state(user) == before
    assert (home / "spaces/default.db").exists()


@pytest.mark.postgres
def test_clients_are_registered_only_once_they_would_find_the_database(user, home):
    before = state(user)
    assert "Set `database_url`" in run("setup", "--yes", check=False).stderr
    assert state(user) == before

    write(home / "config.toml", f'database_url = "{os.environ["ERSTWHILE_DATABASE_URL"]}"').chmod(0o600)
    assert "The memory is in PostgreSQL" in run("setup", "--yes").stdout
    assert not list(home.rglob("*.db"))


def test_nothing_is_written_in_a_dry_run_or_without_a_yes(tmp_path):
    before = state(tmp_path)
    assert "Cursor: register the server" in run("setup", "--dry-run").stdout
    for answer in ("n\n", ""):
        assert "Nothing was changed" in run("setup", input=answer, check=False).stderr
    assert "read-only" in run("setup", "--yes", "--mode", "wild", check=False).stderr
    assert state(tmp_path) == before


@pytest.mark.slow
@pytest.mark.anyio
async def test_the_registered_command_answers_from_the_users_history(user):
    transcript(user)
    run("setup", "--yes", "--mode", "read-only", "--space", "work", "--vault", user / "My Notes")
    one = registrations()[0]

    assert one.args[-2:] == ("--vault", str(user / "My Notes"))
    assert not (user / ".config/systemd").exists()
    async with Client(StdioServerParameters(command=one.command, args=list(one.args), env=one.env)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == offered(["read-only"]) == [*READING_TOOLS]
        assert "Tuesdays" in texts((await client.call_tool("search", {"query": "deploy"})).structured_content)[0]


def test_what_the_user_changed_since_outlasts_another_setup_and_the_removal(user):
    run("setup", "--yes")
    skill = write(next(user.glob(".claude/skills/*/SKILL.md")), "My own words.")
    settings, gemini = user / ".claude/settings.json", user / "dotfiles/gemini.json"
    write(settings, settings.read_text().replace("{", '{"model": "opus",', 1))
    write(gemini, gemini.read_text().replace('"command"', '"trust": true, "command"'))

    assert "has been edited" in run("setup", "--yes", "--mode", "inbox").stderr
    assert '"trust": true' in gemini.read_text()
    assert settings.read_text().count("hook stop") == 1

    run("setup", "--remove", "--yes")
    assert json.loads(settings.read_text()) == {"model": "opus"} | json.loads(THEIRS[".claude/settings.json"])
    assert list(user.glob(".claude/skills/*/*")) == [skill]
    assert not any(one.command for one in registrations())


def test_a_broken_file_and_a_missing_model_only_warn(user, tmp_path):
    broken = write(user / ".codex/config.toml", "model = ")
    said = run("setup", "--yes", env={"HF_HUB_CACHE": str(tmp_path / "empty"), "ERSTWHILE_OFFLINE": "1"}).stderr

    assert f"Left alone: {broken} is not valid TOML" in said
    assert "The embedding model is not downloaded" in said and "The pair judge is not downloaded" in said
    assert broken.read_text() == "model = "
    assert [one.client for one in registrations() if not one.command] == ["Codex"]


def test_the_plugin_is_never_doubled(user):
    run("setup", "--yes")
    settings = user / ".claude/settings.json"
    write(settings, settings.read_text().replace("{", '{"enabledPlugins": {"erstwhile@erstwhile": true},', 1))
    run("setup", "--yes")

    assert (user / ".claude.json").read_text() == THEIRS[".claude.json"]
    assert "hook stop" not in settings.read_text()
    assert "mcp__plugin_erstwhile_erstwhile__search" in settings.read_text()
    assert not (user / ".claude/skills").exists()
    assert not hook_states()[0].missing


def test_extraction_and_the_schedule_take_a_yes_of_their_own(user, home):
    transcript(user)
    item = {"action": "claim", "text": "Billing deploys on Tuesdays.", "passage": "ID", "quote": "on Tuesdays"}
    script = write(user / "model.py", MODEL.replace("ANSWER", repr(json.dumps({"items": [item]}))))
    write(home / "config.toml", f"[dream.model]\ncommand = {json.dumps([sys.executable, str(script)])}\n")

    run("setup", "--yes", input="y\n" * 5)
    assert not run_json("search", "--kinds", "claim")["results"]
    assert not list(user.glob(".config/systemd/user/*"))

    run("setup", input="y\n" * 3)
    (hit,) = run_json("search", "--kinds", "claim")["results"]
    assert "unreviewed" in hit["labels"]
    assert list(user.glob(".config/systemd/user/*.timer"))

    run("setup", "--remove", "--yes")
    assert not list(user.glob(".config/systemd/user/*"))


def test_the_pick_up_takes_a_yes_of_its_own_and_ends_with_the_removal(user):
    def picked_up():
        return set(pickup.agreement(load_settings()).since)

    write(user / ".qwen/projects/p/chats/s1.jsonl", "{}\n")
    assert "--pick-up" in run("setup", "--yes").stdout
    run("setup", "--pick-up", "--dry-run")
    assert not picked_up()

    run("setup", input="y\n")
    assert picked_up() == {"qwen"}

    run("setup", "--remove", "--yes")
    assert not picked_up()
