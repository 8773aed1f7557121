"""Matrices that are nearly singular, or whose entries are near the ends of their dtype."""

import numpy as np
import pytest

from matrices import adjoint, assert_near, each_dtype, each_triangle, only_triangle
from oracle import assert_close, assert_same, widen
from replies import warned
from samples import sample

# One matrix and a batch, for the kernel of small matrices and for the libraries.
each_size = pytest.mark.parametrize(("count", "n"), [(1, 2), (70, 7), (5, 32), (1, 40), (4, 40)])


def sound(rng, count, n, dtype):
    return sample(rng, (count, n, n), dtype) + 4 * n**0.5 * np.eye(n, dtype=dtype)


def with_condition(rng, n, dtype, condition):
    """One small singular value, as a matrix has whose rows are nearly dependent."""
    u, v = (np.linalg.qr(widen(sample(rng, (n, n), dtype)))[0] for _ in range(2))
    return (u * np.r_[np.ones(n - 1), 1 / condition] @ v).astype(dtype)


def subnormal(dtype):
    return 1e-40 if np.finfo(dtype).bits == 32 else 1e-310


def problems(a):
    return [("inv", {"x": a}), ("solve", {"a": a, "b": np.ones(a.shape[-1], a.dtype)})]


def assert_noticed(client, a, **options):
    for op, args in problems(a):
        result, codes = warned(client, op, **args, **options, on_error="info")
        assert result["info"].any() or codes == ["ill_conditioned"], op


@each_dtype
@pytest.mark.parametrize("batch", [(), (100,)])
def test_proportional_rows_are_noticed(client, dtype, batch):
    assert_noticed(client, np.broadcast_to(np.array([[4, 4], [12, 12]], dtype), (*batch, 2, 2)))


@each_dtype
@each_size
def test_one_nearly_singular_matrix_is_noticed(client, rng, dtype, count, n):
    a = sound(rng, count, n, dtype)
    a[-1, -1] = a[-1, 0] / 3 + a[-1, n // 2 - 1] / 7
    assert_noticed(client, a)


@each_dtype
@each_size
def test_the_warning_begins_near_the_reciprocal_of_epsilon(client, rng, dtype, count, n):
    eps, a = np.finfo(dtype).eps, sound(rng, count, n, dtype)
    a[-1] = with_condition(rng, n, dtype, 1e-3 / eps)
    for op, args in problems(a):
        assert warned(client, op, **args)[1] == []
    a[-1] = np.diag(np.r_[np.ones(n - 1), eps / 4])
    for op, args in problems(a):
        assert warned(client, op, **args)[1] == ["ill_conditioned"]


@pytest.mark.parametrize("n", [3, 40])
def test_an_error_wins_over_a_warning(client, refuse, n):
    a = np.stack([np.diag(np.r_[np.ones(n - 1), last]) for last in (1e-20, 0)])
    for op, args in problems(a):
        assert refuse(op, args, code="singular").details["batch_index"] == 1
    for op, args in problems(a[1:]):
        assert warned(client, op, **args, on_error="info")[1] == []


@pytest.mark.parametrize("n", [8, 40])
def test_a_warning_comes_from_tiles_too(client, rng, n):
    a = sound(rng, 20_000 // n, n, "float64")
    a[-3] = np.diag(np.r_[np.ones(n - 1), 1e-20])
    client.put("a", a, device="host")
    codes = warned(client, "inv", x="a", max_device_memory=a.nbytes)[1]
    assert codes == ["ill_conditioned"]


@each_dtype
@each_size
def test_a_subnormal_pivot(client, dtype, count, n):
    a = np.tile(np.triu(np.ones((n, n), dtype)), (count, 1, 1))
    a[-1, n // 2 - 1, n // 2 - 1 :] = 0
    a[-1, n // 2 - 1, n // 2 - 1] = pivot = np.dtype(dtype).type(subnormal(dtype))
    result = client.call("slogdet", x=a)
    assert_same(result["sign"], np.ones(count, dtype))
    assert_close(result["logabsdet"][-1], np.log(float(pivot.real)), a.real.dtype)
    assert_same(client.call("det", x=a)[-1], pivot)
    x = np.full((count, n, 1), 2, dtype)
    assert_near(warned(client, "solve", a=a, b=a @ x)[0], x)
    assert_near(client.call("solve_triangular", a=a, b=a @ x, upper=True), x)


@each_dtype
@each_triangle
@pytest.mark.parametrize("trans", ["N", "T", "C"])
@pytest.mark.parametrize(("n", "sides"), [(9, 3), (9, 33), (21, 1)])
def test_a_triangle_that_is_subnormal_throughout(client, rng, dtype, upper, trans, n, sides):
    whole = np.round(4 * sample(rng, (2, n, n), dtype)) + 40 * np.eye(n, dtype=dtype)
    whole, unit = np.triu(whole) if upper else np.tril(whole), np.finfo(dtype).smallest_subnormal
    applied = {"N": whole, "T": whole.swapaxes(-1, -2), "C": adjoint(whole)}[trans]
    x = np.round(4 * sample(rng, (2, n, sides), dtype))
    a = only_triangle(whole * unit, upper)
    actual = client.call("solve_triangular", a=a, b=applied @ x * unit, upper=upper, trans=trans)
    assert_near(actual, x)


@each_dtype
@pytest.mark.parametrize("exponent", [-0.97, -0.6, 0.6, 0.9])
def test_the_scale_of_a_system_does_not_matter(client, rng, dtype, exponent):
    scale = 2.0 ** int(exponent * np.finfo(dtype).maxexp)
    for count, n in [(3, 5), (1, 40)]:
        a, b = sound(rng, count, n, dtype), sample(rng, (n, 2), dtype)
        x = client.call("solve_triangular", a=a * scale, b=b * scale)
        assert_near(x, np.linalg.solve(np.tril(widen(a)), widen(b)), dtype)
        a[:, -1, 0] *= 1e-5
        a = a[:, ::-1]  # so that it needs pivoting
        x, codes = warned(client, "solve", a=a * scale, b=b * scale)
        assert_near(x, np.linalg.solve(widen(a), widen(b)), dtype)
        inverse, more = warned(client, "inv", x=a * scale)
        assert_near(inverse * scale, np.linalg.inv(widen(a)), dtype, slack=10)
        assert codes + more == []


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_entries_at_both_ends_survive_scaling(client, dtype):
    large = 2.0 ** (np.finfo(dtype).maxexp - 20)
    a, b = np.array([[1, large], [0, 1 / large]], dtype), np.array([large, 1 / large], dtype)
    assert_same(client.call("det", x=a), a[1, 1])
    assert_same(warned(client, "solve", a=np.eye(2, dtype=dtype), b=b)[0], b)
    assert_same(warned(client, "solve", a=np.diag(b), b=b)[0], np.ones(2, dtype))


@each_dtype
@each_size
def test_det(client, rng, dtype, count, n):
    a = sound(rng, count, n, dtype)[:, rng.permutation(n)] / (4 * n**0.5)
    assert_near(client.call("det", x=a), np.linalg.det(widen(a)), dtype)


@pytest.mark.parametrize(
    ("diagonal", "expected"),
    [
        (np.float32([1000, 1000, 1000]), 1e9),
        (np.float32([1e30, 1e30]), np.inf),
        (np.float64([2.0**1000, -(2.0**1000), 2.0**-1000, 3 * 2.0**-1000]), -3),
        (np.float64([2.0**-1074, 2.0**-1000, 2.0**1023, 2.0**1000]), 2.0**-51),
        (np.float64([1e300, 1e300, 1e300, 0]), 0),
        (np.float64([1e-300] * 9), 0),
        (np.float64([-1e300] * 9), -np.inf),
        (np.float64([4] * 600 + [0.25] * 600), 1),
        (np.complex128([2.0**1000 * 1j, 2.0**1000 * 1j, 2.0**-1000]), -(2.0**1000)),
        (np.float64([]), 1),
    ],
)
def test_det_is_a_product_that_overflows_only_if_it_must(client, diagonal, expected):
    assert_same(client.call("det", x=np.diag(diagonal)), diagonal.dtype.type(expected))


@pytest.mark.parametrize(
    ("op", "keys"),
    [
        ("cholesky", ["x"]),
        ("lauum", ["x"]),
        ("cho_solve", ["factor", "b"]),
        ("solve_triangular", ["a", "b"]),
    ],
)
def test_lower_is_the_opposite_of_upper(client, refuse, op, keys):
    args = dict.fromkeys(keys, np.array([[4.0, 1], [2, 3]]))
    for upper in (False, True):
        expected = client.call(op, **args, upper=upper)
        assert_same(client.call(op, **args, lower=not upper), expected)
        assert_same(client.call(op, **args, lower=not upper, upper=upper), expected)
        assert "contradicts" in refuse(op, {**args, "upper": upper, "lower": upper}).message
        assert "contradicts" in refuse(op, {**args, "lower": upper, "upper": upper}).message
    assert_same(client.call(op, **args), client.call(op, **args, lower=True))


def test_every_operation_with_upper_has_lower(client):
    for op in client.call("ops")["ops"]:
        keys = {param["name"] for param in op["params"]}
        assert ("upper" in keys) == ("lower" in keys), op["name"]
