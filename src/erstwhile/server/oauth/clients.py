"""Registration (RFC 7591), which is open to anyone and gives access to nothing, and how a client proves itself."""

import base64
import ipaddress
import secrets
from typing import Any, Literal
from urllib.parse import unquote_plus

from pydantic import BaseModel, ValidationError

from erstwhile.app.accounts.passphrases import digest
from erstwhile.app.accounts.users import TOKEN_PREFIX
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub
from erstwhile.model.text.diff import exposed
from erstwhile.model.time.dates import SECOND
from erstwhile.server.dashboard.security import same
from erstwhile.server.oauth import protocol
from erstwhile.server.oauth.protocol import Denied, Parameters
from erstwhile.store.accounts import oauth
from erstwhile.store.accounts.oauth import Client
from erstwhile.store.engine import Database
from erstwhile.system.clock import now

Method = Literal["none", "client_secret_basic", "client_secret_post"]

GRANT_TYPES = ["authorization_code", "refresh_token"]
MOST_UNUSED = 1_000
_BYTES = 16_384
_REDIRECTS = 10
_NAME_CHARS = 80


class _Metadata(BaseModel):
    """The members of a registration that are read.

    The SDK's model respells the addresses, and refuses over members that nothing reads.
    """

    redirect_uris: list[str] | None = None
    client_name: str | None = None
    token_endpoint_auth_method: Method | None = None
    grant_types: list[str] | None = None


def register(database: Database, body: bytes, address: str) -> dict[str, Any]:
    """Register a client, and return the response to its request."""
    metadata = _metadata(body)
    method = metadata.token_endpoint_auth_method or "client_secret_basic"
    secret = "" if method == "none" else TOKEN_PREFIX + secrets.token_hex(24)
    name = shown_name(metadata.client_name or "")
    secret_hash = digest(secret) if secret else ""
    client = Client(secrets.token_hex(16), name, _redirect_uris(metadata), secret_hash)
    _add(database, client, digest(_caller(address)))
    response: dict[str, Any] = {"client_id": client.id, "client_id_issued_at": now() // SECOND}
    if secret:
        response["client_secret"] = secret
        response["client_secret_expires_at"] = 0
    if name:
        response["client_name"] = name
    return response | {
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": method,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
    }


def shown_name(declared: str) -> str:
    """Return an app's name as one short line, without secrets or hidden characters."""
    scrubbed = headline(scrub(declared).text, _NAME_CHARS)
    return headline(exposed(scrubbed), _NAME_CHARS)


def find(database: Database, id: str) -> Client | None:
    with database.reading() as connection:
        return oauth.client(connection, id, now())


def authenticated(database: Database, given: Parameters, authorization: str) -> Client:
    """Return the client that a request comes from, or refuse it.

    A secret may come in the header or the form, since clients don't all keep to the way that they registered.
    """
    id, secret = _basic(authorization) or (given.get("client_id"), "")
    client = find(database, id) if given.get("client_id") in ("", id) else None
    if client and (not client.secret_hash or same(digest(secret or given.get("client_secret")), client.secret_hash)):
        return client
    message = "The client is unknown, or its secret is wrong. Register it again."
    headers = {"WWW-Authenticate": 'Basic realm="erstwhile"'} if authorization else {}
    raise Denied("invalid_client", message, 401, headers)


def _basic(authorization: str) -> tuple[str, str] | None:
    scheme, _, encoded = authorization.partition(" ")
    if scheme.lower() != "basic":
        return None
    try:
        id, _, secret = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return "", ""
    return unquote_plus(id), unquote_plus(secret)


def _metadata(body: bytes) -> _Metadata:
    if len(body) > _BYTES:
        raise Denied("invalid_client_metadata", f"A registration may have {_BYTES:,} bytes at most.")
    try:
        metadata = _Metadata.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        message = f"{first['loc'][0]}: {first['msg']}." if first["loc"] else "Send one JSON object."
        raise Denied("invalid_client_metadata", message) from None
    if "authorization_code" not in (metadata.grant_types or GRANT_TYPES):
        message = "grant_types must include authorization_code. A headless agent gets a token from the server's owner."
        raise Denied("invalid_client_metadata", message)
    return metadata


def _redirect_uris(metadata: _Metadata) -> list[str]:
    uris = metadata.redirect_uris or []
    if not 0 < len(uris) <= _REDIRECTS or not all(map(protocol.destination, uris)):
        raise Denied(
            "invalid_redirect_uri",
            f"Give 1 to {_REDIRECTS} redirect_uris of at most {protocol.CHARS} ASCII characters, without a user or a "
            "fragment. Each is https, http on loopback, or has an app's own scheme, such as com.example.app:/callback.",
        )
    return uris


def _caller(address: str) -> str:
    """Return whom an address counts as: for IPv6 its /48, since one site could otherwise pass for 65,536 callers."""
    try:
        return str(ipaddress.IPv6Network(address).supernet(new_prefix=48))
    except ValueError:
        return address


def _add(database: Database, client: Client, caller: str) -> None:
    """Store a client. A full table refuses nobody: it drops the unused clients of whoever registered the most."""
    with database.writing() as connection:
        at = now()
        oauth.delete_expired(connection, at)
        oauth.add_client(connection, client, caller, at, at + protocol.UNUSED_CLIENT)
        oauth.trim_unused(connection, MOST_UNUSED)
