"""Calls that read and write one name take turns, so that no update is lost."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import wait_until
from samples import step

INCREMENT = {"a": "acc", "b": 1, "out": "acc"}


def endless_update(client):
    """Starts a job that reads and writes `acc`, and would take hours in such small tiles."""
    client.call("full", shape=[3_000_000, 1], value=1.0, out="acc", out_device="host")
    args = {"x": "acc", "v": "acc", "kernel": {"name": "linear"}, "max_device_memory": 1 << 18}
    job = client.submit("kernel_matvec", **args, out="acc")
    assert wait_until(lambda: client.call("job", id=job.id)["progress"] > 0)
    return job


def test_calls_programs_and_jobs_over_both_transports(server, client):
    def call():
        client.call("add", **INCREMENT)

    def program():
        client.run([step("negative", "$t", x="acc"), step("subtract", "acc", a=1, b="$t")])

    def timed():
        client.call("add", **INCREMENT, timeout_ms=60_000)

    def job():
        client.submit("add", **INCREMENT).wait()

    def streamed():
        with arrayd.Stream(server.endpoint) as stream:
            stream.call("add", **INCREMENT)

    client.put("acc", np.zeros(1000, int))
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda update: update(), [call, program, timed, job, streamed] * 60))
    assert set(client.get("acc")) == {300}


def test_jobs_submitted_together(client):
    client.put("acc", 0)
    for job in [client.submit("add", **INCREMENT) for _ in range(50)]:
        job.wait()
    assert client.get("acc") == 50


def test_programs_that_update_names_in_opposite_orders(client):
    def transfer(i):
        source, target = ("a", "b") if i % 3 else ("b", "a")
        client.run([step("subtract", source, a=source, b=1), step("add", target, a=target, b=1)])

    client.put("a", 0)
    client.put("b", 0)
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(transfer, range(150)))
    assert (client.get("a"), client.get("b")) == (-50, 50)


def test_readers_do_not_wait_and_writers_can_give_up(client):
    job = endless_update(client)
    assert client.call("max", x="acc", out="other")["shape"] == []
    assert client.call("add", **INCREMENT, dry_run=True)["shape"] == [3_000_000, 1]
    for op, args in [("add", INCREMENT), ("put", {"x": 1, "out": "acc"})]:
        with pytest.raises(arrayd.Error, match="timeout_ms"):
            client.call(op, **args, timeout_ms=50)
    waiting = client.submit("put", x=7, out="acc")
    job.cancel()
    waiting.wait()
    assert client.get("acc") == 7
