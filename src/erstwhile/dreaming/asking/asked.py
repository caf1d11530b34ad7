"""The owner's model, as jobs see it."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TypeVar

from erstwhile.dreaming import state
from erstwhile.dreaming.jobs import Context, Model, Unusable
from erstwhile.model.errors import Unavailable
from erstwhile.model.identity import digest
from erstwhile.providers.language import open_model
from erstwhile.providers.language.answers import BadAnswer, LanguageModel, Late
from erstwhile.settings import Settings

T = TypeVar("T")

_LATE_IN_A_ROW = 2
_SETBACKS_KEPT = 20_000


class Setbacks:
    """Digests of the questions that got no usable answer, oldest first. They are kept outside the ledger."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._places = dict(zip(state.read_json(path), count(1), strict=False))

    def add(self, ids: Sequence[str]) -> None:
        key = digest(*ids)
        kept = [*(other for other in self._places if other != key), key][-_SETBACKS_KEPT:]
        self._places = dict(zip(kept, count(1), strict=False))
        state.write_private(self._path, json.dumps(self._places))

    def in_turn(self, questions: Iterable[T], ids: Callable[[T], Sequence[str]]) -> list[T]:
        """What failed goes to the back, so that it can't use up every run's budget."""
        return sorted(questions, key=lambda question: self._places.get(digest(*ids(question)), 0))


@dataclass(slots=True, kw_only=True)
class Asked(Model):
    setbacks: Setbacks


def chosen_model(settings: Settings, consent: Collection[str]) -> Asked | None:
    """None where none is configured. Refuses where it would take a consent that was not given."""
    if (chosen := settings.dream.model) is None:
        return None
    model = open_model(chosen, offline=settings.offline, consent=consent)
    setbacks = Setbacks(state.folder(settings) / "setbacks.json")
    dream = settings.dream
    return Asked(model.name, _completing(model), dream.max_calls, dream.max_input_chars, setbacks=setbacks)


def model_of(context: Context) -> Asked:
    assert isinstance(context.model, Asked)
    return context.model


def _completing(model: LanguageModel) -> Callable[[str], str]:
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
