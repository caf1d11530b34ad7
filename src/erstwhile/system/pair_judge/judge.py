"""Judges pairs: a trained linear head reads the base model's features, and thresholds make a label of its answer."""

from collections.abc import Sequence

import numpy as np

from erstwhile.model.judgements import UNREADABLE, Judgement, JudgementLabel, SentencePair
from erstwhile.system.pair_judge import HEAD, base_model
from erstwhile.system.pair_judge.encoder import SENTENCE_CHARACTERS, Encoder, Floats, softmax
from erstwhile.system.pair_judge.language import is_english

# In the order of the head's outputs and thresholds.
LABELS: tuple[JudgementLabel, ...] = ("replaces", "both", "same")


class PairJudge:
    """The loaded pair judge. Several threads may share one."""

    def __init__(self) -> None:
        with np.load(HEAD) as head:
            self._layers: list[int] = head["layers"].tolist()
            self._weights: Floats = head["weights"].astype(np.float32)
            self._bias: Floats = head["bias"].astype(np.float32)
            self._thresholds: Floats = head["thresholds"]
            adapter = {name: head[name].astype(np.float32) for name in head if name.endswith((".down", ".up"))}
        self._encoder = Encoder(base_model.checked_folder(), adapter)

    def judge(self, pairs: Sequence[SentencePair]) -> list[Judgement]:
        """Return a judgement for each pair of an earlier and a later sentence."""
        readable = [pair for pair in dict.fromkeys(pairs) if self._can_compare(*pair)]
        judged = dict(zip(readable, self._judgements(readable), strict=True)) if readable else {}
        return [judged.get(pair, UNREADABLE) for pair in pairs]

    def _can_compare(self, earlier: str, later: str) -> bool:
        """Return whether both are English, and any difference between them lies in what the model reads."""
        if not (self._can_read(earlier) and self._can_read(later)):
            return False
        return earlier == later or self._encoder.read(earlier) != self._encoder.read(later)

    def _can_read(self, sentence: str) -> bool:
        return is_english(sentence[:SENTENCE_CHARACTERS], self._knows)

    def _knows(self, word: str) -> bool:
        """Return whether the base model has a token for the whole word, as it has for common English ones."""
        return len(self._encoder.tokens(f" {word}")) == 1

    def _judgements(self, pairs: list[SentencePair]) -> list[Judgement]:
        features = self._encoder.features(pairs, self._layers)
        rows = softmax(features @ self._weights + self._bias)
        return [Judgement(self._label(pair, row), *row.tolist()) for pair, row in zip(pairs, rows, strict=True)]

    def _label(self, pair: SentencePair, probabilities: Floats) -> JudgementLabel:
        likeliest = int(probabilities.argmax())
        if probabilities[likeliest] < self._thresholds[likeliest]:
            return "unsure"
        label = LABELS[likeliest]
        if label == "same" and not all(map(self._encoder.is_read_whole, pair)):
            return "unsure"  # they may differ in what was cut off
        return label
