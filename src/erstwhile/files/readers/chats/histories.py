"""Where each client keeps its transcripts on this machine, and which client wrote a file."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from erstwhile.files.readers.chats import (
    claude_code,
    cline,
    codex,
    copilot,
    cursor,
    gemini,
    opencode,
    opencode_stores,
    qwen,
    vscode,
)
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused

# Qwen Code's records would pass for Claude Code's, so it comes first.
_READERS = {
    "qwen": qwen,
    "claude-code": claude_code,
    "codex": codex,
    "gemini-cli": gemini,
    "opencode": opencode,
    "cursor": cursor,
    "copilot": copilot,
    "vscode": vscode,
    "cline": cline,
}
_SUFFIXES = (".json", ".jsonl", ".txt", ".db", ".zst", ".gz")
_VSCODES = ("Code", "Code - Insiders", "VSCodium")
_IN_VSCODE = (
    "workspaceStorage/*/chatSessions/*.json*",
    "globalStorage/emptyWindowChatSessions/*.json*",
    "workspaceStorage/*/*/transcripts/*.jsonl",  # after the history, which also has the commands' results
)
_IN_CURSOR = tuple(f"*/agent-transcripts/{name}" for name in ("*.jsonl", "*/*.jsonl", "*.txt"))
_CLINE_TASKS = "globalStorage/saoudrizwan.claude-dev/tasks"


@dataclass(frozen=True, slots=True)
class History:
    """A folder in which a client keeps transcripts. Most also hold settings and keys, which are never to be read."""

    client: str
    folder: Path
    patterns: tuple[str, ...]
    is_whole: bool = False  # whether all of the folder is worth importing

    def files(self) -> list[Path]:
        found: list[Path] = []
        for pattern in self.patterns:
            with suppress(OSError):
                found += sorted(path for path in self.folder.glob(pattern) if path.suffix in _SUFFIXES)
        return found

    def paths(self) -> list[Path]:
        """Return what to import."""
        files = self.files()
        return [self.folder] if files and self.is_whole else files


def histories() -> list[History]:
    """Return every place where a client may keep transcripts, whether or not it exists."""
    codex_home = _folder("CODEX_HOME", "~/.codex")
    cline_data = _folder("CLINE_DATA_DIR", _folder("CLINE_DIR", "~/.cline") / "data")
    tasks = ("*/api_conversation_history.json",)
    return [
        History("claude-code", _folder("CLAUDE_CONFIG_DIR", "~/.claude") / "projects", ("**/*.jsonl*",), is_whole=True),
        History("codex", codex_home / "sessions", ("**/*.jsonl*",), is_whole=True),
        History("codex", codex_home / "archived_sessions", ("**/*.jsonl*",), is_whole=True),
        History("gemini-cli", _folder("GEMINI_CLI_HOME", "~") / ".gemini/tmp", ("*/chats/session-*.json*",)),
        History("opencode", _opencode_folder(), ("opencode*.db", "storage/session/*/*.json")),
        History("cursor", _folder("CURSOR_CONFIG_DIR", "~/.cursor") / "projects", _IN_CURSOR),
        *(History("vscode", folder, _IN_VSCODE) for folder in _editor_folders(*_VSCODES)),
        History("copilot", _folder("COPILOT_HOME", "~/.copilot") / "session-state", ("*.jsonl", "*/events.jsonl")),
        History("qwen", _folder("QWEN_HOME", "~/.qwen") / "projects", ("*/chats/*.jsonl",)),
        History("cline", cline_data / "sessions", ("*/*.messages.json",)),
        History("cline", cline_data / "tasks", tasks),
        *(
            History("cline", folder / _CLINE_TASKS, tasks)
            for folder in _editor_folders(*_VSCODES, "Cursor", "Windsurf")
        ),
    ]


def all_paths() -> list[Path]:
    """Return what to import, to have every client's transcripts."""
    return [path for history in histories() for path in history.paths()]


def transcripts(client: str) -> Iterator[Path]:
    """Yield each of a client's sessions. One in OpenCode's database has the path `opencode.db/ID`."""
    for history in histories():
        for path in history.files() if history.client == client else []:
            if path.suffix != ".db":
                yield path
                continue
            with suppress(Refused):  # `import` says what is wrong with it
                yield from (path / id for id in opencode_stores.updates(path))


def client_of(path: Path) -> str:
    """Return the name of the client that wrote a transcript, or "" if there is none of a known format."""
    if opencode_stores.is_session(path):
        return "opencode"
    if not path.is_file():
        return ""
    file = File(path)
    client = next((name for name, reader in _READERS.items() if reader.recognises(file)), "")
    return "vscode" if client == "copilot" and copilot.is_from_vscode(file) else client


def changed(path: Path) -> int:
    """Return a number that changes when a session grows. Raise `OSError` if the session is gone or unreadable."""
    if not opencode_stores.is_session(path):
        return path.stat().st_size
    try:
        return opencode_stores.updates(path.parent, path.name)[path.name]
    except (Refused, KeyError) as error:
        raise FileNotFoundError(path) from error


def modified_at(path: Path) -> float:
    """Return when a session last changed, in seconds since the epoch. Raise as `changed` does."""
    return changed(path) / 1000 if opencode_stores.is_session(path) else path.stat().st_mtime


def opencode_session(id: str) -> Path:
    """Return the path of one of OpenCode's sessions. Each of its release channels has a database of its own."""
    found = (path for path in transcripts("opencode") if id in (path.name, path.stem))
    return next(found, _opencode_folder() / "opencode.db" / id)


def _opencode_folder() -> Path:
    return _folder("XDG_DATA_HOME", "~/.local/share") / "opencode"  # on every system


def _editor_folders(*editors: str) -> list[Path]:
    """Return the folder in which each editor of VS Code's family keeps its user's data."""
    places = {
        "darwin": Path("~/Library/Application Support").expanduser(),
        "win32": _folder("APPDATA", "~/AppData/Roaming"),
    }
    place = places.get(sys.platform, _folder("XDG_CONFIG_HOME", "~/.config"))
    return [*(place / editor / "User" for editor in editors), Path("~/.vscode-server/data/User").expanduser()]


def _folder(variable: str, default: str | Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()
