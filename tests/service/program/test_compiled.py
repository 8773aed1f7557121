"""A call is planned once for its structure, dtypes and shapes, and the plan holds no data."""

import numpy as np
import pytest

import arrayd
from harness import Server, logical_devices, strict_json
from oracle import assert_close, assert_same
from samples import sample, step
from tight import CAP


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One that has planned nothing yet. No two tests here make the same call."""
    running = Server(tmp_path_factory.mktemp("compiled"), devices=logical_devices(1))
    yield running
    running.stop()


@pytest.fixture(scope="module")
def client(server):
    return server.client


def call(client, compiled, op, **args):
    reply = client.request(op, **args)
    assert reply.stats["compiled"] == compiled, args
    return reply.result


def run(client, compiled, steps):
    out = steps[-1]["out"]
    return call(client, compiled, "run", steps=steps, **{"return": [out]})[out]


def in_turn(items):
    """Each item, with what a call that differs from the first only in it must say."""
    return [("hit" if index else "miss", item) for index, item in enumerate(items)]


def test_every_example_misses_and_then_hits(server):
    seen = {}
    for op in server.http("GET", "/v1/ops").json()["ops"]:
        if "group" in op["example"]:
            continue  # it needs another rank, or computes nothing
        path = f"/v1/ops/{op['name']}"
        first, second = (strict_json(server.http("POST", path, op["example"]).body) for _ in "12")
        if first.get("stats"):
            seen[op["name"]] = [reply["stats"].get("compiled") for reply in (first, second)]
            assert first["result"] == second["result"] or "out" in op["example"], op["name"]
    assert len(seen) > 120
    assert {second for _, second in seen.values()} == {"hit"}
    # Some examples build the same graph as another: `ceil` of integers is `floor` of them.
    assert sum(first == "miss" for first, _ in seen.values()) > 100


def test_names_and_data_do_not_count(client, rng):
    for compiled, name in in_turn(["a", "another", "a"]):
        x, y = sample(rng, (2, 5, 7), "int64")
        client.put(name, x)
        steps = [
            step("multiply", f"${name}", a=name, b=y),
            step("add", f"${name}", a=f"${name}", b=y[0].tolist()),
            step("cumsum", f"{name}.out", x=f"${name}", axis=1),
        ]
        assert_same(run(client, compiled, steps), (x * y + y[0]).cumsum(axis=1))
        assert_same(client.get(f"{name}.out"), (x * y + y[0]).cumsum(axis=1))


def test_dtypes_shapes_and_options_count(client, rng):
    calls = [
        ((6, 9), "int32", 0),
        ((6, 9), "int16", 0),
        ((9, 6), "int32", 0),
        ((6, 10), "int32", 0),
        ((6, 9, 1), "int32", 0),
        ((6, 9), "int32", 1),
    ]
    for compiled in ("miss", "hit"):
        for shape, dtype, axis in calls:
            x = sample(rng, shape, dtype)
            assert_same(call(client, compiled, "sum", x=x, axis=axis), x.sum(axis))


@pytest.mark.parametrize("op", ["add", "multiply", "divide", "pow", "less"])
@pytest.mark.parametrize("typed", [False, True])
def test_a_scalar_operand_does_not_count(client, op, typed):
    """Some of the values invite a shortcut."""
    x = np.linspace(0.5, 3, 11 + typed)
    for compiled, b in in_turn([3.0, 1.0, 0.5, -1.0, 2.0, np.inf]):
        is_square = op == "pow" and b == 2  # that is a product, to be exact
        result = call(
            client, "miss" if is_square else compiled, op, a=x, b=np.float64(b) if typed else b
        )
        assert_close(result, getattr(np, op)(x, b), scale=0)


def test_scalars_that_were_equal_when_it_was_planned(client):
    x = np.arange(13)
    for compiled, (a, b, c) in in_turn([(2, 2, 2), (3, 5, 7), (0, 1, 0)]):
        steps = [
            step("multiply", "$a", a=x, b=a),
            step("multiply", "$b", a=x, b=b),
            step("full", "$c", shape=[13], value=c),
            step("subtract", "$y", a="$a", b="$b"),
            step("add", "$y", a="$y", b="$c"),
            step("pad", "$y", x="$y", pad_width=1, constant_values=c),
        ]
        expected = np.pad(x * (a - b) + c, 1, constant_values=c)
        assert_same(run(client, compiled, steps), expected)


def test_names_that_held_one_array_when_it_was_planned(client):
    x = np.arange(14)
    client.put("a", x)
    client.call("copy", x="a", out="b")
    client.put("c", x * x)
    for name, value in [("a", x), ("b", x), ("c", x * x)]:
        steps = [
            step("cumsum", "$a", x="a"),
            step("cumsum", "$b", x=name),
            step("subtract", "$y", a="$b", b="$a"),
        ]
        assert_same(client.run(steps, ["$y"])["$y"], (value - x).cumsum())


def test_a_hit_checks_the_new_values(client, refuse):
    small, half = np.arange(15, dtype=np.uint8), np.ones(15, np.float16)
    call(client, "miss", "add", a=small, b=3)
    refuse("add", {"a": small, "b": 300}, "b")
    assert_same(client.call("less", a=small, b=3), small < 3)
    assert client.call("less", a=small, b=259).all()
    for b, warned in [(1.0, []), (1e10, ["lossy_cast"]), (2.0, [])]:
        assert [w["code"] for w in client.request("add", a=half, b=b).warnings] == warned

    call(client, "miss", "take", x=small, indices=[0, 1])
    assert refuse("take", {"x": small, "indices": [0, 15]}, "indices").details["position"] == 1
    assert_same(call(client, "hit", "take", x=small, indices=[14, 2]), small[[14, 2]])

    call(client, "miss", "cholesky", x=np.eye(3))
    with pytest.raises(arrayd.Error, match="leading minor 1"):
        client.call("cholesky", x=-np.eye(3))
    assert_same(call(client, "hit", "cholesky", x=4 * np.eye(3)), 2 * np.eye(3))


def test_a_length_that_depends_on_data_is_found_again(client):
    x = np.arange(16)
    for least in (3, 9, 16, 3):
        steps = [
            step("greater_equal", "$keep", a=x, b=least),
            step("compress", "$y", x=x, condition="$keep"),
            step("cumsum", "$y", x="$y"),
        ]
        assert_same(client.run(steps, ["$y"])["$y"], x[least:].cumsum())


def test_a_hit_draws_new_random_numbers(client):
    draw = {"distribution": "normal", "shape": [17]}
    seeded = [call(client, c, "random", **draw, seed=seed) for c, seed in in_turn([1, 2, 1])]
    assert_same(seeded[0], seeded[2])
    assert not np.any(seeded[0] == seeded[1])

    steps = [step("random", "$r", **draw), step("negative", "$y", x="$r")]
    client.call("random_seed", device=0, seed=9)
    first, second = run(client, "miss", steps), run(client, "hit", steps)
    assert not np.any(first == second)
    client.call("random_seed", device=0, seed=9)
    assert_same(run(client, "hit", steps), first)


def test_a_hit_counts_in_the_cache_of_fft_plans(client, plans, rng):
    def transform(length):
        x = sample(rng, (3, length), "complex128")
        client.put("x", x)
        reply = client.request("fft", x="x")
        assert_close(reply.result, np.fft.fft(x))
        return reply.stats["compiled"], reply.stats["plan"]

    assert [transform(18) for _ in range(3)] == [("miss", "miss"), *[("hit", "hit")] * 2]
    assert (plans()["hits"], plans()["misses"], plans()["curr_size"]) == (2, 1, 1)
    client.call("plans_clear", device=0)
    assert [transform(18), transform(18)] == [("hit", "miss"), ("hit", "hit")]

    client.call("plans_configure", device=0, size=2)
    assert [transform(n)[1] for n in (19, 18, 20, 18, 19)] == ["miss", "hit", "miss", "hit", "miss"]
    client.call("plans_configure", device=0, size=0)
    assert [transform(18), transform(18)] == [("hit", "miss")] * 2
    assert client.devices()[0]["memory"]["plans"] == 0


def test_a_streamed_call_hits_and_another_cap_is_obeyed(client, rng):
    for compiled, cap in [("miss", None), ("miss", CAP), ("hit", CAP), ("miss", CAP // 2)]:
        x = sample(rng, CAP // 2, "int64")
        client.put("x", x, "host")
        reply = client.request("sum", x="x", max_device_memory=cap)
        assert (reply.result, reply.stats["compiled"]) == (x.sum(), compiled)
        assert cap is None or reply.stats["peak_device_bytes"] <= cap
