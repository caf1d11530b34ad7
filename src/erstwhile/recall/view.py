"""One space as it stood at one position of its ledger."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import name_facet, title_facet
from erstwhile.model.records import REAL, Assertion, Link, LinkKind, Mark, Passage, Record, parse_citation
from erstwhile.model.replies import headline
from erstwhile.model.text.casing import differ_in_case, is_path_or_flag
from erstwhile.model.tombstones import ERASED
from erstwhile.store.tables import Tables

P = ParamSpec("P")
T = TypeVar("T")

_UNREAD: Any = object()
_MOST_CITING = 50
# The links to a record that every hit asks about. Others, such as `about`, may be thousands.
_BEARING: tuple[LinkKind, ...] = ("merged", "contradicts", "variant")


def per_view(read: Callable[Concatenate["View", P], T]) -> Callable[Concatenate["View", P], T]:
    """Works a read out once for each view. Arguments are ids and other plain values."""

    name = read.__qualname__ if "." in read.__qualname__ else f"{read.__module__}.{read.__name__}"

    @wraps(read)
    def cached(view: "View", /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (name, args, *kwargs.items()) if kwargs else (name, args)
        if (found := view.known.get(key, _UNREAD)) is _UNREAD:
            found = view.known[key] = read(view, *args, **kwargs)
        return found  # type: ignore[no-any-return]

    return cached


def per_position(read: Callable[Concatenate["View", P], T]) -> Callable[Concatenate["View", P], T]:
    """Keeps a costly read's last result for later calls, until the ledger moves. It must not depend on `now`."""

    @wraps(read)
    def cached(view: "View", /, *args: P.args, **kwargs: P.kwargs) -> T:
        asked = (view.ledger.change(position=view.position), args, kwargs)
        if (last := view.lasting.get(read)) is None or last[0] != asked:
            last = view.lasting[read] = asked, read(view, *args, **kwargs)
        return last[1]

    return cached


class View:
    def __init__(self, tables: Tables, *, space: str, position: int, now: int, all_approved: bool = False) -> None:
        self.all_approved = all_approved
        self.tables = tables
        self.ledger = tables.ledger
        self.index = tables.index
        self.space = space
        self.position = position
        self.now = now
        self.known: dict[Any, Any] = {}
        self.lasting: dict[Any, Any] = {}  # a space shares this among the views that only read

    def at(self, position: int, now: int | None = None) -> "View":
        return View(self.tables, space=self.space, position=position, now=self.now if now is None else now)

    @per_view
    def as_if_approved(self) -> "View":
        """Where what agents said binds the owner's records too."""
        return View(self.tables, space=self.space, position=self.position, now=self.now, all_approved=True)

    @per_view
    def find(self, id: str) -> Record | None:
        return next(iter(_real(self.ledger.rows(Record, self.position, id=id))), None)

    def record(self, id: str) -> Record:
        if record := self.find(id):
            return record
        if self.is_erased(id):
            raise NotFound(f"{id} was erased by the owner, and can't be brought back.")
        if self.ledger.changes(id=id) or (id and self.ledger.changes(batch=id, limit=1)):
            raise NotFound(f"{id} is a change, not a record. `timeline`, or `erstwhile log {id}`, shows changes.")
        raise NotFound(f'No record has the id "{headline(id)}" in the space {self.space}. Search for it to get its id.')

    def is_erased(self, id: str) -> bool:
        """At any position: what was erased is gone from the past too."""
        return bool(id and self.ledger.versions(Mark, 2**31 - 1, kind=ERASED, name=id))

    def records(self, **columns: Any) -> list[Record]:
        records = _real(self.ledger.rows(Record, self.position, **columns))
        self.known.update((("View.find", (record.id,)), record) for record in records)
        return records

    def with_facet(self, *facets: str) -> list[Record]:
        return _real(self.ledger.with_facet(self.position, list(facets)))

    @per_view
    def passage(self, id: str) -> Passage | None:
        """Also one that has given way to a newer text: a citation must still lead to it."""
        versions = self.ledger.versions(Passage, self.position, id=id)
        return versions[-1] if versions and self.find(versions[-1].record) else None

    @per_view
    def citing(self, passage: str) -> list[Assertion]:
        return self.ledger.rows(Assertion, self.position, passage=passage, limit=_MOST_CITING)

    def stands(self, passage: Passage) -> bool:
        return (self.ledger.closed_at(passage) or self.position + 1) > self.position

    def passages(self, record: str) -> list[Passage]:
        return self.ledger.passages(self.position, record)

    @per_view
    def assertions(self, record: str) -> list[Assertion]:
        found = self.ledger.rows(Assertion, self.position, record=record)
        return sorted(found, key=lambda assertion: assertion.ordinal)

    @per_view
    def links_from(self, record: str) -> list[Link]:
        return self.ledger.rows(Link, self.position, source=record)

    @per_view
    def links_to(self, record: str, *kinds: LinkKind) -> list[Link]:
        return self.ledger.rows(Link, self.position, target=record, kind=list(kinds))

    def preload(self, ids: Iterable[str]) -> None:
        """Reads in a few queries what showing these records would read one by one."""
        known, rows = self.known, self.ledger.rows
        if not (ids := [id for id in dict.fromkeys(ids) if ("View.preload", id) not in known]):
            return
        if unread := [id for id in ids if ("View.find", (id,)) not in known]:
            self.records(id=unread)
        for id in ids:
            known["View.preload", id] = True
            known["View.assertions", (id,)], known["View.links_from", (id,)] = [], []
            for kind in _BEARING:
                known["View.links_to", (id, kind)] = []
        for assertion in sorted(rows(Assertion, self.position, record=ids), key=lambda a: a.ordinal):
            known["View.assertions", (assertion.record,)].append(assertion)
        for link in rows(Link, self.position, source=ids):
            known["View.links_from", (link.source,)].append(link)
        for link in rows(Link, self.position, target=ids, kind=list(_BEARING)):
            known["View.links_to", (link.target, link.kind)].append(link)

    def preload_passages(self, ids: list[str]) -> None:
        """Likewise: the passages, their records, and what cites them unless that is much."""
        if not ids:
            return
        latest = {passage.id: passage for passage in self.ledger.versions(Passage, self.position, id=ids)}
        if unread := [one.record for one in latest.values() if ("View.find", (one.record,)) not in self.known]:
            self.records(id=unread)
        self.known.update((("View.passage", (id,)), one) for id, one in latest.items() if self.find(one.record))
        citing = self.ledger.rows(Assertion, self.position, passage=ids, limit=_MOST_CITING)
        for id in ids if len(citing) < _MOST_CITING else ():
            self.known["View.citing", (id,)] = [assertion for assertion in citing if assertion.passage == id]

    def entity(self, name: str, world: str) -> Record | None:
        found = self.with_facet(name_facet(world, name))
        if is_path_or_flag(name):  # /srv/Data is not /srv/data
            found = [one for one in found if not _differs_only_in_case(name, one)]
        return _the_one(name, found)

    def named(self, reference: str, world: str = REAL) -> Record:
        """The record with this id, citation, name or title."""
        if cited := parse_citation(reference):
            return self.record(cited[0])
        titled = (record for record in self.with_facet(title_facet(reference)) if record.world == world)
        if record := self.entity(reference, world) or _the_one(reference, list(titled)):
            return record
        raise NotFound(f'Nothing is named "{headline(reference)}" in the space {self.space}. Search for it first.')

    def label(self, record: Record) -> str:
        return f'"{headline(record.title or record.text)}" ({record.id})'


def _real(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if record.status != "undone"]


def _differs_only_in_case(name: str, entity: Record) -> bool:
    names = (entity.title, *entity.aliases)
    return name not in names and any(differ_in_case(name, known) for known in names)


def _the_one(name: str, records: list[Record]) -> Record | None:
    records = [record for record in records if record.status != "retracted"]
    records = [record for record in records if record.status == "active"] or records
    if len(records) > 1:
        choices = ", ".join(f"{headline(record.title)} ({record.id})" for record in records[:10])
        raise Refused(f'"{headline(name)}" matches {len(records)} records: {choices}. Pass an id.')
    return next(iter(records), None)
