"""How `--help` reads: the commands in groups, whole summaries, and examples that can be copied."""

import re
from typing import Any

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
