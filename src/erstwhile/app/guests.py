"""Callers from elsewhere. Each reaches what its grant names, and nothing else of the machine that serves it."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from erstwhile.app.memory import Memory
from erstwhile.app.runtime import Runtime
from erstwhile.app.session import Session
from erstwhile.app.tools import TOOLS
from erstwhile.model.errors import ErstwhileError, Unavailable
from erstwhile.model.records import Author, Grant
from erstwhile.model.replies import Reply

_UNAVAILABLE = (
    "The server can't use its storage just now; its log has the cause. "
    "Try again shortly, and check whether a write was kept before you repeat it."
)

logger = logging.getLogger(__name__)


class _GuestsMemory(Memory):
    def call(self, tool: str, arguments: Mapping[str, Any], *, offered: Collection[str] = TOOLS) -> Reply:
        try:
            return super().call(tool, arguments, offered=offered)
        except Unavailable as error:
            raise Unavailable(public_message(error)) from None


class RemoteSessions:
    """A guest's session holds nothing of its own, so each request makes one."""

    def __init__(self, host: Runtime) -> None:
        self._host, self.settings = host, host.settings

    def memory(self, grant: Grant, project: str | None) -> Memory:
        return _GuestsMemory.from_session(self.session(grant, Author(grant.actor, "mcp", "agent"), project))

    def session(self, grant: Grant, author: Author, project: str | None, remote: str = "") -> Session:
        spaces = ",".join(f"{name}:{mode}" for name, mode in grant.spaces.items())
        routes = tuple(route for route in self.settings.routes if route.project)  # the folders are not the guest's
        reach = {"space": spaces, "actor": author.actor, "ingest_folders": (), "routes": routes}
        return Session(
            self.settings.model_copy(update=reach), author, project=project, runtime=self._host, remote=remote
        )


def public_message(error: ErstwhileError) -> str:
    """What is unavailable is named by its path or its host, so that goes to the log alone."""
    if not isinstance(error, Unavailable):
        return str(error)
    logger.warning("A request can't be answered. %s", error)
    return _UNAVAILABLE
