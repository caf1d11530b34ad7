"""The hooks that `setup` writes into each client's files, and OpenCode's plugin as Node runs it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from erstwhile.clients.hooks.agents import CLAUDE_CODE, CODEX, CURSOR, GEMINI_CLI, OPENCODE, VS_CODE
from erstwhile.clients.setup.config_files import Document
from erstwhile.clients.setup.hook_entries import add_hooks, is_our_plugin, plugin_text, remove_hooks
from erstwhile.clients.setup.install import Plan, Receipts
from erstwhile.clients.setup.launch import Launch

pytestmark = [pytest.mark.no_space, pytest.mark.skipif(sys.platform == "win32", reason="the commands are POSIX's")]

LAUNCH = Launch("/py")
SESSION = """
const { Erstwhile } = await import("./plugin.mjs")
const hooks = await Erstwhile({ directory: "/shop" })
const seen = {}
await hooks.event({ event: { type: "session.created", properties: { info: { id: "child", parentID: "main" } } } })
for (const sessionID of ["main", "child"]) {
  const parts = [{ id: "prt_1", type: "text", text: "Why?" }]
  const system = []
  await hooks["chat.message"]({ sessionID }, { message: { id: "msg_1" }, parts })
  await hooks["experimental.chat.system.transform"]({ sessionID }, { system })
  seen[sessionID] = [...system, ...parts.map((part) => part.text)]
}
for (const [tool, exit] of [["read"], ["grep"], ["bash", 0], ["bash", 1]]) {
  const result = { output: "out", metadata: { exit } }
  await hooks["tool.execute.after"]({ tool, sessionID: "main", args: {} }, result)
  seen[tool + (exit ?? "")] = result.output
}
for (const type of ["busy", "idle", "idle"]) {
  hooks.event({ event: { type: "session.status", properties: { sessionID: "main", status: { type } } } })
}
console.log(JSON.stringify(seen))
process.exit()
"""


def added(agent, text="", launch=LAUNCH):
    document = Document(Path("hooks.json"), text.encode())
    add_hooks(document, agent, launch)
    return document


def test_each_client_gets_its_own_form():
    def handler(hook, client, timeout=30):
        return {"type": "command", "command": f"/py -P -m erstwhile hook {hook} --client {client}", "timeout": timeout}

    assert added(CODEX).get(["hooks", "PostToolUse"]) == [
        {"matcher": "apply_patch|Bash", "hooks": [handler("file", "codex")]},
        {"matcher": "Bash", "hooks": [handler("failure", "codex")]},
    ]
    assert added(GEMINI_CLI).get(["hooks", "AfterTool", 1]) == {
        "matcher": "^(run_shell_command)$",
        "hooks": [handler("failure", "gemini-cli", 30_000)],
    }
    assert added(CURSOR).get(["version"]) == 1
    assert added(CURSOR).get(["hooks", "postToolUse", 0]) == {**handler("file", "cursor"), "matcher": "Read|Write"}
    assert added(VS_CODE).get(["hooks", "PostToolUse", 0]) == handler("file", "vscode")


@pytest.mark.parametrize(
    ("agent", "theirs"),
    [
        (CODEX, '{"hooks": {"PostToolUse": [{"matcher": "Bash", "hooks": [{"command": "lint"}]}]}} // mine'),
        (CURSOR, '{"version": 1, "hooks": {"stop": [{"command": "erstwhile/notify hook file-saved"}]}} // mine'),
        (CURSOR, '{"version": 1, "hooks": {}} // mine'),
    ],
)
def test_others_hooks_outlast_an_update_and_the_removal(agent, theirs):
    first = added(agent, theirs, Launch("/old/erstwhile/python")).content.decode()
    document = added(agent, first)
    assert document.content == added(agent, theirs).content

    remove_hooks(document, agent)
    assert document.get([]) == Document(document.path, theirs.encode()).get([])
    assert document.content.endswith(b"// mine")


def test_an_installed_hook_keeps_its_command_and_timeout_and_loses_its_double():
    installed = {"hooks": [{"type": "command", "command": "/py -P -m erstwhile hook stop", "timeout": 90}]}
    document = added(CLAUDE_CODE, json.dumps({"hooks": {"Stop": [installed, installed]}}))

    assert document.get(["hooks", "Stop"]) == [installed]
    assert document.get(["hooks", "PostToolUseFailure", 0, "matcher"]) == "Bash|PowerShell"


@pytest.mark.parametrize("has_plugin", [False, True])
def test_a_skills_folder_that_links_to_another_settles_at_once(has_plugin, tmp_path, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "PATH"):
        monkeypatch.setenv(name, "")
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in (".claude", ".codex", ".agents/skills"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / ".claude/skills").symlink_to(tmp_path / ".agents/skills")
    (tmp_path / ".claude/settings.json").write_text(json.dumps({"enabledPlugins": {"erstwhile@erstwhile": has_plugin}}))
    receipts = Receipts(tmp_path / "home")

    for edit in Plan(receipts).install(LAUNCH).edits:
        receipts.apply(edit)
    assert (tmp_path / ".agents/skills/erstwhile-memory/SKILL.md").exists()
    assert not Plan(receipts).install(LAUNCH).edits

    for edit in Plan(receipts).remove([]).edits:
        receipts.apply(edit)
    assert not list((tmp_path / ".agents/skills").iterdir())


def test_the_plugin_is_known_whoever_installed_it_until_it_is_edited():
    plugin = plugin_text(OPENCODE, Launch('C:\\new\\1 "é"\n', {"ERSTWHILE_HOME": "/elsewhere"})).encode()
    assert is_our_plugin(plugin)
    assert not is_our_plugin(plugin + b"// mine\n")


def run_plugin(folder, program):
    (folder / "plugin.mjs").write_text(plugin_text(OPENCODE, Launch(str(program), {"LOG": str(folder / "log")})))
    (folder / "session.mjs").write_text(SESSION)
    return json.loads(subprocess.run(["node", folder / "session.mjs"], capture_output=True, check=True).stdout)


@pytest.mark.skipif(not shutil.which("node"), reason="it needs Node")
def test_the_plugin_runs_each_hook_at_its_moment_and_survives_a_missing_program(tmp_path):
    program = tmp_path / "a program"
    assert run_plugin(tmp_path, program)["main"] == ["Why?"]

    program.write_text('#!/bin/sh\necho "$5 $(cat)" >> "$LOG"\necho "{\\"context\\": \\"$5\\"}"\n')
    program.chmod(0o755)

    assert run_plugin(tmp_path, program) == {
        "main": ["session-start", "Why?", "prompt"],
        "child": ["subagent-start", "Why?"],
        "read": "out\n\nfile",
        "grep": "out",
        "bash0": "out",
        "bash1": "out\n\nfailure",
    }
    runs = [line.split(" ", 1) for line in (tmp_path / "log").read_text().splitlines()]
    assert [hook for hook, _ in runs] == ["session-start", "prompt", "subagent-start", "file", "failure", "stop"]
    assert json.loads(runs[2][1]) == {"session_id": "main", "agent_id": "child", "cwd": "/shop", "source": "startup"}
