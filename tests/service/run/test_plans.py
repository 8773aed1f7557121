"""The FFT plan cache and its routes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import ON_GPU, logical_devices, wait_until
from oracle import assert_close, widen
from samples import sample

ROUTE = "/v1/devices/0/plans"


@pytest.fixture
def transform(client):
    """Runs a transform on device 0, and returns "hit" or "miss"."""

    def run(shape, op="fft", dtype="complex64", **args):
        return client.request(op, x=np.ones(shape, dtype), device=0, **args).stats["plan"]

    return run


def ids(cache):
    return [plan["id"] for plan in cache["plans"]]


def test_default_limits(client, plans):
    assert plans()["size"] == 256
    assert plans()["memsize"] == pytest.approx(
        client.devices()[0]["memory"]["budget"] / 10, rel=0.01
    )


def test_counters_and_bytes(client, plans, transform):
    assert [transform(64), transform(64), transform(100), transform(64)] == ["miss", "hit"] * 2
    cache = plans()
    assert (cache["hits"], cache["misses"], cache["curr_size"]) == (2, 2, 2)
    assert all(plan["bytes"] > 0 and plan["devices"] == [0] for plan in cache["plans"])
    assert cache["curr_memsize"] == sum(plan["bytes"] for plan in cache["plans"])
    assert client.devices()[0]["memory"]["plans"] == cache["curr_memsize"]


@pytest.mark.usefixtures("plans")
def test_key(transform):
    transform((8, 8))
    assert transform((8, 8), norm="ortho") == "hit"
    assert transform((8, 8), "ifft") == "hit"
    assert transform((8, 8), axis=0) == "miss"
    assert transform((9, 8)) == "miss"
    assert transform((8, 8), n=9) == "miss"
    assert transform((8, 8), dtype="complex128") == "miss"
    assert transform((8, 8), "rfft", "float32") == "miss"


@pytest.mark.parametrize(
    ("op", "axes"), [("fftn", [0, 1, 2, 3]), ("irfftn", [0, 2]), ("fft2", [3, 1])]
)
def test_one_call_takes_one_slot(plans, transform, op, axes):
    assert [transform((4, 5, 6, 7), op, axes=axes) for _ in range(2)] == ["miss", "hit"]
    assert plans()["curr_size"] == 1


@pytest.mark.usefixtures("plans")
def test_clients_share_plans(stream, transform):
    stream.call("fft", x=np.ones(48, np.complex64), device=0)
    assert transform(48) == "hit"


def test_least_recently_used_goes_first(client, plans, transform):
    client.call("plans_configure", device=0, size=2)
    transform(8)
    transform(16)
    newer, older = ids(plans())
    transform(8)
    assert ids(plans()) == [older, newer]
    transform(32)
    assert ids(plans())[1:] == [older]
    assert [transform(8), transform(16)] == ["hit", "miss"]


@pytest.mark.parametrize("limit", ["size", "memsize"])
def test_lowering_a_limit_evicts_at_once(server, plans, transform, limit):
    for length in (8, 16, 32):
        transform(length)
    before = plans()
    value = before[f"curr_{limit}"] - 1
    server.http("PATCH", ROUTE, {limit: value}).json()
    assert plans()[limit] == value
    assert ids(plans()) == ids(before)[:2]


@pytest.mark.parametrize("limits", [{"size": 0}, {"memsize": 0}, {"memsize": 1}])
def test_a_plan_that_cannot_be_cached_still_runs(client, plans, limits):
    client.call("plans_configure", device=0, **limits)
    for _ in range(2):
        reply = client.request("fft", x=[1, 2, 3], device=0)
        assert_close(reply.result, np.fft.fft([1, 2, 3]))
        assert reply.stats["plan"] == "miss"
    assert (plans()["curr_size"], plans()["curr_memsize"]) == (0, 0)


def test_plans_run_the_moment_that_they_are_made(start_server, rng):
    """With no cache, each call makes, runs and destroys a plan while the others do the same."""
    client = start_server(devices=logical_devices(2), plan_cache_size=0).client
    xs = sample(rng, (1000 if ON_GPU else 100, 64), "float32")
    with ThreadPoolExecutor(16) as threads:
        spectra = list(threads.map(lambda x: client.call("rfft", x=x), xs))
    assert_close(np.stack(spectra), np.fft.rfft(widen(xs)), "complex64")


def test_unlimited(client, plans, transform):
    client.call("plans_configure", device=0, size=-1, memsize=-1)
    for length in range(2, 7):
        transform(length)
    assert (plans()["size"], plans()["memsize"], plans()["curr_size"]) == (-1, -1, 5)


def test_read_and_clear_routes(server, client, plans, transform):
    empty = plans()
    transform(8)
    transform(8)
    assert ids(server.http("GET", ROUTE).json()) == ids(plans()) != []
    server.http("DELETE", ROUTE).json()
    assert plans() == empty
    assert (empty["hits"], empty["misses"], empty["plans"]) == (0, 0, [])
    assert client.devices()[0]["memory"]["plans"] == 0


def test_bad_requests(server, plans):
    before = plans()
    error = server.http("PATCH", ROUTE, {"size": 1, "memsize": -2}).error("invalid_argument")
    assert error["param"] == "memsize"
    server.http("GET", "/v1/devices/999/plans").error("not_found", "invalid_argument")
    assert plans() == before


def test_memory_levels_off_under_ever_new_lengths(server, client, plans, rng):
    rows = 768 if ON_GPU else 4  # the plans of a CPU do not grow with the batch
    client.call("full", shape=[rows, 15_000], value=1, dtype="float32", device=0, out="x")
    client.call("plans_configure", device=0, size=16)
    baseline = server.bytes_held()
    for n in rng.integers(8000, 15_001, 100).tolist():
        assert client.call("rfft", x="x", n=n, out="f")["shape"] == [rows, n // 2 + 1]
        client.delete("f")
        assert wait_until(lambda: server.bytes_held() == baseline)
        cache = plans()
        assert cache["curr_size"] <= 16
        assert client.devices()[0]["memory"]["plans"] == cache["curr_memsize"] <= cache["memsize"]
