"""The transcript that an event names: whether it is one to capture, and whether it holds the last answer yet."""

import json
import time
from contextlib import suppress
from pathlib import Path

from erstwhile.clients.hooks.event import Event
from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import claude_code, codex
from erstwhile.files.readers.chats.claude_code_prompts import blocks
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused
from erstwhile.recall.projects.routes import IGNORE

_ANSWER_SECONDS = 2
_PAUSE_SECONDS = 0.05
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
    """Refuse a transcript that is neither Claude Code's nor Codex's."""
    if not _is_readable(File(Path(event.transcript_path))):
        raise Refused("`transcript_path` is not a Claude Code transcript, so nothing was kept.")


def await_answer(event: Event) -> None:
    """Wait briefly for the last answer, which Claude Code may write to the transcript after it starts the hook."""
    file = File(Path(event.transcript_path))
    answer = "".join(event.answer_end.split())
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
                content = blocks(json_stream.object_at(record, "message").get("content"))
                text = "".join(json_stream.text_at(block, "text") for block in content)
                return text if record["type"] == "assistant" else ""
    return ""
