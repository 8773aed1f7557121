"""The FFT family against NumPy, and convolution against SciPy."""

import functools

import numpy as np
import pytest
import scipy.signal

from oracle import assert_close, assert_like_numpy, assert_same, widen
from samples import BLAS_DTYPES, pick, random_axes, random_shape, sample

ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
TWO_AXES = ["fft2", "ifft2", "rfft2", "irfft2"]
ANY_AXES = ["fftn", "ifftn", "rfftn", "irfftn"]
NORMS = ["backward", "ortho", "forward"]


def dtypes_for(op):
    return ["float32", "float64"] if op.startswith(("rfft", "ihfft")) else BLAS_DTYPES


def check(client, op, x, **args):
    reference = functools.partial(getattr(np.fft, op), **args)
    note = f"{op} {x.dtype}{x.shape} {args}"
    # A result of few elements can be small by chance, while its error is not.
    scale = np.abs(reference(widen(x))).max(initial=1)
    assert_like_numpy(client.call(op, x=x, **args), reference, x, ulps=32, scale=scale, note=note)


@pytest.mark.parametrize("op", ONE_AXIS + TWO_AXES + ANY_AXES)
def test_defaults(client, rng, op):
    for dtype in [*dtypes_for(op), "int16", "bool"]:
        check(client, op, sample(rng, (3, 4, 6), dtype))


@pytest.mark.parametrize("op", ONE_AXIS)
def test_random_axis_length_and_norm(client, rng, op):
    for _ in range(20):
        x = sample(rng, random_shape(rng, lengths=(2, 3, 5, 8, 12)), pick(rng, dtypes_for(op)))
        n = pick(rng, [None, 1, 2, 7, 16])
        check(client, op, x, n=n, axis=random_axes(rng, x.ndim)[0], norm=pick(rng, NORMS))


@pytest.mark.parametrize("op", TWO_AXES + ANY_AXES)
def test_random_axes_lengths_and_norm(client, rng, op):
    for _ in range(15):
        x = sample(rng, random_shape(rng, 2, 5, (2, 3, 4, 7)), pick(rng, dtypes_for(op)))
        axes = rng.permutation(x.ndim)[:2].tolist() if op in TWO_AXES else random_axes(rng, x.ndim)
        s = pick(rng, [None, rng.integers(1, 9, len(axes)).tolist()])
        check(client, op, x, s=s, axes=axes, norm=pick(rng, NORMS))


@pytest.mark.parametrize("op", ANY_AXES)
def test_more_axes_than_one_library_plan_takes(client, rng, op):
    check(client, op, sample(rng, (2, 3, 4, 3, 2, 4), "float32"))


@pytest.mark.parametrize("length", [1, 2, 127, 1000, 4096, 10_007, 1 << 18])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_lengths(client, rng, length, dtype):
    x = sample(rng, (2, length), dtype)
    check(client, "fft", x)
    check(client, "rfft", x)
    check(client, "irfft", np.fft.rfft(x), n=length)


@pytest.mark.slow
@pytest.mark.parametrize(("op", "length"), [("ifft", 2048), ("fft", 4096)])
def test_many_long_columns(client, rng, op, length):
    x = sample(rng, (length, 4099), "complex64")
    expected = getattr(np.fft, op)(widen(x), axis=0)
    assert_close(client.call(op, x=x, axis=0), expected, "complex64")


def test_half_precision_becomes_single(client, rng):
    check(client, "fft", sample(rng, 16, "float16"))


def test_irfft_ignores_imaginary_parts_that_a_real_signal_cannot_have(client):
    spectrum = np.fft.rfft(np.ones(8192, np.float32))
    spectrum[0] += 100j
    assert_close(client.call("irfft", x=spectrum), np.ones(8192, np.float32))
    spectrum[-1] += 100j
    assert_close(client.call("irfft", x=spectrum), np.ones(8192, np.float32))


@pytest.mark.parametrize("op", ["irfft", "irfft2", "irfftn", "hfft", "fft", "ifftn"])
def test_resident_input_is_unchanged(client, rng, op):
    x = sample(rng, (4, 64, 33), "complex64")
    client.put("x", x)
    assert_like_numpy(client.call(op, x="x"), getattr(np.fft, op), x)
    assert_same(client.get("x"), x)


def test_padded_orthonormal_round_trip(client):
    client.call("rfft", x=[1, 1], n=4, norm="ortho", out="f")
    assert_close(client.call("irfft", x="f", n=4, norm="ortho"), [1.0, 1.0, 0.0, 0.0])


def test_irfft_to_one_point(client):
    assert_same(client.call("irfft", x=list(range(10)), n=1), [0.0])


@pytest.mark.parametrize(("op", "length"), [("rfft", 9), ("fft", 16), ("irfft", 30), ("rfft2", 9)])
def test_empty_batch(client, op, length):
    assert client.call(op, x=np.empty((0, 2, 16), np.float32)).shape == (0, 2, length)


@pytest.mark.parametrize(("precision", "dtype"), [("single", "float32"), ("double", "float64")])
def test_against_fftw_cosine_transforms(client, data_dir, precision, dtype):
    with np.load(data_dir / f"fftw_{precision}_ref.npz") as reference:
        for n in reference["sizes"]:
            even = np.r_[0:n, n - 2 : 0 : -1].astype(dtype)
            assert_close(client.call("rfft", x=even).real, reference[f"dct_1_{n}"], dtype)


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("fft", {"x": [1, 2], "n": 0}, "n"),
        ("fft", {"x": [1, 2], "n": -3}, "n"),
        ("fft", {"x": [1, 2], "axis": 1}, "axis"),
        ("fft", {"x": [1, 2], "axis": -2}, "axis"),
        ("fft", {"x": 1.0}, None),
        ("fft", {"x": np.empty((2, 0))}, None),
        ("irfft", {"x": [1]}, None),
        ("rfft", {"x": np.ones(4, complex)}, "x"),
        ("fft2", {"x": [1, 2]}, None),
        ("fftn", {"x": [[1, 2]], "axes": [0, 2]}, "axes"),
        ("fftn", {"x": [[1, 2]], "s": [2, 0], "axes": [0, 1]}, "s"),
        ("fftn", {"x": [[1, 2]], "s": [2], "axes": [0, 1]}, None),
        ("fftshift", {"x": [1, 2], "axes": [1]}, "axes"),
        ("fftconvolve", {"a": [1, 2], "b": [[1]]}, None),
        ("fftconvolve", {"a": [1, 2], "b": [1], "mode": "circular"}, "mode"),
        ("fftconvolve", {"a": np.ones((2, 3)), "b": np.ones((3, 2)), "mode": "valid"}, None),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, args, param)


@pytest.mark.parametrize("op", ["fftshift", "ifftshift"])
@pytest.mark.parametrize("axes", [None, [0], [-1, 1]])
def test_shift(client, rng, op, axes):
    for shape in [(5, 4, 7), (2, 1, 0)]:
        x = sample(rng, shape)
        assert_same(client.call(op, x=x, axes=axes), getattr(np.fft, op)(x, axes))


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(
    ("a_shape", "b_shape", "axes", "a_dtype", "b_dtype"),
    [
        ((100,), (17,), None, "float32", "float32"),
        ((6,), (31,), None, "float64", "float64"),
        ((20,), (1,), None, "int64", "int64"),
        ((12, 9), (4, 3), None, "complex64", "float32"),
        ((5, 40), (5, 8), [1], "float32", "float32"),
        ((30, 4), (7, 1), [0], "complex128", "complex128"),
    ],
)
def test_fftconvolve(client, rng, mode, a_shape, b_shape, axes, a_dtype, b_dtype):
    a, b = sample(rng, a_shape, a_dtype), sample(rng, b_shape, b_dtype)
    actual = client.call("fftconvolve", a=a, b=b, mode=mode, axes=axes)
    expected = scipy.signal.fftconvolve(widen(a) * 1.0, widen(b) * 1.0, mode, axes)
    assert_close(actual, expected, np.result_type(a, b, 1.0), ulps=32)
