"""The named features whose weighted sum is an entry's score. docs/search.md says how the weights were fitted.

BM25 for one question: over each entry's own words to find candidates, and with its neighbours' to score them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from erstwhile.model.text.terms import contains, fold, query_terms
from erstwhile.model.time.dates import DAY, Moment
from erstwhile.model.time.mentions import dates_in
from erstwhile.recall.index import arrays
from erstwhile.recall.index.arrays import IndexSnapshot, Keys, Mask, best_of
from erstwhile.recall.index.entries import ASKS, CLAIM, DATED, LINGERS, MESSAGE, OWN, SHORT, STATED, TIMED, decoding
from erstwhile.recall.search.query import Question
from erstwhile.store.index import Index

Scores = NDArray[np.float32]

_K1, _B = 1.0, 0.6
# A short message leans on those around it: ("Which city?", "Porto."). Weights are relative to its own words.
_AROUND = (("previous", 0.5, 0.4), ("next", 0.2, 0.15))
_UNSEEN = 30  # imagined entries without the term: in a store of three, a word that all three have is still rare
_LITERALS_CHECKED = 400


@dataclass(frozen=True, slots=True)
class _Term:
    keys: Keys  # in order
    counts: Scores
    rarity: float

    def count_at(self, keys: Keys) -> Scores:
        if not len(self.keys):
            return np.zeros(keys.shape, np.float32)
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.counts[places], np.float32(0))


class Keywords:
    def __init__(self, index: Index, shelf: IndexSnapshot, question: Question) -> None:
        self._index = index
        self._shelf = shelf
        self._read: dict[str, _Term] = {}
        self._terms = [self._term(term) for term in question.terms]
        # What an entry of ordinary length scores if it has every term once.
        self.whole = sum(term.rarity for term in self._terms) or 1.0

    def _term(self, term: str) -> _Term:
        if term not in self._read:
            keys, counts = self._shelf.postings(self._index, term)
            rarity = np.log1p((self._shelf.size + _UNSEEN - len(keys)) / (len(keys) + 0.5))
            self._read[term] = _Term(keys, counts, float(rarity))
        return self._read[term]

    @decoding()
    def own(self, mask: Mask) -> tuple[Keys, Scores]:
        """Every entry in the mask that has a term."""
        scores = np.zeros(self._shelf.size, np.float32)
        for term in self._terms:
            scores[term.keys] += term.rarity * self._saturated(term.counts, self._shelf["length"][term.keys])
        keys = np.flatnonzero((scores > 0) & mask)
        return keys, scores[keys]

    def _saturated(self, counts: Scores, lengths: NDArray[np.number]) -> Scores:
        norm = lengths * np.float32(_K1 * _B / self._shelf.average_length) + np.float32(_K1 * (1 - _B))
        return counts * np.float32(_K1 + 1) / (counts + norm)

    def in_context(self, keys: Keys) -> tuple[Scores, Scores]:
        """BM25, and the share of the question's weight that is there at all."""
        around, weights = self.around(keys)
        lengths = (self._shelf["length"][around] * weights).sum(0) / weights.sum(0)
        scores, covered = np.zeros((2, len(keys)), np.float32)
        for term in self._terms:
            counts = (term.count_at(around) * weights).sum(0)
            # The neighbours make the text longer, so they count against it as well as for it.
            scores += term.rarity * self._saturated(counts, lengths)
            covered += term.rarity * (counts > 0)
        return scores, covered / np.float32(self.whole)

    def around(self, keys: Keys) -> tuple[Keys, Scores]:
        """Rows of each key and of its short neighbours, 0 where it has none, with their weights."""
        is_short = self._shelf["flags"][keys] & SHORT > 0
        rows, weights = [keys], [np.ones(len(keys), np.float32)]
        for direction, *shares in _AROUND:
            step = np.where(is_short, keys, 0)
            for share in shares:
                step = self._shelf[direction][step].astype(np.int64)
                step[self._shelf["flags"][step] & SHORT == 0] = 0
                rows.append(step)
                weights.append(np.float32(share) * (step > 0))
        return np.stack(rows), np.stack(weights)

    def with_all(self, terms: list[str] | tuple[str, ...], mask: Mask) -> Keys:
        rarest, *others = sorted(map(self._term, terms), key=lambda term: len(term.keys))
        keys = rarest.keys[mask[rarest.keys]]
        for term in others:
            keys = keys[term.count_at(keys) > 0]
        return keys

    def has_any(self, terms: tuple[str, ...], keys: Keys) -> Mask:
        return np.any([self._term(term).count_at(keys) > 0 for term in terms], axis=0)  # type: ignore[no-any-return]

    def holding(self, literal: str, mask: Mask) -> tuple[Keys, float]:
        """The entries in which it stands exactly, and its share of the question's weight."""
        if not (terms := query_terms(literal)[:32]):
            return np.zeros(0, np.int64), 0
        keys = self.with_all(terms, mask)
        if len(keys) > _LITERALS_CHECKED:
            keys = keys[-50 * _LITERALS_CHECKED :]
            keys = best_of(keys, self.in_context(keys)[0], _LITERALS_CHECKED)
        entries = self._index.entries(keys.tolist()).values()
        found = np.array([entry.key for entry in entries if contains(fold(entry.text), literal)], np.int64)
        return found, min(sum(self._term(term).rarity for term in terms) / self.whole, 1)


WEIGHTS = {
    "keywords": 2.6,  # BM25 as a share of the best
    "coverage": 0.6,  # how much of the question is there at all
    "meaning": 0.47,  # the cosine, as a z-score over the store
    "source_keywords": 1.3,  # the best of each in the same source
    "source_meaning": 0.37,
    "answers": 0.2,  # the meaning of the question that it follows
    "prompts": 0.15,  # the meaning of the reply that follows it
    "speaker": 1.9,
    "date": 3.0,
    "mentions_date": 1.6,
    "says_when": 1.5,
    "own_words": 0.6,  # more about its speaker than about the listener
    "opening": 0.9,  # not a later part of a long message
    "stated": 0.8,  # a claim or a note: someone thought it worth keeping
    "exact": 16.0,
}

# Keywords count as a share of the best match, unless even that has less than this share of the question.
_POOR_MATCH = 0.3
# A text that is not embedded yet is taken to mean about as much as its words say.
_MEANING_OF_KEYWORDS = 3.5
_DATES_READ = 60
_CLAIM_COVERS = 0.9
_BEARS = 0.15  # of the best match: from there on, circumstances count in full


class Features:
    def __init__(self, index: Index, shelf: IndexSnapshot, question: Question, keywords: Keywords) -> None:
        self._index = index
        self._shelf = shelf
        self._question = question
        self._keywords = keywords
        self._naming: dict[int, bool] = {}  # whether an entry's text names a date that was asked for
        self.best_cosine = self.best_coverage = 0.0

    def of(self, keys: Keys, exact: list[tuple[Keys, float]]) -> dict[str, Scores]:
        """`keys` are in order. What is not a message has full marks in all that only messages can differ in."""
        shelf, question = self._shelf, self._question
        flags = shelf["flags"][keys]
        is_message, is_stated = flags & MESSAGE > 0, flags & STATED > 0
        bm25, coverage = self._keywords.in_context(keys)
        keywords = bm25 / max(bm25.max(), _POOR_MATCH * self._keywords.whole)
        # A claim says each word once. It must not lose to chatter that has the same words, only more often.
        whole = np.float32(_CLAIM_COVERS) * coverage / max(coverage.max(), _POOR_MATCH)
        keywords = np.where(flags & CLAIM > 0, np.maximum(keywords, whole), keywords)
        meaning = self._meaning(keys, keywords)
        self.best_coverage = float(coverage.max())
        _, source = np.unique(shelf["record"][keys], return_inverse=True)
        answers, prompts = self._turns(keys, meaning)
        found = {
            "keywords": keywords,
            "coverage": coverage,
            "meaning": meaning,
            "source_keywords": _best_by(source, keywords)[source],
            "source_meaning": _best_by(source, meaning)[source],
            "answers": np.where(is_message, answers, meaning),
            "prompts": np.where(is_message, prompts, meaning),
            "speaker": self._speaker(keys, source, is_message),
            "date": np.where(is_stated & bool(question.moments), 1, self.said_then(keys)),
            "mentions_date": self._mentions_date(keys, 6 * keywords + meaning),
            "says_when": (is_stated | (flags & TIMED > 0)) & question.asks_when,
            "own_words": ~is_message | (flags & OWN > 0),
            "opening": shelf["piece"][keys] == 0,
            "stated": is_stated,
            "exact": sum((share * np.isin(keys, holders) for holders, share in exact), np.zeros(len(keys))),
        }
        # Circumstances favour a match, but make none: they fade for an entry that has nothing to do with the question.
        match = 6 * keywords + meaning
        bearing = (match / (_BEARS * max(match.max(), 6))).clip(max=1)
        fading = ("speaker", "date", "mentions_date", "says_when", "own_words", "opening", "stated")
        return {
            name: (values * bearing if name in fading else values).astype(np.float32) for name, values in found.items()
        }

    def _meaning(self, keys: Keys, keywords: Scores) -> Scores:
        meaning, vector = _MEANING_OF_KEYWORDS * keywords, self._question.vector
        if vector is not None:
            embedded, cosines = arrays.cosines(self._index, keys, vector)
            mean, spread = self._shelf.usual_cosine(vector)
            # What is below the mean counts for next to nothing, but still has an order.
            z = (cosines - mean) / spread
            meaning[np.searchsorted(keys, embedded)] = np.maximum(z, 0.01 * (1 + cosines))
            self.best_cosine = float(cosines.max(initial=0))
        return meaning

    def _turns(self, keys: Keys, meaning: Scores) -> tuple[Scores, Scores]:
        shelf = self._shelf
        is_message = shelf["flags"][keys] & MESSAGE > 0
        first = keys - shelf["piece"][keys]
        before = np.where(is_message, shelf["previous"][first], 0)
        asked = (shelf["flags"][before] & ASKS > 0) & (first == keys)
        messages, message = np.unique(np.concatenate([first, before - shelf["piece"][before]]), return_inverse=True)
        own, previous = message[: len(keys)], message[len(keys) :]
        places = np.searchsorted(keys, before).clip(max=len(keys) - 1)
        answers = meaning[places] * (asked & (keys[places] == before))
        return answers, _best_by(previous, meaning, len(messages))[own]

    def said_by(self, keys: Keys) -> Mask:
        return np.isin(self._shelf["speaker"][keys], self._question.speakers, kind="sort")

    def _speaker(self, keys: Keys, source: Keys, is_message: Mask) -> Mask:
        """Where the named person doesn't speak, it is enough that the text names them."""
        if not self._question.speakers:
            return np.zeros(len(keys), np.bool_)
        said = self.said_by(keys)
        if not self._question.names:
            return said | ~is_message
        takes_part = _best_by(source, (said & is_message).astype(np.float32))[source] > 0
        return said | (~takes_part & self._keywords.has_any(self._question.names, keys))

    def said_then(self, keys: Keys) -> Scores:
        found = np.zeros(len(keys), np.float32)
        if self._question.moments:
            at, is_dated = self._shelf["at"][keys], self._shelf["flags"][keys] & DATED > 0
            for moment in self._question.moments:
                lingering = np.exp(-(at - moment.latest).clip(0, 20 * LINGERS).astype(np.float32) / LINGERS)
                found = np.maximum(found, lingering * (is_dated & (at >= moment.earliest)))
        return found

    def _mentions_date(self, keys: Keys, match: Scores) -> Mask:
        """A message's "yesterday" counts from its own time."""
        if not (moments := self._question.moments):
            return np.zeros(len(keys), np.bool_)
        is_timed = self._shelf["flags"][keys] & TIMED > 0
        likely = best_of(keys[is_timed], (match + 6 * self.said_then(keys))[is_timed], _DATES_READ)
        for key, entry in self._index.entries([key for key in likely.tolist() if key not in self._naming]).items():
            mentions = dates_in(entry.text, int(self._shelf["at"][key]))
            self._naming[key] = any(_falls_in(mention.moment, moment) for mention in mentions for moment in moments)
        return np.isin(keys, [key for key in likely.tolist() if self._naming.get(key)])


def _falls_in(named: Moment, asked: Moment) -> bool:
    """A mention of "last year" says little about one day in it."""
    is_close_enough = named.latest - named.earliest <= max(8 * DAY, 3 * (asked.latest - asked.earliest))
    return is_close_enough and named.earliest <= asked.latest and asked.earliest <= named.latest


def _best_by(groups: Keys, values: Scores, size: int = 0) -> Scores:
    best = np.zeros(size or int(groups.max()) + 1, np.float32)
    np.maximum.at(best, groups, values)
    return best
