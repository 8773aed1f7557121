"""ZeroMQ beside bare libzmq. The two take turns, since a machine's load drifts."""

import statistics
from collections.abc import Callable, Iterator

from groups.network import Load
from process import Server, running_server
from study import Row, Setting, Table

MOST_EXTRA_US = 60


def in_turns(load: Load, *contenders: Callable[[], float]) -> list[float]:
    rounds = [[run() for run in contenders] for _ in range(1 if load.setting.quick else 3)]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def single_call(load: Load, server: Server, points: int) -> Row:
    load("zmq", server.endpoint, points=points, warm_ms=500, measure_ms=1)  # makes the plan
    ours, bare = in_turns(
        load,
        lambda: load("zmq", server.endpoint, points=points, warm_ms=100, measure_ms=300)["p50_us"],
        lambda: load("echo", points=points, warm_ms=100, measure_ms=300)["p50_us"],
    )
    verdict = "met" if ours - bare <= MOST_EXTRA_US else "missed"
    return [f"{points:,}-point FFT", ours, bare, ours - bare, f"≤ {MOST_EXTRA_US}", verdict]


def study(setting: Setting) -> Iterator[Table]:
    load = Load(setting)
    with running_server(setting.binary, setting.devices, "1GiB") as server:
        yield Table(
            "One ZeroMQ call at a time, median in µs",
            ["Call", "arrayd", "Bare echo", "Beyond the echo", "Target", "Verdict"],
            (single_call(load, server, points) for points in (1024, 3000)),
        )
