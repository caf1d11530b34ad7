"""The graph at one time: its edges are claims with a subject and an object, and `about` and `premise` links."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

from erstwhile.model.dates import parse_moment
from erstwhile.model.records import REAL, Link, Record
from erstwhile.recall.merges import group, root
from erstwhile.recall.standing import standing
from erstwhile.recall.view import View
from erstwhile.store.graph import links, triples

T = TypeVar("T")
Direction = Literal["both", "out", "in"]

LINKS = ("about", "premise")
WORK = 5_000


@dataclass(frozen=True, slots=True)
class Edge:
    """Both ends are the roots of their merges. A link has no claim."""

    source: Record
    relation: str
    target: Record
    claim: Record | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return (self.claim.id,) if self.claim else (self.source.id, self.relation, self.target.id)

    def other(self, id: str) -> Record:
        return self.target if self.source.id == id else self.source


class Graph:
    """Lazy look-ups that share one allowance of work: each row read, and each record looked around, costs one.

    Once it is spent, look-ups end early and `exhausted` says so. Without `valid_at`, the edges are the current ones.
    """

    def __init__(self, view: View, *, valid_at: str = "", worlds: Sequence[str] = (), work: int = WORK) -> None:
        self.view = view
        self.moment = parse_moment(valid_at) if valid_at else None
        self.worlds = list(worlds) or [REAL]
        self.exhausted = False
        self.work = work
        self._spent = 0

    def edges(
        self, id: str, relations: Sequence[str] = (), direction: Direction = "both", types: Sequence[str] = ()
    ) -> Iterator[Edge]:
        """A record's edges, newest first. Directions and kinds take turns, so that a flood of one hides no other.

        With `types`, an edge that can't involve a record of such a type is left out, and costs no work.
        """
        if not self._spend():
            return
        ledger, position, wanted = self.view.ledger, self.view.position, list(relations)
        claims = partial(triples, ledger, position, worlds=self.worlds, relations=wanted, types=types)
        linked = partial(links, ledger, position, types=types)
        found: list[Iterator[Record | Link]] = []
        for member in group(self.view, id):
            if direction != "in":
                found.append(claims(at=("subject", member.id)))
                found += [linked(kind=kind, at=("source", member.id)) for kind in _kinds(wanted)]
            if direction != "out":
                found.append(claims(at=("object", member.id)))
                found += [linked(kind=kind, at=("target", member.id)) for kind in _kinds(wanted)]
        yield from self._edges(in_turns(found), root(self.view, id).id)

    def all_edges(self, relations: Sequence[str] = ()) -> Iterator[Edge]:
        """Newest first."""
        ledger, position = self.view.ledger, self.view.position
        found: list[Iterator[Record | Link]] = [
            triples(ledger, position, worlds=self.worlds, relations=list(relations)),
            *(links(ledger, position, kind=kind) for kind in _kinds(relations)),
        ]
        return self._edges(in_turns(found))

    def values(self, id: str, relations: Sequence[str] = ()) -> Iterator[Record]:
        """The claims that give a record a plain value, newest first."""
        ledger, position, wanted = self.view.ledger, self.view.position, list(relations)
        found = (
            triples(ledger, position, worlds=self.worlds, relations=wanted, at=("subject", member.id), valued=True)
            for member in group(self.view, id)
        )
        return (row for row in self._afforded(in_turns(found)) if row.status == "active" and self.holds(row))

    def holds(self, record: Record) -> bool:
        """What can't be placed in time is let in: only what is provable is excluded."""
        found = standing(self.view, record.id)
        return found.holds(self.moment) != "no" if self.moment else found.status == "current"

    def _edges(self, rows: Iterable[Record | Link], start: str = "") -> Iterator[Edge]:
        seen: set[tuple[str, ...]] = set()
        for row in self._afforded(rows):
            edge = self._of_link(row, start) if isinstance(row, Link) else self._of_claim(row)
            if edge and edge.key not in seen and all(self._shows(end, start) for end in (edge.source, edge.target)):
                seen.add(edge.key)
                yield edge

    def _of_claim(self, row: Record) -> Edge | None:
        """An absorbed claim still lends its triple to a plain sentence that stands for it."""
        claim = row if row.status == "active" else root(self.view, row.id)
        if claim.status != "active" or (claim is not row and claim.relation) or not self.holds(claim):
            return None
        ends = self._ends(row.subject, row.object)
        return ends and Edge(ends[0], row.relation, ends[1], claim)

    def _of_link(self, link: Link, start: str) -> Edge | None:
        """A link holds as long as the record that makes it, unless that is the very record asked about."""
        ends = self._ends(link.source, link.target)
        if ends and (ends[0].id == start or self.holds(ends[0])):
            return Edge(ends[0], link.kind, ends[1])
        return None

    def _ends(self, source: str, target: str) -> tuple[Record, Record] | None:
        """None where a merge has made the two ends one."""
        if not (self.view.find(source) and self.view.find(target)):
            return None
        ends = root(self.view, source), root(self.view, target)
        return ends if ends[0].id != ends[1].id or source == target else None

    def _shows(self, record: Record, start: str) -> bool:
        return record.id == start or (record.status == "active" and record.world in self.worlds)

    def _afforded(self, rows: Iterable[T]) -> Iterator[T]:
        for row in rows:
            if not self._spend():
                return
            yield row

    def _spend(self) -> bool:
        self._spent += 1
        self.exhausted = self._spent > self.work
        return not self.exhausted


def _kinds(relations: Sequence[str]) -> list[str]:
    return [kind for kind in LINKS if not relations or kind in relations]


def in_turns(streams: Iterable[Iterator[T]]) -> Iterator[T]:
    """One item of each stream in turn, until all have run dry."""
    waiting = deque(streams)
    while waiting:
        stream = waiting.popleft()
        for item in stream:
            yield item
            waiting.append(stream)
            break
