"""A map and the reductions of its rows are one kernel, which gives the bits of separate ones."""

import numpy as np
import pytest

from oracle import REDUCERS, assert_close, assert_same_bits, quietly, reduce, widen
from samples import sample
from tight import large

ROWS = "axis=-1, keepdims=True"


def standardise(x):
    return (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)


def shift(x):
    return x - x.max(-1, keepdims=True)


def softmax(x):
    return np.exp(shift(x)) / np.exp(shift(x)).sum(-1, keepdims=True)


# Each has its steps, which name the reductions $a and $b, and the same in NumPy.
JOBS = {
    "softmax": (
        [f"$a = max(x, {ROWS})", "$e = exp(x - $a)", f"$b = sum($e, {ROWS})", "$y = $e / $b"],
        lambda x, w: softmax(x),
    ),
    "log-softmax": (
        [f"$a = max(x, {ROWS})", f"$b = sum(exp(x - $a), {ROWS})", "$y = x - $a - log($b)"],
        lambda x, w: np.log(softmax(x)),
    ),
    "standardise": (
        [f"$a = mean(x, {ROWS})", f"$b = std(x, {ROWS})", "$y = (x - $a) / $b"],
        lambda x, w: standardise(x),
    ),
    "layer norm": (
        [
            "$a = mean(x, axis=-1)",
            "$d = x - $a[..., None]",
            "$b = mean($d * $d, axis=-1)",
            "$y = $d * (2 / sqrt(4 * $b + 1e-30))[..., None] * w + w",
        ],
        lambda x, w: standardise(x) * w + w,
    ),
    "unit length": (
        [f"$a = norm(x, {ROWS})", f"$b = var(x * w, ddof=1, {ROWS})", "$y = x / $a + $b"],
        lambda x, w: (
            x / np.linalg.norm(x, axis=-1, keepdims=True) + (x * w).var(-1, ddof=1, keepdims=True)
        ),
    ),
}
SOFTMAX = JOBS["softmax"][0]


@pytest.fixture
def kernels(server):
    def kernels_of(steps, returns=("$y",)):
        call = {"steps": steps, "return": list(returns), "dry_run": True, "explain": True}
        tasks = server.http("POST", "/v1/ops/run", call).json()["tasks"]
        return [task["kernel"] for task in tasks if task["kernel"] != "copy"]

    return kernels_of


def result(client, steps):
    return client.run(steps, ["$y"])["$y"]


def check_job(client, kernels, rng, job, shape, dtype):
    steps, formula = JOBS[job]
    x, w = sample(rng, shape, dtype), sample(rng, shape[-1], dtype)
    client.put("x", x, 0)
    client.put("w", w, 0)
    assert kernels(steps) == ["row_map"]
    fused = result(client, steps)
    assert_close(fused, formula(widen(x), widen(w)), dtype, ulps=64, note=shape)
    assert "row_map" not in kernels(steps, ["$y", "$a", "$b"])
    assert_same_bits(fused, client.run(steps, ["$y", "$a", "$b"])["$y"])


# From a row for each thread to a block for each row, and with a last block that is not full.
SHAPES = [(5, 7), (1301, 10), (1100, 16), (301, 67), (7, 3, 1024), (9, 4095), (3, 4096), (2, 8192)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(("job", "dtype"), [("softmax", "float32"), ("standardise", "float64")])
def test_lengths(client, kernels, rng, job, dtype, shape):
    check_job(client, kernels, rng, job, shape, dtype)


@pytest.mark.parametrize(
    ("job", "dtype", "length"),
    [
        ("softmax", "float16", 32768),
        ("softmax", "float32", 16384),
        ("softmax", "float64", 1001),
        ("log-softmax", "float16", 1004),
        ("log-softmax", "float32", 1000),
        ("standardise", "float32", 1024),
        ("standardise", "complex64", 999),
        ("standardise", "complex128", 4096),
        ("layer norm", "float32", 768),
        ("layer norm", "float64", 1023),
        ("unit length", "float64", 1000),
    ],
)
def test_jobs(client, kernels, rng, job, dtype, length):
    check_job(client, kernels, rng, job, (11, length), dtype)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_every_reducer_keeps_nan_and_infinity_to_their_rows(client, kernels, rng, reducer):
    x = rng.uniform(0.9, 1.1, (40, 259))
    x[1, 258], x[2], x[3, 0], x[4], x[5, 7] = np.nan, np.nan, np.inf, 0, -np.inf
    client.put("x", x, 0)
    steps = [f"$y = x + {reducer}(x, {ROWS})"]
    assert kernels(steps) == ["row_map"]
    with quietly():
        expected = x + reduce(reducer, x, -1, keepdims=True)
    assert_close(result(client, steps), expected, ulps=256, scale=1)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (f"i - min(i, {ROWS})", lambda i, **_: i - i.min(-1, keepdims=True)),
        (f"i / sum(abs(i), {ROWS})", lambda i, **_: i / abs(i).sum(-1, keepdims=True)),
        (
            f"arange(300) == argmax(x, {ROWS})",
            lambda x, **_: np.arange(300) == x.argmax(-1, keepdims=True),
        ),
        (f"x + i - max(x + i, {ROWS})", lambda x, i, **_: shift(x + i)),
        (f"x[1:] - max(x[1:], {ROWS})", lambda x, **_: shift(x[1:])),
        (f"x * c[:, None] - max(x * c[:, None], {ROWS})", lambda x, c, **_: shift(x * c[:, None])),
        (
            "x * exp(sin(sqrt(abs(max(x, axis=1) * c + 1))))[:, None]",
            lambda x, c, **_: x * np.exp(np.sin(np.sqrt(abs(x.max(1) * c + 1))))[:, None],
        ),
        (f"x[:, ::-1] * max(x, {ROWS})", lambda x, **_: x[:, ::-1] * x.max(-1, keepdims=True)),
        (
            "cube * c[:4, None, None] - max(cube, axis=(2, 3), keepdims=True)",
            lambda cube, c, **_: cube * c[:4, None, None] - cube.max((2, 3), keepdims=True),
        ),
        (
            f"reshape(flat[1:], (90, 100)) - max(reshape(flat[1:], (90, 100)), {ROWS})",
            lambda flat, **_: shift(flat[1:].reshape(90, 100)),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_operands(client, kernels, rng, formula, expected):
    shapes = {"x": (45, 300), "c": 45, "cube": (9, 4, 15, 20), "flat": 9001}
    arrays = {name: sample(rng, shape, "float32") for name, shape in shapes.items()}
    arrays["i"] = rng.integers(-100, 100, (45, 300), np.int8)
    for name, array in arrays.items():
        client.put(name, array, 0)
    assert kernels([f"$y = {formula}"]) == ["row_map"]
    assert_close(result(client, [f"$y = {formula}"]), expected(**arrays))


@pytest.mark.parametrize(
    ("shape", "formula", "expected"),
    [
        ((6, 6), "x - max(x, axis=1)", lambda x: x - x.max(1)),
        ((6, 6), "x - max(x, axis=0)[:, None]", lambda x: x - x.max(0)[:, None]),
        ((6, 6), f"x - max(x, {ROWS})[::-1]", lambda x: x - x.max(1, keepdims=True)[::-1]),
        ((6, 6), f"x.T - max(x.T, {ROWS})", lambda x: shift(x.T)),
        ((6, 6), f"x[:, :3] - max(x, {ROWS})", lambda x: shift(x)[:, :3]),
        ((1, 6), f"x - max(x, {ROWS})", shift),
        ((2, 16385), f"x - max(x, {ROWS})", shift),
        ((5000, 3), f"x - max(x, {ROWS})", shift),
        ((6, 6), f"exp(sin(x)) - max(exp(sin(x)), {ROWS})", lambda x: shift(np.exp(np.sin(x)))),
    ],
    ids=["across", "columns", "other", "transposed", "part", "one", "long", "short", "dear"],
)
def test_other_reductions_stay_apart(client, kernels, rng, shape, formula, expected):
    x = sample(rng, shape, "float32")
    client.put("x", x, 0)
    assert kernels([f"$y = {formula}"]) == ["reduce", "map"]
    assert_close(result(client, [f"$y = {formula}"]), expected(x))


def test_only_a_reduction_that_is_wanted_elsewhere_stays_apart(client, kernels, rng):
    x = sample(rng, (5, 7), "float32")
    client.put("x", x, 0)
    assert kernels(SOFTMAX, ["$y", "$a"]) == ["reduce", "row_map"]
    assert_close(client.run(SOFTMAX, ["$y", "$a"])["$y"], softmax(widen(x)), "float32")


def test_a_chain_too_long_for_one_kernel(client, rng):
    x = rng.uniform(1, 2, (5, 7))
    steps = [{"op": "copy", "x": x, "out": "$y"}, *[f"$y = $y / sum($y, {ROWS}) + 1"] * 30]
    for _ in range(30):
        x = x / x.sum(-1, keepdims=True) + 1
    assert_close(result(client, steps), x)


def test_the_input_of_a_product(client, kernels, rng):
    x, v = sample(rng, (2, 64, 64), "float32")
    client.put("x", x, 0)
    client.put("v", v, 0)
    steps = [*SOFTMAX, "$y = $y @ v"]
    assert kernels(steps) == ["row_map", "gemm"]
    assert_close(result(client, steps), softmax(widen(x)) @ v, "float32")


def test_a_loop_that_carries_the_reduction_gives_the_same_bits(client, rng):
    client.put("x", sample(rng, (30, 1001), "float64"), 0)
    start, body = ["$y = x"], [f"$a = sum($y * $y, {ROWS})", "$y = sin($y * $a)"]
    looped = client.run([*start, {"op": "loop", "times": 3, "steps": body}], ["$y", "$a"])
    assert_same_bits(looped["$y"], result(client, start + body * 3))


def test_streamed_rows(tight, rng):
    x = large(rng, (100,))
    tight.host(x=x)
    [y] = tight.run(SOFTMAX, "$y")
    assert_close(y, softmax(widen(x)), "float32")
