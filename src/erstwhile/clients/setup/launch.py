"""The commands by which a client starts the server and the hooks."""

import base64
import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from erstwhile.model.replies import without_empty

# A desktop client sees none of the shell's variables, and would look for the model in another cache.
CARRIED = ("ERSTWHILE_HOME", "ERSTWHILE_OFFLINE", "HF_HOME", "HF_HUB_CACHE")
FOLDER = "ERSTWHILE_FOLDER"  # tells the server where its client works
# -P keeps the client's working directory, which is someone's repository, off the import path.
_MODULE = ("-P", "-m", "erstwhile")
_HOOK = re.compile(r"erstwhile.*\shook\s+(session-start|prompt|stop|pre-compact|session-end)\b")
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

    def hook(self, event: str, platform: str) -> str:
        """Return the hook as one shell command: a hook has no `env`, and only Claude Code reads `args`."""
        variables = {**self.env, **{f"ERSTWHILE_{name.upper()}": value for name, value in self.flags.items()}}
        arguments = [*_MODULE, "hook", event]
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


def is_our_hook(hook: Any) -> bool:
    """Tell whether a hook runs Erstwhile, even if it was written by hand or by another installation."""
    if not isinstance(hook, dict):
        return False
    args = hook.get("args", [])
    if not isinstance(args, list):
        return False
    command = " ".join(str(word) for word in [hook.get("command"), *args])
    return bool(_HOOK.search(command))
