"""The retrieval pages: recent calls, imports and dream runs, and what each one was given."""

from starlette.responses import JSONResponse

from erstwhile.model.errors import NotFound
from erstwhile.model.traces import Trace
from erstwhile.recall import traces
from erstwhile.recall.view import View
from erstwhile.server.dashboard.graph.drawing import around
from erstwhile.server.dashboard.request import Done, Shown, Visit, action, page
from erstwhile.server.dashboard.trace_bars import bars
from erstwhile.server.dashboard.trace_words import arguments, confined, given, is_run, summary

_MAX_LIT = 40


@page("/calls", section="calls", for_owner=True)
def calls(visit: Visit) -> Shown:
    settings = visit.session.settings
    with visit.session.space().view() as view:
        found = [_for_visitor(visit, trace) for trace in traces.kept_traces(view, settings.traces).newest()]
    slowest = max((trace.seconds for trace in found if not is_run(trace)), default=0)
    return Shown(
        "calls.html",
        "Retrieval",
        {
            "calls": [summary(trace, slowest) for trace in found],
            "settings": settings.traces,
            "config": str(settings.home / "config.toml"),
        },
    )


@page("/calls/ids", for_owner=True)
def call_ids(visit: Visit) -> JSONResponse:
    """List the ids of the calls. A read doesn't move the ledger, so the list has a pulse of its own."""
    with visit.session.space().view() as view:
        return JSONResponse(traces.kept_traces(view, visit.session.settings.traces).ids())


@page("/calls/{id}", section="calls", for_owner=True)
def call(visit: Visit) -> Shown:
    with visit.session.space().view() as now:
        kept = traces.kept_traces(now, visit.session.settings.traces)
        trace = kept.find(visit.parts["id"])
        if not trace:
            raise NotFound("That call is no longer kept: it expired, made way for newer ones, or was cleared.")
        trace = _for_visitor(visit, trace)
        ids = kept.ids()
        place = ids.index(trace.id)
        then = _as_seen(now, trace)
        then.preload(trace.ids)
        records = [id for id in trace.ids if then.find(id)]
        lit = records[:_MAX_LIT]
        values = {
            "trace": trace,
            "call": summary(trace),
            "given": given(then, trace),
            "arguments": arguments(trace),
            "bars": bars(trace),
            "records": records,
            "lit": lit,
            "drawing": around(then, lit, lit=_with_ends(then, lit), valid_at=_valid_at(trace)) if lit else None,
            "change": now.ledger.change(position=trace.position),
            "changed_since": now.position - then.position,
            "newer": ids[place - 1] if place else "",
            "older": next(iter(ids[place + 1 :]), ""),
        }
    return Shown("call.html", "A call", values)


@action("/calls/clear")
def clear(visit: Visit) -> Done:
    traces.clear(visit.session.space())
    return Done("Cleared. The memory itself is unchanged.", go=visit.url("/calls"))


def _for_visitor(visit: Visit, trace: Trace) -> Trace:
    return trace if visit.visitor.is_local else confined(trace)


def _valid_at(trace: Trace) -> str:
    return str(trace.arguments.get("valid_at", "")) if trace.tool in ("search", "explore") else ""


def _as_seen(view: View, trace: Trace) -> View:
    """Return the memory as the call saw it, or left it."""
    change = view.ledger.change(position=trace.position)
    then = change.at if change else 0
    return view.at(trace.position, then if trace.arguments.get("known_at") else max(then, trace.at))


def _with_ends(view: View, ids: list[str]) -> list[str]:
    """Return the ids, and both ends of each claim that is an edge, since the agent was given those too."""
    records = filter(None, map(view.find, ids))
    return [*ids, *(end for record in records for end in (record.subject, record.object) if end)]
