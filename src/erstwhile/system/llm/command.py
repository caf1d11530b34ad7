"""A command that reads a prompt on its standard input, and prints the answer.

How `claude` and `codex` are run, so that they answer from the prompt alone.

What a language model is: a prompt goes in, and text comes out.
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


class BadAnswer(Exception):
    """The model works, but not on this prompt. The message is a few fixed words, by which such answers are counted."""


class Late(BadAnswer):
    def __init__(self) -> None:
        super().__init__("no answer in time")


class LanguageModel(Protocol):
    name: str

    def answer(self, prompt: str) -> str:
        """Raises `BadAnswer`, or `Unavailable` where no other prompt would fare better."""


_CODEX_FEATURES = (
    *("shell_tool", "unified_exec", "js_repl", "view_image", "image_generation", "browser_use", "computer_use"),
    *("apps", "plugins", "multi_agent", "goals", "memories", "hooks", "codex_hooks"),
)


@dataclass(frozen=True, slots=True)
class Preset:
    """What is added to a command's arguments and environment."""

    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def preset(name: str) -> Preset:
    if name == "claude":
        return _claude()
    if name == "codex":
        return _codex()
    return Preset()


def _claude() -> Preset:
    """Not --bare, which also turns off a subscription's login. Unlike a flag, a variable fails no older version."""
    arguments = [
        *("-p", "--output-format", "text", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
        *("--settings", '{"disableAllHooks":true}', "--no-session-persistence"),
    ]
    switches = ("SAFE_MODE", "DISABLE_ATTACHMENTS", "DISABLE_CLAUDE_MDS", "DISABLE_AUTO_MEMORY")
    return Preset(arguments, {f"CLAUDE_CODE_{name}": "1" for name in switches})


def _codex() -> Preset:
    """The user's configuration is read, since it names their provider. What it adds to the tools is turned off.

    Unlike --disable, -c takes features that a version lacks.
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
    """The names of the MCP servers in Codex's configuration."""
    config = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser() / "config.toml"
    try:
        return list(tomllib.loads(config.read_text(encoding="utf-8-sig")).get("mcp_servers", {}))
    except FileNotFoundError:
        return []
    except (OSError, TypeError, ValueError) as error:
        raise Unavailable(f"Codex was not run, since {config} can't be read: {error}. Mend that file.") from None


_GLANCE_SECONDS = 0.05
# Codex repeats the prompt, and its reasoning, on standard error.
_LOG_BYTES = 8_000_000


class Command:
    def __init__(self, chosen: DreamModelSettings) -> None:
        program, *arguments = chosen.command
        if not (found := shutil.which(os.path.expanduser(program))):  # noqa: PTH111
            raise Unavailable(f"The model's command {program} was not found. Install it, or put its folder on PATH.")
        model = ("--model", chosen.model) if chosen.model else ()
        self._preset = preset(chosen.preset)
        self._words = [os.path.abspath(found), *arguments, *self._preset.arguments, *model]  # noqa: PTH100
        self._program, self._timeout = os.path.basename(program), chosen.timeout  # noqa: PTH119
        self.name = chosen.model or self._program

    def answer(self, prompt: str) -> str:
        """Through files: a pipe would hang on a command that doesn't read, or on a child that keeps it open."""
        with (
            TemporaryDirectory(prefix="erstwhile-dream-", ignore_cleanup_errors=True) as folder,
            TemporaryFile() as given,
            TemporaryFile() as printed,
            TemporaryFile() as logged,
        ):
            given.write(prompt.encode(errors="replace"))
            given.seek(0)
            process = self._start(folder, given, printed, logged)
            try:
                self._wait(process, printed, logged)
            finally:
                _end(process)
            if process.returncode:
                said = headline(scrub(_last_line(logged) or _last_line(printed)).text, 200) or "no reason given"
                raise Unavailable(
                    f"The model's command {self._program} failed with status {process.returncode}: {said.rstrip('.')}. "
                    "Check that it runs by hand, and is logged in."
                )
            printed.seek(0)
            return printed.read(ANSWER_BYTES).decode(errors="replace")

    def _start(self, folder: str, given: IO[bytes], printed: IO[bytes], logged: IO[bytes]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                self._words,
                stdin=given,
                stdout=printed,
                stderr=logged,
                cwd=folder,
                env=os.environ | self._preset.variables | {"ERSTWHILE_DREAMING": "1", "PWD": folder},
                start_new_session=True,
            )
        except OSError as error:
            raise Unavailable(f"Can't run {self._words[0]}: {error.strerror}. Check `command`.") from None

    def _wait(self, process: subprocess.Popen[bytes], printed: IO[bytes], logged: IO[bytes]) -> None:
        deadline = time.monotonic() + self._timeout
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GLANCE_SECONDS)
            if _size(printed) > ANSWER_BYTES or _size(logged) > _LOG_BYTES:
                raise BadAnswer("answer too long")
            if process.returncode is not None:
                return
            if time.monotonic() > deadline:
                raise Late


def _end(process: subprocess.Popen[bytes]) -> None:
    """With whatever it started."""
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
