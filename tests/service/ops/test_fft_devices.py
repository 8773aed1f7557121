"""Transforms split over devices, and the plan that those devices share."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayd
from oracle import assert_close, assert_like_numpy, widen
from samples import sample


@pytest.fixture
def caches(pool):
    """Empties every plan cache, and gives a function that lists each one's plan ids."""
    for device in range(3):
        pool.call("plans_clear", device=device)
    yield lambda: [[plan["id"] for plan in pool.call("plans", device=d)["plans"]] for d in range(3)]
    for device in range(3):
        pool.call("plans_configure", device=device, size=256)


def check(pool, op, x, devices, **args):
    """Returns the codes of the call's warnings."""
    reply = pool.request(op, x=x, devices=devices, **args)
    assert_like_numpy(reply.result, functools.partial(getattr(np.fft, op), **args), x, ulps=32)
    assert reply.stats["device"] == devices[0]
    return [warning["code"] for warning in reply.warnings]


@pytest.mark.parametrize("devices", [[0, 1], [2, 0, 1]])
@pytest.mark.parametrize(
    ("op", "shape", "dtype", "args"),
    [
        ("fft", (64, 100), "complex64", {}),
        ("ifft", (7, 33), "complex128", {"n": 40, "norm": "ortho"}),
        ("fft", (50, 7), "float32", {"axis": 0}),
        ("rfft", (2, 9, 16), "float64", {}),
        ("irfft2", (2, 6, 5), "complex64", {}),
        ("fftn", (3, 4, 5, 2, 3), "complex64", {"axes": [0, 1, 3, 4]}),
    ],
)
def test_a_batch_is_shared_out(pool, rng, devices, op, shape, dtype, args):
    assert check(pool, op, sample(rng, shape, dtype), devices, **args) == []


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    ("shape", "devices"),
    [
        ((128,), [0, 1]),
        ((1 << 20,), [2, 0]),
        ((64, 96), [0, 1]),
        ((35, 50), [0, 1, 2]),
        ((1, 32, 45, 36), [1, 0]),
    ],
)
def test_one_transform_is_spread_in_natural_order(pool, caches, rng, dtype, shape, devices):
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    for op in ("fftn", "ifftn", "fftn"):
        assert check(pool, op, sample(rng, shape, dtype), devices, axes=axes) == []
    assert [len(ids) for ids in caches()] == [int(device in devices) for device in range(3)]


@pytest.mark.parametrize(
    ("op", "shape", "devices"),
    [
        ("fft", 1000, [1, 0]),
        ("fft", 1024, [1, 0, 2]),
        ("rfft", 1024, [1, 0]),
        ("fft2", (8, 64), [1, 0]),
    ],
)
def test_what_cannot_be_split_runs_on_the_first_device(pool, caches, rng, op, shape, devices):
    assert check(pool, op, sample(rng, shape), devices) == ["not_split"]
    assert [len(ids) for ids in caches()] == [0, 1, 0]


@pytest.mark.parametrize("shape", [(8, 64), (256,)], ids=["batch", "spread"])
def test_the_shared_plan(pool, caches, shape):
    def plan(shape, **place):
        return int(pool.call("fft_plan", shape=shape, dtype="complex64", **place))

    shared = plan(shape, devices=[0, 2])
    first, last = plan([5], device=0), plan([5], device=2)
    assert caches() == [[first, shared], [], [last, shared]]
    reply = pool.request("ifft", x=np.ones(shape, np.complex64), devices=[0, 2])
    assert reply.stats["plan"] == "hit"
    assert caches() == [[shared, first], [], [shared, last]]

    pool.call("plans_configure", device=2, size=1)
    newest = plan([6], device=2)
    assert caches() == [[first], [], [newest]]

    assert plan(shape, devices=[0, 1]) != plan(shape, devices=[1, 0])
    pool.call("plans_clear", device=1)
    assert caches() == [[first], [], [newest]]
    assert pool.devices()[1]["memory"]["plans"] == 0


@pytest.mark.usefixtures("caches")
@pytest.mark.parametrize("shape", [(16, 4096), (1 << 16,)], ids=["batch", "spread"])
def test_a_plan_can_be_cleared_while_calls_use_it(pool, rng, shape):
    x = sample(rng, shape, "complex64")
    pool.put("x", x, device=0)

    def transform_or_clear(index):
        if index % 4 == 3:
            pool.call("plans_clear", device=index // 4 % 2)
        return pool.call("fft", x="x", devices=[0, 1])

    with ThreadPoolExecutor(4) as threads:
        for spectrum in threads.map(transform_or_clear, range(24)):
            assert_close(spectrum, np.fft.fft(widen(x)), "complex64", ulps=32)


@pytest.mark.usefixtures("caches")
def test_a_warmed_plan_is_a_hit(pool):
    args = {"s": [8, 12], "device": 1}
    pool.call("fft_plan", transform="rfft2", shape=[3, 5, 5], dtype="int16", **args)
    assert pool.request("rfft2", x=np.ones((3, 5, 5), np.int16), **args).stats["plan"] == "hit"


@pytest.mark.parametrize(
    "args", [{"transform": "fftshift"}, {"s": [4]}, {"transform": "fft2"}, {"devices": [0, 3]}]
)
def test_bad_plan(pool, args):
    with pytest.raises(arrayd.Error, match="invalid_argument"):
        pool.call("fft_plan", shape=[4], dtype="float32", **args)
