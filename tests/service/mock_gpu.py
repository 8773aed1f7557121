"""A library of GPU tensors, for mock_driver.c, whose device memory NumPy can read."""

import ctypes

import numpy as np

CPU, CUDA = 1, 2
# Offsets in dlpack.h's structures.
TENSOR_IN_VERSIONED, DEVICE_IN_TENSOR, CODE_IN_TENSOR = 32, 8, 20

name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def tensor_in(capsule):
    name = name_of(capsule)
    return pointer_of(capsule, name) + (TENSOR_IN_VERSIONED if name.endswith(b"versioned") else 0)


def device_in(capsule):
    return (ctypes.c_int32 * 2).from_address(tensor_in(capsule) + DEVICE_IN_TENSOR)


class Tensor:
    """It has nothing but DLPack. `code` replaces that of its dtype."""

    def __init__(self, values, device=(CUDA, 0), code=None):
        self.values, self.device, self.code = values, device, code
        self.streams = []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, **options):
        self.streams.append(stream)
        capsule = self.values.__dlpack__(**options)
        device_in(capsule)[:] = self.device
        if self.code is not None:
            ctypes.c_uint8.from_address(tensor_in(capsule) + CODE_IN_TENSOR).value = self.code
        return capsule


class OldTensor(Tensor):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


class PackingTensor(Tensor):
    def contiguous(self):
        return Tensor(np.ascontiguousarray(self.values), self.device)


class Capsule:
    def __init__(self, capsule):
        self.capsule = capsule

    def __dlpack__(self, **_):
        return self.capsule


def from_dlpack(x, ordinal=0, **options):
    """Asks as CuPy does, and gives a NumPy array over the very memory."""
    assert "dl_device" in options or x.__dlpack_device__() == (CUDA, ordinal)
    capsule = x.__dlpack__(**{"stream": 1, "max_version": (1, 0), **options})
    assert tuple(device_in(capsule)) == (CUDA, ordinal)
    device_in(capsule)[:] = CPU, 0
    return np.from_dlpack(Capsule(capsule))
