"""Elementwise operations: values, NumPy 2 promotion and broadcasting."""

import itertools

import numpy as np
import pytest

from oracle import assert_close, assert_like_numpy, assert_same, quietly, widen
from samples import (
    DTYPES,
    SIGNED,
    SOME_DTYPES,
    UNSIGNED,
    broadcastable,
    random_shape,
    sample,
    sample_bits,
)

ROUNDING = ["floor", "ceil", "trunc", "round"]
UNARY = [
    *("abs", "negative", "positive", "sign", "square", "sqrt", "exp", "expm1"),
    *("log", "log1p", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "real", "imag", "conj", "angle"),
    *("isnan", "isinf", "isfinite", "signbit", "logical_not", "bitwise_invert", "reciprocal"),
    *ROUNDING,
]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
BINARY = [
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "pow"),
    *("maximum", "minimum", "atan2", "hypot", "copysign", "logaddexp", "nextafter"),
    *("logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor"),
    *("bitwise_left_shift", "bitwise_right_shift", *COMPARISONS),
]
SPECIAL_VALUES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -1.5, 2.5]


def operands(rng, dtype, count):
    """Random operands that start with every combination of the dtype's awkward values."""
    kind = np.dtype(dtype).kind
    awkward = {"f": SPECIAL_VALUES, "i": [0, 1, -1], "c": [1 + 1j, 1 - 1j]}.get(kind, [0, 1])
    grids = np.meshgrid(*[np.array(awkward, dtype)] * count)
    return [np.concatenate([grid.ravel(), sample(rng, 200, dtype)]) for grid in grids]


def check(client, refuse, op, **args):
    """NumPy's result, or a refusal where NumPy has none."""
    function = getattr(np, op)
    try:
        with quietly():
            native = function(*args.values())
    except TypeError:
        refuse(op, args)
        return
    actual = client.call(op, **args)
    note = f"{op} {[str(x.dtype) for x in args.values()]}"
    if op == "nextafter" or native.dtype.kind not in "fc":
        assert_same(actual, native, note)
        return
    with quietly():
        expected = function(*(widen(x) if x.dtype.kind in "fc" else x * 1.0 for x in args.values()))
    ulps = 2 if native.dtype == np.float16 else 64 if op == "pow" else 16
    assert_close(actual, expected, native.dtype, ulps, scale=1, note=note)


@pytest.mark.parametrize("op", UNARY)
def test_unary(client, refuse, rng, op):
    for dtype in SOME_DTYPES:
        (x,) = operands(rng, dtype, 1)
        # NumPy's dtypes for these are accidents, and its integer reciprocal is not the server's.
        if dtype == "bool" and op in [*ROUNDING, "angle"]:
            continue
        if op == "reciprocal" and x.dtype.kind in "biu":
            continue
        check(client, refuse, op, x=x)


@pytest.mark.parametrize("op", BINARY)
def test_binary(client, refuse, rng, op):
    for dtype in SOME_DTYPES:
        a, b = operands(rng, dtype, 2)
        check(client, refuse, op, a=a, b=abs(b) if op == "pow" and dtype in SIGNED else b)


def test_reciprocal_of_integers_is_floating_point(client):
    assert_same(client.call("reciprocal", x=[1, 2, -4, 0]), [1, 0.5, -0.25, np.inf])


@pytest.mark.parametrize("dtype", SIGNED + UNSIGNED)
@pytest.mark.parametrize("op", ["add", "multiply", "floor_divide", "remainder"])
def test_integers_over_their_whole_range(client, refuse, rng, op, dtype):
    a, b = sample_bits(rng, (2, 300), dtype).copy()
    a[:2], b[:2] = np.iinfo(dtype).min, np.array([-1, 0]).astype(dtype)
    check(client, refuse, op, a=a, b=b)


@pytest.mark.parametrize("op", ["expm1", "log1p", "sinh", "tanh", "asinh", "atanh"])
def test_accuracy_near_zero(client, op):
    x = np.float32([1e-4, -1e-7, 1e-20])
    assert_like_numpy(client.call(op, x=x), getattr(np, op), x, scale=0)


@pytest.mark.parametrize(("dtype", "large"), [("complex64", 1e30), ("complex128", 1e300)])
def test_complex_intermediates_do_not_overflow(client, dtype, large):
    z = np.array([3 + 4j, 4 - 3j], dtype) * np.array([large, 1 / large], dtype)
    assert_like_numpy(client.call("abs", x=z), np.abs, z, scale=0)
    assert_close(client.call("divide", a=z, b=z), np.ones(2, dtype))


@pytest.mark.parametrize("op", ["isnan", "isinf", "isfinite"])
def test_either_part_of_a_complex_number_counts(client, refuse, op):
    parts = itertools.product([1, np.nan, np.inf], repeat=2)
    check(client, refuse, op, x=np.complex64([complex(*pair) for pair in parts]))


def test_promotion_of_every_pair(client):
    for first, second in itertools.product(DTYPES, repeat=2):
        a, b = np.ones(2, first), np.ones(2, second)
        for op in ("add", "divide", "hypot") if "complex" not in first + second else ("add",):
            described = client.call(op, a=a, b=b, dry_run=True)
            assert described["dtype"] == getattr(np, op)(a, b).dtype, (op, first, second)


def test_values_of_mixed_dtypes(client, refuse, rng):
    for first, second in itertools.combinations(SOME_DTYPES, 2):
        check(client, refuse, "subtract", a=sample(rng, 50, first), b=sample(rng, 50, second))


@pytest.mark.parametrize("op", COMPARISONS)
def test_signed_and_unsigned_compare_exactly(client, refuse, op):
    signed = np.int64([-1, 2**63 - 1, 2**53 + 1, 5])
    check(client, refuse, op, a=signed, b=np.uint64([2**64 - 1, 2**63, 2**53, 5]))


@pytest.mark.parametrize("dtype", SOME_DTYPES)
@pytest.mark.parametrize("literal", [True, 3, 0.1])
def test_untyped_literals_take_the_precision_of_the_array(client, rng, dtype, literal):
    x = sample(rng, 2, dtype)
    assert_close(client.call("multiply", a=x, b=literal), x * literal, ulps=1)
    assert_close(client.call("multiply", a=x, b=[literal, literal]), x * literal, ulps=1)


def test_literal_that_does_not_fit(client, refuse):
    x = np.uint8([0, 200])
    refuse("add", {"a": x, "b": 256}, "b")
    refuse("add", {"a": -1, "b": x}, "a")
    assert_same(client.call("less", a=x, b=256), [True, True])
    assert_same(client.call("equal", a=x, b=-56), [False, False])
    assert_close(client.call("divide", a=x, b=1000), [0, 0.2])


def test_random_broadcasts(client, refuse, rng):
    for _ in range(40):
        shape = random_shape(rng, 0, 5, (0, 1, 2, 3, 3, 4, 4, 5, 5, 17))
        a, b = (sample(rng, broadcastable(rng, shape), "int32") for _ in range(2))
        check(client, refuse, "subtract", a=a, b=b)


def test_sixteen_dimensions_that_do_not_collapse(client, refuse, rng):
    check(client, refuse, "add", a=sample(rng, (2, 1) * 8), b=sample(rng, (1, 2) * 8))


@pytest.mark.parametrize("b_shape", [(1501, 1003), (1003,), (1501, 1), ()])
def test_large_arrays(client, rng, b_shape):
    a, b = sample(rng, (1501, 1003)), sample(rng, b_shape)
    assert_same(client.call("add", a=a, b=b), a + b)


@pytest.mark.parametrize(
    ("first", "second"), [("float32", "float32"), ("int8", "uint8"), ("bool", "complex64")]
)
def test_where(client, rng, first, second):
    condition = sample(rng, (4, 1, 5), "bool")
    x, y = sample(rng, (3, 1), first), sample(rng, 5, second)
    assert_same(client.call("where", condition=condition, x=x, y=y), np.where(condition, x, y))
    assert_same(client.call("where", condition=condition, x=x, y=0), np.where(condition, x, 0))


@pytest.mark.parametrize("dtype", ["int16", "float32"])
@pytest.mark.parametrize(("low", "high"), [(-1, 1), (None, 0), (0, None), (1, -1), (-0.5, 0.5)])
def test_clip(client, rng, dtype, low, high):
    (x,) = operands(rng, dtype, 1)
    assert_same(client.call("clip", x=x, min=low, max=high), np.clip(x, low, high))


def test_clip_between_arrays(client, rng):
    x, low, high = sample(rng, (4, 5)), sample(rng, 5) - 1, sample(rng, (4, 1)) + 1
    assert_same(client.call("clip", x=x, min=low, max=high), np.clip(x, low, high))


@pytest.mark.parametrize("source", DTYPES)
def test_astype(client, rng, source):
    for target in DTYPES:
        inexact = np.dtype(source).kind in "fc"
        x = (sample if inexact else sample_bits)(rng, 100, source)
        if inexact and target in UNSIGNED:  # what a negative float becomes is unspecified
            x = np.abs(x).astype(source)
        with quietly():
            expected = x.astype(target)
        assert_same(client.call("astype", x=x, dtype=target), expected, target)


def test_half_precision_rounds_once_and_to_even(client):
    x = np.array([1 + 2**-11, 1 + 2**-11 + 2**-40, 1 + 3 * 2**-11, 65519.9, 65520, 2**-25, 3e-8])
    with quietly():
        assert_same(client.call("astype", x=x, dtype="float16"), x.astype(np.float16))


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("add", {"a": [1, 2], "b": [1, 2, 3]}),
        ("add", {"a": np.empty(0), "b": [1, 2]}),
        ("pow", {"a": [2, 3], "b": -1}),
        ("pow", {"a": np.int32([2, 3]), "b": np.int32([1, -1])}),
        ("bitwise_and", {"a": np.ones(1, np.int64), "b": np.ones(1, np.uint64)}),
        ("where", {"condition": [True, False], "x": [1, 2, 3], "y": 0}),
        ("astype", {"x": [1], "dtype": "float128"}),
    ],
)
def test_bad_input(refuse, op, args):
    refuse(op, args)
