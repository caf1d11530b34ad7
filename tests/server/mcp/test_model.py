"""The server without its model, and the connections that it may open."""

import hashlib
import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from erstwhile.system.embedders import onnx
from erstwhile.system.pretrained import cache
from tests.driving import texts
from tests.server.mcp.wire import Wire, eventually

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

FACT = "Mara is allergic to peanuts."
PARAPHRASE = "which food makes her ill?"


class Hub(BaseHTTPRequestHandler):
    """Serves the real model, but no faster than a byte at a time until it is released."""

    def do_HEAD(self):
        self.server.asked.set()
        if self.server.down or onnx.DEFAULT_MODEL not in self.path:
            self.send_error(503)
            return b""
        content = (onnx._cached(onnx.DEFAULT_MODEL, "")[0] / self.path.split("/", 5)[5]).read_bytes()
        self.send_response(200)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        content, sent = self.do_HEAD(), 0
        with suppress(ConnectionError):
            while not self.server.released.wait(0.5):
                sent += self.wfile.write(content[sent : sent + 1])
            self.wfile.write(content[sent:])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.released, server.down = threading.Event(), threading.Event(), False
        server.cache = tmp_path / "hf" / "hub"
        server.env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "*", "no_proxy": "*"}
        server.without_model = server.env | {"HF_HOME": server.cache.parent, "HF_HUB_CACHE": server.cache}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def watched(at_startup):
    """The environment of a server that reports each use of the network on stderr."""
    return at_startup("""
        import os, sys

        def hook(event, arguments):
            if event == "socket.connect" and arguments[0].family.name == "AF_UNIX":
                return  # a file in the home, at which another server listens for hooks
            if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
                os.write(2, f"NETWORK {event}\\n".encode())

        sys.addaudithook(hook)
    """)


def assert_works_by_keyword(server, state):
    assert "Keyword search only" in server.remember(FACT)["warning"]
    eventually(lambda: state in server.call("status")["model"]["state"])
    found = server.call("search", query="peanuts")
    assert texts(found) == [FACT]
    assert "Keyword search only" in found["warning"] and state in found["warning"]
    assert server.call("status")["pending_embeddings"] == 1


def assert_catches_up(server):
    eventually(lambda: server.call("status")["pending_embeddings"] == 0)
    found = server.call("search", query=PARAPHRASE)
    assert texts(found) == [FACT] and "warning" not in found


def test_work_goes_on_during_the_download_and_vectors_follow_it(hub, watched):
    with Wire(env=hub.without_model | watched) as server:
        assert server.reply(server.request("tools/list", {}))["result"]["tools"]
        assert not hub.asked.is_set()
        assert_works_by_keyword(server, "downloading")

        hub.released.set()
        assert_catches_up(server)
        server.finish()
        assert "NETWORK socket.connect" in server.stderr()


def test_a_hung_download_holds_up_neither_another_server_nor_the_exit(hub, watched):
    with Wire(env=hub.without_model) as stuck, Wire(env=hub.env | watched) as other:
        stuck.call("ingest", text=FACT)
        eventually(hub.asked.is_set)

        assert_catches_up(other)
        stuck.finish()
        other.remember("A default install whose model is cached opens no connection.")
        other.finish()
        assert "NETWORK" not in other.stderr()


def test_a_model_installed_after_a_failed_download_is_taken_up_at_once(hub, at_startup):
    hub.down = True
    never_retry = at_startup("from erstwhile.system.pretrained import loader; loader._RETRY_SECONDS = 10**6")

    with Wire(env=hub.without_model | never_retry) as server:
        assert_works_by_keyword(server, "could not be downloaded")

        folder = cache.folder(onnx.DEFAULT_MODEL)
        shutil.copytree(folder, hub.cache / "arriving", symlinks=True)
        (hub.cache / "arriving").rename(hub.cache / folder.name)
        assert_catches_up(server)


def test_offline_opens_no_connection_even_for_a_missing_model(home, hub, watched):
    home.mkdir()
    (home / "config.toml").write_text("offline = true\n")

    with Wire(env=hub.without_model | watched) as server:
        assert_works_by_keyword(server, "offline")
        server.finish()

        assert "NETWORK" not in server.stderr() and not hub.asked.is_set()


@pytest.mark.sqlite
def test_two_servers_share_the_models_which_outlive_a_kill_and_their_starter_but_not_the_last_server():
    def model_processes(*servers):
        return [child for server in servers for child in psutil.Process(server.process.pid).children()]

    with Wire() as first, Wire() as second:
        second.reply(second.hello)
        first.remember(FACT)
        assert_catches_up(second)
        assert_catches_up(first)
        (killed,) = model_processes(first, second)

        killed.kill()
        assert_catches_up(first)
        assert_catches_up(second)
        first.remember("Mara lives in Lisbon.")
        first.remember("Mara has moved to Porto, and lives there now.")
        eventually(lambda: "likely_outdated" in str(first.call("search", query="Where does Mara live?")))
        started = model_processes(first, second)
        assert len(started) == 2
        first.finish()

        assert "warning" not in second.call("search", query=PARAPHRASE)
        assert set(model_processes(second)) <= set(started)
    eventually(lambda: not any(map(is_alive, started)))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_unforeseen_failures_of_the_model_fail_no_call_and_stop_no_worker(at_startup, tmp_path, home):
    broken = tmp_path / "broken"
    broken.touch()
    env = at_startup(f"""
        import os
        from erstwhile.system.embedders.onnx import OnnxEmbedder

        def embed(self, texts, sound=OnnxEmbedder.embed, **options):
            if os.path.exists({str(broken)!r}):
                raise RuntimeError(texts[0])
            return sound(self, texts, **options)

        OnnxEmbedder.embed = embed
    """)
    log = home / "logs" / "server.log"

    with Wire(env=env) as server:
        server.call("ingest", text=FACT)
        eventually(lambda: "RuntimeError" in log.read_text() + server.stderr())
        assert server.remember("Deploys happen on Tuesdays.")["change"]
        found = server.call("search", query="peanuts")
        assert texts(found) == [FACT] and "Keyword search only" in found["warning"]

        broken.unlink()
        eventually(lambda: server.call("status")["pending_embeddings"] == 0)
        server.finish()
    assert "peanuts" not in log.read_text()
