"""Each client's registration, tried by starting what it names.

Starts a server as a client would, and asks who it is.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple, TextIO

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp_types import Implementation

from erstwhile import __version__
from erstwhile.clients.doctor.results import Result, failure, ok, quoted, warning
from erstwhile.clients.setup import Registration, hooks_installed, registrations
from erstwhile.clients.setup.known import CLAUDE_CODE, SERVER
from erstwhile.clients.setup.launch import FOLDER
from erstwhile.model.errors import Unavailable
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub
from erstwhile.system.settings import Settings

PATIENCE_SECONDS = 30.0


class Greeting(NamedTuple):
    name: str
    version: str
    tools: int


def shake_hands(command: Sequence[str], env: Mapping[str, str]) -> Greeting:
    """Raises `Unavailable`. The SDK ends the process, and its children, however this turns out."""
    server = StdioServerParameters(command=command[0], args=list(command[1:]), env={**os.environ, **env})
    with TemporaryFile("w+", encoding="utf-8", errors="replace") as said:
        try:
            return anyio.run(_greet, server, said)
        except TimeoutError:
            raise Unavailable(f"it gave no answer in {PATIENCE_SECONDS:g} seconds.") from None
        except OSError as error:
            raise Unavailable(f"{command[0]} can't be started ({error.strerror}).") from error
        except Exception as error:  # the SDK's come in nested groups, of any kind
            said.seek(0)
            last = "".join(said.read(1 << 20).strip().splitlines()[-1:])
            words = f" It said: {headline(scrub(last).text, 400)}" if last else ""
            raise Unavailable(f"it did not complete the MCP handshake.{words}") from error


async def _greet(server: StdioServerParameters, said: TextIO) -> Greeting:
    doctor = Implementation(name="erstwhile-doctor", version=__version__)
    with anyio.fail_after(PATIENCE_SECONDS):
        async with Client(stdio_client(server, errlog=said), client_info=doctor, mode="legacy") as client:
            tools, about = (await client.list_tools()).tools, client.server_info
    return Greeting(about.name if about else "", about.version if about else "", len(tools))


_KEPT_FLAGS = ("--space", "--mode", "--vault")

# What each command answered in its environment, so that one that several clients share is started once.
Answers = dict[str, Greeting | Unavailable]


def check_clients(settings: Settings) -> Iterator[Result]:
    answers: Answers = {}
    if not (found := registrations()):
        yield ok("client", "None of the clients that `erstwhile setup` knows is installed.")
    for one in found:
        yield _check_registration(settings, one, answers)
        if one.client == CLAUDE_CODE and (one.command or one.plugin):
            yield _check_hooks(one)


def _check_registration(settings: Settings, one: Registration, answers: Answers) -> Result:
    setup = _setup(one)
    again = f"Run {setup}."
    if one.problem:
        return failure("client", f"{one.client}: {one.problem}", "Mend that file, then run `erstwhile setup`.")
    if not one.command:
        if one.plugin:
            return ok("client", f"{one.client} has the plugin, whose server was not started here.")
        return warning("client", f"{one.client} is installed, but Erstwhile is not registered with it.", again)
    # Only the client can fill in its folder, and the server starts without one.
    env = {name: value for name, value in one.env.items() if name != FOLDER}
    answer = _ask([one.command, *one.args], env, answers)
    if isinstance(answer, Unavailable):
        summary = f"{one.client} can't reach the server that {one.file} names: {answer}"
        return failure("client", summary, f"Mend any failure above, then run {setup}.")
    if answer.name != SERVER:
        return failure("client", f"In {one.file}, the entry {SERVER} starts some other server.", again)
    if answer.version != __version__:
        return warning("client", f"{one.client} starts version {answer.version}, and this is {__version__}.", again)
    if (home := Path(one.env.get("ERSTWHILE_HOME") or settings.home)).resolve() != settings.home.resolve():
        mend = f"Set ERSTWHILE_HOME to check that one, or run {setup} to give the client this one."
        return warning("client", f"{one.client} uses another home, {home}.", mend)
    if one.lacks_folder:
        return warning("client", f"{one.client} doesn't tell the server which project it works in.", again)
    return ok("client", f"{one.client} starts version {answer.version}, which offers {answer.tools} tools.")


def _setup(one: Registration) -> str:
    """With the registration's own flags, or the mend would turn an inbox into direct writes."""
    flags = (f" {flag} {quoted(value)}" for flag, value in pairwise(one.args) if flag in _KEPT_FLAGS)
    return f"`erstwhile setup{''.join(flags)}`"


def _ask(command: list[str], env: dict[str, str], answers: Answers) -> Greeting | Unavailable:
    if (key := repr((command, sorted(env.items())))) not in answers:
        try:
            answers[key] = shake_hands(command, env)
        except Unavailable as error:
            answers[key] = error
    return answers[key]


def _check_hooks(one: Registration) -> Result:
    if hooks_installed():
        return ok("hooks", f"{CLAUDE_CODE} has the hooks that brief it and keep its conversations.")
    summary = f"{CLAUDE_CODE} lacks some of the hooks that brief it and keep its conversations."
    return warning("hooks", summary, f"Run {_setup(one)}.")
