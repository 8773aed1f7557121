"""Runs NumPy's own ufuncs and functions on the server when they are given a remote array.

What the server lacks is a TypeError rather than a download that nobody asked for.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ._array import ArrayClient, RemoteArray, apply
from ._fft import FFT
from ._linalg import Linalg
from ._operands import operand, plain

_RENAMED_UFUNCS = {
    "absolute": "abs",
    "conjugate": "conj",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
    "rint": "round",
}
_UFUNCS = """
    abs negative positive sign square reciprocal sqrt exp expm1 log log1p log2 log10 sin cos tan
    asin acos atan sinh cosh tanh asinh acosh atanh floor ceil trunc round conj isnan isinf isfinite
    signbit logical_not bitwise_invert add subtract multiply divide floor_divide remainder pow
    maximum minimum atan2 hypot copysign logaddexp nextafter equal not_equal less less_equal greater
    greater_equal logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor
    bitwise_left_shift bitwise_right_shift matmul
"""
_UFUNC_OPS = frozenset(_UFUNCS.split())
_REDUCER_OF = {
    "add": "sum",
    "multiply": "prod",
    "minimum": "min",
    "maximum": "max",
    "logical_and": "all",
    "logical_or": "any",
}

_REDUCERS = ["sum", "prod", "min", "max", "argmin", "argmax", "mean", "var", "std", "cumsum"]
# The server's names for the arguments that NumPy takes by position: the arrays, then the others.
_SIGNATURES: dict[str, tuple[list[str], list[str]]] = {
    **{name: (["x"], ["axis"]) for name in [*_REDUCERS, "any", "all", "count_nonzero"]},
    **{f"nan{name}": (["x"], ["axis"]) for name in _REDUCERS},
    **{name: (["x"], []) for name in ["real", "imag", "angle", "round", "copy"]},
    "reshape": (["x"], ["shape"]),
    "transpose": (["x"], ["axes"]),
    "diagonal": (["x"], ["offset", "axis1", "axis2"]),
    "tril": (["x"], ["k"]),
    "triu": (["x"], ["k"]),
    "pad": (["x"], ["pad_width", "mode"]),
    "take": (["x", "indices"], ["axis"]),
    "compress": (["condition", "x"], ["axis"]),
}


def call_ufunc(
    array: RemoteArray,
    ufunc: np.ufunc,
    method: str,
    inputs: Sequence[Any],
    options: Mapping[str, Any],
) -> RemoteArray:
    op = _RENAMED_UFUNCS.get(ufunc.__name__, ufunc.__name__.replace("arc", "a"))
    if method == "reduce" and op in _REDUCER_OF and options.keys() <= {"axis", "keepdims"}:
        return array._apply(_REDUCER_OF[op], **{"axis": 0, **options})
    if method != "__call__" or op not in _UFUNC_OPS or options:
        with_options = f" with {', '.join(options)}" if options else ""
        raise _lacking(f"{ufunc.__name__}.{method}".removesuffix(".__call__") + with_options)
    return array._apply(op) if ufunc.nin == 1 else array._combine(op, *inputs)


def find_function(client: ArrayClient, function: Callable[..., Any]) -> Callable[..., Any]:
    package, name = function.__module__, function.__name__
    found: Callable[..., Any] | None = None
    if package == "numpy.fft":
        found = getattr(FFT(client), name, None)
    elif package == "numpy.linalg":
        found = getattr(Linalg(client), name, None)
    elif package == "numpy" and name in _SIGNATURES:
        found = functools.partial(_call_by_signature, client, name)
    elif package == "numpy" and name in _SPECIAL:
        found = functools.partial(_SPECIAL[name], client)
    if found is None:
        raise _lacking(f"{package}.{name}")
    return found


def _lacking(what: str) -> TypeError:
    return TypeError(f"arrayd has no {what}; np.asarray downloads an array, for NumPy to work on")


def _call_by_signature(client: ArrayClient, op: str, /, *args: Any, **options: Any) -> RemoteArray:
    arrays, others = _SIGNATURES[op]
    given = dict(zip(arrays + others, args, strict=False))
    if len(args) > len(given) or not set(arrays) <= {*given, *options}:
        raise _lacking(f"numpy.{op} with these arguments")
    given.update(options)
    return apply(client, op, {key: given.pop(key) for key in arrays}, **given)


def _join(op: str, client: ArrayClient, arrays: Sequence[Any], axis: int | None = 0) -> RemoteArray:
    if axis is None:
        arrays, axis = (
            [array.ravel() if hasattr(array, "ravel") else np.ravel(array) for array in arrays],
            0,
        )
    return client.apply(op, arrays=[*map(operand, arrays)], **plain({"axis": axis}))


def _clip(
    client: ArrayClient, a: Any, a_min: Any = None, a_max: Any = None, **bounds: Any
) -> RemoteArray:
    return client.asarray(a).clip(**{"min": a_min, "max": a_max, **bounds})


def _where(client: ArrayClient, condition: Any, *choices: Any) -> RemoteArray:
    if len(choices) != 2:
        raise _lacking("numpy.where with these arguments")
    x, y = choices
    return client.apply("where", condition=operand(condition), x=operand(x, y), y=operand(y, x))


def _histogram(
    client: ArrayClient, a: Any, bins: Any = 10, range: Any = None, *, weights: Any = None
) -> tuple[RemoteArray, ...]:
    return client.apply_many(
        "histogram",
        ["counts", "edges"],
        x=operand(a),
        bins=operand(bins),
        weights=None if weights is None else operand(weights),
        **plain({"range": range}),
    )


_SPECIAL: dict[str, Callable[..., Any]] = {
    "concatenate": functools.partial(_join, "concatenate"),
    "stack": functools.partial(_join, "stack"),
    "clip": _clip,
    "where": _where,
    "histogram": _histogram,
    "ravel": lambda _, a: a.ravel(),
    "shape": lambda _, a: a.shape,
    "ndim": lambda _, a: a.ndim,
    "size": lambda _, a: a.size,
}
