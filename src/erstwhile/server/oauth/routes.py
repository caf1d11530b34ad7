"""The OAuth 2.1 authorization server, by which an MCP client connects with only this server's address.

The SDK's handlers are not used: they need client secrets in the clear, match loopback ports exactly, redirect errors
to any registered site, and check a token apart from spending it, which is not atomic across servers.
"""

import logging
from collections.abc import Callable

import anyio
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from erstwhile.app.accounts.users import Accounts
from erstwhile.app.guests import public_message
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.records import Grant
from erstwhile.server.http.middleware import ByAddress, Rates, Site, address_of, problem
from erstwhile.server.http.sign_in import SignIn
from erstwhile.server.oauth import clients, metadata, tokens
from erstwhile.server.oauth.consent import Consent, problem_page
from erstwhile.server.oauth.documents import Documents
from erstwhile.server.oauth.metadata import AUTHORIZE, KEYS, REGISTER, RESOURCE, REVOKE, SERVER, TOKEN
from erstwhile.server.oauth.protocol import Denied, Parameters
from erstwhile.store.accounts.oauth import Client
from erstwhile.system.logs import without_message

__all__ = ["OPEN_PATHS", "OAuth"]

# None of these reads a cookie, so a page of another site can do no more with them than its server could.
OPEN_PATHS = frozenset({RESOURCE, f"{RESOURCE}/mcp", SERVER, KEYS, REGISTER, TOKEN, REVOKE})

_REGISTRATIONS_A_MINUTE = 20

logger = logging.getLogger(__name__)

_Handler = Callable[[Request, bytes], Response]


class OAuth:
    """The authorization server: its routes, and the check of its access tokens."""

    def __init__(self, site: Site, accounts: Accounts, sign_in: SignIn, *, offline: bool) -> None:
        self._site = site
        self._accounts = accounts
        self._database = accounts.database
        self._documents = None if offline else Documents()
        self._consent = Consent(site, accounts, sign_in, self._documents)

    def routes(self) -> list[Route]:
        return [
            _open(RESOURCE, "GET", self._about_resource),
            _open(f"{RESOURCE}/mcp", "GET", self._about_resource),
            _open(SERVER, "GET", self._about_server),
            _open(KEYS, "GET", self._keys),
            _open(REGISTER, "POST", self._register, Rates(_REGISTRATIONS_A_MINUTE)),
            _open(TOKEN, "POST", self._token),
            _open(REVOKE, "POST", self._revoke),
            _route(AUTHORIZE, ["GET", "POST"], self._consent.answer, lambda why: problem_page(why.status, str(why))),
        ]

    def grant_for(self, token: str) -> Grant | None:
        """Return the grant of an access token, if it is in force.

        The token only names its consent, so a revocation or a lowered role counts from the next request.
        """
        with self._database.reading() as connection:
            family = tokens.family_of(connection, self._site, token)
        return self._accounts.grant(family.grant_id) if family else None

    def _about_resource(self, request: Request, _: bytes) -> Response:
        return JSONResponse(metadata.of_resource(self._site, request.headers["host"]))

    def _about_server(self, *_: object) -> Response:
        return JSONResponse(metadata.of_server(self._site, takes_documents=self._documents is not None))

    def _keys(self, *_: object) -> Response:
        with self._database.reading() as connection:
            return JSONResponse(tokens.published(connection))

    def _register(self, request: Request, body: bytes) -> Response:
        return JSONResponse(clients.register(self._database, body, address_of(request.scope)), 201)

    def _token(self, request: Request, body: bytes) -> Response:
        client, given = self._form(request, body)
        return JSONResponse(tokens.exchange(self._database, self._site, client, given))

    def _revoke(self, request: Request, body: bytes) -> Response:
        client, given = self._form(request, body)
        tokens.revoke(self._database, self._site, client, given.required("token"))
        return Response()

    def _form(self, request: Request, body: bytes) -> tuple[Client, Parameters]:
        # Or it would be told that it is an unknown client, and register again and again.
        if not request.headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded"):
            raise Denied("invalid_request", "Send the parameters as application/x-www-form-urlencoded.")
        given = Parameters(body)
        return clients.authenticated(self._database, given, request.headers.get("authorization", "")), given


def _open(path: str, method: str, handler: _Handler, rates: Rates | None = None) -> Route:
    route = _route(path, [method], handler, lambda why: problem(why.status, why.code, str(why), why.headers))
    limited = ByAddress(route, rates) if rates else route
    # Around the whole route, or a preflight would be turned away for its method.
    return Route(path, CORSMiddleware(limited, allow_origins=["*"], allow_methods=[method], allow_headers=["*"]))


def _route(path: str, methods: list[str], handler: _Handler, refusal: Callable[[Denied], Response]) -> Route:
    def answer(request: Request, body: bytes) -> Response:
        try:
            return handler(request, body)
        except Denied as denied:
            return refusal(denied)
        except Refused as error:
            return refusal(Denied("access_denied", str(error), 403))
        except Unavailable as error:
            return refusal(Denied("temporarily_unavailable", public_message(error), 503, {"Retry-After": "2"}))
        except Exception as error:  # noqa: BLE001 - the server's own report could quote a token
            logger.error("%s failed: %s", path, without_message(error))
            return refusal(Denied("server_error", "Erstwhile failed. Its `logs/server.log` has the details.", 500))

    async def endpoint(request: Request) -> Response:
        return await anyio.to_thread.run_sync(answer, request, await request.body())

    return Route(path, endpoint, methods=methods)
