"""A topic's brief: what is linked to it or matches it well. Weaker matches are at most `related`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import REAL, THING, Record, parse_citation
from erstwhile.model.replies import Reply, compact, without_empty
from erstwhile.model.requests.reads import Brief
from erstwhile.model.text.terms import query_terms, terms
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.sections import BY_TYPE, Sections, Sorter, freshness, passage_item, title_of, weight
from erstwhile.recall.reach import Reach
from erstwhile.recall.state import merges
from erstwhile.recall.state.history import predecessors, successors
from erstwhile.recall.state.merges import concerning, mentioned, named_in
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Vectors

Find = Callable[..., Iterator[Reply]]

# A match is good with over half of the query's terms, or a close meaning, or half of them and a loose one.
_CLOSE, _LOOSE = 0.45, 0.25
_READ = 300
_PASSAGES = 6
_NEIGHBOURS = 10


class _Match:
    """A search ranks everything, however far off. This tells what really concerns the query."""

    def __init__(self, view: View, query: str, vector: "Vectors | None") -> None:
        self._view, self._terms, self._vector = view, set(query_terms(query)), vector

    def grade(self, text: str, record: str, passage: str = "") -> str:
        shared = len(self._terms & set(terms(text))) / (len(self._terms) or 1)
        if shared > 0.5 or (closeness := self._closeness(record, passage)) >= _CLOSE:
            return "good"
        return ("", "loose", "good")[(shared == 0.5) + (closeness >= _LOOSE)]

    def _closeness(self, record: str, passage: str) -> float:
        if self._vector is None:
            return 0.0
        from erstwhile.recall.index import arrays

        keys = self._view.tables.brief.entry_keys(record, passage)
        _, found = arrays.load(self._view.index, keys, len(self._vector))
        return float((found @ self._vector).max(initial=0))


def for_topic(audience: Audience, request: Brief, find: Find, vector: "Vectors | None", most: int) -> Sections:
    view, worlds = audience.view, request.worlds or [REAL]
    sorter = Sorter(audience, worlds=worlds, most=most)
    anchor = _named(view, request.query, worlds)
    match = _Match(view, request.query, vector)
    search = partial(find, audience.reach)
    graded = [] if parse_citation(request.query) else _graded(view, match, search, most)
    good = [record for grade, record in graded if grade == "good"]
    if anchor and anchor.kind == "entity":
        if (anchor.text or anchor.type != THING) and audience.may_see(anchor):
            sorter.add("about", anchor)
        # A name's neighbours in meaning are other names, so only the words count here.
        by_words = _Match(view, request.query, None)
        good = [r for r in good if by_words.grade(_wording(r), r.id) == "good"]
    concerned = [*([anchor, *_linked(view, audience.reach, anchor)] if anchor else []), *good]
    concerned += [heir for record in concerned for heir in successors(view, record.id)]
    sorter.place(sorted(concerned, key=weight))
    sorter.add_ended([*concerned, *(old for r in sorter.placed.values() for old in predecessors(view, r.id)[:1])])
    for record in [*(r for _, r in graded), *_one_step_on(view, list(sorter.placed.values()))]:
        if record.text and sorter.holds(record) and record not in concerned:
            sorter.add("related", record)
    return sorter.sections | {"passages": _passages(audience, match, search, sorter)}


def _named(view: View, query: str, worlds: list[str]) -> Record | None:
    try:
        return named_in(view, query, worlds)
    except (NotFound, Refused):
        if parse_citation(query):
            raise
        return None


def _graded(view: View, match: _Match, find: Find, most: int) -> list[tuple[str, Record]]:
    """Decisions and the like are sought apart, so that a crowd of facts can't push them out."""
    searches = (find(types=list(BY_TYPE), limit=most * 2), find(kinds=["claim", "note", "entity"], limit=most * 2))
    graded: dict[str, tuple[str, Record]] = {}
    for hit in (hit for hits in searches for hit in islice(hits, most * 2) if hit["kind"] != "passage"):
        # A hit may stand for an older record, folded under it, that alone matches.
        for record in map(view.record, [hit["id"], *(old["id"] for old in hit.get("history", []))]):
            if record.id not in graded:
                graded[record.id] = match.grade(_wording(record), record.id), record
    return [(grade, record) for grade, record in graded.values() if grade]


def _wording(record: Record) -> str:
    return " ".join(
        [record.title, record.text[:20_000], *record.tags, *record.aliases, compact([*record.fields.values()])]
    )


def _linked(view: View, reach: Reach, anchor: Record) -> list[Record]:
    if not (ids := concerning(view, anchor.id)):
        return []
    linked = Selection(ids=ids, shares=reach.shares, statuses=["active", "merged"])
    read = partial(view.tables.brief.foremost, view.position, limit=_READ)
    typed = replace(linked, types=list(BY_TYPE))
    records = merges.roots(view, [r.id for r in (*read(typed, other_than=[]), *read(linked, other_than=list(BY_TYPE)))])
    # A need, or a decision kept as an entity, hangs on the far end of a relation.
    edges = (record for record in records if record.relation and record.status == "active")
    records += [end for edge in edges for end in mentioned(view, edge) if end.type in BY_TYPE]
    return sorted(records, key=lambda record: (weight(record), freshness(view, record)))


def _one_step_on(view: View, records: list[Record]) -> Iterator[Record]:
    entities = {e.id: e for record in records for e in mentioned(view, record) if e.kind == "entity"}
    for entity in islice(entities.values(), _NEIGHBOURS):
        yield entity
        if ids := concerning(view, entity.id):
            yield from view.tables.brief.foremost(view.position, Selection(ids=ids), other_than=[], limit=3)


def _passages(audience: Audience, match: _Match, find: Find, sorter: Sorter) -> list[Reply]:
    """Those that no record in the brief already speaks for."""
    view, items = audience.view, []
    quoted = {saying.passage for id in sorter.placed for saying in merges.sayings(view, id)}
    for hit in islice(find(kinds=["passage"], limit=_PASSAGES), _PASSAGES):
        passage = view.passage(hit["id"]) if hit["kind"] == "passage" and hit["id"] not in quoted else None
        if (
            passage
            and audience.is_told_passage(passage)
            and match.grade(hit["text"], passage.record, passage.id) == "good"
        ):
            items.append(
                passage_item(audience, passage) | without_empty(title=title_of(audience, view.record(passage.record)))
            )
    return items
