"""What a remote array gives to `from_dlpack`: a copy in main memory, or on a GPU."""

from __future__ import annotations

from typing import Any

from . import _cuda, _dlpack, _tensors
from ._handle import Handle
from ._neighbour import LEAST_BYTES, Neighbour, offered_gpu
from ._values import Values


class Exports(Values):
    @property
    def nbytes(self) -> int:
        raise NotImplementedError

    @property
    def device(self) -> int | str:
        raise NotImplementedError

    @property
    def _neighbour(self) -> Neighbour | None:
        raise NotImplementedError

    def _handle_now(self) -> Handle:
        raise NotImplementedError

    def __dlpack_device__(self, /) -> tuple[int, int]:
        gpu = offered_gpu(self._neighbour, lambda: self.device)
        return (_dlpack.CUDA, gpu.ordinal) if gpu else (_dlpack.CPU, 0)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Gives a copy, which is complete, and so ready for any stream.

        Without `stream` or `dl_device` that is in main memory, since NumPy gives neither.
        """
        if copy is False:
            raise BufferError("a remote array cannot be read without a copy")
        if dl_device is None:
            dl_device = (_dlpack.CPU, 0) if stream is None else self.__dlpack_device__()
        if dl_device[0] == _dlpack.CPU:
            return self._download().__dlpack__(**_dlpack.numpy_options(max_version))
        if dl_device[0] != _dlpack.CUDA:
            raise BufferError(f"arrayd exports to main memory and CUDA, not to device {dl_device}")
        gpu, neighbour, view = _cuda.gpu(dl_device[1]), self._neighbour, None
        if neighbour and self.nbytes >= LEAST_BYTES:
            handle = self._handle_now()
            view = neighbour.download(handle._resident_name(), gpu)
        view = view or _tensors.upload(self._download(), gpu)
        return _dlpack.lend(view, gpu.ordinal, max_version)
