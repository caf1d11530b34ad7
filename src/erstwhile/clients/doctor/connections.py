"""Checks each client's registration, by starting the server that it names as the client would."""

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
from erstwhile.clients.doctor import arrival
from erstwhile.clients.doctor.results import Result, failure, ok, quoted, warning
from erstwhile.clients.setup import HookState, Registration, hook_states, registrations
from erstwhile.clients.setup.known import SERVER
from erstwhile.clients.setup.launch import FOLDER
from erstwhile.model.errors import Unavailable
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub
from erstwhile.system.settings import Settings

PATIENCE_SECONDS = 30.0

_KEPT_FLAGS = ("--space", "--mode", "--vault")


class Greeting(NamedTuple):
    """What a server says of itself."""

    name: str
    version: str
    tools: int


# What each command answered in its environment, so that one that several clients share is started once.
Answers = dict[str, Greeting | Unavailable]


def shake_hands(command: Sequence[str], env: Mapping[str, str]) -> Greeting:
    """Start a server and ask who it is, or raise `Unavailable`.

    The SDK ends the process, and its children, however this turns out.
    """
    server = StdioServerParameters(command=command[0], args=list(command[1:]), env={**os.environ, **env})
    with TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr:
        try:
            return anyio.run(_greet, server, stderr)
        except TimeoutError:
            raise Unavailable(f"it gave no answer in {PATIENCE_SECONDS:g} seconds.") from None
        except OSError as error:
            raise Unavailable(f"{command[0]} can't be started ({error.strerror}).") from error
        except Exception as error:  # the SDK's come in nested groups, of any kind
            stderr.seek(0)
            lines = stderr.read(1 << 20).strip().splitlines()
            words = f" It said: {headline(scrub(lines[-1]).text, 400)}" if lines else ""
            raise Unavailable(f"it did not complete the MCP handshake.{words}") from error


async def _greet(server: StdioServerParameters, stderr: TextIO) -> Greeting:
    doctor = Implementation(name="erstwhile-doctor", version=__version__)
    with anyio.fail_after(PATIENCE_SECONDS):
        async with Client(stdio_client(server, errlog=stderr), client_info=doctor, mode="legacy") as client:
            listing = await client.list_tools()
            about = client.server_info
    if not about:
        return Greeting("", "", len(listing.tools))
    return Greeting(about.name, about.version, len(listing.tools))


def check_clients(settings: Settings) -> Iterator[Result]:
    """Check the registration of each installed client, and its hooks."""
    answers: Answers = {}
    found = registrations()
    if not found:
        yield ok("client", "None of the clients that `erstwhile setup` knows is installed.")
    hooks = {state.client: state for state in hook_states()}
    for registration in found:
        result = _check_registration(settings, registration, answers)
        yield result
        if result.status == "ok" and registration.client in hooks:  # otherwise the same `setup` mends both
            yield _check_hooks(settings, registration, hooks[registration.client])
    yield from arrival.check_without_hooks(settings)


def _check_registration(settings: Settings, registration: Registration, answers: Answers) -> Result:
    client = registration.client
    setup = _setup(registration)
    again = f"Run {setup}."
    if registration.problem:
        return failure("client", f"{client}: {registration.problem}", "Mend that file, then run `erstwhile setup`.")
    if not registration.command:
        if registration.plugin:
            return ok("client", f"{client} has the plugin, whose server was not started here.")
        return warning("client", f"{client} is installed, but Erstwhile is not registered with it.", again)
    # Only the client can fill in its folder, and the server starts without one.
    env = {name: value for name, value in registration.env.items() if name != FOLDER}
    answer = _ask([registration.command, *registration.args], env, answers)
    if isinstance(answer, Unavailable):
        summary = f"{client} can't reach the server that {registration.file} names: {answer}"
        return failure("client", summary, f"Mend any failure above, then run {setup}.")
    if answer.name != SERVER:
        return failure("client", f"In {registration.file}, the entry {SERVER} starts some other server.", again)
    if answer.version != __version__:
        return warning("client", f"{client} starts version {answer.version}, and this is {__version__}.", again)
    home = Path(registration.env.get("ERSTWHILE_HOME") or settings.home)
    if home.resolve() != settings.home.resolve():
        mend = f"Set ERSTWHILE_HOME to check that one, or run {setup} to give the client this one."
        return warning("client", f"{client} uses another home, {home}.", mend)
    if registration.lacks_folder:
        return warning("client", f"{client} doesn't tell the server which project it works in.", again)
    return ok("client", f"{client} starts version {answer.version}, which offers {answer.tools} tools.")


def _setup(registration: Registration) -> str:
    """Return the `setup` command with the registration's own flags, lest it turn an inbox into direct writes."""
    flags = (f" {flag} {quoted(value)}" for flag, value in pairwise(registration.args) if flag in _KEPT_FLAGS)
    return f"`erstwhile setup{''.join(flags)}`"


def _ask(command: list[str], env: dict[str, str], answers: Answers) -> Greeting | Unavailable:
    key = repr((command, sorted(env.items())))
    if key not in answers:
        try:
            answers[key] = shake_hands(command, env)
        except Unavailable as error:
            answers[key] = error
    return answers[key]


def _check_hooks(settings: Settings, registration: Registration, hooks: HookState) -> Result:
    again = _setup(registration)
    if hooks.problem:
        return failure("hooks", f"{hooks.client}: {hooks.problem}", f"Mend that file, then run {again}.")
    if not hooks.installed:
        summary = f"{hooks.client} has no hooks, so no memory arrives unasked, and none captures its turns."
        return warning("hooks", summary, f"Run {again}.")
    if hooks.missing:
        return warning("hooks", f"{hooks.client} lacks the hooks {', '.join(hooks.missing)}.", f"Run {again}.")
    return arrival.check_hooks(settings, hooks.id, hooks.client)
