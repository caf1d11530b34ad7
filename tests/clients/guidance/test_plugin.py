"""The Claude Code plugin, started as Claude Code starts it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from erstwhile import __version__
from erstwhile.clients import guidance
from erstwhile.clients.hooks.agents import CLAUDE_CODE

ROOT = Path(__file__).parents[3]
PLUGIN = json.loads((ROOT / ".claude-plugin" / "plugin.json").read_text(encoding="utf-8"))
HOOKS = {event: groups[0]["hooks"][0]["command"] for event, groups in PLUGIN["hooks"].items()}

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="the plugin needs a POSIX shell"),
    pytest.mark.no_space,
    pytest.mark.slow_on_postgres,
]


@pytest.fixture
def machine(tmp_path):
    """A machine with only a shell, and the plugin under a path with a space."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "sh").symlink_to(shutil.which("sh"))
    shutil.copytree(ROOT / "scripts", tmp_path / "the plugin" / "scripts")
    folders = {"PATH": "bin", "CLAUDE_PLUGIN_ROOT": "the plugin", "CLAUDE_PLUGIN_DATA": "its data"}
    return {name: str(tmp_path / folder) for name, folder in folders.items()}


def install(program, script):
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


def start(command, machine):
    return subprocess.run(command, env=machine, input="{}\n", capture_output=True, text=True, timeout=60)


def hooks(machine):
    done = {event: start(["sh", "-c", command], machine) for event, command in HOOKS.items()}
    assert {one.returncode for one in done.values()} == {0}
    return {event: (one.stdout + one.stderr).strip() for event, one in done.items()}


def serve(machine):
    server = PLUGIN["mcpServers"]["erstwhile"]
    arguments = [part.replace("${CLAUDE_PLUGIN_ROOT}", machine["CLAUDE_PLUGIN_ROOT"]) for part in server["args"]]
    return start([server["command"], *arguments], machine)


def test_the_plugin_has_the_packages_version_and_its_very_skills():
    (listed,) = json.loads((ROOT / ".claude-plugin" / "marketplace.json").read_text(encoding="utf-8"))["plugins"]
    files = (ROOT / listed["source"] / PLUGIN["skills"]).glob("*/SKILL.md")

    assert (listed["name"], PLUGIN["name"], PLUGIN["version"]) == ("erstwhile", "erstwhile", __version__)
    assert {file.parent.name: file.read_text(encoding="utf-8") for file in files} == guidance.skills()


def test_with_nothing_installed_hooks_are_silent_and_the_server_says_what_it_needs(machine):
    assert set(hooks(machine).values()) == {""}
    assert "needs uv" in serve(machine).stderr


@pytest.mark.parametrize("place", ["bin", "its data/.venv/bin"])
def test_hooks_pass_their_event_and_input_on_and_hide_a_failure(machine, tmp_path, place):
    install(tmp_path / place / "erstwhile", 'read -r given; echo "$* $given"; exit 2')

    assert hooks(machine) == {
        "SessionStart": "hook session-start {}",
        "UserPromptSubmit": "hook prompt {}",
        "Stop": "hook stop {}",
        "PreCompact": "hook pre-compact {}",
        "SessionEnd": "hook session-end {}",
        "PostToolUse": "hook file {}",
        "PostToolUseFailure": "hook failure {}",
        "SubagentStart": "hook subagent-start {}",
    }


def test_the_plugin_has_the_events_and_matchers_that_setup_installs():
    matchers = {event: group.get("matcher", "") for event, (group,) in PLUGIN["hooks"].items()}

    assert matchers == {trigger.event: "|".join(CLAUDE_CODE.tools(trigger.hook)) for trigger in CLAUDE_CODE.triggers}


def test_only_the_server_installs_and_from_the_plugins_own_source(machine, tmp_path):
    install(tmp_path / "bin" / "uv", 'printf "%s\\n" "$UV_PROJECT_ENVIRONMENT$ERSTWHILE_HOME" "$@"')

    assert set(hooks(machine).values()) == {""}
    environment, *arguments = serve(machine).stdout.splitlines()
    assert environment == str(tmp_path / "its data" / ".venv")
    assert arguments[-4:] == ["--project", machine["CLAUDE_PLUGIN_ROOT"], "erstwhile", "serve"]
