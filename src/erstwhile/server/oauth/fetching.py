"""Fetches a small JSON document from an address that a stranger chose, without reaching this server's own network."""

import socket
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import anyio
import httpx2

from erstwhile.server.oauth.protocol import Denied

BYTES = 5_120
SECONDS = 5
_CONNECT_SECONDS = 2
_USUAL_LIFETIME = 300
_LONGEST_LIFETIME = 3_600

_GLOBAL_UNICAST = ip_network("2000::/3")
# Special-purpose blocks that `is_global` admits, at least in some versions of Python.
_SPECIAL = [
    ip_network(block)
    for block in (
        "192.0.0.0/24",  # protocol assignments
        "192.31.196.0/24",  # AS112
        "192.52.193.0/24",  # multicast tunnels
        "192.88.99.0/24",  # 6to4 relays
        "192.175.48.0/24",  # AS112
        "168.63.129.16/32",  # a virtual machine's own host, on Azure
        "2001::/23",  # protocol assignments, with Teredo
        "2002::/16",  # 6to4, which wraps any IPv4 address
        "2620:4f:8000::/48",  # AS112
        "3fff::/20",  # documentation
    )
]


@dataclass(frozen=True, slots=True)
class Fetched:
    """A document, and for how many seconds it may be used again."""

    body: bytes
    lifetime: float


def is_public(address: IPv4Address | IPv6Address) -> bool:
    """Tell whether an address is an ordinary one on the internet, and of no special use (RFC 6890)."""
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    if any(address in block for block in _SPECIAL):
        return False
    return address.is_global and not address.is_multicast


async def fetch(url: httpx2.URL) -> Fetched:
    """Return the document at an https address, or refuse.

    The host is looked up once, and the connection goes to an address that was checked, so a name that changes its
    answer gains nothing. For the same reason no proxy is used, and no redirect is followed.
    """
    with anyio.move_on_after(SECONDS):
        for address in await _public_addresses(url.raw_host.decode()):
            with suppress(httpx2.HTTPError, OSError):
                return await _get(url, address)
        raise unusable("can't be fetched over a trusted connection. Check that this server can reach its host")
    raise unusable(f"did not arrive within {SECONDS} seconds. Try again later")


def unusable(why: str) -> Denied:
    return Denied("invalid_client", f"The app's metadata document {why}.")


def lifetime(headers: httpx2.Headers) -> float:
    """Return for how many seconds a response stays fresh in a shared cache (RFC 9111), up to an hour."""
    directives = {}
    for directive in headers.get("cache-control", "").lower().split(","):
        name, _, value = directive.strip().partition("=")
        directives[name] = value.strip('"')
    if directives.keys() & {"no-store", "no-cache", "private"} or "*" in headers.get("vary", ""):
        return 0
    max_age = directives.get("s-maxage", directives.get("max-age"))
    try:
        if max_age is not None:
            seconds: float = int(max_age)
        elif "expires" in headers:
            sent = parsedate_to_datetime(headers["date"]) if "date" in headers else datetime.now(UTC)
            seconds = (parsedate_to_datetime(headers["expires"]) - sent).total_seconds()
        else:
            seconds = _USUAL_LIFETIME
        seconds -= max(0, int(headers.get("age", "0")))
    except (OverflowError, TypeError, ValueError):
        return 0
    return max(0, min(seconds, _LONGEST_LIFETIME))


async def _look_up(host: str) -> list[str]:
    found = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(place[0]) for *_, place in found]


async def _public_addresses(host: str) -> list[str]:
    try:
        addresses = await _look_up(host)
    except (OSError, ValueError):
        addresses = []
    # One refusal for both cases, or it would tell which names exist on the inner network.
    if not addresses or not all(is_public(ip_address(address)) for address in addresses):
        raise unusable("is not on a public host that this server can find. The app must publish it on the internet")
    return addresses


async def _get(url: httpx2.URL, address: str) -> Fetched:
    headers = {"Host": url.netloc.decode(), "Accept": "application/json", "Accept-Encoding": "identity"}
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    async with (
        httpx2.AsyncClient(verify=httpx2.create_ssl_context(), trust_env=False, timeout=timeout) as client,
        # The certificate is checked against `sni_hostname`.
        client.stream(
            "GET", url.copy_with(host=address), headers=headers, extensions={"sni_hostname": url.raw_host.decode()}
        ) as response,
    ):
        if response.status_code != 200:
            raise unusable(f"was answered with status {response.status_code}. It must come with 200, and no redirect")
        body = b""
        # Raw, so that nothing is unpacked to a size beyond the limit.
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > BYTES:
                raise unusable(f"may have {BYTES:,} bytes at most")
        return Fetched(body, lifetime(response.headers))
