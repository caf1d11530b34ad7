"""The tokens of a consent: its code, its refresh tokens, and access tokens (RFC 9068) with their keys.

Each refresh token replaces the one before. All of a family's begin with one secret stem, so a single row recognises
every old one. Each step is one write transaction, and the accounts have one writer at a time, whichever server asks.
Every check of an access token reads the keys anew, so all servers agree at once.
"""

import base64
import hashlib
import hmac
import logging
import re
import secrets
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from erstwhile.app.accounts.passphrases import digest
from erstwhile.app.accounts.users import TOKEN_PREFIX, granted_spaces
from erstwhile.model.records import new_id
from erstwhile.model.time.dates import SECOND
from erstwhile.server.dashboard.security import same
from erstwhile.server.http.middleware import Site
from erstwhile.server.oauth import protocol
from erstwhile.server.oauth.protocol import Denied, Parameters, check_resource
from erstwhile.store.accounts import grants, oauth
from erstwhile.store.accounts.oauth import Client, Family, Key
from erstwhile.store.engine import Connection, Database
from erstwhile.system.clock import now

_ALGORITHM = "RS256"
_TYPE = "at+jwt"

_HALF = 24  # hex digits in the stem, and in the rest
_STEM = len(TOKEN_PREFIX) + _HALF

logger = logging.getLogger(__name__)


def rotate(connection: Connection, *, drop: bool = False) -> Key:
    """Make a new signing key. What older keys signed lasts until it expires, unless those keys are dropped."""
    made = rsa.generate_private_key(65_537, 2_048)
    pem = serialization.Encoding.PEM
    public = made.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    private = made.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    key = Key(new_id(), public.decode(), private.decode(), now())
    if drop:
        oauth.delete_keys(connection)
    oauth.replace_key(connection, key, old_until=key.created_at + protocol.ACCESS_TOKEN)
    return key


def access_token(connection: Connection, site: Site, family: Family, user_id: str) -> str:
    """Sign an access token. It needs the write transaction, in which a key that is due is replaced."""
    at = now()
    young = (key for key in oauth.keys(connection, at) if abs(at - key.created_at) < protocol.SIGNING_KEY)
    key = next((key for key in young if key.private_pem), None) or rotate(connection)
    claims = {
        "iss": site.url,
        "aud": site.resource,
        "sub": user_id,
        "client_id": family.client_id,
        "sid": family.grant_id,
        "jti": secrets.token_urlsafe(12),
        "iat": at // SECOND,
        "exp": (at + protocol.ACCESS_TOKEN) // SECOND,
    }
    return jwt.encode(claims, _private(key.private_pem), _ALGORITHM, {"typ": _TYPE, "kid": key.id})


def family_of(connection: Connection, site: Site, token: str, *, even_expired: bool = False) -> Family | None:
    """Return an access token's family, or None unless the token is from this server and for it."""
    try:
        header = jwt.get_unverified_header(token)
        key = next((key for key in oauth.keys(connection, now()) if key.id == header.get("kid")), None)
        if not key or header.get("typ") != _TYPE:
            return None
        claims = jwt.decode(
            token,
            _public(key.public_pem),
            [_ALGORITHM],
            # The clock of the server that signed it may be ahead.
            {"require": ["exp", "sid"], "verify_iat": False, "verify_exp": not even_expired},
            audience=site.resource,
            issuer=site.url,
        )
    except jwt.InvalidTokenError:
        return None
    return oauth.family(connection, "grant_id", claims["sid"])


def published(connection: Connection) -> dict[str, Any]:
    """Return the public keys, as a JSON Web Key Set."""
    return {"keys": [_jwk(key) for key in oauth.keys(connection, now())]}


def _jwk(key: Key) -> dict[str, Any]:
    numbers = RSAAlgorithm.to_jwk(_public(key.public_pem), as_dict=True)
    return {"kty": "RSA", "kid": key.id, "use": "sig", "alg": _ALGORITHM, "n": numbers["n"], "e": numbers["e"]}


@lru_cache(maxsize=8)
def _public(pem: str) -> rsa.RSAPublicKey:
    return cast(rsa.RSAPublicKey, serialization.load_pem_public_key(pem.encode()))


@lru_cache(maxsize=1)
def _private(pem: str) -> rsa.RSAPrivateKey:
    return cast(rsa.RSAPrivateKey, serialization.load_pem_private_key(pem.encode(), None))


def new_code(database: Database, grant_id: str, client: Client, redirect_uri: str, challenge: str) -> str:
    """Begin a consent's family of tokens, and return its authorization code."""
    code = secrets.token_urlsafe(32)
    with database.writing() as connection:
        # A document's client is stored from here on, so that its tokens are exchanged without a fetch.
        oauth.add_client(connection, client, "", now(), now() + protocol.IDLE_CLIENT)
        _save(connection, Family(grant_id, client.id, redirect_uri, challenge, digest(code)), protocol.CODE)
    return code


def exchange(database: Database, site: Site, client: Client, given: Parameters) -> dict[str, Any]:
    """Give new tokens for a code or a refresh token. One that is used twice revokes its consent."""
    steps = {"authorization_code": _redeem, "refresh_token": _refresh}
    step = steps.get(given.required("grant_type"))
    if not step:
        raise Denied("unsupported_grant_type", "The grant_type must be authorization_code or refresh_token.")
    check_resource(given, site)
    with database.writing() as connection:
        family, refresh_token = step(connection, client, given)
        user_id = _user_of(connection, family)
        if refresh_token:
            _save(connection, family, protocol.IDLE_CONSENT)
            return {
                "access_token": access_token(connection, site, family, user_id),
                "token_type": "Bearer",
                "expires_in": protocol.ACCESS_TOKEN // SECOND,
                "refresh_token": refresh_token,
            }
        grants.delete(connection, family.grant_id)
    logger.warning("The consent %s is revoked, since its code or a refresh token was used twice.", family.grant_id)
    raise Denied("invalid_grant", "That was used before, so all tokens of its consent are revoked. Sign in again.")


def revoke(database: Database, site: Site, client: Client, token: str) -> None:
    """End the whole consent of an access or refresh token. One that is unknown, or another client's, is no error."""
    with database.writing() as connection:
        family = _of_refresh_token(connection, token) or family_of(connection, site, token, even_expired=True)
        if family and family.client_id == client.id:
            grants.delete(connection, family.grant_id)


def _redeem(connection: Connection, client: Client, given: Parameters) -> tuple[Family, str | None]:
    """Spend a code, and return its family with the first refresh token, or with None for a replay.

    A replay must be valid in all else, or whoever saw a used code could end its consent.
    """
    family = oauth.family(connection, "code_hash", digest(given.required("code")))
    if not family or family.client_id != client.id:
        raise _gone()
    if not _proves(given.required("code_verifier"), family.challenge):
        raise Denied("invalid_grant", "The code_verifier must be the 43 to 128 characters behind the code_challenge.")
    if given.get("redirect_uri") not in ("", family.redirect_uri):
        raise Denied("invalid_grant", "The redirect_uri must be the one that the code was sent to.")
    if family.stem_hash:
        return family, None
    token = TOKEN_PREFIX + secrets.token_hex(_HALF)
    return replace(family, stem_hash=digest(token[:_STEM]), token_hash=digest(token)), token


def _refresh(connection: Connection, client: Client, given: Parameters) -> tuple[Family, str | None]:
    """Spend a refresh token, and return its family with the next one, or with None for a reuse.

    A prompt retry gets the token that the first try got, so the line never forks.
    """
    token = given.required("refresh_token")
    family = _of_refresh_token(connection, token)
    if not family or family.client_id != client.id:
        raise _gone()
    if same(digest(token), family.token_hash):
        salt = secrets.token_hex(16)
        following = _successor(token, salt)
        rotated = replace(family, token_hash=digest(following), previous_hash=digest(token), salt=salt)
        return replace(rotated, rotated_at=now()), following
    is_retry = same(digest(token), family.previous_hash) and abs(now() - family.rotated_at) < protocol.RETRY
    if is_retry:
        return family, _successor(token, family.salt)
    return family, None


def _of_refresh_token(connection: Connection, token: str) -> Family | None:
    return oauth.family(connection, "stem_hash", digest(token[:_STEM]))


def _successor(token: str, salt: str) -> str:
    return token[:_STEM] + hmac.new(salt.encode(), token.encode(), "sha256").hexdigest()[:_HALF]


def _proves(verifier: str, challenge: str) -> bool:
    hashed = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    return bool(re.fullmatch(r"[A-Za-z0-9._~-]{43,128}", verifier)) and same(hashed, challenge)


def _user_of(connection: Connection, family: Family) -> str:
    issued = grants.find(connection, "id", family.grant_id)
    if not issued or not issued.user or issued.has_expired(now()) or not granted_spaces(issued):
        raise _gone()
    return issued.user.id


def _save(connection: Connection, family: Family, lifetime: int) -> None:
    at = now()
    oauth.save_family(connection, family, at + lifetime)
    oauth.keep_client(connection, family.client_id, at + protocol.IDLE_CLIENT)
    oauth.delete_expired(connection, at)


def _gone() -> Denied:
    return Denied("invalid_grant", "That code or token is unknown, expired or revoked. Sign in again.")
