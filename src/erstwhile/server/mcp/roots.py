"""Asks a client for its workspace folders, where the server was started in none, as VS Code starts it."""

from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
import mcp_types as types
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from erstwhile.recall.projects import is_no_folder
from erstwhile.recall.projects.routes import Workplace
from erstwhile.server.mcp.server import Context

_PATIENCE_SECONDS = 5


class Roots:
    """Holds the workplace of a server's one client."""

    def __init__(self, project: str | None) -> None:
        self.workplace = Workplace.here(project)
        self._should_ask = is_no_folder(self.workplace.folder)

    async def ask(self, context: Context) -> None:
        """Ask for the client's folders before each call: the person may open another. One that fails is asked once."""
        capabilities = context.session.client_capabilities
        if not (self._should_ask and capabilities and capabilities.roots and context.session.can_send_request):
            return
        self._should_ask = False
        with anyio.move_on_after(_PATIENCE_SECONDS), suppress(MCPError, ValidationError):
            listed = await context.session.send_request(types.ListRootsRequest(), types.ListRootsResult)
            addresses = [urlsplit(str(root.uri)) for root in listed.roots]
            folders = tuple(url2pathname(address.path) for address in addresses if address.scheme == "file")
            self.workplace = Workplace(folders, self.workplace.named)
            self._should_ask = True
