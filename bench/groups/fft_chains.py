"""Transforms with the work around them, which arrayd runs in one kernel for each axis."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import arrayd
from case import Case, Target
from data import (
    DOUBLE_TOLERANCE,
    SINGLE_TOLERANCE,
    expect_close,
    normal_steps,
    sample_positions,
    shape_text,
    step,
    take,
    widen,
)
from library import Work
from peers import Peer

NEAR_FLOOR, TWICE_AS_FAST = Target("floor", 1.25), Target("peer", 1 / 2)


@dataclass
class Formula(Case):
    """Of `x`, whose first axis is a batch, and of `h`, which is like one item's spectrum."""

    formula: str
    function: Callable[..., Any]  # of a library's fft module, x and h
    shape: tuple[int, ...]
    dtype: str
    target: Target | None = None

    def __post_init__(self) -> None:
        self.name = f"{self.formula}, {self.dtype} {shape_text(self.shape)}"
        self.moved_bytes = 2 * np.dtype(self.dtype).itemsize * math.prod(self.shape)
        bins = self.shape[-1] // 2 + 1 if "float" in self.dtype else self.shape[-1]
        self.h = (*self.shape[1:-1], bins), np.result_type(self.dtype, np.complex64).name

    def create_inputs(self, client: arrayd.Client) -> None:
        client.run(normal_steps("x", self.shape, self.dtype))
        client.run(normal_steps("h", *self.h, seed=2))

    def call(self) -> dict[str, Any]:
        return {"op": "run", "steps": [f"y = {self.formula}"]}

    def check(self, client: arrayd.Client) -> None:
        items = sample_positions(self.shape[0], 3)
        x, h = take(client, "x", items, 0), client.get("h")
        tolerance = DOUBLE_TOLERANCE if h.dtype == np.complex128 else SINGLE_TOLERANCE
        expected = self.function(np.fft, widen(x), widen(h))
        expect_close(take(client, "y", items, 0), expected, tolerance)

    def peer_work(self, peer: Peer) -> Work:
        x, h = peer.normal(self.shape, self.dtype), peer.normal(*self.h)
        return peer.bind(functools.partial(self.function, peer.xp.fft), x, h)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "fft(x)": lambda fft, x, h: fft.fft(x),
    "rfft(x)": lambda fft, x, h: fft.rfft(x),
    "fft2(x)": lambda fft, x, h: fft.fft2(x),
    "fft(x, axis=1)": lambda fft, x, h: fft.fft(x, None, 1),
    "ifft(x)": lambda fft, x, h: fft.ifft(x),
    "irfft(x)": lambda fft, x, h: fft.irfft(x),
    "ifft(fft(x) * h)": lambda fft, x, h: fft.ifft(fft.fft(x) * h),
    "irfft(rfft(x) * h)": lambda fft, x, h: fft.irfft(fft.rfft(x) * h),
    "irfft2(rfft2(x) * h)": lambda fft, x, h: fft.irfft2(fft.rfft2(x) * h),
}


def filling(
    size_bytes: int, text: str, item: tuple[int, ...], dtype: str, target: Target | None = None
) -> Case:
    count = max(size_bytes // np.dtype(dtype).itemsize // math.prod(item), 2)
    return Formula(text, FUNCTIONS[text], (count, *item), dtype, target)


class Spectrometer(Case):
    target = Target("peer", 1 / 5)

    def __init__(self, rows: int, length: int) -> None:
        self.shape = rows, 2 * length
        self.window = np.hanning(length).astype(np.float32)
        self.name = f"Power spectrum of int16 IQ samples, {rows}x{length}"

    def create_inputs(self, client: arrayd.Client) -> None:
        """The rows repeat, so that a few of them give the right answer."""
        self.rows = np.random.default_rng(0).integers(-999, 999, (8, self.shape[1]), np.int16)
        positions = np.arange(self.shape[0]) % len(self.rows)
        client.put("rows", self.rows, 0)
        client.put("window", self.window, 0)
        client.run([step("take", "iq", x="rows", indices=positions, axis=0)])

    def call(self) -> dict[str, Any]:
        samples = '$z = view(astype(iq, "float32"), "complex64")'
        return {"op": "run", "steps": [samples, "y = sum(abs(fft($z * window)) ** 2, axis=0)"]}

    def check(self, client: arrayd.Client) -> None:
        spectra = np.fft.fft(self.rows.astype(np.float64).view(np.complex128) * self.window)
        expected = (abs(spectra) ** 2).mean(0) * self.shape[0]
        expect_close(client.get("y"), expected, SINGLE_TOLERANCE)

    def peer_work(self, peer: Peer) -> Work:
        def spectrum(iq: Any, window: Any) -> Any:
            z = peer.cast(iq, window).view(peer.xp.complex64)
            return (abs(peer.xp.fft.fft(z * window)) ** 2).sum(0)

        iq = peer.upload(np.tile(self.rows, (self.shape[0] // len(self.rows), 1)))
        return peer.bind(spectrum, iq, peer.upload(self.window))


class ShortFilter(Case):
    target = Target("floor", 2.5)

    def __init__(self, length: int, taps: int) -> None:
        self.length, self.taps = length, taps
        self.name = f"fftconvolve, float32 {shape_text((length,))} with {taps} taps"
        self.moved_bytes = 2 * 4 * length

    def create_inputs(self, client: arrayd.Client) -> None:
        client.run(normal_steps("x", (self.length,), "float32"))
        client.run(normal_steps("h", (self.taps,), "float32", seed=2))

    def call(self) -> dict[str, Any]:
        return step("fftconvolve", "y", a="x", b="h")

    def check(self, client: arrayd.Client) -> None:
        ends = sample_positions(self.length - self.taps + 1) + self.taps - 1
        x = take(client, "x", ends[:, None] - np.arange(self.taps), 0)
        expect_close(take(client, "y", ends, 0), widen(x) @ client.get("h"), SINGLE_TOLERANCE)

    def peer_work(self, peer: Peer) -> None:
        return None


def cases(quick: bool) -> list[Case]:
    size = 1 << 18 if quick else 512 << 20
    return [
        filling(size, "ifft(fft(x) * h)", (4096,), "complex64", NEAR_FLOOR),
        filling(size, "ifft(fft(x) * h)", (256,), "complex64", NEAR_FLOOR),
        filling(size, "ifft(fft(x) * h)", (1024,), "complex64", NEAR_FLOOR),
        filling(size, "irfft(rfft(x) * h)", (4096,), "float32", TWICE_AS_FAST),
        Spectrometer(16 if quick else 16384, 4096),
        filling(size // 2, "ifft(x)", (2048,), "complex64", NEAR_FLOOR),
        filling(size // 2, "irfft(x)", (2049,), "complex64", NEAR_FLOOR),
        filling(
            size // 4,
            "irfft2(rfft2(x) * h)",
            (64, 64) if quick else (1024, 1024),
            "float32",
            TWICE_AS_FAST,
        ),
        ShortFilter(size // 8, 255),
    ]
