"""Fused programs give what their steps give one at a time, in less memory."""

import numpy as np
import pytest

from oracle import assert_close, assert_same, widen
from samples import sample, step


def run_unfused(client, steps):
    """Makes a call for each step, and returns every temporary's value."""
    values = {}
    for call in steps:
        args = {k: values.get(v, v) if isinstance(v, str) else v for k, v in call.items()}
        op, _ = args.pop("op"), args.pop("out")
        values[call["out"]] = client.call(op, **args)
    return values


def check(client, steps, returns=None):
    returns = returns or [steps[-1]["out"]]
    fused, unfused = client.run(steps, returns), run_unfused(client, steps)
    for name in returns:
        assert_same(fused[name], unfused[name], f"{name} of {steps}")


@pytest.mark.parametrize("narrow", ["bool", "int8", "float16", "float32"])
def test_intermediates_keep_their_own_precision(client, rng, narrow):
    steps = [
        step("astype", "$narrow", x=rng.uniform(-100, 100, 500), dtype=narrow),
        step("multiply", "$square", a="$narrow", b="$narrow"),
        step("astype", "$wide", x="$square", dtype="float64"),
    ]
    check(client, steps)


def test_chain_longer_than_one_kernel(client):
    steps = [step("add", "$t", a="$t" if i else np.arange(100), b=i) for i in range(300)]
    assert_same(client.run(steps, ["$t"])["$t"], np.arange(100) + sum(range(300)))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_many_long_functions_in_one_kernel(client, rng, dtype):
    """A GPU inlines the first few, and calls the rest."""
    x = rng.uniform(0.1, 1, 10_000).astype(dtype)
    steps = [step("copy", "$t", x=x)]
    for name in ["sin", "exp", "tanh", "log1p"] * 3:
        steps += [step(name, "$t", x="$t"), step("pow", "$t", a="$t", b=x)]
    check(client, steps)


def test_more_inputs_than_one_kernel_takes(client, rng):
    rows = sample(rng, (30, 50), "int64")
    steps = [step("add", "$t", a="$t" if i else 0, b=row) for i, row in enumerate(rows)]
    assert_same(client.run(steps, ["$t"])["$t"], rows.sum(axis=0))


def test_shared_subexpressions_do_not_explode(client):
    steps = [step("add", "$t", a="$t", b="$t") for _ in range(60)]
    assert_same(client.run([step("abs", "$t", x=[-1]), *steps], ["$t"])["$t"], [2**60])


@pytest.mark.parametrize(
    "middle",
    [
        {"op": "transpose"},
        {"op": "reshape", "shape": [4, -1]},
        {"op": "slice", "index": [[1, None, 2], [None, None, -1]]},
        {"op": "take", "indices": [5, 0, 5], "axis": 0},
        {"op": "frame", "length": 3, "step": 2},
        {"op": "pad", "pad_width": 2, "constant_values": 5},
        {"op": "diagonal"},
        {"op": "tril"},
        {"op": "fftshift"},
        {"op": "cumsum", "axis": 0},
        {"op": "view", "dtype": "int16"},
        {"op": "max", "axis": 1, "keepdims": True},
        {"op": "segment_reduce", "offsets": [0, 2, 2, 6], "reducer": "sum"},
    ],
    ids=lambda middle: middle["op"],
)
def test_other_steps_between_elementwise_ones(client, rng, middle):
    steps = [
        step("add", "$a", a=sample(rng, (6, 1), "int32"), b=sample(rng, 8, "int32")),
        {**middle, "x": "$a", "out": "$b"},
        step("subtract", "$c", a="$b", b=1),
        step("sum", "$d", x="$c", axis=-1),
    ]
    check(client, steps)
    check(client, steps, ["$a", "$b", "$c", "$d"])


def test_random_numbers_are_drawn_once(client):
    steps = [
        step("random", "$r", distribution="uniform", shape=[1000]),
        step("negative", "$minus", x="$r"),
        step("add", "$zero", a="$r", b="$minus"),
    ]
    result = client.run(steps, ["$r", "$minus", "$zero"])
    assert_same(result["$minus"], -result["$r"])
    assert_same(result["$zero"], np.zeros(1000))


def test_elementwise_steps_and_a_reduction_need_no_temporary(client):
    nbytes = client.put("x", np.ones((2000, 1000), np.float32))["nbytes"]
    steps = [
        step("multiply", "$a", a="x", b=2),
        step("add", "$b", a="$a", b="x"),
        step("square", "$c", x="$b"),
    ]
    reply = client.request("run", steps=[*steps, step("sum", "y", x="$c", axis=1)])
    assert_same(client.get("y"), np.full(2000, 9000, np.float32))
    assert reply.stats["peak_device_bytes"] < nbytes / 4
    reply = client.request("run", steps=[*steps, step("sqrt", "y", x="$c")])
    assert nbytes <= reply.stats["peak_device_bytes"] < 1.25 * nbytes


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_filtered_power(client, rng, norm):
    x, h = sample(rng, (256, 1024), "complex64"), sample(rng, 1024, "complex64")
    client.put("x", x)
    steps = [
        step("fft", "$f", x="x", norm=norm),
        step("multiply", "$g", a="$f", b=h),
        step("ifft", "$y", x="$g", norm=norm),
        step("abs", "$m", x="$y"),
        step("square", "$p", x="$m"),
        step("sum", "power", x="$p", axis=1),
    ]
    filtered = np.fft.ifft(np.fft.fft(widen(x)) * h)
    assert_close(client.run(steps, ["$y"])["$y"], filtered, "complex64")
    reply = client.request("run", steps=steps)
    assert_close(client.get("power"), (np.abs(filtered) ** 2).sum(axis=1), "float32")
    assert reply.stats["peak_device_bytes"] < 3.25 * x.nbytes


@pytest.mark.parametrize(("constants", "shared"), [(7, 1), (4, 4), (1, 7)])
def test_computing_a_shared_part_does_not_overfill_a_kernel(client, constants, shared):
    """Each part is an expression of `x` when it is used, and an input of its own afterwards."""
    x = np.arange(1, 5)
    steps = [step("copy", "$x", x=x), step("abs", "$e", x="$x")]
    steps += [step("add", "$e", a="$e", b=x * i) for i in range(constants)]
    steps += [step("multiply", f"$s{i}", a="$x", b=i + 2) for i in range(shared)]
    steps += [step("add", "$e", a="$e", b=f"$s{i}") for i in range(shared)]
    steps += [step("reshape", f"$r{i}", x=f"$s{i}", shape=[2, 2]) for i in range(shared)]
    total = client.run([*steps, step("sum", "$t", x="$e")], ["$t"])["$t"]
    assert total == x.sum() * (1 + sum(range(constants)) + sum(range(2, shared + 2)))
