"""Plans the passages of sources and notes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from erstwhile.model.changes import Operation
from erstwhile.model.cutting import pieces_of, sections
from erstwhile.model.material import Part
from erstwhile.model.records import Passage, Record
from erstwhile.writing.draft import Draft


def _passages(record: Record, parts: Iterable[Part], ordinal: int) -> Iterator[Passage]:
    for part in parts:
        for piece, text in enumerate(pieces_of(part)):
            yield Passage(
                record=record.id,
                ordinal=ordinal,
                piece=piece,
                text=text,
                locator=part.locator,
                speaker=part.speaker,
                at=part.at,
                origin=part.origin,
            )
            ordinal += 1


def append_passages(draft: Draft, record: Record, parts: Iterable[Part]) -> list[Passage]:
    last = draft.view.ledger.last_passages(draft.view.position, record.id, 1)
    added = list(_passages(record, parts, last[0].ordinal + 1 if last else 0))
    draft.apply([Operation(None, passage) for passage in added])
    return added


def cut_as_before(parts: Iterable[Part], old: list[Passage]) -> list[Part]:
    """An unchanged section keeps its passages, whichever setting or model cut them."""
    held: list[list[Passage]] = []
    for passage in old:
        if not passage.piece or not held:
            held.append([])
        held[-1].append(passage)
    cuts = {
        (pieces[0].locator, "".join(piece.text for piece in pieces).rstrip()): tuple(
            accumulate(len(piece.text) for piece in pieces[:-1])
        )
        for pieces in held
    }
    return [replace(part, cuts=cuts.get((part.locator, part.text.rstrip()), part.cuts)) for part in parts]


def replace_passages(draft: Draft, record: Record, parts: Iterable[Part], *, keep: bool = True) -> list[Passage]:
    """Makes these parts the record's text, and returns the new passages. Unchanged ones keep their ids."""
    old = draft.view.passages(record.id)
    unused: dict[tuple[str, str], list[Passage]] = {}
    for passage in reversed(old if keep else []):
        unused.setdefault((passage.locator, passage.text.strip()), []).append(passage)
    operations, added, kept = [], [], set()
    for passage in _passages(record, cut_as_before(parts, old if keep else []), 0):
        if same := unused.get((passage.locator, passage.text.strip())):
            before = same.pop()
            kept.add(before.id)
            # Only its place, and the blank lines around it, may differ.
            after = replace(before, ordinal=passage.ordinal, piece=passage.piece, text=passage.text)
            operations += [Operation(before, after)] * (after != before)
        else:
            added.append(passage)
            operations.append(Operation(None, passage))
    draft.apply([*(Operation(passage, None) for passage in old if passage.id not in kept), *operations])
    return added


def cut_note(draft: Draft, before: Record | None, note: Record) -> None:
    if note.kind == "note" and (before is None or (before.title, before.text) != (note.title, note.text)):
        replace_passages(draft, note, sections(note.text), keep=before is not None and before.title == note.title)
