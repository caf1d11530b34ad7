"""The vocabularies that are on in a space: the built-in ones, and those that a change added."""

import json
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

from erstwhile.model.errors import NotFound
from erstwhile.model.identity import slug
from erstwhile.model.records import Mark, Record
from erstwhile.model.replies import REFERENCE, Reply, headline, without_empty
from erstwhile.model.vocabulary import Vocabulary, VocabularyFile
from erstwhile.recall.state import merges
from erstwhile.recall.view import View, per_view

BUILT_IN = ("core", "lessons", "intent")
MARK = "vocabulary"

_LISTED = 100
_DESCRIBED = 20


def added(view: View) -> list[Mark]:
    """Return the marks of the added vocabularies by name, so that no update or undo changes which prevails."""
    return sorted(view.marks(MARK), key=lambda mark: mark.name)


@per_view
def vocabulary(view: View) -> Vocabulary:
    """Return the built-in and the added vocabularies as one."""
    return _with(tuple(json.dumps(mark.value) for mark in added(view)))


def is_open(view: View, record: Record) -> bool:
    """Tell whether a question, need, signal or the like still awaits something. Other types are never open."""
    known = vocabulary(view)
    values = known.spelled(record)
    declared = known.fields(record)
    if record.status != "active" or not any(field.open for field in declared.values()):
        return False
    for name, field in declared.items():
        state = values.get(name) or field.default
        if field.open and state and state not in field.open:
            return False
        if field.closes and values.get(name) not in (None, ""):
            return False
    return not _is_answered(view, record)


def _is_answered(view: View, record: Record) -> bool:
    # Succession depends on the vocabulary, so that module imports this one.
    from erstwhile.recall.state.status import status_of

    answers = view.records(object=merges.ids(view, record.id), relation="answers")
    claims = merges.roots(view, [answer.id for answer in answers])
    return any(_stands(view, claim.subject) and status_of(view, claim) == "current" for claim in claims)


def _stands(view: View, id: str) -> bool:
    """Tell whether an answer was not retracted: one that was never true leaves its question open."""
    return not id or merges.root(view, id).status != "retracted"


def describe(view: View, name: str = "") -> Reply:
    """Return a summary of all, or in full whatever has this name: a vocabulary, a type or a relation."""
    if not name:
        return _summary(view)
    known = vocabulary(view)
    key = slug(name)
    described = _described(view).get(key)
    found: Reply = {}
    if key in known.files:
        found["vocabulary"] = known.files[key].stated()
    if key in known.types:
        found["type"] = _type(known, key)
    if key in known.relations:
        found["relation"] = _relation(known, key)
    elif described:
        found["relation"] = {"name": key, "description": described.text, "id": described.id}
    if not found:
        raise NotFound(
            f'No vocabulary, type or relation is named "{headline(name)}". The vocabularies are '
            f"{', '.join(known.files)}. An undeclared type or relation can be used as it is."
        )
    if described:
        found["notice"] = REFERENCE
    return found


def _summary(view: View) -> Reply:
    known = vocabulary(view)
    described = [(name, record) for name, record in _described(view).items() if name not in known.relations]
    return without_empty(
        names=list(known.files)[:_LISTED],
        types=list(known.types)[:_LISTED],
        one_at_a_time=[name for name in known.relations if known.one_at_a_time(name)][:_LISTED],
        described={headline(name): headline(record.text, 120) for name, record in described[-_DESCRIBED:]},
        notice=REFERENCE if described else "",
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


@cache
def _built_in() -> list[VocabularyFile]:
    folder = files("erstwhile.model") / "vocabularies"
    texts = ((folder / f"{name}.toml").read_text(encoding="utf-8") for name in BUILT_IN)
    return [VocabularyFile.model_validate(tomllib.loads(text)) for text in texts]


@lru_cache(maxsize=32)
def _with(added: tuple[str, ...]) -> Vocabulary:
    return Vocabulary([*_built_in(), *(VocabularyFile.model_validate(json.loads(text)) for text in added)])
