"""One run: the imports, then the jobs, then the report.

Runs one job after another, within the run's budgets.

A run, as Markdown for its owner.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from erstwhile.app.dream import (
    imports,
    jobs,  # noqa: F401 - jobs register themselves
    state,
)
from erstwhile.app.dream.jobs import JOBS, Context, Model, Part, Spent, Suggestion
from erstwhile.app.dream.llm.prompts import chosen_model
from erstwhile.app.dream.state import Stage
from erstwhile.app.dream.suggestions import Keeper, Manner, author
from erstwhile.app.session import Session
from erstwhile.files.importer.run import Targets
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.records import new_id
from erstwhile.model.replies import REFERENCE, Reply, compact, headline, without_empty
from erstwhile.model.secrets import scrub_value
from erstwhile.model.text.diff import exposed
from erstwhile.model.time.dates import iso
from erstwhile.model.tombstones import ERASE
from erstwhile.recall import traces
from erstwhile.recall.space import Space
from erstwhile.recall.traces import Call
from erstwhile.recall.view import View
from erstwhile.system import clock, disk
from erstwhile.system.settings import Settings
from erstwhile.writing.commit import one_line

_LINE_CHARS = 1_000


def save(settings: Settings, run: Reply) -> Path:
    stamp = re.sub(r"\D", "", run["started"]).ljust(20, "0")[:17]
    name = f"{stamp[:8]}-{stamp[8:]}-{run['kind']}-{new_id()[:4]}.md"
    path: Path = state.folder(settings) / "reports" / run["space"] / name
    state.write_private(path, "\n".join(_lines(run)) + "\n")
    for old in state.reports(settings, run["space"])[: -settings.dream.keep_reports]:
        old.unlink(missing_ok=True)
    return path


def summary(stage: Reply) -> str:
    """A stage's figures in a line."""
    counts = [f"{name.replace('_', ' ')}: {count:,}" for name, count in stage.get("counts", {}).items()]
    counts += (f"dropped, {cause}: {count:,}" for cause, count in stage.get("dropped", {}).items())
    counts += [f"{'stopped' if counts else 'skipped'}: {stage['stopped']}"] if "stopped" in stage else []
    return "; ".join(["failed"] * ("failed" in stage) + counts) or (
        "ready" if stage["name"] == "model" else "nothing new"
    )


def _lines(run: Reply) -> Iterator[str]:
    known_at = f", as of {run['known_at']}" if "known_at" in run else ""
    yield f"# Dream in {run['space']}, {run['started']}\n\nThe {run['kind']}{known_at} {run['outcome']}. {REFERENCE}"
    if "batch" in run:
        yield f"\n`erstwhile undo {run['batch']}` takes back what its jobs applied."
    for stage in run["stages"]:
        yield f"\n## {stage['name']} ({stage['seconds']} s)\n\n{summary(stage)}"
        if details := [*_details(stage)]:
            # As code, so that remembered text makes no link, image or markup.
            yield "\n" + "\n".join(f"    {exposed(line)}" for line in details)


def _details(stage: Reply) -> Iterator[str]:
    for said in (*filter(None, [stage.get("error")]), *stage.get("problems", ()), *stage.get("remarks", ())):
        yield headline(said, _LINE_CHARS)
    for one in stage.get("suggestions", ()):
        made = " ".join([one["outcome"], *(one[name] for name in ("change", "proposal") if name in one)])
        yield f"{made}: {headline(one.get('reason', ''), _LINE_CHARS)}"
        yield from (f"  {step['tool']} {compact(step['arguments'])}" for step in one["steps"])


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
            stage.suggestions.append(scrub_value(without_empty(reason=suggestion.reason) | kept)[0])


_HOPELESS = 3  # unusable answers without a usable one; fewer may be the fault of their questions
_EMBEDDER_WAITS = 300  # seconds; a download that hangs must not hold the lock for ever


@dataclass(frozen=True, slots=True)
class Request:
    jobs: Sequence[str] = ()
    dry_run: bool = False
    shadow: bool = False
    known_at: str = ""
    consent: Sequence[str] = ()

    @property
    def kind(self) -> str:
        return "dry run" if self.dry_run else "replay" if self.known_at else "shadow" if self.shadow else "run"

    def chosen(self, settings: Settings) -> list[str]:
        if unknown := [name for name in self.jobs if name not in JOBS]:
            raise Refused(f'There is no job "{headline(unknown[0])}". The jobs are {", ".join(JOBS)}.')
        return [name for name in JOBS if name in (self.jobs or settings.dream.jobs)]


def dream(settings: Settings, request: Request) -> Reply:
    run = _Run(settings, request)
    if request.dry_run:
        return run.rehearse()
    with _locked(settings):
        return run.in_earnest() if request.kind == "run" else run.rehearse()


@contextmanager
def _locked(settings: Settings) -> Iterator[None]:
    """The system lets go of it when the process dies, however that happens."""
    lock = FileLock(state.folder(settings) / "lock", blocking=False, mode=0o600)
    with disk.writing_in(state.folder(settings)):
        disk.make_folder(state.folder(settings))
        try:
            lock.acquire()
        except Timeout:
            raise Refused(f"Another dream is running in {settings.home}. Try again when it has ended.") from None
    try:
        yield
    finally:
        lock.release()


class _Run:
    def __init__(self, settings: Settings, request: Request) -> None:
        self._settings, self._request, self._jobs = settings, request, request.chosen(settings)
        self._name = next(iter(settings.grants))
        self._started, self._batch = clock.now(), new_id()
        self._stages: list[Stage] = []

    def in_earnest(self) -> Reply:
        outcome = "failed"
        self._note("unfinished")
        try:
            with closing(Session(self._settings, author("run"), project=None, background=False)) as session:
                space = session.space()
                with self._tracing(space):
                    self._keeper(space).settle_up()
                    self._gather()
                    with self._stage("embed") as stage:
                        _embed(session, stage)
                    self._work(space)
                reply = self._reported(space)
            outcome = reply["outcome"]
            return reply
        finally:
            self._note(outcome)

    def rehearse(self) -> Reply:
        with Targets(self._settings, dry_run=True) as targets:
            space = targets.space(self._name)
            with space.view(self._request.known_at):  # refuses a bad date once, and not in every job
                pass
            if self._request.dry_run and not self._request.known_at:
                self._gather()
            self._work(space)
            return self._reply() if self._request.dry_run else self._reported(space)

    @contextmanager
    def _tracing(self, space: Space) -> Iterator[None]:
        """The trace has the figures. What the jobs wrote is in the report."""
        call = Call(self._settings.traces, author("run"), "dream", {"jobs": self._jobs})
        with call.running():
            yield
            call.reply = {name: value for name, value in self._reply().items() if name in ("outcome", "batch")}
        if pending := call.pending().get(space.name):
            traces.keep(space, self._settings.traces, [pending])

    @contextmanager
    def _stage(self, name: str) -> Iterator[Stage]:
        self._stages.append(stage := Stage(name))
        with stage.running():
            yield stage

    def _gather(self) -> None:
        for name, gather in (("transcripts", imports.import_transcripts), ("drop", imports.import_dropped)):
            with self._stage(name) as stage:
                gather(self._settings, stage, dry_run=self._request.dry_run)

    def _keeper(self, space: Space) -> Keeper:
        return Keeper(space, state.folder(self._settings) / "owed" / f"{self._name}.json", self._batch)

    def _work(self, space: Space) -> None:
        chosen, rehearses = self._settings.dream, self._request.kind != "run"
        view = partial(space.view, self._request.known_at)
        worker = Worker(self._keeper(space), view, model := self._model(), chosen.max_proposals)
        for job in self._jobs:
            with self._stage(job) as stage:
                manner: Manner = "rehearse" if rehearses else "direct" if job in chosen.direct else "inbox"
                worker.work(job, stage, "replay" if self._request.known_at else manner)
        if model and model.unusable == model.calls >= _HOPELESS:
            with next(stage for stage in self._stages if stage.name == "model").running():
                raise Unavailable(
                    f"None of the model's {model.calls} answers could be used. Check it, or choose another."
                )

    def _model(self) -> Model | None:
        """One that can't be had fails the run, which still does all that needs none."""
        is_needed = any(part.needs_model for job in self._jobs for part in JOBS[job])
        if self._settings.dream.model and is_needed and not self._request.dry_run:
            with self._stage("model"):
                return chosen_model(self._settings, self._request.consent)
        return None

    def _head(self, outcome: str) -> Reply:
        return {"space": self._name, "kind": self._request.kind, "started": iso(self._started), "outcome": outcome}

    def _reply(self) -> Reply:
        changed = any("change" in one for stage in self._stages for one in stage.suggestions)
        return self._head("failed" if any(stage.error for stage in self._stages) else "succeeded") | without_empty(
            known_at=self._request.known_at,
            batch=changed and self._batch,
            stages=[stage.reply() for stage in self._stages],
            notice=REFERENCE,
        )

    def _reported(self, space: Space) -> Reply:
        """Under the space's write lock, so that an erasure comes either before it, and is seen, or after it."""
        reply = self._reply()
        with space.database.writing() as connection:
            erasures = space.latest(connection).ledger.changes(verb=ERASE)
            if any(change.at >= self._started for change in erasures):
                reply["stages"] = [stage.figures() for stage in self._stages]
            return reply | {"report": str(save(self._settings, reply))}

    def _note(self, outcome: str) -> None:
        figures = self._head(outcome) | {"stages": [stage.figures() for stage in self._stages]}
        state.write_private(state.last_run_file(self._settings, self._name), compact(figures))


def _embed(session: Session, stage: Stage) -> None:
    """The checks for look-alikes go by the vectors."""
    with session.space().view() as view:
        if not view.index.backlog(1):
            return
    meaning = session.embeddings
    if embedder := meaning.model.get(wait=_EMBEDDER_WAITS):
        meaning.embed_all(session.space(), lambda more: stage.counts.update(embedded=more))
    if not embedder or meaning.model.trouble:
        stage.problems.append(meaning.warning())
