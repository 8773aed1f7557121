"""Operations that rearrange values without changing them."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from oracle import assert_same, assert_same_bits
from samples import pick, random_axes, random_shape, sample, sample_bits

# One dtype of each width.
WIDTHS = ["bool", "float16", "float32", "int64", "complex128"]
GRID = np.arange(12).reshape(3, 4)


@pytest.fixture(params=WIDTHS)
def x(request, rng):
    return sample(rng, (4, 5, 6), request.param)


def test_copy_and_reshape(client, x):
    assert_same(client.call("copy", x=x), x)
    for shape in [[120], [-1, 6], [2, -1, 1, 3]]:
        assert_same(client.call("reshape", x=x, shape=shape), x.reshape(shape))


def test_reshape_shares_memory(client):
    client.put("x", np.zeros(1 << 20))
    stats = client.request("reshape", x="x", shape=[1024, -1], out="y").stats
    assert stats["peak_device_bytes"] < 1 << 20


@pytest.mark.parametrize(
    ("source", "target"),
    [("float32", "int32"), ("float32", "complex64"), ("complex128", "float64"), ("int64", "uint8")],
)
def test_view(client, rng, source, target):
    x = sample_bits(rng, (3, 4), source)
    assert_same_bits(client.call("view", x=x, dtype=target), x.view(target))


def test_transpose(client, x):
    assert_same(client.call("transpose", x=x), x.T)
    assert_same(client.call("transpose", x=x, axes=[1, -1, 0]), x.transpose(1, 2, 0))


def test_random_transposes(client, rng):
    for shape in [(1001, 1537), *(random_shape(rng, 0, 5) for _ in range(20))]:
        x, axes = sample(rng, shape), rng.permutation(len(shape))[::-1].tolist()
        assert_same(client.call("transpose", x=x, axes=axes), x.transpose(axes), axes)


def random_index_entry(rng, length):
    bounds = [None, None, *range(-length - 2, length + 3)]
    span = [pick(rng, bounds), pick(rng, bounds), pick(rng, [None, 1, 2, 3, -1, -2])]
    return pick(rng, [None, int(rng.integers(-length, length)), span, span])


def test_random_slices(client, rng):
    for _ in range(150):
        x = sample(rng, random_shape(rng))
        index = [random_index_entry(rng, n) for n in x.shape[: rng.integers(1, x.ndim + 1)]]
        key = tuple(item if isinstance(item, int) else slice(*item or [None]) for item in index)
        assert_same(client.call("slice", x=x, index=index), x[key], index)


def test_slice_with_extreme_bounds(client):
    index = [[-(2**63), 2**63 - 1, 2**63 - 1], [None, None, -(2**63 - 1)]]
    assert_same(client.call("slice", x=GRID, index=index), [[3]])


def test_take(client, x):
    indices = np.array([[3, -4], [0, 3]])
    for axis in [None, 0, 1, -1]:
        assert_same(client.call("take", x=x, indices=indices, axis=axis), x.take(indices, axis))


@pytest.mark.parametrize("indices", [2, [2, 0, 2], np.uint8([1]), np.int32([-1]), np.int64([])])
def test_kinds_of_indices(client, indices):
    assert_same(client.call("take", x=GRID, indices=indices, axis=1), GRID.take(indices, 1))


@pytest.mark.parametrize("index", [4, -5, 2**32, 2**62, -(2**63), np.uint64(2**64 - 1)])
def test_index_out_of_range(client, refuse, index):
    indices = np.zeros(5000, np.asarray(index).dtype)
    indices[4321] = index
    client.put("indices", indices)
    refuse("take", {"x": GRID, "indices": "indices", "axis": 1, "out": "y"}, "indices")


def test_compress(client, rng, x):
    for axis in [None, 0, -1]:
        condition = sample(rng, x.size if axis is None else x.shape[axis], "bool")
        actual = client.call("compress", x=x, condition=condition, axis=axis)
        assert_same(actual, np.compress(condition, x, axis))


@pytest.mark.parametrize("fraction", [0, 0.001, 0.5, 1])
def test_compress_a_long_array(client, rng, fraction):
    x = np.arange(1_000_003)
    condition = rng.random(x.size) < fraction
    assert_same(client.call("compress", x=x, condition=condition), x[condition])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_concatenate_and_stack(client, x, axis):
    client.put("x", x)
    pieces = np.split(x, [1, 1, 3], axis)
    actual = client.call("concatenate", arrays=[*pieces, "x"], axis=axis)
    assert_same(actual, np.concatenate([x, x], axis))
    assert_same(
        client.call("stack", arrays=["x", x[::-1]], axis=axis), np.stack([x, x[::-1]], axis)
    )


def test_joining_promotes(client):
    arrays = [np.int8([1, -2]), np.uint8([200, 4]), np.float32([0.5, 6])]
    assert_same(client.call("concatenate", arrays=arrays), np.concatenate(arrays))
    assert_same(client.call("stack", arrays=arrays[:2]), np.stack(arrays[:2]))


def test_joining_many(client):
    rows = np.arange(600).reshape(200, 3)
    assert_same(client.call("stack", arrays=list(rows)), rows)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_random_pads(client, rng, mode):
    extra = {"constant_values": 7} if mode == "constant" else {}
    for _ in range(12):
        x = sample(rng, random_shape(rng, 1, 3, (1, 2, 3, 6)))
        widths = pick(rng, [2, [1, 3], rng.integers(0, 9, (x.ndim, 2)).tolist()])
        actual = client.call("pad", x=x, pad_width=widths, mode=mode, **extra)
        assert_same(actual, np.pad(x, widths, mode, **extra), widths)


def test_pad_defaults_to_zeros(client, x):
    assert_same(client.call("pad", x=x, pad_width=1), np.pad(x, 1))


def test_random_frames(client, rng):
    for _ in range(20):
        x = sample(rng, random_shape(rng, 1, 3))
        axis = random_axes(rng, x.ndim)[0]
        length, step = int(rng.integers(1, x.shape[axis] + 1)), pick(rng, [1, 2, 5])
        windows = sliding_window_view(x, length, axis)
        windows = windows.take(range(0, windows.shape[axis % x.ndim], step), axis % x.ndim)
        actual = client.call("frame", x=x, length=length, step=step, axis=axis)
        assert_same(actual, np.moveaxis(windows, -1, axis % x.ndim + 1))


def test_frame_defaults(client):
    assert_same(client.call("frame", x=GRID, length=2), sliding_window_view(GRID, 2, -1))


@pytest.mark.parametrize("offset", [0, 2, -1, 9, -9])
def test_diagonal(client, rng, offset):
    x = sample(rng, (4, 5, 6))
    assert_same(client.call("diagonal", x=x, offset=offset), x.diagonal(offset))
    actual = client.call("diagonal", x=x, offset=offset, axis1=-1, axis2=1)
    assert_same(actual, x.diagonal(offset, -1, 1))


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize("values_shape", [(), (3,), (2, 3)])
def test_set_diagonal(client, rng, add, values_shape):
    x, values = sample(rng, (2, 3, 5)), sample(rng, values_shape)
    client.put("x", x)
    expected, i = x.copy(), np.arange(3)
    expected[:, i, i] = values + (x[:, i, i] if add else 0)
    assert_same(client.call("set_diagonal", x="x", values=values, add=add), expected)
    assert_same(client.get("x"), x)


@pytest.mark.parametrize("op", ["tril", "triu"])
def test_triangles(client, x, op):
    for k in [0, 2, -1, 99, -99]:
        assert_same(client.call(op, x=x, k=k), getattr(np, op)(x, k))
    undefined = np.full((3, 3), np.nan)
    assert_same(client.call(op, x=undefined), getattr(np, op)(undefined))


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("reshape", {"shape": [5, -1]}, "shape"),
        ("reshape", {"shape": [-1, -1]}, "shape"),
        ("reshape", {"shape": [-2, -6]}, "shape"),
        ("reshape", {"shape": [0, -1]}, "shape"),
        ("reshape", {"shape": [12] + [1] * 16}, "shape"),
        ("view", {"x": np.zeros(3, np.int8), "dtype": "int16"}, None),
        ("transpose", {"axes": [0, 0]}, "axes"),
        ("transpose", {"axes": [0]}, "axes"),
        ("transpose", {"axes": [0, 2]}, "axes"),
        ("slice", {"index": [[0, 2, 0]]}, "index"),
        ("slice", {"index": [3]}, "index"),
        ("slice", {"index": [0, -5]}, "index"),
        ("slice", {"index": [None, None, None]}, "index"),
        ("take", {"indices": [0.5]}, "indices"),
        ("take", {"indices": [0], "axis": 2}, "axis"),
        ("take", {"x": np.empty(0), "indices": [0]}, None),
        ("compress", {"condition": [True] * 4, "axis": 0}, "condition"),
        ("compress", {"condition": [[True]], "axis": 0}, "condition"),
        ("pad", {"pad_width": -1}, "pad_width"),
        ("pad", {"pad_width": [[1, 1]] * 3}, "pad_width"),
        ("pad", {"pad_width": 1, "mode": "median"}, "mode"),
        ("pad", {"x": np.empty(0), "pad_width": 1, "mode": "wrap"}, None),
        ("frame", {"length": 0}, "length"),
        ("frame", {"length": 2, "step": 0}, "step"),
        ("diagonal", {"x": [1, 2]}, None),
        ("diagonal", {"axis1": 1, "axis2": -1}, None),
        ("set_diagonal", {"values": [1, 2]}, "values"),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, {"x": GRID, **args}, param)


@pytest.mark.parametrize("op", ["concatenate", "stack"])
@pytest.mark.parametrize("arrays", [[], [GRID, GRID.T], [GRID, GRID[0]]])
def test_arrays_that_do_not_join(refuse, op, arrays):
    refuse(op, {"arrays": arrays}, "arrays")
