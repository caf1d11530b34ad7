"""Hierarchies: topics under topics, and parts in their order."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from erstwhile.model.records import Record
from erstwhile.recall.graph import Direction, Edge, Graph
from erstwhile.recall.walks import Step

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
