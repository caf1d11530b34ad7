"""The graph at one time: its edges are claims with a subject and an object, and `about` and `premise` links."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

from erstwhile.model.records import REAL, Link, Record
from erstwhile.model.requests.types import read_date
from erstwhile.recall.state.merges import group, root
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.view import View

T = TypeVar("T")
Direction = Literal["both", "out", "in"]

LINKS = ("about", "premise")
WORK = 5_000


@dataclass(frozen=True, slots=True)
class Edge:
    """A claim or a link between two records, which are the roots of their merges. A link has no claim."""

    source: Record
    relation: str
    target: Record
    claim: Record | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return (self.claim.id,) if self.claim else (self.source.id, self.relation, self.target.id)

    def other(self, id: str) -> Record:
        """Return the end that doesn't have this id."""
        return self.target if self.source.id == id else self.source


class Graph:
    """Lazy look-ups that share one allowance of work: each row read, and each record looked around, costs one.

    Once it is spent, look-ups end early and `exhausted` says so. Without `valid_at`, the edges are the current ones.
    """

    def __init__(self, view: View, *, valid_at: str = "", worlds: Sequence[str] = (), work: int = WORK) -> None:
        self.view = view
        self._valid_at = valid_at
        self.moment = read_date(valid_at) if valid_at else None
        self.worlds = list(worlds) or [REAL]
        self.exhausted = False
        self.work = work
        self._spent = 0

    def afresh(self) -> "Graph":
        """Return the same graph with an allowance of its own."""
        return Graph(self.view, valid_at=self._valid_at, worlds=self.worlds, work=self.work)

    def edges(
        self, id: str, relations: Sequence[str] = (), direction: Direction = "both", types: Sequence[str] = ()
    ) -> Iterator[Edge]:
        """Yield a record's edges, newest first. Directions and kinds take turns, so a flood of one hides no other.

        With `types`, an edge that can't involve a record of such a type is left out, and costs no work.
        """
        if not self._spend():
            return
        queries = self.view.tables.records
        position = self.view.position
        wanted = list(relations)
        claims = partial(queries.triples, position, worlds=self.worlds, relations=wanted, types=types)
        linked = partial(queries.links, position, types=types)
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
        """Yield every edge, newest first."""
        queries = self.view.tables.records
        position = self.view.position
        found: list[Iterator[Record | Link]] = [
            queries.triples(position, worlds=self.worlds, relations=list(relations)),
            *(queries.links(position, kind=kind) for kind in _kinds(relations)),
        ]
        return self._edges(in_turns(found))

    def values(self, id: str, relations: Sequence[str] = ()) -> Iterator[Record]:
        """Yield the claims that give a record a plain value, newest first."""
        queries = self.view.tables.records
        position = self.view.position
        wanted = list(relations)
        found = (
            queries.triples(position, worlds=self.worlds, relations=wanted, at=("subject", member.id), valued=True)
            for member in group(self.view, id)
        )
        return (row for row in self._afforded(in_turns(found)) if row.status == "active" and self.holds(row))

    def holds(self, record: Record) -> bool:
        """Tell whether a record holds at the graph's time. One that can't be placed in time is let in."""
        found = periods_of(self.view, record.id)
        if self.moment:
            return found.holds(self.moment) != "no"
        return found.status == "current"

    def _edges(self, rows: Iterable[Record | Link], start: str = "") -> Iterator[Edge]:
        seen: set[tuple[str, ...]] = set()
        for row in self._afforded(rows):
            edge = self._of_link(row, start) if isinstance(row, Link) else self._of_claim(row)
            if edge and edge.key not in seen and all(self._shows(end, start) for end in (edge.source, edge.target)):
                seen.add(edge.key)
                yield edge

    def _of_claim(self, row: Record) -> Edge | None:
        """Return a claim's edge. An absorbed claim still lends its triple to a plain sentence that stands for it."""
        claim = row if row.status == "active" else root(self.view, row.id)
        if claim.status != "active" or (claim is not row and claim.relation) or not self.holds(claim):
            return None
        ends = self._ends(row.subject, row.object)
        return Edge(ends[0], row.relation, ends[1], claim) if ends else None

    def _of_link(self, link: Link, start: str) -> Edge | None:
        """Return a link's edge, if the record that makes the link holds or is the very record asked about."""
        ends = self._ends(link.source, link.target)
        if ends and (ends[0].id == start or self.holds(ends[0])):
            return Edge(ends[0], link.kind, ends[1])
        return None

    def _ends(self, source: str, target: str) -> tuple[Record, Record] | None:
        """Return the roots of two ends, or None if one is gone or a merge has made them one."""
        if not (self.view.find(source) and self.view.find(target)):
            return None
        source_root = root(self.view, source)
        target_root = root(self.view, target)
        if source_root.id == target_root.id and source != target:
            return None
        return source_root, target_root

    def _shows(self, record: Record, start: str) -> bool:
        return record.id == start or (record.status == "active" and record.world in self.worlds)

    def _afforded(self, rows: Iterable[T]) -> Iterator[T]:
        for row in rows:
            if not self._spend():
                return
            yield row

    def _spend(self) -> bool:
        """Spend one unit of work, and tell whether the allowance covered it."""
        self._spent += 1
        self.exhausted = self._spent > self.work
        return not self.exhausted


def in_turns(streams: Iterable[Iterator[T]]) -> Iterator[T]:
    """Yield one item of each stream in turn, until all have run dry."""
    waiting = deque(streams)
    while waiting:
        stream = waiting.popleft()
        for item in stream:
            yield item
            waiting.append(stream)
            break


def communities(edges: Sequence[Edge]) -> list[list[Record]]:
    """Group the records that have more to do with each other than with the rest.

    The largest group comes first, and in each the best-connected named records. The same edges give the same answer.
    """
    import networkx  # type: ignore[import-untyped]

    if not edges:
        return []
    records = list({end.id: end for edge in edges for end in (edge.source, edge.target)}.values())
    # Louvain iterates over sets, and only those of integers have the same order in every process.
    numbers = {record.id: number for number, record in enumerate(records)}
    weights = Counter(tuple(sorted((numbers[edge.source.id], numbers[edge.target.id]))) for edge in edges)
    graph = networkx.Graph()
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in weights.items())

    def prominence(number: int) -> tuple[bool, int, str]:
        return records[number].kind == "claim", -graph.degree[number], records[number].title

    groups = []
    for community in networkx.community.louvain_communities(graph, seed=0):
        groups.append([records[number] for number in sorted(community, key=prominence)])
    return sorted(groups, key=lambda group: (-len(group), group[0].title))


def _kinds(relations: Sequence[str]) -> list[str]:
    """Return the kinds of link among these relations, or all of them if none is named."""
    return [kind for kind in LINKS if not relations or kind in relations]
