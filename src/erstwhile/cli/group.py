"""The root command group: how `--help` reads, and what holds for every command.

A command on a space is audited, and only one that stores something creates the space.
"""

import re
from collections.abc import Callable
from typing import Any

from typer.core import TyperGroup

from erstwhile.cli.output import line
from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.model.records import Author
from erstwhile.system.settings import Settings, load_settings, user_name
from erstwhile.system.settings.remote import link_of, require_local

# A command that is named nowhere here is listed under the last heading.
_GROUPS = {
    "Start here": "setup demo doctor",
    "Every day": "search remember show brief import review ui",
    "Look around": "status log timeline explore check",
    "Change and tidy": "ingest revise undo mute unmute erase rescope reflect resolve dream",
    "Keep it safe": "sync backup export reindex spaces",
    "Share it": "serve users tokens",
    "More": "",
}

# Each call to a server has its own line, and `setup` writes nothing before it has asked.
_UNAUDITED = {"serve", "ui", "setup"}
_TOOL_OF = {"show": "fetch", "undo": "revise"}
# These store something, or name a space for later, or say themselves when it is missing.
_NEED_NO_SPACE = ("sync", "remember", "ingest", "import", "vocabulary add", "hook", "backup", "spaces")
# On a device whose memory is on a server, these go there.
_RELAYED = {
    *("search", "show", "brief", "explore", "timeline", "reflect", "status", "log"),
    *("remember", "ingest", "revise", "undo", "resolve", "import"),
}
# These need no memory of the home's own, or see to that themselves.
_ANYWHERE = {"serve", "setup", "doctor", "hook", "demo", "bundle", "check"}
_MEANT = {
    "fetch": "The tool of that name is `erstwhile show` here.",
    "restore": "Use `erstwhile backup --restore FILE` for a space, or `erstwhile revise ID restore` for a record.",
    **dict.fromkeys(("forget", "delete"), "`erstwhile revise ID retract` hides a record; `erase` removes it for good."),
}


def polish(command: Any) -> None:
    """Tidy the help of a command and its subcommands.

    Left alone, Typer cuts a summary off at the edge of the screen, and breaks an example over lines.
    """
    text = " ".join((command.help or "").split())
    command.short_help = re.split(r"(?<=\.) (?=[A-Z`-])", text)[0]
    if command.epilog:
        command.epilog = f"\b\n{command.epilog}"
    for parameter in command.params:
        _name_value(parameter)
    for inner in getattr(command, "commands", {}).values():
        polish(inner)


def _name_value(parameter: Any) -> None:
    """Name a parameter's value in the help, where Typer would show its Python type."""
    if parameter.param_type_name == "option":
        if not parameter.metavar:
            parameter.metavar = "N" if isinstance(parameter.default, int | float) else "TEXT"
        return
    is_repeated = parameter.nargs != 1
    name = parameter.metavar
    if not name:
        name = parameter.name.upper()
        if is_repeated:
            name = name.removesuffix("S")
    parameter.metavar = name
    usage = name if parameter.required else f"[{name}]"
    if is_repeated:
        usage += "..."
    parameter.get_usage_pieces = lambda _: [usage]
    parameter.get_help_record = lambda _: (name, parameter.help or "")


def grouped(commands: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the commands under each heading of `--help`."""
    left = dict(commands)
    groups = {}
    for heading, names in _GROUPS.items():
        members = names.split() or list(left)
        groups[heading] = {name: left.pop(name) for name in members}
    return groups


def write_groups(commands: Any, formatter: Any) -> None:
    width = max(map(len, commands))
    for heading, members in grouped(commands).items():
        with formatter.section(heading):
            formatter.write_dl([(name.ljust(width), command.short_help) for name, command in members.items()])


class Commands(TyperGroup):
    """The root group, which wraps each command in the shared checks and lays out the help."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        _wrap(self, "")
        polish(self)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in _MEANT and not ctx.resilient_parsing:
            ctx.fail(f"There is no command `{cmd_name}`. {_MEANT[cmd_name]}")
        return super().get_command(ctx, cmd_name)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        write_groups(self.commands, formatter)


def _wrap(command: Any, name: str) -> None:
    """Put the shared checks around a command and its subcommands."""
    plain = command.callback
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            _wrap(inner, f"{name} {word}".strip())
    elif name not in _UNAUDITED and (name.startswith("spaces") or any(flag.name == "space" for flag in command.params)):
        command.callback = _guarded(name, plain)
    if name and plain and name not in _ANYWHERE:  # a group may do something by itself, as `review` does
        command.callback = _placed(name, command.callback, plain)


def _placed(name: str, here: Callable[..., Any], relayed: Callable[..., Any]) -> Callable[..., Any]:
    """Return a callback that runs, relays or refuses a command, by where the home's memory is."""

    def run(**values: Any) -> Any:
        settings = load_settings()
        link = link_of(settings)
        if not link:
            return here(**values)
        if name in _RELAYED:
            if values.get("actor"):
                raise Refused(f"This device acts as {link.actor}, by its token. Leave --actor out.")
            return relayed(**values)
        if name != "export" or not _is_left_here(load_settings(space=values["space"])):
            require_local(settings, f"`erstwhile {name}`")
        line((f"This is the home's own space from before, not the one on {link.url}.", "yellow"), stderr=True)
        return here(**values)

    return run


def _is_left_here(settings: Settings) -> bool:
    """Tell whether the space is one from before `setup --url`, which can still be exported to move it."""
    return settings.space_file(next(iter(settings.grants))).exists()


def _guarded(name: str, callback: Callable[..., Any]) -> Callable[..., Any]:
    """Return a callback that audits a command, and refuses a space that doesn't exist."""

    def run(**values: Any) -> Any:
        from erstwhile.system import audit, logs

        settings = _settings(values)
        logs.start_log(settings, command=True)
        author = Author(settings.actor or user_name(), "cli", "owner")
        with audit.call(settings, author, _TOOL_OF.get(name, name), {}):
            if values.get("space") and not name.startswith(_NEED_NO_SPACE):
                require_named(load_settings(space=values["space"]))
            return callback(**values)

    return run


def _settings(values: dict[str, Any]) -> Settings:
    """Return the settings for the audit log, without any bad flag: the command refuses that in its own words."""
    try:
        return load_settings(space=values.get("space") or None, actor=values.get("actor"))
    except ErstwhileError:
        return load_settings()


def require_named(settings: Settings) -> None:
    """Refuse a missing space that a flag names. The configured one needn't exist yet, since it is no typing slip."""
    from erstwhile.writing.spaces import require

    for name in settings.grants.keys() - load_settings().grants.keys():
        require(settings, name)
