"""The owner's language model, as jobs see it."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TypeVar

from erstwhile.app.dream import state
from erstwhile.app.dream.jobs import Context, Model, Unusable
from erstwhile.model.errors import Unavailable
from erstwhile.model.identity import digest
from erstwhile.system.llm import open_model
from erstwhile.system.llm.command import BadAnswer, LanguageModel, Late
from erstwhile.system.settings import Settings

T = TypeVar("T")

_LATE_IN_A_ROW = 2
_SETBACKS_KEPT = 20_000


class Setbacks:
    """Digests of the questions that got no usable answer, oldest first. They are kept outside the ledger."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._places = dict(zip(state.read_json(path), count(1), strict=False))

    def add(self, ids: Sequence[str]) -> None:
        """Note that the question about these records got no usable answer."""
        key = digest(*ids)
        kept = [*(other for other in self._places if other != key), key][-_SETBACKS_KEPT:]
        self._places = dict(zip(kept, count(1), strict=False))
        state.write_private(self._path, json.dumps(self._places))

    def in_turn(self, questions: Iterable[T], ids: Callable[[T], Sequence[str]]) -> list[T]:
        """Return the questions with those that failed at the back, so that they can't use up every run's budget."""
        return sorted(questions, key=lambda question: self._places.get(digest(*ids(question)), 0))


@dataclass(slots=True, kw_only=True)
class ModelWithSetbacks(Model):
    """A model, and the questions that it has failed to answer."""

    setbacks: Setbacks


def chosen_model(settings: Settings, consent: Collection[str]) -> ModelWithSetbacks | None:
    """Open the configured model, if there is one. Refuse if that would take a consent that was not given."""
    dream = settings.dream
    if dream.model is None:
        return None
    model = open_model(dream.model, offline=settings.offline, consent=consent)
    setbacks = Setbacks(state.folder(settings) / "setbacks.json")
    return ModelWithSetbacks(model.name, _completing(model), dream.max_calls, dream.max_input_chars, setbacks=setbacks)


def model_of(context: Context) -> ModelWithSetbacks:
    """Return the model of a job's part that needs one."""
    assert isinstance(context.model, ModelWithSetbacks)
    return context.model


def _completing(model: LanguageModel) -> Callable[[str], str]:
    """Return a function that asks the model, and gives up on one that keeps running out of time."""
    late = 0

    def complete(prompt: str) -> str:
        nonlocal late
        if late >= _LATE_IN_A_ROW:
            raise Unavailable(f"The model {model.name} keeps running out of time. Check it, or raise `timeout`.")
        try:
            answer = model.answer(prompt)
        except BadAnswer as problem:
            late = late + 1 if isinstance(problem, Late) else 0
            raise Unusable(str(problem)) from None
        late = 0
        return answer

    return complete
