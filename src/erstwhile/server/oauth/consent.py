"""The page where a person lets an app in. The request stays in its address, and is checked again with the answer."""

import re
from dataclasses import dataclass

import anyio.from_thread
from starlette.requests import Request
from starlette.responses import Response

from erstwhile.app.accounts.users import Accounts, User, modes_of
from erstwhile.model.errors import Refused
from erstwhile.model.records import Mode
from erstwhile.model.secrets import scrub
from erstwhile.server.dashboard.middleware import POLICY
from erstwhile.server.dashboard.security import own_address, same
from erstwhile.server.dashboard.templating import html
from erstwhile.server.http.middleware import Site
from erstwhile.server.http.sign_in import Person, SignIn
from erstwhile.server.oauth import clients, documents, protocol, tokens
from erstwhile.server.oauth.documents import Documents
from erstwhile.server.oauth.protocol import Denied, Parameters, check_resource
from erstwhile.store.accounts.oauth import Client

# Chromium holds every redirect after a form to `form-action`, also those that the app's own callback makes.
_POLICY = POLICY.replace("form-action 'self'; ", "")
_AGAIN = "Remove this server from the app, and add it again."
_STATE_CHARS = 4_096
_LABEL_CHARS = 32


@dataclass(frozen=True, slots=True)
class _Authorization:
    """A client, and an address that it registered."""

    client: Client
    uri: str
    kind: protocol.Kind
    place: str
    state: str


class Consent:
    """The authorization endpoint, where a signed-in person allows or denies an app."""

    def __init__(self, site: Site, accounts: Accounts, sign_in: SignIn, published: Documents | None) -> None:
        self._site = site
        self._accounts = accounts
        self._sign_in = sign_in
        self._published = published

    def answer(self, request: Request, body: bytes) -> Response:
        """Show the consent page, or act on the answer that was posted from it."""
        given = Parameters(request.scope["query_string"])
        form = Parameters(body)
        client = self._client(given.required("client_id"), request, form)
        if isinstance(client, Response):
            return client
        asking = self._authorization(client, given)
        try:
            challenge = _challenge(given)
            check_resource(given, self._site)
        except Denied as denied:
            return self._refusal(asking, denied)
        person = self._person(request, form)
        if isinstance(person, Response):
            return person
        if request.method != "POST":
            return self._page(asking, person, _suggested(person.user))
        return self._decide(asking, challenge, person, form)

    def _person(self, request: Request, form: Parameters) -> Person | Response:
        """Return who is signed in, or the response that leads to signing in."""
        person = self._sign_in.person(request, form.get("csrf"))
        if not isinstance(person, Response):
            return person
        # The opening page becomes the consent page, which stays under this policy.
        person.headers["Content-Security-Policy"] = _POLICY
        return _redirect(own_address(request)) if request.method == "POST" else person

    def _client(self, id: str, request: Request, form: Parameters) -> Client | Response:
        """Return the app that asks. A document is fetched only for a person who has signed in."""
        if not documents.is_address(id):
            client = clients.find(self._accounts.database, id)
            if not client:
                raise Denied("invalid_client", f"This app is not registered here, or no longer. {_AGAIN}")
            return client
        if not self._published:
            raise Denied("invalid_client", f"This server is set `offline`, so it fetches no app's document. {_AGAIN}")
        person = self._person(request, form)
        if isinstance(person, Response):
            return person
        return anyio.from_thread.run(self._published.client, id, person.user.id)

    def _authorization(self, client: Client, given: Parameters) -> _Authorization:
        uris = client.redirect_uris
        uri = given.get("redirect_uri")
        if not uri and len(uris) == 1:
            uri = uris[0]
        destination = protocol.destination(uri)
        if not destination or not protocol.is_among(uri, uris):
            raise Denied("invalid_request", f"The app didn't register the address that it wants you sent to. {_AGAIN}")
        state = given.get("state")
        if len(state) > _STATE_CHARS:
            raise Denied("invalid_request", f"The app's state may have {_STATE_CHARS:,} characters at most.")
        return _Authorization(client, uri, *destination, state)

    def _decide(self, asking: _Authorization, challenge: str, person: Person, form: Parameters) -> Response:
        if not same(form.get("csrf"), person.csrf):
            raise Denied("access_denied", "That form is not from this server, or is out of date. Connect again.", 403)
        if form.get("answer") != "allow":
            return _redirect(self._back(asking, error="access_denied"))
        user = person.user
        client = asking.client
        try:
            chosen = _chosen(user, form)
            issued = self._accounts.create_consent(user, _actor(user, client), chosen, client=client.name or "app")
        except Refused as error:
            return self._page(asking, person, {}, problem=str(error))
        code = tokens.new_code(self._accounts.database, issued.id, client, asking.uri, challenge)
        return _redirect(self._back(asking, code=code))

    def _page(self, asking: _Authorization, person: Person, chosen: dict[str, Mode], problem: str = "") -> Response:
        response = html(
            "consent.html",
            "Connect an app",
            400 if problem else 200,
            asking=asking,
            publisher=documents.host(asking.client),
            is_local_only=all(map(protocol.is_local, asking.client.redirect_uris)),
            person=person,
            actor=_actor(person.user, asking.client),
            offered={name: modes_of(role) for name, role in person.user.spaces.items()},
            chosen=chosen,
            problem=problem,
        )
        response.headers["Content-Security-Policy"] = _POLICY
        return response

    def _refusal(self, asking: _Authorization, denied: Denied) -> Response:
        """Answer a faulty request.

        Anyone can register any site, so only a person's click sends the browser off this machine.
        """
        back = self._back(asking, error=denied.code, error_description=str(denied))
        if asking.kind == "loopback":
            return _redirect(back)
        return problem_page(denied.status, f"The app's request is faulty. {denied}", back=back, place=asking.place)

    def _back(self, asking: _Authorization, **values: str) -> str:
        return protocol.with_query(asking.uri, **values, state=asking.state, iss=self._site.url)


def problem_page(status: int, problem: str, *, back: str = "", place: str = "") -> Response:
    return html("consent_problem.html", "The app can't be connected", status, problem=problem, back=back, place=place)


def _redirect(uri: str) -> Response:
    """Redirect with a 303. With a 307, the browser would post the form, and its CSRF token, to the app."""
    return Response(status_code=303, headers={"Location": uri})


def _challenge(given: Parameters) -> str:
    if given.required("response_type") != "code":
        raise Denied("unsupported_response_type", "The response_type must be code.")
    challenge = given.get("code_challenge")
    if given.get("code_challenge_method") != "S256" or not re.fullmatch(r"[A-Za-z0-9_-]{43}", challenge):
        raise Denied("invalid_request", "Use PKCE: a code_challenge of 43 characters, with the method S256.")
    return challenge


def _suggested(user: User) -> dict[str, Mode]:
    return {name: modes_of(role)[0] for name, role in list(user.spaces.items())[:1]}


def _chosen(user: User, form: Parameters) -> dict[str, Mode]:
    """Return the spaces and modes that the form picks, in the user's own order, since the first is the default."""
    picked = set(form.every("space"))
    chosen: dict[str, Mode] = {}
    for name, role in user.spaces.items():
        for mode in modes_of(role):
            if f"{name}:{mode}" in picked:
                chosen[name] = mode
    if len(chosen) != len(picked):
        raise Refused("That is more than you may hand on. Choose again.")
    if not chosen:
        raise Refused("Choose at least one space, or deny the app.")
    return chosen


def _actor(user: User, client: Client) -> str:
    """Return the name under which an app acts.

    No user's name has a slash, so whatever an app calls itself, it acts under the person who let it in.
    """
    label = "-".join(re.findall(r"[a-z0-9]+", client.name.lower()))[:_LABEL_CHARS].rstrip("-")
    actor = f"{user.name}/{label}"
    return actor if label and scrub(actor).text == actor else f"{user.name}/app"
