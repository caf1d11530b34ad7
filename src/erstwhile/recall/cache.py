"""What a view has read and worked out so far, so that it does neither twice."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from erstwhile.model.identity import facets
from erstwhile.model.records import Assertion, Link, LinkKind, Mark, Operation, Passage, Record, Row
from erstwhile.store.ledger import VERSIONED, Bundle, Edition

# The links to a record that every hit asks about. Others, such as `about`, may be thousands.
PRELOADED_LINKS: tuple[LinkKind, ...] = ("merged", "contradicts", "variant")
_MOST_KEPT_ROWS = 2_000


@dataclass(slots=True)
class RowCache:
    """Rows of the ledger as they stand at one position, under the keys that they are asked for by."""

    records: dict[str, Record | None] = field(default_factory=dict)
    assertions: dict[str, list[Assertion]] = field(default_factory=dict)
    links_from: dict[str, list[Link]] = field(default_factory=dict)
    links_to: dict[str, dict[tuple[LinkKind, ...], list[Link]]] = field(default_factory=dict)
    values: dict[tuple[str, str], list[Record]] = field(default_factory=dict)  # by subject and relation
    with_facet: dict[str, list[Record]] = field(default_factory=dict)
    passages: dict[str, Passage | None] = field(default_factory=dict)
    passage_ends: dict[tuple[str, int], int | None] = field(default_factory=dict)  # by id and `since`
    citing: dict[str, list[Assertion]] = field(default_factory=dict)
    marks: dict[str, list[Mark]] = field(default_factory=dict)  # by kind

    def has_all_of(self, id: str) -> bool:
        """Tell whether a record is here with its assertions and links, or is known not to exist."""
        if id not in self.records:
            return False
        if self.records[id] is None:
            return True
        links_to = self.links_to.get(id, {})
        has_links = id in self.links_from and all((kind,) in links_to for kind in PRELOADED_LINKS)
        return has_links and id in self.assertions

    def add(self, bundle: Bundle) -> None:
        """Keep records with all their assertions and links."""
        for record in bundle.records:
            self.records[record.id] = None if record.status == "undone" else record
            self.assertions[record.id] = []
            self.links_from[record.id] = []
            self.links_to[record.id] = {(kind,): [] for kind in PRELOADED_LINKS}
        for assertion in sorted(bundle.assertions, key=lambda assertion: assertion.ordinal):
            self.assertions[assertion.record].append(assertion)
        for link in bundle.links_from:
            self.links_from[link.source].append(link)
        for link in bundle.links_to:
            self.links_to[link.target][(link.kind,)].append(link)

    def follow(self, operation: Operation, position: int) -> None:
        """Take in a record or an assertion that is new at this position, and drop what any other operation outdates."""
        match operation.before, operation.after:
            case None, Record() as record if record.status != "undone":
                self._add_new_record(VERSIONED[Record].as_stored(record, position))
            case None, Assertion() as assertion if assertion.record in self.assertions:
                known = [*self.assertions[assertion.record], VERSIONED[Assertion].as_stored(assertion, position)]
                self.assertions[assertion.record] = sorted(known, key=lambda said: said.ordinal)
                self.citing.pop(assertion.passage, None)
            case _:
                for row in (operation.before, operation.after):
                    if row:
                        self.forget(row)

    def _add_new_record(self, record: Record) -> None:
        """Keep a record that nothing refers to yet. Lists are replaced and not altered, since callers hold them."""
        self.add(Bundle(records=[record]))
        triple = (record.subject, record.relation)
        if triple in self.values:
            self.values[triple] = [*self.values[triple], record]
        if self.with_facet:
            for facet in self.with_facet.keys() & facets(record):
                self.with_facet[facet] = [*self.with_facet[facet], record]

    def forget(self, row: Row) -> None:
        """Drop whatever holds this row, or would hold it if it were read again."""
        match row:
            case Record():
                self.records.pop(row.id, None)
                self.values.pop((row.subject, row.relation), None)
                self.with_facet.clear()
            case Assertion():
                self.assertions.pop(row.record, None)
                self.citing.pop(row.passage, None)
            case Link():
                self.links_from.pop(row.source, None)
                self.links_to.pop(row.target, None)
            case Passage():
                self.passages.pop(row.id, None)
                self.passage_ends.clear()
            case Mark():
                self.marks.pop(row.kind, None)


class KeptRows:
    """The rows that a space's searches have read, kept for the next one. One search at a time has them.

    They follow this process's own changes. Any other change, an erasure or a restore gives another edition, for which
    they don't count.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: tuple[Edition, RowCache] | None = None

    def take(self, edition: Edition) -> RowCache:
        """Return the rows that are known of an edition, for the caller alone."""
        with self._lock:
            kept = self._kept
            self._kept = None
        return kept[1] if kept and kept[0] == edition else RowCache()

    def keep(self, edition: Edition, rows: RowCache) -> None:
        """Keep the rows of an edition, unless they have become many."""
        if len(rows.records) + len(rows.passages) <= _MOST_KEPT_ROWS:
            with self._lock:
                self._kept = (edition, rows)

    def follow(self, position: int, change: str, at: int, touched: Iterable[Row]) -> None:
        """Move on to a change that was just committed, without the rows that it touched."""
        with self._lock:
            kept = self._kept
            self._kept = None
            if kept is None or kept[0].position != position - 1:
                return
            edition, rows = kept
            for row in touched:
                rows.forget(row)
            self._kept = (Edition(position, change, at, edition.epoch), rows)

    def clear(self) -> None:
        with self._lock:
            self._kept = None


@dataclass(slots=True)
class ViewCache:
    """The rows that a view has read, and the values that it has derived from them."""

    rows: RowCache = field(default_factory=RowCache)
    derived: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.derived) + len(self.rows.records) + len(self.rows.assertions) + len(self.rows.passages)

    def follow(self, operations: Iterable[Operation], position: int) -> None:
        """Follow operations that were just written. Rows that they don't affect stay; derived values all go."""
        self.derived.clear()
        for operation in operations:
            self.rows.follow(operation, position)

    def clear(self) -> None:
        """Drop everything, as is needed after a rollback or an erasure."""
        self.derived.clear()
        self.rows = RowCache()
