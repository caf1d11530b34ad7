"""Where nodes go. It sees sizes and ties, never text, and the same ones always give the same places.

Boxes, curves, and the room that text takes. A point is a complex number.
"""

import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import networkx  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

from erstwhile.model.text.diff import visible

_WIDTHS = dict.fromkeys("iIjl.,:;'|! ", 0.28) | dict.fromkeys("frt()-/1", 0.39) | dict.fromkeys("mwMW@%…", 0.9)


@dataclass(frozen=True, slots=True)
class Box:
    at: complex  # its centre
    width: float
    height: float

    @property
    def left(self) -> float:
        return self.at.real - self.width / 2

    @property
    def top(self) -> float:
        return self.at.imag - self.height / 2

    def moved(self, by: complex) -> "Box":
        return Box(self.at + by, self.width, self.height)

    def grown(self, by: float) -> "Box":
        return Box(self.at, self.width + 2 * by, self.height + 2 * by)

    def meets(self, other: "Box") -> bool:
        gap = self.at - other.at
        return 2 * abs(gap.real) < self.width + other.width and 2 * abs(gap.imag) < self.height + other.height

    def edge_towards(self, point: complex) -> complex:
        way = point - self.at
        return self.at + way / max(2 * abs(way.real) / self.width, 2 * abs(way.imag) / self.height, 1e-9)


@dataclass(frozen=True, slots=True)
class Curve:
    start: complex
    control: complex
    end: complex

    def at(self, share: float) -> complex:
        return (1 - share) ** 2 * self.start + 2 * share * (1 - share) * self.control + share**2 * self.end

    @property
    def path(self) -> str:
        return f"M{_pair(self.start)}Q{_pair(self.control)} {_pair(self.end)}"

    @property
    def arrow(self) -> str:
        way = (self.end - self.control) / (abs(self.end - self.control) or 1)
        return "M" + "L".join(_pair(self.end + way * corner) for corner in (2, -7 + 4j, -5, -7 - 4j)) + "Z"


def curve(source: Box, target: Box, bend: float) -> Curve:
    if source.at == target.at:
        top = source.at - 1j * (source.height / 2 + 3)
        return Curve(top - 16, top - 1j * (64 + 2 * abs(bend)), top + 16)
    way = target.at - source.at
    control = source.at + way / 2 + 2j * bend * way / abs(way)
    start, end = source.edge_towards(control), target.grown(4).edge_towards(control)
    return Curve(start, control if bend else (start + end) / 2, end)


def bounds(boxes: Iterable[Box]) -> Box:
    found = list(boxes) or [Box(0, 0, 0)]
    left, right = min(box.left for box in found), max(box.left + box.width for box in found)
    top, bottom = min(box.top for box in found), max(box.top + box.height for box in found)
    return Box(complex(left + right, top + bottom) / 2, right - left, bottom - top)


def width_of(text: str, size: float) -> int:
    """An estimate. graph.js narrows a text that comes out wider in the reader's font."""
    return round(size * sum(map(_ems, text)))


def lines_of(text: str, columns: int, most: int) -> list[str]:
    lines = textwrap.wrap(visible(" ".join(text[: 4 * columns * most].split())), columns) or ["…"]
    if len(lines) > most:
        lines[most - 1] = " ".join(lines[most - 1 :])[: columns - 1].rstrip() + "…"
    return lines[:most]


def _ems(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.05
    return _WIDTHS.get(letter, 0.7 if letter.isupper() else 0.6)


def _pair(point: complex) -> str:
    return f"{point.real:.1f} {point.imag:.1f}"


Array = NDArray[Any]

LABEL_HEIGHT = 15
_WIDE = 1.6  # names are wider than they are high, and so is the screen
_TURNS = np.arange(1, 320)
_SPIRAL = 31 * np.sqrt(_TURNS + 6) * (_WIDE * np.cos(2.39996 * _TURNS) + 1j * np.sin(2.39996 * _TURNS))


class Tie(NamedTuple):
    one: int
    other: int
    label_width: float


@lru_cache(maxsize=64)
def arranged(boxes: tuple[Box, ...], ties: tuple[Tie, ...], length: float) -> tuple[Box, ...]:
    """Each connected part is laid out alone, and the parts are put side by side."""
    graph = networkx.empty_graph(len(boxes))
    graph.add_edges_from((tie.one, tie.other) for tie in ties)
    parts = sorted(map(sorted, networkx.connected_components(graph)), key=lambda part: (-len(part), part))
    laid = [_part([boxes[number] for number in part], within(part, ties), length) for part in parts]
    outlines = [bounds(part).grown(16) for part in laid]
    placed = {
        number: box.moved(shelf.at - outline.at)
        for part, members, outline, shelf in zip(parts, laid, outlines, shelved(outlines), strict=True)
        for number, box in zip(part, members, strict=True)
    }
    return tuple(placed[number] for number in range(len(boxes)))


def within(part: Sequence[int], ties: Sequence[Tie]) -> tuple[Tie, ...]:
    """The ties among some nodes, numbered as those are."""
    place = {number: index for index, number in enumerate(part)}
    inside = (tie for tie in ties if tie.one in place and tie.other in place and tie.one != tie.other)
    return tuple(Tie(place[tie.one], place[tie.other], tie.label_width) for tie in inside)


def shelved(boxes: Sequence[Box]) -> list[Box]:
    """Rows of equal width, as many as suit a screen. Each box grows to fill its share."""
    if not boxes:
        return []
    total = sum(box.width for box in boxes)
    tried = (_rows(boxes, total * share / 24) for share in range(3, 26))
    return min(tried, key=lambda cells: max((whole := bounds(cells)).width, whole.height * _WIDE))


def _rows(boxes: Sequence[Box], limit: float) -> list[Box]:
    rows: list[list[Box]] = [[]]
    for box in boxes:
        if rows[-1] and sum(other.width for other in rows[-1]) + box.width > limit:
            rows.append([])
        rows[-1].append(box)
    widest, top, cells = max(sum(box.width for box in row) for row in rows), 0.0, []
    for row in rows:
        left, height = 0.0, max(box.height for box in row)
        spare = (widest - sum(box.width for box in row)) / len(row)
        for box in row:
            cells.append(Box(complex(left + (box.width + spare) / 2, top + height / 2), box.width + spare, height))
            left += box.width + spare
        top += height
    return cells


def joined(placed: Sequence[Box], box: Box, ties: Sequence[Tie]) -> Box:
    """The best free place for one more node, the others staying where they are."""
    number = len(placed)
    own = [tie for tie in ties if max(tie.one, tie.other) == number and tie.one != tie.other]
    whole = bounds(placed)
    anchor = placed[min(own[0].one, own[0].other)].at if own else whole.at
    places = anchor + _SPIRAL
    earlier = [(placed[tie.one].at, placed[tie.other].at, tie) for tie in within(range(number), ties)]
    labels = [Box((one + other) / 2, tie.label_width, LABEL_HEIGHT) for one, other, tie in earlier]
    lines = [Box(one + (other - one) * share, 8, 8) for one, other, _ in earlier for share in (0.3, 0.7)]
    cost = np.abs(places - anchor) + 1e6 * _hits(places, box.grown(10), placed)
    cost += 400 * _hits(places, box.grown(4), labels) + 120 * _hits(places, box, lines)
    for tie in own[1:]:
        cost += 0.8 * np.abs(places - placed[min(tie.one, tie.other)].at)
    if own:
        label = Box(0, own[0].label_width + 20, LABEL_HEIGHT + 8)
        cost += 300 * _hits((places + anchor) / 2, label, [*placed, *labels])
        cost += 300 * _hits((places - anchor) / 2, label, [box])
        cost += sum(100 * _hits(anchor + (places - anchor) * share, Box(0, 8, 8), placed) for share in (0.35, 0.7))
    if cost.min() >= 1e6:
        return Box(complex(anchor.real, whole.top + whole.height + box.height), box.width, box.height)
    return Box(complex(places[cost.argmin()]), box.width, box.height)


def _hits(places: Array, box: Box, others: Sequence[Box]) -> Array:
    """How many of the others the box would meet at each place."""
    gaps = places[:, None] - np.array([other.at for other in others], complex)
    across = 2 * np.abs(gaps.real) < np.array([other.width + box.width for other in others])
    down = 2 * np.abs(gaps.imag) < np.array([other.height + box.height for other in others])
    return np.asarray((across & down).sum(axis=1))


def _part(boxes: list[Box], ties: tuple[Tie, ...], length: float) -> list[Box]:
    if len(boxes) == 1:
        return boxes
    places = _relaxed(_distances(len(boxes), ties)) * length
    places = _separated(places.real * _WIDE + 1j * places.imag, boxes, ties)
    placed: list[Box] = []
    for box, place in zip(boxes, places, strict=True):
        box = box.moved(complex(place))
        placed.append(joined(placed, box.moved(-box.at), ties) if any(map(box.grown(2).meets, placed)) else box)
    return placed


def _distances(count: int, ties: Sequence[Tie]) -> Array:
    """Busy nodes keep further apart, and the spokes of a hub are long and short in turn."""
    graph = networkx.Graph((tie.one, tie.other) for tie in ties)
    for turn, (one, other) in enumerate(graph.edges):
        fewer, more = sorted((graph.degree[one], graph.degree[other]))
        spoke = 0.035 * more + (0.55 * (turn % 2) if more > 12 else 0)
        graph.edges[one, other]["weight"] = 0.85 + spoke + 0.1 * min(fewer - 1, 5)
    return np.asarray(networkx.floyd_warshall_numpy(graph, range(count)))


def _relaxed(distances: Array) -> Array:
    """Stress majorisation: the least strained of a few starts, turned to lie on its side.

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
    """Pushes apart nodes, the labels halfway along edges, and nodes from the edges that would cross them."""
    count = len(boxes)
    pairs = {frozenset(tie[:2]): tie for tie in sorted(ties, key=lambda tie: tie.label_width)}.values()
    things = [(number, number, 0.0, box.width + 22, box.height + 18) for number, box in enumerate(boxes)]
    things += [(tie.one, tie.other, 0.5, tie.label_width + 18, LABEL_HEIGHT + 8) for tie in pairs]
    solid = len(things)
    things += [(tie.one, tie.other, share, 0, 0) for tie in pairs for share in (0.2, 0.35, 0.65, 0.8)]
    ones, others, shares, widths, heights = map(np.array, zip(*things, strict=True))
    first, second = np.triu_indices(len(things), 1)
    is_foreign = (first < count) & (ones[second] != first) & (others[second] != first)
    first, second = first[(second < solid) | is_foreign], second[(second < solid) | is_foreign]
    across, down = (widths[first] + widths[second]) / 2, (heights[first] + heights[second]) / 2
    for _ in range(10):
        near = np.arange(len(first))
        for step in range(12):
            centres = places[ones] * (1 - shares) + places[others] * shares
            gaps = centres[first[near]] - centres[second[near]] + (0.01 + 0.02j)
            apart = np.maximum(np.abs(gaps.real) / across[near], np.abs(gaps.imag) / down[near])
            if apart.min() > 0.97:
                return places
            way = gaps.real / across[near] ** 2 + 1j * gaps.imag / down[near] ** 2
            push = 9 * np.clip(1.03 - apart, 0, 0.5) * way / np.abs(way)
            places = places.copy()
            for side, force in ((first[near], push), (second[near], -push)):
                np.add.at(places, ones[side], force * (1 - shares[side]))
                np.add.at(places, others[side], force * shares[side])
            near = near[apart < 1.8] if step == 0 else near
    return places
