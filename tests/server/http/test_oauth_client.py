"""The SDK's own client, with a real browser at the sign-in and consent pages."""

import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from mcp.client.oauth import BrowserAuth
from playwright.async_api import async_playwright

from erstwhile.app.accounts.users import Accounts
from erstwhile.system.settings import load_settings
from tests.driving import texts
from tests.server.dashboard.conftest import QUIET, chromium_path

pytestmark = [pytest.mark.slow, pytest.mark.anyio]

PASSPHRASE = "correct horse battery staple"


@pytest.fixture
async def page():
    """The shared browser is synchronous, and can't run beside the client's event loop."""
    path = chromium_path()
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=QUIET)
        yield await browser.new_page()
        await browser.close()


class Callback(BaseHTTPRequestHandler):
    """Sends the browser on to another origin, as hosted apps do."""

    def do_GET(self):
        self.server.cookies.append(self.headers.get("Cookie"))
        self.send_response(303 if self.path.startswith("/callback") else 200)
        self.send_header("Location", f"http://localhost:{self.server.server_port}/done")
        self.end_headers()


@pytest.fixture
def callback():
    with ThreadingHTTPServer(("127.0.0.1", 0), Callback) as server:
        server.cookies = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def server(served):
    with closing(Accounts(load_settings())) as accounts:
        accounts.add_user("ana", {"ana": "owner", "team": "inbox", "diary": "owner"}, passphrase=PASSPHRASE)
    return served()


async def sign_in(page, url):
    await page.goto(url)
    await page.get_by_label("Name").fill("ana")
    await page.get_by_label("Passphrase").fill(PASSPHRASE)
    await page.get_by_role("button", name="Sign in").click()
    await page.get_by_text("Let this app use your memory?").wait_for()


async def test_the_sdks_client_connects_by_the_url_alone_then_refreshes_and_is_revoked(server, page):
    async def consent(url):
        await sign_in(page, url)
        offered = await page.get_by_label("team").locator("option").evaluate_all("all => all.map(it => it.value)")
        assert offered == ["", "team:inbox", "team:read-only"]
        await page.get_by_label("team").select_option("team:read-only")
        await page.get_by_role("button", name="Allow").click(no_wait_after=True)

    auth = BrowserAuth("Test Client", open_url=consent)
    held = auth.for_server(f"{server.url}/mcp")
    async with server.agent(auth=auth, name="ben") as agent:
        await agent.call("remember", memories=[{"text": "The launch is in May."}])
        first, second = await held.get_tokens(), await held.refresh()
        found = await agent.call("search", query="launch", spaces=["ana", "team"])
        assert await agent.refusal("remember", memories=[{"text": "The launch is off."}], space="team")
        assert await agent.refusal("search", query="launch", spaces=["diary"])

    assert texts(found) == ["The launch is in May."]
    assert found["results"][0]["by"] == "ana/test-client"
    assert first.refresh_token != second.refresh_token
    assert server.rpc(second.access_token, "ping").status_code == 200
    assert await held.delete_tokens()
    assert server.rpc(second.access_token, "ping").status_code == 401


@pytest.mark.sqlite
async def test_a_hostile_name_stays_text_and_the_app_gets_the_browser_but_not_its_session(server, page, callback):
    uri, name = f"http://127.0.0.1:{callback.server_port}/callback", '"><img src=x><b>Claude</b>\u202e\nverified'
    client = server.http.post("/register", json={"client_name": name, "redirect_uris": [uri]}).json()["client_id"]
    pkce = f"code_challenge={'c' * 43}&code_challenge_method=S256"

    await sign_in(page, f"{server.url}/authorize?response_type=code&client_id={client}&{pkce}")
    assert await page.locator(".declared").inner_text() == '"><img src=x><b>Claude</b><U+202E> verified'
    assert await page.get_by_text(uri).is_visible()
    await page.get_by_role("button", name="Allow").click()

    await page.wait_for_url(f"http://localhost:{callback.server_port}/done")
    for path in ("/s/ana/", f"/authorize?response_type=code&client_id={client}&{pkce}"):
        assert server.http.get(path, headers={"Cookie": callback.cookies[0]}).status_code == 401
