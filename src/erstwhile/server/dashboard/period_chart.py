"""The chart on a record's page of when it held, beside the claims before and after it."""

from dataclasses import dataclass

from erstwhile.model.records import Record
from erstwhile.model.time.dates import Moment
from erstwhile.model.time.periods import Span
from erstwhile.recall.hits import ShortHit
from erstwhile.recall.state import history
from erstwhile.recall.state.judges import judge_of
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.view import View
from erstwhile.server.dashboard.period_bars import Bar, axis_for, bar, in_words

_MAX_BARS = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class PeriodRow:
    """One bar of the chart, with its caption."""

    bar: Bar
    by: str
    words: str
    tense: str
    other: ShortHit | None  # the claim that it is of, unless that is the page's own
    source: str  # the title of the source that it cites
    successor: ShortHit | None
    is_computed: bool  # nobody said that it ended: the next value did that


@dataclass(frozen=True, slots=True, kw_only=True)
class PeriodChart:
    """The bars, and the marks on their axis."""

    rows: list[PeriodRow]
    left_out: int
    ticks: list[tuple[float, str]]
    today: float
    asked: float | None  # the place of the "True on" slider


def period_chart(view: View, record: Record, claims: list[Record], moment: Moment | None) -> PeriodChart | None:
    """Return a bar for each assertion of a record, then one for each claim before or after it.

    An entity has the bars of the dated ones among its `claims`. Return None if there is nothing to chart.
    """
    if record.status == "merged" or record.kind == "source":
        return None
    if record.kind == "entity":
        own = []
        others = [span for span in _leads(view, claims) if _is_placed(span)]
    else:
        own = list(periods_of(view, record.id).spans)
        others = _leads(view, history.related_values(view, record.id))
    if not (others or any(record.kind == "claim" or _is_placed(span) for span in own)):
        return None
    spans = [*own[-_MAX_BARS:], *others[-_MAX_BARS:]]
    axis = axis_for(spans, view.now, moment.earliest) if moment else axis_for(spans, view.now)
    return PeriodChart(
        rows=[_row(view, span, record, bar(span, axis, view.now)) for span in spans],
        left_out=len(own) + len(others) - len(spans),
        ticks=axis.ticks(),
        today=axis.place(view.now),
        asked=axis.place(moment.earliest) if moment else None,
    )


def _leads(view: View, records: list[Record]) -> list[Span]:
    """Return the span that stands for each record, the earliest first."""
    leads = [periods_of(view, record.id).lead() for record in records]
    return sorted((lead for lead in leads if lead), key=lambda span: span.begins)


def _is_placed(span: Span) -> bool:
    return bool(span.assertion.valid_from or span.end.text)


def _row(view: View, span: Span, record: Record, span_bar: Bar) -> PeriodRow:
    passage = view.passage(span.assertion.passage) if span.assertion.passage else None
    successor = view.find(span.successor) if span.successor else None
    return PeriodRow(
        bar=span_bar,
        by=judge_of(view, span.assertion.speaker),
        words=in_words(span),
        tense=span.tense(view.now),
        other=None if span.claim == record.id else ShortHit.of(view, view.record(span.claim)),
        source=view.record(passage.record).title if passage else "",
        successor=ShortHit.of(view, successor) if successor else None,
        is_computed=bool(span.cause) and not span.ended,
    )
