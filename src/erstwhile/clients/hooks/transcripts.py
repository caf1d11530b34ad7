"""The transcript that an event names: whether it is one to capture, and whether it holds the last answer yet."""

import json
import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from erstwhile.clients.hooks.backlog import state_of
from erstwhile.clients.hooks.event import Event
from erstwhile.files import readers
from erstwhile.files.importer.find import Routing
from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import claude_code, histories
from erstwhile.files.readers.chats.claude_code_prompts import blocks
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused
from erstwhile.model.imports import SourceText
from erstwhile.recall.projects.routes import IGNORE
from erstwhile.system.settings import Settings

_ANSWER_SECONDS = 2
_PAUSE_SECONDS = 0.05
_TAIL_BYTES = 1_000_000
_ENDING_CHARS = 60
_SESSION_ID = re.compile(r"[\w-]{1,200}")


def located(event: Event) -> Event:
    """Return the event with its transcript, where the client names only the session."""
    if event.transcript_path or not _SESSION_ID.fullmatch(event.session_id):
        return event
    if event.client == "opencode":
        return replace(event, transcript_path=str(histories.opencode_session(event.session_id)))
    if event.client == "cursor":
        named = [path for path in histories.transcripts("cursor") if path.stem == event.session_id]
        if named:
            return replace(event, transcript_path=str(max(named, key=histories.modified_at)))
    return event


def is_wanted(event: Event) -> bool:
    """Say whether there is a transcript to capture, or one whose format is to be complained of."""
    path = Path(event.transcript_path)
    state = state_of(event.transcript_path)
    if not state or not state.extent or not (path.is_file() or path.parent.is_file()):  # it may be kept off the disk
        return False
    if event.routed != IGNORE:
        return True
    # Routes judge each turn by its own folder, so the event's counts only where the transcript names none.
    return _names_each_folder(path)


def client_of(event: Event) -> str:
    """Return the client that wrote the event's transcript, or refuse a format that no reader knows."""
    client = histories.client_of(Path(event.transcript_path))
    if not client:
        raise Refused("`transcript_path` is a transcript in an unknown format, so nothing was kept.")
    return client


def follows_routes(settings: Settings, event: Event) -> bool:
    """Say whether an import would send the transcript where the routes send its session.

    Some transcripts name no folder, or only one of a workspace's several, and would slip past their route.
    """
    path = Path(event.transcript_path)
    if not settings.routes or _names_each_folder(path):
        return True
    sessions = [found for found in readers.read(path) if isinstance(found, SourceText)]
    routing = Routing(settings)
    spaces = {routing.first_space(path, session) for session in sessions}
    if not event.cwd:
        return all(session.directory for session in sessions) or IGNORE not in spaces
    return spaces <= {event.routed}


def await_answer(event: Event) -> None:
    """Wait briefly for the last answer, which a client may write to the transcript after it starts the hook."""
    path = Path(event.transcript_path)
    if not event.answer_end.strip() or not path.is_file():
        return
    deadline = time.monotonic() + _ANSWER_SECONDS
    while time.monotonic() < deadline and not _holds_answer(File(path), event.answer_end):
        time.sleep(_PAUSE_SECONDS)


def _names_each_folder(path: Path) -> bool:
    if histories.client_of(path) not in ("claude-code", "codex"):
        return False
    return any('"cwd"' in line for line in File(path).lines() if line)


def _holds_answer(file: File, answer_end: str) -> bool:
    if claude_code.recognises(file):
        answer = "".join(answer_end.split())
        written = "".join(_closing_text(file).split())
        return bool(written) and (answer.endswith(written) or written.endswith(answer))
    ending = answer_end.strip().splitlines()[-1][-_ENDING_CHARS:]
    return json.dumps(ending, ensure_ascii=False)[1:-1].encode(errors="replace") in _tail(file)


def _tail(file: File) -> bytes:
    with file.open() as stream:
        stream.seek(max(file.size - _TAIL_BYTES, 0))
        return stream.read()


def _closing_text(file: File) -> str:
    """Return the text of the transcript's last message, if that is the assistant's."""
    for line in reversed(_tail(file).splitlines()):
        with suppress(ValueError, RecursionError):
            record = json.loads(line)
            if isinstance(record, dict) and record.get("type") in ("user", "assistant"):
                content = blocks(json_stream.object_at(record, "message").get("content"))
                text = "".join(json_stream.text_at(block, "text") for block in content)
                return text if record["type"] == "assistant" else ""
    return ""
