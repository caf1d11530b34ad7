"""The clients that `setup` knows, and Erstwhile's entries in their configuration.

Every client takes the server. Coding agents also take hooks and skills, and Claude Code tools that need no approval.
"""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Generic, TypeVar

from erstwhile.clients.hooks import agents
from erstwhile.clients.setup.config_files import Document, content_of
from erstwhile.clients.setup.hook_entries import listed_hooks
from erstwhile.clients.setup.launch import CARRIED, FOLDER, Launch
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.replies import without_empty

SERVER = "erstwhile"
CLAUDE_CODE = "Claude Code"
_DESKTOP = "Claude Desktop"

_CODEX_TRUST = "Codex runs a new or changed hook only once you trust it: start `codex`, and review them under /hooks."
_ALLOWED = ("permissions", "allow")

_PREFIX = f"mcp__{SERVER}__"
_PLUGIN_PREFIX = f"mcp__plugin_{SERVER}_{SERVER}__"

P = TypeVar("P", bound=PurePath)


@dataclass(frozen=True, slots=True)
class Hooks(Generic[P]):
    """Where a coding agent keeps its hooks and its skills."""

    agent: agents.Agent
    file: P
    skills: P
    advice: str = ""  # what its user must do before the hooks run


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
    hooks: Hooks[P] | None = None
    lists_command: bool = False  # the program and its arguments are one list, as in OpenCode

    @property
    def variables(self) -> str:
        """The key of the server's variables."""
        return "environment" if self.lists_command else "env"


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
    cursor = user / ".cursor"
    opencode = folder("XDG_CONFIG_HOME", user / ".config") / "opencode"
    skills = user / ".agents" / "skills"  # all but Claude Code read these
    return [
        Client(
            CLAUDE_CODE,
            "claude",
            claude,
            claude_file / ".claude.json",
            names_transport=True,
            hooks=Hooks(agents.CLAUDE_CODE, claude / "settings.json", claude / "skills"),
        ),
        _desktop(applications / "Claude"),
        Client(
            "Codex",
            "codex",
            codex,
            codex / "config.toml",
            "mcp_servers",
            hooks=Hooks(agents.CODEX, codex / "hooks.json", skills, _CODEX_TRUST),
        ),
        Client(
            "Cursor",
            "cursor",
            cursor,
            cursor / "mcp.json",
            workspace="${workspaceFolder}",
            hooks=Hooks(agents.CURSOR, cursor / "hooks.json", skills),
        ),
        Client(
            "VS Code",
            "code",
            code,
            code / "mcp.json",
            "servers",
            names_transport=True,
            hooks=Hooks(agents.VS_CODE, user / ".copilot" / "hooks" / f"{SERVER}.json", skills),
        ),
        Client(
            "Gemini CLI",
            "gemini",
            gemini,
            gemini / "settings.json",
            hooks=Hooks(agents.GEMINI_CLI, gemini / "settings.json", gemini.parent / ".agents" / "skills"),
        ),
        Client(
            "OpenCode",
            "opencode",
            opencode,
            opencode / "opencode.json",  # it is merged with an opencode.jsonc
            "mcp",
            lists_command=True,
            hooks=Hooks(agents.OPENCODE, opencode / "plugins" / f"{SERVER}.js", skills),
        ),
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


@dataclass(frozen=True, slots=True)
class HookState:
    """The hooks in one client's configuration, as they were found."""

    client: str
    id: str
    file: Path
    installed: bool = False  # it has any
    missing: tuple[str, ...] = ()
    problem: str = ""  # why the file is unreadable
    advice: str = ""


def hook_states() -> list[HookState]:
    """Return the state of the hooks of each installed client that takes any."""
    return [_hook_state(client.name, client.hooks) for client in present() if client.hooks]


def _hook_state(client: str, hooks: Hooks[Path]) -> HookState:
    wanted = tuple(dict.fromkeys(trigger.hook for trigger in hooks.agent.triggers))
    state = HookState(client, hooks.agent.id, hooks.file, missing=wanted, advice=hooks.advice)
    try:
        if hooks.agent.layout == "plugin":
            found = set(wanted) if content_of(hooks.file) else set()
        elif client == CLAUDE_CODE and plugin_enabled():
            found = set(wanted)
        else:
            found = listed_hooks(Document.read(hooks.file), hooks.agent)
    except ErstwhileError as error:
        return replace(state, problem=str(error))
    return replace(state, installed=bool(found), missing=tuple(hook for hook in wanted if hook not in found))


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
    if client.lists_command:
        wanted = without_empty(type="local", command=[launch.python, *launch.args], environment=dict(launch.env))
    elif client.names_transport:
        wanted = {"type": "stdio"} | wanted
    if "command" not in document.table(route):
        document.put(route, wanted)
        return
    wanted.pop(client.variables, None)
    for key, value in wanted.items():
        document.put([*route, key], value)
    for name in dict.fromkeys([*CARRIED, *launch.env]):
        document.put([*route, client.variables, name], launch.env.get(name))


def unregister(document: Document, client: Client[Path]) -> None:
    document.drop([client.table, SERVER], keep=1)


def _registration(client: Client[Path]) -> Registration:
    route = [client.table, SERVER]
    try:
        document = Document.read(client.file)
        command = document.get([*route, "command"])
        args = document.items([*route, "args"])
        if client.lists_command and command:
            command, *args = document.items([*route, "command"])
        env = document.table([*route, client.variables])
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
