"""Resident arrays: put, get, info, list and delete."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oracle import assert_same, assert_same_bits
from samples import DTYPES, sample_bits


@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trip(client, rng, dtype):
    for shape in [(), (0,), (3, 0, 2), (7,), (3, 5), (2,) * 16]:
        x = sample_bits(rng, shape, dtype)
        info = client.put("x", x)
        assert (info["name"], info["dtype"], info["shape"]) == ("x", dtype, list(shape))
        assert info["nbytes"] == x.nbytes
        assert client.info("x") == info
        assert_same_bits(client.get("x"), x)
        client.call("put", x=x, out="y")
        assert_same_bits(client.call("get", name="y"), x)


def test_round_trip_through_many_transfer_buffers(client, rng):
    x = sample_bits(rng, 70_000_003, "uint8")
    client.put("x", x)
    assert np.array_equal(client.get("x"), x)


def test_every_write_changes_the_version(client):
    versions = [client.put("x", [1])["version"], client.put("x", [1])["version"]]
    versions.append(client.call("negative", x="x", out="x")["version"])
    client.delete("x")
    versions.append(client.put("x", [1])["version"])
    assert len(set(versions)) == 4
    assert 0 not in versions


def test_delete(server, client):
    client.put("x", [1])
    assert server.http("DELETE", "/v1/arrays/x").json() == {"deleted": "x"}
    assert client.list() == []


@pytest.mark.parametrize(("method", "suffix"), [("GET", ""), ("GET", "/info"), ("DELETE", "")])
def test_missing_array(server, method, suffix):
    error = server.http(method, f"/v1/arrays/absent{suffix}").error("not_found")
    assert "absent" in error["message"]


def test_a_reshaped_array_outlives_its_source(client):
    client.put("x", np.arange(6))
    client.call("reshape", x="x", shape=[2, 3], out="y")
    client.put("x", np.zeros(6, int))
    client.delete("x")
    assert_same(client.get("y"), np.arange(6).reshape(2, 3))


@pytest.mark.parametrize("name", ["a", "_", "7", "A.b-c_d", "info", "nan", "n" * 128])
def test_valid_names(client, name):
    client.put(name, [1, 2])
    assert client.call("sum", x=name) == 3


@pytest.mark.parametrize("name", [".a", "-a", "a b", "$t", "é", "NaN", "Infinity", "n" * 129])
def test_invalid_names(server, client, refuse, name):
    refuse("negative", {"x": [1], "out": name}, "out")
    path = "/v1/arrays/" + "".join(f"%{byte:02X}" for byte in name.encode())
    server.http("PUT", path, "[1]").error("invalid_argument")
    assert client.list() == []


def test_list_in_pages(server, client):
    names = [f"a{i}" for i in range(7)]
    for name in [*reversed(names), "b"]:
        client.put(name, [1])
    pages = [server.http("GET", "/v1/arrays?prefix=a&limit=3").json()]
    while after := pages[-1]["next"]:
        pages.append(server.http("GET", f"/v1/arrays?prefix=a&limit=3&after={after}").json())
    assert [len(page["arrays"]) for page in pages] == [3, 3, 1]
    listed = [info for page in pages for info in page["arrays"]]
    assert sorted(listed, key=lambda info: info["name"]) == [client.info(name) for name in names]


def test_service_operations_match_the_routes(client):
    info = client.call("put", x=[1.5, 2.5], out="x")
    assert client.call("info", name="x") == info == client.info("x")
    assert client.call("list")["arrays"] == [info]
    assert len(client.call("devices")["devices"]) == len(client.devices())
    assert client.call("delete", name="x") == {"deleted": "x"}


def test_get_a_range_of_bytes(client, refuse):
    x = np.arange(100, dtype=np.int32)
    client.put("x", x)
    assert client.call("get", name="x", offset=8, length=40).tobytes() == x[2:12].tobytes()
    refuse("get", {"name": "x", "offset": 404, "length": 4})
    refuse("get", {"name": "x", "offset": -4, "length": 4}, "offset")


def test_readers_see_whole_versions_while_a_name_is_replaced(client):
    length = 200_000
    client.put("x", np.zeros(length, np.int32))

    def work(index):
        if index % 3 == 0:
            client.put("x", np.full(length, index, np.int32))
        return np.ptp(client.get("x")), client.call("sum", x="x") % length

    with ThreadPoolExecutor(4) as threads:
        assert_same(np.array(list(threads.map(work, range(60)))), np.zeros((60, 2), np.int64))
