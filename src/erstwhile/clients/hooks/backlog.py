"""The transcripts that hooks have seen, and how much of each is captured.

No hook runs after an interruption or an API error, and `stop` may come before the last answer is written. A later
hook finds here what has grown since.
"""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from operator import itemgetter
from pathlib import Path

from erstwhile.clients.hooks.event import Event
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.identity import digest
from erstwhile.system import disk
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer

WATCHED = "transcripts"
PICKED_UP = "picked-up"  # kept apart, so that no hook goes on capturing them once the pick-up is off


@dataclass(frozen=True, slots=True)
class _Entry:
    session: str
    path: str
    target: str  # a hash of the memory that the session used, as another session may use another
    size: int  # its extent when it was last captured
    cwd: str = ""
    routed: str = ""


@dataclass(frozen=True, slots=True)
class TranscriptState:
    """How far a transcript has been written."""

    extent: int  # changes whenever it grows: a file's size, or the time of a session in a database
    modified_at: float


class Backlog:
    """The transcripts of the sessions that used this memory."""

    def __init__(self, settings: Settings, link: RemoteServer | None, name: str = WATCHED) -> None:
        self._folder = settings.home / "hooks" / name
        if link:
            self._target = digest(link.url, link.actor, next(iter(link.reach(settings))))
        else:
            self._target = digest(next(iter(settings.grants)))

    def watch(self, event: Event) -> None:
        """Add the event's transcript, unless it is listed already."""
        if not event.transcript_path:
            return
        entry = _read(self._file(event))
        if entry is None or entry.target != self._target:
            self.note_captured(event, 0)

    def pass_over(self, event: Event) -> None:
        """List a transcript that a route keeps out, without a word about it, so that no pick-up takes it."""
        if event.transcript_path and not self.lists(event):
            with suppress(OSError):
                disk.make_file(self._file(event))

    def lists(self, event: Event) -> bool:
        """Say whether a hook has seen the event's transcript, whichever memory its session used."""
        return self._file(event).exists()

    def is_behind(self, event: Event) -> bool:
        """Say whether the event's transcript has changed since it was last captured."""
        entry = _read(self._file(event))
        state = state_of(event.transcript_path)
        return state is not None and (entry is None or entry.size != state.extent)

    def note_captured(self, event: Event, size: int) -> None:
        entry = _Entry(event.session_id, event.transcript_path, self._target, size, event.cwd, event.routed)
        with suppress(OSError):
            disk.replace_file(self._file(event), json.dumps(asdict(entry)).encode())

    def grown(self, idle_seconds: float = 0) -> list[Event]:
        """Return an event for each transcript that has changed since its capture and then lain idle, newest first."""
        found = []
        for entry in map(_read, self._folder.glob("[!.]*")):
            if entry is None or entry.target != self._target:
                continue
            state = state_of(entry.path)
            if state and state.extent != entry.size and abs(time.time() - state.modified_at) >= idle_seconds:
                event = Event(entry.session, entry.path, cwd=entry.cwd, routed=entry.routed)
                found.append((state.modified_at, event))
        found.sort(key=itemgetter(0), reverse=True)
        return [event for _, event in found]

    def _file(self, event: Event) -> Path:
        return self._folder / digest(event.transcript_path)


def state_of(transcript: str) -> TranscriptState | None:
    """Return how a transcript stands, or None if it is gone."""
    path = Path(transcript)
    with suppress(OSError, ValueError, ErstwhileError):
        if not path.parent.is_file():
            status = path.stat()
            return TranscriptState(status.st_size, status.st_mtime)
        from erstwhile.files.readers.chats import histories  # only a session in a database needs the readers

        return TranscriptState(histories.changed(path), histories.modified_at(path))
    return None


def _read(path: Path) -> _Entry | None:
    """Return None for a file that is missing, or that a crash or a full disk has spoilt."""
    try:
        values = json.loads(path.read_bytes())
        place = str(values.get("cwd", "")), str(values.get("routed", ""))
        return _Entry(str(values["session"]), str(values["path"]), str(values["target"]), int(values["size"]), *place)
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None
