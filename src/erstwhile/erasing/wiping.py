"""Carries a plan out on the ledger, inside the change that records it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from erstwhile.erasing.planning import Plan, ids_of
from erstwhile.erasing.unindexing import unindex
from erstwhile.model.changes import Operation
from erstwhile.model.material import Part
from erstwhile.model.records import Assertion, Link, Mark, Passage, Record
from erstwhile.model.tombstones import (
    BLANK,
    ERASED,
    OPENING,
    OPENING_TOKENS,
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
from erstwhile.writing.draft import Draft
from erstwhile.writing.tombstones import ensure_hasher, veiled


def wipe(draft: Draft, plan: Plan) -> None:
    view, eraser = draft.view, LedgerEraser(draft.view.ledger.connection)
    tainted = [root for root in merges.roots(view, plan.resting) if is_untrusted(view, root)]
    # Where only a reason or a title goes, a mark without an id still puts the erasure on record.
    _mark(draft, [(ERASED, id) for id in sorted(plan.ids) or [""]])
    hasher = ensure_hasher(draft)
    _mark(draft, list(dict.fromkeys(_tombstones(view, plan, hasher))))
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
    _rewrite_sources(view, plan, hasher)
    view.known.clear()
    # Losing its only evidence must not make a claim look trustworthy.
    cleared = [record.id for record in tainted if not is_untrusted(view, record)]
    eraser.rewrite(Record, cleared, lambda record: replace(record, untrusted=True))
    unindex(view, plan)
    view.known.clear()


def _mark(draft: Draft, marks: list[tuple[str, str]]) -> None:
    draft.apply([Operation(None, Mark(kind=kind, name=name, value={}, authority="owner")) for kind, name in marks])


def _rewrite_sources(view: View, plan: Plan, hasher: Hasher) -> None:
    def source(record: Record) -> Record:
        title = BLANK if record.title in plan.titles.get(record.id, ()) else record.title
        origin = veiled(hasher, record.origin) if record.origin.startswith("ingest:") else record.origin
        return replace(record, title=title, origin=origin)

    def passage(one: Passage) -> Passage:
        return replace(one, locator=without_headings(one.locator, plan.headings[one.record]))

    eraser = LedgerEraser(view.ledger.connection)
    eraser.rewrite(Record, [*plan.titles, *plan.headings], source)
    left = view.ledger.versions(Passage, view.position, record=[id for id, names in plan.headings.items() if names])
    eraser.rewrite(Passage, ids_of(one for one in left if passage(one) != one), passage)


def _tombstones(view: View, plan: Plan, hasher: Hasher) -> Iterator[tuple[str, str]]:
    holders = {*(passage.record for passage in plan.passages), *plan.titles}
    records = view.ledger.versions(Record, view.position, id=sorted(holders))
    gone = set(ids_of(plan.records))
    for record in records:
        # One that merely lost its last passage may come back with a new text.
        if record.id in plan.chosen.records and record.origin:
            yield TOMBSTONE, hasher.label("source", record.origin)
        if record.id in gone or record.title in plan.titles.get(record.id, ()):
            yield TOMBSTONE, hasher.label("title", record.title, "")
            yield TOMBSTONE, hasher.label("title", record.title, "" if record.id in gone else record.origin)
    talks = {record.id for record in records if record.type == "conversation"}
    for part in _messages([passage for passage in plan.passages if passage.speaker or passage.record in talks]):
        yield TOMBSTONE, hasher.message(part)
        yield from [(TOMBSTONE, hasher.label("origin", part.origin))] * bool(part.origin)
    for tokens in (TOKEN.findall(passage.text) for passage in plan.passages if passage.record not in talks):
        yield TOMBSTONE, hasher.text(tokens)
        yield from [(OPENING, hasher.opening(tokens))] * (len(tokens) >= OPENING_TOKENS)


def _messages(passages: list[Passage]) -> Iterator[Part]:
    for _, group in groupby(passages, key=lambda one: (one.record, one.since, one.ordinal - one.piece)):
        first, *rest = group
        yield Part("".join(one.text for one in (first, *rest)), first.locator, first.speaker, first.at, first.origin)
