"""Transforms, products and whole programs on arrays larger than the device or the cap."""

import numpy as np
import pytest

import arrayd
from oracle import assert_close, assert_same, widen
from samples import sample, step
from tight import CAP, LARGE, SMALL_DEVICE, Tight, large

MIB = 1 << 20


@pytest.mark.parametrize(
    ("op", "dtype", "shape", "args"),
    [
        ("fft", "complex64", (1025, 256), {}),
        ("ifft", "complex128", (100, 1311), {"axis": 0, "norm": "ortho"}),
        ("fft", "float32", (41, 64, 201), {"axis": 1, "n": 80}),
        ("rfft", "float32", (2101, 250), {}),
        ("rfft", "float64", (128, 2049), {"axis": 0}),
        ("irfft", "complex64", (2049, 129), {"n": 257}),
        ("hfft", "complex64", (2049, 129), {}),
        ("fft2", "complex64", (257, 32, 32), {}),
        ("fft2", "complex64", (520, 512), {"norm": "forward"}),
        ("ifftn", "complex128", (48, 50, 56), {}),
        ("fftn", "complex64", (64, 65, 64), {"axes": [2, 0], "s": [70, 60]}),
        ("rfft2", "float32", (750, 720), {}),
        ("rfftn", "float64", (64, 65, 63), {"norm": "ortho"}),
        ("irfft2", "complex64", (720, 376), {}),
        ("irfftn", "complex128", (64, 64, 33), {"axes": [0, 1, 2], "s": [64, 64, 65]}),
    ],
    ids=lambda value: str(value).replace(" ", ""),
)
def test_transforms(tight, rng, op, dtype, shape, args):
    x, transform = sample(rng, shape, dtype), getattr(np.fft, op)
    tight.host(x=x)
    expected = transform(widen(x), **args)
    single = {"f": "float32", "c": "complex64"}[expected.dtype.kind]
    result_dtype = single if dtype in ("float32", "complex64") else None
    assert_close(tight.call(op, x="x", **args), expected, result_dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("width", [24, 400])
def test_gram_matrix(tight, rng, dtype, width):
    """The wider result does not fit either."""
    x = large(rng, (width,), dtype)
    tight.host(x=x)
    steps = [step("transpose", "$t", x="x"), step("matmul", "$g", a="$t", b="x")]
    assert_close(tight.run(steps), widen(x).T @ widen(x), dtype, ulps=64)


def test_covariance(tight, rng):
    x = large(rng, (16,), "float64") + 5
    tight.host(x=x)
    steps = [
        step("mean", "$mean", x="x", axis=0),
        step("subtract", "$centred", a="x", b="$mean"),
        step("transpose", "$t", x="$centred"),
        step("matmul", "$scatter", a="$t", b="$centred"),
        step("divide", "$covariance", a="$scatter", b=len(x) - 1),
    ]
    assert_close(tight.run(steps), np.cov(x.T), ulps=256)


def test_softmax_along_the_long_axis(tight, rng):
    x = large(rng, (3,), "float64")
    tight.host(x=x)
    steps = [
        step("max", "$top", x="x", axis=0),
        step("subtract", "$e", a="x", b="$top"),
        step("exp", "$e", x="$e"),
        step("sum", "$total", x="$e", axis=0),
        step("divide", "$p", a="$e", b="$total"),
    ]
    assert_close(tight.run(steps), np.exp(x) / np.exp(x).sum(axis=0), ulps=1024)


def test_filtered_power(tight, rng):
    x, h = large(rng, (256,), "complex64"), sample(rng, 256, "complex64")
    tight.host(x=x)
    steps = [
        step("fft", "$f", x="x"),
        step("multiply", "$f", a="$f", b=h),
        step("ifft", "$y", x="$f"),
        step("abs", "$p", x="$y"),
        step("square", "$p", x="$p"),
        step("sum", "$rows", x="$p", axis=1),
        step("max", "$columns", x="$p", axis=0),
    ]
    power = np.abs(np.fft.ifft(np.fft.fft(widen(x)) * h)) ** 2
    rows, columns = tight.run(steps, "$rows", "$columns")
    assert_close(rows, power.sum(axis=1), "float32")
    assert_close(columns, power.max(axis=0), "float32")


def test_windows_scans_and_histograms_of_expressions(tight, rng):
    x = large(rng, (50,), "int32")
    tight.host(x=x)
    steps = [
        step("slice", "$later", x="x", index=[[1, None]]),
        step("slice", "$earlier", x="x", index=[[None, -1]]),
        step("subtract", "$change", a="$later", b="$earlier"),
        step("pad", "$padded", x="$change", pad_width=[[1, 0], [0, 0]]),
        step("cumsum", "$back", x="$padded", axis=0),
        step("concatenate", "$both", arrays=["$back", "x"], axis=1),
        step("take", "$some", x="$both", indices=[99, 0, 50], axis=1),
        step("histogram", {"counts": "$counts"}, x="$change", bins=8, range=[-20, 20]),
    ]
    some, counts = tight.run(steps, "$some", "$counts")
    assert_same(some, np.hstack([x - x[0], x])[:, [99, 0, 50]].astype(np.int64))
    assert_same(counts, np.histogram(np.diff(x, axis=0), 8, (-20, 20))[0])


def test_random_numbers_do_not_depend_on_the_pieces(tight, client):
    draw = {"distribution": "integers", "high": 1000, "shape": [LARGE // 800, 100]}
    whole = client.call("random", **draw, seed=3)
    assert_same(tight.call("random", **draw, seed=3), whole)
    steps = [step("random", "$r", **draw), step("sum", "$columns", x="$r", axis=0)]
    drawn, columns = tight.run(steps, "$r", "$columns")
    assert_same(columns, drawn.sum(axis=0))
    assert len(np.unique(drawn, axis=0)) == len(drawn)


@pytest.fixture
def short_of_both(start_server):
    server = start_server(device_memory=SMALL_DEVICE, host_memory="6MiB")
    return Tight(server.client, SMALL_DEVICE, is_cap=False)


def test_intermediates_that_fit_nowhere(short_of_both, rng):
    """Each would take at least 8 MiB."""
    tight, x = short_of_both, sample(rng, (4097, 256), "int8")
    tight.host(x=x)
    wide = x.astype(np.float64)
    as_wide = step("astype", "$w", x="x", dtype="float64")
    transposed = step("transpose", "$t", x="$w")
    column, row = wide[:, :1], wide[:1]
    for steps, expected in [
        ([step("add", "$w", a=column, b=row), step("max", "$y", x="$w")], (column + row).max()),
        ([as_wide, transposed, step("var", "$y", x="$t", axis=1)], wide.var(axis=0)),
        ([as_wide, transposed, step("matmul", "$y", a="$t", b="$w")], wide.T @ wide),
        (
            [
                step("fft", "$f", x="x"),
                step("abs", "$m", x="$f"),
                step("sum", "$y", x="$m", axis=0),
            ],
            np.abs(np.fft.fft(wide)).sum(axis=0),
        ),
        (
            [step("cumsum", "$c", x="x", axis=1), step("max", "$y", x="$c", axis=1)],
            x.cumsum(axis=1).max(axis=1),
        ),
        (
            [as_wide, step("histogram", {"counts": "$y"}, x="$w", bins=6)],
            np.histogram(wide, 6)[0],
        ),
    ]:
        assert_close(tight.run(steps, "$y")[0], expected, ulps=1024, note=steps[-1])


def test_a_result_that_fits_nowhere_is_refused(short_of_both):
    tight = short_of_both
    tight.host(x=np.ones(MIB, np.int8))
    with pytest.raises(arrayd.Error) as caught:
        tight.call("cumsum", x="x", out="x")
    assert caught.value.code == "out_of_memory"
    assert tight.call("sum", x="x") == MIB


def fitting(tight, rng, count):
    """Host arrays of an eighth of the limit each, by name."""
    arrays = {
        f"x{i}": sample(rng, (tight.limit // 8 // 8 // 64, 64), "int64") for i in range(count)
    }
    tight.host(**arrays)
    return arrays


def test_inputs_that_fit_only_one_by_one(tight, rng):
    arrays = fitting(tight, rng, 30)
    steps = [step("add", "$t", a="$t" if i else 0, b=name) for i, name in enumerate(arrays)]
    assert_same(tight.run(steps), sum(arrays.values()))
    assert_same(tight.call("stack", arrays=list(arrays)), np.stack(list(arrays.values())))


def test_temporaries_that_fit_only_one_by_one(tight, rng):
    """Each is needed on the way out and again on the way back."""
    values = [fitting(tight, rng, 1)["x0"]]
    steps = [step("copy", "$t0", x="x0")]
    for i in range(1, 25):
        steps.append(step("cumsum", f"$t{i}", x=f"$t{i - 1}", axis=i % 2))
        values.append(values[-1].cumsum(axis=i % 2))
    total = values[-1]
    for i in reversed(range(24)):
        steps += [
            step("add", "$t24", a="$t24", b=f"$t{i}"),
            step("cumsum", "$t24", x="$t24", axis=0),
        ]
        total = (total + values[i]).cumsum(axis=0)
    assert_same(tight.run(steps), total)


def test_results_that_fit_only_one_by_one(tight, rng):
    x = fitting(tight, rng, 1)["x0"]
    outs = [f"{'$' * (i % 2)}y{i}" for i in range(40)]
    steps = [step("multiply", out, a="x0", b=i) for i, out in enumerate(outs)]
    reply = tight.request("run", steps=steps, **{"return": outs[1::2]})
    for i, out in enumerate(outs):
        assert_same(reply.result[out] if i % 2 else tight.client.get(out), x * i)


def test_factorizations_that_fit_only_one_by_one(tight, rng):
    n = int((tight.limit / 8 / 8) ** 0.5)
    matrices = {f"a{i}": sample(rng, (n, n), "float64") + n * np.eye(n) for i in range(20)}
    tight.host(**matrices)
    steps = [step("inv", f"${name}", x=name) for name in matrices]
    inverses = tight.run(steps, *(f"${name}" for name in matrices))
    for inverse, matrix in zip(inverses, matrices.values(), strict=True):
        assert_close(inverse, np.linalg.inv(matrix), ulps=64)


def test_lists_of_an_expression_with_more_inputs_than_a_kernel_takes(tight, rng):
    terms = {f"x{i}": rng.integers(-9, 9, LARGE // 16) for i in range(10)}
    offsets = np.arange(0, LARGE // 16 + 1, 64)
    tight.host(**terms)
    steps = [
        step("negative", "$first", x="x0"),
        step("negative", "$last", x="x9"),
        step("add", "$sum", a="x1", b="x2"),
        *(step("add", "$sum", a="$sum", b=b) for b in ["x3", "x4", "$first", "x5", "x6", "x7"]),
        *(step("add", "$sum", a="$sum", b=b) for b in ["x8", "$last"]),
        step("segment_reduce", "$lists", x="$sum", offsets=offsets, reducer="sum"),
    ]
    total = sum(terms.values()) - 2 * (terms["x0"] + terms["x9"])
    assert_same(tight.run(steps), total.reshape(-1, 64).sum(axis=1))


def test_reducing_a_product_whose_second_operand_is_needed_by_every_piece(tight, rng):
    a = rng.integers(0, 99, (1210, 108)).T
    b = rng.integers(0, 9, (4, 1210)).astype(float).T
    tight.host(a=a, b=b)
    steps = [
        step("remainder", "$a", a="a", b=7),
        step("astype", "$a", x="$a", dtype="float64"),
        step("matmul", "$product", a="$a", b="b"),
        step("max", "$most", x="$product"),
    ]
    assert tight.run(steps) == (a % 7 @ b).max()


@pytest.mark.parametrize(
    "cut",
    [
        step("compress", "$some", x=[1, 2, 3], condition=[True, False, True]),
        {"op": "loop", "times": 2, "steps": ["$some = $some + 1"]},
    ],
    ids=["compress", "loop"],
)
def test_a_value_from_before_a_cut_makes_way_for_later_steps(client, rng, cut):
    x, line = rng.integers(-9, 9, CAP // 8 * 7 // 8), sample(rng, (CAP // 64,), "complex128")
    client.put("x", x)
    client.put("line", line)
    steps = ["$some = 0", "$before = -x", cut, "$after = fft(line)"]
    returns = {"return": ["$before", "$some", "$after"]}
    reply = client.request("run", steps=steps, max_device_memory=CAP, **returns)
    assert reply.stats["peak_device_bytes"] <= CAP
    assert_same(reply.result["$before"], -x)
    assert_close(reply.result["$after"], np.fft.fft(line))
