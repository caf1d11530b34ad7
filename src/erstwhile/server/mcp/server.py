"""Answers MCP requests from a memory, which is opened only once the handshake is over."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from erstwhile import __version__
from erstwhile.app.api import MemoryAPI
from erstwhile.app.tools import EVERY_TOOL, MCP_TOOLS
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.records import Toolset
from erstwhile.model.replies import Reply, compact, headline
from erstwhile.model.requests.reads import ReadHits
from erstwhile.server.mcp import prompts, resources, server_memory
from erstwhile.server.mcp.tools import INSTRUCTIONS, describe
from erstwhile.system.logs import without_message

Context = ServerRequestContext[Any]

logger = logging.getLogger(__name__)


def build_server(
    memory_for: Callable[[Context], MemoryAPI],
    tools_for: Callable[[Context], list[str]],
    *,
    toolset: Toolset = "erstwhile",
    turn: Callable[[], AbstractAsyncContextManager[None]] | None = None,
    before_call: Callable[[Context], Awaitable[None]] | None = None,
) -> Server[Any]:
    """Return an MCP server that answers each request from `memory_for` it, with the tools in `tools_for` it.

    Each call waits for a `turn`, and then for `before_call`.
    """
    # By default one at a time, so that calls sent together, without waiting, apply in the order sent.
    alone = anyio.Lock()
    turn = turn or (lambda: alone)
    is_own = toolset == "erstwhile"
    described = describe if is_own else server_memory.describe
    result, failure = (_result, _failure) if is_own else (server_memory.result, server_memory.failure)
    read = resources.read if is_own else server_memory.read

    async def list_tools(context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[described(name) for name in tools_for(context)])

    async def call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
        def run() -> Reply:
            arguments = _concise_by_default(call.name, call.arguments or {})
            return memory_for(context).call(call.name, arguments, offered=tools_for(context))

        async with turn():
            if before_call:
                await before_call(context)
            return await anyio.to_thread.run_sync(_answer, run, call.name, result, failure)

    async def list_prompts(context: Context, _: types.PaginatedRequestParams | None) -> types.ListPromptsResult:
        return prompts.listed()

    async def get_prompt(context: Context, asked: types.GetPromptRequestParams) -> types.GetPromptResult:
        return prompts.get(asked.name, asked.arguments or {})

    async def list_resources(context: Context, _: types.PaginatedRequestParams | None) -> types.ListResourcesResult:
        return resources.listed() if is_own else server_memory.listed()

    async def list_templates(
        context: Context, _: types.PaginatedRequestParams | None
    ) -> types.ListResourceTemplatesResult:
        return resources.templates() if is_own else types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(context: Context, asked: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        async with turn():
            if before_call:
                await before_call(context)
            return await anyio.to_thread.run_sync(read, lambda: memory_for(context), asked.uri)

    return Server(
        "erstwhile",
        version=__version__,
        title="Erstwhile",
        instructions=INSTRUCTIONS if is_own else server_memory.INSTRUCTIONS,
        # No argument is mirrored in a header. Unless told, the SDK lists every tool on each call to find that out.
        get_tool_input_schema=lambda _: None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts if is_own else None,  # the prompts name the twelve tools
        on_get_prompt=get_prompt if is_own else None,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )


def client_name(context: Context) -> str:
    """Return the name that the client gave in its handshake, or ""."""
    client = context.session.client_params
    return headline(client.client_info.name, 100) if client else ""


def _concise_by_default(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Ask for concise hits, unless the caller chose a `detail` or the tool takes none."""
    tool = MCP_TOOLS.get(name)
    if tool and issubclass(tool.arguments, ReadHits) and not arguments.get("detail"):
        return arguments | {"detail": "concise"}
    return arguments


def _answer(
    call: Callable[[], Reply],
    asked: str,
    as_result: Callable[[Reply], types.CallToolResult],
    as_failure: Callable[[str], types.CallToolResult],
) -> types.CallToolResult:
    """Run a call, and return its reply or its failure as a tool's result."""
    started = time.perf_counter()
    name = asked if asked in EVERY_TOOL else "unknown"  # anything else is the caller's text, which no log may hold
    try:
        result = as_result(call())
    except ErstwhileError as error:
        logger.info("%s: %s", name, type(error).__name__)
        return as_failure(str(error))
    except Exception as error:  # noqa: BLE001 - every request gets a reply
        logger.error("%s failed: %s", name, without_message(error))
        return as_failure(
            f"Erstwhile failed with {type(error).__name__}. Search to see whether a write was kept before you repeat "
            "it, and tell the user: `erstwhile doctor` looks for damage, and logs/server.log in the home has details."
        )
    logger.debug("%s: %.1f ms", name, (time.perf_counter() - started) * 1000)
    return result


def _result(reply: Reply, *, failed: bool = False) -> types.CallToolResult:
    """Return a reply both as text and as structured content, as MCP and ChatGPT's connectors ask.

    Clients differ in which they read: Claude Code gives its model only the structured one. So both must be whole.
    """
    text = types.TextContent(type="text", text=compact(reply))
    return types.CallToolResult(content=[text], structured_content=reply, is_error=failed)


def _failure(message: str) -> types.CallToolResult:
    return _result({"error": message}, failed=True)
