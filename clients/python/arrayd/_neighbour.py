"""Moves tensors through memory that the server shares, where this process is on the same GPU."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _cuda, _tensors
from ._caller import Caller
from ._cuda import DriverError, Gpu
from ._dlpack import View
from ._errors import Error, ForbiddenError, NotFoundError
from ._handle import Handle
from ._http import Connections
from ._regions import Lease, Regions
from ._scratch import Scratch

# A smaller array crosses the network about as fast, and would still take a region of 2 MiB.
LEAST_BYTES = 256 << 10
_MEMORY_S = 10  # how long what has been learnt about the server is believed


class Neighbour:
    """Any thread may call. A method gives None where the network has to do."""

    def __init__(self, server: Connections) -> None:
        self._caller = Caller(server, piece_threads=1, progress=False)
        self._regions = Regions(server)
        self._uuids: dict[int, str] = {}
        self._ask_at = self._try_at = 0.0

    def close(self) -> None:
        self._regions.close()

    def shared_gpus(self) -> dict[int, Gpu]:
        """The shared devices that this process sees. CUDA starts only if the server has some."""
        if time.monotonic() >= self._ask_at:
            devices = self._caller.devices()
            self._uuids = {device["id"]: device["uuid"] for device in devices if "uuid" in device}
            self._ask_at = time.monotonic() + _MEMORY_S
        uuids = self._uuids.items()
        return {index: gpu for index, uuid in uuids for gpu in _cuda.gpus() if gpu.uuid == uuid}

    def upload(self, tensor: Any, device: int | str | None, scratch: Scratch) -> Handle | None:
        if not (gpu := _tensors.gpu_of(tensor)):
            return None
        shared = self.shared_gpus().items()
        index = next((at for at, each in shared if each is gpu and device in (None, at)), None)
        if index is None:
            return None
        view = _tensors.view_of(tensor, gpu)
        if view.nbytes < LEAST_BYTES or not view.is_row_major:
            return None
        scratch.flush()
        if not (lease := self._lease(index, gpu, view.nbytes)):
            return None
        gpu.copy(lease.region.address, view.address, view.nbytes)
        handle = Handle()
        scratch.adopt(handle)
        keys = {"dtype": view.dtype, "shape": view.shape, "out": handle.name, "ttl": scratch.ttl}
        handle.layout = self._use(lease, "region_put", keys)
        if handle.layout and lease.region.may_linger:
            return handle
        del lease
        self._regions.give_back()
        return handle if handle.layout else None

    def download(self, name: str, gpu: Gpu) -> View | None:
        """The view is of a region, which is the caller's to change."""
        shared = self.shared_gpus()
        if gpu not in shared.values():
            return None
        info = self._caller.info(name)
        device = info["device"]
        if not isinstance(device, int) or shared.get(device) is not gpu:
            return None
        if not (lease := self._lease(device, gpu, max(info["nbytes"], 1))):
            return None
        if not (layout := self._use(lease, "region_get", {"name": name})):
            return None
        lease.region.was_lent = True
        dtype, shape = np.dtype(layout["dtype"]), tuple(layout["shape"])
        return View(lease.region.address, dtype, shape, None, lease)

    def _lease(self, device: int, gpu: Gpu, nbytes: int) -> Lease | None:
        if time.monotonic() < self._try_at:
            return None
        try:
            return self._regions.lease(device, gpu, nbytes)
        except (DriverError, ForbiddenError, NotFoundError):  # the last, if the hold was refused
            self._try_at = time.monotonic() + _MEMORY_S
        except Error:  # a limit, which a smaller array may be within
            pass
        return None

    def _use(self, lease: Lease, op: str, keys: dict[str, Any]) -> Any:
        """If the refusal has nothing to do with the region, the network will meet it again."""
        region = lease.region
        may_linger, region.may_linger = region.may_linger, False  # an interrupted call may go on
        try:
            result = self._caller.call(op, region=region.id, **keys)
        except Error:
            return None
        region.may_linger = may_linger
        return result


def offered_gpu(neighbour: Neighbour | None, find_device: Callable[[], int | str]) -> Gpu | None:
    """Where DLPack's consumers are told that an array is. None is main memory.

    They do not say who asks. CuPy takes nothing from main memory, and PyTorch may have no CUDA.
    """
    has_cupy = "cupy" in sys.modules
    torch_version = getattr(sys.modules.get("torch"), "version", None)
    if not has_cupy and not getattr(torch_version, "cuda", None):
        return None
    shared = neighbour.shared_gpus() if neighbour else {}
    choices = list(dict.fromkeys(shared.values())) or (_cuda.gpus() if has_cupy else [])
    if len(choices) > 1:
        device = find_device() if shared else None
        if isinstance(device, int) and device in shared:
            return shared[device]
        choices = [gpu for gpu in choices if gpu.is_current()] or choices
    return choices[0] if choices else None
