"""Kernel matrices and products, against their formulas in double precision."""

import numpy as np
import pytest

from harness import ON_GPU
from matrices import assert_near, kernel_matrix
from oracle import assert_same
from samples import sample

each_real_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


def kernels(rng, d):
    sigma = d**0.5
    return [
        {"name": "gaussian", "sigma": sigma},
        {"name": "gaussian", "sigma": (sigma * rng.uniform(0.5, 2, d)).tolist()},
        {"name": "laplacian", "sigma": sigma},
        *({"name": "matern", "sigma": sigma, "nu": nu} for nu in (0.5, 1.5, 2.5)),
        {"name": "linear", "beta": 0.5, "gamma": 2},
        {"name": "polynomial", "beta": -0.25, "gamma": 1 / d, "degree": 3},
        {"name": "sigmoid", "beta": 0.1, "gamma": 1 / d},
    ]


@each_real_dtype
@pytest.mark.parametrize(("d", "t"), [(1, 1), (3, 5), (32, 1), (200, 70)])
def test_every_kernel(client, rng, dtype, d, t):
    x, y, v, w = (sample(rng, shape, dtype) for shape in [(131, d), (77, d), (77, t), (131, t)])
    for kernel in kernels(rng, d):
        k, args = kernel_matrix(x, y, kernel), {"x": x, "y": y, "kernel": kernel}
        assert_near(client.call("kernel_matrix", **args), k, dtype, kernel)
        assert_near(client.call("kernel_matvec", **args, v=v), k @ v, dtype, kernel)
        assert_near(client.call("kernel_dmmv", **args, v=v, w=w), k.T @ (k @ v + w), dtype, kernel)
        paired = client.call("kernel_matrix", x=x[:77], y=y, kernel=kernel, diag=True, jitter=2)
        assert_near(paired, k.diagonal() + 2, dtype, kernel)


def test_vectors_defaults_and_promotion(client, rng):
    x, v, kernel = sample(rng, (9, 2)), sample(rng, 9, "int32"), {"name": "gaussian"}
    k, args = kernel_matrix(x, x, kernel), {"x": x, "kernel": kernel}
    assert_near(client.call("kernel_matrix", **args, jitter=0.5), k + np.eye(9) / 2, np.float32)
    assert_near(client.call("kernel_matvec", **args, v=v), k @ v)
    assert_near(client.call("kernel_dmmv", **args, v=v), k.T @ k @ v)
    assert_near(client.call("kernel_dmmv", **args, w=v), k.T @ v)


def test_no_points(client):
    args = {"x": np.ones((3, 2)), "y": np.ones((0, 2)), "kernel": {"name": "linear"}}
    assert_same(client.call("kernel_matrix", **args), np.empty((3, 0)))
    assert_same(client.call("kernel_matvec", **args, v=np.empty(0)), np.zeros(3))
    assert_same(client.call("kernel_dmmv", **args, w=np.ones(3)), np.empty(0))


def test_close_points_far_from_the_origin_give_a_semidefinite_matrix(client):
    x = np.linspace(500, 501, 513, dtype=np.float32)
    k = client.call("kernel_matrix", x=x, kernel={"name": "gaussian", "sigma": 1})
    assert np.linalg.eigvalsh(k.astype(float)).min() > -1e-4


@pytest.mark.parametrize("d", [3, 32, 200])
@pytest.mark.parametrize("name", ["gaussian", "laplacian"])
def test_products_are_accurate_far_from_the_origin(client, rng, d, name):
    x, v = sample(rng, (300, d)) + 1000, sample(rng, 300)
    kernel = {"name": name, "sigma": d**0.5}
    expected = kernel_matrix(x, x, kernel) @ v
    assert_near(client.call("kernel_matvec", x=x, v=v, kernel=kernel), expected, np.float32)


@pytest.mark.slow
@each_real_dtype
@pytest.mark.parametrize(("d", "t"), [(5, 1), (8, 3), (30, 1)])
def test_gaussian_products_of_clusters_of_every_width(client, rng, dtype, d, t):
    """A GPU chooses its formula for each run of points, by how far they spread."""
    spreads = [0.01, 0.5, 1, 1.4, 2, 4, 30]
    clusters = [s * sample(rng, (1500, d), dtype) + 300 * i for i, s in enumerate(spreads)]
    x = np.concatenate(clusters)
    centres = x[:: 9 if ON_GPU else 45]
    y = centres + sample(rng, centres.shape, dtype) / 4
    v = abs(sample(rng, (len(y), t), dtype))
    for sigma in (d**0.5, (d**0.5 * rng.uniform(0.8, 1.25, d)).tolist()):
        kernel = {"name": "gaussian", "sigma": sigma}
        actual = client.call("kernel_matvec", x=x, y=y, v=v, kernel=kernel)
        expected = kernel_matrix(x, y, kernel) @ v
        for rows in np.split(np.arange(len(x)), len(spreads)):
            assert_near(actual[rows], expected[rows], dtype, (rows[0], sigma))


@each_real_dtype
@pytest.mark.parametrize("d", [3, 8, 200])
def test_gaussian_products_with_points_that_are_not_finite(client, rng, dtype, d):
    x, y, v = (sample(rng, shape, dtype) for shape in [(300, d), (70, d), 70])
    kernel = {"name": "gaussian", "sigma": d**0.5}
    expected = kernel_matrix(x, y[2:], kernel) @ v[2:]
    y[0, 1], y[1] = np.inf, np.finfo(dtype).max
    assert_near(client.call("kernel_matvec", x=x, y=y, v=v, kernel=kernel), expected, dtype)
    x[0, 0] = np.nan
    actual = client.call("kernel_matvec", x=x, y=y, v=v, kernel=kernel)
    assert np.isnan(actual[0])
    assert_near(actual[1:], expected[1:], dtype)
    y[2, 0] = np.nan
    assert np.isnan(client.call("kernel_matvec", x=x, y=y, v=v, kernel=kernel)).all()


def test_products_never_hold_the_matrix(client, rng):
    x, v = sample(rng, (100_000, 3)), sample(rng, 100_000)
    reply = client.request("kernel_dmmv", x=x, v=v, kernel={"name": "gaussian"}, dry_run=True)
    assert reply.stats["peak_device_bytes"] < 4 * len(x) ** 2 / 100


@pytest.mark.parametrize(
    ("changes", "param"),
    [
        ({"kernel": {"name": "rbf"}}, "name"),
        ({"kernel": {"name": "gaussian", "gamma": 1}}, "kernel"),
        ({"kernel": {"name": "gaussian", "sigma": 0}}, "kernel"),
        ({"kernel": {"name": "gaussian", "sigma": [1, "NaN"]}}, "kernel"),
        ({"kernel": {"name": "gaussian", "sigma": [1, 2, 3]}}, "kernel"),
        ({"kernel": {"name": "gaussian", "sigma": []}}, "kernel"),
        ({"kernel": {"name": "matern"}}, "kernel"),
        ({"kernel": {"name": "matern", "nu": 1}}, "kernel"),
        ({"kernel": {"name": "polynomial"}}, "kernel"),
        ({"kernel": {"name": "linear", "sigma": 1}}, "kernel"),
        ({"x": np.ones((3, 2), complex)}, "x"),
        ({"x": np.ones((1, 3, 2))}, "x"),
        ({"x": np.ones((3, 0))}, "x"),
        ({"y": np.ones((4, 3))}, "y"),
        ({"v": np.ones(3)}, "v"),
        ({"v": None}, "v"),
        ({"w": np.ones(4)}, "w"),
        ({"w": np.ones((3, 2))}, "w"),
    ],
)
def test_bad_input(refuse, changes, param):
    args = {"x": np.ones((3, 2)), "y": np.ones((4, 2)), "v": np.ones(4)}
    refuse("kernel_dmmv", {**args, "kernel": {"name": "gaussian"}, **changes}, param)
