"""Which results are small enough to come back in the reply that keeps them.

A block does not know its results' shapes, and asking would cost the requests that this is meant
to save. So it works out those of the commonest operations. A miss only costs a later download.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._handle import Handle
from ._operands import BROADCASTING, REDUCERS, SCANS
from ._steps import Output, Step

Shape = tuple[int, ...]

_MOST_VALUES = 64
_MOST_RESULTS = 16  # each is a copy that the device has to finish
_REDUCING = (REDUCERS - SCANS) | {"norm"}
_OPERANDS = ("x", "a", "b", "y", "condition", "min", "max")


def is_small(shape: Sequence[int]) -> bool:
    return math.prod(shape) <= _MOST_VALUES


def last_few(results: list[Any]) -> list[Any]:
    return results[-_MOST_RESULTS:]


def results_of(steps: Sequence[Step]) -> list[Handle]:
    """Those of the results that somebody holds."""
    shapes: dict[Output, Shape | None] = {}
    small = []
    for step in steps:
        try:
            guess = _guess(step, shapes)
        except (IndexError, TypeError, ValueError, ZeroDivisionError):  # unknown, or a mistake
            guess = None
        for output in step.outputs:
            shape = shapes[output] = tuple(output.layout["shape"]) if output.layout else guess
            if shape is not None and is_small(shape) and (handle := output.handle()):
                small.append(handle)
    return last_few(small)


def _shape(x: Any, shapes: Mapping[Output, Shape | None]) -> Any:
    """None if it is not known."""
    if isinstance(x, Output):
        return shapes.get(x)
    if isinstance(x, Handle):
        return x.layout and tuple(x.layout["shape"])
    if isinstance(x, np.ndarray | np.generic):
        return x.shape
    return () if x is None or isinstance(x, int | float) else None


def _guess(step: Step, known: Mapping[Output, Shape | None]) -> Any:
    op, args = step.op, step.args
    if step.like is not None:
        return _shape(step.like, known)
    shapes = [_shape(args[key], known) for key in _OPERANDS if key in args]
    if op in BROADCASTING:
        distinct = set(shapes) - {()}
        if None in distinct:
            return None
        return np.broadcast_shapes(*distinct) if len(distinct) > 1 else next(iter(distinct), ())
    if op in _REDUCING:
        axis, keeps = args.get("axis"), args.get("keepdims")
        if axis is None and not keeps:
            return ()
        axes = range(len(shapes[0])) if axis is None else [axis] if type(axis) is int else axis
        gone = {at % len(shapes[0]) for at in axes}
        return tuple(
            1 if at in gone else n for at, n in enumerate(shapes[0]) if keeps or at not in gone
        )
    if op == "matmul":
        a, b = shapes
        return (*np.broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))
    if op in ("det", "slogdet"):
        return shapes[0][:-2]
    if op == "slice":
        return np.broadcast_to(0, shapes[0])[tuple(map(_as_numpy_takes, args["index"]))].shape
    return None


def _as_numpy_takes(entry: Any) -> Any:
    """An entry of a slice. Any position does as well as another."""
    if entry is None or type(entry) is list:
        return slice(*entry or [None])
    return {"...": ..., "<new>": None}.get(entry, 0) if isinstance(entry, str) else 0
