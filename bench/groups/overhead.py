"""What the client and the request add to a tiny call, and to a function of many steps."""

import json
import re
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from data import SINGLE_TOLERANCE, WrongResult, expect_close, widen
from job import normal
from library import Array, Work
from measure import elapsed_ms
from process import PATIENCE_S
from remote import Eager
from study import Row, Rows, Setting, Table

MOST_OVER_SOCKET = 1.7
MOST_BEYOND_RUN_MS = 0.15
# Two sides take turns, since a host's speed drifts by more than they may differ.
ROUNDS, TURN_MS = 8, 25
CONTENT_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


class BareSocket:
    """Sends one request, composed beforehand, and reads its reply without parsing it."""

    def __init__(self, url: str, op: str, args: dict[str, Any]) -> None:
        address, body = urlsplit(url), json.dumps(args)
        head = (
            f"POST /v1/ops/{op} HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: {len(body)}"
        )
        self._request = f"{head}\r\n\r\n{body}".encode()
        self._socket = socket.create_connection((address.hostname, address.port or 80), PATIENCE_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        self._socket.close()

    def call(self) -> None:
        self._socket.sendall(self._request)
        reply = b""
        while more := self._socket.recv(4096):
            reply += more
            head, gap, body = reply.partition(b"\r\n\r\n")
            if gap and (length := CONTENT_LENGTH.search(head)) and len(body) >= int(length[1]):
                break
        if not reply.startswith(b"HTTP/1.1 200"):
            raise WrongResult(f"the reply is {reply!r}")


def wall_ms(work: Work) -> float:
    """Includes dropping the result, as a loop of such calls must."""
    start = time.perf_counter()
    work()
    return elapsed_ms(start)


def medians_in_turns(quick: bool, *sides: Callable[[], float]) -> list[float]:
    """Each side returns its own time. The first round only warms up."""
    times: list[list[float]] = [[] for _ in sides]
    for turn in range(2 if quick else 1 + ROUNDS):
        for side, taken in zip(sides, times, strict=True):
            side()  # may compile, or find the server's thread asleep
            start = time.perf_counter()
            more = [side()]
            while not quick and elapsed_ms(start) < TURN_MS:
                more.append(side())
            taken += more if turn else []
    return [statistics.median(taken) for taken in times]


# By name: the input's dtype and length, the Python, and the operation and arguments that it means.
TINY_CALLS: dict[str, tuple[str, int, Callable[[Array], Array], str, dict[str, Any]]] = {
    "x + x": ("float32", 1000, lambda x: x + x, "add", {"a": "x", "b": "x"}),
    "2.5 * x": ("float64", 777, lambda x: 2.5 * x, "multiply", {"a": 2.5, "b": "x"}),
    "np.exp(x)": ("complex64", 100, lambda x: np.exp(x), "exp", {"x": "x"}),
    "x.max()": ("float32", 5000, lambda x: x.max(), "max", {"x": "x"}),
}


def tiny_call(own: Eager, quick: bool, name: str) -> Row:
    dtype, length, function, op, args = TINY_CALLS[name]
    values = normal(np.random.default_rng(0), length, dtype)
    x = own.upload(values)
    own.client.put("x", values)
    with closing(BareSocket(own.server.url, op, {**args, "out": "y"})) as bare:
        sides = partial(wall_ms, partial(function, x)), partial(wall_ms, bare.call)
        own_ms, bare_ms = medians_in_turns(quick, *sides)
    for result in own.download(function(x)), own.client.get("y"):
        expect_close(result, function(widen(values)), SINGLE_TOLERANCE)
    verdict = "met" if own_ms <= MOST_OVER_SOCKET * bare_ms else "missed"
    figures = [own_ms * 1e3, bare_ms * 1e3, own_ms / bare_ms]
    return [f"{length} {dtype}", *figures, f"≤ {MOST_OVER_SOCKET}x", verdict]


def elementwise(steps: int, x: Array, w: Array) -> Array:
    """Rotates pairs, so that no step is forgotten by the end."""
    a, b = x, x
    for _ in range(steps // 4):
        a = a + b * 0.01
        b = b - a * 0.01
    return b


def layers(steps: int, x: Array, w: Array) -> Array:
    for _ in range(steps // 4):
        x = x + np.tanh(x @ w) * 0.002
    return x


def long_function(own: Eager, quick: bool, body: Callable[..., Array], steps: int) -> Row:
    rng = np.random.default_rng(0)
    values = normal(rng, (32, 32)), normal(rng, (32, 32)) / 6
    inputs = [own.upload(array) for array in values]
    function = own.client.function(lambda x, w: body(steps, x, w))
    runs_ms: list[float] = []

    def call() -> float:
        taken_ms = wall_ms(partial(function, *inputs))
        runs_ms.append(function.stats["run_us"] / 1e3)
        return taken_ms - runs_ms[-1]

    (extra_ms,) = medians_in_turns(quick, call)
    expect_close(own.download(function(*inputs)), body(steps, *map(widen, values)), 1e-4)
    run_ms = statistics.median(runs_ms)
    verdict = "met" if extra_ms <= MOST_BEYOND_RUN_MS else "missed"
    return [run_ms + extra_ms, run_ms, extra_ms, f"≤ run + {MOST_BEYOND_RUN_MS}", verdict]


def study(setting: Setting) -> Iterator[Table | str]:
    functions = [
        ("elementwise steps", elementwise, 1000),
        ("steps, a quarter of them matmul", layers, 1000),
        ("steps, a quarter of them matmul", layers, 100),
    ]
    with closing(Eager(setting)) as own:
        rows = Rows(setting, own)
        yield rows.table(
            "A tiny eager call from Python, and the same request on a bare socket, in µs",
            ["Call", "x", "arrayd", "Bare socket", "Ratio", "Target", "Verdict"],
            {name: partial(tiny_call, own, setting.quick, name) for name in TINY_CALLS},
        )
        yield rows.table(
            "A function of many steps on 32x32 values, in ms",
            ["Function", "Caller's clock", "Its run", "Beyond the run", "Target", "Verdict"],
            {
                f"{steps} {what}": partial(long_function, own, setting.quick, body, steps)
                for what, body, steps in functions
            },
        )
    yield from rows.notes()
