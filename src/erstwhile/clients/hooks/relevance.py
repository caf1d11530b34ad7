"""Whether a hit matches a prompt well enough to be told unasked."""

import math
import re
from collections.abc import Iterable

from erstwhile.model.text.terms import UNSPACED, is_stop_term
from erstwhile.recall.hits import PassageHit, RecordHit
from erstwhile.recall.search.query import Question
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.system.embedders.languages import misreads

CORRECTION = "correction"  # the label of a passage that corrects an agent
SOME_WORDS = 2
_MOST_WORDS = 0.6
# A strong match is very close in meaning, or close with some of the words, or not far with most of the words.
_VERY_CLOSE = 0.6
_CLOSE = 0.45
_NOT_FAR = 0.3
# Where the model doesn't know the language, several words stand in for a close meaning.
_SEVERAL_WORDS = 3
_GOOD_PART = 1 / 3
_TERMS_A_WORD = 4  # in a script without spaces, whose terms are characters and their pairs
_READ_CHARS = 4_000
# Words are telling if fewer entries than this would have them all by chance.
_BY_CHANCE = 0.2
_UNSEEN = 500  # imagined entries without any of the words, so that in a small memory every word is rare
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


def content_words(found: Iterable[str]) -> set[str]:
    return {term for term in found if not is_stop_term(term)}


def _count_words(found: set[str]) -> float:
    """Return about how many words these terms come from."""
    unspaced = sum(first <= ord(term[0]) <= last for term in found for first, last in UNSPACED)
    return len(found) - unspaced + unspaced / _TERMS_A_WORD


class Relevance:
    """Judges hits by one prompt."""

    def __init__(self, space: Space, view: View, question: Question) -> None:
        from erstwhile.recall.search.keywords import Keywords

        self._view = view
        self._forms = question.forms
        self._wanted = content_words(question.terms)
        snapshot = space.index_arrays.snapshot(view)
        self._is_misread = misreads(snapshot.embedder, question.text)
        self._vector = None if self._is_misread else question.vector
        self._entries = snapshot.size + _UNSEEN
        keywords = Keywords(view.index, snapshot, question)
        self._shares = {term: max(keywords.frequency(term), 1) / self._entries for term in self._wanted}

    def is_strong(self, hit: RecordHit | PassageHit) -> bool:
        """Tell whether a hit is close enough to the prompt in words and meaning."""
        shared = self._shared_words(hit)
        closeness = self._closeness(hit)
        # Talk is plentiful: some old answer has the words of any routine prompt, such as "commit and push".
        if isinstance(hit, PassageHit) and CORRECTION not in hit.labels:
            is_very_close = closeness is not None and closeness >= _VERY_CLOSE
            if not self._are_telling(self._wanted if is_very_close else shared):
                return False
        has_most = len(shared) >= max(SOME_WORDS, _MOST_WORDS * len(self._wanted))
        if self._is_misread:
            has_several = _count_words(shared) >= _SEVERAL_WORDS
            return has_most or (has_several and len(shared) >= _GOOD_PART * len(self._wanted))
        if closeness is None:
            return has_most
        if has_most:
            return closeness >= _NOT_FAR
        if len(shared) >= SOME_WORDS:
            return closeness >= _CLOSE
        return closeness >= _VERY_CLOSE

    def _shared_words(self, hit: RecordHit | PassageHit) -> set[str]:
        """Return the prompt's words that a record has, or that one sentence of a passage has."""
        text = hit.text[:_READ_CHARS]
        if isinstance(hit, RecordHit):
            return self._wanted & self._forms.terms_in(f"{hit.title} {text}")
        terms_in = self._forms.reader(text)
        return max((self._wanted & terms_in(sentence) for sentence in _SENTENCE_END.split(text)), key=len)

    def _are_telling(self, words: set[str]) -> bool:
        return self._entries * math.prod(self._shares[word] for word in words) < _BY_CHANCE

    def _closeness(self, hit: RecordHit | PassageHit) -> float | None:
        """Return the cosine between the prompt and a hit, or None if either has no vector."""
        from erstwhile.recall.index import arrays

        if self._vector is None:
            return None
        queries = self._view.tables.brief
        keys = queries.entry_keys(hit.source, hit.id) if isinstance(hit, PassageHit) else queries.entry_keys(hit.id, "")
        _, vectors = arrays.load(self._view.index, keys, len(self._vector))
        return float((vectors @ self._vector).max()) if len(vectors) else None
