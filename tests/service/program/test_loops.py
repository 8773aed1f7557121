"""Loops: what they carry, when they stop, and what they cost."""

import threading

import numpy as np
import pytest

import arrayd
from harness import wait_until
from oracle import assert_close, assert_same, assert_same_bits


def loop(times, *steps, **keys):
    keys = {key.rstrip("_"): value for key, value in keys.items()}
    return {"op": "loop", "times": times, "steps": list(steps), **keys}


def run(client, steps, *returns, **keys):
    result = client.call("run", steps=steps, **{"return": list(returns)}, **keys)
    return result[returns[0]] if len(returns) == 1 else [result[name] for name in returns]


def given(name, array):
    return {"op": "copy", "x": array, "out": name}


@pytest.mark.parametrize("times", [0, 1, 2, 3, 4, 7, 500])
def test_carried_values(client, times):
    steps = [
        given("$a", np.arange(5)),
        given("$b", np.ones(5, "int64")),
        loop(times, "$a, $b = $b, ($a + $b) % 1000003"),
    ]
    a, b = np.arange(5), np.ones(5, "int64")
    for _ in range(times):
        a, b = b, (a + b) % 1000003
    for actual, expected in zip(run(client, steps, "$a", "$b"), (a, b), strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("limit", [0, 1, 2, 3, 4, 5, 38, 39, 40, 41, 99])
def test_while_is_tested_before_each_pass(client, limit):
    steps = [
        "$n = 0",
        given("$x", np.zeros(3, "int32")),
        f"$go = $n < {limit}",
        loop(40, "$n += 1", "$x = $x + $n", f"$go = $n < {limit}", while_="$go"),
    ]
    passes = min(limit, 40)
    n, x = run(client, steps, "$n", "$x")
    assert n == passes
    assert_same(x, np.full(3, passes * (passes + 1) // 2, "int32"))


def test_conjugate_gradient(client, rng):
    m = rng.standard_normal((60, 60))
    a, b = m @ m.T + 60 * np.eye(60), rng.standard_normal(60)
    client.put("a", a)
    client.put("b", b)
    body = [
        "$q = a @ $p",
        "$alpha = $rr / sum($p * $q)",
        "$x += $alpha * $p",
        "$r -= $alpha * $q",
        "$next = sum($r * $r)",
        "$p = $r + $next / $rr * $p",
        "$rr = $next",
        "$n += 1",
        "$go = $rr > 1e-24",
    ]
    start = ["$x = 0 * b", "$r = b", "$p = b", "$rr = sum(b * b)", "$n = 0", "$go = True"]
    x, n = run(client, [*start, loop(500, *body, while_="$go")], "$x", "$n")
    assert 5 < n < 60
    assert np.abs(a @ x - b).max() < 1e-11
    assert_same_bits(x, run(client, start + body * int(n), "$x"))


def test_index_picks_rows_and_takes_the_precision_of_arrays(client, rng):
    rows = rng.integers(0, 9, (30, 4)).astype("float32")
    client.put("rows", rows)
    steps = ["$s = rows[0] * 0", loop(30, "$s += rows[$i] * $i", index="$i")]
    assert_same(run(client, steps, "$s"), (rows * np.arange(30, dtype="float32")[:, None]).sum(0))


def test_a_number_takes_the_dtype_that_the_first_pass_gives_it(client):
    client.put("x", np.arange(4, dtype="float32"))
    assert_same(run(client, ["$s = 0", loop(5, "$s += sum(x)")], "$s"), np.float32(30))
    assert_same(run(client, ["$s = 0", loop(5, "$s += 0.5")], "$s"), np.float64(2.5))
    assert_same(run(client, ["$s = sum(x)", loop(5, "$s = 2")], "$s"), np.float32(2))


def test_loops_nest(client):
    inner = loop("$i", "$s += 10 * $i + $j", index="$j")
    total = run(client, ["$s = 0", loop(6, "$s *= 2", inner, "$s += 1", index="$i")], "$s")
    expected = 0
    for i in range(6):
        expected = 2 * expected + sum(10 * i + j for j in range(i)) + 1
    assert total == expected


def test_first_values_may_be_windows_or_on_the_host(client, rng):
    x = rng.integers(0, 9, (5, 5))
    client.put("x", x)
    client.put("h", x, "host")
    for start, expected in [("x.T", x.T), ("x[::-1]", x[::-1]), ("h", x), ("h.T", x.T)]:
        first = f"$y = {start}".replace("x.T", "transpose(x)").replace("h.T", "transpose(h)")
        actual = run(client, [first, loop(4, "$y = transpose($y) + h")], "$y")
        for _ in range(4):
            expected = expected.T + x
        assert_same(actual, expected, start)


@pytest.mark.parametrize("length", [3, 100_000])
def test_arrays_that_come_with_the_body(client, length):
    step = np.arange(length, dtype="float64")
    body = [{"op": "add", "a": "$x", "b": step, "out": "$x"}, given("$y", step)]
    x, y = run(client, [given("$x", step), loop(6, body[0]), loop(3, *body)], "$x", "$y")
    assert_same(x, 10 * step)
    assert_same(y, step)


def test_shapes_that_depend_on_data_inside_a_pass(client):
    client.put("x", np.arange(20))
    body = ["$some = compress(x=x, condition=x < $i)", "$s += sum($some)"]
    s, some = run(client, ["$s = 0", loop(8, *body, index="$i")], "$s", "$some")
    assert s == sum(sum(range(i)) for i in range(8))
    assert_same(some, np.arange(7))


def test_names_are_carried_and_kept_once(client):
    version = client.put("acc", np.ones(3))["version"]
    reply = client.request("run", steps=[loop(10, "acc = acc * 2", "last = acc + 1")])
    assert set(reply.kept) == {"acc", "last"}
    assert reply.kept["acc"]["version"] > version
    assert_same(client.get("last"), np.full(3, 1025.0))
    assert client.request("run", steps=[loop(0, "never = acc")]).kept == {}


def test_each_pass_draws_the_numbers_that_unrolled_steps_would(client):
    body = ["$x = $x * 0.5 + random('normal', [8])", "$x = $x + random('uniform', [8])"]
    outcomes = []
    for steps in ([loop(20, *body)], body * 20):
        client.call("random_seed", device=0, seed=5)
        outcomes.append(run(client, [given("$x", np.zeros(8)), *steps], "$x", device=0))
    assert_same_bits(*outcomes)
    assert np.abs(outcomes[0]).max() < 10


def test_ffts_and_factorizations_match_unrolled_steps(client, rng):
    m = rng.standard_normal((7, 6, 6))
    client.put("p", m @ m.transpose(0, 2, 1) + np.eye(6))
    client.put("u", rng.standard_normal((32, 32)).astype("float32"))
    body = [
        "$u = irfft2(rfft2($u) * 0.5) + tanh($u)",
        "$l = cholesky($p)",
        "$p = inv($l @ transpose($l, [0, 2, 1])) + p",
    ]
    start = ["$u = u", "$p = p"]
    for _ in range(3):
        looped = run(client, [*start, loop(25, *body)], "$u", "$p")
        for a, b in zip(looped, run(client, start + body * 25, "$u", "$p"), strict=True):
            assert_same_bits(a, b)


@pytest.mark.parametrize("failing", [0, 1, 2, 5, 8, 9])
def test_a_failed_check_names_its_iteration_and_keeps_nothing(client, refuse, failing):
    client.put("a", np.eye(3) * (failing + 0.5))
    body = ["a = a - eye(3)", "$l = cholesky(a)"]
    error = refuse("run", {"steps": ["$z = 1", loop(10, *body)]}, code="not_positive_definite")
    assert (error.details["iteration"], error.details["path"]) == (failing, [1, 1])
    assert (error.details["step"], error.details["column"]) == (1, 6)
    assert error.message.startswith(f"step 1 (loop), iteration {failing}: step 1, column 6")


def test_a_pass_that_while_forbids_fails_no_check(client):
    client.put("x", np.arange(6))
    body = ["$s += x[$i]", "$go = $i < 5"]
    assert (
        run(
            client,
            ["$s = sum(x) * 0", "$go = True", loop(99, *body, index="$i", while_="$go")],
            "$s",
        )
        == 15
    )


def test_a_warning_of_one_pass_is_given_and_the_loop_goes_on(client):
    client.put("x", np.array([1.0, 1.0, 1e30, 1.0, 1.0, 1.0]))
    body = ["$small = astype(x[$i], 'int8')", "$n += 1"]
    reply = client.request(
        "run", steps=["$n = 0", loop(6, *body, index="$i")], **{"return": ["$n"]}
    )
    assert reply.result["$n"] == 6
    assert len(reply.warnings) == 1


@pytest.mark.parametrize(
    ("steps", "param", "words"),
    [
        (["$x = full(2, 0.0)", loop(3, "$x = concatenate([$x, $x])")], "steps", "$x.*2.*4"),
        (["$x = full(2, 0.0)", loop(3, "$x = $x > 0")], "steps", "float64.*bool"),
        ([{"op": "loop", "steps": []}], "times", "needs"),
        ([{"op": "loop", "times": 2}], "steps", "list"),
        ([loop(-1)], "times", "at least 0"),
        (["$n = -1", loop("$n")], "times", "at least 0"),
        (["$n = full(2, 0, dtype='int64')", loop("$n")], "times", "0-d"),
        (["$n = 1.5", loop("$n")], "times", "integers"),
        ([loop(2, "$go = False", while_="$go")], "while", "earlier step"),
        (["$go = full(2, 0.0)", loop(2, while_="$go")], "while", "0-d"),
        ([loop(2, while_=True)], "while", "must name"),
        ([loop(2, index="i")], "index", "temporary"),
        ([loop(2, index="$i"), "y = $i"], "x", "earlier step"),
        ([loop(0, "$y = 1"), "y = $y + 1"], "a", "no pass"),
        ([loop(2, out="y")], "out", "no argument"),
        (
            ["$x = full(2, 0, dtype='int8')", loop(200, "$x += $i", index="$i")],
            "b",
            "iteration 128",
        ),
    ],
)
def test_refusals(refuse, steps, param, words):
    message = refuse("run", {"steps": steps}, param).message
    position = 0
    for word in words.split(".*"):
        position = message.index(word, position)


def test_limits(refuse):
    assert (
        "--max-loop-times" in refuse("run", {"steps": [loop(10**12)]}, "times", "too_large").message
    )
    nested = "$x = 1"
    for _ in range(17):
        nested = loop(1, nested)
    assert "16 deep" in refuse("run", {"steps": [nested]}, "steps", "too_large").message


@pytest.mark.parametrize("body", [["$x = $x + 1"], [loop(1, "$x = $x + 1")]], ids=["one", "cut"])
def test_memory_and_compilation_do_not_grow_with_times(start_server, body):
    # A program that takes more than this to describe is refused.
    client = start_server(host_memory="1MiB").client
    stats = []
    for times in (5, 20_000):
        steps = ["$x = full(100, 0.0)", loop(times, *body)]
        reply = client.request("run", steps=steps, **{"return": ["$x"]})
        assert_same(reply.result["$x"], np.full(100, float(times)))
        stats.append(reply.stats)
    assert stats[1]["compiled"] == "hit"
    assert stats[0]["peak_device_bytes"] == stats[1]["peak_device_bytes"]


def test_a_dry_run_forecasts_the_peak_and_lists_the_body_once(client):
    client.put("x", np.ones(50_000))
    steps = ["$y = x * 2", loop(1000, "$y = cumsum($y) * 0 + x"), "y = $y"]
    dry = client.request("run", steps=steps, dry_run=True, explain=True)
    assert dry.kept["y"]["shape"] == [50_000]
    assert 2 <= len(dry.tasks) < 8
    assert [task["steps"][0] for task in dry.tasks] == [0] + [1] * (len(dry.tasks) - 1)
    steps[1]["times"] = 10
    assert (
        client.request("run", steps=steps).stats["peak_device_bytes"]
        == dry.stats["peak_device_bytes"]
    )


def test_a_state_beyond_the_cap_streams(client):
    x = np.arange(300_000, dtype="float64")
    client.put("x", x, "host")
    reply = client.request("run", steps=[loop(3, "x = x * 2 + 1")], max_device_memory=600_000)
    assert reply.stats["peak_device_bytes"] <= 600_000
    assert_close(client.get("x"), 8 * x + 7)


ENDLESS = [
    ["$x = full(8, 0.0)", loop(10**8, "$x = sin($x) + 1"), "y = $x"],
    [
        "$x = full(8, 0.0)",
        "$go = True",
        loop(10**8, "$x = sin($x) + 1", "$go = max($x) < 9", while_="$go"),
        "y = $x",
    ],
    [loop(10**8, loop(10**8, loop(2))), "y = full(8, 0.0)"],
]


@pytest.mark.parametrize("steps", ENDLESS, ids=["counted", "while", "empty"])
def test_a_long_loop_reports_progress_lets_others_in_and_can_be_cancelled(pool, steps):
    client = pool
    job = client.submit("run", steps=steps, device=0)
    assert wait_until(lambda: client.call("job", id=job.id)["progress"] > 0)
    others = ["$x = full(8, 0.0)", loop(50, "$x += 1")]
    assert_same(run(client, others, "$x", device=0), np.full(8, 50.0))
    client.call("job_cancel", id=job.id)
    assert wait_until(lambda: client.call("job", id=job.id)["state"] == "cancelled")
    assert client.list() == []
    with pytest.raises(arrayd.Error) as caught:
        client.call("run", steps=steps, timeout_ms=50)
    assert caught.value.code == "timeout"


def test_loops_that_share_a_device_keep_their_own_flags(client):
    def count(limit, counts):
        body = ["$x += 1", f"$go = max($x) < {limit}"]
        steps = ["$x = full(4, 0.0)", "$go = True", loop(10**6, *body, while_="$go")]
        counts[limit] = run(client, steps, "$x")[0]

    counts, limits = {}, [3001, 4002, 5003]
    threads = [threading.Thread(target=count, args=(limit, counts)) for limit in limits]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counts == {limit: limit for limit in limits}
