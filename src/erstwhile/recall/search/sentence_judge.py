"""Puts sentences of passages before the pair judge for one search: a few at most, and none a second time."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from erstwhile.model.errors import Unavailable
from erstwhile.model.identity import digest
from erstwhile.model.judgements import Judgement, SentencePair
from erstwhile.model.traces import stage
from erstwhile.recall.view import View
from erstwhile.store.judgements import JudgedPair
from erstwhile.system.background import log_failure
from erstwhile.system.pair_judge.loader import PairJudgeLoader

MOST_PAIRS = 6  # in one search, however many spaces it has
_LOAD_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class PassagePair:
    """Two passages by their index entries, and the sentence of each that is to be judged."""

    earlier: int
    later: int
    sentences: SentencePair


@dataclass(frozen=True, slots=True)
class NewJudgements:
    """Judgements that a space's index doesn't hold yet."""

    fingerprint: str
    epoch: str  # the index's, when its entries were read
    pairs: Sequence[JudgedPair]


class SentenceJudge:
    """The pair judge as one search uses it. A search only reads, so its caller stores what is `new` afterwards."""

    def __init__(self, model: PairJudgeLoader, *, patience: float = _LOAD_SECONDS) -> None:
        """`patience` is how many seconds the model may take to load."""
        self._patience = patience
        self.is_on = model.is_on
        self.new: dict[str, list[NewJudgements]] = {}  # by the name of the space
        self._model = model
        self._pairs_left = MOST_PAIRS

    def judgements(self, view: View, pairs: Sequence[PassagePair]) -> list[Judgement]:
        """Return each pair's judgement. One that the screen rules out, or that can't be judged now, is `unsure`."""
        if not pairs:
            return []
        known = view.index.judgements.of_parts([pair.earlier for pair in pairs])
        new = [pair for pair in pairs if self._key(pair) not in known]
        unjudged = [pair for pair in new if self._model.is_worth_asking(pair.sentences)][: self._pairs_left]
        if unjudged:
            for judged in self._judge(view, unjudged):
                known[judged.earlier, judged.later, judged.part] = judged.judgement
        return [known.get(self._key(pair), Judgement("unsure")) for pair in pairs]

    def _key(self, pair: PassagePair) -> tuple[int, int, str]:
        return pair.earlier, pair.later, self._part(pair)

    def _part(self, pair: PassagePair) -> str:
        return digest(self._model.fingerprint, *pair.sentences)

    def _judge(self, view: View, pairs: list[PassagePair]) -> list[JudgedPair]:
        with stage("judge") as judging:
            judge = self._model.get(wait=self._patience, download=False)
            if judge is None:
                return []
            self._pairs_left -= len(pairs)
            try:
                judgements = judge.judge([pair.sentences for pair in pairs])
            except Unavailable as error:
                log_failure("judging messages", error, logging.WARNING)
                return []
            judging.count(pairs=len(pairs))
        judged = [
            JudgedPair(pair.earlier, pair.later, judgement, self._part(pair))
            for pair, judgement in zip(pairs, judgements, strict=True)
        ]
        epoch = view.index.state().get("epoch", "")
        self.new.setdefault(view.space, []).append(NewJudgements(self._model.fingerprint, epoch, judged))
        return judged
