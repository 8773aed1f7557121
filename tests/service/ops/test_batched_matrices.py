"""Batches of matrices that have kernels of their own, at every edge between those kernels."""

import numpy as np
import pytest

from matrices import (
    adjoint,
    assert_near,
    each_dtype,
    each_triangle,
    factor_of,
    only_triangle,
    positive_definite,
    triangle,
)
from oracle import assert_same, widen
from replies import warned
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
    """But for the setting of a status word."""
    call = {"steps": steps, "return": [result], "dry_run": True, "explain": True}
    tasks = server.http("POST", "/v1/ops/run", call).json()["tasks"]
    return [task["kernel"] for task in tasks if task["bytes"] > 8]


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


def needs_pivoting(rng, batch, n, dtype):
    """Well conditioned, and each matrix has its rows in another order."""
    a = sample(rng, (*batch, n, n), dtype) + 4 * n**0.5 * np.eye(n, dtype=dtype)
    return np.take_along_axis(a, rng.random((*batch, n, 1)).argsort(axis=-2), axis=-2)


@each_dtype
@pytest.mark.parametrize("n", [1, 2, 3, 4, 6, 9, 16, 17, 31, 32, 33])
def test_small_systems(client, rng, dtype, n):
    a = needs_pivoting(rng, (67,), n, dtype)
    factor = factor_of(positive_definite(rng, (67,), n, dtype), upper := bool(n % 2))
    given = {"upper": upper, "factor": only_triangle(factor, upper)}
    whole = adjoint(widen(factor)) @ factor if upper else widen(factor) @ adjoint(factor)
    for sides in (1, 7, 32):
        b = sample(rng, (67, n, sides), dtype)
        x, codes = warned(client, "solve", a=a, b=b)
        assert_near(x, np.linalg.solve(widen(a), b), dtype, sides)
        assert codes == []
        assert_near(client.call("cho_solve", **given, b=b), np.linalg.solve(whole, b), dtype, sides)
    result, expected = client.call("slogdet", x=a), np.linalg.slogdet(widen(a))
    assert_near(result["sign"], expected.sign, dtype)
    assert_near(result["logabsdet"], expected.logabsdet, a.real.dtype)


@pytest.mark.parametrize(("dtype", "n"), [("float32", 12), ("float64", 5), ("complex64", 18)])
@pytest.mark.parametrize("op", ["solve", "cho_solve", "solve_triangular"])
def test_systems_read_windows_in_place(server, client, rng, dtype, n, op):
    a, b = (
        positive_definite(rng, (37,), n, dtype) + 2 * np.tri(n, k=-1, dtype=dtype) / n,
        sample(rng, (37, n, 3), dtype),
    )
    lower = np.tril(widen(a))
    whole = {"solve": widen(a), "cho_solve": lower @ adjoint(lower), "solve_triangular": lower}[op]
    for left, right in zip(as_windows(client, "a", a), as_windows(client, "b", b), strict=True):
        steps = [
            left,
            right,
            step(op, "$x", **{"factor" if op == "cho_solve" else "a": "$a"}, b="$b"),
        ]
        assert_near(client.run(steps, ["$x"])["$x"], np.linalg.solve(whole, b), dtype)
        assert kernels_of(server, steps, "$x") == ["small_solve"]


@pytest.mark.parametrize(("dtype", "n"), [("float32", 12), ("complex64", 18)])
def test_determinants_of_windows(client, rng, dtype, n):
    a = needs_pivoting(rng, (37,), n, dtype) / (4 * n**0.5)
    for window in as_windows(client, "a", a):
        found = client.run([window, step("det", "$d", x="$a")], ["$d"])["$d"]
        assert_near(found, np.linalg.det(widen(a)), dtype)


@pytest.mark.parametrize(("op", "matrix"), [("cho_solve", "factor"), ("solve_triangular", "a")])
@pytest.mark.parametrize(("b_shape", "cap"), [((3,), None), ((2, 1, 3, 1), None), ((3,), 200_000)])
def test_the_first_singular_triangle_is_located(client, refuse, op, matrix, b_shape, cap):
    a = np.tile(np.eye(3), (4000, 1, 1))
    a[[3000, 3000, 3001, 3999], [1, 2, 0, 0], [1, 2, 0, 0]] = 0
    client.put("a", a if len(b_shape) == 1 else a[:, None, None], device="host" if cap else 0)
    args = {matrix: "a", "b": np.ones(b_shape), "max_device_memory": cap}
    error = refuse(op, args, matrix, "singular")
    assert (error.details["batch_index"], error.details["minor"]) == (3000, 2)


@pytest.mark.parametrize(("dtype", "n"), [("float32", 6), ("float32", 32), ("complex128", 17)])
def test_no_ill_conditioned_system_goes_unnoticed(client, rng, dtype, n):
    """Each is just past the limit, and is alone in its call."""
    eps = np.finfo(dtype).eps
    for _ in range(40):
        a = needs_pivoting(rng, (), n, dtype)
        a[rng.integers(n)] *= eps
        condition = np.linalg.cond(widen(a), np.inf) * eps
        row = np.abs(a).sum(axis=1).argmin()
        for wanted, codes in [(1.3, ["ill_conditioned"]), (0.4, [])]:
            scaled = a.copy()
            scaled[row] *= condition / wanted
            assert warned(client, "solve", a=scaled, b=np.ones(n, dtype))[1] == codes


@each_dtype
def test_elimination_has_room_to_grow(client, dtype):
    large = 0.75 * float(np.finfo(dtype).max)
    a = np.array([[large, large], [-large, large]], dtype)
    result = client.call("slogdet", x=a)
    assert_near(result["logabsdet"], np.log(2) + 2 * np.log(large), a.real.dtype)
    assert_near(warned(client, "solve", a=a, b=a[0])[0], np.array([0, 1], dtype))


def test_replayed_passes_wait_for_each_other_and_report(client, refuse, rng):
    turn = np.linalg.qr(sample(rng, (3000, 6, 6), "float64"))[0]
    x, a = sample(rng, (3000, 6, 6), "float64"), needs_pivoting(rng, (3000,), 6, "float64")
    for name, value in [("turn", turn), ("x", x), ("a", a)]:
        client.put(name, value)
    body = ["$x = a @ (turn @ $x)", step("solve", "$x", a="a", b="$x")]
    found = client.run(["$x = x", {"op": "loop", "times": 40, "steps": body}], ["$x"])["$x"]
    assert_near(found, np.linalg.matrix_power(turn, 40) @ x)

    client.put("ends", np.where(np.arange(3000) == 2500, 30.0, -1)[:, None, None])
    body = ["$a = a * (ends - $i)", step("solve", "$x", a="$a", b="$x")]
    steps = ["$x = x", {"op": "loop", "times": 40, "index": "$i", "steps": body}]
    details = refuse("run", {"steps": steps, "return": ["$x"]}, code="singular").details
    assert (details["iteration"], details["batch_index"], details["minor"]) == (30, 2500, 1)
