"""Batches of matrices that have kernels of their own, at every edge between those kernels."""

import numpy as np
import pytest

from matrices import assert_near, each_dtype, each_triangle, factor_of, positive_definite, triangle
from oracle import assert_same, widen
from samples import sample, step


def as_windows(client, name, x):
    """Steps that each give `$name` the value `x`, as a window on another layout in memory."""
    batch, backwards = list(range(x.ndim - 2)), [None, None, -1]
    layouts = [
        (x, "transpose", {"axes": [*batch, x.ndim - 2, x.ndim - 1]}),
        (x.swapaxes(-1, -2), "transpose", {"axes": [*batch, x.ndim - 1, x.ndim - 2]}),
        (x.T, "transpose", {}),
        (np.concatenate([x[:1], x]), "slice", {"index": [[1, None]]}),
        (
            np.repeat(x, 2, axis=-1)[..., ::-1, :],
            "slice",
            {"index": [*(None for _ in batch), backwards, [1, None, 2]]},
        ),
    ]
    for i, (stored, _, _) in enumerate(layouts):
        client.put(f"{name}{i}", stored.copy())
    return [step(op, f"${name}", x=f"{name}{i}", **how) for i, (_, op, how) in enumerate(layouts)]


def kernels_of(server, steps, result):
    call = {"steps": steps, "return": [result], "dry_run": True, "explain": True}
    return [task["kernel"] for task in server.http("POST", "/v1/ops/run", call).json()["tasks"]]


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


@each_dtype
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (2, 1, 2),
        (3, 3, 3),
        (4, 4, 4),
        (6, 6, 3),
        (2, 32, 2),
        (10, 7, 14),
        (16, 16, 16),
        (31, 29, 17),
        (32, 32, 32),
    ],
)
def test_small_products(client, rng, dtype, m, k, n):
    a, b = sample(rng, (261, m, k), dtype), sample(rng, (261, k, n), dtype)
    a[5, -1, 0] = np.nan
    product, expected = client.call("matmul", a=a, b=b), widen(a) @ widen(b)
    assert_same(np.isnan(product), np.isnan(expected))
    assert_near(np.nan_to_num(product), np.nan_to_num(expected), dtype)


@pytest.mark.parametrize(("dtype", "m", "k", "n"), [("float32", 8, 5, 12), ("complex64", 3, 6, 10)])
def test_products_read_windows_in_place(server, client, rng, dtype, m, k, n):
    a, b = sample(rng, (300, m, k), dtype), sample(rng, (300, k, n), dtype)
    lefts, rights = as_windows(client, "a", a), as_windows(client, "b", b)
    for left, right in [*zip(lefts, rights, strict=True), *zip(lefts, rights[::-1], strict=True)]:
        steps = [left, right, step("matmul", "$c", a="$a", b="$b")]
        assert_near(client.run(steps, ["$c"])["$c"], widen(a) @ widen(b), dtype)
        assert kernels_of(server, steps, "$c") == ["small_product"]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((), (300,)),
        ((300,), (1, 1)),
        ((20, 1), (15,)),
        ((7, 1, 9), (5, 1)),
        ((3, 1, 5, 1), (4, 1, 6)),
    ],
)
def test_small_products_broadcast(client, rng, left, right):
    a, b = sample(rng, (*left, 4, 4), "float32"), sample(rng, (*right, 4, 4), "int8")
    assert_near(client.call("matmul", a=a, b=b), widen(a) @ b, "float32")
