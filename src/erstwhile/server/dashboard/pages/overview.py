"""The overview: the memory at a glance, and the pulse by which an open page learns of changes."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

from starlette.responses import JSONResponse

from erstwhile.app.dream.acceptance import acceptance_by_job
from erstwhile.files.readers.chats.histories import histories
from erstwhile.model.replies import INLINE, ReplyRecord
from erstwhile.model.time.dates import date_of, start_of
from erstwhile.recall.hits import ShortHit, when
from erstwhile.recall.state.judges import judge_of
from erstwhile.recall.view import View
from erstwhile.server.dashboard.health import health
from erstwhile.server.dashboard.request import Shown, Visit, page
from erstwhile.store.ledger import Selection

_DAYS = 28
_WRITERS = 6
_LATEST = 8
_LEAST_PERCENT = 3.0  # so that one change still shows beside an import


@dataclass(frozen=True, slots=True)
class Bar:
    """The changes of one day, or of one writer."""

    label: str
    count: int
    percent: float  # of the longest
    latest: str = ""


@dataclass(frozen=True, slots=True)
class Weeks:
    """The changes of the last weeks, by day and by writer."""

    days: list[Bar]  # the visitor's, up to today
    writers: list[Bar]  # the busiest
    others: int


@dataclass(frozen=True, slots=True)
class _LatestHit(ReplyRecord):
    hit: ShortHit = field(metadata=INLINE)
    kind: str
    type: str


def last_weeks(view: View) -> Weeks:
    first = date_of(view.now) - timedelta(days=_DAYS - 1)
    by_day = {first + timedelta(days=number): 0 for number in range(_DAYS)}
    by_writer: Counter[str] = Counter()
    latest: dict[str, int] = {}
    for actor, count, at in view.tables.activity.quarter_hours(view.ledger.position_at(start_of(first) - 1)):
        day = date_of(at)
        if day in by_day:
            name = judge_of(view, actor)
            by_day[day] += count
            by_writer[name] += count
            latest[name] = max(at, latest.get(name, 0))
    busiest = by_writer.most_common(_WRITERS)
    most_in_a_day = max(by_day.values())
    days = [Bar(f"{day.day} {day:%b}", count, _percent(count, most_in_a_day)) for day, count in by_day.items()]
    writers = [Bar(name, count, _percent(count, busiest[0][1]), when(latest[name])) for name, count in busiest]
    return Weeks(days, writers, others=len(by_writer) - len(busiest))


def _percent(count: int, most: int) -> float:
    return max(round(100 * count / most, 1), _LEAST_PERCENT) if count else 0


@page("/", section="overview")
def overview(visit: Visit) -> Shown:
    with visit.session.space().view(code=visit.session.code()) as view:
        latest = view.ledger.selected(view.position, Selection(kinds=["claim", "note", "source"]), limit=_LATEST)
        view.preload(record.id for record in latest)
        values = {
            "is_new": not view.position,
            "counts": view.tables.activity.census() | {"passage": view.ledger.passage_count()},
            "weeks": last_weeks(view),
            "latest": [_LatestHit(ShortHit.of(view, record), record.kind, record.type).as_reply() for record in latest],
        }
        if not view.position and visit.is_owner and visit.visitor.is_local:
            values["transcripts"] = [history.folder for history in histories() if history.folder.is_dir()]
        if visit.is_owner:
            values |= {
                "waiting": sum(view.tables.proposals.count_waiting(view.now).values()),
                "jobs": [job for job in acceptance_by_job(view) if job.waiting or job.reviewed],
                "health": health(visit.session, view, is_local=visit.visitor.is_local),
            }
    return Shown("overview.html", "Overview", values)


@page("/pulse")
def pulse(visit: Visit) -> JSONResponse:
    """Answer what an open page asks every few seconds, to learn whether any process has changed the memory."""
    return JSONResponse(visit.pulse())
