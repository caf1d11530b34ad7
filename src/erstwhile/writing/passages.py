"""Plans the passages of sources and notes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from erstwhile.model.code.anchors import CodeState
from erstwhile.model.code.narrowing import narrowed
from erstwhile.model.code.stamps import CodeStamp, is_recent
from erstwhile.model.imports import Part
from erstwhile.model.records import Operation, Passage, Record
from erstwhile.model.steps import checked_text
from erstwhile.model.text.passages import pieces_of
from erstwhile.writing.draft import Draft


def passages_of(
    record: Record, parts: Iterable[Part], ordinal: int, written_at: int | None = None
) -> Iterator[Passage]:
    """Cut parts into a record's passages, numbered from `ordinal` on. `written_at` anchors those without a time."""
    for part in parts:
        for piece, text in enumerate(pieces_of(part)):
            state = narrowed(part.code, checked_text(text, part.step, part.outcome))
            yield Passage(
                record=record.id,
                ordinal=ordinal,
                piece=piece,
                text=text,
                locator=part.locator,
                speaker=part.speaker,
                at=part.at,
                origin=part.origin,
                step=part.step,
                outcome=part.outcome,
                turn=part.turn,
                code=CodeStamp(state, written_at if part.at is None else None),
            )
            ordinal += 1


def said_in(state: CodeState, parts: Iterable[Part]) -> list[Part]:
    """Return the parts as said in this state of the code."""
    return [replace(part, code=state) for part in parts]


def said_now(draft: Draft, source: Record, parts: Iterable[Part]) -> list[Part]:
    """Give the state of the author's checkout to the parts of its project's source that have no earlier time."""
    if source.project != draft.project:
        return list(parts)
    return [
        replace(part, code=draft.code) if part.at is None or is_recent(part.at, draft.said_at) else part
        for part in parts
    ]


def append_passages(draft: Draft, record: Record, parts: Iterable[Part]) -> list[Passage]:
    """Add these parts to the end of the record's text, and return their passages."""
    last = draft.view.ledger.last_passages(draft.view.position, record.id, 1)
    added = list(passages_of(record, parts, last[0].ordinal + 1 if last else 0, draft.said_at))
    draft.apply([Operation(None, passage) for passage in added])
    return added


def replace_passages(draft: Draft, record: Record, parts: Iterable[Part], *, keep: bool = True) -> list[Passage]:
    """Make these parts the record's text, and return the new passages. With `keep`, unchanged ones keep their ids."""
    old = draft.view.passages(record.id)
    reusable = old if keep else []
    unused: dict[tuple[str, str, str], list[Passage]] = {}
    for passage in reversed(reusable):
        unused.setdefault((passage.locator, passage.speaker, passage.text.strip()), []).append(passage)
    operations = []
    added = []
    kept = set()
    written_at = record.code.at if record.kind == "note" else draft.said_at
    for passage in passages_of(record, cut_as_before(parts, reusable), 0, written_at):
        same = unused.get((passage.locator, passage.speaker, passage.text.strip()))
        if not same:
            added.append(passage)
            operations.append(Operation(None, passage))
            continue
        before = same.pop()
        kept.add(before.id)
        # Only its place, and the blank lines around it, may differ.
        after = replace(before, ordinal=passage.ordinal, piece=passage.piece, text=passage.text)
        if after != before:
            operations.append(Operation(before, after))
    removals = [Operation(passage, None) for passage in old if passage.id not in kept]
    draft.apply([*removals, *operations])
    return added


def redate(draft: Draft, record: Record, at: int) -> bool:
    """Give a document or a note the date that it states, and return whether it had another. All ids stay."""
    undated = [passage for passage in draft.view.passages(record.id) if passage.at != at]
    draft.apply([Operation(passage, replace(passage, at=at)) for passage in undated])
    if record.at == at:
        return False
    for assertion in draft.view.assertions(record.id):
        if assertion.said_at == record.at and assertion.authority == "import":
            draft.amend(assertion, replace(assertion, said_at=at))
    draft.amend(record, replace(record, at=at))
    return True


def cut_as_before(parts: Iterable[Part], old: list[Passage]) -> list[Part]:
    """Give each unchanged section the cuts of its old passages, whichever setting or model made them."""
    sections: list[list[Passage]] = []
    for passage in old:
        if not passage.piece or not sections:
            sections.append([])
        sections[-1].append(passage)
    cuts = {}
    for pieces in sections:
        text = "".join(piece.text for piece in pieces)
        cuts[pieces[0].locator, text.rstrip()] = tuple(accumulate(len(piece.text) for piece in pieces[:-1]))
    return [replace(part, cuts=cuts.get((part.locator, part.text.rstrip()), part.cuts)) for part in parts]
