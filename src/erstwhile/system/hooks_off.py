"""The sessions that ran with their hooks off. Their transcripts are imported only where someone names the file.

Each is an empty file in the home, named by a hash. A transcript is known by its name, since clients move them.
"""

from contextlib import suppress
from pathlib import Path

from erstwhile.model.identity import digest
from erstwhile.system import disk

_SHORT_ID_CHARS = 8  # as Gemini CLI puts it into a file's name
_NAMING_PARTS = 3  # as in SESSION/subagents/AGENT.jsonl


def note_off(home: Path, session: str, transcript: str) -> None:
    """Note a session, and its transcript's name unless every session's has the same."""
    if not session:
        return
    names = {session}
    if session[:_SHORT_ID_CHARS] in Path(transcript).name:
        names.add(Path(transcript).name)
    with suppress(OSError):
        for name in names:
            disk.make_file(_file(home, name))


def was_off(home: Path, transcript: Path, session: str = "") -> bool:
    """Tell whether a transcript is that of such a session, or of one of its sub-agents."""
    if not _folder(home).is_dir():
        return False
    names = [session, *transcript.parts[-_NAMING_PARTS:]]
    return any(_file(home, name).exists() for name in names if name)


def _file(home: Path, name: str) -> Path:
    without_suffixes = name.partition(".")[0] or name
    return _folder(home) / digest(without_suffixes)


def _folder(home: Path) -> Path:
    return home / "hooks-off"
