"""Sorting, numbering, joining and combining the values of ragged lists."""

import itertools

import numpy as np
import pytest

from oracle import assert_same, assert_same_bits
from orders import awkward, sort_keys, stable_order
from samples import offsets_of, sample

LAYOUTS = {
    "no lists": offsets_of([], 2),
    "empty lists": offsets_of([0, 0, 0]),
    "a few": offsets_of([3, 0, 1, 6, 0, 0, 2, 4], 2),
}
each_layout = pytest.mark.parametrize("offsets", LAYOUTS.values(), ids=LAYOUTS)


def lists_of(offsets):
    return [range(start, end) for start, end in itertools.pairwise(offsets)]


def check_sorts(client, x, offsets, descending=False):
    listed = slice(offsets[0], offsets[-1])
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    order = offsets[0] + np.lexsort([*sort_keys(x[listed], descending), owners])
    values, positions = x.copy(), np.full(len(x), -1)
    values[listed], positions[listed] = x[order], order - offsets[owners]
    args = {"x": x, "offsets": offsets, "descending": descending}
    assert_same(client.call("segment_argsort", **args), positions)
    assert_same_bits(client.call("segment_sort", **args), values)


@pytest.mark.parametrize("dtype", ["bool", "int16", "uint32", "int64", "float32", "float64"])
def test_sorting_lists_of_every_size(client, rng, dtype):
    sizes = [(1 << bits) + more for bits in range(14) for more in (0, 1)]
    mixed = rng.permutation([*sizes, *rng.poisson(4, 300), *rng.poisson(20, 300), 0, 17_000])
    offsets = offsets_of([*rng.poisson(4, 300), *[16] * 70, *[0] * 200, *mixed], 5)
    x = awkward(rng, (offsets[-1] + 9,), dtype)
    check_sorts(client, x, offsets)
    check_sorts(client, x, offsets, descending=True)


@each_layout
def test_sorting_few_lists(client, rng, offsets):
    for spare in (0, 5000):
        check_sorts(client, sample(rng, offsets[-1] + spare), offsets)


def test_each_column_is_sorted_on_its_own(client, rng):
    offsets, x = LAYOUTS["a few"], sample(rng, (21, 2, 3))
    values, positions = x.copy(), np.full(x.shape, -1)
    for rows in lists_of(offsets):
        values[rows], positions[rows] = np.sort(x[rows], axis=0), stable_order(x[rows], 0)
    assert_same(client.call("segment_sort", x=x, offsets=offsets), values)
    assert_same(client.call("segment_argsort", x=x, offsets=offsets), positions)


@each_layout
@pytest.mark.parametrize("spare", [None, 3])
def test_index_and_broadcast(client, rng, offsets, spare):
    length, x = int(offsets[-1]) + (spare or 0), sample(rng, (len(offsets) - 1, 2))
    owners, positions, spread = (
        np.full(length, -1),
        np.full(length, -1),
        np.zeros((length, 2), "f4"),
    )
    for i, rows in enumerate(lists_of(offsets)):
        owners[rows], positions[rows], spread[rows] = i, range(len(rows)), x[i]
    args = {"offsets": offsets.astype("uint8"), "length": spare and length}
    result = client.call("segment_index", **args)
    assert_same(result["list"], owners)
    assert_same(result["position"], positions)
    assert_same(client.call("segment_broadcast", x=x, **args), spread)


@pytest.mark.parametrize(("count", "trailing"), [(1, ()), (2, (3,)), (7, ())])
def test_concatenate(client, rng, count, trailing):
    offsets = [offsets_of(rng.poisson(1, 30), start) for start in range(count)]
    dtypes = itertools.cycle(["int8", "float32"])
    x = [sample(rng, (own[-1] + 2, *trailing), next(dtypes)) for own in offsets]
    parts = [x[i][offsets[i][j] : offsets[i][j + 1]] for j in range(30) for i in range(count)]
    result = client.call("segment_concatenate", x=x, offsets=offsets)
    assert_same(result["values"], np.concatenate(parts))
    assert_same(result["offsets"], offsets_of(np.diff(offsets).sum(0)))


def assert_tuples(result, lists, n):
    flat = [each for tuples in lists for each in tuples]
    assert_same(result["indices"], np.array(flat, np.int64).reshape(-1, n).T)
    assert_same(result["offsets"], offsets_of(map(len, lists)))


@each_layout
@pytest.mark.parametrize("replacement", [False, True])
def test_combinations(client, offsets, replacement):
    choose = itertools.combinations_with_replacement if replacement else itertools.combinations
    for n, local in [(1, False), (2, False), (3, True), (5, False)]:
        lists = [range(len(rows)) if local else rows for rows in lists_of(offsets)]
        args = {"offsets": offsets, "n": n, "replacement": replacement, "local": local}
        expected = [list(choose(rows, n)) for rows in lists]
        assert_tuples(client.call("segment_combinations", **args), expected, n)


@pytest.mark.parametrize(("n", "length"), [(2, 300), (3, 40), (16, 19)])
def test_combinations_of_a_long_list(client, n, length):
    offsets = offsets_of([n, length, n - 1])
    expected = [list(itertools.combinations(rows, n)) for rows in lists_of(offsets)]
    assert_tuples(client.call("segment_combinations", offsets=offsets, n=n), expected, n)


@pytest.mark.parametrize(("count", "local"), [(1, False), (2, False), (4, True)])
def test_cartesian(client, rng, count, local):
    for list_count in (0, 25):
        offsets = [offsets_of(rng.poisson(2, list_count), start) for start in range(count)]
        factors = [[range(len(rows)) if local else rows for rows in lists_of(o)] for o in offsets]
        expected = [list(itertools.product(*lists)) for lists in zip(*factors, strict=True)]
        result = client.call("segment_cartesian", offsets=offsets, local=local)
        assert_tuples(result, expected, count)


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("segment_combinations", {"offsets": [0, 10**6]}),
        ("segment_combinations", {"offsets": [0, 2**45], "n": 16}),
        ("segment_cartesian", {"offsets": [[0, 2**32]] * 2}),
    ],
)
def test_too_many_tuples(refuse, op, args):
    assert "tuples" in refuse(op, args, "offsets", "too_large").message


@pytest.mark.parametrize("offsets", [[0, 9, 3], [-1, 2], [0, 2**62], [9000, 0] * 99, [], [[0]]])
def test_bad_offsets(refuse, offsets):
    offsets, x = np.array(offsets, np.int64), np.ones(9000, "f4")
    for op, args in {
        "segment_sort": {"x": x, "offsets": offsets},
        "segment_argsort": {"x": x.reshape(-1, 2), "offsets": offsets},
        "segment_index": {"offsets": offsets},
        "segment_broadcast": {"x": x[: max(len(offsets) - 1, 0)], "offsets": offsets, "length": 9},
        "segment_concatenate": {"x": [x], "offsets": [offsets]},
        "segment_combinations": {"offsets": offsets},
        "segment_cartesian": {"offsets": [offsets, offsets]},
    }.items():
        refuse(op, args, "offsets")


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("segment_sort", {"x": 1, "offsets": [0]}, "x"),
        ("segment_sort", {"x": np.array([1j]), "offsets": [0]}, "x"),
        ("segment_index", {"offsets": [0, 3], "length": 2}, "offsets"),
        ("segment_broadcast", {"x": [1, 2], "offsets": [0, 3]}, "x"),
        ("segment_concatenate", {"x": [[1], [2]], "offsets": [[0, 1]]}, "offsets"),
        ("segment_concatenate", {"x": [[1], [[2]]], "offsets": [[0, 1], [0, 1]]}, "x"),
        ("segment_cartesian", {"offsets": [[0, 1], [0, 1, 2]]}, "offsets"),
        ("segment_cartesian", {"offsets": [[0, 1]] * 17}, "offsets"),
        ("segment_cartesian", {"offsets": []}, "offsets"),
        ("segment_combinations", {"offsets": [0, 1], "n": 17}, "n"),
        ("segment_combinations", {"offsets": [0, 1], "n": 0}, "n"),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, args, param)


def test_results_that_do_not_fit_stream(tight):
    first, second = np.triu_indices(300, 1)
    assert_same(tight.call("segment_combinations", offsets=[0, 300])["indices"], [first, second])
    offsets = offsets_of([70_000, 0, 5])
    assert_same(
        tight.call("segment_broadcast", x=[7, 8, 9], offsets=offsets), [7] * 70_000 + [9] * 5
    )
