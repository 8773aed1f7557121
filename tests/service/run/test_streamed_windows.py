"""Selecting from, reordering and joining arrays that are larger than the device or the cap."""

import numpy as np
import pytest

import arrayd
from oracle import assert_same
from samples import sample, sample_bits, step
from tight import LARGE, large

EVERY = [None, None, 1]
BACKWARDS = [None, None, -1]


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


# Tall; with rows that are each larger than the limit; and with three axes.
SHAPES = [(LARGE // 400 + 1, 100), (3, LARGE // 12 + 1), (67, 71, 113)]
each_shape = pytest.mark.parametrize("shape", SHAPES, ids=str)


@each_shape
def test_slices(tight, shape):
    x = numbered(*shape)
    tight.host(x=x)
    for index in [
        [0],
        [-1, -1],
        [[1, None, 1]],
        [[None, None, 2]],
        [[2, -1, 37]],
        [BACKWARDS],
        [BACKWARDS, [None, None, -3]],
        [EVERY, 1],
        [EVERY, [5, 9, 1]],
        [[2, 2, 1]],
    ]:
        key = tuple(i if isinstance(i, int) else slice(*i) for i in index)
        assert_same(tight.call("slice", x="x", index=index), x[key], index)


@each_shape
def test_transposes(tight, shape):
    x = numbered(*shape)
    tight.host(x=x)
    for axes in [None, *([[1, 0, 2], [0, 2, 1], [1, 2, 0]] if x.ndim == 3 else [])]:
        assert_same(tight.call("transpose", x="x", axes=axes), x.transpose(axes), axes)
    steps = [step("transpose", "$t", x="x"), step("reshape", "$flat", x="$t", shape=[-1])]
    assert_same(tight.run(steps), x.T.ravel())


@each_shape
def test_take(tight, rng, shape):
    x = numbered(*shape)
    tight.host(x=x)
    for axis in [None, *range(x.ndim)]:
        length = x.size if axis is None else shape[axis]
        for indices in ([-1, 0, 0], rng.integers(-length, length, length), [[1], [2]]):
            taken = tight.call("take", x="x", indices=indices, axis=axis)
            assert_same(taken, x.take(indices, axis), axis)


def test_many_positions_in_a_small_array(tight, rng):
    table, indices = sample(rng, 100), rng.integers(-100, 100, LARGE // 8)
    tight.host(indices=indices)
    assert_same(tight.call("take", x=table, indices="indices"), table[indices])


@pytest.mark.parametrize("length", [100, LARGE // 4], ids=["small array", "large array"])
def test_a_late_bad_position_is_reported_where_it_is(tight, length):
    indices = np.zeros(LARGE // 8, np.int64)
    indices[[-1000, -5]] = length
    tight.host(x=numbered(length), indices=indices)
    with pytest.raises(arrayd.Error) as caught:
        tight.call("take", x="x", indices="indices", out="y")
    assert (caught.value.code, caught.value.param) == ("invalid_argument", "indices")
    assert caught.value.details["position"] == len(indices) - 1000
    assert "y" not in tight.client


def test_frames_diagonals_and_views(tight, rng):
    x = sample_bits(rng, (727, 724), "int32")
    tight.host(x=x, line=x.ravel())
    frames = np.lib.stride_tricks.sliding_window_view(x.ravel(), 64)[::48]
    assert_same(tight.call("frame", x="line", length=64, step=48), frames)
    assert_same(tight.call("diagonal", x="x", offset=-2), x.diagonal(-2))
    assert_same(tight.call("view", x="x", dtype="int64"), x.view(np.int64))
    assert_same(tight.call("triu", x="x", k=3), np.triu(x, 3))
    assert_same(tight.call("fftshift", x="x"), np.fft.fftshift(x))


@pytest.mark.parametrize("op", ["concatenate", "stack"])
@pytest.mark.parametrize("axis", [0, 1])
def test_joining(tight, rng, op, axis):
    a = large(rng, (100,), "int32")
    b = sample(rng, a.shape, "float32")
    tight.host(a=a, b=b)
    joined = tight.call(op, arrays=["a", "b", "a"], axis=axis)
    assert_same(joined, getattr(np, op)([a, b, a], axis))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad(tight, mode):
    x, widths = numbered(*SHAPES[0]), [[1500, 2], [3, 1]]
    tight.host(x=x)
    assert_same(tight.call("pad", x="x", pad_width=widths, mode=mode), np.pad(x, widths, mode))


def test_compress(tight, rng):
    x = large(rng, nbytes=LARGE // 2)  # its time grows with the square
    tight.host(x=x)
    steps = [step("greater", "$k", a="x", b=-1), step("compress", "$y", x="x", condition="$k")]
    assert_same(tight.run(steps), x[x > -1])


@pytest.mark.parametrize(
    "formula",
    [
        "compress(x, x[:, 0] > 99, 0)",
        "compress(x, reshape(x, -1) > 99)",
        "nonzero(x > 99)",
        "take(x, arange(0), 0)",
        "x[arange(0)]",
        "x[:0, :] @ x.T",
    ],
)
def test_nothing_comes_of_a_large_array(tight, rng, formula):
    tight.host(x=large(rng, (20,)))
    assert tight.call("eval", formula=formula).size == 0


def test_the_peak_leaves_out_what_was_spilled(tight, rng):
    x = large(rng, (), "uint8", nbytes=tight.limit // 2 - 999)
    tight.host(x=x, y=large(rng))
    steps = [
        "$kept = x + 1",
        "$cut = compress([1], [True])",
        "$none = nonzero(sum(y, keepdims=True) > 1e9)",
    ]
    reply = tight.request("run", steps=steps, **{"return": ["$kept", "$cut", "$none"]})
    assert_same(reply.result["$kept"], x + 1)


REARRANGED = {
    "flip": {},
    "roll": {"shift": [3, -5], "axis": [0, 1]},
    "tile": {"reps": [2, 1]},
    "repeat": {"repeats": 2, "axis": 1},
    "diff": {"n": 2, "axis": 0},
}


@pytest.mark.parametrize("op", REARRANGED)
def test_rearranging(tight, rng, op):
    x = large(rng, (300,), "int64", nbytes=LARGE // 2)
    tight.host(x=x)
    assert_same(tight.call(op, x="x", **REARRANGED[op]), getattr(np, op)(x, **REARRANGED[op]))


def test_reading_and_writing_through_arrays(tight, rng):
    x = large(rng, (300,), "int64", nbytes=LARGE // 2)
    rows, mask = rng.integers(0, len(x), 40), x > 0
    tight.host(x=x, mask=mask)
    assert_same(tight.call("index", x="x", index=[rows, [1, None]]), x[rows, 1:])
    assert_same(tight.call("update", x="x", index=["mask"], values=0), np.where(mask, 0, x))
    x[rows] = np.arange(40)[:, None]
    assert_same(tight.call("update", x="x", index=[rows], values=np.arange(40)[:, None]), x)


def test_a_large_result_is_kept_on_the_host(tight):
    x = numbered(*SHAPES[0])
    tight.host(x=x)
    assert tight.call("slice", x="x", index=[BACKWARDS], out="y")["device"] == "host"
    assert_same(tight.client.get("y"), x[::-1])
    assert_same(tight.client.get("x"), x)
