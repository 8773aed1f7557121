"""NumPy's indexing, with at most one array in an index, as the server's operations."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ._convert import to_array
from ._wire import Resident

Step = tuple[str, dict[str, Any]]

_ALL = slice(None)
_KINDS = "an index holds integers, slices, ..., None, and integer or boolean arrays"
_FAR = 1 << 62  # past the end of any axis


class Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


@dataclass(eq=False)
class _Position:
    """An integer that only the server will know."""

    array: Resident


def read(index: Any, is_traced: bool) -> list[Any]:
    """The items of an index: positions, slices, None, the ellipsis, and arrays."""
    return [_read(item, is_traced) for item in (index if isinstance(index, tuple) else (index,))]


def steps(x: Shaped, items: list[Any]) -> Iterator[Step]:
    """The operations that give `x[items]`, with their arguments. Each works on the last result."""
    if all(isinstance(item, slice) for item in items):  # needs no shape, which may cost a call
        yield _slice(items)
        return
    if sum(map(_is_array, items)) > 1:
        raise IndexError("an index of a remote array can hold only one array")
    # Where anything comes between the array and an integer, NumPy moves the array's axes first.
    picks = [
        at for at, item in enumerate(items) if type(item) in (int, _Position) or _is_array(item)
    ]
    is_split = bool(picks) and picks[-1] - picks[0] >= len(picks)

    shape = x.shape
    aligned, items = _align(shape, items)
    if aligned != shape:
        yield "reshape", {"shape": aligned}
    position = next((at for at, item in enumerate(items) if _is_array(item)), None)
    if position is None:
        yield _slice(items)
        return
    array, items[position] = items[position], _ALL
    if any(item != _ALL for item in items):
        yield _slice(items)
    axis = sum(isinstance(item, slice) for item in items[:position])
    if _is_mask(array):
        yield "compress", {"condition": array.ravel(), "axis": axis}
    else:
        yield "take", {"indices": array, "axis": axis}
    if is_split:
        count = 1 if _is_mask(array) else array.ndim
        ndim = sum(isinstance(item, slice) for item in items) - 1 + count
        moved = range(axis, axis + count)
        yield "transpose", {"axes": [*moved, *range(axis), *range(moved.stop, ndim)]}


def _read(item: Any, is_traced: bool) -> Any:
    if item is None or item is Ellipsis or type(item) in (int, slice):
        return item
    try:
        array: Any = item if isinstance(item, Resident) else to_array(item)
    except (TypeError, OverflowError):
        raise IndexError(_KINDS) from None
    if isinstance(item, list | tuple) and array.size == 0:
        return array.astype(np.int64)
    if array.dtype.kind not in "biu" or (_is_mask(array) and array.ndim == 0):
        raise IndexError(_KINDS)
    if array.ndim:
        return array
    return _Position(array) if is_traced and isinstance(array, Resident) else int(array)


def _is_array(item: Any) -> bool:
    return isinstance(item, np.ndarray | Resident)


def _is_mask(item: Any) -> bool:
    return _is_array(item) and item.dtype.kind == "b"


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return int(item.ndim) if _is_mask(item) else 1


def _align(shape: tuple[int, ...], items: list[Any]) -> tuple[tuple[int, ...], list[Any]]:
    """Gives each item one axis: None gets a new one, and the axes under a mask are merged."""
    spare = len(shape) - sum(map(_axes_used, items))
    ellipses = [at for at, item in enumerate(items) if item is Ellipsis]
    if spare < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices for an array of shape {shape}")
    at = ellipses[0] if ellipses else len(items)
    items = [*items[:at], *[_ALL] * spare, *items[at + 1 :]]

    lengths, axis = [], 0
    for item in items:
        covered = shape[axis : axis + _axes_used(item)]
        if isinstance(item, int) and not -covered[0] <= item < covered[0]:
            raise IndexError(f"index {item} is out of bounds for axis {axis} of shape {shape}")
        if _is_mask(item) and item.shape != covered:
            raise IndexError(f"a mask of shape {item.shape} does not match axes of shape {covered}")
        lengths.append(math.prod(covered))
        axis += len(covered)
    return tuple(lengths), [_ALL if item is None else item for item in items]


def _slice(items: list[Any]) -> Step:
    def bounds(item: slice) -> list[int | None]:
        given = (item.start, item.stop, item.step)
        return [
            None if bound is None else max(-_FAR, min(operator.index(bound), _FAR))
            for bound in given
        ]

    index = [bounds(x) if type(x) is slice else x if type(x) is int else x.array for x in items]
    return "slice", {"index": index}
