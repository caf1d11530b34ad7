"""The transcripts that hooks have seen, and how much of each is captured.

No hook runs after an interruption or an API error, and `stop` may come before the last answer is written. A later
hook finds here what has grown since.
"""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from erstwhile.clients.hooks.event import Event
from erstwhile.model.identity import digest
from erstwhile.system import disk
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer


@dataclass(frozen=True, slots=True)
class _Entry:
    session: str
    path: str
    target: str  # a hash of the memory that the session used, as another session may use another
    size: int  # in bytes, when it was last captured


class Backlog:
    """The transcripts of the sessions that used this memory."""

    def __init__(self, settings: Settings, link: RemoteServer | None) -> None:
        self._folder = settings.home / "hooks" / "transcripts"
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

    def note_captured(self, event: Event, size: int) -> None:
        entry = _Entry(event.session_id, event.transcript_path, self._target, size)
        with suppress(OSError):
            disk.replace_file(self._file(event), json.dumps(asdict(entry)).encode())

    def grown(self, idle_seconds: float = 0) -> list[Event]:
        """Return an event for each transcript that has changed since its capture and then lain idle, newest first."""
        found = []
        for entry in map(_read, self._folder.glob("[!.]*")):
            if entry is None or entry.target != self._target:
                continue
            with suppress(OSError, ValueError):
                status = Path(entry.path).stat()
                if status.st_size != entry.size and abs(time.time() - status.st_mtime) >= idle_seconds:
                    found.append((status.st_mtime, entry.session, entry.path))
        return [Event(session, path) for _, session, path in sorted(found, reverse=True)]

    def _file(self, event: Event) -> Path:
        return self._folder / digest(event.transcript_path)


def _read(path: Path) -> _Entry | None:
    """Return None for a file that is missing, or that a crash or a full disk has spoilt."""
    try:
        values = json.loads(path.read_bytes())
        return _Entry(str(values["session"]), str(values["path"]), str(values["target"]), int(values["size"]))
    except (OSError, ValueError, TypeError, KeyError):
        return None
