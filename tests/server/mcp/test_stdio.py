"""The process: what it writes to its standard output, and how it ends."""

import json
import os
import subprocess

import psutil
import pytest

from erstwhile.server.mcp.lines import LINE_CHARS
from tests.driving import COMMAND
from tests.server.mcp.wire import PATIENCE, Wire, eventually

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

NOISY_MODEL = """
    import atexit, os, sys

    def hook(event, arguments):
        if event == "import" and arguments[0] == "onnxruntime":
            print("buffered noise 東京")
            sys.__stdout__.write("stubborn noise\\n")
            os.write(1, b"native noise\\n")
            atexit.register(os.write, 1, b"parting noise\\n")

    sys.addaudithook(hook)
"""


def test_stdout_holds_only_protocol_in_utf8_whatever_the_locale_or_a_library_prints(at_startup):
    locale = {"LC_ALL": "C", "PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    text = "Đà Nẵng 東京 🎉 \u2028 done"

    with Wire(env=at_startup(NOISY_MODEL) | locale | {"PYTHONUNBUFFERED": ""}, name="Zoë") as server:
        assert server.call("fetch", id=server.remember(text)["id"])["text"] == text
        assert server.call("search", query="東京")["results"][0]["by"] == "Zoë"
        eventually(lambda: server.call("status")["model"]["state"] == "ready")
        server.finish()

        for kind in ("buffered", "stubborn", "native", "parting"):
            assert f"{kind} noise" in server.stderr()


def test_requests_sent_just_before_the_input_ends_are_answered(memory):
    with Wire() as server:
        sent = [server.send("remember", memories=[{"text": f"Last word {number}."}]) for number in range(20)]
        server.notify("notifications/cancelled", {"requestId": server.send("status")})
        server.finish()

        assert all(server.result(id)["change"] for id in sent)
    assert memory.status()["counts"]["claim"] == 20


def test_the_server_exits_without_children_in_mid_embedding(memory):
    messages = [{"text": f"Message {number}. " + "The tide came in over the flats. " * 20} for number in range(2_000)]

    with Wire() as server:
        server.call("ingest", messages=messages)
        eventually(lambda: server.call("status")["pending_embeddings"] < len(messages))
        assert psutil.Process(server.process.pid).children(recursive=True) == []
        server.finish()

    assert memory.status()["pending_embeddings"] > 0


def test_the_server_exits_cleanly_while_the_model_loads():
    with Wire() as server:
        server.call("ingest", text="A short note.")
        eventually(lambda: server.call("status")["model"]["state"] != "not loaded")
        server.finish()


def test_a_client_that_dies_in_mid_call_leaves_no_orphan_and_no_traceback(keywords_only):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "brief", "version": "1"}}
    requests = [("initialize", hello), *[("tools/call", {"name": "status"})] * 5]
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        for id, (method, params) in enumerate(requests)
    ]
    unread, stdout = os.pipe()
    os.close(unread)

    with os.fdopen(stdout, "wb") as broken:
        done = subprocess.run(
            [*COMMAND, "serve"],
            env=os.environ | keywords_only,
            input="\n".join(lines) + "\n",
            stdout=broken,
            stderr=subprocess.PIPE,
            text=True,
            timeout=PATIENCE,
        )

    assert (done.returncode, done.stderr) == (0, "")


def test_a_line_past_the_limit_is_refused_wherever_its_id_stands_and_the_next_is_answered():
    call = b'"method":"tools/call","params":{"name":"ingest","arguments":{"id":9,"text":"%s"}}' % (b"a" * LINE_CHARS)
    with Wire() as server:
        server.write(b'{"jsonrpc":"2.0","id":"first",%s}' % call)
        server.write(b'{%s,"jsonrpc":"2.0","id":"last"}' % call)

        for id in ("first", "last"):
            assert "at most 70,000,000 characters" in server.reply(id)["error"]["message"]
        assert server.call("status")["counts"]["change"] == 0


def test_a_request_of_too_many_values_is_refused_and_the_next_is_answered():
    call = b'"method":"tools/call","params":{"name":"ingest","arguments":{"messages":[%s{}]}}' % (b"{}," * 600_000)
    with Wire() as server:
        server.write(b'{"jsonrpc":"2.0","id":"many",%s}' % call)

        assert "500,000 values" in server.reply("many")["error"]["message"]
        assert server.call("status")["counts"]["change"] == 0
