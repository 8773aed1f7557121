"""The rows of which random programs are made. To add one, write a function and give it a weight.

A row asks the program for operands, and emits steps along with NumPy's results. It may emit
nothing. Floats hold small integers, or are rounded to them, before any other row sees them.
"""

import itertools
import math

import numpy as np

from oracle import reduce
from orders import stable_order
from random_programs import DTYPES, Value
from samples import pick, random_axes

ROWS = {}
UNARY = ["abs", "negative", "negative", "square", "sign", "bitwise_invert"]
# Mostly those that lose nothing of either operand, so that a wrong value reaches a result.
LOSSLESS = ["add", "subtract", "bitwise_xor"]
BINARY = [*LOSSLESS * 2, "multiply", "multiply", "maximum", "minimum", "floor_divide", "remainder"]
REDUCERS = ["sum", "sum", "sum", "prod", "min", "max", "argmin", "argmax", "any", "count_nonzero"]
SCANS = [("cumsum", np.add)] * 3 + [
    ("cumprod", np.multiply),
    ("cummin", np.minimum),
    ("cummax", np.maximum),
]
RESULTS = {
    "top_k": ["values", "indices"],
    "unique_all": ["values", "indices", "inverse_indices", "counts"],
    "segment_index": ["list", "position"],
    "segment_concatenate": ["values", "offsets"],
    "segment_combinations": ["indices", "offsets"],
    "segment_cartesian": ["indices", "offsets"],
}
LONGEST_FFT = 512
LONGEST_SORT = 1024


def row(weight):
    def add(function):
        ROWS[function] = weight
        return function

    return add


def apply(p, op, a, b=None, **options):
    if b is None:
        return p.emit(op, getattr(np, op)(a.array), x=a, **options)
    return p.emit(op, getattr(np, op)(a.array, b.array), a=a, b=b, **options)


def constant(number, like):
    return Value(number, np.asarray(number, like.array.dtype))


def axis_of(p, x):
    return p.integer(-x.array.ndim, x.array.ndim - 1)


def small_floats(p, x, dtype="float64"):
    return p.cast(apply(p, "remainder", x, constant(7, x)), dtype, private=True)


def rounded(p, x):
    return p.cast(apply(p, "round", x, private=True), "int64")


@row(5)
def unary(p):
    apply(p, pick(p.rng, UNARY), p.number())


@row(10)
def binary(p):
    x = p.number()
    apply(p, pick(p.rng, BINARY), *[x, p.partner(x)][:: pick(p.rng, [1, -1])])


@row(1)
def outer(p):
    """Both operands are broadcast."""
    x = p.number()
    shape = (p.integer(2, 4), *(1 if p.chance(0.7) else n for n in x.array.shape))
    if p.fits((shape[0], *x.array.shape)):
        apply(p, pick(p.rng, LOSSLESS), x, p.fresh(shape))


@row(2)
def selection(p):
    x = p.number()
    mask = apply(p, pick(p.rng, ["less", "not_equal", "greater_equal"]), x, p.partner(x))
    y = p.partner(x)
    p.emit("where", np.where(mask.array, x.array, y.array), condition=mask, x=x, y=y)


@row(1)
def conversion(p):
    p.cast(p.value(), pick(p.rng, DTYPES))


@row(1)
def through_floats(p):
    x = small_floats(p, p.number(), pick(p.rng, ["float16", "float32", "float64"]))
    x = apply(p, "multiply", x, constant(2.5, x), private=True)
    p.cast(apply(p, "floor", x, private=True), "int32")


@row(4)
def wide(p):
    """One expression of about as many inputs as a kernel takes, or many more, with shared parts."""
    x = p.number() if p.chance(0.4) else p.fresh(p.shape())
    parts = [apply(p, pick(p.rng, UNARY), x) for _ in range(p.integer(1, 3))]
    terms = [p.fresh(x.array.shape, x.array.dtype) for _ in range(pick(p.rng, [5, 6, 7, 7, 8, 18]))]
    terms += parts
    total = x
    for index in p.rng.permutation(len(terms)):
        op = pick(p.rng, LOSSLESS)
        total = apply(p, op, total, terms[index], over=total if total is not x else None)
    p.queue += [*parts, total]  # a part may then be stored, and become one more input


@row(1)
def deep(p):
    """More nodes and scalars than a kernel takes."""
    first = x = p.number()
    for _ in range(pick(p.rng, [12, 20, 40, 70])):
        other = first if p.chance(0.3) else constant(p.integer(1, 99), x)
        x = apply(p, pick(p.rng, LOSSLESS), x, other, over=x if x is not first else None)


@row(3)
def again(p):
    """A step that equals an earlier one."""
    valid = [s for s in p.history if all(map(p.is_current, s[1].values()))]
    if valid:
        op, args, expected = pick(p.rng, valid[-8:])
        p.emit(op, expected, **args)


def random_index(p, length):
    if p.chance(0.12):
        return p.integer(-length, length - 1)
    if p.chance(0.25):
        return None
    step = pick(p.rng, [1, 1, 2, 3, -1, -1, -2])
    ends = [p.integer(0, length // 3), p.integer(length - length // 3, length + 1)]
    ends = [None if p.chance(0.4) else end for end in ends[:: np.sign(step)]]
    return [*ends, step]


@row(5)
def slices(p):
    x = p.value(1)
    index = [random_index(p, n) for n in x.array.shape[: p.integer(1, x.array.ndim)]]
    key = tuple(i if isinstance(i, int) else slice(*(i or [None])) for i in index)
    p.emit("slice", x.array[key], x=x, index=index)


@row(4)
def transpose(p):
    x = p.value(2)
    axes = p.rng.permutation(x.array.ndim).tolist() if p.chance(0.6) else None
    p.emit("transpose", x.array.transpose(axes), x=x, axes=axes)


@row(6)
def reshape(p):
    """Merges two axes, splits one, or does both."""
    x = p.value(1)
    shape = list(x.array.shape)
    if len(shape) > 1 and p.chance(0.6):
        at = p.integer(0, len(shape) - 2)
        shape[at : at + 2] = [shape[at] * shape[at + 1]]
    if len(shape) < 4 and p.chance(0.6):
        at = p.integer(0, len(shape) - 1)
        factor = pick(p.rng, [k for k in range(1, 65) if shape[at] % k == 0])
        shape[at : at + 1] = [factor, shape[at] // factor][:: pick(p.rng, [1, -1])]
    p.emit("reshape", x.array.reshape(shape), x=x, shape=shape)


@row(2)
def frame(p):
    x = p.value(1)
    axis = axis_of(p, x) % x.array.ndim
    length, step = p.integer(1, min(x.array.shape[axis], 5)), p.integer(1, 4)
    starts = np.arange(0, x.array.shape[axis] - length + 1, step)
    framed = x.array.take(starts[:, None] + np.arange(length), axis)
    if p.fits(framed.shape):
        p.emit("frame", framed, x=x, length=length, step=step, axis=axis)


@row(1.5)
def diagonal(p):
    x = p.value(2)
    axis1, axis2 = p.rng.permutation(x.array.ndim)[:2].tolist()
    args = {"offset": p.integer(-1, 1), "axis1": axis1, "axis2": axis2}
    p.emit("diagonal", x.array.diagonal(**args), x=x, **args)


@row(1.5)
def view(p):
    x, dtype = p.number(1), np.dtype(pick(p.rng, DTYPES))
    if x.array.shape[-1] * x.array.itemsize % dtype.itemsize == 0:
        viewed = np.ascontiguousarray(x.array).view(dtype)
        if p.fits(viewed.shape):
            p.emit("view", viewed, x=x, dtype=dtype.name)


@row(1)
def triangle_or_shift(p):
    x = p.value(2)
    if p.chance(0.5):
        op, k = pick(p.rng, ["tril", "triu"]), p.integer(-1, 1)
        p.emit(op, getattr(np, op)(x.array, k), x=x, k=k)
    else:
        op, axes = pick(p.rng, ["fftshift", "ifftshift"]), random_axes(p.rng, x.array.ndim)
        p.emit(op, getattr(np.fft, op)(x.array, axes), x=x, axes=axes)


@row(2)
def take(p):
    """By given positions, or by those that the program computes."""
    x = p.value(1)
    axis = axis_of(p, x) if p.chance(0.8) else None
    length = x.array.size if axis is None else x.array.shape[axis]
    source = p.choose(lambda i: i.dtype == np.int64 and i.ndim <= 1 and 0 < i.size <= length)
    if source and p.chance(0.5):
        indices = apply(p, "remainder", source, constant(length, source))
    else:
        indices = p.given(p.rng.integers(-length, length, p.integer(1, length)))
    p.emit("take", x.array.take(indices.array, axis), x=x, indices=indices, axis=axis)


@row(2)
def rearrange(p):
    x = p.value(1)
    axis = axis_of(p, x)
    op, args = pick(
        p.rng,
        [
            ("flip", {"axis": random_axes(p.rng, x.array.ndim)}),
            ("roll", {"shift": p.integer(-9, 9), "axis": axis}),
            ("tile", {"reps": [p.integer(1, 2), p.integer(1, 2)]}),
            ("repeat", {"repeats": 2, "axis": axis}),
            ("moveaxis", {"source": axis, "destination": axis_of(p, x)}),
            ("diff", {"n": min(p.integer(1, 5), x.array.shape[axis] - 1), "axis": axis}),
        ],
    )
    expected = getattr(np, op)(x.array, **args)
    if p.fits(expected.shape):
        p.emit(op, expected, x=x, **args)


@row(1.5)
def update(p):
    """By ranges, or by positions that repeat. The old value lives on."""
    x, reducer = p.number(1), pick(p.rng, ["assign", "sum", "min", "max"])
    index = [random_index(p, n) for n in x.array.shape[: p.integer(1, x.array.ndim)]]
    key = [i if isinstance(i, int) else slice(*(i or [None])) for i in index]
    if p.chance(0.5):
        length = x.array.shape[0]
        index[0] = key[0] = p.rng.integers(-length, length, p.integer(1, min(length, 50)))
    changed = x.array.copy()
    shape = changed[tuple(key)].shape
    values = p.choose(lambda y: y.dtype == x.array.dtype and y.shape in ((), shape))
    values = values or p.fresh(shape, x.array.dtype)
    if reducer == "assign":
        changed[tuple(key)] = values.array
    else:
        ufunc = {"sum": np.add, "min": np.minimum, "max": np.maximum}[reducer]
        ufunc.at(changed, tuple(key), np.broadcast_to(values.array, shape))
    p.emit("update", changed, x=x, index=index, values=values, reducer=reducer)


@row(1)
def einsum(p):
    x = p.number(2)
    other = p.fresh((x.array.shape[-1], 2), x.array.dtype)
    subscripts = pick(p.rng, ["...ij,jk->...ki", "...ij,jk->...j", "...j,jk->k..."])
    if p.fits((*x.array.shape, 2)):
        expected = np.einsum(subscripts, x.array, other.array)
        p.emit("einsum", expected, subscripts=subscripts, operands=[x, other])


@row(1.5)
def pad(p):
    x = p.number(1)
    widths = p.rng.integers(0, 3, (x.array.ndim, 2)).tolist()
    mode = pick(p.rng, ["constant", "constant", "edge", "reflect", "symmetric", "wrap"])
    fill = {"constant_values": p.integer(0, 9)} if mode == "constant" else {}
    padded = np.pad(x.array, widths, mode, **fill)
    if p.fits(padded.shape):
        p.emit("pad", padded, x=x, pad_width=widths, mode=mode, **fill)


@row(2)
def join(p):
    x = p.value(1)
    op, axis = pick(p.rng, ["concatenate", "concatenate", "stack"]), axis_of(p, x)
    arrays = [x, *(p.choose(lambda y: y.shape == x.array.shape) for _ in range(p.integer(1, 2)))]
    if op == "concatenate":
        shape = list(x.array.shape)
        shape[axis] = p.integer(1, 3)
        arrays.insert(p.integer(0, 2), p.fresh(shape))
    joined = getattr(np, op)([y.array for y in arrays], axis)
    if p.fits(joined.shape):
        p.emit(op, joined, arrays=arrays, axis=axis)


@row(1.5)
def compress(p):
    x = p.number(1)
    if p.chance(0.5):
        axis = axis_of(p, x)
        condition = p.given(p.rng.random(x.array.shape[axis]) < 0.7)
    else:
        axis, flat = None, p.emit("reshape", x.array.ravel(), x=x, shape=[-1])
        condition = apply(p, "remainder", flat, constant(3, flat))
    kept = np.compress(condition.array, x.array, axis)
    p.emit("compress", kept, x=x, condition=condition, axis=axis)


def emit_one(p, op, result, expected, **args):
    """One result of an operation that has several."""
    value = p.emit(op, expected, private=True, **args)
    p.steps[-1]["out"] = {name: value.name if name == result else None for name in RESULTS[op]}
    return p.cast(value, "int64")


@row(2.5)
def scan(p):
    x = p.value(1)
    op, function = pick(p.rng, SCANS)
    axis = axis_of(p, x) if p.chance(0.8) else None
    expected = function.accumulate(x.array.ravel() if axis is None else x.array, axis or 0)
    p.emit(op, expected, x=x, axis=axis)


@row(1.5)
def ordering(p):
    """Along an axis that is short enough to stream."""
    x = p.value(1)
    axis, descending = axis_of(p, x), bool(p.chance(0.5))
    length = x.array.shape[axis]
    if length > LONGEST_SORT:
        return
    order = stable_order(x.array, axis, descending)
    ordered = np.take_along_axis(x.array, order, axis)
    op = pick(p.rng, ["sort", "argsort", "top_k", "quantile"])
    if op == "top_k":
        k, mode = p.integer(1, min(length, 9)), "largest" if descending else "smallest"
        result, whole = pick(p.rng, [("values", ordered), ("indices", order)])
        emit_one(p, op, result, whole.take(range(k), axis), x=x, k=k, axis=axis, mode=mode)
    elif op == "quantile":
        expected = np.sort(x.array, axis).take(length // 2, axis)
        p.emit(op, expected, x=x, q=0.5, axis=axis, method="higher")
    else:
        p.emit(op, ordered if op == "sort" else order, x=x, axis=axis, descending=descending)


@row(1)
def sets(p):
    x = p.value()
    if x.array.size > LONGEST_SORT or p.chance(0.4):
        values = p.given(p.rng.integers(-9, 50, 20))
        p.emit("isin", np.isin(x.array, values.array), x=x, values=values)
        return
    result, expected = pick(p.rng, list(np.unique_all(x.array)._asdict().items()))
    emit_one(p, "unique_all", result, expected, x=x)


@row(1.5)
def ragged(p):
    x = p.number(1)
    length = len(x.array)
    if x.array.size > LONGEST_SORT:
        return
    ends = np.array([0, *np.sort(p.rng.integers(0, length + 1, length // 2)), length])
    lists, offsets = [range(a, b) for a, b in itertools.pairwise(ends)], p.given(ends)
    op = pick(p.rng, ["sort", "broadcast", "index", "concatenate", "combinations", "cartesian"])
    if op == "sort":
        expected = np.concatenate([np.sort(x.array[rows], axis=0) for rows in lists])
        p.emit("segment_sort", expected, x=x, offsets=offsets)
    elif op == "broadcast":
        each = p.fresh((len(lists),))
        p.emit("segment_broadcast", each.array.repeat(np.diff(ends)), x=each, offsets=offsets)
    elif op == "index":
        places = [place for rows in lists for place in range(len(rows))]
        emit_one(p, "segment_index", "position", places, offsets=offsets, length=length)
    elif op == "concatenate":
        expected = x.array[[i for rows in lists for i in [*rows, *rows]]]
        emit_one(p, "segment_concatenate", "values", expected, x=[x, x], offsets=[offsets] * 2)
    elif p.fits((2, int((np.diff(ends) ** 2).sum()))):
        pairs = [
            (i, j) for rows in lists for i in rows for j in rows if op == "cartesian" or i <= j
        ]
        args = (
            {"offsets": [offsets] * 2}
            if op == "cartesian"
            else {"offsets": offsets, "replacement": True}
        )
        emit_one(p, f"segment_{op}", "indices", np.transpose(pairs), **args)


@row(5)
def reduction(p):
    """Often its result is broadcast against its own input."""
    x, op = p.value(1), pick(p.rng, REDUCERS)
    axes = random_axes(p.rng, x.array.ndim)[: 1 if op.startswith("arg") else 2]
    axis = None if p.chance(0.2) else axes if len(axes) > 1 else axes[0]
    keepdims = bool(p.chance(0.5))
    y = p.emit(op, reduce(op, x.array, axis, keepdims), x=x, axis=axis, keepdims=keepdims)
    if keepdims and y.array.dtype != bool and p.chance(0.7):
        apply(p, "subtract", x, y)


@row(1)
def segment_reduce(p):
    x = p.cast(p.value(1), "int64")
    length = len(x.array)
    offsets = np.sort(p.rng.integers(0, length + 1, p.integer(2, length + 1)))
    sums = np.cumulative_sum(x.array, axis=0, include_initial=True)[offsets]
    p.emit("segment_reduce", np.diff(sums, axis=0), x=x, offsets=p.given(offsets), reducer="sum")


@row(1.5)
def matmul(p):
    x = small_floats(p, p.number(2))
    *batch, m, k = x.array.shape
    if p.chance(0.4) and p.fits((*batch, k, k)):
        axes = [*range(len(batch)), len(batch) + 1, len(batch)]
        a, b = p.emit("transpose", x.array.transpose(axes), x=x, axes=axes, private=True), x
    else:
        n = p.integer(1, min(m, k, 8))
        a, b = x, p.given(p.rng.integers(-3, 4, (k, n)).astype(float))
    p.cast(apply(p, "matmul", a, b, private=True), "int64")


@row(1)
def decomposition(p):
    """Identities that give integers back: a trace, a sum of squares, or the matrices themselves."""
    x = small_floats(p, p.number(2))
    m, n = x.array.shape[-2:]
    if max(m, n) > 24:
        return
    op = pick(p.rng, ["svdvals", "pinv", *(["eigvalsh", "eigvals"] * 2 if m == n else [])])
    if op == "pinv":
        y = p.emit(op, np.linalg.pinv(x.array, 1e-9), x=x, rtol=1e-9, private=True)
        a, b = (x, y) if m <= n else (y, x)
        projection = apply(p, "matmul", a, b, private=True)
        a, b = (projection, x) if m <= n else (x, projection)
        rounded(p, apply(p, "matmul", a, b, private=True))
        return
    values = p.emit(op, getattr(np.linalg, op)(x.array), x=x, private=True)
    values = apply(p, "square" if op == "svdvals" else "real", values, private=True)
    rounded(p, p.emit("sum", values.array.sum(-1), x=values, axis=-1, private=True))


@row(2)
def set_diagonal(p):
    """In place, where it can be, although windows and expressions of the old value live on."""
    x, add = p.number(2), bool(p.chance(0.5))
    where = np.arange(min(x.array.shape[-2:]))
    values = p.choose(lambda y: y.dtype == x.array.dtype and y.shape in ((), where.shape))
    values = values or p.fresh(where.shape, x.array.dtype)
    changed = x.array.copy()
    changed[..., where, where] = values.array + changed[..., where, where] * add
    in_place = {"overwrite": True, "over": x} if (x.name or "").startswith("$") else {}
    p.emit("set_diagonal", changed, x=x, values=values, add=add, **in_place)


@row(2.5)
def fft(p):
    """A circular convolution of small integers, over one axis or two."""
    x = p.number(1)
    axes = [a for a in random_axes(p.rng, x.array.ndim) if x.array.shape[a] <= LONGEST_FFT][:2]
    if not axes:
        return
    x, real = small_floats(p, x), p.chance(0.5)
    s = [x.array.shape[axis] for axis in axes]
    if len(axes) == 1:
        suffix, args = "", {"axis": axes[0], "n": s[0]}
    else:
        suffix, args = "n", {"axes": axes, "s": s}
    forward, inverse = (f"{prefix}{'r' * real}fft{suffix}" for prefix in ("", "i"))

    def transform(op, y):
        return p.emit(op, getattr(np.fft, op)(y.array, **args), x=y, **args, private=True)

    taps = [1] * x.array.ndim
    for axis in axes:
        taps[axis] = min(3, x.array.shape[axis])
    h = p.given(p.rng.integers(1, 4, math.prod(taps)).reshape(taps).astype(float))
    product = apply(p, "multiply", transform(forward, x), transform(forward, h), private=True)
    y = transform(inverse, product)
    rounded(p, y if real else apply(p, "real", y, private=True))
