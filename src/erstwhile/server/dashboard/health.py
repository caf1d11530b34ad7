"""Those of the doctor's checks that can be answered at once: no model is loaded, and no file is read through."""

from collections.abc import Callable
from datetime import timedelta

from erstwhile.app.session import Session
from erstwhile.clients.doctor.home import KEYWORDS_ONLY, PAIR_JUDGE_MISSING, PAIR_JUDGE_OFF, check_dream, check_vault
from erstwhile.clients.doctor.results import Result, failure, ok, warning
from erstwhile.clients.doctor.storage import OVERDUE, dated_backups
from erstwhile.files.vault import ownership
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.time.dates import day, microseconds
from erstwhile.recall.index import embedding
from erstwhile.recall.view import View
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.pair_judge.loader import PairJudgeLoader
from erstwhile.system.settings import Settings

_DOCTOR = "Run `erstwhile doctor`, which names the mend."
_MACHINE_CHECKS = ("model", "pairs", "vault")


def health(session: Session, view: View, *, is_local: bool) -> list[Result]:
    """Run the checks. Someone who signed in is told of the space alone, and nothing of the machine's files."""
    settings = session.settings
    model = session.embeddings.model
    checks: dict[str, Callable[[], Result]] = {
        "model": lambda: _model(model),
        "pairs": lambda: _pair_judge(session.embeddings.judging.model),
        "vectors": lambda: _vectors(model, view),
        "backup": lambda: _backup(settings, view),
        "vault": lambda: _vault(settings, view),
        "dream": lambda: check_dream(settings, view.space),
    }
    return [_tried(name, check, is_local) for name, check in checks.items() if is_local or name not in _MACHINE_CHECKS]


def _tried(name: str, check: Callable[[], Result], names_cause: bool) -> Result:
    try:
        return check()
    except (ErstwhileError, OSError) as error:
        cause = f" {error}" if names_cause else ""
        return failure(name, f"It could not be checked.{cause}", _DOCTOR)


def _model(model: EmbedderLoader) -> Result:
    if model.lacks_runtime:
        return KEYWORDS_ONLY
    if model.is_missing():
        summary = f"{model.name} is not downloaded, so search goes by keywords alone."
        return warning("model", summary, "Run `erstwhile setup` while online.")
    if model.state.startswith("unavailable"):
        return failure("model", f"{model.name} is {model.state.removesuffix('.')}.", _DOCTOR)
    return ok("model", f"{model.name} is {'ready' if model.state == 'ready' else 'called on when a search needs it'}.")


def _pair_judge(judge: PairJudgeLoader) -> Result:
    if not judge.is_on:
        return PAIR_JUDGE_OFF
    if judge.is_missing():
        return PAIR_JUDGE_MISSING
    if judge.state.startswith("unavailable"):
        return failure("pairs", f"The pair judge is {judge.state.removesuffix('.')}.", _DOCTOR)
    return ok("pairs", "The pair judge is called on when two claims are close.")


def _vectors(model: EmbedderLoader, view: View) -> Result:
    command = f"`erstwhile reindex --space {view.space}`"
    if model.fingerprint and not embedding.matches(view.index, model.fingerprint):
        return failure("vectors", "They are from another model, so search goes by keywords alone.", f"Run {command}.")
    backlog = view.index.backlog()
    if backlog:
        summary = f"Texts that only keywords can find so far: {backlog:,}."
        return warning("vectors", summary, f"They are embedded in the background. If this stays, run {command}.")
    return ok("vectors", "No text is waiting to be embedded.")


def _backup(settings: Settings, view: View) -> Result:
    """Check the latest backup. An old one is fine while nothing has changed since."""
    last = max((at for at, _ in dated_backups(settings, view.space)), default=None)
    made = microseconds(last) if last else 0
    summary = f"The last was made on {day(made)}." if last else "There is none yet."
    lacking = view.ledger.change(position=view.ledger.position_at(made) + 1)
    if lacking and timedelta(microseconds=view.now - (made or lacking.at)) > OVERDUE:
        return warning("backup", summary, f"Run `erstwhile backup --space {view.space}`.")
    return ok("backup", summary)


def _vault(settings: Settings, view: View) -> Result:
    has_vault = view.tables.vault_files.state(ownership.ROOT_STATE) or ownership.may_serve(settings, view.space)
    return check_vault(settings, view.space) if has_vault else ok("vault", "This space has none.")
