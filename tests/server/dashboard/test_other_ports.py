"""Browsers send a host's cookies to all of its ports. Nothing that another server is sent may open the dashboard."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from playwright.sync_api import expect

from tests.driving import store

pytestmark = pytest.mark.sqlite


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.received.append(dict(self.headers))
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


def sent_to_another_port(page, path):
    """The headers that another server on this host gets when the person opens `path` there."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as other:
        other.received = []
        threading.Thread(target=other.serve_forever, args=(0.01,)).start()
        page.goto(f"http://127.0.0.1:{other.server_port}{path}")
        stored = page.evaluate("localStorage.length")
        other.shutdown()
    assert stored == 0
    return {name: value for name, value in other.received[0].items() if name != "Host"}


def test_an_admitted_browser_opens_every_address_and_another_port_gets_nothing(tab, site, owner):
    path = f"/s/default/records/{store(owner, 'The launch is on Friday.')['id']}"
    tab.goto(site.origin + path)
    expect(tab.get_by_role("alert")).to_contain_text("erstwhile ui")
    tab.goto(f"{site.origin}/?token={site.token}")
    tab.wait_for_url(site.url("/"))

    headers = sent_to_another_port(tab, path)

    replayed = httpx2.get(site.origin + path, headers=headers, trust_env=False)
    assert replayed.status_code == 401 and "Friday" not in replayed.text
    for address in ("/", path):
        tab.goto(site.origin + address)
        tab.reload()
        expect(tab.locator("main")).to_contain_text("The launch is on Friday.")
