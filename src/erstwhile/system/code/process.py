"""Runs git so that it only reads: no hook, filter or configured program starts, and nothing is fetched or written."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from erstwhile.model.errors import Unavailable

_TIMEOUT_SECONDS = 60
# These say where git and the user's own ignore rules are. Any other could point git at another repository.
_KEPT_VARIABLES = ("GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "",  # stops a partial clone's fetch where git is too old for the next one
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_SETTINGS = (
    "core.fsmonitor=",  # older versions would run "false" as a program
    f"core.hooksPath={os.devnull}",
    "core.deltaBaseCacheLimit=16m",
    "log.showSignature=false",
    "submodule.recurse=false",
)


class CannotTell(Unavailable):
    """The repository doesn't hold the answer, as at the edge of a shallow clone, or git can't read it."""


class Git:
    """The git program, bound to one working tree. Only commands that read are given to it."""

    def __init__(self, root: Path) -> None:
        program = shutil.which("git")
        # One that a relative folder on the PATH finds may be a file of the repository.
        if not program or not Path(program).is_absolute():
            raise CannotTell("Git isn't installed.")
        self.root = root
        self._command = [program, "--no-pager", *_as_options(_SETTINGS)]
        inherited = {
            name: value for name, value in os.environ.items() if name in _KEPT_VARIABLES or not name.startswith("GIT_")
        }
        here = {"GIT_WORK_TREE": str(root), "GIT_CEILING_DIRECTORIES": str(root.parent)}
        self._environment = inherited | _VARIABLES | here

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                [*self._command, *arguments],
                cwd=self.root,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        except (OSError, ValueError) as error:
            raise CannotTell("Git can't be started.") from error

    def run(self, *arguments: str, may_find_nothing: bool = False) -> bytes:
        """Return a command's output. With `may_find_nothing`, exit status 1 is no failure."""
        with self.start(*arguments) as process:
            try:
                output, _ = process.communicate(timeout=_TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired as error:
                process.kill()
                raise CannotTell("Git took too long.") from error
        if process.returncode == 0 or (may_find_nothing and process.returncode == 1):
            return output
        raise CannotTell("Git can't read the repository.")

    def without_filters(self) -> list[str]:
        """Return options that turn off every filter, which git runs when it compares a file that was just written."""
        keys = self.run("config", "-z", "--name-only", "--get-regexp", r"^filter\.", may_find_nothing=True)
        filters = {key.rpartition(".")[0] for key in split_paths(keys)}
        if any("=" in name for name in filters):
            raise CannotTell("A filter can't be turned off.")
        turned_off = ("clean=", "smudge=", "process=", "required=false")
        return _as_options([f"{name}.{setting}" for name in filters for setting in turned_off])


def split_paths(output: bytes) -> list[str]:
    """Return the fields of a command's `-z` output."""
    return os.fsdecode(output).split("\0")[:-1]


def _as_options(settings: Sequence[str]) -> list[str]:
    return [part for setting in settings for part in ("-c", setting)]
