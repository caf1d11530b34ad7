"""Serves one client over standard input and output."""

import logging
import threading
from typing import TYPE_CHECKING, Any

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from erstwhile import __version__
from erstwhile.logs import start_log
from erstwhile.mcp.server import Context, build_server, client_name
from erstwhile.model.changes import Author
from erstwhile.settings import Settings

if TYPE_CHECKING:
    from erstwhile.memory import Memory

_LAST_REPLIES_SECONDS = 20

logger = logging.getLogger(__name__)


def serve(settings: Settings, project: str | None) -> None:
    opened: dict[str, Memory] = {}
    opening = threading.Lock()

    def memory_for(context: Context) -> "Memory":
        from erstwhile.memory import Memory
        from erstwhile.session import Session

        actor = settings.actor or client_name(context) or "agent"
        with opening:
            if actor not in opened:
                session = Session(settings, Author(actor, "mcp", "agent"), project=project, background=True)
                opened[actor] = Memory._over(session)
            return opened[actor]

    start_log(settings)
    logger.info("serving %s over stdio, version %s", settings.space, __version__)
    try:
        anyio.run(_run, build_server(memory_for))
    finally:
        for memory in opened.values():
            memory.close()
        logger.info("stopped")


async def _run(server: Server[Any]) -> None:
    """The SDK drops calls in flight when the input ends. Relaying both ways holds the end back until they're done."""
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: set[str | int | None] = set()

    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:

        async def relay_requests() -> None:
            async with to_server:
                async for item in incoming:
                    match getattr(item, "message", None):
                        case types.JSONRPCRequest(id=id):
                            unanswered.add(id)
                        case types.JSONRPCNotification(
                            method="notifications/cancelled", params={"requestId": str(id) | int(id)}
                        ):
                            unanswered.discard(id)
                    await to_server.send(item)
                with anyio.move_on_after(_LAST_REPLIES_SECONDS):
                    while unanswered:
                        await anyio.sleep(0.01)

        async def relay_replies() -> None:
            async with outgoing, from_server:
                async for item in from_server:
                    await outgoing.send(item)
                    if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                        unanswered.discard(item.message.id)

        tasks.start_soon(relay_requests)
        tasks.start_soon(relay_replies)
        async with replies:
            await server.run(requests, replies, server.create_initialization_options())
