"""A stored trace in words: what was asked, and what the reply held, whichever tool gave it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from erstwhile.model.replies import Reply, compact, headline
from erstwhile.model.traces import Trace
from erstwhile.recall.hits import when
from erstwhile.recall.view import View
from erstwhile.server.dashboard.trace_bars import duration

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
_MAX_ITEMS = 50
_MAX_UNDER = 5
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
    """A call as the list of calls shows it."""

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
    """Something that a reply listed, with what stood under it."""

    id: str  # empty unless it has a page
    text: str
    hit: Reply
    under: list[tuple[str, "Item"]]


@dataclass(slots=True)
class Given:
    """What a call's reply held."""

    omissions: list[str]
    remarks: list[str] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)
    sections: dict[str, list[Item]] = field(default_factory=dict)
    unlisted: int = 0
    raw: str = ""


def is_run(trace: Trace) -> bool:
    """Tell whether a trace is of an import or a dream, and not of an agent's call."""
    return trace.tool in ("import", "dream")


def confined(trace: Trace) -> Trace:
    """Return a trace as the owner of this space alone may see it.

    A refusal and `status` name the caller's spaces, and stages count in all of them.
    """
    if not (trace.failed or "spaces" in trace.omitted or trace.tool == "status" or is_run(trace)):
        return trace
    return replace(trace, arguments={}, reply="", reply_chars=0, stages=(), omitted=("beyond",))


def summary(trace: Trace, slowest: float = 0) -> Summary:
    """Return a call's line in the list, in which the slowest call took `slowest` seconds."""
    subject = next((_gist(trace.arguments[name]) for name in _SUBJECTS if trace.arguments.get(name)), "")
    share = round(min(max(100 * trace.seconds / (slowest or 1), 2), 100), 1)
    is_weak = trace.tool == "search" and any("weak" in part for part in _parts(trace))
    return Summary(
        trace=trace,
        subject=headline(subject, 160),
        standing_in=_standing_in(trace),
        at=when(trace.at),
        time=duration(trace.seconds),
        share=share,
        is_run=is_run(trace),
        is_weak=is_weak,
    )


def _standing_in(trace: Trace) -> str:
    """Return the words to show for a call that has none of its own."""
    error = next((part["error"] for part in _parts(trace) if "error" in part), "")
    if error:
        return headline(error.removeprefix("Nothing was changed."), 100)
    if "beyond" in trace.omitted:
        return "Its text is not shown"
    return "Its text was not kept" if not trace.reply else _UNASKED.get(trace.tool, "")


def arguments(trace: Trace) -> dict[str, str]:
    """Return each of a call's arguments as text."""
    return {name: _spelt(value) for name, value in trace.arguments.items()}


def given(view: View, trace: Trace) -> Given:
    """Return what a call was given. Where its reply lists no record, they are shown as the ledger had them."""
    parts = _parts(trace)
    shown = Given([_OMISSIONS[why] for why in trace.omitted], raw=trace.reply)
    if len(parts) == 1 and trace.reply.startswith("{"):
        shown.raw = json.dumps(parts[0], ensure_ascii=False, indent=2)
    for part in parts:
        _take(view, part, shown)
    if shown.sections:
        return shown
    ids = [id for id in trace.ids if view.find(id)]
    if ids:
        shown.sections["records"] = [_item(view, {"id": id}) for id in ids[:_MAX_ITEMS]]
        shown.unlisted = len(ids[_MAX_ITEMS:])
    return shown


def _parts(trace: Trace) -> list[Reply]:
    if "size" in trace.omitted:
        return []
    # A tool's reply is one line of JSON, and a hook's has several among other lines.
    return [json.loads(line) for line in trace.reply.split("\n") if line.startswith("{")]


def _take(view: View, part: Reply, shown: Given) -> None:
    """Sort the members of one part of a reply into remarks, figures and sections."""
    shown.remarks += (part[name] for name in _REMARKS if isinstance(part.get(name), str))
    if "id" in part and "text" in part:
        shown.sections.setdefault("results", []).append(_item(view, part))
        return
    for name, value in part.items():
        listed = _listed(value)
        if listed:
            shown.sections[name.replace("_", " ")] = [_item(view, hit) for hit in listed[:_MAX_ITEMS]]
            shown.unlisted += len(listed[_MAX_ITEMS:])
        elif name == "counts" and isinstance(value, dict):
            shown.figures |= {kind.replace("_", " "): _spelt(count) for kind, count in value.items()}
        elif type(value) is int and name != "next_offset":
            shown.figures[name.replace("_", " ")] = f"{value:,}"


def _listed(value: Any) -> list[Reply]:
    """Return the hits, or the like of them, that a member of a reply is or lists."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict) and item.keys() & {"id", "text", "summary"}]


def _item(view: View, hit: Reply, *, is_top: bool = True) -> Item:
    """Return a stored hit as an item. The ledger supplies the kind and the text if the hit lacks them."""
    id = hit["id"] if isinstance(hit.get("id"), str) else ""
    text = next((hit[name] for name in _WORDING if isinstance(hit.get(name), str) and hit[name]), "")
    under = list(_under(view, hit)) if is_top else []
    record = view.find(id)
    if record:
        return Item(id, text or record.title or record.text, {"kind": record.kind, "type": record.type} | hit, under)
    passage = view.passage(id)
    if passage:
        return Item(id, text or headline(passage.text, 200), {"kind": "passage"} | hit, under)
    return Item("", text or id, hit, under)


def _under(view: View, hit: Reply) -> Iterator[tuple[str, Item]]:
    """Yield each item that stands under a hit, with the words for how it relates to it."""
    for name, value in hit.items():
        if name == "fields":
            continue
        for inner in _listed(value)[:_MAX_UNDER]:
            item = _item(view, inner, is_top=False)
            if item.text:
                yield _NAMES.get(name, name.replace("_", " ")), item


def _gist(value: Any) -> str:
    """Return a few words for an argument. A list goes by its first item."""
    if isinstance(value, list):
        if not value:
            return ""
        more = f" (and {len(value) - 1:,} more)" if len(value) > 1 else ""
        return _gist(value[0]) + more
    if isinstance(value, dict):
        return str(next((value[name] for name in ("action", "verdict", *_WORDING) if value.get(name)), ""))
    return str(value)


def _spelt(value: Any) -> str:
    """Return an argument in full, as text."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    if isinstance(value, list):
        return "\n\n".join(map(_spelt, value))
    if isinstance(value, dict):
        return "\n".join(f"{name}: {item if isinstance(item, str) else compact(item)}" for name, item in value.items())
    return value if isinstance(value, str) else compact(value)
