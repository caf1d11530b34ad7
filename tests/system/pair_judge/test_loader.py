import hashlib
import threading
import time
import weakref
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from erstwhile.clients.doctor.home import check_pair_judge
from erstwhile.system.pair_judge import base_model, loader
from erstwhile.system.pair_judge.loader import PairJudgeLoader
from erstwhile.system.settings import load_settings
from tests.server.mcp.wire import eventually

pytestmark = pytest.mark.no_space

OTHER_WEIGHTS = b"not what the head was trained on"


class Mirror(BaseHTTPRequestHandler):
    """Answers, once it is released, with a sound file that is not the model's."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.server.released.wait()
        if self.server.is_down:
            self.send_error(503)
            return
        self.send_response(200)
        self.send_header("X-Repo-Commit", base_model.COMMIT)
        self.send_header("ETag", hashlib.sha256(OTHER_WEIGHTS).hexdigest())
        self.send_header("Content-Length", str(len(OTHER_WEIGHTS)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(OTHER_WEIGHTS)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The only hub, beside an empty cache."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.released, server.is_down = [], threading.Event(), False
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "models"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def test_it_is_loaded_when_asked_for_and_let_go_when_idle():
    with closing(PairJudgeLoader(load_settings(embedder={"unload_after": 0.001}))) as judges:
        assert judges.fingerprint and judges.state == "not loaded"
        loaded = weakref.ref(judges.get(wait=None))

        time.sleep(0.002)
        judges.unload_if_idle()

        eventually(lambda: loaded() is None)
        assert judges.get(wait=None)


def test_no_call_waits_for_the_download_and_other_weights_are_refused(mirror):
    with closing(PairJudgeLoader(load_settings())) as judges:
        assert judges.get(wait=600) is None
        assert judges.state == "downloading"

        mirror.released.set()
        assert judges.get(wait=None) is None

    assert "not the file that the pair judge was trained on" in judges.state
    assert {path.partition("/resolve/")[2] for path in mirror.requests} == {
        f"{base_model.COMMIT}/{name}" for name in base_model.CHECKSUMS
    }
    assert check_pair_judge(load_settings()).status == "failure"


def test_a_download_that_fails_is_tried_ever_less_often(mirror):
    mirror.is_down = True
    mirror.released.set()
    judges = PairJudgeLoader(load_settings())
    asked_at = []

    for minute in range(20):
        before = len(mirror.requests)
        assert judges.get(wait=None) is None
        if len(mirror.requests) > before:
            asked_at.append(minute)
        judges._failed_at -= 60

    assert asked_at == [0, 2, 6, 14]
    assert "could not be downloaded (the hub answered HTTP 503)" in judges.state


@pytest.mark.parametrize(
    ("variable", "value", "state", "status"),
    [("ERSTWHILE_OFFLINE", "1", "`offline` is set", "warning"), ("ERSTWHILE_PAIR_JUDGE", "false", "turned off", "ok")],
)
def test_a_setting_keeps_it_from_being_downloaded(mirror, monkeypatch, variable, value, state, status):
    mirror.released.set()
    monkeypatch.setenv(variable, value)
    judges = PairJudgeLoader(load_settings())

    assert judges.get(wait=None) is None
    assert state in judges.state
    assert check_pair_judge(load_settings()).status == status
    assert not mirror.requests


def test_the_doctor_states_the_size_and_downloads_nothing(mirror):
    mirror.released.set()
    found = check_pair_judge(load_settings())

    assert "(330 MB) is not downloaded" in found.summary and "erstwhile setup" in found.mend
    assert not mirror.requests


def test_the_stated_size_is_that_of_the_files():
    sizes = [(base_model.checked_folder() / name).stat().st_size for name in base_model.CHECKSUMS]
    assert round(sum(sizes) / 1e6) == base_model.MEGABYTES


def test_another_head_has_another_fingerprint(tmp_path, monkeypatch):
    usual = PairJudgeLoader(load_settings()).fingerprint
    retrained = tmp_path / "head.npz"
    retrained.write_bytes(loader.HEAD.read_bytes() + b"\0")
    monkeypatch.setattr(loader, "HEAD", retrained)

    assert loader._fingerprint.__wrapped__() != usual
