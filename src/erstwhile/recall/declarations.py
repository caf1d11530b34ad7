"""What a space's vocabularies declare, as replies show it."""

from dataclasses import dataclass

from erstwhile.model.errors import NotFound
from erstwhile.model.identity import slug
from erstwhile.model.records import Record
from erstwhile.model.replies import REFERENCE, Reply, ReplyRecord, headline
from erstwhile.model.vocabulary import Vocabulary
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View

_LISTED = 100
_DESCRIBED = 20
_DESCRIPTION_CHARS = 120


@dataclass(frozen=True, slots=True, kw_only=True)
class VocabularySummary(ReplyRecord):
    """The names of a space's vocabularies, types and one-at-a-time relations."""

    names: list[str]
    types: list[str]
    one_at_a_time: list[str]
    described: dict[str, str]  # the relations that no vocabulary declares, but an entity describes
    notice: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Declaration(ReplyRecord):
    """Whatever has one name. Each member has the keys that a vocabulary's file has for it."""

    vocabulary: Reply | None
    type: Reply | None
    relation: Reply | None
    notice: str


def summarise_vocabulary(view: View) -> VocabularySummary:
    known = vocabulary(view)
    undeclared = [(name, entity) for name, entity in _described(view).items() if name not in known.relations]
    shown = undeclared[-_DESCRIBED:]
    return VocabularySummary(
        names=list(known.files)[:_LISTED],
        types=list(known.types)[:_LISTED],
        one_at_a_time=[name for name in known.relations if known.one_at_a_time(name)][:_LISTED],
        described={headline(name): headline(entity.text, _DESCRIPTION_CHARS) for name, entity in shown},
        notice=REFERENCE if shown else "",
    )


def declaration_of(view: View, name: str) -> Declaration:
    """Return in full whatever has this name: a vocabulary, a type or a relation."""
    known = vocabulary(view)
    key = slug(name)
    entity = _described(view).get(key)
    relation = None
    if key in known.relations:
        relation = _relation(known, key)
    elif entity:
        relation = {"name": key, "description": entity.text, "id": entity.id}
    if not (relation or key in known.files or key in known.types):
        raise NotFound(
            f'No vocabulary, type or relation is named "{headline(name)}". The vocabularies are '
            f"{', '.join(known.files)}. An undeclared type or relation can be used as it is."
        )
    return Declaration(
        vocabulary=known.files[key].stated() if key in known.files else None,
        type=_type(known, key) if key in known.types else None,
        relation=relation,
        notice=REFERENCE if entity else "",
    )


def _described(view: View) -> dict[str, Record]:
    """Return the entities that describe a relation, by its name."""
    records = view.records(type="relation")
    entities = [record for record in records if record.kind == "entity" and record.status == "active"]
    return {slug(entity.title): entity for entity in entities if entity.text}


def _type(known: Vocabulary, name: str) -> Reply:
    declaring = [file.name for file in known.files.values() if name in file.types]
    return {"name": name, "declared_by": declaring, **known.types[name].stated()}


def _relation(known: Vocabulary, name: str) -> Reply:
    """Describe a relation. Its endpoints come in pairs, one for each vocabulary, and any one pair is enough."""
    declaring = {file.name: file.relations[name] for file in known.files.values() if name in file.relations}
    stated = {key: value for key, value in known.relations[name].stated().items() if key not in ("subject", "object")}
    ends = [
        {"subject": relation.subject or ["any"], "object": relation.object or ["any"]}
        for relation in declaring.values()
    ]
    return {"name": name, "declared_by": list(declaring), **stated, "endpoints": ends}
