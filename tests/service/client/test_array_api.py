"""`client.xp` gives what NumPy's namespace gives, and so do NumPy's functions on eager arrays.

The standard has a suite of its own, which docs/array-api.md reports on. These are the cases that
reach the client's own code.
"""

import warnings

import numpy as np
import pytest

import arrayd
from oracle import assert_close, assert_same
from samples import sample


def leaves(result):
    return (
        [x for item in result for x in leaves(item)]
        if isinstance(result, tuple | list)
        else [result]
    )


def agree(actual, expected, kind, note):
    for got, wanted in zip(leaves(actual), leaves(expected), strict=True):
        assert type(got) is kind, note
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), note
        assert_close(np.asarray(got), wanted, ulps=2048, note=note)


@pytest.fixture
def arrays(rng):
    x = sample(rng, (2, 3, 3), "float64")
    return {
        "x": x,
        "z": sample(rng, (3, 3), "complex64"),
        "v": sample(rng, 3, "float32"),
        "n": sample(rng, (4, 5), "int16"),
        "tall": sample(rng, (6, 3), "float64"),
        "spd": x @ x.mT + np.eye(3),
        "gaps": np.array([2, np.nan, 1, 2, np.nan, 7]),
    }


def check(remote, arrays, expression, xp, kind):
    upload = remote.xp.asarray if kind is arrayd.LazyArray else remote.asarray
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        actual = eval(expression, {"xp": xp, **{key: upload(x) for key, x in arrays.items()}})
    agree(actual, eval(expression, {"xp": np, **arrays}), kind, expression)


CREATION = """
    xp.zeros((2, 0)), xp.ones(3, dtype=xp.int8), xp.full((2,), 2j), xp.full(1, True)
    xp.zeros_like(n), xp.ones_like(z, dtype=xp.bool), xp.full_like(v, 2.5), xp.empty_like(v) * 0
    xp.arange(5), xp.arange(1, 2, 0.25, dtype=xp.float32), xp.eye(2, 4, k=1), xp.tril(x, k=-1)
    xp.linspace(0, 1, 5, endpoint=False), xp.linspace(1, 2j, 4, dtype=xp.complex64), xp.triu(n)
    xp.asarray([[1, 2]], dtype=xp.uint8), xp.asarray([v[0], v[2]]), xp.from_dlpack(v)
    n[xp.zeros(0, dtype=xp.bool)], n[xp.zeros((4, 0), dtype=xp.bool)]
    xp.eye(2, k=2**70), xp.eye(3, 1, k=-2), xp.eye(1, 3, k=-(2**70))
    xp.fft.fftfreq(5, d=0.5), xp.fft.rfftfreq(6), xp.fft.irfftn(z, s=(3, 4), axes=(0, 1))
"""
SHARED = """
    xp.meshgrid(v, n[0], v[:2]), xp.meshgrid(v, v[:2], indexing="ij"), xp.broadcast_arrays(x, v)
    xp.concat([x, x], axis=None), xp.stack([v, v], axis=-1), xp.unstack(x, axis=1), xp.unstack(v)
    xp.flip(x, axis=1), xp.flip(x), xp.moveaxis(x, 0, -1), xp.permute_dims(x, (1, 0, 2)), x.mT
    xp.expand_dims(v, axis=(0, 2)), xp.squeeze(x[:1], axis=0), xp.matrix_transpose(n)
    xp.roll(n, 2, axis=1), xp.tile(v, (2, 2)), xp.repeat(v, 2), xp.astype(x, xp.float32)
    xp.take(n, n[0] % 4, axis=0), xp.take_along_axis(n, n % 5, axis=1), xp.nonzero(n)
    xp.add(2, n), xp.pow(v, 2), xp.multiply(v, 1j), xp.where(n > 0, n, 1), xp.clip(n, max=3)
    xp.sum(n, axis=0, dtype=xp.int8), xp.var(x, axis=(0, 2), correction=1), xp.argmax(x, axis=1)
    xp.cumulative_sum(n, axis=1, include_initial=True), xp.diff(v, n=2, prepend=v)
    xp.vecdot(z, z), xp.vecdot(x, tall[:3], axis=-2), xp.tensordot(x, z, axes=1), xp.matmul(x, v)
    xp.linalg.cross(x, v), xp.linalg.outer(v, v), xp.linalg.trace(x, offset=1)
    xp.linalg.diagonal(x), [xp.linalg.matrix_power(spd, k) for k in (-2, 0, 1, 5)]
    xp.linalg.vector_norm(x, axis=(0, 2), keepdims=True, ord=1), xp.linalg.vector_norm(z)
    xp.linalg.matrix_norm(x, ord="nuc"), xp.linalg.matrix_norm(x), xp.linalg.slogdet(x)
    xp.linalg.matrix_rank(tall @ tall.T), xp.linalg.matrix_rank(x, rtol=0.5), xp.linalg.pinv(tall)
    xp.linalg.eigvalsh(spd), xp.linalg.eigh(x, "U").eigenvalues, xp.linalg.svdvals(tall)
    [abs(part) for part in (*xp.linalg.qr(tall), *xp.linalg.svd(tall, full_matrices=False))]
    abs(xp.linalg.eigh(spd).eigenvectors), xp.linalg.lstsq(tall, tall[:, :2] ** 2)[:2]
    xp.linalg.eigvals(z).sum(), abs(xp.linalg.eig(z).eigenvalues).max()
    xp.sort(n), xp.argsort(n, axis=0, stable=True), xp.searchsorted(xp.sort(v), x)
    xp.unique_all(n), xp.unique_counts(gaps), xp.unique_inverse(n), xp.sort(xp.unique_values(n))
    xp.isin(n, n[0], invert=True), xp.cumulative_prod(v, include_initial=True)
"""
ONLY_NUMPY = """
    xp.trace(x, 0, 1, 2), xp.cross(tall, v), xp.linalg.svd(x, compute_uv=False)
    abs(xp.linalg.qr(tall, "r")), xp.linalg.pinv(x, 0.3), xp.linalg.matrix_rank(x, 1.0)
    xp.pad(v, (1, 2), constant_values=(3, 3)), xp.add.accumulate(n, axis=1)
    xp.sort(n, axis=None, kind="heapsort"), n.argsort(kind="stable"), xp.isin(n, [1, 2])
    xp.unique(gaps), xp.unique(gaps, return_counts=True), xp.unique(n, True, True, equal_nan=False)
    xp.median(x, axis=(0, 1)), xp.nanmedian(gaps), xp.median(n, overwrite_input=False)
    xp.quantile(x, [0.1, 0.5], 1, keepdims=True), xp.percentile(n, 30, method="lower")
    xp.nanpercentile(gaps, [25, 50]), x.cumprod(1), xp.nancumprod(gaps), xp.maximum.accumulate(n)
    xp.histogramdd(tall, (2, 3, 1)), xp.histogramdd(tall[:, :2], [[-1, 0.5, 1], [-2, 2.5]])
    xp.histogram2d(tall[:, 0], tall[:, 1], 3, [[-1, 1], [0, 2]], weights=tall[:, 2])
"""


def lines(*texts):
    return [line.strip() for text in texts for line in text.strip().splitlines()]


def test_the_namespace(remote, arrays):
    for expression in lines(CREATION, SHARED):
        check(remote, arrays, expression, remote.xp, arrayd.LazyArray)


@pytest.mark.parametrize("kind", [arrayd.RemoteArray, arrayd.LazyArray])
def test_numpys_functions(remote, arrays, kind):
    for expression in lines(SHARED, ONLY_NUMPY):
        check(remote, arrays, expression, np, kind)


def test_where_the_standard_is_not_numpy(remote):
    xp = remote.xp
    x = xp.asarray([1, 3, 3, 2], dtype=xp.int8)
    assert xp.argsort(x, descending=True).tolist() == [1, 2, 3, 0]
    assert_same(np.asarray(xp.clip(x, xp.asarray(2))), np.int8([2, 3, 3, 2]))
    assert xp.linalg.eigvals(xp.eye(2)).dtype == xp.complex128
    assert x[xp.asarray(True)].shape == (1, 4)
    assert type(xp.finfo(xp.complex64).eps) is float
    assert (xp.iinfo(x).max, xp.result_type(x, xp.uint8, 1)) == (127, xp.int16)
    assert xp.isdtype(x.dtype, ("bool", "integral"))
    assert not xp.can_cast(x, xp.uint64)
    info = xp.__array_namespace_info__()
    assert list(info.dtypes(kind="real floating")) == ["float32", "float64"]
    assert xp.ones((1,) * info.capabilities()["max dimensions"]).sum() == 1
    assert_same(np.from_dlpack(x), np.int8([1, 3, 3, 2]))


def test_bad_arguments(remote):
    xp = remote.xp
    x = xp.ones((2, 3))
    most = xp.__array_namespace_info__().capabilities()["max dimensions"]
    for error, text, attempt in [
        (ValueError, "takes a copy", lambda: xp.asarray([1], copy=False)),
        (ValueError, "takes a copy", lambda: xp.asarray(x > 0, dtype=x.dtype, copy=False)),
        (BufferError, "copy", lambda: x.__dlpack__(copy=False)),
        (ValueError, str(most), lambda: xp.ones((1,) * (most + 1))),
        (IndexError, "out of range", lambda: xp.expand_dims(x, axis=3)),
        (ValueError, "needs an axis", lambda: xp.cumulative_sum(x)),
        (ValueError, "lengths", lambda: xp.vecdot(x, xp.ones(1))),
        (ValueError, "length 3", lambda: xp.linalg.cross(x, x, axis=0)),
        (ValueError, "square", lambda: xp.linalg.matrix_power(x, 1)),
        (ValueError, "no kind", lambda: xp.isdtype(x.dtype, "real")),
        (ValueError, "'xy' or 'ij'", lambda: xp.meshgrid(x, indexing="yx")),
        (TypeError, "numbers", lambda: xp.add(x, "x")),
    ]:
        with pytest.raises(error, match=text):
            attempt()
