"""Reductions, scans, histograms and ragged lists over arrays larger than the device or the cap."""

import functools

import numpy as np
import pytest

import arrayd
from oracle import (
    REDUCERS,
    assert_close,
    assert_reduced,
    assert_same,
    reduce,
    reduce_lists,
    widen,
)
from samples import offsets_of, sample, sample_for
from tight import CAP, LARGE, Tight, large

AXES = [None, 0, -1, [0, 2]]
each_reducer = pytest.mark.parametrize("reducer", REDUCERS)


@pytest.fixture
def capped(client):
    return Tight(client)


def large_for(reducer, rng, trailing, dtype):
    return large(rng, trailing, dtype, 3 * CAP, functools.partial(sample_for, reducer))


def check(tight, reducer, x, axis, keepdims=False):
    """NumPy gets one contiguous axis: its arg reducers need one, and it sums best along it."""
    axes = sorted(np.atleast_1d(range(x.ndim) if axis is None else axis) % x.ndim)
    moved = np.ascontiguousarray(np.moveaxis(x, axes, range(-len(axes), 0)))
    moved = moved.reshape(*moved.shape[: -len(axes)], -1)
    expected = reduce(reducer, moved, axis=-1)
    expected = np.expand_dims(expected, axes) if keepdims else expected
    actual = tight.call(reducer, x="x", axis=axis, keepdims=keepdims)
    assert_reduced(actual, expected, reducer, x, moved.shape[-1], axis)


@each_reducer
def test_every_axis(capped, rng, reducer):
    x = large_for(reducer, rng, (5, 31), "float64")
    capped.host(x=x)
    for axis in [*AXES, 1]:
        check(capped, reducer, x, axis, keepdims=axis == 1)


@each_reducer
def test_every_kind_of_dtype(capped, rng, reducer):
    """The dtypes take the axes in turn."""
    dtypes = ["bool", "int16", "uint64", "float16", "float32", "complex64"]
    for turn, dtype in enumerate(dtypes, REDUCERS.index(reducer)):
        x = large_for(reducer, rng, (5, 31), dtype)
        if dtype == "float16" and reducer.endswith("prod"):
            x = np.sign(x)  # its rounding has a bias, which so many factors would take out of range
        capped.host(x=x)
        check(capped, reducer, x, AXES[turn % len(AXES)])


@each_reducer
def test_special_values_in_different_pieces(capped, rng, reducer):
    n = 5 * CAP // 16 + 1  # so that one row of float32 does not fit
    rows = sample_for(reducer.removeprefix("nan"), rng, (9, n), "float32")
    rows[0, [-900, -2]] = np.nan
    rows[1, : n * 3 // 4] = np.nan
    rows[2, n // 8 :] = np.nan
    rows[3] = np.nan
    rows[4, 5], rows[4, -5] = np.inf, -np.inf
    rows[5, [n // 2, -1]] = np.inf
    rows[6, [n // 3, -7]], rows[6, [n // 2, -3]] = 9, -9  # ties
    rows[7], rows[8] = 0, 1
    rows[7, -1], rows[8, -1] = 1, 0
    for x, axis in [(rows, 1), (rows.T.copy(), 0)]:
        capped.host(x=x)
        check(capped, reducer, x, axis)


@pytest.mark.parametrize("reducer", ["sum", "argmax", "nanvar"])
def test_rows_and_results_that_do_not_fit_either(tight, rng, reducer):
    wide = sample_for(reducer, rng, (3, LARGE // 8 + 1), "float32")
    for x in (wide, wide.T.copy()):
        tight.host(x=x)
        for axis in (None, 0, 1):
            check(tight, reducer, x, axis)


def test_pieces_are_joined_in_double_precision(tight, rng):
    x = large(rng) + np.float32(1e4)
    x[len(x) // 2 :] += 3
    tight.host(x=x, halves=np.full(LARGE // 2, 0.01, np.float16))
    assert_close(tight.call("sum", x="x"), widen(x).sum(), "float32", ulps=1)
    assert_close(tight.call("var", x="x", ddof=1000), widen(x).var(ddof=1000), "float32", ulps=4)
    assert_close(tight.call("sum", x="halves"), float(np.float16(0.01)) * LARGE / 2, "float16", 1)


def test_integers_stay_exact(tight, rng):
    x = rng.integers(-(2**62), 2**62, LARGE // 8)
    tight.host(x=x)
    assert_same(tight.call("sum", x="x"), x.sum())
    assert_same(tight.call("max", x="x"), x.max())
    assert_same(tight.call("cumsum", x="x"), x.cumsum())


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_norm(tight, rng, dtype):
    x = large(rng, (50,), dtype)
    tight.host(x=x)
    vectors = [(order, axis) for order in (None, 0, 1, 3, np.inf, -np.inf) for axis in (0, 1)]
    for order, axis in [*vectors, *((order, None) for order in (None, "fro", 1, -1, np.inf))]:
        expected = np.linalg.norm(widen(x), order, axis)
        actual = tight.call("norm", x="x", ord=order, axis=axis)
        assert_close(actual, expected, x.real.dtype, ulps=256, note=(order, axis))


def test_norm_of_pieces_whose_squares_overflow_and_underflow(tight):
    x = np.full(LARGE // 8, 1e-200)
    tight.host(tiny=x)
    x[-4:] = 1e200
    tight.host(huge=x)
    assert_close(tight.call("norm", x="huge"), 2e200)
    assert_close(tight.call("norm", x="tiny"), 1e-200 * np.sqrt(len(x)), ulps=2048)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [("cumsum", "int16"), ("cumsum", "float32"), ("nancumsum", "float32"), ("cumsum", "complex64")],
)
def test_running_sums(tight, rng, op, dtype):
    tall = large(rng, (3,), dtype)
    if tall.dtype.kind == "f":
        tall[-1000, 1] = np.nan
    if op == "nancumsum":
        tall[1000 : len(tall) // 2] = np.nan
    for x, axes in [(tall, (None, 0, 1)), (tall.T.copy(), (0, 1))]:
        tight.host(x=x)
        for axis in axes:
            expected = getattr(np, op)(widen(x), axis)
            result_dtype = "int64" if dtype == "int16" else dtype
            assert_close(tight.call(op, x="x", axis=axis), expected, result_dtype, 2, note=axis)


@pytest.mark.parametrize(
    "args",
    [{}, {"bins": 1000}, {"bins": 64, "range": [-1, 2]}, {"bins": [-9, -1, 0, 0.1, 5, 7]}],
    ids=["default", "own range", "given range", "edges"],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_histogram(tight, rng, args, weighted):
    x = large(rng, (7,), "float64")
    x[3, 3], x[-3, 3] = -6.5, 7  # the ends of its range are in different pieces
    weights = rng.integers(1, 1 << 12, x.shape) * 2.0 ** np.linspace(0, 8, len(x)).round()[:, None]
    tight.host(x=x, weights=weights)
    result = tight.call("histogram", x="x", weights="weights" if weighted else None, **args)
    counts, edges = np.histogram(x, weights=weights if weighted else None, **args)
    assert_close(result["edges"], edges)
    assert_close(result["counts"], counts, scale=0)


def test_a_late_nan_leaves_a_histogram_without_a_range(tight, rng):
    x = large(rng)
    x[-2] = np.nan
    tight.host(x=x)
    assert tight.call("histogram", x="x", range=[-9, 9])["counts"].sum() == len(x) - 1
    with pytest.raises(arrayd.Error) as caught:
        tight.call("histogram", x="x")
    assert caught.value.code == "invalid_argument"


@pytest.mark.parametrize("reducer", [*REDUCERS, "count"])
def test_short_huge_and_empty_lists(capped, rng, reducer):
    huge = 2 * CAP // 8
    lengths = [0, 0, *rng.poisson(3, 40), huge, 0, 1, *rng.integers(0, 3000, 30), huge + 7, 2, 0]
    offsets = offsets_of(lengths, start=11)
    x = sample_for(reducer, rng, offsets[-1] + 5, "float64")
    capped.host(x=x)
    actual = capped.call("segment_reduce", x="x", offsets=offsets, reducer=reducer)
    assert_reduced(actual, reduce_lists(reducer, x, offsets), reducer, x, huge)


@pytest.mark.parametrize("trailing", [(), (3,)])
def test_more_lists_than_fit(tight, rng, trailing):
    lengths = rng.poisson(2, LARGE // 8)
    lengths[1000:100_000] = 0
    offsets = offsets_of(lengths)
    x = sample(rng, (offsets[-1], *trailing), "int32")
    tight.host(x=x, offsets=offsets)
    sums = np.diff(np.cumulative_sum(x, axis=0, include_initial=True)[offsets], axis=0)
    args = {"x": "x", "offsets": "offsets", "reducer": "sum"}
    assert_same(tight.call("segment_reduce", **args), sums)
    assert_same(tight.call("segment_reduce", **args, initial=100), sums + 100)


def test_a_huge_list_takes_its_initial_value_once(tight):
    tight.host(x=np.ones(LARGE // 4, np.int32))
    sums = tight.call("segment_reduce", x="x", offsets=[0, 0, LARGE // 4], reducer="sum", initial=5)
    assert_same(sums, [5, LARGE // 4 + 5])


@pytest.mark.parametrize("wrong", [0, -1, 1 << 40], ids=["decreases", "negative", "past the end"])
def test_a_late_bad_offset_is_reported_where_it_is(tight, wrong):
    offsets = 2 * np.arange(LARGE // 8)
    tight.host(x=np.ones(offsets[-1], np.float32))
    for position in (len(offsets) // 2, len(offsets) - 777, len(offsets) - 1):
        tight.host(offsets=np.where(np.arange(len(offsets)) == position, wrong, offsets))
        with pytest.raises(arrayd.Error) as caught:
            tight.call("segment_reduce", x="x", offsets="offsets", reducer="max", out="y")
        assert (caught.value.code, caught.value.param) == ("invalid_argument", "offsets")
        assert caught.value.details["position"] == position
        assert "y" not in tight.client
