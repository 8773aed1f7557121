"""Python's protocols and NumPy's keywords, and code that goes element by element."""

import copy
import math
import operator
import pickle

import numpy as np
import pytest
import scipy.linalg

import arrayd
from harness import names
from oracle import assert_close, assert_same, quietly
from samples import sample
from traffic import watch

A = np.array([[1.25, -2.5, 3.75], [40.0, 0.125, 6.5]])


@pytest.fixture
def remote(remote):
    """Spares each of these many small tests the wait for its arrays to expire."""
    yield remote
    remote.delete(names(remote))


def outcome(use, x):
    try:
        result = use(x)
    except (TypeError, ValueError, IndexError) as error:
        return type(error)
    return (
        np.asarray(result).tolist()
        if isinstance(result, arrayd.RemoteArray | np.ndarray)
        else result
    )


PROTOCOLS = {
    "format": lambda x: f"{x.mean():.2f} {x.argmax():03d} {x.min()} {x} {x.any()} {x[1, 0]:g}",
    "format-many": lambda x: f"{x:.2f}",
    "percent": lambda x: "%d %.1f %x %s" % (x.max(), x.min(), x.argmax(), x),  # noqa: UP031
    "slice-bound": lambda x: x.ravel()[: x.argmax()],
    "index": lambda x: ("abcd"[x.argmax()], range(x.argmax()), hex(x.argmin()), A.flat[x.argmin()]),
    "index-float": lambda x: operator.index(x.max()),
    "index-many": lambda x: operator.index(x.argmax(0)),
    "lengths": lambda x: x.reshape(x.argmax(), -1).sum(axis=x.argmin()),
    "round": lambda x: (round(x.mean()), round(x.mean(), 2), type(round(x.min()))),
    "round-many": round,
    "floor": lambda x: [f(x.min()) for f in (math.floor, math.ceil, math.trunc, math.exp)],
    "divmod": lambda x: np.stack([*divmod(x, 2), *divmod(7, x), *divmod(A[0], x)]),
    "contains": lambda x: (6.5 in x, 7 in x, "a" in x, None in x, A[0] in x),
    "reversed": lambda x: [row.tolist() for row in reversed(x)],
    "iterate-0d": lambda x: iter(x.sum()),
    "bytes": lambda x: (bytes(x), x.T.tobytes(), x.tobytes("F"), x.itemsize),
    "copy": lambda x: copy.copy(x) + copy.deepcopy([x])[0],
    "pickle": lambda x: pickle.loads(pickle.dumps(x)),
    "hash": lambda x: {40: "found"}[x.max()],
    "hash-many": hash,
    "item": lambda x: (x.item(4), x.item(-1), x.item(1, 0), x.item((0, 2))),
    "item-outside": lambda x: x.item(6),
    "builtins": lambda x: [float(v) for v in (*sorted(x[0]), max(x.flat), sum(x[1]))],
}


@pytest.mark.parametrize("name", PROTOCOLS)
def test_protocols_are_numpys(remote, name):
    use, x = PROTOCOLS[name], remote.asarray(A)
    expected = outcome(use, A)
    assert outcome(use, x) == expected
    with remote.program():
        assert outcome(use, x + 0) == expected


def test_whole_numbers_keep_every_digit(remote):
    x = remote.asarray(2**60 + 1)
    assert {f(x) for f in (math.floor, math.ceil, math.trunc, round, int)} == {2**60 + 1}


def test_printing_downloads_only_what_is_shown(remote, rng, monkeypatch):
    for shape in [(), (0,), (5000,), (7, 6, 300), (2, 2000)]:
        a = sample(rng, shape)
        x = remote.asarray(a)
        with monkeypatch.context() as patch:
            if a.size > 1000:
                patch.delattr(arrayd._caller.Caller, "get")
            assert str(x) == str(a)


def test_numpys_keywords(remote):
    uses = [
        lambda x: np.sum(x, dtype=None, out=None) + np.mean(a=x, axis=None, where=True),
        lambda x: np.sum(x, 0, None, None, True) + np.amax(x, 1, None, True) - np.amin(x),
        lambda x: x.sum(0, None, None, True) + x.std(0, None, None, 1) + x.max(0, None, True),
        lambda x: np.var(x, correction=1) + np.nanstd(x, 0, None, None, 1),
        lambda x: (x * 3).sum(dtype=np.int8),
        lambda x: np.prod(x, 1, "f4") + x.mean(dtype="f4") + np.nansum(x, dtype="f4"),
        lambda x: np.cumsum(x, dtype=int, out=None),
        lambda x: np.add.reduce(x, dtype=None) + np.exp(x, dtype=None, where=True, order="K"),
        lambda x: x.astype("f4", copy=False, casting="same_kind").copy(order="F").flatten("C"),
        lambda x: np.reshape(x, (3, 2), order="C") + np.copy(x, "K").T + np.size(x, 1),
        lambda x: np.take(x, [1], 1, None, "raise") + x.take([0], 1) + np.clip(x, 0, 2, out=None),
        lambda x: np.concatenate([x, x], 0, None, dtype=None) + np.stack([x[0]], out=None),
        lambda x: np.fft.fft(x, x.argmax(), out=None).conjugate() * np.angle(x, deg=False),
        lambda x: np.histogram(x, x.argmax(), (x.min(), x.max()), density=False)[0],
    ]
    x = remote.asarray(A)
    for position, use in enumerate(uses):
        assert_close(np.asarray(use(x)), use(A), note=position)
    for use in (
        lambda: np.sum(x, where=A > 0),
        lambda: x.max(initial=50),
        lambda: x.sum(out=np.empty(())),
        lambda: np.nansum(x, dtype=int),
        lambda: x.ravel("F"),
        lambda: np.take(x, [9], mode="wrap"),
        lambda: np.angle(x, deg=True),
        lambda: np.histogram(x, density=True),
        lambda: np.stack([x], dtype="f4"),
    ):
        with pytest.raises(TypeError, match=r"with .*np\.asarray"):
            use()


@quietly()
@pytest.mark.parametrize("dtype", ["int16", "uint8", "float16", "float32", "float64", "complex64"])
def test_rounding_to_decimals(remote, rng, dtype):
    a = rng.uniform(0, 200, (2, 50))
    a = (a + 1j * a[::-1] if dtype == "complex64" else a).astype(dtype)
    x = remote.asarray(a)
    for decimals in (-2, -1, 0, 1, 2, 7):
        assert_same(np.asarray(x.round(decimals)), a.round(decimals), decimals)
    assert_same(np.asarray(np.around(x.T[3, 1], 1)), np.around(a[1, 3], 1))


def test_lower_is_the_opposite_of_upper(remote):
    a, b = np.array([[4.0, 2], [2, 3]]), np.array([1.0, 2])
    for lower in (True, False):
        factor = remote.linalg.cholesky(a, lower=lower)
        assert_close(np.asarray(factor), scipy.linalg.cholesky(a, lower=lower))
        solved = remote.linalg.cho_solve(factor, b, lower=lower)
        assert_close(np.asarray(solved), np.linalg.solve(a, b))
        solved = remote.linalg.solve_triangular(a, b, lower=lower)
        assert_close(np.asarray(solved), scipy.linalg.solve_triangular(a, b, lower=lower))


LOOPS = {
    "matplotlib": lambda x: np.histogram(x.to_numpy() if hasattr(x, "to_numpy") else x)[0].tolist(),
    "convert": lambda x: [(np.ndim(v), np.iterable(v), np.asanyarray(v).item()) for v in x],
    "index": lambda x: [float(x[i]) for i in range(-len(x), 0)],
    "backwards": lambda x: [f"{v:.3f}" for v in reversed(x)],
    "compare": lambda x: (float(max(x)), len(set(x)), float(sorted(x[:200])[7])),
    "arithmetic": lambda x: float(sum(abs(v - 1) ** 2 for v in x if not np.isnan(v))),
    "with-a-result": lambda x: [bool(v < top) for top in [x.max()] for v in x],
    "rows": lambda x: [[float(v) for v in row] for row in x.reshape(-1, 4)],
    "columns": lambda x: [m[i, 1].item() for m in [x.reshape(-1, 2)] for i in range(len(m))],
}


@pytest.mark.parametrize("name", LOOPS)
def test_going_element_by_element_takes_a_few_requests(remote, rng, name):
    a = sample(rng, 2000, "float64")
    x = remote.asarray(a)
    with watch(remote) as requests:
        assert LOOPS[name](x) == LOOPS[name](a)
    assert len(requests) <= 5


def test_elements_across_pages(remote, rng, monkeypatch):
    monkeypatch.setattr(arrayd._elements, "_ITEM_BYTES", 16)
    monkeypatch.setattr(arrayd._elements, "_PAGE_BYTES", 48)
    a = sample(rng, (3, 11, 3))
    x = remote.asarray(a)
    for _ in range(100):
        index = tuple(int(rng.integers(-n, n)) for n in a.shape[: rng.integers(4)])
        assert_same(np.asarray(x[index]), a[index], index)
    for index in ((0, 11), (0, 0, -4), (0, 0, 0, 0)):
        with pytest.raises(IndexError):
            x[index]
    with pytest.raises(IndexError):
        x[0, 0][3]


def test_an_element_is_a_remote_array_like_any_other(pool):
    with pool:
        x = pool.asarray(np.int8([[1, 2], [3, 127]]), device=1)
        first, second = x
        assert (first.device, (first + x).tolist()) == (1, [[2, 4], [4, -127]])
        assert_same(np.asarray(second[1] + 1), np.int8(-128))
        with pytest.raises(arrayd.InvalidArgumentError, match="300"):
            second[0] + 300
        np.asarray(second)[:] = 0
        assert second.save("row").tolist() == [3, 127]


def test_elements_are_never_stale(remote):
    named, x = remote.asarray([1, 2]).save("w"), remote.asarray([[4.0]])
    assert ([int(v) for v in named], int(named[0]), float(x[0, 0])) == ([1, 2], 1, 4)
    remote.put("w", [5, 6, 7])
    remote.call("cholesky", x=x, overwrite=True, ttl=60)
    assert ([int(v) for v in named], int(named[0]), float(x[0, 0])) == ([5, 6, 7], 5, 2)


def test_the_elements_of_a_name_cost_at_most_a_look_at_its_version(remote):
    named = remote.asarray(np.arange(50)).save("w")
    with watch(remote) as requests:
        assert int(sum(named)) == 1225
        assert len(requests) <= 3
        requests.clear()
        assert int(sum(named[i] for i in range(50))) == 1225
        assert len(requests) == 51
