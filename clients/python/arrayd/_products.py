"""NumPy's products of arrays, each as the server's einsum."""

from __future__ import annotations

import operator
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._array import ArrayClient, RemoteArray
from ._operands import axis_from_start, lacking, plain, require_defaults, typed


def einsum(
    client: ArrayClient, subscripts: Any, *operands: Any, optimize: Any = False, **others: Any
) -> RemoteArray:
    """The server chooses the order of the products, so `optimize` makes no difference."""
    if not isinstance(subscripts, str):
        raise lacking("einsum with lists of axes")
    require_defaults("einsum", **others)
    arrays = [*map(typed, operands)]
    return client.apply("einsum", operands=arrays, **plain({"subscripts": subscripts}))


def _contract(
    client: ArrayClient, a: Any, b: Any, a_axes: Sequence[int], b_axes: Sequence[int]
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


def tensordot(client: ArrayClient, a: Any, b: Any, axes: Any = 2) -> RemoteArray:
    if not np.iterable(axes):
        count = operator.index(axes)
        axes = range(-count, 0), range(count)
    a_axes, b_axes = ([*side] if np.iterable(side) else [side] for side in axes)
    return _contract(client, typed(a), typed(b), a_axes, b_axes)


def inner(client: ArrayClient, a: Any, b: Any) -> RemoteArray:
    a, b = typed(a), typed(b)
    axes = [-1] if a.ndim and b.ndim else []
    return _contract(client, a, b, axes, axes)


def dot(client: ArrayClient, a: Any, b: Any, out: None = None) -> RemoteArray:
    require_defaults("dot", out=out)
    a, b = typed(a), typed(b)
    return _contract(client, a, b, [-1], [-2]) if a.ndim and b.ndim > 1 else inner(client, a, b)


def vdot(client: ArrayClient, a: Any, b: Any) -> RemoteArray:
    a, b = typed(a), typed(b)
    with client.program():
        return inner(client, (a.conj() if a.dtype.kind == "c" else a).ravel(), b.ravel())


def outer(client: ArrayClient, a: Any, b: Any, out: None = None) -> RemoteArray:
    require_defaults("outer", out=out)
    with client.program():
        return einsum(client, "i,j", typed(a).ravel(), typed(b).ravel())


FUNCTIONS: dict[str, Callable[..., RemoteArray]] = {
    function.__name__: function for function in (dot, einsum, inner, outer, tensordot, vdot)
}
