"""Reads arguments as NumPy does, where a call to the server would read them otherwise."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._wire import Resident, check_dtype, map_arguments


def operand(value: Any, beside: Any = None) -> Any:
    """Only a Python number takes the precision of the array `beside` it, and text is no name."""
    if isinstance(value, Resident) or type(value) in (bool, int, float):
        return value
    if type(value) is complex and hasattr(beside, "dtype"):  # the protocol has no untyped complex
        return np.asarray(value, np.result_type(beside.dtype, value))
    array = np.asarray(value)
    check_dtype(array)
    return array


def plain(options: dict[str, Any]) -> dict[str, Any]:
    """Axes and lengths may be NumPy's integers, which a call would send as arrays."""
    return dict(map_arguments(_to_python, options))


def _to_python(value: Any) -> Any:
    if isinstance(value, range):
        return list(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
