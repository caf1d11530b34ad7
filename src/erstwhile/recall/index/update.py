"""Keeps the search index in step with the ledger, inside the transaction of each change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from erstwhile.model.records import Assertion, Link, Operation, Passage, Record, new_id
from erstwhile.model.text import terms as analyser
from erstwhile.model.text.languages import languages_of
from erstwhile.model.text.word_forms import forms, is_form
from erstwhile.model.time.mentions import has_time_expression
from erstwhile.recall.index import entries, pairs_by_keyword, postings, vectors
from erstwhile.recall.index.entries import LAYOUT, EntryInfo
from erstwhile.recall.index.vectors import EmbeddedTexts
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store.index import KEYWORD_ONLY_STEPS, Entry
from erstwhile.store.similar import Sentence

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Vectors

# Raise the first number with any change to what is indexed or to `EntryInfo`: spaces then rebuild on opening.
VERSION = f"5.{analyser.VERSION}"
_SHORT_WORDS = 100
_FIRST_PERSON = analyser.terms("I my me we our")
_SECOND_PERSON = analyser.terms("you your")
_STEP_FLAGS = {
    "command": entries.ACTION | entries.COMMAND,
    "files": entries.ACTION | entries.FILES,
    "commit": entries.ACTION,
    "todo": entries.ACTION,
    "rejection": entries.REJECTION,
}


@dataclass(frozen=True, slots=True)
class NewEntries:
    """What one change added to the index."""

    count: int
    unembedded: list[int]  # the keys of those that went to the backlog


def ensure_current(space: Space) -> None:
    """Rebuild the index if another version made it."""
    with space.view() as view:
        if view.index.state().get("version") == VERSION:
            return
    with space.database.writing() as connection:
        view = space.latest(connection)
        if view.index.state().get("version") != VERSION:
            rebuild(view)


def rebuild(view: View) -> None:
    """Replay the whole ledger, so that every past revision can be found again."""
    view.index.clear()
    view.ledger.renew_facets()
    for position in range(1, view.position + 1):
        follow(view.at(position), view.ledger.operations(position))
    view.index.set_state("version", VERSION)
    view.index.set_state("epoch", new_id())


def follow(view: View, operations: Sequence[Operation], embedded: EmbeddedTexts | None = None) -> NewEntries:
    """Index one change. An entry whose text is among the `embedded` gets its vector now, and any other waits."""
    by_record: dict[str, list[Operation]] = defaultdict(list)
    for operation in operations:
        if isinstance(operation.row, Record):
            by_record[operation.row.id].append(operation)
        elif isinstance(operation.row, Passage | Assertion):
            by_record[operation.row.record].append(operation)
    batch = _Batch(view, embedded)
    for id, changed in by_record.items():
        batch.update(_record_after(view, id, changed), changed)
    view.index.judgements.set_judged(_reordered(view, operations), is_judged=False)
    return batch.write()


def record_texts(record: Record, end_names: Sequence[str]) -> list[str]:
    """Return the texts of a record's own entries. `end_names` are those of its subject and its object.

    A claim's sentence stands alone, so that it can be compared with others; its details come apart.
    """
    if record.kind == "source":
        return _document_properties(record)
    values = _strings(record.fields, with_numbers=record.kind == "note")
    details = [record.title, *record.aliases, *end_names, record.value, *record.tags, *values]
    text = record.title if record.kind == "note" else record.text  # a note's body is in its passages
    folded = analyser.fold(text)
    extra = [detail for detail in dict.fromkeys(details) if analyser.fold(detail) not in folded]
    if record.kind == "entity":
        return ["\n".join([*extra, text]).strip()]
    texts = []
    if record.kind == "claim":
        texts.append(text)
    if extra:
        texts.append("\n".join([text, *extra]))
    return texts


def _document_properties(source: Record) -> list[str]:
    """Return the tags and properties of an imported document as one text, if it has any."""
    if source.type not in ("document", "book") or not source.origin.startswith("file:"):
        return []
    properties = {name: value for name, value in source.fields.items() if name != "path"}
    details = dict.fromkeys([*source.tags, *_strings(properties, with_numbers=True)])
    return ["\n".join(details)] if details else []


def heading_of(record: Record, passage: Passage) -> str:
    """Return what is indexed before a passage's own text.

    A paragraph deep in a document rarely names its subject; the title and the heading do.
    """
    if record.type == "conversation" or passage.step:
        return ""
    heading = ""
    for name in dict.fromkeys([record.title, *passage.locator.split(" > ")]):
        opening = passage.text[: len(name) + 10]
        if name and name.rstrip("…") not in opening:
            heading += f"{name}\n"
    return heading


class _Batch:
    """Gathers the entries that one change adds and closes, to write them together."""

    def __init__(self, view: View, embedded: EmbeddedTexts | None) -> None:
        self._view = view
        self._index = view.index
        self._embedded = embedded
        self._first = self._index.next_key()
        self._added: list[tuple[Entry, bytes]] = []
        self._terms: list[tuple[int, Sequence[str]]] = []
        self._vectors: dict[int, Vectors] = {}
        self._keyword_only: set[int] = set()
        self._closed: list[int] = []
        self._speakers: set[str] = set()
        self._languages: set[str] = set()
        self._sentences: list[Sentence] = []

    def update(self, record: Record, operations: list[Operation]) -> None:
        """Gather what the operations on one record, its assertions and its passages do to the index."""
        new_rows = [operation.after for operation in operations if operation.after and not operation.before]
        is_rewritten = any(isinstance(operation.row, Record) for operation in operations)
        texts = record_texts(record, _end_names(self._view, record)) if is_rewritten else []
        if any(isinstance(row, Record) for row in new_rows):
            number = self._index.assign_number(record.id)
        else:
            number = self._index.number(record.id)
            texts = self._close_outdated(record, operations, texts, is_rewritten=is_rewritten)
        assertions = [row for row in new_rows if isinstance(row, Assertion)]
        said_at = assertions[0].said_at if assertions else record.at
        info = EntryInfo(said_at, number, self._view.position, 0, 0, 0, 0, _record_flags(record))
        for text in texts:
            key = self._add(record, text, info)
            if record.kind == "claim" and text == record.text:
                self._sentences.append(pairs_by_keyword.sentence_of(record, key))
        for assertion in assertions:
            if assertion.wording:
                self._add(record, assertion.wording, info._replace(at=assertion.said_at), assertion=assertion.id)
        passages = [row for row in new_rows if isinstance(row, Passage)]
        self._add_passages(record, [*passages, *_reattributed(operations)], info)

    def write(self) -> NewEntries:
        index = self._index
        settled = self._vectors.keys() | self._keyword_only
        unembedded = [entry.key for entry, _ in self._added if entry.key not in settled]
        if self._closed:
            index.close(self._closed, self._view.position)
        index.add(self._added)
        index.add_to_backlog(unembedded)
        postings.add(index.blocks, self._terms)
        if self._languages:
            index.add_languages(self._languages)
        for name in self._speakers:
            words = analyser.fold(name).split()[:4]  # "Ana Silva" answers to either name
            index.add_speakers((word, entries.speaker_code(name)) for word in words)
        self._write_vectors_and_pairs()
        return NewEntries(len(self._added), unembedded)

    def _write_vectors_and_pairs(self) -> None:
        """Pair each sentence once: by meaning if it has a vector, and otherwise by keywords."""
        tables = self._view.tables
        with_vector = [sentence for sentence in self._sentences if sentence.entry in self._vectors]
        without_vector = [sentence for sentence in self._sentences if sentence.entry not in self._vectors]
        pairs_by_keyword.add_sentences(tables.similar, self._view.position, self._sentences)
        pairs_by_keyword.pair(tables.similar, without_vector)
        if self._embedded and self._vectors:
            vectors.store_new(tables, self._embedded, self._vectors, with_vector)

    def _close_outdated(
        self, record: Record, operations: list[Operation], texts: list[str], *, is_rewritten: bool
    ) -> list[str]:
        """Close the record's entries that no longer hold, and return those of `texts` that have no entry."""
        removed = {operation.before.id for operation in operations if operation.before and not operation.after}
        removed.update(passage.id for passage in _reattributed(operations))
        if not (removed or is_rewritten):
            return texts
        has_moved = record.kind == "claim" and any(_moves(operation) for operation in operations)
        is_redated = any(_redates(operation) for operation in operations)
        missing = list(texts)
        for entry in self._index.open_entries(record.id):
            row_id = entry.passage or entry.assertion
            if row_id:
                if row_id in removed:
                    self._closed.append(entry.key)
            elif entry.text in missing and not (has_moved or is_redated):
                missing.remove(entry.text)
            elif is_rewritten:
                self._closed.append(entry.key)
        return missing

    def _add_passages(self, record: Record, passages: list[Passage], record_info: EntryInfo) -> None:
        is_conversation = record.type == "conversation"
        last_talk = 0
        key = 0
        next_ordinal = 0
        for passage, following in zip(passages, [*passages[1:], None], strict=False):
            is_whole = not passage.piece and not (following and following.piece)
            if is_conversation and passage.ordinal != next_ordinal:  # it follows what an earlier change stored
                last_talk = self._index.talk_before(self._view.position, record.id, passage.ordinal) or last_talk
            next_ordinal = passage.ordinal + 1
            previous = last_talk
            if passage.step:
                previous = key if passage.piece else 0
            info = record_info._replace(
                at=record.at if passage.at is None else passage.at,
                speaker=entries.speaker_code(passage.speaker),
                previous=previous,
                piece=min(passage.piece, 0xFFFF) if is_conversation else 0,
                flags=_passage_flags(record, passage, is_whole=is_whole),
            )
            key = self._add(record, heading_of(record, passage), info, passage=passage)
            if not passage.step:
                last_talk = key
            self._speakers.add(passage.speaker)

    def _add(
        self, record: Record, text: str, info: EntryInfo, *, passage: Passage | None = None, assertion: str = ""
    ) -> int:
        """Gather one entry, and return its key. For a passage, `text` is its heading."""
        key = self._first + len(self._added)
        whole = f"{text}{passage.speaker} {passage.text}" if passage else text
        terms = analyser.terms(whole)
        languages = languages_of(whole)
        self._languages.update(languages)
        flags = info.flags
        if sum(map(terms.count, _FIRST_PERSON)) > sum(map(terms.count, _SECOND_PERSON)):
            flags |= entries.OWN
        others = forms(whole, languages)
        length = len(terms) + sum(not is_form(other) for other in others)  # a word that is spelled out is a term
        info = info._replace(length=min(length, 0xFFFF), flags=flags)
        entry = Entry(key, record.id, passage.id if passage else "", assertion, text)
        self._added.append((entry, LAYOUT.pack(*info)))
        self._terms.append((key, terms + others))
        if passage and passage.step in KEYWORD_ONLY_STEPS:
            self._keyword_only.add(key)
        elif self._embedded:
            vector = self._embedded.vectors.get(text + passage.text if passage else text)
            if vector is not None:
                self._vectors[key] = vector
        return key


def _record_after(view: View, id: str, operations: list[Operation]) -> Record:
    """Return the record as the change leaves it, even if that is as undone."""
    for operation in operations:
        if isinstance(operation.after, Record):
            return operation.after
    record = view.find(id)
    if record is None:
        (record,) = view.ledger.rows(Record, view.position, id=id)
    return record


def _reordered(view: View, operations: Sequence[Operation]) -> list[str]:
    """Return the older claims that may now have been said in another order: said again, redated or merged."""
    created = set()
    ids = []
    for operation in operations:
        row = operation.row
        if isinstance(row, Record) and not operation.before:
            created.add(row.id)
        elif isinstance(row, Assertion) and row.stance == "says":
            ids.append(row.record)
        elif isinstance(row, Link) and row.kind == "merged":
            ids += [row.source, row.target]
    older = (view.find(id) for id in dict.fromkeys(ids) if id not in created)
    return [record.id for record in older if record and record.kind == "claim"]


def _end_names(view: View, record: Record) -> list[str]:
    ends = [view.find(id) for id in (record.subject, record.object) if id]
    return [end.title for end in ends if end]


def _reattributed(operations: list[Operation]) -> list[Passage]:
    """Return the passages that get another speaker, time or kind of step, and so need new entries."""
    passages = []
    for operation in operations:
        before = operation.before
        after = operation.after
        if not (isinstance(before, Passage) and isinstance(after, Passage)):
            continue
        is_redated = before.at != after.at
        if is_redated or (before.speaker, before.step, before.outcome) != (after.speaker, after.step, after.outcome):
            passages.append(after)
    return passages


def _redates(operation: Operation) -> bool:
    before = operation.before
    after = operation.after
    return isinstance(before, Record) and isinstance(after, Record) and before.at != after.at


def _moves(operation: Operation) -> bool:
    """Tell whether a record goes to another world or project, where a claim has other similar claims."""
    before = operation.before
    after = operation.after
    if not (isinstance(before, Record) and isinstance(after, Record)):
        return False
    return (before.world, before.project) != (after.world, after.project)


def _record_flags(record: Record) -> int:
    if record.kind == "claim":
        return entries.CLAIM | entries.STATED
    if record.kind == "note":
        return entries.STATED
    if record.kind == "entity" and not record.text:
        return entries.BARE
    return 0


def _passage_flags(record: Record, passage: Passage, *, is_whole: bool) -> int:
    flags = _record_flags(record) | entries.PASSAGE
    if passage.at is not None:
        flags |= entries.DATED
    if passage.step:
        flags |= entries.STEP | _STEP_FLAGS.get(passage.step, 0)
    if passage.outcome == "failed":
        flags |= entries.FAILED
    if passage.step not in KEYWORD_ONLY_STEPS and has_time_expression(passage.text):
        flags |= entries.TIMED
    if record.type != "conversation":
        return flags
    flags |= entries.MESSAGE
    if passage.step:
        return flags
    if is_whole and len(passage.text.split()) <= _SHORT_WORDS:
        flags |= entries.SHORT
    if "?" in passage.text:
        flags |= entries.ASKS
    return flags


def _strings(value: Any, *, with_numbers: bool) -> Iterator[str]:
    """Yield every string in a JSON value, except the names of its members."""
    if isinstance(value, str) or (with_numbers and type(value) in (int, float)):
        yield str(value)
    elif isinstance(value, dict):
        yield from _strings(list(value.values()), with_numbers=with_numbers)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, with_numbers=with_numbers)
