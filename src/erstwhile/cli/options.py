"""The flags that commands share, and those made from a tool's arguments, so that the two can't drift apart.

Opens the memory for a command.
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
    from erstwhile.app.memory import Memory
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
_SINGULARS = {f"{one}s": one for one in ("check", "kind", "project", "relation", "source", "tag", "type", "world")}
_SINGULARS["statuses"] = "status"


def flags_of(*models: type[BaseModel]) -> Callable[[Command], Command]:
    """Fills a command's `**arguments` with those fields that its signature lacks. Flags not given are left out."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        taken = {parameter.name for parameter in own}
        fields = {one.name: one for model in models for one in arguments_of(model) if one.name not in taken}

        @wraps(command)
        def run(**values: Any) -> None:
            flags = {name: values.pop(name) for name in fields}
            command(**values, **{name: _given(value) for name, value in flags.items() if value not in (None, [])})

        parameters = [*own, *(_flag(one, taken | fields.keys()) for one in fields.values())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        del run.__wrapped__
        return run

    return decorate


def _given(value: Any) -> Any:
    """A repeatable flag given once may hold a whole JSON list, which the tool decodes."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _flag(argument: Argument, taken: Collection[str]) -> inspect.Parameter:
    """Values stay text: the tool's own validation converts them, and words the errors."""
    name, help = argument.name, argument.text
    flags = [f"--{name.replace('_', '-')}"]
    kind: Any = str | None
    if argument.holds == "boolean":
        kind, flags = bool | None, [f"{flags[0]}/--no-{flags[0][2:]}"]
    if argument.members:
        help += f" Its members are {', '.join(argument.members.model_fields)}."
    if argument.is_list:
        kind, help = list[str] | None, f"{help} Repeatable."
        flags += [f"--{one}" for one in [_SINGULARS.get(name)] if one and one not in taken]
    metavar = _METAVARS.get(argument.holds) or ("DATE" if name in _DATES else "TEXT")
    option = Annotated[kind, typer.Option(*flags, help=help, metavar=metavar, show_default=False)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)


def split(arguments: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """Takes the model's fields out of the arguments."""
    return {name: arguments.pop(name) for name in list(arguments) if name in model.model_fields}


def reached_memory(space: str | None = None, actor: str | None = None, *, trusts: bool = False) -> MemoryAPI:
    """For a command that is a tool. On a device, it has the rights of the token; `mode` is for agents only."""
    settings = load_settings(space=space)
    if not (link := link_of(settings)):
        return owners_memory(space, actor, trusts=trusts)
    if trusts:
        raise Refused("On a device, `ingest` has an agent's rights. For --trust, use `erstwhile import FILE`.")
    from erstwhile.clients.relay.client import RelayedMemory

    return RelayedMemory(settings, link, {name: link.spaces[name] for name in link.reach(settings)}, "cli")


def owners_memory(space: str | None = None, actor: str | None = None, *, trusts: bool = False) -> "Memory":
    from erstwhile.app.memory import Memory

    return Memory.from_session(owners_session(space, actor, trusts=trusts))


def owners_session(
    space: str | None = None, actor: str | None = None, vault: str | None = None, *, trusts: bool = False
) -> "Session":
    """For a command that is no tool."""
    from erstwhile.app.session import Session

    settings = load_settings(space=space, actor=actor, vault=vault)
    author = Author(settings.actor or user_name(), "cli", "owner")
    return Session(settings, author, project=None, background=False, trusts=trusts)
