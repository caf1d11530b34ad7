"""Admits an agent by its token, before any of its request is read, and hands its grant on in the scope."""

from collections.abc import Callable

import anyio
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from erstwhile.app.guests import public_message
from erstwhile.model.errors import Unavailable
from erstwhile.model.records import Grant
from erstwhile.server.http.middleware import Rates, Site, address_of, problem
from erstwhile.server.oauth.metadata import RESOURCE

_TOKEN_CHARS = 4_096
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "cf-connecting-ip")
_MISSING = "Sign in through OAuth, or send a token from `erstwhile tokens create` as `Authorization: Bearer TOKEN`."
_INVALID = "The token is unknown, expired or revoked. Sign in again, or ask the server's owner for a new one."


class Bearer:
    """Lets through the requests that carry a valid token, within their rate."""

    def __init__(self, app: ASGIApp, site: Site, grant_for: Callable[[str], Grant | None], rates: Rates) -> None:
        self._app = app
        self._site = site
        self._grant_for = grant_for
        self._rates = rates

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        admitted = await self._admit(Headers(scope=scope))
        # Strangers are counted by address and holders by grant, so that neither can use up the other's allowance.
        if isinstance(admitted, Response):
            answer = self._rates.refusal(f"stranger {address_of(scope)}") or admitted
            await answer(scope, receive, send)
        else:
            app = self._rates.refusal(admitted.id) or self._app
            await app({**scope, "grant": admitted}, receive, send)

    async def _admit(self, headers: Headers) -> Grant | Response:
        """Return the grant of the request's token, or the response that turns it away."""
        challenge = f'Bearer resource_metadata="{self._site.as_called(headers["host"])}{RESOURCE}/mcp"'
        scheme, _, token = headers.get("authorization", "").partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            return problem(401, "unauthorized", _MISSING, {"WWW-Authenticate": challenge})
        try:
            is_plausible = len(token) <= _TOKEN_CHARS and token.isascii()
            grant = await anyio.to_thread.run_sync(self._grant_for, token) if is_plausible else None
        except Unavailable as error:  # with a 401, a client would throw a good token away
            return problem(503, "temporarily_unavailable", public_message(error), {"Retry-After": "2"})
        challenge += ', error="invalid_token"'
        return grant or problem(401, "invalid_token", _INVALID, {"WWW-Authenticate": challenge})


class Unchecked:
    """Gives everyone on this machine one grant, for `--no-auth`. It refuses proxies, which would let anyone in."""

    def __init__(self, app: ASGIApp, grant: Grant, rates: Rates) -> None:
        self._app = app
        self._grant = grant
        self._rates = rates

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if any(name in Headers(scope=scope) for name in _PROXY_HEADERS):
            message = "A server with --no-auth can't be used through a proxy or a tunnel. Start it without that flag."
            await problem(403, "forbidden", message)(scope, receive, send)
        else:
            app = self._rates.refusal(self._grant.id) or self._app
            await app({**scope, "grant": self._grant}, receive, send)
