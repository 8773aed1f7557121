"""`client.fft`, which mirrors numpy.fft."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from ._array import Operations, RemoteArray, apply
from ._methods import Axes


def _one_axis(client: Operations, op: str) -> Callable[..., RemoteArray]:
    def transform(
        a: ArrayLike,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        **options: Any,
    ) -> RemoteArray:
        return apply(client, op, {"x": a}, n=n, axis=axis, norm=norm, **options)

    return transform


def _several_axes(client: Operations, op: str) -> Callable[..., RemoteArray]:
    def transform(
        a: ArrayLike,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: str | None = None,
        **options: Any,
    ) -> RemoteArray:
        return apply(client, op, {"x": a}, s=s, axes=axes, norm=norm, **options)

    return transform


def _shift(client: Operations, op: str) -> Callable[..., RemoteArray]:
    def shift(x: ArrayLike, axes: Axes = None) -> RemoteArray:
        return apply(client, op, {"x": x}, axes=axes)

    return shift


class FFT:
    """Inputs may be local or remote. Further keywords, such as `devices`, are keys of the call.

    `vars` of this holds the functions of an array, and nothing else.
    """

    __slots__ = ("__dict__", "_client")

    def __init__(self, client: Operations) -> None:
        self._client = client
        self.fft, self.ifft = _one_axis(client, "fft"), _one_axis(client, "ifft")
        self.rfft, self.irfft = _one_axis(client, "rfft"), _one_axis(client, "irfft")
        self.hfft, self.ihfft = _one_axis(client, "hfft"), _one_axis(client, "ihfft")
        self.fft2, self.ifft2 = _several_axes(client, "fft2"), _several_axes(client, "ifft2")
        self.rfft2, self.irfft2 = _several_axes(client, "rfft2"), _several_axes(client, "irfft2")
        self.fftn, self.ifftn = _several_axes(client, "fftn"), _several_axes(client, "ifftn")
        self.rfftn, self.irfftn = _several_axes(client, "rfftn"), _several_axes(client, "irfftn")
        self.fftshift, self.ifftshift = _shift(client, "fftshift"), _shift(client, "ifftshift")

    def fftfreq(
        self, n: int, d: Any = 1.0, *, dtype: DTypeLike | None = None, device: int | None = None
    ) -> RemoteArray:
        return apply(self._client, "fftfreq", {"d": d}, n=n, dtype=dtype, device=device)

    def rfftfreq(
        self, n: int, d: Any = 1.0, *, dtype: DTypeLike | None = None, device: int | None = None
    ) -> RemoteArray:
        return apply(self._client, "rfftfreq", {"d": d}, n=n, dtype=dtype, device=device)
