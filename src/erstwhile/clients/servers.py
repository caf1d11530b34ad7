"""The server's entry in each client's configuration."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from erstwhile.clients.claude_code import plugin_enabled
from erstwhile.clients.documents import Document
from erstwhile.clients.known import CLAUDE_CODE, SERVER, Client, present
from erstwhile.clients.launching import CARRIED, FOLDER, Launch
from erstwhile.model.errors import ErstwhileError


@dataclass(frozen=True, slots=True)
class Registration:
    client: str
    file: Path
    command: str | None = None  # None: the client is there, but the server is not registered or the file is unreadable
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    problem: str = ""  # why the file is unreadable
    plugin: bool = False  # the plugin brings the server, so no registration is needed
    lacks_folder: bool = False  # the entry should name the client's folder, and doesn't


def registrations() -> list[Registration]:
    """One for each client that is installed."""
    return [_registration(client) for client in present()]


def register(document: Document, client: Client[Path], launch: Launch) -> None:
    """What the user added to an earlier entry, such as a timeout or a variable, stays."""
    route = [client.table, SERVER]
    if client.workspace:
        folder = document.get([*route, "env", FOLDER]) or client.workspace
        launch = replace(launch, env={**launch.env, FOLDER: str(folder)})
    wanted = ({"type": "stdio"} if client.names_transport else {}) | launch.server()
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
        command, args, env = document.get([*route, "command"]), [*route, "args"], [*route, "env"]
        return Registration(
            client.name,
            client.file,
            str(command) if command else None,
            tuple(map(str, document.items(args))),
            {name: str(value) for name, value in document.table(env).items()},
            plugin=client.name == CLAUDE_CODE and plugin_enabled(),
            lacks_folder=bool(client.workspace) and FOLDER not in document.table(env),
        )
    except ErstwhileError as error:
        return Registration(client.name, client.file, problem=str(error))
