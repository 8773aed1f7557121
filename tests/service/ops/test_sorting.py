"""Sorting, and the operations on sets."""

import numpy as np
import pytest

from harness import logical_devices
from oracle import assert_same, assert_same_bits, quietly
from orders import awkward, stable_order
from samples import COMPLEX, DTYPES, SOME_DTYPES, pick, random_shape, sample, sample_bits


def check_sorts(client, x, axis=-1, descending=False):
    order = stable_order(x, axis, descending)
    args = {"x": x, "axis": axis, "descending": descending}
    assert_same(client.call("argsort", **args), order, (x.shape, axis, descending))
    assert_same_bits(client.call("sort", **args), np.take_along_axis(x, order, axis))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_stable_and_keeps_its_bits(client, rng, dtype):
    for shape in [(300, 7), (9, 700), (2, 17_000)]:
        x = awkward(rng, shape, dtype)
        check_sorts(client, x)
        check_sorts(client, x, descending=True)
        assert_same(stable_order(x), np.argsort(x, kind="stable"))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_rows_of_every_size(client, rng, dtype):
    for length in sorted({(1 << bits) + more for bits in range(14) for more in (0, 1)}):
        check_sorts(client, awkward(rng, (4500 // length + 2, length), dtype))


def test_a_row_of_many_tiles(client, rng):
    check_sorts(client, sample(rng, 200_003), descending=True)


def test_rows_that_differ_in_different_bytes(client, rng):
    masks = np.int64([0, 0xFF, 0xFF00, 0xFF00FF, 0xFF << 48, 0xFFFF_FF00_0000, -1])
    check_sorts(client, sample_bits(rng, (len(masks), 9000), "int64") & masks[:, None])


def test_any_axis(client, rng):
    for shape in [(0,), (3, 0), (0, 3), (1,) * 16, *(random_shape(rng) for _ in range(12))]:
        axis = int(rng.integers(-len(shape), len(shape)))
        check_sorts(client, sample(rng, shape, "int64"), axis, pick(rng, [False, True]))


@pytest.mark.huge
def test_a_row_too_long_for_narrow_positions(start_server):
    client = start_server(devices=logical_devices(1), device_memory="20GiB").client
    length = (1 << 30) + 12_345
    client.call("random", distribution="integers", shape=length, high=99, dtype="int8", out="x")
    steps = [
        "$order = argsort(x)",
        "$y = take(x, $order)",
        "$ties = ($y[1:] == $y[:-1]) & ($order[1:] > $order[:-1])",
        "$ok = all(($y[1:] > $y[:-1]) | $ties) & all($y == sort(x)) & (min($order) == 0)",
    ]
    assert client.run(steps, ["$ok"])["$ok"]


@pytest.mark.parametrize("dtype", SOME_DTYPES)
@pytest.mark.parametrize("equal_nan", [False, True])
def test_unique_all(client, rng, dtype, equal_nan):
    x = awkward(rng, (20, 30), dtype)
    result = client.call("unique_all", x=x, equal_nan=equal_nan)
    _, first, inverse, counts = np.unique(x, True, True, True, equal_nan=equal_nan)
    assert_same(result["values"], x.ravel()[first])
    assert_same(result["indices"], first)
    assert_same(result["inverse_indices"], inverse)
    assert_same(result["counts"], counts)


@pytest.mark.parametrize("x", [[], 2.5, [np.nan, 1, np.nan, 1], np.arange(30_000) * 7 % 9001])
def test_each_form_of_unique(client, x):
    x = np.asarray(x)
    assert_same(client.call("unique", x=x), np.unique(x))
    assert_same(client.call("unique_values", x=x), np.unique(x, equal_nan=False))
    for op in ("unique_counts", "unique_inverse", "unique_all"):
        actual, expected = client.call(op, x=x), getattr(np, op)(x)._asdict()
        assert list(actual) == list(expected)
        for name in expected:
            assert_same(actual[name], expected[name], (op, name))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64", *COMPLEX])
def test_isin(client, rng, dtype):
    x = awkward(rng, (20, 10), dtype)
    for values in (x[:2], x[0, 0], x[:0]):
        with quietly():
            expected = (x[..., None] == values.ravel()).any(-1)
        assert_same(client.call("isin", x=x, values=values), expected)
    assert_same(client.call("isin", x=x, values=x[:0], invert=True), ~expected)


def test_isin_compares_different_dtypes_exactly(client):
    signed, unsigned = np.int64([-1, 2**62, 2**62 + 1]), np.uint64([2**64 - 1, 2**62 + 1])
    assert_same(client.call("isin", x=signed, values=unsigned), [False, False, True])
    assert_same(client.call("isin", x=unsigned, values=signed), [False, True])
    assert_same(client.call("isin", x=np.uint8([1, 44]), values=[300, 1.0]), [True, False])


@pytest.mark.parametrize("dtype", ["int16", "complex64"])
def test_rows_stream(tight, rng, dtype):
    x = sample(rng, (1500, 200), dtype)
    tight.host(x=x)
    assert_same(tight.call("sort", x="x", axis=0), np.sort(x, axis=0))
    assert_same(tight.call("argsort", x="x"), stable_order(x))


@pytest.mark.parametrize(
    ("op", "args", "param"),
    [
        ("sort", {"x": 1}, "x"),
        ("argsort", {"x": [1], "axis": 1}, "axis"),
        ("isin", {"x": [1]}, "values"),
    ],
)
def test_bad_input(refuse, op, args, param):
    refuse(op, args, param)
