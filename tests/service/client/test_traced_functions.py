"""`client.function`: what it computes, when it traces again, and what it leaves on the server."""

import collections
import gc
import math
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import PATIENCE_S, logical_devices, names, wait_until
from oracle import assert_close, assert_same
from samples import sample
from traffic import watch

Pair = collections.namedtuple("Pair", ["low", "high"])


def energy(x, h):
    return (abs(np.fft.ifft(np.fft.fft(x) * h)) ** 2).sum(1)


def counted(client, function):
    """The traced function, and a list that grows with each trace."""
    traces = []
    return client.function(lambda *args: traces.append(1) or function(*args)), traces


def kept_functions(client):
    return [item["name"] for item in client.call("function_list")["functions"]]


@pytest.fixture(autouse=True)
def _leave_no_function(client):
    yield
    assert wait_until(lambda: not kept_functions(client))


def test_a_call_is_one_small_request(remote, rng):
    traced, traces = counted(remote, energy)
    for shape, dtype, count in [((4, 8), "f4", 1), ((4, 8), "f4", 1), ((100, 8), "c16", 2)]:
        a, b = sample(rng, shape, np.dtype(dtype).name), sample(rng, (8,), "float32")
        x, h = remote.asarray(a, device=0), remote.asarray(b, device=0)
        assert_close(np.asarray(traced(a, b)), energy(a, b))
        with watch(remote) as requests:
            e = traced(x, h)
            assert (e.shape, e.dtype) == (shape[:1], a.real.dtype)
        ((path, call),) = requests
        assert path.startswith("/v1/functions/")
        assert "steps" not in call
        assert_close(np.asarray(e), energy(a, b))
        assert len(traces) == count
    traced(x, h)
    assert traced.stats["compiled"] == "hit"


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64", "int16"])
@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda x, s: x * s, [0.5, -3.0, math.inf]),
        (lambda x, s: x * s + 1, [2, -7]),
        (lambda x, s: x * s, [1j, 2 - 1j]),
        (lambda x, s: x * s, [np.float64(2), np.float64(0.5)]),
        (lambda x, s: x * (s * 2), [np.float32(2), np.float32(0.5)]),
        (lambda x, s: x + (1 - s / 4) ** 2 * x, [0.5, 1.5]),
        (lambda x, s: x * (-s // 2 + s % 3 + abs(s)), [5, -4]),
        (lambda x, s: x * 2**-s, [1, 3]),
        (lambda x, s: x * s.real - s.conjugate().imag, [1 + 2j, 3j]),
        (lambda x, s: x * np.sqrt(s), [4.0, 9.0]),
        (lambda x, s: x * ((s > 1) + (s > 2)), [2, 3]),
        (lambda x, s: np.where(x.real > s, x, s + 1), [1, 2]),
        (lambda x, s: np.arange(4, dtype="f4") * s + x, [1.0, 2.0]),
        (lambda x, s: x[s] + x[-s], [1, 3]),
        (lambda x, s: np.pad(x, 1, constant_values=s), [1, 2]),
        (lambda x, s: x * s if s > 0 else x, [1.0, 2.0]),
        (lambda x, s: x * s if isinstance(s, int) else -x, [2, 3]),
        (lambda x, s: sum(x * (s + k) for k in range(100) if k % 50 < 49).real[:1] * s, [1, 2]),
    ],
)
@pytest.mark.slow
def test_a_new_number_neither_traces_nor_compiles(remote, function, values, dtype):
    a = np.arange(1, 5).astype(dtype)
    x, (traced, traces) = remote.asarray(a), counted(remote, function)
    for at, value in enumerate(values):
        with np.errstate(all="ignore"):
            assert_close(np.asarray(traced(x, value)), function(a, value))
        assert at == 0 or traced.stats["compiled"] == "hit"
    assert len(traces) == 1


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda x, n: sum(x for _ in range(n)), [1, 2]),
        (lambda x, n: x.reshape(n, -1).sum(axis=n - 1), [1, 2]),
        (lambda x, n: x[: n + 1], [1, 2]),
        (lambda x, n: np.fft.rfft(x, n), [4, 6]),
        (lambda x, n: np.fft.rfft(x, n), [np.int64(4), np.int64(6)]),
        (lambda x, n: x[0] + np.ones((n, n)) + np.arange(n) + np.linspace(0, n, n), [2, 3]),
        (lambda x, n: np.histogram(x, n, range=(0, n))[0], [2, 3]),
        (lambda x, n: x * n.bit_length(), [2, 4]),
        (lambda x, s: x * math.exp(s), [1.0, 2.0]),
        (lambda x, s: x * math.copysign(1, s), [0.0, -0.0]),
        (lambda x, s: x / (1 / s) if s else x, [0, 2]),
        (lambda x, s: x * max(s, 1.0), [0.5, 2.0]),
        (lambda x, s: x * 2**s, [1, -1, 70]),
        (lambda x, s: x * s, [2, 2.0, 2**70]),
        (lambda x, flag: -x if flag is True else x, [True, False, None]),
        (lambda x, word: np.fft.fft(x, norm=word), ["ortho", "forward"]),
        (lambda x, dtype: x.astype(dtype), [np.int8, np.dtype("f8")]),
    ],
)
def test_a_value_that_the_trace_needs_gets_its_own(remote, function, values):
    a = np.arange(1, 5, dtype="float32")
    x, (traced, traces) = remote.asarray(a), counted(remote, function)
    for value in values * 2:
        assert_close(np.asarray(traced(x, value)), function(a, value))
    assert len(traces) == len(values)


def test_the_server_says_which_numbers_may_vary(remote):
    def draw(length, scale, seed):
        return remote.apply("random", distribution="normal", shape=length, scale=scale, seed=seed)

    traced, traces = counted(remote, draw)
    for args, count in [((3, 1.0, 1), 1), ((3, 2.0, 2), 1), ((4, 2.0, 2), 2)]:
        assert_same(np.asarray(traced(*args)), np.asarray(draw(*args)))
        assert len(traces) == count


def test_a_kernels_width_may_vary(remote):
    def gram(x, sigma):
        return remote.apply("kernel_matrix", x=x, kernel={"name": "gaussian", "sigma": sigma})

    traced, traces = counted(remote, gram)
    for sigma in (1.0, 2.0):
        assert_close(np.asarray(traced(np.eye(2), sigma)), np.asarray(gram(np.eye(2), sigma)))
    assert len(traces) == 1


def test_arrays_go_without_waiting_for_the_garbage_collector(remote):
    def use(x):
        def iterate(y, s):
            return remote.loop(2, lambda t, z: (t + s, z + x * t + np.ones(2)), (0, y))[1]

        remote.function(iterate)(iterate(x + 1, 1), 2.0)

    gc.disable()
    try:
        use(remote.asarray([1.0, 2.0]))
        assert wait_until(lambda: not names(remote) and not kept_functions(remote))
    finally:
        gc.enable()


def test_pythons_own_errors_are_raised_at_each_call(remote):
    traced = remote.function(lambda x, n: x * (1 / n))
    assert traced(np.ones(1), 2).tolist() == [0.5]
    with pytest.raises(ZeroDivisionError):
        traced(np.ones(1), 0)


def test_arguments_and_results_nest(remote):
    @remote.function
    def spread(state, /, options, *, scale=2):
        """Says how far."""
        (x, y), jets = state
        wide = Pair(x - options["by"], x + options["by"])
        return {"pair": wide, "rest": [y, y, (scale * 2, None, "word")], "sums": jets.reduce("sum")}

    jets = remote.ragged([[1, 2], [3]])
    for by, scale in [(1, 3), (2, 4)]:
        result = spread(([np.int32([5]), remote.asarray(7)], jets), {"by": by}, scale=scale)
        assert (result["pair"].low.tolist(), result["pair"].high.tolist()) == ([5 - by], [5 + by])
        assert result["rest"] == [7, 7, (scale * 2, None, "word")]
        assert result["sums"].tolist() == [3, 3]
    assert (spread.__name__, spread.__doc__) == ("spread", "Says how far.")
    assert remote.function(lambda n: n + 1)(2) == 3


def test_functions_call_functions_and_join_blocks(remote):
    class Scaler:
        @remote.function
        def twice(self, x):
            return 2 * x

    twice = Scaler().twice
    outer = remote.function(lambda x, s: twice(twice(x) + twice(s)))
    x = remote.asarray(np.float32([1, 2]))
    assert_same(np.asarray(outer(x, 0.5)), np.float32([6, 10]))
    assert len(kept_functions(remote)) == 1
    with watch(remote) as requests, remote.program():
        y = outer(x + 1, 1.0) + twice(np.float32([1, 1]))
    assert (len(requests), y.tolist()) == (1, [14, 18])


def test_captured_arrays_stay_and_names_are_read_afresh(remote):
    def make():
        held, window = [remote.asarray([1.0, 2.0])], np.array([10.0, 20.0])
        return remote.function(lambda x: (x + held.pop()) * window + window + remote["w"])

    remote.put("w", [0.0, 0.0])
    traced, x = make(), remote.asarray([1.0, 1.0])
    assert traced(x).tolist() == [30, 80]
    remote.put("w", [1.0, 2.0])
    gc.collect()
    assert traced(x).tolist() == [31, 82]
    assert wait_until(lambda: len(names(remote)) == 4)  # the window went up once
    del traced
    assert wait_until(lambda: len(names(remote)) == 2 and not kept_functions(remote))


def test_an_argument_that_follows_a_name_may_change_its_shape(remote):
    traced = remote.function(lambda x: x.sum() / len(x))
    for length in (2, 4):
        remote.put("w", np.ones(length))
        assert traced(remote["w"]) == 1


def test_a_function_may_keep_its_state_under_names(remote):
    @remote.function
    def accumulate(x):
        return (remote["total"] + x).save("total") * 2

    remote.put("total", [0, 0])
    results = [accumulate(np.array([1, 2])) for _ in range(3)]
    assert [x.tolist() for x in results] == [[2, 4], [4, 8], [6, 12]]
    assert all(("expires_at" in info) == (info["name"] != "total") for info in remote.list())
    assert remote.function(lambda x: remote.save({"total": -x}) and None)(results[0]) is None
    assert remote.get("total").tolist() == [-2, -4]


def test_each_call_draws_new_numbers(remote):
    draw = remote.function(lambda: remote.apply("random", distribution="uniform", shape=()))
    assert len({float(draw()) for _ in range(5)}) == 5


def test_small_results_come_with_the_reply(remote):
    traced = remote.function(lambda x: (x * 2, x.sum(), x[:3]))
    x = remote.asarray(np.arange(1000.0))
    traced(x)
    with watch(remote) as requests:
        large, total, head = traced(x)
        assert (float(total), bool(total > 5), head.tolist()) == (499500, True, [0, 1, 2])
        assert len(requests) == 1
        assert (large * total).shape == (1000,)
        assert len(requests) == 2
    assert large._handle.values is None


def test_lengths_may_depend_on_data(remote):
    traced = remote.function(lambda x, s: (x[x > s], (x[x > s] * 1j).sum()))
    for limit, expected in [(0, [1, 2, 3]), (2, [3])]:
        some, total = traced(np.arange(4.0), limit)
        assert (some.tolist(), complex(total)) == (expected, sum(expected) * 1j)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "no values while"),
        (np.asarray, "no values while"),
        (lambda x: len(x[x > 0]), "depends on data"),
        (lambda x: {x.ndim}, "not set"),
        (lambda x: x.save("y", ttl=1), "takes no ttl"),
    ],
)
def test_what_cannot_be_traced_says_so(remote, function, message):
    with pytest.raises(TypeError, match=message):
        remote.function(function)(np.ones(2))
    assert (remote.asarray([1]) + 1).tolist() == [2]


def test_misuse_is_refused(remote, server):
    leaked = []
    traced = remote.function(lambda x: leaked.append(x + 1) or x)
    traced(np.ones(2))
    for use in (np.asarray, abs, len, traced):
        with pytest.raises(RuntimeError, match="only inside a traced function"):
            use(leaked[0])
    with pytest.raises(TypeError, match="unhashable type: 'set'"):
        traced({1})
    with arrayd.connect(server.url) as other, pytest.raises(ValueError, match="another client"):
        traced(other.asarray([1]))
    with pytest.raises(TypeError, match="takes no out"):
        remote.function(out="y")


@pytest.mark.filterwarnings("error")
def test_a_function_and_its_constants_are_on_one_device(start_server):
    client = start_server(devices=logical_devices(2)).client
    traced = client.function(device=1)(lambda x: x * np.arange(2))
    assert traced(np.ones(2)).device == traced.stats["device"] == 1
    unplaced = client.function(lambda x: x[0] * np.arange(100))
    for device in (0, 1, 0):
        assert unplaced(client.asarray([1], device=device)).device == device


def test_a_lost_function_is_put_again(remote):
    traced, traces = counted(remote, lambda x: x * np.array([2, 3]))
    assert traced(np.ones(2)).tolist() == [2, 3]
    remote.call("function_delete", name=kept_functions(remote)[0])
    assert traced(np.ones(2)).tolist() == [2, 3]
    remote.delete(names(remote))
    assert (traced(np.ones(2)).tolist(), len(traces)) == ([2, 3], 1)
    remote.close()
    assert not kept_functions(remote)
    assert traced(np.ones(2)).tolist() == [2, 3]


def test_a_function_expires_unless_it_is_used(server, client):
    with arrayd.connect(server.url, PATIENCE_S, ttl=0.3) as brief:
        traced = brief.function(lambda x: -x)
        assert traced(np.ones(1)) == -1
        assert wait_until(lambda: not kept_functions(client))
        assert traced(np.ones(1)) == -1


def test_traces_are_bounded(remote, monkeypatch):
    monkeypatch.setattr(arrayd._function, "_MOST_TRACES", 3)
    traced = remote.function(lambda x, s: x * float(s))
    for n in range(1, 7):
        assert traced(np.ones(n // 3), n).tolist() == [n] * (n // 3)
    assert wait_until(lambda: len(kept_functions(remote)) == 3)


def test_threads_share_one_trace(remote):
    def slowly(x, s):
        time.sleep(0.02)
        return x * s

    (traced, traces), start = counted(remote, slowly), threading.Barrier(4)

    def work(s):
        start.wait()
        return [float(traced(np.ones(()), s)) for _ in range(10)]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [[s] * 10 for s in range(4)]
    assert len(traces) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_function(remote):
    def child():
        assert traced(np.ones(2)).tolist() == [2, 3]

    traced = remote.function(lambda x: x * np.array([2, 3]))
    child()
    before = kept_functions(remote)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(PATIENCE_S)
    assert (process.exitcode, kept_functions(remote)) == (0, before)
