"""Draws the sweep: python3 bench/run.py --groups sweep | python3 bench/sweep_chart.py > CHART.svg

Each kind of work has a panel, with its size across and arrayd's speed over the peer's upwards.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from html import escape

from chart import STYLE, table_rows

ACROSS, WIDTH, HEIGHT, LEFT, TOP, GAP = 4, 190, 140, 40, 70, 44
LEAST, MOST = 0.5, 64  # a speed beyond these is drawn at the edge
COLOURS = {
    "float32": "#2f6fbd",
    "float64": "#c2571a",
    "complex64": "#1a7f4b",
    "complex128": "#8a4fbf",
}

Series = dict[str, list[tuple[int, float]]]  # by dtype: sizes and speeds


def panel(work: str, series: Series, left: int, top: int) -> Iterator[str]:
    sizes = [size for points in series.values() for size, _ in points]
    low, high = min(sizes), max(sizes)

    def x_of(size: int) -> float:
        return round(
            left + 6 + (WIDTH - 12) * math.log(size / low) / (math.log(high / low) or 1), 1
        )

    def y_of(speed: float) -> float:
        share = math.log(min(max(speed, LEAST), MOST) / LEAST) / math.log(MOST / LEAST)
        return round(top + HEIGHT * (1 - share), 1)

    yield f'<text class="title" x="{left}" y="{top - 8}">{escape(work)}</text>'
    for speed in (LEAST, 1, 2, 4, 8, 16, 32, MOST):
        y, kind = y_of(speed), ' class="level"' if speed == 1 else ""
        yield f'<line{kind} x1="{left}" x2="{left + WIDTH}" y1="{y}" y2="{y}"/>'
        yield f'<text x="{left - 4}" y="{y + 4}" text-anchor="end">{speed}</text>'
    for size in sorted({low, min(sizes, key=lambda n: abs(math.log(n * n / low / high))), high}):
        yield f'<text x="{x_of(size)}" y="{top + HEIGHT + 14}" text-anchor="middle">{size}</text>'
    for dtype, points in series.items():
        for size, speed in points:
            yield f'<circle cx="{x_of(size)}" cy="{y_of(speed)}" r="2.5" fill="{COLOURS[dtype]}"/>'


def draw(panels: dict[str, Series]) -> Iterator[str]:
    width = ACROSS * (WIDTH + LEFT) + 10
    height = TOP + math.ceil(len(panels) / ACROSS) * (HEIGHT + GAP) - 20
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">'
    yield f'<style>{STYLE}</style><rect class="paper" width="100%" height="100%"/>'
    title = "arrayd's speed over the library's, by length or order"
    yield f'<text class="title" x="{LEFT}" y="16">{title}</text>'
    for index, (dtype, colour) in enumerate(COLOURS.items()):
        yield f'<text x="{LEFT + 90 * index}" y="36" style="fill: {colour}">● {dtype}</text>'
    for index, (work, series) in enumerate(panels.items()):
        row, column = divmod(index, ACROSS)
        yield from panel(work, series, LEFT + column * (WIDTH + LEFT), TOP + row * (HEIGHT + GAP))
    yield "</svg>"


def main() -> None:
    panels: dict[str, Series] = defaultdict(lambda: defaultdict(list))
    for row in table_rows(sys.stdin, "Size"):
        if row["/ peer"][0].isdigit():
            speed = 1 / max(float(row["/ peer"]), 1 / MOST)
            panels[row["Work"]][row["dtype"]].append((int(row["Size"]), speed))
    if not panels:
        raise SystemExit("the input has no sweep that compares arrayd with a peer")
    print("\n".join(draw(panels)))


if __name__ == "__main__":
    main()
