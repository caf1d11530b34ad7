"""Ways through the graph: outwards from a record, and from one record to another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from erstwhile.model.records import Record
from erstwhile.recall.graph import Direction, Edge, Graph, in_turns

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
