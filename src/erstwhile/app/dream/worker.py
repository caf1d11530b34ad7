"""Runs one job after another, within a run's budgets."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from erstwhile.app.dream import checked_jobs  # noqa: F401 - importing it registers its jobs
from erstwhile.app.dream.jobs import JOBS, Context, Model, Part, Spent, Suggestion
from erstwhile.app.dream.stage import ShownStep, ShownSuggestion, Stage
from erstwhile.app.dream.suggestions import Keeper, Manner
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.secrets import scrub_value
from erstwhile.recall.view import View
from erstwhile.writing.commit import one_line


@dataclass(slots=True)
class Worker:
    """Runs jobs, and hands their suggestions to the keeper."""

    keeper: Keeper
    view: Callable[[], AbstractContextManager[View]]
    model: Model | None
    room: int  # for proposals, and for the changes that stand in for them

    def work(self, job: str, stage: Stage, manner: Manner) -> None:
        """Run those parts of a job that can run, and note in `stage` what came of them."""
        parts = [part for part in JOBS[job] if self.model or not part.needs_model]
        if not parts:
            stage.stopped = "it needs a model"
            return
        self.keeper.admit(job)
        try:
            for part in parts:
                self._run_part(job, part, stage, manner)
        except Spent as spent:
            stage.stopped = str(spent)

    def _run_part(self, job: str, part: Part, stage: Stage, manner: Manner) -> None:
        model = self.model if part.needs_model else None
        calls_before = model.calls if model else 0
        chars_before = model.chars if model else 0
        try:
            self._check_room()
            for suggestion in part.work(Context(self.view, model, stage.dropped, stage.remarks)):
                self._keep(job, suggestion, stage, manner, model.name if model else "")
                self._check_room()  # before the job goes on, and pays for an answer that can't be used
        except Unavailable:
            if model:
                self.model = None  # later jobs would only wait for it again
            raise
        finally:
            if model:
                stage.counts.update(calls=model.calls - calls_before, input_chars=model.chars - chars_before)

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
        stage.dropped["turned down before"] += kept.turned_down
        stage.dropped["refused"] += kept.refused
        if not kept.outcome:
            return
        self.room -= 1
        stage.counts[kept.outcome] += 1
        shown = ShownSuggestion(
            reason=scrub_value(suggestion.reason)[0],
            steps=tuple(ShownStep(step.tool, scrub_value(step.arguments)[0]) for step in kept.steps),
            outcome=kept.outcome,
            proposal=kept.proposal,
            change=kept.change,
        )
        stage.suggestions.append(shown)
