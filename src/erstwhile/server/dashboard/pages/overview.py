"""The memory at a glance.

What an open page asks every few seconds, to learn whether any process has changed the memory.

Those of the doctor's questions that can be answered at once: no model is loaded, and no file is read through.

The changes of the last weeks, by day and by writer.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from starlette.responses import JSONResponse

from erstwhile.app.dream.suggestions import acceptance
from erstwhile.app.session import Session
from erstwhile.clients.doctor.home import check_dream, check_vault
from erstwhile.clients.doctor.results import Result, failure, ok, warning
from erstwhile.clients.doctor.storage import OVERDUE, dated_backups
from erstwhile.files.vault import ownership
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.time.dates import DAY, SECOND
from erstwhile.recall.hits import short_hit, when
from erstwhile.recall.index import embedding
from erstwhile.recall.state.judges import judge_of
from erstwhile.recall.view import View
from erstwhile.server.dashboard.formatting import calendar
from erstwhile.server.dashboard.request import Shown, Visit, page
from erstwhile.store.ledger import Selection
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.settings import Settings

_DOCTOR = "Run `erstwhile doctor`, which names the mend."
_OF_THE_MACHINE = ("model", "vault")


def health(session: Session, view: View, *, is_local: bool) -> list[Result]:
    """One who signed in is told of the space alone, and nothing of the machine's files."""
    settings, model = session.settings, session.embeddings.model
    checks: dict[str, Callable[[], Result]] = {
        "model": lambda: _model(model),
        "vectors": lambda: _vectors(model, view),
        "backup": lambda: _backup(settings, view),
        "vault": lambda: _vault(settings, view),
        "dream": lambda: check_dream(settings, view.space),
    }
    return [_tried(name, check, is_local) for name, check in checks.items() if is_local or name not in _OF_THE_MACHINE]


def _tried(name: str, check: Callable[[], Result], names_cause: bool) -> Result:
    try:
        return check()
    except (ErstwhileError, OSError) as error:
        return failure(name, "It could not be checked." + f" {error}" * names_cause, _DOCTOR)


def _model(model: EmbedderLoader) -> Result:
    if model.is_missing():
        summary = f"{model.name} is not downloaded, so search goes by keywords alone."
        return warning("model", summary, "Run `erstwhile setup` while online.")
    if model.state.startswith("unavailable"):
        return failure("model", f"{model.name} is {model.state.removesuffix('.')}.", _DOCTOR)
    return ok("model", f"{model.name} is {'ready' if model.state == 'ready' else 'called on when a search needs it'}.")


def _vectors(model: EmbedderLoader, view: View) -> Result:
    mend = f"Run `erstwhile reindex --space {view.space}`."
    if model.fingerprint and not embedding.matches(view.index, model.fingerprint):
        return failure("vectors", "They are from another model, so search goes by keywords alone.", mend)
    if backlog := view.index.backlog():
        return warning("vectors", f"Texts that only keywords can find so far: {backlog:,}.", mend)
    return ok("vectors", "No text is waiting to be embedded.")


def _backup(settings: Settings, view: View) -> Result:
    """An old backup is fine while nothing has changed since."""
    last = max((at for at, _ in dated_backups(settings, view.space)), default=None)
    summary = f"The last was made on {last:%Y-%m-%d}." if last else "There is none yet."
    made = int(last.timestamp() * SECOND) if last else 0
    lacking = view.ledger.change(position=view.ledger.position_at(made) + 1)
    if lacking and timedelta(microseconds=view.now - (made or lacking.at)) > OVERDUE:
        return warning("backup", summary, f"Run `erstwhile backup --space {view.space}`.")
    return ok("backup", summary)


def _vault(settings: Settings, view: View) -> Result:
    has_one = view.tables.vault_files.state(ownership.ROOT_STATE) or ownership.may_serve(settings, view.space)
    return check_vault(settings, view.space) if has_one else ok("vault", "This space has none.")


_DAYS = 28
_WRITERS = 6
_LEAST = 3.0  # so that one change still shows beside an import


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    count: int
    percent: float  # of the longest
    latest: str = ""


@dataclass(frozen=True, slots=True)
class Weeks:
    days: list[Bar]  # in UTC, up to today
    writers: list[Bar]  # the busiest
    others: int


def last_weeks(view: View) -> Weeks:
    first = view.now // DAY - _DAYS + 1
    by_day = dict.fromkeys(range(first, first + _DAYS), 0)
    by_writer: Counter[str] = Counter()
    latest: dict[str, int] = {}
    for number, actor, count, at in view.tables.activity.daily_changes(view.ledger.position_at(first * DAY - 1)):
        if number in by_day:
            name = judge_of(view, actor)
            by_day[number] += count
            by_writer[name] += count
            latest[name] = max(at, latest.get(name, 0))
    busiest = by_writer.most_common(_WRITERS)
    return Weeks(
        [Bar(_named(number), count, _percent(count, max(by_day.values()))) for number, count in by_day.items()],
        [Bar(name, count, _percent(count, busiest[0][1]), when(latest[name])) for name, count in busiest],
        len(by_writer) - len(busiest),
    )


def _percent(count: int, most: int) -> float:
    return max(round(100 * count / most, 1), _LEAST) if count else 0


def _named(number: int) -> str:
    one = calendar(number * DAY)
    return f"{one.day} {one:%b}"


_LATEST = 8


@page("/", section="overview")
def overview(visit: Visit) -> Shown:
    with visit.session.space().view() as view:
        latest = view.ledger.selected(view.position, Selection(kinds=["claim", "note", "source"]), limit=_LATEST)
        view.preload(record.id for record in latest)
        values = {
            "is_new": not view.position,
            "counts": view.tables.activity.census() | {"passage": view.ledger.passage_count()},
            "weeks": last_weeks(view),
            "latest": [short_hit(view, record) | {"kind": record.kind, "type": record.type} for record in latest],
        }
        if visit.is_owner:
            values |= {
                "waiting": sum(view.tables.proposals.count_waiting(view.now).values()),
                "jobs": [job for job in acceptance(view) if job["waiting"] or job["reviewed"]],
                "health": health(visit.session, view, is_local=visit.visitor.is_local),
            }
    return Shown("overview.html", "Overview", values)


@page("/pulse")
def pulse(visit: Visit) -> JSONResponse:
    return JSONResponse(visit.pulse())
