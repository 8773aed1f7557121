"""Arrays made on the server, random ones included."""

import numpy as np
import pytest
import scipy.stats

from oracle import assert_close, assert_same
from samples import DTYPES

DRAWS = 100_000
DISTRIBUTIONS = {
    "uniform": {},
    "normal": {},
    "integers": {"low": 0, "high": 1 << 30},
    "poisson": {"lam": 1e6},
}


@pytest.mark.parametrize("dtype", DTYPES)
def test_full_and_eye(client, dtype):
    for shape in [[], [0], [3, 1000]]:
        assert_same(client.call("full", shape=shape, value=1, dtype=dtype), np.ones(shape, dtype))
    assert_same(client.call("eye", n=3, dtype=dtype), np.eye(3, dtype=dtype))


@pytest.mark.parametrize("value", [True, 2**53 + 1, 0.1, np.nan, 1 - 2j, np.float32(2)])
def test_full_takes_the_dtype_of_its_value(client, value):
    assert_same(client.call("full", shape=[2], value=value), np.full(2, value))


@pytest.mark.parametrize(("n", "m", "k"), [(3, 5, 1), (5, 3, -2), (2, 2, 7), (0, 4, 0)])
def test_eye(client, n, m, k):
    assert_same(client.call("eye", n=n, m=m, k=k), np.eye(n, m, k))


@pytest.mark.parametrize(
    "args",
    [
        {"stop": 5},
        {"stop": 0},
        {"start": 5, "stop": 2},
        {"start": 10, "stop": -3, "step": -4},
        {"start": 2**53, "stop": 2**53 + 3},
        {"start": 0.5, "stop": 3},
        {"start": 1, "stop": 1.3, "step": 0.1},
        {"stop": 1_000_003, "dtype": "int32"},
        {"start": -2, "stop": 2, "step": 0.25, "dtype": "float32"},
    ],
)
def test_arange(client, args):
    assert_close(client.call("arange", **args), np.arange(**args), ulps=4)


@pytest.mark.parametrize("endpoint", [True, False])
@pytest.mark.parametrize("num", [0, 1, 2, 1001])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_linspace(client, endpoint, num, dtype):
    args = {"start": -0.3, "stop": 7.1, "num": num, "endpoint": endpoint, "dtype": dtype}
    actual, expected = client.call("linspace", **args), np.linspace(**args)
    assert_close(actual, expected, ulps=4)
    assert_same(actual[:1], expected[:1])
    if endpoint:
        assert_same(actual[-1:], expected[-1:])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("args", "law"),
    [
        ({"distribution": "uniform"}, scipy.stats.uniform(0, 1)),
        ({"distribution": "uniform", "low": -2, "high": 6}, scipy.stats.uniform(-2, 8)),
        ({"distribution": "normal"}, scipy.stats.norm(0, 1)),
        ({"distribution": "normal", "loc": 3, "scale": 0.5}, scipy.stats.norm(3, 0.5)),
    ],
)
def test_distribution(client, dtype, args, law):
    x = client.call("random", shape=[DRAWS], dtype=dtype, seed=1, **args)
    assert (x.dtype, x.shape) == (dtype, (DRAWS,))
    assert scipy.stats.kstest(x, law.cdf).pvalue > 1e-5
    assert abs(np.corrcoef(x[1:], x[:-1])[0, 1]) < 5 / np.sqrt(DRAWS)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_distributions(client, dtype):
    normals = scipy.stats.norm(3, np.sqrt(2)), scipy.stats.norm(0, np.sqrt(2))
    for args, laws in [
        ({"distribution": "normal", "loc": 3, "scale": 2}, normals),
        ({"distribution": "uniform", "low": -2, "high": 6}, [scipy.stats.uniform(-2, 8)] * 2),
    ]:
        z = client.call("random", shape=[DRAWS], dtype=dtype, seed=1, **args)
        assert z.dtype == dtype
        for part, law in zip((z.real, z.imag), laws, strict=True):
            assert scipy.stats.kstest(part, law.cdf).pvalue > 1e-5
        assert abs(np.corrcoef(z.real, z.imag)[0, 1]) < 5 / np.sqrt(DRAWS)


def test_poisson(client):
    means = np.array([0, 0.01, 1, 9.99, 10, 14, 300, 1e6, 1e15])
    shape = [len(means), DRAWS]
    x = client.call("random", distribution="poisson", lam=means[:, None], shape=shape, seed=4)
    assert_same(x[0], np.zeros(DRAWS, int))
    for row, mean in zip(x[1:], means[1:], strict=True):
        cuts = np.unique(np.floor(mean + np.sqrt(mean) * np.linspace(-2.5, 3.5, 25)).clip(0))
        law = scipy.stats.poisson(mean) if mean < 1e9 else scipy.stats.norm(mean, np.sqrt(mean))
        counts = np.bincount(np.searchsorted(cuts, row), minlength=len(cuts) + 1)
        expected = DRAWS * np.diff([0, *law.cdf(cuts), 1])
        assert scipy.stats.chisquare(counts, expected).pvalue > 1e-5, mean


def test_poisson_counts_in_other_dtypes(client):
    args = {"distribution": "poisson", "lam": 200, "shape": [99], "seed": 5}
    counts = client.call("random", **args)
    assert_same(client.call("random", dtype="float32", **args), counts.astype("f4"))
    assert client.request("random", dtype="int8", **args).warnings


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_uniform_never_rounds_up_to_one(client, dtype):
    x = client.call("random", distribution="uniform", shape=[DRAWS], dtype=dtype, seed=2)
    assert 0 <= x.min() < x.max() < 1


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("int8", -3, 4), ("uint8", 0, 256), ("int64", 2**62, 2**62 + 5)]
)
def test_integers_cover_their_range_evenly(client, dtype, low, high):
    args = {"shape": [DRAWS], "dtype": dtype, "low": low, "high": high, "seed": 3}
    x = client.call("random", distribution="integers", **args)
    values, counts = np.unique(x, return_counts=True)
    assert_same(values, np.array(range(low, high), dtype))
    assert scipy.stats.chisquare(counts).pvalue > 1e-5


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_a_seed_gives_one_stream_on_every_device(client, distribution):
    args = {"distribution": distribution, "shape": [10, 100], **DISTRIBUTIONS[distribution]}
    first = client.call("random", seed=7, **args)
    for device in client.devices():
        assert_same(client.call("random", seed=7, device=device["id"], **args), first)
    assert np.mean(client.call("random", seed=8, **args) == first) < 0.01


def test_each_device_has_a_stream_that_can_be_reset(client):
    def draw():
        return client.call("random", distribution="uniform", shape=[100], device=0)

    client.call("random_seed", device=0, seed=11)
    first, second = draw(), draw()
    assert np.intersect1d(first, second).size == 0
    client.call("random_seed", device=0, seed=11)
    assert_same(draw(), first)
    assert_same(draw(), second)


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("full", {"shape": [-1], "value": 0}, "shape"),
        ("full", {"shape": [1] * 17, "value": 0}, "shape"),
        ("full", {"shape": [1], "value": 300, "dtype": "int8"}, "value"),
        ("arange", {"stop": 5, "step": 0}, "step"),
        ("arange", {"stop": np.nan}, None),
        ("linspace", {"start": 0, "stop": 1, "num": -1}, "num"),
        ("eye", {"n": -1}, "n"),
        ("random", {"distribution": "cauchy", "shape": [1]}, "distribution"),
        ("random", {"distribution": "normal", "shape": [1], "dtype": "int32"}, "dtype"),
        ("random", {"distribution": "normal", "shape": [1], "lam": 1}, None),
        ("random", {"distribution": "poisson", "shape": [1], "low": 1}, None),
        ("random", {"distribution": "poisson", "shape": [1], "lam": [1, 2]}, "lam"),
        ("random", {"distribution": "poisson", "shape": [2], "lam": [1, -1e300]}, "lam"),
        ("random", {"distribution": "poisson", "shape": [1], "lam": np.inf}, "lam"),
        ("random", {"distribution": "poisson", "shape": [1], "lam": np.nan}, "lam"),
        ("random", {"distribution": "integers", "shape": [1], "low": 3, "high": 3}, None),
        ("random", {"distribution": "integers", "shape": [1], "high": 300, "dtype": "int8"}, None),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, args, param)
