"""What calls of functions compute, and what they reuse."""

import numpy as np
import pytest

from harness import ON_GPU, logical_devices
from oracle import assert_close, assert_same, assert_same_bits


@pytest.fixture
def define(client):
    names = set()

    def put(name, inputs, steps, returns, **keys):
        client.call(
            "function_put", name=name, inputs=inputs, steps=steps, **{"return": returns}, **keys
        )
        names.add(name)
        return lambda **args: client.request("function_call", function=name, **args)

    yield put
    for name in names:
        client.call("function_delete", name=name)


def test_a_call_gives_the_bits_of_its_steps_every_time(client, define, rng):
    h = rng.standard_normal(64).astype("complex64")
    client.put("h", h)
    steps = ["$e = sum(abs(ifft(fft($x) * h)) ** 2, axis=1)"]
    energy = define("energy", ["x"], steps, ["$e"])
    for attempt in range(6):
        x = rng.standard_normal((5, 64)).astype("complex64")
        reply = energy(x=x)
        expected = (np.abs(np.fft.ifft(np.fft.fft(x.astype(complex)) * h)) ** 2).sum(1)
        assert_close(reply.result, expected, "float32", ulps=64)
        assert attempt == 0 or reply.stats["compiled"] == "hit"
        plain = [{"op": "copy", "x": x, "out": "$x"}, *steps]
        assert_same_bits(reply.result, client.call("run", steps=plain, **{"return": ["$e"]})["$e"])


def test_results_are_returned_or_kept_in_any_mix(client, define):
    both = define("both", ["x"], ["$low = min($x)", "$high = max($x)"], ["$low", "$high"])
    x = np.array([3, 1, 2])
    for _ in range(2):
        assert both(x=x).result == {"low": 1, "high": 3}
        mixed = both(x=x, out={"high": "top"}).result
        assert (mixed["low"], mixed["high"]["name"], client.get("top")) == (1, "top", 3)
        assert both(x=x, out={"low": "top"}).result["high"] == 3
        assert client.get("top") == 1
        assert both(x=x, out={"low": "top"}, out_device="host").result["low"]["device"] == "host"


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64", "int8", "uint64"])
def test_numbers_are_weak_and_no_part_of_the_plan(define, dtype):
    scale = define("scale", ["x", "k"], ["$y = $x ** $k + ($k + 1) * $x"], ["$y"])
    x = np.arange(1, 4).astype(dtype)
    replies = [scale(x=x, k=k) for k in (1, 2, 3, 0, 2)]
    for k, reply in zip((1, 2, 3, 0, 2), replies, strict=True):
        assert reply.result.dtype == dtype
        assert np.allclose(reply.result, x**k + (k + 1) * x, rtol=1e-3)
    assert [reply.stats["compiled"] for reply in replies[1:]] == ["hit"] * 4


def test_a_number_that_does_not_fit_is_refused(define, refuse):
    shift = define("shift", ["x", "k"], ["$y = clip($x + $k, max=100 * $k)"], ["$y"])
    x = np.arange(3, dtype="int8")
    assert_same(shift(x=x, k=5).result, x + 5)
    error = refuse("function_call", {"function": "shift", "x": x, "k": 300}, "b")
    assert "int8" in error.message
    assert (error.details["step"], error.details["column"]) == (0, 14)


def test_a_number_with_a_dtype_is_not_weak(define):
    scale = define("scale", ["x", "k"], ["$y = $x * $k"], ["$y"])
    x = np.ones(2, "float32")
    for _ in range(2):
        assert scale(x=x, k=2.5).result.dtype == "float32"
        assert scale(x=x, k={"dtype": "float64", "data": 2.5}).result.dtype == "float64"


def test_names_are_read_afresh_and_state_is_carried(client, define):
    tick = define("tick", ["x"], ["total = total + $x * gain"], [])
    client.put("total", np.zeros(3))
    for gain in (1.0, 2.0, 3.0):
        client.put("gain", np.array(gain))
        assert set(tick(x=np.ones(3)).kept) == {"total"}
    assert_same(client.get("total"), np.full(3, 6.0))
    client.put("gain", np.array([1.0, 0.0, -1.0]))
    tick(x="total")
    assert_same(client.get("total"), np.array([12.0, 6.0, 0.0]))
    tick(x="gain")
    assert_same(client.get("total"), np.array([13.0, 6.0, 1.0]))


def test_an_out_that_names_an_input_carries_state_without_a_copy(client, define):
    decay = define("decay", ["state", "x"], ["$next = $state * 0.5 + $x"], ["$next"])
    client.put("s", np.zeros(100_000), 0)
    client.put("x", np.ones(100_000), 0)
    for _ in range(5):
        reply = decay(state="s", x="x", out="s")
    assert_same(client.get("s"), np.full(100_000, 1.9375))
    assert reply.stats["peak_device_bytes"] == 800_000
    assert len(decay(state="s", x="x", out="s", dry_run=True, explain=True).tasks) == 1


def test_the_same_array_twice_is_not_taken_for_two(client, define):
    minus = define("minus", ["a", "b"], ["$d = $a - 2 * $b", "seen = $a"], ["$d"])
    client.put("p", np.array([1]))
    client.put("q", np.array([10]))
    for _ in range(2):
        for a, b, d in [("p", "p", -1), ("p", "q", -19), ("q", "p", 8), ("q", "q", -10)]:
            assert minus(a=a, b=b).result == [d]
        minus(a="p", b="q", out="seen")
        assert client.get("seen") == [-19]
        minus(a="p", b="q", out="other")
        assert (client.get("seen"), client.get("other")) == ([1], [-19])


def test_a_failed_call_changes_nothing_and_names_the_place(client, define, refuse):
    update = define("update", ["d"], ["a = a - $d", "$l = cholesky(a)"], ["$l"])
    client.put("a", 2.5 * np.eye(2))
    update(d=np.eye(2))
    update(d=np.eye(2))
    args = {"function": "update", "d": np.eye(2)}
    error = refuse("function_call", args, code="not_positive_definite")
    assert error.message.startswith("update: step 1, column 6 (cholesky): ")
    assert_same(client.get("a"), 0.5 * np.eye(2))


def test_constants_and_warnings_come_with_every_call(define):
    table = np.arange(40_000.0)
    steps = [
        {"op": "add", "a": "$x", "b": table, "out": "$t"},
        "$y = astype(sum($t) + [1j, 2], 'float64')",
    ]
    shifted = define("shifted", ["x"], steps, ["$y"])
    for k in range(4):
        reply = shifted(x=float(k))
        assert_same(reply.result, (table + k).sum() + np.array([0, 2]))
        assert len(reply.warnings) == 1


def test_an_input_that_decides_a_shape_is_looked_at_in_each_call(define):
    count = define("count", ["x", "bins"], ["$c, $e = histogram($x, bins=$bins)"], ["$c"])
    for edges in ([0.0, 5, 9], [0.0, 1, 9], [0.0, 5, 9]):
        assert_same(
            count(x=np.arange(9.0), bins=edges).result, np.histogram(np.arange(9), edges)[0]
        )
    positive = define("positive", ["x"], ["$y = compress(x=$x, condition=$x > 0)"], ["$y"])
    for x in ([1, -1, 2], [1, 1, 2], [0, 0, 0]):
        assert positive(x=x).result.tolist() == [v for v in x if v > 0]


def test_random_numbers_never_repeat_and_follow_the_seed(client, define):
    steps = ["$a = cumsum($x + random('normal', [4]))", "$y = cumsum(cumsum(cumsum($a)))"]
    noisy = define("noisy", ["x"], steps, ["$y"])
    client.put("x", np.zeros(4), 0)
    runs = []
    for seed in (1, 2, 1):
        client.call("random_seed", device=0, seed=seed)
        runs.append([noisy(x="x").result.tobytes() for _ in range(6)])
    assert len({*runs[0], *runs[1]}) == 12
    assert runs[0] == runs[2]


def test_hot_calls_see_new_scalars_addresses_and_fft_plans(client, define, rng):
    steps = [
        "$a = irfft(rfft($x) * $k)",
        "$b = $a @ m + $k",
        "$y = cumsum($b / sum(abs($b)), axis=1)",
    ]
    chain = define("chain", ["x", "k"], steps, ["$y"])
    for attempt in range(40):
        if attempt % 8 == 0:
            x, m = rng.standard_normal((3, 16)), rng.standard_normal((16, 16))
            client.put("x", x, 0)
            client.put("m", m, 0)
        if attempt % 8 == 6:
            client.call("plans_clear", device=0)
        k = 1.5 + attempt // 20 + (attempt % 8 == 5)
        b = (x * k) @ m + k
        assert_close(chain(x="x", k=k).result, np.cumsum(b / np.abs(b).sum(), 1), scale=1, ulps=64)


@pytest.mark.skipif(not ON_GPU, reason="only a GPU replays")
def test_hot_calls_and_loops_are_replayed_with_the_same_bits(client, define, rng):
    steps = [
        "$a = irfft(rfft($x) * 0.5) @ m",
        "$g = $a @ transpose($a, [0, 2, 1]) + eye(8)",
        "$x = tanh(cumsum(solve($g, cholesky($g) @ $a), axis=2))",
    ]
    once = define("once", ["x"], steps, ["$x"])
    often = define("often", ["x"], [{"op": "loop", "times": 12, "steps": steps}], ["$x"])
    client.put("x", rng.standard_normal((40, 8, 64)), 0)
    client.put("m", rng.standard_normal((64, 64)), 0)
    replies = [once(x="x") for _ in range(12)]
    assert replies[0].stats["replayed"] == 0
    assert any(reply.stats["replayed"] for reply in replies)
    for reply in replies:
        assert_same_bits(reply.result, replies[0].result)
    looped = often(x="x")
    assert looped.stats["replayed"] > 0
    for _ in range(12):
        once(x="x", out="x")
    assert_same_bits(looped.result, client.get("x"))


def test_defaults(client, define):
    client.put("w", np.array([1, 2]))
    weigh = define(
        "weigh", ["x", "k", "w"], ["$y = $x * $k * $w"], ["$y"], defaults={"k": 10, "w": "w"}
    )
    assert weigh(x=1).result.tolist() == [10, 20]
    assert weigh(x=1, k=2).result.tolist() == [2, 4]
    client.delete("w")
    assert weigh(x=1, w=[3]).result.tolist() == [30]


def test_functions_are_steps_with_temporaries_of_their_own(client, define):
    define("halves", ["x"], ["$t = $x // 2", "$u = $x - $t"], ["$t", "$u"])
    outer = define("outer", ["t"], ["$a, $b = halves($t)", "$y = 100 * $t + 10 * $a + $b"], ["$y"])
    assert outer(t=7).result == 734
    steps = [
        "$t = 9",
        {"function": "halves", "x": "$t", "out": {"u": "$u"}},
        {"op": "loop", "times": 2, "steps": ["$u = outer($u) % 10 + $t"]},
    ]
    assert client.call("run", steps=steps, **{"return": ["$t", "$u"]}) == {"$t": 9, "$u": 15}
    define("halves", ["x"], ["$t = $x * 0"], ["$t"])
    assert outer(t=7).result == 734
    assert client.call("eval", formula="outer(halves($n) + 7)", n=3) == 734


def test_a_loop_in_a_function_takes_its_bound_from_an_input(define):
    steps = [{"op": "loop", "times": "$n", "steps": ["$x = $x * $k"]}]
    power = define("power", ["x", "k", "n"], steps, ["$x"])
    for attempt, (k, n) in enumerate([(2.0, 5), (3.0, 4), (0.5, 9), (7.0, 0)]):
        reply = power(x=np.ones(3, "float32"), k=k, n=n)
        assert_same(reply.result, np.full(3, k**n, "float32"))
        assert attempt in (0, 3) or reply.stats["compiled"] == "hit"


@pytest.mark.filterwarnings("ignore:implicit_transfer")
def test_the_device_of_a_call_holds_for_its_steps(pool):
    pool.call(
        "function_put", name="twice", inputs=["x"], steps=["$y = 2 * $x"], **{"return": ["$y"]}
    )
    pool.put("x", np.ones(3), 0)
    for device in (1, 2, 1, None):
        info = pool.call("function_call", function="twice", x="x", out="y", device=device)
        assert info["device"] == (device or 0)
    step = {"function": "twice", "x": "x", "out": "y", "device": 2}
    assert pool.request("run", steps=[step]).kept["y"]["device"] == 2
    pool.call("function_delete", name="twice")


def test_planning_makes_every_kind_of_first_call_a_hit(start_server):
    client = start_server(devices=logical_devices(2)).client
    steps = ["$y = abs(fft($x)) * $k"]
    client.call("function_put", name="f", inputs=["x", "k"], steps=steps, **{"return": ["$y"]})
    described = client.call(
        "function_plan", name="f", x={"dtype": "float32", "shape": [3, 20]}, k=1.0
    )
    assert (described["dtype"], described["shape"]) == ("float32", [3, 20])
    x = np.ones((3, 20), "float32")
    client.put("x", x, 1)
    for args in ({"x": x}, {"x": "x"}, {"x": x, "out": "y"}, {"x": "x", "out": "y"}):
        stats = client.request("function_call", function="f", k=2.5, **args).stats
        assert (stats["compiled"], stats["plan"]) == ("hit", "hit"), args


@pytest.mark.parametrize(
    ("definition", "param", "words"),
    [
        ({"steps": ["$y = $z"]}, "x", '"$z" is not the out'),
        ({"return": ["$nothing"]}, "return", "$nothing"),
        ({"return": ["$y", "y"]}, "return", "twice"),
        ({"inputs": ["x", "x"]}, "inputs", "twice"),
        ({"inputs": ["x", "out"]}, "inputs", "key of every call"),
        ({"inputs": [1]}, "inputs", "lists names"),
        ({"defaults": {"z": 1}}, "z", "no argument"),
        ({"defaults": {"x": "$t"}}, "defaults", "resident name"),
        ({"steps": [{"op": "fft", "x": "$x", "axs": 1, "out": "$y"}]}, "axs", "step 0 (fft)"),
        ({"steps": ["$y = f($x)"]}, None, "column 6"),
    ],
)
def test_a_definition_is_checked(refuse, definition, param, words):
    sound = {"name": "unsound", "inputs": ["x"], "steps": ["$y = $x"], "return": ["$y"]}
    assert words in refuse("function_put", sound | definition, param).message


def test_a_call_is_checked(define, refuse):
    define("gain", ["x"], ["$y = $x * level"], ["$y"])
    assert 'needs the argument "x"' in refuse("function_call", {"function": "gain"}, "x").message
    refuse("function_call", {"function": "gain", "x": 1, "y": 2}, "y")
    assert (
        "level" in refuse("function_call", {"function": "gain", "x": 1}, code="not_found").message
    )
    refuse("function_call", {"function": "absent"}, "function", "not_found")


def test_functions_cannot_multiply_steps_past_the_limit(client, define, refuse):
    define("f0", ["x"], ["$x = $x + 1"], ["$x"])
    for level in range(1, 4):
        deepest = define(f"f{level}", ["x"], [f"$x = f{level - 1}($x)"] * 10, ["$x"])
    assert deepest(x=np.array([0])).result == [1000]
    more = {"name": "f4", "inputs": ["x"], "steps": ["$x = f3($x)"] * 10, "return": ["$x"]}
    assert "--max-steps" in refuse("function_put", more, "steps", "too_large").message
