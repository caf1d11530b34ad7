"""A server's end of the hooks' channel. It answers as the hook would itself, but with what it has open already."""

import json
import logging
import os
import secrets
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.clients.hooks import channel
from erstwhile.clients.hooks.invocation import Answer, Invocation
from erstwhile.model.errors import ErstwhileError
from erstwhile.recall.projects import checkout_root
from erstwhile.system import disk
from erstwhile.system.background import Task, log_failure
from erstwhile.system.settings import Settings, load_settings

if TYPE_CHECKING:
    from erstwhile.app.runtime import Runtime

_MOST_AT_ONCE = 8
_READ_SECONDS = 2
_CLOSING_SECONDS = 2
_KEY_BYTES = 200
_LONGEST_SOCKET_PATH = 100  # macOS allows 103 bytes
# How the variables begin that settings, git, the database, the models, transcripts and a relay's requests go by.
_DECIDING = (
    *("ERSTWHILE_", "HOME", "USERPROFILE", "TZ", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
    *("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "HF_HOME", "HF_HUB_CACHE", "PG"),
    "CURSOR_CONFIG_DIR",
)
_DECIDING_FOR_RELAY = ("SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_OF_NO_ACCOUNT = (
    *("ERSTWHILE_HOME", "ERSTWHILE_FOLDER", "ERSTWHILE_ACTOR", "ERSTWHILE_LOG_LEVEL", "ERSTWHILE_HOOKS"),
    *("ERSTWHILE_TOOLS", "HOMEBREW_"),
)


@contextmanager
def answering_hooks(settings: Settings, folder: str, runtime: Callable[[], "Runtime"] | None) -> Iterator[None]:
    """Answer this home's hooks while the block runs. A relay has no `runtime`. A failure leaves them to themselves."""
    with ExitStack() as held:
        try:
            held.enter_context(closing(HookServer(settings, folder, runtime)))
        except OSError as error:
            log_failure("answering hooks", error, logging.WARNING)
        yield


class HookServer:
    """Listens for hooks until it is closed."""

    def __init__(self, settings: Settings, folder: str, runtime: Callable[[], "Runtime"] | None) -> None:
        self._settings = settings
        self._runtime = runtime
        self._closing = threading.Event()
        self._answering: list[Task] = []
        notes = channel.notes_folder(settings.home)
        disk.make_folder(notes)
        if not channel.is_private(notes):
            raise PermissionError(f"Others can use {notes}.")
        channel.clear_dead(settings.home)
        self._listener, address = _listen(notes)
        place = str(checkout_root(folder) or folder)
        self._note = channel.Note(address, secrets.token_hex(), secrets.token_hex(), channel.program(), place)
        self._path = notes / f"{secrets.token_hex(8)}.json"
        try:
            disk.replace_file(self._path, json.dumps(self._note._asdict()).encode())
        except OSError:
            self.close()
            raise
        Task("hooks", self._accept)

    def close(self) -> None:
        """Stop listening, and wait briefly for the answers under way. A hook that gets none does its own work."""
        self._closing.set()
        with suppress(OSError):
            channel.remove(self._path, self._note)
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # on Linux, only this wakes the thread that accepts
        self._listener.close()
        for task in self._answering:
            task.wait(_CLOSING_SECONDS)

    def _accept(self) -> None:
        with self._listener, suppress(OSError):
            while not self._closing.is_set():
                connection, _ = self._listener.accept()
                self._answering = [task for task in self._answering if task.is_running]
                if len(self._answering) < _MOST_AT_ONCE:
                    self._answering.append(Task("hook", partial(self._converse, connection)))
                else:
                    connection.close()

    def _converse(self, connection: socket.socket) -> None:
        connection.settimeout(_READ_SECONDS)
        with connection, connection.makefile("rb") as stream, suppress(OSError, ValueError):
            key = str(channel.receive(stream, _KEY_BYTES))
            if not secrets.compare_digest(key.encode(), self._note.key.encode()):
                return
            channel.send(connection, self._note.proof)
            answer = self._answer(Invocation(**channel.receive(stream)))
            channel.send(connection, None if answer is None else answer._asdict())

    def _answer(self, invocation: Invocation) -> Answer | None:
        """Return a hook's answer, or None if its own process might give another."""
        from erstwhile.clients.hooks.dispatch import answer_with
        from erstwhile.clients.hooks.lending import LentResources
        from erstwhile.clients.hooks.resources import Resources

        if self._deciding(invocation.variables) != self._deciding(os.environ) or _has_relative_path(invocation):
            return None
        try:
            # Read anew, and without this server's flags.
            settings = load_settings(self._settings.home, space=invocation.space)
        except ErstwhileError:
            return None
        if self._runtime is None:
            return answer_with(Resources(settings), invocation)
        if _machinery(settings) != _machinery(self._settings):
            return None
        lent = LentResources(settings, self._runtime())
        answer = answer_with(lent, invocation)
        if invocation.name == "session-start":
            lent.expect_prompt()
        return answer

    def _deciding(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that can change a hook's answer."""
        names = _DECIDING if self._runtime else _DECIDING + _DECIDING_FOR_RELAY
        chosen = {name: value for name, value in variables.items() if name.upper().startswith(names)}
        return {name: value for name, value in chosen.items() if not name.startswith(_OF_NO_ACCOUNT)}


def _machinery(settings: Settings) -> tuple[object, ...]:
    """Return the settings by which a server's spaces and models were opened."""
    return settings.database_url, settings.embedder, settings.pair_judge, settings.offline


def _has_relative_path(invocation: Invocation) -> bool:
    """Tell whether the event names a file that only the hook's own working folder would find."""
    path = invocation.given.get("transcript_path")
    return isinstance(path, str) and bool(path) and not Path(path).is_absolute()


def _listen(notes: Path) -> tuple[socket.socket, str | int]:
    """Return a listening socket and its address. It lies beside the notes, unless that path is too long for one."""
    if not hasattr(socket, "AF_UNIX"):
        listener = socket.create_server(("127.0.0.1", 0))
        return listener, listener.getsockname()[1]
    example = Path("erstwhile-12345678", channel.SOCKET_NAME)
    places = (notes, Path(tempfile.gettempdir()))
    fitting = (place for place in places if len(os.fsencode(place / example)) <= _LONGEST_SOCKET_PATH)
    folder = Path(tempfile.mkdtemp(prefix="erstwhile-", dir=next(fitting, "/tmp")))
    address = str(folder / channel.SOCKET_NAME)
    try:
        return socket.create_server(address, family=socket.AF_UNIX), address
    except OSError:
        folder.rmdir()
        raise
