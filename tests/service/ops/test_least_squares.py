"""What is made of singular values: least squares, pseudo-inverses and matrix norms."""

import numpy as np
import pytest

from matrices import assert_near, each_dtype
from oracle import assert_same, widen
from samples import sample


def with_values(rng, shape, values, dtype):
    """Matrices whose singular values are those, and then zeros."""
    u, _, vh = np.linalg.svd(widen(sample(rng, shape, dtype)), full_matrices=False)
    return (u[..., : len(values)] * values @ vh[..., : len(values), :]).astype(dtype)


@each_dtype
@pytest.mark.parametrize(("m", "n", "rank"), [(9, 4, 4), (3, 7, 3), (6, 6, 2), (300, 80, 50)])
def test_lstsq_is_that_of_numpy(client, rng, dtype, m, n, rank):
    a, b = with_values(rng, (m, n), np.linspace(3, 1, rank), dtype), sample(rng, (m, 2), dtype)
    x, _, _, s = np.linalg.lstsq(widen(a), widen(b), rcond=1e-4)
    reply, real = client.call("lstsq", a=a, b=b, rcond=1e-4), np.finfo(dtype).dtype
    assert_near(reply["x"], x, dtype)
    assert_near(reply["s"], s, real)
    assert_same(reply["rank"], np.int64(rank))
    assert reply["residuals"].dtype == real
    np.testing.assert_allclose(reply["residuals"], (abs(b - a @ x) ** 2).sum(0), 1e-5, 1e-20)


@pytest.mark.parametrize(("dtype", "degree"), [("float64", 11), ("float32", 6)])
def test_lstsq_does_not_square_the_condition_number(client, dtype, degree):
    a = np.vander(np.linspace(0, 1, 20_000), degree + 1).astype(dtype)
    reply = client.call("lstsq", a=a, b=a[:, 0] * 2)
    assert reply["rank"] == degree + 1
    np.testing.assert_allclose(reply["x"], 2 * np.eye(degree + 1)[0], atol=1e-6)


def test_lstsq_finds_the_rank_by_itself(client):
    reply = client.call("lstsq", a=[[1, 2], [2, 4], [3, 6]], b=[5, 10, 15])
    assert (reply["rank"], reply["residuals"].shape) == (1, ())
    assert_near(reply["x"], np.array([1.0, 2.0]))


@pytest.mark.parametrize("sides", [(8,), (8, 2), (3, 8, 2), (2, 1, 8, 1)])
def test_lstsq_broadcasts(client, rng, sides):
    a, b = sample(rng, (3, 8, 5), "float64"), sample(rng, sides, "complex64")
    reply = client.call("lstsq", a=a, b=b)
    assert_near(reply["x"], np.linalg.pinv(a) @ b)
    assert_same(reply["rank"], np.full(3, 5))


@pytest.mark.parametrize(("of_a", "of_b"), [(1e307, 1e307), (1e-300, 1e-305), (1e-150, 1e150)])
def test_lstsq_at_extreme_scales(client, rng, of_a, of_b):
    a, b = sample(rng, (30, 3), "float64"), sample(rng, (30,), "float64")
    x = client.call("lstsq", a=a * of_a, b=b * of_b)["x"]
    assert_near(x / (of_b / of_a), np.linalg.lstsq(a, b)[0])


@pytest.mark.parametrize(("m", "n", "k"), [(0, 3, 2), (3, 0, 2), (0, 0, 1), (3, 2, 0), (3, 2, 1)])
def test_nothing_and_zeros(client, m, n, k):
    a = np.zeros((m, n))
    reply = client.call("lstsq", a=a, b=np.ones((m, k)))
    assert_same(reply["x"], np.zeros((n, k)))
    assert_same(reply["residuals"], np.full(k, float(m)))
    assert reply["rank"] == 0
    assert_same(client.call("pinv", x=a), a.T)


@each_dtype
@pytest.mark.parametrize("shape", [(300, 4, 3), (2, 5, 8), (6, 6), (100, 70)])
def test_pinv(client, rng, dtype, shape):
    x = with_values(rng, shape, [4, 1], dtype)
    assert_near(client.call("pinv", x=x), np.linalg.pinv(widen(x), rtol=1e-4), dtype)


def test_pinv_takes_a_tolerance_for_each_matrix(client, rng):
    x, rtol = with_values(rng, (2, 3, 5, 4), [1, 0.1, 0.01], "float64"), [0.5, 0.05, 0.005]
    assert_near(client.call("pinv", x=x, rtol=rtol), np.linalg.pinv(x, rtol=np.array(rtol)))


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("pinv", {"x": np.ones((3, 2, 2)), "rtol": [0.1, 0.2]}, "rtol"),
        ("pinv", {"x": np.ones((2, 2)), "rtol": [0.1]}, "rtol"),
        ("lstsq", {"a": np.ones(3), "b": np.ones(3)}, "a"),
        ("lstsq", {"a": np.ones((3, 2)), "b": np.ones(2)}, "b"),
        ("lstsq", {"a": np.ones((3, 2)), "b": 1}, "b"),
        ("lstsq", {"a": np.ones((2, 3, 2)), "b": np.ones((3, 3, 1))}, "b"),
        ("lstsq", {"a": np.full((3, 2), np.nan), "b": np.ones(3)}, "a"),
        ("lstsq", {"a": np.ones((3, 2)), "b": np.full(3, np.inf)}, "b"),
        ("norm", {"x": np.full((2, 2), np.nan), "ord": 2}, "x"),
    ],
)
def test_refusals(refuse, op, args, param):
    refuse(op, args, param)


@pytest.mark.parametrize("order", [2, -2, "nuc"])
@pytest.mark.parametrize("dtype", ["int32", "float32", "complex128"])
def test_norms_of_singular_values(client, rng, order, dtype):
    x = (sample(rng, (3, 4, 9), dtype) + 1).astype(dtype)
    for axis, keepdims in [((1, 2), False), ((2, 0), True)]:
        expected = np.linalg.norm(x, order, axis, keepdims)
        assert_near(client.call("norm", x=x, ord=order, axis=axis, keepdims=keepdims), expected)
