"""Vocabularies: the types, relations and fields that a file can declare, and several files read as one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import slug
from erstwhile.model.records import THING, Kind, Record
from erstwhile.model.replies import compact, headline
from erstwhile.model.requests.types import AnyCase, Name, Slug, Start, several, spelled_out
from erstwhile.model.requests.validation import Arguments, check_size, suggestion
from erstwhile.model.secrets import scrub_value

_LENIENT = ConfigDict(defer_build=True, coerce_numbers_to_str=True)
_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "number": TypeAdapter(int | float, config=_LENIENT),
    "boolean": TypeAdapter(bool, config=_LENIENT),
    "date": TypeAdapter(Start, config=_LENIENT),
}

HalfLife = Annotated[float, Field(gt=0)]


class Declaration(Arguments):
    """A table in a vocabulary's file. Unknown keys are refused."""

    description: Name = ""

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        given = _by_slug(given)
        if not isinstance(given, Mapping):
            return given
        for key in given:
            if key not in known:
                raise ValueError(f"Unknown key `{headline(key)}`. {suggestion(key, known)}")
        return given

    def stated(self) -> dict[str, Any]:
        """Return only what the file said, as JSON."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _as_default(value: Any) -> Any:
    return value if isinstance(value, bool) else spelled_out(value)


def _by_slug(table: Any) -> Any:
    """Return a table with its keys as slugs, refusing an empty name or two spellings of one."""
    if not isinstance(table, Mapping):
        return table
    names: dict[str, str] = {}
    for name in table:
        if not name.strip():
            raise ValueError("a name is empty. Give one")
        if names.setdefault(slug(name), name) != name:
            raise ValueError(f'"{names[slug(name)]}" and "{name}" are the same name. Keep one')
    return {key: table[name] for key, name in names.items()}


BySlug = BeforeValidator(_by_slug)


class FieldSpec(Declaration):
    """The declaration of a field: what it may hold, and what its value means."""

    holds: Annotated[Literal["any", "number", "boolean", "date"], AnyCase] = "any"
    values: list[Name] = several()
    synonyms: Annotated[dict[str, Name], BySlug] = Field(default_factory=dict)
    minimum: float | None = None
    maximum: float | None = None
    default: Annotated[Any, BeforeValidator(_as_default)] = None
    required: bool = False
    fixed: bool = False
    is_text: bool = False
    open: list[Name] = several()  # the values with which the record still awaits something
    closes: bool = False
    global_values: list[Name] = Field(default_factory=list, alias="global")  # released files have it; unused
    relation: Slug = ""
    direction: Annotated[Literal["out", "in"], AnyCase] = "out"
    existing: bool = False  # the other end is never created on the way

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        for value in (*self.open, *self.synonyms.values()):
            if value not in self.values:
                raise ValueError(f'"{value}" is not among its `values`. Add it there')
        if (self.minimum is not None or self.maximum is not None) and self.holds != "number":
            raise ValueError('only a number has a `minimum` or a `maximum`. Add holds = "number"')
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise ValueError("`minimum` is above `maximum`. Swap them")
        if self.values and self.holds != "any":
            raise ValueError("give `values` or `holds`, not both")
        wanted = "" if self.default is None else self.wanted_instead_of(self.default)
        if wanted:
            raise ValueError(f"`default` must be {wanted}")
        return self

    def spelled(self, value: Any) -> Any:
        """Return the declared spelling of a value. One that has none is left for `wanted_instead_of` to refuse."""
        if self.values and isinstance(value, str | int | float):
            spellings = self.synonyms | {slug(allowed): allowed for allowed in self.values}
            return spellings.get(slug(str(value)), value)
        if self.holds != "any" and not isinstance(value, bool):
            with suppress(ValidationError):
                read = _ADAPTERS[self.holds].validate_python(value)
                return read if not isinstance(read, float) or math.isfinite(read) else value
        return value

    def wanted_instead_of(self, value: Any) -> str:
        """Return what the field must hold, in words, or "" if the value is allowed."""
        value = self.spelled(value)
        if self.values and value not in self.values:
            return f"one of {', '.join(self.values)}"
        if self.holds == "boolean" and not isinstance(value, bool):
            return "true or false"
        if self.holds == "date" and not _is_date(value):
            return "an unambiguous date, like 2025, 2025-03 or 2025-03-01, or label:TEXT"
        if self.holds == "number" and not self._in_range(value):
            bounds = {"at least": self.minimum, "at most": self.maximum}
            return ", ".join(["a number", *(f"{how} {bound:g}" for how, bound in bounds.items() if bound is not None)])
        return ""

    def _in_range(self, value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return False
        return (self.minimum is None or value >= self.minimum) and (self.maximum is None or value <= self.maximum)


class Term(Declaration):
    """The settings that types and relations share."""

    half_life: HalfLife | None = None
    is_global: bool = Field(default=False, alias="global")  # of a relation: it has one history across projects
    fields: Annotated[dict[str, FieldSpec], BySlug] = Field(default_factory=dict)


class TypeSpec(Term):
    """The declaration of a type of record."""

    kind: list[Annotated[Kind, AnyCase]] = several()  # the first is the default
    edge_half_life: HalfLife | None = None  # of a claim that joins two records
    fixed_text: bool = False


class RelationSpec(Term):
    """The declaration of a relation, and the types that it joins."""

    subject: list[Slug] = several()
    object: list[Slug] = several()
    one_at_a_time: bool = False
    everyday: bool = False
    phrase: Name = ""


class VocabularyFile(Declaration):
    """One vocabulary, as its file declares it."""

    name: Slug = Field(min_length=1)
    types: Annotated[dict[str, TypeSpec], BySlug] = Field(default_factory=dict)
    relations: Annotated[dict[str, RelationSpec], BySlug] = Field(default_factory=dict)


_Declared = TypeVar("_Declared", bound=Declaration)

_NO_TYPE = TypeSpec.model_construct()
_NO_RELATION = RelationSpec.model_construct()


class Vocabulary:
    """Several vocabularies read as one.

    Where two declare the same name, lists and tables add up, and otherwise the later one wins.
    """

    def __init__(self, files: Sequence[VocabularyFile]) -> None:
        self.files = {file.name: file for file in files}
        self.types: dict[str, TypeSpec] = {}
        self.relations: dict[str, RelationSpec] = {}
        for file in files:
            self.types = _joined(self.types, file.types)
            self.relations = _joined(self.relations, file.relations)

    def type(self, name: str) -> TypeSpec:
        """Return a type's declaration. An undeclared type asks for nothing."""
        return self.types.get(name, _NO_TYPE)

    def relation(self, name: str) -> RelationSpec:
        return self.relations.get(name, _NO_RELATION)

    def kind_of(self, type: str) -> Kind | None:
        return next(iter(self.type(type).kind), None)

    def one_at_a_time(self, relation: str) -> bool:
        return self.relation(relation).one_at_a_time

    def half_life(self, record: Record) -> float | None:
        """Return the record's half-life in days, or None if it never fades."""
        declared = self.type(record.type)
        as_edge = declared.edge_half_life if record.object else None
        return self.relation(record.relation).half_life or as_edge or declared.half_life

    def fields(self, record: Record) -> dict[str, FieldSpec]:
        return self.type(record.type).fields | self.relation(record.relation).fields

    def spelled(self, record: Record) -> dict[str, Any]:
        """Return the record's fields, with names and values spelled as declared. Of two, the later wins."""
        declared = self.fields(record)
        # Without separators, `antiTrigger` is `anti_trigger` too.
        names = {name.replace("_", ""): name for name in declared}
        fields = {names.get(slug(name).replace("_", ""), name): value for name, value in record.fields.items()}
        return {name: declared[name].spelled(value) if name in declared else value for name, value in fields.items()}

    def endpoints_instead_of(self, relation: str, subject: str, object: str | None) -> list[RelationSpec]:
        """Return the declarations of a relation, unless one admits ends of these types.

        An `object` of None stands for a plain value.
        """
        refusing = []
        for file in self.files.values():
            declared = file.relations.get(relation)
            if declared:
                ordinary = declared.everyday and subject not in file.types and object not in file.types
                if ordinary or (_admits(declared.subject, subject) and _admits(declared.object, object)):
                    return []
                refusing.append(declared)
        return refusing


def parse_vocabulary(given: Mapping[str, Any]) -> VocabularyFile:
    """Return the vocabulary that a file's tables declare, or refuse it with every problem named."""
    check_size(given)
    # Text by text: a field that is merely named `password` holds no secret.
    kinds = {kind for text in _texts(given) for kind in scrub_value(text)[1]}
    if kinds:
        raise Refused(f"A credential is never stored ({', '.join(sorted(kinds))}). Take it out of the file.")
    try:
        parsed = VocabularyFile.model_validate(given)
    except ValidationError as error:
        raise Refused(" ".join(map(_problem, error.errors(include_url=False)[:20]))) from None
    if not (parsed.types or parsed.relations):
        raise Refused("It declares nothing. Add a table such as [types.recipe] or [relations.cooked_by].")
    if len(compact(parsed.stated())) > limits.FIELDS_CHARS:
        raise Refused(f"A vocabulary has at most {limits.FIELDS_CHARS:,} characters. Split it into several.")
    return parsed


def _is_date(value: Any) -> bool:
    try:
        _ADAPTERS["date"].validate_python(value)
    except ValidationError:
        return False
    return True


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)


def _problem(problem: Mapping[str, Any]) -> str:
    where = headline(".".join(step for step in problem["loc"] if isinstance(step, str)), 200)
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("model_type", "dict_type"):
        message = f"must be a table, written as [{where}]"
    if not message.endswith((".", "?")):
        message += "."
    return f"`{where}`: {message}" if where else str(message)


def _admits(types: list[str], type: str | None) -> bool:
    return not types or type == THING or type in types


def _joined(earlier: dict[str, _Declared], later: dict[str, _Declared]) -> dict[str, _Declared]:
    joined = dict(earlier)
    for name, declared in later.items():
        joined[name] = _extended(earlier[name], declared) if name in earlier else declared
    return joined


def _extended(earlier: _Declared, later: _Declared) -> _Declared:
    changes = {}
    for name in later.model_fields_set:
        old = getattr(earlier, name)
        new = getattr(later, name)
        if name == "fields":
            new = _joined(old, new)
        elif name in ("fixed", "fixed_text"):
            new = old or new
        elif name == "synonyms":
            new = old | new
        elif isinstance(new, list) and name != "default":
            new = list(dict.fromkeys([*old, *new]))
        changes[name] = new
    return earlier.model_copy(update=changes)
