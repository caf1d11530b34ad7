"""The server of a home whose memory is elsewhere. Only calls need the network, so the handshake works offline."""

import logging
import math
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

from mcp.server.lowlevel import Server

from erstwhile.app.tools import offered
from erstwhile.model.errors import ErstwhileError
from erstwhile.server.mcp.roots import Roots
from erstwhile.server.mcp.server import build_server
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer

if TYPE_CHECKING:
    from erstwhile.clients.relay.client import RelayedMemory

_PATIENCE_SECONDS = 120

logger = logging.getLogger(__name__)


def relay(settings: Settings, link: RemoteServer, project: str | None) -> Server[Any]:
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

    server = build_server(memory_for, lambda _: offered(spaces.values()), before_call=roots.ask)
    if any((settings.home / "outbox").glob("*.json")):
        threading.Thread(target=_catch_up, args=(settings, link), name="outbox", daemon=True).start()
    return server


def _catch_up(settings: Settings, link: RemoteServer) -> None:
    from erstwhile.clients.relay.outbox import Outbox

    try:
        Outbox(settings).send(link, seconds=math.inf, patience=_PATIENCE_SECONDS)
    except (ErstwhileError, OSError) as error:
        logger.info("the outbox waits: %s", type(error).__name__)
