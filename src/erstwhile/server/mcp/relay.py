"""The server of a home whose memory is elsewhere. Only calls need the network, so the handshake works offline."""

import math
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from mcp.server.lowlevel import Server

from erstwhile.app.tools import offered
from erstwhile.recall.caller_code import start_indexing
from erstwhile.server.mcp.roots import Roots
from erstwhile.server.mcp.server import build_server
from erstwhile.system.background import Task
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer

if TYPE_CHECKING:
    from erstwhile.clients.relay.client import RelayedMemory

_PATIENCE_SECONDS = 120


def relay(settings: Settings, link: RemoteServer, project: str | None) -> Server[Any]:
    """Return an MCP server that passes each call on to `link`, and start sending what waits in the outbox."""
    spaces = link.reach(settings)
    roots = Roots(project)

    @cache
    def opened() -> "RelayedMemory":
        from erstwhile.clients.relay.client import RelayedMemory

        return RelayedMemory(settings, link, spaces, "mcp", project)

    def memory_for(_: object) -> "RelayedMemory":
        memory = opened()
        memory.workplace = roots.workplace
        return memory

    server = build_server(
        memory_for, lambda _: offered(spaces.values(), settings.tools), toolset=settings.tools, before_call=roots.ask
    )
    start_indexing(settings, roots.workplace)
    if any((settings.home / "outbox").glob("*.json")):
        Task("outbox", partial(_send_outbox, settings, link))
    return server


def _send_outbox(settings: Settings, link: RemoteServer) -> None:
    from erstwhile.clients.relay.outbox import Outbox

    Outbox(settings).send(link, seconds=math.inf, patience=_PATIENCE_SECONDS)
