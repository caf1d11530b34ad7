"""The commands by which a client starts the server and the hooks."""

import base64
import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from erstwhile.clients.hooks.agents import HOOKS
from erstwhile.model.replies import without_empty

# A desktop client sees none of the shell's variables, and would look for the model in another cache,
# and count days in another zone.
CARRIED = ("ERSTWHILE_HOME", "ERSTWHILE_OFFLINE", "ERSTWHILE_TIMEZONE", "TZ", "HF_HOME", "HF_HUB_CACHE")
FOLDER = "ERSTWHILE_FOLDER"  # tells the server where its client works
# -P keeps the client's working directory, which is someone's repository, off the import path.
_MODULE = ("-P", "-m", "erstwhile")
_HOOK = re.compile(rf"erstwhile.*\shook\s+({'|'.join(HOOKS)})(?![\w-])")
_NEEDS_QUOTES = re.compile(r"[^\w/:.-]")


@dataclass(frozen=True, slots=True)
class Launch:
    """The interpreter, variables and flags with which a client starts Erstwhile."""

    python: str
    env: Mapping[str, str] = field(default_factory=dict)
    flags: Mapping[str, str] = field(default_factory=dict)  # of `serve`, without their dashes

    @property
    def args(self) -> list[str]:
        args = [*_MODULE, "serve"]
        for name, value in self.flags.items():
            args += [f"--{name}", value]
        return args

    def server(self) -> dict[str, Any]:
        """Return the server's entry for a client's configuration."""
        return without_empty(command=self.python, args=self.args, env=dict(self.env))

    @property
    def hook_args(self) -> list[str]:
        return [*_MODULE, "hook"]

    @property
    def hook_variables(self) -> dict[str, str]:
        return {**self.env, **{f"ERSTWHILE_{name.upper()}": value for name, value in self.flags.items()}}

    def hook(self, event: str, platform: str, client: str = "") -> str:
        """Return the hook as one shell command: a hook has no `env`, and only Claude Code reads `args`."""
        variables = self.hook_variables
        arguments = [*self.hook_args, event]
        if client:
            arguments += ["--client", client]
        if platform != "win32":
            assigned = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
            return " ".join([*assigned, shlex.join([self.python, *arguments])])
        if variables:
            encoded = base64.urlsafe_b64encode(json.dumps(variables).encode()).decode()
            arguments += ["--environment", encoded.rstrip("=")]
        return " ".join([_for_any_windows_shell(self.python), *arguments])


def _for_any_windows_shell(program: str) -> str:
    """Spell a path for Git Bash, cmd and PowerShell alike. The last takes a quote at the start for a mere string."""
    names = program.replace("\\", "/").split("/")
    return "/".join(f'"{name}"' if _NEEDS_QUOTES.search(name) else name for name in names)


def hook_run_by(handler: Any) -> str:
    """Return which of Erstwhile's hooks an entry runs, if any, even one written by hand or by another installation."""
    if not isinstance(handler, dict):
        return ""
    args = handler.get("args", [])
    if not isinstance(args, list):
        return ""
    found = _HOOK.search(" ".join(str(word) for word in [handler.get("command"), *args]))
    return found[1] if found else ""
