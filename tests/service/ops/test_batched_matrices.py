"""Batches of matrices that have kernels of their own, at every edge between those kernels."""

import numpy as np
import pytest

from matrices import assert_near, each_dtype, each_triangle, factor_of, positive_definite, triangle
from oracle import assert_same, widen


@each_dtype
@pytest.mark.parametrize("first", range(33, 129, 16))
def test_every_medium_order_of_cholesky(client, rng, dtype, first):
    for n in range(first, first + 16):
        upper, clean = bool(n % 2), bool(n % 3)
        a, inside = positive_definite(rng, (3,), n, dtype), triangle(n, upper)
        factor = client.call("cholesky", x=np.where(inside, a, np.nan), upper=upper, clean=clean)
        assert_near(np.where(inside, factor, 0), factor_of(widen(a), upper), dtype, n)
        assert_same(factor[:, ~inside], np.full_like(a, 0 if clean else np.nan)[:, ~inside])


@each_dtype
@each_triangle
@pytest.mark.parametrize("n", [37, 128])
def test_medium_matrices_fail_alone(client, rng, dtype, upper, n):
    a = positive_definite(rng, (6,), n, dtype)
    expected = factor_of(widen(a), upper)
    a[0, 0, 0], a[2, n - 1, n - 1], a[3, 20, 20] = 0, -1, np.inf
    a[4, 30, 7] = a[4, 7, 30] = np.nan
    reply = client.call("cholesky", x=a, upper=upper, on_error="info")
    assert_same(reply["info"], np.int32([1, 0, n, 21, 31, 0]))
    assert_near(reply["factor"][[1, 5]], expected[[1, 5]], dtype)


@each_triangle
@pytest.mark.parametrize("clean", [False, True])
def test_medium_matrices_are_overwritten(client, rng, upper, clean):
    a, inside = positive_definite(rng, (700,), 37, "float32"), triangle(37, upper)
    client.put("a", a)
    client.call("cholesky", x="a", upper=upper, clean=clean, overwrite=True)
    expected = np.where(inside | clean, factor_of(widen(a), upper), a)
    assert_near(client.get("a"), expected, "float32")
