"""Reductions, running totals and sums of products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _products
from .._array import Operations, RemoteArray, apply
from .._methods import Axes
from .._operands import axis_from_start, typed
from .._views import DType


def _plain(op: str) -> Callable[..., RemoteArray]:
    def reduce(
        ops: Operations, x: Any, /, *, axis: Axes = None, keepdims: bool = False
    ) -> RemoteArray:
        return ops.asarray(x)._reduce(op, axis, None, keepdims)

    return reduce


def _with_dtype(op: str) -> Callable[..., RemoteArray]:
    def reduce(
        ops: Operations,
        x: Any,
        /,
        *,
        axis: Axes = None,
        dtype: DType | None = None,
        keepdims: bool = False,
    ) -> RemoteArray:
        return ops.asarray(x)._reduce(op, axis, dtype, keepdims)

    return reduce


def _spread(op: str) -> Callable[..., RemoteArray]:
    def reduce(
        ops: Operations,
        x: Any,
        /,
        *,
        axis: Axes = None,
        correction: float = 0.0,
        keepdims: bool = False,
    ) -> RemoteArray:
        return ops.asarray(x)._reduce(op, axis, None, keepdims, correction)

    return reduce


def _running(op: str, initial: int) -> Callable[..., RemoteArray]:
    def accumulate(
        ops: Operations,
        x: Any,
        /,
        *,
        axis: int | None = None,
        dtype: DType | None = None,
        include_initial: bool = False,
    ) -> RemoteArray:
        array = ops.asarray(x)
        if axis is None and array.ndim > 1:
            raise ValueError(f"an array of {array.ndim} dimensions needs an axis")
        with ops.program():
            totals = array._reduce(op, axis, dtype)
            if not include_initial:
                return totals
            along = axis_from_start(axis or 0, totals.ndim)
            widths = [[int(at == along), 0] for at in range(totals.ndim)]
            first = totals.dtype.type(initial)
            return apply(ops, "pad", {"x": totals, "constant_values": first}, pad_width=widths)

    return accumulate


all, any, count_nonzero = _plain("all"), _plain("any"), _plain("count_nonzero")
min, max, argmin, argmax = _plain("min"), _plain("max"), _plain("argmin"), _plain("argmax")
sum, prod, mean = _with_dtype("sum"), _with_dtype("prod"), _with_dtype("mean")
var, std = _spread("var"), _spread("std")
cumulative_sum, cumulative_prod = _running("cumsum", 0), _running("cumprod", 1)


def diff(
    ops: Operations,
    x: Any,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Any = None,
    append: Any = None,
) -> RemoteArray:
    arrays = {"x": x, "prepend": prepend, "append": append}
    given = {key: typed(value) for key, value in arrays.items() if value is not None}
    return apply(ops, "diff", given, axis=axis, n=n)


def tensordot(ops: Operations, x1: Any, x2: Any, /, *, axes: Any = 2) -> RemoteArray:
    return _products.tensordot(ops, x1, x2, axes)


def vecdot(ops: Operations, x1: Any, x2: Any, /, *, axis: int = -1) -> RemoteArray:
    return _products.vecdot(ops, x1, x2, axis=axis)
