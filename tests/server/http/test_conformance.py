"""The official suite, `@modelcontextprotocol/conformance`. It sends no token, so the server asks for none."""

import json
import os
import subprocess

import pytest
from starlette.datastructures import MutableHeaders

from erstwhile.server.http import app
from tests.server.dashboard.conftest import REQUIRED

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

# Read now, since each test clears the environment.
SUITE = os.environ.get("ERSTWHILE_TESTS_CONFORMANCE")
STREAMS = "server-sse-multiple-streams"
SCENARIOS = ["server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"]


@pytest.fixture
def checks_of(tmp_path):
    if not SUITE:
        (pytest.fail if REQUIRED else pytest.skip)("ERSTWHILE_TESTS_CONFORMANCE doesn't name the MCP suite's command.")

    def run(server, scenario):
        command = [SUITE, "server", "--url", f"{server.url}/mcp", "--scenario", scenario, "-o", tmp_path / scenario]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        (report,) = (tmp_path / scenario).rglob("checks.json")
        return {check["id"]: check["status"] for check in json.loads(report.read_text())}

    return run


def test_the_server_conforms(served, checks_of):
    server = served(auth=False)

    for scenario in SCENARIOS:
        assert set(checks_of(server, scenario).values()) == {"SUCCESS"}, scenario
    # Of a server without sessions, this scenario only notes that it has none.
    assert checks_of(server, STREAMS) == {f"{STREAMS}-session": "WARNING"}


def test_several_streams_are_served_once_the_suite_is_shown_a_session_id(served, checks_of, monkeypatch):
    def with_session_id(*given, real=app.without_accounts):
        inner = real(*given)

        async def outer(scope, receive, send):
            async def marking(message):
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message)["Mcp-Session-Id"] = "unused"
                await send(message)

            await inner(scope, receive, marking)

        return outer

    monkeypatch.setattr(app, "without_accounts", with_session_id)

    assert checks_of(served(auth=False), STREAMS)["server-accepts-multiple-post-streams"] == "SUCCESS"
