"""The clients that `setup` knows, and where each keeps its servers."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Generic, TypeVar

SERVER = "erstwhile"
CLAUDE_CODE = "Claude Code"
_DESKTOP = "Claude Desktop"

P = TypeVar("P", bound=PurePath)


@dataclass(frozen=True, slots=True)
class Client(Generic[P]):
    name: str
    program: str
    folder: P
    file: P
    table: str = "mcpServers"
    names_transport: bool = False
    # How the server is told its folder, where the client doesn't start it there. VS Code refuses to start a server
    # whose variable it can't resolve, so it is asked for its roots instead.
    workspace: str = ""


def known(platform: str, user: P, environment: Mapping[str, str]) -> list[Client[P]]:
    def folder(variable: str, usual: P) -> P:
        given = environment.get(variable, "")
        return user / given[2:] if given.startswith(("~/", "~\\")) else type(user)(given) if given else usual

    applications = {
        "darwin": user / "Library" / "Application Support",
        "win32": folder("APPDATA", user / "AppData" / "Roaming"),
    }.get(platform, folder("XDG_CONFIG_HOME", user / ".config"))
    claude, claude_file = folder("CLAUDE_CONFIG_DIR", user / ".claude"), folder("CLAUDE_CONFIG_DIR", user)
    codex, gemini = folder("CODEX_HOME", user / ".codex"), folder("GEMINI_CLI_HOME", user) / ".gemini"
    code = applications / "Code" / "User"
    return [
        Client(CLAUDE_CODE, "claude", claude, claude_file / ".claude.json", names_transport=True),
        _desktop(applications / "Claude"),
        Client("Codex", "codex", codex, codex / "config.toml", "mcp_servers"),
        Client("Cursor", "cursor", user / ".cursor", user / ".cursor" / "mcp.json", workspace="${workspaceFolder}"),
        Client("VS Code", "code", code, code / "mcp.json", "servers", names_transport=True),
        Client("Gemini CLI", "gemini", gemini, gemini / "settings.json"),
    ]


def here() -> list[Client[Path]]:
    """Every known client's place on this machine, whether or not it is installed."""
    clients = known(sys.platform, Path.home(), os.environ)
    if local := os.environ.get("LOCALAPPDATA"):
        # The build from the Microsoft Store reads a private copy of the roaming folder.
        clients += map(_desktop, sorted(Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude")))
    return clients


def present() -> list[Client[Path]]:
    return [one for one in here() if any(map(os.path.exists, (one.folder, one.file))) or shutil.which(one.program)]


def _desktop(folder: P) -> Client[P]:
    return Client(_DESKTOP, "claude-desktop", folder, folder / "claude_desktop_config.json", workspace="~")
