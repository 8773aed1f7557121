"""Sorting, searching and sets."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._array import Operations, RemoteArray, apply
from .._operands import operand, typed


class _UniqueAll(NamedTuple):
    values: RemoteArray
    indices: RemoteArray
    inverse_indices: RemoteArray
    counts: RemoteArray


class _UniqueCounts(NamedTuple):
    values: RemoteArray
    counts: RemoteArray


class _UniqueInverse(NamedTuple):
    values: RemoteArray
    inverse_indices: RemoteArray


def sort(
    ops: Operations, x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> RemoteArray:
    return apply(ops, "sort", {"x": x}, axis=axis, descending=descending)


def argsort(
    ops: Operations, x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> RemoteArray:
    return apply(ops, "argsort", {"x": x}, axis=axis, descending=descending)


def nonzero(ops: Operations, x: Any, /) -> tuple[RemoteArray, ...]:
    return ops.asarray(x).nonzero()


def searchsorted(
    ops: Operations, x1: Any, x2: Any, /, *, side: str = "left", sorter: Any = None
) -> RemoteArray:
    return ops.asarray(x1).searchsorted(x2, side, sorter)


def isin(ops: Operations, x1: Any, x2: Any, /, *, invert: bool = False) -> RemoteArray:
    return apply(ops, "isin", {"x": operand(x1, x2), "values": operand(x2, x1)}, invert=invert)


def unique_values(ops: Operations, x: Any, /) -> RemoteArray:
    return ops.apply("unique_values", x=typed(x))


def unique_counts(ops: Operations, x: Any, /) -> _UniqueCounts:
    return _UniqueCounts(*ops.apply_many("unique_counts", _UniqueCounts._fields, x=typed(x)))


def unique_inverse(ops: Operations, x: Any, /) -> _UniqueInverse:
    return _UniqueInverse(*ops.apply_many("unique_inverse", _UniqueInverse._fields, x=typed(x)))


def unique_all(ops: Operations, x: Any, /) -> _UniqueAll:
    return _UniqueAll(*ops.apply_many("unique_all", _UniqueAll._fields, x=typed(x)))
