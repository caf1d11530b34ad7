"""Callers from elsewhere. Each reaches what its grant names, and nothing else of the machine that serves it."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from erstwhile.app.memory import LocalMemory
from erstwhile.app.runtime import Runtime
from erstwhile.app.session import Session
from erstwhile.app.tools import TOOLS
from erstwhile.model.errors import ErstwhileError, Unavailable
from erstwhile.model.records import Author, Grant
from erstwhile.model.replies import Reply
from erstwhile.recall.caller_code import CodeReader

_UNAVAILABLE = (
    "The server can't use its storage just now; its log has the cause. "
    "Try again shortly, and check whether a write was kept before you repeat it."
)

logger = logging.getLogger(__name__)


class RemoteSessions:
    """Makes sessions on one shared runtime. Such a session holds nothing of its own, so each request gets one."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.settings = runtime.settings

    def memory(self, grant: Grant, project: str | None) -> LocalMemory:
        """Return the memory of an agent that calls over MCP. Its errors name no path or host."""
        return _GuestMemory(self.session(grant, Author(grant.actor, "mcp", "agent"), project))

    def session(
        self, grant: Grant, author: Author, project: str | None, remote: str = "", checkout: CodeReader | None = None
    ) -> Session:
        """Return a session that reaches the grant's spaces, and none of this machine's folders."""
        spaces = ",".join(f"{name}:{mode}" for name, mode in grant.spaces.items())
        routes = tuple(route for route in self.settings.routes if route.project)  # the folders are not the caller's
        settings = self.settings.model_copy(
            update={"space": spaces, "actor": author.actor, "ingest_folders": (), "routes": routes}
        )
        return Session(settings, author, project=project, runtime=self._runtime, remote=remote, checkout=checkout)


def public_message(error: ErstwhileError) -> str:
    """Return what a caller from elsewhere is told of an error. `Unavailable` names a path or host, so it is logged."""
    if not isinstance(error, Unavailable):
        return str(error)
    logger.warning("A request can't be answered. %s", error)
    return _UNAVAILABLE


class _GuestMemory(LocalMemory):
    def call(self, tool: str, arguments: Mapping[str, Any], *, offered: Collection[str] = TOOLS) -> Reply:
        try:
            return super().call(tool, arguments, offered=offered)
        except Unavailable as error:
            raise Unavailable(public_message(error)) from None
