"""Time and the server's peak memory at a usual size and at ten times it, where a client chooses a
count. Each figure has a server to itself, which has done the same work once at a tiny size."""

import contextlib
import json
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zmq

import arrayd
from process import PATIENCE_S, Server, running_server
from study import Cell, Setting, Table

MIB = 1 << 20
DEVICE_BYTES = 64 * MIB
TINY_COUNT = 8
CALLS_AT_ONCE = 500
STEPS_AT_ONCE = 10_000
# So that no limit on a count ends the work early.
FLAGS = ("--max-steps", "1000000", "--jobs-kept", "1000000")
OTHER_FLAGS = ("--log-level", "warning", "--drain-timeout", "100ms")

# What is timed. It raises if the result is wrong, and may return a remark.
Work = Callable[[], str | None]


def require(condition: object, failure: str) -> None:
    if not condition:
        raise AssertionError(failure)


def wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        require(time.monotonic() < deadline, f"nothing happened in {PATIENCE_S} s")
        time.sleep(0.001)


def keep_many(client: arrayd.Client, count: int, length: int) -> None:
    """Makes the arrays x0, x1 and so on, each full of its own number."""
    for first in range(0, count, STEPS_AT_ONCE):
        numbers = range(first, min(first + STEPS_AT_ONCE, count))
        client.run([{"op": "full", "shape": [length], "value": i, "out": f"x{i}"} for i in numbers])


def stack_literals(server: Server, count: int) -> Work:
    def work() -> str | None:
        try:
            result = server.client.call("stack", arrays=[1] * count, dry_run=True)
        except arrayd.Error as error:
            require("--" in error.message, f"the refusal names no flag: {error}")
            return f"{count:,} is refused as {error.code}"
        require(list(result["shape"]) == [count], f"the shape is {result['shape']}")
        return None

    return work


def empty_arrays(server: Server, count: int) -> Work:
    def work() -> None:
        keep_many(server.client, count, 0)
        require(server.client.get(f"x{count - 1}").size == 0, "the last array is not empty")

    return work


def spill_small_arrays(server: Server, count: int) -> Work:
    client = server.client
    keep_many(client, count, 128)

    def work() -> None:
        # This takes all of the device's memory, and computes nothing.
        upload = client.call("upload_begin", dtype="uint8", shape=[DEVICE_BYTES], device=0)
        require(client.info(f"x{count // 2}")["device"] == "host", "nothing was spilled")
        client.call("upload_abort", upload=upload["upload"])
        require((client.get(f"x{count // 2}") == count // 2).all(), "a spilled array has changed")

    return work


def compress_steps(server: Server, count: int) -> Work:
    server.client.put("x", np.arange(8))
    server.client.put("all", np.ones(8, bool))
    steps = [
        {"op": "compress", "x": f"$t{i - 1}" if i else "x", "condition": "all", "out": f"$t{i}"}
        for i in range(count)
    ]

    def work() -> None:
        last = f"$t{count - 1}"
        require(server.client.run(steps, [last])[last].tolist() == [*range(8)], "values were lost")

    return work


def returned_names(server: Server, count: int) -> Work:
    names = [f"$t{i}" for i in range(count)]
    steps = [{"op": "negative", "x": i, "out": name} for i, name in enumerate(names)]

    def work() -> None:
        results = server.client.run(steps, names)
        require(all(results[name] == -i for i, name in enumerate(names)), "a result is wrong")

    return work


def namespaces(server: Server, count: int) -> Work:
    """A reload makes the namespaces as a start does, without the time that the devices take."""
    lines = (f"token{i}of{count} space{i} write\n" for i in range(count))
    Path(server.command[server.command.index("--tokens") + 1]).write_text("".join(lines))

    def is_valid() -> bool:
        with (
            arrayd.connect(server.url, token=f"token{count - 1}of{count}") as client,
            contextlib.suppress(arrayd.UnauthenticatedError),
        ):
            return client.list() == []
        return False

    def work() -> None:
        os.kill(server.pid, signal.SIGHUP)
        wait_for(is_valid)

    return work


def pipeline(server: Server, calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Whole replies over a bare socket, which keeps the client's own time out of the way."""
    replies: list[dict[str, Any]] = []
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
    with socket:
        socket.rcvtimeo = 1000 * PATIENCE_S
        socket.connect(server.endpoint)
        for first in range(0, len(calls), CALLS_AT_ONCE):
            batch = calls[first : first + CALLS_AT_ONCE]
            for number, call in enumerate(batch, first):
                socket.send_json({**call, "id": number})
            replies += [json.loads(socket.recv_multipart()[0]) for _ in batch]
    return sorted(replies, key=lambda reply: reply["id"])


def submit_jobs(server: Server, count: int) -> list[str]:
    calls = [{"op": "negative", "x": i, "async": True} for i in range(count)]
    return [reply["job"] for reply in pipeline(server, calls)]


def read_jobs(server: Server, jobs: list[str]) -> None:
    """With one worker, the newest job is the last to finish."""
    wait_for(lambda: server.client.call("jobs", limit=1)["jobs"][0]["state"] == "done")
    replies = pipeline(server, [{"op": "job", "job": job} for job in jobs])
    require(all(reply["result"]["state"] == "done" for reply in replies), "a job is not done")
    require(server.client.call("job", id=jobs[7])["reply"]["result"] == -7, "a result is wrong")


def finished_jobs(server: Server, count: int) -> Work:
    return lambda: read_jobs(server, submit_jobs(server, count))


def queued_jobs(server: Server, count: int) -> Work:
    server.client.call("group_create", group="alone", devices=[0])
    blocker = server.client.submit("recv", group="alone", peer=0)

    def work() -> None:
        jobs = submit_jobs(server, count)
        require(server.client.call("job", id=jobs[0])["state"] == "queued", "no job was queued")
        blocker.cancel()
        read_jobs(server, jobs)

    return work


def indexing_in_a_block(server: Server, count: int) -> Work:
    x = server.client.asarray(np.ones(4))

    def work() -> None:
        with server.client.program():
            acc = x[0] * 0
            for i in range(count):
                acc = acc + (x * i)[0]
        require(float(acc) == sum(range(count)), "the sum is wrong")

    return work


def shapes_in_a_block(server: Server, count: int) -> Work:
    x = server.client.asarray(np.zeros(4))

    def work() -> None:
        with server.client.program():
            y = x
            for _ in range(count):
                y = y + 1
                require(y.shape == (4,), "the shape is wrong")
        require(y.tolist() == [count] * 4, "the sum is wrong")

    return work


@dataclass(frozen=True)
class Kind:
    name: str
    prepare: Callable[[Server, int], Work]
    count: int
    flags: tuple[str, ...] = ()


KINDS = [
    Kind(
        "Literals in a dry `stack`, 128 MiB budget",
        stack_literals,
        40_000,
        ("--host-memory", "128MiB"),
    ),
    Kind("Empty arrays", empty_arrays, 91_000),
    Kind("Small arrays that one call spills", spill_small_arrays, 4_000),
    Kind("`compress` steps", compress_steps, 1_000),
    Kind("Names in `return`", returned_names, 10_000),
    Kind("Namespaces in the token file", namespaces, 5_000, ("--tokens",)),
    Kind("Jobs, finished and read", finished_jobs, 1_000, ("--job-workers", "1")),
    Kind("Jobs, queued, finished and read", queued_jobs, 1_600, ("--job-workers", "1")),
    Kind("`acc = acc + (x * i)[0]` in one block", indexing_in_a_block, 100),
    Kind("`.shape` in one block", shapes_in_a_block, 100),
]


def measure(setting: Setting, kind: Kind, count: int) -> tuple[float, float, str | None]:
    """Milliseconds, MiB by which the server's peak passed its idle size, and a remark."""
    with tempfile.TemporaryDirectory() as directory:
        tokens = Path(directory, "tokens")
        tokens.write_text("token space write")
        flags: tuple[str, ...] = (*FLAGS, *OTHER_FLAGS, *kind.flags)
        flags += (str(tokens),) if "--tokens" in kind.flags else ()
        with running_server(setting.binary, setting.devices, str(DEVICE_BYTES), *flags) as server:
            kind.prepare(server, TINY_COUNT)()
            idle_bytes = server.resident_bytes()
            work = kind.prepare(server, count)
            started = time.perf_counter()
            remark = work()
            time_ms = 1000 * (time.perf_counter() - started)
            return time_ms, (server.resident_bytes(peak=True) - idle_bytes) / MIB, remark


def compare(setting: Setting, kind: Kind) -> list[Cell]:
    count = TINY_COUNT if setting.quick else kind.count
    (usual_ms, usual_mib, first), (large_ms, large_mib, second) = (
        measure(setting, kind, n) for n in (count, 10 * count)
    )
    remarks = "; ".join(filter(None, [first, second])) or "-"
    return [
        kind.name,
        count,
        usual_ms,
        usual_mib,
        large_ms,
        large_mib,
        large_ms / usual_ms,
        remarks,
    ]


def study(setting: Setting) -> Iterator[Table]:
    columns = ["Count of", "N", "ms", "MiB", "ms at 10 N", "MiB at 10 N", "Time ratio", "Remarks"]
    title = "Time, and the server's peak memory above idle, at N and at 10 N"
    yield Table(title, columns, (compare(setting, kind) for kind in KINDS))
