"""Gives a scene its shape: a box for each node, and a curve and a label for each edge."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from erstwhile.model.records import Record
from erstwhile.recall.explore.graph import Edge
from erstwhile.server.dashboard.graph.geometry import Box, Curve, bounds, curve, lines_of, width_of
from erstwhile.server.dashboard.graph.layout import LABEL_HEIGHT, Array, Tie, arranged, joined, shelved, within
from erstwhile.server.dashboard.graph.scene import Scene

_ALONG = (0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74)
_BENDS = (0, 14, -14, 26, -26, 40, -40, 56, -56, 76, -76)
_HEADING = 24
_LENGTH = 92
_MAP_LENGTH = 62


@dataclass(frozen=True, slots=True)
class Route:
    """Where an edge and its label go."""

    curve: Curve
    label: Box
    is_crowded: bool  # its label has no room, and shows only when it is pointed at
    is_bridge: bool  # between communities


@dataclass(frozen=True, slots=True)
class Shape:
    """Where everything in a scene goes."""

    boxes: dict[str, Box]
    routes: dict[tuple[str, ...], Route]
    regions: list[Box]

    @property
    def frame(self) -> Box:
        """Return the box around the picture, with a least size, so that a small picture is not blown up."""
        whole = bounds([*self.boxes.values(), *self.regions, *(route.label for route in self.routes.values())])
        return Box(whole.at, max(whole.width + 40, 820), max(whole.height + 40, 440))


def caption(record: Record) -> list[str]:
    """Return the lines of a node's text."""
    if record.kind == "claim":
        return lines_of(record.value or record.text, 27, 2)
    return lines_of(record.title or record.text, 24, 1)


def wording(relation: str) -> str:
    """Return an edge's label."""
    return lines_of(relation.replace("_", " "), 22, 1)[0]


def shape(base: Scene, whole: Scene) -> Shape:
    """Lay a scene out. What `whole` adds to `base` is fitted in around it, and moves nothing."""
    numbers = {id: number for number, id in enumerate(whole.nodes)}
    sizes = [_size(node, node.id in whole.centres) for node in whole.nodes.values()]
    ties = [Tie(numbers[edge.source.id], numbers[edge.target.id], _label(edge).width) for edge in whole.edges.values()]
    first = ties[: len(base.edges)]
    if base.communities:
        placed, regions = _mapped([[numbers[id] for id in group.members] for group in base.communities], sizes, first)
    else:
        placed = list(arranged(tuple(sizes[: len(base.nodes)]), tuple(first), _LENGTH))
        regions = []
    for size in sizes[len(placed) :]:
        placed.append(joined(placed, size, ties))
    boxes = dict(zip(whole.nodes, placed, strict=True))
    return Shape(boxes, _routes(whole, boxes), regions)


def _size(record: Record, is_centre: bool) -> Box:
    lines = caption(record)
    if record.kind == "claim":
        return Box(0, max(width_of(line, 11.5) for line in lines) + 22, 15 * len(lines) + 12)
    return Box(0, width_of(lines[0], 16.5) + 48, 38) if is_centre else Box(0, width_of(lines[0], 13) + 38, 28)


def _label(edge: Edge) -> Box:
    return Box(0, width_of(wording(edge.relation), 11) + 8, LABEL_HEIGHT)


def _mapped(groups: list[list[int]], sizes: list[Box], ties: list[Tie]) -> tuple[list[Box], list[Box]]:
    """Lay out each community in a region of its own, and return the nodes' boxes and the regions."""
    laid = [arranged(tuple(sizes[number] for number in group), within(group, ties), _MAP_LENGTH) for group in groups]
    outlines = [bounds(members) for members in laid]
    cells = shelved([Box(0, max(box.width, 280) + 48, box.height + 48 + _HEADING) for box in outlines])
    placed = [
        box.moved(cell.at + 0.5j * _HEADING - outline.at)
        for members, outline, cell in zip(laid, outlines, cells, strict=True)
        for box in members
    ]
    return placed, [cell.grown(-7) for cell in cells]


def _routes(scene: Scene, boxes: dict[str, Box]) -> dict[tuple[str, ...], Route]:
    """Return each edge's route. A label goes where it covers no node or other label, and if it can, no other edge."""
    home = {id: number for number, group in enumerate(scene.communities) for id in group.members}
    bridges = {key for key, edge in scene.edges.items() if _crosses(home, edge)}
    curves = _curves(scene, boxes, bridges)
    points = np.array([[line.at(step / 20) for step in range(21)] for line in curves.values()])
    taken = [box.grown(2) for box in boxes.values()]
    routes = {}
    for number, (key, line) in enumerate(curves.items()):
        label = _label(scene.edges[key])
        free = None
        if key not in bridges:
            other_edges = np.delete(points, number, axis=0).ravel()
            free = _free_place(label, line, other_edges, taken)
        if free:
            taken.append(free)
        routes[key] = Route(line, free or label.moved(line.at(0.5)), is_crowded=free is None, is_bridge=key in bridges)
    return routes


def _free_place(label: Box, line: Curve, other_edges: Array, taken: list[Box]) -> Box | None:
    """Return the label on or beside its line, clear of what is `taken`, and if possible of the other edges' points."""
    places = np.array([*map(line.at, _ALONG), line.at(0.5) - 10j, line.at(0.5) + 10j])
    gaps = places[:, None] - other_edges
    is_crossed = ((2 * abs(gaps.real) < label.width + 4) & (2 * abs(gaps.imag) < label.height + 6)).any(axis=1)
    is_crossed[len(_ALONG) :] = True  # the places beside the line come last
    for place in places[is_crossed.argsort(kind="stable")]:
        box = label.moved(complex(place))
        if not any(map(box.meets, taken)):
            return box
    return None


def _crosses(home: dict[str, int], edge: Edge) -> bool:
    return len({home[end.id] for end in (edge.source, edge.target) if end.id in home}) > 1


def _curves(scene: Scene, boxes: dict[str, Box], bridges: set[tuple[str, ...]]) -> dict[tuple[str, ...], Curve]:
    parallel = defaultdict(list)
    curves = {}
    for edge in scene.edges.values():
        parallel[min(edge.source.id, edge.target.id), max(edge.source.id, edge.target.id)].append(edge)
    for (first, second), edges in parallel.items():
        middle = 30 if edges[0].key in bridges else _clearest(boxes[first], boxes[second], boxes.values())
        for place, edge in enumerate(edges):
            bend = 16 * place if first == second else middle + 22 * (place - (len(edges) - 1) / 2)
            source = boxes[edge.source.id]
            target = boxes[edge.target.id]
            curves[edge.key] = curve(source, target, bend if edge.source.id == first else -bend)
    return curves


def _clearest(first: Box, second: Box, boxes: Iterable[Box]) -> float:
    """Return the slightest bend that takes an edge past the nodes in its way."""
    span = bounds([first, second]).grown(80)
    near = [box.grown(5) for box in boxes if box is not first and box is not second and box.meets(span)]
    for bend in _BENDS:
        line = curve(first, second, bend)
        points = [Box(line.at(step / 12), 0, 0) for step in range(1, 12)]
        if not any(point.meets(box) for point in points for box in near):
            return bend
    return 0
