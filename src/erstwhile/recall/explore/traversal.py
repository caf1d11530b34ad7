"""Ways through the graph: outwards from a record, from one record to another, and down a hierarchy."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

from erstwhile.model.records import Record
from erstwhile.recall.explore.graph import Direction, Edge, Graph, in_turns

HIERARCHIES = ("subtopic_of", "part_of", "contains", "has_part")

# A relation named like `part_of` or `reports_to` runs from the child to the parent.
_UPWARD = ("_of", "_to", "_in", "_by", "_under", "is_a")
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
    """Walk breadth first, crossing each edge once."""
    frontier = [start.id for start in starts]
    reached = set(frontier)
    crossed: set[tuple[str, ...]] = set()
    yield from map(Step, starts)
    for level in range(1, depth + 1):
        next_frontier = []
        for record, edge in _beyond(graph, frontier, relations, direction):
            if edge.key in crossed:
                continue
            crossed.add(edge.key)
            if record.id not in reached:
                reached.add(record.id)
                next_frontier.append(record.id)
            yield Step(record, level, edge)
        frontier = next_frontier


def path(
    graph: Graph, start: Record, end: Record, relations: Sequence[str], direction: Direction, depth: int
) -> list[Step] | None:
    """Find a shortest path. The two ends search an edge at a time in turn, so a hub at one is never read whole."""
    if start.id == end.id:
        return [Step(start)]
    near = _Side(graph, start, relations, direction)
    far = _Side(graph, end, relations, _OPPOSITE[direction])
    for side, other in cycle([(near, far), (far, near)]):
        if near.depth + far.depth >= depth:
            break
        record = side.advance()
        if record:
            meeting = record.id if record.id in other.reached else None
        elif side.found and not graph.exhausted:
            side.deepen()
            meeting = next((id for id in other.found if id in side.reached), None)
        else:
            break
        if meeting and near.depth + far.depth < depth:
            return _steps_along(start, [*reversed(near.way_back(meeting)), *far.way_back(meeting)])
    return None


def in_order(newest_first: Iterable[Edge]) -> list[Edge]:
    """Sort edges by their claim's `order` field. Those without one follow, in the order that they were stated."""
    edges = list(newest_first)
    edges.reverse()
    return sorted(edges, key=_place)


class Tree:
    """A hierarchy, such as topics under topics or parts in their order.

    With a `direction`, a parent is the subject (`out`) or the object (`in`), whatever the relation's name.
    """

    def __init__(self, graph: Graph, relations: Sequence[str], direction: Direction) -> None:
        self.graph = graph
        self.relations = list(relations or HIERARCHIES)
        by_name = [relation for relation in self.relations if relation.endswith(_UPWARD)]
        self.upward = {"both": by_name, "in": self.relations, "out": []}[direction]
        self.downward = [relation for relation in self.relations if relation not in self.upward]

    def children(self, id: str) -> list[Edge]:
        return in_order(self._edges(id, "out", "in"))

    def has_parent(self, id: str) -> bool:
        return any(self._edges(id, "in", "out"))

    def below(self, roots: Sequence[Record], depth: int) -> Iterator[Step]:
        """Yield the roots and what lies below them, upper levels first.

        A record with two parents, or in a cycle, is opened only where it is first reached.
        """
        waiting = deque(map(Step, roots))
        reached = {record.id for record in roots}
        yield from list(waiting)
        while waiting and waiting[0].depth < depth:
            parent = waiting.popleft()
            for edge in self.children(parent.record.id):
                step = Step(edge.other(parent.record.id), parent.depth + 1, edge)
                if step.record.id not in reached:
                    reached.add(step.record.id)
                    waiting.append(step)
                yield step

    def roots(self, edges: Sequence[Edge]) -> list[Record]:
        """Return the parents in these edges that have none themselves, most children first. A cycle gives one."""
        parents: dict[str, Record] = {}
        children: dict[str, list[str]] = {}
        for edge in edges:
            parent = edge.target if edge.relation in self.upward else edge.source
            parents[parent.id] = parent
            children.setdefault(parent.id, []).append(edge.other(parent.id).id)
        with_parent = {id for ids in children.values() for id in ids}
        candidates = sorted(parents, key=lambda id: (id in with_parent, -len(children[id]), parents[id].title))

        roots: dict[str, Record] = {}
        covered: set[str] = set()
        for id in candidates:
            if id in covered:
                continue
            below = _descendants(children, id, covered)
            for inner in below & roots.keys():
                del roots[inner]
            roots[id] = parents[id]
            covered |= below
        return list(roots.values())

    def _edges(self, id: str, downward: Direction, upward: Direction) -> Iterator[Edge]:
        if self.downward:
            yield from self.graph.edges(id, self.downward, downward)
        if self.upward:
            yield from self.graph.edges(id, self.upward, upward)


class _Side:
    """One end of a search for a path. It keeps the edge by which each record was first found."""

    def __init__(self, graph: Graph, start: Record, relations: Sequence[str], direction: Direction) -> None:
        self._graph = graph
        self._relations = relations
        self._direction: Direction = direction
        self.reached: dict[str, Edge | None] = {}  # at the depths that have been searched to the end
        self.found: dict[str, Edge | None] = {start.id: None}  # at the next depth, so far
        self.depth = -1
        self.deepen()

    def deepen(self) -> None:
        """Begin to search from the records that the last depth found."""
        self.depth += 1
        self.reached |= self.found
        self._ahead = _beyond(self._graph, list(self.found), self._relations, self._direction)
        self.found = {}

    def advance(self) -> Record | None:
        """Cross one more edge and return where it leads, or None if this depth has no more."""
        crossing = next(self._ahead, None)
        if crossing is None:
            return None
        record, edge = crossing
        if record.id not in self.reached:
            self.found.setdefault(record.id, edge)
        return record

    def way_back(self, id: str) -> list[Edge]:
        """Return the edges from a record that was found back to this side's start."""
        came_by = self.found | self.reached
        edges = []
        edge = came_by[id]
        while edge:
            edges.append(edge)
            id = edge.other(id).id
            edge = came_by[id]
        return edges


def _beyond(
    graph: Graph, frontier: list[str], relations: Sequence[str], direction: Direction
) -> Iterator[tuple[Record, Edge]]:
    """Yield the records one edge away. Those of the frontier take turns, so that a hub doesn't crowd out the rest."""

    def around(id: str) -> Iterator[tuple[Record, Edge]]:
        for edge in graph.edges(id, relations, direction):
            yield edge.other(id), edge

    return in_turns(map(around, frontier))


def _steps_along(start: Record, edges: list[Edge]) -> list[Step]:
    steps = [Step(start)]
    for edge in edges:
        steps.append(Step(edge.other(steps[-1].record.id), len(steps), edge))
    return steps


def _place(edge: Edge) -> tuple[float, int]:
    order = edge.claim.fields.get("order") if edge.claim else None
    if not isinstance(order, int | float):
        order = math.inf
    return order, (edge.claim or edge.source).at


def _descendants(children: dict[str, list[str]], top: str, covered: set[str]) -> set[str]:
    """Return `top` and all below it. What is covered already is named, but not entered again."""
    found = {top}
    waiting = [top]
    while waiting:
        new = set(children.get(waiting.pop(), ())) - found
        found |= new
        waiting += new - covered
    return found
