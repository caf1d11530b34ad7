"""Runs the real command-line clients in a throwaway home, with no account and no network but their own loopback."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.clients.real import model

FOLDER = os.environ.get("ERSTWHILE_TESTS_CLIENTS", "")

# The last process of these namespaces takes all the others with it.
_ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
_WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
_SECONDS = 180


def call(name, **arguments):
    """Return the model's reply that calls a tool."""
    return {"name": name, "arguments": arguments}


class ClaudeCode:
    name = "claude-code"
    history = ".claude/projects"
    command = ("claude", "--allowedTools=Bash,Read,Edit,Write,Agent", "--permission-mode=default", "--print")

    def prepare(self, home):
        (home / ".claude").mkdir()
        return {
            "ANTHROPIC_BASE_URL": model.ADDRESS,
            "ANTHROPIC_API_KEY": "stand-in",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def shell(self, command):
        return call("Bash", command=command)

    def read(self, path):
        return call("Read", file_path=str(path))

    def delegate(self, task):
        return call("Agent", description="Look", prompt=task, run_in_background=False)


class Codex:
    name = "codex"
    history = ".codex/sessions"
    # A person reviews and trusts the hooks once, in a dialogue that `exec` doesn't have.
    command = ("codex", "exec", "--sandbox=danger-full-access", "--dangerously-bypass-hook-trust")

    def prepare(self, home):
        provider = f'name = "stand-in"\nbase_url = "{model.ADDRESS}/v1"\nwire_api = "responses"\n'
        choice = 'model = "stand-in"\nmodel_provider = "stand-in"\ncheck_for_update_on_startup = false\n'
        quiet = "[analytics]\nenabled = false\n[features]\nplugins = false\n"
        _write(home / ".codex/config.toml", f"{choice}{quiet}[model_providers.stand-in]\n{provider}")
        return {}

    def shell(self, command):
        return call("exec_command", cmd=command)

    def read(self, path):
        return self.shell(f"cat {path}")

    def delegate(self, task):
        return call("spawn_agent", message=task) | {"namespace": "multi_agent_v1"}


class Gemini:
    name = "gemini-cli"
    history = ".gemini/tmp/shop/chats"
    command = ("gemini", "--yolo", "--model=gemini-2.5-pro", "--prompt")

    def prepare(self, home):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        _write(home / ".gemini/settings.json", json.dumps(settings))
        return {
            "GOOGLE_GEMINI_BASE_URL": model.ADDRESS,
            "GEMINI_API_KEY": "stand-in",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def shell(self, command):
        return call("run_shell_command", command=command)

    def read(self, path):
        return call("read_file", file_path=str(path))


class OpenCode:
    name = "opencode"
    history = ".local/share/opencode/opencode.db"
    command = ("opencode", "run")

    def prepare(self, home):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model.ADDRESS}/v1", "apiKey": "stand-in"},
            "models": {"model": {}},
        }
        settings = {"provider": {"stand-in": provider}, "model": "stand-in/model", "autoupdate": False}
        _write(home / ".config/opencode/opencode.json", json.dumps(settings))
        return {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "npm_config_offline": "true",
        }

    def shell(self, command):
        return call("bash", command=command, description="Run it")

    def read(self, path):
        return call("read", filePath=str(path))

    def delegate(self, task):
        return call("task", description="Look", prompt=task, subagent_type="general")


CLIENTS = [ClaudeCode(), Codex(), Gemini(), OpenCode()]


@dataclass
class Run:
    """What a client printed, and each request that it sent to the model, as JSON."""

    output: str
    requests: list[str]


class Machine:
    """A home in which all the clients are installed, and a repository to work in."""

    def __init__(self, root):
        self.home = root / "home"
        self.project = root / "shop"
        self._exchange = root / "model"
        for folder in (self.home, self.project, self._exchange, root / "tmp"):
            folder.mkdir(parents=True)
        programs = [FOLDER, Path(sys.executable).parent, Path(shutil.which("node")).parent]
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "PATH": os.pathsep.join(map(str, [*programs, "/usr/bin", "/bin", "/usr/sbin", "/sbin"])),
            "LANG": "C.UTF-8",
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")),
            "HF_HUB_OFFLINE": "1",
        }
        for client in CLIENTS:
            self.environment |= client.prepare(self.home)
        self.run("git", "init", "--quiet")

    def run(self, *command):
        """Run a command in the repository, and return what it printed."""
        done = subprocess.run(
            [*_ISOLATED, *_WITH_LOOPBACK, *map(str, command)],
            cwd=self.project,
            env=self.environment | {"PWD": str(self.project)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def ask(self, client, prompt, *replies):
        """Give a client one prompt in a new session, to which the model gives these replies."""
        (self._exchange / "script.json").write_text(json.dumps(replies))
        program, *options = client.command
        output = self.run(sys.executable, model.__file__, self._exchange, Path(FOLDER, program), *options, prompt)
        return Run(output, (self._exchange / "requests.jsonl").read_text().splitlines())


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
