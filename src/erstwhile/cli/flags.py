"""Makes a command's flags from a tool's arguments, so that the two can't drift apart."""

import inspect
import typing
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

Json = Annotated[bool, typer.Option("--json", help="Print the reply as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask for confirmation.")]
Actor = Annotated[str | None, typer.Option(help="Who is acting; default: your user name.")]
Trust = Annotated[bool, typer.Option("--trust", help="You answer for these documents: don't label them untrusted.")]
SpaceName = Annotated[str | None, typer.Option("--space", help="The space to use.")]

Command = Callable[..., None]


def flags_of(*models: type[BaseModel], without: str = "") -> Callable[[Command], Command]:
    """Fills a command's `**arguments` with those fields that its signature lacks. Flags not given are left out."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        taken = {parameter.name for parameter in own} | set(without.split())
        fields = {name: info for model in models for name, info in model.model_fields.items() if name not in taken}

        @wraps(command)
        def run(**values: Any) -> None:
            flags = {name: values.pop(name) for name in fields}
            command(**values, **{name: _given(value) for name, value in flags.items() if value not in (None, [])})

        parameters = [*own, *(_flag(name, info) for name, info in fields.items())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        del run.__wrapped__
        return run

    return decorate


def _given(value: Any) -> Any:
    """A repeatable flag given once may hold a whole JSON list, which the tool decodes."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _flag(name: str, info: FieldInfo) -> inspect.Parameter:
    """Values stay text: the tool's own validation converts them, and words the errors."""
    flag, help = "--" + name.replace("_", "-"), info.description
    kind: Any = str | None
    if info.annotation in (bool, bool | None):
        kind, flag = bool | None, f"{flag}/--no-{flag[2:]}"
    elif typing.get_origin(info.annotation) is list:
        (item,) = typing.get_args(info.annotation)
        is_object = isinstance(item, type) and issubclass(item, BaseModel)
        shape = f"A JSON object with {', '.join(item.model_fields)}. " if is_object else ""
        kind, help = list[str] | None, f"{help + '. ' if help else ''}{shape}Repeatable."
    elif typing.get_origin(info.annotation) is dict:
        help = f"{help + '. ' if help else ''}A JSON object."
    option = Annotated[kind, typer.Option(flag, help=help, show_default=False)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)


def split(arguments: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """Takes the model's fields out of the arguments."""
    return {name: arguments.pop(name) for name in list(arguments) if name in model.model_fields}
