"""The arrays of `client.xp` change in place, and share memory, exactly where NumPy's do."""

import operator

import numpy as np
import pytest

import arrayd
from oracle import assert_same
from traffic import watch

CUBE = np.arange(60).reshape(3, 4, 5)


def random_index(rng, shape):
    def item(n):
        if n and rng.random() < 0.2:
            return int(rng.integers(-n, n))
        ends = [None if rng.random() < 0.7 else int(rng.integers(-n - 1, n + 2)) for _ in "ab"]
        return slice(*ends, rng.choice([None, None, None, 2, -1, -3]))

    items = [item(n) for n in shape]
    if rng.random() < 0.2:
        items.insert(rng.integers(len(items) + 1), None)
    return (*items, ...)


def random_shape(rng, size):
    shape = []
    for _ in range(rng.integers(3)):
        shape.append(int(rng.choice([n for n in range(1, size + 1) if size % n == 0] or [1])))
        size //= shape[-1]
    return (*shape, size)


def random_view(rng, a):
    index, order, shape = random_index(rng, a.shape), rng.permutation(a.ndim), a.size
    shape, axes = random_shape(rng, a.size), tuple(order[:1].tolist())
    choices = [
        lambda x: x[index],
        lambda x: x[index],
        lambda x: x.reshape(shape),
        lambda x: x.reshape(shape),
        lambda x: x.transpose(order),
        lambda x: np.flip(x, axes) if x.ndim else x,
        lambda x: np.moveaxis(x, axes, tuple(range(len(axes)))),
        lambda x: np.expand_dims(np.squeeze(x), -1),
        lambda x: x.imag if x.dtype.kind == "c" else x.real,
    ]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("dtype", ["int32", "complex128"])
def test_random_views_write_through_as_numpys_do(remote, rng, dtype):
    for _ in range(12):
        base = np.arange(144).astype(dtype).reshape(random_shape(rng, 144))
        pairs = [(remote.xp.asarray(base), base)]
        for _ in range(10):
            x, a = pairs[rng.integers(max(len(pairs) - 2, 0), len(pairs))]
            view = random_view(rng, a)
            x, a = view(x), view(a)
            values = rng.integers(1000, size=a.shape[rng.integers(2) :])
            x += values
            a += values
            pairs += [(x, a)] * (a.size > 3)
        for x, a in pairs:
            assert_same(np.asarray(x), a)


def test_assignment(remote):
    s, mask = np.s_, CUBE % 7 == 0
    basic = [
        (1, -1),
        (s[1, 2, 3], 7.9),
        (s[:, ::-2], np.arange(5)),
        (s[...], np.full((1, 1, 1, 1), 2)),
    ]
    basic += [(s[None, 1], CUBE[0]), (s[2:1], 5), (True, 3), (False, 3)]
    arrays = [([2, 0], CUBE[:2]), (s[[0, 0], :, [1, 1]], [[1], [2]]), (s[1:, [3], None], 0)]
    masks = [(mask, -1), (mask, np.arange(9)), (s[:, mask[0]], [1, 2, 3]), (s[mask[..., 0], 2], 0)]
    masks += [(s[[True, False, True], [1, 3]], 8), (s[1, :, CUBE[0, 0] > 1], 4)]
    masks += [(np.zeros((3, 0), bool), 1)]
    for index, values in basic + arrays + masks:
        x, a = remote.xp.asarray(CUBE), CUBE.copy()
        x[index] = a[index] = values
        assert_same(np.asarray(x), a, note=index)
    for xp in (np, remote.xp):
        x = xp.asarray(CUBE, copy=True)
        x[x > 50] = x[x < 9]
        x[1:] = x[:-1]
        x[0, x[0, 0, :2]] *= 2
        x.T[xp.asarray([1, 1, 4])] += 1
        np.add.at(x[2], [0, 0], 5)
        np.maximum(x, 9, out=x)
        if xp is np:
            a = x
    assert_same(np.asarray(x), a)


def test_operators_in_place(remote):
    for name in ["add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift"]:
        x, a, change = remote.xp.asarray(CUBE), CUBE.copy(), getattr(operator, f"i{name}")
        row = x[1]
        assert change(x, 3) is x
        assert_same(np.asarray(row), change(a, 3)[1], note=name)
    x = remote.xp.ones((2, 2), dtype="float32")
    x /= np.float64([2, 4])
    x @= x
    assert_same(np.asarray(x), np.float32([[0.375, 0.1875]] * 2))


def test_parts_and_bytes_write_through(remote):
    for xp in (np, remote.xp):
        z = xp.asarray([[1 + 2j, 3 + 4j], [5j, 6]])
        z.real += 1
        z.T.imag[0] = 9
        z.view("float64")[1, 2] = -1
        if xp is np:
            expected = z
    assert_same(np.asarray(z), expected)


def test_copies_stay_as_they_were(remote):
    xp, local = remote.xp, CUBE.copy()
    x = xp.asarray(local)
    local[...] = 0
    copies = [x.copy(), x.flatten(), xp.asarray(x, copy=True), xp.astype(x, x.dtype), +x]
    copies += [xp.reshape(x, (-1,), copy=True), x[[0, 1, 2]], remote.asarray(x)]
    element, eager = x[1, 2, 3], remote.asarray(CUBE)
    x[...] = -1
    xp.asarray(eager)[0] = -1
    for copy in [*copies, eager]:
        assert_same(np.asarray(copy).ravel(), CUBE.ravel())
    assert int(element) == CUBE[1, 2, 3]
    assert xp.asarray(x) is xp.astype(x, x.dtype, copy=False) is x


def test_bad_writes_change_nothing(remote):
    xp = remote.xp
    x = xp.asarray(CUBE, dtype=xp.int8)
    for error, text, attempt in [
        (IndexError, "out of bounds", lambda: x.__setitem__(3, 0)),
        (IndexError, "too many", lambda: x.__setitem__((0, 0, 0, 0), 0)),
        (IndexError, "mask", lambda: x.__setitem__(np.ones(2, bool), 0)),
        (ValueError, "9", lambda: x.__setitem__(xp.asarray([0, 9]), 0)),
        (ValueError, "broadcast", lambda: x.__setitem__(0, [1, 2])),
        (ValueError, "broadcast", lambda: x.__setitem__(x > 3, [1, 2])),
        (OverflowError, "300", lambda: x.__setitem__(0, 300)),
        (TypeError, "float64", lambda: x.__iadd__(0.5)),
        (ValueError, "does not fit", lambda: x.__iadd__(x[None])),
        (ValueError, "read-only", lambda: xp.broadcast_to(x, (2, 3, 4, 5))[0].fill(1)),
        (
            TypeError,
            "overwrite",
            lambda: remote.call("set_diagonal", x=x, values=1, overwrite=True),
        ),
        (ValueError, "read-only", lambda: x.diagonal().fill(1)),
        (ValueError, "without a copy", lambda: xp.reshape(x.T, (-1,), copy=False)),
        (TypeError, "outside", remote.function(lambda: x[0].fill(1))),
    ]:
        with pytest.raises(error, match=text):
            attempt()
    assert_same(np.asarray(x), CUBE.astype("int8"))


@pytest.mark.parametrize(
    "shorten", [lambda x: x[1:].T[None][0], lambda x: x.reshape(-1, 2)[1:].reshape(-1)]
)
def test_a_view_of_many_views_takes_few_steps(remote, shorten):
    base, a = remote.xp.arange(1000), np.arange(1000)
    x, view = base, a
    for _ in range(100):
        x, view = shorten(x), shorten(view)
    with watch(remote) as requests:
        x[0] = view[0] = -1
        assert_same(np.asarray(base), a)
    assert max(len(call.get("steps", ())) for _, call in requests if call) < 12


def test_a_view_is_not_stored(remote):
    x = remote.xp.arange(4.0)
    wide = remote.xp.broadcast_to(x, (10**12, 4))
    assert float(wide[-1].sum()) == 6
    assert max(info["nbytes"] for info in remote.list("_tmp.")) == x.nbytes


def test_writes_in_blocks_functions_and_loops(remote):
    xp = remote.xp

    @remote.function
    def framed(x):
        out = xp.zeros((4, 4))
        out[1:3, 1:3] = x
        out.T[0] += 1
        return out

    def set_one(i, x):
        x = xp.asarray(x)
        x[i] = i * i
        return x

    x = xp.ones((2, 2))
    with remote.program():
        x[0] *= 3
    expected = np.pad([[3.0, 3], [1, 1]], 1) + [1, 0, 0, 0]  # noqa: RUF005
    assert_same(np.asarray(framed(x)), expected)
    assert type(framed(x)) is arrayd.RemoteArray
    assert remote.loop(4, set_one, xp.zeros(4), index=True).tolist() == [0, 1, 4, 9]
