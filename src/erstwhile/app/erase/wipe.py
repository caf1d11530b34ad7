"""Carries a plan out on the ledger, inside the change that records it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from erstwhile.app.erase.index import unindex
from erstwhile.app.erase.matching import strings
from erstwhile.app.erase.plan import Plan, ids_of
from erstwhile.app.erase.projects import forget_names, without_texts
from erstwhile.app.erase.secrets import Redaction
from erstwhile.app.erase.stamps import forget_branches, forget_names_of_code
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part
from erstwhile.model.records import Assertion, Link, Mark, Operation, Passage, Record, Row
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
from erstwhile.recall.state import merges
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View
from erstwhile.store.erasure import LedgerEraser
from erstwhile.writing.draft import Draft
from erstwhile.writing.foreign.entry import checked
from erstwhile.writing.revise.amend import merge_if_repeated
from erstwhile.writing.tombstones import ensure_hasher, veiled

R = TypeVar("R", bound=Row)


def wipe(draft: Draft, plan: Plan) -> None:
    """Delete and rewrite all that the plan names, leave tombstones, and clean the index."""
    view = draft.view
    eraser = view.tables.eraser
    untrusted = [root for root in merges.roots(view, plan.resting) if is_untrusted(view, root)]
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
    edits = plan.assertion_edits
    eraser.rewrite(Assertion, list(edits), lambda assertion: replace(assertion, **edits[assertion.id]))
    eraser.rewrite(Mark, plan.ties, lambda tie: replace(tie, value={}))  # an empty one keeps the hook from tying again
    eraser.rewrite(Record, list(plan.descriptions), lambda entity: without_texts(entity, plan.descriptions[entity.id]))
    _rewrite_sources(view, plan, hasher)
    forget_branches(view, plan.branches)
    forget_names_of_code(view, {*edits, *plan.chosen.redaction.ids})
    if plan.project_names:
        forget_names(view, plan.project_names)
    view.known.clear()
    # Losing its only evidence must not make a claim look trustworthy.
    cleared = [record.id for record in untrusted if not is_untrusted(view, record)]
    eraser.rewrite(Record, cleared, lambda record: replace(record, untrusted=True))
    unindex(view, plan)
    view.known.clear()
    _merge_duplicates(draft, plan.chosen.redaction)


def _add(draft: Draft, marks: list[Mark]) -> None:
    draft.apply([Operation(None, replace(mark, authority="owner")) for mark in marks])


def _erased_marks(plan: Plan) -> Iterator[Mark]:
    """Yield a mark for each erased row. Where only text goes, a mark without an id puts the erasure on record."""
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


def _merge_duplicates(draft: Draft, redaction: Redaction) -> None:
    """Merge the claims that differed only in a secret, where the rules allow it."""
    for id in dict.fromkeys(record.id for record, _ in redaction.records if record.kind == "claim"):
        claim = draft.view.find(id)
        if claim and claim.status == "active":
            with suppress(Refused), checked(draft):
                merge_if_repeated(draft, claim)


def _put(eraser: LedgerEraser, row: type[R], pairs: list[tuple[R, R]]) -> None:
    """Replace each old version with its new one."""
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

    def cleaned(passage: Passage) -> Passage:
        return replace(passage, locator=without_headings(passage.locator, plan.headings[passage.record]))

    eraser = view.tables.eraser
    eraser.rewrite(Record, [*plan.titles, *plan.headings], source)
    left = view.ledger.versions(Passage, view.position, record=[id for id, names in plan.headings.items() if names])
    eraser.rewrite(Passage, ids_of(passage for passage in left if cleaned(passage) != passage), cleaned)


def _tombstones(view: View, plan: Plan, hasher: Hasher) -> Iterator[tuple[str, str]]:
    """Yield each tombstone's kind and name. They shut out what the owner meant, and nothing that only went along."""
    holders = {*(passage.record for passage in plan.passages), *plan.titles}
    records = view.ledger.versions(Record, view.position, id=sorted(holders))
    for record in records:
        yield from ((TOMBSTONE, name) for name in _of_record(record, plan, hasher))
    conversations = {record.id for record in records if record.type == "conversation"}
    passages = [passage for passage in plan.passages if passage.id not in plan.may_return]
    for part in _messages([passage for passage in passages if passage.speaker or passage.record in conversations]):
        yield TOMBSTONE, hasher.message(part)
        if part.origin:
            yield TOMBSTONE, hasher.label("origin", part.origin)
    written = [passage for passage in passages if passage.record not in conversations]
    for passage in written:
        tokens = TOKEN.findall(passage.text)
        yield TOMBSTONE, hasher.text(tokens)
        if len(tokens) >= OPENING_TOKENS:
            yield OPENING, hasher.opening(tokens)
    # An edit elsewhere in a passage must not bring the text back with it.
    needle = plan.chosen.needle
    for passage in written:
        for sentence in SENTENCE.findall(passage.text):
            if needle and needle.is_in(sentence) and any(map(str.isalnum, sentence)):
                yield TOMBSTONE, hasher.sentence(sentence)


def _of_record(record: Record, plan: Plan, hasher: Hasher) -> Iterator[str]:
    """Yield the names of the tombstones for a source or a note."""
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
    """Yield the messages that these passages were cut from."""
    for _, group in groupby(
        passages, key=lambda passage: (passage.record, passage.since, passage.ordinal - passage.piece)
    ):
        first, *rest = group
        yield Part(
            "".join(passage.text for passage in (first, *rest)), first.locator, first.speaker, first.at, first.origin
        )
