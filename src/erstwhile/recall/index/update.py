"""Keeps the keyword index in step with the ledger, inside the transaction of each change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from erstwhile.model.records import Assertion, Operation, Passage, Record, new_id
from erstwhile.model.text import terms as analyser
from erstwhile.model.time.mentions import has_time_expression
from erstwhile.recall.index import entries, pairs_by_keyword, postings
from erstwhile.recall.index.entries import LAYOUT, EntryInfo
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store.index import Entry
from erstwhile.store.similar import Sentence

# Raise the first number with any change to what is indexed or to the traits: stores then rebuild on opening.
VERSION = f"4.{analyser.VERSION}"
_SHORT_WORDS = 100
_FIRST_PERSON, _SECOND_PERSON = analyser.terms("I my me we our"), analyser.terms("you your")


def ensure_current(space: Space) -> None:
    with space.view() as view:
        if view.index.state().get("version") == VERSION:
            return
    with space.database.writing() as connection:
        view = space.latest(connection)
        if view.index.state().get("version") != VERSION:
            rebuild(view)


def rebuild(view: View) -> None:
    """Replays the whole ledger, so that every past revision can be found again."""
    view.index.clear()
    for position in range(1, view.position + 1):
        follow(view.at(position), view.ledger.operations(position))
    view.index.set_state("version", VERSION)
    view.index.set_state("epoch", new_id())


def follow(view: View, operations: Sequence[Operation]) -> None:
    by_record: dict[str, list[Operation]] = defaultdict(list)
    for operation in operations:
        if isinstance(operation.row, Record):
            by_record[operation.row.id].append(operation)
        elif isinstance(operation.row, Passage | Assertion):
            by_record[operation.row.record].append(operation)
    batch = _Batch(view)
    for id, changed in by_record.items():
        (record,) = view.ledger.rows(Record, view.position, id=id)
        batch.update(record, changed)
    batch.write()


class _Batch:
    def __init__(self, view: View) -> None:
        self._view = view
        self._first = view.index.next_key()
        self._added: list[tuple[Entry, bytes]] = []
        self._terms: list[tuple[int, Sequence[str]]] = []
        self._closed: list[int] = []
        self._speakers: set[str] = set()
        self._sentences: list[Sentence] = []

    def update(self, record: Record, operations: list[Operation]) -> None:
        index = self._view.index
        number = index.number(record.id)
        gone = {op.before.id for op in operations if op.before and not op.after}
        new = [op.after for op in operations if op.after and not op.before]
        rewritten = record.kind != "source" and any(isinstance(op.row, Record) for op in operations)
        wanted = list(_wordings(self._view, record)) if rewritten else []
        moved = record.kind == "claim" and any(_moves(op) for op in operations)
        for entry in index.open_entries(record.id) if gone or rewritten else ():
            part = entry.passage or entry.assertion
            if not part and not moved and entry.text in wanted:
                wanted.remove(entry.text)
            elif part in gone or (rewritten and not part):
                self._closed.append(entry.key)
        said = next((row.said_at for row in new if isinstance(row, Assertion)), record.at)
        own = EntryInfo(said, number, self._view.position, 0, 0, 0, 0, _flags(record))
        for text in wanted:
            key = self._add(record, text, own)
            if record.kind == "claim" and text == record.text:
                self._sentences.append(pairs_by_keyword.sentence_of(record, key))
        for row in new:
            if isinstance(row, Assertion) and row.wording:
                self._add(record, row.wording, own._replace(at=row.said_at), assertion=row.id)
        self._add_passages(record, [row for row in new if isinstance(row, Passage)], own)

    def _add_passages(self, record: Record, passages: list[Passage], own: EntryInfo) -> None:
        last = self._view.index.last_traits(record.id) if passages and record.type == "conversation" else None
        previous = last[0] if last else 0
        for passage, following in zip(passages, [*passages[1:], None], strict=False):
            whole = not passage.piece and not (following and following.piece)
            heading = "" if record.type == "conversation" else _heading(record, passage)
            about = own._replace(
                at=record.at if passage.at is None else passage.at,
                speaker=entries.speaker_code(passage.speaker),
                previous=previous,
                piece=min(passage.piece, 0xFFFF) if record.type == "conversation" else 0,
                flags=_passage_flags(record, passage, whole=whole),
            )
            previous = self._add(record, heading, about, passage=passage)
            self._speakers.add(passage.speaker)

    def _add(
        self, record: Record, text: str, about: EntryInfo, *, passage: Passage | None = None, assertion: str = ""
    ) -> int:
        terms = analyser.terms(f"{text}{passage.speaker} {passage.text}" if passage else text)
        entry = Entry(self._first + len(self._added), record.id, passage.id if passage else "", assertion, text)
        is_own = sum(map(terms.count, _FIRST_PERSON)) > sum(map(terms.count, _SECOND_PERSON))
        about = about._replace(length=min(len(terms), 0xFFFF), flags=about.flags | entries.OWN * is_own)
        self._added.append((entry, LAYOUT.pack(*about)))
        self._terms.append((entry.key, terms))
        return entry.key

    def write(self) -> None:
        if self._closed:
            self._view.index.close(self._closed, self._view.position)
        self._view.index.add(self._added)
        postings.add(self._view.index.blocks, self._terms)
        # "Ana Silva" answers to either name.
        called = ((word, name) for name in self._speakers for word in analyser.fold(name).split()[:4])
        self._view.index.add_speakers((word, entries.speaker_code(name)) for word, name in called)
        pairs_by_keyword.add(self._view.index, self._view.position, self._sentences)


def _moves(operation: Operation) -> bool:
    """A claim in another world or project has other look-alikes."""
    before, after = operation.before, operation.after
    if not (isinstance(before, Record) and isinstance(after, Record)):
        return False
    return (before.world, before.project) != (after.world, after.project)


def _flags(record: Record) -> int:
    if record.kind == "claim":
        return entries.CLAIM | entries.STATED
    if record.kind == "note":
        return entries.STATED
    return entries.BARE if record.kind == "entity" and not record.text else 0


def _passage_flags(record: Record, passage: Passage, *, whole: bool) -> int:
    flags = _flags(record) | entries.PASSAGE | (entries.DATED if passage.at is not None else 0)
    flags |= entries.TIMED * has_time_expression(passage.text)
    if record.type != "conversation":
        return flags
    short = whole and len(passage.text.split()) <= _SHORT_WORDS
    return flags | entries.MESSAGE | (entries.SHORT if short else 0) | (entries.ASKS if "?" in passage.text else 0)


def _heading(record: Record, passage: Passage) -> str:
    """A paragraph deep in a document rarely names its subject; the title and the heading do."""
    names = dict.fromkeys([record.title, *passage.locator.split(" > ")])
    return "".join(f"{name}\n" for name in names if name and name.rstrip("…") not in passage.text[: len(name) + 10])


def _wordings(view: View, record: Record) -> Iterator[str]:
    """A claim's sentence stands alone, so that it can be compared with others; its details come apart."""
    names = [found.title for id in (record.subject, record.object) if id and (found := view.find(id))]
    details = [record.title, *record.aliases, *names, record.value, *record.tags, *_strings(record.fields)]
    text = record.title if record.kind == "note" else record.text  # a note's body is in its passages
    folded = analyser.fold(text)
    extra = [detail for detail in dict.fromkeys(details) if analyser.fold(detail) not in folded]
    if record.kind == "claim":
        yield text
    if record.kind == "entity":
        yield "\n".join([*extra, text]).strip()
    elif extra:
        yield "\n".join([text, *extra])


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
