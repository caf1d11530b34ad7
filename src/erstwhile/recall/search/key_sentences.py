"""Finds in a long message the one sentence that speaks to a question, short enough for the pair judge."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from erstwhile.model.text.terms import is_stop_term, terms
from erstwhile.model.text.word_forms import NO_FORMS, QueryForms

_LONGEST_CHARS = 220
_LEAST_WORDS = 4
_LEAST_TERMS = 2  # of the question's
_LEAST_SHARE = 0.5  # of the question's terms, each weighed by its rarity

_FENCED_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_CLAUSE_END = re.compile(r"(?<=[,;])\s+")
_MARKUP = re.compile(r"^(?:[-*+>]|\d+\.)\s+|\*\*")


@dataclass(frozen=True, slots=True)
class KeySentence:
    """A sentence of a message, or some clauses of a very long one, and what it has of the question."""

    text: str
    asked: frozenset[str]  # the question's terms that it has
    share: float

    def overlap(self, other: "KeySentence") -> float:
        """Return the share of the shorter sentence's telling terms that the other has too."""
        own = _telling_terms(self.text)
        others = _telling_terms(other.text)
        return len(own & others) / max(min(len(own), len(others)), 1)


class SentenceFinder:
    """Finds the sentences that speak to one question, whose terms have these `rarities`."""

    def __init__(self, rarities: Mapping[str, float], forms: QueryForms = NO_FORMS) -> None:
        self._forms = forms
        self._rarities = {term: rarity for term, rarity in rarities.items() if not is_stop_term(term)}
        self._whole = sum(self._rarities.values()) or 1.0
        self.key_sentence = cache(self._find)

    def _find(self, message: str) -> KeySentence | None:
        """Return the sentence that has most of the question, and of equals the first, unless it has too little."""
        if not self.is_enough(self._asked_in(message)):
            return None
        parts = (part for sentence in _sentences(message) for part in self._parts(sentence))
        best = max(map(self._weighed, parts), key=lambda sentence: sentence.share, default=None)
        return best if best and self.is_enough(best.asked) else None

    def is_enough(self, asked: frozenset[str]) -> bool:
        """Tell whether these of the question's terms are enough to name its matter."""
        return len(asked) >= min(_LEAST_TERMS, len(self._rarities)) and self._share(asked) >= _LEAST_SHARE

    def _parts(self, sentence: str) -> list[str]:
        """Return a sentence, or of one that runs on each short run of clauses that opens with the question's terms."""
        if len(sentence) <= _LONGEST_CHARS:
            return [sentence]
        clauses = _CLAUSE_END.split(sentence)
        return [_leading(clauses[first:]) for first, clause in enumerate(clauses) if self._asked_in(clause)]

    def _weighed(self, text: str) -> KeySentence:
        asked = self._asked_in(text)
        return KeySentence(text, asked, self._share(asked))

    def _asked_in(self, text: str) -> frozenset[str]:
        return frozenset(self._rarities.keys() & self._forms.terms_in(text))

    def _share(self, asked: frozenset[str]) -> float:
        return sum(self._rarities[term] for term in sorted(asked)) / self._whole


def _telling_terms(text: str) -> set[str]:
    return {term for term in terms(text) if not is_stop_term(term)}


def _sentences(message: str) -> Iterator[str]:
    """Yield a message's sentences of prose."""
    for line in _SENTENCE_END.split(_FENCED_CODE.sub("\n", message)):
        sentence = _MARKUP.sub("", line.strip())
        is_prose = not (sentence.startswith(("#", "|")) or sentence.endswith(":"))
        if is_prose and len(sentence.split()) >= _LEAST_WORDS:
            yield sentence


def _leading(clauses: list[str]) -> str:
    """Return as many of the first clauses as are short enough together, and always one."""
    text = clauses[0][: 2 * _LONGEST_CHARS]
    for clause in clauses[1:]:
        if len(text) + len(clause) >= _LONGEST_CHARS:
            break
        text = f"{text} {clause}"
    return text.rstrip(",;")
