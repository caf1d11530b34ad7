"""What every route is behind: the checks of Host, Origin and size, and the headers that confine a page."""

from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


def loopback_origins(port: int) -> list[str]:
    suffix = f":{port}" * (port != 80)
    return [f"http://{host}{suffix}" for host in ("127.0.0.1", "localhost", "[::1]")]


class Guard:
    def __init__(self, app: ASGIApp, *, origins: Collection[str], max_bytes: int) -> None:
        self._app = app
        self._origins = set(origins)
        self._hosts = {origin.partition("://")[2] for origin in origins}
        self._max_bytes = max_bytes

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

        refusal = self._refusal(Headers(scope=scope))
        body = b"" if refusal else await self._body(receive)
        if body is None:
            await self._too_large()(scope, receive, send_confined)
        else:
            await (refusal or self._app)(scope, _replayed(body, receive), send_confined)

    def _refusal(self, headers: Headers) -> PlainTextResponse | None:
        if headers.get("host", "").lower() not in self._hosts:
            return PlainTextResponse("This server doesn't go by that name. Use the address that it printed.", 421)
        if "origin" in headers and headers["origin"].lower() not in self._origins:
            return PlainTextResponse("Pages of other sites may not call this server.", 403)
        length = headers.get("content-length", "")
        return self._too_large() if length.isdecimal() and int(length) > self._max_bytes else None

    def _too_large(self) -> PlainTextResponse:
        return PlainTextResponse(f"A request may have {self._max_bytes:,} bytes at most. Send it in parts.", 413)

    async def _body(self, receive: Receive) -> bytes | None:
        """Counted as it arrives, since a request need not state its length. None if it is too long, or cut off."""
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > self._max_bytes:
                break
            if not message.get("more_body"):
                return bytes(body)
        return None


def _replayed(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
