"""Gives a scene its shape: a box for each node, a curve and a label for each edge."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from erstwhile.model.records import Record
from erstwhile.recall.graph import Edge
from erstwhile.web.graphs.figures import Route
from erstwhile.web.graphs.geometry import Box, Curve, bounds, curve, lines_of, width_of
from erstwhile.web.graphs.layout import LABEL_HEIGHT, Tie, arranged, joined, shelved, within
from erstwhile.web.graphs.scenes import Scene

_ALONG = (0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74)
_BENDS = (0, 14, -14, 26, -26, 40, -40, 56, -56, 76, -76)
_HEADING, _LENGTH, _MAP_LENGTH = 24, 92, 62


@dataclass(frozen=True, slots=True)
class Shape:
    boxes: dict[str, Box]
    routes: dict[tuple[str, ...], Route]
    regions: list[Box]

    @property
    def frame(self) -> Box:
        """A small picture is not blown up."""
        whole = bounds([*self.boxes.values(), *self.regions, *(route.label for route in self.routes.values())])
        return Box(whole.at, max(whole.width + 40, 820), max(whole.height + 40, 440))


def caption(record: Record) -> list[str]:
    if record.kind == "claim":
        return lines_of(record.value or record.text, 27, 2)
    return lines_of(record.title or record.text, 24, 1)


def wording(relation: str) -> str:
    return lines_of(relation.replace("_", " "), 22, 1)[0]


def shape(base: Scene, whole: Scene) -> Shape:
    """What `whole` adds to `base` is fitted in around it, and moves nothing."""
    numbers = {id: number for number, id in enumerate(whole.nodes)}
    sizes = [_size(node, node.id in whole.centres) for node in whole.nodes.values()]
    ties = [Tie(numbers[edge.source.id], numbers[edge.target.id], _label(edge).width) for edge in whole.edges.values()]
    first = ties[: len(base.edges)]
    if base.communities:
        placed, regions = _mapped([[numbers[id] for id in group.members] for group in base.communities], sizes, first)
    else:
        placed, regions = list(arranged(tuple(sizes[: len(base.nodes)]), tuple(first), _LENGTH)), []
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
    """A label goes where it covers no node or other label, and if it can, no other edge."""
    home = {id: number for number, group in enumerate(scene.communities) for id in group.members}
    bridges = {key for key, edge in scene.edges.items() if _crosses(home, edge)}
    curves, routes, taken = _curves(scene, boxes, bridges), {}, [box.grown(2) for box in boxes.values()]
    points = np.array([[line.at(step / 20) for step in range(21)] for line in curves.values()])
    for number, (key, line) in enumerate(curves.items()):
        label, free = _label(scene.edges[key]), None
        if key not in bridges:
            places = np.array([*map(line.at, _ALONG), line.at(0.5) - 10j, line.at(0.5) + 10j])
            gaps = places[:, None] - np.delete(points, number, axis=0).ravel()
            is_crossed = ((2 * abs(gaps.real) < label.width + 4) & (2 * abs(gaps.imag) < label.height + 6)).any(axis=1)
            is_crossed[len(_ALONG) :] = True
            tried = (label.moved(complex(place)) for place in places[is_crossed.argsort(kind="stable")])
            free = next((box for box in tried if not any(map(box.meets, taken))), None)
            taken += [free] if free else []
        routes[key] = Route(line, free or label.moved(line.at(0.5)), free is None, key in bridges)
    return routes


def _crosses(home: dict[str, int], edge: Edge) -> bool:
    return len({home[end.id] for end in (edge.source, edge.target) if end.id in home}) > 1


def _curves(scene: Scene, boxes: dict[str, Box], bridges: set[tuple[str, ...]]) -> dict[tuple[str, ...], Curve]:
    parallel, curves = defaultdict(list), {}
    for edge in scene.edges.values():
        parallel[min(edge.source.id, edge.target.id), max(edge.source.id, edge.target.id)].append(edge)
    for (one, other), edges in parallel.items():
        middle = 30 if edges[0].key in bridges else _clearest(boxes[one], boxes[other], boxes.values())
        for place, edge in enumerate(edges):
            bend = 16 * place if one == other else middle + 22 * (place - (len(edges) - 1) / 2)
            source, target = boxes[edge.source.id], boxes[edge.target.id]
            curves[edge.key] = curve(source, target, bend if edge.source.id == one else -bend)
    return curves


def _clearest(one: Box, other: Box, boxes: Iterable[Box]) -> float:
    """The slightest bend that takes an edge past the nodes in its way."""
    span = bounds([one, other]).grown(80)
    near = [box.grown(5) for box in boxes if box is not one and box is not other and box.meets(span)]
    for bend in _BENDS:
        line = curve(one, other, bend)
        if not any(any(map(Box(line.at(step / 12), 0, 0).meets, near)) for step in range(1, 12)):
            return bend
    return 0
