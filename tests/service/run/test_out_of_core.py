"""Work that is tiled within a cap, on one device and across two."""

import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg

import arrayd
from harness import wait_until
from matrices import (
    adjoint,
    assert_near,
    each_dtype,
    each_triangle,
    factor_of,
    kernel_matrix,
    only_triangle,
    positive_definite,
    triangle,
)
from oracle import assert_same, widen
from samples import sample, step

CAP = 2 << 20
SMALL_CAP = 256 << 10
each_device_count = pytest.mark.parametrize("devices", [[0], [1, 0]], ids=["one", "two"])


@pytest.fixture(scope="module")
def server(pool_server):
    return pool_server


@pytest.fixture(scope="module")
def client(server):
    return server.client


def capped(client, op, cap=SMALL_CAP, **args):
    reply = client.request(op, max_device_memory=cap, **args)
    assert 0 < reply.stats["peak_device_bytes"] <= cap
    return reply.result


def tiled(client, op, devices, **args):
    """The result of a call that cannot fit, with its arrays on "host"."""
    names = {key: key for key, value in args.items() if isinstance(value, np.ndarray)}
    for name in names:
        client.put(name, args[name], "host")
    info = capped(client, op, **{**args, **names}, devices=devices, out="result")
    assert info["device"] == "host"
    return client.get("result")


def settings(n, turn):
    """Every combination of overwrite, upload order, placement, cap and devices for small matrices.

    Large ones take two in `turn`, so that each comes up among the other arguments, unless
    ARRAYD_TEST_EXHAUSTIVE is set.
    """
    every = list(itertools.product([False, True], "CF", [0, "host"], [None, CAP], [[0], [0, 1]]))
    if n < 100 or os.environ.get("ARRAYD_TEST_EXHAUSTIVE"):
        return every
    return [every[(turn * 7 + 13 * i) % len(every)] for i in range(2)]


def check_triangular_op(client, op, x, expected, written, turn, **args):
    for setting in settings(len(x), turn):
        overwrite, order, place, cap, devices = setting
        client.put("x", x.copy(order), place)
        name = "x" if overwrite else "y"
        options = {"overwrite": overwrite, "max_device_memory": cap, "devices": devices}
        reply = client.request(op, x="x", out=name, **options, **args)
        result = client.get(name)
        assert_near(np.where(written, result, 0), expected * written, x.dtype, (setting, args))
        assert np.array_equal(result[~written], (0 * x if args.get("clean") else x)[~written])
        assert cap is None or reply.stats["peak_device_bytes"] <= cap
        assert reply.result["device"] == place if overwrite else np.array_equal(client.get("x"), x)


@each_dtype
@pytest.mark.parametrize("n", [4, *(pytest.param(n, marks=pytest.mark.slow) for n in (1000, 1536))])
def test_cholesky_and_lauum(client, rng, dtype, n):
    noise = sample(rng, (n, n), dtype)
    a = noise + adjoint(noise) + 8 * n**0.5 * np.eye(n, dtype=dtype)
    lower = np.linalg.cholesky(widen(a))
    t = np.tril(widen(noise))
    product = adjoint(t) @ t
    turns = itertools.count(8 * ("float32", "float64", "complex64", "complex128").index(dtype) + n)
    for upper, flag in itertools.product([False, True], repeat=2):
        inside = triangle(n, upper)
        x, factor = np.where(inside, a, noise), adjoint(lower) if upper else lower
        check_triangular_op(
            client, "cholesky", x, factor, inside, next(turns), upper=upper, clean=flag
        )
        x, written = adjoint(noise) if upper else noise, triangle(n, upper != flag)
        check_triangular_op(
            client, "lauum", x, product, written, next(turns), upper=upper, write_opposite=flag
        )


@each_device_count
@each_triangle
@pytest.mark.parametrize("overwrite", [False, True])
def test_every_tiled_combination(client, rng, devices, upper, overwrite):
    a, inside = positive_definite(rng, (2,), 210, "complex128"), triangle(210, upper)
    t = a * inside
    product = t @ adjoint(t) if upper else adjoint(t) @ t
    for op, args, expected in [
        ("cholesky", {}, factor_of(a, upper)),
        ("cholesky", {"clean": False}, np.where(inside, factor_of(a, upper), a)),
        ("lauum", {}, np.where(inside, product, a)),
        ("lauum", {"write_opposite": True}, np.where(inside.T, product, a)),
    ]:
        client.put("x", a, "host")
        name = "x" if overwrite else "y"
        capped(
            client, op, x="x", upper=upper, overwrite=overwrite, devices=devices, out=name, **args
        )
        assert_near(client.get(name), expected, note=(op, args))


@each_device_count
@each_triangle
@pytest.mark.parametrize("bad_value", [-1, np.nan])
@pytest.mark.parametrize(("count", "n"), [(2, 400), (3000, 5)])
def test_a_late_failure_reports_the_true_minor(
    client, refuse, rng, devices, upper, bad_value, count, n
):
    a = positive_definite(rng, (count,), n, "float64")
    first = count * 3 // 4
    a[first:, n - 3, n - 3] = bad_value
    args = {"x": a, "upper": upper, "devices": devices, "max_device_memory": SMALL_CAP}
    error = refuse("cholesky", args, "x", "not_positive_definite")
    assert (error.details["batch_index"], error.details["minor"]) == (first, n - 2)
    infos = client.call("cholesky", **args, on_error="info")["info"]
    assert_same(infos, np.int32(np.arange(count) >= first) * (n - 2))


@each_device_count
@each_triangle
@pytest.mark.parametrize("b_shape", [(300,), (300, 150), (2, 300, 3)])
def test_triangular_solves(client, rng, devices, upper, b_shape):
    a, b = positive_definite(rng, (), 300, "complex128"), sample(rng, b_shape, "float32")
    factor = factor_of(a, upper)
    args = {"b": b, "upper": upper}
    x = tiled(client, "cho_solve", devices, factor=only_triangle(factor, upper), **args)
    assert_near(x, np.linalg.solve(a, b))
    for trans, applied in {"N": factor, "T": factor.T, "C": adjoint(factor)}.items():
        x = tiled(
            client, "solve_triangular", devices, a=only_triangle(factor, upper), trans=trans, **args
        )
        assert_near(x, np.linalg.solve(applied, b))


def test_the_first_zero_of_a_tiled_triangle_is_reported(refuse):
    a = np.diag(np.arange(400.0) % 150 - 100)
    args = {"a": a, "b": np.ones(400), "upper": True, "max_device_memory": SMALL_CAP}
    assert refuse("solve_triangular", args, "a", "singular").details["minor"] == 101


@each_device_count
@pytest.mark.parametrize("dtype", ["int32", "float32", "complex128"])
@pytest.mark.parametrize(
    "shapes",
    [
        ((230, 310), (310, 170)),
        ((400, 300), (300,)),
        ((90_000,), (90_000,)),
        ((2, 1, 200, 150), (2, 150, 130)),
        ((700, 1, 4, 5), (9, 5, 3)),
    ],
)
def test_matmul(client, rng, devices, dtype, shapes):
    a, b = (abs(sample(rng, shape, dtype)).astype(dtype) for shape in shapes)
    product = tiled(client, "matmul", devices, a=a, b=b)
    if dtype == "int32":
        assert_same(product, a @ b)
    else:
        assert_near(product, widen(a) @ widen(b), dtype)


@each_device_count
def test_float16_tiles_are_added_in_float32(client, rng, devices):
    a, b = (np.float16(rng.integers(0, 3, shape)) for shape in [(24, 30_000), (30_000, 20)])
    expected = np.float16(np.float32(a) @ np.float32(b))
    assert_same(tiled(client, "matmul", devices, a=a, b=b), expected)


@each_device_count
def test_batches(client, rng, devices):
    a, b = positive_definite(rng, (7, 300), 6, "float64"), sample(rng, (300, 6, 2), "float64")
    assert_near(tiled(client, "cholesky", devices, x=a), np.linalg.cholesky(a))
    assert_near(tiled(client, "inv", devices, x=a), np.linalg.inv(a))
    assert_near(tiled(client, "solve", devices, a=a, b=b), np.linalg.solve(a, b))
    result = capped(client, "slogdet", x=np.asfortranarray(a), devices=devices)
    assert_near(result["logabsdet"], np.linalg.slogdet(a).logabsdet)


@each_device_count
@pytest.mark.parametrize("d", [20, 150])
def test_kernel_operations(client, rng, devices, d):
    x, y, v, w = (
        sample(rng, shape, "float64") for shape in [(1700, d), (230, d), (230, 2), (1700, 2)]
    )
    kernel = {"name": "matern", "nu": 1.5, "sigma": rng.uniform(5, 9, d).tolist()}
    k, args = kernel_matrix(x, y, kernel), {"x": x, "y": y, "kernel": kernel}
    assert_near(tiled(client, "kernel_matrix", devices, **args, jitter=2), k + 2 * np.eye(*k.shape))
    assert_near(
        tiled(client, "kernel_matrix", devices, x=x, kernel=kernel, diag=True, jitter=2),
        np.full(len(x), 3.0),
    )
    assert_near(tiled(client, "kernel_matvec", devices, **args, v=v), k @ v)
    assert_near(tiled(client, "kernel_dmmv", devices, **args, v=v, w=w), k.T @ (k @ v + w))
    assert_near(tiled(client, "kernel_dmmv", devices, **args, w=w[:, 0]), k.T @ w[:, 0])


def test_arrays_larger_than_the_device(start_server, rng):
    client = start_server(device_memory="2MiB").client
    x, row = positive_definite(rng, (), 600, "float64"), sample(rng, 600, "int8")
    assert client.put("x", x)["device"] == "host"

    assert_same(client.call("multiply", a="x", b=row), x * row)
    assert_same(
        client.call("where", condition=row[:, None], x="x", y=2), np.where(row[:, None], x, 2)
    )
    assert_same(client.call("astype", x="x", dtype="float32"), x.astype(np.float32))
    assert client.call("negative", x="x", out="y")["device"] == "host"
    assert_same(client.call("diagonal", x="y", offset=-2), -x.diagonal(-2))
    assert_same(
        client.call("set_diagonal", x="x", values=row), x + np.diag(-x.diagonal()) + np.diag(row)
    )
    client.call("set_diagonal", x="x", values=3, add=True, overwrite=True)
    assert_near(client.call("cholesky", x="x"), np.linalg.cholesky(x + 3 * np.eye(600)))


def test_a_program_mixes_tiled_and_resident_steps(client, rng):
    x, b, kernel = sample(rng, (300, 3), "float64"), np.ones(300), {"name": "gaussian"}
    steps = [
        step("multiply", "$x", a=x, b=2),
        step("kernel_matrix", "$k", x="$x", kernel=kernel),
        step("set_diagonal", "$k", x="$k", values=1, add=True, overwrite=True),
        step("cholesky", "$k", x="$k", overwrite=True),
        step("cho_solve", "$alpha", factor="$k", b=b),
        step("add", "$y", a="$alpha", b=1),
    ]
    k = kernel_matrix(2 * x, 2 * x, kernel) + np.eye(300)
    result = capped(client, "run", steps=steps, **{"return": ["$y"]})
    assert_near(result["$y"], scipy.linalg.solve(k, b) + 1)


def test_devices_split_what_would_fit_and_keep_the_result_on_the_first(client, rng):
    a = sample(rng, (100, 100), "float64")
    reply = client.request("matmul", a=a, b=a, devices=[1, 0], out="c")
    assert (reply.result["device"], reply.warnings) == (1, [])
    assert_near(client.get("c"), a @ a)
    reply = client.request("inv", x=a, devices=[1, 0])
    assert [warning["code"] for warning in reply.warnings] == ["not_split"]


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("cholesky", {"x": np.eye(300)}),
        ("cholesky", {"x": np.eye(4)}),
        ("lauum", {"x": np.eye(300)}),
        ("cho_solve", {"factor": np.eye(300), "b": np.ones(300)}),
        ("matmul", {"a": np.eye(300), "b": np.eye(300)}),
        ("kernel_matvec", {"x": np.eye(300), "v": np.ones(300), "kernel": {"name": "linear"}}),
        ("sqrt", {"x": np.eye(300)}),
    ],
)
def test_a_cap_too_small_names_the_least_that_would_do(client, refuse, op, args):
    error = refuse(op, {**args, "max_device_memory": 100}, "max_device_memory", "out_of_memory")
    least = error.details["needed_bytes"]
    assert str(least) in error.message
    assert least < SMALL_CAP
    assert_near(capped(client, op, least, **args), client.call(op, **args))
    refuse(op, {**args, "max_device_memory": least - 1}, "max_device_memory", "out_of_memory")


def test_other_calls_get_in_between_tiles_and_leaving_cancels(server, client):
    """The product would take hours in such tiles."""
    client.call("full", shape=[3_000_000, 4], value=1.0, out="x", out_device="host")
    args = {"x": "x", "v": "x", "kernel": {"name": "linear"}, "device": 0}
    body = json.dumps({**args, "max_device_memory": SMALL_CAP}).encode()
    with server.begin("POST", "/v1/ops/kernel_matvec", len(body)) as caller:
        caller.sendall(body)
        assert wait_until(lambda: server.bytes_held() > 0)
        assert client.call("sum", x=[1, 2], device=0) == 3
        assert server.bytes_held() > 0
    assert wait_until(lambda: server.bytes_held() == 0)
    with pytest.raises(arrayd.Error, match="timeout_ms"):
        capped(client, "kernel_matvec", **args, timeout_ms=50)


def test_tiled_calls_run_side_by_side(client, rng):
    a = positive_definite(rng, (), 300, "float64")
    with ThreadPoolExecutor(4) as pool:
        calls = [
            pool.submit(capped, client, "cholesky", x=a, devices=d) for d in [[0, 1], [1, 0]] * 2
        ]
    for call in calls:
        assert_near(call.result(), np.linalg.cholesky(a))
