"""Who may see the dashboard: the gate of `erstwhile ui`, and the checks that every route is behind.

No cookie admits anyone by itself, since browsers send cookies to every port of a host. A browser keeps a key in its
storage, which belongs to one port, and the dashboard's scripts send it in a header.
"""

import hmac
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import quote, urlencode

import anyio
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from erstwhile.model.errors import Refused
from erstwhile.model.requests.validation import TOO_MANY_VALUES, has_too_many_values
from erstwhile.server.dashboard.templating import html
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import Settings, user_name

KEY_HEADER = "Erstwhile-Key"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    # With `no-referrer`, a browser would send "Origin: null" with the page's own forms.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Or erased text would stay in the browser's cache.
    "Cache-Control": "no-store",
}
_BODY_SECONDS = 120
_OTHER_NAME = (
    "This server doesn't go by that name. Use the address that it printed. "
    "Behind a proxy or a tunnel, start `erstwhile serve --http` with the public address as --url."
)


class Unadmitted(Refused):
    """Nothing shows who is asking."""


@dataclass(frozen=True, slots=True)
class Visitor:
    """Someone who was admitted, and the spaces that they may see."""

    name: str
    spaces: Mapping[str, bool]  # whether they own each, or may only look; the first is the default
    csrf: str  # what a form must carry, which no other site can read
    server: str = ""  # the address at which they signed in, if they did
    can_sign_out: bool = False

    @property
    def is_local(self) -> bool:
        """Tell whether the machine is theirs.

        To own a space is not to own the machine's files, its commands or its other spaces.
        """
        return not self.server


class Gate(Protocol):
    """Decides who is admitted."""

    def admit(self, request: Request) -> Visitor | Response:
        """Return the visitor, or a response to send in place of the page. Raise `Unadmitted` for a stranger."""


def same(given: str, expected: str) -> bool:
    """Compare two secrets in constant time."""
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def own_address(request: Request, *, without: str = "") -> str:
    """Return the request's path and query, in a form that no browser takes for another site's."""
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != without])
    path = "/" + quote(request.scope["path"].lstrip("/"), safe="/@")
    return f"{path}?{query}" if query else path


def lacks_key(request: Request) -> bool:
    """Tell whether a page is asked for without a key, as it is when a browser opens its address."""
    return request.method != "POST" and KEY_HEADER not in request.headers


def opening_page() -> Response:
    """Return the page whose script asks for the same address again, with the browser's key."""
    return html("opening.html", "", 401, key="")


def key_page(key: str, destination: str) -> Response:
    """Return the page that stores `key` in the browser, and goes on to `destination`."""
    return html("opening.html", "", key=key, next=destination)


class TokenGate:
    """Admits whoever holds the address that `erstwhile ui` printed.

    Its secrets live in this process alone, so nothing that an agent can ask for reveals them.
    """

    def __init__(self, settings: Settings) -> None:
        self.token = secrets.token_urlsafe(24)
        self._settings = settings
        self._csrf = secrets.token_urlsafe(24)
        self._single_use: dict[str, bool] = {}

    def single_use_token(self) -> str:
        """Return a token for a browser's command line, which other users of the machine can read."""
        token = secrets.token_urlsafe(24)
        self._single_use[token] = True
        return token

    def admit(self, request: Request) -> Visitor | Response:
        token = request.query_params.get("token", "")
        if request.method == "GET" and (same(token, self.token) or self._single_use.pop(token, False)):
            return key_page(self.token, own_address(request, without="token"))
        if lacks_key(request):
            return opening_page()
        if not same(request.headers.get(KEY_HEADER, ""), self.token):
            raise Unadmitted("Open the whole address that `erstwhile ui` printed. Its token changes at each start.")
        spaces = [*self._settings.grants, *storage_of(self._settings).names()]
        return Visitor(self._settings.actor or user_name(), dict.fromkeys(spaces, True), self._csrf)


def loopback_origins(port: int) -> list[str]:
    suffix = "" if port == 80 else f":{port}"
    return [f"http://{host}{suffix}" for host in ("127.0.0.1", "localhost", "[::1]")]


class Guard:
    """Checks a request's Host and Origin, and adds the headers that confine a page.

    Pages of any site may call `open_paths`.
    """

    def __init__(self, app: ASGIApp, *, origins: Collection[str], open_paths: Collection[str] = ()) -> None:
        self._app = app
        self._origins = set(origins)
        self._hosts = {origin.partition("://")[2] for origin in origins}
        self._open_paths = open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Headers(scope=scope), scope["path"])
        if refusal:
            await refusal(scope, receive, send_confined)
        else:
            await self._app(scope, receive, send_confined)

    def _refusal(self, headers: Headers, path: str) -> PlainTextResponse | None:
        if headers.get("host", "").lower().removesuffix(":443") not in self._hosts:
            return PlainTextResponse(_OTHER_NAME, 421)
        if "origin" in headers and headers["origin"].lower() not in self._origins and path not in self._open_paths:
            return PlainTextResponse("Pages of other sites may not call this server.", 403)
        return None


class Bounded:
    """Hands a request on once its whole body has arrived. That is counted, since it need not state its length."""

    def __init__(self, app: ASGIApp, max_bytes: int) -> None:
        self._app = app
        self._max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await self._body(scope, receive) if scope["type"] == "http" else None
        if isinstance(body, PlainTextResponse):
            await body(scope, receive, send)
        else:
            await self._app(scope, receive if body is None else _replayed(body, receive), send)

    async def _body(self, scope: Scope, receive: Receive) -> bytes | PlainTextResponse:
        stated = Headers(scope=scope).get("content-length", "")
        body = bytearray()
        if stated.isdecimal() and int(stated) > self._max_bytes:
            return self._too_large()
        with anyio.move_on_after(_BODY_SECONDS):
            while (message := await receive())["type"] == "http.request":
                body += message.get("body", b"")
                if len(body) > self._max_bytes:
                    return self._too_large()
                if not message.get("more_body"):
                    if body.lstrip().startswith((b"{", b"[")) and has_too_many_values(body.decode("latin-1")):
                        return PlainTextResponse(TOO_MANY_VALUES, 413)
                    return bytes(body)
        return PlainTextResponse(f"A request must arrive within {_BODY_SECONDS} seconds. Send it in parts.", 408)

    def _too_large(self) -> PlainTextResponse:
        return PlainTextResponse(f"A request may have {self._max_bytes:,} bytes at most. Send it in parts.", 413)


def _replayed(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that gives the body that was read already."""
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
