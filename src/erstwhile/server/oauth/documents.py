"""Client ID metadata documents: an app whose id is the https address of its own description, and needn't register."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

import httpx2
from pydantic import BaseModel, ValidationError

from erstwhile.server.http.middleware import Rates
from erstwhile.server.oauth import fetching, protocol
from erstwhile.server.oauth.clients import shown_name
from erstwhile.server.oauth.fetching import unusable
from erstwhile.server.oauth.protocol import Denied
from erstwhile.store.accounts.oauth import Client

FETCHES_A_MINUTE = 20
MOST_CACHED = 256


class _Document(BaseModel):
    """The members of a document that are read. No address in it is ever fetched, not even a logo's."""

    client_id: str
    client_name: str
    redirect_uris: list[str]
    grant_types: list[str] | None = None
    token_endpoint_auth_method: str = "none"
    token_endpoint_auth_methods_supported: list[str] = []
    client_secret: object = None
    client_secret_expires_at: object = None


@dataclass(frozen=True, slots=True)
class _Cached:
    client: Client
    until: float


class Documents:
    """Fetches documents, and keeps the valid ones while they are fresh. For the event loop's thread only."""

    def __init__(self) -> None:
        self._cached: dict[str, _Cached] = {}
        self._rates = Rates(FETCHES_A_MINUTE)

    async def client(self, id: str, user_id: str) -> Client:
        """Return the client that the document at `id` describes. A fetch counts against the user who caused it."""
        url = address(id)
        cached = self._cached.get(id)
        if cached and time.monotonic() < cached.until:
            return cached.client
        if self._rates.refusal(user_id):
            message = f"At most {FETCHES_A_MINUTE} apps' documents are fetched for you a minute. Try again shortly."
            raise Denied("temporarily_unavailable", message, 429)
        fetched = await fetching.fetch(url)
        client = _described(id, fetched.body)
        self._cached.pop(id, None)
        if fetched.lifetime:
            self._cached[id] = _Cached(client, time.monotonic() + fetched.lifetime)
        if len(self._cached) > MOST_CACHED:
            del self._cached[next(iter(self._cached))]
        return client


def is_address(id: str) -> bool:
    """Tell whether a client's id is meant as a document's address. No registered client's is."""
    return "://" in id


def address(id: str) -> httpx2.URL:
    """Return a client's id as an address to fetch, or refuse it."""
    destination = protocol.destination(id)
    path = re.sub(r"^https://[^/?]*|\?.*", "", id)
    has_dots = not {".", ".."}.isdisjoint(unquote(path).split("/"))
    if destination and destination[0] == "web" and path.strip("/") and not has_dots:
        with suppress(httpx2.InvalidURL, UnicodeError):
            url = httpx2.URL(id)
            if url.host and (url.port is None or 0 < url.port < 65_536):
                return url
    raise Denied(
        "invalid_client",
        f"The app's client_id must be an https address with a path, of at most {protocol.CHARS} ASCII characters, "
        "without a user, a fragment or a segment of dots.",
    )


def host(client: Client) -> str:
    """Return the host that published a client's document, in ASCII, or "" for a client that registered."""
    return address(client.id).netloc.decode() if is_address(client.id) else ""


def _described(id: str, body: bytes) -> Client:
    try:
        document = _Document.model_validate_json(body)
    except ValidationError as error:
        place = error.errors()[0]["loc"]
        raise unusable(f"has no valid {place[0]}" if place else "must be one JSON object") from None
    if document.client_id != id:
        raise unusable("must have its own address as its client_id, spelt exactly")
    has_secret = any(name.startswith("client_secret") for name in document.model_fields_set)
    if has_secret or document.token_endpoint_auth_method.startswith("client_secret"):
        raise unusable("is public, so it can't use a client secret")
    if "none" not in (document.token_endpoint_auth_method, *document.token_endpoint_auth_methods_supported):
        raise unusable("must offer the token_endpoint_auth_method none, the only one that this server takes from it")
    if document.grant_types is not None and "authorization_code" not in document.grant_types:
        raise unusable("must have authorization_code among its grant_types")
    # One document serves every server, so an address that this one would not take is only left out.
    uris = [uri for uri in document.redirect_uris if protocol.destination(uri)]
    if not uris:
        raise unusable("has no redirect URI that is https, http on loopback, or of an app's own scheme")
    return Client(id, shown_name(document.client_name), uris, secret_hash="")
