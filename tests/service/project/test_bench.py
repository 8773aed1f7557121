"""The benchmark at tiny sizes. Its times mean nothing here, but its checks of the results do."""

import json
import os
import subprocess
import sys

import pytest

from harness import BINARY, DEVICES, PATIENCE_S, ROOT


def run_bench(*args, binary=BINARY):
    command = [sys.executable, ROOT / "bench/run.py", "--quick", *args]
    env = {**os.environ, "ARRAYD_BENCH_BINARY": binary, "ARRAYD_BENCH_DEVICES": DEVICES}
    return subprocess.run(command, env=env, text=True, capture_output=True, timeout=2 * PATIENCE_S)


@pytest.mark.slow
def test_every_result_is_right(tmp_path):
    done = run_bench("--json", tmp_path / "figures.json")

    assert done.returncode == 0, done.stdout + done.stderr
    cases = json.loads((tmp_path / "figures.json").read_text())["cases"]
    groups = {case["group"] for case in cases}
    assert groups == {
        "fft",
        "cholesky",
        "single",
        "batched",
        "kernels",
        "reductions",
        "ragged",
        "program",
    }
    network = json.loads((tmp_path / "figures.json").read_text())["network"]
    assert (len(network["tables"]), network["failure"]) == (4, None)
    scaling = json.loads((tmp_path / "figures.json").read_text())["scaling"]
    assert (len(scaling["tables"][0]["rows"]), scaling["failure"]) == (10, None)
    for study, row_counts in [("lanes", [2]), ("out_of_core", [1, 1])]:
        findings = json.loads((tmp_path / "figures.json").read_text())[study]
        assert [len(table["rows"]) for table in findings["tables"]] == row_counts
        assert {row[-1] for t in findings["tables"] for row in t["rows"]} <= {"met", "missed"}
    for case in cases:
        assert case["failure"] is None
        assert f"| {case['group']} | {case['name']} |" in done.stdout


def test_a_failed_case_does_not_stop_the_rest(tmp_path):
    # The larger matrices do not fit in what this leaves of the budget, but the program does.
    starved = tmp_path / "starved"
    starved.write_text(
        f'#!/bin/sh\nexec "{BINARY}" "$@" --device-memory 600KiB --host-memory 200KiB\n'
    )
    starved.chmod(0o755)

    done = run_bench("--groups", "cholesky,program", binary=str(starved))

    assert done.returncode == 1
    rows = [line for line in done.stdout.splitlines() if line.startswith("|")][2:]
    assert ["FAILED" in row for row in rows] == [False, False, True, True, False]
    assert "out_of_memory" in done.stdout


def test_two_builds_side_by_side(tmp_path):
    starved = tmp_path / "starved"
    starved.write_text(
        f'#!/bin/sh\nexec "{BINARY}" "$@" --device-memory 600KiB --host-memory 200KiB\n'
    )
    starved.chmod(0o755)

    done = run_bench("--groups", "cholesky,program", "--beside", starved, "--json", tmp_path / "f")

    assert done.returncode == 1, done.stdout + done.stderr
    lines = json.loads((tmp_path / "f").read_text())["beside"]
    assert [bool(line["failure"]) for line in lines] == [False, False, True, True, False]
    this, other, ratio = lines[-1]["run_ms"]
    assert ratio == pytest.approx(this / other)
    assert f"| program | {lines[-1]['name']} | {this:.{3 if this < 10 else 1}f} |" in done.stdout


def test_the_chart_is_that_of_the_published_figures():
    with (ROOT / "docs/performance.md").open() as figures:
        chart = subprocess.check_output([sys.executable, ROOT / "bench/chart.py"], stdin=figures)
    assert chart.count(b"<rect") > 10
    fresh = chart == (ROOT / "docs/performance.svg").read_bytes()
    assert fresh, "run python3 bench/chart.py < docs/performance.md > docs/performance.svg"
