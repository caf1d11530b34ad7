import os
import re
import shutil
import sys
import threading
from contextlib import contextmanager

import httpx2
import pytest

from erstwhile.server.dashboard.app import dashboard
from erstwhile.system.settings import load_settings

# Read now, since each test clears the environment.
REQUIRED = os.environ.get("ERSTWHILE_TESTS_REQUIRE")
# The last list given counts, so this repeats those of Playwright's that matter here.
_FEATURES_OFF = """
    HttpsUpgrades LensOverlay MediaRouter OptimizationHints NetworkTimeServiceQuerying AimEnabled PaintHolding
    WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup InitialWebUI PreloadTopChromeWebUI RenderDocument
"""
# Chromium's own interface and its many processes would cost three times what the pages do.
QUIET = [
    *("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"),
    f"--disable-features={','.join(_FEATURES_OFF.split())}",
    *["--single-process"] * (sys.platform == "linux"),
]


class Site:
    """A running dashboard. `get` and `post` take a path below the space."""

    def __init__(self, origin, token):
        self.origin, self.token = origin, token
        self.client = httpx2.Client(base_url=origin, headers={"Erstwhile-Key": token}, trust_env=False, timeout=60)

    def url(self, path, space="default"):
        return f"{self.origin}/s/{space}{path}"

    def get(self, path, **query):
        return self.client.get(self.url(path), params=query or None)

    def post(self, path, **fields):
        csrf = re.search(r'name="csrf" content="(.*?)"', self.get("/records/nothing").text)[1]
        return self.client.post(self.url(path), data=fields | {"csrf": csrf})


@contextmanager
def running():
    with dashboard(load_settings(actor="ana"), 0) as (server, listener, gate):
        thread = threading.Thread(target=server.run, args=([listener],))
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            opened = Site(origin, gate.token)
            yield opened
            opened.client.close()
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@pytest.fixture
def site(home):
    with running() as opened:
        yield opened


def chromium_path():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    return path or (pytest.fail if REQUIRED else pytest.skip)("No Chromium is on PATH.")


@contextmanager
def chromium():
    """Its one tab. It keeps an event loop running in this thread, so no asynchronous test can run while it is open."""
    from playwright.sync_api import sync_playwright

    path = chromium_path()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET).new_page()


@contextmanager
def watched(tab, origin):
    """A script error, a breach of the CSP or a request to another site fails the test."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(str(error)),
        "console": lambda said: "Content Security Policy" in said.text and faults.append(said.text),
        "request": lambda request: request.url.startswith(origin) or faults.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


def settle(page):
    """Waits until the page has taken in an action, and its buttons answer again."""
    page.locator("body[aria-busy], main [aria-disabled]").first.wait_for(state="detached")


@pytest.fixture(scope="package")
def tab():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(tab, site):
    """Signed in. Each site has a port of its own, and so its own storage."""
    tab.set_viewport_size({"width": 1280, "height": 900})
    tab.mouse.move(0, 0)
    tab.goto(site.url(f"/pulse?token={site.token}"))
    tab.wait_for_url("**/pulse")
    with watched(tab, site.origin):
        yield tab
