import base64
import hashlib
import html
import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import takewhile
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest

from erstwhile.app.accounts.passphrases import digest
from erstwhile.app.accounts.users import Accounts
from erstwhile.server.http.sign_in import session_key
from erstwhile.server.oauth import clients, protocol
from erstwhile.store.accounts import sessions
from erstwhile.system.settings import load_settings
from tests.driving import run, run_json

URL = "https://memory.example"
CALLBACK = "https://claude.ai/api/mcp/auth_callback"
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
MINUTE, DAY = 60, 86_400


class App:
    """A client, and the browser of a person who is signed in. Redirects are read, and never followed."""

    def __init__(self, server, session, **metadata):
        self.server, self.session = server, session
        self.registered = register(server, **metadata).json()
        self.id = self.registered["client_id"]

    def ask(self, form=None, headers=None, **changed):
        query = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": self.registered["redirect_uris"][0],
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
            "state": "a b&c",
            "resource": f"{URL}/mcp",
        }
        sent = {"params": query | changed, "data": form, "headers": self.session if headers is None else headers}
        return self.server.http.request("POST" if form else "GET", "/authorize", **sent)

    def answer(self, *spaces, answer="allow", **changed):
        csrf = re.search(r'name="csrf" value="(.*?)"', self.ask(**changed).text)[1]
        return self.ask({"csrf": csrf, "answer": answer, "space": spaces}, **changed)

    def code(self, *spaces, **changed):
        return query_of(self.answer(*spaces or ["ana:direct"], **changed).headers["location"])["code"]

    def post(self, path, on=None, auth=None, **form):
        return (on or self.server).http.post(path, data={"client_id": self.id} | form, auth=auth)

    def redeem(self, code, **changed):
        return self.post(
            "/token", **{"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER} | changed
        )

    def connect(self, *spaces):
        return self.redeem(self.code(*spaces)).json()

    def refresh(self, tokens, **changed):
        return self.post("/token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changed)


def register(server, address="192.0.2.1", **changed):
    metadata = {"client_name": "Claude", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
    return server.http.post("/register", json=metadata | changed, headers={"X-Forwarded-For": address})


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def error_of(response):
    return response.status_code, response.json()["error"]


def works(server, tokens):
    return {200: True, 401: False}[server.rpc(tokens["access_token"], "ping").status_code]


def rows(accounts, table):
    with accounts.database.reading() as connection:
        return connection.run(f"SELECT * FROM {table}")


@pytest.fixture
def accounts(home):
    with closing(Accounts(load_settings())) as opened:
        yield opened


@pytest.fixture
def session(accounts):
    secret, ana = secrets.token_urlsafe(32), accounts.add_user("ana", {"ana": "owner", "team": "inbox"})
    with accounts.database.writing() as connection:
        sessions.add(connection, digest(secret), ana.id, 2**62)
    return {"Cookie": f"__Host-erstwhile-session={secret}", "Erstwhile-Key": session_key(ana, secret)}


@pytest.fixture
def server(served, session):
    return served(url=URL)


@pytest.fixture
def app(server, session):
    return App(server, session)


@pytest.fixture
def clock(monkeypatch):
    """Sets the time, in seconds from now."""
    return lambda seconds: monkeypatch.setattr(
        "erstwhile.system.clock.time", SimpleNamespace(time_ns=lambda: time.time_ns() + seconds * 10**9)
    )


@pytest.mark.no_space
def test_a_redirect_is_https_loopback_or_an_apps_own_and_matches_exactly_but_for_a_loopback_port():
    good = {
        CALLBACK: ("web", "claude.ai"),
        "https://chatgpt.com/connector_platform_oauth_redirect": ("web", "chatgpt.com"),
        "https://evil.example/@claude.ai": ("web", "evil.example"),
        "http://localhost:3118/callback": ("loopback", "localhost"),
        "http://127.0.0.1:33418": ("loopback", "127.0.0.1"),
        "http://[::1]/cb?a=1": ("loopback", "[::1]"),
        "cursor://anysphere.cursor-mcp/oauth/callback": ("app", "cursor"),
        "com.example.app:/callback": ("app", "com.example.app"),
    }
    bad = [
        *("javascript://x/%0aalert(1)", "data:/text/html,x", "file:///etc/passwd", "blob:https://a.example/b"),
        *("ms-msdt:/id", "googlechromes://evil.example", "http://example.com/", "http://localhost.evil.example/"),
        *("http://localhost:80@evil.example/", "https://claude.ai@evil.example/", "https://evil.example\\.claude.ai/"),
        *("https://clаude.ai/", "https://claude%2eai/", "https:///x", "//a.example/", "/callback", ""),
        *(f"{CALLBACK}#x", f"{CALLBACK}\n", f"{CALLBACK}/{'x' * 500}"),
    ]
    registered = [CALLBACK, "http://127.0.0.1/cb", "http://localhost:1"]
    matching = [CALLBACK, "http://127.0.0.1:50000/cb", "http://localhost:2/"]
    others = [f"{CALLBACK}/", f"{CALLBACK}?a=1", CALLBACK.replace(".ai", ".ai:8443"), "http://localhost:1/cb"]

    assert {uri: protocol.destination(uri) for uri in good} == good
    assert list(filter(protocol.destination, bad)) == []
    assert [uri for uri in matching + others if protocol.is_among(uri, registered)] == matching


@pytest.mark.sqlite
def test_discovery_names_one_issuer_and_only_its_open_paths_answer_other_sites(server, served):
    other = {"Origin": "https://other.example"}
    preflight = other | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}

    for path in ("oauth-protected-resource", "oauth-protected-resource/mcp"):
        found = server.http.get(f"/.well-known/{path}", headers=other)
        assert (found.json()["resource"], found.json()["authorization_servers"]) == (f"{URL}/mcp", [URL])
        assert found.headers["access-control-allow-origin"] == "*"
    about = server.http.get("/.well-known/oauth-authorization-server").json()
    assert (about["issuer"], about["code_challenge_methods_supported"]) == (URL, ["S256"])
    assert about["authorization_response_iss_parameter_supported"]
    assert about["client_id_metadata_document_supported"] is True
    statuses = [server.http.options(path, headers=preflight).status_code for path in ("/token", "/authorize", "/mcp")]
    assert statuses == [200, 403, 403]

    local = served()
    found = local.http.get("/.well-known/oauth-protected-resource/mcp", headers={"Host": f"localhost:{local.port}"})
    assert found.json()["resource"] == f"http://localhost:{local.port}/mcp"


def test_registration_is_bounded_and_a_flood_displaces_only_its_own(app, session, accounts, clock, monkeypatch):
    server = app.server
    for uris in ([], [CALLBACK] * 11, [CALLBACK, "javascript:alert(1)"]):
        assert error_of(register(server, redirect_uris=uris)) == (400, "invalid_redirect_uri")
    for wrong in (
        {"client_name": "x" * 20_000},
        {"client_name": 7},
        {"grant_types": ["client_credentials"]},
        {"token_endpoint_auth_method": "private_key_jwt"},
    ):
        assert error_of(register(server, **wrong)) == (400, "invalid_client_metadata")

    monkeypatch.setattr(clients, "MOST_UNUSED", 5)
    app.code()
    waiting = App(server, session, client_name="\0", scope="claudeai", logo_uri="no address")
    flood = (register(server, "2001:db8::1").status_code for _ in range(100))

    assert list(takewhile(lambda status: status != 429, flood)) in [[201] * allowed for allowed in range(20, 30)]
    assert {register(server, f"2001:db8:0:{number}::1").status_code for number in range(1, 9)} == {201}
    assert len(rows(accounts, "oauth_clients")) == 6
    assert waiting.ask().status_code == 200

    clock(31 * DAY)
    assert (app.ask().status_code, waiting.ask().status_code) == (200, 400)
    register(server)
    assert [len(rows(accounts, table)) for table in ("oauth_clients", "oauth_families", "grants")] == [2, 0, 0]


@pytest.mark.sqlite
def test_a_faulty_request_sends_the_browser_to_no_site_by_itself(app, session):
    local = App(app.server, session, redirect_uris=["http://localhost/cb?kept=1"])
    unknown = [{"client_id": "https://a.example/c.json"}, {"client_id": "\0"}, {"redirect_uri": "https://a.example/"}]
    for changed in [*unknown, {"redirect_uri": [CALLBACK, "https://a.example/"]}]:
        page = app.ask(response_type="token", **changed)
        assert page.status_code == 400
        assert "location" not in page.headers and "https://" not in page.text

    for changed, error in [
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"code_challenge": ""}, "invalid_request"),
        ({"code_challenge_method": ""}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"resource": [f"{URL}/mcp", f"{URL}/mcp/../x"]}, "invalid_target"),
        ({"resource": f"{URL}/mcp#x"}, "invalid_target"),
    ]:
        page, told = app.ask(**changed), query_of(local.ask(**changed).headers["location"])
        assert (page.status_code, page.headers.get("location")) == (400, None)
        assert query_of(html.unescape(re.search(f'href="({CALLBACK}.*?)"', page.text)[1]))["error"] == error
        assert (told["kept"], told["error"], told["state"], told["iss"]) == ("1", error, "a b&c", URL)

    for resource in ("", "HTTPS://Memory.Example:443/mcp/", f"{URL}/"):
        assert app.ask(resource=resource, scope="claudeai read write offline_access").status_code == 200


def test_a_consent_is_the_persons_own_and_never_above_their_role(server, session, accounts):
    app = App(server, session, client_name="../Ben")
    forged = {"answer": "allow", "space": "ana:direct", "csrf": "guess"}

    assert app.ask(headers={}).headers["location"].startswith("/sign-in?next=%2Fauthorize")
    assert app.ask(forged, headers={}).headers["location"].startswith("/authorize?")
    assert app.ask(forged).status_code == 403
    assert "frame-ancestors 'none'" in app.ask().headers["content-security-policy"]
    for spaces in ([], ["team:direct"], ["ana:owner"], ["ana:direct", "ben:read-only"], ["ana:direct", "ana:inbox"]):
        assert app.answer(*spaces).status_code == 400
    denied = app.answer("ana:direct", answer="deny")
    assert query_of(denied.headers["location"]) == {"error": "access_denied", "state": "a b&c", "iss": URL}
    assert accounts.grants() == []

    tokens = app.connect("team:inbox")
    token, memories = tokens["access_token"], [{"text": "The launch is in May."}]
    assert [(issued.actor, issued.spaces) for issued in accounts.grants()] == [("ana/ben", {"team": "inbox"})]
    assert server.call(token, "remember", memories=memories)["memories"][0]["outcome"] == "proposed"
    assert "error" in server.call(token, "search", query="launch", spaces=["ana"])
    assert app.ask(headers={"Authorization": f"Bearer {token}"}).status_code == 303

    accounts.set_user("ana", spaces={"team": "read-only"})
    assert "remember" not in [tool["name"] for tool in server.rpc(token, "tools/list").json()["result"]["tools"]]
    accounts.remove_user("ana")
    assert not works(server, tokens)
    assert error_of(app.refresh(tokens)) == (400, "invalid_grant")


def test_a_code_works_once_for_its_own_client_and_a_replay_revokes_what_it_gave(app, session, accounts, clock):
    secretive = App(app.server, session, token_endpoint_auth_method=None)
    secret, code, late = secretive.registered["client_secret"], app.code(), app.code()

    for changed, error in [
        ({"code_verifier": "w" * 43}, (400, "invalid_grant")),
        ({"code_verifier": CHALLENGE}, (400, "invalid_grant")),
        ({"code_verifier": ""}, (400, "invalid_request")),
        ({"redirect_uri": "https://a.example/"}, (400, "invalid_grant")),
        ({"resource": "https://other.example/mcp"}, (400, "invalid_target")),
        ({"grant_type": "password"}, (400, "unsupported_grant_type")),
        ({"client_id": "unknown\0"}, (401, "invalid_client")),
        ({"client_id": secretive.id}, (401, "invalid_client")),
        ({"client_id": "", "auth": (secretive.id, "wrong")}, (401, "invalid_client")),
        ({"client_id": "", "auth": (secretive.id, secret)}, (400, "invalid_grant")),
    ]:
        assert error_of(app.redeem(code, **changed)) == error
    tokens = app.redeem(code, redirect_uri=CALLBACK, resource=f"{URL}/mcp").json()
    assert secretive.redeem(secretive.code(), client_secret=secret).status_code == 200

    stored = str([rows(accounts, table) for table in ("oauth_clients", "oauth_families", "grants")])
    assert not [each for each in (secret, code, tokens["refresh_token"][:29]) if each in stored]
    app.redeem(code, code_verifier="w" * 43)
    assert works(app.server, tokens)
    assert error_of(app.redeem(code)) == (400, "invalid_grant")
    assert not works(app.server, tokens)
    assert error_of(app.refresh(tokens)) == (400, "invalid_grant")
    clock(5 * MINUTE)
    assert error_of(app.redeem(late)) == (400, "invalid_grant")


def test_racing_refreshes_share_one_successor_and_any_other_reuse_revokes_the_family(app, served, clock):
    one, other = app.server, served(url=URL)
    first, slow, idle = app.connect(), app.connect(), app.connect()

    with ThreadPoolExecutor(6) as pool:
        raced = list(pool.map(lambda server: app.refresh(first, on=server).json(), [one, other] * 3))
    assert len({tokens["refresh_token"] for tokens in raced} - {first["refresh_token"]}) == 1
    assert all(works(other, tokens) for tokens in raced)

    third = app.refresh(raced[0]).json()
    assert error_of(app.refresh(first, on=other)) == (400, "invalid_grant")
    assert not works(one, third)
    assert error_of(app.refresh(third)) == (400, "invalid_grant")

    second = app.refresh(slow).json()
    clock(MINUTE)
    assert works(one, second)
    assert error_of(app.refresh(slow)) == (400, "invalid_grant")
    assert not works(one, second)

    ahead = app.connect()
    clock(2 * DAY)
    app.refresh(ahead)
    clock(MINUTE)
    assert error_of(app.refresh(ahead)) == (400, "invalid_grant")

    for day in (89, 178):
        clock(day * DAY)
        idle = app.refresh(idle).json()
    clock(269 * DAY)
    assert error_of(app.refresh(idle)) == (400, "invalid_grant")


def test_revoking_either_token_or_the_consent_ends_both_at_once(app, session):
    stranger = App(app.server, session)
    for kind in ("access_token", "refresh_token"):
        tokens = app.connect()
        assert error_of(stranger.refresh(tokens)) == (400, "invalid_grant")
        assert stranger.post("/revoke", token=tokens[kind]).status_code == 200
        assert works(app.server, tokens)
        assert app.post("/revoke", token=tokens[kind], token_type_hint="other").status_code == 200
        assert not works(app.server, tokens)
        assert error_of(app.refresh(tokens)) == (400, "invalid_grant")
    assert app.post("/revoke", token="unknown é\0").status_code == 200

    tokens = app.connect()
    (listed,) = run_json("tokens", "list")["tokens"]
    assert (listed["actor"], listed["client"]) == ("ana/claude", "Claude")
    run("tokens", "revoke", listed["id"])
    assert not works(app.server, tokens)


def test_only_a_live_token_of_a_published_key_and_for_this_audience_is_admitted(app, accounts, clock):
    server, first = app.server, app.connect()

    def published():
        return jwt.PyJWKSet.from_dict(server.http.get("/.well-known/jwks.json").json())

    header = jwt.get_unverified_header(first["access_token"])
    claims = jwt.decode(first["access_token"], published()[header["kid"]], audience=f"{URL}/mcp", issuer=URL)
    assert (header["alg"], header["typ"], claims["exp"] - claims["iat"]) == ("RS256", "at+jwt", first["expires_in"])

    ((_, _, private, *_),) = rows(accounts, "oauth_keys")
    key = jwt.get_algorithm_by_name("RS256").prepare_key(private)
    headless, _ = accounts.create_token("laptop", {"ana": "direct"}, is_device=True)
    changes = [{"aud": "https://other.example/mcp"}, {"iss": "https://other.example"}, {"exp": 1}, {"sid": headless.id}]
    wrong = [
        *(jwt.encode(claims | changed, key, "RS256", header) for changed in changes),
        jwt.encode(claims, key, "RS256", header | {"typ": "JWT"}),
        jwt.encode(claims, "k" * 32, headers=header | {"alg": "HS256"}),
        jwt.encode(claims, None, headers=header | {"alg": "none"}),
        first["access_token"][:-8] + "A" * 8,
        first["refresh_token"],
        base64.b64encode(b"[" * 3_000).decode() + ".e30.",
    ]
    assert works(server, {"access_token": jwt.encode(claims, key, "RS256", header)})
    assert [works(server, {"access_token": token}) for token in wrong] == [False] * len(wrong)

    made = run_json("tokens", "rotate-key")["key"]
    second = app.refresh(first).json()
    assert jwt.get_unverified_header(second["access_token"])["kid"] == made
    assert works(server, first) and works(server, second)
    assert private not in [row[2] for row in rows(accounts, "oauth_keys")]

    made = run_json("tokens", "rotate-key", "--leaked")["key"]
    assert not works(server, first) and not works(server, second)
    assert [key.key_id for key in published().keys] == [made]

    clock(30 * DAY)
    assert works(server, app.refresh(second).json())
    assert len(published().keys) == 2
    clock(30 * DAY + 60 * MINUTE + 1)
    assert made not in [key.key_id for key in published().keys]
