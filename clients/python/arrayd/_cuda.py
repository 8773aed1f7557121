"""The few calls of NVIDIA's driver that move tensors. It is loaded only when needed."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

LIBRARY = "libcuda.so.1"
_LAZY_ENABLE_PEER_ACCESS = 1


class _IpcHandle(ctypes.Structure):
    _fields_ = (("reserved", ctypes.c_ubyte * 64),)


_ARGUMENTS: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorString": [c_int, POINTER(c_char_p)],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetUuid_v2": [c_void_p, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxGetDevice": [POINTER(c_int)],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxPopCurrent_v2": [POINTER(c_void_p)],
    "cuCtxSynchronize": [],
    "cuStreamSynchronize": [c_void_p],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemcpy": [c_uint64, c_uint64, c_size_t],
    "cuIpcOpenMemHandle_v2": [POINTER(c_uint64), _IpcHandle, c_uint],
    "cuIpcCloseMemHandle": [c_uint64],
}


class DriverError(RuntimeError):
    pass


class _Driver:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        for name, arguments in _ARGUMENTS.items():
            getattr(self._library, name).argtypes = arguments

    def __call__(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, name)(*arguments):
            text = c_char_p()
            self._library.cuGetErrorString(status, byref(text))
            reason = text.value.decode() if text.value else f"status {status}"
            raise DriverError(f"CUDA's {name} failed in this process: {reason}")


class Gpu:
    """Its primary context, which PyTorch and CuPy use too. Any thread may call.

    Copies go on the legacy default stream, and are complete on return.
    """

    def __init__(self, driver: _Driver, ordinal: int) -> None:
        device, uuid = c_int(), ctypes.create_string_buffer(16)
        driver("cuDeviceGet", byref(device), ordinal)
        driver("cuDeviceGetUuid_v2", uuid, device)
        self.ordinal, self.uuid = ordinal, uuid.raw.hex()
        self._driver, self._device = driver, device.value
        self._context: c_void_p | None = None

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Makes it the thread's current GPU."""
        if self._context is None:
            context = c_void_p()
            self._driver("cuDevicePrimaryCtxRetain", byref(context), self._device)
            self._context = context
        self._driver("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            self._driver("cuCtxPopCurrent_v2", byref(c_void_p()))

    def is_current(self) -> bool:
        device = c_int(-1)
        with contextlib.suppress(DriverError):  # the thread may have none
            self._driver("cuCtxGetDevice", byref(device))
        return device.value == self._device

    def _call(self, name: str, *arguments: Any) -> None:
        with self.entered():
            self._driver(name, *arguments)

    def synchronize(self) -> None:
        """Waits for all of this process's streams."""
        self._call("cuCtxSynchronize")

    def copy(self, to: int, source: int, size_bytes: int) -> None:
        """Either address may be in main memory."""
        if size_bytes:
            with self.entered():
                self._driver("cuMemcpy", to, source, size_bytes)
                self._driver("cuStreamSynchronize", None)

    def allocate(self, size_bytes: int) -> int:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), max(size_bytes, 1))
        return address.value

    def free(self, address: int) -> None:
        self.synchronize()
        self._call("cuMemFree_v2", address)

    def map(self, handle: bytes) -> int:
        address, opaque = c_uint64(), _IpcHandle.from_buffer_copy(handle)
        self._call("cuIpcOpenMemHandle_v2", byref(address), opaque, _LAZY_ENABLE_PEER_ACCESS)
        return address.value

    def unmap(self, address: int) -> None:
        self.synchronize()
        self._call("cuIpcCloseMemHandle", address)


def gpus() -> list[Gpu]:
    """By ordinal. Empty without a driver, and in a child that was forked after CUDA had started."""
    return _find_gpus(LIBRARY, os.getpid())


@functools.cache
def _find_gpus(path: str, pid: int) -> list[Gpu]:
    try:
        driver, count = _Driver(path), c_int()
        driver("cuInit", 0)
        driver("cuDeviceGetCount", byref(count))
        return [Gpu(driver, ordinal) for ordinal in range(count.value)]
    except (OSError, AttributeError, DriverError):
        return []


def gpu(ordinal: int) -> Gpu:
    if not 0 <= ordinal < len(found := gpus()):
        raise BufferError(f"CUDA shows this process {len(found)} GPUs, so it has no GPU {ordinal}")
    return found[ordinal]
