"""The tools of a memory that is on a server, for the MCP relay and the command line."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from erstwhile.link import Link
from erstwhile.methods import TOOL_NAMES, ToolMethods
from erstwhile.model import writes
from erstwhile.model.changes import Mode
from erstwhile.model.errors import Refused
from erstwhile.model.intake import Arguments, admit, check_size, parse
from erstwhile.model.replies import Reply, filled
from erstwhile.model.secrets import scrub_value
from erstwhile.projects import other_name
from erstwhile.relay.calling import Server
from erstwhile.relay.messages import ToolCall
from erstwhile.routes import IGNORE, Workplace, require_granted, route_of_call
from erstwhile.settings import Settings

_SECONDS, _PATIENCE = 50, 5  # together within the minute that clients wait
# The tools whose text someone chose to write, each with its request, the name of its list, and that list's item.
_AUTHORED: dict[str, tuple[type[writes.Write], str, type[Arguments]]] = {
    "remember": (writes.Remember, "memories", writes.NewMemory),
    "revise": (writes.Revise, "revisions", writes.Revision),
    "resolve": (writes.Resolve, "verdicts", writes.Verdict),
}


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
        self._link, self._spaces, self._channel = link, dict(spaces), channel
        self.workplace = Workplace.here(project)

    def close(self) -> None:
        self._server.close()

    def status(self, **arguments: Any) -> Reply:
        return {"server": self._server.url} | super().status(**arguments)

    def _call(self, tool: str, arguments: Mapping[str, Any], *, offered: Collection[str] = TOOL_NAMES) -> Reply:
        """What is not offered is the server's to refuse, and to audit."""
        check_size(arguments)
        route = self._route(tool, arguments)
        if tool == "ingest" and arguments.get("path"):
            return self._ingest_files(admit(writes.Ingest, arguments), route)
        return self._send(tool, _without_secrets(tool, arguments), route)

    def _route(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """Return the call's route. Where that doesn't lead to the server, not even a query may leave this device."""
        route = route_of_call(self._settings, self.workplace.route(self._settings), tool, arguments)
        if route == IGNORE:
            raise Refused("The owner's routes, in config.toml, keep this folder from the server. Nothing was sent.")
        if route and route not in self._link.spaces:
            raise Refused(
                f"The owner's routes send this to the space {route}, which this device's token lacks. "
                "Nothing was sent. The owner can grant it, and run `erstwhile setup --url` again."
            )
        require_granted(route, self._spaces, tool)
        return route

    def _send(self, tool: str, arguments: Mapping[str, Any], route: str) -> Reply:
        spaces = {route: self._spaces[route]} | self._spaces if route in self._spaces else self._spaces
        project = self.workplace.project(self._settings)
        caller = {"spaces": spaces, "channel": self._channel, "project": project}
        remote = other_name(self._settings, project)
        call = parse(ToolCall, {"tool": tool, "arguments": arguments, **caller, **filled(remote=remote)})
        reply = self._server.ask("call", call, seconds=_SECONDS, patience=_PATIENCE)
        return {"space": route} | reply if route and tool in ("remember", "ingest", "revise") else reply

    def _ingest_files(self, request: writes.Ingest, route: str) -> Reply:
        """The path is this machine's, so it is read here, within this home's `ingest_folders`."""
        from erstwhile.importing.allowed import requests_for

        found = requests_for(self._settings, request)
        sent = (scrub_value(one.model_dump(exclude_defaults=True))[0] for one in found.requests)
        return found.reply([self._send("ingest", one, one.get("space") or route) for one in sent])


def _without_secrets(tool: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """Do here what the server would, so that neither a credential nor private text leaves the device."""
    if tool not in _AUTHORED:
        scrubbed: Mapping[str, Any] = scrub_value(dict(arguments))[0]
        return scrubbed
    from erstwhile.writing.commit import each, refuse_secrets

    model, name, item_model = _AUTHORED[tool]
    request = admit(model, arguments)
    others = request.model_dump(exclude_unset=True, exclude={name})
    refuse_secrets(others)
    items = each(name, getattr(request, name), item_model, lambda item, _: item.model_dump(exclude_unset=True))
    return others | {name: items}
