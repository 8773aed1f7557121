"""A 0-d array in place of a number that decides no shape."""

import numpy as np
import pytest

from oracle import assert_same
from samples import sample


def typed(value, dtype="int64"):
    return {"dtype": dtype, "data": value}


def run(client, *steps):
    """The value of `$r` after the steps."""
    return client.call("run", steps=list(steps), **{"return": ["$r"]})["$r"]


@pytest.mark.parametrize("dtype", ["int8", "uint64", "int64"])
def test_position(client, rng, dtype):
    x = sample(rng, (4, 5, 6), "complex64")
    client.put("x", x)
    for i in [0, 3] if dtype == "uint64" else [-4, -1, 2]:
        client.put("i", np.array(i, dtype))
        assert_same(client.call("slice", x="x", index="i"), x[i])
        assert_same(client.call("slice", x="x", index=[None, typed(i, dtype)]), x[:, i])
        assert_same(client.call("slice", x=x, index=["i", 1, "i"]), x[i, 1, i])
        index = [[None, None, -2], "i", [1, 4]]
        assert_same(client.call("slice", x="x", index=index), x[::-2, i, 1:4])


@pytest.mark.parametrize(
    ("step", "function"),
    [
        ({"op": "add", "a": "x", "b": [[1], [2], [3], [4]]}, lambda x: x + np.c_[1:5]),
        ({"op": "transpose", "x": "$twice"}, lambda x: 2 * x.T),
        ({"op": "reshape", "x": "$turned", "shape": [4, 6]}, lambda x: x.T.reshape(4, 6)),
        ({"op": "view", "x": "$twice", "dtype": "int32"}, lambda x: (2 * x).view("int32")),
        ({"op": "take", "x": "x", "indices": [3, 0, 1], "axis": 1}, lambda x: x[:, [3, 0, 1]]),
        ({"op": "cumsum", "x": "x", "axis": 0}, lambda x: x.cumsum(0)),
        ({"op": "eye", "n": 4}, lambda x: np.eye(4)),
        ({"op": "full", "shape": [3, 2], "value": 7}, lambda x: np.full((3, 2), 7)),
    ],
)
def test_position_in_a_computed_array(client, step, function):
    x = np.arange(24).reshape(4, 6)
    client.put("x", x)
    client.put("i", np.array(1))
    picked = run(
        client,
        {"op": "multiply", "a": "x", "b": 2, "out": "$twice"},
        {"op": "transpose", "x": "x", "out": "$turned"},
        {"op": "subtract", "a": "i", "b": 3, "out": "$i"},
        {**step, "out": "$y"},
        {"op": "slice", "x": "$y", "index": ["$i"], "out": "$r"},
    )
    assert_same(picked, function(x)[-2])


def test_a_position_costs_only_what_it_selects(server, client):
    client.put("x", np.zeros((1000, 300)))
    client.put("i", np.array(5))
    steps = [
        {"op": "exp", "x": "x", "out": "$e"},
        {"op": "transpose", "x": "$e", "out": "$t"},
        {"op": "slice", "x": "$t", "index": [None, "i"], "out": "$r"},
    ]
    call = {"steps": steps, "return": ["$r"], "dry_run": True, "explain": True}
    tasks = server.http("POST", "/v1/ops/run", call).json()["tasks"]
    assert len(tasks) == 2  # the check, and the row
    assert sum(task["bytes"] for task in tasks) < 3 * 300 * 8


@pytest.mark.parametrize(
    ("position", "words"),
    [
        (np.int64(3), "position 3 is out of range for an axis of length 3"),
        (np.int64(-4), "position -4 is out"),
        (np.int64(-(2**63)), f"position {-(2**63)} is out"),
        (np.uint64(2**64 - 1), "or more is out"),
        (np.float64(1), "must be integers, not float64"),
        (np.bool_(True), "must be integers, not bool"),
        (np.array([1]), "must be 0-d, not of shape"),
    ],
)
def test_bad_position(client, refuse, position, words):
    client.put("i", np.asarray(position))
    call = {"x": np.ones((3, 2)), "index": ["i"], "out": "y"}
    assert words in refuse("slice", call, "index").message


def test_position_in_an_empty_array(client, refuse):
    assert_same(client.call("slice", x=np.ones((3, 0)), index=[typed(2)]), np.ones(0))
    refuse("slice", {"x": np.ones((3, 0)), "index": [None, typed(0)]}, "index")


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("slice", {"x": [1, 2], "index": [["n", None]]}, "index"),
        ("eye", {"n": "n"}, "n"),
        ("reshape", {"x": [1, 2], "shape": [1, "n"]}, "shape"),
        ("arange", {"stop": "n"}, "stop"),
        ("sum", {"x": [1, 2], "axis": "$n"}, "axis"),
    ],
)
def test_no_array_decides_a_shape(client, refuse, op, args, param):
    client.put("n", np.array(2))
    assert "decides a shape" in refuse(op, args, param).message


def test_digits_in_quotes_are_no_name(refuse):
    assert "not a string" in refuse("slice", {"x": [1, 2], "index": ["1"]}, "index").message
    refuse("slice", {"x": [1, 2], "index": ["absent"]}, code="not_found")
