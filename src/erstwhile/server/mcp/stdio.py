"""Serves one client over standard input and output."""

import logging
import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

import anyio
import mcp_types as types
from anyio.abc import ObjectSendStream
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from erstwhile import __version__
from erstwhile.app.tools import offered
from erstwhile.clients.hooks.channel import count_servers
from erstwhile.clients.hooks.serving import answering_hooks
from erstwhile.model.records import Author
from erstwhile.recall.caller_code import start_indexing
from erstwhile.server.mcp.lines import read_line
from erstwhile.server.mcp.roots import Roots
from erstwhile.server.mcp.server import Context, build_server, client_name
from erstwhile.system.logs import start_log
from erstwhile.system.pretrained.loader import share_freed_memory
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer

if TYPE_CHECKING:
    from erstwhile.app.memory import LocalMemory
    from erstwhile.app.runtime import Runtime

_NEXT_REPLY_SECONDS = 20

logger = logging.getLogger(__name__)


def serve(settings: Settings, project: str | None) -> None:
    """Serve this home's memory until the client goes. The store is opened at the first call."""
    share_freed_memory()
    opened: dict[str, LocalMemory] = {}
    opening = threading.RLock()
    roots = Roots(project)
    runtimes: list[Runtime] = []

    def runtime() -> "Runtime":
        """Return the runtime that hooks share with the first caller."""
        from erstwhile.app.runtime import Runtime

        with opening:
            if not runtimes:
                runtimes.append(Runtime(settings, background=True))
                runtimes[0].embeddings.share_models(lambda: count_servers(settings.home) > 1)
            return runtimes[0]

    def memory_for(context: Context) -> "LocalMemory":
        from erstwhile.app.memory import LocalMemory
        from erstwhile.app.session import Session

        actor = settings.actor or client_name(context) or "agent"
        with opening:
            if actor not in opened:
                author = Author(actor, "mcp", "agent")
                session = Session(settings, author, project=project, own_runtime=None if opened else runtime())
                opened[actor] = LocalMemory(session)
            opened[actor].session.workplace = roots.workplace
            return opened[actor]

    server = build_server(
        memory_for,
        lambda _: offered(settings.grants.values(), settings.tools),
        toolset=settings.tools,
        before_call=roots.ask,
    )
    start_indexing(settings, roots.workplace)
    try:
        with answering_hooks(settings, roots.workplace.folder, runtime):
            _serve(settings, server, settings.space)
    finally:
        for memory in opened.values():
            memory.close()
        if runtimes and not opened:
            runtimes[0].close()


def relay(settings: Settings, link: RemoteServer, project: str | None) -> None:
    """Serve the memory that is on another machine until the client goes."""
    from erstwhile.server.mcp import relay as mcp_relay

    server = mcp_relay.relay(settings, link, project)
    with answering_hooks(settings, Roots(project).workplace.folder, None):
        _serve(settings, server, link.url)


def _serve(settings: Settings, server: Server[Any], what: str) -> None:
    start_log(settings)
    logger.info("serving %s over stdio, version %s", what, __version__)
    stdin, stdout = _claim_streams()
    try:
        anyio.run(_run, server, stdin, stdout)
    except* (ConnectionError, anyio.BrokenResourceError):
        logger.info("the client has gone")
    finally:
        with suppress(OSError):
            stdout.close()
        logger.info("stopped")


def _claim_streams() -> tuple[TextIO, TextIO]:
    """Keep the client's pipes to ourselves for good, and send whatever else is printed to standard error.

    The SDK would hand them back when it stops, just in time for Python to flush stray output into the protocol.
    """
    stdin = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    # By lines, so that a reply leaves as it is written, and not once another thread has woken to flush it.
    stdout = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8", newline="\n")
    with Path(os.devnull).open("r+b") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(2 if sys.stderr else nothing.fileno(), 1)
    return stdin, stdout


async def _readable_lines(stdin: TextIO, replies: ObjectSendStream[SessionMessage]) -> AsyncIterator[str]:
    """Yield the lines that the SDK can read, and answer the others."""
    while line := await anyio.to_thread.run_sync(read_line, stdin):
        if isinstance(line, str):
            yield line
        else:
            await replies.send(SessionMessage(line))


async def _wait_for_answers(unanswered: set[str | int | None]) -> None:
    """Wait until every request is answered, however long the queue is, for as long as it moves."""
    while left := len(unanswered):
        with anyio.move_on_after(_NEXT_REPLY_SECONDS) as patience:
            while len(unanswered) == left:
                await anyio.sleep(0.01)
        if patience.cancelled_caught:
            return


async def _run(server: Server[Any], stdin: TextIO, stdout: TextIO) -> None:
    """Run the server on the streams.

    The SDK drops calls in flight when the input ends. Relaying both ways holds the end back until they're done.
    """
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: set[str | int | None] = set()
    # The SDK only iterates over its input.
    source = cast("anyio.AsyncFile[str]", _readable_lines(stdin, replies))

    async with (
        stdio_server(source, anyio.wrap_file(stdout)) as (incoming, outgoing),
        anyio.create_task_group() as tasks,
    ):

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
                await _wait_for_answers(unanswered)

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
