"""A memory that is on a server: the requests to it, and its tools for the MCP relay and the command line.

Each failure says whether anything may have been written.
"""

import time
from collections.abc import Collection, Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

import httpx2

from erstwhile.app.api import MemoryAPI
from erstwhile.app.tools import EVERY_TOOL, TOOLS
from erstwhile.clients.relay.checking import CodeChecks, RefusedForNow
from erstwhile.clients.relay.messages import VERSION, VERSION_HEADER, CodeReport, Hello, Message, ToolCall
from erstwhile.model.errors import NotFound, Refused, Unavailable
from erstwhile.model.records import Mode
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import Arguments, check_size, parse, validate_request
from erstwhile.model.secrets import scrub_value
from erstwhile.model.time.zones import ZONE_HEADER, zone_name
from erstwhile.recall.caller_code import PATIENCE_SECONDS, SEARCH_PATIENCE_SECONDS, CallerCode
from erstwhile.recall.projects import other_name
from erstwhile.recall.projects.routes import IGNORE, Workplace, require_granted, route_of_write
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer

_CONNECT_SECONDS = 3.0
# Below what proxies allow: a connection that closes under a request leaves it unknown whether that was done.
_IDLE_SECONDS = 2.0
# Together within the minute that clients wait.
_ANSWER_SECONDS = 50
_PATIENCE_SECONDS = 5
# The requests whose text someone chose to write, each with the name of its list, and that list's item.
_AUTHORED: dict[type[Arguments], tuple[str, type[Arguments]]] = {
    writes.Remember: ("memories", writes.NewMemory),
    writes.Revise: ("revisions", writes.Revision),
    writes.Resolve: ("verdicts", writes.Verdict),
}
_NOTHING = "Nothing was written."
_MEND_CERTIFICATE = "Mend its certificate, or have this system trust the authority that signed it."
_MAYBE = "If this was a write, it may have been kept: check before you repeat it."


class Unreachable(Unavailable):
    """The network or the server is down, slow or busy. It passes by itself."""


class Failed(Unavailable):
    """The server met an error of its own in this very request."""


class Server:
    """The connection to a server's /relay routes."""

    def __init__(self, url: str, token: str) -> None:
        self.url = url
        is_plain = urlsplit(url).scheme == "http"
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {token}", VERSION_HEADER: VERSION, "Content-Type": "application/json"},
            follow_redirects=False,
            # Plain HTTP is for loopback alone, where a proxy from the environment would see the token.
            trust_env=not is_plain,
            limits=httpx2.Limits(keepalive_expiry=_IDLE_SECONDS),
        )

    @classmethod
    def of(cls, link: RemoteServer) -> "Server":
        return cls(link.url, link.token)

    def close(self) -> None:
        self._client.close()

    def hello(self) -> Reply:
        """Return the token's `actor` and `spaces`, and the server's `max_bytes`."""
        return self.ask("hello", Hello(), seconds=15, patience=15)

    def ask(self, route: str, message: Message | bytes, *, seconds: float, patience: float = 0) -> Reply:
        """Send a message, and return the answer if it comes within `seconds`.

        `patience` is how long to go on waiting out the limit on requests.
        """
        body = message if isinstance(message, bytes) else message.model_dump_json().encode()
        deadline = time.monotonic() + patience
        while (response := self._post(route, body, seconds)).status_code == 429:
            after = response.headers.get("retry-after", "")
            wait = max(int(after), 1) if after.isdecimal() else 5
            if time.monotonic() + wait > deadline:
                raise Unreachable(f"{self.url} takes no more requests just now. {_NOTHING} Try again in {wait} s.")
            time.sleep(wait)
        return self._reply(response)

    def _post(self, route: str, body: bytes, seconds: float) -> httpx2.Response:
        timeout = httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
        headers = {ZONE_HEADER: zone_name()}
        try:
            return self._client.post(f"{self.url}/relay/{route}", content=body, headers=headers, timeout=timeout)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            cause = headline(str(error), 160) or "no answer"
            mend = _MEND_CERTIFICATE if "CERTIFICATE_VERIFY_FAILED" in cause else "Try again when it is back."
            raise Unreachable(f"Can't reach {self.url} ({cause}). {_NOTHING} {mend}") from None
        except httpx2.HTTPError as error:
            raise Unreachable(f"No answer came from {self.url} ({type(error).__name__}). {_MAYBE}") from None

    def _reply(self, response: httpx2.Response) -> Reply:
        """Return the body of a good response, or raise the error that it stands for."""
        status = response.status_code
        version = response.headers.get(VERSION_HEADER)
        body = _object_in(response)
        if version is None or body is None:
            raise self._foreign_error(status, body or {})
        if version != VERSION:
            older = "the server" if version.zfill(9) < VERSION.zfill(9) else "this machine"
            raise Unavailable(f"Erstwhile on {older} is too old for the other. {_NOTHING} Upgrade it on {older}.")
        if status == 200:
            return body
        if status == 400 and "consulted" in body:
            raise RefusedForNow(str(body.get("error_description")), body["consulted"])
        kind = {400: Refused, 404: NotFound, 500: Failed}.get(status, Unavailable)
        raise kind(str(body.get("error_description")))

    def _foreign_error(self, status: int, body: Reply) -> Exception:
        """Return the error for an answer from before the relay's routes: the server's check of tokens, or a proxy."""
        if status == 401:
            mend = "Get a new one with `erstwhile tokens create` there, and run `erstwhile setup --url` again."
            return Unavailable(f"{self.url} refuses the token: it is unknown, expired or revoked. {_NOTHING} {mend}")
        if status == 413:
            mend = "Raise `http.max_request_mb` there, and the limit of any proxy."
            return Refused(f"That is more than {self.url} takes in one request. {_NOTHING} {mend}")
        if 300 <= status < 400:
            mend = "Give the final address, and let /relay pass any sign-in of a proxy."
            return Unavailable(f"{self.url} redirects elsewhere, and the token goes only where you said. {mend}")
        cause = f"{self.url} answered HTTP {status}. {headline(str(body.get('error_description', '')), 300)}".strip()
        if status >= 500:
            return Unreachable(cause if "error_description" in body else f"{cause} {_MAYBE}")
        return Unavailable(f"{cause} Check that it is the address of `erstwhile serve --http`.")


def _object_in(response: httpx2.Response) -> dict[str, Any] | None:
    try:
        body = response.json()
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


class RelayedMemory(MemoryAPI):
    """A memory on a server. Calls are routed and scrubbed on this device before they leave it."""

    def __init__(
        self,
        settings: Settings,
        link: RemoteServer,
        spaces: Mapping[str, Mode],
        channel: Literal["mcp", "cli"],
        project: str | None = None,
    ) -> None:
        self._settings = settings
        self._server = Server.of(link)
        self._link = link
        self._spaces = dict(spaces)
        self._channel = channel
        self._checks = CodeChecks(link.max_bytes)
        self.workplace = Workplace.here(project)

    def close(self) -> None:
        self._server.close()

    def status(self, **arguments: Any) -> Reply:
        return {"server": self._server.url} | super().status(**arguments)

    def call(self, tool: str, arguments: Mapping[str, Any], *, offered: Collection[str] = TOOLS) -> Reply:
        """Pass a call on to the server. What is not offered is the server's to refuse, and to audit."""
        check_size(arguments)
        route = self._route(tool, arguments)
        if tool == "ingest" and arguments.get("path"):
            return self._ingest_files(validate_request(writes.Ingest, arguments), route)
        return self._send(tool, _without_secrets(tool, arguments), route)

    def _route(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """Return the call's route. Where that doesn't lead to the server, not even a query may leave this device."""
        write = EVERY_TOOL[tool].routed_request if tool in EVERY_TOOL else None
        route = self.workplace.route(self._settings)
        if write:
            route = route_of_write(self._settings, route, write, arguments)
        if route == IGNORE:
            raise Refused("The owner's routes, in config.toml, keep this folder from the server. Nothing was sent.")
        if route and route not in self._link.spaces:
            raise Refused(
                f"The owner's routes send this to the space {route}, which this device's token lacks. "
                "Nothing was sent. The owner can grant it, and run `erstwhile setup --url` again."
            )
        if write:
            require_granted(route, self._spaces)
        return route

    def _send(self, tool: str, arguments: Mapping[str, Any], route: str) -> Reply:
        """Send one call, with the routed space as its default."""
        spaces = {route: self._spaces[route]} | self._spaces if route in self._spaces else self._spaces
        project = self.workplace.project(self._settings)
        caller = {"spaces": spaces, "channel": self._channel, "project": project}
        remote = other_name(self._settings, project)
        call = parse(ToolCall, {"tool": tool, "arguments": arguments, **caller, **without_empty(remote=remote)})

        def ask(report: CodeReport | None) -> Reply:
            message = call.model_copy(update={"code": report})
            return self._server.ask("call", message, seconds=_ANSWER_SECONDS, patience=_PATIENCE_SECONDS)

        code = self._code(tool, project)
        if tool in EVERY_TOOL and EVERY_TOOL[tool].writes:
            has_state = not self.workplace.names_another_project(self._settings)
            reply = self._checks.write(code, arguments, ask, has_state=has_state)
        else:
            reply = self._checks.read(code, ask)
        if route and tool in EVERY_TOOL and EVERY_TOOL[tool].names_route:
            return {"space": route} | reply
        return reply

    def _code(self, tool: str, project: str) -> CallerCode | None:
        """Return this device's checkout for one call, with the patience that a local memory has."""
        if self.workplace.names_another_project(self._settings):
            return None
        patience = None
        if self._channel == "mcp":
            patience = SEARCH_PATIENCE_SECONDS if tool == "search" else PATIENCE_SECONDS
        return CallerCode.in_folder(self._settings, self.workplace.folder, project, patience=patience)

    def _ingest_files(self, request: writes.Ingest, route: str) -> Reply:
        """Ingest a path. It is this machine's, so it is read here, within this home's `ingest_folders`."""
        from erstwhile.files.importer.agent_paths import PASSAGES_SHOWN, requests_for

        found = requests_for(self._settings, request)
        replies = []
        for file_request in found.requests:
            arguments, _ = scrub_value(file_request.model_dump(exclude_defaults=True))
            replies.append(self._send("ingest", arguments, arguments.get("space") or route))
        left_out = found.left_out().as_reply()
        if len(replies) == 1:
            passages = replies[0].get("passages", [])
            unlisted = len(passages[PASSAGES_SHOWN:])
            shown = without_empty(passages=passages[:PASSAGES_SHOWN], more_passages=unlisted or None)
            return replies[0] | shown | left_out
        for reply, title in zip(replies, found.titles(), strict=True):
            reply.pop("passages", None)
            reply["title"] = title
        return {"sources": replies} | left_out


def _without_secrets(tool: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """Do here what the server would, so that neither a credential nor private text leaves the device."""
    model = EVERY_TOOL[tool].arguments if tool in EVERY_TOOL else None
    if model is None or model not in _AUTHORED:
        scrubbed: Mapping[str, Any] = scrub_value(dict(arguments))[0]
        return scrubbed
    from erstwhile.writing.commit import plan_each, refuse_secrets

    name, item_model = _AUTHORED[model]
    request = validate_request(model, arguments)
    others = request.model_dump(exclude_unset=True, exclude={name})
    refuse_secrets(others)
    items = plan_each(name, getattr(request, name), item_model, lambda item, _: item.model_dump(exclude_unset=True))
    return others | {name: items}
