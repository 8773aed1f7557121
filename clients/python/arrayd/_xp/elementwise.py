"""Functions of each element, nearly all of which are the server's operations of the same names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._array import Operations, RemoteArray, apply
from .._operands import BINARY, UNARY, operand


def _unary(op: str) -> Callable[..., RemoteArray]:
    def function(ops: Operations, x: Any, /) -> RemoteArray:
        return ops.apply(op, x=ops.asarray(x))

    function.__name__ = op
    return function


def _binary(op: str) -> Callable[..., RemoteArray]:
    def function(ops: Operations, x1: Any, x2: Any, /) -> RemoteArray:
        return ops.apply(op, a=operand(x1, x2, op), b=operand(x2, x1, op))

    function.__name__ = op
    return function


def clip(ops: Operations, x: Any, /, min: Any = None, max: Any = None) -> RemoteArray:
    """Unlike NumPy's, its result has the dtype of `x`, if the bounds are of the same kind."""
    x = ops.asarray(x)
    clipped: RemoteArray = x.clip(min, max)
    return ops.asarray(clipped, x.dtype) if clipped.dtype.kind == x.dtype.kind else clipped


def where(ops: Operations, condition: Any, x1: Any, x2: Any, /) -> RemoteArray:
    return apply(ops, "where", {"condition": condition, "x": operand(x1, x2), "y": operand(x2, x1)})


globals().update({op: _unary(op) for op in UNARY | {"real", "imag"}})
globals().update({op: _binary(op) for op in BINARY | {"matmul"}})
