"""The dashboard's routes and its server. A request is admitted, given a memory of its own reach, and answered."""

import logging
import os
import signal
import socket
import webbrowser
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from datetime import tzinfo
from functools import partial
from pathlib import Path

import anyio
import uvicorn
from starlette import routing as http
from starlette.applications import Starlette
from starlette.datastructures import MultiDict
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Scope

from erstwhile.app.guests import RemoteSessions, public_message
from erstwhile.app.memory import LocalMemory
from erstwhile.app.runtime import Runtime
from erstwhile.model.errors import ErstwhileError, NotFound, Refused, Unavailable
from erstwhile.model.records import Author, Grant
from erstwhile.model.time.zones import ZONE_HEADER, in_zone, zone_named
from erstwhile.recall.projects import current_folder
from erstwhile.server.dashboard.checkouts import Checkouts
from erstwhile.server.dashboard.filters import with_readable_times
from erstwhile.server.dashboard.middleware import Bounded, Guard, loopback_origins
from erstwhile.server.dashboard.request import Done, Route, Shown, Visit, every_route
from erstwhile.server.dashboard.security import Gate, TokenGate, Unadmitted, Visitor, same
from erstwhile.server.dashboard.sliders import sliders
from erstwhile.server.dashboard.templating import html
from erstwhile.system import dashboard_address
from erstwhile.system.background import Task
from erstwhile.system.logs import start_log, without_message
from erstwhile.system.settings import Settings

USUAL_PORT = 7341

_FORM_BYTES = 8 * 2**20
# Python's own table is filled from the registry on Windows, where a script may be listed as plain text.
_ASSET_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
_NO_PAGE = "There is no such page."
_NO_SPACE = "You have no space yet. Ask whoever runs this server for one."

logger = logging.getLogger(__name__)


class _Forbidden(Refused):
    """The visitor is known, and may not do this."""


_STATUSES = {Unadmitted: 401, _Forbidden: 403, NotFound: 404, Refused: 400}


class Dashboard:
    """Answers the dashboard's pages and actions for the visitors that its gate admits."""

    def __init__(self, runtime: Runtime, gate: Gate, checkouts: Checkouts | None = None) -> None:
        """Prepare the pages. A server that others sign in to has no `checkouts`, and checks no code."""
        self._checkouts = checkouts
        self._sessions = RemoteSessions(runtime)
        self._gate = gate

    def routes(self) -> list[http.BaseRoute]:
        """Return the dashboard's routes. The last takes whatever is left, so they go after any others."""
        return [
            http.Mount("/static", _Assets(directory=Path(__file__).with_name("static"))),
            *(
                http.Route(f"/s/{{space}}{route.path}", self._endpoint(route), methods=[route.method])
                for route in every_route()
            ),
            http.Route("/{rest:path}", self._endpoint(None)),
        ]

    def _endpoint(self, route: Route | None) -> Callable[[Request], Awaitable[ASGIApp]]:
        """Return a route's endpoint. It reads a form only once the sender is known: strangers could fill the memory."""

        async def answer(visitor: Visitor, request: Request) -> Response:
            form = (await request.form(max_files=0, max_part_size=_FORM_BYTES)).multi_items()
            given = MultiDict([*request.query_params.multi_items(), *form])
            return await anyio.to_thread.run_sync(self._answer, route, request, visitor, given)

        async def admit(request: Request) -> ASGIApp:
            admitted = await anyio.to_thread.run_sync(self._admit, request)
            if isinstance(admitted, Response):
                return admitted
            return Bounded(http.request_response(partial(answer, admitted)), _FORM_BYTES)

        return admit

    def _admit(self, request: Request) -> Visitor | Response:
        try:
            # Before the gate, or a client that looks for a well-known document would be given the sign-in page.
            if request.path_params.get("rest", "").startswith(".well-known/"):
                raise NotFound(_NO_PAGE)
            return self._gate.admit(request)
        except Exception as error:  # noqa: BLE001 - the server's own report could quote a secret
            return _failure(request, error, None, None)

    def _answer(self, route: Route | None, request: Request, visitor: Visitor, given: MultiDict) -> Response:
        visit = None
        try:
            if route is None:
                return _outside_any_space(request, visitor)
            visit = self._visit(visitor, request, given)
            _require_allowed(route, visit)
            with in_zone(_browsers_zone(request)):
                return _response(route, visit)
        except Exception as error:  # noqa: BLE001 - the server's own report would quote remembered text
            return _failure(request, error, visitor, visit)

    def _visit(self, visitor: Visitor, request: Request, given: MultiDict) -> Visit:
        parts = dict(request.path_params)
        space = parts.pop("space")
        if space not in visitor.spaces:
            yours = f"You have no space of that name. Yours are {', '.join(visitor.spaces)}."
            raise NotFound(yours if visitor.spaces else _NO_SPACE)
        path = request.scope["path"].removeprefix(f"/s/{space}")
        memory = self._memory(visitor.name, space, visitor.spaces[space])
        checkouts = self._checkouts.afresh() if self._checkouts else None
        if checkouts:
            memory.session.checkout_of = checkouts.reader
        return Visit(visitor, space, memory, path, given, parts, checkouts)

    def _memory(self, name: str, space: str, is_owner: bool) -> LocalMemory:
        grant = Grant("", name, {space: "direct" if is_owner else "read-only"})
        author = Author(name, "dashboard", "owner" if is_owner else "agent")
        return LocalMemory(self._sessions.session(grant, author, None))


class _Assets(StaticFiles):
    """Scripts and styles hold nothing remembered, so a browser may keep them, if it asks whether they changed."""

    def file_response(
        self, full_path: str | os.PathLike[str], stat_result: os.stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        response = super().file_response(full_path, stat_result, scope, status_code)
        response.headers["Content-Type"] = _ASSET_TYPES.get(Path(full_path).suffix, "application/octet-stream")
        response.headers["Cache-Control"] = "no-cache"
        return response


def _outside_any_space(request: Request, visitor: Visitor) -> Response:
    """Send the visitor from the root to their first space. Any other address is no page."""
    if request.path_params["rest"] or not visitor.spaces:
        raise NotFound(_NO_PAGE if visitor.spaces else _NO_SPACE)
    return RedirectResponse(f"/s/{next(iter(visitor.spaces))}/", 303)


def _browsers_zone(request: Request) -> tzinfo | None:
    """Return the time zone that the page's scripts sent, or None if they sent none that is known here."""
    try:
        return zone_named(request.headers.get(ZONE_HEADER, ""))
    except Refused:
        return None


def _require_allowed(route: Route, visit: Visit) -> None:
    if route.method == "POST" and not same(visit.text("csrf"), visit.visitor.csrf):
        raise _Forbidden("That form is not from this dashboard, or is out of date. Reload the page, and try again.")
    if route.for_owner and not visit.is_owner:
        raise _Forbidden(f"Only an owner of the space {visit.space} can do that.")


def _response(route: Route, visit: Visit) -> Response:
    # First, or a change that lands while the page is made would never be shown. Actions and polls show no page.
    beat = visit.pulse()["beat"] if route.section else ""
    misdated = None
    if route.is_timed:
        visit, misdated = with_readable_times(visit)
    answer = route.handler(visit)
    if isinstance(answer, Shown):
        values = answer.values | {"sliders": sliders(visit) if route.is_timed else []}
        values |= {"visit": visit, "route": route, "beat": beat, "mistake": answer.mistake, "misdated": misdated}
        return html(answer.template, answer.title, 400 if answer.mistake or misdated else 200, **values)
    if isinstance(answer, Done):
        return JSONResponse(asdict(answer))
    return answer


def _failure(request: Request, error: Exception, visitor: Visitor | None, visit: Visit | None) -> Response:
    if isinstance(error, ErstwhileError):
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)
        problem = str(error) if visitor and visitor.is_local else public_message(error)
    else:
        logger.error("The dashboard failed: %s", without_message(error))
        status = 500
        visit = None
        problem = f"Erstwhile failed with {type(error).__name__}. `logs/server.log` in its home has the details."
    if request.method == "POST" and visit and isinstance(error, Refused):
        return JSONResponse(visit.mistake(error).as_reply(), status)
    if request.method == "POST":
        return JSONResponse({"error": problem}, status)
    return html("problem.html", "That didn't work", status, visitor=visitor, visit=visit, problem=problem)


def serve(settings: Settings, *, port: int | None, open_browser: bool, announce: Callable[[str], None]) -> None:
    """Serve the dashboard on loopback until it is interrupted. `announce` is given the address, with its token."""
    start_log(settings)
    with dashboard(settings, port) as (server, listener, gate):
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with dashboard_address.published(settings, address):
            announce(f"{address}?token={gate.token}")
            if open_browser:
                # A browser that runs in the terminal returns only when it is closed.
                Task("browser", partial(webbrowser.open, f"{address}?token={gate.single_use_token()}"))
            run(server, listener)


@contextmanager
def dashboard(settings: Settings, port: int | None) -> Iterator[tuple[uvicorn.Server, socket.socket, TokenGate]]:
    """Yield the dashboard's server, ready to run, with its socket and its gate."""
    gate = TokenGate(settings)
    with (
        _loopback(port) as listener,
        closing(Runtime(settings, background=True)) as runtime,
    ):
        runtime.space(next(iter(settings.grants)))
        pages = Dashboard(runtime, gate, Checkouts(settings, current_folder()))
        origins = loopback_origins(listener.getsockname()[1])
        yield server_for(Guard(Starlette(routes=pages.routes()), origins=origins)), listener, gate


def server_for(app: ASGIApp, *, proxies: Sequence[str] = ()) -> uvicorn.Server:
    """Return the web server for an app. Only `proxies` are believed about where a request came from."""
    config = uvicorn.Config(
        app,
        ws="none",
        forwarded_allow_ips=list(proxies),
        # Longer than proxies and clients keep a connection, or a request would be sent just as it is closed.
        timeout_keep_alive=125,
        timeout_graceful_shutdown=5,
        log_level="critical",
        access_log=False,  # which would hold tokens and queries
        server_header=False,
    )
    return uvicorn.Server(config)


def run(server: uvicorn.Server, listener: socket.socket) -> None:
    # Once it has stopped, uvicorn raises the signal again. Left to its default, SIGTERM would skip every clean-up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.run([listener])


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(f"Can't listen on {host}, port {port}: {error.strerror}. Choose another --port.") from error
    # Connections inherit it. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _loopback(port: int | None) -> socket.socket:
    if port is None:
        with suppress(Unavailable):
            return listen("127.0.0.1", USUAL_PORT)
    return listen("127.0.0.1", port or 0)
