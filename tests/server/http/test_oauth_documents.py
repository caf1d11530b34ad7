"""Client ID metadata documents. Every request goes to a TLS server that the test starts on loopback."""

import html
import json
import ssl
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from types import SimpleNamespace

import httpx2
import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from mcp.client.oauth import BrowserAuth, ServerSettings

from erstwhile.server.oauth import documents, fetching
from erstwhile.server.oauth.protocol import Denied
from tests.server.http import test_oauth, test_oauth_client
from tests.server.http.test_oauth import CALLBACK, URL, App, works
from tests.server.http.test_oauth_client import sign_in

accounts, session = test_oauth.accounts, test_oauth.session
page, server = test_oauth_client.page, test_oauth_client.server

LOCAL = "http://127.0.0.1/callback"


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.asked.append(self.headers["Host"] + self.path)
        document = {"client_id": site.origin + self.path, "client_name": "Notes", "redirect_uris": [CALLBACK]}
        self.send_response(site.status)
        for name, value in site.sent.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(site.body or json.dumps(document | site.changed).encode())
        while site.drips.is_set():
            self.wfile.write(b" ")
            time.sleep(0.02)


def certificate(path):
    """Write a key, and its own certificate for `localhost`."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


@pytest.fixture
def guarded_site(tmp_path, monkeypatch):
    """A site on loopback, which the guard therefore refuses."""
    trusted = certificate(tmp_path / "site.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(trusted)
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as site:
        site.socket = context.wrap_socket(site.socket, server_side=True)
        site.origin = f"https://localhost:{site.server_port}"
        site.id = f"{site.origin}/client.json"
        site.asked, site.status, site.sent, site.changed, site.body = [], 200, {}, {}, b""
        site.drips = threading.Event()
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        yield site
        site.drips.clear()
        site.shutdown()


@pytest.fixture
def site(guarded_site, monkeypatch):
    """The same site, with its one address taken as public."""
    guarded_site.addresses = ["127.0.0.1"]

    async def look_up(host):
        return guarded_site.addresses

    monkeypatch.setattr(fetching, "_look_up", look_up)
    monkeypatch.setattr(fetching, "is_public", lambda address: str(address) == "127.0.0.1")
    return guarded_site


async def refusal(id, known=None):
    with pytest.raises(Denied) as denied:
        await (known or documents.Documents()).client(id, "ana")
    return str(denied.value)


def app_of(server, session, site):
    app = App(server, session)
    app.id = site.id
    return app


@pytest.mark.no_space
def test_only_an_ordinary_address_on_the_internet_is_public():
    special = """
        0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.0.0.9 192.0.2.1 192.88.99.1 192.168.1.1
        198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 100::1 2001::1
        2001:db8::1 2002:a00:1:: 3fff::1 5f00::1 fc00::1 fe80::1%1 fec0::1 ff0e::1
    """
    assert [address for address in special.split() if fetching.is_public(ip_address(address))] == []
    assert all(fetching.is_public(ip_address(address)) for address in ("11.0.0.1", "172.32.0.1", "2a00::1"))


@pytest.mark.no_space
def test_an_id_is_an_https_address_with_a_path():
    assert documents.address("https://app.example:8443/a/client.json?v=1").port == 8443
    bad = ["", "/", "?a/b", "/a#b", "/a/../b", "/./b", "/%2E%2e/b", "/a b", "/é", ":99999/a", "@b/a", "/" + "a" * 500]
    for id in ["http://localhost/a", "file:///a", "https://999.1.1.1/a", *(f"https://a.example{end}" for end in bad)]:
        with pytest.raises(Denied, match="https address with a path"):
            documents.address(id)


@pytest.mark.no_space
def test_a_documents_lifetime_follows_its_headers_up_to_an_hour():
    noon, later = "Mon, 01 Jan 2024 12:00:00 GMT", "Mon, 01 Jan 2024 12:02:00 GMT"
    cases = [
        ({}, 300),
        ({"Cache-Control": "public, Max-Age=60", "Age": "20"}, 40),
        ({"Cache-Control": "max-age=60, s-maxage=10"}, 10),
        ({"Cache-Control": "max-age=31536000"}, 3_600),
        ({"Cache-Control": "max-age=60, no-cache"}, 0),
        ({"Cache-Control": "max-age=soon"}, 0),
        ({"Date": noon, "Expires": later}, 120),
        ({"Expires": later}, 0),
        ({"Expires": "0"}, 0),
    ]
    assert [(headers, fetching.lifetime(httpx2.Headers(headers))) for headers, _ in cases] == cases


@pytest.mark.no_space
@pytest.mark.anyio
class TestFetching:
    async def test_this_machine_is_refused_by_name_and_by_address(self, guarded_site):
        for id in (guarded_site.id, guarded_site.id.replace("localhost", "127.0.0.1")):
            assert "not on a public host" in await refusal(id)
        assert guarded_site.asked == []

    async def test_one_special_address_among_a_hosts_refuses_it(self, site):
        site.addresses.append("::1")
        assert "not on a public host" in await refusal(site.id)
        assert site.asked == []

    async def test_the_certificate_must_be_trusted_and_for_the_ids_host(self, site, tmp_path, monkeypatch):
        assert "trusted connection" in await refusal(site.id.replace("localhost", "127.0.0.1"))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate(tmp_path / "other.pem")))
        assert "trusted connection" in await refusal(site.id)
        assert site.asked == []

    async def test_a_faulty_answer_is_refused_and_never_kept(self, site):
        known = documents.Documents()
        site.sent = {"Cache-Control": "max-age=600", "Location": f"{site.origin}/elsewhere"}
        faults = [
            ({"client_id": site.id + "/"}, "its own address"),
            ({"client_name": None}, "no valid client_name"),
            ({"redirect_uris": ["javascript:alert(1)"]}, "no redirect URI"),
            ({"client_secret": "s"}, "client secret"),
            ({"token_endpoint_auth_method": "client_secret_post"}, "client secret"),
            ({"token_endpoint_auth_method": "private_key_jwt"}, "none"),
            ({"grant_types": ["client_credentials"]}, "authorization_code"),
            ({"padding": "x" * fetching.BYTES}, "5,120 bytes"),
        ]
        for site.changed, expected in faults:
            assert expected in await refusal(site.id, known)
        site.changed, site.body = {}, b"<html>"
        assert "one JSON object" in await refusal(site.id, known)
        site.body, site.status = b"", 302
        assert "status 302" in await refusal(site.id, known)
        site.status = 200

        assert (await known.client(site.id, "ana")).name == "Notes"
        assert set(site.asked) == {site.id.removeprefix("https://")}

    async def test_a_client_that_prefers_signing_but_offers_none_is_taken(self, site):
        site.changed = {
            "token_endpoint_auth_method": "private_key_jwt",
            "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
            "redirect_uris": ["other:/callback", CALLBACK],
        }
        assert (await documents.Documents().client(site.id, "ana")).redirect_uris == [CALLBACK]

    async def test_an_answer_that_never_ends_is_given_up(self, site, monkeypatch):
        monkeypatch.setattr(fetching, "SECONDS", 0.2)
        site.drips.set()
        assert "did not arrive" in await refusal(site.id)

    async def test_the_cache_expires_and_is_bounded(self, site, monkeypatch):
        monkeypatch.setattr(documents, "MOST_CACHED", 2)
        known = documents.Documents()
        for name in "aabcca":
            await known.client(f"{site.origin}/{name}", "ana")
        monkeypatch.setattr(documents, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 301))
        await known.client(f"{site.origin}/a", "ana")

        assert "".join(path[-1] for path in site.asked) == "abcaa"

    async def test_each_user_may_cause_only_so_many_fetches(self, site, monkeypatch):
        monkeypatch.setattr(documents, "FETCHES_A_MINUTE", 2)
        site.sent = {"Cache-Control": "no-store"}
        known = documents.Documents()
        for user in ("ana", "ana", "ben"):
            await known.client(site.id, user)

        assert "a minute" in await refusal(site.id, known)
        assert len(site.asked) == 3


def test_a_document_is_fetched_after_sign_in_and_tokens_outlive_its_site(served, session, site):
    server = served(url=URL)
    app = app_of(server, session, site)
    site.sent = {"Cache-Control": "no-store"}
    assert app.ask(headers={}).headers["location"].startswith("/sign-in")
    assert site.asked == []
    assert app.redeem("code").status_code == 401

    assert app.ask(redirect_uri="https://other.example/callback").status_code == 400
    assert 'role="alert"' not in app.ask().text
    app.connect()
    tokens = app.connect()
    site.changed = {"redirect_uris": [LOCAL]}
    assert app.ask().status_code == 400
    site.status = 500
    assert "status 500" in html.unescape(app.ask().text)
    assert works(server, app.refresh(tokens).json())


@pytest.mark.sqlite
def test_an_offline_server_neither_offers_nor_fetches_documents(served, session, site, monkeypatch):
    monkeypatch.setenv("ERSTWHILE_OFFLINE", "1")
    server = served(url=URL)

    about = server.http.get("/.well-known/oauth-authorization-server").json()
    assert about["client_id_metadata_document_supported"] is False
    assert app_of(server, session, site).ask().status_code == 400
    assert site.asked == []


@pytest.mark.slow
@pytest.mark.sqlite
@pytest.mark.anyio
async def test_the_sdks_client_connects_by_its_document(server, page, site):
    site.changed = {"client_name": "<b>Notes</b>\u202e", "redirect_uris": [LOCAL]}
    shown = []

    async def consent(url):
        await sign_in(page, url)
        for part in (".declared", ".publisher", "[role=alert]"):
            shown.append(await page.locator(f".consent {part}").inner_text())
        await page.get_by_role("button", name="Allow").click(no_wait_after=True)

    any_port = "http://127.0.0.1:0/callback"
    fixed = {f"{server.url}/mcp": ServerSettings(redirect_uri=any_port, allow_fixed_redirect_uri=True)}
    auth = BrowserAuth("Notes", client_metadata_url=site.id, server_settings=fixed, open_url=consent)
    async with server.agent(auth=auth) as agent:
        await agent.call("remember", memories=[{"text": "The launch is in May."}])
        tokens = await auth.for_server(f"{server.url}/mcp").refresh()

    assert shown[:2] == ["<b>Notes</b><U+202E>", f"localhost:{site.server_port}"]
    assert "only ever returns to this computer" in shown[2]
    assert jwt.decode(tokens.access_token, options={"verify_signature": False})["client_id"] == site.id
    assert len(site.asked) == 1
