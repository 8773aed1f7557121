"""Ratios and verdicts, printed as a Markdown table one line at a time, and kept as JSON."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from measure import Measurement
from peers import Roster


@dataclasses.dataclass(frozen=True)
class Line:
    group: str
    name: str
    run_ms: float | None
    round_trip_ms: float | None
    peer_ms: dict[str, float]
    floor_ms: float | None
    over_peer: float | None
    over_floor: float | None
    target: str | None
    verdict: str
    failure: str | None
    peer_failures: dict[str, str]


def divide(a: float | None, b: float | None) -> float | None:
    return a / b if a is not None and b else None


def verdict(result: Measurement, ratios: dict[str, float | None]) -> str:
    target = result.case.target
    if result.failure:
        return "FAILED"
    if not target:
        return "measured"
    ratio = ratios[target.baseline]
    if ratio is None:
        return f"no {target.baseline}"
    return "met" if ratio <= target.ratio else "missed"


def number_text(number: float | None) -> str:
    return "-" if number is None else f"{number:.{3 if number < 10 else 1}f}"


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


class Report:
    def __init__(self, device: str, roster: Roster, copy: Measurement) -> None:
        """The floor rests on the fastest of the copies, whoever made it."""
        self._device = device
        self._versions = {peer.name: peer.version for peer in roster.peers}
        self._roster = roster
        self._copy_failure = copy.failure
        self._bytes_per_ms = divide(copy.case.moved_bytes, copy.fastest_ms()) or 0
        self._lines: list[Line] = []

        setting = [
            device,
            f"copy bandwidth {self._bytes_per_ms / 1e6:.0f} GB/s",
            *roster.versions(),
        ]
        print(f"{'; '.join(setting)}. Times are warm medians in ms.\n")
        times = ["arrayd", "Round trip", *self._versions, "Floor", "/ peer", "/ floor"]
        print_row(["Group", "Case", *times, "Target", "Verdict"])
        print_row(["---", "---", *["--:"] * len(times), "---", "---"])

    def add(self, group: str, result: Measurement) -> None:
        floor_ms = divide(result.case.moved_bytes, self._bytes_per_ms)
        over_peer = divide(result.run_ms, min(result.peer_ms.values(), default=None))
        over_floor = divide(result.run_ms, floor_ms)
        over_pytorch = divide(result.run_ms, result.peer_ms.get("PyTorch"))
        line = Line(
            group=group,
            name=result.case.name,
            run_ms=result.run_ms,
            round_trip_ms=result.round_trip_ms,
            peer_ms=result.peer_ms,
            floor_ms=floor_ms,
            over_peer=over_peer,
            over_floor=over_floor,
            target=str(result.case.target) if result.case.target else None,
            verdict=verdict(
                result, {"peer": over_peer, "PyTorch": over_pytorch, "floor": over_floor}
            ),
            failure=result.failure,
            peer_failures=result.peer_failures,
        )
        self._lines.append(line)
        self._print(line)

    def _print(self, line: Line) -> None:
        cells = [line.group, line.name, number_text(line.run_ms), number_text(line.round_trip_ms)]
        for name in self._versions:
            failed = name in line.peer_failures
            cells.append("failed" if failed else number_text(line.peer_ms.get(name)))
        cells += map(number_text, [line.floor_ms, line.over_peer, line.over_floor])
        print_row([*cells, line.target or "-", line.verdict])

    def finish(self) -> None:
        """Prints what went wrong, under the table."""
        notes = [f"- Copy: arrayd failed: {self._copy_failure}"] if self._copy_failure else []
        notes += [f"- {note}" for note in self._roster.notes()]
        for line in self._lines:
            failures = {"arrayd": line.failure, **line.peer_failures}
            notes += [f"- {line.name}: {who} failed: {why}" for who, why in failures.items() if why]
        if notes:
            print("", *notes, sep="\n")

    def passed(self) -> bool:
        return not self._copy_failure and not any(line.failure for line in self._lines)

    def figures(self) -> dict[str, Any]:
        return {
            "device": self._device,
            "peers": self._versions,
            "missing_peers": self._roster.missing,
            "copy_bytes_per_s": self._bytes_per_ms * 1e3,
            "cases": [dataclasses.asdict(line) for line in self._lines],
        }
