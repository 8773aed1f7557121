"""NumPy's products of arrays, most of them as the server's einsum."""

from __future__ import annotations

import operator
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._array import Operations, RemoteArray
from ._operands import axis_from_start, lacking, plain, require_defaults, typed


def einsum(
    client: Operations, subscripts: Any, *operands: Any, optimize: Any = False, **others: Any
) -> RemoteArray:
    """The server chooses the order of the products, so `optimize` makes no difference."""
    if not isinstance(subscripts, str):
        raise lacking("einsum with lists of axes")
    require_defaults("einsum", **others)
    arrays = [*map(typed, operands)]
    return client.apply("einsum", operands=arrays, **plain({"subscripts": subscripts}))


def _contract(
    client: Operations, a: Any, b: Any, a_axes: Sequence[int], b_axes: Sequence[int]
) -> RemoteArray:
    left, right = list(string.ascii_lowercase[: a.ndim]), list(string.ascii_uppercase[: b.ndim])
    a_axes = [axis_from_start(axis, a.ndim) for axis in a_axes]
    b_axes = [axis_from_start(axis, b.ndim) for axis in b_axes]
    # einsum would broadcast an axis of length one, and take a diagonal of one that comes twice.
    are_distinct = len({*a_axes}) == len(a_axes) and len({*b_axes}) == len(b_axes)
    if not are_distinct or [a.shape[i] for i in a_axes] != [b.shape[i] for i in b_axes]:
        raise ValueError(
            f"axes {a_axes} of shape {a.shape} do not match axes {b_axes} of shape {b.shape}"
        )
    for i, j in zip(a_axes, b_axes, strict=True):
        right[j] = left[i]
    kept = [letter for letter in left + right if (letter in left) != (letter in right)]
    return einsum(client, f"{''.join(left)},{''.join(right)}->{''.join(kept)}", a, b)


def tensordot(client: Operations, a: Any, b: Any, axes: Any = 2) -> RemoteArray:
    if not np.iterable(axes):
        count = operator.index(axes)
        axes = range(-count, 0), range(count)
    a_axes, b_axes = ([*side] if np.iterable(side) else [side] for side in axes)
    return _contract(client, typed(a), typed(b), a_axes, b_axes)


def inner(client: Operations, a: Any, b: Any) -> RemoteArray:
    a, b = typed(a), typed(b)
    axes = [-1] if a.ndim and b.ndim else []
    return _contract(client, a, b, axes, axes)


def dot(client: Operations, a: Any, b: Any, out: None = None) -> RemoteArray:
    require_defaults("dot", out=out)
    a, b = typed(a), typed(b)
    return _contract(client, a, b, [-1], [-2]) if a.ndim and b.ndim > 1 else inner(client, a, b)


def vdot(client: Operations, a: Any, b: Any) -> RemoteArray:
    a, b = typed(a), typed(b)
    with client.program():
        return inner(client, (a.conj() if a.dtype.kind == "c" else a).ravel(), b.ravel())


def outer(client: Operations, a: Any, b: Any, out: None = None) -> RemoteArray:
    require_defaults("outer", out=out)
    with client.program():
        return einsum(client, "i,j", typed(a).ravel(), typed(b).ravel())


def _along_last(client: Operations, axis: int, *arrays: Any) -> list[RemoteArray]:
    """Vectors of one length, which was that of `axis`."""
    moved = [client.asarray(x)._apply("moveaxis", source=axis, destination=-1) for x in arrays]
    if len(lengths := {x.shape[-1] for x in moved}) > 1:
        raise ValueError(f"axis {axis} has the lengths {sorted(lengths)}, which must be the same")
    return moved


def vecdot(client: Operations, a: Any, b: Any, /, *, axis: int = -1, **others: Any) -> RemoteArray:
    require_defaults("vecdot", **others)
    with client.program():
        a, b = _along_last(client, axis, a, b)
        return einsum(client, "...i,...i", a.conj() if a.dtype.kind == "c" else a, b)


def cross(client: Operations, a: Any, b: Any, /, *, axis: int = -1, **others: Any) -> RemoteArray:
    require_defaults("cross", **others)

    def turned(x: RemoteArray, by: int) -> RemoteArray:
        return x._apply("roll", shift=-by, axis=-1)

    with client.program():
        a, b = _along_last(client, axis, a, b)
        if a.shape[-1] != 3:
            raise ValueError(f"a cross product takes vectors of length 3, and not {a.shape[-1]}")
        product = turned(a, 1) * turned(b, 2) - turned(a, 2) * turned(b, 1)
        return product._apply("moveaxis", source=-1, destination=axis)


def trace(
    client: Operations,
    a: Any,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: Any = None,
    out: None = None,
) -> RemoteArray:
    with client.program():
        return client.asarray(a).diagonal(offset, axis1, axis2).sum(-1, dtype, out)


FUNCTIONS: dict[str, Callable[..., RemoteArray]] = {
    function.__name__: function
    for function in (cross, dot, einsum, inner, outer, tensordot, trace, vdot)
}
