"""Tries a `remember` and takes it back, to show what it would end or outdate before it is saved."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from erstwhile.app.session import Session
from erstwhile.model.judgements import Judgement, SentencePair
from erstwhile.model.records import Record
from erstwhile.model.replies import ReplyRecord
from erstwhile.model.requests.writes import Remember
from erstwhile.recall.hits import ShortHit
from erstwhile.recall.index import judging
from erstwhile.recall.index.embedding import EMBEDDED_AT_ONCE
from erstwhile.recall.index.vectors import EmbeddedTexts, VectorsNotStored
from erstwhile.recall.space import Space
from erstwhile.recall.state import history
from erstwhile.recall.state.pairs import label_of
from erstwhile.recall.state.similar import similar
from erstwhile.store.judgements import JudgedPair
from erstwhile.writing.commit import ChangeContext, transaction, write
from erstwhile.writing.draft import Draft
from erstwhile.writing.expected_texts import expected_texts
from erstwhile.writing.replies import StoredMemory
from erstwhile.writing.submit import plan_request


@dataclass(frozen=True, slots=True)
class Rival(ReplyRecord):
    """A current claim that the new one may outdate or repeat."""

    hit: ShortHit
    judgement: str  # the pair judge's label, if it gave one


@dataclass(frozen=True, slots=True, kw_only=True)
class Foreseen(ReplyRecord):
    """What one memory would do. The records are shown as they stand without it."""

    repeated: ShortHit | None  # the record that it would only say again
    ended: list[ShortHit]
    disputed: list[ShortHit]
    rivals: list[Rival]
    followed_by: list[ShortHit]  # what makes it past from the start
    new_names: list[str]
    is_by_meaning: bool  # otherwise only its words were compared

    @property
    def affected(self) -> list[str]:
        """The ids of the records that it bears on."""
        hits = [*self.ended, *self.disputed, *self.followed_by, *(rival.hit for rival in self.rivals)]
        return [hit.id for hit in hits]


def foresee(session: Session, request: Remember) -> Foreseen:
    """Return what the owner's `remember` of one memory would do, or refuse it as `remember` would. Nothing is kept."""
    space = session.for_writing("remember", request)
    context = session.change_context("remember", request)
    texts = expected_texts(request, EMBEDDED_AT_ONCE)
    embedded = session.embeddings.embed_ahead(space, texts) if texts else None
    try:
        return _foresee(session, space, context, request, embedded)
    except VectorsNotStored:
        return _foresee(session, space, context, request, None)


def _foresee(
    session: Session, space: Space, context: ChangeContext, request: Remember, embedded: EmbeddedTexts | None
) -> Foreseen:
    """Try it once to find the close pairs, and again with their judgements, which are made outside the lock."""
    with _tried(space, context, request, embedded) as (draft, memory):
        planned = _pairs_to_judge(draft, memory)
        if not (planned and session.embeddings.judging.is_available):
            return _described(draft, memory, embedded)
    judgements = session.embeddings.judging.judge_sentences(list(planned.values()))
    with _tried(space, context, request, embedded) as (draft, memory):
        _note_judgements(draft, memory, judgements)
        return _described(draft, memory, embedded)


@contextmanager
def _tried(
    space: Space, context: ChangeContext, request: Remember, embedded: EmbeddedTexts | None
) -> Iterator[tuple[Draft, StoredMemory]]:
    """Write and index the memory for the length of the block."""
    with transaction(space, context) as draft, draft.attempt() as attempt:
        done = write(draft, context, lambda draft: plan_request(draft, context, "remember", request), embedded)
        (memory,) = done.result.memories
        judging.tie_values(draft.view, [memory.id])
        yield draft, memory
        attempt.abandon()


def _pairs_to_judge(draft: Draft, memory: StoredMemory) -> dict[judging.Entries, SentencePair]:
    if draft.view.record(memory.id).kind != "claim":
        return {}
    planned = judging.plan(draft.view, [memory.id])
    return {pair: planned.sentences(pair) for pair in planned.pairs[memory.id]}


def _note_judgements(draft: Draft, memory: StoredMemory, judgements: Mapping[SentencePair, Judgement]) -> None:
    view = draft.view
    pairs = _pairs_to_judge(draft, memory)
    judged = [JudgedPair(*pair, judgements[texts]) for pair, texts in pairs.items() if texts in judgements]
    view.index.judgements.add(judged)
    view.index.judgements.set_judged([memory.id], is_judged=len(judged) == len(pairs))
    view.known.derived.clear()


def _described(draft: Draft, memory: StoredMemory, embedded: EmbeddedTexts | None) -> Foreseen:
    view = draft.view
    record = view.record(memory.id)

    def as_it_stands(id: str) -> ShortHit:
        return ShortHit.beside(draft.before, record, draft.before.record(id))

    created = [operation.row for operation in draft.operations if operation.before is None]
    return Foreseen(
        repeated=None if memory.outcome == "created" else as_it_stands(record.id),
        ended=[as_it_stands(id) for id in memory.ended],
        disputed=[as_it_stands(id) for id in memory.disputed_by],
        rivals=[Rival(as_it_stands(old.id), label_of(view, record, old)) for old in similar(view, record)],
        followed_by=[as_it_stands(later.id) for later in history.successors(view, record.id)],
        new_names=[row.title for row in created if isinstance(row, Record) and row.kind == "entity"],
        is_by_meaning=embedded is not None,
    )
