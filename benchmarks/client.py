"""A raw JSON-RPC client for an MCP server on stdio. It uses no SDK, so that timings are the server's own."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, Self

SERVE = (sys.executable, "-m", "erstwhile", "serve")

Json = dict[str, Any]


class ServerError(Exception):
    """The server refused a request, or went away."""


class Client:
    """Spawns a server in the given home, whatever the caller's own settings. One request at a time."""

    def __init__(self, home: Path, command: Sequence[str] = SERVE) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ERSTWHILE_")}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed server starts from bytecode
        environment["ERSTWHILE_HOME"] = str(home)
        self._ids = count(1)
        self.process = subprocess.Popen(
            command, cwd=home, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.process.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.communicate()
            raise

    def initialize(self) -> Json:
        client = {"name": "benchmark", "version": "1"}
        result = self.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        self._send({"method": "notifications/initialized"})
        return result

    def call(self, tool: str, /, **arguments: Any) -> Json:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        if result.get("isError"):
            raise ServerError(f"{tool}: {result['content'][0]['text']}")
        return result["structuredContent"]

    def request(self, method: str, params: Json | None = None) -> Json:
        id = next(self._ids)
        self._send({"id": id, "method": method, "params": params or {}})
        for message in map(json.loads, self.process.stdout):
            if "method" in message or message.get("id") != id:
                continue
            if "error" in message:
                raise ServerError(f"{method}: {message['error']}")
            return message["result"]
        raise ServerError(f"The server closed its output before it answered {method}.")

    def _send(self, message: Json) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)
