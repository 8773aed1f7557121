"""A 0-d array in place of a number that decides no shape."""

import numpy as np
import pytest

import arrayd
from matrices import assert_near, kernel_matrix
from oracle import assert_close, assert_same, quietly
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
    client.put("x", np.zeros((1000, 300)), 0)
    client.put("i", np.array(5), 0)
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


def resident(client, **numbers):
    """Keeps each number under its key, and gives arguments that name them."""
    for key, number in numbers.items():
        client.put(key, np.asarray(number))
    return {key: key for key in numbers}


UNIFORM = {"distribution": "uniform", "shape": [50], "seed": 3}
NORMAL = {**UNIFORM, "distribution": "normal"}
INTEGERS = {**UNIFORM, "distribution": "integers"}
POINTS = np.arange(6.0).reshape(3, 2)


@pytest.mark.parametrize(
    ("op", "fixed", "numbers"),
    [
        ("linspace", {"num": 7}, {"start": -1.5, "stop": 4}),
        ("linspace", {"start": 0, "num": 4, "endpoint": False, "dtype": "int8"}, {"stop": 160}),
        ("eye", {"n": 3, "m": 4}, {"k": -1}),
        ("tril", {"x": np.ones((2, 3, 4))}, {"k": 1}),
        ("triu", {"x": np.ones((3, 4))}, {"k": -1}),
        ("random", {"distribution": "normal", "shape": [50]}, {"seed": -5}),
        ("random", UNIFORM, {"low": -2, "high": 0.5}),
        ("random", {**UNIFORM, "dtype": "float32"}, {"high": 1}),
        ("random", {**NORMAL, "dtype": "float32"}, {"loc": 3, "scale": 0.25}),
        ("random", {**INTEGERS, "dtype": "int8"}, {"low": -128, "high": 128}),
        ("random", {**INTEGERS, "dtype": "bool"}, {"high": 2}),
        ("random", INTEGERS, {"low": -(2**63), "high": 2**63}),
        ("random", {**INTEGERS, "high": 2**64, "dtype": "uint64"}, {"low": 2**63}),
        ("kernel_matrix", {"x": POINTS, "kernel": {"name": "linear"}}, {"jitter": 0.5}),
        ("kernel_matrix", {"x": POINTS, "kernel": {"name": "linear"}, "diag": True}, {"jitter": 2}),
    ],
)
def test_an_array_gives_what_its_number_gives(client, op, fixed, numbers):
    expected = client.call(op, **fixed, **numbers)
    assert_same(client.call(op, **fixed, **resident(client, **numbers)), expected)


def test_range_of_a_histogram(client, rng):
    x = rng.normal(size=500)
    result = client.call("histogram", x=x, bins=6, **resident(client, range=[-1, 2]))
    counts, edges = np.histogram(x, 6, (-1, 2))
    assert_same(result["counts"], counts)
    assert_close(result["edges"], edges)


@pytest.mark.parametrize("reducer", ["var", "std", "nanvar", "nanstd"])
@pytest.mark.parametrize("ddof", [1, 3])
def test_ddof(client, rng, reducer, ddof):
    x = rng.normal(size=(3, 4)).astype("float32")
    x[1, 2] = np.nan
    with quietly():
        expected = getattr(np, reducer)(x.astype("float64"), axis=1, ddof=ddof)
    given = resident(client, ddof=ddof)
    assert_close(client.call(reducer, x=x, axis=1, **given), expected, "float32")
    lists = {"x": x.ravel(), "offsets": [0, 4, 8, 12], "reducer": reducer}
    assert_close(client.call("segment_reduce", **lists, **given), expected, "float32")


@pytest.mark.parametrize(
    ("fixed", "numbers"),
    [
        ({"name": "gaussian"}, {"sigma": 9}),
        ({"name": "matern", "nu": 1.5}, {"sigma": np.linspace(8, 12, 70)}),
        ({"name": "polynomial", "gamma": 0.01}, {"beta": 2.0, "degree": 3}),
        ({"name": "sigmoid"}, {"gamma": np.float32(0.03125)}),
    ],
)
@pytest.mark.parametrize(("width", "dtype"), [(3, "float64"), (70, "float32")])
def test_kernel_settings(client, rng, fixed, numbers, width, dtype):
    x, y, v = (rng.normal(size=s).astype(dtype) for s in [(40, width), (30, width), (30, 2)])
    numbers = {key: n[:width] if np.ndim(n) else n for key, n in numbers.items()}
    expected = kernel_matrix(x, y, fixed | numbers)
    kernel = fixed | resident(client, **numbers)
    assert_near(client.call("kernel_matrix", x=x, y=y, kernel=kernel), expected, dtype)
    assert_near(client.call("kernel_matvec", x=x, y=y, v=v, kernel=kernel), expected @ v, dtype)


def test_kernel_settings_in_tiles(client, rng):
    x, v = rng.normal(size=(600, 2)), rng.normal(size=600)
    kernel = {"name": "gaussian", **resident(client, sigma=2.0)}
    capped = {"out": "k", "out_device": "host", "max_device_memory": 1 << 20}
    client.call("kernel_matrix", x=x, kernel=kernel, **capped)
    assert_near(client.get("k") @ v, kernel_matrix(x, x, {"name": "gaussian", "sigma": 2}) @ v)


def of_kernel(name, key):
    return "kernel_matrix", {"x": POINTS, "kernel": {"name": name, key: "n"}}


@pytest.mark.parametrize(
    ("op", "args", "number", "words"),
    [
        (*of_kernel("gaussian", "sigma"), -2, "must be positive, with an inverse that fits"),
        (*of_kernel("gaussian", "sigma"), [1, 0], "; 0 is not"),
        (*of_kernel("gaussian", "sigma"), np.nan, "nan is not"),
        (*of_kernel("gaussian", "sigma"), [1, 2, 3], "or 2 of them"),
        (*of_kernel("gaussian", "sigma"), 1j, "must be real"),
        (*of_kernel("linear", "sigma"), 1, "takes no sigma"),
        (*of_kernel("linear", "gamma"), np.inf, "finite number as gamma, not inf"),
        (*of_kernel("linear", "beta"), [1.0], "must be 0-d"),
        (*of_kernel("matern", "nu"), 1.5, "no array can stand for"),
        ("random", {**NORMAL, "scale": "n"}, -0.5, "at least 0, not -0.5"),
        ("random", {**UNIFORM, "low": "n"}, 3, "high - low is -2"),
        ("random", {**INTEGERS, "high": "n"}, 0, "a high above low"),
        ("random", {**INTEGERS, "high": "n"}, 2.5, "integers that int64 holds"),
        ("random", {**INTEGERS, "high": "n", "dtype": "uint8"}, 257, "that uint8 holds"),
        ("random", {**INTEGERS, "low": "n", "high": 9, "dtype": "uint64"}, -1, "that uint64 holds"),
        ("linspace", {"start": 0, "stop": "n", "dtype": "int8"}, 128, "not a int8"),
        ("histogram", {"x": [1], "range": "n"}, [2, 1], "the lesser first"),
        ("histogram", {"x": [1], "range": "n"}, 2, "two finite numbers"),
    ],
)
def test_bad_value(client, refuse, op, args, number, words):
    client.put("n", np.asarray(number))
    assert words in refuse(op, args).message


def test_values_beyond_the_dtype_warn(client):
    with pytest.warns(arrayd.ServerWarning, match="cannot hold"):
        client.call("random", **NORMAL, dtype="float16", **resident(client, scale=1e5))


def test_another_value_needs_no_other_plan(server):
    def compiled(sigma):
        kernel = {"name": "laplacian", "sigma": typed(sigma, "float32")}
        call = {"x": POINTS.tolist(), "kernel": kernel}
        return server.http("POST", "/v1/ops/kernel_matrix", call).json()["stats"]["compiled"]

    compiled(1.5)
    assert compiled(2.5) == "hit"


def test_pipelined_calls_wait_for_the_array(client, connect):
    peer = connect()
    client.put("x", np.arange(40))
    calls = []
    for i in range(20):
        calls.append({"op": "full", "shape": [], "value": i, "out": "i"})
        calls.append({"op": "slice", "x": "x", "index": ["i"], "out": f"picked{i}"})
        calls.append({"op": "linspace", "start": "i", "stop": 0, "num": 1, "out": f"first{i}"})
    peer.exchange(calls)
    for i in range(20):
        assert client.get(f"picked{i}") == client.get(f"first{i}") == i
