"""ZeroMQ beside bare libzmq. The two take turns, since a machine's load drifts."""

import statistics
from collections.abc import Callable, Iterator

import numpy as np

from groups.network import Load, compare
from process import Server, running_server
from study import Row, Setting, Table

MOST_EXTRA_US = 60
LEAST_SHARE = 0.85
ANY_PORT = "tcp://127.0.0.1:*"
SPECTROMETER = {
    "inputs": ["iq", "window"],
    "steps": [
        '$z = view(astype($iq, "float32"), "complex64")',
        "$power = sum(abs(fft($z * $window)) ** 2, axis=0)",
    ],
    "return": ["$power"],
}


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


def through_pipelines(load: Load, server: Server, flags: dict[str, int]) -> float:
    """They are opened afresh, so that no result goes to the peer of an earlier run."""
    port = {"endpoint": ANY_PORT, "bind": True}
    block = {"dtype": "int16", "shape": [flags["rows"], 2 * flags["points"]]}
    call = {"function": "spectrometer", "args": {"window": "hann"}, "source": port, "sink": port}
    infos = [
        server.client.call("pipeline_open", name=f"stream{i}", **block, **call)
        for i in range(flags["clients"])
    ]
    endpoints = ",".join(info[side]["endpoint"] for info in infos for side in ("source", "sink"))
    rate = load("pipeline", endpoints, **flags)["gb_per_s"]
    for info in infos:
        server.client.call("pipeline_close", name=info["name"])
    return rate


def streams(load: Load, server: Server, count: int) -> Row:
    rows, points = (2, 256) if load.setting.quick else (64, 4096)
    flags = {"clients": count, "rows": rows, "points": points, "warm_ms": 300}
    server.client.put("hann", np.hanning(points).astype(np.float32))
    ours, bare = in_turns(
        load,
        lambda: through_pipelines(load, server, flags),
        lambda: load("push", **flags)["gb_per_s"],
    )
    return compare(f"{count} at once, GB/s", ours, "PUSH to PULL", bare, LEAST_SHARE)


def study(setting: Setting) -> Iterator[Table]:
    load = Load(setting)
    flags = ["--pipeline-endpoints", ANY_PORT]
    with running_server(setting.binary, setting.devices, "1GiB", *flags) as server:
        yield Table(
            "One ZeroMQ call at a time, median in µs",
            ["Call", "arrayd", "Bare echo", "Beyond the echo", "Target", "Verdict"],
            (single_call(load, server, points) for points in (1024, 3000)),
        )
        server.client.call("function_put", name="spectrometer", **SPECTROMETER)
        yield Table(
            "Pipelines that turn 1 MiB frames of int16 IQ samples into power spectra",
            ["Streams", "arrayd", "Baseline", "Its figure", "Speed ratio", "Target", "Verdict"],
            (streams(load, server, count) for count in (1, 4)),
        )
