"""`client.fft`, which mirrors numpy.fft."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._array import ArrayClient, RemoteArray, apply
from ._methods import Axes


def _one_axis(op: str) -> Callable[..., RemoteArray]:
    def transform(
        self: FFT,
        a: ArrayLike,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        **options: Any,
    ) -> RemoteArray:
        return apply(self._client, op, {"x": a}, n=n, axis=axis, norm=norm, **options)

    return transform


def _several_axes(op: str) -> Callable[..., RemoteArray]:
    def transform(
        self: FFT,
        a: ArrayLike,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: str | None = None,
        **options: Any,
    ) -> RemoteArray:
        return apply(self._client, op, {"x": a}, s=s, axes=axes, norm=norm, **options)

    return transform


class FFT:
    """Inputs may be local or remote. Further keywords, such as `devices`, are keys of the call."""

    def __init__(self, client: ArrayClient) -> None:
        self._client = client

    fft = _one_axis("fft")
    ifft = _one_axis("ifft")
    rfft = _one_axis("rfft")
    irfft = _one_axis("irfft")
    hfft = _one_axis("hfft")
    ihfft = _one_axis("ihfft")
    fft2 = _several_axes("fft2")
    ifft2 = _several_axes("ifft2")
    rfft2 = _several_axes("rfft2")
    irfft2 = _several_axes("irfft2")
    fftn = _several_axes("fftn")
    ifftn = _several_axes("ifftn")
    rfftn = _several_axes("rfftn")
    irfftn = _several_axes("irfftn")

    def fftshift(self, x: ArrayLike, axes: Axes = None) -> RemoteArray:
        return apply(self._client, "fftshift", {"x": x}, axes=axes)

    def ifftshift(self, x: ArrayLike, axes: Axes = None) -> RemoteArray:
        return apply(self._client, "ifftshift", {"x": x}, axes=axes)
