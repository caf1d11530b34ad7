"""Carries a plan out on the ledger, inside the change that records it.

Takes erased text out of the search index, in place: a rebuild would have to embed the whole store again.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from erstwhile.app.erase.matching import strings
from erstwhile.app.erase.plan import Plan, ids_of
from erstwhile.app.erase.projects import forget_names, without_texts
from erstwhile.app.erase.secrets import Redaction
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part
from erstwhile.model.records import Assertion, Link, Mark, Operation, Passage, Record, Row, new_id
from erstwhile.model.text.terms import fold, terms
from erstwhile.model.tombstones import (
    BLANK,
    ERASED,
    MAY_RETURN,
    OPENING,
    OPENING_TOKENS,
    SECRETS,
    SENTENCE,
    TOKEN,
    TOMBSTONE,
    Hasher,
    without_headings,
)
from erstwhile.recall.index import postings
from erstwhile.recall.index.entries import LAYOUT, EntryInfo, speaker_code
from erstwhile.recall.state import merges
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View
from erstwhile.store.erasure import IndexEraser, LedgerEraser
from erstwhile.store.index import BUCKETS, Entry
from erstwhile.writing.draft import Draft
from erstwhile.writing.foreign.entry import checked
from erstwhile.writing.revise.amend import join_twin
from erstwhile.writing.tombstones import ensure_hasher, veiled

_LAST = 2**32 - 1
_NEVER_VISIBLE = LAYOUT.pack(*EntryInfo(at=0, record=0, since=_LAST, speaker=0, previous=0, piece=0, length=0, flags=0))


def unindex(view: View, plan: Plan) -> None:
    """Call it once the ledger is wiped."""
    eraser = view.tables.index_eraser
    records, gone = ids_of(plan.records), plan.ids | set(ids_of(plan.assertions))
    replaced = _replaced_texts(view, plan)
    redacted = {passage.id: passage.record for passage, _ in plan.chosen.redaction.passages}
    said = (one.record for one in plan.assertions)
    entries = eraser.entries_of([*records, *plan.titles, *plan.headings, *said, *replaced, *set(redacted.values())])
    blanked = {entry.key for entry, _ in entries if {entry.record, entry.passage, entry.assertion} & gone}
    left = [entry for entry, _ in entries if entry.key not in blanked]
    reworded = {}
    for entry in left:
        text = _heading(entry, plan)
        for old, new in replaced.get(entry.record, ()):
            text = text.replace(old, new)
        if text != entry.text or entry.passage in redacted:
            reworded[entry.key] = text
    eraser.blank(sorted(blanked), BLANK, _NEVER_VISIBLE)
    eraser.reword(reworded)
    traits = dict(_relinked(entries, blanked))
    if blanked or reworded:
        eraser.drop_vectors({*blanked, *reworded})
        kept = {entry.key: _addresses(view, entry, reworded[entry.key]) for entry in left if entry.key in reworded}
        emptied = kept.keys() - _drop_postings(eraser, blanked, kept)
        for entry, packed in entries:
            if entry.key in emptied:
                without_terms = EntryInfo(*LAYOUT.unpack(traits.get(entry.key, packed)))._replace(length=0)
                traits[entry.key] = LAYOUT.pack(*without_terms)
    eraser.set_traits(traits)
    speakers = {passage.speaker for passage in plan.passages}
    staying = view.tables.eraser.speakers_among(sorted(speakers))
    eraser.forget(records, [speaker_code(name) for name in speakers - staying])
    view.index.add_speakers((word, speaker_code(name)) for name in staying for word in fold(name).split()[:4])
    # Every process that has the space open drops its arrays, and any vector that it is still making.
    view.index.set_state("epoch", new_id())


def _replaced_texts(view: View, plan: Plan) -> dict[str, list[tuple[str, str]]]:
    """Return, by record, the texts that its entries lose, longest first, each with what takes its place."""
    texts = {id: dict(pairs) for id, pairs in plan.chosen.redaction.texts.items()}
    for id, descriptions in plan.descriptions.items():
        texts.setdefault(id, {}).update(dict.fromkeys(descriptions, ""))
    # A claim's entry has the names of its subject and object.
    for old, new in plan.chosen.redaction.records:
        if old.kind == "entity" and old.title != new.title:
            for end in ("subject", "object"):
                for claim in view.ledger.versions(Record, view.position, **{end: old.id}):
                    texts.setdefault(claim.id, {})[old.title] = new.title
    return {id: sorted(pairs.items(), key=lambda pair: -len(pair[0])) for id, pairs in texts.items()}


def _heading(entry: Entry, plan: Plan) -> str:
    """A passage's entry starts with its source's title and its headings, one on each line."""
    names = plan.titles.get(entry.record, set()) | plan.headings.get(entry.record, set())
    return "".join(line for line in entry.text.splitlines(keepends=True) if line.rstrip("\n") not in names)


def _relinked(entries: list[tuple[Entry, bytes]], blanked: set[int]) -> Iterator[tuple[int, bytes]]:
    """The passage after an erased one now follows the one before it."""
    before: dict[int, int] = {}
    for entry, packed in entries:
        traits = EntryInfo(*LAYOUT.unpack(packed))
        previous = before.get(traits.previous, traits.previous)
        if entry.key in blanked:
            before[entry.key] = previous
        elif previous != traits.previous:
            yield entry.key, LAYOUT.pack(*traits._replace(previous=previous))


def _addresses(view: View, entry: Entry, text: str) -> set[tuple[int, int]]:
    if entry.passage:
        passage = view.ledger.versions(Passage, view.position, id=entry.passage)[-1]
        text = f"{text}{passage.speaker} {passage.text}"
    return set(map(postings.address, terms(text)))


def _drop_postings(eraser: IndexEraser, blanked: set[int], kept: dict[int, set[tuple[int, int]]]) -> set[int]:
    """Return those of `kept` that still have a posting. It reads every block, and so needs no old terms."""
    posted = set()
    touched = np.zeros(max([*blanked, *kept]) + 2, np.bool_)
    touched[[*blanked, *kept]] = True

    def stays(buckets: NDArray[np.uint16], found: NDArray[np.uint64]) -> NDArray[np.bool_]:
        keys = found.view(np.int64) >> postings.KEY_SHIFT & _LAST
        mask = ~touched.take(keys, mode="clip")
        for place in np.flatnonzero(~mask) if kept else ():
            address = int(buckets[place]), int(found[place]) >> postings.HASH_SHIFT
            mask[place] = address in kept.get(int(keys[place]), ())
            if mask[place]:
                posted.add(int(keys[place]))
        return mask

    def fresh(_: int, block: bytes) -> bytes:
        rows = np.frombuffer(block, postings.FRESH)
        return rows[stays(rows["bucket"], rows["posting"].copy())].tobytes()

    def sealed(key: int, block: bytes) -> bytes:
        found = np.frombuffer(block, "<u8")
        return found[stays(np.full(len(found), key % BUCKETS, np.uint16), found)].tobytes()

    eraser.sift_fresh(fresh)
    eraser.sift_sealed(sealed)
    return posted


R = TypeVar("R", bound=Row)


def wipe(draft: Draft, plan: Plan) -> None:
    view, eraser = draft.view, draft.view.tables.eraser
    tainted = [root for root in merges.roots(view, plan.resting) if is_untrusted(view, root)]
    _add(draft, list(_erased_marks(plan)))
    hasher = ensure_hasher(draft)
    _add(draft, [Mark(kind=kind, name=name, value={}) for kind, name in dict.fromkeys(_tombstones(view, plan, hasher))])
    _redact(view, plan.chosen.redaction, hasher)
    eraser.unmerge([link for link in plan.links if link.kind == "merged"])
    view.tables.usage.clear()  # a query may hold the erased text in any wording
    eraser.delete(Record, ids_of(plan.records))
    eraser.delete(Passage, ids_of(plan.passages))
    eraser.delete(Assertion, ids_of(plan.assertions))
    eraser.delete(Link, ids_of(plan.links))
    eraser.delete_proposals([proposal.id for proposal in plan.proposals])
    eraser.set_reasons(plan.reasons, BLANK)
    eraser.rewrite(Mark, plan.verdicts, lambda mark: replace(mark, value=mark.value | {"reason": BLANK}))
    eraser.rewrite(Assertion, list(plan.sayings), lambda saying: replace(saying, **plan.sayings[saying.id]))
    eraser.rewrite(Mark, plan.ties, lambda tie: replace(tie, value={}))  # an empty one keeps the hook from tying again
    eraser.rewrite(Record, list(plan.descriptions), lambda one: without_texts(one, plan.descriptions[one.id]))
    _rewrite_sources(view, plan, hasher)
    if plan.project_names:
        forget_names(view, plan.project_names)
    view.known.clear()
    # Losing its only evidence must not make a claim look trustworthy.
    cleared = [record.id for record in tainted if not is_untrusted(view, record)]
    eraser.rewrite(Record, cleared, lambda record: replace(record, untrusted=True))
    unindex(view, plan)
    view.known.clear()
    _join_twins(draft, plan.chosen.redaction)


def _add(draft: Draft, marks: list[Mark]) -> None:
    draft.apply([Operation(None, replace(mark, authority="owner")) for mark in marks])


def _erased_marks(plan: Plan) -> Iterator[Mark]:
    """Where only text goes and no row, a mark without an id still puts the erasure on record."""
    ids = plan.ids
    for id in sorted(ids):
        yield Mark(kind=ERASED, name=id, value={MAY_RETURN: True} if id in plan.may_return else {})
    if plan.chosen.redaction.ids:
        yield Mark(kind=ERASED, name="", value={SECRETS: True})
    elif not ids:
        yield Mark(kind=ERASED, name="", value={})


def _redact(view: View, redaction: Redaction, hasher: Hasher) -> None:
    eraser = view.tables.eraser
    _put(eraser, Record, redaction.records)
    _put(eraser, Passage, redaction.passages)
    _put(eraser, Assertion, redaction.assertions)
    _put(eraser, Mark, redaction.marks)
    for _, proposal in redaction.proposals:
        view.tables.proposals.update(proposal)
    for id, reason in redaction.reasons.items():
        eraser.set_reasons([id], reason)
    sources = list({passage.record for passage, _ in redaction.passages})
    eraser.rewrite(Record, sources, lambda source: _with_veiled_origin(source, hasher))


def _join_twins(draft: Draft, redaction: Redaction) -> None:
    """Merge the claims that differed only in a secret, where the rules allow it."""
    for id in dict.fromkeys(record.id for record, _ in redaction.records if record.kind == "claim"):
        claim = draft.view.find(id)
        if claim and claim.status == "active":
            with suppress(Refused), checked(draft):
                join_twin(draft, claim)


def _put(eraser: LedgerEraser, row: type[R], pairs: list[tuple[R, R]]) -> None:
    by_id = defaultdict(list)
    for old, new in pairs:
        by_id[old.id].append((old, new))

    def replacement(version: R) -> R:
        return next((new for old, new in by_id[version.id] if old == version and old.since == version.since), version)

    eraser.rewrite(row, list(by_id), replacement)


def _with_veiled_origin(record: Record, hasher: Hasher) -> Record:
    return replace(record, origin=veiled(hasher, record.origin)) if record.origin.startswith("ingest:") else record


def _rewrite_sources(view: View, plan: Plan, hasher: Hasher) -> None:
    def source(record: Record) -> Record:
        title = BLANK if record.title in plan.titles.get(record.id, ()) else record.title
        return _with_veiled_origin(replace(record, title=title), hasher)

    def passage(one: Passage) -> Passage:
        return replace(one, locator=without_headings(one.locator, plan.headings[one.record]))

    eraser = view.tables.eraser
    eraser.rewrite(Record, [*plan.titles, *plan.headings], source)
    left = view.ledger.versions(Passage, view.position, record=[id for id, names in plan.headings.items() if names])
    eraser.rewrite(Passage, ids_of(one for one in left if passage(one) != one), passage)


def _tombstones(view: View, plan: Plan, hasher: Hasher) -> Iterator[tuple[str, str]]:
    """Yield the kind and name of each. They shut out what the owner meant, and nothing that only went along."""
    holders = {*(passage.record for passage in plan.passages), *plan.titles}
    records = view.ledger.versions(Record, view.position, id=sorted(holders))
    for record in records:
        yield from ((TOMBSTONE, name) for name in _of_record(record, plan, hasher))
    talks = {record.id for record in records if record.type == "conversation"}
    passages = [passage for passage in plan.passages if passage.id not in plan.may_return]
    for part in _messages([passage for passage in passages if passage.speaker or passage.record in talks]):
        yield TOMBSTONE, hasher.message(part)
        if part.origin:
            yield TOMBSTONE, hasher.label("origin", part.origin)
    for tokens in (TOKEN.findall(passage.text) for passage in passages if passage.record not in talks):
        yield TOMBSTONE, hasher.text(tokens)
        if len(tokens) >= OPENING_TOKENS:
            yield OPENING, hasher.opening(tokens)
    # An edit elsewhere in a passage must not bring the text back with it.
    needle = plan.chosen.needle
    sentences = (one for passage in passages if passage.record not in talks for one in SENTENCE.findall(passage.text))
    for sentence in sentences:
        if needle and needle.is_in(sentence) and any(map(str.isalnum, sentence)):
            yield TOMBSTONE, hasher.sentence(sentence)


def _of_record(record: Record, plan: Plan, hasher: Hasher) -> Iterator[str]:
    needle = plan.chosen.needle
    if record.id in plan.chosen.whole:
        if record.origin:
            yield hasher.label("source", record.origin)
        yield hasher.label("title", record.title, "")
        return
    # A title that was taken from an erased passage needs none for its path: it is known by that passage.
    if record.title in plan.titles.get(record.id, ()):
        yield hasher.label("title", record.title, "")
    if needle is None:
        return
    if needle.is_in(record.title):
        yield hasher.label("title", record.title, "")
        yield hasher.label("title", record.title, record.origin)
    if record.id in plan.may_return:
        yield from (hasher.label("name", name) for name in (*record.tags, *record.aliases) if needle.is_in(name))
        for name, value in record.fields.items():
            if needle.is_in(name, *strings(value)):
                yield hasher.field(name, value)


def _messages(passages: list[Passage]) -> Iterator[Part]:
    for _, group in groupby(passages, key=lambda one: (one.record, one.since, one.ordinal - one.piece)):
        first, *rest = group
        yield Part("".join(one.text for one in (first, *rest)), first.locator, first.speaker, first.at, first.origin)
