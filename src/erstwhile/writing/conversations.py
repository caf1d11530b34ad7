"""Grows an imported conversation: each new message or step goes where it happened."""

from dataclasses import replace
from itertools import groupby

from erstwhile.model.imports import Part
from erstwhile.model.records import Operation, Passage, Record
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft
from erstwhile.writing.passages import passages_of


def parts_by_holder(parts: list[Part], held: list[Passage], own: str) -> dict[str, list[Part]]:
    """Divide a transcript's parts among the sources that hold them or should. What is new goes to `own`.

    A forked session repeats the turns of its parent. A new step inside such a turn belongs with the parent.
    """
    holders = {passage.origin: passage.record for passage in held}
    divided: dict[str, list[Part]] = {}
    following = own
    for part in reversed(parts):
        if part.origin and part.origin in holders:
            following = holders[part.origin]
            holder = following
        elif part.turn and holders.get(part.turn) == following:
            holder = following
        else:
            holder = own
        divided.setdefault(holder, []).append(part)
    return {holder: its_parts[::-1] for holder, its_parts in divided.items()}


def merge_parts(draft: Draft, source: Record, parts: list[Part]) -> list[Passage]:
    """Add those parts that the source lacks, each in its place, and return their passages.

    A stored passage keeps its id and its text. It moves down to make room, and learns that it is a step.
    """
    stored = _messages(draft.view, source)
    by_origin = {part.origin: part for part in parts if part.origin}
    insertions = _insertions(stored, parts)
    operations = []
    added: list[Passage] = []
    ordinal = 0
    for place, message in enumerate([*stored, []]):
        new = list(passages_of(source, insertions.get(place, []), ordinal))
        added += new
        operations += [Operation(None, passage) for passage in new]
        for before in message:
            after = _attributed(before, by_origin.get(before.origin))
            after = replace(after, ordinal=before.ordinal + len(added))
            if after != before:
                operations.append(Operation(before, after))
            ordinal = after.ordinal + 1
    draft.apply(operations)
    return added


def _messages(view: View, source: Record) -> list[list[Passage]]:
    """Return the passages of each of a source's messages, in order."""
    groups = groupby(view.passages(source.id), key=lambda passage: passage.ordinal - passage.piece)
    return [list(pieces) for _, pieces in groups]


def _insertions(stored: list[list[Passage]], parts: list[Part]) -> dict[int, list[Part]]:
    """Return the new parts, each once, by the place of the stored message that they go before."""
    places = {message[0].origin: place for place, message in enumerate(stored) if message[0].origin}
    given = {part.origin for part in parts if part.origin}
    insertions: dict[int, list[Part]] = {}
    seen = set()
    place = 0
    for part in parts:
        if part.origin in places:
            place = max(place, places[part.origin] + 1)
        elif not part.origin or part.origin not in seen:
            seen.add(part.origin)
            while place < len(stored) and _comes_after(part, stored[place][0], given):
                place += 1
            insertions.setdefault(place, []).append(part)
    return insertions


def _comes_after(part: Part, stored: Passage, given: set[str]) -> bool:
    """Tell whether a new part goes after a stored message that it hasn't passed yet.

    The transcript decides where it has both. A device may send only what is new: talk then goes to the end, and a
    step goes by the clock.
    """
    if stored.origin in given:
        return False
    if not part.step:
        return True
    return part.at is None or stored.at is None or stored.at <= part.at


def _attributed(passage: Passage, part: Part | None) -> Passage:
    """Return a passage as the step that its reader now knows it for, such as a plan that was stored as a prompt."""
    if part is None or passage.step or not part.step:
        return passage
    return replace(passage, speaker=part.speaker, step=part.step, outcome=part.outcome, turn=part.turn)
