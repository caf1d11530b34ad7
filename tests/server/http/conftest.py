import threading
from contextlib import ExitStack, asynccontextmanager, contextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Implementation

from erstwhile.server.http.app import prepared
from erstwhile.system.settings import load_settings
from tests.driving import Agent, run_json


def _bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


class Served:
    """The real server, in a thread. `url` is where it listens; `site.url` is what it calls itself."""

    def __init__(self, ready, settings):
        self.site, self.greeting, self.settings = ready.site, ready.greeting, settings
        self.port = ready.listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=60)

    def rpc(self, token, method, params=None, **headers):
        """One request over plain HTTP."""
        sent = {
            "Accept": "application/json, text/event-stream",
            **({"Authorization": f"Bearer {token}"} if token else {}),
        }
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        return self.http.post("/mcp", json=body, headers=sent | headers)

    def call(self, token, tool, **arguments):
        """A tool's reply, or its `error`."""
        response = self.rpc(token, "tools/call", {"name": tool, "arguments": arguments})
        assert response.status_code == 200, response.text
        return response.json()["result"]["structuredContent"]

    @asynccontextmanager
    async def agent(self, token=None, *, auth=None, headers=None, name="test-client", **options):
        """The SDK's own client."""
        sent = _bearer(token) | (headers or {})
        async with httpx2.AsyncClient(headers=sent, auth=auth, trust_env=False, timeout=60) as http:
            transport = streamable_http_client(f"{self.url}/mcp", http_client=http)
            async with Client(transport, client_info=Implementation(name=name, version="1"), **options) as client:
                yield Agent(client)


@contextmanager
def serving(home=None, *, auth=True, **http):
    """Keywords are those of `[http]`, such as `url`, `port` or `requests_per_minute`."""
    settings = load_settings(home, http={"port": 0} | http)
    with prepared(settings, auth=auth) as ready:
        thread = threading.Thread(target=ready.server.run, args=([ready.listener],))
        opened = Served(ready, settings)
        thread.start()
        try:
            yield opened
        finally:
            opened.http.close()
            ready.server.should_exit = True
            thread.join()


@pytest.fixture
def served(home):
    """Call it to start a server that lasts until the test ends."""
    with ExitStack() as running:
        yield lambda *given, **options: running.enter_context(serving(*given, **options))


def new_token(actor, *spaces, flags=()):
    granted = [part for space in spaces for part in ("--space", space)]
    return run_json("tokens", "create", actor, *granted, *flags)["token"]
