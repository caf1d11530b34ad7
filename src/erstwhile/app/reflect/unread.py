"""How far each source has been read, and the batch of passages to read next."""

from collections.abc import Iterator
from dataclasses import dataclass

from erstwhile.app.reflect.findings import Scope
from erstwhile.model.records import Mark, Passage, Record, Step
from erstwhile.recall.state import verdicts
from erstwhile.recall.view import View
from erstwhile.store.queries.checks import Arrival

# How far a source was read is a verdict of its own, so that deferring or dismissing the source doesn't lose the place.
_READ_UP_TO = "read_up_to"
_BATCH_PASSAGES = 20
_BATCH_CHARS = 6_000
_MOST_SOURCES = 20_000
_SOURCES_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class Batch:
    """As many of a source's unread passages as are read at once."""

    source: Record
    passages: list[Passage]
    end: str  # the place after its last passage
    is_last: bool


def next_batch(view: View, source: Record, after: Batch | None = None) -> Batch | None:
    """Return a source's first unread passages. With `after`, those that follow a batch not marked read yet."""
    start = _place(after.end) if after else _reached(verdicts.mark_on(view, _READ_UP_TO, [source.id]))
    unread = view.tables.housekeeping.arrivals(view.position, source.id, start, _BATCH_PASSAGES + 1)
    ids = [id for id, _ in unread]
    by_id = {passage.id: passage for passage in view.ledger.rows(Passage, view.position, id=ids)}
    passages: list[Passage] = []
    chars = 0
    for id in ids[:_BATCH_PASSAGES]:
        chars += len(by_id[id].text)
        if chars > _BATCH_CHARS and passages:
            break
        passages.append(by_id[id])
    if not passages:
        return None
    since, ordinal = unread[len(passages) - 1][1]
    return Batch(source, passages, f"{since}.{ordinal}", len(passages) == len(unread))


def mark_read(batch: Batch) -> Step:
    """Return the step that marks a batch's source as read up to the batch's end."""
    return _read_up_to(batch.source, batch.end)


def _read_up_to(source: Record, place: str) -> Step:
    return Step("settle", {"check": _READ_UP_TO, "subjects": [source.id], "state": place, "verdict": "done"})


def _place(text: str) -> Arrival:
    since, ordinal = text.split(".")
    return int(since), int(ordinal)


def _reached(mark: Mark | None) -> Arrival:
    return _place(mark.value["state"]) if mark else (0, 0)


def _id_of(source: Record) -> str:
    return source.id


def maybe_unread(scope: Scope) -> Iterator[Record]:
    """Yield the sources that may have unread passages, and pass over the others without loading them."""
    view = scope.view
    ids = list(scope.summaries("source", _MOST_SOURCES, _id_of))
    for start in range(0, len(ids), _SOURCES_AT_ONCE):
        keys = {id: verdicts.key(_READ_UP_TO, [id]) for id in ids[start : start + _SOURCES_AT_ONCE]}
        found = view.ledger.rows(Mark, view.position, kind=verdicts.FINDING, name=list(keys.values()))
        marks = {mark.name: mark for mark in found}
        last_arrivals = view.tables.housekeeping.last_written(list(keys))
        for id, key in keys.items():
            if last_arrivals.get(id, (0, 0)) > _reached(marks.get(key)):
                yield view.record(id)


def mark_read_as_shown(batch: Batch, shown_end: str) -> Step:
    """Return the step that marks a batch as read, but not past `shown_end`: its source may have grown since."""
    return _read_up_to(batch.source, min(shown_end, batch.end, key=_place))
