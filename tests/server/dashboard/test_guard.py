import json
import mimetypes
import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import httpx2
import pytest

from erstwhile.server.dashboard.request import every_route
from tests.driving import bytes_of, run, spaces

pytestmark = pytest.mark.slow_on_postgres


def stranger(site):
    return httpx2.Client(base_url=site.origin, trust_env=False)


def addresses():
    return [(route.method, "/s/default" + re.sub(r"{.*?}", "x", route.path)) for route in every_route()]


def test_the_token_sets_no_cookie_and_leaves_the_address(site):
    def destination(reply):
        return re.search('data-next="(.*?)"', reply.text)[1]

    with stranger(site) as client:
        reply = client.get("/s/default/search", params={"query": "tea", "token": site.token})
        assert destination(reply) == "/s/default/search?query=tea"
        assert "set-cookie" not in reply.headers
        for path in ("//elsewhere.invalid/", "/%5Celsewhere.invalid/", "/%09/elsewhere.invalid"):
            assert re.match(r"/[\w%]", destination(client.get(f"{site.origin}{path}?token={site.token}")))


def test_assets_have_their_types_whatever_the_system_lists(site, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".svg"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")

    for name, expected in (("app.js", "text/javascript"), ("base.css", "text/css"), ("icons.svg", "image/svg+xml")):
        assert site.client.get(f"/static/{name}").headers["content-type"].partition(";")[0] == expected


def test_no_route_answers_without_the_key(site, memory):
    memory.remember([{"text": "The launch is on Friday."}])
    with stranger(site) as client:
        for method, path in [*addresses(), ("GET", "/"), ("GET", "/s/other/")]:
            for query, headers in (({}, {}), ({"token": "é"}, {}), ({"token": "wrong"}, {"Erstwhile-Key": "wrong"})):
                reply = client.request(method, path, params=query, headers=headers)
                assert reply.status_code == 401, path
                assert "erstwhile ui" in reply.text and "Friday" not in reply.text


def test_every_route_checks_host_and_origin_and_is_confined(site):
    for method, path in [*addresses(), ("GET", "/"), ("GET", "/static/app.js"), ("GET", "/nowhere")]:
        assert site.client.request(method, path, headers={"Host": "rebound.invalid"}).status_code == 421
        for origin in ("http://rebound.invalid", "null", "http://127.0.0.1:1"):
            assert site.client.request(method, path, headers={"Origin": origin}).status_code == 403
        policy = site.client.request(method, path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_an_action_needs_the_forms_own_token(site, memory):
    change = memory.remember([{"text": "The launch is on Friday."}])["change"]
    for method, path in addresses():
        if method == "POST":
            for fields in ({}, {"csrf": "guess"}):
                assert site.client.post(path, data=fields | {"change": change}).status_code == 403
    assert site.get("/undo", change=change).status_code == 404
    assert memory.search("launch")["results"]
    assert site.post("/undo", change=change).json()["message"] == "Undone."
    assert not memory.search("launch")["results"]
    assert memory.log()["changes"][0]["channel"] == "dashboard"


def test_a_body_past_the_limit_is_refused_whether_or_not_it_says_so(site):
    megabyte = b"x" * 2**20
    for content in (megabyte * 9, iter([megabyte] * 9)):
        assert site.client.post(site.url("/undo"), content=content).status_code == 413


def test_a_stranger_is_refused_before_the_body_is_read(site):
    address = urlsplit(site.origin)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        connection.sendall(f"POST /s/default/undo HTTP/1.1\r\nHost: {address.netloc}\r\n".encode())
        connection.sendall(b"Content-Length: 8000000\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_a_space_is_not_created_by_naming_it(site, home):
    assert site.client.get(site.url("/", space="typo")).status_code == 404
    assert spaces() == ["default"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Stops the server with a signal.")
def test_ui_prints_its_address_and_no_reply_or_file_reveals_the_token(memory, home):
    assert "dashboard" not in memory.status()
    command = [sys.executable, "-m", "erstwhile", "ui", "--no-open", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as ui:
        try:
            address, token = re.search(r"(http://127\.0\.0\.1:\d+/)\?token=(\S+)", ui.stdout.readline()).groups()
            reply = httpx2.get(
                address, headers={"Erstwhile-Key": token}, follow_redirects=True, trust_env=False, timeout=60
            )
            assert (reply.status_code, reply.url.path) == (200, "/s/default/")
            assert memory.status()["dashboard"] == address
            assert token not in json.dumps(memory.status())
            assert not [path for path in home.rglob("*.*") if path.is_file() and token in repr(bytes_of(path))]
        finally:
            ui.send_signal(signal.SIGTERM)
        assert (ui.wait(30), ui.stderr.read()) == (0, "")
    assert "dashboard" not in memory.status()


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = run("ui", "--port", port, check=False)
    assert done.returncode == 1 and f"port {port}" in done.stderr and "--port" in done.stderr
