"""Several vocabularies read as one."""

from collections.abc import Sequence
from typing import Any, TypeVar

from erstwhile.model.declarations import Declaration, FieldSpec, RelationSpec, TypeSpec, VocabularyFile
from erstwhile.model.identity import slug
from erstwhile.model.records import THING, Kind, Record

D = TypeVar("D", bound=Declaration)

_NO_TYPE = TypeSpec.model_construct()
_NO_RELATION = RelationSpec.model_construct()


class Vocabulary:
    """Where two declare the same name, lists and tables add up, and otherwise the later one wins."""

    def __init__(self, files: Sequence[VocabularyFile]) -> None:
        self.files = {file.name: file for file in files}
        self.types: dict[str, TypeSpec] = {}
        self.relations: dict[str, RelationSpec] = {}
        for file in files:
            self.types = _joined(self.types, file.types)
            self.relations = _joined(self.relations, file.relations)

    def type(self, name: str) -> TypeSpec:
        """An undeclared type asks for nothing."""
        return self.types.get(name, _NO_TYPE)

    def relation(self, name: str) -> RelationSpec:
        return self.relations.get(name, _NO_RELATION)

    def kind_of(self, type: str) -> Kind | None:
        return next(iter(self.type(type).kind), None)

    def one_at_a_time(self, relation: str) -> bool:
        return self.relation(relation).one_at_a_time

    def half_life(self, record: Record) -> float | None:
        """In days. None means that it never fades."""
        declared = self.type(record.type)
        as_edge = declared.edge_half_life if record.object else None
        return self.relation(record.relation).half_life or as_edge or declared.half_life

    def fields(self, record: Record) -> dict[str, FieldSpec]:
        return self.type(record.type).fields | self.relation(record.relation).fields

    def spelled(self, record: Record) -> dict[str, Any]:
        """The record's fields, with declared names and values spelled as declared. Of two spellings the later wins."""
        declared = self.fields(record)
        # Without separators, `antiTrigger` is `anti_trigger` too.
        names = {name.replace("_", ""): name for name in declared}
        fields = {names.get(slug(name).replace("_", ""), name): value for name, value in record.fields.items()}
        return {name: declared[name].spelled(value) if name in declared else value for name, value in fields.items()}

    def endpoints_instead_of(self, relation: str, subject: str, object: str | None) -> list[RelationSpec]:
        """The declarations of a relation, unless one admits ends of these types. None stands for a plain value."""
        refusing = []
        for file in self.files.values():
            if declared := file.relations.get(relation):
                ordinary = declared.everyday and subject not in file.types and object not in file.types
                if ordinary or (_admits(declared.subject, subject) and _admits(declared.object, object)):
                    return []
                refusing.append(declared)
        return refusing


def _admits(types: list[str], type: str | None) -> bool:
    return not types or type == THING or type in types


def _joined(earlier: dict[str, D], later: dict[str, D]) -> dict[str, D]:
    return earlier | {name: _extended(earlier[name], one) if name in earlier else one for name, one in later.items()}


def _extended(earlier: D, later: D) -> D:
    changes = {}
    for name in later.model_fields_set:
        old, new = getattr(earlier, name), getattr(later, name)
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
