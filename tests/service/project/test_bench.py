"""The benchmark at tiny sizes. Its times mean nothing here, but its checks of the results do."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from harness import BINARY, DEVICES, PATIENCE_S, ROOT

CASE_GROUPS = [
    "fft,program,fft_chains",
    "cholesky,single,kernels",
    "batched,decompositions",
    "matrices",
    "reductions,rows,ragged",
    "order",
]
# How many rows each of its tables has.
STUDY_ROWS = {
    "sweep": [33],
    "pauses": [3],
    "lanes": [2],
    "out_of_core": [1, 1],
    "network": [7, 4, 2, 2],
    "zeromq": [2, 2],
    "neighbours": [1],
    "collectives": [1],
    "scaling": [10],
    "shards": [6],
}
# What the rows of these may end with.
STUDY_VERDICTS = {
    **dict.fromkeys(["lanes", "out_of_core", "zeromq", "shards"], ("met", "missed")),
    "neighbours": ("met", "missed", "measured"),
}


def run_bench(*args, binary=BINARY):
    command = [sys.executable, ROOT / "bench/run.py", "--quick", *args]
    env = {**os.environ, "ARRAYD_BENCH_BINARY": binary, "ARRAYD_BENCH_DEVICES": DEVICES}
    return subprocess.run(command, env=env, text=True, capture_output=True, timeout=2 * PATIENCE_S)


@pytest.mark.slow
@pytest.mark.parametrize("groups", CASE_GROUPS)
def test_every_result_is_right(tmp_path, groups):
    done = run_bench("--groups", groups, "--json", tmp_path / "figures.json")

    assert done.returncode == 0, done.stdout + done.stderr
    cases = json.loads((tmp_path / "figures.json").read_text())["cases"]
    assert {case["group"] for case in cases} == set(groups.split(","))
    for case in cases:
        assert case["failure"] is None
        assert f"| {case['group']} | {case['name']} |" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDY_ROWS)
def test_every_study_ends_and_is_right(tmp_path, study):
    done = run_bench("--groups", study, "--peers", "", "--json", tmp_path / "figures.json")

    assert done.returncode == 0, done.stdout + done.stderr
    findings = json.loads((tmp_path / "figures.json").read_text())[study]
    assert findings["failure"] is None
    assert [len(table["rows"]) for table in findings["tables"]] == STUDY_ROWS[study]
    if study in STUDY_VERDICTS:
        verdicts = {row[-1] for table in findings["tables"] for row in table["rows"]}
        assert verdicts <= set(STUDY_VERDICTS[study])


def test_no_group_goes_untested():
    tested = ",".join([*CASE_GROUPS, *STUDY_ROWS, "jobs", "calls", "overhead", "first_call"])
    offered = run_bench("--groups", "none").stderr.split(" is not one of ")[1].strip()

    assert set(offered.split(", ")) == set(tested.split(","))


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


def test_the_network_of_two_builds_is_compared(tmp_path):
    done = run_bench("--groups", "network", "--beside", BINARY, "--json", tmp_path / "f")

    assert done.returncode == 0, done.stdout + done.stderr
    lines = {line["name"]: line for line in json.loads((tmp_path / "f").read_text())["beside"]}
    for name in ("http round trip", "zmq, 8 clients, 1,000 calls", "http, 8 at once, 1 GB down"):
        this, other, ratio = lines[name]["round_trip_ms"]
        assert ratio == pytest.approx(this / other)


def figures_of(tmp_path, *args, binary=BINARY):
    done = run_bench(*args, "--peers", "NumPy", "--json", tmp_path / "figures", binary=binary)
    return done, json.loads((tmp_path / "figures").read_text())


def records(table):
    return [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]


def draw_chart(text):
    command = [sys.executable, ROOT / "bench/chart.py"]
    return subprocess.run(command, input=text, text=True, capture_output=True, timeout=PATIENCE_S)


def test_whole_jobs_are_right_and_can_be_charted(tmp_path):
    done, figures = figures_of(tmp_path, "--groups", "jobs")

    assert done.returncode == 0, done.stdout + done.stderr
    jobs = records(figures["jobs"]["tables"][0])
    assert len(jobs) >= 12
    chart = draw_chart(done.stdout).stdout
    for job in jobs:
        assert job["/ peer"] == pytest.approx(job["arrayd"] / job["NumPy"])
        assert f">{job['Job']}<" in chart


def test_a_failed_job_does_not_stop_the_rest(tmp_path):
    # The first server that this starts allows too few steps, and the later ones are sound.
    flaky, started = tmp_path / "flaky", tmp_path / "started"
    serve = f'exec "{BINARY}" "$@"'
    flaky.write_text(f'#!/bin/sh\nmkdir "{started}" && {serve} --max-steps 2\n{serve}\n')
    flaky.chmod(0o755)

    done, figures = figures_of(tmp_path, "--groups", "jobs", "--only", "signals", binary=str(flaky))

    assert done.returncode == 1
    jobs = records(figures["jobs"]["tables"][0])
    assert [job["Verdict"] for job in jobs] == ["FAILED", "measured", "measured"]
    assert all(job["NumPy"] > 0 for job in jobs)
    assert f"- {jobs[0]['Job']}: arrayd failed: " in done.stdout


def test_a_wrong_result_gets_no_time():
    script = """if True:
        import job, library
        from jobs.solvers import allen_cahn

        class Hasty(library.Library):
            name = "hasty"

            def loop(self, times, body, state, while_=None):
                return super().loop(times - 1, body, state)

        race = job.run_race(job.Trial(allen_cahn(True)), [Hasty(), library.Library()], True)
        print(*race.warm_ms, race.failures["hasty"])
    """
    env = {**os.environ, "PYTHONPATH": f"{ROOT / 'bench'}:{ROOT / 'clients/python'}"}

    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)

    assert printed.startswith("NumPy WrongResult: the error is")


@pytest.mark.parametrize(
    ("group", "row_counts"),
    [("calls", [10]), ("overhead", [4, 3]), ("first_call", [3])],
)
def test_calls_by_the_callers_clock(tmp_path, group, row_counts):
    done, figures = figures_of(tmp_path, "--groups", group)

    assert done.returncode == 0, done.stdout + done.stderr
    tables = figures[group]["tables"]
    assert [len(table["rows"]) for table in tables] == row_counts
    assert not [row for table in tables for row in table["rows"] if {None, "failed"} & set(row)]


def test_the_chart_shows_losses_and_failures():
    table = """| Field | Job | arrayd | One | Two | / peer |
| --- | --- | --: | --: | --: | --: |
| a | Loss | 8.0 | 1.0 | failed | 8.000 |
| a | Broken | failed | 1.0 | 2.0 | - |
| b | Win & more | 1.0 | 3.0 | 2.0 | 0.500 |
"""
    svg = ElementTree.fromstring(draw_chart(table).stdout)

    assert [text.text for text in svg.findall("{*}text")][-8:] == [
        *["Win & more", "2.00x faster than Two"],
        *["Loss", "8.00x slower than One"],
        *["Broken", "arrayd failed"],
        *["Geometric mean of 2", "2.00x slower"],
    ]
    level = float(svg.find("{*}line[@class='level']").get("x1"))
    win, loss, _ = (
        (float(bar.get("x")), float(bar.get("width"))) for bar in svg.findall("{*}rect[@x]")
    )
    assert win[0] == level
    assert (sum(loss), loss[1]) == pytest.approx((level, 3 * win[1]), abs=0.3)
    assert "no table of whole jobs" in draw_chart("# Nothing").stderr


def test_the_chart_is_that_of_the_published_figures():
    figures = (ROOT / "docs/performance.md").read_text()
    fresh = draw_chart(figures).stdout == (ROOT / "docs/performance.svg").read_text()
    assert fresh, "run python3 bench/chart.py < docs/performance.md > docs/performance.svg"


def test_the_sweep_is_drawn_with_a_point_for_each_case(tmp_path):
    done = run_bench("--groups", "sweep", "--peers", "NumPy", "--only", "float32")
    command = [sys.executable, ROOT / "bench/sweep_chart.py"]
    svg = subprocess.run(command, input=done.stdout, text=True, capture_output=True).stdout

    assert done.returncode == 0, done.stdout + done.stderr
    cases = [line for line in done.stdout.splitlines() if line.count("|") == 7][2:]
    assert len(ElementTree.fromstring(svg).findall("{*}circle")) == len(cases) == 8
