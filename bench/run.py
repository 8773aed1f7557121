"""Times arrayd beside CuPy and PyTorch, checks its results, and prints a Markdown table.

ARRAYD_BENCH_BINARY   the server; default build/arrayd
ARRAYD_BENCH_DEVICES  its --devices; default cuda. The peers run only beside a GPU.

The exit status is 1 if a case failed or gave a wrong result. A missed target is only reported.
"""

import argparse
import dataclasses
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "clients/python"), str(ROOT / "examples")]

from beside import compare_builds  # noqa: E402
from groups import GROUPS, STUDIES, bandwidth  # noqa: E402
from measure import measure  # noqa: E402
from peers import load_peers  # noqa: E402
from process import running_server  # noqa: E402
from report import Report  # noqa: E402
from study import Setting, conduct  # noqa: E402

NAMES = [*GROUPS, *STUDIES]


def group_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in NAMES]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(NAMES)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--groups", type=group_names, default=NAMES, help=",".join(NAMES))
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the benchmark")
    parser.add_argument(
        "--beside",
        metavar="OTHER_BINARY",
        help="time the cases on this build and another in turns, without the peers and the studies",
    )
    return parser.parse_args()


def compare(groups: list[str], setting: Setting, save: Callable[[dict[str, Any]], None]) -> bool:
    memory = "1GiB" if setting.quick else "40GiB"
    with running_server(setting.binary, setting.devices, memory) as server:
        client = server.client
        peers = load_peers() if "cuda" in setting.devices else []
        copy = measure(client, peers, bandwidth.case(setting.quick))
        report = Report(client.devices()[0]["name"], peers, copy)
        for group in groups:
            for case in GROUPS[group](setting.quick):
                report.add(group, measure(client, peers, case))
                save(report.figures())
    report.finish()
    return report.passed()


def main() -> int:
    args = parse_arguments()
    binary = os.environ.get("ARRAYD_BENCH_BINARY", str(ROOT / "build/arrayd"))
    setting = Setting(binary, os.environ.get("ARRAYD_BENCH_DEVICES", "cuda"), args.quick)
    figures: dict[str, Any] = {}

    def save(more: dict[str, Any]) -> None:
        """Writes at once, so that a run that is cut short leaves its figures."""
        figures.update(more)
        if args.json:
            args.json.write_text(json.dumps(figures, indent=1) + "\n")

    groups = [name for name in args.groups if name in GROUPS]
    if args.beside:
        if not groups:
            sys.exit(f"--beside compares only these groups: {', '.join(GROUPS)}")
        return 0 if compare_builds(groups, setting, args.beside, save) else 1
    passed = not groups or compare(groups, setting, save)
    for name in args.groups:
        if name in STUDIES:
            findings = conduct(name, STUDIES[name], setting)
            save({name: dataclasses.asdict(findings)})
            passed &= not findings.failure
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
