import json
import subprocess
import sys
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from erstwhile.clients.setup.known import known
from erstwhile.clients.setup.launch import Launch, hook_run_by

pytestmark = pytest.mark.no_space


def files(*arguments):
    return {client.name: str(client.file) for client in known(*arguments)}


def test_each_system_has_its_places():
    windows = files("win32", PureWindowsPath(r"C:\Users\Test User"), {"APPDATA": r"D:\Roam ing"})
    assert windows["Claude Desktop"] == r"D:\Roam ing\Claude\claude_desktop_config.json"
    assert windows["Codex"] == r"C:\Users\Test User\.codex\config.toml"

    mac = files("darwin", PurePosixPath("/Users/a b"), {"XDG_CONFIG_HOME": "/x", "CODEX_HOME": "~/c"})
    assert mac["VS Code"] == "/Users/a b/Library/Application Support/Code/User/mcp.json"
    assert (mac["Claude Code"], mac["Codex"]) == ("/Users/a b/.claude.json", "/Users/a b/c/config.toml")

    linux = files("linux", PurePosixPath("/h"), {"XDG_CONFIG_HOME": "/x", "CLAUDE_CONFIG_DIR": "/c"})
    assert (linux["VS Code"], linux["Claude Code"]) == ("/x/Code/User/mcp.json", "/c/.claude.json")


@pytest.mark.parametrize("platform", sorted({"win32", sys.platform}))
def test_a_hook_is_one_command_that_gets_its_variables_whatever_they_hold(platform, tmp_path):
    odd = tmp_path / "Test User it's é $HOME %PATH% `x`"
    command = Launch(sys.executable, {"ERSTWHILE_HOME": str(odd)}).hook("session-end", platform)

    event = json.dumps({"cwd": str(tmp_path), "transcript_path": "t.jsonl", "stop_hook_active": False})
    done = subprocess.run(command, shell=True, input=event, capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")
    assert (odd / "hooks").is_dir()
    assert hook_run_by({"command": command}) == "session-end"
    assert not hook_run_by({"command": "~/erstwhile/notify.sh stop"})


def test_a_windows_hook_quotes_only_inside_the_path():
    command = Launch(r"C:\Users\Test User\venv\python.exe").hook("stop", "win32")
    assert command == 'C:/Users/"Test User"/venv/python.exe -P -m erstwhile hook stop'
