"""One space as it stood at one position of its ledger."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import name_facet, title_facet
from erstwhile.model.records import REAL, Assertion, Link, LinkKind, Mark, Passage, Record, parse_citation
from erstwhile.model.replies import headline
from erstwhile.model.text.casing import differ_in_case, is_path_or_flag
from erstwhile.model.time.zones import current_zone
from erstwhile.model.tombstones import ERASED
from erstwhile.recall.cache import PRELOADED_LINKS, ViewCache
from erstwhile.recall.caller_code import CallerCode
from erstwhile.store.ledger import Edition
from erstwhile.store.tables import Tables

P = ParamSpec("P")
T = TypeVar("T")

_UNREAD: Any = object()
_MOST_CITING = 50
_LAST_POSITION = 2**31 - 1
# A space has few marks of these kinds, and nearly every call needs them, so they are read together.
_COMMON_MARKS = ("vocabulary", "judge", "project", "rule", "muted")


@dataclass(frozen=True, slots=True)
class SharedReads:
    """The results that a space keeps from one read to the next, and the edition that this read sees."""

    edition: Edition
    results: dict[Any, Any]


def per_view(read: Callable[Concatenate["View", P], T]) -> Callable[Concatenate["View", P], T]:
    """Make a function work its result out once for each view. Its arguments must be ids and other plain values."""

    @wraps(read)
    def cached(view: "View", /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (read, args, *kwargs.items()) if kwargs else (read, args)
        result: T = view.known.derived.get(key, _UNREAD)
        if result is _UNREAD:
            result = read(view, *args, **kwargs)
            view.known.derived[key] = result
        return result

    return cached


def per_position(read: Callable[Concatenate["View", P], T]) -> Callable[Concatenate["View", P], T]:
    """Make a function keep its last result with the space, until any process writes, erases or restores.

    The result is for callers in the same time zone. The function must not depend on `now`, and nobody may alter its
    result. In a view that shares nothing with its space, such as a write's, the result lasts as long as the view's
    other derived values.
    """

    @wraps(read)
    def cached(view: "View", /, *args: P.args, **kwargs: P.kwargs) -> T:
        results = view.shared.results if view.shared else view.known.derived
        asked = (view.edition, view.position, current_zone(), args, kwargs)
        last: tuple[object, T] | None = results.get(read)
        if last is None or last[0] != asked:
            last = (asked, read(view, *args, **kwargs))
            results[read] = last
        return last[1]

    return cached


class View:
    """Reads a space's rows as they stood at `position`, each at most once."""

    def __init__(self, tables: Tables, *, space: str, position: int, now: int, all_approved: bool = False) -> None:
        self.all_approved = all_approved
        self.tables = tables
        self.ledger = tables.ledger
        self.index = tables.index
        self.space = space
        self.position = position
        self.now = now
        self.known = ViewCache()
        self.shared: SharedReads | None = None  # only in a view that does nothing but read
        self.code: CallerCode | None = None  # only in a view that answers someone who works in a checkout
        self.code_at: int | None = None  # the time whose code counts, unless it is the working tree's

    @property
    def edition(self) -> Edition | None:
        """The state of the whole space that the view's snapshot holds, if the view only reads."""
        return self.shared.edition if self.shared else None

    def at(self, position: int, now: int | None = None) -> "View":
        """Return a view of another position in the same transaction."""
        return View(self.tables, space=self.space, position=position, now=self.now if now is None else now)

    def next(self) -> "View":
        """Return a view of the following position, at which nothing may have been written yet."""
        following = self.at(self.position + 1)
        following.known.rows.marks.update((kind, self.marks(kind)) for kind in _COMMON_MARKS)
        return following

    @per_view
    def as_if_approved(self) -> "View":
        """Return a view in which what agents said binds the owner's records too."""
        approved = View(self.tables, space=self.space, position=self.position, now=self.now, all_approved=True)
        approved.known.rows = self.known.rows
        return approved

    def find(self, id: str) -> Record | None:
        """Return the record with this id, or None."""
        records = self.known.rows.records
        if id not in records:
            found = _without_undone(self.ledger.rows(Record, self.position, id=id))
            records[id] = found[0] if found else None
        return records[id]

    def find_all(self, ids: Iterable[str]) -> dict[str, Record]:
        """Return those of these records that exist, by id, read in one statement and without their histories."""
        records = self.known.rows.records
        ids = list(ids)
        unread = [id for id in ids if id not in records]
        if unread:
            records.update(dict.fromkeys(unread))
            self.records(id=unread)
        return {id: record for id in ids if (record := records[id])}

    def record(self, id: str) -> Record:
        """Return the record with this id, or raise an error that says why there is none."""
        record = self.find(id)
        if record:
            return record
        if self.is_erased(id):
            raise NotFound(f"{id} was erased by the owner, and can't be brought back.")
        if self.ledger.changes(id=id) or (id and self.ledger.changes(batch=id, limit=1)):
            raise NotFound(f"{id} is a change, not a record. `timeline`, or `erstwhile log {id}`, shows changes.")
        raise NotFound(f'No record has the id "{headline(id)}" in the space {self.space}. Search for it to get its id.')

    def is_erased(self, id: str) -> bool:
        """Tell whether the id was erased at any position: what was erased is gone from the past too."""
        return bool(id and self.ledger.versions(Mark, _LAST_POSITION, kind=ERASED, name=id))

    def records(self, **columns: Any) -> list[Record]:
        """Return the records that have these values, in the order written."""
        records = _without_undone(self.ledger.rows(Record, self.position, **columns))
        self.known.rows.records.update((record.id, record) for record in records)
        return records

    def with_facet(self, *facets: str) -> list[Record]:
        """Return the records that have any of these facets."""
        rows = self.known.rows
        if len(facets) == 1 and facets[0] in rows.with_facet:
            return list(rows.with_facet[facets[0]])
        found = _without_undone(self.ledger.with_facet(self.position, list(facets)))
        rows.records.update((record.id, record) for record in found)
        if len(facets) == 1 or not found:  # otherwise it isn't known which record has which
            rows.with_facet.update((facet, list(found)) for facet in facets)
        return found

    def values(self, subject: str, relation: str) -> list[Record]:
        """Return the claims with exactly this subject and relation, in the order written."""
        values = self.known.rows.values
        if (subject, relation) not in values:
            values[subject, relation] = self.records(subject=subject, relation=relation)
        return values[subject, relation]

    def passage(self, id: str) -> Passage | None:
        """Return a passage, even one that has given way to a newer text: a citation must still lead to it."""
        self.read_passages([id])
        passage = self.known.rows.passages[id]
        return passage if passage and self.find(passage.record) else None

    def citing(self, passage: str) -> list[Assertion]:
        """Return the first assertions that have this passage as evidence."""
        citing = self.known.rows.citing
        if passage not in citing:
            citing[passage] = self.ledger.rows(Assertion, self.position, passage=passage, limit=_MOST_CITING)
        return citing[passage]

    def stands(self, passage: Passage) -> bool:
        """Tell whether a passage is still a part of its record's text."""
        ends = self.known.rows.passage_ends
        version = (passage.id, passage.since)
        if version not in ends:
            ends[version] = self.ledger.closed_at(passage)
        end = ends[version]
        return not end or end > self.position

    def passages(self, record: str) -> list[Passage]:
        """Return a record's passages, in order."""
        return self.ledger.passages(self.position, record)

    def assertions(self, record: str) -> list[Assertion]:
        """Return a record's own assertions, in ledger order."""
        assertions = self.known.rows.assertions
        if record not in assertions:
            found = self.ledger.rows(Assertion, self.position, record=record)
            assertions[record] = sorted(found, key=lambda assertion: assertion.ordinal)
        return assertions[record]

    def links_from(self, record: str) -> list[Link]:
        links = self.known.rows.links_from
        if record not in links:
            links[record] = self.ledger.rows(Link, self.position, source=record)
        return links[record]

    def links_to(self, record: str, *kinds: LinkKind) -> list[Link]:
        links = self.known.rows.links_to.setdefault(record, {})
        if kinds not in links:
            links[kinds] = self.ledger.rows(Link, self.position, target=record, kind=list(kinds))
        return links[kinds]

    def marks(self, kind: str) -> list[Mark]:
        """Return the marks of one kind, in the order written."""
        marks = self.known.rows.marks
        if kind in marks:
            return marks[kind]
        if kind in _COMMON_MARKS:
            marks.update(_common_marks(self))
        else:
            marks[kind] = self.ledger.rows(Mark, self.position, kind=kind)
        return marks[kind]

    def preload(self, ids: Iterable[str], *, with_values: bool = False) -> list[Record]:
        """Read records with their assertions and links in one statement, and return those that were read.

        `with_values` adds what a triple's status rests on: its subject and object, and its relation's other values.
        """
        rows = self.known.rows
        unread = [id for id in dict.fromkeys(ids) if not self._is_preloaded(id, with_values=with_values)]
        if not unread:
            return []
        bundle = self.ledger.bundle(self.position, unread, PRELOADED_LINKS, with_values=with_values)
        rows.records.update(dict.fromkeys(unread))
        rows.add(bundle)
        records = _without_undone(bundle.records)
        if with_values:
            asked = (rows.records[id] for id in unread)
            values: dict[tuple[str, str], list[Record]] = {
                (claim.subject, claim.relation): [] for claim in asked if claim and _has_values(claim)
            }
            for record in records:
                if (record.subject, record.relation) in values:
                    values[record.subject, record.relation].append(record)
            rows.values.update(values)
        return records

    def _is_preloaded(self, id: str, *, with_values: bool) -> bool:
        rows = self.known.rows
        if not rows.has_all_of(id):
            return False
        record = rows.records[id]
        if with_values and record and _has_values(record):
            return (record.subject, record.relation) in rows.values
        return True

    def read_passages(self, ids: Iterable[str]) -> list[Passage]:
        """Return those of these passages that exist, read in one statement and without their records."""
        rows = self.known.rows
        ids = list(dict.fromkeys(ids))
        unread = [id for id in ids if id not in rows.passages]
        if unread:
            versions = self.ledger.passage_versions(self.position, unread)
            rows.passages.update(dict.fromkeys(unread))
            for passage, end in versions:
                rows.passages[passage.id] = passage
                if end:
                    rows.passage_ends[passage.id, passage.since] = end
                else:
                    rows.passage_ends.setdefault((passage.id, passage.since), None)
        return [found for id in ids if (found := rows.passages[id])]

    def preload_citing(self, passages: Iterable[str]) -> None:
        """Read in one statement the assertions that cite these passages, unless they are very many."""
        citing = self.known.rows.citing
        unread: dict[str, list[Assertion]] = {id: [] for id in passages if id not in citing}
        if not unread:
            return
        limit = _MOST_CITING * len(unread)
        assertions = self.ledger.rows(Assertion, self.position, passage=list(unread), limit=limit)
        if len(assertions) == limit:
            return
        for assertion in assertions:
            unread[assertion.passage].append(assertion)
        citing.update((id, found[:_MOST_CITING]) for id, found in unread.items())

    def preload_passages(self, ids: list[str]) -> None:
        """Read passages, their records and what cites them, in three statements."""
        passages = self.read_passages(ids)
        self.preload(passage.record for passage in passages)
        self.preload_citing(ids)

    def entity(self, name: str, world: str) -> Record | None:
        """Return the entity with this name or alias, or None. A name that several share is refused."""
        found = self.with_facet(name_facet(world, name))
        if is_path_or_flag(name):  # /srv/Data is not /srv/data
            found = [entity for entity in found if not _differs_only_in_case(name, entity)]
        return _only_match(name, found)

    def named(self, reference: str, world: str = REAL) -> Record:
        """Return the record with this id, citation, name or title."""
        cited = parse_citation(reference)
        if cited:
            return self.record(cited[0])
        titled = [record for record in self.with_facet(title_facet(reference)) if record.world == world]
        record = self.entity(reference, world) or _only_match(reference, titled)
        if record:
            return record
        raise NotFound(f'Nothing is named "{headline(reference)}" in the space {self.space}. Search for it first.')

    def label(self, record: Record) -> str:
        """Return how a message names a record: its first words and its id."""
        return f'"{headline(record.title or record.text)}" ({record.id})'


@per_position
def _common_marks(view: View) -> dict[str, list[Mark]]:
    by_kind: dict[str, list[Mark]] = {kind: [] for kind in _COMMON_MARKS}
    for mark in view.ledger.rows(Mark, view.position, kind=list(_COMMON_MARKS)):
        by_kind[mark.kind].append(mark)
    return by_kind


def _has_values(record: Record) -> bool:
    """Tell whether a record is compared with the other values of its relation, as an event never is."""
    return bool(record.relation) and record.type != "event"


def _without_undone(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if record.status != "undone"]


def _differs_only_in_case(name: str, entity: Record) -> bool:
    names = (entity.title, *entity.aliases)
    return name not in names and any(differ_in_case(name, known) for known in names)


def _only_match(name: str, records: list[Record]) -> Record | None:
    """Return the record that a name means, preferring an active one, and refuse a name that means several."""
    records = [record for record in records if record.status != "retracted"]
    records = [record for record in records if record.status == "active"] or records
    if len(records) > 1:
        choices = ", ".join(f"{headline(record.title)} ({record.id})" for record in records[:10])
        raise Refused(f'"{headline(name)}" matches {len(records)} records: {choices}. Pass an id.')
    return records[0] if records else None
