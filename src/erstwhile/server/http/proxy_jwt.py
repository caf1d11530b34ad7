"""Takes a proxy's word for who someone is, if the word is a JWT that the owner's issuer signed for this server."""

import json
import logging
import math
import re
import threading
import time
from typing import Any
from urllib.parse import urlsplit

import httpx2
import jwt
from starlette.requests import Request

from erstwhile.app.accounts.users import Accounts, User
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.replies import headline
from erstwhile.system.settings.sections import ProxySignInSettings

_ASYMMETRIC = {"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
_PAUSE_SECONDS = 10  # between two requests for the keys
_FRESH_SECONDS = 600
_USABLE_SECONDS = 6 * 3_600
_TIMEOUT_SECONDS = 5
_DOCUMENT_BYTES = 2**20
_CLOCK_SKEW_SECONDS = 30
_FAULTS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "has expired. Reload the page",
    jwt.ImmatureSignatureError: "is not valid yet. The owner can check the server's clock",
    jwt.InvalidAudienceError: "is for another application. The owner can check `audience` in [http.sign_in]",
    jwt.InvalidIssuerError: "is from another issuer. The owner can check `issuer` in [http.sign_in]",
    jwt.MissingRequiredClaimError: "lacks an issuer, an audience or an expiry",
}

logger = logging.getLogger(__name__)


class Issuer:
    """The public keys of the issuer that a proxy's JWTs come from.

    PyJWT's own client asks again on every request while the issuer is down, and knows no discovery.
    """

    def __init__(self, settings: ProxySignInSettings) -> None:
        self._settings = settings
        self._keys: list[jwt.PyJWK] = []
        self._asked_at = -math.inf
        self._answered_at = -math.inf
        self._asking = threading.Lock()

    def key(self, id: str | None) -> jwt.PyJWK | None:
        """Return the key with this id. For an unknown one it asks again, since the keys may have been rotated.

        It raises `Unavailable` if there are no keys to go by.
        """
        is_known = self._known(id) is not None
        needs_refresh = not is_known or self._age() > _FRESH_SECONDS
        if needs_refresh and self._asking.acquire(blocking=not is_known):
            try:
                self._refresh()
            finally:
                self._asking.release()
        if self._age() > _USABLE_SECONDS:
            raise Unavailable("The keys of the proxy's issuer can't be fetched. The server's log says why.")
        return self._known(id)

    def _age(self) -> float:
        return time.monotonic() - self._answered_at

    def _known(self, id: str | None) -> jwt.PyJWK | None:
        keys = self._keys
        return next((key for key in keys if key.key_id == id or (id is None and len(keys) == 1)), None)

    def _refresh(self) -> None:
        if time.monotonic() - self._asked_at < _PAUSE_SECONDS:
            return
        try:
            published = jwt.PyJWKSet.from_dict(_fetch_document(self._keys_url())).keys
            self._keys = [key for key in published if key.algorithm_name in _ASYMMETRIC and key.public_key_use != "enc"]
            self._answered_at = time.monotonic()
        except (httpx2.HTTPError, httpx2.InvalidURL, jwt.PyJWTError, ValueError, TypeError, RecursionError) as error:
            logger.warning("Can't fetch the keys of %s: %s. Check [http.sign_in].", self._settings.issuer, error)
        finally:
            self._asked_at = time.monotonic()

    def _keys_url(self) -> str:
        issuer = self._settings.issuer
        url = self._settings.jwks_url or usual_keys_url(issuer)
        if url:
            return url
        described = _fetch_document(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        if described.get("issuer") != issuer:
            raise ValueError(f"it calls itself {described.get('issuer')!r}, and `issuer` must be spelt the same")
        # The settings' own rule: https, or this machine.
        return ProxySignInSettings(issuer=issuer, audience="-", jwks_url=str(described.get("jwks_uri"))).jwks_url


def usual_keys_url(issuer: str) -> str:
    """Return the keys' address for an issuer that documents one in place of discovery. Otherwise ""."""
    parts = urlsplit(issuer)
    is_access = (parts.hostname or "").endswith(".cloudflareaccess.com") and not parts.path.strip("/")
    return f"{issuer.rstrip('/')}/cdn-cgi/access/certs" if is_access else ""


def _fetch_document(url: str) -> dict[str, Any]:
    """Return the JSON object at `url`, within limits of time and size."""
    body = bytearray()
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    # Only this machine is asked over plain http, and no proxy should be.
    with httpx2.stream("GET", url, timeout=_TIMEOUT_SECONDS, trust_env=url.startswith("https:")) as response:
        if response.status_code != 200:
            raise ValueError(f"{url} answers with status {response.status_code}")
        for part in response.iter_bytes():
            body += part
            if len(body) > _DOCUMENT_BYTES or time.monotonic() > deadline:
                raise ValueError(f"the answer of {url} is too long or too slow")
    document = json.loads(body)
    if not isinstance(document, dict):
        raise ValueError(f"the answer of {url} is no JSON object")
    return document


class Proxy:
    """Tells who a request is from by the JWT that a proxy in front has added."""

    def __init__(self, settings: ProxySignInSettings, accounts: Accounts) -> None:
        self._settings = settings
        self._accounts = accounts
        self._issuer = Issuer(settings)

    def user(self, request: Request) -> User | None:
        """Return the user that the proxy names, or None if it names nobody. An error says why its word was refused."""
        header = request.headers.get(self._settings.header, "")
        token = re.sub(r"(?i)^bearer +", "", header.strip())
        if not token:
            return None
        claims = self._claims(token)
        claim = self._settings.claim
        if str(claims.get("email_verified", True)).lower() != "true":
            raise Refused("Your email address is not verified. Verify it where you signed in.")
        who = claims.get(claim)
        if not isinstance(who, str) or not who:
            raise Refused(f"The proxy's token has no claim `{claim}`. The owner can set `claim` in [http.sign_in].")
        is_email = claim == "email" or "@" in who
        user = self._accounts.user_with_email(who) if is_email else self._accounts.user(who)
        if not user:
            fix = "erstwhile users add NAME --email ADDRESS" if is_email else "erstwhile users add NAME"
            raise Refused(f"You are signed in as {headline(who, 100)}, who is no user here. The owner can run `{fix}`.")
        return user

    def _claims(self, token: str) -> dict[str, Any]:
        """Return the claims of a token, once its signature, issuer, audience and expiry are checked."""
        try:
            key = self._issuer.key(jwt.get_unverified_header(token).get("kid"))
            if not key:
                raise jwt.InvalidSignatureError
            return jwt.decode(
                token,
                key.key,
                algorithms=[key.algorithm_name],
                issuer=[self._settings.issuer],
                audience=self._settings.audience,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["iss", "aud", "exp"]},
            )
        except (jwt.PyJWTError, RecursionError) as error:
            raise Refused(f"The proxy's token {_FAULTS.get(type(error), 'is not signed by its issuer')}.") from None
