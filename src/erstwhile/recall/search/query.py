"""What a query asks for, beyond its words: whose words, from when, and which exact things."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from erstwhile.model.text.terms import fold, is_stop_term, literals, query_terms
from erstwhile.model.time.dates import Moment
from erstwhile.model.time.mentions import asks_when, dates_in
from erstwhile.recall.index.entries import speaker_code
from erstwhile.recall.view import View, per_position

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Vectors

_MOST_TERMS = 64
_MOST_LITERALS = 8
_NAME = re.compile(r"(\w[\w-]*)(?:['’]s\b)?")
# These speakers are called by a pronoun. As words ("user table") they are ordinary terms.
_USER, _ASSISTANT = ("user", "human", "me"), ("assistant", "ai")
_ROLES = frozenset({*_USER, *_ASSISTANT, "system", "tool", "agent", "developer", "bot"})
_CALLED = {"i": _USER, "my": _USER, "me": _USER, "you": _ASSISTANT, "your": _ASSISTANT}


@dataclass(frozen=True, slots=True)
class Question:
    text: str = ""  # without the speakers' names, which would match every greeting
    terms: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # the terms of those names
    speakers: tuple[int, ...] = ()
    moments: tuple[Moment, ...] = ()
    literals: tuple[str, ...] = ()
    asks_when: bool = False
    vector: "Vectors | None" = None


def understand(view: View, query: str) -> Question:
    words = list(_NAME.finditer(query))
    known = _speakers(view)
    exact = literals(query)[:_MOST_LITERALS]
    named = [word for word in words if fold(word[1]) in known and _is_name(word[1], query, exact)]
    text = "".join(_without(query, named))
    if all(map(is_stop_term, query_terms(text))):
        text = query  # the name is all that it asks about
    speakers = {code for word in named for code in known[fold(word[1])]}
    speakers |= {speaker_code(role) for word in words for role in _CALLED.get(word[1].lower(), ())}
    return Question(
        text=text,
        terms=tuple(query_terms(text)[:_MOST_TERMS]),
        names=tuple(query_terms(" ".join(word[1] for word in named))[:_MOST_LITERALS]),
        speakers=tuple(speakers),
        moments=tuple(mention.moment for mention in dates_in(query, view.now)[:_MOST_LITERALS]),
        literals=tuple(exact),
        asks_when=asks_when(query),
    )


@per_position
def _speakers(view: View) -> dict[str, list[int]]:
    """Return the codes of the speakers who go by each name. A role is no name."""
    return {name: codes for name, codes in view.index.speakers().items() if name not in _ROLES}


def _is_name(word: str, query: str, exact: list[str]) -> bool:
    """Whoever capitalises anything would capitalise Mark, and not "mark the date"."""
    is_written_as_one = not word[0].islower() or (query.islower() and not all(map(is_stop_term, query_terms(word))))
    return is_written_as_one and not any(fold(word) in literal for literal in exact)


def _without(text: str, words: list[re.Match[str]]) -> Iterator[str]:
    start = 0
    for word in words:
        yield text[start : word.start()]
        start = word.end()
    yield text[start:]
