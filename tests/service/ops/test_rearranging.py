"""Operations on axes, and those that repeat or rotate elements."""

import numpy as np
import pytest

from oracle import assert_same
from samples import pick, random_axes, random_shape, sample

GRID = np.arange(12).reshape(3, 4)


def random_arguments(rng, op, shape):
    rank = len(shape)
    axes = random_axes(rng, rank)
    axis = pick(rng, [None, axes[0]])
    length = int(np.prod(shape)) if axis is None else shape[axis]
    shifts = rng.integers(-20, 20, len(axes) + 1).tolist()
    ones = tuple(at for at, n in enumerate(shape) if n == 1 and rng.random() < 0.7)
    choices = {
        "flip": [{"axis": axis}, {"axis": axes}],
        "squeeze": [{}, {"axis": ones}],
        "expand_dims": [
            {"axis": axes[0]},
            {"axis": random_axes(rng, rank + 1)[:1]},
            {"axis": [-1, 0]},
        ],
        "moveaxis": [{"source": axes, "destination": rng.permutation(rank)[: len(axes)].tolist()}],
        "broadcast_to": [{"shape": [2, *(pick(rng, [0, 1, 3]) if n == 1 else n for n in shape)]}],
        "roll": [
            {"shift": shifts[0], "axis": pick(rng, [axis, axes])},
            {"shift": shifts, "axis": pick(rng, [axis, [*axes, axes[0]]])},
        ],
        "tile": [{"reps": 2}, {"reps": list(random_shape(rng, 0, 5, (0, 1, 1, 2, 2, 3)))}],
        "repeat": [
            {"repeats": pick(rng, [0, 1, 3, [2]]), "axis": axis},
            {"repeats": rng.integers(0, 4, length, np.uint8), "axis": axis},
        ],
    }
    return pick(rng, choices[op])


@pytest.mark.parametrize(
    "op", ["flip", "squeeze", "expand_dims", "moveaxis", "broadcast_to", "roll", "tile", "repeat"]
)
def test_against_numpy(client, rng, op):
    for _ in range(40):
        x = sample(rng, random_shape(rng, lengths=(0, 1, 1, 2, 2, 3, 3, 5, 5, 8)))
        args = random_arguments(rng, op, x.shape)
        assert_same(client.call(op, x=x, **args), getattr(np, op)(x, **args), (x.shape, args))


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("flip", {}),
        ("squeeze", {}),
        ("roll", {"shift": 1}),
        ("tile", {"reps": 2}),
        ("repeat", {"repeats": 2}),
    ],
)
def test_a_single_value(client, op, args):
    assert_same(client.call(op, x=np.int8(7), **args), getattr(np, op)(np.int8(7), **args))


def test_extreme_shifts(client):
    shifts = [2**63 - 1, -(2**63), 2**63 - 1]
    assert_same(
        client.call("roll", x=GRID, shift=shifts, axis=0), np.roll(GRID, sum(shifts) % 3, 0)
    )


def test_one_count_needs_no_look_at_the_data(client):
    reply = client.request("repeat", x=GRID, repeats=2, dry_run=True)
    assert (reply.result["shape"], reply.warnings) == ([24], [])


def test_a_count_that_changes_between_calls(client):
    client.functions.put("f", ["$y = repeat($x, $n)"], ["$y"], inputs=["x", "n"])
    for n in (2, 3, 0):
        assert_same(np.asarray(client.functions["f"](GRID, n)), GRID.repeat(n))
    del client.functions["f"]


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("flip", {"axis": [0, -2]}, "axis"),
        ("squeeze", {"axis": 0}, "axis"),
        ("expand_dims", {"axis": 3}, "axis"),
        ("expand_dims", {"axis": list(range(15))}, "axis"),
        ("moveaxis", {"source": [0, 1], "destination": 0}, "destination"),
        ("moveaxis", {"source": [0, 1], "destination": [0, 0]}, "destination"),
        ("broadcast_to", {"shape": [4]}, "shape"),
        ("broadcast_to", {"shape": [1, 4]}, "shape"),
        ("roll", {"shift": [1, 2, 3], "axis": [0, 1]}, "shift"),
        ("roll", {"shift": [], "axis": [0, 1]}, "shift"),
        ("roll", {"shift": 1, "axis": 2}, "axis"),
        ("tile", {"reps": -1}, "reps"),
        ("tile", {"reps": [1] * 17}, "reps"),
        ("repeat", {"repeats": -1}, "repeats"),
        ("repeat", {"repeats": [1, -1, 1], "axis": 0}, "repeats"),
        ("repeat", {"repeats": [2**62] * 4, "axis": 1}, "repeats"),
        ("repeat", {"repeats": [1, 2], "axis": 0}, "repeats"),
        ("repeat", {"repeats": 1.5}, "repeats"),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, {"x": GRID, **args}, param)


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("broadcast_to", {"shape": [2**62, 2**62, 3, 4]}),
        ("tile", {"reps": [2**63 - 1] * 3}),
        ("tile", {"x": np.empty((0, 4)), "reps": 2**63 - 1}),
        ("repeat", {"repeats": 2**63 - 1}),
    ],
)
def test_results_that_no_memory_holds(refuse, op, args):
    assert "too large" in refuse(op, {"x": GRID, **args}).message
