"""`client.fft`, which mirrors numpy.fft."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from ._array import ArrayClient, RemoteArray, apply
from ._methods import Axes


@dataclass
class _Transform:
    client: ArrayClient
    op: str


class _OneAxis(_Transform):
    def __call__(
        self,
        a: ArrayLike,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        **options: Any,
    ) -> RemoteArray:
        return apply(self.client, self.op, {"x": a}, n=n, axis=axis, norm=norm, **options)


class _SeveralAxes(_Transform):
    def __call__(
        self,
        a: ArrayLike,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: str | None = None,
        **options: Any,
    ) -> RemoteArray:
        return apply(self.client, self.op, {"x": a}, s=s, axes=axes, norm=norm, **options)


class _Shift(_Transform):
    def __call__(self, x: ArrayLike, axes: Axes = None) -> RemoteArray:
        return apply(self.client, self.op, {"x": x}, axes=axes)


class FFT:
    """Inputs may be local or remote. Further keywords, such as `devices`, are keys of the call."""

    def __init__(self, client: ArrayClient) -> None:
        self.fft, self.ifft = _OneAxis(client, "fft"), _OneAxis(client, "ifft")
        self.rfft, self.irfft = _OneAxis(client, "rfft"), _OneAxis(client, "irfft")
        self.hfft, self.ihfft = _OneAxis(client, "hfft"), _OneAxis(client, "ihfft")
        self.fft2, self.ifft2 = _SeveralAxes(client, "fft2"), _SeveralAxes(client, "ifft2")
        self.rfft2, self.irfft2 = _SeveralAxes(client, "rfft2"), _SeveralAxes(client, "irfft2")
        self.fftn, self.ifftn = _SeveralAxes(client, "fftn"), _SeveralAxes(client, "ifftn")
        self.rfftn, self.irfftn = _SeveralAxes(client, "rfftn"), _SeveralAxes(client, "irfftn")
        self.fftshift, self.ifftshift = _Shift(client, "fftshift"), _Shift(client, "ifftshift")
