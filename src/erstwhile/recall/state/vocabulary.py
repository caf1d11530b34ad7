"""The vocabularies that are on in a space: the built-in ones, and those that a change added."""

import json
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

from erstwhile.model.records import Mark, Record
from erstwhile.model.vocabulary import Vocabulary, VocabularyFile
from erstwhile.recall.state import merges
from erstwhile.recall.view import View, per_view

BUILT_IN = ("core", "lessons", "intent")
MARK = "vocabulary"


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


@cache
def _built_in() -> list[VocabularyFile]:
    folder = files("erstwhile.model") / "vocabularies"
    texts = ((folder / f"{name}.toml").read_text(encoding="utf-8") for name in BUILT_IN)
    return [VocabularyFile.model_validate(tomllib.loads(text)) for text in texts]


@lru_cache(maxsize=32)
def _with(added: tuple[str, ...]) -> Vocabulary:
    return Vocabulary([*_built_in(), *(VocabularyFile.model_validate(json.loads(text)) for text in added)])
