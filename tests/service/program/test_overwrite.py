"""Results in the memory of their inputs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from matrices import assert_near, each_triangle, factor_of, positive_definite, triangle
from oracle import assert_same
from samples import step


@pytest.mark.parametrize("shape", [(600, 600), (3, 300, 300), (5000, 8, 8)])
@pytest.mark.parametrize(
    ("op", "args"), [("cholesky", {}), ("lauum", {}), ("set_diagonal", {"values": 2, "add": True})]
)
def test_there_is_no_second_copy(client, rng, op, args, shape):
    before = client.put("x", positive_definite(rng, shape[:-2], shape[-1], "float64"))
    expected = client.call(op, x="x", **args)

    reply = client.request(op, x="x", overwrite=True, **args)

    assert reply.result["name"] == "x"
    assert reply.result["version"] > before["version"]
    assert reply.stats["peak_device_bytes"] < before["nbytes"] / 2
    assert_near(client.get("x"), expected)


@each_triangle
def test_a_batch_keeps_its_other_triangles(client, rng, upper):
    a = positive_definite(rng, (3,), 40, "complex128")
    client.put("x", a)
    client.call("cholesky", x="x", upper=upper, clean=False, overwrite=True)
    assert_near(client.get("x"), np.where(triangle(40, upper), factor_of(a, upper), a))


def test_shared_memory_is_a_conflict(client, refuse):
    client.put("x", 4 * np.eye(2))
    client.call("reshape", x="x", shape=[4], out="flat")
    refuse("cholesky", {"x": "x", "overwrite": True}, "overwrite", "conflict")
    client.delete("flat")
    client.call("cholesky", x="x", overwrite=True)
    assert_same(client.get("x"), 2 * np.eye(2))


def test_a_download_under_way_is_a_conflict(server, client, refuse):
    client.call("full", shape=[3000, 3000], value=1.0, out="x")
    with server.begin("GET", "/v1/arrays/x") as reader:
        assert reader.recv(12) == b"HTTP/1.1 200"
        refuse("set_diagonal", {"x": "x", "values": 0, "overwrite": True}, "overwrite", "conflict")


@pytest.mark.parametrize("device", [0, "host"])
def test_a_failure_deletes_the_name_and_says_so(client, device):
    client.put("x", -np.eye(50), device)
    with pytest.raises(arrayd.Error, match='"x" was being overwritten, and has been deleted'):
        client.call("cholesky", x="x", overwrite=True)
    assert client.list() == []


@pytest.mark.parametrize(
    ("args", "param", "code"),
    [
        ({"x": np.eye(2)}, "overwrite", "invalid_argument"),
        ({"x": "integers"}, "overwrite", "invalid_argument"),
        ({"x": "x", "out": "y"}, "out", "invalid_argument"),
        ({"x": "x", "on_error": "info", "out": {"info": "x"}}, "out", "invalid_argument"),
        ({"x": "x", "out_device": "host"}, "out_device", "invalid_argument"),
        ({"x": "x", "max_device_memory": 0}, "max_device_memory", "out_of_memory"),
    ],
)
def test_a_refusal_changes_nothing(client, refuse, args, param, code):
    client.put("x", 4 * np.eye(2))
    client.put("integers", np.eye(2, dtype=int))
    refuse("cholesky", {**args, "overwrite": True}, param, code)
    client.call("cholesky", x="x", overwrite=True, dry_run=True)
    assert_same(client.get("x"), 4 * np.eye(2))


def test_programs_overwrite_only_what_nothing_else_sees(client, refuse):
    x = 4 * np.eye(40)
    client.put("x", x)
    refuse("run", {"steps": [step("cholesky", "x", x="x", overwrite=True)]}, "overwrite")
    steps = [
        step("reshape", "$view", x="x", shape=[40, 40]),
        step("cholesky", "$view", x="$view", overwrite=True),
        step("copy", "$copy", x="x"),
        step("add", "$lazy", a="$copy", b=1),
        {"op": "cholesky", "x": "$copy", "overwrite": True},
        step("negative", "$later", x="$lazy"),
    ]
    result = client.run(steps, ["$view", "$copy", "$later"])
    assert_same(result["$view"], x / 2)
    assert_same(result["$copy"], x / 2)
    assert_same(result["$later"], -x - 1)
    assert_same(client.get("x"), x)


def test_a_temporary_is_overwritten_in_place(client):
    steps = [
        step("eye", "$x", n=600),
        step("set_diagonal", "$x", x="$x", values=4, overwrite=True),
        step("cholesky", "$x", x="$x", overwrite=True),
        step("sum", "trace", x="$x"),
    ]
    assert client.request("run", steps=steps).stats["peak_device_bytes"] < 1.5 * 600 * 600 * 8
    assert client.get("trace") == 1200


def test_readers_see_a_whole_array_or_a_conflict(client):
    client.put("x", np.zeros((20_000, 2, 2)))

    def repeat(action):
        results = []
        while len(results) < 20:
            try:
                results.append(action())
            except arrayd.Error as error:
                if error.code != "conflict":
                    raise
        return results

    with ThreadPoolExecutor(1) as pool:
        reads = pool.submit(repeat, lambda: client.get("x"))
        repeat(lambda: client.call("set_diagonal", x="x", values=1, add=True, overwrite=True))
    for x in reads.result():
        assert (x == x[0, 0, 0] * np.eye(2)).all()
    assert (client.get("x") == 20 * np.eye(2)).all()
