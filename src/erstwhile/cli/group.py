"""What holds for every command on a space: it is audited, and only one that stores something creates the space.

How `--help` reads: the commands in groups, whole summaries, and examples that can be copied.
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
    "Look around": "status log timeline explore",
    "Change and tidy": "ingest revise undo erase rescope reflect resolve dream",
    "Keep it safe": "sync backup export reindex spaces",
    "Share it": "serve users tokens",
    "More": "",
}


def polish(command: Any) -> None:
    """Left alone, Typer cuts a summary off at the edge of the screen, and breaks an example over lines."""
    command.short_help = re.split(r"(?<=\.) (?=[A-Z`-])", " ".join((command.help or "").split()))[0]
    if command.epilog:
        command.epilog = f"\b\n{command.epilog}"
    for parameter in command.params:
        _name_value(parameter)
    for inner in getattr(command, "commands", {}).values():
        polish(inner)


def _name_value(parameter: Any) -> None:
    """In place of Python's types, which Typer would show."""
    if parameter.param_type_name == "option":
        parameter.metavar = parameter.metavar or ("N" if isinstance(parameter.default, int | float) else "TEXT")
        return
    name = parameter.metavar = parameter.metavar or parameter.name.upper().removesuffix("S" * (parameter.nargs != 1))
    usage = (name if parameter.required else f"[{name}]") + "..." * (parameter.nargs != 1)
    parameter.get_usage_pieces = lambda _: [usage]
    parameter.get_help_record = lambda _: (name, parameter.help or "")


def grouped(commands: dict[str, Any]) -> dict[str, dict[str, Any]]:
    left = dict(commands)
    return {
        heading: {name: left.pop(name) for name in names.split() or list(left)} for heading, names in _GROUPS.items()
    }


def write_groups(commands: Any, formatter: Any) -> None:
    width = max(map(len, commands))
    for heading, members in grouped(commands).items():
        with formatter.section(heading):
            formatter.write_dl([(name.ljust(width), command.short_help) for name, command in members.items()])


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
_ANYWHERE = {"serve", "setup", "doctor", "hook", "demo", "bundle"}
_MEANT = {
    "fetch": "The tool of that name is `erstwhile show` here.",
    "restore": "Use `erstwhile backup --restore FILE` for a space, or `erstwhile revise ID restore` for a record.",
    **dict.fromkeys(("forget", "delete"), "`erstwhile revise ID retract` hides a record; `erase` removes it for good."),
}


class Commands(TyperGroup):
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
    plain = command.callback
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            _wrap(inner, f"{name} {word}".strip())
    elif name not in _UNAUDITED and (name.startswith("spaces") or any(flag.name == "space" for flag in command.params)):
        command.callback = _guarded(name, plain)
    if name and plain and name not in _ANYWHERE:  # a group may do something by itself, as `review` does
        command.callback = _placed(name, command.callback, plain)


def _placed(name: str, here: Callable[..., Any], relayed: Callable[..., Any]) -> Callable[..., Any]:
    def run(**values: Any) -> Any:
        if not (link := link_of(settings := load_settings())):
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
    """A space from before `setup --url` can still be exported, to move it to the server."""
    return settings.space_file(next(iter(settings.grants))).exists()


def _guarded(name: str, callback: Callable[..., Any]) -> Callable[..., Any]:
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
    """A bad flag is the command's to refuse, in its own words."""
    try:
        return load_settings(space=values.get("space") or None, actor=values.get("actor"))
    except ErstwhileError:
        return load_settings()


def require_named(settings: Settings) -> None:
    """The configured space needn't exist yet: it is no slip of the keyboard."""
    from erstwhile.writing.spaces import require

    for name in settings.grants.keys() - load_settings().grants.keys():
        require(settings, name)
