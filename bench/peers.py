"""CuPy and PyTorch, behind the few calls in which they differ for every case."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray


class Peer(ABC):
    """`xp` is the library's module. Arrays are on the first GPU."""

    name: str
    xp: Any

    @abstractmethod
    def normal(self, shape: tuple[int, ...], dtype: str) -> Any: ...

    @abstractmethod
    def upload(self, array: NDArray[Any]) -> Any: ...

    @abstractmethod
    def pinned_upload(self, size_bytes: int) -> Callable[[], object]:
        """Makes both ends of a copy from pinned main memory, and returns the copy."""

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def release_memory(self) -> None:
        """Gives what the library's allocator has cached back to the driver."""


class CuPy(Peer):
    name = "CuPy"

    def __init__(self) -> None:
        import cupy

        self.xp = cupy

    def normal(self, shape: tuple[int, ...], dtype: str) -> Any:
        if dtype == "complex64":
            return self.normal((*shape[:-1], 2 * shape[-1]), "float32").view(dtype)
        return self.xp.random.standard_normal(shape, dtype=dtype)

    def upload(self, array: NDArray[Any]) -> Any:
        return self.xp.asarray(array)

    def pinned_upload(self, size_bytes: int) -> Callable[[], object]:
        import cupyx

        source, target = cupyx.zeros_pinned(size_bytes, "uint8"), self.xp.empty(size_bytes, "uint8")
        return lambda: target.set(source)

    def synchronize(self) -> None:
        self.xp.cuda.runtime.deviceSynchronize()

    def release_memory(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()


class PyTorch(Peer):
    name = "PyTorch"

    def __init__(self) -> None:
        import torch

        self.xp = torch

    def normal(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self.xp.randn(shape, dtype=getattr(self.xp, dtype), device="cuda")

    def upload(self, array: NDArray[Any]) -> Any:
        return self.xp.from_numpy(array).cuda()

    def pinned_upload(self, size_bytes: int) -> Callable[[], object]:
        source = self.xp.zeros(size_bytes, dtype=self.xp.uint8, pin_memory=True)
        target = self.xp.empty_like(source, device="cuda")
        return lambda: target.copy_(source, non_blocking=True)

    def synchronize(self) -> None:
        self.xp.cuda.synchronize()

    def release_memory(self) -> None:
        self.xp.cuda.empty_cache()


def load_peers() -> list[Peer]:
    peers: list[Peer] = []
    # PyTorch goes first: it needs the CUDA libraries that it ships with, and CuPy can use any.
    for load in (PyTorch, CuPy):
        try:
            peer = load()
            peer.synchronize()
        except Exception as error:
            print(f"{load.name} is unavailable: {error!r}", file=sys.stderr)
        else:
            peers.append(peer)
    return peers
