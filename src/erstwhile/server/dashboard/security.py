"""Who may see the dashboard, and the gate of `erstwhile ui`.

No cookie admits anyone by itself, since browsers send cookies to every port of a host. A browser keeps a key in its
storage, which belongs to one port, and the dashboard's scripts send it in a header.
"""

import hmac
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import Response

from erstwhile.model.errors import Refused
from erstwhile.server.dashboard.templating import html
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import Settings, user_name

KEY_HEADER = "Erstwhile-Key"


class Unadmitted(Refused):
    """Nothing shows who is asking."""


@dataclass(frozen=True, slots=True)
class Visitor:
    """Someone who was admitted, and the spaces that they may see."""

    name: str
    spaces: Mapping[str, bool]  # whether they own each, or may only look; the first is the default
    csrf: str  # what a form must carry, which no other site can read
    server: str = ""  # the address at which they signed in, if they did
    can_sign_out: bool = False

    @property
    def is_local(self) -> bool:
        """Tell whether the machine is theirs.

        To own a space is not to own the machine's files, its commands or its other spaces.
        """
        return not self.server


class Gate(Protocol):
    """Decides who is admitted."""

    def admit(self, request: Request) -> Visitor | Response:
        """Return the visitor, or a response to send in place of the page. Raise `Unadmitted` for a stranger."""


def same(given: str, expected: str) -> bool:
    """Compare two secrets in constant time."""
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def own_address(request: Request, *, without: str = "") -> str:
    """Return the request's path and query, in a form that no browser takes for another site's."""
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != without])
    path = "/" + quote(request.scope["path"].lstrip("/"), safe="/@")
    return f"{path}?{query}" if query else path


def lacks_key(request: Request) -> bool:
    """Tell whether a page is asked for without a key, as it is when a browser opens its address."""
    return request.method != "POST" and KEY_HEADER not in request.headers


def opening_page() -> Response:
    """Return the page whose script asks for the same address again, with the browser's key."""
    return html("opening.html", "", 401, key="")


def key_page(key: str, destination: str) -> Response:
    """Return the page that stores `key` in the browser, and goes on to `destination`."""
    return html("opening.html", "", key=key, next=destination)


class TokenGate:
    """Admits whoever holds the address that `erstwhile ui` printed.

    Its secrets live in this process alone, so nothing that an agent can ask for reveals them.
    """

    def __init__(self, settings: Settings) -> None:
        self.token = secrets.token_urlsafe(24)
        self._settings = settings
        self._csrf = secrets.token_urlsafe(24)
        self._single_use: dict[str, bool] = {}

    def single_use_token(self) -> str:
        """Return a token for a browser's command line, which other users of the machine can read."""
        token = secrets.token_urlsafe(24)
        self._single_use[token] = True
        return token

    def admit(self, request: Request) -> Visitor | Response:
        token = request.query_params.get("token", "")
        if request.method == "GET" and (same(token, self.token) or self._single_use.pop(token, False)):
            return key_page(self.token, own_address(request, without="token"))
        if lacks_key(request):
            return opening_page()
        if not same(request.headers.get(KEY_HEADER, ""), self.token):
            raise Unadmitted("Open the whole address that `erstwhile ui` printed. Its token changes at each start.")
        spaces = [*self._settings.grants, *storage_of(self._settings).names()]
        return Visitor(self._settings.actor or user_name(), dict.fromkeys(spaces, True), self._csrf)
