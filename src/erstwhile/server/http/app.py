"""The server's routes, and what each is behind.

MCP over Streamable HTTP. Every request stands alone, so any server can answer it.

Runs the server: with accounts, or on loopback without.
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
from erstwhile.app.memory import Memory
from erstwhile.app.runtime import Runtime
from erstwhile.app.tools import offered
from erstwhile.app.upkeep import backing_up_every_space
from erstwhile.model import limits
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.records import PROJECT_HEADER, Grant
from erstwhile.model.secrets import scrub
from erstwhile.server.dashboard.app import Dashboard, listen, run, server_for
from erstwhile.server.dashboard.security import Bounded, Guard, TokenGate
from erstwhile.server.http import relay as http_relay
from erstwhile.server.http.bearer import Bearer, Unchecked
from erstwhile.server.http.middleware import ByAddress, Rates, Site, Turns, site_of
from erstwhile.server.http.sign_in import SignIn
from erstwhile.server.mcp.server import Context, build_server, client_name
from erstwhile.server.oauth.routes import OPEN_PATHS, OAuth
from erstwhile.store.engine import Database
from erstwhile.system import dashboard_address
from erstwhile.system.logs import start_log
from erstwhile.system.settings import Settings
from erstwhile.system.settings.sections import HttpSettings


def transport(
    guests: RemoteSessions, turns: Turns, *, max_bytes: int, project: str | None
) -> StreamableHTTPSessionManager:
    """The guard in front checks Host and Origin, for every route and on every interface."""

    def memory_for(context: Context) -> Memory:
        grant = _grant(context)
        # Only without tokens is a client taken at its word.
        grant = replace(grant, actor=grant.actor or client_name(context) or "agent")
        return guests.memory(grant, project_in(_request(context)) or project)

    server = build_server(memory_for, lambda context: offered(_grant(context).spaces.values()), turn=turns.turn)
    return StreamableHTTPSessionManager(server, stateless=True, json_response=True, max_request_body_size=max_bytes)


def project_in(request: Request) -> str:
    project = unquote(request.headers.get(PROJECT_HEADER, "")).strip()
    if len(project) > limits.NAME_CHARS or not project.isprintable():
        raise Refused(f"The header {PROJECT_HEADER} must be one line of at most {limits.NAME_CHARS:,} characters.")
    return scrub(project).text


def _request(context: Context) -> Request:
    return cast(Request, context.request)


def _grant(context: Context) -> Grant:
    return cast(Grant, _request(context).scope["grant"])


_SIGN_IN_BYTES = 64 * 2**10
# A page polls for changes, and a whole office may share one address.
_PAGES_FOR_A_CALL = 5


def with_accounts(host: Runtime, site: Site, accounts: Accounts) -> ASGIApp:
    http, guests, turns = host.settings.http, RemoteSessions(host), Turns()
    sign_in = SignIn(site, accounts, host.settings)
    oauth, calls = OAuth(site, accounts, sign_in), Rates(http.requests_per_minute)

    def grant_for(token: str) -> Grant | None:
        return accounts.grant_for(token) if token.startswith(TOKEN_PREFIX) else oauth.grant_for(token)

    def admitting(app: ASGIApp) -> ASGIApp:
        return Bearer(Bounded(app, http.max_bytes), site, grant_for, calls)

    manager = transport(guests, turns, max_bytes=http.max_bytes, project=None)
    relay = Mount("/relay", admitting(Router(http_relay.routes(guests, turns))))
    doors = [*oauth.routes(), *sign_in.routes()]
    for door in doors:
        door.app = Bounded(door.app, _SIGN_IN_BYTES)
    pages = _pages(http, lambda: accounts.database, [*doors, *Dashboard(host, sign_in).routes()])
    app = _app(manager, admitting(manager.handle_request), [relay, pages])
    return Guard(app, origins=site.origins, open_paths=OPEN_PATHS)


def without_accounts(host: Runtime, site: Site, gate: TokenGate, project: str | None) -> ASGIApp:
    """Agents need no token, so the dashboard keeps its own."""
    settings, http = host.settings, host.settings.http
    manager = transport(RemoteSessions(host), Turns(), max_bytes=http.max_bytes, project=project)
    grant = Grant("", settings.actor, settings.grants)
    mcp = Unchecked(Bounded(manager.handle_request, http.max_bytes), grant, Rates(http.requests_per_minute))
    pages = _pages(http, lambda: host.space(next(iter(settings.grants))).database, Dashboard(host, gate).routes())
    return Guard(_app(manager, mcp, [pages]), origins=site.origins)


def _app(manager: StreamableHTTPSessionManager, mcp: ASGIApp, others: Iterable[BaseRoute]) -> Starlette:
    return Starlette(routes=[Route("/mcp", mcp), Route("/mcp/", mcp), *others], lifespan=lambda _: manager.run())


def _pages(http: HttpSettings, database: Callable[[], Database], routes: Iterable[BaseRoute]) -> Mount:
    """All that needs no token, and is counted by address."""

    def health(_: Request) -> Response:
        is_up = _answers(database)
        return JSONResponse({"status": "ok" if is_up else "unavailable"}, 200 if is_up else 503)

    router = Router([Route("/health", health), *routes], redirect_slashes=False)
    return Mount("", ByAddress(router, Rates(http.requests_per_minute * _PAGES_FOR_A_CALL)))


def _answers(database: Callable[[], Database]) -> bool:
    try:
        with database().reading() as connection:
            return bool(connection.run("SELECT 1"))
    except Unavailable:
        return False


_NO_USER = (
    "Nobody can sign in yet. Add a person with `erstwhile users add NAME`, "
    "or make a headless agent's token with `erstwhile tokens create NAME`. No restart is needed."
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Prepared:
    server: uvicorn.Server
    listener: socket.socket
    site: Site
    greeting: str


def serve(settings: Settings, *, auth: bool, project: str | None, announce: Callable[[str], None]) -> None:
    """Until it is interrupted."""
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
    refuse_exposure(settings, auth=auth)
    settings, http = _discreet(settings), settings.http
    with ExitStack() as held:
        listener = held.enter_context(listen(http.host, http.port))
        site = site_of(http, port := listener.getsockname()[1])
        host = held.enter_context(closing(Runtime(settings, background=True, dashboard=f"{site.url}/")))
        lines = [f"Agents connect to {site.resource}" + f" (listening on {http.host}, port {port})" * bool(http.url)]
        if auth:
            accounts = held.enter_context(closing(Accounts(settings)))
            host.embeddings.model.be_discreet()
            routes = with_accounts(host, site, accounts)
            lines += [f"The dashboard is at {site.url}/", *[_NO_USER] * (not accounts.has_users())]
        else:
            routes = without_accounts(host, site, gate := TokenGate(settings), project)
            lines += [
                f"The dashboard is at {site.url}/?token={gate.token}",
                f"No token is asked of agents: every program on this machine reaches {', '.join(settings.grants)}.",
            ]
        server = server_for(routes, proxies=[str(network) for network in http.proxies] if auth else [])
        yield Prepared(server, listener, site, "\n".join(lines))


def refuse_exposure(settings: Settings, *, auth: bool) -> None:
    if not auth and not settings.http.is_loopback:
        raise Refused("--no-auth works on loopback only. Leave it out, or leave out the --host and --url of others.")
    if not settings.http.is_loopback and not settings.http.url:
        raise Refused(
            f"To listen on {settings.http.host}, give the address that people will use, such as --url "
            "https://memory.example.com. A proxy or a tunnel in front provides the TLS."
        )


def _discreet(settings: Settings) -> Settings:
    """Where others can reach the server, its traces hold their queries only if the owner says so."""
    if settings.http.is_loopback or "text" in settings.traces.model_fields_set:
        return settings
    return settings.model_copy(update={"traces": settings.traces.model_copy(update={"text": False})})
