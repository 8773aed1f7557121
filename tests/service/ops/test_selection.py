"""top_k, medians and quantiles."""

import numpy as np
import pytest

from oracle import assert_close, assert_same, assert_same_bits, quietly, widen
from orders import REAL_DTYPES, awkward, stable_order
from samples import pick, random_axes, random_shape, sample

# A GPU sorts the first, gives each row of the second to a block, and shares out those of the third.
SHAPES = [(40, 33), (5, 3001), (2, 70_001)]
PICKING = ["lower", "higher", "nearest", "inverted_cdf", "closest_observation"]
METHODS = [
    *PICKING,
    "linear",
    "midpoint",
    "averaged_inverted_cdf",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
]


def check_top(client, x, k, axis=-1, mode="largest"):
    order = stable_order(x, axis, mode == "largest").take(range(k), axis)
    result = client.call("top_k", x=x, k=k, axis=axis, mode=mode)
    assert_same(result["indices"], order, (x.shape, k, mode))
    assert_same_bits(result["values"], np.take_along_axis(x, order, axis))


@quietly()
def check_quantile(client, op, x, **args):
    dtype = x.dtype
    if dtype.kind != "f" and args.get("method") not in PICKING:
        dtype = np.dtype(float)
    exact = widen(x.astype(dtype))
    axis = args.get("axis")
    expected = getattr(np, op)(
        exact, **{**args, "axis": tuple(axis) if type(axis) is list else axis}
    )
    assert_close(
        client.call(op, x=x, **args),
        expected,
        dtype,
        ulps=64 if dtype == "float64" else 2,
        note=(x.shape, args),
    )


@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_top_k(client, rng, dtype):
    for shape in SHAPES:
        x = awkward(rng, shape, dtype)
        check_top(client, x, 10, mode="largest")
        check_top(client, x, shape[1] // 5, mode="smallest")


@pytest.mark.parametrize("length", [513, 4096, 66_000])
def test_top_k_among_ties(client, rng, length):
    rows = [np.zeros(length), np.full(length, np.nan), np.arange(length), rng.random(length) < 0.01]
    for k in (1, 128, length // 4, length):
        check_top(client, np.float32(rows), k)


def test_top_k_along_any_axis(client, rng):
    for shape in [(0,), (0, 3), (600, 3), *(random_shape(rng) for _ in range(8))]:
        axis = int(rng.integers(len(shape)))
        k = int(rng.integers(min(shape[axis], 99) + 1))
        check_top(client, sample(rng, shape), k, axis, pick(rng, ["largest", "smallest"]))


@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_quantiles_find_the_values_on_both_sides(client, rng, dtype):
    for shape in SHAPES:
        x = awkward(rng, shape, dtype)
        q, ordered = np.array([0, 0.5, rng.random(), 1]), np.sort(x)
        places = q * ((ordered == ordered).sum(1, keepdims=True) - 1)
        for method, rounded in [("lower", np.floor), ("higher", np.ceil)]:
            expected = np.take_along_axis(ordered, rounded(places).astype(int), 1).T
            assert_same(client.call("nanquantile", x=x, q=q, axis=1, method=method), expected)


@pytest.mark.parametrize("length", [2, 514, 4096, 66_000])
def test_medians_between_crowds(client, rng, length):
    halves = np.arange(length) >= length // 2
    noise = rng.random(length)
    rows = [halves, halves * 1e30 + noise, noise * 1e-5 + 100, np.full(length, 7), noise - 0.5]
    for dtype in ("float32", "float64"):
        x = rng.permuted(np.array(rows, dtype), axis=1)
        assert_same(client.call("median", x=x, axis=1), np.median(widen(x), axis=1).astype(dtype))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_methods(client, rng, dtype, method):
    for length in (1, 5, 6, 600):
        x = sample(rng, (3, length), dtype)
        check_quantile(client, "quantile", x, q=[0, 0.3, 1], axis=1, method=method)
        check_quantile(client, "quantile", x, q=np.linspace(0, 1, 11), axis=1, method=method)


def test_axes(client, rng):
    for _ in range(12):
        x = sample(rng, random_shape(rng))
        args = {"axis": random_axes(rng, x.ndim), "keepdims": pick(rng, [False, True])}
        check_quantile(client, "median", x, **args)
        check_quantile(client, "quantile", x, q=rng.random(pick(rng, [(), 1, (2, 3)])), **args)
    check_quantile(client, "median", x)
    check_quantile(client, "median", np.array(3))
    check_quantile(client, "median", sample(rng, 1000, "float16"))


@pytest.mark.parametrize("length", [9, 1000, 66_000])
def test_nan_spreads_or_is_skipped(client, rng, length):
    x = sample(rng, (4, length))
    x[1, 3] = x[2] = x[3, 1:] = np.nan
    for op in ("median", "nanmedian"):
        check_quantile(client, op, x, axis=1)
    for op in ("quantile", "nanquantile"):
        check_quantile(client, op, x, q=[0.1, 1], axis=1)


def test_nothing_gives_nan(client):
    assert_same(client.call("median", x=np.empty((2, 0), "f4"), axis=1), np.float32([np.nan] * 2))
    assert_same(client.call("nanmedian", x=np.empty(0, int)), np.nan)
    assert_same(client.call("median", x=np.empty((0, 600)), axis=1), np.empty(0))
    assert_same(client.call("quantile", x=np.ones((2, 600)), q=[], axis=1), np.empty((0, 2)))


def test_extreme_neighbours_do_not_overflow(client):
    big, inf = float(np.finfo(float).max), np.inf
    x = [[big, big], [-big, big], [inf, inf], [1, inf], [-inf, 1], [-inf, inf]]
    assert_same(client.call("median", x=x, axis=1), [big, 0, inf, inf, -inf, np.nan])
    assert_same(client.call("quantile", x=x, q=0, axis=1), np.min(x, axis=1))
    assert_close(client.call("quantile", x=x[1], q=0.75), big / 2)
    assert_same(client.call("median", x=np.int8([127, 125])), 126.0)


@pytest.mark.parametrize("shape", [(3001, 100), (301, 1000)])
def test_rows_stream(tight, rng, shape):
    x = sample(rng, shape)
    tight.host(x=x)
    assert_close(tight.call("median", x="x", axis=1), np.median(x, axis=1), ulps=2)
    assert_same(tight.call("top_k", x="x", k=3)["indices"], stable_order(x, 1, True)[:, :3])


@pytest.mark.parametrize("shape", [(500_001,), (2, 200_000)])
def test_the_top_of_a_row_that_does_not_fit(tight, rng, shape):
    x = rng.integers(50_000, size=shape, dtype="int32")
    x[..., -1] = x.max()
    tight.host(x=x)
    result, order = tight.call("top_k", x="x", k=30), stable_order(x, -1, True)[..., :30]
    assert_same(result["indices"], order)
    assert_same(result["values"], np.take_along_axis(x, order, -1))


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("top_k", {"x": [1, 2], "k": 3}, "k"),
        ("top_k", {"x": [1, 2], "k": -1}, "k"),
        ("top_k", {"x": 1, "k": 1}, "x"),
        ("top_k", {"x": np.array([1j]), "k": 1}, "x"),
        ("median", {"x": np.array([1j])}, "x"),
        ("median", {"x": [1], "axis": [0, 0]}, "axis"),
        ("quantile", {"x": [1], "q": 1.5}, "q"),
        ("quantile", {"x": np.ones(600), "q": [0.5, -1e300]}, "q"),
        ("nanquantile", {"x": np.ones(600), "q": np.nan}, "q"),
        ("quantile", {"x": np.ones((1,) * 16), "q": [0.5], "keepdims": True}, "q"),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, args, param)
