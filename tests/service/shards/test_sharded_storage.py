"""Sharded arrays are uploaded, kept, spilled and downloaded as others are."""

import io
import os
import subprocess

import numpy as np
import pytest

import arrayd
from harness import ENVIRONMENT, ON_GPU, command_line, logical_devices, wait_until
from oracle import assert_same, assert_same_bits
from samples import sample_bits, to_npy

MIB = 1 << 20


def ranges(info):
    return [(shard["device"], shard["start"], shard["stop"]) for shard in info["shards"]]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(5, 4, 3), (101, 67, 29)])
def test_an_upload_is_cut_as_array_split_cuts(pool_server, pool, rng, shape, axis, order):
    x = np.asarray(sample_bits(rng, shape, "float32"), order=order)
    path = f"/v1/arrays/x?shard_axis={axis}&shard_devices=2,0"
    info = pool_server.http("PUT", path, to_npy(x)).json()
    middle = len(np.array_split(range(shape[axis]), 2)[0])
    assert (info["device"], info["shape"], info["shard_axis"]) == ("sharded", [*shape], axis % 3)
    assert ranges(info) == [(2, 0, middle), (0, middle, shape[axis])]
    whole = pool_server.http("GET", f"/v1/arrays/x?order={order}").body
    assert_same_bits(np.load(io.BytesIO(whole)), x)
    for first, last in [(0, 0), (131, 190), (len(whole) // 3, len(whole) - 2)]:
        headers = {"Range": f"bytes={first}-{last}"}
        part = pool_server.http("GET", f"/v1/arrays/x?order={order}", headers=headers)
        assert (part.status, part.body) == (206, whole[first : last + 1])


@pytest.mark.parametrize(
    "query",
    [
        "shard_axis=2",
        "shard_axis=x",
        "shard_devices=0,0",
        "shard_devices=3",
        "shard_devices=",
        "shard=1&shard_axis=0",
    ],
)
def test_a_bad_layout_is_refused(pool_server, pool, query):
    for x in (np.ones((2, 2)), np.ones((300, 300))):
        pool_server.http("PUT", f"/v1/arrays/x?{query}", to_npy(x)).error("invalid_argument")
    assert pool.list() == []


def test_a_replica_is_whole_on_every_device(pool_server, pool):
    info = pool_server.http("PUT", "/v1/arrays/x?shard_axis=null", to_npy(np.arange(4))).json()
    assert (info["shard_axis"], ranges(info)) == (None, [(0, 0, 4), (1, 0, 4), (2, 0, 4)])
    assert_same(pool.call("add", a="x", b=1), [1, 2, 3, 4])


def test_joining_and_splitting_copy_nothing(pool_server, pool):
    parts = [np.full((n, 50_000), float(n)) for n in (3, 0, 1)]
    for device, part in zip([1, 2, 0], parts, strict=True):
        pool.put(f"p{device}", part, device)
    held = pool_server.bytes_held()
    info = pool.call("shard_join", x=["p1", "p2", "p0"], out="x")
    assert ranges(info) == [(1, 0, 3), (2, 3, 3), (0, 3, 4)]
    assert [i["device"] for i in pool.call("shard_split", x="x", out=["a", "b", "c"])] == [1, 2, 0]
    assert pool_server.bytes_held() - held < 50_000
    with pytest.raises(arrayd.ConflictError):
        pool.call("set_diagonal", x="c", values=5, overwrite=True)
    pool.run(["a = a * 0"])
    assert_same(pool.get("x"), np.concatenate(parts))
    for op, args in [
        ("shard_join", {"x": ["p1", "p1"], "out": "y"}),
        ("shard_join", {"x": ["p1", "p0"], "axis": 1, "out": "y"}),
        ("shard_split", {"x": "p1", "out": ["y"]}),
        ("shard_split", {"x": "x", "out": ["y", "z"]}),
        ("shard_split", {"x": "x", "out": ["y", "z", "y"]}),
    ]:
        with pytest.raises(arrayd.InvalidArgumentError):
            pool.call(op, **args)


def test_shards_spill_and_come_back(start_server):
    client = start_server(devices=logical_devices(2), device_memory="16MiB").client
    x = np.arange(2.5 * MIB)
    client.put("x", x, shard_axis=0)
    client.put("other", np.zeros(MIB), 1)
    assert [shard["device"] for shard in client.info("x")["shards"]] == [0, "host"]
    assert_same(client.get("x"), x)
    assert client.call("sum", x="x") == x.sum()
    assert [shard["device"] for shard in client.info("x")["shards"]] == [0, 1]


def test_shards_expire_and_count_against_a_quota(start_server, tmp_path):
    (tmp_path / "tokens").write_text("secret-of-the-team team write 1MiB\n")
    server = start_server(devices=logical_devices(3), tokens=tmp_path / "tokens")
    with arrayd.connect(server.url, token="secret-of-the-team") as client:
        half = np.zeros(MIB // 16)
        for shard, x in [({"axis": None}, half), ({"axis": 0}, np.tile(half, 3))]:
            with pytest.raises(arrayd.Error, match="quota"):
                client.call("put", x=x, shard=shard, out="x")
        client.put("x", half, shard_axis=0, ttl=0.05)
        assert wait_until(
            lambda: not any(device["memory"]["arrays"] for device in client.devices())
        )


@pytest.mark.parametrize("devices_after", [3, 2])
def test_shards_persist(start_server, tmp_path, rng, devices_after):
    x = sample_bits(rng, (7, 5), "complex64")
    before = start_server(devices=logical_devices(3), data_dir=tmp_path)
    cut = before.client.put("cut", x, shard_axis=1, shard_devices=[2, 0, 1], persist=True)
    before.client.call("put", x=x, shard={"axis": None}, out="replica", persist=True)
    before.crash()
    client = start_server(devices=logical_devices(devices_after), data_dir=tmp_path).client
    for name in ("cut", "replica"):
        assert_same_bits(client.get(name), x)
        assert client.info(name)["device"] == "sharded"
    assert devices_after < 3 or ranges(client.info("cut")) == ranges(cut)


def test_arrays_larger_than_a_device_stay_in_the_pool(start_server):
    budget = 64 * MIB if ON_GPU else 8 * MIB
    client = start_server(devices=logical_devices(8), device_memory=budget).client
    n = int((1.5 * budget / 8) ** 0.5) + 1
    cube = [int((1.5 * budget / 16) ** (1 / 3)) + 1] * 3

    def compute(*steps):
        reply = client.request("run", steps=steps)
        assert reply.warnings == []
        for info in client.list():
            assert "host" not in [shard["device"] for shard in info["shards"]]
        assert client.call("devices")["host"]["used"] == 0

    x = np.random.default_rng(0).standard_normal(cube) + 0j
    assert x.nbytes >= 1.5 * budget
    client.put("x", x, shard_axis=0)
    compute("y = fftn(x)", "energy = sum(abs(y) ** 2)")
    np.testing.assert_allclose(client.get("y"), np.fft.fftn(x), atol=1e-9)
    np.testing.assert_allclose(client.get("energy"), (abs(x) ** 2).sum() * x.size)
    client.delete(["x", "y", "energy"])

    a = 1 / (1 + abs(np.arange(n)[:, None] - np.arange(n)))
    client.put("a", a, shard_axis=0)
    compute("l = cholesky(a)")
    np.testing.assert_allclose(client.get("l"), np.linalg.cholesky(a), atol=1e-12)


def test_remote_arrays_may_be_sharded(pool_server, pool, rng):
    x = rng.standard_normal((2100, 1001))  # it is sent in pieces
    with arrayd.connect(pool_server.url) as client:
        remote = client.asarray(x, shard_axis=1)
        assert (remote.device, (remote * 2).device) == ("sharded", "sharded")
        assert_same(np.asarray(remote), x)
        turned = client.asarray(remote[:9], "float32", shard_axis=0, shard_devices=[1, 2])
        assert ranges(client.info(turned.save("t")._resident_name())) == [(1, 0, 5), (2, 5, 9)]
        lazy = client.xp.asarray(turned) + client.xp.asarray(x[:9])
        np.testing.assert_allclose(np.asarray(lazy), 2 * x[:9], atol=1e-6)


@pytest.mark.parametrize("count", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_the_self_test_passes_and_gives_rates(count):
    command = [*command_line(devices=logical_devices(count), device_memory="256MiB"), "--self-test"]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | ENVIRONMENT, timeout=120
    )
    lines = done.stdout.splitlines()
    assert (done.returncode, len(lines)) == (0, max(count * (count - 1), 1) + 10), done
    assert all(line.startswith("ok") and float(line[37:].split()[0]) >= 0 for line in lines)


def test_the_self_test_says_what_fails():
    command = [*command_line(devices=logical_devices(2), max_steps=1), "--self-test"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "FAILED  all_reduce" in done.stdout
    assert "--max-steps" in done.stdout
