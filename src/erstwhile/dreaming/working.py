"""Runs one job after another, within the run's budgets."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from erstwhile.dreaming.jobs import JOBS, Context, Model, Part, Spent, Suggestion
from erstwhile.dreaming.keeping import Keeper, Manner
from erstwhile.dreaming.stages import Stage
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.replies import filled
from erstwhile.model.secrets import scrub_value
from erstwhile.recall.view import View
from erstwhile.writing.commit import one_line


@dataclass(slots=True)
class Worker:
    keeper: Keeper
    view: Callable[[], AbstractContextManager[View]]
    model: Model | None
    room: int  # for proposals, and for the changes that stand in for them

    def work(self, job: str, stage: Stage, manner: Manner) -> None:
        parts = [part for part in JOBS[job] if self.model or not part.needs_model]
        if not parts:
            stage.stopped = "it needs a model"
            return
        self.keeper.admit(job)
        try:
            for part in parts:
                self._part(job, part, stage, manner)
        except Spent as spent:
            stage.stopped = str(spent)

    def _part(self, job: str, part: Part, stage: Stage, manner: Manner) -> None:
        model = self.model if part.needs_model else None
        calls, chars = (model.calls, model.chars) if model else (0, 0)
        try:
            self._check_room()
            for suggestion in part.work(Context(self.view, model, stage.dropped, stage.remarks)):
                self._keep(job, suggestion, stage, manner, model.name if model else "")
                self._check_room()  # before the job goes on, and pays for an answer that can't be used
        except Unavailable:
            self.model = None if model else self.model  # later jobs would only wait for it again
            raise
        finally:
            if model:
                stage.counts.update(calls=model.calls - calls, input_chars=model.chars - chars)

    def _check_room(self) -> None:
        if self.room <= 0:
            raise Spent("the budget of proposals is spent")

    def _keep(self, job: str, suggestion: Suggestion, stage: Stage, manner: Manner, model: str) -> None:
        try:
            kept = self.keeper.keep(job, suggestion, manner, model)
        except Refused as error:
            stage.dropped["refused"] += 1
            stage.problems.append(f"{one_line(error)}.")
            return
        stage.dropped.update({"turned down before": kept.pop("turned_down"), "refused": kept.pop("refused")})
        if "outcome" in kept:
            self.room -= 1
            stage.counts[kept["outcome"]] += 1
            stage.suggestions.append(scrub_value(filled(reason=suggestion.reason) | kept)[0])
