"""Draws the table of whole jobs as a chart: python3 bench/chart.py < TABLE.md > CHART.svg

Each bar starts level with the job's fastest peer, and goes right for a win and left for a loss.
"""

import itertools
import math
import statistics
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape

WIDTH, LABEL_WIDTH, ROW_HEIGHT, TOP = 920, 390, 18, 48
MARGIN = 150  # for the figures beside the longest bar
STYLE = """text { font: 11px sans-serif; fill: #1f2328 } .title { font-weight: bold }
line { stroke: #d0d7de } line.level { stroke: #1f2328 }
.ahead { fill: #2f6fbd } .behind { fill: #c2571a } .paper { fill: #fff }"""


@dataclass(frozen=True)
class Bar:
    label: str
    speedup: float | None  # None if arrayd, or every peer, failed
    remark: str


def table_rows(lines: Iterable[str], column: str) -> Iterator[dict[str, str]]:
    """Of the first table that has that column."""
    table = itertools.dropwhile(lambda line: f"| {column} |" not in line, lines)
    rows = [
        [cell.strip() for cell in line.strip().strip("|").split("|")]
        for line in itertools.takewhile(lambda line: line.startswith("|"), table)
    ]
    return (dict(zip(rows[0], cells, strict=True)) for cells in rows[2:])


def bar_of(row: dict[str, str]) -> Bar:
    columns = list(row)
    peers = columns[columns.index("arrayd") + 1 : columns.index("/ peer")]
    times = {name: float(row[name]) for name in peers if row[name][0].isdigit()}
    if not row["/ peer"][0].isdigit():
        return Bar(row["Job"], None, "arrayd failed" if times else "no peer")
    speedup, fastest = 1 / float(row["/ peer"]), min(times, key=lambda name: times[name])
    return Bar(row["Job"], speedup, f"{ratio_text(speedup)} than {fastest}")


def ratio_text(speedup: float) -> str:
    return f"{speedup:.2f}x faster" if speedup >= 1 else f"{1 / speedup:.2f}x slower"


def draw(bars: list[Bar]) -> Iterator[str]:
    speedups = [bar.speedup for bar in bars if bar.speedup]
    mean = statistics.geometric_mean(speedups)
    bars = sorted(bars, key=lambda bar: -(bar.speedup or 0))
    bars.append(Bar(f"Geometric mean of {len(speedups)}", mean, ratio_text(mean)))
    low = min(-1, math.floor(math.log2(min(speedups))))
    high = max(1, math.ceil(math.log2(max(speedups))))
    height = TOP + ROW_HEIGHT * len(bars) + 8

    def x_of(speedup: float) -> float:
        share = (math.log2(speedup) - low) / (high - low)
        return round(LABEL_WIDTH + share * (WIDTH - LABEL_WIDTH - MARGIN), 1)

    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}">'
    yield f'<style>{STYLE}</style><rect class="paper" width="100%" height="100%"/>'
    title = "Whole jobs by the caller's clock: arrayd's speed over that of the fastest peer"
    yield f'<text class="title" x="{LABEL_WIDTH}" y="16">{title}</text>'
    for power in range(low, high + 1):
        x, tick = x_of(2**power), f"1/{2**-power}" if power < 0 else 2**power
        kind = "" if power else ' class="level"'
        yield f'<line{kind} x1="{x}" x2="{x}" y1="{TOP - 4}" y2="{height - 6}"/>'
        yield f'<text x="{x}" y="{TOP - 9}" text-anchor="middle">{tick}</text>'
    for index, bar in enumerate(bars):
        y = TOP + ROW_HEIGHT * index
        left, right = sorted([x_of(1), x_of(bar.speedup or 1)])
        label = escape(bar.label)
        yield f'<text x="{LABEL_WIDTH - 8}" y="{y + 11}" text-anchor="end">{label}</text>'
        if bar.speedup:
            yield (
                f'<rect class="{"ahead" if bar.speedup >= 1 else "behind"}" x="{left}" y="{y + 1}" '
                f'width="{max(right - left, 1):.1f}" height="{ROW_HEIGHT - 5}"/>'
            )
        yield f'<text x="{right + 5:.1f}" y="{y + 11}">{escape(bar.remark)}</text>'
    yield "</svg>"


def main() -> None:
    bars = [bar_of(row) for row in table_rows(sys.stdin, "Job")]
    if not any(bar.speedup for bar in bars):
        raise SystemExit("the input has no table of whole jobs that compares arrayd with a peer")
    print("\n".join(draw(bars)))


if __name__ == "__main__":
    main()
