"""One run of `erstwhile hook`: what it is asked, and what it answers. A hook's own process needs little else."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

# Each hook, with its limit in seconds. A first capture of a long transcript is one change, and needs the time.
LIMITS = {
    "session-start": 5,
    "prompt": 5,
    "stop": 25,
    "pre-compact": 25,
    "session-end": 25,
    "file": 5,
    "failure": 5,
    "subagent-start": 5,
}


class Invocation(NamedTuple):
    """All that decides a hook's answer. A server may work it out, so nothing is read from the process instead."""

    name: str
    given: Mapping[str, object]  # the client's JSON input
    variables: Mapping[str, str]  # the hook's environment
    space: str | None = None
    client: str = ""  # as the command line names it


class Answer(NamedTuple):
    """What a hook prints."""

    output: str = ""
    problem: str = ""  # for standard error


def home_of(variables: Mapping[str, str]) -> Path:
    """Return the home as `load_settings` finds it, which takes too long to import."""
    named = variables.get("ERSTWHILE_HOME")
    if named:
        return Path(os.path.expanduser(named)).absolute()  # noqa: PTH111 - Path's raises for an unknown user
    from platformdirs import user_data_path

    return user_data_path("erstwhile", appauthor=False)
