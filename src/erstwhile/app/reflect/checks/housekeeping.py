"""Checks for what lies about: faded records, unanswered questions, empty names, and text that nobody has read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from erstwhile.app.reflect.findings import Finding, Remedy, Scope, acting, check, memory, no_change, revision
from erstwhile.model.errors import Refused
from erstwhile.model.identity import field_facet
from erstwhile.model.records import Mark, Passage, Record, Step
from erstwhile.model.replies import ReplyRecord
from erstwhile.model.requests.writes import Verdict
from erstwhile.model.time.dates import DAY
from erstwhile.recall.hits import when
from erstwhile.recall.state import merges, verdicts
from erstwhile.recall.state.labels import strength
from erstwhile.recall.state.status import status_of
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.state.vocabulary import is_open
from erstwhile.recall.view import View, per_view
from erstwhile.store.ledger import Selection
from erstwhile.store.queries.checks import Arrival

_IDLE_DAYS = 90
_FADED = 0.2
# The owner's rules are followed without being looked up, and the hooks that tell them count no retrieval.
_RULE_TYPES = ("decision", "preference", "lesson")
_MOST_IDLE = 1_000
_IDLE_AT_ONCE = 50

_OFTEN = 3
_MOST_GAPS = 200

_MOST_ENTITIES = 2_000
# A new entity is often made a moment before what is said about it.
_GRACE_DAYS = 7
# In lower case or with a capital first, so that IT and US pass.
_STAND_IN = re.compile(
    r"[Ii]t|[Hh]e|[Ss]he|[Tt]hey|[Tt]hem|[Tt]his|[Tt]hat|[Tt]hese|[Tt]hose"
    r"|(?i:some(one|body|thing)|(the )?(thing|stuff|other|entity|item|topic)s?( ?\d+)?"
    r"|untitled( ?\d+)?|unknown|unnamed|undefined|null|none|n/a|tbd|misc)"
    r"|[-_?.…\s]+"
)

# How far a source was read is a verdict of its own, so that deferring or dismissing the source doesn't lose the place.
_READ_UP_TO = "read_up_to"
_BATCH_PASSAGES = 20
_BATCH_CHARS = 6_000
_MOST_SOURCES = 20_000
_SOURCES_AT_ONCE = 200

_MOST_CAPTURES = 500
_CAPTURE_TYPES = ("fact", "decision", "preference", "question", "event")


@dataclass(frozen=True, slots=True)
class MissedQuery(ReplyRecord):
    """The details of `gaps`."""

    query: str


@dataclass(frozen=True, slots=True, kw_only=True)
class UnreadPassage(ReplyRecord):
    """A passage as `unread_sources` shows it."""

    id: str
    speaker: str
    at: str
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class UnreadPassages(ReplyRecord):
    """The details of `unread_sources`."""

    passages: list[UnreadPassage]
    more_passages: bool


@dataclass(frozen=True, slots=True)
class Batch:
    """As many of a source's unread passages as are read at once."""

    source: Record
    passages: list[Passage]
    end: str  # the place after its last passage
    is_last: bool


@check(waits=False, archive=acting("archive"), keep=no_change)
def faded(scope: Scope) -> Iterator[Finding]:
    """Find old records that nobody asks for. Archiving one takes it out of searches, and `restore` brings it back."""
    view = scope.view
    before = view.now - _IDLE_DAYS * DAY
    ids = view.tables.housekeeping.idle_ids(view.position, before, [*scope.among], _MOST_IDLE)
    for place, id in enumerate(ids):
        if place % _IDLE_AT_ONCE == 0:
            view.preload(ids[place : place + _IDLE_AT_ONCE])
        record = view.record(id)
        why = _why_idle(view, record, before)
        if why:
            yield Finding([record], f"{why} Archive it, or keep it.", weight=0.2)


def _why_idle(view: View, record: Record, before: int) -> str:
    """Return why a record counts as faded, or "" if it doesn't."""
    used = view.tables.usage.last_use(merges.ids(view, record.id))
    if used and (used > before or strength(view, record) >= _FADED):
        return ""
    if _is_spared(view, record, before):
        return ""
    if used:
        return f"It has faded, and was not retrieved in the last {_IDLE_DAYS} days."
    return f"It is over {_IDLE_DAYS} days old, and was never retrieved."


def _is_spared(view: View, record: Record, before: int) -> bool:
    """Tell whether an unused record stays all the same. What no longer holds is out of the way already."""
    if record.type in _RULE_TYPES and is_owners(view, record.id):
        return True
    if any(assertion.said_at > before for assertion in merges.sayings(view, record.id)):
        return True
    for absorbed in merges.group(view, record.id)[1:]:
        if _is_important(absorbed) or view.links_to(absorbed.id, "premise"):
            return True
    return status_of(view, record) != "current" or is_open(view, record)


def _is_important(record: Record) -> bool:
    return record.pinned or (record.importance or 0) > 0.5


def _answer(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.text:
        raise Refused("Give the answer as `text`, in one self-contained sentence.")
    return [memory(text=verdict.text)]


def _ask(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    assert isinstance(finding.details, MissedQuery)
    return [memory(text=verdict.text or finding.details.query, type="question")]


@check(waits=False, answer=_answer, ask=_ask)
def gaps(scope: Scope) -> Iterator[Finding]:
    """Find questions that are often asked and badly answered. There are none unless the query log is on."""
    for key, query, times in scope.view.tables.usage.often_missed(scope.view.now, _OFTEN, _MOST_GAPS):
        yield Finding(
            [],
            f"This was searched for {times} times, and nothing matched well. Give the answer as `text`, "
            "or keep it as an open question with ask.",
            weight=0.4,
            details=MissedQuery(query),
            detail={"query": query},  # OLD
            state=key,
        )


@per_view
def _entities(view: View, *among: str) -> list[Record]:
    return view.records(id=view.tables.housekeeping.active_ids(view.position, "entity", [*among], _MOST_ENTITIES))


def _rename(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.text:
        raise Refused("Give the new name as `text`.")
    return [revision(finding.subjects[0].id, "amend", title=verdict.text)]


def _is_bare(entity: Record) -> bool:
    return not (entity.text or entity.fields or _is_important(entity))


@check(waits=False, archive=acting("archive"), keep=no_change)
def orphans(scope: Scope) -> Iterator[Finding]:
    """Find entities that are only a name, and lead nowhere."""
    view = scope.view
    before = view.now - _GRACE_DAYS * DAY
    bare = [entity for entity in _entities(view, *scope.among) if _is_bare(entity) and entity.at < before]
    alone = view.tables.housekeeping.unconnected([entity.id for entity in bare])
    for entity in bare:
        if entity.id in alone:
            yield Finding([entity], "This is only a name: nothing is said about it. Archive it, or keep it.", 0.1)


@check(rename=_rename, archive=acting("archive"), keep=no_change)
def meaningless_names(scope: Scope) -> Iterator[Finding]:
    """Find entities whose name says nothing, such as "it" or "untitled"."""
    for entity in _entities(scope.view, *scope.among):
        if _STAND_IN.fullmatch(entity.title):
            yield Finding([entity], "This name doesn't say what it stands for. To rename it, give `text`.", 0.3)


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


def _maybe_unread(scope: Scope) -> Iterator[Record]:
    """Yield the sources that may have unread passages, and pass over the others without loading them."""
    view = scope.view
    ids = view.tables.housekeeping.active_ids(view.position, "source", [*scope.among], _MOST_SOURCES)
    for start in range(0, len(ids), _SOURCES_AT_ONCE):
        keys = {id: verdicts.key(_READ_UP_TO, [id]) for id in ids[start : start + _SOURCES_AT_ONCE]}
        found = view.ledger.rows(Mark, view.position, kind=verdicts.FINDING, name=list(keys.values()))
        marks = {mark.name: mark for mark in found}
        last_arrivals = view.tables.housekeeping.last_written(list(keys))
        for id, key in keys.items():
            if last_arrivals.get(id, (0, 0)) > _reached(marks.get(key)):
                yield view.record(id)


def _set_aside(view: View, source: Record) -> str:
    """Return the state in which a source was dismissed or deferred, which keeps it away however it grows."""
    mark = verdicts.mark_on(view, "unread_sources", [source.id])
    if mark is None or mark.value["verdict"] == "done":
        return ""
    state: str = mark.value["state"]
    return state if verdicts.verdict_on(view, "unread_sources", [source.id], state) else ""


def _unread_passage(passage: Passage) -> UnreadPassage:
    at = when(passage.at) if passage.at is not None else ""
    return UnreadPassage(id=passage.id, speaker=passage.speaker, at=at, text=passage.text)


def _done(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    (source,) = finding.subjects
    batch = next_batch(view, source)
    if batch is None:
        return []
    return [_read_up_to(source, min(finding.state, batch.end, key=_place))]


@check(waits=False, done=_done)
def unread_sources(scope: Scope) -> Iterator[Finding]:
    """Find text that was kept, and from which nobody has taken claims yet."""
    for source in _maybe_unread(scope):
        if source.type == "signal":
            continue
        batch = next_batch(scope.view, source)
        if batch is None:
            continue
        passages = [_unread_passage(passage) for passage in batch.passages]
        yield Finding(
            [source],
            "Nobody has read these passages. `remember` what is worth keeping, each with the passage and a quote "
            "as evidence, then answer done. dismiss skips the whole source.",
            weight=0.3,
            details=UnreadPassages(passages=passages, more_passages=not batch.is_last),
            state=_set_aside(scope.view, source) or batch.end,
        )


def _filed_as(type: str) -> Remedy:
    """Return the remedy that turns a capture into a memory of this type."""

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


@check(waits=True, **{type: _filed_as(type) for type in _CAPTURE_TYPES}, signal=_stays_a_signal)
def untyped_captures(scope: Scope) -> Iterator[Finding]:
    """Find what was captured without a type."""
    untyped = Selection(types=["signal"], ids=[*scope.among], facets=[field_facet("status", "needs_classification")])
    for signal in scope.view.ledger.selected(scope.view.position, untyped, limit=_MOST_CAPTURES):
        yield Finding([signal], "This was captured without a type. Say what it is; `text` may reword it.")
