"""A long program stops when nobody wants it and lets others in; a large one costs in proportion.

No time is asserted. The work is so long that a server which went on with it would outlast the wait.
"""

import contextlib
import json

import numpy as np
import pytest

import arrayd
from arrayd import _wire
from harness import ON_GPU, PATIENCE_S, error_codes, logical_devices, names, wait_until
from oracle import assert_close, assert_same
from samples import sample, step

MIB = 1 << 20
STEPS = 9000
PRODUCTS = [
    step("eye", "$a", n=8192 if ON_GPU else 1280, dtype="float32"),
    *[step("matmul", "$a", a="$a", b="$a")] * STEPS,
    step("sum", "y", x="$a"),
]
TRANSFORMS = [
    step("full", "$a", shape=[1 << (25 if ON_GPU else 20)], value=1, dtype="complex128"),
    *[step("fft", "$a", x="$a", norm="ortho")] * STEPS,
    step("sum", "y", x="$a"),
]
each_program = pytest.mark.parametrize("steps", [PRODUCTS, TRANSFORMS], ids=["matmul", "fft"])


@pytest.fixture
def own(start_server):
    """A server that no other test needs, in case it is left busy."""
    return start_server(devices=logical_devices(1))


def under_way(client, steps):
    job = client.submit("run", steps=steps)
    assert wait_until(
        lambda: job.progress > 0 or job.state not in ("queued", "running"), PATIENCE_S
    )
    assert job.state == "running"
    return job


def assert_has_stopped(server):
    assert wait_until(lambda: server.bytes_held() == 0, PATIENCE_S / 4)
    assert server.client.call("sum", x=[1, 2]) == 3
    assert names(server.client) == []


@each_program
def test_cancelled(own, steps):
    job = under_way(own.client, steps)
    earlier = job.progress
    assert wait_until(lambda: job.progress > earlier, PATIENCE_S)
    assert job.progress < 0.5
    job.cancel()
    assert wait_until(lambda: job.state == "cancelled", PATIENCE_S / 4)
    assert_has_stopped(own)


@pytest.mark.parametrize("deadline", ["timeout_ms", "job", "flag"])
def test_timed_out(start_server, deadline):
    server = start_server(call_timeout="500ms" if deadline == "flag" else None)
    args = {"steps": PRODUCTS, "timeout_ms": None if deadline == "flag" else 500}
    job = server.client.submit("run", **args) if deadline == "job" else None
    with pytest.raises(arrayd.Error) as caught:
        job.wait(PATIENCE_S) if job else server.client.call("run", **args)
    assert caught.value.code == "timeout"
    assert wait_until(lambda: server.bytes_held() == 0, PATIENCE_S / 4)
    assert names(server.client) == []


@each_program
def test_abandoned(own, steps):
    body = json.dumps({"steps": steps}).encode()
    with own.begin("POST", "/v1/ops/run", len(body)) as peer:
        peer.sendall(body)
        assert wait_until(lambda: own.bytes_held() > 0, PATIENCE_S)
    assert_has_stopped(own)


def test_another_namespace_gets_in(start_server, tmp_path, rng):
    (tmp_path / "tokens").write_text("red red write\nblue blue write\n")
    server = start_server(tokens=tmp_path / "tokens", devices=logical_devices(1))
    with contextlib.ExitStack() as clients:
        red, blue = (
            clients.enter_context(arrayd.connect(server.url, token=token, timeout=PATIENCE_S))
            for token in ("red", "blue")
        )
        job = under_way(red, PRODUCTS)
        for i in range(5):
            assert_same(blue.call("add", a=[1, 2], b=i), [1 + i, 2 + i])
        x, square = sample(rng, 1 << 20, "complex128"), sample(rng, (1000, 1000), "float64")
        assert_close(blue.call("fft", x=x), np.fft.fft(x))
        assert_close(blue.call("matmul", a=square, b=square), square @ square, ulps=64)
        assert (job.state, job.progress < 0.5) == ("running", True)
        job.cancel()


def test_a_small_transform_obeys_the_servers_deadline(start_server, client, connect):
    """It waits for memory, since a busy device alone does not hold a short call up."""
    budget = client.request("run", steps=PRODUCTS, dry_run=True).stats["peak_device_bytes"] + 1024
    server = start_server(devices=logical_devices(1), device_memory=budget, call_timeout="300ms")
    client, x = server.client, np.ones(1024, np.complex64)
    job = under_way(client, PRODUCTS)

    with pytest.raises(arrayd.Error) as caught:
        client.call("fft", x=x)
    assert caught.value.code == "timeout"
    peer, (header, parts) = connect(to=server), _wire.encode({"op": "fft", "x": x})
    for _ in range(4):
        peer.send(header, *parts)
    assert error_codes([peer.receive()[0] for _ in range(4)]) == ["timeout"] * 4
    assert job.state == "running"
    job.cancel()


@pytest.mark.slow  # and a sanitizer's own memory would hide the server's
@pytest.mark.parametrize("dry_run", [True, False])
def test_many_operands_stay_within_the_host_budget(start_server, dry_run):
    count, budget = 400_000, 128 * MIB
    server = start_server(host_memory=budget)
    server.client.call("stack", arrays=[1, 2])
    before = server.peak_resident_bytes()
    response = server.http("POST", "/v1/ops/stack", {"arrays": [1] * count, "dry_run": dry_run})
    if response.status == 200:
        assert response.json()["result"]["shape"] == [count]
    else:
        assert "--host-memory" in response.error("too_large", "out_of_memory")["message"]
    assert server.peak_resident_bytes() - before < 1.5 * budget
    assert wait_until(lambda: server.host_bytes() == 0)


@pytest.mark.slow
def test_many_steps_whose_length_depends_on_data(start_server):
    count = 40_000
    client = start_server(max_steps=count + 2).client
    steps = [
        step("put", "$x", x=[3, 0, 4, 0, 5]),
        *[step("compress", "$x", x="$x", condition="$x")] * count,
    ]
    assert_same(client.run(steps, ["$x"])["$x"], [3, 4, 5])


@pytest.mark.slow
def test_many_names_to_return(own):
    absent = {"steps": [step("abs", "y", x=1)], "return": [f"n{i}" for i in range(600_000)]}
    assert '"n' in own.http("POST", "/v1/ops/run", absent).error("not_found")["message"]
    steps = [step("add", f"$n{i}", a=[i], b=1) for i in range(3000)]
    result = own.client.run(steps, [s["out"] for s in steps])
    assert_same(np.concatenate(list(result.values())), np.arange(1, 3001))
