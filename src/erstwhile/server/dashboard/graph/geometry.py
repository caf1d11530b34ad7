"""Boxes, curves, and the room that text takes. A point is a complex number."""

import textwrap
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from erstwhile.model.text.diff import visible

_WIDTHS = dict.fromkeys("iIjl.,:;'|! ", 0.28) | dict.fromkeys("frt()-/1", 0.39) | dict.fromkeys("mwMW@%…", 0.9)


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle around a point."""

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
        """Return where the line from the centre to `point` leaves the box."""
        way = point - self.at
        return self.at + way / max(2 * abs(way.real) / self.width, 2 * abs(way.imag) / self.height, 1e-9)


@dataclass(frozen=True, slots=True)
class Curve:
    """A quadratic Bézier curve."""

    start: complex
    control: complex
    end: complex

    def at(self, share: float) -> complex:
        return (1 - share) ** 2 * self.start + 2 * share * (1 - share) * self.control + share**2 * self.end

    @property
    def path(self) -> str:
        """Return the curve as an SVG path."""
        return f"M{_pair(self.start)}Q{_pair(self.control)} {_pair(self.end)}"

    @property
    def arrow(self) -> str:
        """Return the arrowhead at the curve's end as an SVG path."""
        way = (self.end - self.control) / (abs(self.end - self.control) or 1)
        return "M" + "L".join(_pair(self.end + way * corner) for corner in (2, -7 + 4j, -5, -7 - 4j)) + "Z"


def curve(source: Box, target: Box, bend: float) -> Curve:
    """Return the curve from one box to another, bent sideways by `bend`. From a box to itself it is a loop."""
    if source.at == target.at:
        top = source.at - 1j * (source.height / 2 + 3)
        return Curve(top - 16, top - 1j * (64 + 2 * abs(bend)), top + 16)
    way = target.at - source.at
    control = source.at + way / 2 + 2j * bend * way / abs(way)
    start = source.edge_towards(control)
    end = target.grown(4).edge_towards(control)
    return Curve(start, control if bend else (start + end) / 2, end)


def bounds(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that holds all the boxes."""
    found = list(boxes) or [Box(0, 0, 0)]
    left = min(box.left for box in found)
    right = max(box.left + box.width for box in found)
    top = min(box.top for box in found)
    bottom = max(box.top + box.height for box in found)
    return Box(complex(left + right, top + bottom) / 2, right - left, bottom - top)


def width_of(text: str, size: float) -> int:
    """Estimate a text's width. graph.js narrows a text that comes out wider in the reader's font."""
    return round(size * sum(map(_ems, text)))


def lines_of(text: str, columns: int, most: int) -> list[str]:
    """Wrap a text into at most `most` lines, with an ellipsis if it goes on."""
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
