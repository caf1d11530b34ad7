"""Write the generated parts of docs/reference/ from the code: `python scripts/reference.py`.

A part stands between `<!-- generated: NAME -->` and `<!-- end -->`. A test fails while one is out of date.
"""

import dataclasses
import inspect
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib import resources
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import tomlkit
import typer

from erstwhile.app.tools import MCP_TOOLS
from erstwhile.cli.app import app
from erstwhile.cli.group import grouped
from erstwhile.model import limits
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import Argument, arguments_of
from erstwhile.model.vocabulary import FieldSpec, RelationSpec, TypeSpec, parse_vocabulary
from erstwhile.system.settings import Settings

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"

_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->\n)", re.DOTALL)
# The page explains these once. Each command only names those that it takes.
_USUAL_FLAGS = {"The space to use.", "Who is acting; default: your user name.", "Print the reply as JSON."}
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", Any: "any"}
_LIMITS = {
    "Characters in one call, so also in `ingest`": limits.CALL_CHARS,
    "Items and entries in one call": limits.CALL_VALUES,
    "Characters in a note or source given to `remember`": limits.NOTE_CHARS,
    "Characters in a claim, value, quote, URL, reason or query": limits.SENTENCE_CHARS,
    "Characters in a name, title or tag": limits.NAME_CHARS,
    "Characters in a record's `fields`, as JSON": limits.FIELDS_CHARS,
    "Levels of nesting in the arguments": limits.NESTING,
    "Memories or revisions in one call": limits.BATCH,
    "Messages in one `ingest`": limits.MESSAGES,
    "Tags, evidence or any other list in one item": limits.LIST,
    "`limit`": limits.RESULTS,
    "`depth`": limits.DEPTH,
    "`max_chars`": limits.REPLY_CHARS,
    "Proposals that wait in a space": limits.PROPOSALS,
    "Of those, by one actor": limits.PROPOSALS_OF_ONE,
    "Characters in a journal entry": limits.JOURNAL_CHARS,
    "An agent's journal entries in an hour": limits.JOURNAL_ENTRIES_AN_HOUR,
}


def pages() -> dict[Path, str]:
    """Return each page that has a generated part, as it should read."""
    texts = {path: path.read_text(encoding="utf-8") for path in sorted(REFERENCE.glob("*.md"))}
    return {path: _PART.sub(_filled, text) for path, text in texts.items() if _PART.search(text)}


def _filled(part: re.Match[str]) -> str:
    opening, name, closing = part.groups()
    return opening + "\n\n".join(_PARTS[name]()) + "\n" + closing


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [_row(headings), "|---" * len(headings) + "|", *map(_row, rows)]
    return "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _as_code(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _tools() -> Iterator[str]:
    for name, tool in MCP_TOOLS.items():
        arguments = arguments_of(tool.arguments)
        yield f"### {name}"
        yield tool.description
        yield _arguments("Argument", arguments)
        for argument in arguments:
            yield from _members(argument)


def _members(argument: Argument) -> Iterator[str]:
    """Yield the tables for an argument that holds objects."""
    if not argument.members:
        return
    members = arguments_of(argument.members)
    if argument.members is writes.Revision:
        yield "Each of `revisions` has these, and whichever members of [a memory](#remember) its action needs."
        yield _arguments("Member", [member for member in members if member.name not in writes.Content.model_fields])
        return
    yield f"Each of `{argument.name}`:"
    yield _arguments("Member", members)
    for member in members:
        yield from _members(member)


def _arguments(heading: str, arguments: list[Argument]) -> str:
    rows = []
    for argument in sorted(arguments, key=lambda argument: (not argument.is_required, argument.name == "space")):
        holds = f"list of {argument.holds}s" if argument.is_list else argument.holds
        meaning = f"Required. {argument.text}" if argument.is_required else argument.text
        rows.append((f"`{argument.name}`", holds, meaning))
    return _table((heading, "Type", "Is"), rows)


def _replies() -> Iterator[str]:
    """Yield what each tool's handler returns, and then every object that those replies hold."""
    records: list[type] = []
    rows = []
    for name, tool in MCP_TOOLS.items():
        reply = get_type_hints(tool.load_handler())["return"]
        rows.append((f"[`{name}`](tools.md#{name})", _json_type(reply, records)))
    yield _table(("Tool", "Replies with"), rows)
    # The list grows while it is read, as members name further records.
    for record in records:
        yield f"## {_record_name(record).capitalize()}"
        summary = inspect.cleandoc(record.__doc__ or "").partition("\n\n")[0]
        # A dataclass without a docstring is given its signature as one.
        if not summary.startswith(f"{record.__name__}("):
            yield summary
        yield _table(("Member", "Is"), _reply_members(record, records))


def _reply_members(record: type, records: list[type]) -> list[tuple[str, str]]:
    hints = get_type_hints(record)
    rows = []
    for field in dataclasses.fields(record):
        if "internal" not in field.metadata:
            name = "The members of" if "inline" in field.metadata else f"`{field.name}`"
            rows.append((name, _json_type(hints[field.name], records)))
    return rows


def _json_type(hint: Any, records: list[type]) -> str:
    """Describe a type as a caller sees it. A record becomes a link, and is added to `records`."""
    origin = get_origin(hint) or hint
    inner = [argument for argument in get_args(hint) if argument not in (NoneType, ...)]
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        if origin not in records:
            records.append(origin)
        name = _record_name(origin)
        return f"[{name}](#{name.replace(' ', '-')})"
    if origin is Literal:
        return f"one of {_as_code([value for value in inner if value])}"
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_json_type(option, records) for option in inner))
    if origin in (list, tuple, Sequence):
        return f"list of {_json_type(inner[0], records)}"
    if origin in (dict, Mapping) and inner and inner[1] is not Any:
        return f"object, with values of {_json_type(inner[1], records)}"
    return _JSON_TYPES.get(origin, "object")


def _record_name(record: type) -> str:
    return " ".join(re.findall(r"[A-Z][a-z]*", record.__name__)).lower()


def _commands() -> Iterator[str]:
    for heading, commands in grouped(typer.main.get_command(app).commands).items():  # type: ignore[attr-defined]
        yield f"## {heading}"
        for name, command in commands.items():
            yield from _command(name, command)


def _command(name: str, command: Any) -> Iterator[str]:
    if command.callback:
        values = [piece for parameter in command.params for piece in parameter.get_usage_pieces(None)]
        usual = [parameter.opts[0] for parameter in command.params if parameter.help in _USUAL_FLAGS]
        own = [parameter for parameter in command.params if parameter.help not in _USUAL_FLAGS]
        summary = " ".join(command.help.split())
        yield f"### {' '.join([name, *values])}"
        yield f"{summary} Takes {_as_code(usual)}." if usual else summary
        if own:
            yield _table(("Argument", "Is"), [(_spelling(parameter), _meaning(parameter)) for parameter in own])
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", inner)


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar}`"
    flags = [*parameter.opts, *parameter.secondary_opts]
    if not parameter.is_flag:
        flags[0] += f" {parameter.metavar}"
    return _as_code(flags)


def _meaning(parameter: Any) -> str:
    if not parameter.default:
        return str(parameter.help)
    default = "on" if parameter.default is True else parameter.default
    return f"{parameter.help} Default: {default}."


def _settings() -> Iterator[str]:
    """Yield the defaults as a `config.toml`. What has no default is left out, since TOML has no null."""
    settings = Settings(home=Path())
    defaults = _without_blanks(settings.model_dump(mode="json", exclude={"home"}, exclude_none=True))
    # The embedder's other keys belong to other providers.
    defaults["embedder"] = settings.embedder.model_dump(include={"provider", "model", "unload_after"})
    yield f"```toml\n{tomlkit.dumps(defaults)}```"


def _without_blanks(table: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _without_blanks(value) if isinstance(value, dict) else value
        for name, value in table.items()
        if value not in ("", [])
    }


def _limits() -> Iterator[str]:
    yield _table(("What", "At most"), [(what, f"{most:,}") for what, most in _LIMITS.items()])


def _vocabulary(name: str) -> Iterator[str]:
    file = resources.files("erstwhile.model") / "vocabularies" / f"{name}.toml"
    vocabulary = parse_vocabulary(tomllib.loads(file.read_text(encoding="utf-8")))
    types = [_type_row(*entry) for entry in vocabulary.types.items()]
    relations = [_relation_row(*entry) for entry in vocabulary.relations.items()]
    yield _table(("Type", "Kind", "Is", "Half-life, days", "Fields"), types)
    if relations:
        yield _table(("Relation", "Subject", "Object", "Notes"), relations)


def _type_row(name: str, spec: TypeSpec) -> list[str]:
    half_life = f"{spec.half_life:g}" if spec.half_life else ""
    if spec.edge_half_life:
        half_life += f"; {spec.edge_half_life:g} with an object"
    return [f"`{name}`", " or ".join(spec.kind), spec.description, half_life, _fields(spec.fields)]


def _relation_row(name: str, spec: RelationSpec) -> list[str]:
    notes = [spec.description]
    if spec.one_at_a_time:
        notes.append("One value at a time, across projects." if spec.is_global else "One value at a time.")
    if spec.fields:
        notes.append(f"Fields: {_fields(spec.fields)}.")
    return [f"`{name}`", ", ".join(spec.subject) or "any", ", ".join(spec.object) or "any", " ".join(notes).strip()]


def _fields(fields: dict[str, FieldSpec]) -> str:
    described = []
    for name, spec in fields.items():
        text = f"`{name}`"
        if spec.values:
            text += f" ({', '.join(spec.values)})"
        if spec.required:
            text += ", required"
        described.append(text)
    return "; ".join(described)


_PARTS: dict[str, Callable[[], Iterator[str]]] = {
    "tools": _tools,
    "replies": _replies,
    "commands": _commands,
    "settings": _settings,
    "limits": _limits,
    "core": partial(_vocabulary, "core"),
    "lessons": partial(_vocabulary, "lessons"),
    "intent": partial(_vocabulary, "intent"),
}

if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
