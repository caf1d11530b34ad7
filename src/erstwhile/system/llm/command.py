"""A language model as a command that reads a prompt on its standard input and prints the answer.

The presets run `claude` and `codex` so that they answer from the prompt alone.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Protocol

from erstwhile.model.errors import Unavailable
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub
from erstwhile.system.settings.sections import DreamModelSettings

ANSWER_BYTES = 256_000


_CODEX_FEATURES = (
    *("shell_tool", "unified_exec", "js_repl", "view_image", "image_generation", "browser_use", "computer_use"),
    *("apps", "plugins", "multi_agent", "goals", "memories", "hooks", "codex_hooks"),
)


_POLL_SECONDS = 0.05
# Codex repeats the prompt, and its reasoning, on standard error.
_LOG_BYTES = 8_000_000


class BadAnswer(Exception):
    """The model works, but not on this prompt. The message is a few fixed words, by which such answers are counted."""


class Late(BadAnswer):
    """The model did not answer within its timeout."""

    def __init__(self) -> None:
        super().__init__("no answer in time")


class LanguageModel(Protocol):
    """A model that takes a prompt and gives text."""

    name: str

    def answer(self, prompt: str) -> str:
        """Return the answer. Raise `BadAnswer`, or `Unavailable` where no other prompt would fare better."""


@dataclass(frozen=True, slots=True)
class Preset:
    """What is added to a command's arguments and environment."""

    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


class Command:
    """A language model that is run as a new process for each prompt."""

    def __init__(self, chosen: DreamModelSettings) -> None:
        program, *arguments = chosen.command
        found = shutil.which(os.path.expanduser(program))  # noqa: PTH111
        if not found:
            raise Unavailable(f"The model's command {program} was not found. Install it, or put its folder on PATH.")
        model = ("--model", chosen.model) if chosen.model else ()
        self._preset = preset(chosen.preset)
        self._arguments = [os.path.abspath(found), *arguments, *self._preset.arguments, *model]  # noqa: PTH100
        self._program = os.path.basename(program)  # noqa: PTH119
        self._timeout = chosen.timeout
        self.name = chosen.model or self._program

    def answer(self, prompt: str) -> str:
        """Run the command in an empty folder, and return what it printed.

        Its streams are files: a pipe would hang on a command that doesn't read, or on a child that keeps it open.
        """
        with (
            TemporaryDirectory(prefix="erstwhile-dream-", ignore_cleanup_errors=True) as folder,
            TemporaryFile() as stdin,
            TemporaryFile() as stdout,
            TemporaryFile() as stderr,
        ):
            stdin.write(prompt.encode(errors="replace"))
            stdin.seek(0)
            process = self._start(folder, stdin, stdout, stderr)
            try:
                self._wait(process, stdout, stderr)
            finally:
                _kill_group(process)
            if process.returncode:
                reason = headline(scrub(_last_line(stderr) or _last_line(stdout)).text, 200) or "no reason given"
                raise Unavailable(
                    f"The model's command {self._program} failed with status {process.returncode}: "
                    f"{reason.rstrip('.')}. Check that it runs by hand, and is logged in."
                )
            stdout.seek(0)
            return stdout.read(ANSWER_BYTES).decode(errors="replace")

    def _start(self, folder: str, stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                self._arguments,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env=os.environ | self._preset.variables | {"ERSTWHILE_DREAMING": "1", "PWD": folder},
                start_new_session=True,
            )
        except OSError as error:
            raise Unavailable(f"Can't run {self._arguments[0]}: {error.strerror}. Check `command`.") from None

    def _wait(self, process: subprocess.Popen[bytes], stdout: IO[bytes], stderr: IO[bytes]) -> None:
        deadline = time.monotonic() + self._timeout
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            if _size(stdout) > ANSWER_BYTES or _size(stderr) > _LOG_BYTES:
                raise BadAnswer("answer too long")
            if process.returncode is not None:
                return
            if time.monotonic() > deadline:
                raise Late


def preset(name: str) -> Preset:
    """Return what the named preset adds to a command, which is nothing for an unknown name."""
    if name == "claude":
        return _claude()
    if name == "codex":
        return _codex()
    return Preset()


def _claude() -> Preset:
    """Return the preset that turns off Claude Code's tools, hooks and memory.

    It avoids --bare, which also turns off a subscription's login. Unlike a flag, a variable fails no older version.
    """
    arguments = [
        *("-p", "--output-format", "text", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
        *("--settings", '{"disableAllHooks":true}', "--no-session-persistence"),
    ]
    switches = ("SAFE_MODE", "DISABLE_ATTACHMENTS", "DISABLE_CLAUDE_MDS", "DISABLE_AUTO_MEMORY")
    return Preset(arguments, {f"CLAUDE_CODE_{name}": "1" for name in switches})


def _codex() -> Preset:
    """Return the preset that turns off Codex's tools, including those that the user's configuration adds.

    That configuration is still read, since it names their provider. Unlike --disable, -c takes features that a version
    lacks.
    """
    overrides = ['web_search="disabled"', "notify=[]", 'developer_instructions=""', "project_doc_max_bytes=0"]
    overrides += [f"features.{feature}=false" for feature in _CODEX_FEATURES]
    servers = [f"{json.dumps(name, ensure_ascii=False)}={{enabled=false}}" for name in _codex_servers()]
    if servers:
        overrides.append(f"mcp_servers={{{','.join(servers)}}}")
    arguments = ["exec", "--ephemeral", "--sandbox", "read-only", "--skip-git-repo-check", "--color", "never"]
    for override in overrides:
        arguments += ["-c", override]
    return Preset(arguments)


def _codex_servers() -> list[str]:
    """Return the names of the MCP servers in Codex's configuration."""
    config = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser() / "config.toml"
    try:
        return list(tomllib.loads(config.read_text(encoding="utf-8-sig")).get("mcp_servers", {}))
    except FileNotFoundError:
        return []
    except (OSError, TypeError, ValueError) as error:
        raise Unavailable(f"Codex was not run, since {config} can't be read: {error}. Mend that file.") from None


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    """End the process, and whatever it started."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    process.wait()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _last_line(file: IO[bytes]) -> str:
    file.seek(max(_size(file) - 4000, 0))
    return file.read().decode(errors="replace").strip().rpartition("\n")[2]
