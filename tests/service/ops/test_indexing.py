"""Reading and writing through NumPy's indices."""

import math

import numpy as np
import pytest

from oracle import assert_close, assert_same, assert_same_bits, quietly
from samples import SOME_DTYPES, broadcastable, pick, random_shape, sample, sample_bits

GRID = np.arange(12).reshape(3, 4)
UFUNCS = {"sum": np.add, "min": np.minimum, "max": np.maximum}
REDUCERS = ["assign", *UFUNCS]


def on_wire(key):
    def entry(item):
        if isinstance(item, slice):
            return [item.start, item.stop, item.step]
        return "<new>" if item is None else "..." if item is Ellipsis else item

    return [entry(item) for item in key]


def random_key(rng, shape, with_mask=False):
    """Ranges, positions and new axes, and either arrays of positions or one mask."""
    points = random_shape(rng, 0, 2, (0, 1, 2, 3, 7, 7))
    key = []
    for length in shape:
        bounds = [None, None, None, *range(-length - 1, length + 2)]
        span = slice(pick(rng, bounds), pick(rng, bounds), pick(rng, [None, 1, 2, -1, -2]))
        array = np.asarray(rng.integers(-length, length, broadcastable(rng, points)))
        position = int(rng.integers(-length, length))
        key.append(pick(rng, [slice(None), span, position, *[array] * 2 * (not with_mask)]))
    first, end = sorted(rng.choice(len(shape) + 1, 2, replace=False))
    if with_mask:
        key[first:end] = [rng.random(shape[first:end]) < 0.6]
    elif rng.random() < 0.4:
        key[first : end - rng.integers(2)] = [...]
    for _ in range(rng.integers(3)):
        key.insert(rng.integers(len(key) + 1), None)
    return tuple(key)


@quietly()
def updated(x, key, values, reducer):
    x = x.copy()
    if reducer == "assign":
        x[key] = values
    else:
        UFUNCS[reducer].at(x, key, np.broadcast_to(values, x[key].shape))
    return x


def test_random_indices(client, rng):
    for _ in range(200):
        x = sample(rng, random_shape(rng))
        key = random_key(rng, x.shape)
        assert_same(client.call("index", x=x, index=on_wire(key)), x[key], key)


def test_indices_of_windows_and_expressions(client, rng):
    x = sample(rng, (5, 6), "int32")
    client.put("x", x)
    for source, array in [("x.T[::-1] * 2", x.T[::-1] * 2), ("view(x, int16)", x.view(np.int16))]:
        for i in [np.array([4, 0]), rng.integers(-5, 5, (9, 8))]:
            actual = client.call("eval", formula=f"({source})[$i, 1:]", i=i)
            assert_same(actual, array[i, 1:])


def test_one_position_in_an_array_keeps_its_axis(client):
    """`slice` reads binary data of one element as a number."""
    assert_same(client.call("index", x=GRID, index=[np.array([1])]), GRID[[1]])
    assert_same(client.call("slice", x=GRID, index=[np.array([1])]), GRID[1])
    assert_same(client.call("slice", x=GRID, index=["<new>", "...", 1]), GRID[None, ..., 1])


@pytest.mark.parametrize("with_mask", [False, True])
@pytest.mark.parametrize("reducer", REDUCERS)
def test_random_updates(client, rng, reducer, with_mask):
    for _ in range(60):
        x = sample(rng, random_shape(rng), "int32")
        key = random_key(rng, x.shape, with_mask)
        values = sample(rng, broadcastable(rng, x[key].shape), "int32")
        actual = client.call("update", x=x, index=on_wire(key), values=values, reducer=reducer)
        assert_same(actual, updated(x, key, values, reducer), key)


@pytest.mark.parametrize("dtype", SOME_DTYPES)
def test_updates_of_every_dtype(client, rng, dtype):
    x, values = sample_bits(rng, 40, dtype), sample_bits(rng, 90, dtype)
    kind = x.dtype.kind
    for index in [rng.integers(0, 30, 90), rng.random(40) < 0.5]:
        some = values[: len(x[index])]
        for reducer in {"c": ["assign"], "f": ["assign", "min", "max"]}.get(kind, REDUCERS):
            actual = client.call("update", x=x, index=[index], values=some, reducer=reducer)
            assert_same(actual, updated(x, index, some, reducer), reducer)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex128"])
def test_sums_of_floats_do_not_depend_on_their_order(client, rng, dtype):
    x, values, index = sample(rng, 9, dtype), sample(rng, 5000, dtype), rng.integers(0, 8, 5000)
    x[8] = -0.0
    order = rng.permutation(5000)
    sums = client.call("update", x=x, index=[index], values=values, reducer="sum")
    again = client.call("update", x=x, index=[index[order]], values=values[order], reducer="sum")
    assert_same_bits(sums, again)
    assert_same_bits(sums[8:], x[8:])
    wide = np.promote_types(dtype, np.float64)
    assert_close(sums, updated(x.astype(wide), index, values.astype(wide), "sum"), dtype)


@pytest.mark.parametrize("reducer", UFUNCS)
def test_updates_with_values_that_are_not_finite(client, reducer):
    x = np.array([1, 1, 1, 1, math.nan, math.inf])
    index = np.array([0, 0, 1, 1, 2, 2, 4, 5])
    values = np.array([math.nan, 2, math.inf, -math.inf, -math.inf, 3, 0, 1])
    actual = client.call("update", x=x, index=[index], values=values, reducer=reducer)
    assert_same(actual, updated(x, index, values, reducer))


def test_an_update_reads_its_values_before_it_writes(client):
    client.put("x", np.arange(6))
    client.run(["$y = x * 1", "x = update($y, [[1, None]], $y[:-1])"], [])
    client.run(["$y = x * 1", "x = update($y, [5 - arange(6)], $y)"], [])
    assert_same(client.get("x"), [4, 3, 2, 1, 0, 0])


def test_an_update_warns_of_values_that_change(client):
    reply = client.request("update", x=GRID, index=[0], values=np.full((1, 1, 4), 0.5))
    assert [warning["code"] for warning in reply.warnings] == ["lossy_cast"]
    assert_same(reply.result, updated(GRID, 0, 0, "assign"))


def test_take_along_axis(client, rng):
    for _ in range(30):
        x = sample(rng, random_shape(rng))
        axis = int(rng.integers(-x.ndim, x.ndim))
        shape = [pick(rng, [n, n, 1] if n > 1 else [1, 3]) for n in x.shape]
        shape[axis] = int(rng.integers(6))
        indices = rng.integers(-x.shape[axis], x.shape[axis], shape)
        actual = client.call("take_along_axis", x=x, indices=indices, axis=axis)
        assert_same(actual, np.take_along_axis(x, indices, axis))


MASK = np.array([True, False, True])
BAD_INDICES = [
    [np.array([0, 3])],
    [np.array([0, 1]), np.array([-5, 1])],
    [np.uint64([1, 2**64 - 1])],
    [np.array([0, -(2**63)])],
    [np.array(3)],
    [np.array([0, 1]), np.array([0, 1, 2])],
    [np.array([0.5])],
    [np.array([True])],
    [np.array(True)],
    [MASK, np.array([0, 1])],
    ["...", 0, "..."],
    [0, 0, 0],
    ["<new>"] * 15,
    ["<new>"] * 40,
    [np.zeros((1,) * 16, int)],
]


@pytest.mark.parametrize("index", BAD_INDICES)
def test_bad_indices(refuse, index):
    refuse("index", {"x": GRID, "index": index}, "index")
    for reducer in ("assign", "sum"):
        refuse("update", {"x": GRID, "index": index, "values": 1, "reducer": reducer}, "index")


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("index", {"index": [MASK]}, "index"),
        ("index", {"x": np.empty((0, 2)), "index": [np.array([0, 0])]}, "index"),
        ("update", {"index": [0], "values": [1, 2]}, "values"),
        ("update", {"index": [0], "values": GRID}, "values"),
        ("update", {"index": [MASK], "values": GRID}, "values"),
        ("update", {"index": [MASK], "values": np.empty((0, 4), int)}, "values"),
        ("update", {"x": GRID * 1j, "index": [0], "values": 1, "reducer": "max"}, "reducer"),
        ("take_along_axis", {"indices": [0]}, "indices"),
        ("take_along_axis", {"indices": [[0], [1]]}, "indices"),
        ("take_along_axis", {"indices": [[4]]}, "indices"),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, {"x": GRID, **args}, param)


def test_a_failed_update_changes_nothing(client, refuse):
    client.put("x", GRID)
    refuse("update", {"x": "x", "index": [np.array([0, 9])], "values": -1, "out": "x"}, "index")
    assert_same(client.get("x"), GRID)
