"""New arrays. Only `asarray` and `from_dlpack` upload anything."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._array import Operations, RemoteArray, apply
from .._lazy import Lazy
from .._operands import plain
from .._queue import Device
from .._views import DType


def _or_float(dtype: DType | None) -> DType:
    return np.dtype(float if dtype is None else dtype)


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, RemoteArray) else value


def _holds_remote(items: Any) -> bool:
    if not isinstance(items, list | tuple):
        return isinstance(items, RemoteArray)
    return not set(map(type, items)) <= {bool, int, float} and any(map(_holds_remote, items))


def asarray(
    ops: Lazy,
    obj: Any,
    /,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    copy: bool | None = None,
) -> RemoteArray:
    if copy is False:
        if not isinstance(obj, RemoteArray) or obj.client is not ops.client:
            raise ValueError("it is not on this client's server, so it takes a copy")
        if (dtype is not None and dtype != obj.dtype) or device not in (None, obj.device):
            raise ValueError("another dtype or device takes a copy")
    if isinstance(obj, list | tuple) and _holds_remote(obj):  # NumPy would download them
        rows = [asarray(ops, row, dtype=dtype, device=device) for row in obj]
        return ops.apply("stack", arrays=rows)
    x = ops.asarray(obj, dtype, device)
    return x.copy() if copy and x is obj else x


def from_dlpack(
    ops: Lazy, x: Any, /, *, device: Device | None = None, copy: bool | None = None
) -> RemoteArray:
    if not isinstance(x, RemoteArray):
        if copy is False:
            raise BufferError("it is not on the server, so it takes a copy")
        if not hasattr(x, "__dlpack__"):
            raise AttributeError(f"{type(x).__name__} has no __dlpack__; use asarray")
    return asarray(ops, x, device=device, copy=copy)


def full(
    ops: Operations,
    shape: Any,
    fill_value: Any,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> RemoteArray:
    value = ops.asarray(fill_value, dtype, device)
    return apply(ops, "full", {"value": value}, shape=shape)


def zeros(
    ops: Operations, shape: Any, *, dtype: DType | None = None, device: Device | None = None
) -> RemoteArray:
    return full(ops, shape, 0, dtype=_or_float(dtype), device=device)


def ones(
    ops: Operations, shape: Any, *, dtype: DType | None = None, device: Device | None = None
) -> RemoteArray:
    return full(ops, shape, 1, dtype=_or_float(dtype), device=device)


def full_like(
    ops: Operations,
    x: Any,
    /,
    fill_value: Any,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> RemoteArray:
    x = ops.asarray(x)
    dtype, device = x.dtype if dtype is None else dtype, x.device if device is None else device
    return full(ops, x.shape, fill_value, dtype=dtype, device=device)


def zeros_like(
    ops: Operations, x: Any, /, *, dtype: DType | None = None, device: Device | None = None
) -> RemoteArray:
    return full_like(ops, x, 0, dtype=dtype, device=device)


def ones_like(
    ops: Operations, x: Any, /, *, dtype: DType | None = None, device: Device | None = None
) -> RemoteArray:
    return full_like(ops, x, 1, dtype=dtype, device=device)


empty, empty_like = zeros, zeros_like


def arange(
    ops: Operations,
    start: Any,
    /,
    stop: Any = None,
    step: Any = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> RemoteArray:
    ends = (0, start) if stop is None else (start, stop)
    numbers = dict(zip(["start", "stop", "step"], map(_number, [*ends, step]), strict=True))
    dtype = None if dtype is None else np.dtype(dtype)
    return ops.apply("arange", **plain({**numbers, "dtype": dtype, "device": device}))


def linspace(
    ops: Operations,
    start: Any,
    stop: Any,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> RemoteArray:
    def between(first: Any, last: Any, dtype: DType) -> RemoteArray:
        ends = {"start": first, "stop": last, "endpoint": endpoint}
        return apply(ops, "linspace", {}, **ends, num=num, dtype=dtype, device=device)

    start, stop = _number(start), _number(stop)
    is_complex = np.iscomplexobj([start, stop])
    if not is_complex:
        return between(start, stop, _or_float(dtype))
    real = between(start.real, stop.real, _or_float(None))
    pairs = ops.apply("stack", arrays=[real, between(start.imag, stop.imag, real.dtype)], axis=-1)
    return ops.asarray(pairs.view(complex).ravel(), dtype)


def eye(
    ops: Operations,
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: Device | None = None,
) -> RemoteArray:
    if type(k) is int:  # any diagonal outside the matrix does as well as another
        k = max(-n_rows, min(k, n_rows if n_cols is None else n_cols))
    return apply(ops, "eye", {}, n=n_rows, m=n_cols, k=k, dtype=_or_float(dtype), device=device)


def meshgrid(ops: Operations, *arrays: Any, indexing: str = "xy") -> tuple[RemoteArray, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing is 'xy' or 'ij', and not {indexing!r}")
    vectors, axes = [ops.asarray(x).ravel() for x in arrays], list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    shape = [vectors[axis].size for axis in axes]
    lines = [
        x.reshape([x.size if at == axis else 1 for at in range(len(axes))])
        for x, axis in zip(vectors, axes, strict=True)
    ]
    return tuple(ops.apply("broadcast_to", x=x, shape=shape).copy() for x in lines)


def tril(ops: Operations, x: Any, /, *, k: int = 0) -> RemoteArray:
    return apply(ops, "tril", {"x": x}, k=k)


def triu(ops: Operations, x: Any, /, *, k: int = 0) -> RemoteArray:
    return apply(ops, "triu", {"x": x}, k=k)
