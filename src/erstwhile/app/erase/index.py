"""Takes erased text out of the search index, in place: a rebuild would have to embed the whole space again."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from erstwhile.app.erase.plan import Plan, ids_of
from erstwhile.model.records import Passage, Record, new_id
from erstwhile.model.text.terms import fold, terms
from erstwhile.model.text.word_forms import forms
from erstwhile.model.tombstones import BLANK
from erstwhile.recall.index import postings
from erstwhile.recall.index.entries import LAYOUT, EntryInfo, speaker_code
from erstwhile.recall.view import View
from erstwhile.store.erasure import IndexEraser
from erstwhile.store.index import BUCKETS, Entry

_LAST = 2**32 - 1

_NEVER_VISIBLE = LAYOUT.pack(*EntryInfo(at=0, record=0, since=_LAST, speaker=0, previous=0, piece=0, length=0, flags=0))


def unindex(view: View, plan: Plan) -> None:
    """Take the plan's text out of the index. Call it once the ledger is wiped."""
    eraser = view.tables.index_eraser
    records = ids_of(plan.records)
    gone = plan.ids | set(ids_of(plan.assertions))
    replaced = _replaced_texts(view, plan)
    redacted = {passage.id: passage.record for passage, _ in plan.chosen.redaction.passages}
    said = (assertion.record for assertion in plan.assertions)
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
    infos = dict(_relinked(entries, blanked))
    if blanked or reworded:
        eraser.drop_vectors({*blanked, *reworded})
        languages = view.index.summary().languages
        changed = [entry for entry in left if entry.key in reworded]
        kept = {entry.key: _addresses(view, entry, reworded[entry.key], languages) for entry in changed}
        emptied = kept.keys() - _drop_postings(eraser, blanked, kept)
        for entry, packed in entries:
            if entry.key in emptied:
                without_terms = EntryInfo(*LAYOUT.unpack(infos.get(entry.key, packed)))._replace(length=0)
                infos[entry.key] = LAYOUT.pack(*without_terms)
    eraser.set_traits(infos)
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
    """Return an entry's text without the erased title and headings.

    A passage's entry starts with its source's title and its headings, one on each line.
    """
    names = plan.titles.get(entry.record, set()) | plan.headings.get(entry.record, set())
    return "".join(line for line in entry.text.splitlines(keepends=True) if line.rstrip("\n") not in names)


def _relinked(entries: list[tuple[Entry, bytes]], blanked: set[int]) -> Iterator[tuple[int, bytes]]:
    """Yield the new info of each entry that followed an erased passage, and now follows the one before that."""
    before: dict[int, int] = {}
    for entry, packed in entries:
        info = EntryInfo(*LAYOUT.unpack(packed))
        previous = before.get(info.previous, info.previous)
        if entry.key in blanked:
            before[entry.key] = previous
        elif previous != info.previous:
            yield entry.key, LAYOUT.pack(*info._replace(previous=previous))


def _addresses(view: View, entry: Entry, text: str, languages: tuple[str, ...]) -> set[tuple[int, int]]:
    """Return where the postings of an entry with this text belong, in whichever language it was indexed."""
    if entry.passage:
        passage = view.ledger.versions(Passage, view.position, id=entry.passage)[-1]
        text = f"{text}{passage.speaker} {passage.text}"
    return set(map(postings.address, terms(text) + forms(text, languages)))


def _drop_postings(eraser: IndexEraser, blanked: set[int], kept: dict[int, set[tuple[int, int]]]) -> set[int]:
    """Return those of `kept` that still have a posting. It reads every block, and so needs no old terms."""
    posted = set()
    touched = np.zeros(max([*blanked, *kept]) + 2, np.bool_)
    touched[[*blanked, *kept]] = True

    def stays(buckets: NDArray[np.uint16], found: NDArray[np.uint64]) -> NDArray[np.bool_]:
        keys = found.view(np.int64) >> postings.KEY_SHIFT & _LAST
        mask = ~touched.take(keys, mode="clip")
        if not kept:
            return mask
        for place in np.flatnonzero(~mask):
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
