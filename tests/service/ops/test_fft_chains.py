"""Transforms that run in one kernel with the expressions around them."""

import os

import numpy as np
import pytest
import scipy.fft
import scipy.signal

from oracle import assert_same, assert_same_bits, widen
from samples import pick
from tight import Tight

LEAST_POINTS = 1 << 15  # smaller transforms are left to the library
COMPLEX = {"float32": "complex64", "float64": "complex128"}


def is_smooth(length):
    for factor in (2, 3, 5, 7):
        while length % factor == 0:
            length //= factor
    return length == 1


# Between them they have every kind of radix, and every way to share a block.
LENGTHS = [16, 18, 35, 126, 400, 980, 2025, 2880, 4096, 6250, 7203, 7776, 8192]
if os.environ.get("ARRAYD_TEST_EVERY_LENGTH"):
    LENGTHS = [length for length in range(16, 8193) if is_smooth(length)]


def normal(rng, shape, dtype="complex64"):
    x = rng.standard_normal(shape)
    return (x + 1j * rng.standard_normal(shape) if "complex" in dtype else x).astype(dtype)


def rows_for(length):
    """An odd number, so that the last block is not full."""
    return LEAST_POINTS // length + 1 | 1


def error(actual, expected):
    return np.linalg.norm((actual - expected).ravel()) / np.linalg.norm(expected.ravel())


@pytest.fixture
def run(client, server):
    """Runs formulas that end in $y, and gives that with the kernels that it took."""

    def result_and_kernels(*steps, **arrays):
        for name, array in arrays.items():
            client.put(name, array, 0)
        request = {"steps": steps, "return": ["$y"], "dry_run": True, "explain": True}
        tasks = server.http("POST", "/v1/ops/run", request).json()["tasks"]
        kernels = [task["kernel"] for task in tasks if task["kernel"] != "copy"]
        return client.run(list(steps), ["$y"])["$y"], kernels

    return result_and_kernels


@pytest.fixture
def check(run):
    """Compares formulas with what `expected` makes of the arrays in double precision."""

    def compare(steps, expected, kernels, ulps=8, **arrays):
        actual, taken = run(*([steps] if isinstance(steps, str) else steps), **arrays)
        wanted = expected(**{name: widen(x) for name, x in arrays.items()})
        assert taken == kernels
        assert actual.shape == wanted.shape
        assert error(actual, wanted) < ulps * np.finfo(actual.dtype).eps
        return actual

    return compare


@pytest.fixture
def has_clusters(client):
    return client.devices()[0]["attributes"].get("ComputeCapabilityMajor", 9) >= 9


def fused(count):
    return ["fused_fft"] * count


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", ["complex64", "complex128", "float32", "float64"])
@pytest.mark.parametrize("axis", [1, 0])
def test_a_filter_is_one_kernel_and_about_as_accurate_as_the_library(
    run, has_clusters, rng, length, dtype, axis
):
    real = dtype in COMPLEX
    points, bins = (length // 2, length // 2 + 1) if real else (length, length)
    most = 4096 if dtype in ("complex128", "float64") else 8192
    if axis == 0 and (real or points % 64 or not has_clusters):
        most = 2048
    if points > most or (real and length % 2):
        pytest.skip("the library takes it")
    forward, back = ("rfft", "irfft") if real else ("fft", "ifft")
    x = np.moveaxis(normal(rng, (max(rows_for(length), 9), length), dtype), 1, axis).copy()
    h = np.moveaxis(normal(rng, (1, bins), COMPLEX.get(dtype, dtype)), 1, axis)

    formula = f"$y = {back}({forward}(x, axis={axis}) * h, axis={axis})"
    spectrum = getattr(scipy.fft, forward)(x.astype(np.result_type(x, np.longdouble)), axis=axis)
    exact = getattr(scipy.fft, back)(spectrum * h, axis=axis)
    y, kernels = run(formula, x=x, h=h)
    assert kernels == fused(1)
    assert y.dtype == dtype
    assert error(y, exact) < 16 * np.finfo(dtype).eps

    few = range((LEAST_POINTS - 1) // length)
    by_library, kernels = run(formula, x=x.take(few, 1 - axis))
    assert kernels.count("fft") == 2
    assert error(y, exact) < 2 * error(by_library, exact.take(few, 1 - axis))


@pytest.mark.parametrize("length", [60, 1024])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_one_transform_with_any_input_length(check, rng, name, length):
    """Spectra get imaginary parts that no real signal has, which must be ignored."""
    dtype = "float32" if name in ("rfft", "ihfft") else "complex64"
    for given in (length + 3, length // 2 - 7):
        check(
            f"$y = {name}(x, n={length})",
            lambda x: getattr(np.fft, name)(x, length),
            fused(1),
            x=normal(rng, (rows_for(length), given), dtype),
        )


@pytest.mark.parametrize(
    ("reduction", "kernels"),
    [
        ({"axis": 2}, ["fused_fft", "map"]),
        ({"axis": (0, 2)}, ["fused_fft", "reduce", "map"]),
        ({"axis": 1}, ["fused_fft", "reduce", "map"]),
        ({"axis": (0, 1)}, ["fused_fft", "reduce", "map"]),
        ({"axis": 0}, ["fused_fft", "reduce"]),
    ],
)
@pytest.mark.parametrize(("name", "length"), [("fft", 1000), ("rfft", 96), ("irfft", 257)])
def test_sums_along_and_across_rows(check, rng, name, length, reduction, kernels):
    x = normal(rng, (3, rows_for(length), length), "float32" if name == "rfft" else "complex64")
    axis = np.atleast_1d(reduction["axis"]).tolist()
    check(
        f"$y = sum(abs({name}(x)) ** 2, axis={axis})",
        lambda x: (abs(getattr(np.fft, name)(x)) ** 2).sum(**reduction),
        kernels,
        x=x,
    )


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("length", [343, 490, 729, 1000, 1024])
def test_a_lone_transform_has_blocks_of_its_own_shape(check, rng, length, axis):
    x = normal(rng, (length, rows_for(length)))
    check(
        f"$y = fft(x, axis={axis})",
        lambda x: np.fft.fft(x, axis=axis),
        ["fused_fft"],
        x=x.T.copy() if axis else x,
    )


def test_a_sum_of_magnitudes_and_their_squares(check, rng):
    def expected(x, h):
        size = abs(np.fft.fft(x))
        return (size**2 / (1 + size) * abs(h) ** 2).sum(0)

    check(
        ["$size = abs(fft(x))", "$y = sum($size ** 2 / (1 + $size) * abs(h) ** 2, axis=0)"],
        expected,
        ["fused_fft", "reduce", "map"],
        x=normal(rng, (131, 280)),
        h=normal(rng, 280),
    )


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("name", ["fft", "rfft"])
def test_every_second_value_is_read_in_place(check, rng, name, start):
    check(
        f"$y = abs({name}(x[:, {start}::2], n=300))",
        lambda x: abs(getattr(np.fft, name)(x[:, start::2], 300)),
        ["fused_fft"],
        x=normal(rng, (131, 2 * 277), "float32"),
    )


@pytest.mark.parametrize(("along", "axis"), [(1, 1), (1, 0), (0, 0)])
def test_complex_means(check, rng, along, axis):
    check(
        f"$y = mean(fft(x, axis={along}) * w, axis={axis})",
        lambda x, w: (np.fft.fft(x, axis=along) * w).mean(axis),
        ["fused_fft", "map"] if along == axis else ["fused_fft", "reduce", "map"],
        x=normal(rng, (210, 200)),
        w=normal(rng, (210, 200), "float32"),
    )


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("reducer", "dtype"), [("max", "float32"), ("min", "float64")])
def test_extremes_are_those_of_the_stored_values(run, rng, reducer, dtype, axis):
    x = normal(rng, (131, 280), dtype)
    values = f"{'-' if reducer == 'max' else ''}abs(rfft(x))"
    for _ in range(2):
        y, kernels = run(f"$y = {reducer}({values}, axis={axis})", x=x)
        assert kernels.count("reduce") == 1 - axis  # which only joins the teams' totals
        assert_same(y, getattr(np, reducer)(run(f"$y = {values}")[0], axis))
        x[77, 5] = np.nan


def test_a_spectrometer_reads_integers_once(check, rng):
    check(
        [
            '$z = view(astype(iq, "float32"), "complex64")',
            "$y = sum(abs(fft($z * w)) ** 2, axis=0)",
        ],
        lambda iq, w: (abs(np.fft.fft((iq[:, ::2] + 1j * iq[:, 1::2]) * w)) ** 2).sum(0),
        ["fused_fft", "reduce", "map"],
        iq=rng.integers(-2000, 2000, (37, 8192), np.int16),
        w=np.hanning(4096).astype(np.float32),
    )


@pytest.mark.parametrize(
    ("formula", "expected", "kernels"),
    [
        ("rfft(x[:, 1:257])", lambda x, z: np.fft.rfft(x[:, 1:257]), fused(1)),
        ("rfft(x[::-1, ::-2])", lambda x, z: np.fft.rfft(x[::-1, ::-2]), fused(1)),
        ("fft(x * arange(300))", lambda x, z: np.fft.fft(x * np.arange(300)), fused(1)),
        (
            "fft(fftshift(z))",
            lambda x, z: np.fft.fft(np.fft.fftshift(z)),
            ["map", "map", *fused(1)],
        ),
        ("z - ifft(fft(z) * x)", lambda x, z: z - np.fft.ifft(np.fft.fft(z) * x), fused(1)),
        ("fft(fft(z))", lambda x, z: np.fft.fft(np.fft.fft(z)), fused(2)),
        ("fft(z) * fft(x)", lambda x, z: np.fft.fft(z) * np.fft.fft(x), fused(2)),
        ("fft(ifft(fft(ifft(z))))", lambda x, z: z, fused(2)),
        ("irfft(rfft(irfft(rfft(x))))", lambda x, z: x, fused(2)),
        ("fft(irfft(rfft(x)))", lambda x, z: np.fft.fft(x), fused(2)),
        ("ifft(fft(z), n=320)", lambda x, z: np.fft.ifft(np.fft.fft(z), 320), fused(2)),
        ("fft(transpose(z))", lambda x, z: np.fft.fft(z.T), ["map", "fused_fft"]),
        ("fft(z)[:, 5:]", lambda x, z: np.fft.fft(z)[:, 5:], fused(1)),
        ("fft(z)[5:]", lambda x, z: np.fft.fft(z)[5:], ["fused_fft", "map"]),
        ("fft(z)[:, ::2]", lambda x, z: np.fft.fft(z)[:, ::2], ["fused_fft", "map"]),
        (
            "ifft(z, axis=0)[3:9] * x[:6]",
            lambda x, z: np.fft.ifft(z, axis=0)[3:9] * x[:6],
            fused(1),
        ),
        ("rfft(x)[:, 1:]", lambda x, z: np.fft.rfft(x)[:, 1:], fused(1)),
        ("irfft(rfft(x))[:, 4:45] + x[:, :41]", lambda x, z: x[:, 4:45] + x[:, :41], fused(1)),
        ("irfft(rfft(x))[:, 3:45]", lambda x, z: x[:, 3:45], ["fused_fft", "map"]),
        (
            "concatenate([x, fft(z)[:, :77], ifft(z)], axis=1)",
            lambda x, z: np.hstack([x, np.fft.fft(z)[:, :77], np.fft.ifft(z)]),
            ["map", *fused(2)],
        ),
        (
            "std(abs(fft(z)), axis=1)",
            lambda x, z: abs(np.fft.fft(z)).std(1),
            ["fused_fft", "reduce"],
        ),
        ("ifft2(fft2(z) * x)", lambda x, z: np.fft.ifft2(np.fft.fft2(z) * x), fused(3)),
        ("irfft2(z[:, :151])", lambda x, z: np.fft.irfft2(z[:, :151]), fused(2)),
        ("fft(z[:, :299])", lambda x, z: np.fft.fft(z[:, :299]), ["map", "fft"]),
    ],
)
def test_what_shares_a_kernel(run, rng, formula, expected, kernels):
    x, z = normal(rng, (240, 300), "float32"), normal(rng, (240, 300))
    y, taken = run(f"$y = {formula}", x=x, z=z)
    assert taken == kernels
    assert error(y, expected(widen(x), widen(z))) < 1e-6


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_long_columns_take_sums_padding_and_slices(check, has_clusters, rng, dtype):
    if not has_clusters:
        pytest.skip("the library takes them")
    x = normal(rng, (2, 2500, 67), dtype)
    check(
        "$y = max(abs(fft(x, n=2560, axis=1)), axis=1)",
        lambda x: abs(np.fft.fft(x, 2560, 1)).max(1),
        ["fused_fft", "map"] if dtype == "complex64" else fused(1),
        x=x,
    )
    check(
        "$y = ifft(x[:, :2048], axis=1)[:, 7:1000]",
        lambda x: np.fft.ifft(x[:, :2048], axis=1)[:, 7:1000],
        fused(1),
        x=x,
    )


def test_a_spectrum_that_is_used_twice_is_stored(check, rng):
    check(
        ["$s = fft(x) * 2", "$y = ifft($s * $s) + $s"],
        lambda x: np.fft.ifft(4 * np.fft.fft(x) ** 2) + 2 * np.fft.fft(x),
        fused(2),
        x=normal(rng, (128, 256)),
    )


@pytest.mark.parametrize("shape", [(3, 100, 126), (18, 40, 64), (3, 48, 250)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_filter_of_images_is_three_kernels(check, rng, shape, dtype):
    check(
        "$y = irfft2(rfft2(x) * h)",
        lambda x, h: np.fft.irfft2(np.fft.rfft2(x) * h),
        fused(3),
        x=normal(rng, shape, dtype),
        h=normal(rng, (shape[1], shape[2] // 2 + 1), COMPLEX[dtype]),
    )


@pytest.mark.parametrize("count", [6, 7, 8, 9])
def test_expressions_at_the_limits_of_a_kernel(run, rng, count):
    arrays = {f"x{i}": normal(rng, (512, 64)) for i in range(count)}
    total = " + ".join(arrays)
    y, _ = run(f"$y = ifft(fft({total}) * x0) + x1", **arrays)
    wide = [widen(x) for x in arrays.values()]
    assert error(y, np.fft.ifft(np.fft.fft(sum(wide)) * wide[0]) + wide[1]) < 1e-6


@pytest.mark.parametrize("names", [("fft", "ifft"), ("rfft", "irfft")])
def test_nan_and_infinity_stay_in_their_rows(run, rng, names):
    x = normal(rng, (513, 64), "float32")
    formula = f"$y = {names[1]}({names[0]}(x) * 3)"
    clean, _ = run(formula, x=x)
    x[[5, 512], [9, 0]] = np.nan, np.inf
    y, _ = run(formula, x=x)
    assert not np.isfinite(y[[5, 512]]).all(axis=1).any()
    assert_same_bits(np.delete(y, [5, 512], 0), np.delete(clean, [5, 512], 0))


@pytest.mark.parametrize(
    "body", ["fft($u)", "ifft($u * h)", "ifft(fft($u) * h)", "$u + irfft2(rfft2(abs($u)) / 2)"]
)
def test_a_loop_gives_the_bits_of_its_steps_written_out(client, rng, body):
    """Written out, its transforms share kernels from one pass to the next."""
    client.put("x", normal(rng, (180, 192)), 0)
    client.put("h", normal(rng, 192), 0)
    loop = {"op": "loop", "times": 3, "steps": [f"$u = {body}"]}
    looped = client.run(["$u = x", loop], ["$u"])["$u"]
    assert_same_bits(looped, client.run(["$u = x", *3 * loop["steps"]], ["$u"])["$u"])


BETWEEN = ["$ * 0.5", "$ * g", "$ - g", "$ / (1 + abs($))", "where(abs($) > 1, $, 0)", "conj($)"]


@pytest.mark.parametrize("seed", range(12))
def test_random_chains_give_the_bits_of_their_stored_transforms(client, seed):
    rng = np.random.default_rng(seed)
    dtype = pick(rng, ["float32", "float64", "complex64", "complex128"])
    client.put("x", normal(rng, (180, 196), dtype), 0)
    client.put("g", normal(rng, (180, 1), "float32"), 0)
    forward, back = ("rfft", "irfft") if dtype in COMPLEX else ("fft", "ifft")
    axis = pick(rng, [0, 1])
    steps = ["$v0 = x"]
    for i in range(rng.integers(2, 5)):
        between = pick(rng, [text for text in BETWEEN if axis == 1 or "g" not in text])
        steps.append(f"$u{i} = {between.replace('$', f'$v{i}')}")
        steps.append(f"$v{i + 1} = {back if i % 2 else forward}($u{i}, axis={axis})")
    every = [text.split()[0] for text in steps[2::2]]
    last = every[-1]
    assert_same_bits(client.run(steps, [last])[last], client.run(steps, every)[last])


@pytest.mark.parametrize(
    ("op", "x", "kernel"),
    [
        ("fft", "z", "fft"),
        ("rfft", "x", "fft"),
        ("fft2", "z", "fft"),
        ("rfft", "uneven", "fused_fft"),
        ("fft", "x", "fused_fft"),
        ("ifft", "z", "fused_fft"),
        ("irfft", "half", "fused_fft"),
    ],
)
def test_a_plain_call_keeps_the_library_unless_it_saves_a_pass(
    client, server, plans, op, x, kernel
):
    client.put("x", np.ones((128, 256), np.float32), 0)
    client.put("z", np.ones((128, 256), np.complex64), 0)
    client.put("uneven", np.ones((128, 300), np.float32), 0)
    client.put("half", np.ones((128, 129), np.complex64), 0)
    request = {"x": x, "out": "y"}
    explained = server.http("POST", f"/v1/ops/{op}", {**request, "dry_run": True, "explain": True})
    assert [task["kernel"] for task in explained.json()["tasks"]] == [kernel]
    for _ in range(3):
        client.call(op, **request)
    assert (plans()["misses"], plans()["hits"]) == (1, 2)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(
    ("a", "b", "dtype"),
    [
        ((40_001,), (255,), "float32"),
        ((9,), (35 * 1016 - 8,), "float64"),
        ((3, 17_000), (1, 2048), "complex64"),
        ((1, 33_333), (2, 30), "float64"),
        ((2, 2_100_001), (1, 100), "float32"),
    ],
)
def test_a_short_filter_is_convolved_in_frames(client, rng, a, b, dtype, mode):
    a, b = normal(rng, a, dtype), normal(rng, b, dtype)
    y = client.call("fftconvolve", a=a, b=b, mode=mode, axes=[-1])
    expected = scipy.signal.fftconvolve(widen(a), widen(b), mode, axes=[-1])
    assert (y.shape, y.dtype) == (expected.shape, dtype)
    assert abs(y - expected).max() < 16 * np.finfo(dtype).eps * abs(expected).max()


def test_the_kernel_that_filters_a_long_signal_writes_the_result(server):
    a, b = ({"dtype": "float32", "shape": [length]} for length in (1 << 24, 255))
    request = {"a": a, "b": b, "out": "y", "dry_run": True, "explain": True}
    tasks = server.http("POST", "/v1/ops/fftconvolve", request).json()["tasks"]
    assert [task["kernel"] for task in tasks if task["bytes"] > 1 << 20] == ["fused_fft"]


def test_frames_are_filtered_by_one_kernel(check, rng):
    check(
        "$y = fftconvolve(a, b)",
        lambda a, b: np.convolve(a, b),
        ["map", "map", "fft", "fused_fft", "map", "map"],
        a=normal(rng, 100_000, "float32"),
        b=normal(rng, 255, "float32"),
    )


@pytest.mark.parametrize(
    ("formula", "shape"),
    [
        ("ifft(fft(x) * h)", (2048, 1024)),
        ("sum(abs(fft(x * h)) ** 2, axis=0)", (2048, 1024)),
        ("ifft2(fft2(x) * h)", (2048, 1024)),
        ("fftconvolve(x, h[None, :100], axes=[1])", (64, 32768)),
        ("fftconvolve(x, h[:100])", (1 << 21,)),
    ],
)
def test_chains_stream(client, rng, formula, shape):
    client.put("x", normal(rng, shape), "host")
    client.put("h", normal(rng, 1024), "host")
    request = {"steps": [f"$y = {formula}"], "return": ["$y"]}
    whole = client.call("run", **request)["$y"]
    assert error(Tight(client, 8 << 20).call("run", **request)["$y"], whole) < 1e-6
