"""`client.loop`, against the same loop in Python on NumPy's arrays."""

import numpy as np
import pytest

import arrayd
from harness import names, wait_until
from oracle import assert_close
from traffic import watch


def python_loop(times, body, state, while_=None, *, index=False):
    is_many = isinstance(state, tuple | list)
    for i in range(times):
        parts = state if is_many else [state]
        if while_ and not while_(*parts):
            break
        state = body(*[i][:index], *parts)
    return state


def conjugate_gradient(loop, x):
    a = np.float32(np.diag([4, 5, 6, 7]) + 1)

    def descend(y, r, p, rr):
        q = a @ p
        step = rr / (p @ q)
        r = r - step * q
        return y + step * p, r, r + (r @ r) / rr * p, r @ r

    return loop(50, descend, (np.zeros_like(x), x, x, x @ x), while_=lambda *s: s[3] > 1e-9)[0]


def nested(loop, x):
    def outer(i, y):
        shift = y.sum() / 64
        return loop(3, lambda j, z: z / 2 + shift * (i - j) + x[j] * x[i], y, index=True)

    return loop(4, outer, x + 1, index=True)


def in_sequence(loop, x):
    for _ in range(3):
        x = loop(2, lambda y: y / len(y) + 1, x[::-1] * 2)
    return x


LOOPS = {
    "one array": lambda loop, x: loop(5, lambda y: y * 2 - x, x + 1),
    "no pass": lambda loop, x: loop(0, lambda y: y * 2, x),
    "no change": lambda loop, x: loop(3, lambda y: y, x),
    "swap": lambda loop, x: np.stack(loop(4, lambda a, b, c: (b, c, a), [x, -x, x * x])),
    "fibonacci": lambda loop, x: np.stack(loop(9, lambda a, b: (b, a + b), (x, x))),
    "one twice": lambda loop, x: np.stack(loop(3, lambda a, b: (a + b,) * 2, (x, -2 * x))),
    "invariant": lambda loop, x: np.stack(loop(2, lambda a, b: (x, b + a), (-x, -x))),
    "dictionary": lambda loop, x: loop(3, lambda s: {"y": s["y"] + x}, {"y": x})["y"],
    "local start": lambda loop, x: loop(3, lambda y: y + x, np.ones(4, "f4")),
    "index": lambda loop, x: loop(4, lambda i, y: y * i + x[i] + x[-1 - i], x, index=True),
    "index as a float": lambda loop, x: loop(
        4, lambda i, y: y + x / (i + 1) * 0.5**i, x, index=True
    ),
    "window": lambda loop, x: loop(2, lambda i, y: y + x[2 * i + np.arange(2)], x[:2], index=True),
    "row": lambda loop, x: loop(2, lambda i, y: y + x.reshape(2, 2)[:, i], x[:2], index=True),
    "sum from 0": lambda loop, x: loop(4, lambda i, s: s + x[i], 0, index=True),
    "array from 0": lambda loop, x: loop(4, lambda s: s + x, 0.0),
    "reset to 0": lambda loop, x: loop(3, lambda a, b: (0, a + b), (x, x))[1],
    "clock": lambda loop, x: loop(4, lambda t, y: (t + 0.25, y + t * x), (0, x))[1],
    "counter": lambda loop, x: loop(9, lambda n, y: (n + 1, y * n), (1, x), lambda n, y: n < 4)[1],
    "count": lambda loop, x: loop(99, lambda n, y: (n + 1, y * 2), (0, x), lambda n, y: y[0] < 9)[
        0
    ],
    "false at once": lambda loop, x: loop(5, lambda y: y + 1, x, lambda y: y.sum() < 0),
    "bound first": lambda loop, x: loop(5, lambda y: y + 1, x, lambda y: y.sum() > 0),
    "flag": lambda loop, x: loop(9, lambda y, go: (y * 2, y[0] < 4), (x, True), lambda y, go: go)[
        0
    ],
    "conjugate gradient": conjugate_gradient,
    "nested": nested,
    "in sequence": in_sequence,
}


@pytest.mark.parametrize("place", ["alone", "block", "function"])
@pytest.mark.parametrize("name", LOOPS)
@pytest.mark.slow
def test_a_loop_gives_what_pythons_does(remote, name, place):
    def compute(x):
        return LOOPS[name](remote.loop, x)

    def in_block(x):
        with remote.program():
            return compute(x * 1) * 1

    run = {"alone": compute, "block": in_block, "function": remote.function(compute)}[place]
    for a in np.float32([[1, 2, 3, 4], [3, 1, 0.5, 2]]):
        assert_close(np.asarray(run(remote.asarray(a))), LOOPS[name](python_loop, a))


def test_a_loop_is_one_request_whatever_its_length(remote):
    x = remote.asarray(np.zeros(3))
    with watch(remote) as requests:
        y, top = remote.loop(2000, lambda y, top: (y + 1, y.max()), (x, np.float64(0)))
        assert (y.tolist(), float(top)) == ([2000] * 3, 1999)
    ((_, call),) = requests
    assert len(call["steps"]) < 10
    assert len(names(remote)) == 3


def test_a_functions_numbers_reach_its_loop(remote):
    @remote.function
    def decay(x, rate, limit, times):
        traces.append(times)
        step = lambda t, y: (t + rate, y * (1 - rate))  # noqa: E731
        t, y = remote.loop(times, step, (rate, x), while_=lambda t, y: ~(t > limit))
        return y * t

    traces = []
    for rate, limit, times, passes in [(0.5, 1.0, 9, 2), (0.25, 1.0, 9, 4), (0.25, 1.0, 3, 3)]:
        expected = np.float32([(1 - rate) ** passes * rate * (passes + 1)])
        assert_close(np.asarray(decay(np.ones(1, "f4"), rate, limit, times)), expected)
    assert traces == [9, 3]


def test_a_body_may_read_the_block_around_it(remote):
    x = remote.asarray([1.0, 2.0])
    with remote.program():
        total = x.sum()
        y = remote.loop(2, lambda y: y * total + float(total) + total, x + 1)
    assert y.tolist() == [42, 51]


def test_each_pass_draws_new_numbers(remote):
    def shift(a, b):
        return b, remote.apply("random", distribution="uniform", shape=())

    a, b = remote.loop(2, shift, (np.float64(0), np.float64(0)))
    assert 0 != float(a) != float(b)


@pytest.mark.parametrize(
    ("times", "body", "options", "kind", "message"),
    [
        (-1, abs, {}, ValueError, "negative"),
        (1.5, abs, {}, TypeError, "integer"),
        (2, lambda y: None, {}, TypeError, "gave None"),
        (2, lambda y: (y, y), {}, TypeError, r"form \*, but gave \(\*, \*\)"),
        (2, lambda y: "y", {}, TypeError, "not str"),
        (2, lambda y: y[1:], {}, arrayd.InvalidArgumentError, "shape"),
        (2, lambda y: y * 0.5, {}, arrayd.InvalidArgumentError, "float64"),
        (2, lambda y: y if y[0] else -y, {}, TypeError, "no values"),
        (2, lambda i, y: y[i:], {"index": True}, TypeError, "no values"),
        (2, lambda y: y.save("y"), {}, TypeError, "cannot save"),
        (2, abs, {"while_": lambda y: None}, TypeError, "0-d"),
        (2, abs, {"while_": lambda y: y > 0}, arrayd.InvalidArgumentError, "0-d"),
    ],
)
def test_a_mistake_is_named_and_keeps_nothing(remote, times, body, options, kind, message):
    x = remote.asarray([1, 2])
    with pytest.raises(kind, match=message):
        remote.loop(times, body, x, **options)
    assert (x + 1).tolist() == [2, 3]
    assert wait_until(lambda: len(names(remote)) == 1)


def test_what_leaks_from_a_body_is_not_kept(remote):
    leaked = []
    y = remote.loop(3, lambda y: leaked.extend([y, y + 1]) or leaked[-1], np.zeros(1))
    assert (y.tolist(), len(names(remote))) == ([3], 1)
    for array in leaked:
        with pytest.raises(RuntimeError, match="only inside"):
            array.tolist()
