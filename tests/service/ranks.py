"""Collectives against NumPy, through any way of calling them, and calls made side by side."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import arrayd
from oracle import assert_close, assert_same, assert_same_bits, quietly, widen
from samples import sample, sample_bits

MOVING = ["broadcast", "gather", "scatter", "all_gather", "all_to_all"]
REDUCING = ["all_reduce", "reduce", "reduce_scatter"]
ROOTED = ["broadcast", "gather", "scatter", "reduce"]
COMBINE = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


def expected_results(op, inputs, root, reducer):
    ranks = range(len(inputs))
    if op in REDUCING:
        stacked = widen(np.stack(inputs))
        with quietly():
            whole = COMBINE[reducer].reduce(stacked, dtype=stacked.dtype)
    else:
        whole = inputs[root] if op in ("broadcast", "scatter") else np.stack(inputs)
    if op in ("reduce", "gather"):
        return [whole if rank == root else None for rank in ranks]
    if op == "all_to_all":
        return [whole[:, rank] for rank in ranks]
    return [whole[rank] if "scatter" in op else whole for rank in ranks]


def check_collective(call, rng, size, op, dtype, shape=(5,), reducer="sum"):
    """`call(op, x=[one for each rank], ...)` returns one result for each of `size` ranks."""
    if "scatter" in op or op == "all_to_all":
        shape = (size, *shape)
    make = sample_bits if op in MOVING or np.dtype(dtype).kind in "iu" else sample
    inputs = [make(rng, shape, dtype) for _ in range(size)]
    root = int(rng.integers(size))
    args = {"root": root} if op in ROOTED else {}
    args |= {"reducer": reducer} if op in REDUCING else {}
    expected = expected_results(op, inputs, root, reducer)
    if op in ("broadcast", "scatter"):
        inputs = [x if rank == root else None for rank, x in enumerate(inputs)]
    for actual, wanted in zip(call(op, x=inputs, **args), expected, strict=True):
        if wanted is None:
            assert actual is None
        elif op in MOVING:
            assert_same_bits(actual, np.asarray(wanted))
        else:
            assert_close(actual, wanted, dtype, ulps=8, scale=size, note=f"{op} {reducer} {dtype}")


def check_every_shape(call, rng, size):
    for op in MOVING + REDUCING:
        for shape in [(), (0,), (3, 0), (7, 11), (70_001,)]:
            check_collective(call, rng, size, op, "float32", shape)


def expected_along(op, inputs, root, axis):
    size = len(inputs)
    if op == "all_to_all":
        pieces = [np.array_split(x, size, axis) for x in inputs]
        return [np.concatenate([own[rank] for own in pieces], axis) for rank in range(size)]
    if "scatter" in op:
        return np.array_split(inputs[root] if op == "scatter" else sum(inputs), size, axis)
    whole = np.concatenate(inputs, axis)
    return [whole if op == "all_gather" or rank == root else None for rank in range(size)]


def check_unequal_lengths(call, rng, size):
    for op in ["gather", "scatter", "all_gather", "all_to_all", "reduce_scatter"]:
        for axis, most in [(0, 2), (-1, 9), (0, 40_000)]:
            lengths = rng.integers(most, size=size if op != "reduce_scatter" else 1)
            shapes = [(n, 3) if axis == 0 else (3, n) for n in np.resize(lengths, size)]
            inputs = [rng.integers(-99, 99, shape, np.int16) for shape in shapes]
            root = int(rng.integers(size))
            results = call(op, x=inputs, axis=axis, **({"root": root} if op in ROOTED else {}))
            for actual, wanted in zip(results, expected_along(op, inputs, root, axis), strict=True):
                if wanted is None:
                    assert actual is None
                else:
                    assert_same(actual, wanted, f"{op} {shapes}")


def check_every_dtype(call, rng, size, dtypes):
    for dtype in dtypes:
        for op in MOVING + REDUCING:
            check_collective(call, rng, size, op, dtype)
        for reducer in ["prod", "min", "max"] if "complex" not in dtype else []:
            check_collective(call, rng, size, "all_reduce", dtype, reducer=reducer)


def check_nan_wins(call, size):
    inputs = [np.float32([rank, -rank, np.inf]) for rank in range(size)]
    inputs[-1] = np.float32([np.nan, -9, -np.inf])
    for reducer in ("min", "max"):
        for actual in call("all_reduce", x=inputs, reducer=reducer):
            assert_same(actual, COMBINE[reducer].reduce(inputs))


def together(*calls):
    """Makes (client, op, args) calls at the same time. Gives each one's result or its error."""

    def outcome(call):
        client, op, args = call
        try:
            return client.call(op, **args)
        except arrayd.Error as error:
            return error

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(outcome, calls))


def codes(outcomes):
    return [getattr(outcome, "code", None) for outcome in outcomes]
