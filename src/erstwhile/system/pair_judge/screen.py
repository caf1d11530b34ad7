"""The screen: a tiny network that tells from two sentences' words whether the pair judge need be asked at all.

Nearly all neighbours plainly both hold. The screen needs no pretrained model, and is a thousand times as fast.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from erstwhile.model.judgements import SentencePair
from erstwhile.model.text.terms import is_stop_term, terms
from erstwhile.system.pair_judge import SCREEN
from erstwhile.system.pair_judge.language import is_english

ROLES = 3  # a term is in both sentences, in the earlier alone, or in the later alone
_CHARACTERS = 1000  # as many as the pair judge reads
_MOST_SENTENCES = 12
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_CAPITALISED = re.compile(r"\b[A-Z][\w-]+")


@dataclass(frozen=True, slots=True)
class _Wording:
    """What the screen reads of a text, or of one of its sentences."""

    sequence: tuple[str, ...]
    distinct: frozenset[str]
    telling: frozenset[str]
    bigrams: frozenset[tuple[str, str]]
    names: frozenset[str]
    numbers: frozenset[str]
    weight: float  # of the telling terms together
    is_question: bool


@dataclass(frozen=True, slots=True)
class Features:
    """The network's input for one pair."""

    measures: list[float]
    words: list[int]  # rows of the words' weights: one for each known term, in its role


class PairReader:
    """Turns pairs into features. Training and screening both take them from here."""

    def __init__(self, rarities: Mapping[str, float]) -> None:
        """`rarities` has the known terms in the order of their weights, each from 0 to 1. Any other counts as 1."""
        self._rarities = rarities
        self._rows = {term: ROLES * place for place, term in enumerate(rarities)}
        self._read = lru_cache(maxsize=2048)(self._wordings)

    def features(self, earlier: str, later: str) -> Features:
        """Compare the two texts whole, and then the two of their sentences that have most in common."""
        old, old_sentences = self._read(earlier[:_CHARACTERS])
        new, new_sentences = self._read(later[:_CHARACTERS])
        pairs = [(one, other) for one in old_sentences for other in new_sentences]
        old_part, new_part = max(pairs, key=lambda pair: self._overlap(*pair))
        whole = self._measures(old, new)
        closest = whole if len(pairs) == 1 else self._measures(old_part, new_part)
        shared = old_part.distinct & new_part.distinct
        roles = (shared, old_part.distinct - shared, new_part.distinct - shared)
        words = [self._rows[term] + role for role, found in enumerate(roles) for term in found if term in self._rows]
        return Features([*whole, *closest], sorted(words))

    def knows(self, word: str) -> bool:
        """Tell whether a word is among the known terms, as the common English ones are."""
        return all(term in self._rows for term in terms(word))

    def _wordings(self, text: str) -> tuple[_Wording, list[_Wording]]:
        """Return the wording of a text, and that of each of its sentences."""
        whole = self._wording(text)
        sentences = _SENTENCE_END.split(text.strip(), _MOST_SENTENCES - 1)
        if len(sentences) == 1:
            return whole, [whole]
        return whole, [self._wording(sentence) for sentence in sentences]

    def _wording(self, text: str) -> _Wording:
        sequence = tuple(terms(text))
        telling = frozenset(term for term in sequence if not is_stop_term(term))
        return _Wording(
            sequence=sequence,
            distinct=frozenset(sequence),
            telling=telling,
            bigrams=frozenset(pairwise(sequence)),
            names=telling.intersection(terms(" ".join(_CAPITALISED.findall(text)))),
            numbers=frozenset(term for term in telling if term[0].isdigit()),
            weight=self._weight(telling),
            is_question=text.endswith("?"),
        )

    def _weight(self, found: frozenset[str]) -> float:
        return math.fsum(self._rarities.get(term, 1.0) for term in found)

    def _overlap(self, old: _Wording, new: _Wording) -> float:
        shared = old.telling & new.telling
        return self._weight(shared) / math.sqrt((old.weight + 1) * (new.weight + 1)) if shared else 0

    def _measures(self, old: _Wording, new: _Wording) -> list[float]:
        shared = old.telling & new.telling
        shared_weight = self._weight(shared)
        shared_bigrams = len(old.bigrams & new.bigrams)
        counts = (
            len(old.sequence),
            len(new.sequence),
            len(shared),
            shared_weight,
            old.weight - shared_weight,
            new.weight - shared_weight,
            shared_bigrams,
            _common_start(old.sequence, new.sequence),
            _common_start(old.sequence[::-1], new.sequence[::-1]),
            len(old.names & new.names),
            len(old.names - new.telling),
            len(new.names - old.telling),
            len(old.numbers & new.numbers),
            len(old.numbers - new.numbers),
            len(new.numbers - old.numbers),
        )
        return [
            *map(math.log1p, counts),
            shared_weight / (old.weight or 1),
            shared_weight / (new.weight or 1),
            len(old.distinct & new.distinct) / (len(old.distinct | new.distinct) or 1),
            shared_bigrams / (min(len(old.bigrams), len(new.bigrams)) or 1),
            old.is_question,
            new.is_question,
        ]


class Screen:
    """The trained screen. Several threads may share one."""

    def __init__(self, arrays: Mapping[str, NDArray[np.generic]]) -> None:
        self._reader = PairReader(dict(zip(arrays["terms"].tolist(), arrays["rarities"].tolist(), strict=True)))
        self._measures = arrays["measures"].astype(np.float32)
        self._words = arrays["words"].astype(np.float32)
        self._bias = arrays["bias"].astype(np.float32)
        self._output = arrays["output"].astype(np.float32)
        self._threshold = float(arrays["threshold"])
        self._is_english = lru_cache(maxsize=2048)(lambda text: is_english(text, self._reader.knows))

    def passes(self, pair: SentencePair) -> bool:
        """Tell whether a pair should go before the pair judge. The screen rules out none in another language."""
        return self.score(pair) >= self._threshold or not all(self._is_english(text[:_CHARACTERS]) for text in pair)

    def score(self, pair: SentencePair) -> float:
        """Return a number that grows with the odds that the later sentence replaces or repeats the earlier."""
        features = self._reader.features(*pair)
        hidden = np.array(features.measures, np.float32) @ self._measures
        hidden += self._words[features.words].sum(axis=0)
        hidden += self._bias
        return float(np.maximum(hidden, 0) @ self._output)


@cache
def trained_screen() -> Screen:
    """Return the screen that comes with the package."""
    with np.load(SCREEN) as arrays:
        return Screen(arrays)


def _common_start(one: Sequence[str], other: Sequence[str]) -> int:
    count = 0
    for ours, theirs in zip(one, other, strict=False):
        if ours != theirs:
            break
        count += 1
    return count
