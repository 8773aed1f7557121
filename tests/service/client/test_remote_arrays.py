"""Remote arrays give what NumPy gives for the same expression."""

import operator

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import arrayd
from oracle import assert_close, assert_same, quietly
from samples import sample

CUBE = np.arange(60, dtype=np.int32).reshape(3, 4, 5)


def check(remote, function, *arrays, note=""):
    """The result, both of separate calls and of one program."""
    expected = function(*arrays)
    inputs = [remote.asarray(array) for array in arrays]
    with remote.program():
        recorded = function(*inputs)
    for result in (function(*inputs), recorded):
        assert isinstance(result, arrayd.RemoteArray), note
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype), note
        assert_close(np.asarray(result), expected, ulps=64, note=note)


def test_operators(remote):
    a, b = CUBE[0] + 1, np.arange(1, 6, dtype=np.int32)
    x, y = remote.asarray(a), remote.asarray(b)
    names = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne"
    for name in names.split():
        apply = getattr(operator, name)
        assert_close(np.asarray(apply(x, y)), apply(a, b), note=name)
        assert_close(np.asarray(apply(a, y)), apply(a, b), note=name)
        assert_close(np.asarray(apply(3, y)), apply(3, b), note=name)
    check(remote, lambda x: abs(-x) + ~(+x), a)
    assert operator.eq(x, None) is False
    with pytest.raises(TypeError):
        x + "x"


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_promotion(remote, dtype):
    for other in (2, 2.5, 1j, True, np.float64(2), np.int8(2), [1, 2, 3, 4, 5], [0.5] * 5):
        check(remote, lambda x, other=other: x * other, CUBE.astype(dtype), note=other)
        check(remote, lambda x, y=other: np.where(x > 9, y, x), CUBE.astype(dtype), note=other)


@quietly()
def test_every_ufunc_agrees_or_is_refused(remote):
    reals, integers = np.array([0.25, 0.5, 1.75]), np.array([1, 2, 5])
    agreed = set()
    for ufunc in {value for value in vars(np).values() if isinstance(value, np.ufunc)}:
        a = reals if any(types.startswith("d") for types in ufunc.types) else integers
        try:
            result = ufunc(*[remote.asarray(a), a[::-1]][: ufunc.nin])
        except TypeError:
            continue
        assert_close(np.asarray(result), ufunc(*[a, a[::-1]][: ufunc.nin]), note=ufunc)
        agreed.add(ufunc)
    assert len(agreed) == len(arrayd._dispatch._UFUNC_OPS)


def test_methods_and_functions(remote, rng):
    expressions = [
        lambda x: x.sum() + x.prod(axis=0) + x.mean(axis=(0, np.int64(1)), keepdims=True),
        lambda x: x.max(1) - x.min(axis=1) + x.std(1, ddof=1) * x.var(),
        lambda x: x.argmax(axis=-1) * x.argmin(),
        lambda x: (x > 0).all(axis=0) | (x > 1).any(axis=0),
        lambda x: x.T.reshape(2, -1).astype(float).cumsum(1).reshape((-1,)),
        lambda x: x.transpose(1, 0, 2).copy().view(np.complex64).conj().imag.ravel(),
        lambda x: x.clip(max=0.5).round().real @ x[0].T,
        lambda x: np.where(x > 0, np.clip(x, 0.1, 0.2), np.nanmean(x, 1, keepdims=True)),
        lambda x: np.stack([x, np.ones(np.shape(x), "f4")], axis=1),
        lambda x: np.concatenate([x, x[:1]]),
        lambda x: np.concatenate([x, [1, 2]], axis=None),
        lambda x: np.pad(np.tril(np.take(x, [2, 0], axis=1), 1), 1, "edge"),
        lambda x: np.compress([True, False, True], np.diagonal(x, 0, 1, 2), 0),
        lambda x: np.maximum.reduce(x) + np.add.reduce(x, axis=None),
        lambda x: np.histogram(x, 5, (-1, 1))[0],
    ]
    x = sample(rng, (3, 4, 6))
    for position, expression in enumerate(expressions):
        check(remote, expression, x, note=position)


FUNCTIONS = {
    "flip": lambda x: np.flip(x, (0, 2)) + np.flip(x),
    "roll": lambda x: np.roll(x, (1, np.int64(-2)), (0, 2)) + np.roll(x, 5),
    "tile": lambda x: np.tile(x, (2, 1, 1, 2)),
    "repeat": lambda x: np.repeat(x.repeat(2, 0), [1, 0, 3, 2], axis=1),
    "squeeze": lambda x: np.squeeze(np.expand_dims(x[:1], (0, -1)), 0).squeeze(),
    "moveaxis": lambda x: np.swapaxes(np.moveaxis(x, [0, 1], [-1, 0]), 0, -1),
    "broadcast_to": lambda x: np.broadcast_to(x[:, :1], (2, *x.shape)),
    "diff": lambda x: np.diff(np.diff(x, 2, 1, append=x[:, :1]), prepend=0),
    "take_along_axis": lambda x: np.take_along_axis(x, x.argmax(1, keepdims=True), 1),
    "take_along_axis, flat": lambda x: np.take_along_axis(x, np.array([70, 3]), None),
    "nonzero": lambda x: x[np.nonzero(x > 0)] + x[np.where(x > 0)],
    "argwhere": lambda x: np.argwhere(x > 0) + np.flatnonzero(x > 0)[:, None],
    "searchsorted": lambda x: np.searchsorted([-1, 0, 1], x, "right"),
    "searchsorted, of": lambda x: abs(x).cumsum().searchsorted(9.5, sorter=np.arange(72)),
    "bincount": lambda x: np.bincount(x.argmax(2).ravel(), x.max(2).ravel(), minlength=8),
    "interp": lambda x: np.interp(x, [-1, 0, 1], [5, 3, 4], left=0),
    "einsum": lambda x: np.einsum("ijk,ilk,l->jl", x, x, np.int8([1, 2, 3, 4]), optimize=True),
    "dot": lambda x: np.dot(x, x.transpose(0, 2, 1)) + np.dot(x[0, 0], x[1, 1]),
    "dot, by a number": lambda x: np.dot(2, x),
    "inner": lambda x: np.inner(x, x[0]),
    "vdot": lambda x: np.vdot(x * (1 + 2j), x),
    "outer": lambda x: np.outer(x[0], [1, 2]),
    "tensordot": lambda x: np.tensordot(x, x[0]) + np.tensordot(x, x, ([2, 1], [-1, 1])),
    "erf": lambda x: scipy.special.erf(x) + scipy.special.erfc(x) * scipy.special.gammaln(x),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_numpy_functions(remote, rng, name):
    check(remote, FUNCTIONS[name], sample(rng, (3, 4, 6)))


def test_products_do_not_broadcast_what_they_sum(remote):
    x = remote.asarray(np.ones((3, 1)))
    for attempt in (lambda: np.dot(x, x), lambda: np.tensordot(x, x, ([0, 0], [0, 0]))):
        with pytest.raises(ValueError, match="do not match"):
            attempt()


def test_what_the_server_lacks_is_not_downloaded(remote):
    x = remote.asarray(np.eye(2))
    for attempt in (np.unwrap, np.cbrt, np.linalg.tensorinv, np.subtract.accumulate):
        with pytest.raises(TypeError, match=r"np\.asarray"):
            attempt(x)
    with pytest.raises(TypeError, match="with out"):
        np.exp(x, out=np.eye(2))


def test_indexing(remote):
    s = np.s_
    basic = [1, -1, (), s[...], s[1:], s[::-1, 1::2], s[5:9], s[1, 2, np.int64(3)], s[..., -2]]
    new_axes = [None, s[:, None, 1], s[None, ..., None, ::-2]]
    integers = [[2, 0], [], s[:, [[0, 1], [3, -1]]], s[1, [0, 2]], s[1:, 0, [4]], s[None, [1]]]
    split = [s[0, :, [1, 2]], s[:, [1], None, 2], s[:, 0, ..., [1, 3]]]
    masks = [CUBE % 7 == 0, s[:, CUBE[0] > 8], s[1, :, CUBE[0, 0] > 1]]
    several = [s[[0], [1]], s[[[0], [2]], :, [1, 4]], s[..., [1, 3], [0, -1]], s[[1], None, [2]]]
    mixed = [s[[True, False, True], [1, 3]], s[..., CUBE[0] == 7], s[1:, CUBE[0] > 17, None]]
    for index in basic + new_axes + integers + split + masks + several + mixed:
        check(remote, lambda x, index=index: x[index], CUBE, note=index)
    check(remote, lambda x: x[x % 3 == 0][1:, None], CUBE)
    check(remote, lambda x: x[:, x[0, 0, :3]], CUBE)
    check(remote, lambda x: x[x[:, 0, 0] > 0, 1:, x[0, 0, :2]], CUBE)
    x = remote.asarray(CUBE)
    for index in (3, s[0, 0, 0, 0], s[..., 0, ...], 1.5, "a", True, [True]):
        with pytest.raises(IndexError):
            x[index]


def test_python_values(remote):
    x = remote.asarray(CUBE, float)
    assert (len(x), x.ndim, x.size, x.nbytes) == (3, 3, 60, 480)
    assert [row.tolist() for row in x] == CUBE.tolist()
    assert (int(x.max()), float(x.mean()), complex(x.min()), bool(x.any())) == (59, 29.5, 0, True)
    assert "shape=(3, 4, 5), dtype=float64" in repr(x)
    with pytest.raises(ValueError, match="not one number"):
        bool(x)


def test_fft(remote, rng):
    x = sample(rng, (4, 6), "float64")
    for name in vars(remote.fft):
        args = {"fft": (8, 0, "ortho"), "rfftn": ((4, 8), (0, 1)), "fftshift": (1,)}.get(name, ())
        transform = getattr(np.fft, name)
        check(remote, lambda x, f=transform, args=args: f(x, *args), x, note=name)
    assert_close(np.asarray(remote.fft.rfft(x, n=4, device=0)), np.fft.rfft(x, n=4))


def test_linalg(remote, rng):
    b = sample(rng, (4, 2), "float64")
    a = b @ b.T + 4 * np.eye(4)
    for name in ("cholesky", "inv", "det", "norm"):
        check(remote, getattr(np.linalg, name), a, note=name)
    check(remote, lambda a: np.linalg.slogdet(a).logabsdet, a)
    check(remote, lambda a: np.linalg.norm(a, np.inf, axis=1), a)
    check(remote, lambda a, b: np.linalg.matmul(a, np.linalg.solve(a, b)), a, b)
    factor = remote.linalg.cholesky(a, upper=True)
    assert_close(np.asarray(remote.linalg.cho_solve(factor, b, upper=True)), np.linalg.solve(a, b))
    solved = remote.linalg.solve_triangular(a, b)
    assert_close(np.asarray(solved), scipy.linalg.solve_triangular(a, b, lower=True))
    with pytest.raises(np.linalg.LinAlgError) as caught:
        remote.linalg.cholesky(-a)
    assert isinstance(caught.value, arrayd.NotPositiveDefiniteError)


def test_names(remote, client):
    client.put("a", CUBE)
    a = remote["a"]
    (a[0] + 1).save("a")
    assert a.shape == (4, 5)
    assert_same(remote.call("negative", x=a), -CUBE[0] - 1)
    assert ("a" in remote, "b" in remote) == (True, False)
    with pytest.raises(KeyError):
        remote["b"]
    with pytest.raises(ValueError, match="another client"):
        a + client["a"]
    with pytest.raises(TypeError, match="save"):
        remote.apply("copy", x=a, out="b")


LISTS = [[9, 9], [1, 5, 2], [], [7], [4, 3]]


def arrow_chunks(lists):
    pa = pytest.importorskip("pyarrow")
    return pa.chunked_array([lists[:2], lists[2:]], pa.large_list(pa.int64()))


CONTAINERS = {
    "python": list,
    "awkward": lambda lists: pytest.importorskip("awkward").Array(lists),
    "arrow": lambda lists: pytest.importorskip("pyarrow").array(lists),
    "arrow-chunks": arrow_chunks,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_ragged(remote, container):
    lists = remote.ragged(CONTAINERS[container](LISTS)[1:])
    assert len(lists) == 4
    assert_same(np.asarray(lists.reduce("sum")), [sum(row) for row in LISTS[1:]])
    assert lists.take(lists.reduce("argmax"), fill=-1).tolist() == [5, -1, 7, 4]
    odd = lists.filter(lists.values % 2 == 1)
    assert (odd.values.tolist(), odd.offsets.tolist()) == ([1, 5, 7, 3], [0, 2, 2, 3, 4])


def test_a_complex_fill_takes_the_precision_of_the_lists(remote):
    lists = remote.ragged(np.complex64([2, 3]), [0, 0, 2])
    assert_same(np.asarray(lists.take([-1, 1], fill=1j)), np.complex64([1j, 3]))


@pytest.mark.parametrize("container", ["awkward", "arrow"])
def test_ragged_refuses_missing_values(remote, container):
    for lists in ([[1], None], [[1, None]]):
        with pytest.raises(ValueError, match="missing"):
            remote.ragged(CONTAINERS[container](lists))
