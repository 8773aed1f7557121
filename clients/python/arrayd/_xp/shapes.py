"""Functions that rearrange elements. Those of which NumPy gives views give views of lazy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._array import Operations, RemoteArray, apply
from .._methods import Axes
from .._operands import axis_from_start, plain


def broadcast_shapes(ops: Operations, *shapes: Sequence[int]) -> tuple[int, ...]:
    return np.broadcast_shapes(*shapes)


def broadcast_to(ops: Operations, x: Any, /, shape: Sequence[int]) -> RemoteArray:
    return ops.asarray(x)._apply("broadcast_to", shape=shape)


def broadcast_arrays(ops: Operations, *arrays: Any) -> tuple[RemoteArray, ...]:
    given = [ops.asarray(x) for x in arrays]
    shape = np.broadcast_shapes(*(x.shape for x in given))
    return tuple(x if x.shape == shape else broadcast_to(ops, x, shape) for x in given)


def concat(ops: Operations, arrays: Sequence[Any], /, *, axis: int | None = 0) -> RemoteArray:
    given = [ops.asarray(x).ravel() if axis is None else ops.asarray(x) for x in arrays]
    return ops.apply("concatenate", arrays=given, **plain({"axis": axis}))


def stack(ops: Operations, arrays: Sequence[Any], /, *, axis: int = 0) -> RemoteArray:
    return ops.apply("stack", arrays=[ops.asarray(x) for x in arrays], **plain({"axis": axis}))


def unstack(ops: Operations, x: Any, /, *, axis: int = 0) -> tuple[RemoteArray, ...]:
    x = ops.asarray(x)
    before = [slice(None)] * axis_from_start(axis, x.ndim)
    return tuple(x[(*before, at, ...)] for at in range(x.shape[axis]))


def expand_dims(ops: Operations, x: Any, /, axis: int | Sequence[int] = 0) -> RemoteArray:
    array, axes = ops.asarray(x), np.ravel(axis)
    ndim = array.ndim + len(axes)
    if any(not -ndim <= at < ndim for at in axes):  # the standard asks for this class
        raise IndexError(f"axis {axis} is out of range for a result of {ndim} dimensions")
    return array._apply("expand_dims", axis=axis)


def squeeze(ops: Operations, x: Any, /, axis: Axes = None) -> RemoteArray:
    return ops.asarray(x).squeeze(axis)


def flip(ops: Operations, x: Any, /, *, axis: Axes = None) -> RemoteArray:
    return ops.asarray(x)._apply("flip", axis=axis)


def moveaxis(ops: Operations, x: Any, source: Axes, destination: Axes, /) -> RemoteArray:
    return ops.asarray(x)._apply("moveaxis", source=source, destination=destination)


def permute_dims(ops: Operations, x: Any, /, axes: Sequence[int]) -> RemoteArray:
    return ops.asarray(x).transpose(axes)


def matrix_transpose(ops: Operations, x: Any, /) -> RemoteArray:
    return ops.asarray(x).mT


def reshape(
    ops: Operations, x: Any, /, shape: Sequence[int], *, copy: bool | None = None
) -> RemoteArray:
    return ops.asarray(x).reshape(shape, copy=copy)


def repeat(ops: Operations, x: Any, repeats: Any, /, *, axis: int | None = None) -> RemoteArray:
    return ops.asarray(x).repeat(repeats, axis)


def roll(ops: Operations, x: Any, /, shift: Axes, *, axis: Axes = None) -> RemoteArray:
    return apply(ops, "roll", {"x": x}, shift=shift, axis=axis)


def tile(ops: Operations, x: Any, repetitions: Sequence[int], /) -> RemoteArray:
    return apply(ops, "tile", {"x": x}, reps=repetitions)


def take(ops: Operations, x: Any, indices: Any, /, *, axis: int | None = None) -> RemoteArray:
    return ops.asarray(x).take(indices, axis)


def take_along_axis(ops: Operations, x: Any, indices: Any, /, *, axis: int = -1) -> RemoteArray:
    return apply(ops, "take_along_axis", {"x": x, "indices": indices}, axis=axis)
