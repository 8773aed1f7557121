"""Runs NumPy's own ufuncs and functions on the server when they are given a remote array.

What the server lacks is a TypeError rather than a download that nobody asked for.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _order, _products, _xp
from ._array import Operations, RemoteArray, apply
from ._convert import to_array
from ._fft import FFT
from ._linalg import Linalg
from ._operands import (
    ELEMENTWISE,
    REDUCERS,
    SPECIAL,
    is_default,
    lacking,
    operand,
    plain,
    require_defaults,
    typed,
)

_RENAMED_UFUNCS = {
    "absolute": "abs",
    "conjugate": "conj",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
    "rint": "round",
}
_UFUNC_OPS = ELEMENTWISE | {"divmod", "matmul", "vecdot"}
_REDUCER_OF = {
    "add": "sum",
    "multiply": "prod",
    "minimum": "min",
    "maximum": "max",
    "logical_and": "all",
    "logical_or": "any",
}
_SCAN_OF = {"add": "cumsum", "multiply": "cumprod", "minimum": "cummin", "maximum": "cummax"}

# The server's names for the arrays that NumPy takes first, and the other arguments that both have.
_SIGNATURES: dict[str, tuple[list[str], list[str]]] = {
    **{name: (["x"], []) for name in ["real", "imag", "angle"]},
    "transpose": (["x"], ["axes"]),
    "diagonal": (["x"], ["offset", "axis1", "axis2"]),
    "tril": (["x"], ["k"]),
    "triu": (["x"], ["k"]),
    "pad": (["x"], ["pad_width", "mode", "constant_values"]),
    "take": (["x", "indices"], ["axis"]),
    "compress": (["condition", "x"], ["axis"]),
    **{name: (["x"], ["axis"]) for name in ["flip", "squeeze", "expand_dims"]},
    "moveaxis": (["x"], ["source", "destination"]),
    "broadcast_to": (["x"], ["shape"]),
    "roll": (["x"], ["shift", "axis"]),
    "tile": (["x"], ["reps"]),
    "repeat": (["x", "repeats"], ["axis"]),
    "diff": (["x"], ["n", "axis", "prepend", "append"]),
    "searchsorted": (["x", "values"], ["side", "sorter"]),
    "bincount": (["x"], ["weights", "minlength"]),
    "interp": (["x", "xp", "fp"], ["left", "right"]),
}
_AS_THE_STANDARD = [
    *("astype", "broadcast_arrays", "cumulative_prod", "cumulative_sum", "matrix_transpose"),
    *("meshgrid", "result_type", "unique_all", "unique_counts", "unique_inverse", "unique_values"),
    "unstack",
]
_OPTIONAL_ARRAYS = ("append", "left", "prepend", "right", "sorter", "weights")
_RENAMED_FUNCTIONS = {"amax": "max", "amin": "min", "around": "round"}
_RENAMED_ARGUMENTS = {"correction": "ddof"}

_signature_of = functools.cache(inspect.signature)


def call_ufunc(
    array: RemoteArray,
    ufunc: np.ufunc,
    method: str,
    inputs: Sequence[Any],
    options: Mapping[str, Any],
) -> Any:
    op = _RENAMED_UFUNCS.get(ufunc.__name__, ufunc.__name__.replace("arc", "a"))
    if method == "reduce" and op in _REDUCER_OF:
        return array._reduce(_REDUCER_OF[op], **{"axis": 0, **options})
    if method == "accumulate" and op in _SCAN_OF:
        return array._reduce(_SCAN_OF[op], **{"axis": 0, **options})
    if method == "__call__" and op == "vecdot":
        return _products.vecdot(array._operations, *inputs, **options)
    if method != "__call__" or not (op in _UFUNC_OPS or op in SPECIAL):
        raise lacking(f"{ufunc.__name__}.{method}".removesuffix(".__call__"))
    # The order of a result in memory changes none of its values.
    require_defaults(ufunc.__name__, **{**options, "order": "C"})
    return array._divmod(*inputs) if op == "divmod" else array._combine(op, *inputs)


def find_function(client: Operations, function: Callable[..., Any]) -> Callable[..., Any]:
    package, name = function.__module__, function.__name__
    op = _RENAMED_FUNCTIONS.get(name, name)
    found: Callable[..., Any] | None = None
    if package == "numpy.fft":
        found = getattr(FFT(client), name, None)
    elif package == "numpy.linalg":
        found = getattr(Linalg(client), name, None)
    elif package == "numpy" and (op in REDUCERS or op in _SIGNATURES):
        found = functools.partial(_call_by_signature, client, function, op)
    elif package == "numpy" and op in _ADAPTED:
        found = functools.partial(_ADAPTED[op], client)
    if found is None:
        raise lacking(f"{package}.{name}")
    return found


def _call_by_signature(
    client: Operations, function: Callable[..., Any], op: str, /, *args: Any, **options: Any
) -> RemoteArray:
    signature = _signature_of(function)
    given = {
        _RENAMED_ARGUMENTS.get(key, key): value
        for key, value in signature.bind(*args, **options).arguments.items()
        if not is_default(value, signature.parameters[key].default)
    }
    given.update(given.pop("kwargs", {}))
    keys, shared = _SIGNATURES.get(op, (["x"], []))
    arrays = {key: given.pop(own) for key, own in zip(keys, signature.parameters, strict=False)}
    if op in REDUCERS:
        given.pop("overwrite_input", None)  # a permission, of which no use is made
        return client.asarray(arrays["x"])._reduce(op, **given)
    require_defaults(op, **{key: value for key, value in given.items() if key not in shared})
    if isinstance(sides := given.get("constant_values"), tuple) and len(np.unique(sides)) == 1:
        given["constant_values"] = np.unique(sides).item()  # the server has one for every side
    arrays |= {key: typed(given.pop(key)) for key in _OPTIONAL_ARRAYS if key in given}
    return apply(client, op, arrays, **{key: given[key] for key in shared if key in given})


def _join(
    op: str,
    client: Operations,
    arrays: Sequence[Any],
    axis: int | None = 0,
    out: None = None,
    **others: Any,
) -> RemoteArray:
    require_defaults(op, out=out, **others)
    if axis is None:
        arrays, axis = (
            [
                array.ravel() if hasattr(array, "ravel") else to_array(array).ravel()
                for array in arrays
            ],
            0,
        )
    return client.apply(op, arrays=[*map(operand, arrays)], **plain({"axis": axis}))


def _clip(
    client: Operations,
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: None = None,
    **others: Any,
) -> RemoteArray:
    return client.asarray(a).clip(**{"min": a_min, "max": a_max, **others}, out=out)


def _reshape(
    client: Operations, a: Any, shape: Any = None, order: str = "C", **others: Any
) -> RemoteArray:
    return client.asarray(a).reshape(others.pop("newshape", shape), order=order, **others)


def _where(client: Operations, condition: Any, *choices: Any) -> Any:
    if not choices:
        return client.asarray(condition).nonzero()
    if len(choices) != 2:
        raise lacking("numpy.where with these arguments")
    x, y = choices
    return client.apply("where", condition=operand(condition), x=operand(x, y), y=operand(y, x))


def _take_along_axis(client: Operations, arr: Any, indices: Any, axis: int | None = -1) -> Any:
    x = arr.ravel() if axis is None else arr
    return apply(client, "take_along_axis", {"x": x, "indices": indices}, axis=axis)


def _full_like(
    client: Operations,
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    *,
    shape: Any = None,
    **others: Any,
) -> RemoteArray:
    require_defaults("full_like", **others)
    dtype, shape = (
        a.dtype if dtype is None else np.dtype(dtype),
        a.shape if shape is None else shape,
    )
    return apply(client, "full", {"value": fill_value}, dtype=dtype, shape=shape)


_ADAPTED: dict[str, Callable[..., Any]] = {
    "concatenate": functools.partial(_join, "concatenate"),
    "stack": functools.partial(_join, "stack"),
    "clip": _clip,
    "where": _where,
    "nonzero": lambda _, a: a.nonzero(),
    "flatnonzero": lambda _, a: a.ravel().nonzero()[0],
    "argwhere": lambda client, a: client.apply("nonzero", x=a).T,
    "swapaxes": lambda _, a, axis1, axis2: a.swapaxes(axis1, axis2),
    "take_along_axis": _take_along_axis,
    **_products.FUNCTIONS,
    **_order.FUNCTIONS,
    **{name: _xp.FUNCTIONS[name] for name in _AS_THE_STANDARD},
    "full_like": _full_like,
    "ones_like": lambda client, a, *args, **options: _full_like(client, a, 1, *args, **options),
    "zeros_like": lambda client, a, *args, **options: _full_like(client, a, 0, *args, **options),
    "copy": lambda _, a, order="K", subok=False: a.copy(),
    "ravel": lambda _, a, order="C": a.ravel(order),
    "reshape": _reshape,
    "round": lambda client, a, decimals=0, out=None: client.asarray(a).round(decimals, out),
    "iscomplexobj": lambda _, x: x.dtype.kind == "c",
    "isrealobj": lambda _, x: x.dtype.kind != "c",
    "shape": lambda _, a: a.shape,
    "ndim": lambda _, a: a.ndim,
    "size": lambda _, a, axis=None: a.size if axis is None else a.shape[axis],
}
