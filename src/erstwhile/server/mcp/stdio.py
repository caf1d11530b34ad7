"""Serves one client over standard input and output.

Reads requests, and answers those that can't be read. The SDK loses their ids, so a caller would wait for ever.
"""

import json
import logging
import os
import re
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
from pydantic_core import from_json

from erstwhile import __version__
from erstwhile.app.tools import offered
from erstwhile.model import limits
from erstwhile.model.records import Author
from erstwhile.model.requests.validation import TOO_MANY_VALUES, has_too_many_values
from erstwhile.server.mcp.roots import Roots
from erstwhile.server.mcp.server import Context, build_server, client_name
from erstwhile.system.logs import start_log
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer

if TYPE_CHECKING:
    from erstwhile.app.memory import Memory

# The closing quote is optional so that an unfinished string is scanned once, not again from each quote inside it.
_TOKENS = re.compile(
    r"""
    "id" \s*:\s* (?P<id> -?(?:0|[1-9]\d{0,19})(?=\s*[,}]) | "[^"\\\x00-\x1f]{0,200}" )
    | " (?: [^"\\]++ | \\. )*+ "?
    | (?P<opening> [\[{]+ )
    | (?P<closing> [\]}]+ )
    """,
    re.VERBOSE | re.ASCII,
)
_LAST_ID = re.compile(
    r'"id"\s*:\s*(-?(?:0|[1-9]\d{0,19})|"[^"\\\x00-\x1f]{0,200}")\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?}\s*$', re.ASCII
)

LINE_CHARS = 7 * limits.CALL_CHARS  # room for a whole call in which each character is escaped
_END_CHARS, _SKIPPED_AT_ONCE = 1_000, 2**20


def read(stream: TextIO) -> str | types.JSONRPCError:
    """The next line, or the reply to one that is too long or is not JSON. It is empty at the end."""
    line = stream.readline(LINE_CHARS + 1)
    if len(line) > LINE_CHARS and not line.endswith("\n"):
        start, end = line[:_END_CHARS], line[-_END_CHARS:]
        while not end.endswith("\n") and (line := stream.readline(_SKIPPED_AT_ONCE)):
            end = (end + line)[-_END_CHARS:]
        return _too_large(start, end, f"A request has at most {LINE_CHARS:,} characters. Split it into several.")
    if has_too_many_values(line):
        return _too_large(line[:_END_CHARS], line[-_END_CHARS:], TOO_MANY_VALUES)
    return refusal(line) or line


def _too_large(start: str, end: str, cause: str) -> types.JSONRPCError:
    """Return the refusal of a request that is not parsed, whose id stands near its start or its end."""
    last = _LAST_ID.search(end)
    return _error(json.loads(last[1]) if last else _request_id(start), cause)


def refusal(line: str) -> types.JSONRPCError | None:
    """The reply to a line that is not readable JSON, if it shows an id to reply to."""
    try:
        from_json(line, cache_strings=False)
    except ValueError as error:
        if (id := _request_id(line)) is not None:
            mend = f"Send valid JSON, nested at most {limits.NESTING} levels."
            return _error(id, f"The request can't be read ({error}). {mend}")
    return None


def _error(id: str | int | None, message: str) -> types.JSONRPCError:
    return types.JSONRPCError(jsonrpc="2.0", id=id, error=types.ErrorData(code=types.PARSE_ERROR, message=message))


def _request_id(line: str) -> str | int | None:
    depth = 0
    for token in _TOKENS.finditer(line):
        if token["id"] and depth == 1:
            id: str | int = json.loads(token["id"])
            return id
        depth += len(token["opening"] or "") - len(token["closing"] or "")
    return None


_NEXT_REPLY_SECONDS = 20

logger = logging.getLogger(__name__)


def serve(settings: Settings, project: str | None) -> None:
    opened: dict[str, Memory] = {}
    opening = threading.Lock()
    roots = Roots(project)

    def memory_for(context: Context) -> "Memory":
        from erstwhile.app.memory import Memory
        from erstwhile.app.session import Session

        actor = settings.actor or client_name(context) or "agent"
        with opening:
            if actor not in opened:
                session = Session(settings, Author(actor, "mcp", "agent"), project=project, background=True)
                opened[actor] = Memory.from_session(session)
            opened[actor].session.workplace = roots.workplace
            return opened[actor]

    server = build_server(memory_for, lambda _: offered(settings.grants.values()), before_call=roots.ask)
    try:
        _serve(settings, server, settings.space)
    finally:
        for memory in opened.values():
            memory.close()


def relay(settings: Settings, link: RemoteServer, project: str | None) -> None:
    from erstwhile.server.mcp import relay as mcp_relay

    _serve(settings, mcp_relay.relay(settings, link, project), link.url)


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
    """Keeps the client's pipes to ourselves for good, and sends whatever else is printed to standard error.

    The SDK would hand them back when it stops, just in time for Python to flush stray output into the protocol.
    """
    stdin = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    # By lines, so that a reply leaves as it is written, and not once another thread has woken to flush it.
    stdout = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8", newline="\n")
    with Path(os.devnull).open("r+b") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(2 if sys.stderr else nothing.fileno(), 1)
    return stdin, stdout


async def _readable(stdin: TextIO, replies: ObjectSendStream[SessionMessage]) -> AsyncIterator[str]:
    while line := await anyio.to_thread.run_sync(read, stdin):
        if isinstance(line, str):
            yield line
        else:
            await replies.send(SessionMessage(line))


async def _answered(unanswered: set[str | int | None]) -> None:
    """However long the queue is, for as long as it moves."""
    while left := len(unanswered):
        with anyio.move_on_after(_NEXT_REPLY_SECONDS) as patience:
            while len(unanswered) == left:
                await anyio.sleep(0.01)
        if patience.cancelled_caught:
            return


async def _run(server: Server[Any], stdin: TextIO, stdout: TextIO) -> None:
    """The SDK drops calls in flight when the input ends. Relaying both ways holds the end back until they're done."""
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: set[str | int | None] = set()
    # The SDK only iterates over its input.
    source = cast("anyio.AsyncFile[str]", _readable(stdin, replies))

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
                await _answered(unanswered)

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
