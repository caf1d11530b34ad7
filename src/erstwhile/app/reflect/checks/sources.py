"""Checks for text that was kept, and from which nobody has taken claims yet."""

from collections.abc import Iterator
from dataclasses import dataclass

from erstwhile.app.reflect.findings import Finding, Remedy, Scope, check, memory, revision
from erstwhile.app.reflect.unread import mark_read_as_shown, maybe_unread, next_batch
from erstwhile.model.identity import field_facet
from erstwhile.model.records import Passage, Record, Step
from erstwhile.model.replies import ReplyRecord
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.hits import when
from erstwhile.recall.state import verdicts
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_MOST_CAPTURES = 500
_CAPTURE_TYPES = ("fact", "decision", "preference", "question", "event")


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
    return [mark_read_as_shown(batch, finding.state)]


@check(waits=False, done=_done)
def unread_sources(scope: Scope) -> Iterator[Finding]:
    """Find text that was kept, and from which nobody has taken claims yet."""
    for source in maybe_unread(scope):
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
