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


@cache
def _built_in() -> list[VocabularyFile]:
    folder = files("erstwhile.model") / "vocabularies"
    texts = ((folder / f"{name}.toml").read_text(encoding="utf-8") for name in BUILT_IN)
    return [VocabularyFile.model_validate(tomllib.loads(text)) for text in texts]


@lru_cache(maxsize=32)
def _with(added: tuple[str, ...]) -> Vocabulary:
    return Vocabulary([*_built_in(), *(VocabularyFile.model_validate(json.loads(text)) for text in added)])


def added(view: View) -> list[Mark]:
    """By name, so that neither an update nor an undo changes which of two prevails."""
    return sorted(view.marks(MARK), key=lambda mark: mark.name)


@per_view
def vocabulary(view: View) -> Vocabulary:
    return _with(tuple(json.dumps(mark.value) for mark in added(view)))


def is_open(view: View, record: Record) -> bool:
    """Whether a question, need, signal or the like still awaits something. Other types are never open."""
    known = vocabulary(view)
    declared, values = known.fields(record), known.spelled(record)
    states = [(values.get(name) or field.default, field.open) for name, field in declared.items() if field.open]
    if record.status != "active" or not states or any(state and state not in open for state, open in states):
        return False
    closed = any(values.get(name) not in (None, "") for name, field in declared.items() if field.closes)
    return not closed and not _is_answered(view, record)


def _is_answered(view: View, record: Record) -> bool:
    # Succession depends on the vocabulary, so that module imports this one.
    from erstwhile.recall.state.status import status_of

    answers = view.records(object=merges.ids(view, record.id), relation="answers")
    stated = (claim for claim in merges.roots(view, [answer.id for answer in answers]) if _stands(view, claim.subject))
    return any(status_of(view, claim) == "current" for claim in stated)


def _stands(view: View, id: str) -> bool:
    """An answer that was never true leaves its question open."""
    return not id or merges.root(view, id).status != "retracted"


def describe(view: View, name: str = "") -> Reply:
    """A summary of all, or in full whatever has this name: a vocabulary, a type or a relation."""
    if not name:
        return _summary(view)
    known, key = vocabulary(view), slug(name)
    described = _described(view).get(key)
    found = without_empty(
        vocabulary=key in known.files and known.files[key].stated(),
        type=key in known.types and _type(known, key),
        relation=(key in known.relations and _relation(known, key))
        or (described and {"name": key, "description": described.text, "id": described.id}),
    )
    if not found:
        raise NotFound(
            f'No vocabulary, type or relation is named "{headline(name)}". The vocabularies are '
            f"{', '.join(known.files)}. An undeclared type or relation can be used as it is."
        )
    return found | without_empty(notice=described and REFERENCE)


def _summary(view: View) -> Reply:
    known = vocabulary(view)
    described = [(name, record) for name, record in _described(view).items() if name not in known.relations]
    return without_empty(
        names=list(known.files)[:_LISTED],
        types=list(known.types)[:_LISTED],
        one_at_a_time=[name for name in known.relations if known.one_at_a_time(name)][:_LISTED],
        described={headline(name): headline(record.text, 120) for name, record in described[-_DESCRIBED:]},
        notice=described and REFERENCE,
    )


def _described(view: View) -> dict[str, Record]:
    records = view.records(type="relation")
    return {slug(one.title): one for one in records if one.kind == "entity" and one.status == "active" and one.text}


def _type(known: Vocabulary, name: str) -> Reply:
    declaring = [file.name for file in known.files.values() if name in file.types]
    return {"name": name, "declared_by": declaring, **known.types[name].stated()}


def _relation(known: Vocabulary, name: str) -> Reply:
    """Endpoints come in pairs, one for each vocabulary, and any one pair is enough."""
    declaring = {file.name: file.relations[name] for file in known.files.values() if name in file.relations}
    stated = {key: value for key, value in known.relations[name].stated().items() if key not in ("subject", "object")}
    ends = [{"subject": one.subject or ["any"], "object": one.object or ["any"]} for one in declaring.values()]
    return {"name": name, "declared_by": list(declaring), **stated, "endpoints": ends}
