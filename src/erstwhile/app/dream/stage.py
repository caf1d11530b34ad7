"""A stage of a dream run: what it counts while it runs, and what is reported of it afterwards."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from erstwhile.model.errors import ErstwhileError
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord
from erstwhile.model.secrets import scrub
from erstwhile.model.traces import stage


@dataclass(frozen=True, slots=True)
class ShownStep(ReplyRecord):
    """A step of a suggestion, without secrets."""

    tool: str
    arguments: dict[str, Any] = field(metadata=ALWAYS_SHOWN)


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownSuggestion(ReplyRecord):
    """A suggestion that was recorded, proposed or applied."""

    reason: str
    steps: tuple[ShownStep, ...] = field(metadata=ALWAYS_SHOWN)
    outcome: str
    proposal: str
    change: str


@dataclass(frozen=True, slots=True, kw_only=True)
class StageReport(ReplyRecord):
    """What a stage did, and how long it took."""

    name: str
    seconds: float
    counts: dict[str, int]
    dropped: dict[str, int]
    stopped: str
    failed: bool
    # These may hold remembered text.
    error: str = ""
    problems: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    suggestions: tuple[ShownSuggestion, ...] = ()

    def summary(self) -> str:
        """Return the stage's figures in a line."""
        parts = [f"{name.replace('_', ' ')}: {count:,}" for name, count in self.counts.items()]
        parts += [f"dropped, {cause}: {count:,}" for cause, count in self.dropped.items()]
        if self.stopped:
            parts.append(f"stopped: {self.stopped}" if parts else f"skipped: {self.stopped}")
        if self.failed:
            parts.insert(0, "failed")
        if parts:
            return "; ".join(parts)
        return "ready" if self.name == "model" else "nothing new"


@dataclass(slots=True)
class Stage:
    """An import, the embedding or a job, while it runs."""

    name: str
    seconds: float = 0
    counts: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    stopped: str = ""  # why it did less than it could have
    error: str = ""
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    suggestions: list[ShownSuggestion] = field(default_factory=list)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Time the block and note its error, so that a stage that fails doesn't keep the later ones from running."""
        timed = stage(self.name)
        try:
            with timed:
                yield
        except (ErstwhileError, OSError) as error:
            self.error = scrub(str(error)).text
        finally:
            self.seconds += timed.seconds
            timed.count(**_above_zero(self.counts + Counter(dropped=self.dropped.total())))

    def figures(self) -> StageReport:
        """Return the stage's report without anything that could hold remembered text."""
        return StageReport(
            name=self.name,
            seconds=round(self.seconds, 2),
            counts=_above_zero(self.counts + Counter(remarks=len(self.remarks))),
            dropped=_above_zero(self.dropped),
            stopped=self.stopped,
            failed=bool(self.error),
        )

    def report(self) -> StageReport:
        """Return the stage's whole report."""
        return replace(
            self.figures(),
            error=self.error,
            problems=tuple(scrub(problem).text for problem in self.problems),
            remarks=tuple(self.remarks),
            suggestions=tuple(self.suggestions),
        )


def _above_zero(counts: Counter[str]) -> dict[str, int]:
    return {name: count for name, count in counts.items() if count > 0}
