"""Runs a model in a process of its own, which the servers of one home share.

The first server that needs the model starts the process, and leaves a private note of its address and key. The process
ends when the last server lets go, so that the model's libraries leave memory with it.
"""

import gc
import json
import os
import pickle
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener, answer_challenge, deliver_challenge
from pathlib import Path
from typing import TYPE_CHECKING, Any

from erstwhile.model.errors import Unavailable
from erstwhile.model.judgements import Judgement, SentencePair
from erstwhile.system import disk
from erstwhile.system.background import Task

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Vectors

_PACKAGE = Path(__file__).parents[2] / "__init__.py"  # it holds the version, so an upgrade changes it
_PROGRAM = (_PACKAGE, _PACKAGE.stat().st_mtime_ns)
_LOCK_SECONDS = 60
_LOST = (OSError, EOFError, AuthenticationError, pickle.UnpicklingError)


class NoProcess(Unavailable):
    """The model's process could not be started or reached."""


class SharedModel:
    """A server's hold on a model's process, for as long as this object lives. Several threads may share one."""

    def __init__(self, note_file: Path, open_model: Callable[[], object], version: object = "") -> None:
        """`open_model` is pickled, and called in the process. `version` differs whenever its result would."""
        self._identity = repr((_PROGRAM, sys.executable, version))
        self._note_file = note_file
        self._open_model = open_model
        connection, self.fingerprint = self._connect()
        self._idle = [connection]

    def call(self, method: str, *arguments: object, **options: object) -> Any:
        """Return what a method of the model does. If its process has died, another takes over."""
        request = (method, arguments, options)
        try:
            reply = self._ask(self._take(), request)
        except _LOST:
            self._idle.clear()
            try:
                reply = self._ask(self._take(), request)
            except _LOST as error:
                raise NoProcess(
                    "The model's process ended. Check the free memory, or run `erstwhile doctor`."
                ) from error
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _take(self) -> Connection:
        with suppress(IndexError):
            return self._idle.pop()
        connection, fingerprint = self._connect()
        if fingerprint != self.fingerprint:
            connection.close()
            raise Unavailable("The model's files have changed. Restart this server.")
        return connection

    def _ask(self, connection: Connection, request: object) -> object:
        connection.send_bytes(pickle.dumps(request))
        reply = connection.recv()
        self._idle.append(connection)
        return reply

    def _connect(self) -> tuple[Connection, str]:
        """Return a new connection, to a process that is started if need be, and its model's fingerprint."""
        from filelock import FileLock

        try:
            disk.make_folder(self._note_file.parent)
            with FileLock(self._note_file.with_suffix(".lock"), timeout=_LOCK_SECONDS, mode=0o600):
                return self._join() or self._start()
        except _LOST as error:
            raise NoProcess(f"The model's process can't start ({error}). Run `erstwhile doctor`.") from error

    def _join(self) -> tuple[Connection, str] | None:
        with suppress(*_LOST, ValueError, TypeError):
            identity, address, key, fingerprint = json.loads(self._note_file.read_bytes())
            if identity == self._identity:
                return _connection(address, bytes.fromhex(key)), fingerprint
        return None

    def _start(self) -> tuple[Connection, str]:
        key = secrets.token_bytes(32)
        # It outlives this server, so it shares neither its streams, its folder nor its signals.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=Path(sys.executable).anchor or None,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        Task("model's process", process.wait)
        assert process.stdin and process.stdout
        with process.stdin, process.stdout:
            pickle.dump((self._open_model, key), process.stdin)
            process.stdin.flush()
            address, fingerprint = pickle.load(process.stdout)
            connection = _connection(address, key)
        disk.replace_file(self._note_file, json.dumps([self._identity, address, key.hex(), fingerprint]).encode())
        return connection, fingerprint


class SharedEmbedder:
    """An embedder in a shared process."""

    remote = False

    def __init__(self, shared: SharedModel) -> None:
        self._shared = shared
        self.fingerprint = shared.fingerprint

    def embed(self, texts: Sequence[str], *, query: bool = False) -> "Vectors":
        vectors: Vectors = self._shared.call("embed", list(texts), query=query)
        return vectors


class SharedJudge:
    """The pair judge in a shared process."""

    def __init__(self, shared: SharedModel) -> None:
        self._shared = shared

    def judge(self, pairs: Sequence[SentencePair]) -> list[Judgement]:
        judgements: list[Judgement] = self._shared.call("judge", list(pairs))
        return judgements


def _connection(address: str, key: bytes) -> Connection:
    """Connect to a process. Each end proves that it has the key before anything else is sent."""
    return Client(address, authkey=key)


class _Host:
    """The process's own end: answers each connection in a thread, until none is left."""

    def __init__(self, model: object, key: bytes) -> None:
        self._model = model
        self._key = key
        self._holds = 0
        self._changed = threading.Condition()

    def accept(self, listener: Listener) -> None:
        while True:
            Task("server", partial(self._serve, listener.accept()))

    def wait_until_unused(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._holds)

    def _serve(self, connection: Connection) -> None:
        self._count(1)
        try:
            with connection, suppress(*_LOST):
                deliver_challenge(connection, self._key)
                answer_challenge(connection, self._key)
                while True:
                    connection.send_bytes(pickle.dumps(self._reply(*connection.recv())))
        finally:
            self._count(-1)

    def _reply(self, method: str, arguments: tuple[object, ...], options: dict[str, object]) -> object:
        try:
            return getattr(self._model, method)(*arguments, **options)
        except Unavailable as error:
            return error
        except Exception as error:  # noqa: BLE001 - its message may quote remembered text
            return Unavailable(f"The model failed with {type(error).__name__}. Run `erstwhile doctor`.")

    def _count(self, change: int) -> None:
        with self._changed:
            self._holds += change
            self._changed.notify()


def _host() -> None:
    """Load the model that standard input names, and serve it. If that fails, the server finds the cause itself."""
    gc.disable()  # looking for cycles among the imports would only delay the first answer
    open_model, key = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "wb") as ready:
        os.dup2(2, 1)  # whatever a library prints is no part of the answer
        model = open_model()
        gc.enable()
        host = _Host(model, key)
        listener = Listener(backlog=16)
        Task("listener", partial(host.accept, listener))
        pickle.dump((listener.address, getattr(model, "fingerprint", "")), ready)
    sys.stdin.buffer.read()  # which ends once the first server has connected, or has gone
    host.wait_until_unused()


if __name__ == "__main__":
    _host()
