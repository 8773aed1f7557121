"""Small inputs and results, which pass through a lane's staging buffer or are used in it."""

import numpy as np
import pytest

from oracle import assert_close, assert_same
from samples import sample

LENGTHS = [1, 1000, 16384, 16385]  # the last is too long for it


@pytest.mark.parametrize("length", LENGTHS)
def test_an_input_is_whole_for_each_of_its_readers(client, rng, length):
    x = sample(rng, (length,), "float64")
    steps = [
        {"op": "put", "x": x, "out": "$x"},
        "$twice = $x * 2",
        "$sorted = sort($x)",
        "$spectrum = fft($x)",
        "kept = $x",
    ]

    results = client.run(steps, ["$twice", "$sorted", "$spectrum", "$x"])
    client.call("negative", x=x)  # takes the same place in the buffer

    assert_same(results["$twice"], x * 2)
    assert_same(results["$sorted"], np.sort(x))
    assert_close(results["$spectrum"], np.fft.fft(x), ulps=64)
    assert_same(results["$x"], x)
    assert_same(client.get("kept"), x)


@pytest.mark.parametrize("length", LENGTHS)
def test_a_result_outlasts_the_next_call(client, rng, length):
    x = sample(rng, (length,), "float64")

    client.call("add", a=x, b=x, out="kept")

    assert_same(client.call("subtract", a=x, b="kept"), -x)
    assert_same(client.get("kept"), x + x)


def test_calls_that_overlap_get_their_own_results(stream):
    arrays = [np.arange(length) + i for i in range(150) for length in LENGTHS]
    calls = [call for x in arrays for call in ({"op": "negative", "x": x}, {"op": "max", "x": x})]

    results = list(stream.map(calls))

    for x, negative, greatest in zip(arrays, results[::2], results[1::2], strict=True):
        assert_same(negative, -x)
        assert greatest == x[-1]
