"""Other libraries' tensors, and their way between this process's GPUs and its main memory."""

from __future__ import annotations

import contextlib
import os
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from . import _cuda, _dlpack
from ._cuda import Gpu
from ._dlpack import View


def is_tensor(value: Any) -> bool:
    """Whether it has DLPack, and is neither NumPy's nor ours."""
    return (
        not isinstance(value, np.ndarray)
        and hasattr(value, "__dlpack__")
        and not hasattr(value, "_resident_name")
    )


def _just_values(tensor: Any) -> Any:
    """PyTorch exports no tensor that requires grad, or whose conjugation or negation is pending."""
    if hasattr(tensor, "resolve_conj"):
        return tensor.detach().resolve_conj().resolve_neg()
    return tensor


def _device_of(tensor: Any) -> tuple[int, int]:
    try:
        kind, ordinal = tensor.__dlpack_device__()
    except Exception:  # as for Arrow's nulls and JAX's shards, which NumPy can still convert
        return _dlpack.CPU, 0
    return int(kind), int(ordinal)


def gpu_of(tensor: Any) -> Gpu | None:
    kind, ordinal = _device_of(tensor)
    return _cuda.gpu(ordinal) if kind in (_dlpack.CUDA, _dlpack.CUDA_MANAGED) else None


def view_of(tensor: Any, gpu: Gpu) -> View:
    """It is row-major if the tensor's library can make it so, and is ready for `gpu.copy`."""
    with gpu.entered():  # PyTorch exports only from the current GPU
        tensor = _just_values(tensor)
        view = _dlpack.borrow(tensor, _dlpack.LEGACY_STREAM)
        pack = getattr(tensor, "contiguous", None) or getattr(tensor, "copy", None)
        if view.is_row_major or not pack:
            return view
        return _dlpack.borrow(pack(), _dlpack.LEGACY_STREAM)


def download(view: View, gpu: Gpu) -> NDArray[Any]:
    if view.strides is None or view.is_row_major:
        values = np.empty(view.shape, view.dtype)
        gpu.copy(values.ctypes.data, view.address, view.nbytes)
        return values
    reaches = [(length - 1) * step for length, step in zip(view.shape, view.strides, strict=True)]
    below, item_bytes = -sum(reach for reach in reaches if reach < 0), view.dtype.itemsize
    span = np.empty(sum(map(abs, reaches)) + 1, view.dtype)
    gpu.copy(span.ctypes.data, view.address - below * item_bytes, span.nbytes)
    return as_strided(span[below:], view.shape, [step * item_bytes for step in view.strides])


def to_host(tensor: Any) -> Any:
    """Something that `np.asarray` takes."""
    if gpu := gpu_of(tensor):
        return download(view_of(tensor, gpu), gpu)
    tensor = _just_values(tensor)
    if hasattr(tensor, "__array__"):
        return tensor
    if _device_of(tensor)[0] == _dlpack.CPU:
        return np.from_dlpack(tensor)
    return np.from_dlpack(tensor, device="cpu")


class _Allocation:
    address = 0

    def __init__(self, gpu: Gpu, size_bytes: int) -> None:
        self._gpu, self._pid = gpu, os.getpid()
        self.address = gpu.allocate(size_bytes)

    def __del__(self, getpid: Any = os.getpid, suppress: Any = contextlib.suppress) -> None:
        """The defaults outlast this module, when Python ends."""
        if self.address and self._pid == getpid():
            with suppress(Exception):
                self._gpu.free(self.address)


def upload(values: NDArray[Any], gpu: Gpu) -> View:
    """A copy in memory of this process's own."""
    values = np.asarray(values, values.dtype.newbyteorder("="), order="C")
    memory = _Allocation(gpu, values.nbytes)
    gpu.copy(memory.address, values.ctypes.data, values.nbytes)
    return View(memory.address, values.dtype, values.shape, None, memory)
