"""Reads and makes DLPack's capsules, of both versions."""

from __future__ import annotations

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from dataclasses import dataclass
from typing import Any

import numpy as np

CPU, CUDA, CUDA_MANAGED = 1, 2, 13
LEGACY_STREAM = 1
VERSION = (1, 0)

_CODE_OF_KIND = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_BFLOAT = 4
_DTYPES = {
    (_CODE_OF_KIND[dtype.kind], 8 * dtype.itemsize, 1): dtype
    for dtype in map(np.dtype, "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split())  # noqa: SIM905
}
_IS_COPIED = 2
_NUMPY_HAS_VERSIONS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


def _python_function(name: str, result: Any, *arguments: Any) -> Any:
    """Other modules set the types of those in `ctypes.pythonapi` as they please."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def _open(capsule: Any) -> tuple[_Tensor, _Versioned | None]:
    """The structures are good while the capsule lives."""
    name = _python_function("PyCapsule_GetName", c_char_p, ctypes.py_object)(capsule)
    if name not in (b"dltensor", b"dltensor_versioned"):
        raise BufferError(f"__dlpack__ gave a capsule named {name!r}, which is no unused tensor")
    find = _python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, c_char_p)
    if name == b"dltensor":
        return _Tensor.from_address(find(capsule, name)), None
    versioned = _Versioned.from_address(find(capsule, name))
    if versioned.major != VERSION[0]:
        raise BufferError(f"arrayd reads version {VERSION[0]} of DLPack, not {versioned.major}")
    return versioned.tensor, versioned


@dataclass(frozen=True)
class View:
    """Memory that `owner` keeps alive. Strides count items, and None is row-major."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    owner: object

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_row_major(self) -> bool:
        if self.strides is None or 0 in self.shape:
            return True
        return all(
            length == 1 or self.strides[axis] == math.prod(self.shape[axis + 1 :])
            for axis, length in enumerate(self.shape)
        )


def borrow(producer: Any, stream: int) -> View:
    """Later work on the stream sees the producer's earlier writes.

    The capsule is left unconsumed, so it calls the producer's deleter itself when the view goes.
    """
    try:
        capsule = producer.__dlpack__(stream=stream, max_version=VERSION)
    except TypeError:
        capsule = producer.__dlpack__(stream=stream)
    tensor, _ = _open(capsule)
    dtype = _DTYPES.get((tensor.code, tensor.bits, tensor.lanes))
    if dtype is None:
        name = f"dtype for DLPack's type {tensor.code} of {tensor.lanes} x {tensor.bits} bits"
        name = "bfloat16" if tensor.code == _BFLOAT else name
        raise TypeError(f"arrayd has no {name}; convert the tensor first, as with t.float()")
    axes = range(tensor.ndim)
    shape = tuple(tensor.shape[axis] for axis in axes)
    strides = tuple(tensor.strides[axis] for axis in axes) if tensor.strides else None
    return View((tensor.data or 0) + tensor.byte_offset, dtype, shape, strides, capsule)


class _Described:
    """What NumPy takes for an array's memory. It never reads it."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.__array_interface__ = {
            "version": 3,
            "data": (view.address, False),
            "shape": view.shape,
            "typestr": "|u1" if view.dtype.kind == "b" else view.dtype.str,  # for NumPy 1.24
        }


def numpy_options(max_version: tuple[int, int] | None) -> dict[str, Any]:
    """For its `__dlpack__`. A consumer must also take the older capsule."""
    return {"max_version": max_version} if _NUMPY_HAS_VERSIONS else {}


def lend(view: View, ordinal: int, max_version: tuple[int, int] | None) -> Any:
    """A capsule for a row-major copy on a GPU. The view's owner lives until the consumer is done.

    NumPy makes it, and the device is then put right. So the deleter is compiled code, which unlike
    a callback of ctypes is safe while an exception is in flight, and after Python has ended.
    """
    capsule = np.asarray(_Described(view)).__dlpack__(**numpy_options(max_version))
    tensor, versioned = _open(capsule)
    tensor.device_type, tensor.device_id = CUDA, ordinal
    tensor.code = _CODE_OF_KIND[view.dtype.kind]
    if versioned:
        versioned.flags |= _IS_COPIED
    return capsule
