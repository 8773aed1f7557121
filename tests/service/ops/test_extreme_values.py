"""Values near the ends of their dtypes: none overflows needlessly, or changes without a word."""

import numpy as np
import pytest

from oracle import assert_close, assert_same, quietly
from replies import warned
from samples import sample

ONE_LIST = {"x": np.int64([1]), "offsets": [0, 1]}
SCALES = [2.0**-1000, 2.0**-600, 2.0**-300, 2.0**300, 2.0**600, 2.0**1000]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("order", [None, 2, 3, 0.5, -2, 1, np.inf])
def test_a_norm_scales_with_its_vector(client, rng, dtype, order):
    x = sample(rng, 700, dtype)
    norms = client.call("norm", x=np.outer(SCALES, x), ord=order, axis=1)
    assert_close(norms / SCALES, np.full(len(SCALES), np.linalg.norm(x, order)), ulps=32)


@pytest.mark.parametrize(
    ("x", "order", "expected"),
    [
        (np.full(4, 1e200), None, 2e200),
        (np.full((2, 2), 1e-200), "fro", 2e-200),
        (np.float64([3, 4]) * 2.0**-1074, None, 5 * 2.0**-1074),
        (np.float64([1e-300, 1, 3e300, 4e300]), None, 5e300),
        (np.float32([1e30, 1e30]), 20, np.float32(1e30 * 2**0.05)),
        (np.float64([1e308] * 4), None, np.inf),
        (np.float64([1, np.inf]), 3, np.inf),
        (np.float64([1e300, np.nan]), None, np.nan),
        (np.float64([0, 0]), 3, 0.0),
        (np.float64([0, 1]), -1, 0.0),
        (np.float64([]), 3, 0.0),
    ],
)
def test_norms_at_the_ends(client, x, order, expected):
    assert_close(client.call("norm", x=x, ord=order), expected, ulps=2)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("reducer", ["std", "nanstd"])
def test_a_deviation_scales_with_its_data(client, rng, dtype, reducer):
    x = sample(rng, 3000, dtype)
    rows, expected = np.outer(SCALES, x), np.full(len(SCALES), x.std())
    offsets = x.size * np.arange(len(SCALES) + 1)
    for actual in [
        client.call(reducer, x=rows, axis=1),
        client.call(reducer, x=rows.T.copy(), axis=0),
        client.call("segment_reduce", x=rows.ravel(), offsets=offsets, reducer=reducer),
    ]:
        assert_close(actual / SCALES, expected, ulps=64)
    for mixed in (rows, rows[::-1]):
        assert_close(client.call(reducer, x=mixed), (rows / SCALES[-1]).std() * SCALES[-1], ulps=64)


def test_a_variance_whose_sum_of_squares_overflows(client):
    assert_close(client.call("var", x=np.tile([1e153, -1e153], 1000)), 1e306)


@pytest.mark.parametrize(("dtype", "size"), [("complex64", 1e30), ("complex128", 1e300)])
def test_magnitudes_of_complex_values(client, dtype, size):
    x = np.array([(3 + 4j) * size, (3 + 4j) / size], dtype)
    assert_close(client.call("abs", x=x), np.abs(x), scale=0)
    assert_close(client.call("sign", x=x), np.array([0.6 + 0.8j] * 2, dtype))


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])
def test_points_whose_squared_distance_overflows(client, nu):
    kernel = {"name": "matern", "nu": nu}
    assert_same(client.call("kernel_matrix", x=[[0], [1e200]], kernel=kernel), np.eye(2))


@pytest.mark.parametrize("reducer", ["var", "std", "nanvar", "nanstd"])
@pytest.mark.parametrize("ddof", [1.5, 2, 3])
@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_no_degrees_of_freedom(client, reducer, ddof, dtype):
    x = np.array([[1, 2], [3, 3], [4, 9 if dtype == "int32" else np.nan]], dtype)
    with quietly():
        expected = getattr(np, reducer)(x, axis=1, ddof=ddof)
    assert_close(client.call(reducer, x=x, axis=1, ddof=ddof), expected)
    lists = {"x": x.ravel(), "offsets": [0, 2, 4, 6]}
    assert_close(client.call("segment_reduce", **lists, reducer=reducer, ddof=ddof), expected)


@pytest.mark.parametrize("dtype", ["int16", "float16", "float32", "float64"])
@pytest.mark.parametrize(
    "args",
    [
        {"bins": 2, "range": (0, 0.1)},
        {"bins": 240, "range": (0, 24)},
        {"bins": 240, "range": np.float32([0.1, 23.9])},
        {"bins": 48},
    ],
)
def test_histogram_of_values_on_its_edges(client, dtype, args):
    x = (np.arange(1, 481) / 20).astype(dtype)
    result, (counts, edges) = client.call("histogram", x=x, **args), np.histogram(x, **args)
    assert_same(result["counts"], counts)
    assert_same(result["edges"], edges.astype(np.float64))


@pytest.mark.parametrize(
    ("x", "bins"), [(np.float16([1, 1.5, 2]), 5000), (np.float32([-3e38, 0, 3e38]), 4)]
)
def test_histogram_with_edges_that_its_dtype_cannot_hold(client, x, bins):
    counts = client.call("histogram", x=x, bins=bins)["counts"]
    assert_same(counts, np.histogram(x.astype(np.float64), bins)[0])


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_histogram_of_integers_beyond_double_precision(client, dtype):
    x = 2**60 + np.arange(10, dtype=dtype)
    assert_same(client.call("histogram", x=x, bins=x[::3])["counts"], [3, 3, 4])


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("remainder", {"a": np.uint64([2**63 + 1]), "b": 2**64}),
        ("add", {"a": np.int8([1]), "b": -(2**63) - 1}),
        ("add", {"a": [1, 2], "b": 10**30}),
        ("add", {"a": np.int64([1, 2]), "b": [-1, 2**63]}),
        ("where", {"condition": [True], "x": np.int64([1]), "y": 2**64}),
        ("concatenate", {"arrays": [[1], [2**64]]}),
        ("take", {"x": [1], "indices": 2**64}),
        ("arange", {"start": 2**64, "stop": 2**64 + 2}),
    ],
)
def test_an_integer_literal_does_not_turn_integers_into_floats(refuse, op, args):
    assert "64" in refuse(op, args).message


def test_integer_literals_beyond_int64(client, refuse):
    top = np.uint64([2**64 - 1])
    assert_same(client.call("add", a=[2**63 + 1], b=1), np.uint64([2**63 + 2]))
    assert_same(client.call("less", a=top, b=2**64), [True])
    assert_same(client.call("equal", a=np.int64([-(2**63)]), b=-(2**63) - 1), [False])
    assert_same(client.call("arange", start=2**63, stop=2**63 + 2), np.uint64([2**63, 2**63 + 1]))
    for op, args, expected in [
        ("divide", {"a": np.uint64([2**63]), "b": 2**64}, [0.5]),
        ("multiply", {"a": np.float32([2]), "b": 2**64}, np.float32([2**65])),
        ("multiply", {"a": [0.5], "b": 2**64}, [2.0**63]),
    ]:
        result, codes = warned(client, op, **args)
        assert_same(result, expected)
        assert codes == []
    refuse("copy", {"x": {"dtype": "int64", "data": [-(2**63) - 1]}}, "x")
    refuse("eye", {"n": 2, "k": -(2**63) - 1}, "k")


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("linspace", {"start": 0, "stop": 1e30, "num": 5, "dtype": "int32"}),
        ("linspace", {"start": -0.5, "stop": 1, "dtype": "uint8"}),
        ("linspace", {"start": 0, "stop": np.nan, "dtype": "int64"}),
        ("arange", {"stop": 257, "dtype": "uint8"}),
        ("arange", {"start": 1, "stop": -2, "step": -1, "dtype": "uint64"}),
        ("arange", {"stop": 1e10, "step": 1e9, "dtype": "int32"}),
        ("arange", {"start": -1, "stop": 2**64 - 1, "step": 2**62}),
        ("full", {"shape": [2], "value": [300], "dtype": "int8"}),
        ("full", {"shape": [2], "value": np.int64([-1]), "dtype": "uint64"}),
        ("full", {"shape": [2], "value": np.float64([2.0**63]), "dtype": "int64"}),
        ("pad", {"x": np.int8([1]), "pad_width": 1, "constant_values": np.float32([0.5])}),
        ("segment_take", {**ONE_LIST, "index": [-1], "fill": np.array([1j])}),
        ("segment_reduce", {**ONE_LIST, "reducer": "max", "initial": [np.nan]}),
    ],
)
def test_values_that_an_integer_dtype_cannot_hold_are_refused(refuse, op, args):
    assert "int" in refuse(op, args).message


def diagonal_of(dtype, values, **options):
    return "set_diagonal", {"x": np.ones((2, 2), dtype), "values": values, **options}


@pytest.mark.parametrize(
    ("op", "args"),
    [
        diagonal_of("int64", 0.5, add=True),
        diagonal_of("int64", [1, 0.5]),
        diagonal_of("int8", np.int64(127), add=True),
        diagonal_of("uint64", np.int64([1, -1])),
        diagonal_of("uint64", np.int64(2**60), add=True),
        diagonal_of("bool", [0, 2]),
        diagonal_of("float32", np.complex64([1, 1j])),
        diagonal_of("float32", np.float64([1, 1e300])),
        diagonal_of("float16", np.int32(100_000)),
        ("add", {"a": np.float32([1]), "b": 1e300}),
        ("copy", {"x": {"dtype": "float16", "data": [1e10]}}),
        ("copy", {"x": [1, 2**64]}),
        ("full", {"shape": [1], "value": 1e10, "dtype": "float16"}),
        ("full", {"shape": [1], "value": np.complex64(1j), "dtype": "float32"}),
        ("linspace", {"start": 0, "stop": 1e300, "dtype": "float32"}),
        ("arange", {"stop": 2, "step": 0.5, "dtype": "int32"}),
        ("random", {"distribution": "uniform", "shape": [1], "high": 1e9, "dtype": "float16"}),
        ("astype", {"x": np.array([1j]), "dtype": "float64"}),
        ("astype", {"x": [np.nan], "dtype": "int32"}),
        ("astype", {"x": np.float32([256]), "dtype": "uint8"}),
    ],
)
def test_a_cast_that_changes_values_warns(client, op, args):
    assert warned(client, op, **args)[1] == ["lossy_cast"]


@pytest.mark.parametrize(
    ("op", "args"),
    [
        diagonal_of("int64", 2.0, add=True),
        diagonal_of("uint8", np.int64([0, 255])),
        diagonal_of("float32", np.array([0.1, np.inf])),
        diagonal_of("float32", np.complex64([1, np.nan])),
        ("add", {"a": np.float32([1]), "b": np.inf}),
        ("full", {"shape": [1], "value": [127], "dtype": "int8"}),
        ("arange", {"stop": 256, "dtype": "uint8"}),
        ("linspace", {"start": 0, "stop": 256, "num": 4, "endpoint": False, "dtype": "uint8"}),
        ("astype", {"x": [-128.9, 127.9], "dtype": "int8"}),
    ],
)
def test_a_cast_that_keeps_values_does_not(client, op, args):
    assert warned(client, op, **args)[1] == []


def test_the_diagonal_of_a_host_array_warns_too(client):
    client.put("x", np.ones((300, 300), np.int64), device="host")
    args = {"x": "x", "values": 0.5, "add": True, "max_device_memory": 100_000}
    assert warned(client, "set_diagonal", **args)[1] == ["lossy_cast"]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int64", "uint64"])
@pytest.mark.parametrize(("low", "high"), [(0, 4550), (-4550, 7), (-(2**70), 2**70), (1, 2**63)])
def test_clip_to_bounds_beyond_the_dtype(client, dtype, low, high):
    x = np.array([np.iinfo(dtype).min, 5, np.iinfo(dtype).max], dtype)
    expected = np.array([min(max(int(value), low), high) for value in x], dtype)
    assert_same(client.call("clip", x=x, min=low, max=high), expected)


def test_clip_to_values_that_the_dtype_lacks(refuse):
    refuse("clip", {"x": np.uint8([1]), "min": 300}, "min")
    refuse("clip", {"x": np.uint8([1]), "max": -1}, "max")
