"""The named features whose weighted sum is an entry's score.

docs/performance.md says how the weights were fitted.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from erstwhile.model.time.dates import DAY, Moment
from erstwhile.model.time.mentions import dates_in
from erstwhile.recall.index import arrays
from erstwhile.recall.index.arrays import IndexSnapshot, Keys, Mask, best_of, said_from, united
from erstwhile.recall.index.entries import (
    ACTION,
    ASKS,
    CLAIM,
    COMMAND,
    DATED,
    LINGERS,
    MESSAGE,
    OWN,
    REJECTION,
    STATED,
    STEP,
    TIMED,
)
from erstwhile.recall.search.keywords import Keywords, Scores
from erstwhile.recall.search.query import Question
from erstwhile.recall.search.turns import typed_by_user
from erstwhile.store.index import Index
from erstwhile.system.embedders.base import Vectors
from erstwhile.system.embedders.languages import misreads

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
    # These are only for coding sessions.
    "turn": 1.0,  # the best match in its turn, for an action or a rejection, which seldom names what it is about
    "conclusion": 0.5,  # the same for the turn's closing answer
    "asked_for": 3.0,  # a command, or the user's words, if the question asks for one
    "habit": 1.5,  # a command that is asked for has often succeeded
}

# Keywords count as a share of the best match, unless even that has less than this share of the question.
_POOR_MATCH = 0.3
# A text that is not embedded yet is taken to mean about as much as its words say.
_MEANING_OF_KEYWORDS = 3.5
# How much the meaning counts where the model doesn't know the question's language. It still notices shared letters.
_MISREAD_MEANING = 0.25
# Any question about software is this much nearer to some passage of a coding session, without being answered by it.
_SHOP_TALK = 0.12
# How much of a feature counts in a coding session. There, identifiers are everyday words, "I" says nothing about the
# speaker, and a prompt brings its answer along anyway.
_IN_A_SESSION = {"exact": 0.3, "own_words": 0.0, "prompts": 0.0}
_HABITUAL = 20  # so many successes make a command the usual way
_DATES_READ = 60
_VAGUE_TERMS = 2  # with no more beside it, as in "what did we fix yesterday?", a recent date is most of the question
_CLAIM_COVERS = 0.9
_BEARS = 0.15  # of the best match: from there on, circumstances count in full
_CIRCUMSTANCES = ("speaker", "date", "mentions_date", "says_when", "own_words", "opening", "stated")


class Features:
    """Works out the features of entries for one question, and notes the best cosine and coverage that it saw."""

    def __init__(self, index: Index, snapshot: IndexSnapshot, question: Question, keywords: Keywords) -> None:
        self._index = index
        self._snapshot = snapshot
        self._question = question
        self._keywords = keywords
        self._naming: dict[int, bool] = {}  # whether an entry's text names a date that was asked for
        self._compared = np.zeros(0, np.int64)  # the entries whose vectors were asked for, in order
        self._cosines = np.zeros(0, np.float32)  # theirs, or NaN where there is no vector
        self._usual_cosine = (0.0, 1.0) if question.vector is None else snapshot.usual_cosine(question.vector)
        self.is_misread = misreads(snapshot.embedder, question.text)
        self.best_cosine = 0.0
        self.best_coverage = 0.0

    def of(
        self, keys: Keys, exact: list[tuple[Keys, float]], turns: Keys, successes: Scores
    ) -> dict[str, NDArray[Any]]:
        """Return each feature's values for `keys`, which are in order and have these `turns` and `successes`.

        What is not a message has full marks in all that only messages can differ in. The features of coding sessions
        are left out where no entry is from one.
        """
        snapshot = self._snapshot
        question = self._question
        flags = snapshot["flags"][keys]
        is_message = flags & MESSAGE > 0
        is_stated = flags & STATED > 0
        bm25, coverage = self._keywords.in_context(keys)
        keywords = bm25 / max(bm25.max(), _POOR_MATCH * self._keywords.whole)
        # A claim says each word once. It must not lose to chatter that has the same words, only more often.
        whole = np.float32(_CLAIM_COVERS) * coverage / max(coverage.max(), _POOR_MATCH)
        keywords = np.where(flags & CLAIM > 0, np.maximum(keywords, whole), keywords)
        # Work is done when it is said, and yesterday's isn't today's. Only other things are told in the days after.
        said_then = self.said_then(keys, is_strict=(turns > 0) | question.is_of_late)
        if question.moments and not question.subject_terms:
            keywords = said_then
        meaning = self._meaning(keys, keywords, turns)
        self.best_coverage = float(coverage.max())
        source = _numbered(snapshot["record"][keys])
        answers, prompts = self._turns(keys, meaning) if is_message.any() else (meaning, meaning)
        has_work = turns.any() or successes.any()
        match = 6 * keywords + meaning
        features: dict[str, NDArray[Any]] = {
            "keywords": keywords,
            "coverage": coverage,
            "meaning": meaning,
            "source_keywords": _best_by(source, keywords)[source],
            "source_meaning": _best_by(source, meaning)[source],
            "answers": np.where(is_message, answers, meaning),
            "prompts": np.where(is_message, prompts, meaning),
            "speaker": self._speaker(keys, source, is_message),
            "date": np.where(is_stated & (flags & DATED == 0) & bool(question.moments), 1, said_then),
            "mentions_date": self._mentions_date(keys, match),
            "says_when": (is_stated | (flags & TIMED > 0)) & question.asks_when,
            "own_words": ~is_message | (flags & OWN > 0),
            "opening": snapshot["piece"][keys] == 0,
            "stated": is_stated,
            **(self._of_work(keys, match, turns, successes) if has_work else {}),
            "exact": sum((share * np.isin(keys, holders) for holders, share in exact), np.zeros(len(keys))),
        }
        if question.is_of_late and question.subject_terms <= _VAGUE_TERMS:
            features["date"] = 2 * features["date"]
        if has_work:
            for name, share in _IN_A_SESSION.items():
                features[name] = np.where(turns > 0, share * features[name], features[name])
        # Circumstances favour a match, but make none: they fade for an entry that has nothing to do with the question.
        bearing = np.minimum(match / (_BEARS * max(match.max(), 6)), 1)
        for name in _CIRCUMSTANCES:
            features[name] = features[name] * bearing
        return features

    def _of_work(self, keys: Keys, match: Scores, turns: Keys, successes: Scores) -> dict[str, Scores]:
        """Return the features of entries in coding sessions. Any other entry has the turn 0."""
        flags = self._snapshot["flags"][keys]
        closeness = match / max(match.max(), 6)
        in_turn = _best_by(turns, closeness)[turns] * (turns > 0)
        habit = (np.log(successes.clip(1)) / np.log(_HABITUAL)).clip(max=1)
        is_asked_for = (flags & COMMAND > 0) & self._question.asks_for_command
        is_typed = typed_by_user(self._snapshot, keys)
        is_asked_for |= is_typed & self._question.asks_for_user
        asked_for = in_turn * is_asked_for
        if asked_for.any():
            # A rule on how to do it must not lose to the times that it was done.
            asked_for = np.where(flags & STATED > 0, closeness, asked_for)
        return {
            "turn": in_turn * (flags & (ACTION | REJECTION) > 0),
            "conclusion": in_turn * ((flags & STEP == 0) & ~is_typed),
            "asked_for": asked_for,
            "habit": closeness * habit * self._question.asks_for_command,
        }

    def _meaning(self, keys: Keys, keywords: Scores, turns: Keys) -> Scores:
        """Return each entry's cosine with the question, as a z-score over the space."""
        meaning = _MEANING_OF_KEYWORDS * keywords
        vector = self._question.vector
        if vector is not None:
            cosines = self._cosines_of(keys, vector)
            places = np.isfinite(cosines).nonzero()[0]
            cosines = cosines[places]
            mean, spread = self._usual_cosine
            # What is below the mean counts for next to nothing, but still has an order.
            z = (cosines - mean) / spread
            by_model = np.maximum(z, 0.01 * (1 + cosines))
            if self.is_misread:
                meaning[places] += _MISREAD_MEANING * (by_model - meaning[places])
            else:
                meaning[places] = by_model
                self.best_cosine = float((cosines - _SHOP_TALK * (turns[places] > 0)).max(initial=0))
        return meaning

    def _cosines_of(self, keys: Keys, vector: Vectors) -> Scores:
        """Return each entry's cosine with the vector, or NaN if it has none. The last ones are not read again."""
        cosines = np.full(len(keys), np.nan, np.float32)
        unread = keys
        if len(self._compared):
            places = self._compared.searchsorted(keys)
            is_known = self._compared.take(places, mode="clip") == keys
            cosines[is_known] = self._cosines[places[is_known]]
            unread = keys[~is_known]
        if len(unread):
            embedded, read = arrays.cosines(self._index, unread, vector)
            cosines[keys.searchsorted(embedded)] = read
        self._compared = keys
        self._cosines = cosines
        return cosines

    def _turns(self, keys: Keys, meaning: Scores) -> tuple[Scores, Scores]:
        """Return the meaning of the question that each message answers, and that of the reply that follows it."""
        snapshot = self._snapshot
        is_message = snapshot["flags"][keys] & MESSAGE > 0
        first = keys - snapshot["piece"][keys]
        before = np.where(is_message, snapshot["previous"][first], 0)
        asked = (snapshot["flags"][before] & ASKS > 0) & (first == keys)
        message = _numbered(np.concatenate([first, before - snapshot["piece"][before]]))
        own = message[: len(keys)]
        previous = message[len(keys) :]
        places = np.minimum(keys.searchsorted(before), len(keys) - 1)
        answers = meaning[places] * (asked & (keys[places] == before))
        return answers, _best_by(previous, meaning, len(message))[own]

    def said_by(self, keys: Keys) -> Mask:
        """Return which entries were said by a speaker whom the question names."""
        speakers = self._snapshot["speaker"].take(keys)
        is_named = np.zeros(len(keys), np.bool_)
        for speaker in self._question.speakers:
            is_named |= speakers == speaker
        return is_named

    def _speaker(self, keys: Keys, source: Keys, is_message: Mask) -> Mask:
        """Return which entries are by the named person. Where they don't speak, naming them is enough."""
        if not self._question.speakers:
            return np.zeros(len(keys), np.bool_)
        said = self.said_by(keys)
        if not self._question.names:
            return said | ~is_message
        takes_part = _best_by(source, (said & is_message).astype(np.float32))[source] > 0
        return said | (~takes_part & self._keywords.has_any(self._question.names, keys))

    def said_then(self, keys: Keys, *, is_strict: Mask | bool = False) -> Scores:
        """Return 1 for what was said at a time that the question names, and, unless strict, ever less afterwards."""
        found = np.zeros(len(keys), np.float32)
        if self._question.moments:
            at = self._snapshot["at"][keys]
            is_dated = self._snapshot["flags"][keys] & DATED > 0
            for moment in self._question.moments:
                lingering = np.exp(-(at - moment.latest).clip(0, 20 * LINGERS).astype(np.float32) / LINGERS)
                lingering[is_strict & (at > moment.latest)] = 0
                found = np.maximum(found, lingering * (is_dated & said_from(at, moment.earliest)))
        return found

    def _mentions_date(self, keys: Keys, match: Scores) -> Mask:
        """Return which entries name a date that was asked for. A "yesterday" counts from its message's time."""
        moments = self._question.moments
        if not moments:
            return np.zeros(len(keys), np.bool_)
        is_timed = self._snapshot["flags"][keys] & TIMED > 0
        likely = best_of(keys[is_timed], (match + 6 * self.said_then(keys))[is_timed], _DATES_READ)
        unread = [key for key in likely.tolist() if key not in self._naming]
        entries = self._index.entries(unread) if unread else {}
        for key, entry in entries.items():
            mentions = dates_in(entry.text, int(self._snapshot["at"][key]))
            self._naming[key] = any(_falls_in(mention.moment, moment) for mention in mentions for moment in moments)
        return np.isin(keys, [key for key in likely.tolist() if self._naming.get(key)])


def _falls_in(named: Moment, asked: Moment) -> bool:
    """Tell whether a named date is about the one asked for: "last year" says little about one day in it."""
    is_close_enough = named.latest - named.earliest <= max(8 * DAY, 3 * (asked.latest - asked.earliest))
    return is_close_enough and named.earliest <= asked.latest and asked.earliest <= named.latest


def _numbered(values: Keys) -> Keys:
    """Return a small number for each value, the same for equal ones."""
    return united(values).searchsorted(values)


def _best_by(groups: Keys, values: Scores, size: int = 0) -> Scores:
    """Return the highest value in each group."""
    best = np.zeros(size or int(groups.max()) + 1, np.float32)
    np.maximum.at(best, groups, values)
    return best
