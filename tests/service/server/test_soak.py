"""Many clients at once on a tight budget, some of which vanish. Every answer is checked.

ARRAYD_TEST_SOAK_S  how long it lasts; default 3
"""

import contextlib
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from harness import ON_GPU, PATIENCE_S, logical_devices, wait_until
from oracle import assert_close, assert_same, widen
from samples import pick, sample, step, to_npy

DURATION_S = float(os.environ.get("ARRAYD_TEST_SOAK_S", "3"))
CLIENTS = 32
MIB = 1 << 20


class Visitor:
    """Owns one resident array, and remembers what it should hold."""

    def __init__(self, server, index):
        self.server, self.client = server, server.client
        self.name, self.rng = f"x{index}", np.random.default_rng(index)
        self.stream = arrayd.Stream(server.endpoint, timeout=PATIENCE_S)
        self.replace()

    def replace(self):
        self.x = sample(self.rng, (pick(self.rng, [16, 128, 256]), 512), "int64")
        self.client.put(self.name, self.x, device=pick(self.rng, [None, None, 0, "host"]))

    def update(self):
        self.client.call("subtract", a=1, b=self.name, out=self.name)
        self.x = 1 - self.x

    def download(self):
        assert_same(self.client.get(self.name), self.x)

    def reduce(self):
        assert_same(self.stream.call("sum", x=self.name, axis=0), self.x.sum(axis=0))

    def transform(self):
        devices = pick(self.rng, [[0], [1], [1, 0]])
        assert_close(self.client.call("rfft", x=self.name, devices=devices), np.fft.rfft(self.x))

    def stream_small_transforms(self):
        xs = sample(self.rng, (20, 64), "complex64")
        spectra = list(self.stream.map({"op": "fft", "x": x} for x in xs))
        assert_close(np.stack(spectra), np.fft.fft(widen(xs)), "complex64")

    def factor(self):
        a = sample(self.rng, (48, 48), "float64")
        a = a @ a.T + 48 * np.eye(48)
        assert_close(self.client.call("cholesky", x=a), np.linalg.cholesky(a))

    def filter(self):
        steps = [
            step("reshape", "$flat", x=self.name, shape=[-1]),
            step("greater", "$mask", a="$flat", b=5),
            step("compress", "$y", x="$flat", condition="$mask"),
        ]
        assert_same(self.client.run(steps, ["$y"])["$y"], self.x[self.x > 5])

    def iterate(self):
        """On a GPU it is recorded while others plan transforms and wait for whole devices."""
        passes = int(self.rng.integers(1, 40))
        body = [
            "$y = round(irfft(rfft($y @ eye(32)))) + 1",
            "$n += 1",
            f"$go = $n < {passes}",
        ]
        loop = {"op": "loop", "times": 99, "while": "$go", "steps": body}
        steps = [f"$y = {self.name}[:16, :32] * 1.0", "$n = 0", "$go = True", loop]
        assert_same(self.client.run(steps, ["$y"])["$y"] + 0, self.x[:16, :32] + float(passes))

    def run_out_of_time(self):
        try:
            result = self.client.call("cumsum", x=self.name, axis=1, timeout_ms=2)
        except arrayd.Error as error:
            if error.code != "timeout":
                raise
        else:
            assert_same(result, self.x.cumsum(axis=1))

    def cancel_a_job(self):
        body = {"x": self.name, "async": True}
        job = json.loads(self.server.http("POST", "/v1/ops/square", body).body)["job"]
        for _ in range(2):  # the second forgets it
            with contextlib.suppress(arrayd.Error):
                self.client.call("job_cancel", id=job)

    def vanish_uploading(self):
        body = to_npy(np.zeros(MIB // 8))
        with self.server.begin("PUT", f"/v1/arrays/{self.name}", len(body)) as peer:
            peer.sendall(body[: self.rng.integers(len(body))])

    def vanish_downloading(self):
        with self.server.begin("GET", f"/v1/arrays/{self.name}") as peer:
            peer.recv(100)

    def vanish_calling(self):
        body = json.dumps({"x": self.name}).encode()
        with self.server.begin("POST", "/v1/ops/fft", len(body)) as peer:
            peer.sendall(body)


ACTIONS = [action for name, action in vars(Visitor).items() if not name.startswith("_")]


def soak(server, seconds):
    deadline = time.monotonic() + seconds

    def visit(index):
        visitor, done = Visitor(server, index), set()
        with visitor.stream:
            while len(done) < 4 or time.monotonic() < deadline:
                action = pick(visitor.rng, ACTIONS)
                action(visitor)
                done.add(action)
        visitor.download()
        return done

    with ThreadPoolExecutor(CLIENTS) as threads:
        assert set().union(*threads.map(visit, range(CLIENTS))) == set(ACTIONS)
    server.clear()
    assert wait_until(lambda: server.host_bytes() == 0)


def settled_bytes(server):
    time.sleep(4.2 if ON_GPU else 0)  # a server trims its heap after a whole quiet period of 2 s
    return server.resident_bytes()


@pytest.mark.timeout(300 + DURATION_S)
def test_soak(start_server):
    server = start_server(devices=logical_devices(2), device_memory="8MiB")
    soak(server, DURATION_S / 6)
    warm_bytes = settled_bytes(server)
    soak(server, DURATION_S * 5 / 6)
    grown_bytes = settled_bytes(server) - warm_bytes
    print(f"resident memory grew by {grown_bytes / MIB:.0f} MiB from {warm_bytes / MIB:.0f} MiB")
    # Without a GPU the run is short, and the sanitizers find leaks, but hold on to freed memory.
    assert not ON_GPU or grown_bytes < 256 * MIB
