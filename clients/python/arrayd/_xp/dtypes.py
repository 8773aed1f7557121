"""Dtypes, which are NumPy's, and what the namespace says about itself."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._array import Operations, RemoteArray
from .._caller import Caller
from .._lazy import DEFAULT_DEVICE
from .._queue import Device
from .._views import DType

_NAMES = """
    bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64
    complex128
"""
DTYPES = {name: np.dtype(name) for name in _NAMES.split()}
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
_MOST_DIMENSIONS = 16


class _FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    tiny: float  # NumPy's older name for it, which libraries still use
    dtype: DType


def _dtype_of(x: Any) -> Any:
    return x.dtype if isinstance(x, RemoteArray | np.ndarray) else x


def _is_of_kind(dtype: DType, kind: Any) -> bool:
    if isinstance(kind, tuple):
        return any(_is_of_kind(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return bool(dtype == kind)
    if kind not in _KINDS:
        raise ValueError(f"{kind!r} is no kind of dtype; they are {', '.join(map(repr, _KINDS))}")
    return dtype.kind in _KINDS[kind]


def astype(
    ops: Operations, x: Any, dtype: DType, /, *, copy: bool = True, device: Device | None = None
) -> RemoteArray:
    return ops.asarray(ops.asarray(x).astype(dtype, copy=copy), None, device)


def can_cast(ops: Operations, from_: Any, to: DType, /) -> bool:
    return np.can_cast(_dtype_of(from_), to)


def finfo(ops: Operations, type: Any, /) -> _FloatInfo:
    info = np.finfo(_dtype_of(type))
    limits = info.eps, info.max, info.min, info.smallest_normal, info.smallest_normal
    return _FloatInfo._make([info.bits, *map(float, limits), info.dtype])


def iinfo(ops: Operations, type: Any, /) -> np.iinfo[Any]:
    return np.iinfo(_dtype_of(type))


def isdtype(ops: Operations, dtype: DType, kind: Any) -> bool:
    return _is_of_kind(np.dtype(dtype), kind)


def result_type(ops: Operations, *arrays_and_dtypes: Any) -> DType:
    return np.result_type(*map(_dtype_of, arrays_and_dtypes))


class _Inspection:
    """Every device has every dtype."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def capabilities(self) -> dict[str, Any]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _MOST_DIMENSIONS,
        }

    def default_device(self) -> Device:
        return DEFAULT_DEVICE

    def devices(self) -> tuple[Device, ...]:
        return tuple(range(len(self._caller.devices())))

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        return {
            "real floating": DTYPES["float64"],
            "complex floating": DTYPES["complex128"],
            "integral": DTYPES["int64"],
            "indexing": DTYPES["int64"],
        }

    def dtypes(self, *, device: Device | None = None, kind: Any = None) -> dict[str, DType]:
        """The standard has no float16, and allows no other dtypes here than its own."""
        return {
            name: dtype
            for name, dtype in DTYPES.items()
            if name != "float16" and (kind is None or _is_of_kind(dtype, kind))
        }
