"""Retrieval focus: recent calls, imports and dream runs, and what each one was given.

A trace in words: what was asked, and what the reply held, whichever tool gave it.

A trace's stages as bars on one time scale.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from starlette.responses import JSONResponse

from erstwhile.model.errors import NotFound
from erstwhile.model.replies import Reply, compact, headline
from erstwhile.model.time.dates import iso
from erstwhile.model.traces import Timing, Trace
from erstwhile.recall import traces
from erstwhile.recall.traces import parts_of
from erstwhile.recall.view import View
from erstwhile.server.dashboard.graph.drawing import around
from erstwhile.server.dashboard.request import Done, Shown, Visit, action, page

_THINNEST = 0.8  # per cent
_PURPOSES = {
    "check": "Checks the arguments",
    "commit": "Writes the change to disk",
    "compare": "Looks for older claims that the new ones may outdate",
    "compose": "Gathers the brief's sections",
    "describe": "Adds each hit's status, period and history",
    "embed": "Turns text into vectors",
    "filter": "Leaves out other worlds, times and kinds",
    "find": "Lists the files",
    "fit": "Cuts the reply to the agent's budget",
    "fold": "Puts old versions under the current one",
    "index": "Adds the words to the search index",
    "keywords": "Finds entries with the same words",
    "lock": "Waits for the turn to write",
    "plan": "Works out what would change",
    "rank": "Scores the candidates",
    "redact": "Takes out secrets",
    "rules": "Applies the vocabulary and the agent's mode",
    "understand": "Finds the terms, names and dates in the query",
    "vectors": "Finds entries of similar meaning",
    "weigh": "Keeps only strong matches",
}
_SINGULARS = {"entries": "entry", "matches": "match", "memories": "memory"}


@dataclass(frozen=True, slots=True)
class Bar:
    name: str
    purpose: str
    depth: int
    left: float  # per cent of the whole call
    width: float
    time: str
    counts: str
    is_group: bool
    failed: bool


def bars(trace: Trace) -> list[Bar]:
    """Stages that took turns, as an import's do for each file, are drawn whole, one after the other."""
    scale, found = 100 / max(trace.seconds, 1e-9), []
    free = {0: 0.0}  # for each depth, where its next bar may begin
    for timing, after in zip(trace.stages, (*trace.stages[1:], None), strict=False):
        start = max(timing.start, free[timing.depth])
        free |= {timing.depth: start + timing.seconds, timing.depth + 1: start}
        width = min(max(timing.seconds * scale, _THINNEST), 100)
        found.append(
            Bar(
                name=timing.name,
                purpose=_PURPOSES.get(timing.name, ""),
                depth=timing.depth,
                left=round(min(start * scale, 100 - width), 2),
                width=round(width, 2),
                time=duration(timing.seconds),
                counts=_counts(timing),
                is_group=after is not None and after.depth > timing.depth,
                failed=timing.failed,
            )
        )
    return found


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.1f} s"
    if seconds < 0.000_1:
        return "<0.1 ms"
    return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"


def _counts(timing: Timing) -> str:
    def unit(name: str, count: int) -> str:
        return (_SINGULARS.get(name, name.removesuffix("s")) if count == 1 else name).replace("_", " ")

    return ", ".join(f"{count:,} {unit(name, count)}" for name, count in timing.counts.items())


_SUBJECTS = ("query", "prompt", "id", "paths", "memories", "revisions", "verdicts", "project")
_WORDING = ("text", "summary", "title", "name", "reason")
_REMARKS = ("error", "weak", "warning", "note")
_NAMES = {
    "disputed_by": "disputed by",
    "history": "before",
    "newer": "newer look-alike",
    "similar": "may outdate",
    "subjects": "about",
}
_UNASKED = {
    "brief": "The project's brief",
    "dream": "An unattended run",
    "explore": "The shape of the graph",
    "hook session-start": "The brief at the start of a session",
    "ingest": "A source to keep",
    "reflect": "What may need tending",
    "report_use": "Which results helped",
    "search": "The newest records",
    "status": "Counts and settings",
    "timeline": "Events in order",
}
_ITEMS, _UNDER = 50, 5
_OMISSIONS = {
    "setting": "Only ids, counts and times were kept, because of `text = false` in `[traces]`.",
    "erasure": "Only ids, counts and times were kept, because something had just been erased.",
    "refusal": "The arguments of a failed call are not kept, in case they hold a secret.",
    "size": "The reply was too long to keep whole.",
    "spaces": "The call reached several spaces. Only this one's part of the reply is kept here.",
    "beyond": "Only this space's records are shown, since the rest could tell of other spaces or of the server.",
    "secret": "The call held a secret. It is redacted here, and the reply, which might repeat it, was not kept.",
}


@dataclass(frozen=True, slots=True)
class Summary:
    trace: Trace
    subject: str  # in the caller's words
    standing_in: str  # where there are none
    at: str
    time: str
    share: float  # per cent of the slowest call's time
    is_run: bool
    is_weak: bool


@dataclass(frozen=True, slots=True)
class Item:
    id: str  # empty unless it has a page
    text: str
    hit: Reply
    under: list[tuple[str, "Item"]]


@dataclass(slots=True)
class Given:
    omissions: list[str]
    remarks: list[str] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)
    sections: dict[str, list[Item]] = field(default_factory=dict)
    unlisted: int = 0
    raw: str = ""


def is_run(trace: Trace) -> bool:
    return trace.tool in ("import", "dream")


def confined(trace: Trace) -> Trace:
    """For the owner of this space alone. A refusal and `status` name the caller's spaces, and stages count in all."""
    if not (trace.failed or "spaces" in trace.omitted or trace.tool == "status" or is_run(trace)):
        return trace
    return replace(trace, arguments={}, reply="", reply_chars=0, stages=(), omitted=("beyond",))


def summary(trace: Trace, slowest: float = 0) -> Summary:
    subject = next((_gist(trace.arguments[name]) for name in _SUBJECTS if trace.arguments.get(name)), "")
    share = round(min(max(100 * trace.seconds / (slowest or 1), 2), 100), 1)
    is_weak = trace.tool == "search" and any("weak" in part for part in _parts(trace))
    at = iso(trace.at - trace.at % 1_000_000)
    return Summary(
        trace, headline(subject, 160), _standing_in(trace), at, duration(trace.seconds), share, is_run(trace), is_weak
    )


def _standing_in(trace: Trace) -> str:
    if error := next((part["error"] for part in _parts(trace) if "error" in part), ""):
        return headline(error.removeprefix("Nothing was changed."), 100)
    if "beyond" in trace.omitted:
        return "Its text is not shown"
    return "Its text was not kept" if not trace.reply else _UNASKED.get(trace.tool, "")


def valid_at(trace: Trace) -> str:
    return str(trace.arguments.get("valid_at", "")) if trace.tool in ("search", "explore") else ""


def as_seen(view: View, trace: Trace) -> View:
    """The memory as the call saw it, or left it."""
    change = view.ledger.change(position=trace.position)
    then = change.at if change else 0
    return view.at(trace.position, then if trace.arguments.get("known_at") else max(then, trace.at))


def with_ends(view: View, ids: list[str]) -> list[str]:
    """A claim that is an edge names both its ends, so the agent was given those too."""
    records = filter(None, map(view.find, ids))
    return [*ids, *(end for record in records for end in (record.subject, record.object) if end)]


def arguments(trace: Trace) -> dict[str, str]:
    return {name: _spelt(value) for name, value in trace.arguments.items()}


def given(view: View, trace: Trace) -> Given:
    """Where the reply lists no record, they are shown as the ledger had them."""
    parts = _parts(trace)
    made = Given([_OMISSIONS[why] for why in trace.omitted], raw=trace.reply)
    if len(parts) == 1 and trace.reply.startswith("{"):
        made.raw = json.dumps(parts[0], ensure_ascii=False, indent=2)
    for part in parts:
        _take(view, part, made)
    if not made.sections and (ids := [id for id in trace.ids if view.find(id)]):
        made.sections["records"] = [_item(view, {"id": id}) for id in ids[:_ITEMS]]
        made.unlisted = len(ids[_ITEMS:])
    return made


def _parts(trace: Trace) -> list[Reply]:
    return [] if "size" in trace.omitted else parts_of(trace.reply)


def _take(view: View, part: Reply, made: Given) -> None:
    made.remarks += (part[name] for name in _REMARKS if isinstance(part.get(name), str))
    if "id" in part and "text" in part:
        made.sections.setdefault("results", []).append(_item(view, part))
        return
    for name, value in part.items():
        if listed := _listed(value):
            made.sections[name.replace("_", " ")] = [_item(view, one) for one in listed[:_ITEMS]]
            made.unlisted += len(listed[_ITEMS:])
        elif name == "counts" and isinstance(value, dict):
            made.figures |= {kind.replace("_", " "): _spelt(count) for kind, count in value.items()}
        elif type(value) is int and name != "next_offset":
            made.figures[name.replace("_", " ")] = f"{value:,}"


def _listed(value: Any) -> list[Reply]:
    found = value if isinstance(value, list) else [value]
    return [one for one in found if isinstance(one, dict) and not one.keys().isdisjoint(("id", "text", "summary"))]


def _item(view: View, hit: Reply, *, is_top: bool = True) -> Item:
    id = hit["id"] if isinstance(hit.get("id"), str) else ""
    record, passage = view.find(id), view.passage(id)
    text = next((hit[name] for name in _WORDING if isinstance(hit.get(name), str) and hit[name]), "")
    text = text or (record.title or record.text if record else headline(passage.text, 200) if passage else id)
    known = {"kind": record.kind, "type": record.type} if record else {"kind": "passage"} if passage else {}
    return Item(id if record or passage else "", text, known | hit, [*_under(view, hit)] if is_top else [])


def _under(view: View, hit: Reply) -> Iterator[tuple[str, Item]]:
    for name, value in hit.items():
        for one in _listed(value)[:_UNDER] if name != "fields" else ():
            if (item := _item(view, one, is_top=False)).text:
                yield _NAMES.get(name, name.replace("_", " ")), item


def _gist(value: Any) -> str:
    if isinstance(value, list):
        return _gist(value[0]) + f" (and {len(value) - 1:,} more)" * (len(value) > 1) if value else ""
    if isinstance(value, dict):
        return str(next((value[name] for name in ("action", "verdict", *_WORDING) if value.get(name)), ""))
    return str(value)


def _spelt(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(one, str) for one in value):
        return ", ".join(value)
    if isinstance(value, list):
        return "\n\n".join(map(_spelt, value))
    if isinstance(value, dict):
        return "\n".join(f"{name}: {one if isinstance(one, str) else compact(one)}" for name, one in value.items())
    return value if isinstance(value, str) else compact(value)


_LIT = 40


@page("/calls", section="calls", for_owner=True)
def calls(visit: Visit) -> Shown:
    settings = visit.session.settings
    with visit.session.space().view() as view:
        found = [_for(visit, trace) for trace in traces.standing(view, settings.traces).newest()]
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
    """A read doesn't move the ledger, so the list has a pulse of its own."""
    with visit.session.space().view() as view:
        return JSONResponse(traces.standing(view, visit.session.settings.traces).ids())


@page("/calls/{id}", section="calls", for_owner=True)
def call(visit: Visit) -> Shown:
    with visit.session.space().view() as now:
        standing = traces.standing(now, visit.session.settings.traces)
        if not (trace := standing.find(visit.parts["id"])):
            raise NotFound("That call is no longer kept: it expired, made way for newer ones, or was cleared.")
        trace, ids = _for(visit, trace), standing.ids()
        place = ids.index(trace.id)
        then = as_seen(now, trace)
        then.preload(trace.ids)
        records = [id for id in trace.ids if then.find(id)]
        lit = records[:_LIT]
        values = {
            "trace": trace,
            "call": summary(trace),
            "given": given(then, trace),
            "arguments": arguments(trace),
            "bars": bars(trace),
            "records": records,
            "lit": lit,
            "drawing": lit and around(then, lit, lit=with_ends(then, lit), valid_at=valid_at(trace)),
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


def _for(visit: Visit, trace: Trace) -> Trace:
    return trace if visit.visitor.is_local else confined(trace)
