"""Turns a caller's loose arguments into a typed request, or says everything that is wrong with them.

`arguments_of` says what a request takes, for `--help` and for the manual.
"""

import difflib
import json
import math
import re
import typing
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.fields import FieldInfo

from erstwhile.model.errors import Refused
from erstwhile.model.limits import BATCH, CALL_CHARS, CALL_VALUES, LIST, MESSAGES, NESTING
from erstwhile.model.replies import counted
from erstwhile.model.text.private import without_private

M = TypeVar("M", bound=BaseModel)

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

_TRIPLE = ("subject", "relation", "object", "value")
_ALL_PRIVATE = "Nothing was changed. All of the text is marked <private>, and private text is never kept."
_TOO_DEEP = f"The arguments are nested more than {NESTING} levels deep. Flatten them."
TOO_MANY_VALUES = (
    f"One call carries at most {CALL_VALUES:,} values: up to {BATCH:,} memories or revisions, "
    f"or {MESSAGES:,} messages. Split it into several."
)
# JSON up to the next comma or opening bracket. Both ends are optional, so that broken JSON is scanned only once.
_UP_TO_A_VALUE = re.compile(r"""(?:"(?:[^"\\]++|\\.?)*+"?|[^",\[{]++)*+[,\[{]?""", re.DOTALL)
_ENVELOPE_VALUES = 1_000
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


class Arguments(BaseModel):
    """The base of every request: strict about names, lenient about the shapes in which values are sent."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    hints: ClassVar[Mapping[str, str]] = {}  # what to say of a name that callers know from other interfaces
    is_stored: ClassVar[bool] = True  # if so, private text is left out before anything else sees the arguments

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: Any) -> Any:
        """Return the arguments without nulls or private text, and with each list or object in its proper shape."""
        given = _decoded(given, dict)
        if not isinstance(given, Mapping):
            return given
        shapes = _shapes(cls)
        given = {name: _decoded(value, shapes.get(name)) for name, value in given.items() if value is not None}
        return _public_arguments(given) if cls.is_stored else given


def _public_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Leave private text out of a write's arguments, and refuse them if nothing remains to store."""
    public: dict[str, Any] = _public_item(given)
    if public == given:
        return given
    if _is_all_private(given.get("text")):
        raise Refused(_ALL_PRIVATE)
    for name in ("memories", "messages", "revisions"):
        if given.get(name) and isinstance(given[name], list | tuple):
            items = [_decoded(item, dict) for item in given[name]]
            public[name] = [_public_item(item) for item in items if not _is_private_item(item)]
            if not public[name] or (name == "revisions" and len(public[name]) < len(items)):
                raise Refused(_ALL_PRIVATE)
    return public


def _public_item(item: Any) -> Any:
    """Leave private text out of one memory. If that takes a part of its triple, the whole triple goes."""
    public = _public(item)
    if isinstance(item, Mapping) and any(_is_all_private(item.get(name)) for name in _TRIPLE):
        return {name: value for name, value in public.items() if name not in _TRIPLE}
    return public


def _public(value: Any) -> Any:
    """Return a value without the private text in it, at any depth."""
    if isinstance(value, str):
        public = without_private(value)
        if public == value:
            return value
        decoded = _decoded(value, dict)  # an object sent as a string must stay valid JSON
        return public if isinstance(decoded, str) else json.dumps(_public(decoded), ensure_ascii=False)
    if isinstance(value, Mapping):
        return {_public(name): _public(item) for name, item in value.items() if not _is_all_private(name)}
    if isinstance(value, list | tuple):
        return [_public(item) for item in value if not _is_all_private(item)]
    return value


def _is_private_item(item: Any) -> bool:
    return _is_all_private(item.get("text") if isinstance(item, Mapping) else item)


def _is_all_private(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and not without_private(value).strip()


@cache
def _shapes(model: type[BaseModel]) -> dict[str, Any]:
    """Return the container that each field is: `list`, `dict`, or something else."""
    return {name: typing.get_origin(field.annotation) for name, field in model.model_fields.items()}


def _decoded(value: Any, shape: Any) -> Any:
    """Return a value as the list or dictionary that `shape` asks for, if it can be read as one.

    Some clients send a list or an object as a JSON string, and models send one item in place of a list.
    """
    if shape not in (list, dict):
        return value
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        if has_too_many_values(value):
            raise Refused(TOO_MANY_VALUES)
        try:
            value = json.loads(value)
        except json.JSONDecodeError:
            pass
        except RecursionError:
            raise Refused(_TOO_DEEP) from None
        else:
            check_size(value)
    return [value] if shape is list and isinstance(value, str | Mapping) else value


def has_too_many_values(json_text: str) -> bool:
    """Say, without parsing it, whether JSON holds more than a call may. Parsed, it would fill the memory."""
    most = CALL_VALUES + _ENVELOPE_VALUES
    if sum(map(json_text.count, ",[{")) <= most:
        return False
    return next(islice(_UP_TO_A_VALUE.finditer(json_text), most, None), None) is not None


def check_size(arguments: Any) -> None:
    """Refuse arguments that are too large, too deep or not storable.

    It walks level by level, so that no input can exhaust the stack, and stops at the first limit passed.
    """
    level = [arguments]
    size = 0
    values = 0
    for _ in range(NESTING + 1):
        below: list[Any] = []
        for value in level:
            size += len(value) if isinstance(value, str | list | tuple | Mapping) else 1
            if size > CALL_CHARS:
                raise Refused(f"One call carries at most {CALL_CHARS:,} characters. Split it into several.")
            if isinstance(value, list | tuple | Mapping):
                values += len(value)
                if values > CALL_VALUES or len(value) > MESSAGES:
                    raise Refused(TOO_MANY_VALUES)
            below += _inside(value)
        if not below:
            return
        level = below
    raise Refused(_TOO_DEEP)


def _inside(value: Any) -> list[Any]:
    """Return the values directly inside a value, and refuse one that can't be stored."""
    if isinstance(value, str) and UNSTORABLE.search(value):
        raise Refused("The text holds a NUL or half of a surrogate pair, which is not text. Send it as valid UTF-8.")
    if isinstance(value, float) and not math.isfinite(value):
        raise Refused("NaN and infinity are not JSON numbers. Send them as text.")
    if isinstance(value, Mapping):
        return [*value.keys(), *value.values()]
    return list(value) if isinstance(value, list | tuple) else []


def parse(model: type[M], given: Any) -> M:
    """Return `given` as a model, or refuse it with every problem named."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Refused(" ".join(explain(error, model))) from None


def validate_request(model: type[M], arguments: Mapping[str, Any]) -> M:
    """Return the arguments of a whole call as a typed request, or refuse them."""
    check_size(arguments)
    return parse(model, arguments)


def explain(error: ValidationError, model: type[BaseModel]) -> list[str]:
    """Return a sentence for each problem, with each hint given once.

    A wrong or missing name that the items of a list share is one problem.
    """
    alike: dict[object, list[Mapping[str, Any]]] = {}
    for place, problem in enumerate(error.errors(include_input=False, include_url=False)):
        names = tuple(step for step in problem["loc"] if isinstance(step, str))
        key = names if problem["type"] in ("extra_forbidden", "missing") else place
        alike.setdefault(key, []).append(problem)
    sentences = []
    for first, *others in list(alike.values())[:LIST]:
        path = first["loc"]
        repeats = f", as in {counted(len(others), 'more item')}" if others else ""
        sentences.append(f"{_problem(first)}{repeats}.")
        if first["type"] == "extra_forbidden":
            sentences.append(_hint_for(str(path[-1])[:80], _model_at(model, path[:-1])))
    last_of_each = list(dict.fromkeys(reversed(sentences)))
    return last_of_each[::-1]


def _problem(problem: Mapping[str, Any]) -> str:
    steps = [f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in problem["loc"]]
    where = "".join(steps).lstrip(".")
    if problem["type"] == "extra_forbidden":
        return f"Unknown argument `{where}`"
    if problem["type"] == "missing":
        return f"`{where}` is required"
    if problem["type"] == "model_type":
        subject = f"`{where}`" if where else "It"
        return f'{subject} must be an object, such as {{"text": "..."}}'
    message = problem["msg"].removeprefix("Value error, ").replace(" after validation", "").rstrip(".")
    fix = ". Split it, or send less" if problem["type"].endswith("too_long") else ""
    return f"`{where}`: {message}{fix}" if where else f"{message}{fix}"


def _model_at(model: Any, path: tuple[int | str, ...]) -> type[BaseModel]:
    """Return the model of the nested object that a path leads to."""
    for step in path:
        model = _item_of(model) if isinstance(step, int) else model.model_fields[step].annotation
    return typing.cast(type[BaseModel], model)


def _item_of(annotation: Any) -> Any:
    while inner := typing.get_args(annotation):
        annotation = inner[0]
    return annotation


def _hint_for(name: str, model: type[BaseModel]) -> str:
    """Return what to do about an unknown argument."""
    if issubclass(model, Arguments) and name in model.hints:
        return model.hints[name]
    for holder, field in model.model_fields.items():
        if _shapes(model)[holder] is list and name in getattr(_item_of(field.annotation), "model_fields", ()):
            return f'It belongs in an item: "{holder}": [{{"{name}": ...}}].'
    return suggestion(name, model.model_fields)


def suggestion(name: str, known: Collection[str]) -> str:
    """Return a sentence that gives the closest known name, or else all of them."""
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
    if close:
        return f"Did you mean `{close[0]}`?"
    return f"Known: {', '.join(known) or 'none'}."


@dataclass(frozen=True, slots=True)
class Argument:
    """One argument of a request, as `--help` and the manual describe it."""

    name: str
    holds: str  # as JSON Schema calls it; of a list, that of its items
    is_list: bool
    is_required: bool
    text: str
    members: type[BaseModel] | None  # of an object, if they are fixed


def arguments_of(model: type[BaseModel]) -> list[Argument]:
    """Return a request's arguments, from its fields. Building JSON schemas would add 85 ms to every command."""
    return [_argument(name, info) for name, info in model.model_fields.items()]


def _argument(name: str, info: FieldInfo) -> Argument:
    value = info.annotation
    limits = list(info.metadata)
    while get_origin(value) in (list, Annotated, Union, UnionType):
        value, *more = get_args(value)
        limits += [limit for note in more for limit in getattr(note, "metadata", ())]
    choices = get_args(value) if get_origin(value) is Literal else ()
    return Argument(
        name=name,
        holds="string" if choices else _TYPES.get(value, "object"),  # type: ignore[arg-type]
        is_list=get_origin(info.annotation) is list,
        is_required=info.is_required(),
        text=_help_text(name, info, choices, limits),
        members=value if isinstance(value, type) and issubclass(value, BaseModel) else None,
    )


def _help_text(name: str, info: FieldInfo, choices: tuple[str, ...], limits: list[Any]) -> str:
    """Return an argument's description, followed by its choices, its range and its default."""
    extra = info.json_schema_extra if isinstance(info.json_schema_extra, dict) else {}
    sentences = [str(extra.get("more") or info.description or "")]
    if choices:
        sentences.append(f"One of {', '.join(choices)}")
    if name != "offset":
        sentences.append(_range(limits))
    if not info.is_required() and info.default_factory is None and info.default:
        default = f"{info.default:,}" if isinstance(info.default, int) else info.default
        sentences.append(f"Default: {default}")
    return " ".join(f"{sentence.removesuffix('.')}." for sentence in sentences if sentence)


def _range(limits: list[Any]) -> str:
    ends = [getattr(limit, end) for end in ("ge", "le") for limit in limits if hasattr(limit, end)]
    return f"From {ends[0]:,} to {ends[1]:,}" if len(ends) == 2 else ""
