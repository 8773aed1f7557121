"""Linear algebra in core, judged by residuals and against NumPy."""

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
from oracle import assert_close, assert_same, widen
from samples import sample, step

# The batch shape of the matrices, and the shape of the right-hand side around its length n.
SYSTEMS = [
    ((), lambda n: (n,)),
    ((), lambda n: (n, 3)),
    ((), lambda n: (2, n, 3)),
    ((4,), lambda n: (n,)),
    ((4,), lambda n: (n, 2)),
    ((4,), lambda n: (4, n, 1)),
    ((2, 1), lambda n: (3, n, 2)),
]


def assert_solves(a, x, b):
    expected = np.linalg.solve(a, widen(b))
    assert_close(x, expected, b.dtype, ulps=128, note=f"{a.shape} {b.shape}")


@each_dtype
@each_triangle
@pytest.mark.parametrize(
    ("batch", "n"),
    [((), 1), ((), 4), ((), 257), ((1,), 2), ((2, 3), 7), ((50,), 32), ((3,), 70), ((2,), 129)],
)
def test_cholesky(client, rng, dtype, upper, batch, n):
    a = positive_definite(rng, batch, n, dtype)
    factor = client.call("cholesky", x=only_triangle(a, upper), upper=upper)
    assert factor.dtype == dtype
    assert not factor[..., ~triangle(n, upper)].any()
    diagonal = np.diagonal(factor, axis1=-2, axis2=-1)
    assert_same(diagonal, np.abs(diagonal).astype(dtype))
    lower = widen(adjoint(factor) if upper else factor)
    assert_close((lower @ adjoint(lower)).astype(dtype), a, ulps=32)


@each_dtype
@each_triangle
@pytest.mark.parametrize(("batch", "n"), [((), 5), ((), 130), ((6,), 9), ((2,), 130)])
def test_cholesky_without_cleaning(client, rng, dtype, upper, batch, n):
    a = positive_definite(rng, batch, n, dtype)
    inside = triangle(n, upper)
    x = np.where(inside, a, sample(rng, a.shape, dtype))
    client.put("x", x)
    factor = client.call("cholesky", x="x", upper=upper, clean=False)
    assert_same(factor[..., ~inside], x[..., ~inside])
    assert_close(factor * inside, factor_of(widen(a), upper), dtype, ulps=32)
    assert_same(client.get("x"), x)


def test_cholesky_of_integers(client):
    assert_close(client.call("cholesky", x=[[4, 2], [2, 5]]), [[2.0, 0.0], [1.0, 2.0]])


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
def test_cholesky_of_nothing(client, shape):
    assert_same(client.call("cholesky", x=np.empty(shape)), np.empty(shape))


def test_cholesky_of_more_matrices_than_a_launch_grid_holds(client):
    identities = np.tile(np.eye(2, dtype=np.float32), (524_281, 1, 1))
    assert_same(client.call("cholesky", x=identities), identities)


@pytest.mark.parametrize(
    ("x", "minor"),
    [
        (np.ones((1, 2, 2)), 2),
        (np.ones((2, 2), np.float32), 2),
        (np.full((2, 2), np.nan), 1),
        (np.zeros((1, 1)), 1),
        (np.diag([1, np.inf]), 2),
        (np.array([[1, 0], [np.nan, 1]]), 2),
    ],
)
def test_not_positive_definite(refuse, x, minor):
    error = refuse("cholesky", {"x": x, "out": "L"}, "x", code="not_positive_definite")
    assert (error.details["batch_index"], error.details["minor"]) == (0, minor)


@each_triangle
@pytest.mark.parametrize("bad_value", [-1, np.nan])
@pytest.mark.parametrize(("count", "n"), [(1, 300), (9, 6), (3, 40), (3, 130)])
def test_the_first_failure_is_located(refuse, rng, upper, bad_value, count, n):
    a = positive_definite(rng, (count,), n, "float32")
    a[count // 2 :, n - 2, n - 2] = bad_value
    error = refuse("cholesky", {"x": a, "upper": upper}, "x", code="not_positive_definite")
    assert (error.details["batch_index"], error.details["minor"]) == (count // 2, n - 1)


@pytest.mark.parametrize("is_last", [True, False])
@pytest.mark.parametrize(
    ("op", "code"), [("cholesky", "not_positive_definite"), ("inv", "singular")]
)
def test_no_failure_outlives_its_call(client, refuse, rng, op, code, is_last):
    """Each failure lies behind the one before it, which would win if it were still on record."""
    sound = positive_definite(rng, (300,), 4, "float32")
    steps = [step(op, "y", x="x")] + ([] if is_last else [step("abs", "z", x="y")])
    for index in (0, 130, 299):
        client.put("x", np.where(np.arange(300)[:, None, None] == index, 0, sound))
        assert refuse("run", {"steps": steps}, code=code).details["batch_index"] == index
    client.put("x", sound)
    client.run(steps)
    assert_near(client.get("y"), getattr(np.linalg, op)(widen(sound)), "float32")


@each_dtype
@each_triangle
@pytest.mark.parametrize("n", [1, 6, 75])
def test_cho_solve(client, rng, dtype, upper, n):
    for batch, b_shape in SYSTEMS:
        a, b = positive_definite(rng, batch, n, dtype), sample(rng, b_shape(n), dtype)
        factor = only_triangle(factor_of(a, upper), upper)
        assert_solves(widen(a), client.call("cho_solve", factor=factor, b=b, upper=upper), b)


@each_dtype
@each_triangle
@pytest.mark.parametrize("trans", ["N", "T", "C"])
@pytest.mark.parametrize("n", [5, 75])
def test_solve_triangular(client, rng, dtype, upper, trans, n):
    for batch, b_shape in SYSTEMS:
        # Unit-modulus column scales make the diagonal negative or complex.
        phases = np.sign(sample(rng, n, dtype))
        a = factor_of(positive_definite(rng, batch, n, dtype), upper) * phases
        b = sample(rng, b_shape(n), dtype)
        x = client.call(
            "solve_triangular", a=only_triangle(a, upper), b=b, upper=upper, trans=trans
        )
        applied = {"N": a, "T": a.swapaxes(-1, -2), "C": adjoint(a)}[trans]
        assert_solves(widen(applied), x, b)


@pytest.mark.parametrize(("op", "matrix"), [("cho_solve", "factor"), ("solve_triangular", "a")])
def test_solves_promote_and_leave_their_inputs(client, op, matrix):
    client.put("a", np.eye(2, dtype=np.float32))
    client.put("b", np.array([1j, 2]))
    assert_same(client.call(op, **{matrix: "a"}, b=[1, 2]), np.float32([1, 2]))
    assert_same(client.call(op, **{matrix: "a"}, b="b"), [1j, 2])
    assert_same(client.call(op, **{matrix: "a"}, b=np.empty((2, 0))), np.empty((2, 0)))
    client.call(op, **{matrix: 2 * np.eye(2)}, b="b")
    assert_same(client.get("b"), [1j, 2])


@each_dtype
def test_zero_on_the_diagonal_is_singular(refuse, dtype):
    a = np.tile(np.eye(4, dtype=dtype), (3, 1, 1))
    a[1, 2, 2] = 0
    error = refuse("solve_triangular", {"a": a, "b": [1, 1, 1, 1]}, "a", code="singular")
    assert (error.details["batch_index"], error.details["minor"]) == (1, 3)
    refuse("solve_triangular", {"a": a[1], "b": [1, 1, 1, 1]}, "a", code="singular")


def invertible(rng, batch, n, dtype):
    """Well conditioned, but only with pivoting."""
    a = sample(rng, (*batch, n, n), dtype) + 4 * n**0.5 * np.eye(n, dtype=dtype)
    return a[..., rng.permutation(n), :]


@each_dtype
def test_every_small_order(client, rng, dtype):
    for n in range(1, 35):
        upper, clean = bool(n % 2), bool(n % 3)
        a, inside = positive_definite(rng, (67,), n, dtype), triangle(n, upper)
        x = np.where(inside, a, 7)
        factor = client.call("cholesky", x=x, upper=upper, clean=clean)
        assert_near(factor * inside, factor_of(widen(a), upper), dtype, n)
        assert (factor[:, ~inside] == (0 if clean else 7)).all()
        a = invertible(rng, (67,), n, dtype)
        assert_near(client.call("inv", x=a), np.linalg.inv(widen(a)), dtype, n)


@each_dtype
@pytest.mark.parametrize("n", [1, 6, 75])
def test_solve_inv_and_slogdet(client, rng, dtype, n):
    for batch, b_shape in SYSTEMS:
        a, b = invertible(rng, batch, n, dtype), sample(rng, b_shape(n), dtype)
        assert_solves(widen(a), client.call("solve", a=a, b=b), b)
        assert_near(client.call("inv", x=a), np.linalg.inv(widen(a)), dtype)
        result, expected = client.call("slogdet", x=a), np.linalg.slogdet(widen(a))
        assert_near(result["sign"], expected.sign, dtype)
        assert_close(result["logabsdet"], expected.logabsdet, a.real.dtype, scale=n)


def test_slogdet_of_singular_and_empty_matrices(client):
    result = client.call("slogdet", x=[[1, 2], [2, 4]])
    assert (result["sign"], result["logabsdet"]) == (0, -np.inf)
    result = client.call("slogdet", x=np.empty((0, 0)))
    assert (result["sign"], result["logabsdet"]) == (1, 0)


@pytest.mark.parametrize("n", [4, 40])
@pytest.mark.parametrize(
    ("op", "matrix", "result", "code"),
    [
        ("cholesky", "x", "factor", "not_positive_definite"),
        ("inv", "x", "inverse", "singular"),
        ("solve", "a", "solution", "singular"),
    ],
)
def test_a_status_for_each_matrix(client, refuse, rng, n, op, matrix, result, code):
    a = positive_definite(rng, (2, 3), n, "float64")
    args = {matrix: a, **({"b": np.ones(n)} if op == "solve" else {})}
    sound = client.call(op, **args)
    infos = np.int32([[0, 3, 0], [0, 0, n]])
    for where in zip(*infos.nonzero(), strict=True):
        a[where][infos[where] - 1, :] = a[where][:, infos[where] - 1] = 0

    error = refuse(op, args, matrix, code)
    assert (error.details["batch_index"], error.details["minor"]) == (1, 3)
    reply = client.call(op, **args, on_error="info", out={"info": "info"})
    assert_same(client.get("info"), infos)
    assert_near(reply[result][infos == 0], sound[infos == 0])


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (0, 40, 40), (2, 0, 0)])
def test_nothing_to_invert_or_multiply(client, shape):
    x = np.empty(shape)
    assert_same(client.call("lauum", x=x), x)
    assert_same(client.call("solve", a=x, b=x), x)
    result = client.call("inv", x=x, on_error="info")
    assert_same(result["inverse"], x)
    assert_same(result["info"], np.zeros(shape[:-2], np.int32))


@each_triangle
@pytest.mark.parametrize("opposite", [False, True])
def test_lauum_of_a_batch(client, rng, upper, opposite):
    x, inside = sample(rng, (2, 3, 9, 9), "complex128"), triangle(9, upper)
    t = x * inside
    product = t @ adjoint(t) if upper else adjoint(t) @ t
    expected = np.where(triangle(9, upper != opposite), product, x)
    assert_near(client.call("lauum", x=x, upper=upper, write_opposite=opposite), expected)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "complex128"])
def test_matmul(client, rng, dtype):
    for a_shape, b_shape in [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 4, 5), (5,)),
        ((4, 1), (1, 3)),
        ((70, 33), (33, 41)),
        ((2, 1, 4, 5), (3, 5, 6)),
        ((3, 4, 5), (3, 5, 1)),
        ((4, 0), (0, 3)),
        ((0, 4), (4, 3)),
    ]:
        a, b = sample(rng, a_shape, dtype), sample(rng, b_shape, dtype)
        for order in "CF":
            product = client.call("matmul", a=a.copy(order), b=b.copy(order))
            assert_close(product, widen(a) @ widen(b), dtype, scale=8, note=(a_shape, b_shape))


@pytest.mark.parametrize("shape", [(64, 40_000, 64), (3, 17, 9001, 23), (520, 2100, 515)])
def test_float16_products_are_rounded_once(client, rng, shape):
    """float32 holds these sums exactly, and float16 does not."""
    *batch, m, k, n = shape
    a, b = (np.float16(rng.integers(0, 3, size)) for size in [(*batch, m, k), (k, n)])
    expected = np.float16(np.float32(a) @ np.float32(b))
    assert_same(client.call("matmul", a=a, b=b), expected)
    steps = [
        step("transpose", "$b", x=b.T.copy()),
        step("matmul", "$c", a=a, b="$b"),
    ]
    assert_same(client.run(steps, ["$c"])["$c"], expected)


def test_matmul_promotes_and_reads_windows(client, rng):
    a, b = sample(rng, (3, 8, 9), "float32"), sample(rng, (3, 4, 5), "int32")
    steps = [
        {"op": "slice", "x": a, "index": [None, [1, 7], [2, 6]], "out": "$a"},
        {"op": "matmul", "a": "$a", "b": b, "out": "$c"},
        {"op": "transpose", "x": "$a", "axes": [0, 2, 1], "out": "$t"},
        {"op": "matmul", "a": "$t", "b": "$a", "out": "$gram"},
    ]
    result, window = client.run(steps, ["$c", "$gram"]), a[:, 1:7, 2:6]
    assert_near(result["$c"], window @ b)
    assert_near(result["$gram"], adjoint(window) @ window)


@pytest.mark.huge
@pytest.mark.parametrize("spread", [0, 12], ids=["kernel matrix", "badly scaled"])
def test_the_default_precision_is_nearly_as_accurate_as_plain(start_server, rng, spread):
    client, n = start_server(device_memory="12GiB").client, 16384
    scales = np.float32(10 ** rng.uniform(-spread, spread, n))
    kernel = {"name": "gaussian", "sigma": 2}
    client.call("kernel_matrix", x=sample(rng, (n, 8)), kernel=kernel, jitter=1e-3, out="k")
    client.call("multiply", a="k", b=scales, out="k")
    client.call("multiply", a="k", b=scales[:, None], out="k")
    rows = np.linspace(0, n - 1, 512).astype(int)

    def rows_of(name):
        return widen(client.call("take", x=name, indices=rows, axis=0)) / scales[rows, None]

    def residual(precision):
        client.call("cholesky", x="k", precision=precision, out="factor")
        factor = rows_of("factor")
        return np.linalg.norm(np.tril(factor @ factor.T - rows_of("k")[:, rows] / scales[rows]))

    plain = residual("plain")
    assert plain < 1e-5 * np.linalg.norm(rows_of("k")[:, rows] / scales[rows])
    assert residual("auto") <= 2 * plain
    assert residual("split") <= 2 * plain


@each_triangle
@pytest.mark.parametrize("precision", ["plain", "split"])
def test_either_precision_can_be_chosen(client, refuse, rng, upper, precision):
    a = positive_definite(rng, (), 1300, "float32")
    args = {"x": a, "upper": upper, "precision": precision}
    assert_near(client.call("cholesky", **args), factor_of(a, upper))
    a[1200, 1200] = -1
    assert refuse("cholesky", args, "x", "not_positive_definite").details["minor"] == 1201


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("cholesky", {"x": [1.0, 2.0]}, "x"),
        ("cholesky", {"x": np.ones((2, 3))}, "x"),
        ("cho_solve", {"factor": np.ones((2, 3)), "b": [1, 2]}, "factor"),
        ("cho_solve", {"factor": np.eye(2), "b": [1, 2, 3]}, "b"),
        ("cho_solve", {"factor": np.eye(2), "b": 1.0}, "b"),
        ("solve_triangular", {"a": np.eye(2), "b": np.ones((3, 2))}, "b"),
        ("solve_triangular", {"a": np.ones((2, 1, 1)), "b": np.ones((3, 1, 1))}, None),
        ("solve_triangular", {"a": np.eye(2), "b": [1, 2], "trans": "H"}, "trans"),
        ("cholesky", {"x": np.eye(2), "out": {"factor": "L"}}, "out"),
        ("cholesky", {"x": np.eye(2), "on_error": "info", "out": "L"}, "out"),
        ("lauum", {"x": np.ones((2, 3))}, "x"),
        ("inv", {"x": [1.0]}, "x"),
        ("slogdet", {"x": np.ones((2, 3))}, "x"),
        ("solve", {"a": np.eye(2), "b": [1, 2, 3]}, "b"),
        ("matmul", {"a": 1.0, "b": [1, 2]}, "a"),
        ("matmul", {"a": np.eye(2), "b": [1, 2, 3]}, "b"),
        ("matmul", {"a": np.ones((2, 1, 1)), "b": np.ones((3, 1, 1))}, "b"),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, args, param)
