"""Makes NumPy arrays of what users give, where `np.asarray` would silently change its meaning."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _tensors
from ._errors import IntegerOverflowError

Array = NDArray[Any]

_PYTHON_NUMBERS = frozenset([bool, int, float, complex])


def to_array(value: Any, dtype: DTypeLike | None = None) -> Array:
    """Refuses masked items and what is no number. Integers stay integers, unless `dtype` says."""
    if hasattr(value, "__dask_graph__"):  # its own conversion would drop the blocks' masks
        value = value.compute()
    if _tensors.is_tensor(value):
        value = _tensors.to_host(value)
    if isinstance(value, list | tuple | int):
        types = _item_types([value])
        array = np.asarray(value, dtype)
        all_integers = types and all(issubclass(each, int | np.integer) for each in types)
        if all_integers and dtype is None and array.dtype.kind in "fO":
            array = _as_unsigned(value)
    else:
        array = np.asarray(_unmasked(np.asanyarray(value)), dtype)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"arrayd holds booleans and numbers, not {array.dtype}")
    return array


def _unmasked(array: Array) -> Array:
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        raise ValueError(
            "arrayd has no masks, and would use the values hidden under this one. Send "
            "x.filled(value); or x.astype(float).filled(np.nan), for nansum, nanmean and the like"
        )
    return array


def _item_types(items: list[Any] | tuple[Any, ...]) -> set[type]:
    """The types of the numbers in nested lists and in the arrays among them."""
    types = set(map(type, items))
    if types <= _PYTHON_NUMBERS:
        return types
    types = set()
    for item in items:
        if isinstance(item, list | tuple):
            types |= _item_types(item)
        else:
            types.add(_unmasked(item).dtype.type if isinstance(item, np.ndarray) else type(item))
    return types


def _as_unsigned(integers: Any) -> Array:
    """NumPy makes floats of [2**63, 1], and objects of [2**64]."""
    exact = np.asarray(integers, object)
    if exact.size and (exact.min() < 0 or exact.max() >= 1 << 64):
        raise IntegerOverflowError.of("no 64-bit dtype holds all of these integers")
    return exact.astype(np.uint64)
