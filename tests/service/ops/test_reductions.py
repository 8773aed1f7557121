"""Dense reductions, running sums and norms."""

import functools

import numpy as np
import pytest
import scipy.special

from harness import logical_devices
from oracle import (
    REDUCERS,
    assert_close,
    assert_like_numpy,
    assert_same,
    assert_same_bits,
    check_reduction,
)
from samples import DTYPES, pick, random_axes, random_shape, sample, sample_bits, sample_for

LAYOUTS = {
    "whole": ((3_000_017,), None),
    "long-rows": ((5, 500_009), 1),
    "medium-rows": ((2003, 1021), 1),
    "aligned-rows": ((2048, 1024), 1),
    "short-rows": ((500_009, 4), 1),
    "odd-short-rows": ((70_001, 29), 1),
    "columns": ((1021, 2003), 0),
    "aligned-columns": ((1024, 2048), 0),
    "few-columns": ((500_009, 4), 0),
    "odd-few-columns": ((700_001, 3), 0),
    "short-columns": ((3, 700_001), 0),
    "middle": ((37, 1009, 61), 1),
    "outer-and-inner": ((37, 1009, 61), [0, 2]),
}


@pytest.mark.parametrize("reducer", REDUCERS)
def test_every_dtype(client, rng, reducer):
    for dtype in DTYPES:
        check_reduction(client, reducer, sample_for(reducer, rng, (30, 7), dtype), axis=1)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_random_shapes_and_axes(client, rng, reducer):
    dtype = pick(rng, ["int32", "float32", "float64", "complex64"])
    for _ in range(12):
        x = sample_for(reducer, rng, random_shape(rng, 1, 4, (1, 2, 3, 5, 8, 33)), dtype)
        axes = random_axes(rng, x.ndim)
        args = {"axis": pick(rng, [None, axes[0]] + ([] if "arg" in reducer else [axes, axes]))}
        if reducer.endswith(("var", "std")):
            args["ddof"] = pick(rng, [0, 1])
        check_reduction(client, reducer, x, keepdims=pick(rng, [False, True]), **args)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(client, rng, layout):
    shape, axis = LAYOUTS[layout]
    x = sample(rng, shape)
    client.put("x", x)
    for reducer in ["sum", "var", "min" if isinstance(axis, list) else "argmax"]:
        check_reduction(client, reducer, x, resident="x", axis=axis)
    assert_same_bits(*(client.call("sum", x="x", axis=axis) for _ in range(2)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_with_narrow_items_and_ties(client, rng, layout):
    shape, axis = LAYOUTS[layout]
    x = sample_bits(rng, shape, "int8")
    for reducer in ["sum", "max" if isinstance(axis, list) else "argmin"]:
        check_reduction(client, reducer, x, axis=axis)


@pytest.mark.parametrize("axis", [0, 1])
def test_lengths_around_warps_and_blocks(client, rng, axis):
    for length in [base + step for base in (2, 32, 128, 256, 1024, 4096) for step in (-1, 0, 1)]:
        for other in (1, 5, 33):
            x = sample(rng, (length, other) if axis == 0 else (other, length), "int32")
            check_reduction(client, "sum", x, axis=axis)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_nothing_to_reduce(client, reducer):
    for dtype in ["int16", "float32"]:
        for axis in [None, 0, 1]:
            check_reduction(client, reducer, np.empty((3, 0), dtype), axis=axis)


@pytest.mark.parametrize("reducer", ["sum", "argmax", "var", "nanmin"])
def test_zero_dimensions(client, reducer):
    check_reduction(client, reducer, np.array(2.5, np.float32))


def test_no_axes(client):
    assert_same(client.call("sum", x=np.int8([[1, 2]]), axis=[]), [[1, 2]])


@pytest.mark.parametrize("reducer", REDUCERS)
def test_nan(client, rng, reducer):
    x = sample(rng, (30, 7))
    x[np.arange(7), np.arange(7)] = x[3, 5] = x[8] = np.nan
    check_reduction(client, reducer, x, axis=1)


@pytest.mark.parametrize(
    ("reducer", "x", "expected"),
    [
        ("argmax", [-np.inf], 0),
        ("argmin", [np.inf, np.inf], 0),
        ("argmax", [0, 1, np.nan], 2),
        ("argmin", [0, np.nan, -1, np.nan], 1),
        ("argmax", [-0.0, 0.0], 0),
        ("argmax", [-(2**63)] * 2, 0),
        ("argmax", [2**62, 2**62 + 1], 1),
        ("nanargmax", [np.nan, -np.inf], 1),
        ("nanmin", [np.nan, np.inf], np.inf),
        ("sum", [np.inf, 1.0], np.inf),
        ("sum", [np.inf, -np.inf], np.nan),
        ("mean", [np.inf, 1.0], np.inf),
        ("sum", [2**62, 1], 2**62 + 1),
        ("mean", [2**62] * 4, 2.0**62),
        ("max", [1 + 5j, 2 - 1j, 2 + 0j], 2 + 0j),
        ("argmin", [1 + 5j, 1 - 1j, 2 - 9j], 1),
        ("max", np.uint64([1, 2**64 - 1]), np.uint64(2**64 - 1)),
        ("mean", np.full(10, 60_000, np.float16), np.float16(60_000)),
    ],
)
def test_edge_values(client, reducer, x, expected):
    assert_same(client.call(reducer, x=x), expected)


def test_the_first_nan_of_a_long_array_wins(client, rng):
    x = sample(rng, 2_000_000)
    x[[777_777, 777_778, 1_999_999]] = np.nan
    assert client.call("argmax", x=x) == 777_777


def test_std_of_constant_columns(client):
    x = np.tile(np.float32([100, -100]), (1_000_000, 1))
    assert_same(client.call("std", x=x, axis=0), np.float32([0, 0]))


@pytest.mark.parametrize(("dtype", "mean"), [("float32", 1e4), ("float64", 1e9)])
def test_variance_far_from_zero(client, rng, dtype, mean):
    x = sample(rng, 200_000, dtype) + mean
    assert client.call("var", x=x) == pytest.approx(x.var(dtype=np.float64), rel=1e-5)


@pytest.mark.parametrize("shape", [[20_000_000], [4_000_000, 2]])
def test_error_does_not_grow_with_length(client, shape):
    client.call("full", shape=shape, value=0.1, dtype="float32", out="x")
    total = np.full(shape[1:], shape[0] * float(np.float32(0.1)))
    assert_close(client.call("sum", x="x", axis=0), total, "float32", ulps=8)


def check_running_total(client, op, x, axis):
    reference = functools.partial(getattr(np, op), axis=axis)
    ulps = 2 if x.dtype == np.float16 else 32
    assert_like_numpy(client.call(op, x=x, axis=axis), reference, x, ulps=ulps)


@pytest.mark.parametrize("op", ["cumsum", "nancumsum", "cumprod", "nancumprod"])
def test_running_total_of_every_dtype(client, rng, op):
    for dtype in DTYPES:
        check_running_total(client, op, sample_for(op, rng, (5, 40), dtype), 1)


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize("shape", [(4, 5, 6), (3, 0, 2), (1, 1, 1), (2, 1025, 3)])
def test_running_sum_on_each_axis(client, rng, shape, axis):
    check_running_total(client, "cumsum", sample(rng, shape), axis)


@pytest.mark.parametrize("layout", ["whole", "long-rows", "short-rows", "few-columns", "middle"])
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_running_sum_layouts(client, rng, layout, dtype):
    shape, axis = LAYOUTS[layout]
    check_running_total(client, "cumsum", sample(rng, shape, dtype), axis)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64", "complex128"])
def test_running_extremes(client, rng, dtype):
    for shape, axis in [((70_001,), 0), ((300, 40), 0), ((3, 0), 1)]:
        x = sample(rng, shape, dtype)
        if x.dtype.kind in "fc":
            x[-50::20] = np.nan
        assert_same(client.call("cummin", x=x, axis=axis), np.minimum.accumulate(x, axis))
        assert_same(client.call("cummax", x=x, axis=axis), np.maximum.accumulate(x, axis))
    assert_same(client.call("cummax", x=[[1.5], [0.5]], dtype="int8"), np.int8([1, 1]))


def test_a_running_product_overflows_only_where_it_must(client, rng):
    assert_same(client.call("cumprod", x=np.arange(70_000.0)), np.zeros(70_000))
    x = np.exp2(np.tile([-500.0, -500, 500, 500, 500, 500, -500, -500, 0], 5000))
    assert_same(client.call("cumprod", x=x), np.cumprod(x))
    x = sample_for("prod", rng, 70_001, "float32")
    check_running_total(client, "cumprod", x, 0)


@pytest.mark.parametrize("dtype", ["int32", "float32", "complex128"])
@pytest.mark.parametrize(
    ("order", "axis"),
    [(None, None)]
    + [(order, 1) for order in (None, 0, 1, 2, 3, 0.5, -1, np.inf, -np.inf)]
    + [(order, (2, 0)) for order in (None, "fro", 1, -1, np.inf, -np.inf)],
)
def test_norm(client, rng, dtype, order, axis):
    x = sample(rng, (4, 9, 6), dtype)
    for keepdims in (False, True):
        args = {"ord": order, "axis": axis, "keepdims": keepdims}
        assert_like_numpy(
            client.call("norm", x=x, **args), functools.partial(np.linalg.norm, **args), x
        )


def test_norm_of_a_matrix_without_axes(client):
    assert_close(client.call("norm", x=[[1, -2], [3, 4]], ord=1), 6.0)


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("sum", {"axis": 3}, "axis"),
        ("sum", {"axis": -4}, "axis"),
        ("sum", {"axis": [0, -3]}, "axis"),
        ("sum", {"ddof": 1}, "ddof"),
        ("cumsum", {"axis": 3}, "axis"),
        ("norm", {"ord": "fro", "axis": 0}, "ord"),
        ("norm", {"ord": 3, "axis": [0, 1]}, "ord"),
        ("norm", {"ord": 1}, None),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, {"x": np.ones((2, 2, 2)), **args}, param)


@pytest.mark.huge
def test_more_than_four_billion_elements(start_server):
    client = start_server(devices=logical_devices(1), device_memory="24GiB").client
    client.call("full", shape=[50_000, 100_000], value=1, dtype="float32", out="x")
    assert_same(client.call("sum", x="x", axis=1), np.full(50_000, 100_000, np.float32))
    client.delete("x")

    position = 2**32 + 12_345
    client.call("full", shape=[position], value=0, dtype="int8", out="zeros")
    client.call("concatenate", arrays=["zeros", np.int8([1, 0, 1])], out="x")
    assert client.call("argmax", x="x") == position
    lists = {"x": "x", "offsets": [0, 5, position + 3]}
    assert_same(client.call("segment_reduce", **lists, reducer="argmax"), [0, position - 5])


@pytest.mark.parametrize(
    "op", ["sum", "prod", "cumsum", "nansum", "nanprod", "nancumsum", "cumprod"]
)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "complex128"])
def test_the_dtype_of_sums_and_products(client, op, dtype):
    x = np.array([[100.5, 3, 0], [90, np.nan if op.startswith("nan") else 2, 0]])
    assert_same(client.call(op, x=x, axis=0, dtype=dtype), getattr(np, op)(x, 0, dtype))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64", "complex128"])
def test_logsumexp(client, rng, dtype):
    x = sample(rng, (5, 300), dtype)
    x += np.array([[0], [100], [-100], [7], [1]], dtype) * (1 if dtype == "int8" else 10)
    wide = x.astype(np.promote_types(dtype, np.float64))
    for args in [{}, {"axis": 1}, {"axis": 0, "keepdims": True}]:
        expected = scipy.special.logsumexp(wide, **args)
        result_dtype = np.float64 if dtype == "int8" else dtype
        assert_close(client.call("logsumexp", x=x, **args), expected, result_dtype, scale=1)


def test_logsumexp_of_values_that_are_not_finite(client):
    x = np.array([[-np.inf, -np.inf], [-np.inf, 2], [np.inf, 1e300], [np.inf, np.nan]])
    assert_same(client.call("logsumexp", x=x, axis=1), [-np.inf, 2, np.inf, np.nan])
    assert_same(client.call("logsumexp", x=np.empty(0)), -np.inf)


def test_running_products_and_extremes_stream(tight, rng):
    x = np.stack([np.arange(150_001.0), rng.choice([-1.0, 1], 150_001), sample(rng, 150_001)], 1)
    tight.host(x=x, factors=x[:, :2])
    assert_same(tight.call("cumprod", x="factors", axis=0), np.cumprod(x[:, :2], 0))
    assert_same(tight.call("cummin", x="x", axis=0), np.minimum.accumulate(x))
    assert_same(tight.call("cummax", x="x"), np.maximum.accumulate(x.ravel()))
