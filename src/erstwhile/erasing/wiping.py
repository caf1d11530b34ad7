"""Carries a plan out on the ledger, inside the change that records it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from erstwhile.erasing.echoes import strings
from erstwhile.erasing.planning import Plan, ids_of
from erstwhile.erasing.projects import forget_names, without_texts
from erstwhile.erasing.secrets import Redaction
from erstwhile.erasing.unindexing import unindex
from erstwhile.model.changes import Operation
from erstwhile.model.errors import Refused
from erstwhile.model.material import Part
from erstwhile.model.records import Assertion, Link, Mark, Passage, Record, Row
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
from erstwhile.recall import merges
from erstwhile.recall.trust import is_untrusted
from erstwhile.recall.view import View
from erstwhile.store import queries
from erstwhile.store.erasure import LedgerEraser
from erstwhile.store.proposals import Proposals
from erstwhile.writing.amending import join_twin
from erstwhile.writing.draft import Draft
from erstwhile.writing.retelling import checked
from erstwhile.writing.tombstones import ensure_hasher, veiled

R = TypeVar("R", bound=Row)


def wipe(draft: Draft, plan: Plan) -> None:
    view, eraser = draft.view, LedgerEraser(draft.view.ledger.connection)
    tainted = [root for root in merges.roots(view, plan.resting) if is_untrusted(view, root)]
    _add(draft, list(_erased_marks(plan)))
    hasher = ensure_hasher(draft)
    _add(draft, [Mark(kind=kind, name=name, value={}) for kind, name in dict.fromkeys(_tombstones(view, plan, hasher))])
    _redact(view, plan.chosen.redaction, hasher)
    eraser.unmerge([link for link in plan.links if link.kind == "merged"])
    queries.clear(view.ledger.connection)  # a query may hold the erased text in any wording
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
    eraser = LedgerEraser(view.ledger.connection)
    _put(eraser, Record, redaction.records)
    _put(eraser, Passage, redaction.passages)
    _put(eraser, Assertion, redaction.assertions)
    _put(eraser, Mark, redaction.marks)
    for _, proposal in redaction.proposals:
        Proposals(view.ledger.connection).update(proposal)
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

    eraser = LedgerEraser(view.ledger.connection)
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
