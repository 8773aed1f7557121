"""What a program does not need is neither computed nor stored."""

import numpy as np
import pytest

from oracle import assert_close, assert_same
from samples import sample, step


@pytest.fixture
def x(client, rng):
    array = sample(rng, (512, 1024), "int32")
    client.put("x", array, 0)
    return array


def run(client, steps, *returns, **keys):
    return client.request("run", steps=steps, **{"return": list(returns)}, **keys)


def kernels(server, steps, *returns):
    call = {"steps": steps, "return": returns, "dry_run": True, "explain": True}
    return [task["kernel"] for task in server.http("POST", "/v1/ops/run", call).json()["tasks"]]


@pytest.mark.parametrize(
    "unused",
    [
        [step("fft", "$u", x="x")],
        [step("cumsum", "$u", x="x", axis=0), step("rfft2", "$v", x="$u")],
        [step("transpose", "$u", x="x"), step("matmul", "$v", a="$u", b="x")],
        [step("concatenate", "$u", arrays=["x", "x"])],
        [step("full", "$u", shape=[1 << 20, 1 << 14], value=1.0), step("fft", "$v", x="$u")],
        [step("fft", "$y", x="x")],
    ],
    ids=["fft", "chain", "matmul", "concatenate", "larger than the device", "reassigned"],
)
def test_unused_steps_cost_nothing(client, plans, x, unused):
    used = [step("max", "$y", x="x")]
    alone, reply = run(client, used, "$y"), run(client, unused + used, "$y")
    assert reply.result["$y"] == x.max()
    assert reply.stats["peak_device_bytes"] == alone.stats["peak_device_bytes"]
    assert reply.stats["plan"] is None
    assert (plans()["misses"], plans()["curr_size"]) == (0, 0)


def test_a_kept_result_is_used_and_one_that_is_replaced_is_not(client, plans, x):
    run(client, [step("fft", "y", x="x"), step("cumsum", "y", x="x", axis=1)])
    assert_same(client.get("y"), x.cumsum(axis=1))
    assert plans()["misses"] == 0


@pytest.mark.parametrize(
    ("unused", "code"),
    [
        (step("add", "$u", a=[1, 2], b=[1, 2, 3]), "invalid_argument"),
        (step("abs", "$u", x="absent"), "not_found"),
        (step("take", "$u", x=[1, 2], indices="$nine"), "invalid_argument"),
        (step("segment_reduce", "$u", x=[1], offsets="$nine", reducer="sum"), "invalid_argument"),
        (step("histogram", {"counts": "$u"}, x=[1, "NaN"]), "invalid_argument"),
        (step("cholesky", "$u", x=[[-1.0]]), "not_positive_definite"),
        (step("solve", "$u", a=[[1, 2], [0, 0]], b="$nine"), "singular"),
    ],
    ids=lambda value: value["op"] if isinstance(value, dict) else "",
)
def test_the_checks_of_an_unused_step_still_fail(refuse, unused, code):
    steps = [step("multiply", "$nine", a=[0, 3], b=3), unused, step("abs", "y", x=[1])]
    for _ in range(2):
        assert refuse("run", {"steps": steps}, code=code).details["step"] == 1


def test_an_unused_draw_still_moves_the_stream_on(client):
    steps = [step("random", out, distribution="uniform", shape=[100]) for out in ("$a", "$b")]
    client.call("random_seed", device=0, seed=5)
    both = run(client, steps, "$a", "$b", device=0).result
    client.call("random_seed", device=0, seed=5)
    assert_same(run(client, steps, "$b", device=0).result["$b"], both["$b"])
    assert not np.any(both["$a"] == both["$b"])


WINDOWS = {
    "slice": ({"op": "slice", "index": [[1, None, 2], [None, None, -1]]}, lambda y: y[1::2, ::-1]),
    "row": ({"op": "slice", "index": [7]}, lambda y: y[7]),
    "transpose": ({"op": "transpose"}, np.transpose),
    "split": ({"op": "reshape", "shape": [8, 64, 1024]}, lambda y: y.reshape(8, 64, 1024)),
    "merge": ({"op": "reshape", "shape": [-1]}, np.ravel),
    "regroup": ({"op": "reshape", "shape": [2048, 256]}, lambda y: y.reshape(2048, 256)),
}


@pytest.mark.parametrize(("window", "function"), WINDOWS.values(), ids=WINDOWS)
def test_a_window_of_an_expression_stores_nothing(client, x, window, function):
    steps = [
        step("abs", "$e", x="x"),
        step("add", "$e", a="$e", b="x"),
        {**window, "x": "$e", "out": "$w"},
        step("square", "$w", x="$w"),
        step("sum", "$y", x="$w", axis=-1),
    ]
    reply = run(client, steps, "$y")
    assert_same(reply.result["$y"], np.square(function(np.abs(x) + x)).sum(axis=-1))
    assert reply.stats["peak_device_bytes"] < x.nbytes / 4


def test_a_corner_of_an_expression_larger_than_the_device(client):
    n = 1 << 20
    steps = [
        step("arange", "$row", stop=n),
        step("reshape", "$column", x="$row", shape=[n, 1]),
        step("multiply", "$table", a="$column", b="$row"),
        step("transpose", "$table", x="$table"),
        step("slice", "$y", x="$table", index=[[2, 4], [-2, None]]),
    ]
    reply = run(client, steps, "$y")
    assert_same(reply.result["$y"], np.outer([2, 3], [n - 2, n - 1]))
    assert reply.stats["peak_device_bytes"] < n


@pytest.mark.parametrize(
    ("kernel", "args"),
    [
        ("fft", {"op": "fft", "x": "$e"}),
        ("gemm", {"op": "matmul", "a": "$e", "b": "$e"}),
        ("reduce", {"op": "sum", "x": "$e", "axis": 0}),
    ],
)
def test_equal_steps_run_once(server, client, rng, kernel, args):
    client.put("x", sample(rng, (128, 128), "float64"))
    once = [step("abs", "$e", x="x"), {**args, "out": "$a"}]
    twice = [*once, step("abs", "$e", x="x"), {**args, "out": "$b"}]
    twice.append(step("add", "$y", a="$a", b="$b"))
    assert (
        kernels(server, twice, "$y").count(kernel) == kernels(server, once, "$a").count(kernel) > 0
    )
    assert_same(run(client, twice, "$y").result["$y"], 2 * run(client, once, "$a").result["$a"])


def test_steps_that_only_look_equal(client, rng):
    x = sample(rng, (8, 8), "float64")
    client.put("x", x)
    steps = [
        step("fft", "$a", x="x"),
        step("fft", "$b", x="x", axis=0),
        step("fft", "$c", x="x", norm="ortho"),
        step("negative", "x", x="x"),
        step("fft", "$d", x="x"),
        step("copysign", "$plus", a=[1.0], b=0.0),
        step("copysign", "$minus", a=[1.0], b=-0.0),
    ]
    result = client.run(steps, ["$a", "$b", "$c", "$d", "$plus", "$minus"])
    spectrum = np.fft.fft(x)
    expected = [spectrum, np.fft.fft(x, axis=0), spectrum / 8**0.5, -spectrum]
    for name, value in zip(["$a", "$b", "$c", "$d"], expected, strict=True):
        assert_close(result[name], value)
    assert (result["$plus"], result["$minus"]) == (1, -1)


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("op", ["abs", "cumsum"])
def test_equal_named_results_can_each_be_overwritten(client, x, op, order):
    args = {"axis": 0} if op == "cumsum" else {}
    run(client, [step(op, name, x="x", **args) for name in "ab"])
    expected = {name: getattr(np, op)(x, **args) for name in "ab"}
    for value, name in enumerate(order, 100):
        client.call("set_diagonal", x=name, values=value, overwrite=True)
        np.fill_diagonal(expected[name], value)
        for other in "ab":
            assert_same(client.get(other), expected[other])


def test_equal_temporaries_can_each_be_overwritten(client, x):
    steps = [step("cumsum", name, x="x", axis=0) for name in ("$a", "$b", "$c")]
    steps += [
        step("set_diagonal", n, x=n, values=1, add=True, overwrite=True) for n in ("$a", "$b")
    ]
    result, sums = client.run(steps, ["$a", "$b", "$c"]), x.cumsum(axis=0)
    assert_same(result["$c"], sums)
    for name in ("$a", "$b"):
        assert_same(result[name], sums + np.eye(*x.shape, dtype=np.int64))


@pytest.mark.parametrize("kept", [[], ["$r"], ["$r", "$s"]])
def test_random_numbers_that_several_kernels_use_are_drawn_once(server, client, kept):
    def steps(shared):
        users = ["$high = max($r)", "$low = min($r)", "$s = $r"]
        return [f"$r = {shared}", *users, "$r = $s" if kept else "$r = 0"]

    drawn = "random('normal', [100000], 'float32', seed=3)"
    assert kernels(server, steps(drawn), "$high", "$low", *kept)[:3] == ["map", "reduce", "reduce"]
    assert len(kernels(server, steps(drawn), "$high", "$low", *kept[:1])) == 3
    assert kernels(server, steps("arange(100000) + 1"), "$high", "$low") == ["reduce"] * 2
    result = run(client, steps(drawn), "$high", "$low", *kept).result
    expected = client.call("eval", formula=drawn)
    assert (result["$high"], result["$low"]) == (expected.max(), expected.min())
    for name in kept:
        assert_same(result[name], expected)
