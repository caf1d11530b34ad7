"""The first two steps of a search: what a query asks for beyond its words, and its vector."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from erstwhile.model.text.terms import fold, is_stop_term, literals, query_terms
from erstwhile.model.text.word_forms import NO_FORMS, QueryForms
from erstwhile.model.time.dates import Moment
from erstwhile.model.time.mentions import Mention, asks_when, dates_in
from erstwhile.model.traces import stage
from erstwhile.recall.index.entries import LINGERS, speaker_code
from erstwhile.recall.space import Space
from erstwhile.recall.view import View, per_position
from erstwhile.store.index import IndexState

if TYPE_CHECKING:
    from erstwhile.recall.index.embedding import EmbeddingWorker
    from erstwhile.system.embedders.base import Vectors

_MOST_TERMS = 64
_MOST_LITERALS = 8
_NAME = re.compile(r"(\w[\w-]*)(?:['’]s\b)?")
# These speakers are called by a pronoun. As words ("user table") they are ordinary terms.
_USER = ("user", "human", "me")
_ASSISTANT = ("assistant", "ai")
_ROLES = frozenset({*_USER, *_ASSISTANT, "system", "tool", "agent", "developer", "bot"})
_ASKS_FOR_A_COMMAND = re.compile(r"\bhow (?:did|do|can|to)\b|\b(?:what|which) (?:\w+ ){0,2}(?:command|one-liner)", re.I)
_ASKS_FOR_THE_USER = re.compile(r"\b(?:the user|correct(?:ion|ed)s?|feedback|instruct\w+|told|objected)\b", re.I)
_ASKS_FOR_THE_PAST = re.compile(
    r"\b(?:previously|formerly|originally|(?:i|we|you|he|she|it|they) used to)\b"
    r"|\b(?:did|was|were)\b.{0,80}\b(?:before|earlier|at first|in the past|use to|the old|previous|former|original)\b",
    re.I,
)
_CALLED = {"i": _USER, "my": _USER, "me": _USER, "you": _ASSISTANT, "your": _ASSISTANT}


@dataclass(frozen=True, slots=True)
class Question:
    """A query as one space understands it. An empty one asks for a listing."""

    text: str = ""  # without the speakers' names, which would match every greeting
    terms: tuple[str, ...] = ()
    forms: QueryForms = NO_FORMS  # what else may stand for those terms
    names: tuple[str, ...] = ()  # the terms of those names
    speakers: tuple[int, ...] = ()
    moments: tuple[Moment, ...] = ()
    is_of_late: bool = False  # a date in it is so recent that the asker tells it from the days after
    subject_terms: int = 0  # how many are neither stop words nor dates: none in "what did we do yesterday?"
    literals: tuple[str, ...] = ()
    asks_when: bool = False
    asks_for_past: bool = False
    asks_for_command: bool = False
    asks_for_user: bool = False  # it is about what the person in a coding session said
    vector: "Vectors | None" = None
    embedder: str = ""  # the fingerprint of the model that made the vector, if it is yet to be checked
    warning: str = ""  # why not everything can be found by meaning


@dataclass(frozen=True, slots=True)
class ParsedQuery:
    """A question without its vector, and what the model needs to know of the space's index."""

    space: Space
    question: Question
    index: IndexState | None = None  # None where there is nothing to embed


def parse(space: Space, query: str, known_at: str = "") -> ParsedQuery:
    """Find a query's terms, names and dates.

    It takes a short snapshot of its own, since what is embedded depends on who speaks in the space.
    """
    if not query:
        return ParsedQuery(space, Question())
    with stage("understand") as understanding, space.view(known_at) as view:
        question = understand(view, query)
        understanding.count(terms=len(question.terms))
        return ParsedQuery(space, question, view.index.summary())


def embed(embeddings: "EmbeddingWorker", parsed: ParsedQuery) -> Question:
    """Return the question with its vector, or with a warning. Call it outside any snapshot: the model may be slow."""
    if parsed.index is None:
        return parsed.question
    with stage("embed") as embedding:
        vector, warning = embeddings.query(parsed.space, parsed.question.text, parsed.index)
        embedding.count(texts=vector is not None)
    return replace(parsed.question, vector=vector, embedder=embeddings.model.fingerprint, warning=warning)


def understand(view: View, query: str) -> Question:
    """Return what a query asks for: its terms, whose words, from when, and which exact things."""
    words = list(_NAME.finditer(query))
    known = _speakers(view)
    exact = literals(query)[:_MOST_LITERALS]
    named = [word for word in words if fold(word[1]) in known and _is_name(word[1], query, exact)]
    text = _without(query, named)
    if _has_only_stop_terms(text):
        text = query  # the name is all that it asks about
    speakers = {code for word in named for code in known[fold(word[1])]}
    speakers |= {speaker_code(role) for word in words for role in _CALLED.get(word[1].lower(), ())}
    terms = tuple(query_terms(text)[:_MOST_TERMS])
    mentions = dates_in(query, view.now)[:_MOST_LITERALS]
    return Question(
        text=text,
        terms=terms,
        forms=QueryForms.of(text, terms),
        names=tuple(query_terms(" ".join(word[1] for word in named))[:_MOST_LITERALS]),
        speakers=tuple(speakers),
        moments=tuple(mention.moment for mention in mentions),
        is_of_late=any(view.now - 2 * LINGERS < mention.moment.latest for mention in mentions),
        subject_terms=sum(not is_stop_term(term) for term in query_terms(_without_dates(query, mentions))),
        literals=tuple(exact),
        asks_when=asks_when(query),
        asks_for_past=bool(_ASKS_FOR_THE_PAST.search(query)),
        asks_for_command=bool(_ASKS_FOR_A_COMMAND.search(query)),
        asks_for_user=bool(_ASKS_FOR_THE_USER.search(query)),
    )


@per_position
def _speakers(view: View) -> dict[str, list[int]]:
    """Return the codes of the speakers who go by each name. A role is no name."""
    return {name: codes for name, codes in view.index.speakers().items() if name not in _ROLES}


def _is_name(word: str, query: str, exact: list[str]) -> bool:
    """Tell whether a word is meant as a name. Whoever capitalises at all writes Mark, but "mark the date"."""
    if any(fold(word) in literal for literal in exact):
        return False
    if not word[0].islower():
        return True
    return query.islower() and not _has_only_stop_terms(word)


def _without_dates(query: str, mentions: list[Mention]) -> str:
    for mention in reversed(mentions):
        query = query[: mention.start] + query[mention.end :]
    return query


def _has_only_stop_terms(text: str) -> bool:
    return all(is_stop_term(term) for term in query_terms(text))


def _without(text: str, words: list[re.Match[str]]) -> str:
    kept = []
    start = 0
    for word in words:
        kept.append(text[start : word.start()])
        start = word.end()
    kept.append(text[start:])
    return "".join(kept)
