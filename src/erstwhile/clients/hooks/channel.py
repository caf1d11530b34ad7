"""How a hook asks a running server of its home. This end is in every hook's process, so it imports little.

Each server leaves a note in the home's private `servers/` folder. A hook sends the note's key, the server answers with
the note's proof, and only then is the event sent. Each message is one line of JSON.
"""

import json
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import erstwhile
from erstwhile.clients.hooks.invocation import LIMITS, Answer, Invocation

MAX_BYTES = 25_000_000
SOCKET_NAME = "hooks.sock"

_GREETING_SECONDS = 0.3  # a server that is slower than this is busy
_MOST_TRIED = 3


class Note(NamedTuple):
    """Where a server listens."""

    address: str | int  # a Unix socket's path, or on Windows a port on loopback
    key: str
    proof: str
    program: str
    folder: str  # the checkout that it has read, or else its working folder


def program() -> str:
    """Name the code that this process runs, so that a server from before an upgrade is passed over."""
    return f"{erstwhile.__version__} {erstwhile.__file__} {Path(erstwhile.__file__).stat().st_mtime_ns}"


def notes_folder(home: Path) -> Path:
    return home / "servers"


def is_private(folder: Path) -> bool:
    """Tell whether only this user can use a folder. Windows has no such modes: there the home's own rights hold."""
    status = folder.lstat()
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o077)


def ask(home: Path, invocation: Invocation) -> Answer | None:
    """Return a server's answer, or None if the hook has to work it out itself."""
    folder = invocation.given.get("cwd")
    here = Path(folder if isinstance(folder, str) else invocation.variables.get("CLAUDE_PROJECT_DIR", ""))
    own = program()
    usable = [(path, note) for path, note in _notes(home) if note.program == own]
    usable.sort(key=lambda found: _nearness(found[1], here), reverse=True)
    tried = 0
    for path, note in usable:
        with suppress(OSError, ValueError, TypeError, RecursionError):
            connection = _connect(path, note)
            if connection:
                tried += 1
                answer = _exchange(connection, note, invocation)
                if answer is not None:
                    return answer
        if tried == _MOST_TRIED:
            break
    return None


def count_servers(home: Path) -> int:
    """Return how many servers of the home listen for hooks."""
    return len(_notes(home))


def clear_dead(home: Path) -> None:
    """Remove what killed servers have left."""
    for path, note in _notes(home):
        with suppress(OSError, TypeError):
            connection = _connect(path, note)
            if connection:
                connection.close()


def remove(path: Path, note: Note) -> None:
    """Remove a server's note, and its socket with that socket's own folder."""
    path.unlink(missing_ok=True)
    if isinstance(note.address, str) and Path(note.address).name == SOCKET_NAME:
        with suppress(OSError):
            Path(note.address).unlink(missing_ok=True)
            Path(note.address).parent.rmdir()


def send(connection: socket.socket, message: object) -> None:
    connection.sendall(json.dumps(message).encode() + b"\n")


def receive(stream: BinaryIO, limit: int = MAX_BYTES) -> Any:
    """Return the next message. One that is missing or cut short is a ValueError."""
    line = stream.readline(limit)
    if not line.endswith(b"\n"):
        raise ValueError("The message is incomplete.")
    return json.loads(line)


def _notes(home: Path) -> list[tuple[Path, Note]]:
    notes = []
    folder = notes_folder(home)
    with suppress(OSError):
        for path in folder.glob("[!.]*.json") if is_private(folder) else ():
            with suppress(OSError, ValueError, TypeError):
                notes.append((path, Note(**json.loads(path.read_bytes()))))
    return notes


def _nearness(note: Note, folder: Path) -> int:
    """Rank a server by how closely its checkout holds the folder, as its checks of that code are warm."""
    checkout = str(note.folder)
    return len(checkout) if folder.is_relative_to(checkout) else -1


def _connect(path: Path, note: Note) -> socket.socket | None:
    """Return a connection to a note's server. If that has gone, remove the note."""
    try:
        if isinstance(note.address, int):
            return socket.create_connection(("127.0.0.1", note.address), _GREETING_SECONDS)
        if not is_private(Path(note.address).parent):
            return None
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_GREETING_SECONDS)
            connection.connect(note.address)
            return connection.dup()
    except (ConnectionRefusedError, FileNotFoundError, TimeoutError) as error:
        # Windows takes seconds to refuse a port that nothing listens on.
        if not isinstance(error, TimeoutError) or isinstance(note.address, int):
            remove(path, note)
        return None


def _exchange(connection: socket.socket, note: Note, invocation: Invocation) -> Answer | None:
    """Return the answer, or None if the server declines. One that has begun is waited for, or both would work."""
    with connection, connection.makefile("rb") as stream:
        send(connection, note.key)
        if receive(stream) != note.proof:
            return None
        seconds = LIMITS[invocation.name]
        connection.settimeout(seconds)
        send(connection, invocation._asdict())
        try:
            reply = receive(stream)
        except TimeoutError:
            return gave_up(invocation)
        return None if reply is None else Answer(**reply)


def gave_up(invocation: Invocation) -> Answer:
    name = invocation.name
    return Answer(problem=f"erstwhile hook {name}: gave up after {LIMITS[name]} s. Run `erstwhile doctor`.")
