"""Small FFT calls that wait together run together, and nobody can tell but from the stats."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zmq

from arrayd import _wire
from harness import PATIENCE_S, wait_until
from oracle import assert_close, widen
from samples import sample


@pytest.fixture
def flood(server):
    """Sends every call before reading, and returns the whole replies in the order of the calls."""

    def receive():
        header, *parts = socket.recv_multipart()
        return _wire.decode(
            header, lambda part, dtype, shape: np.frombuffer(parts[part], dtype).reshape(shape)
        )

    def exchange(calls):
        for header, parts in [_wire.encode({**call, "id": i}) for i, call in enumerate(calls)]:
            socket.send_multipart([header, *parts])
        return sorted((receive() for _ in calls), key=lambda reply: reply["id"])

    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.rcvtimeo, socket.linger = PATIENCE_S * 1000, 0
        socket.connect(server.endpoint)
        yield exchange


def until_batched(flood, calls):
    """Whether calls have to wait is up to the scheduler, so this tries until some did."""
    replies = []

    def some_waited():
        replies[:] = flood(calls)
        return any(reply.get("stats", {}).get("batch") for reply in replies)

    assert wait_until(some_waited, PATIENCE_S)
    return replies


@pytest.mark.parametrize(
    ("op", "shape", "dtype", "args"),
    [
        ("fft", [64], "complex64", {}),
        ("ifft", [6, 5], "complex128", {"axis": 0, "norm": "ortho"}),
        ("fft", [30], "int16", {"n": 45}),
        ("fft2", [2, 4, 6], "float32", {}),
        ("fftn", [2, 4, 6], "complex64", {}),
        ("ifftn", [3, 4, 6], "float64", {"axes": [2, 0], "s": [8, 2]}),
    ],
)
def test_each_call_gets_its_own_result(flood, rng, op, shape, dtype, args):
    xs = sample(rng, (300, *shape), dtype)
    replies = until_batched(flood, [{"op": op, "x": x, **args} for x in xs])
    results = np.stack([reply["result"] for reply in replies])
    alone = flood([{"op": op, "x": xs[0], **args}])[0]
    assert "batch" not in alone["stats"]
    assert all(set(reply["stats"]) - {"batch"} == set(alone["stats"]) for reply in replies)
    expected = np.stack([getattr(np.fft, op)(widen(x), **args) for x in xs])
    assert_close(results, expected, alone["result"].dtype.name)


def test_unlike_and_bad_calls_in_one_flood(flood, rng):
    variants = [
        ("fft", {}, True),
        ("ifft", {}, True),
        ("fft", {"norm": "ortho"}, True),
        ("fft", {"n": 8}, True),
        ("fft", {"axis": -2}, False),  # in a stack, these two would run across the calls
        ("fft2", {}, False),
        ("fft", {"norm": "other"}, False),
        ("fft", {"n": 0}, False),
        ("fft", {"n": 2**62}, False),
        ("rfft", {}, False),
    ] * 60
    xs = sample(rng, (len(variants), 16), "complex64")
    calls = [{"op": op, "x": x, **args} for (op, args, _), x in zip(variants, xs, strict=True)]
    for (op, args, good), x, reply in zip(variants, xs, until_batched(flood, calls), strict=True):
        if good:
            assert_close(reply["result"], getattr(np.fft, op)(widen(x), **args), "complex64")
        else:
            assert reply["error"] == flood([{"op": op, "x": x, **args}])[0]["error"]


@pytest.mark.parametrize("op", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize("n", [64, 45, 131])
def test_wild_values_stay_in_their_call(flood, rng, op, n):
    xs = sample(rng, (300, n), "float32")
    xs[0::4, 1], xs[2::4] = np.nan, 1e30
    calls = [{"op": op, "x": x, "n": n} for x in xs]
    replies = until_batched(flood, calls) if op == "fft" else flood(calls)
    assert op == "fft" or not any("batch" in reply["stats"] for reply in replies)
    results = np.stack([reply["result"] for reply in replies[1::2]])
    assert_close(results, getattr(np.fft, op)(widen(xs[1::2]), n), results.dtype.name)


def test_batches_of_any_size_need_few_plans(flood, plans):
    call = {"op": "fft", "x": np.ones(8, np.complex64), "device": 0}
    for count in range(100, 700, 97):
        until_batched(flood, [call] * count)
    assert 1 <= len(plans()["plans"]) <= 5


def test_a_batch_that_does_not_fit_runs_call_by_call(start_server, rng):
    client = start_server(device_memory="100KiB").client
    xs = sample(rng, (100, 2048), "complex64")
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(lambda x: client.call("fft", x=x), xs))
    assert_close(np.stack(results), np.fft.fft(widen(xs)), "complex64")


def test_http_calls_share_batches_with_other_clients(client, flood, rng):
    xs = sample(rng, (500, 1021), "complex64")

    def joined():
        flooding = thread.submit(flood, [{"op": "fft", "x": x} for x in xs[1:]])
        replies = [client.request("fft", x=xs[0])]
        while not flooding.done():
            replies.append(client.request("fft", x=xs[0]))
        assert_close(flooding.result()[-1]["result"], np.fft.fft(widen(xs[-1])), "complex64")
        for reply in replies:
            assert_close(reply.result, np.fft.fft(widen(xs[0])), "complex64")
        return any("batch" in reply.stats for reply in replies)

    with ThreadPoolExecutor(1) as thread:
        assert wait_until(joined, PATIENCE_S)
