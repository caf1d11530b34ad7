import json
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx2
import jwt
import lxml.html
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.algorithms import ECAlgorithm, RSAAlgorithm

from erstwhile import Memory
from erstwhile.app.accounts import passphrases, sessions
from erstwhile.app.accounts.users import Accounts
from erstwhile.server.dashboard.request import every_route
from erstwhile.server.http import proxy_jwt as issuer_module
from erstwhile.system.settings import load_settings
from tests.driving import run, store
from tests.server.dashboard.conftest import chromium, watched
from tests.server.dashboard.test_every_page import shape
from tests.server.dashboard.test_other_ports import sent_to_another_port

PASSPHRASE = "correct horse battery staple"


@pytest.fixture
def accounts(home, monkeypatch):
    """With a cheap hash, since many are checked. The tests of the commands use the real cost."""
    monkeypatch.setattr(passphrases, "_COST", (2**8, 8, 1))
    with closing(Accounts(load_settings())) as opened:
        yield opened


@pytest.fixture
def ana(accounts):
    return accounts.add_user("ana", {"team": "owner"}, email="ana@example.com", passphrase=PASSPHRASE)


@pytest.fixture
def visiting():
    """Call it for a new browser, as far as HTTP goes. The server believes a proxy on loopback about its address."""
    with ExitStack() as stack:
        yield lambda server, address="192.0.2.1": stack.enter_context(
            httpx2.Client(base_url=server.url, headers={"X-Forwarded-For": address}, trust_env=False, verify=False)
        )


def csrf_in(page):
    return re.search(r'name="csrf" (?:value|content)="(.*?)"', page.text)[1]


def sign_in(client, name="ana", passphrase=PASSPHRASE, **more):
    form = {"csrf": csrf_in(client.get("/sign-in")), "name": name, "passphrase": passphrase}
    reply = client.post("/sign-in", data=form | more)
    keep_key(client, reply)
    return reply


def keep_key(client, reply):
    for key in re.findall('data-key="(.*?)"', reply.text):
        client.headers["Erstwhile-Key"] = key


def is_in(client):
    return client.get("/s/team/pulse").status_code == 200


def later(monkeypatch, seconds):
    now = sessions.now
    monkeypatch.setattr(sessions, "now", lambda: now() + seconds * 10**6)


def routes(space, id="x"):
    return [(route.method, f"/s/{space}" + re.sub(r"{.*?}", id, route.path), route) for route in every_route()]


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_person_signs_in_where_they_were_going_and_out_again(accounts, served):
    server = served()
    with chromium() as tab, watched(tab, server.url) as page:
        page.goto(f"{server.url}/s/team/search?query=tea")
        page.get_by_text("erstwhile users add NAME").wait_for()

        accounts.add_user("ana", {"team": "owner"}, passphrase=PASSPHRASE)
        page.reload()
        page.get_by_label("Name").fill("Ana ")
        page.get_by_label("Passphrase").fill("wrong")
        page.keyboard.press("Enter")
        page.get_by_text("don't match").wait_for()
        page.get_by_label("Passphrase").fill(PASSPHRASE)
        page.keyboard.press("Enter")
        page.wait_for_url("**/s/team/search?query=tea")
        assert page.evaluate("document.cookie") == ""

        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/sign-in")
        page.goto(f"{server.url}/s/team/")
        assert urlsplit(page.url).path == "/sign-in"


def test_a_session_holds_on_any_server_until_it_is_ended(ana, accounts, served, visiting, monkeypatch):
    one, other = served(url="http://localhost:8080"), served(url="http://localhost:8080")
    client, copy = visiting(one), visiting(other)
    sign_in(client)
    copy.cookies = dict(client.cookies)
    copy.headers = client.headers
    assert client.post("/sign-out", data={"csrf": "guess"}).status_code == 403
    assert is_in(copy)
    client.post("/sign-out", data={"csrf": csrf_in(client.get("/sign-out"))})
    assert not is_in(copy)

    for end in (
        lambda: accounts.set_user("ana", passphrase=PASSPHRASE),
        lambda: later(monkeypatch, sessions.SESSION_SECONDS),
        lambda: (accounts.remove_user("ana"), accounts.add_user("ana", {"team": "owner"})),
    ):
        sign_in(client)
        assert is_in(client)
        end()
        assert not is_in(client)
    assert sign_in(client, passphrase="").status_code == 403


@pytest.mark.sqlite
def test_two_servers_on_one_host_keep_their_cookies_apart(ana, served, visiting, tmp_path):
    with closing(Accounts(load_settings(tmp_path / "other"))) as others:
        others.add_user("ana", {"team": "owner"}, passphrase=PASSPHRASE)
    one, other = visiting(served()), visiting(served(tmp_path / "other"))
    other.cookies = one.cookies.jar

    assert [sign_in(client).status_code for client in (one, other)] == [200, 200]
    assert is_in(one) and is_in(other)


@pytest.mark.sqlite
def test_guesses_under_a_clock_that_ran_ahead_lock_nobody_out_once_it_is_right(ana, served, visiting, monkeypatch):
    client = visiting(served())
    with monkeypatch.context() as wrong:
        later(wrong, 86_400)
        assert [sign_in(client, passphrase="guess").status_code for _ in range(6)] == [403] * 5 + [429]

    assert sign_in(client).status_code == 200


@pytest.mark.sqlite
def test_the_form_is_this_sites_own_and_leads_nowhere_else(ana, served, visiting):
    server = served()
    for csrf in ("", "x" * 43):
        assert visiting(server).post("/sign-in", data={"csrf": csrf, "name": "ana", "passphrase": PASSPHRASE}).is_error
        assert sign_in(visiting(server), csrf=csrf).status_code == 403
    for elsewhere in ("//x.invalid", "/\\x.invalid", "/\t/x.invalid", "https://x.invalid", "javascript:1", "/\n"):
        assert 'data-next="/"' in sign_in(visiting(server), next=elsewhere).text

    client = visiting(server)
    wrong, unknown = (sign_in(client, name, "wrong") for name in ("ana", "bob"))
    assert (wrong.status_code, wrong.text.replace('"ana"', '"bob"')) == (unknown.status_code, unknown.text)
    assert not lxml.html.fromstring(sign_in(client, '"><b>\x00').text).xpath("//b")


@pytest.mark.sqlite
def test_over_https_cookies_are_bound_to_the_host_and_no_agents_token_opens_a_page(ana, accounts, served, visiting):
    client = visiting(served(url="https://memory.example.com"))
    csrf = csrf_in(client.get("/sign-in"))
    form = {"csrf": csrf, "name": "ana", "passphrase": PASSPHRASE}
    signed = client.post("/sign-in", data=form, headers={"Cookie": f"__Host-erstwhile-form={csrf}"})
    keep_key(client, signed)
    session, _ = cookies = signed.headers.get_list("set-cookie")
    assert all(re.fullmatch(r"__Host-[^;]+; HttpOnly; Max-Age=\d+; Path=/; SameSite=lax; Secure", c) for c in cookies)
    session = session.partition(";")[0]
    assert client.get("/s/team/", headers={"Cookie": session}).status_code == 200
    assert client.get("/s/team/", headers={"Cookie": session.removeprefix("__Host-")}).status_code == 303

    _, token = accounts.create_token("laptop", {"team": "direct"}, user=ana, is_device=True)
    shown = {"Authorization": f"Bearer {token}", "Cookie": f"__Host-erstwhile-session={token}"}
    for method, path, _ in routes("team"):
        reply = client.request(method, path, params={"token": token}, headers=shown)
        if method == "GET":
            assert parse_qs(reply.headers["location"]) == {"/sign-in?next": [path]}
        else:
            assert reply.status_code == 401
    assert client.get("/.well-known/nothing").status_code == 404


def test_guesses_are_limited_and_lock_nobody_out(ana, accounts, served, visiting, monkeypatch):
    one, other = served(), served()
    usual = visiting(one, "192.0.2.1")
    sign_in(usual)
    usual.cookies.delete(one.site.cookie("session"))

    def guesses(address, names):
        clients = [visiting((one, other)[number % 2], address) for number in range(len(names))]
        with ThreadPoolExecutor(len(names)) as pool:
            return Counter(reply.status_code for reply in pool.map(sign_in, clients, names, ["wrong"] * len(names)))

    assert guesses("192.0.2.2", ["ana", "ANA"] * 4) == guesses("192.0.2.2", ["nobody"] * 8) == {403: 5, 429: 3}
    assert guesses("192.0.2.2", [f"user{number}" for number in range(12)]) == {403: 10, 429: 2}
    assert sign_in(visiting(one, "192.0.2.3")).status_code == 200
    assert guesses("192.0.2.4", ["ana"] * 5) == guesses("192.0.2.5", ["ana"] * 5) == {403: 5}

    refused = sign_in(fresh := visiting(other, "192.0.2.6"))
    wait = int(refused.headers["retry-after"])
    assert refused.status_code == 429 and 0 < wait <= sessions.WINDOW_SECONDS
    assert sign_in(usual).status_code == 200
    later(monkeypatch, wait)
    assert sign_in(fresh).status_code == 200


def crawl(client, space):
    """The text of each page that links lead to: every call, and a few of each other shape."""
    waiting, pages, shapes = [f"/s/{space}/", f"/s/{space}/search?query=launch"], {}, Counter()
    for address in waiting:
        if address not in pages and (shapes[shape(address)] < 2 or "/calls/" in address):
            shapes[shape(address)] += 1
            reply = client.get(address, follow_redirects=True)
            assert reply.status_code == 200, address
            pages[address] = reply.text
            links = (link.partition("#")[0] for link in lxml.html.fromstring(reply.text).xpath("//a/@href"))
            waiting += [link for link in links if link.startswith("/s/") and len(shape(link)[1]) < 2]
    return pages


@pytest.fixture
def team(home, tmp_path):
    """Ids of a record of the team's, and of one that an agent of the team keeps in another space."""
    (tmp_path / "plan.md").write_text("# Plan\n\nThe launch needs a rehearsal.")
    run("import", tmp_path / "plan.md", "--space", "team")
    with Memory(actor="bot", space="zanzibar,team") as agent, Memory(actor="new", space="team:inbox") as proposer:
        hidden = store(agent, "The zanzibar launch is cancelled.")["id"]
        edge = {"text": "Ana leads the launch.", "subject": "Ana", "relation": "leads", "object": "Launch"}
        shared = agent.remember([edge | {"valid_from": "2024"}], space="team")["memories"][0]["id"]
        proposer.remember([{"text": "The launch may slip, proposedly."}])
        agent.search("launch zanzibar")
        agent.search("who asked for this launch", space="team")
        agent.status(space="team")
        with pytest.raises(Exception, match="zanzibar"):
            agent.search(spaces=["team", "typo"])
    return shared, hidden


@pytest.mark.slow
def test_the_owner_of_a_space_sees_nothing_of_other_spaces_or_the_server(
    ana, team, served, visiting, home, tmp_path, engine
):
    shared, hidden = team
    run("export", tmp_path / "copy.jsonl", "--space", "team")
    sign_in(client := visiting(served()))

    pages = crawl(client, "team")
    assert {f"/s/team/records/{shared}/erase", "/s/team/review"} <= pages.keys()
    assert ("any other home" in pages[f"/s/team/records/{shared}/erase"]) == (engine == "postgres")
    assert "who asked for this" in pages["/s/team/calls"] and "proposedly" in pages["/s/team/review"]
    for address, text in pages.items():
        assert not re.findall(f"zanzibar|{hidden}|{re.escape(str(home))}|copy.jsonl", text), address

    def answer(method, path):
        reply = client.request(method, path, data={"csrf": csrf_in(client.get("/sign-out"))})
        return reply.status_code, reply.text.replace(hidden, "z0zzzzzzzzzz")

    for (method, there, _), (_, nowhere, _) in zip(
        routes("zanzibar", hidden) + routes("team", hidden),
        routes("nowhere", hidden) + routes("team", "z0zzzzzzzzzz"),
        strict=True,
    ):
        if "/records/" in there or "zanzibar" in there:
            assert answer(method, there) == answer(method, nowhere), there


@pytest.mark.sqlite
def test_one_who_is_no_owner_looks_and_changes_nothing(accounts, team, served, visiting, tmp_path):
    accounts.add_user("ben", {"team": "direct"}, passphrase=PASSPHRASE)
    with Memory(actor="bot", space="team") as agent:
        agent.ingest(title="A talk", messages=[{"speaker": "user", "text": "Rehearse the launch."}])
        agent.search("rehearse")  # which embeds it, so that the pulse is still
    sign_in(client := visiting(served()), "ben")
    before = client.get("/s/team/pulse").json()

    pages = crawl(client, "team")
    assert "Ana leads the launch." in pages[f"/s/team/records/{team[0]}"]
    for address, text in pages.items():
        assert not re.findall(f"zanzibar|proposedly|who asked for this|{re.escape(str(tmp_path))}", text), address
        assert lxml.html.fromstring(text).xpath("//form[@method='post']/@action") == ["/sign-out"], address
    form = {"csrf": csrf_in(client.get("/sign-out")), "id": team[0], "confirmation": "erase"}
    for method, path, route in routes("team", f"{team[0]}@1"):
        assert (client.request(method, path, data=form).status_code == 403) == route.for_owner, path
    assert client.get("/s/team/pulse").json() == before

    accounts.set_user("ben", spaces={"team": None})
    assert "no space yet" in client.get("/s/team/search").text


@pytest.mark.sqlite
def test_a_broken_space_is_not_named_by_its_path(ana, served, visiting, home):
    sign_in(client := visiting(served()))
    (home / "spaces").mkdir(exist_ok=True)
    (home / "spaces" / "team.db").write_text("not a database" * 100)

    reply = client.get("/s/team/")

    assert reply.status_code == 503 and str(home) not in reply.text


class Issuer(HTTPServer):
    """An OpenID issuer's two documents."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url, self.asked, self.is_down = f"http://127.0.0.1:{self.server_port}/realm/", [], False
        self.keys = {"first": rsa.generate_private_key(65537, 2048)}

    def published(self):
        kinds = ((id, key, RSAAlgorithm if id == "first" else ECAlgorithm) for id, key in self.keys.items())
        shared = {"kty": "oct", "kid": "shared", "k": "eHh4" * 11}
        return [shared, *(kind.to_jwk(key.public_key(), as_dict=True) | {"kid": id} for id, key, kind in kinds)]

    def token(self, kid="first", key=None, algorithm="RS256", **changed):
        claims = {"iss": self.url, "aud": ["memory"], "exp": time.time() + 60, "email": "Ana@example.com"} | changed
        key = None if algorithm == "none" else key or self.keys[kid]
        return jwt.encode({k: v for k, v in claims.items() if v is not None}, key, algorithm, {"kid": kid})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            issuer = self.server
            issuer.asked.append(self.path)
            documents = {
                "/realm/.well-known/openid-configuration": {"issuer": issuer.url, "jwks_uri": f"{issuer.url}keys"},
                "/realm/keys": {"keys": issuer.published()},
            }
            self.send_response(500 if issuer.is_down else 200)
            self.end_headers()
            self.wfile.write(json.dumps(documents[self.path]).encode())

        def log_message(self, *_):
            pass


@pytest.fixture
def issuer():
    with Issuer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_proxys_word_is_taken_only_if_its_issuer_signed_it_for_this_server(ana, issuer, served, visiting):
    client = visiting(served(sign_in={"issuer": issuer.url, "audience": "memory"}))

    def visit(token):
        return client.get("/s/team/", headers={"Cf-Access-Jwt-Assertion": token}, follow_redirects=True)

    for token, said in [
        (issuer.token(aud="other"), "another application"),
        (issuer.token(iss=issuer.url[:-1]), "another issuer"),
        (issuer.token(exp=time.time() - 60), "expired"),
        *((issuer.token(**{claim: None}), "lacks") for claim in ("iss", "aud", "exp")),
        *((issuer.token(email_verified=no), "not verified") for no in (False, "false")),
        (issuer.token(email="ana"), "no user here"),
        (issuer.token(email=None, sub="ana"), "no claim"),
        (issuer.token(key=rsa.generate_private_key(65537, 2048)), "not signed"),
        (issuer.token(algorithm="none"), "not signed"),
        *((issuer.token(kid, b"x" * 33, "HS256"), "not signed") for kid in ("first", "shared", "unknown")),
        ("nonsense", "not signed"),
    ]:
        assert (reply := visit(token)).status_code == 403 and said in reply.text, said
    assert len(issuer.asked) == 2

    page, shown = visit(issuer.token()), {"Cf-Access-Jwt-Assertion": issuer.token()}
    assert page.url.path == "/s/team/" and "Sign out" not in page.text
    assert client.post("/s/team/calls/clear", headers=shown).status_code == 403
    assert client.post("/s/team/calls/clear", data={"csrf": csrf_in(page)}, headers=shown).status_code == 200
    assert not is_in(client)


@pytest.mark.sqlite
def test_an_issuers_keys_are_followed_through_rotation_and_an_outage(ana, issuer, served, visiting, monkeypatch):
    told = {"jwks_url": f"{issuer.url}keys", "header": "Authorization", "claim": "preferred_username"}
    client = visiting(served(sign_in={"issuer": issuer.url, "audience": "memory", **told}))

    def status(token):
        return client.get("/", headers={"Authorization": f"Bearer {token}"}, follow_redirects=True).status_code

    old, issuer.is_down = issuer.token(preferred_username="ana"), True
    assert ([status(old), status(old)], issuer.asked) == ([503, 503], ["/realm/keys"])
    monkeypatch.setattr(issuer_module, "_PAUSE_SECONDS", 0)
    issuer.is_down = False
    assert status(old) == 200

    issuer.keys = {"second": ec.generate_private_key(ec.SECP256R1())}
    new = issuer.token("second", algorithm="ES256", preferred_username="ana")
    assert (status(new), status(old)) == (200, 403)
    monkeypatch.setattr(issuer_module, "_FRESH_SECONDS", 0)
    issuer.is_down = True
    assert status(new) == 200


@pytest.mark.no_space
def test_cloudflare_access_needs_no_address_for_its_keys():
    team = "https://acme.cloudflareaccess.com"
    assert issuer_module.usual_keys_url(team) == f"{team}/cdn-cgi/access/certs"
    assert not issuer_module.usual_keys_url(f"{team}/cdn-cgi/access/sso/oidc/123")


@pytest.mark.slow
@pytest.mark.sqlite
def test_what_another_port_is_sent_neither_reads_nor_acts(ana, served, visiting):
    server = served()
    with chromium() as page:
        page.goto(server.url)
        page.get_by_label("Name").fill("ana")
        page.get_by_label("Passphrase").fill(PASSPHRASE)
        page.keyboard.press("Enter")
        page.wait_for_url("**/s/team/")
        headers = sent_to_another_port(page, "/s/team/")
        secret = re.search(r"session-\d+=([^;]+)", headers["Cookie"])[1]

        for guess in ({}, {"Erstwhile-Key": ""}, {"Erstwhile-Key": secret}):
            other = visiting(server)
            other.headers.update(headers | guess)
            for method, path, _ in routes("team"):
                assert other.request(method, path, data={"csrf": secret}).status_code in (303, 401), path
            assert "signed in as" not in other.get("/sign-out").text
            other.post("/sign-out", data={"csrf": secret})

        page.goto(server.url)
        page.reload()
        page.get_by_role("button", name="Sign out").wait_for()
