"""Host arrays of four times the cap: Cholesky beside the same in core, and a sum beside a copy."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import arrayd
from data import (
    DOUBLE_TOLERANCE,
    SINGLE_TOLERANCE,
    WrongResult,
    expect_close,
    normal_steps,
    sample_positions,
)
from measure import elapsed_ms, repeat, time_work
from peers import load_peers
from process import running_server
from study import Setting, Table

WARM_RUNS = 2
LEAST_SHARE = 0.6
LEAST_SHARE_OF_COPY = 0.8


def lower_rows(client: arrayd.Client, n: int, rows: NDArray[np.int64]) -> NDArray[Any]:
    """Reads byte ranges, which need no device."""
    ranges = [client.call("get", name="x", offset=8 * n * int(row), length=8 * n) for row in rows]
    return np.where(np.arange(n) <= rows[:, None], np.stack(ranges).view(np.float64), 0)


def factor(client: arrayd.Client, n: int, cap: int | None) -> tuple[float, int]:
    """Returns the time in ms and the peak.

    Pinning a new host array would take longer than factoring it, so each run overwrites "x". What
    one leaves is positive definite again once its diagonal is lifted.
    """
    rows, in_place = (
        sample_positions(n, 16),
        {"x": "x", "overwrite": True, "max_device_memory": cap},
    )
    times_ms = []
    for _ in range(1 + WARM_RUNS):
        client.call("set_diagonal", values=4 * math.sqrt(n), **in_place)
        expected = lower_rows(client, n, rows)[:, rows]
        stats = client.request("cholesky", **in_place).stats
        times_ms.append(stats["run_us"] / 1e3)
        lower = lower_rows(client, n, rows)
        expect_close(np.tril(lower @ lower.T), expected, DOUBLE_TOLERANCE)
    return statistics.median(times_ms[1:]), stats["peak_device_bytes"]


def cholesky_table(setting: Setting) -> Table:
    n = 400 if setting.quick else 49152
    cap = 8 * n * n // 4
    with running_server(
        setting.binary, setting.devices, "1GiB" if setting.quick else "40GiB"
    ) as server:
        client = server.client
        client.run(normal_steps("x", (n, n), "float64"))
        in_core_ms, _ = factor(client, n, None)
        client.call("copy", x="x", device="host", out="x")
        tiled_ms, peak = factor(client, n, cap)
    if peak > cap:
        raise WrongResult(f"the peak of {peak} bytes is above the cap of {cap}")
    share = in_core_ms / tiled_ms
    verdict = "met" if share >= LEAST_SHARE else "missed"
    return Table(
        "Cholesky of a float64 host array, capped at a quarter of its size",
        ["n", "In core, ms", "Capped, ms", "Peak, GB", "Share of the rate", "Target", "Verdict"],
        [[n, in_core_ms, tiled_ms, peak / 1e9, share, f"≥ {LEAST_SHARE}", verdict]],
    )


def wall_ms(call: Callable[[], object]) -> float:
    def run_once() -> float:
        start = time.perf_counter()
        call()
        return elapsed_ms(start)

    return statistics.median(repeat(run_once))


def sum_table(setting: Setting) -> Table:
    """The pinned copy rate is that of the fastest copy of as many bytes, whoever made it."""
    cap = 1 << (18 if setting.quick else 30)
    size_bytes = 4 * cap
    with running_server(setting.binary, setting.devices, "12GiB") as server:
        client = server.client
        client.call(
            "random",
            distribution="uniform",
            shape=[size_bytes // 4],
            dtype="float32",
            seed=1,
            out="x",
        )
        expected = client.call("sum", x="x")
        client.call("copy", x="x", device="host", out="x")
        reply = client.request("sum", x="x", max_device_memory=cap)
        expect_close(reply.result, expected, SINGLE_TOLERANCE)
        if (peak := reply.stats["peak_device_bytes"]) > cap:
            raise WrongResult(f"the peak of {peak} bytes is above the cap of {cap}")
        sum_ms = wall_ms(lambda: client.call("sum", x="x", max_device_memory=cap))
        copy_ms = {"arrayd": wall_ms(lambda: client.call("copy", x="x", device=0, out="y"))}
    pinning = {"PyTorch", "CuPy"}.intersection(setting.peers if "cuda" in setting.devices else [])
    for peer in load_peers(pinning, on_gpu=True).peers:
        copy_ms[peer.name] = time_work(
            peer, peer.pinned_upload(size_bytes), math.inf, setting.quick
        )
        peer.release_memory()
    copier = min(copy_ms, key=lambda name: copy_ms[name])
    share = copy_ms[copier] / sum_ms
    rates = [size_bytes / ms / 1e6 for ms in (sum_ms, copy_ms[copier])]
    verdict = "met" if share >= LEAST_SHARE_OF_COPY else "missed"
    return Table(
        "Sum of a float32 host array, capped at a quarter of its size, by the caller's clock",
        [
            "GB",
            "Sum, GB/s",
            "Pinned copy, GB/s",
            "Copy by",
            "Share of the rate",
            "Target",
            "Verdict",
        ],
        [[size_bytes / 1e9, *rates, copier, share, f"≥ {LEAST_SHARE_OF_COPY}", verdict]],
    )


def study(setting: Setting) -> Iterator[Table]:
    yield cholesky_table(setting)
    yield sum_table(setting)
