"""NumPy's indexing, as the server's operations."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ._convert import to_array
from ._wire import Resident, Word

Step = tuple[str, dict[str, Any]]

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


def steps(
    x: Shaped, items: list[Any], true_positions: Callable[[Resident], Resident]
) -> Iterator[Step]:
    """The operations that give `x[items]`, with their arguments. Each works on the last result."""
    if all(isinstance(item, slice) for item in items):  # needs no shape, which may cost a call
        yield _select(items)
        return
    shape = x.shape
    merged = _merge_masked_axes(shape, items)
    if merged != shape:
        yield "reshape", {"shape": merged}
    others = [item for item in items if not _is_all(item)]
    if len(others) == 1 and _is_mask(others[0]):  # needs no array of positions
        axis = next(at for at, item in enumerate(items) if item is others[0])
        yield "compress", {"condition": others[0].ravel(), "axis": axis}
        return
    yield _select(_with_positions(items, true_positions))


def target(
    shape: tuple[int, ...], items: list[Any], true_positions: Callable[[Resident], Resident]
) -> tuple[tuple[int, ...], list[Any]]:
    """The shape that `x` has to have for an `update` of `x[items]`, and that call's `index`."""
    merged = _merge_masked_axes(shape, items)
    if sum(map(_is_array, items)) > 1 or any(_is_mask(x) and not x.size for x in items):
        items = _with_positions(items, true_positions)
    return merged, [_entry(item.ravel() if _is_mask(item) else item) for item in items]


def is_basic(items: list[Any]) -> bool:
    """Whether NumPy would give a view."""
    return all(item is None or item is Ellipsis or type(item) in (int, slice) for item in items)


def has_positions(items: list[Any]) -> bool:
    """Whether only the server can tell if it is in range."""
    arrays = [item for item in items if not is_basic([item])]
    return len(arrays) > 1 or not all(map(_is_mask, arrays))


def spelled_out(shape: tuple[int, ...], items: list[Any]) -> list[int | slice | None]:
    """A basic index with an item for every axis. Raises IndexError where NumPy would."""
    _merge_masked_axes(shape, items)
    at = items.index(Ellipsis) if Ellipsis in items else len(items)
    spare = len(shape) - sum(map(_axes_used, items))
    return [*items[:at], *[slice(None)] * spare, *items[at + 1 :]]


def _with_positions(items: list[Any], true_positions: Callable[[Resident], Resident]) -> list[Any]:
    def positions(mask: Any) -> Any:
        return np.flatnonzero(mask) if isinstance(mask, np.ndarray) else true_positions(mask)

    return [positions(item) if _is_mask(item) else item for item in items]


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


def _is_all(item: Any) -> bool:
    return type(item) is slice and item.start is item.stop is item.step is None


def _merge_masked_axes(shape: tuple[int, ...], items: list[Any]) -> tuple[int, ...]:
    """The shape in which each mask has one axis. Raises IndexError where NumPy would."""
    spare = len(shape) - sum(map(_axes_used, items))
    if spare < 0 or sum(item is Ellipsis for item in items) > 1:
        raise IndexError(f"too many indices for an array of shape {shape}")
    lengths: list[int] = []
    axis = 0
    for item in items:
        covered = shape[axis : axis + (spare if item is Ellipsis else _axes_used(item))]
        if isinstance(item, int) and not -covered[0] <= item < covered[0]:
            raise IndexError(f"index {item} is out of bounds for axis {axis} of shape {shape}")
        if _is_mask(item) and any(
            n not in (0, m) for n, m in zip(item.shape, covered, strict=True)
        ):
            raise IndexError(f"a mask of shape {item.shape} does not match axes of shape {covered}")
        lengths += [math.prod(covered)] if _is_mask(item) else covered
        axis += len(covered)
    return (*lengths, *shape[axis:])


def _entry(item: Any) -> Any:
    if type(item) is slice:
        return [
            None if bound is None else max(-_FAR, min(operator.index(bound), _FAR))
            for bound in (item.start, item.stop, item.step)
        ]
    if item is None or item is Ellipsis:
        return Word("<new>" if item is None else "...")
    return item.array if type(item) is _Position else item


def _select(items: list[Any]) -> Step:
    return "index" if any(map(_is_array, items)) else "slice", {"index": [*map(_entry, items)]}
