"""Draws search's p95 against the store's size, beside plain FTS5, from the figures that benchmarks.scale wrote."""

import argparse
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WIDTH, HEIGHT = 720, 400
LEFT, RIGHT, TOP, BOTTOM = 70, 590, 70, 340
# Middle tones, since a page's theme need not be the one that the browser reports to an image.
INK = "#7a828c"
SERIES = {"search_ms": ("Erstwhile", "#2f81f7"), "fts5_ms": ("plain FTS5", "#d2691e")}


@dataclass(frozen=True)
class Axis:
    """Logarithmic."""

    low: float
    high: float
    start: int
    end: int

    def place(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return round(self.start + share * (self.end - self.start), 1)


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = INK, size: int = 13) -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" fill="{colour}" font-size="{size}">{words}</text>'


def frame(rows: list[dict[str, Any]], across: Axis, up: Axis) -> Iterator[str]:
    yield text(LEFT, 24, "Search time in milliseconds, 95th percentile", "start", size=16)
    yield text(LEFT, 44, "Erstwhile end to end over stdio, with synthetic vectors. FTS5 as a bare query.", "start")
    for tick in (step * 10**power for power in range(-2, 6) for step in (1, 3)):
        if up.low <= tick <= up.high:
            yield f'<path d="M{LEFT} {up.place(tick)}H{RIGHT}" stroke="{INK}" stroke-opacity="0.3"/>'
            yield text(LEFT - 8, up.place(tick) + 4, f"{tick:,g}", "end")
    for row in rows:
        yield text(across.place(row["size"]), BOTTOM + 20, f"{row['size']:,}")
    yield text((LEFT + RIGHT) / 2, BOTTOM + 44, "passages in the store (both axes are logarithmic)")


def lines(rows: list[dict[str, Any]], across: Axis, up: Axis) -> Iterator[str]:
    for key, (name, colour) in SERIES.items():
        points = [(across.place(row["size"]), up.place(row[key]["p95"])) for row in rows]
        path = " ".join(f"{x},{y}" for x, y in points)
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2.5"/>'
        for row, (x, y) in zip(rows, points, strict=True):
            is_upper = key == max(SERIES, key=lambda other: row[other]["p95"])
            yield f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>'
            yield text(x, y - 11 if is_upper else y + 20, f"{row[key]['p95']:,.0f}", colour=colour)
        yield text(RIGHT + 8, points[-1][1] + 4, name, "start", colour, 15)


def svg(rows: list[dict[str, Any]]) -> str:
    times = [row[key]["p95"] for row in rows for key in SERIES]
    across = Axis(rows[0]["size"] / 1.3, rows[-1]["size"] * 1.3, LEFT, RIGHT)
    up = Axis(min(times) / 2, max(times) * 2, BOTTOM, TOP)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" font-family="sans-serif">',
        "<title>Search time against the number of passages, for Erstwhile and for plain FTS5</title>",
        *frame(rows, across, up),
        *lines(rows, across, up),
        "</svg>\n",
    ]
    return "\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("--to", type=Path, default=Path(__file__).parents[1] / "docs" / "performance.svg")
    arguments = parser.parse_args()
    rows = json.loads(arguments.figures.read_text(encoding="utf-8"))["sizes"]
    arguments.to.write_text(svg(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
