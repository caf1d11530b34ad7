"""A home whose memory is on a server: the connection, the token and the outbox."""

from collections.abc import Iterator
from contextlib import closing

from erstwhile.clients.doctor.results import Result, failure, ok, warning
from erstwhile.clients.relay.client import Server
from erstwhile.clients.relay.outbox import Outbox
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.replies import counted
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import link_of


def check_device(settings: Settings) -> Iterator[Result]:
    yield _check_server(settings)
    yield from _check_outbox(Outbox(settings))


def _check_server(settings: Settings) -> Result:
    try:
        link = link_of(settings)
        assert link is not None
        link.reach(settings)
        with closing(Server.of(link)) as server:
            now = server.hello()
    except ErstwhileError as error:
        return failure("server", str(error), "Until that is mended there is no recall, and turns wait in the outbox.")
    if link != link.model_copy(update=now):
        return warning("server", "The token's rights or the server's limits have changed.", "Run `erstwhile setup`.")
    spaces = ", ".join(f"{name} ({mode})" for name, mode in link.spaces.items())
    return ok("server", f"{link.url} knows this device as {link.actor}, in {spaces}.")


def _check_outbox(outbox: Outbox) -> Iterator[Result]:
    refused = outbox.refused()
    if refused:
        summary = f"Set aside: {counted(len(refused), 'capture')}. {outbox.reason(refused[-1])}"
        mend = f"Mend that and run `erstwhile setup`, which sends them again. Or delete {outbox.refused_folder}."
        yield warning("outbox", summary, mend)
    waiting = outbox.waiting()
    if waiting:
        mend = "The next hook, client or import sends them, once the server can be reached."
        yield warning("outbox", f"Not sent yet: {counted(len(waiting), 'capture')} in {outbox.folder}.", mend)
    if not (refused or waiting):
        yield ok("outbox", "Nothing waits to be sent.")
