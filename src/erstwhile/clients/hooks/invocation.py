"""One run of `erstwhile hook`: what it is asked, and what it answers. A hook's own process needs little else."""

from collections.abc import Mapping
from typing import NamedTuple

# Each hook, with its limit in seconds. A first capture of a long transcript is one change, and needs the time.
LIMITS = {"session-start": 5, "prompt": 5, "stop": 25, "pre-compact": 25, "session-end": 25}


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
