"""What is computed on shards, what moves for it, and what is gathered."""

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.signal

from oracle import assert_close, assert_same, assert_same_bits, widen
from samples import sample

CUT = {"axis": 0}


def compute(client, formula, **arrays):
    """Each array comes with the axis to cut it along, or alone to stay plain."""
    for name, given in arrays.items():
        x, shard = (given[0], {"axis": given[1]}) if isinstance(given, tuple) else (given, None)
        client.call("put", x=x, out=name, shard=shard)
    reply = client.request("run", steps=[f"y = {formula}"])
    reply.stats["warned"] = [warning["code"] for warning in reply.warnings]
    return client.get("y"), reply.kept["y"], reply.stats


def compute_on_shards(client, formula, **arrays):
    y, info, stats = compute(client, formula, **arrays)
    assert (info["device"], stats["warned"]) == ("sharded", [])
    return y, stats["moved_bytes"]


def definite(rng, n, dtype):
    a = widen(sample(rng, (n, n), dtype))
    return (a @ a.conj().T / n + np.eye(n) * abs(a).mean() ** 2).astype(dtype)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x * 2 + w", lambda x: x * 2 + x[0]),
        ("slice(x, [[3, 40, 2], [1, 5]])", lambda x: x[3:40:2, 1:5]),
        ("transpose(x)", lambda x: x.T),
        ("reshape(x, [-1])", lambda x: x.ravel()),
        ("sum(x, axis=1)", lambda x: x.sum(1)),
        ("cumsum(x, axis=1)", lambda x: x.cumsum(1)),
        ("sort(x, axis=1)", np.sort),
        ("take(x, [3, 0, 3], axis=1)", lambda x: x[:, [3, 0, 3]]),
        ("roll(x, 2, axis=1)", lambda x: np.roll(x, 2, 1)),
        ("take_along_axis(x, argsort(x, axis=1), axis=1)", np.sort),
        ("concatenate([x, x], axis=1)", lambda x: np.hstack([x, x])),
    ],
)
def test_work_along_other_axes_moves_no_shard(pool, rng, formula, expected):
    x = rng.integers(-99, 99, (50, 7))
    y, moved = compute_on_shards(pool, formula, x=(x, 0), w=x[0])
    assert_same(y, expected(x))
    assert moved <= 2 * x[0].nbytes


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "op", ["sum", "prod", "min", "max", "mean", "var", "argmin", "nanmean", "nanargmax", "any"]
)
def test_a_reduction_moves_as_much_for_any_length(pool, rng, op, axis):
    moved = set()
    for length in (30, 3000):
        x = rng.uniform(0.999, 1.001, (length, length // 10))
        x[4, 1] = np.nan if "nan" in op else x[4, 1]
        y, size = compute_on_shards(pool, f"{op}(x * x)", x=(x, axis))
        np.testing.assert_allclose(y, getattr(np, op)(x * x), rtol=1e-9)
        moved.add(size)
    assert len(moved) == 1
    assert moved.pop() <= 6 * 3 * 8


@pytest.mark.parametrize(
    ("dtype", "offset", "scale"),
    [
        ("float16", 0, 1),
        ("float32", 1e4, 1),
        ("float32", 0, 1e30),
        ("float64", 1e6, 1),
        ("float64", 10, 2.0**1015),
        ("float64", 1, 2.0**-1000),
    ],
)
def test_the_deviation_of_shards_with_different_means(pool, rng, dtype, offset, scale):
    x = ((offset + np.linspace(0, 9, 601)[:, None] + rng.random((601, 24))) * scale).astype(dtype)
    x[:250, 1] = np.nan
    for cut, axis in [(0, None), (0, 0), (1, 1)]:
        y, _ = compute_on_shards(pool, f"nanstd(x, axis={axis}, ddof=1)", x=(x, cut))
        expected = np.nanstd(widen(x) / scale, axis, ddof=1) * scale
        np.testing.assert_allclose(y, expected, rtol=max(1e-9, np.finfo(dtype).eps))


@pytest.mark.parametrize("axis", [None, 0])
def test_the_deviation_of_shards_that_are_streamed(pool, rng, axis):
    x = 1e4 + np.linspace(0, 9, 120_000)[:, None] + rng.random((120_000, 4))
    x[:50_000, 3] = np.nan
    pool.put("x", x, shard_axis=0)
    steps = [f"y = nanstd(cumsum(x, axis=1), axis={axis})"]  # the sums do not fit the cap
    pool.call("run", steps=steps, max_device_memory=1 << 19)
    np.testing.assert_allclose(pool.get("y"), np.nanstd(x.cumsum(1), axis), rtol=1e-9)


def test_a_large_reduction_along_the_cut_is_cut_too(pool, rng):
    x = rng.standard_normal((7, 20_000))
    for op in ("sum", "std", "argmax"):
        y, info, _ = compute(pool, f"{op}(x, axis=0)", x=(x, 0))
        np.testing.assert_allclose(y, getattr(np, op)(x, 0), rtol=1e-9, atol=1e-12)
        assert info["shard_axis"] == 0


@pytest.mark.parametrize(
    ("op", "reducer"),
    [("cumsum", np.add), ("cumprod", np.multiply), ("cummin", np.minimum), ("cummax", np.maximum)],
)
def test_scans_along_the_cut(pool, rng, op, reducer):
    x = rng.uniform(0.999, 1.001, (1000, 2))
    y, moved = compute_on_shards(pool, f"{op}(x, axis=0)", x=(x, 0))
    np.testing.assert_allclose(y, reducer.accumulate(x), rtol=1e-12)
    assert moved <= 3 * 2 * 8


def test_histograms_send_only_their_counts(pool, rng):
    x, w = rng.standard_normal((2, 30_000))
    pool.call("put", x=x, out="x", shard=CUT)
    pool.call("put", x=w, out="w", shard=CUT)
    for weights in (None, "w"):
        reply = pool.request("histogram", x="x", bins=9, weights=weights)
        counts, edges = np.histogram(x, 9, weights=w if weights else None)
        np.testing.assert_allclose(reply.result["counts"], counts)
        np.testing.assert_allclose(reply.result["edges"], edges)
        assert (reply.warnings, reply.stats["moved_bytes"] < 4000) == ([], True)


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("random", {"distribution": "normal", "shape": [41, 13], "seed": 5}),
        ("random", {"distribution": "uniform", "shape": [2, 77], "seed": 5, "dtype": "float32"}),
        ("full", {"shape": [41, 13], "value": 3}),
        ("eye", {"n": 20}),
    ],
)
def test_arrays_are_created_where_their_shards_go(pool, op, args, axis):
    reply = pool.request(op, **args, out="y", shard={"axis": axis})
    assert_same_bits(pool.get("y"), pool.call(op, **args))
    assert (reply.result["shard_axis"], reply.stats["moved_bytes"]) == (axis, 0)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("op", ["fftn", "ifftn", "rfftn", "irfftn", "fft2", "rfft", "dctn"])
def test_transforms_of_any_cut(pool, rng, op, axis):
    is_real = op.startswith(("rfft", "dct"))
    x = sample(rng, (10, 7, 12), "float64" if is_real else "complex128")
    y, moved = compute_on_shards(pool, f"{op}(x)", x=(x, axis))
    expected = getattr(scipy.fft, op)(x)
    assert np.linalg.norm(y - expected) <= 1e-13 * np.linalg.norm(expected)
    if op != "dctn" and (op, axis) != ("rfftn", 2):
        assert moved <= x.nbytes


@pytest.mark.parametrize("length", [4096, 3 * 5 * 7 * 11, 1009, 2 * 503, 5])
@pytest.mark.parametrize("op", ["fft", "ifft", "rfft", "irfft"])
def test_one_long_transform(pool, rng, op, length):
    x = sample(rng, (length,), "float32" if op == "rfft" else "complex64")
    y, _ = compute_on_shards(pool, f"{op}(x, n={length})", x=(x, 0))
    expected = getattr(np.fft, op)(widen(x), length)
    assert y.dtype == ("float32" if op == "irfft" else "complex64")
    assert np.linalg.norm(y - expected) <= 1e-6 * np.linalg.norm(expected)


def test_shifts_of_a_spectrum(pool, rng):
    x = rng.integers(0, 99, (9, 8))
    assert_same(compute_on_shards(pool, "fftshift(x)", x=(x, 0))[0], np.fft.fftshift(x))


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_a_short_filter_moves_only_the_ends_of_shards(pool, rng, mode):
    x, h = rng.standard_normal(200_001), rng.standard_normal(33)
    y, moved = compute_on_shards(pool, f'fftconvolve(x, h, mode="{mode}")', x=(x, 0), h=h)
    np.testing.assert_allclose(y, scipy.signal.fftconvolve(x, h, mode), atol=1e-11)
    assert moved < x.nbytes / 10


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64", "int32"])
@pytest.mark.parametrize("axes", [(0, 0), (0, 1), (1, 0), (1, 1), (0, None), (None, 0)])
def test_products_of_any_cuts(pool, rng, axes, dtype):
    a, b = (rng.integers(-3, 4, shape).astype(dtype) for shape in [(45, 50), (50, 41)])
    given = [x if axis is None else (x, axis) for x, axis in zip((a, b), axes, strict=True)]
    assert_same(compute_on_shards(pool, "a @ b", a=given[0], b=given[1])[0], a @ b)


def test_a_gram_matrix_moves_only_its_partial_sums(pool, rng):
    x = rng.standard_normal((3000, 12))
    y, moved = compute_on_shards(pool, "transpose(x) @ x", x=(x, 0))
    np.testing.assert_allclose(y, x.T @ x, atol=1e-9)
    assert moved <= 6 * y.nbytes


@pytest.mark.parametrize("cut", ["x", "c", "xc"])
def test_kernel_products(pool, rng, cut):
    x, c, v = rng.standard_normal((200, 3)), rng.standard_normal((150, 3)), rng.random((150, 2))
    for name, array, is_cut in [("x", x, "x" in cut), ("c", c, "c" in cut), ("v", v, "c" in cut)]:
        pool.call("put", x=array, out=name, shard=CUT if is_cut else None)
    kernel = {"name": "gaussian", "sigma": 1.0}
    matrix = np.exp(-((x[:, None] - c) ** 2).sum(-1) / 2)
    for op, args, expected in [
        ("kernel_matrix", {}, matrix),
        ("kernel_matvec", {"v": "v"}, matrix @ v),
    ]:
        reply = pool.request(op, x="x", y="c", kernel=kernel, out="y", **args)
        assert (reply.result["device"], reply.warnings) == ("sharded", [])
        np.testing.assert_allclose(pool.get("y"), expected, atol=1e-10)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize(("n", "dtype"), [(150, "float64"), (97, "complex64"), (20, "float64")])
def test_cholesky_and_its_solves(pool, rng, n, dtype, upper, axis):
    a, b = definite(rng, n, dtype), sample(rng, (n, 5), dtype)
    factor, _ = compute_on_shards(pool, f"cholesky(a, upper={upper})", a=(a, axis))
    assert_close(factor, scipy.linalg.cholesky(widen(a), lower=not upper), dtype, 200, scale=1)
    triangle = (factor, axis)
    for given in (b, (b, 0), (b, 1), (b[:, 0], 0)):
        x, _ = compute_on_shards(pool, f"cho_solve(l, b, upper={upper})", l=triangle, b=given)
        sides = given[0] if isinstance(given, tuple) else given
        assert abs(widen(a) @ x - sides).max() <= 200 * np.finfo(dtype).eps * abs(sides).max()
    x, _ = compute_on_shards(
        pool, f'solve_triangular(l, b, upper={upper}, trans="T")', l=factor, b=(b, 0)
    )
    assert abs(widen(factor).T @ x - b).max() <= 200 * np.finfo(dtype).eps * abs(b).max()


@pytest.mark.parametrize("upper", [False, True])
def test_cholesky_reads_one_triangle_and_can_keep_the_other(pool, rng, upper):
    a = definite(rng, 100, "float64")
    other = np.tri(100, k=-1, dtype=bool) if upper else ~np.tri(100, dtype=bool)
    y, _ = compute_on_shards(
        pool, f"cholesky(a, upper={upper}, clean=False)", a=(np.where(other, np.nan, a), 0)
    )
    expected = np.where(other, np.nan, scipy.linalg.cholesky(a, lower=not upper))
    np.testing.assert_allclose(y, expected, atol=1e-12)


@pytest.mark.parametrize("row", [0, 40, 99])
def test_a_failed_pivot_is_reported_as_for_a_whole_matrix(pool, rng, row):
    a = definite(rng, 100, "float64")
    a[row, row] = -1
    pool.call("put", x=a, out="a", shard=CUT)
    assert pool.call("cholesky", x="a", on_error="info")["info"] == row + 1
    with pytest.raises(Exception, match="not_positive_definite"):
        pool.call("cholesky", x="a", out="l")
    assert "l" not in pool


@pytest.mark.parametrize("n", [4, 40])
def test_batches_of_matrices_stay_where_they_are(pool, rng, n):
    a = np.stack([definite(rng, n, "float64") for _ in range(7)])
    for formula, expected in [
        ("cholesky(a)", np.linalg.cholesky(a)),
        ("inv(a)", np.linalg.inv(a)),
        ("solve(a, a @ a)", a),
        ("eigvalsh(a)", np.linalg.eigvalsh(a)),
        ("svdvals(a)", np.linalg.svd(a).S),
        ("det(a)", np.linalg.det(a)),
        ("median(a, axis=2)", np.median(a, 2)),
    ]:
        y, moved = compute_on_shards(pool, formula, a=(a, 0))
        np.testing.assert_allclose(y, expected, rtol=1e-9, atol=1e-11, err_msg=formula)
        assert moved < 5 * n * 8 + 300, formula  # numbers and a row, but no matrix


def test_a_few_elements_are_fetched_from_their_holders(pool, rng):
    x = rng.integers(0, 99, (600, 4))
    y, moved = compute_on_shards(pool, "take(x, [599, 0, 250, -1], axis=0)", x=(x, 0))
    assert_same(y, x[[599, 0, 250, -1]])
    assert moved < x.nbytes / 10


def test_the_rest_is_gathered_with_a_warning(pool, rng):
    x = rng.standard_normal(1000)
    y, info, stats = compute(pool, "sort(x)", x=(x, 0))
    assert_same(y, np.sort(x))
    assert (info["device"], stats["warned"]) == (0, ["gathered"])


def test_shards_may_be_empty(pool, rng):
    x = sample(rng, (2, 6), "complex128")
    for formula, expected in [("fft2(x)", np.fft.fft2(x)), ("cumsum(x, axis=0)", x.cumsum(0))]:
        np.testing.assert_allclose(compute_on_shards(pool, formula, x=(x, 0))[0], expected)
    assert_same(compute(pool, "sum(x + 1, axis=0)", x=(np.zeros((0, 3)), 0))[0], np.zeros(3))


def test_loops_and_functions_carry_shards(pool, rng):
    x = sample(rng, (12, 9), "complex128")
    pool.call("put", x=x, out="x", shard=CUT)
    body = ["$u = fft2($u) * 0.1 + $x", "$go = max(abs($u)) < 1e30"]
    loop = {"op": "loop", "times": 5, "while": "$go", "steps": body}
    steps = ["$u = $x * 1", "$go = all($u == $u)", loop]
    pool.call("function_put", name="f", inputs=["x"], steps=steps, **{"return": ["$u"]})
    expected = x
    for _ in range(5):
        expected = np.fft.fft2(expected) * 0.1 + x
    for compiled in ("miss", "hit"):
        reply = pool.request("function_call", function="f", x="x", out="y", shard={"axis": 1})
        assert (reply.result["shard_axis"], reply.stats["compiled"]) == (1, compiled)
        np.testing.assert_allclose(pool.get("y"), expected)
    dry = pool.request("function_call", function="f", x="x", out="y", dry_run=True)
    assert dry.result["shape"] == [12, 9]
    pool.call("function_delete", name="f")
