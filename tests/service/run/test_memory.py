"""The device budget: accounting, refusals and spilling."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import arrayd
from harness import logical_devices
from oracle import assert_same
from samples import step

MIB = 1 << 20


def test_devices(client):
    devices = client.devices()
    assert [device["id"] for device in devices] == list(range(len(devices)))
    for device in devices:
        assert set(device) >= {"backend", "name", "attributes", "queued"}
        assert device["memory"]["budget"] == 2048 * MIB


def test_arrays_are_charged_to_their_device(client):
    client.put("x", np.zeros(MIB, np.uint8), device=0)
    memory = client.devices()[0]["memory"]
    assert MIB <= memory["arrays"] < 2 * MIB
    assert memory["used"] >= memory["arrays"] + memory["plans"]


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("full", {"shape": [1 << 40], "value": 0.0}),
        ("fft", {"x": [1.0], "n": 1 << 36}),
        ("add", {"a": np.zeros((1 << 17, 1)), "b": np.zeros(1 << 17)}),
    ],
)
def test_what_can_never_fit(client, refuse, op, args):
    client.put("x", [1, 2])
    refuse(op, {**args, "out": "x"}, code="out_of_memory")
    assert_same(client.get("x"), [1, 2])


def test_size_that_overflows(server):
    response = server.http("POST", "/v1/ops/full", {"shape": [1 << 32, 1 << 32], "value": 0})
    response.error("invalid_argument", "too_large", "out_of_memory")


def test_a_small_device_spills_and_refuses(start_server):
    client = start_server(device_memory="16MiB").client
    arrays = {f"x{i}": np.arange(MIB // 2) + i for i in range(10)}
    for name, x in arrays.items():
        client.put(name, x, device=0)
    assert {info["device"] for info in client.list()} == {0, "host"}

    with pytest.raises(arrayd.Error, match="out_of_memory"):
        client.call("concatenate", arrays=list(arrays), out="x0", out_device=0)

    for name, x in arrays.items():
        assert client.call("sum", x=name, device=0) == x.sum()
        assert_same(client.get(name), x)
        memory = client.devices()[0]["memory"]
        assert memory["used"] <= memory["budget"] == 16 * MIB


def test_many_small_arrays_spill_and_return(start_server):
    client = start_server(devices=logical_devices(1), device_memory="4MiB").client
    count = 3000
    steps = [step("full", f"x{i}", shape=[128], value=i) for i in range(count)]
    client.call("run", steps=steps)
    client.call("full", shape=[4 * MIB - 4096], dtype="uint8", value=1, out="large")
    assert sum(info["device"] == "host" for info in client.list()) >= count - 4
    client.delete("large")
    steps = [step("add", "$sum", a="$sum" if i else 0, b=f"x{i}") for i in range(0, count, 30)]
    total = client.call("run", steps=steps, **{"return": ["$sum"]})["$sum"]
    assert_same(total, np.full(128, sum(range(0, count, 30))))


def test_resident_memory_stays_near_the_budgets(start_server):
    server = start_server(devices=logical_devices(1), device_memory="64MiB", host_memory="64MiB")
    if re.search("lib[at]san", Path(f"/proc/{server.pid()}/maps").read_text()):
        pytest.skip("a sanitizer has an allocator of its own")
    data = np.ones(12 * MIB, np.uint8)

    def work(seed):
        rng = np.random.default_rng(seed)
        done = 0
        with arrayd.connect(server.url) as client, arrayd.Stream(server.endpoint) as stream:
            for size in rng.integers(MIB, len(data), 10):
                with contextlib.suppress(arrayd.OutOfMemoryError):
                    (client if size % 2 else stream).call("put", x=data[:size], out=f"x{seed}")
                    assert stream.call("get", name=f"x{seed}").size == size
                    done += 1
        return done

    server.client.put("warm", np.ones(40 * MIB, np.uint8))
    server.client.delete("warm")
    idle_bytes = server.resident_bytes()
    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(work, range(8))) >= 8
    assert server.peak_resident_bytes() - idle_bytes < 2 * 128 * MIB
