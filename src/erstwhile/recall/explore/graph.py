"""The graph at one time: its edges are claims with a subject and an object, and `about` and `premise` links.

Ways through the graph: outwards from a record, and from one record to another.

Hierarchies: topics under topics, and parts in their order.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

from erstwhile.model.records import REAL, Link, Record
from erstwhile.model.time.dates import parse_moment
from erstwhile.recall.state.merges import group, root
from erstwhile.recall.state.status import standing
from erstwhile.recall.view import View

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
        queries, position, wanted = self.view.tables.records, self.view.position, list(relations)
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
        """Newest first."""
        queries, position = self.view.tables.records, self.view.position
        found: list[Iterator[Record | Link]] = [
            queries.triples(position, worlds=self.worlds, relations=list(relations)),
            *(queries.links(position, kind=kind) for kind in _kinds(relations)),
        ]
        return self._edges(in_turns(found))

    def values(self, id: str, relations: Sequence[str] = ()) -> Iterator[Record]:
        """The claims that give a record a plain value, newest first."""
        queries, position, wanted = self.view.tables.records, self.view.position, list(relations)
        found = (
            queries.triples(position, worlds=self.worlds, relations=wanted, at=("subject", member.id), valued=True)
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


_OPPOSITE: dict[Direction, Direction] = {"both": "both", "out": "in", "in": "out"}


@dataclass(frozen=True, slots=True)
class Step:
    """A record, and the edge that led to it. A start has no edge. A record may be reached again by another."""

    record: Record
    depth: int = 0
    edge: Edge | None = None


def walk(
    graph: Graph, starts: Sequence[Record], relations: Sequence[str], direction: Direction, depth: int
) -> Iterator[Step]:
    """Breadth first, each edge once. The records of one depth take turns, so that a hub doesn't crowd out the rest."""
    frontier = [start.id for start in starts]
    reached, crossed = set(frontier), set[tuple[str, ...]]()
    yield from map(Step, starts)
    for level in range(1, depth + 1):
        steps, frontier = _beyond(graph, frontier, relations, direction, level), []
        for step, edge in steps:
            if edge.key in crossed:
                continue
            crossed.add(edge.key)
            if step.record.id not in reached:
                reached.add(step.record.id)
                frontier.append(step.record.id)
            yield step


def _beyond(
    graph: Graph, frontier: list[str], relations: Sequence[str], direction: Direction, depth: int
) -> Iterator[tuple[Step, Edge]]:
    def around(id: str) -> Iterator[tuple[Step, Edge]]:
        return ((Step(edge.other(id), depth, edge), edge) for edge in graph.edges(id, relations, direction))

    return in_turns(map(around, frontier))


class _Side:
    """One end of a search for a path. `reached` holds only depths that have been searched to the end."""

    def __init__(self, graph: Graph, start: Record, relations: Sequence[str], direction: Direction) -> None:
        self.graph, self.relations, self.direction = graph, relations, direction
        self.reached: dict[str, Step] = {}
        self.found = {start.id: Step(start)}
        self.depth = -1
        self.deepen()

    def deepen(self) -> None:
        self.depth += 1
        self.reached |= self.found
        self.steps = _beyond(self.graph, list(self.found), self.relations, self.direction, self.depth + 1)
        self.found = {}

    def note(self, step: Step) -> None:
        if step.record.id not in self.reached:
            self.found.setdefault(step.record.id, step)

    def way_back(self, id: str) -> Iterator[Edge]:
        while edge := (self.reached.get(id) or self.found[id]).edge:
            yield edge
            id = edge.other(id).id


def path(
    graph: Graph, start: Record, end: Record, relations: Sequence[str], direction: Direction, depth: int
) -> list[Step] | None:
    """A shortest path. The two ends search an edge at a time in turn, so a hub at one of them is never read whole."""
    if start.id == end.id:
        return [Step(start)]
    near, far = _Side(graph, start, relations, direction), _Side(graph, end, relations, _OPPOSITE[direction])
    side, other = near, far
    while near.depth + far.depth < depth:
        step, _ = next(side.steps, (None, None))
        if step:
            side.note(step)
            meeting = step.record.id if step.record.id in other.reached else None
        elif side.found and not graph.exhausted:
            side.deepen()
            meeting = next((id for id in other.found if id in side.reached), None)
        else:
            return None
        if meeting and near.depth + far.depth < depth:
            return _along(start, [*reversed(list(near.way_back(meeting))), *far.way_back(meeting)])
        side, other = other, side
    return None


def _along(start: Record, edges: list[Edge]) -> list[Step]:
    steps = [Step(start)]
    for edge in edges:
        steps.append(Step(edge.other(steps[-1].record.id), len(steps), edge))
    return steps


HIERARCHIES = ("subtopic_of", "part_of", "contains", "has_part")
# A relation named like `part_of` or `reports_to` runs from the child to the parent.
_UPWARD = ("_of", "_to", "_in", "_by", "_under", "is_a")


def in_order(newest_first: Iterable[Edge]) -> list[Edge]:
    """By the claim's `order` field; those without one follow, as they were told."""
    edges = list(newest_first)
    edges.reverse()
    return sorted(edges, key=_place)


def _place(edge: Edge) -> tuple[float, int]:
    order = edge.claim.fields.get("order") if edge.claim else None
    return order if isinstance(order, int | float) else math.inf, (edge.claim or edge.source).at


class Tree:
    """With a `direction`, a parent is the subject (`out`) or the object (`in`), whatever the relation's name."""

    def __init__(self, graph: Graph, relations: Sequence[str], direction: Direction) -> None:
        self.graph = graph
        self.relations = list(relations or HIERARCHIES)
        by_name = [relation for relation in self.relations if relation.endswith(_UPWARD)]
        self.upward = {"both": by_name, "in": self.relations, "out": []}[direction]
        self.downward = [relation for relation in self.relations if relation not in self.upward]

    def children(self, id: str) -> list[Edge]:
        return in_order(self._edges(id, "out", "in"))

    def below(self, roots: Sequence[Record], depth: int) -> Iterator[Step]:
        """Upper levels first. A record with two parents, or in a cycle, is opened only where it is first reached."""
        waiting, reached = deque(map(Step, roots)), {record.id for record in roots}
        yield from list(waiting)
        while waiting and (parent := waiting.popleft()).depth < depth:
            for edge in self.children(parent.record.id):
                step = Step(edge.other(parent.record.id), parent.depth + 1, edge)
                if step.record.id not in reached:
                    reached.add(step.record.id)
                    waiting.append(step)
                yield step

    def roots(self, edges: Sequence[Edge]) -> list[Record]:
        """The parents in these edges that have none of their own, most children first. A cycle gives one member."""
        parents: dict[str, Record] = {}
        children: dict[str, list[str]] = {}
        for edge in edges:
            parent = edge.target if edge.relation in self.upward else edge.source
            parents[parent.id] = parent
            children.setdefault(parent.id, []).append(edge.other(parent.id).id)
        placed = {id for ids in children.values() for id in ids}
        roots: dict[str, Record] = {}
        covered: set[str] = set()
        for id in sorted(parents, key=lambda id: (id in placed, -len(children[id]), parents[id].title)):
            if id not in covered:
                below = _descendants(children, id, covered)
                for inner in below & roots.keys():
                    del roots[inner]
                roots[id] = parents[id]
                covered |= below
        return list(roots.values())

    def has_parent(self, id: str) -> bool:
        return any(self._edges(id, "in", "out"))

    def _edges(self, id: str, downward: Direction, upward: Direction) -> Iterator[Edge]:
        if self.downward:
            yield from self.graph.edges(id, self.downward, downward)
        if self.upward:
            yield from self.graph.edges(id, self.upward, upward)


def _descendants(children: dict[str, list[str]], top: str, covered: set[str]) -> set[str]:
    """Includes `top`. What is covered already is named, but not entered again."""
    found, waiting = {top}, [top]
    while waiting:
        new = set(children.get(waiting.pop(), ())) - found
        found |= new
        waiting += new - covered
    return found
