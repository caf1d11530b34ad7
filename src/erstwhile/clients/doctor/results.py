"""What a check comes to."""

import os
import shlex
import subprocess
from typing import Literal, NamedTuple


class Result(NamedTuple):
    """The result of one check. A failure keeps something from working now; a warning may cost something later."""

    status: Literal["ok", "warning", "failure"]
    check: str
    summary: str
    mend: str = ""


def ok(check: str, summary: str) -> Result:
    return Result("ok", check, summary)


def warning(check: str, summary: str, mend: str) -> Result:
    return Result("warning", check, summary, mend)


def failure(check: str, summary: str, mend: str) -> Result:
    return Result("failure", check, summary, mend)


def quoted(argument: object) -> str:
    """Return an argument as it is typed in this system's shell."""
    return subprocess.list2cmdline([str(argument)]) if os.name == "nt" else shlex.quote(str(argument))
