"""Times arrayd beside other array libraries, checks its results, and prints Markdown tables.

ARRAYD_BENCH_BINARY   the server; default build/arrayd
ARRAYD_BENCH_DEVICES  its --devices; default cuda.

The exit status is 1 if a case failed or gave a wrong result. A missed target is only reported.
"""

import argparse
import dataclasses
import json
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "clients/python"), str(ROOT / "examples")]
# The right answers are worked out side by side, and a threaded OpenBLAS then gave a wrong one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from beside import COMPARABLE, compare_builds  # noqa: E402
from groups import GROUPS, STUDIES, bandwidth, chosen_cases  # noqa: E402
from measure import measure  # noqa: E402
from peers import BESIDE_A_GPU, PEERS  # noqa: E402
from process import running_server  # noqa: E402
from report import Report  # noqa: E402
from study import Findings, Setting, conduct  # noqa: E402

NAMES = [*GROUPS, *STUDIES]


def some_of(known: Iterable[str], text: str) -> list[str]:
    names = text.split(",") if text else []
    if unknown := [name for name in names if name not in known]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--groups", type=partial(some_of, NAMES), default=NAMES, help=",".join(NAMES)
    )
    parser.add_argument(
        "--peers",
        type=partial(some_of, PEERS),
        help=f"of {','.join(PEERS)}; by default all but NumPy beside a GPU, and otherwise none",
    )
    parser.add_argument(
        "--only",
        default="",
        metavar="TEXT",
        help="the cases and jobs whose names or fields hold it",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the benchmark")
    parser.add_argument(
        "--beside",
        metavar="OTHER_BINARY",
        help="time the cases and the network on this build and another in turns, without the peers",
    )
    return parser.parse_args()


def compare(groups: list[str], setting: Setting, save: Callable[[dict[str, Any]], None]) -> bool:
    memory = "1GiB" if setting.quick else "40GiB"
    cases = [(group, case) for group in groups for case in chosen_cases(group, setting)]
    with running_server(setting.binary, setting.devices, memory) as server:
        client = server.client
        roster = setting.load_peers({name for _, case in cases for name in case.specialists})
        copy = measure(client, roster.peers, bandwidth.case(setting.quick), setting.quick)
        report = Report(client.devices()[0]["name"], roster, copy)
        for group, case in cases:
            report.add(group, measure(client, roster.peers, case, setting.quick))
            save(report.figures())
    report.finish()
    return report.passed()


def main() -> int:
    args = parse_arguments()
    binary = os.environ.get("ARRAYD_BENCH_BINARY", str(ROOT / "build/arrayd"))
    devices = os.environ.get("ARRAYD_BENCH_DEVICES", "cuda")
    if args.peers is None:
        args.peers = BESIDE_A_GPU if "cuda" in devices else []
    setting = Setting(binary, devices, args.quick, args.peers, args.only)
    figures: dict[str, Any] = {}

    def save(more: dict[str, Any]) -> None:
        """Writes at once, so that a run that is cut short leaves its figures."""
        figures.update(more)
        if args.json:
            args.json.write_text(json.dumps(figures, indent=1) + "\n")

    def save_study(name: str, findings: Findings) -> None:
        save({name: dataclasses.asdict(findings)})

    if args.beside:
        groups = [name for name in args.groups if name in COMPARABLE]
        if not groups:
            sys.exit(f"--beside compares only these groups: {', '.join(COMPARABLE)}")
        return 0 if compare_builds(groups, setting, args.beside, save) else 1
    groups = [name for name in args.groups if name in GROUPS]
    passed = not groups or compare(groups, setting, save)
    for name in args.groups:
        if name in STUDIES:
            passed &= conduct(name, STUDIES[name], setting, partial(save_study, name))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
