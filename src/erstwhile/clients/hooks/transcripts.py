"""The transcript that an event names: whether it is one to capture, and whether it holds the last answer yet.

The transcripts that hooks have seen, and how much of each is captured.

No hook runs after an interruption or an API error, and `stop` may come before the last answer is written. A later
hook finds here what has grown since.
"""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from erstwhile.clients.hooks.event import Event
from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import claude_code, codex
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.recall.projects.routes import IGNORE
from erstwhile.system import disk
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer

_ANSWER_SECONDS, _PAUSE_SECONDS = 2, 0.05
_TAIL_BYTES = 1_000_000


def is_wanted(event: Event) -> bool:
    """Say whether there is a transcript to capture. Another client's is passed over, and is no failure."""
    file = File(Path(event.transcript_path))
    if not file.path.is_file() or file.size == 0:  # a session may be kept off the disk
        return False
    if not _is_readable(file):
        is_torn = file.suffix == ".jsonl" and not any(json_stream.first_records(file))
        return is_torn and event.routed != IGNORE
    # Routes judge each turn by its own folder, so the event's counts only where the transcript names none.
    return event.routed != IGNORE or any('"cwd"' in line for line in file.lines() if line)


def require_readable(event: Event) -> None:
    if not _is_readable(File(Path(event.transcript_path))):
        raise Refused("`transcript_path` is not a Claude Code transcript, so nothing was kept.")


def await_answer(event: Event) -> None:
    """Wait briefly for the last answer, which Claude Code may write to the transcript after it starts the hook."""
    file, answer = File(Path(event.transcript_path)), "".join(event.answer_end.split())
    if not answer or not claude_code.recognises(file):
        return
    deadline = time.monotonic() + _ANSWER_SECONDS
    while time.monotonic() < deadline:
        written = "".join(_closing_text(file).split())
        if written and (answer.endswith(written) or written.endswith(answer)):
            return
        time.sleep(_PAUSE_SECONDS)


def _is_readable(file: File) -> bool:
    return claude_code.recognises(file) or codex.recognises(file)


def _closing_text(file: File) -> str:
    """Return the text of the transcript's last message, if that is the assistant's."""
    with file.open() as stream:
        stream.seek(max(file.size - _TAIL_BYTES, 0))
        lines = stream.read().splitlines()
    for line in reversed(lines):
        with suppress(ValueError, RecursionError):
            record = json.loads(line)
            if isinstance(record, dict) and record.get("type") in ("user", "assistant"):
                blocks = claude_code.blocks(json_stream.object_at(record, "message").get("content"))
                text = "".join(json_stream.text_at(block, "text") for block in blocks)
                return text if record["type"] == "assistant" else ""
    return ""


@dataclass(frozen=True, slots=True)
class _Entry:
    session: str
    path: str
    target: str  # a hash of the memory that the session used, as another session may use another
    size: int  # in bytes, when it was last captured


class Backlog:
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
