"""Eigenvalues, QR and singular values, judged by their residuals in units of epsilon."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from matrices import adjoint, each_dtype, each_triangle, only_triangle
from oracle import assert_same, assert_same_bits, widen
from samples import sample, step
from tight import large

# On a GPU these cover one thread for each matrix, several, a warp, and the library.
ORDERS = [(1, 3), (2, 70), (3, 300), (4, 33), (7, 35), (16, 9), (31, 3), (45, 9), (70, 2), (170, 1)]
OBLONGS = [(70, 1, 3), (70, 4, 2), (5, 3, 20), (9, 200, 6), (9, 40, 50), (2, 60, 150), (1, 300, 90)]


def size(x):
    """Of each matrix, in a way that neither overflows nor underflows."""
    return np.abs(x).max(axis=(-2, -1), initial=0)


def assert_small(misses, like, dtype):
    """Each matrix of `misses`, beside the largest item of its matrix in `like`."""
    info, longest = np.finfo(dtype), max(like.shape[-2:])
    unit = np.maximum(float(info.eps) * size(like), float(info.smallest_subnormal))
    assert np.all(size(misses) / unit <= 30 * np.sqrt(longest) + 4 * longest)


def assert_orthonormal(q):
    identity = np.eye(q.shape[-1])
    assert_small(adjoint(widen(q)) @ q - identity, np.ones(q.shape[-2:]), q.dtype)


def real_of(dtype):
    return np.finfo(dtype).dtype


def check_eigh(client, x):
    x = np.tril(x, -1) + adjoint(np.tril(x, -1)) + np.tril(np.triu(x)).real
    reply, alone = client.call("eigh", x=x), client.call("eigvalsh", x=x)
    w, v = reply["eigenvalues"], reply["eigenvectors"]
    assert (w.dtype, w.shape, v.dtype, v.shape) == (
        real_of(x.dtype),
        x.shape[:-1],
        x.dtype,
        x.shape,
    )
    assert (alone.dtype, alone.shape) == (w.dtype, w.shape)
    assert np.all(w[..., :-1] <= w[..., 1:])
    assert_orthonormal(v)
    assert_small(widen(x) @ v - widen(v) * w[..., None, :], x, x.dtype)
    assert_small((widen(alone) - w)[..., None], x * np.sqrt(x.shape[-1]), x.dtype)


def check_eig(client, x):
    reply, wide = client.call("eig", x=x), np.promote_types(x.dtype, "complex64")
    w, v = reply["eigenvalues"], reply["eigenvectors"]
    assert (w.dtype, w.shape, v.dtype, v.shape) == (wide, x.shape[:-1], wide, x.shape)
    assert_small(np.linalg.norm(widen(v), axis=-2, keepdims=True) - 1, np.ones(x.shape), wide)
    assert_small(widen(x) @ v - widen(v) * w[..., None, :], x, wide)
    traces = widen(w).sum(-1) - np.trace(widen(x), axis1=-2, axis2=-1)
    assert_small(traces[..., None, None], widen(x) * x.shape[-1], wide)
    if x.dtype.kind == "f":
        assert_same(np.sort_complex(w), np.sort_complex(w.conj()))


def check_qr(client, x, mode="reduced"):
    *batch, m, n = x.shape
    k, reply = m if mode == "complete" else min(m, n), client.call("qr", x=x, mode=mode)
    q, r = reply["Q"], reply["R"]
    assert (q.dtype, q.shape, r.dtype, r.shape) == (
        x.dtype,
        (*batch, m, k),
        x.dtype,
        (*batch, k, n),
    )
    assert not np.tril(r, -1).any()
    assert_orthonormal(q)
    misses = widen(q) @ r - x
    assert_small(misses.swapaxes(-1, -2)[..., None], x.swapaxes(-1, -2)[..., None], x.dtype)


def check_svd(client, x, full=False):
    *batch, m, n = x.shape
    k, reply = min(m, n), client.call("svd", x=x, full_matrices=full)
    u, s, vh, alone = reply["U"], reply["S"], reply["Vh"], client.call("svdvals", x=x)
    assert (u.dtype, u.shape) == (x.dtype, (*batch, m, m if full else k))
    assert (vh.dtype, vh.shape) == (x.dtype, (*batch, n if full else k, n))
    assert (s.dtype, s.shape) == (alone.dtype, alone.shape) == (real_of(x.dtype), (*batch, k))
    assert np.all(s[..., :-1] >= s[..., 1:])
    assert not np.signbit(s).any()
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vh))
    assert_small(widen(u[..., :k]) * s[..., None, :] @ vh[..., :k, :] - x, x, x.dtype)
    assert_small((widen(alone) - s)[..., None], x * np.sqrt(max(m, n)), x.dtype)


each_check = pytest.mark.parametrize("check", [check_eigh, check_eig, check_qr, check_svd])


@each_check
@each_dtype
def test_square_matrices(client, rng, check, dtype):
    for n, count in ORDERS:
        check(client, sample(rng, (count, n, n), dtype))


@each_dtype
def test_tall_and_wide_matrices(client, rng, dtype):
    for shape in OBLONGS:
        x = sample(rng, shape, dtype)
        check_qr(client, x)
        check_svd(client, x)
        check_qr(client, x[:2], "complete")
        check_svd(client, x[:2], full=True)


def awkward(rng, n, dtype):
    """Singular, defective and graded matrices, and those on which plain shifts make no progress."""
    x, eye, places = sample(rng, (n, n), dtype), np.eye(n), np.arange(n)
    grades = np.logspace(0, np.log10(np.finfo(dtype).tiny) / 3, n)
    band = np.eye(n, k=1) + np.eye(n, k=-1)
    return np.array(
        [
            *(0 * eye, eye, -eye[::-1], np.ones((n, n)), np.roll(eye, 1, 0), np.eye(n, k=-1)),
            *(eye + np.eye(n, k=1), np.diag(abs(places - n // 2)) + band, band, np.triu(x)),
            *(x[:, :1] @ x[:1], x * (places % 2), 1 / (1 + places + places[:, None])),
            *(x * np.outer(grades, grades), x * np.outer(grades, grades)[::-1, ::-1]),
        ],
        dtype,
    )


@each_check
@each_dtype
def test_awkward_matrices(client, rng, check, dtype):
    for n in (2, 3, 6, 24):
        check(client, awkward(rng, n, dtype))
    for x in awkward(rng, 48, dtype):
        check(client, x)


@each_dtype
def test_awkward_matrices_in_a_large_batch_of_eigh(client, rng, dtype):
    check_eigh(client, np.tile(awkward(rng, 33, dtype), (18, 1, 1)))
    check_eigh(client, awkward(rng, 66, dtype))


@each_check
@each_dtype
@pytest.mark.parametrize("n", [3, 40])
def test_each_matrix_has_its_own_scale(client, rng, check, dtype, n):
    info = np.finfo(dtype)
    scales = np.array([info.max / (50 * n * n), 1, info.tiny, info.tiny / 64], info.dtype)
    check(client, sample(rng, (4, n, n), dtype) * scales[:, None, None])


@each_dtype
def test_each_column_of_qr_has_its_own_scale(client, rng, dtype):
    info = np.finfo(dtype)
    scales = np.array([info.tiny * 4, info.max / 1000, 1], info.dtype)
    check_qr(client, sample(rng, (5, 3), dtype) * scales)


@each_check
@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
def test_empty_square_matrices(client, check, shape):
    check(client, np.zeros(shape, "complex64"))


@pytest.mark.parametrize("shape", [(3, 0), (2, 0, 3), (0, 4, 2)])
def test_empty_matrices_have_whole_bases(client, shape):
    for full in (False, True):
        check_qr(client, np.zeros(shape), "complete" if full else "reduced")
        check_svd(client, np.zeros(shape), full)


@each_dtype
@each_triangle
@pytest.mark.parametrize("n", [3, 70])
def test_eigh_reads_one_triangle(client, rng, dtype, upper, n):
    x = sample(rng, (2, n, n), dtype)
    reply = client.call("eigh", x=only_triangle(x, upper), upper=upper)
    strict = widen(np.triu(x, 1) if upper else np.tril(x, -1))
    whole, v = strict + adjoint(strict) + x.real * np.eye(n), reply["eigenvectors"]
    assert_small(whole @ v - widen(v) * reply["eigenvalues"][:, None, :], whole, dtype)


@each_dtype
@pytest.mark.parametrize("n", [2, 9, 70])
def test_eigenvalues_are_those_of_numpy(client, rng, dtype, n):
    x = sample(rng, (n, n), dtype)
    distances = abs(client.call("eigvals", x=x)[:, None] - np.linalg.eigvals(widen(x)))
    assert_small(distances[linear_sum_assignment(distances)][None], 10 * x, dtype)


def test_a_real_eigenvalue_has_a_real_vector(client, rng):
    reply = client.call("eig", x=sample(rng, (50, 5, 5), "float32"))
    is_real = reply["eigenvalues"].imag == 0
    assert is_real.any(axis=1).all()
    assert not reply["eigenvectors"].swapaxes(1, 2)[is_real].imag.any()


def test_a_badly_scaled_matrix_is_balanced(client, rng):
    x, scales = sample(rng, (6, 6), "float64"), 2.0 ** np.array([0, 40, -40, 20, -20, 60])
    found = client.call("eigvals", x=x * scales / scales[:, None])
    np.testing.assert_allclose(np.sort_complex(found), np.sort_complex(np.linalg.eigvals(x)), 1e-11)


def test_the_eigenvalues_of_a_permuted_triangle_are_exact(client, rng):
    x, order = np.tril(sample(rng, (7, 7), "float32")), rng.permutation(7)
    found = client.call("eigvals", x=x[order][:, order])
    assert_same(np.sort(found), np.sort(np.diag(x)).astype("complex64"))


def test_singular_values_that_differ_in_their_last_digits(client, rng):
    noise = sample(rng, (3000, 3, 3), "float32") * np.logspace(-7, -5, 3000)[:, None, None]
    check_svd(client, (np.eye(3) + noise).astype("float32"))


def test_qr_has_the_signs_of_numpy(client, rng):
    x = sample(rng, (4, 6, 3), "complex128")
    np.testing.assert_allclose(client.call("qr", x=x)["R"], np.linalg.qr(x).R, atol=1e-13)


@pytest.mark.parametrize(
    ("dtype", "real"), [("bool", "float64"), ("int8", "float64"), ("float16", "float32")]
)
def test_other_dtypes_are_promoted(client, dtype, real):
    x = np.eye(2, dtype=dtype)
    for op in ("eigvalsh", "svdvals"):
        assert_same(client.call(op, x=x), np.ones(2, real))
    assert_same(client.call("eigvals", x=x), np.ones(2, np.promote_types(real, "complex64")))
    assert_same(client.call("qr", x=x)["R"], np.eye(2, dtype=real))


SQUARE_OPS = ["eigh", "eigvalsh", "eig", "eigvals"]
OPS = [*SQUARE_OPS, "qr", "svd", "svdvals", "pinv"]


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(("n", "bad"), [(3, np.nan), (2, complex(0, np.inf)), (40, -np.inf)])
def test_matrices_must_be_finite(refuse, rng, op, n, bad):
    x = sample(rng, (2, 2, n, n), np.result_type(bad).name)
    x[1, :, n - 1, 0] = bad
    error = refuse(op, {"x": x}, "x")
    assert "NaN or infinity" in error.message
    assert error.details["batch_index"] == 2


@pytest.mark.parametrize("op", OPS)
def test_shapes_are_checked(refuse, op):
    refuse(op, {"x": np.ones(3)}, "x")
    if op in SQUARE_OPS:
        refuse(op, {"x": np.ones((2, 3))}, "x")


def test_a_whole_basis_may_be_too_large(refuse):
    refuse("svd", {"x": np.ones((50_000, 1), "float32")}, "x", "too_large")


@pytest.mark.parametrize("op", ["eigh", "eig", "qr", "svd"])
@pytest.mark.parametrize("shape", [(100, 5, 5), (70, 70)])
def test_every_run_gives_the_same_bits(client, rng, op, shape):
    client.put("x", sample(rng, shape, "float32"))
    first = client.call(op, x="x")
    for _ in range(4):  # by now it is replayed, where it can be
        for name, again in client.call(op, x="x").items():
            assert_same_bits(again, first[name])


@pytest.mark.parametrize("n", [4, 40])
def test_a_loop_of_qr_steps_finds_eigenvalues(client, rng, n):
    basis, values = np.linalg.qr(sample(rng, (n, n), "float64")).Q, 0.5 ** np.arange(n)
    body = [step("qr", {"Q": "$q", "R": "$r"}, x="$a"), step("matmul", "$a", a="$r", b="$q")]
    start = step("copy", "$a", x=basis * values @ basis.T)
    found = client.run([start, {"op": "loop", "times": 60, "steps": body}], ["$a"])["$a"]
    np.testing.assert_allclose(found, np.diag(values), atol=1e-13)


def test_devices_share_a_batch(client, pool, rng):
    x = sample(rng, (40, 6, 6), "complex64")
    for op in ("eigh", "eig", "qr", "svd"):
        alone, shared = client.call(op, x=x), pool.call(op, x=x, devices=[1, 0])
        for name in alone:
            assert_same(shared[name], alone[name], op)


@pytest.mark.parametrize("op", ["eigvalsh", "svdvals", "pinv"])
def test_a_batch_streams(client, tight, rng, op):
    x = large(rng, (12, 12), "float64", nbytes=600_000)
    tight.host(x=x)
    np.testing.assert_allclose(tight.call(op, x="x"), client.call(op, x=x), 1e-6, 1e-12)


def test_a_long_batch_is_several_tasks_in_the_same_memory(server):
    def plan(count):
        steps = [
            step("full", "$x", shape=[count, 200, 200], value=1.0),
            step("svdvals", "$s", x="$x"),
        ]
        call = {"steps": steps, "return": ["$s"], "dry_run": True, "explain": True}
        return [task["kernel"] for task in server.http("POST", "/v1/ops/run", call).json()["tasks"]]

    one, many = plan(1), plan(100)
    assert many.count("svd") > 10 * one.count("svd")
    assert "copy" not in many
