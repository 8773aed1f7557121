"""A small call while another client repeats a long one, and what each costs the other."""

import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import arrayd
from data import SINGLE_TOLERANCE, expect_close, normal_steps, sample_positions, take, widen
from measure import elapsed_ms
from process import PATIENCE_S, running_server
from study import Cell, Setting, Table

MOST_P99_MS, MOST_SLOWDOWN = 1, 1.05
SMALL_LENGTH = 1000
PAUSE_S = 0.001  # between small calls, so that they fall all over the long one


def long_calls_ms(client: arrayd.Client, count: int) -> list[float]:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        client.call("matmul", a="x", b="x", out="y")
        times.append(elapsed_ms(start))
    return times


def small_calls_ms(client: arrayd.Client, is_enough: Callable[[int], bool]) -> list[float]:
    """Each reads a resident array and gets its result back."""
    expected = 2 * client.get("small")
    times: list[float] = []
    while not times or not is_enough(len(times)):
        time.sleep(PAUSE_S)
        start = time.perf_counter()
        result = client.call("add", a="small", b="small")
        times.append(elapsed_ms(start))
        expect_close(result, expected, 0)
    return times


def small_calls_beside_long_ones(
    short: arrayd.Client, long: arrayd.Client, count: int
) -> tuple[list[float], list[float]]:
    with ThreadPoolExecutor(1) as thread:
        long_ms = thread.submit(long_calls_ms, long, count)
        return small_calls_ms(short, lambda _: long_ms.done()), long_ms.result()


def row(name: str, alone: list[float], beside: list[float], target: str, met: bool) -> list[Cell]:
    alone_ms, spread = statistics.median(alone), np.percentile(beside, [50, 99, 100]).tolist()
    verdict = "met" if met else "missed"
    return [name, len(beside), alone_ms, *spread, spread[0] / alone_ms, target, verdict]


def study(setting: Setting) -> Iterator[Table]:
    n, rounds, count = (256, 1, 3) if setting.quick else (16384, 4, 6)
    long_alone, long_beside, small_beside = [], [], []
    with (
        running_server(setting.binary, setting.devices, "8GiB") as server,
        arrayd.connect(server.url, timeout=PATIENCE_S) as short,
    ):
        long = server.client
        long.run(normal_steps("x", (n, n), "float32"))
        long.run(normal_steps("small", (SMALL_LENGTH,), "float32"))
        small_alone = small_calls_ms(short, lambda done: done >= 30 * count)
        small_calls_beside_long_ones(short, long, 2)  # may compile
        for _ in range(rounds):  # in turns, since a GPU slows down as it warms
            long_alone += long_calls_ms(long, count)
            small_ms, long_ms = small_calls_beside_long_ones(short, long, count)
            small_beside += small_ms
            long_beside += long_ms
        some = sample_positions(n)
        expected = widen(take(long, "x", some, 0)) @ widen(take(long, "x", some, 1))
        expect_close(take(long, "y", some, 0)[:, some], expected, 2 * SINGLE_TOLERANCE)

    is_prompt = bool(np.percentile(small_beside, 99) <= MOST_P99_MS)
    is_spared = statistics.median(long_beside) <= MOST_SLOWDOWN * statistics.median(long_alone)
    yield Table(
        "Two clients on one device, in ms by the caller's clock",
        ["Call", "Calls", "Alone", "Together", "p99", "Worst", "Slowdown", "Target", "Verdict"],
        [
            row(
                f"add of {SMALL_LENGTH} values",
                small_alone,
                small_beside,
                f"p99 ≤ {MOST_P99_MS}",
                is_prompt,
            ),
            row(
                f"float32 matmul, n = {n}",
                long_alone,
                long_beside,
                f"≤ {MOST_SLOWDOWN}x alone",
                is_spared,
            ),
        ],
    )
