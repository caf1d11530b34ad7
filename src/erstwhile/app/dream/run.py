"""One dream run: the imports, then the jobs, then the report."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from filelock import FileLock, Timeout

from erstwhile.app.dream import imports, state
from erstwhile.app.dream.jobs import JOBS, Model, author
from erstwhile.app.dream.llm.model import chosen_model
from erstwhile.app.dream.report import RunReport, save
from erstwhile.app.dream.stage import Stage
from erstwhile.app.dream.suggestions import Keeper, Manner
from erstwhile.app.dream.worker import Worker
from erstwhile.app.session import Session
from erstwhile.files.importer.run import Targets
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.records import new_id
from erstwhile.model.replies import REFERENCE, Reply, compact, headline, without_empty
from erstwhile.model.time.dates import iso
from erstwhile.model.tombstones import ERASE
from erstwhile.recall import traces
from erstwhile.recall.space import Space
from erstwhile.recall.traces import Call
from erstwhile.system import clock, disk
from erstwhile.system.settings import Settings

_HOPELESS_ANSWERS = 3  # unusable answers without a usable one; fewer may be the fault of their questions
_EMBEDDER_SECONDS = 300  # a download that hangs must not hold the lock for ever
_JUDGING_SECONDS = 600  # what is left waits for the next run


@dataclass(frozen=True, slots=True)
class Request:
    """What the owner asks of a run."""

    jobs: Sequence[str] = ()
    dry_run: bool = False
    shadow: bool = False
    known_at: str = ""
    consent: Sequence[str] = ()

    @property
    def kind(self) -> str:
        if self.dry_run:
            return "dry run"
        if self.known_at:
            return "replay"
        return "shadow" if self.shadow else "run"

    def chosen(self, settings: Settings) -> list[str]:
        """Return the jobs to run, in their order, and refuse an unknown one."""
        unknown = [name for name in self.jobs if name not in JOBS]
        if unknown:
            raise Refused(f'There is no job "{headline(unknown[0])}". The jobs are {", ".join(JOBS)}.')
        return [name for name in JOBS if name in (self.jobs or settings.dream.jobs)]


def dream(settings: Settings, request: Request) -> Reply:
    """Do one run, and return its report as JSON."""
    run = _Run(settings, request)
    if request.dry_run:
        return run.rehearse().as_reply()
    with _locked(settings):
        report = run.in_earnest() if request.kind == "run" else run.rehearse()
    return report.as_reply()


@contextmanager
def _locked(settings: Settings) -> Iterator[None]:
    """Hold the home's dream lock. The system lets go of it when the process dies, however that happens."""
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
        self._settings = settings
        self._request = request
        self._jobs = request.chosen(settings)
        self._name = next(iter(settings.grants))
        self._started = clock.now()
        self._batch = new_id()
        self._stages: list[Stage] = []

    def in_earnest(self) -> RunReport:
        """Import, embed and run the jobs, and note the outcome however the run ends."""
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
                        session.embeddings.judge_now(session.space(), _JUDGING_SECONDS)
                    self._work(space)
                report = self._save_report(space)
            outcome = report.outcome
            return report
        finally:
            self._note(outcome)

    def rehearse(self) -> RunReport:
        """Run the jobs without writing to the memory."""
        with Targets(self._settings, dry_run=True) as targets:
            space = targets.space(self._name)
            with space.view(self._request.known_at):  # refuses a bad date once, and not in every job
                pass
            if self._request.dry_run and not self._request.known_at:
                self._gather()
            self._work(space)
            return self._report() if self._request.dry_run else self._save_report(space)

    @contextmanager
    def _tracing(self, space: Space) -> Iterator[None]:
        """Leave a trace of the run with its figures. What the jobs wrote is in the report."""
        call = Call(self._settings.traces, author("run"), "dream", {"jobs": self._jobs})
        with call.running():
            yield
            report = self._report()
            call.reply = without_empty(outcome=report.outcome, batch=report.batch)
        pending = call.pending().get(space.name)
        if pending:
            traces.keep(space, self._settings.traces, [pending])

    @contextmanager
    def _stage(self, name: str) -> Iterator[Stage]:
        stage = Stage(name)
        self._stages.append(stage)
        with stage.running():
            yield stage

    def _gather(self) -> None:
        for name, gather in (("transcripts", imports.import_transcripts), ("drop", imports.import_dropped)):
            with self._stage(name) as stage:
                gather(self._settings, stage, dry_run=self._request.dry_run)

    def _keeper(self, space: Space) -> Keeper:
        return Keeper(space, state.folder(self._settings) / "owed" / f"{self._name}.json", self._batch)

    def _work(self, space: Space) -> None:
        view = partial(space.view, self._request.known_at)
        model = self._model()
        worker = Worker(self._keeper(space), view, model, self._settings.dream.max_proposals)
        for job in self._jobs:
            with self._stage(job) as stage:
                worker.work(job, stage, self._manner(job))
        if model and model.calls >= _HOPELESS_ANSWERS and model.unusable == model.calls:
            model_stage = next(stage for stage in self._stages if stage.name == "model")
            with model_stage.running():
                raise Unavailable(
                    f"None of the model's {model.calls} answers could be used. Check it, or choose another."
                )

    def _manner(self, job: str) -> Manner:
        if self._request.known_at:
            return "replay"
        if self._request.kind != "run":
            return "rehearse"
        return "direct" if job in self._settings.dream.direct else "inbox"

    def _model(self) -> Model | None:
        """Open the model, if a job needs it. Failing to fails the run, which still does all that needs none."""
        is_needed = any(part.needs_model for job in self._jobs for part in JOBS[job])
        if self._settings.dream.model and is_needed and not self._request.dry_run:
            with self._stage("model"):
                return chosen_model(self._settings, self._request.consent)
        return None

    def _figures(self, outcome: str) -> RunReport:
        """Return the report without anything that could hold remembered text."""
        return RunReport(
            space=self._name,
            kind=self._request.kind,
            started=iso(self._started),
            outcome=outcome,
            stages=tuple(stage.figures() for stage in self._stages),
        )

    def _report(self) -> RunReport:
        has_failed = any(stage.error for stage in self._stages)
        has_changed = any(suggestion.change for stage in self._stages for suggestion in stage.suggestions)
        return replace(
            self._figures("failed" if has_failed else "succeeded"),
            known_at=self._request.known_at,
            batch=self._batch if has_changed else "",
            stages=tuple(stage.report() for stage in self._stages),
            notice=REFERENCE,
        )

    def _save_report(self, space: Space) -> RunReport:
        """Save the report, with only its figures if something was erased during the run.

        This holds the space's write lock, so that an erasure comes either before it, and is seen, or after it.
        """
        report = self._report()
        with space.database.writing() as connection:
            erasures = space.latest(connection).ledger.changes(verb=ERASE)
            if any(change.at >= self._started for change in erasures):
                report = replace(report, stages=tuple(stage.figures() for stage in self._stages))
            return replace(report, report=str(save(self._settings, report)))

    def _note(self, outcome: str) -> None:
        """Store how the run stands, for `doctor` and the hooks."""
        figures = self._figures(outcome).as_reply()
        state.write_private(state.last_run_file(self._settings, self._name), compact(figures))


def _embed(session: Session, stage: Stage) -> None:
    """Embed what has no vector yet, since the checks for similar claims go by the vectors."""
    with session.space().view() as view:
        if not view.index.backlog(1):
            return
    embeddings = session.embeddings
    embedder = embeddings.model.get(wait=_EMBEDDER_SECONDS)
    if embedder:
        embeddings.embed_all(session.space(), lambda count: stage.counts.update(embedded=count))
    if not embedder or embeddings.model.trouble:
        stage.problems.append(embeddings.warning())
