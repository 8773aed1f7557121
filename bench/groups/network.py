"""The wire: small calls beside a Python server, transfers beside bare TCP, and many clients."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import arrayd
from process import PATIENCE_S, Server, running_server
from study import Cell, Setting, Table

Row = list[Cell]


@dataclass(frozen=True)
class Load:
    """Runs the load generator, which lies beside the server's binary and checks every reply."""

    setting: Setting

    def __call__(self, *words: str, **flags: int) -> dict[str, float]:
        quick = {"warm_ms": 1, "measure_ms": 10, "bytes": 3 << 20, "rounds": 1}
        flags = {"measure_ms": 500, **flags, **(quick if self.setting.quick else {})}
        command = [str(Path(self.setting.binary).with_name("arrayd-load")), *words]
        command += [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(command[1:])}: {done.stderr}")
        return dict(json.loads(done.stdout))


@contextlib.contextmanager
def running_baseline(setting: Setting) -> Iterator[str | None]:
    """Its address, or None without a GPU or without the packages that it needs."""
    if "cuda" not in setting.devices:
        yield None
        return
    script = Path(__file__).parents[1] / "baseline.py"
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(iter(process.stdout or ()), "").strip() or None
        finally:
            process.kill()


def address_of(server: Server) -> str:
    return server.url.removeprefix("http://")


def median_s(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def compare(name: str, ours: float, rival: str, theirs: float | None, least: float) -> Row:
    """Times are in µs, where less is better; everything else is a rate."""
    if theirs is None:
        return [name, ours, rival, None, None, f"≥ {least:g}x", "no baseline"]
    ratio = theirs / ours if name.endswith("µs") else ours / theirs
    return [
        name,
        ours,
        rival,
        theirs,
        ratio,
        f"≥ {least:g}x",
        "met" if ratio >= least else "missed",
    ]


def small_calls(load: Load, server: Server) -> Iterator[Row]:
    peer_us = peer_rate = None
    with running_baseline(load.setting) as peer:
        if peer:
            peer_us = load("http", peer, warm_ms=700, measure_ms=1000)["p50_us"]
            # Several clients keep it busy, as pipelining does for arrayd.
            peer_rate = load("http", peer, points=64, clients=8, warm_ms=700)["calls_per_s"]
    ours_us = load("http", address_of(server), warm_ms=700, measure_ms=1000)["p50_us"]
    yield compare("HTTP round trip, 1,024-point FFT, µs", ours_us, "aiohttp + CuPy", peer_us, 3)
    rate = load("zmq", server.endpoint, points=64, window=1024, warm_ms=1000)["calls_per_s"]
    yield compare("Pipelined 64-point FFTs, ZeroMQ, calls/s", rate, "aiohttp + CuPy", peer_rate, 20)


def transfers(load: Load, server: Server) -> Iterator[Row]:
    # A round of eight is short, and as slow as whichever thread is held up, so it varies more.
    for clients, least, rounds in [(1, 0.8, 5), (8, 0.6, 15)]:
        bare = load("tcp", clients=clients, rounds=rounds)
        ours = load("transfer", address_of(server), clients=clients, rounds=rounds)
        for way in ("up", "down"):
            name, key = f"1 GiB {way}, {clients} at once, GB/s", f"{way}_gb_per_s"
            yield compare(name, ours[key], "raw TCP", bare[key], least)


def pageable_rate(setting: Setting, x: np.typing.NDArray[np.int64]) -> float | None:
    if "cuda" not in setting.devices:
        return None
    import cupy

    target = cupy.empty_like(x)

    def copy() -> None:
        target.set(x)
        cupy.cuda.runtime.deviceSynchronize()

    return x.nbytes / median_s(copy, 2) / 1e9


def files(setting: Setting, client: arrayd.Client, directory: Path) -> Row:
    count = 1 << (19 if setting.quick else 29)
    x = np.arange(count)
    np.save(directory / "x.npy", x)
    rate = x.nbytes / median_s(lambda: client.call("read_file", path="x.npy", out="x"), 3) / 1e9
    steps: list[dict[str, object]] = [
        {"op": "arange", "stop": count, "out": "$i"},
        {"op": "equal", "a": "x", "b": "$i", "out": "$same"},
        {"op": "all", "x": "$same", "out": "$all"},
    ]
    if not client.run(steps, ["$all"])["$all"]:
        raise AssertionError("read_file gave other values than the file's")
    client.delete("x")
    name = "read_file of 4 GiB from tmpfs, GB/s"
    return compare(name, rate, "pageable copy", pageable_rate(setting, x), 3)


def crowds(load: Load, server: Server) -> Table:
    rows: list[Row] = []
    for mode, address in [("http", address_of(server)), ("zmq", server.endpoint)]:
        load(mode, address, clients=64, measure_ms=200)  # makes the plans of the batches
        for clients in (1, 8) if load.setting.quick else (1, 8, 64, 512):
            figures = load(mode, address, clients=clients, warm_ms=300 if clients > 64 else 100)
            rate = round(figures["calls_per_s"])
            rows.append([mode, clients, rate, figures["p50_us"], figures["p99_us"]])
    title = "1,024-point FFTs, each client waiting for its reply"
    return Table(title, ["Transport", "Clients", "Calls/s", "p50, µs", "p99, µs"], rows)


def streams(load: Load, server: Server) -> Table:
    rows: list[Row] = []
    for window in (1, 8):
        rate = load("zmq", server.endpoint, rows=128, window=window)["calls_per_s"]
        rows.append([window, round(rate), rate * 2**20 / 1e9])
    title = "Batches of 1 MiB through the FFT, over one ZeroMQ connection"
    return Table(title, ["In flight", "Batches/s", "GB/s each way"], rows)


def residents(load: Load, server: Server) -> Table:
    """The second call reads one name and replaces another, and so includes the look-ups."""
    client, rows, held = server.client, list[Row](), 0
    signal = np.random.default_rng(0).normal(size=1024).astype(np.complex64)
    for count in (10, 300 if load.setting.quick else 100_000):
        for first in range(held, count, 250):
            names = range(first, min(first + 250, count))
            client.run({"op": "put", "x": signal[:8], "out": f"a{i}"} for i in names)
        held = count
        client.put("a1", signal)
        runs = 10 if load.setting.quick else 1000
        named_s = median_s(lambda: client.call("fft", x="a1", out="a2"), runs)
        np.testing.assert_allclose(client.get("a2"), np.fft.fft(signal), atol=1e-3)
        rows.append([count, load("http", address_of(server))["p50_us"], named_s * 1e6])
    columns = ["Resident arrays", "Data both ways, µs", "By name, from Python, µs"]
    return Table("The round trip of a 1,024-point FFT", columns, rows)


def trials(load: Load) -> dict[str, Callable[[Server], dict[str, float]]]:
    """For comparing builds. Each gives times in ms, by the endings of their names."""

    def calls(mode: str, key: str, server: Server, **flags: int) -> dict[str, float]:
        address = address_of(server) if mode == "http" else server.endpoint
        figure = load(mode, address, **{"warm_ms": 40, "measure_ms": 100, **flags})[key]
        return {"": figure / 1e3} if key == "p50_us" else {", 1,000 calls": 1e6 / figure}

    def transfer(server: Server, clients: int) -> dict[str, float]:
        rates = load("transfer", address_of(server), clients=clients, rounds=1, bytes=1 << 28)
        return {f", 1 GB {way}": 1e3 / rates[f"{way}_gb_per_s"] for way in ("up", "down")}

    crowd_sizes = (8,) if load.setting.quick else (8, 64, 512)
    return {
        **{f"{mode} round trip": partial(calls, mode, "p50_us") for mode in ("http", "zmq")},
        **{
            f"{mode}, {count} clients": partial(
                calls,
                mode,
                "calls_per_s",
                clients=count,
                warm_ms=40 + count // 2,
                measure_ms=100 + count // 2,
            )
            for mode in ("http", "zmq")
            for count in crowd_sizes
        },
        "zmq, pipelined": partial(calls, "zmq", "calls_per_s", points=64, window=1024),
        "zmq, 1 MiB, 8 in flight": partial(calls, "zmq", "calls_per_s", rows=128, window=8),
        **{f"http, {count} at once": partial(transfer, clients=count) for count in (1, 8)},
    }


def study(setting: Setting) -> Iterator[Table]:
    load = Load(setting)
    memory = "1GiB" if setting.quick else "16GiB"
    with (
        tempfile.TemporaryDirectory(dir=None if setting.quick else "/dev/shm") as shared,
        running_server(setting.binary, setting.devices, memory, "--exchange-dir", shared) as server,
    ):
        rows = [*small_calls(load, server), *transfers(load, server)]
        rows.append(files(setting, server.client, Path(shared)))
        columns = ["Case", "arrayd", "Baseline", "Its figure", "Speed ratio", "Target", "Verdict"]
        yield Table("The network, on loopback", columns, rows)
        yield crowds(load, server)
        yield streams(load, server)
        yield residents(load, server)
