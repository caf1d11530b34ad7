"""Writes the manual's reference parts from the code: `python scripts/reference.py`. A test fails while they differ."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tomlkit
import typer
from pydantic import BaseModel

from erstwhile.cli.app import app
from erstwhile.cli.group import grouped
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import Argument, arguments_of
from erstwhile.server.mcp.tools import TOOLS
from erstwhile.system.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"

_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->\n)", re.DOTALL)
# The page explains these once. Each command only names those that it takes.
_USUAL_FLAGS = {"The space to use.", "Who is acting; default: your user name.", "Print the reply as JSON."}


def pages() -> dict[Path, str]:
    """Each page that has a generated part, as it should read."""
    texts = {path: path.read_text(encoding="utf-8") for path in sorted(DOCS.glob("*.md"))}
    return {path: _PART.sub(_filled, text) for path, text in texts.items() if _PART.search(text)}


def _filled(part: re.Match[str]) -> str:
    return part[1] + "\n\n".join(_PARTS[part[2]]()) + "\n" + part[3]


def _table(heading: str, rows: list[tuple[str, ...]]) -> str:
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in rows)
    return "\n".join([f"| {heading} |", "|---" * (heading.count("|") + 1) + "|", *(f"| {line} |" for line in lines)])


def _tools() -> Iterator[str]:
    for name, tool in TOOLS.items():
        yield f"### {name}"
        yield tool.description
        yield _arguments("Argument", arguments := arguments_of(tool.arguments))
        for argument in arguments:
            yield from _members(argument)


def _members(argument: Argument) -> Iterator[str]:
    if argument.members is writes.Revision:
        own = [one for one in arguments_of(writes.Revision) if one.name not in writes.Content.model_fields]
        yield "Each of `revisions` has these, and whichever members of [a memory](#remember) its action needs."
        yield _arguments("Member", own)
    elif argument.members:
        yield f"Each of `{argument.name}`:"
        yield _arguments("Member", members := arguments_of(argument.members))
        for member in members:
            yield from _members(member)


def _arguments(heading: str, arguments: list[Argument]) -> str:
    rows = [
        (
            f"`{one.name}`",
            f"list of {one.holds}s" if one.is_list else one.holds,
            "Required. " * one.is_required + one.text,
        )
        for one in sorted(arguments, key=lambda one: (not one.is_required, one.name == "space"))
    ]
    return _table(f"{heading} | Type | Is", rows)


def _commands() -> Iterator[str]:
    for heading, commands in grouped(typer.main.get_command(app).commands).items():  # type: ignore[attr-defined]
        yield f"## {heading}"
        for name, command in commands.items():
            yield from _command(name, command)


def _command(name: str, command: Any) -> Iterator[str]:
    if command.callback:
        values = [piece for one in command.params for piece in one.get_usage_pieces(None)]
        usual = [f"`{one.opts[0]}`" for one in command.params if one.help in _USUAL_FLAGS]
        yield f"### {' '.join([name, *values])}"
        yield " ".join(command.help.split()) + f" Takes {', '.join(usual)}." * bool(usual)
        if rows := [(_spelling(one), _meaning(one)) for one in command.params if one.help not in _USUAL_FLAGS]:
            yield _table("Argument | Is", rows)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", inner)


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar}`"
    first, *others = (*parameter.opts, *parameter.secondary_opts)
    return ", ".join(f"`{flag}`" for flag in (first if parameter.is_flag else f"{first} {parameter.metavar}", *others))


def _meaning(parameter: Any) -> str:
    default = "on" if parameter.default is True else parameter.default
    return str(parameter.help) + f" Default: {default}." * bool(default)


def _settings() -> Iterator[str]:
    """What has no default is left out, since TOML has no null."""
    defaults = Settings(home=Path()).model_dump(mode="json", exclude={"home"}, exclude_none=True)
    yield f"```toml\n{tomlkit.dumps(_given(defaults) | {'embedder': _embedder(Settings(home=Path()).embedder)})}```"


def _given(table: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _given(value) if isinstance(value, dict) else value
        for name, value in table.items()
        if value not in ("", [])
    }


def _embedder(settings: BaseModel) -> dict[str, Any]:
    """The other keys belong to other providers."""
    return settings.model_dump(include={"provider", "model", "unload_after"})


_PARTS: dict[str, Callable[[], Iterator[str]]] = {"tools": _tools, "commands": _commands, "settings": _settings}

if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
