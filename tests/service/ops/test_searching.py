"""Operations that find positions, or count them."""

import numpy as np
import pytest

from oracle import assert_close, assert_same, assert_same_bits
from samples import COMPLEX, SOME_DTYPES, random_shape, sample, sample_bits


def test_nonzero(client, rng):
    for shape in [(0,), (3, 0), (70_001,), *(random_shape(rng) for _ in range(20))]:
        x = sample(rng, shape, "int8") // 4
        assert_same(client.call("nonzero", x=x), np.nonzero(x), shape)
    assert_same(client.call("nonzero", x=np.array([0, np.nan, 1j, -0.0])), [[1, 2]])
    assert_same(client.call("nonzero", x=np.zeros((2, 2))), np.empty((2, 0), int))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dtype", [dtype for dtype in SOME_DTYPES if dtype not in COMPLEX])
def test_searchsorted(client, rng, dtype, side):
    kind = np.dtype(dtype).kind
    if kind == "f":
        least = np.finfo(dtype).smallest_subnormal
        edges = [-np.inf, np.inf, np.nan, 0, -0.0, least, -least, np.finfo(dtype).min]
    else:
        edges = [False, True] if kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    values = np.concatenate([np.array(edges, dtype), sample_bits(rng, 30, dtype)])
    for table in [np.tile(values, 2), values[-20:], values[:0]]:
        x = np.sort(table)
        expected = np.searchsorted(x, values, side)
        assert_same(client.call("searchsorted", x=x, values=values, side=side), expected)
    order = np.argsort(values)
    actual = client.call("searchsorted", x=values, values=values, side=side, sorter=order)
    assert_same(actual, np.searchsorted(values, values, side, order))


@pytest.mark.parametrize("values", [300, 0.1, [[-1, 1.5]]])
def test_searchsorted_compares_in_a_common_dtype(client, values):
    for x in [np.uint8([0, 1, 2, 255]), np.float32([0, 0.1, 2])]:
        actual = client.call("searchsorted", x=x, values=values, side="right")
        assert_same(actual, np.searchsorted(x, values, "right"))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64"])
def test_bincount(client, rng, dtype):
    x, weights = abs(sample(rng, 5000, dtype)), sample(rng, 5000)
    for minlength in (0, 20):
        counts = client.call("bincount", x=x, minlength=minlength)
        assert_same(counts, np.bincount(x, minlength=minlength))
    sums = client.call("bincount", x=x, weights=weights)
    assert_close(sums, np.bincount(x, weights))
    assert_same_bits(client.call("bincount", x=x[::-1], weights=weights[::-1]), sums)


def test_bincount_of_nothing(client):
    assert_same(client.call("bincount", x=[]), np.empty(0, int))
    assert_same(client.call("bincount", x=[], weights=[], minlength=2), [0.0, 0.0])


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("nonzero", {"x": 1}, "x"),
        ("searchsorted", {"x": [[1]], "values": 1}, "x"),
        ("searchsorted", {"x": [1], "values": np.array(1j)}, "values"),
        ("searchsorted", {"x": [1, 2], "values": 1, "sorter": [0]}, "sorter"),
        ("searchsorted", {"x": [1, 2], "values": 1, "sorter": [0, 2]}, "sorter"),
        ("bincount", {"x": [1, -1]}, "x"),
        ("bincount", {"x": [1, 2**63 - 1]}, "x"),
        ("bincount", {"x": [0.5]}, "x"),
        ("bincount", {"x": [1, 2], "weights": [1]}, "weights"),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, args, param)
