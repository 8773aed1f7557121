"""Complex single-precision transforms: batches by rows and by columns, one long one, one cube."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import arrayd
from case import Case, Target
from data import (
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


def twiddles(shape: tuple[int, ...], positions: NDArray[Any], bins: NDArray[Any]) -> NDArray[Any]:
    """The DFT matrix at some flat positions and flat bins."""
    axes = zip(
        np.unravel_index(positions, shape), np.unravel_index(bins, shape), shape, strict=True
    )
    turns = sum(np.outer(position, k) % length / length for position, k, length in axes)
    return np.asarray(np.exp(-2j * np.pi * turns))


def spot_bins(x: NDArray[Any], bins: NDArray[Any]) -> NDArray[Any]:
    """Some flat bins of the transform over all axes, in double precision, in one pass over `x`."""
    width = math.gcd(x.shape[-1], 4096)
    rows = x.reshape(-1, width)
    within = twiddles(x.shape, np.arange(width), bins)
    # In pieces, so that widening happens in the cache.
    pieces = np.array_split(rows, max(x.size >> 18, 1))
    sums = np.concatenate([widen(piece) @ within for piece in pieces])
    return np.asarray((sums * twiddles(x.shape, np.arange(0, x.size, width), bins)).sum(axis=0))


class Transform(Case):
    """Along one axis of a matrix, or with `axis=None` over every axis."""

    target = Target("peer", 1.05)

    def __init__(self, shape: tuple[int, ...], axis: int | None) -> None:
        self.shape, self.axis = shape, axis
        direction = {None: "", 0: " by columns", 1: " by rows"}[axis]
        self.name = f"complex64 {shape_text(shape)}{direction}"
        self.moved_bytes = 2 * 8 * math.prod(shape)

    def create_inputs(self, client: arrayd.Client) -> None:
        client.run(normal_steps("x", self.shape, "complex64"))

    def call(self) -> dict[str, Any]:
        if self.axis is None:
            return step("fftn", "y", x="x")
        return step("fft", "y", x="x", axis=self.axis)

    def check(self, client: arrayd.Client) -> None:
        if self.axis is None:
            across = None
            positions = sample_positions(math.prod(self.shape))
            expected = spot_bins(client.get("x"), positions)
        else:
            across = 1 - self.axis
            positions = sample_positions(self.shape[across])
            expected = np.fft.fft(widen(take(client, "x", positions, across)), axis=self.axis)
        expect_close(take(client, "y", positions, across), expected, SINGLE_TOLERANCE)

    def peer_work(self, peer: Peer) -> Work:
        x, fft = peer.normal(self.shape, "complex64"), peer.xp.fft
        if self.axis is None and len(self.shape) > 1:
            return peer.bind(fft.fftn, x)
        return peer.bind(lambda x: fft.fft(x, None, self.axis or 0), x)


def cases(quick: bool) -> list[Case]:
    batch, length, line, side = (32, 64, 1 << 14, 16) if quick else (16384, 4096, 1 << 26, 512)
    return [
        Transform((batch, length), 1),
        Transform((length, batch), 0),
        Transform((line,), None),
        Transform((side, side, side), None),
    ]
