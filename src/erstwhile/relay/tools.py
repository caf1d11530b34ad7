"""The tools of a memory that is on a server, for the MCP relay and the command line."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from erstwhile.link import Link
from erstwhile.methods import TOOL_NAMES, ToolMethods
from erstwhile.model import writes
from erstwhile.model.changes import Mode
from erstwhile.model.intake import admit, check_size, parse
from erstwhile.model.replies import Reply
from erstwhile.model.secrets import scrub_value
from erstwhile.projects import local_project
from erstwhile.relay.calling import Server
from erstwhile.relay.messages import ToolCall
from erstwhile.settings import Settings

_SECONDS, _PATIENCE = 50, 5  # together within the minute that clients wait


class RelayedMemory(ToolMethods):
    def __init__(
        self,
        settings: Settings,
        link: Link,
        spaces: Mapping[str, Mode],
        channel: Literal["mcp", "cli"],
        project: str | None = None,
    ) -> None:
        self._settings, self._server = settings, Server.of(link)
        self._caller = {"spaces": spaces, "channel": channel, "project": local_project(settings, project)}

    def close(self) -> None:
        self._server.close()

    def status(self, **arguments: Any) -> Reply:
        return {"server": self._server.url} | super().status(**arguments)

    def _call(self, tool: str, arguments: Mapping[str, Any], *, offered: Collection[str] = TOOL_NAMES) -> Reply:
        """What is not offered is the server's to refuse, and to audit."""
        check_size(arguments)
        if tool == "ingest" and arguments.get("path"):
            return self._ingest_files(admit(writes.Ingest, arguments))
        call = parse(ToolCall, {"tool": tool, "arguments": arguments, **self._caller})
        return self._server.ask("call", call, seconds=_SECONDS, patience=_PATIENCE)

    def _ingest_files(self, request: writes.Ingest) -> Reply:
        """The path is this machine's, so it is read here, within this home's `ingest_folders`."""
        from erstwhile.importing.allowed import requests_for

        found = requests_for(self._settings, request)
        sent = (scrub_value(one.model_dump(exclude_defaults=True))[0] for one in found.requests)
        return found.reply([self._call("ingest", one) for one in sent])
