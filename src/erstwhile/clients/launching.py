"""The commands by which a client starts the server and the hooks."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from erstwhile.model.replies import filled

# A desktop client sees none of the shell's variables, and would look for the model in another cache.
CARRIED = ("ERSTWHILE_HOME", "ERSTWHILE_OFFLINE", "HF_HOME", "HF_HUB_CACHE")
# -P keeps the client's working directory, which is someone's repository, off the import path.
_MODULE = ("-P", "-m", "erstwhile")
_HOOK = re.compile(r"erstwhile.*\shook\s+(session-start|prompt|stop|pre-compact)\b")


@dataclass(frozen=True, slots=True)
class Launch:
    python: str
    env: Mapping[str, str] = field(default_factory=dict)
    flags: Mapping[str, str] = field(default_factory=dict)  # of `serve`, without their dashes

    @property
    def args(self) -> list[str]:
        return [*_MODULE, "serve", *(word for name, value in self.flags.items() for word in (f"--{name}", value))]

    def server(self) -> dict[str, Any]:
        return filled(command=self.python, args=self.args, env=dict(self.env))

    def hook(self, event: str, platform: str) -> dict[str, Any]:
        """A hook has no `env`. Windows has no one shell to quote for, so there Python sets the variables itself."""
        variables = {**self.env, **{f"ERSTWHILE_{name.upper()}": value for name, value in self.flags.items()}}
        if platform != "win32":
            assigned = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
            return {"command": " ".join([*assigned, shlex.join([self.python, *_MODULE, "hook", event])])}
        start = (
            f"import os, runpy; os.environ.update({variables!a}); runpy.run_module('erstwhile', run_name='__main__')"
        )
        return {"command": self.python, "args": [*(("-P", "-c", start) if variables else _MODULE), "hook", event]}


def is_our_hook(hook: Any) -> bool:
    """Also one that was written by hand, or by another installation."""
    if not isinstance(hook, dict) or not isinstance(args := hook.get("args", []), list):
        return False
    return bool(_HOOK.search(" ".join(map(str, [hook.get("command"), *args]))))
