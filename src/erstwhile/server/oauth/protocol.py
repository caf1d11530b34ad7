"""The rules that OAuth's endpoints share: parameters, refusals, redirect addresses and lifetimes.

A redirect address is kept and compared as its client spelt it.
"""

import re
from collections.abc import Iterable
from typing import Literal
from urllib.parse import parse_qsl, urlencode

from erstwhile.model.errors import Refused
from erstwhile.model.time.dates import DAY, HOUR, MINUTE
from erstwhile.server.http.middleware import Site

# How long each thing lasts, in microseconds.
CODE = 5 * MINUTE
# Revocation doesn't wait for this, and each refresh is a chance for a client's processes to fall out of step.
ACCESS_TOKEN = HOUR
IDLE_CONSENT = 90 * DAY
# Longer than the 30 seconds that claude.ai waits for a refresh before it gives up on the reply.
RETRY = MINUTE
SIGNING_KEY = 30 * DAY
# A client that has lost its registration is often stuck: it keeps its id, and the error reaches only the browser.
UNUSED_CLIENT = 30 * DAY
IDLE_CLIENT = 365 * DAY

_MOST_PARAMETERS = 1_000

Kind = Literal["web", "loopback", "app"]

CHARS = 500
# Strict enough that a browser and the consent page can't read different hosts in one address.
_PATH = r"[\w.~%!$&'()*+,;=:@/?-]*"
_PORT = r"(?::\d{1,5})?"
_WEB = re.compile(rf"https://([\w.-]+){_PORT}((?:[/?]{_PATH})?)", re.ASCII)
_LOOPBACK = re.compile(rf"http://(127\.0\.0\.1|\[::1\]|localhost){_PORT}((?:[/?]{_PATH})?)", re.ASCII)
# A list of bad schemes would never be whole: many open a web page, or run something. RFC 8252 asks apps for a
# reversed domain name, which these editors don't use.
_EDITORS = "cursor|kiro|vscode|vscode-insiders|vscodium|windsurf|zed"
_APP = re.compile(rf"({_EDITORS}|[a-z][a-z\d-]*(?:\.[a-z\d-]+)+):(/{_PATH})", re.ASCII)
_KINDS: dict[Kind, re.Pattern[str]] = {"web": _WEB, "loopback": _LOOPBACK, "app": _APP}


class Denied(Refused):
    """A refusal, with OAuth's code for it. The message is plain ASCII, and never repeats the request."""

    def __init__(self, code: str, message: str, status: int = 400, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.headers = headers


class Parameters:
    """The parameters of a query or a form. An empty one is absent, and an unknown one is ignored."""

    def __init__(self, encoded: bytes) -> None:
        try:
            self._pairs = parse_qsl(encoded.decode(), errors="strict", max_num_fields=_MOST_PARAMETERS)
        except ValueError:
            raise Denied("invalid_request", f"Send at most {_MOST_PARAMETERS:,} parameters, in UTF-8.") from None

    def every(self, name: str) -> list[str]:
        return [value for key, value in self._pairs if key == name]

    def get(self, name: str) -> str:
        """Return a parameter's value, or "" if it is absent. One that is repeated is refused."""
        values = self.every(name)
        if len(values) > 1:
            raise Denied("invalid_request", f"Send the parameter {name} only once.")
        return values[0] if values else ""

    def required(self, name: str) -> str:
        value = self.get(name)
        if not value:
            raise Denied("invalid_request", f"The parameter {name} is missing.")
        return value


def check_resource(given: Parameters, site: Site) -> None:
    """Refuse a request for another resource than this server.

    Older clients name none. There is only the one, so every token is for it however it was spelt.
    """
    ours = {origin + path for origin in site.origins for path in ("", "/mcp")}
    if not ours.issuperset(map(_canonical, given.every("resource"))):
        raise Denied("invalid_target", f"Tokens from here are only for {site.resource}. Give the app that address.")


def _canonical(resource: str) -> str:
    scheme, _, rest = resource.partition("://")
    host, slash, path = rest.partition("/")
    default_port = ":443" if scheme.lower() == "https" else ":80"
    origin = f"{scheme}://{host}".lower().removesuffix(default_port)
    return f"{origin}{slash}{path}".removesuffix("/") if resource.isascii() else ""


def destination(uri: str) -> tuple[Kind, str] | None:
    """Return a redirect address's kind, with its host or an app's scheme. None if it may not be registered."""
    if len(uri) > CHARS:
        return None
    for kind, pattern in _KINDS.items():
        match = pattern.fullmatch(uri)
        if match:
            return kind, match[1].lower()
    return None


def is_local(uri: str) -> bool:
    """Tell whether a redirect address leads to the person's own computer, by http or https."""
    found = destination(uri)
    return found is not None and found[1] in ("127.0.0.1", "[::1]", "localhost")


def is_among(uri: str, registered: Iterable[str]) -> bool:
    """Tell whether an address is registered. Only a loopback port may differ: a program learns it as it listens."""
    return destination(uri) is not None and _portless(uri) in map(_portless, registered)


def _portless(uri: str) -> str:
    match = _LOOPBACK.fullmatch(uri)
    if not match:
        return uri
    return f"http://{match[1]}{match[2] or '/'}"


def with_query(uri: str, **values: str) -> str:
    """Return the address with those of the values that are not empty added to its query."""
    separator = "&" if "?" in uri else "?"
    return uri + separator + urlencode({name: value for name, value in values.items() if value})
