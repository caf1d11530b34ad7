"""A bare client, for what the SDK's would hide: raw bytes, pipelining, signals and the end of input."""

import itertools
import json
import os
import subprocess
import tempfile
import threading
import time
from queue import SimpleQueue

from tests.driving import COMMAND

# Only ever reached by a failing test.
PATIENCE = 120


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Wire:
    """One server process. Every line that it writes must be a protocol message in UTF-8."""

    def __init__(self, *flags, env=None, name="wire", cwd=None):
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - closed on exit
        self.process = subprocess.Popen(
            [*COMMAND, "serve", *flags],
            env={key: str(value) for key, value in (os.environ | (env or {})).items()},
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
        )
        self.replies = {}
        self._ids = itertools.count(1)
        self._lines = SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": name, "version": "1"}}
        self.hello = self.request("initialize", hello)
        self.notify("notifications/initialized", {})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        for stream in (self.process.stdin, self.process.stdout, self._stderr):
            stream.close()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(b"")

    def _take(self):
        line = self._lines.get(timeout=PATIENCE)
        # Only a kill leaves a line unfinished, and such a line acknowledges nothing.
        if not line or (not line.endswith(b"\n") and self.process.wait() < 0):
            return False
        assert line.startswith(b'{"jsonrpc":"2.0"'), line[:200]
        message = json.loads(line.decode("utf-8"))
        self.replies[message.get("id")] = message
        return True

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def notify(self, method, params):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode())

    def request(self, method, params):
        """Sends without waiting. Bytes go as they are."""
        id = next(self._ids)
        params = params if isinstance(params, bytes) else json.dumps(params, ensure_ascii=False).encode()
        self.write(b'{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}' % (id, method.encode(), params))
        return id

    def send(self, tool, /, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def reply(self, id):
        while id not in self.replies:
            assert self._take(), self.stderr()
        return self.replies[id]

    def result(self, id, *, failed=False):
        result = self.reply(id)["result"]
        assert result.get("isError", False) == failed, result
        (content,) = result["content"]
        assert json.loads(content["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def call(self, tool, /, **arguments):
        return self.result(self.send(tool, **arguments))

    def refusal(self, tool, /, **arguments):
        return self.result(self.send(tool, **arguments), failed=True)["error"]

    def remember(self, text, **more):
        reply = self.call("remember", memories=[{"text": text, **more}])
        return reply | reply["memories"][0]

    def drain(self):
        while self._take():
            pass

    def finish(self):
        """Ends the input, and expects a clean exit."""
        self.process.stdin.close()
        self.drain()
        assert self.process.wait(PATIENCE) == 0, self.stderr()
        assert "Traceback" not in self.stderr()

    def stderr(self):
        self._stderr.seek(0)
        return self._stderr.read().decode(errors="replace")
