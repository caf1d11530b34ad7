"""The demo's git repository, in which a function and its file are renamed."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_MODULE = '''"""Reads the times in a log."""

from datetime import UTC, datetime


def {name}(text):
    """Return an ISO 8601 time in UTC."""
    moment = datetime.fromisoformat(text.strip())
    return moment.astimezone(UTC)
'''


@dataclass(frozen=True, slots=True)
class Repository:
    """A repository of one module. None of the user's git settings, hooks or variables apply to it."""

    root: Path

    @classmethod
    def create(cls, root: Path) -> Self | None:
        """Commit `parse_timestamp` in `parser.py`, or return None where git is absent or doesn't work."""
        repository = cls(root)
        with suppress(OSError, subprocess.CalledProcessError):
            root.mkdir()
            repository._git("init", "--template=", "--initial-branch=main")
            repository._commit("parser.py", "parse_timestamp", "Parse timestamps")
            return repository
        return None

    def rename(self) -> None:
        """Commit the function as `read_time`, in `times.py`."""
        (self.root / "parser.py").unlink()
        self._commit("times.py", "read_time", "Rename the parser")

    def _commit(self, file: str, function: str, message: str) -> None:
        (self.root / file).write_text(_MODULE.format(name=function), encoding="utf-8")
        self._git("add", "--all", "--force")
        self._git("-c", "user.name=Demo", "-c", "user.email=demo@example.com", "commit", "--message", message)

    def _git(self, *arguments: str) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["git", *arguments], cwd=self.root, env=environment, check=True, capture_output=True)
