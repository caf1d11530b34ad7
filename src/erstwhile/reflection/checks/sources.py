"""Text that was kept, and from which nobody has taken claims yet."""

from collections.abc import Iterator
from dataclasses import dataclass

from erstwhile.model.identity import field_facet
from erstwhile.model.proposals import Step
from erstwhile.model.records import Mark, Passage, Record
from erstwhile.model.replies import Reply, filled
from erstwhile.model.writes import Verdict
from erstwhile.recall import settled
from erstwhile.recall.hits import when
from erstwhile.recall.view import View
from erstwhile.reflection.findings import Finding, Remedy, Scope, check, memory, revision
from erstwhile.store import housekeeping
from erstwhile.store.housekeeping import Arrival
from erstwhile.store.ledger import Selection

# How far a source was read is a verdict of its own, so that deferring or dismissing the source doesn't lose the place.
_READ_UP_TO = "read_up_to"
_PASSAGES, _CHARS = 20, 6_000
_SOURCES, _AT_ONCE, _CAPTURES = 20_000, 200, 500
_TYPES = ("fact", "decision", "preference", "question", "event")


@dataclass(frozen=True, slots=True)
class Batch:
    source: Record
    passages: list[Passage]
    end: str  # the place after its last passage
    is_last: bool


def next_batch(view: View, source: Record, after: Batch | None = None) -> Batch | None:
    """The first unread passages. With `after`, those that follow a batch which is not marked read yet."""
    start = _place(after.end) if after else _reached(settled.mark_on(view, _READ_UP_TO, [source.id]))
    unread = housekeeping.arrivals(view.ledger, view.position, source.id, start, _PASSAGES + 1)
    by_id = {passage.id: passage for passage in view.ledger.rows(Passage, view.position, id=[id for id, _ in unread])}
    passages: list[Passage] = []
    room = _CHARS
    for id, _ in unread[:_PASSAGES]:
        if (room := room - len(by_id[id].text)) < 0 and passages:
            break
        passages.append(by_id[id])
    if not passages:
        return None
    since, ordinal = unread[len(passages) - 1][1]
    return Batch(source, passages, f"{since}.{ordinal}", len(passages) == len(unread))


def mark_read(batch: Batch) -> Step:
    """Marks its source read up to the batch's end."""
    return _read_up_to(batch.source, batch.end)


def _read_up_to(source: Record, place: str) -> Step:
    return Step("settle", {"check": _READ_UP_TO, "subjects": [source.id], "state": place, "verdict": "done"})


def _place(text: str) -> Arrival:
    since, ordinal = text.split(".")
    return int(since), int(ordinal)


def _reached(mark: Mark | None) -> Arrival:
    return _place(mark.value["state"]) if mark else (0, 0)


def _maybe_unread(scope: Scope) -> Iterator[Record]:
    """Passes over those that are read to the end without loading them."""
    view = scope.view
    ids = housekeeping.active_ids(view.ledger, view.position, "source", [*scope.among], _SOURCES)
    for first in range(0, len(ids), _AT_ONCE):
        keys = {id: settled.key(_READ_UP_TO, [id]) for id in ids[first : first + _AT_ONCE]}
        marks = {m.name: m for m in view.ledger.rows(Mark, view.position, kind=settled.FINDING, name=[*keys.values()])}
        last = housekeeping.last_written(view.ledger, [*keys])
        yield from (view.record(id) for id, key in keys.items() if last.get(id, (0, 0)) > _reached(marks.get(key)))


def _set_aside(view: View, source: Record) -> str:
    """The state in which it was dismissed or deferred. Keeping that keeps it away, however it grows."""
    mark = settled.mark_on(view, "unread_sources", [source.id])
    if mark is None or mark.value["verdict"] == "done":
        return ""
    state: str = mark.value["state"]
    return state if settled.verdict_on(view, "unread_sources", [source.id], state) else ""


def _shown(passage: Passage) -> Reply:
    return filled(id=passage.id, speaker=passage.speaker, at=passage.at and when(passage.at), text=passage.text)


def _done(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    (source,) = finding.subjects
    batch = next_batch(view, source)
    return [_read_up_to(source, min(finding.state, batch.end, key=_place))] if batch else []


@check(waits=False, done=_done)
def unread_sources(scope: Scope) -> Iterator[Finding]:
    for source in _maybe_unread(scope):
        if source.type != "signal" and (batch := next_batch(scope.view, source)):
            yield Finding(
                [source],
                "Nobody has read these passages. `remember` what is worth keeping, each with the passage and a quote "
                "as evidence, then answer done. dismiss skips the whole source.",
                weight=0.3,
                detail={"passages": [*map(_shown, batch.passages)]} | filled(more_passages=not batch.is_last),
                state=_set_aside(scope.view, source) or batch.end,
            )


def _filed_as(type: str) -> Remedy:
    def remedy(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
        (signal,) = finding.subjects
        passages = view.passages(signal.id)
        evidence = [{"passage": passage.id} for passage in passages[:1]]
        text = verdict.text or "".join(passage.text for passage in passages).strip()
        return [
            memory(text=text, type=type, world=signal.world, project=signal.project, evidence=evidence),
            revision(signal.id, "amend", fields={"status": "resolved_into_update"}),
        ]

    return remedy


def _stays_a_signal(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    return [revision(finding.subjects[0].id, "amend", fields={"status": "unprocessed"})]


@check(waits=True, **{type: _filed_as(type) for type in _TYPES}, signal=_stays_a_signal)
def untyped_captures(scope: Scope) -> Iterator[Finding]:
    untyped = Selection(types=["signal"], ids=[*scope.among], facets=[field_facet("status", "needs_classification")])
    for signal in scope.view.ledger.selected(scope.view.position, untyped, limit=_CAPTURES):
        yield Finding([signal], "This was captured without a type. Say what it is; `text` may reword it.")
