"""The checks that every route is behind: a request's Host, Origin and size, and the headers that confine a page."""

from collections.abc import Collection

import anyio
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from erstwhile.model.requests.validation import TOO_MANY_VALUES, has_too_many_values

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
