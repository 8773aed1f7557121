"""Calls on distinct GPUs. The shim ends the server if anything is used on the wrong one."""

import contextlib
import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
import shim
from harness import ON_GPU
from oracle import assert_like_numpy, assert_same, assert_same_bits
from random_programs import Program, Scale, check, seeds
from random_steps import ROWS
from samples import sample, sample_bits

pytestmark = shim.needs_shim

# GPUs 2 and 3 are peers, and 1 is neither's: one pool has both kinds of pair.
PEERS, STRANGERS = [1, 2], [0, 2]


@pytest.fixture(scope="module")
def _gpus(tmp_path_factory):
    with shim.running(tmp_path_factory, peers="pairs") as server:
        yield server


@pytest.fixture
def gpus(_gpus):
    yield _gpus
    _gpus.clear()


@pytest.fixture
def fresh_gpus(tmp_path_factory):
    """Without a GPU results are stale bytes. A server with no past has the same in every run."""
    with shim.running(tmp_path_factory, peers="pairs") as server:
        yield server


@contextlib.contextmanager
def whatever_the_values(outcomes):
    """Without a GPU kernels write nothing, so the server's checks of data may fail."""
    try:
        yield
        outcomes.append(None)
    except arrayd.Error as error:
        if ON_GPU or error.code in ("internal", "device_lost"):
            raise
        outcomes.append(error.code)


def assert_copies_arrive(client, rng):
    x = sample_bits(rng, (40, 3000), "float32")
    for source, target in itertools.permutations(range(len(client.devices())), 2):
        client.put("x", x, device=source)
        assert client.call("copy", x="x", device=target, out="y")["device"] == target
        assert_same_bits(client.get("y"), x)


def test_copies_between_every_pair(gpus, rng):
    assert_copies_arrive(gpus.client, rng)


@pytest.mark.parametrize("peers", ["refused", "lossy"])
def test_access_that_does_not_work_is_not_used(tmp_path_factory, rng, peers):
    with shim.running(tmp_path_factory, "cuda:1,cuda:2", peers=peers) as server:
        assert_copies_arrive(server.client, rng)


def test_gpus_that_cannot_copy_are_refused():
    message = shim.refusal("cuda:1,cuda:2", peers="broken")
    assert "cuda:1 and cuda:2 cannot be in one pool" in message


@pytest.mark.parametrize(
    ("shape", "axes", "devices", "warnings", "spread_runs"),
    [
        ((64, 32), [0, 1], PEERS, [], 1),
        ((64, 32), [0, 1], STRANGERS, ["not_split"], 0),
        ((6, 131), [1], STRANGERS, [], 0),
        ((131, 6), [0], STRANGERS, [], 0),
    ],
)
def test_ffts_on_several(gpus, rng, shape, axes, devices, warnings, spread_runs):
    x = sample(rng, shape, "complex64")
    runs_before = len(gpus.traced("multi-gpu-fft"))
    reply = gpus.client.request("fftn", x=x, axes=axes, devices=devices)
    assert [warning["code"] for warning in reply.warnings] == warnings
    assert len(gpus.traced("multi-gpu-fft")) - runs_before == spread_runs
    if ON_GPU:
        assert_like_numpy(reply.result, lambda x: np.fft.fftn(x, axes=axes), x, ulps=32)


def test_no_context_appears_on_a_gpu_that_is_not_listed(gpus):
    gpus.client.put("x", [1, 2], device="host")
    # A new connection has a new thread, which has selected no GPU.
    gpus.http("DELETE", "/v1/arrays/x").json()
    gpus.http("POST", "/v1/ops/group_id", {}).json()
    gpus.client.call("fft", x=np.ones(131, np.complex64), device=1)
    gpus.http("POST", "/v1/ops/plans_clear", {"device": 1}).json()
    assert gpus.traced("context") == [1, 2, 3]


@pytest.mark.skipif(ON_GPU, reason="the suite as a whole runs through the shim there")
def test_every_operation_on_each_gpu_in_turn(fresh_gpus):
    ops = fresh_gpus.http("GET", "/v1/ops").json()["ops"]
    computing = list(itertools.takewhile(lambda op: op["name"] != "run", ops))
    outcomes = []
    for op, device in itertools.product(computing, [2, 0, 1]):
        with whatever_the_values(outcomes):
            fresh_gpus.client.request(op["name"], **{**op["example"], "device": device})
    assert outcomes.count(None) > 300


@pytest.mark.parametrize("op", ["matmul", "cholesky", "solve", "qr", "eigh", "svd"])
def test_the_libraries_on_each_gpu_at_once(gpus, op):
    a = np.diag(np.arange(1.0, 301))
    args = {"a": a, "b": a} if op in ("matmul", "solve") else {"x": a}
    before = Counter(gpus.traced("routine"))

    def call(device):
        with whatever_the_values([]):
            return gpus.client.request(op, device=device, **args).result

    with ThreadPoolExecutor(3) as threads:
        first, *others = threads.map(call, range(3))
    for other in others if ON_GPU else []:
        np.testing.assert_equal(other, first)
    assert set(Counter(gpus.traced("routine")) - before) == {1, 2, 3}


def test_tiles_that_are_shared_between_gpus(gpus):
    a = np.arange(512.0 * 512).reshape(512, 512) % 7
    reply = gpus.client.request("matmul", a=a, b=a, devices=[2, 0, 1])
    assert (reply.result.shape, reply.warnings) == (a.shape, [])
    if ON_GPU:
        assert_same(reply.result, a @ a)


def test_random_programs(fresh_gpus):
    client, outcomes = fresh_gpus.client, []
    for seed in seeds(3 if ON_GPU else 60):
        program = Program(seed, Scale(elements=60, devices=3), ROWS)
        with whatever_the_values(outcomes):
            if ON_GPU:
                check(client, program)
                continue
            for name, (array, place) in program.inputs.items():
                client.put(name, array, place)
            client.request("run", steps=program.steps, **{"return": program.returns})
    assert outcomes.count(None) > len(outcomes) / 10
