"""The clients that `setup` knows, and Erstwhile's entries in their configuration.

Every client takes the server. Claude Code also takes hooks, and tools that need no approval.
"""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Generic, TypeVar

from erstwhile.clients.setup.config_files import Document
from erstwhile.clients.setup.json_edits import Route
from erstwhile.clients.setup.launch import CARRIED, FOLDER, Launch, is_our_hook
from erstwhile.model.errors import ErstwhileError

SERVER = "erstwhile"
CLAUDE_CODE = "Claude Code"
_DESKTOP = "Claude Desktop"

_NEEDED = {"SessionStart": "session-start", "UserPromptSubmit": "prompt", "Stop": "stop", "PreCompact": "pre-compact"}
# Without the last, what an interrupted session leaves is captured at the next one's start.
EVENTS = _NEEDED | {"SessionEnd": "session-end"}
_TIMEOUT = 30  # seconds; the default would let a stuck hook hold a session for ten minutes
_ALLOWED = ("permissions", "allow")

_PREFIX = f"mcp__{SERVER}__"
_PLUGIN_PREFIX = f"mcp__plugin_{SERVER}_{SERVER}__"

P = TypeVar("P", bound=PurePath)


@dataclass(frozen=True, slots=True)
class Client(Generic[P]):
    """An MCP client, and where it keeps its servers."""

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
    """Return every known client, with its places on a platform for the user whose home folder is `user`."""

    def folder(variable: str, usual: P) -> P:
        given = environment.get(variable, "")
        if not given:
            return usual
        if given.startswith(("~/", "~\\")):
            return user / given[2:]
        return type(user)(given)

    if platform == "darwin":
        applications = user / "Library" / "Application Support"
    elif platform == "win32":
        applications = folder("APPDATA", user / "AppData" / "Roaming")
    else:
        applications = folder("XDG_CONFIG_HOME", user / ".config")
    claude = folder("CLAUDE_CONFIG_DIR", user / ".claude")
    claude_file = folder("CLAUDE_CONFIG_DIR", user)
    codex = folder("CODEX_HOME", user / ".codex")
    gemini = folder("GEMINI_CLI_HOME", user) / ".gemini"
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
    """Return every known client's place on this machine, whether or not it is installed."""
    clients = known(sys.platform, Path.home(), os.environ)
    local = os.environ.get("LOCALAPPDATA")
    if local:
        # The build from the Microsoft Store reads a private copy of the roaming folder.
        clients += map(_desktop, sorted(Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude")))
    return clients


def present() -> list[Client[Path]]:
    """Return the clients that are installed on this machine."""
    return [client for client in here() if _is_installed(client)]


def _is_installed(client: Client[Path]) -> bool:
    has_files = any(map(os.path.exists, (client.folder, client.file)))
    return has_files or bool(shutil.which(client.program))


def _desktop(folder: P) -> Client[P]:
    return Client(_DESKTOP, "claude-desktop", folder, folder / "claude_desktop_config.json", workspace="~")


def folder() -> Path:
    """Return Claude Code's own folder."""
    return next(client.folder for client in here() if client.name == CLAUDE_CODE)


def settings_file() -> Path:
    """Return Claude Code's user settings file."""
    return folder() / "settings.json"


def plugin_enabled() -> bool:
    """Tell whether Claude Code has Erstwhile's plugin enabled."""
    try:
        plugins = Document.read(settings_file()).table(["enabledPlugins"])
    except ErstwhileError:
        return False
    return any(enabled and name.partition("@")[0] == SERVER for name, enabled in plugins.items())


def hooks_installed() -> bool:
    """Say whether the hooks that are needed are in the user's settings, or come with the plugin."""
    try:
        document = Document.read(settings_file())
        return plugin_enabled() or all(_our_hooks(document, event) for event in _NEEDED)
    except ErstwhileError:
        return False


def add_hooks(document: Document, launch: Launch) -> None:
    """Give each event exactly one of Erstwhile's hooks, updating one that is there."""
    for event, name in EVENTS.items():
        command = launch.hook(name, sys.platform)
        ours = _our_hooks(document, event)
        if not ours:
            last = len(document.items(["hooks", event]))
            document.put(
                ["hooks", event, last], {"hooks": [{"type": "command", "command": command, "timeout": _TIMEOUT}]}
            )
            continue
        for double in reversed(ours[1:]):
            _drop_hook(document, double)
        document.put([*ours[0], "command"], command)
        document.put([*ours[0], "args"], None)


def remove_hooks(document: Document) -> None:
    for event in EVENTS:
        for route in reversed(_our_hooks(document, event)):
            _drop_hook(document, route)


def allow(document: Document, tools: Sequence[str]) -> None:
    """Add the rules that let Claude Code call these tools without asking."""
    prefix = _PLUGIN_PREFIX if plugin_enabled() else _PREFIX
    for tool in tools:
        rules = document.items(_ALLOWED)
        if prefix + tool not in rules:
            document.put([*_ALLOWED, len(rules)], prefix + tool)


def disallow(document: Document, tools: Sequence[str]) -> None:
    ours = [prefix + tool for tool in tools for prefix in (_PREFIX, _PLUGIN_PREFIX)]
    for place, rule in reversed(list(enumerate(document.items(_ALLOWED)))):
        if rule in ours:
            document.drop([*_ALLOWED, place])


def _our_hooks(document: Document, event: str) -> list[Route]:
    return [
        ["hooks", event, group, "hooks", place]
        for group in range(len(document.items(["hooks", event])))
        for place, hook in enumerate(document.items(["hooks", event, group, "hooks"]))
        if is_our_hook(hook)
    ]


def _drop_hook(document: Document, route: Route) -> None:
    """Remove a hook. A group goes with its last hook, matcher and all."""
    is_last = len(document.items(route[:-1])) <= 1
    document.drop(route[:-2] if is_last else route)


@dataclass(frozen=True, slots=True)
class Registration:
    """The server's entry in one client's configuration, as it was found."""

    client: str
    file: Path
    command: str | None = None  # None: the client is there, but the server is not registered or the file is unreadable
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    problem: str = ""  # why the file is unreadable
    plugin: bool = False  # the plugin brings the server, so no registration is needed
    lacks_folder: bool = False  # the entry should name the client's folder, and doesn't


def registrations() -> list[Registration]:
    """Return the registration of each client that is installed."""
    return [_registration(client) for client in present()]


def register(document: Document, client: Client[Path], launch: Launch) -> None:
    """Write the server's entry. What the user added to an earlier one, such as a timeout or a variable, stays."""
    route = [client.table, SERVER]
    if client.workspace:
        folder = document.get([*route, "env", FOLDER]) or client.workspace
        launch = replace(launch, env={**launch.env, FOLDER: str(folder)})
    wanted = launch.server()
    if client.names_transport:
        wanted = {"type": "stdio"} | wanted
    if "command" not in document.table(route):
        document.put(route, wanted)
        return
    wanted.pop("env", None)
    for key, value in wanted.items():
        document.put([*route, key], value)
    for name in dict.fromkeys([*CARRIED, *launch.env]):
        document.put([*route, "env", name], launch.env.get(name))


def unregister(document: Document, client: Client[Path]) -> None:
    document.drop([client.table, SERVER], keep=1)


def _registration(client: Client[Path]) -> Registration:
    route = [client.table, SERVER]
    try:
        document = Document.read(client.file)
        command = document.get([*route, "command"])
        args = document.items([*route, "args"])
        env = document.table([*route, "env"])
        return Registration(
            client.name,
            client.file,
            str(command) if command else None,
            tuple(map(str, args)),
            {name: str(value) for name, value in env.items()},
            plugin=client.name == CLAUDE_CODE and plugin_enabled(),
            lacks_folder=bool(client.workspace) and FOLDER not in env,
        )
    except ErstwhileError as error:
        return Registration(client.name, client.file, problem=str(error))
