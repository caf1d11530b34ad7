"""The HTTP server: its routes and what each is behind, with accounts or on loopback without.

MCP goes over Streamable HTTP. Every request stands alone, so any server can answer it.
"""

import logging
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import cast
from urllib.parse import unquote

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route, Router
from starlette.types import ASGIApp

from erstwhile import __version__
from erstwhile.app.accounts.users import TOKEN_PREFIX, Accounts
from erstwhile.app.guests import RemoteSessions
from erstwhile.app.memory import LocalMemory
from erstwhile.app.runtime import Runtime
from erstwhile.app.tools import offered
from erstwhile.app.upkeep import backing_up_every_space
from erstwhile.model import limits
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.records import PROJECT_HEADER, Grant
from erstwhile.model.secrets import scrub
from erstwhile.server.dashboard.app import Dashboard, listen, run, server_for
from erstwhile.server.dashboard.middleware import Bounded, Guard
from erstwhile.server.dashboard.security import TokenGate
from erstwhile.server.http import relay as http_relay
from erstwhile.server.http.bearer import Bearer, Unchecked
from erstwhile.server.http.middleware import ByAddress, InCallersZone, Rates, Site, Turns, site_of
from erstwhile.server.http.sign_in import SignIn
from erstwhile.server.mcp.server import Context, build_server, client_name
from erstwhile.server.oauth.routes import OPEN_PATHS, OAuth
from erstwhile.store.engine import Database
from erstwhile.system import dashboard_address
from erstwhile.system.logs import start_log
from erstwhile.system.settings import Settings
from erstwhile.system.settings.sections import HttpSettings

_SIGN_IN_BYTES = 64 * 2**10
# A page polls for changes, and a whole office may share one address.
_PAGES_FOR_A_CALL = 5
_NO_USER = (
    "Nobody can sign in yet. Add a person with `erstwhile users add NAME`, "
    "or make a headless agent's token with `erstwhile tokens create NAME`. No restart is needed."
)

logger = logging.getLogger(__name__)


def transport(
    sessions: RemoteSessions, turns: Turns, *, max_bytes: int, project: str | None
) -> StreamableHTTPSessionManager:
    """Return the MCP endpoint. It checks neither Host nor Origin: the guard in front does, for every route."""

    def memory_for(context: Context) -> LocalMemory:
        grant = _grant(context)
        # Only without tokens is a client taken at its word.
        grant = replace(grant, actor=grant.actor or client_name(context) or "agent")
        return sessions.memory(grant, project_in(_request(context)) or project)

    toolset = sessions.settings.tools
    server = build_server(
        memory_for, lambda context: offered(_grant(context).spaces.values(), toolset), toolset=toolset, turn=turns.turn
    )
    return StreamableHTTPSessionManager(server, stateless=True, json_response=True, max_request_body_size=max_bytes)


def project_in(request: Request) -> str:
    """Return the project that a request's header names, or "" if it has none."""
    project = unquote(request.headers.get(PROJECT_HEADER, "")).strip()
    if len(project) > limits.NAME_CHARS or not project.isprintable():
        raise Refused(f"The header {PROJECT_HEADER} must be one line of at most {limits.NAME_CHARS:,} characters.")
    return scrub(project).text


def _request(context: Context) -> Request:
    return cast(Request, context.request)


def _grant(context: Context) -> Grant:
    return cast(Grant, _request(context).scope["grant"])


def with_accounts(runtime: Runtime, site: Site, accounts: Accounts) -> ASGIApp:
    """Return the app of a server at which agents need a token and people sign in."""
    http = runtime.settings.http
    sessions = RemoteSessions(runtime)
    turns = Turns()
    sign_in = SignIn(site, accounts, runtime.settings)
    oauth = OAuth(site, accounts, sign_in, offline=runtime.settings.offline)
    call_rates = Rates(http.requests_per_minute)

    def grant_for(token: str) -> Grant | None:
        return accounts.grant_for(token) if token.startswith(TOKEN_PREFIX) else oauth.grant_for(token)

    def behind_token(app: ASGIApp) -> ASGIApp:
        return Bearer(Bounded(InCallersZone(app), http.max_bytes), site, grant_for, call_rates)

    manager = transport(sessions, turns, max_bytes=http.max_bytes, project=None)
    relay = Mount("/relay", behind_token(Router(http_relay.routes(sessions, turns))))
    sign_in_routes = [*oauth.routes(), *sign_in.routes()]
    for route in sign_in_routes:
        route.app = Bounded(route.app, _SIGN_IN_BYTES)
    pages = _pages(http, lambda: accounts.database, [*sign_in_routes, *Dashboard(runtime, sign_in).routes()])
    app = _app(manager, behind_token(manager.handle_request), [relay, pages])
    return Guard(app, origins=site.origins, open_paths=OPEN_PATHS)


def without_accounts(runtime: Runtime, site: Site, gate: TokenGate, project: str | None) -> ASGIApp:
    """Return the app of a loopback server at which agents need no token. The dashboard keeps its own."""
    settings = runtime.settings
    http = settings.http
    manager = transport(RemoteSessions(runtime), Turns(), max_bytes=http.max_bytes, project=project)
    grant = Grant("", settings.actor, settings.grants)
    mcp = Unchecked(
        Bounded(InCallersZone(manager.handle_request), http.max_bytes), grant, Rates(http.requests_per_minute)
    )
    pages = _pages(http, lambda: runtime.space(next(iter(settings.grants))).database, Dashboard(runtime, gate).routes())
    return Guard(_app(manager, mcp, [pages]), origins=site.origins)


def _app(manager: StreamableHTTPSessionManager, mcp: ASGIApp, others: Iterable[BaseRoute]) -> Starlette:
    return Starlette(routes=[Route("/mcp", mcp), Route("/mcp/", mcp), *others], lifespan=lambda _: manager.run())


def _pages(http: HttpSettings, database: Callable[[], Database], routes: Iterable[BaseRoute]) -> Mount:
    """Return the routes that need no token, whose requests are counted by address."""

    def health(_: Request) -> Response:
        is_up = _is_reachable(database)
        return JSONResponse({"status": "ok" if is_up else "unavailable"}, 200 if is_up else 503)

    router = Router([Route("/health", health), *routes], redirect_slashes=False)
    return Mount("", ByAddress(router, Rates(http.requests_per_minute * _PAGES_FOR_A_CALL)))


def _is_reachable(database: Callable[[], Database]) -> bool:
    try:
        with database().reading() as connection:
            return bool(connection.run("SELECT 1"))
    except Unavailable:
        return False


@dataclass(frozen=True, slots=True)
class Prepared:
    """A server that is bound to its port and ready to run, with what to tell whoever started it."""

    server: uvicorn.Server
    listener: socket.socket
    site: Site
    greeting: str


def serve(settings: Settings, *, auth: bool, project: str | None, announce: Callable[[str], None]) -> None:
    """Serve over HTTP until the process is interrupted."""
    start_log(settings)
    with (
        prepared(settings, auth=auth, project=project) as ready,
        dashboard_address.published(settings, f"{ready.site.url}/"),
        backing_up_every_space(settings),
    ):
        logger.info("serving over HTTP at %s, version %s", ready.site.url, __version__)
        announce(ready.greeting)
        run(ready.server, ready.listener)
    logger.info("stopped")


@contextmanager
def prepared(settings: Settings, *, auth: bool = True, project: str | None = None) -> Iterator[Prepared]:
    """Yield the server that the settings describe, and close what it opened afterwards."""
    refuse_exposure(settings, auth=auth)
    settings = _with_trace_default(settings)
    http = settings.http
    with ExitStack() as held:
        listener = held.enter_context(listen(http.host, http.port))
        port = listener.getsockname()[1]
        site = site_of(http, port)
        runtime = held.enter_context(closing(Runtime(settings, background=True, dashboard=f"{site.url}/")))
        listening = f" (listening on {http.host}, port {port})" if http.url else ""
        lines = [f"Agents connect to {site.resource}{listening}"]
        if auth:
            accounts = held.enter_context(closing(Accounts(settings)))
            runtime.embeddings.model.be_discreet()
            routes = with_accounts(runtime, site, accounts)
            lines.append(f"The dashboard is at {site.url}/")
            if not accounts.has_users():
                lines.append(_NO_USER)
        else:
            gate = TokenGate(settings)
            routes = without_accounts(runtime, site, gate, project)
            lines += [
                f"The dashboard is at {site.url}/?token={gate.token}",
                f"No token is asked of agents: every program on this machine reaches {', '.join(settings.grants)}.",
            ]
        proxies = [str(network) for network in http.proxies] if auth else []
        server = server_for(routes, proxies=proxies)
        yield Prepared(server, listener, site, "\n".join(lines))


def refuse_exposure(settings: Settings, *, auth: bool) -> None:
    """Refuse to listen beyond loopback without tokens, or without a public address."""
    if not auth and not settings.http.is_loopback:
        raise Refused("--no-auth works on loopback only. Leave it out, or leave out the --host and --url of others.")
    if not settings.http.is_loopback and not settings.http.url:
        raise Refused(
            f"To listen on {settings.http.host}, give the address that people will use, such as --url "
            "https://memory.example.com. A proxy or a tunnel in front provides the TLS."
        )


def _with_trace_default(settings: Settings) -> Settings:
    """Return the settings with no text in traces if others can reach the server, unless the owner chose otherwise."""
    if settings.http.is_loopback or "text" in settings.traces.model_fields_set:
        return settings
    return settings.model_copy(update={"traces": settings.traces.model_copy(update={"text": False})})
