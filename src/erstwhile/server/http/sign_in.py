"""Who the person at a browser is: by a session that their passphrase opened, or by the word of a proxy in front."""

import hmac
import logging
import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode

import anyio
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from erstwhile.app.accounts.sessions import SESSION_SECONDS, Sessions, TooManyTries
from erstwhile.app.accounts.users import Accounts, User
from erstwhile.app.guests import public_message
from erstwhile.model.errors import ErstwhileError, Unavailable
from erstwhile.server.dashboard.security import (
    KEY_HEADER,
    Unadmitted,
    Visitor,
    key_page,
    lacks_key,
    opening_page,
    own_address,
    same,
)
from erstwhile.server.dashboard.templating import html
from erstwhile.server.http.middleware import Site, address_of
from erstwhile.server.http.proxy_jwt import Proxy
from erstwhile.system.settings import Settings

# The cookies.
_SESSION = "session"
_FORM = "form"
_BROWSER = "browser"
_LIFETIMES = {_SESSION: SESSION_SECONDS, _FORM: None, _BROWSER: 365 * 86_400}
# Each takes 32 MiB. The others wait without a thread, so they can't hold up the check of a token.
_HASHES_AT_ONCE = 2
_STALE = "That form is out of date, or this browser refuses cookies. Try again."

_Form = dict[str, str]

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Person:
    """A user who is signed in at a browser."""

    user: User
    csrf: str  # what a form must carry
    has_session: bool = True  # else only the proxy can sign them out


class SignIn:
    """The pages that sign people in and out, and the dashboard's gate on a server with accounts."""

    def __init__(self, site: Site, accounts: Accounts, settings: Settings) -> None:
        self._site = site
        self._accounts = accounts
        self._sessions = Sessions(accounts)
        self._proxy = Proxy(settings.http.sign_in, accounts) if settings.http.sign_in else None

    def routes(self) -> list[Route]:
        hashing = anyio.CapacityLimiter(_HASHES_AT_ONCE)
        return [
            Route("/sign-in", _endpoint(self._show_form), methods=["GET"]),
            Route("/sign-in", _endpoint(self._sign_in, hashing), methods=["POST"]),
            Route("/sign-out", _endpoint(self._sign_out), methods=["GET", "POST"]),
        ]

    def person(self, request: Request, form_key: str = "") -> Person | Response:
        """Return the person who asks, or a response that fetches their key, or sends them to sign in and then back.

        A form that leaves the page can't send a header, so its CSRF token, `form_key`, is the key.
        """
        person = self._signed_in_person(request, form_key)
        if person:
            return person
        if lacks_key(request) and self._cookie(request, _SESSION):
            return opening_page()
        back = own_address(request, without="token") if request.method == "GET" else "/"
        query = "" if back == "/" else f"?{urlencode({'next': back})}"
        return RedirectResponse(f"/sign-in{query}", 303)

    def admit(self, request: Request) -> Visitor | Response:
        """Return the dashboard's visitor, or the response that leads them to sign in."""
        person = self.person(request)
        if isinstance(person, Person):
            owned = {name: role == "owner" for name, role in person.user.spaces.items()}
            return Visitor(person.user.name, owned, person.csrf, self._site.url, person.has_session)
        if request.method == "POST":
            raise Unadmitted("You are signed out, and nothing was changed. Sign in again in another tab, and reload.")
        return person

    def _signed_in_person(self, request: Request, form_key: str = "") -> Person | None:
        with suppress(ErstwhileError):  # the page that asks for a passphrase says why
            user = self._proxy.user(request) if self._proxy else None
            if user:
                return Person(user, user.csrf, has_session=False)
        secret = self._cookie(request, _SESSION)
        user = self._sessions.user(secret)
        if user is None:
            return None
        key = session_key(user, secret)
        if not same(request.headers.get(KEY_HEADER, form_key), key):
            return None
        return Person(user, key)

    def _show_form(self, request: Request, form: _Form) -> Response:
        if self._signed_in_person(request):
            return RedirectResponse(_destination(form), 303)
        try:
            if self._proxy:
                self._proxy.user(request)
        except ErstwhileError as error:
            return self._page(request, form, 503 if isinstance(error, Unavailable) else 403, str(error))
        return self._page(request, form)

    def _sign_in(self, request: Request, form: _Form) -> Response:
        expected = self._cookie(request, _FORM)
        if not expected or not same(form.get("csrf", ""), expected):
            return self._page(request, form, 403, _STALE)
        address = address_of(request.scope)
        mark = self._cookie(request, _BROWSER)
        try:
            opened = self._sessions.open(form.get("name", ""), form.get("passphrase", ""), address=address, mark=mark)
        except TooManyTries as error:
            refusal = self._page(request, form, 429, str(error))
            refusal.headers["Retry-After"] = str(error.seconds)
            return refusal
        if not opened:
            logger.warning("a sign-in from %s failed", address)
            return self._page(request, form, 403, "That name and passphrase don't match. Try again.")
        logger.info("%s signed in from %s", opened.user.name, address)
        earlier = self._cookie(request, _SESSION)
        if earlier:
            self._sessions.close(earlier)
        response = key_page(session_key(opened.user, opened.secret), _destination(form))
        self._set_cookie(response, _SESSION, opened.secret)
        self._set_cookie(response, _BROWSER, opened.mark)
        return response

    def _sign_out(self, request: Request, form: _Form) -> Response:
        response = RedirectResponse("/sign-in", 303)
        is_submitted = request.method == "POST"
        person = self._signed_in_person(request, form.get("csrf", "") if is_submitted else "")
        if person is None:
            return opening_page() if lacks_key(request) else response
        if not (is_submitted and person.has_session and same(form.get("csrf", ""), person.csrf)):
            return html("sign_out.html", "Sign out", 403 if is_submitted else 200, person=person)
        self._sessions.close(self._cookie(request, _SESSION))
        self._set_cookie(response, _SESSION, "")
        return response

    def _page(self, request: Request, form: _Form, status: int = 200, problem: str = "") -> Response:
        """Return the sign-in page, with the cookie that its form must match."""
        csrf = self._cookie(request, _FORM) or secrets.token_urlsafe(32)
        shown = {"csrf": csrf, "next": _destination(form), "name": form.get("name", "")[:100], "problem": problem}
        page = html("sign_in.html", "Sign in", status, has_users=self._accounts.has_users(), **shown)
        self._set_cookie(page, _FORM, csrf)
        return page

    def _cookie(self, request: Request, cookie: str) -> str:
        """Return a cookie's value, or "" if it is missing or malformed."""
        value = request.cookies.get(self._site.cookie(cookie), "")
        return value if re.fullmatch(r"[A-Za-z0-9._-]{32,128}", value) else ""

    def _set_cookie(self, response: Response, cookie: str, value: str) -> None:
        lifetime = _LIFETIMES[cookie] if value else 0
        response.set_cookie(self._site.cookie(cookie), value, lifetime, secure=self._site.is_secure, httponly=True)


def session_key(user: User, secret: str) -> str:
    """Return the key that must accompany a session's cookie. It can't be worked out from the cookie alone."""
    return hmac.new(user.csrf.encode(), secret.encode(), "sha256").hexdigest()


def _endpoint(
    answer: Callable[[Request, _Form], Response], limiter: anyio.CapacityLimiter | None = None
) -> Callable[[Request], Awaitable[Response]]:
    """Return an endpoint that reads the form or the query, and answers it in a thread."""

    async def endpoint(request: Request) -> Response:
        given = await request.form(max_files=0, max_fields=20) if request.method == "POST" else request.query_params
        form = {name: str(value) for name, value in given.items()}
        try:
            return await anyio.to_thread.run_sync(answer, request, form, limiter=limiter)
        except Unavailable as error:
            return html("problem.html", "That didn't work", 503, problem=public_message(error))

    return endpoint


def _destination(form: _Form) -> str:
    """Return where to go after signing in, which is always a path of this site.

    A browser reads a backslash as a slash, and skips tabs and line breaks.
    """
    wanted = form.get("next", "")
    return wanted if re.fullmatch(r"/(?!/)[!-\[\]-~]*", wanted) else "/"
