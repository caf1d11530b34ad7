"""Where nodes go. The layout sees sizes and ties, never text, and the same ones always give the same places."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import networkx  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

from erstwhile.server.dashboard.graph.geometry import Box, bounds

Array = NDArray[Any]

LABEL_HEIGHT = 15
_WIDE = 1.6  # names are wider than they are high, and so is the screen
_TURNS = np.arange(1, 320)
_SPIRAL = 31 * np.sqrt(_TURNS + 6) * (_WIDE * np.cos(2.39996 * _TURNS) + 1j * np.sin(2.39996 * _TURNS))


class Tie(NamedTuple):
    """An edge between two nodes, by their numbers."""

    first: int
    second: int
    label_width: float


@lru_cache(maxsize=64)
def arranged(boxes: tuple[Box, ...], ties: tuple[Tie, ...], length: float) -> tuple[Box, ...]:
    """Return the boxes in their places. Each connected part is laid out alone, and the parts stand side by side."""
    graph = networkx.empty_graph(len(boxes))
    graph.add_edges_from((tie.first, tie.second) for tie in ties)
    parts = sorted(map(sorted, networkx.connected_components(graph)), key=lambda part: (-len(part), part))
    laid = [_part([boxes[number] for number in part], within(part, ties), length) for part in parts]
    outlines = [bounds(part).grown(16) for part in laid]
    placed = {}
    for part, members, outline, shelf in zip(parts, laid, outlines, shelved(outlines), strict=True):
        for number, box in zip(part, members, strict=True):
            placed[number] = box.moved(shelf.at - outline.at)
    return tuple(placed[number] for number in range(len(boxes)))


def within(part: Sequence[int], ties: Sequence[Tie]) -> tuple[Tie, ...]:
    """Return the ties among some nodes, numbered as those are."""
    place = {number: index for index, number in enumerate(part)}
    inside = (tie for tie in ties if tie.first in place and tie.second in place and tie.first != tie.second)
    return tuple(Tie(place[tie.first], place[tie.second], tie.label_width) for tie in inside)


def shelved(boxes: Sequence[Box]) -> list[Box]:
    """Put boxes into rows of equal width, as many as suit a screen. Each box grows to fill its share."""
    if not boxes:
        return []
    total = sum(box.width for box in boxes)
    tried = (_rows(boxes, total * share / 24) for share in range(3, 26))
    return min(tried, key=_screen_width)


def _screen_width(boxes: Sequence[Box]) -> float:
    """Return how wide a screen must be to show all the boxes."""
    whole = bounds(boxes)
    return max(whole.width, whole.height * _WIDE)


def _rows(boxes: Sequence[Box], limit: float) -> list[Box]:
    rows: list[list[Box]] = [[]]
    for box in boxes:
        if rows[-1] and sum(other.width for other in rows[-1]) + box.width > limit:
            rows.append([])
        rows[-1].append(box)
    widest = max(sum(box.width for box in row) for row in rows)
    top = 0.0
    cells = []
    for row in rows:
        left = 0.0
        height = max(box.height for box in row)
        spare = (widest - sum(box.width for box in row)) / len(row)
        for box in row:
            cells.append(Box(complex(left + (box.width + spare) / 2, top + height / 2), box.width + spare, height))
            left += box.width + spare
        top += height
    return cells


def joined(placed: Sequence[Box], box: Box, ties: Sequence[Tie]) -> Box:
    """Return one more node's box in the best free place, the others staying where they are."""
    number = len(placed)
    own = [tie for tie in ties if max(tie.first, tie.second) == number and tie.first != tie.second]
    whole = bounds(placed)
    anchor = placed[min(own[0].first, own[0].second)].at if own else whole.at
    places = anchor + _SPIRAL
    earlier = [(placed[tie.first].at, placed[tie.second].at, tie) for tie in within(range(number), ties)]
    labels = [Box((start + end) / 2, tie.label_width, LABEL_HEIGHT) for start, end, tie in earlier]
    lines = [Box(start + (end - start) * share, 8, 8) for start, end, _ in earlier for share in (0.3, 0.7)]
    cost = np.abs(places - anchor) + 1e6 * _hits(places, box.grown(10), placed)
    cost += 400 * _hits(places, box.grown(4), labels) + 120 * _hits(places, box, lines)
    for tie in own[1:]:
        cost += 0.8 * np.abs(places - placed[min(tie.first, tie.second)].at)
    if own:
        label = Box(0, own[0].label_width + 20, LABEL_HEIGHT + 8)
        cost += 300 * _hits((places + anchor) / 2, label, [*placed, *labels])
        cost += 300 * _hits((places - anchor) / 2, label, [box])
        cost += sum(100 * _hits(anchor + (places - anchor) * share, Box(0, 8, 8), placed) for share in (0.35, 0.7))
    if cost.min() >= 1e6:
        return Box(complex(anchor.real, whole.top + whole.height + box.height), box.width, box.height)
    return Box(complex(places[cost.argmin()]), box.width, box.height)


def _hits(places: Array, box: Box, others: Sequence[Box]) -> Array:
    """Count how many of the others the box would meet at each place."""
    gaps = places[:, None] - np.array([other.at for other in others], complex)
    across = 2 * np.abs(gaps.real) < np.array([other.width + box.width for other in others])
    down = 2 * np.abs(gaps.imag) < np.array([other.height + box.height for other in others])
    return np.asarray((across & down).sum(axis=1))


def _part(boxes: list[Box], ties: tuple[Tie, ...], length: float) -> list[Box]:
    """Lay out one connected part."""
    if len(boxes) == 1:
        return boxes
    places = _relaxed(_distances(len(boxes), ties)) * length
    places = _separated(places.real * _WIDE + 1j * places.imag, boxes, ties)
    placed: list[Box] = []
    for box, place in zip(boxes, places, strict=True):
        moved = box.moved(complex(place))
        if any(map(moved.grown(2).meets, placed)):
            moved = joined(placed, moved.moved(-moved.at), ties)
        placed.append(moved)
    return placed


def _distances(count: int, ties: Sequence[Tie]) -> Array:
    """Return how far apart each pair of nodes should be.

    Busy nodes keep further apart, and the spokes of a hub are long and short in turn.
    """
    graph = networkx.Graph((tie.first, tie.second) for tie in ties)
    for turn, (first, second) in enumerate(graph.edges):
        fewer, more = sorted((graph.degree[first], graph.degree[second]))
        spoke = 0.035 * more + (0.55 * (turn % 2) if more > 12 else 0)
        graph.edges[first, second]["weight"] = 0.85 + spoke + 0.1 * min(fewer - 1, 5)
    return np.asarray(networkx.floyd_warshall_numpy(graph, range(count)))


def _relaxed(distances: Array) -> Array:
    """Return places by stress majorisation: the least strained of a few starts, turned to lie on its side.

    networkx has this only through SciPy, and its spring layout leaves many more crossings.
    """
    count = len(distances)
    weights = 1 / (distances + np.eye(count)) ** 2 - np.eye(count)
    solve = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / count).astype(complex)
    places = np.random.default_rng(0).normal(size=(8, count, 2)) @ np.array([1, 1j])
    for _ in range(70):
        gaps = places[:, :, None] - places[:, None, :]
        places = np.einsum("ij,sj->si", solve, (gaps * (weights * distances / (np.abs(gaps) + 1e-9))).sum(axis=2))
    strain = (weights * (np.abs(places[:, :, None] - places[:, None, :]) - distances) ** 2).sum(axis=(1, 2))
    best = places[strain.round(6).argmin()]
    return np.asarray(best * np.exp(-0.5j * np.angle((best**2).sum())))


def _separated(places: Array, boxes: Sequence[Box], ties: Sequence[Tie]) -> Array:
    """Push apart nodes, the labels halfway along edges, and nodes from the edges that would cross them."""
    count = len(boxes)
    pairs = {frozenset(tie[:2]): tie for tie in sorted(ties, key=lambda tie: tie.label_width)}.values()
    things = [(number, number, 0.0, box.width + 22, box.height + 18) for number, box in enumerate(boxes)]
    things += [(tie.first, tie.second, 0.5, tie.label_width + 18, LABEL_HEIGHT + 8) for tie in pairs]
    solid = len(things)
    things += [(tie.first, tie.second, share, 0, 0) for tie in pairs for share in (0.2, 0.35, 0.65, 0.8)]
    starts, ends, shares, widths, heights = map(np.array, zip(*things, strict=True))
    first, second = np.triu_indices(len(things), 1)
    is_foreign = (first < count) & (starts[second] != first) & (ends[second] != first)
    can_collide = (second < solid) | is_foreign
    first = first[can_collide]
    second = second[can_collide]
    across = (widths[first] + widths[second]) / 2
    down = (heights[first] + heights[second]) / 2
    for _ in range(10):
        near = np.arange(len(first))
        for step in range(12):
            centres = places[starts] * (1 - shares) + places[ends] * shares
            gaps = centres[first[near]] - centres[second[near]] + (0.01 + 0.02j)
            apart = np.maximum(np.abs(gaps.real) / across[near], np.abs(gaps.imag) / down[near])
            if apart.min() > 0.97:
                return places
            way = gaps.real / across[near] ** 2 + 1j * gaps.imag / down[near] ** 2
            push = 9 * np.clip(1.03 - apart, 0, 0.5) * way / np.abs(way)
            places = places.copy()
            for side, force in ((first[near], push), (second[near], -push)):
                np.add.at(places, starts[side], force * (1 - shares[side]))
                np.add.at(places, ends[side], force * shares[side])
            if step == 0:
                near = near[apart < 1.8]
    return places
