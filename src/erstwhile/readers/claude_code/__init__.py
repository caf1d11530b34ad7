"""Claude Code's session transcripts."""

from collections import Counter
from collections.abc import Iterator

from erstwhile.model.material import Material, is_dream
from erstwhile.readers import jsonl
from erstwhile.readers.claude_code.dialogue import Dialogue
from erstwhile.readers.claude_code.session import Session
from erstwhile.readers.file import File, printable

NAME = "Claude Code transcripts"

# A record's type, and a key that goes with it. Any of these may be all that a file holds.
_TELLTALES = {
    "user": "sessionId",
    "assistant": "sessionId",
    "attachment": "sessionId",
    "progress": "sessionId",
    "system": "parentUuid",
    "summary": "leafUuid",
    "custom-title": "customTitle",
    "ai-title": "aiTitle",
    "file-history-snapshot": "snapshot",
    "queue-operation": "sessionId",
    "permission-mode": "sessionId",
    "last-prompt": "sessionId",
    "mode": "sessionId",
}


def recognises(file: File) -> bool:
    if file.head_bytes.startswith(b'{"parentUuid":'):  # even while the first line is being written
        return True
    return any(_is_telltale(record) for record in jsonl.first_records(file))


def _is_telltale(record: jsonl.Record) -> bool:
    kind = jsonl.text_at(record, "type")
    if kind in ("user", "assistant") and not jsonl.object_at(record, "message"):
        return False
    return _TELLTALES.get(kind) in record


def read(file: File) -> Iterator[Material]:
    skipped: Counter[str] = Counter()
    session, dialogue = Session(printable(file.path.stem)), Dialogue(skipped)
    for record in jsonl.records(file, skipped):
        session.add(record)
        dialogue.add(record)
    parts = dialogue.finish()
    if is_dream(parts):
        parts, skipped = [], Counter({"dream's own run": len(parts)})
    yield Material(
        origin=f"claude-code:{session.id}",
        type="conversation",
        title=session.title(parts, dialogue.seen),
        parts=parts,
        at=next((part.at for part in parts if part.at is not None), None),
        publisher="Claude Code",
        directory=session.directory,
        fields={"session": session.id, "branch": session.branch, "path": file.name},
        skipped=dict(skipped),
    )
