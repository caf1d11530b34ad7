"""What `setup` does on a device whose memory is on a server."""

import math
import os
import re
import sys
from contextlib import closing

import typer

from erstwhile.cli.output import agrees, line
from erstwhile.clients.relay.client import Server
from erstwhile.clients.relay.outbox import Outbox
from erstwhile.model.errors import ErstwhileError, Refused, Unavailable
from erstwhile.model.replies import counted
from erstwhile.recall.projects.routes import IGNORE
from erstwhile.system import disk
from erstwhile.system.settings import Settings, load_settings
from erstwhile.system.settings.remote import TOKEN, RemoteServer, link_file, link_of

_SENDING_SECONDS = 20
_STEPS = "Your sessions' steps (commands, errors, file names, commits, plans and reports)"


def checked(settings: Settings, url: str | None) -> RemoteServer:
    """Ask the server what the token may do. Without `url`, the link that the home has is renewed."""
    if settings.database_url or settings.accounts_file.exists():
        raise Refused(f"{settings.home} is a server's home. Run `setup` without --url, or set another ERSTWHILE_HOME.")
    held = link_of(settings) if url is None else None
    if held:
        url = held.url
        token = held.token
    else:
        url = _origin(url or "")
        token = _token(url)
    with closing(Server(url, token)) as server:
        link = RemoteServer(url=url, token=token, **server.hello())
    if held:
        link = link.model_copy(update={"sends_steps": held.sends_steps})
    link.reach(settings)
    return link


def _origin(url: str) -> str:
    try:
        return load_settings(http={"url": url or " "}).http.url
    except Refused as error:
        raise Refused(f"--url is wrong: {str(error).rpartition('`http.url`: ')[2]}") from None


def _token(url: str) -> str:
    """Read the token from the environment, the prompt or standard input. Every process could read an argument."""
    token = os.environ.get("ERSTWHILE_TOKEN")
    if not token:
        if sys.stdin.isatty():
            token = typer.prompt(f"The device's token for {url}", hide_input=True, err=True)
        else:
            token = _line()
    token = token.strip("\ufeff \t\r\n").removeprefix("Bearer ")
    if not re.fullmatch(TOKEN, token):
        raise Refused(
            "Give the token at the prompt, on standard input or in ERSTWHILE_TOKEN. On the server, "
            "`erstwhile tokens create NAME --user USER --device` makes one."
        )
    return token


def _line() -> str:
    try:
        return sys.stdin.readline(5_000)
    except UnicodeDecodeError:
        return ""


def describe(settings: Settings, link: RemoteServer) -> None:
    """Print what linking this device to the server would mean."""
    from erstwhile.store.storage import storage_of

    reach = link.reach(settings)
    spaces = ", ".join(f"{name} ({mode})" for name, mode in reach.items())
    line(f"The memory is on {link.url}. This device acts as {link.actor}, in {spaces}.")
    default = next(iter(reach))
    if link.spaces[default] != "direct":
        line(
            (f"The token is {link.spaces[default]} in {default}, so no conversation or import is kept there.", "yellow")
        )
    for name in sorted({route.space for route in settings.routes} - {IGNORE, *link.spaces}):
        line((f"A route names the space {name}, which the token lacks: what goes there is not sent.", "yellow"))
    local = storage_of(settings).names()
    if local:
        line(
            f"This home's own spaces ({', '.join(local)}) stay as they are, but are no longer used. To move one, run "
            "`erstwhile export FILE --space NAME` here, and `erstwhile import FILE --space NEW` on the server."
        )
    outbox = Outbox(settings)
    held = len(outbox.waiting()) + len(outbox.refused())
    if held:
        line(f"Send {counted(held, 'capture')} from {outbox.folder} there", indent=2)


def is_new(settings: Settings, link: RemoteServer) -> bool:
    """Tell whether the link differs from the one that the home has."""
    try:
        return link != link_of(settings)
    except ErstwhileError:
        return True


def ask_about_steps(settings: Settings, link: RemoteServer, *, yes: bool) -> RemoteServer:
    """Ask whether sessions' steps may leave this device, and return the link with the answer, which is saved.

    Nobody is asked without a terminal. `yes` answers for the owner, unless they have said no before.
    """
    if link.sends_steps or not settings.steps:
        return link
    if yes and link.sends_steps is None:
        line(f"{_STEPS} are sent to {link.url} too. `steps = false` in config.toml stops that.", stderr=True)
        is_allowed = True
    elif not yes and sys.stdin.isatty():
        is_allowed = agrees(f"{_STEPS} can be remembered too, without secrets. Send them to {link.url}?")
    else:
        line(f"{_STEPS} stay on this device until you allow them in `erstwhile setup`.", stderr=True)
        return link
    link = link.model_copy(update={"sends_steps": is_allowed})
    _save(settings, link)
    return link


def _save(settings: Settings, link: RemoteServer) -> None:
    try:
        disk.replace_file(link_file(settings), link.model_dump_json().encode())
    except OSError as error:
        raise Unavailable(f"Can't write {link_file(settings)}: {error.strerror}.") from error


def keep(settings: Settings, link: RemoteServer) -> None:
    """Save the link, and send the server all that waits in the outbox."""
    _save(settings, link)
    try:
        Outbox(settings).offer_again()
    except OSError as error:
        raise Unavailable(f"Can't write {error.filename or link_file(settings)}: {error.strerror}.") from error
    _send(settings, link, math.inf)


def forget(settings: Settings) -> None:
    """Remove the link, after a last try at sending what waits in the outbox."""
    try:
        link = link_of(settings)
    except ErstwhileError:
        link = None
    if link:
        _send(settings, link, _SENDING_SECONDS)
    try:
        link_file(settings).unlink()
    except OSError as error:
        raise Unavailable(f"Can't remove {link_file(settings)}: {error.strerror}.") from error
    line("Your memory stays on the server, where the token works until `erstwhile tokens revoke` ends it.")
    outbox = Outbox(settings)
    held = len(outbox.waiting()) + len(outbox.refused())
    if held:
        line((f"Not sent: {counted(held, 'capture')} in {outbox.folder}, kept for the next `setup --url`.", "yellow"))
    line("`erstwhile setup` gives this machine a memory of its own.")


def _send(settings: Settings, link: RemoteServer, seconds: float) -> None:
    try:
        problems = Outbox(settings).send(link, seconds=seconds, patience=min(seconds, 120))
    except ErstwhileError as error:
        problems = [str(error)]
    for problem in dict.fromkeys(problems):
        line((f"Some captured turns were not sent. {problem}", "yellow"), stderr=True)
