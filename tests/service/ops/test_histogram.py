"""Histograms against NumPy's."""

import numpy as np
import pytest

from oracle import assert_close, assert_same, assert_same_bits, widen
from samples import sample


def check(client, x, **args):
    result = client.call("histogram", x=x, **args)
    counts, edges = np.histogram(x, **{k: widen(v) for k, v in args.items()})
    assert_same(result["edges"], edges.astype(np.float64))
    dtype = "float64" if "weights" in args else "int64"
    assert_close(result["counts"], counts, dtype, ulps=1024, note=args)
    return result["counts"]


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize(
    "args",
    [{}, {"bins": 1}, {"bins": 7, "range": [-1, 2.5]}, {"bins": np.array([-2, -0.5, 0, 0, 1, 9])}],
    ids=["default", "one-bin", "range", "edges"],
)
def test_counts(client, rng, dtype, args):
    check(client, sample(rng, (50, 41), dtype), **args)


@pytest.mark.parametrize("bins", [3, 1000, 100_000])
def test_many_values(client, rng, bins):
    check(client, sample(rng, 1_000_003), bins=bins, range=[-3, 3])


def test_values_on_and_beside_every_edge(client):
    edges = np.linspace(-0.7, 2.3, 101)
    x = np.concatenate([edges, np.nextafter(edges, 9), np.nextafter(edges, -9)])
    check(client, x, bins=100, range=[-0.7, 2.3])
    check(client, x, bins=edges)


@pytest.mark.parametrize("x", [np.empty(0), np.full(100_000, 2.5)], ids=["empty", "constant"])
def test_range_of_degenerate_data(client, x):
    check(client, x, bins=4)


def test_non_finite_values_fall_in_no_bin(client):
    result = client.call("histogram", x=[np.nan, -np.inf, 0.5, np.inf], bins=2, range=[0, 2])
    assert_same(result["counts"], [1, 0])


def test_edges_as_a_list_or_a_name(client):
    client.put("edges", [0, 1, 4])
    for bins in ([0, 1, 4], "edges"):
        result = client.call("histogram", x=[0, 1, 2, 4, 5], bins=bins)
        assert_same(result["counts"], [1, 3])
        assert_same(result["edges"], [0.0, 1.0, 4.0])


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
@pytest.mark.parametrize("bins", [5, 3000])
def test_weights_add_up_the_same_on_every_run(client, rng, dtype, bins):
    x, weights = sample(rng, 200_000), sample(rng, 200_000, dtype)
    runs = [check(client, x, bins=bins, range=[-2, 2], weights=weights) for _ in range(2)]
    assert_same_bits(*runs)


def test_a_heavy_bin_does_not_drown_a_light_one(client):
    args = {"x": [0.5, 1.5, 1.5], "weights": [1e17, 1.0, 1.0], "bins": 2, "range": [0, 2]}
    assert_same(client.call("histogram", **args)["counts"], [1e17, 2])


@pytest.mark.parametrize(
    ("args", "param"),
    [
        ({"bins": 0}, "bins"),
        ({"bins": -1}, "bins"),
        ({"bins": [0, 2, 1]}, "bins"),
        ({"bins": [[0, 1], [2, 3]]}, "bins"),
        ({"range": [2, 1]}, "range"),
        ({"range": [0, np.inf]}, "range"),
        ({"range": [0, 1, 2]}, "range"),
        ({"weights": [1.0, 2.0]}, "weights"),
        ({"x": [1j, 2]}, "x"),
        ({"x": [1.0, np.nan]}, None),
    ],
)
def test_bad_input(refuse, args, param):
    refuse("histogram", {"x": [1.0, 2.0, 3.0], **args}, param)


def check_points(client, x, edges=None, **args):
    result = client.call("histogramdd", x=x, edges=edges, **args)
    args = {"bins": edges, **args} if edges else args
    counts, edges = np.histogramdd(widen(x), **{k: widen(v) for k, v in args.items()})
    assert_same(result["edges"], np.concatenate(edges).astype(float))
    assert_close(result["counts"], counts, "float64" if "weights" in args else "int64", ulps=64)


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
def test_points(client, rng, dtype):
    x = sample(rng, (5000, 3), dtype)
    check_points(client, x)
    check_points(client, x, bins=[2, 1, 7], weights=sample(rng, 5000))
    check_points(client, x, bins=4, range=[[-1, 1], [0, 0], [-2, 0.5]])
    check_points(client, x[:, :2], edges=[np.array([-1, 0, 0, 2]), np.array([0.5, 1])])


def test_few_points_or_many_coordinates(client, rng):
    check_points(client, np.empty((0, 2)), bins=3)
    check_points(client, sample(rng, 50))
    check_points(client, sample(rng, (500, 9)), bins=2)
    check_points(client, np.array([[np.nan, 0], [0, np.inf], [1, 1]]), range=[[0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("args", "param"),
    [
        ({"x": np.ones((2, 0))}, "x"),
        ({"x": np.ones((2, 17))}, "x"),
        ({"x": np.array([[1, np.nan]])}, "x"),
        ({"bins": [1, 2, 3]}, "bins"),
        ({"bins": 0}, "bins"),
        ({"range": [0, 1]}, "range"),
        ({"range": [[0, 1], [1, 0]]}, "range"),
        ({"weights": [1]}, "weights"),
        ({"edges": [[0, 1]]}, "edges"),
        ({"edges": [[0, 1], [1, 0]]}, "edges"),
        ({"edges": [[0, 1], [0, 1]], "bins": 1}, "edges"),
    ],
)
def test_bad_points(refuse, args, param):
    refuse("histogramdd", {"x": np.ones((3, 2)), **args}, param)
