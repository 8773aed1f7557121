"""Reducing, picking from and filtering ragged lists."""

import numpy as np
import pytest

from oracle import REDUCERS, assert_close, assert_same, assert_same_bits, check_segment_reduce
from samples import SOME_DTYPES, offsets_of, pick, sample, sample_factors, sample_for

# Kernels cut the sequence of values and list ends into pieces of these sizes.
TILES = [32, 128, 896, 1920, 3968]
# A reducer for each size and kind of accumulator.
TILE_CASES = [
    ("sum", "int64"),
    ("sum", "float32"),
    ("argmax", "int32"),
    ("var", "float64"),
    ("prod", "complex64"),
    ("prod", "complex128"),
]
BAD_OFFSETS = {
    "decreasing": [0, 6, 4, 10],
    "negative": [-1, 4, 6, 10],
    "past-the-end": [0, 4, 6, 11],
    "far-past-the-end": [0, 2**40, 2**41, 2**62],
    "spike": [0, 2**63 - 1, 6, 10],
    "pit": [0, -(2**63), 6, 10],
    "unsigned": np.uint64([0, 4, 6, 2**64 - 1]),
    "fractional": [0, 1.5, 6, 10],
    "two-dimensions": [[0, 4], [6, 10]],
    "no-entries": np.int64([]),
}


def offsets_around(tile, shift):
    """Lists that end `shift` items from a tile's edge: whole, empty, spanning, and many empty."""
    ends = [tile, 2 * tile, 2 * tile + 1, 5 * tile, *range(6 * tile - 1, 7 * tile + 2), 9 * tile]
    return np.r_[0, np.array(ends) + shift - np.arange(len(ends))]


def check(client, rng, reducer, dtype, offsets, trailing=()):
    x = sample_for(reducer, rng, (int(offsets[-1]), *trailing), dtype)
    check_segment_reduce(client, reducer, x, offsets)


@pytest.mark.parametrize("reducer", [*REDUCERS, "count"])
def test_every_reducer(client, rng, reducer):
    for dtype in SOME_DTYPES:
        check(client, rng, reducer, dtype, offsets_of([0, *rng.poisson(3, 30), 150, 0], start=2))


@pytest.mark.parametrize("reducer", ["sum", "prod", "argmin", "nanmax", "std", "any", "count"])
def test_random_lengths_and_trailing_axes(client, rng, reducer):
    for _ in range(10):
        lengths = rng.geometric(1 / pick(rng, [1.2, 5, 300]), rng.integers(1, 60)) - 1
        offsets = offsets_of(lengths, start=pick(rng, [0, 1, 1000]))
        trailing = pick(rng, [(), (), (1,), (3,), (2, 5)]) if reducer != "count" else ()
        x = sample_for(reducer, rng, (offsets[-1] + pick(rng, [0, 9]), *trailing), "float32")
        check_segment_reduce(client, reducer, x, offsets)


@pytest.mark.parametrize("tile", TILES)
@pytest.mark.parametrize(("reducer", "dtype"), TILE_CASES)
def test_tile_boundaries(client, rng, tile, reducer, dtype):
    for shift in range(-2, 3):
        check(client, rng, reducer, dtype, offsets_around(tile, shift))
        check(client, rng, reducer, dtype, np.r_[0, tile * np.array([1, 2, 2, 5]) + shift])
        check(client, rng, reducer, dtype, np.array([0, tile + shift]))


@pytest.mark.parametrize(("reducer", "dtype"), TILE_CASES)
def test_lists_that_span_many_tiles(client, rng, reducer, dtype):
    tile = max(TILES)
    lengths = [3, 130 * tile + 7, 0, 5, 31 * tile, 32 * tile, 33 * tile, 1]
    check(client, rng, reducer, dtype, offsets_of(lengths))


@pytest.mark.parametrize("mean_length", [0.05, 4, 200])
def test_very_many_lists(client, rng, mean_length):
    offsets = offsets_of(rng.poisson(mean_length, int(2_000_000 / (mean_length + 4))))
    x = sample(rng, offsets[-1], "int32").astype(np.float32)
    totals = np.r_[0, np.cumsum(x, dtype=np.float64)][offsets]
    actual = client.call("segment_reduce", x=x, offsets=offsets, reducer="sum")
    assert_same(actual, np.diff(totals).astype(np.float32))


@pytest.mark.parametrize(("length", "offsets"), [(0, [0]), (5, [3]), (0, [0, 0, 0]), (5, [5, 5])])
@pytest.mark.parametrize("reducer", ["sum", "argmax", "mean"])
def test_no_lists_or_no_values(client, length, offsets, reducer):
    check_segment_reduce(client, reducer, np.ones(length, np.float32), offsets)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_offset_dtypes(client, rng, dtype):
    check(client, rng, "sum", "float32", np.array([1, 4, 4, 9], dtype))


@pytest.mark.parametrize(
    ("reducer", "x", "offsets", "expected"),
    [
        ("sum", [1e17, 1.0, 1.0], [0, 1, 3], [1e17, 2]),
        ("sum", [np.inf, 1.0, np.nan, 2.0], [0, 1, 2, 3, 4], [np.inf, 1, np.nan, 2]),
        ("argmin", [1, 2, 6, 4, 5, 7], [0, 2, 2, 5, 6], [0, -1, 1, 0]),
        ("argmax", [-np.inf, 0, np.nan, np.nan], [0, 1, 4], [0, 1]),
        ("max", [1.0, np.nan, 2.0], [0, 2, 3, 3], [np.nan, 2, -np.inf]),
    ],
)
def test_edge_values(client, reducer, x, offsets, expected):
    assert_same(client.call("segment_reduce", x=x, offsets=offsets, reducer=reducer), expected)


@pytest.mark.parametrize("prefix", ["", "nan"])
@pytest.mark.parametrize("reducer", ["sum", "prod", "min", "max"])
def test_initial(client, prefix, reducer):
    x, offsets = np.float32([1, 2, 5, 7]), [0, 2, 2, 4]
    actual = client.call(
        "segment_reduce", x=x, offsets=offsets, reducer=prefix + reducer, initial=3
    )
    lists = np.split(x, offsets[1:-1])
    assert_close(actual, [getattr(np, reducer)(values, initial=3) for values in lists])


def test_initial_counts_once_in_a_list_that_spans_tiles(client):
    args = {"x": np.ones(50_000, np.int64), "offsets": [0, 50_000], "reducer": "sum"}
    assert_same(client.call("segment_reduce", **args, initial=7), [50_007])


@pytest.mark.parametrize(
    "offsets",
    [np.array([0, 5, 996, 1000]), np.r_[0, np.add.outer(TILES, [-1, 0, 1]).ravel(), 12_000]],
    ids=["three-lists", "tile-boundaries"],
)
def test_complex_product_is_identical_on_every_run(client, stream, rng, offsets):
    x = sample_factors(rng, offsets[-1], "complex64")
    first = check_segment_reduce(client, "prod", x, offsets)
    client.put("x", x, device=0)
    product = {"op": "segment_reduce", "x": "x", "offsets": offsets, "reducer": "prod"}
    for size in rng.integers(1, 20_000, 50).tolist():
        # The freed NaNs are what the next calls' scratch memory is made of.
        client.call("full", shape=[size], value=np.nan, device=0, out="dirt")
        client.delete("dirt")
        assert_same_bits(np.stack(list(stream.map([product] * 20))), np.tile(first, (20, 1)))


def test_offsets_for_a_longer_array(refuse, rng):
    args = {"x": sample(rng, 500, "complex64"), "offsets": [0, 5, 996, 1000], "reducer": "prod"}
    refuse("segment_reduce", args, "offsets")


@pytest.mark.parametrize("case", BAD_OFFSETS)
@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("segment_reduce", {"reducer": "sum", "out": "y"}),
        ("segment_reduce", {"reducer": "count"}),
        ("segment_take", {"index": [0, 0, 0]}),
        ("segment_filter", {"mask": [True] * 10}),
    ],
)
def test_bad_offsets(client, refuse, case, op, args):
    client.put("offsets", BAD_OFFSETS[case])
    refuse(op, {"x": np.ones(10, np.float32), "offsets": "offsets", **args}, "offsets")


def test_one_bad_offset_among_many(refuse, rng):
    x = np.ones(300_000, np.float32)
    for position in [1, *TILES, 99_999, *rng.integers(1, 100_000, 5)]:
        offsets = np.arange(0, 300_001, 3)
        offsets[position] -= 4
        refuse("segment_reduce", {"x": x, "offsets": offsets, "reducer": "sum"}, "offsets")


def test_shuffled_offsets(refuse, rng):
    args = {"x": np.ones(50_000, np.float32), "reducer": "argmax"}
    refuse(
        "segment_reduce", {**args, "offsets": np.r_[0, rng.permutation(50_000), 50_000]}, "offsets"
    )


@pytest.mark.parametrize(
    ("dtype", "trailing"), [("float32", ()), ("int8", (3,)), ("complex128", ())]
)
@pytest.mark.parametrize("fill", [{}, {"fill": -7}])
def test_take(client, rng, dtype, trailing, fill):
    lengths = rng.poisson(2, 3000)
    offsets = offsets_of(lengths, start=3)
    x = sample(rng, (offsets[-1], *trailing), dtype)
    index = rng.integers(-1, lengths)
    expected = x[offsets[:-1] + index]
    expected[index == -1] = fill.get("fill", 0)
    assert_same(client.call("segment_take", x=x, offsets=offsets, index=index, **fill), expected)


def test_take_from_no_values(client):
    actual = client.call("segment_take", x=np.empty(0), offsets=[0, 0], index=[-1], fill=np.nan)
    assert_same(actual, [np.nan])


@pytest.mark.parametrize("fraction", [0, 0.4, 1])
@pytest.mark.parametrize(("count", "trailing"), [(0, ()), (50, (2, 3)), (200_000, ())])
def test_filter(client, rng, fraction, count, trailing):
    offsets = offsets_of(rng.poisson(3, count), start=4)
    x = sample(rng, (offsets[-1] + 5, *trailing))
    mask = rng.random(len(x)) < fraction
    result = client.call("segment_filter", x=x, offsets=offsets, mask=mask)
    listed = slice(offsets[0], offsets[-1])
    assert_same(result["values"], x[listed][mask[listed]])
    kept_before = np.r_[0, np.cumsum(mask)][offsets]
    assert_same(result["offsets"], kept_before - kept_before[0])


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("segment_reduce", {"reducer": "median"}, "reducer"),
        ("segment_reduce", {"reducer": "mean", "initial": 1}, "initial"),
        ("segment_reduce", {"reducer": "sum", "initial": [1, 2]}, "initial"),
        ("segment_reduce", {"reducer": "sum", "x": 1.0}, "x"),
        ("segment_take", {"index": [2, -1, 0]}, "index"),
        ("segment_take", {"index": [0, 0, 0]}, "index"),
        ("segment_take", {"index": [0, -1, -2]}, "index"),
        ("segment_take", {"index": [0, -1, 2**63 - 1]}, "index"),
        ("segment_take", {"index": [0, -1]}, "index"),
        ("segment_filter", {"mask": [True] * 4}, "mask"),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, {"x": np.arange(5.0), "offsets": [0, 2, 2, 5], **args}, param)
