"""A PostgreSQL and HTTP servers on loopback that can be killed and started again, and the clients that call them."""

import base64
import hashlib
import http.client
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

import httpx2
import psutil
import psycopg

from benchmarks.client import Json, ServerError

_SCRIPT = Path(__file__).parents[1] / "scripts" / "postgres"
_CALLBACK = "https://app.example/callback"  # never visited


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _environment(home: Path, database_url: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ERSTWHILE_")}
    return inherited | {"ERSTWHILE_HOME": str(home), "ERSTWHILE_DATABASE_URL": database_url}


class Postgres:
    """Its default is not to wait for the disk, so a write survives a crash only if Erstwhile asks for that."""

    def __init__(self, folder: Path, port: int) -> None:
        self._folder, self._port, self.url = folder, port, ""

    def start(self) -> None:
        settings = ("synchronous_commit=off", "wal_writer_delay=10s")
        started = subprocess.check_output([_SCRIPT, "start", self._folder, str(self._port), *settings], text=True)
        self.url = started.strip()

    def restored(self, store: Path, name: str, python: str = sys.executable) -> str:
        """Return the address of a new database that holds the space of a home on SQLite."""
        with psycopg.connect(self.url, autocommit=True) as server:
            server.execute(f"CREATE DATABASE {name}")
        url = urlsplit(self.url)._replace(path=f"/{name}").geturl()
        restore = [python, "-m", "erstwhile", "backup", "--restore", store / "spaces" / "default.db", "--yes"]
        with TemporaryDirectory() as home:
            subprocess.check_output([*restore, "--space", "default"], env=_environment(Path(home), url))
        with psycopg.connect(url, autocommit=True) as database:
            database.execute("VACUUM")  # or the server would see to that, and to the checkpoint, during the run
            database.execute("CHECKPOINT")
        return url

    def crash(self) -> None:
        subprocess.run([_SCRIPT, "stop", self._folder], check=True, capture_output=True)


@contextmanager
def postgres() -> Iterator[Postgres]:
    with TemporaryDirectory() as folder:
        started = Postgres(Path(folder), free_port())
        started.start()
        try:
            yield started
        finally:
            with suppress(subprocess.CalledProcessError):
                started.crash()


class Server:
    """With a home of its own. `url` is the address that all servers go by."""

    def __init__(self, home: Path, database_url: str, port: int, url: str, python: str) -> None:
        self.port, self.address = port, f"http://127.0.0.1:{port}"
        self._command = (python, "-m", "erstwhile")
        self._environment = _environment(home, database_url)
        home.mkdir()
        settings = f'[http]\nurl = "{url}"\nport = {port}\nrequests_per_minute = 100000\n[backup]\ndaily = false\n'
        (home / "config.toml").write_text(settings, encoding="utf-8")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        serve = [*self._command, "serve", "--http"]
        self.process = subprocess.Popen(serve, env=self._environment, stdout=subprocess.PIPE)
        if not self.process.stdout.readline():
            raise ServerError("A server didn't start.")

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def command(self, *arguments: str, input: str) -> None:
        subprocess.check_output([*self._command, *arguments], env=self._environment, input=input, text=True)


def access_tokens(one: Server, other: Server, count: int) -> list[str]:
    """By OAuth, with each step on another server than the step before. `one` signs the tokens."""
    passphrase, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    one.command("users", "add", "team", input=passphrase)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    with httpx2.Client(trust_env=False, timeout=60) as browser:

        def submit(page: str, to: str, **fields: str) -> httpx2.Response:
            csrf = re.findall(r'name="csrf" value="(.*?)"', browser.get(page).text)[0]
            return browser.post(to, data=fields | {"csrf": csrf})

        def token() -> str:
            if not any(name.startswith("erstwhile-session") for name in browser.cookies):
                page = submit(f"{other.address}/sign-in", f"{one.address}/sign-in", name="team", passphrase=passphrase)
                key = re.search(r'data-key="(.*?)"', page.text)
                if key:  # 0.1.0 has none
                    browser.headers["Erstwhile-Key"] = key[1]
            path = f"/authorize?response_type=code&client_id={id}&code_challenge={challenge}&code_challenge_method=S256"
            allowed = submit(one.address + path, other.address + path, answer="allow", space="default:direct")
            (code,) = parse_qs(urlsplit(allowed.headers["location"]).query)["code"]
            form = {"grant_type": "authorization_code", "client_id": id, "code": code, "code_verifier": verifier}
            return browser.post(f"{one.address}/token", data=form).json()["access_token"]

        app = {"client_name": "load", "redirect_uris": [_CALLBACK], "token_endpoint_auth_method": "none"}
        id = browser.post(f"{other.address}/register", json=app).json()["client_id"]
        return [token() for _ in range(count)]


class Caller:
    """It uses no SDK, so that timings are the server's own. One request at a time."""

    def __init__(self, server: Server, token: str) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
        kinds = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self._headers = kinds | {"Authorization": f"Bearer {token}", "Mcp-Protocol-Version": "2025-11-25"}

    def call(self, tool: str, /, **arguments: Any) -> Json:
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        try:
            self._connection.request("POST", "/mcp", json.dumps(message).encode(), self._headers)
            response = self._connection.getresponse()
            body = response.read()
        except (OSError, http.client.HTTPException):
            self.close()
            raise ServerError("no connection") from None
        if response.status != 200:
            raise ServerError(f"status {response.status}")
        if (result := json.loads(body)["result"]).get("isError"):
            raise ServerError(result["structuredContent"]["error"])
        return result["structuredContent"]

    def close(self) -> None:
        self._connection.close()


def wait_for_rest(pids: list[int]) -> None:
    """Wait until these processes have done the work that they found at their start, and use under 5% of a core."""
    while max(psutil.Process(pid).cpu_percent(interval=2) for pid in pids) > 5:
        pass


def wait_for_vectors(caller: Caller) -> None:
    while caller.call("status").get("pending_embeddings"):
        time.sleep(0.2)
