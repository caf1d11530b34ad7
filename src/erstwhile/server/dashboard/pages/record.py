"""One record or passage: what it says, when that held, who said so, and what became of it.

What a record's page shows beyond `fetch`: its periods, revisions, cited passages and neighbours.

Lays spans out as bars on one axis. Every place is a percentage of its width.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice, pairwise
from typing import Any, Literal, NamedTuple

from starlette.responses import Response

from erstwhile.model.errors import NotFound
from erstwhile.model.records import Assertion, Passage, Record, parse_citation
from erstwhile.model.replies import Reply, compact, without_empty
from erstwhile.model.requests.reads import Fetch
from erstwhile.model.time.dates import DAY, Moment, day, parse_moment
from erstwhile.model.time.periods import ALWAYS, NEVER, UNKNOWN, Span, dated
from erstwhile.recall.explore import frame
from erstwhile.recall.explore.graph import Graph, in_turns
from erstwhile.recall.fetch import fetch
from erstwhile.recall.hits import locator, short_hit, when
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.judges import judge_of
from erstwhile.recall.state.status import standing
from erstwhile.recall.view import View
from erstwhile.server.dashboard.formatting import Run, quoted
from erstwhile.server.dashboard.request import Shown, Visit, page
from erstwhile.server.dashboard.templating import html
from erstwhile.store.vault import VAULT_ORIGIN

Look = Literal["held", "imprecise", "unplaced", "open"]
Tip = Literal["open", "unknown", "label", "followed"]

_MARGIN = 0.12  # of the dates' own extent, on each side: room for the ends that have no date
_SHORTEST_AXIS = 8 * DAY
_STUB = 7.0  # the length of a stretch that no date bounds
_THINNEST = 0.6
_MOST_TICKS, _MOST_YEARS = 6, 9
_EPOCH = date(1970, 1, 1).toordinal()
_MONTH_STEPS = (1, 2, 3, 6, *(12 * years for years in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)))


class Stretch(NamedTuple):
    look: Look
    x: float
    width: float


@dataclass(frozen=True, slots=True)
class Bar:
    stretches: list[Stretch]
    tips: list[tuple[Tip, float]]
    said: float


@dataclass(frozen=True, slots=True)
class Axis:
    first: int
    last: int

    def place(self, at: int) -> float:
        return round(min(max(100 * (at - self.first) / (self.last - self.first), 0), 100), 2)

    def ticks(self) -> list[tuple[float, str]]:
        places = ((self.place((one.toordinal() - _EPOCH) * DAY), words) for one, words in self._round_dates())
        return [(x, words) for x, words in places if 4 < x < 96]

    def _round_dates(self) -> list[tuple[date, str]]:
        first, last = (min(max(at // DAY + _EPOCH, 1), date.max.toordinal()) for at in (self.first, self.last))
        if last - first < 75:
            days = map(date.fromordinal, range(first, last + 1, (last - first) // _MOST_TICKS + 1))
            return [(one, f"{one.day} {one:%b}") for one in days]
        start, end = (one.year * 12 + one.month - 1 for one in map(date.fromordinal, (first, last)))
        step = next(step for step in _MONTH_STEPS if end - start < step * (_MOST_TICKS if step < 12 else _MOST_YEARS))
        months = (date(month // 12, month % 12 + 1, 1) for month in range(start + -start % step, end + 1, step))
        return [(one, f"{one:%b} {one.year}" if step < 12 else str(one.year)) for one in months]


def axis_for(spans: Sequence[Span], *also: int) -> Axis:
    instants = [*also, *(at for span in spans for at in _instants(span) if ALWAYS < at < NEVER)]
    first, last = min(instants), max(instants)
    margin = int(max((last - first) * _MARGIN, (_SHORTEST_AXIS - (last - first)) / 2))
    return Axis(first - margin, last + margin)


def _instants(span: Span) -> Iterator[int]:
    yield from (span.assertion.said_at, span.end.earliest, span.end.latest)
    if span.start:
        yield from (span.start.earliest, span.start.latest)


def bar(span: Span, axis: Axis, now: int) -> Bar:
    """Solid only where it provably held, or is taken to hold until today."""
    end, said = span.end, axis.place(span.assertion.said_at)
    stretches: list[Stretch] = []
    tips: list[tuple[Tip, float]] = []

    def add(look: Look, left: float, right: float) -> None:
        if right > left:
            stretches.append(Stretch(look, round(left, 2), round(max(right - left, _THINNEST), 2)))

    if span.start:
        sure = axis.place(span.start.latest)
        add("imprecise", axis.place(span.start.earliest), sure)
    else:
        sure = min(said, axis.place(end.earliest if dated(end.text) else end.latest))
        add("unplaced", left := max(sure - _STUB, 1), sure)
        tips.append(("label" if span.assertion.valid_from else "unknown", round(left, 2)))
    if not end.text:
        until, last = max(axis.place(now), sure), 99.0
        add("open", until, last)
        tips.append(("open", last))
    elif dated(end.text):
        until, last = axis.place(end.earliest), axis.place(end.latest)
        add("imprecise", max(until, sure), last)
    else:
        until = max(sure, said if span.assertion.said_at < end.latest else 0, axis.place(end.placed_until))
        last = axis.place(end.latest) if end.latest < NEVER else round(min(until + _STUB, 99), 2)
        add("unplaced", until, last)
        tips.append(("unknown" if end.text == UNKNOWN else "label", last))
    add("held", sure, until if stretches and until != sure else max(until, sure + _THINNEST))
    if span.successor and dated(end.text):
        tips.append(("followed", last))
    return Bar(stretches, tips, said)


def in_words(span: Span) -> str:
    start = f"from {_bound(span.assertion.valid_from, span.start)}" if span.assertion.valid_from else "no stated start"
    if span.end.text == UNKNOWN:
        return f"{start}, over by {day(span.end.latest)}"
    return f"{start} until {_bound(span.end.text, dated(span.end.text))}" if span.end.text else f"{start}, no known end"


def _bound(text: str, moment: Moment | None) -> str:
    return moment.text if moment else f"“{text.removeprefix('label:')}”"


_BARS = 12
_REVISIONS = 20
_CLAIMS = 50
_PASSAGES = 40
_FRAME_WORK = 200
_ROLES: list[tuple[Literal["subject", "object"], bool]] = [("subject", False), ("subject", True), ("object", False)]
_LINKS = {
    ("premise", "out"): "Rests on",
    ("premise", "in"): "Is a premise of",
    ("replaces", "out"): "Replaces",
    ("replaces", "in"): "Replaced by",
    ("contradicts", "out"): "Contradicts",
    ("contradicts", "in"): "Contradicts",
    ("variant", "out"): "Variants",
    ("variant", "in"): "Variants",
    ("merged", "out"): "Merged into",
    ("merged", "in"): "Merged into this",
    ("about", "out"): "About",
}


def periods(view: View, record: Record, claims: list[Record], moment: Moment | None) -> Reply:
    """A bar for each saying, then one for each claim before or after it. An entity has those of its dated claims."""
    if record.status == "merged" or record.kind == "source":
        return {}
    own = [] if record.kind == "entity" else list(standing(view, record.id).spans)
    others = _leads(view, claims if record.kind == "entity" else history.kin(view, record.id))
    others = [span for span in others if record.kind != "entity" or _is_placed(span)]
    spans = [*own[-_BARS:], *others[-_BARS:]]
    if not (others or any(record.kind == "claim" or _is_placed(span) for span in own)):
        return {}
    axis = axis_for(spans, view.now, *([moment.earliest] if moment else []))
    return {
        "rows": [_row(view, span, record) | {"bar": bar(span, axis, view.now)} for span in spans],
        "left_out": len(own) + len(others) - len(spans),
        "ticks": axis.ticks(),
        "today": axis.place(view.now),
        "asked": axis.place(moment.earliest) if moment else None,
    }


def _leads(view: View, records: list[Record]) -> list[Span]:
    return sorted(filter(None, (standing(view, one.id).lead() for one in records)), key=lambda span: span.begins)


def _is_placed(span: Span) -> bool:
    return bool(span.assertion.valid_from or span.end.text)


def _row(view: View, span: Span, record: Record) -> Reply:
    passage = view.passage(span.assertion.passage) if span.assertion.passage else None
    successor = view.find(span.successor) if span.successor else None
    return {
        "by": judge_of(view, span.assertion.speaker),
        "words": in_words(span),
        "tense": span.tense(view.now),
    } | without_empty(
        other=span.claim != record.id and short_hit(view, view.record(span.claim)),
        source=passage and view.record(passage.record).title,
        successor=successor and short_hit(view, successor),
        is_computed=bool(span.cause) and not span.ended,
    )


def revisions(view: View, record: Record) -> list[Reply]:
    """The newest first, each with the parts in which it differs from the one before."""
    versions: list[Record] = []
    for version in view.ledger.versions(Record, view.position, id=record.id):
        if not versions or version.rev != versions[-1].rev:
            versions.append(version)
    pairs = list(pairwise([None, *versions]))[-_REVISIONS:]
    return [_revision(view, old, new) for old, new in reversed(pairs) if new]


def _revision(view: View, old: Record | None, new: Record) -> Reply:
    change = view.ledger.change(position=new.since)
    assert change is not None
    before, after = _wording(view, old or new), _wording(view, new)
    return {
        "rev": new.rev,
        "citation": new.citation,
        "change": change.id,
        "at": when(change.at),
        "by": judge_of(view, change.actor),
        "reason": change.reason,
        "differences": [
            (name, before.get(name, ""), after.get(name, ""))
            for name in before | after
            if before.get(name) != after.get(name)
        ],
    }


def _wording(view: View, record: Record) -> dict[str, str]:
    subject, object = (_name(view, id) for id in (record.subject, record.object))
    triple = f"{subject} {record.relation.replace('_', ' ')} {object or record.value}".strip()
    fields = {f"Field {name}": plainly(value) for name, value in record.fields.items() if not _is_place(record, name)}
    return {"Title": record.title, "Text": record.text, "Relation": triple} | fields


def _name(view: View, id: str) -> str:
    found = view.find(id) if id else None
    return found.title or found.text if found else ""


def _is_place(record: Record, field: str) -> bool:
    """Where an imported file lay, which is the owner's business."""
    return bool(record.origin) and field in ("path", "cwd")


def fields(record: Record, values: Reply, *, for_owner: bool) -> dict[str, str]:
    return {name: plainly(value) for name, value in values.items() if for_owner or not _is_place(record, name)}


def plainly(value: Any) -> str:
    if isinstance(value, list):
        return "; ".join(map(plainly, value))
    if isinstance(value, dict):
        return ", ".join(f"{name}: {plainly(item)}" for name, item in value.items())
    return value if isinstance(value, str) else compact(value)


def sayings(view: View, hit: Reply) -> list[Reply]:
    """Each assertion with its evidence, and the cited passage with the quote marked."""
    evidence = {one["assertion"]: one for one in hit.get("evidence", [])}
    return [
        saying | {"evidence": (found := evidence.get(saying["id"], {})), "runs": _cited(view, found)}
        for saying in reversed(hit.get("assertions", []))
    ]


def _cited(view: View, evidence: Reply) -> list[Run]:
    passage, quote = view.passage(evidence.get("passage", "")), evidence.get("quote", "")
    return quoted(passage.text.strip() if passage else quote, [quote])


def quotes_in(view: View, passage: Passage) -> list[str]:
    return [one.quote for one in view.ledger.rows(Assertion, view.position, passage=passage.id, limit=_CLAIMS)]


def passage_rows(view: View, source: Record, start: int) -> tuple[list[Reply], int]:
    """A page of them, and where the next one starts."""
    found = view.ledger.passages(view.position, source.id, start=start, limit=_PASSAGES + 1)
    quotes = defaultdict(list)
    for one in view.ledger.rows(Assertion, view.position, passage=[passage.id for passage in found], limit=500):
        quotes[one.passage].append(one.quote)
    shown = [
        {"id": one.id, "label": one.speaker or locator(one), "runs": quoted(one.text.strip(), quotes[one.id])}
        | without_empty(at=one.at is not None and when(one.at))
        for one in found[:_PASSAGES]
    ]
    return shown, found[-1].ordinal if len(found) > _PASSAGES else 0


def claims_about(view: View, entity: Record) -> tuple[list[Record], bool]:
    """The newest, and whether there may be more."""
    queries, position, worlds, ids = view.tables.records, view.position, [entity.world], merges.ids(view, entity.id)
    naming = (
        (claim.id for claim in queries.triples(position, worlds=worlds, relations=[], at=(role, id), valued=valued))
        for id in ids
        for role, valued in _ROLES
    )
    about = ((link.source for link in queries.links(position, kind="about", at=("target", id))) for id in ids)
    found = list(islice(in_turns([*naming, *about]), _CLAIMS + 1))
    view.preload(found)
    claims = [one for one in merges.roots(view, found[:_CLAIMS]) if one.status == "active" and one.kind == "claim"]
    return claims, len(found) > _CLAIMS


def linked(hit: Reply, claims: list[Record]) -> dict[str, list[Reply]]:
    """Under headings, without the claims that the page lists already."""
    listed = {claim.id for claim in claims}
    groups: dict[str, dict[str, Reply]] = defaultdict(dict)
    for link in hit.get("links", []):
        heading = _LINKS.get((link["kind"], link["direction"]))
        if heading or link["id"] not in listed:
            groups[heading or "Named by"][link["id"]] = link
    return {heading: list(group.values()) for heading, group in groups.items()}


def has_frame(view: View, record: Record) -> bool:
    if record.kind != "entity":
        return False
    found = frame(Graph(view, worlds=[record.world], work=_FRAME_WORK), record)
    return bool(found.roles) or any(found.layers.values())


_PAGE_CHARS = 20_000


@page("/records/{id}", section="search")
def record(visit: Visit) -> Shown | Response:
    id = id_in(visit)
    with visit.view() as view:
        if found := view.passage(id) or view.find(id):
            request = Fetch(id=visit.parts["id"], offset=visit.number("offset"), max_chars=_PAGE_CHARS)
            hit = fetch(view, request, actor="")
            return _passage(view, found, hit) if isinstance(found, Passage) else _record(visit, view, found, hit)
        is_erased = view.is_erased(id)
    with visit.session.space().view() as today:
        is_later = bool(today.passage(id) or today.find(id))
    values = {"is_erased": is_erased, "is_later": is_later}
    return html("record_missing.html", "No such record", 404, visit=visit, **values)


def id_in(visit: Visit) -> str:
    """Never a name, which the browser's history would keep after an erasure."""
    if not (cited := parse_citation(visit.parts["id"])):
        raise NotFound("That is not the id of a record. Search for the record instead.")
    return cited[0]


def _passage(view: View, passage: Passage, hit: Reply) -> Shown:
    return Shown("passage.html", "Passage", {"hit": hit, "runs": quoted(hit["text"], quotes_in(view, passage))})


def _record(visit: Visit, view: View, record: Record, hit: Reply) -> Shown:
    claims, has_more = claims_about(view, record) if record.kind == "entity" else ([], False)
    is_source, start = record.kind == "source", visit.number("offset")
    passages, next_offset = passage_rows(view, record, start) if is_source else ([], hit.get("next_offset", 0))
    moment = parse_moment(visit.text("valid_at")) if visit.text("valid_at") else None
    values = {
        "hit": hit,
        "record": record,
        "fields": fields(record, hit.get("fields", {}), for_owner=visit.is_owner),
        "periods": periods(view, record, claims, moment),
        "sayings": sayings(view, hit),
        "revisions": revisions(view, record),
        "links": linked(hit, claims),
        "claims": [short_hit(view, claim) for claim in claims],
        "has_more_claims": has_more,
        "passages": passages,
        "next_offset": next_offset,
        "has_frame": has_frame(view, record),
        "is_file": record.kind == "note" and record.origin.startswith(VAULT_ORIGIN),
        "can_act": visit.is_owner and not visit.text("known_at") and "latest" not in hit,
    }
    return Shown("record.html", record.kind.capitalize(), values)
