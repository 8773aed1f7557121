"""Cosine and sine transforms, frequencies, differences, interpolation and special functions."""

import itertools

import numpy as np
import pytest
import scipy.fft
import scipy.special

from oracle import assert_close, assert_like_numpy, assert_same, quietly, widen
from samples import sample

NORMS = ["backward", "ortho", "forward"]
GRID = np.arange(12).reshape(3, 4)


def check_transform(client, op, x, **args):
    dtype = getattr(scipy.fft, op)(x, **args).dtype
    expected = getattr(scipy.fft, op)(widen(x), **args)
    assert_close(client.call(op, x=x, **args), expected, dtype, note=(op, x.shape, args))


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
@pytest.mark.parametrize("op", ["dct", "idct", "dst", "idst"])
def test_transforms_of_one_axis(client, rng, op, kind):
    x = sample(rng, (5, 12), "float64")
    for norm, args in itertools.product(NORMS, [{}, {"axis": 0}, {"n": 2}, {"n": 17}]):
        check_transform(client, op, x, type=kind, norm=norm, **args)
    if kind > 1 or op.endswith("dst"):
        check_transform(client, op, x, type=kind, norm="ortho", n=1)


@pytest.mark.parametrize("op", ["dctn", "idctn", "dstn", "idstn"])
def test_transforms_of_several_axes(client, rng, op):
    x = sample(rng, (3, 4, 6), "float64")
    for args in [{}, {"type": 1, "axes": [2, 0]}, {"type": 4, "s": [5, 3], "norm": "ortho"}]:
        check_transform(client, op, x, **args)


@pytest.mark.parametrize("dtype", ["int16", "float16", "float32", "complex64", "complex128"])
def test_transforms_keep_the_precision(client, rng, dtype):
    for kind in (2, 3):
        check_transform(client, "dct", sample(rng, (3, 10), dtype), type=kind)


@pytest.mark.parametrize("kind", [2, 3])
def test_transforms_large_enough_to_fuse(client, rng, kind):
    check_transform(client, "dct", sample(rng, (40, 1024)), type=kind)


def test_transforms_of_no_rows(client):
    assert_same(client.call("dct", x=np.empty((0, 4))), np.empty((0, 4)))


@pytest.mark.parametrize("op", ["fftfreq", "rfftfreq"])
def test_frequencies(client, op):
    for n, d in itertools.product([1, 2, 7, 8], [None, 0.3, -2]):
        assert_same(client.call(op, n=n, d=d), getattr(np.fft, op)(n, d or 1))
    client.put("d", np.float64(0.1))
    actual = client.call(op, n=9, d="d", dtype="float32")
    assert_same(actual, getattr(np.fft, op)(9, 0.1).astype(np.float32))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32", "complex128"])
def test_diff(client, rng, dtype):
    x = sample(rng, (4, 70), dtype)
    ends = {"prepend": x[0, 0], "append": x[:, :3]}
    for args in [{}, {"n": 0}, {"n": 9}, {"n": 64}, {"n": 5, "axis": 0}, ends, {**ends, "n": 0}]:
        assert_same(client.call("diff", x=x, **args), np.diff(x, **args), args)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64", "complex64"])
def test_interp(client, rng, dtype):
    xp = np.sort(sample(rng, 20, "int8"))
    x = np.concatenate([7 * sample(rng, 100), xp, [np.inf, -np.inf]]).reshape(2, -1)
    fp = sample(rng, 20, dtype)
    for args in [{}, {"left": -50, "right": np.nan}]:
        for count in (20, 1):
            actual = client.call("interp", x=x, xp=xp[:count], fp=fp[:count], **args)
            assert_close(actual, np.interp(x, xp[:count], fp[:count], **args))


@quietly()
def test_interp_with_values_that_are_not_finite(client):
    xp, fp = np.arange(8), [0, np.inf, np.inf, 1, np.nan, 2, -np.inf, np.inf]
    x = np.append(np.arange(-1, 9, 0.5), np.nan)
    assert_same(client.call("interp", x=x, xp=xp, fp=fp), np.interp(x, xp, fp))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("op", ["erf", "erfc", "gammaln"])
def test_special_functions(client, rng, op, dtype):
    x = np.concatenate([3 * sample(rng, 200), [0, 1, 2, -3, 1e-4, 100, np.inf, np.nan]]).astype(
        dtype
    )
    expected = getattr(scipy.special, op)(widen(x))
    # erfc is ill-conditioned in its tail, and gammaln near its zeros.
    ulps, scale = {"erf": (8, 0), "erfc": (64, 0), "gammaln": (16, 1)}[op]
    assert_close(client.call(op, x=x), expected, dtype, ulps, scale)
    assert_like_numpy(client.call(op, x=GRID), getattr(scipy.special, op), GRID)


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("dct", {"x": GRID, "type": 5}, "type"),
        ("dct", {"x": GRID, "type": 1, "n": 1}, "x"),
        ("dct", {"x": np.empty((2, 0))}, "x"),
        ("dst", {"x": 1}, "axis"),
        ("dctn", {"x": GRID, "axes": [0, 0]}, "axes"),
        ("fftfreq", {"n": 0}, "n"),
        ("fftfreq", {"n": 4, "d": 0}, "d"),
        ("fftfreq", {"n": 4, "d": {"dtype": "float32", "data": 0}}, "d"),
        ("fftfreq", {"n": 4, "dtype": "int32"}, "dtype"),
        ("diff", {"x": 1}, "x"),
        ("diff", {"x": GRID, "n": 65}, "n"),
        ("diff", {"x": GRID, "prepend": [1, 2, 3]}, "prepend"),
        ("diff", {"x": GRID, "append": GRID.T}, "append"),
        ("interp", {"x": 1, "xp": [], "fp": []}, "xp"),
        ("interp", {"x": 1, "xp": [0, 2, 1], "fp": [0, 0, 0]}, "xp"),
        ("interp", {"x": 1, "xp": [0, np.nan], "fp": [0, 0]}, "xp"),
        ("interp", {"x": 1, "xp": [0, 1], "fp": [0]}, "fp"),
        ("interp", {"x": 1, "xp": [0], "fp": [0], "left": [1, 2]}, "left"),
        ("erf", {"x": np.array(1j)}, "x"),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, args, param)


@pytest.mark.parametrize("op", ["dct", "dst", "fftfreq"])
def test_lengths_that_no_memory_holds(refuse, op):
    others = {} if op == "fftfreq" else {"x": GRID, "type": 1}
    assert "too large" in refuse(op, {"n": 2**63 - 1, **others}).message
