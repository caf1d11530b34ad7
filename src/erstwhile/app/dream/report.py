"""The report of a dream run, as a reply and as Markdown for the owner."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from erstwhile.app.dream import state
from erstwhile.app.dream.stage import StageReport
from erstwhile.model.records import new_id
from erstwhile.model.replies import ALWAYS_SHOWN, REFERENCE, Reply, ReplyRecord, compact, headline
from erstwhile.model.text.diff import exposed
from erstwhile.model.time.showing import local_bound
from erstwhile.system.settings import Settings

_LINE_CHARS = 1_000


@dataclass(frozen=True, slots=True, kw_only=True)
class RunReport(ReplyRecord):
    """What a run did."""

    space: str
    kind: str
    started: str
    outcome: str
    known_at: str = ""
    batch: str = ""  # of its changes, if it applied any
    stages: tuple[StageReport, ...] = field(metadata=ALWAYS_SHOWN)
    notice: str = ""
    report: str = ""  # the path of the Markdown file


def save(settings: Settings, run: RunReport) -> Path:
    """Write a run's report as Markdown, remove the oldest reports, and return the new one's path."""
    stamp = re.sub(r"\D", "", run.started).ljust(20, "0")[:17]
    name = f"{stamp[:8]}-{stamp[8:]}-{run.kind}-{new_id()[:4]}.md"
    path = state.folder(settings) / "reports" / run.space / name
    state.write_private(path, "\n".join(_markdown(run)) + "\n")
    for old in state.reports(settings, run.space)[: -settings.dream.keep_reports]:
        old.unlink(missing_ok=True)
    return path


def summary(stage: Reply) -> str:
    """Return the figures of a stage in a line, from its JSON, as the terminal gets it or the last run stored it."""
    figures = StageReport(
        name=stage["name"],
        seconds=0,
        counts=stage.get("counts", {}),
        dropped=stage.get("dropped", {}),
        stopped=stage.get("stopped", ""),
        failed="failed" in stage,
    )
    return figures.summary()


def _markdown(run: RunReport) -> Iterator[str]:
    as_of = f", as of {run.known_at}" if run.known_at else ""
    yield f"# Dream in {run.space}, {local_bound(run.started)}\n\nThe {run.kind}{as_of} {run.outcome}. {REFERENCE}"
    if run.batch:
        yield f"\n`erstwhile undo {run.batch}` takes back what its jobs applied."
    for stage in run.stages:
        yield f"\n## {stage.name} ({stage.seconds} s)\n\n{stage.summary()}"
        details = list(_details(stage))
        if details:
            # As code, so that remembered text makes no link, image or markup.
            yield "\n" + "\n".join(f"    {exposed(line)}" for line in details)


def _details(stage: StageReport) -> Iterator[str]:
    if stage.error:
        yield headline(stage.error, _LINE_CHARS)
    for line in (*stage.problems, *stage.remarks):
        yield headline(line, _LINE_CHARS)
    for suggestion in stage.suggestions:
        made = " ".join(word for word in (suggestion.outcome, suggestion.change, suggestion.proposal) if word)
        yield f"{made}: {headline(suggestion.reason, _LINE_CHARS)}"
        for step in suggestion.steps:
            yield f"  {step.tool} {compact(step.arguments)}"
