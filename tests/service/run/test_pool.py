"""Several devices: placement, transfers, arrays on the host, and taking turns for memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import ON_GPU, logical_devices
from oracle import assert_close, assert_same, assert_same_bits
from samples import from_npy, sample, sample_bits, step

MIB = 1 << 20
PLACES = [0, 1, "host"]


def warnings_of(reply):
    return [warning["code"] for warning in reply.warnings]


def test_new_arrays_spread_over_the_devices(pool):
    for size in (10, MIB):
        placed = [pool.put(f"x{size}-{i}", np.zeros(size))["device"] for i in range(6)]
        assert sorted(placed) == [0, 0, 1, 1, 2, 2]


def test_work_goes_where_most_input_bytes_are(pool):
    pool.put("small", np.ones(100), device=0)
    pool.put("large", np.ones((100, 100)), device=2)
    reply = pool.request("add", a="small", b="large", out="y")
    assert (reply.stats["device"], reply.result["device"]) == (2, 2)
    assert warnings_of(reply) == ["implicit_transfer"]
    assert_same(pool.get("y"), np.full((100, 100), 2.0))
    assert pool.info("small")["device"] == 0


def test_data_sent_with_a_call_follows_the_named_arrays(pool):
    for device in range(3):
        pool.put("x", np.ones(3), device=device)
        reply = pool.request("add", a="x", b=np.ones((MIB // 8, 3)), transfer=False)
        assert (reply.stats["device"], reply.warnings) == (device, [])


def test_transfer_can_be_refused(pool):
    pool.put("x", [1], device=0)
    for op, args in [("abs", {"x": "x"}), ("run", {"steps": [step("abs", "y", x="x")]})]:
        with pytest.raises(arrayd.Error) as caught:
            pool.call(op, device=1, transfer=False, **args)
        assert (caught.value.code, caught.value.param) == ("device_mismatch", "x")


@pytest.mark.parametrize("size", [0, 5, MIB + 3])
@pytest.mark.parametrize("target", PLACES)
@pytest.mark.parametrize("source", PLACES)
def test_copy_and_out_device(pool, rng, source, target, size):
    x = sample_bits(rng, size, "int16")
    assert pool.put("x", x, device=source)["device"] == source
    reply = pool.request("copy", x="x", device=target, out="copied")
    assert reply.warnings == []
    pool.call("bitwise_invert", x="x", out="inverted", out_device=target)
    pool.call("reshape", x="x", shape=[1, -1], out="reshaped", out_device=target)
    pool.delete("x")
    assert {info["device"] for info in pool.list()} == {target}
    assert_same_bits(pool.get("copied"), x)
    assert_same_bits(pool.get("inverted"), ~x)
    assert_same_bits(pool.get("reshaped"), x[None])


def test_column_major_arrays_on_the_host(client, server, rng):
    x = np.asfortranarray(sample(rng, (37, 5, 301), "complex64"))
    client.put("x", x, device="host")
    assert_same(client.get("x"), x)
    assert_same(from_npy(server.http("GET", "/v1/arrays/x?order=F").body), x)
    assert server.bytes_held() == 0


def test_a_program_across_devices_and_the_host(pool, rng):
    x = sample(rng, (300, 400), "float64")
    steps = [
        step("cumsum", "$a", x=x, axis=0, device=1),
        step("transpose", "$b", x="$a", out_device="host"),
        step("negative", "$c", x="$b", device=2),
        step("slice", "$d", x="$a", index=[[0, 1]]),
        step("transpose", "$e", x="$c"),
        step("add", "y", a="$e", b="$d", device=0),
    ]
    assert_close(pool.run(steps, ["y"])["y"], x[:1] - x.cumsum(axis=0), ulps=64)
    assert pool.info("y")["device"] == 0


def test_an_operation_that_cannot_split_says_so(pool):
    reply = pool.request("sum", x=[1, 2], devices=[2, 1])
    assert (reply.result, reply.stats["device"], warnings_of(reply)) == (3, 2, ["not_split"])


@pytest.mark.skipif(not ON_GPU, reason="needs a GPU")
def test_attributes_have_cudas_names(client):
    attributes = client.devices()[0]["attributes"]
    assert attributes["WarpSize"] == 32
    assert attributes["MultiProcessorCount"] > 0


def test_a_workload_three_times_the_budget(start_server):
    server = start_server(devices=logical_devices(2), device_memory="8MiB")
    names = [f"x{i}" for i in range(48)]
    for i, name in enumerate(names):
        server.client.call("full", shape=[MIB // 8], value=i, out=name)

    def add_neighbour(i):
        server.client.call("add", a=names[i], b=names[i - 1], out=f"y{i % 8}-{i}")
        return server.client.call("max", x=f"y{i % 8}-{i}")

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(add_neighbour, range(1, 48))) == [2 * i - 1 for i in range(1, 48)]
    for i, name in enumerate(names):
        assert_same(server.client.get(name), np.full(MIB // 8, i))
    server.clear()
    assert server.host_bytes() == 0


def test_the_least_recently_used_array_spills_and_comes_back(start_server):
    client = start_server(devices=logical_devices(1), device_memory="7MiB").client
    for name in "abc":
        client.put(name, np.zeros(2 * MIB, np.uint8))
    client.call("max", x="a")
    client.put("d", np.zeros(2 * MIB, np.uint8))
    assert [info["device"] for info in client.list()] == [0, "host", 0, 0]
    version = client.info("b")["version"]
    client.call("max", x="b")
    assert [info["device"] for info in client.list()] == [0, 0, "host", 0]
    assert client.info("b")["version"] == version


def test_calls_that_each_need_most_of_two_devices_take_turns(start_server):
    client = start_server(devices=logical_devices(2), device_memory="10MiB").client

    def cross(i):
        steps = [
            step("arange", "$x", stop=3 * MIB // 8, device=i % 2),
            step("cumsum", "$a", x="$x"),
            step("cumsum", "$b", x="$a", device=1 - i % 2),
            step("argmax", "$top", x="$b"),
        ]
        return client.run(steps, ["$top"])["$top"]

    with ThreadPoolExecutor(8) as threads:
        assert set(map(int, threads.map(cross, range(32)))) == {3 * MIB // 8 - 1}


def test_a_full_host_is_a_refusal_that_loses_nothing(start_server):
    client = start_server(
        devices=logical_devices(1), device_memory="5MiB", host_memory="3MiB"
    ).client
    for value, name in enumerate("abc"):
        client.call("full", shape=[2 * MIB], value=value, dtype="uint8", out=name)
    with pytest.raises(arrayd.Error, match="--host-memory"):
        client.call("full", shape=[2 * MIB], value=9, dtype="uint8", out="a")
    assert [client.get(name).max() for name in "abc"] == [0, 1, 2]


def test_a_call_stays_within_max_device_memory(client, refuse):
    args = {"shape": [MIB], "value": 0, "dtype": "int8", "out": "x"}
    error = refuse("full", {**args, "max_device_memory": 100}, code="out_of_memory")
    reply = client.request("full", **args, max_device_memory=error.details["needed_bytes"])
    assert reply.stats["peak_device_bytes"] == error.details["needed_bytes"]
