"""What the HTTP server's routes share: the site's addresses, how often a caller may ask, and how many calls run."""

import asyncio
import ipaddress
import math
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from erstwhile.model.errors import Refused
from erstwhile.model.time.zones import ZONE_HEADER, in_zone, zone_named
from erstwhile.server.dashboard.middleware import loopback_origins
from erstwhile.system.settings.sections import HttpSettings

_CALLERS = 50_000
_BRISK = 2  # calls at once that have run for less than `_BRISK_SECONDS`
_BRISK_SECONDS = 0.5
_MOST = 16  # calls at once in all


class Rates:
    """Counts each caller's requests. A minute's allowance may be used at once, and comes back evenly.

    Each server counts for itself: a shared count would make every read a write. For the event loop's thread only.
    """

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._rested_at: OrderedDict[str, float] = OrderedDict()

    def refusal(self, caller: str) -> Response | None:
        """Return the response to a caller who is over the limit. Otherwise count the request, and return None."""
        now = time.monotonic()
        rested_at = max(self._rested_at.get(caller, now), now) + 60 / self._per_minute
        wait = math.ceil(rested_at - now - 60.001)
        if wait > 0:
            message = f"That is over {self._per_minute:,} requests a minute. Nothing was done; try again in {wait} s."
            return problem(429, "rate_limited", message, {"Retry-After": str(wait)})
        self._rested_at[caller] = rested_at
        self._rested_at.move_to_end(caller)
        if len(self._rested_at) > _CALLERS:
            self._rested_at.popitem(last=False)
        return None


class ByAddress:
    """Limits the rate of requests from each network address."""

    def __init__(self, app: ASGIApp, rates: Rates) -> None:
        self._app = app
        self._rates = rates

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._rates.refusal(address_of(scope)) or self._app
        await app(scope, receive, send)


class InCallersZone:
    """Counts a request's days in the time zone that its header names, or else in the server's."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = Headers(scope=scope).get(ZONE_HEADER, "")
        try:
            zone = zone_named(name) if name else None
        except Refused as error:
            await problem(400, "invalid_request", f"The header {ZONE_HEADER} is wrong: {error}")(scope, receive, send)
            return
        with in_zone(zone):
            await self._app(scope, receive, send)


def address_of(scope: Scope) -> str:
    """Return the address that a request is counted under. For IPv6 it is the /64, which one subscriber has whole."""
    client = scope.get("client")
    host = str(client[0]) if client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def problem(status: int, error: str, description: str, headers: dict[str, str] | None = None) -> Response:
    """Return an error in the shape of OAuth's, which clients know how to show."""
    return JSONResponse({"error": error, "error_description": description}, status, headers)


class Turns:
    """Limits how many calls run at once, first come, first served.

    Threads share Python's lock, so under load two calls at a time get through half as many again as sixteen. But a
    call that is long, or waits for a writer or a service, must not hold up the rest: it goes on, and lets the next in.
    """

    def __init__(self) -> None:
        self._brisk = anyio.Semaphore(_BRISK)
        self._any = anyio.Semaphore(_MOST)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._any:
            await self._brisk.acquire()
            release_once = cache(self._brisk.release)
            lapsing = asyncio.get_running_loop().call_later(_BRISK_SECONDS, release_once)
            try:
                yield
            finally:
                lapsing.cancel()
                release_once()


@dataclass(frozen=True, slots=True)
class Site:
    """The addresses that a server goes by."""

    url: str  # without a path; never taken from a request, since it is the issuer and the audience of tokens
    origins: tuple[str, ...]
    is_loopback: bool

    @property
    def resource(self) -> str:
        return f"{self.url}/mcp"

    @property
    def is_secure(self) -> bool:
        return self.url.startswith("https:")

    def cookie(self, purpose: str) -> str:
        """Return the name of one of this site's cookies.

        Browsers don't keep cookies apart by port. With the prefix, they take it from no other host, and by https.
        """
        port = urlsplit(self.url).port
        prefix = "__Host-" if self.is_secure else ""
        suffix = f"-{port}" if port else ""
        return f"{prefix}erstwhile-{purpose}{suffix}"

    def as_called(self, host: str) -> str:
        """Return the site's address as the client spelt it: OAuth insists on that, and loopback has several."""
        asked = f"http://{host.lower()}"
        return asked if asked in self.origins and not self.is_secure else self.url


def site_of(settings: HttpSettings, port: int) -> Site:
    """Return the site of a server on `port`. It keeps its loopback names, for proxies that rewrite `Host`."""
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = settings.url or f"http://{host}:{port}".removesuffix(":80")
    return Site(url, (url, *loopback_origins(port)), settings.is_loopback)
