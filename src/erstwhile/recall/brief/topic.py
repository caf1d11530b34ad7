"""A topic's brief: what is linked to it or matches it well. Weaker matches are at most `related`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import REAL, THING, Record, parse_citation
from erstwhile.model.replies import compact
from erstwhile.model.requests.reads import Brief, Search
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.text.terms import query_terms
from erstwhile.model.text.word_forms import QueryForms
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.items import Item, Sections, passage_item, title_of
from erstwhile.recall.brief.sections import SECTION_BY_TYPE, Sorter, freshness, standing, weight
from erstwhile.recall.hits import MAX_FOLDED
from erstwhile.recall.reach import Reach
from erstwhile.recall.search.fold import Match
from erstwhile.recall.search.load import find
from erstwhile.recall.search.query import Question
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges
from erstwhile.recall.state.code_changes import preload_code
from erstwhile.recall.state.history import predecessors, successors
from erstwhile.recall.state.merges import concerning, mentioned, named_in
from erstwhile.recall.state.updates import kept_beside
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection
from erstwhile.system.embedders.languages import is_foreign, misreads

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Vectors

Grade = Literal["good", "loose", "none"]

# The cosines of a close meaning and of a loose one.
_CLOSE = 0.45
_LOOSE = 0.25
_MAX_LINKED = 300
_MAX_PASSAGES = 6
_MAX_ENTITIES = 10  # from which one more step is taken


def for_topic(space: Space, audience: Audience, request: Brief, question: Question, most: int) -> Sections:
    """Return the sections of the brief on the request's query, each with at most `most` items."""
    view = audience.view
    worlds = request.worlds or [REAL]
    sorter = Sorter(audience, worlds=worlds, most=most)
    anchor = _named(view, request.query, worlds)
    grader = _Grader(view, request.query, question.vector)

    matches = []
    if not parse_citation(request.query):
        # Decisions and the like are sought apart, so that a crowd of facts can't push them out.
        matches += _search(space, audience, request, question, types=list(SECTION_BY_TYPE), limit=most * 2)
        matches += _search(space, audience, request, question, kinds=["claim", "note", "entity"], limit=most * 2)
    graded = [(record, grader.grade_record(record)) for record in _records_of(matches)]
    good = [record for record, grade in graded if grade == "good"]
    if anchor and anchor.kind == "entity":
        if (anchor.text or anchor.type != THING) and audience.may_see(anchor):
            sorter.add("about", anchor)
        # What is close in meaning to a name is other names, so only the words count here.
        by_words = _Grader(view, request.query, None)
        good = [record for record in good if by_words.grade_record(record) == "good"]

    concerned = [anchor, *_linked(view, audience.reach, anchor), *good] if anchor else good
    concerned += [newer for record in concerned for newer in successors(view, record.id)]
    concerned += [old for record in concerned for old in kept_beside(view, record)]
    preload_code(view, concerned)
    sorter.place(sorted(concerned, key=lambda record: standing(view, record)))
    followed = [older for record in sorter.placed.values() for older in predecessors(view, record.id)[:1]]
    sorter.add_ended([*concerned, *followed])

    related = [record for record, grade in graded if grade != "none"]
    related += _one_step_on(view, list(sorter.placed.values()))
    for record in related:
        if record.text and sorter.holds(record) and record not in concerned:
            sorter.add("related", record)

    sections = sorter.sections()
    passage_matches = _search(space, audience, request, question, kinds=["passage"], limit=_MAX_PASSAGES)
    sections["passages"] = list(_passages(audience, grader, passage_matches, sorter))
    return sections


class _Grader:
    """Tells what really concerns the query, since a search ranks everything, however far off."""

    def __init__(self, view: View, query: str, vector: "Vectors | None") -> None:
        self._view = view
        self._terms = set(query_terms(query))
        self._forms = QueryForms.of(query, self._terms)
        is_misread = is_foreign(query) and misreads(view.index.summary().embedder, query)
        self._vector = None if is_misread else vector

    def grade_record(self, record: Record) -> Grade:
        parts = [record.title, record.text[:20_000], *record.tags, *record.aliases, compact([*record.fields.values()])]
        return self.grade(" ".join(parts), record.id)

    def grade(self, text: str, record: str, passage: str = "") -> Grade:
        """Grade the text of a record, or of one of its passages.

        It is good with over half of the query's terms, or a close meaning, or half of the terms and a loose meaning.
        """
        shared = len(self._terms & self._forms.terms_in(text)) / (len(self._terms) or 1)
        if shared > 0.5:
            return "good"
        closeness = self._closeness(record, passage)
        has_half = shared == 0.5
        if closeness >= _CLOSE or (has_half and closeness >= _LOOSE):
            return "good"
        if has_half or closeness >= _LOOSE:
            return "loose"
        return "none"

    def _closeness(self, record: str, passage: str) -> float:
        if self._vector is None:
            return 0.0
        from erstwhile.recall.index import arrays

        keys = self._view.tables.brief.entry_keys(record, passage)
        _, vectors = arrays.load(self._view.index, keys, len(self._vector))
        return float((vectors @ self._vector).max(initial=0))


def _search(space: Space, audience: Audience, request: Brief, question: Question, **filters: Any) -> list[Match]:
    """Return the query's best matches within the audience's reach, under the filters that `search` takes."""
    search = validate_request(Search, {"query": request.query, "worlds": request.worlds, **filters})
    reach = audience.reach
    return find(space, audience.view, search, question, reach.project, count=search.limit, reach=reach).matches


def _named(view: View, query: str, worlds: list[str]) -> Record | None:
    """Return the record that the query is the name or the id of. Only an unknown id is an error."""
    try:
        return named_in(view, query, worlds)
    except (NotFound, Refused):
        if parse_citation(query):
            raise
        return None


def _records_of(matches: list[Match]) -> list[Record]:
    """Return each matched record once, with the older ones folded under it, which alone may be what matched."""
    records: dict[str, Record] = {}
    for match in matches:
        if match.passage and match.record.kind == "source":
            continue
        for record in (match.record, *match.history[:MAX_FOLDED], *match.older[:MAX_FOLDED]):
            records.setdefault(record.id, record)
    return list(records.values())


def _linked(view: View, reach: Reach, anchor: Record) -> list[Record]:
    """Return the records in reach that name the anchor or are about it, the weightiest first."""
    ids = concerning(view, anchor.id)
    if not ids:
        return []
    queries = view.tables.brief
    types = list(SECTION_BY_TYPE)
    linked = Selection(ids=ids, shares=reach.shares, statuses=["active", "merged"])
    typed = queries.foremost(view.position, replace(linked, types=types), other_than=[], limit=_MAX_LINKED)
    others = queries.foremost(view.position, linked, other_than=types, limit=_MAX_LINKED)
    records = merges.roots(view, [record.id for record in (*typed, *others)])
    # A need, or a decision kept as an entity, hangs on the far end of a relation.
    edges = [record for record in records if record.relation and record.status == "active"]
    records += [end for edge in edges for end in mentioned(view, edge) if end.type in SECTION_BY_TYPE]
    return sorted(records, key=lambda record: (weight(record), freshness(view, record)))


def _one_step_on(view: View, records: list[Record]) -> Iterator[Record]:
    """Yield the first few entities that these records mention, each with the foremost records about it."""
    entities = {end.id: end for record in records for end in mentioned(view, record) if end.kind == "entity"}
    for entity in islice(entities.values(), _MAX_ENTITIES):
        yield entity
        ids = concerning(view, entity.id)
        if ids:
            yield from view.tables.brief.foremost(view.position, Selection(ids=ids), other_than=[], limit=3)


def _passages(audience: Audience, grader: _Grader, matches: list[Match], sorter: Sorter) -> Iterator[Item]:
    """Yield the passages that match well, and that no record in the brief already speaks for."""
    view = audience.view
    quoted = {assertion.passage for id in sorter.placed for assertion in merges.assertions_of(view, id)}
    for match in matches:
        passage = match.passage
        if passage is None or match.record.kind != "source" or passage.id in quoted:
            continue
        if audience.is_told_passage(passage) and grader.grade(passage.text, passage.record, passage.id) == "good":
            yield replace(passage_item(audience, passage), title=title_of(audience, view.record(passage.record)))
