"""What commands share: their flags, and the opening of the memory.

A tool's flags are made from its arguments, so that the two can't drift apart.
"""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import BaseModel

from erstwhile.app.api import MemoryAPI
from erstwhile.model.errors import Refused
from erstwhile.model.records import Author
from erstwhile.model.requests.validation import Argument, arguments_of
from erstwhile.system.settings import load_settings, user_name
from erstwhile.system.settings.remote import link_of

if TYPE_CHECKING:
    from erstwhile.app.memory import LocalMemory
    from erstwhile.app.session import Session

Json = Annotated[bool, typer.Option("--json", help="Print the reply as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask for confirmation.")]
NeverAsks = Annotated[bool, typer.Option("--yes", "-y", help="Accepted for scripts: this command never asks.")]
Overwrite = Annotated[bool, typer.Option("--yes", "-y", help="Replace the file if it exists.")]
Reason = Annotated[str, typer.Option(help="Why; it is kept with the decision.", show_default=False)]
Vault = Annotated[str | None, typer.Option(metavar="FOLDER", help="The vault's folder, such as an Obsidian vault.")]
ModeName = Annotated[
    str | None, typer.Option(metavar="MODE", help="direct (the default), inbox, journal or read-only.")
]
Grants = Annotated[list[str] | None, typer.Option(metavar="NAME[:MODE]", help="Repeatable; the first is the default.")]
Actor = Annotated[str | None, typer.Option(metavar="NAME", help="Who is acting; default: your user name.")]
Trust = Annotated[bool, typer.Option("--trust", help="You answer for these documents: don't label them untrusted.")]
SpaceName = Annotated[str | None, typer.Option("--space", metavar="NAME", help="The space to use.")]

Command = Callable[..., None]

_METAVARS = {"integer": "N", "number": "N", "object": "JSON"}
_DATES = {"valid_at", "known_at", "valid_from", "valid_until", "after", "before", "nearest", "at"}
_NO_FLAG = {"detail"}  # a command always gets the full reply
_SINGULARS = {
    "checks": "check",
    "kinds": "kind",
    "paths": "path",
    "projects": "project",
    "relations": "relation",
    "sources": "source",
    "statuses": "status",
    "tags": "tag",
    "types": "type",
    "wordings": "wording",
    "worlds": "world",
}


def flags_of(*models: type[BaseModel]) -> Callable[[Command], Command]:
    """Fill a command's `**arguments` with those fields that its signature lacks. Flags not given are left out."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        taken = {parameter.name for parameter in own} | _NO_FLAG
        arguments = [argument for model in models for argument in arguments_of(model)]
        fields = {argument.name: argument for argument in arguments if argument.name not in taken}

        @wraps(command)
        def run(**values: Any) -> None:
            flags = {name: values.pop(name) for name in fields}
            given = {name: _unwrapped(value) for name, value in flags.items() if value not in (None, [])}
            command(**values, **given)

        parameters = [*own, *(_flag(field, taken | fields.keys()) for field in fields.values())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        del run.__wrapped__
        return run

    return decorate


def _unwrapped(value: Any) -> Any:
    """Return the only value of a repeatable flag alone: it may hold a whole JSON list, which the tool decodes."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _flag(argument: Argument, taken: Collection[str]) -> inspect.Parameter:
    """Return the flag for an argument. Values stay text: the tool's validation converts them, and words the errors."""
    name = argument.name
    help = argument.text
    spelt = name.replace("_", "-")
    flags = [f"--{spelt}"]
    kind: Any = str | None
    if argument.holds == "boolean":
        kind = bool | None
        flags = [f"--{spelt}/--no-{spelt}"]
    if argument.members:
        help += f" Its members are {', '.join(argument.members.model_fields)}."
    if argument.is_list:
        kind = list[str] | None
        help += " Repeatable."
        if name in _SINGULARS and _SINGULARS[name] not in taken:
            flags.append(f"--{_SINGULARS[name]}")
    metavar = _METAVARS.get(argument.holds) or ("DATE" if name in _DATES else "TEXT")
    option = Annotated[kind, typer.Option(*flags, help=help, metavar=metavar, show_default=False)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)


def split(arguments: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """Take the model's fields out of the arguments, and return them."""
    return {name: arguments.pop(name) for name in list(arguments) if name in model.model_fields}


def reached_memory(space: str | None = None, actor: str | None = None, *, trusts: bool = False) -> MemoryAPI:
    """Return the memory for a command that is a tool. On a device it has the token's rights; `mode` is for agents."""
    settings = load_settings(space=space)
    link = link_of(settings)
    if not link:
        return owners_memory(space, actor, trusts=trusts)
    if trusts:
        raise Refused("On a device, `ingest` has an agent's rights. For --trust, use `erstwhile import FILE`.")
    from erstwhile.clients.relay.client import RelayedMemory

    return RelayedMemory(settings, link, {name: link.spaces[name] for name in link.reach(settings)}, "cli")


def owners_memory(space: str | None = None, actor: str | None = None, *, trusts: bool = False) -> "LocalMemory":
    """Return this home's memory, with the owner's rights."""
    from erstwhile.app.memory import LocalMemory

    return LocalMemory(owners_session(space, actor, trusts=trusts))


def owners_session(
    space: str | None = None, actor: str | None = None, vault: str | None = None, *, trusts: bool = False
) -> "Session":
    """Return the owner's session, for a command that is no tool."""
    from erstwhile.app.session import Session

    settings = load_settings(space=space, actor=actor, vault=vault)
    author = Author(settings.actor or user_name(), "cli", "owner")
    return Session(settings, author, project=None, background=False, trusts=trusts)
