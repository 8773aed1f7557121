"""Several steps as one program, which lets the elementwise ones fuse."""

import functools
from typing import Any

import numpy as np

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


def filtered_energy(xp: Any, x: Any, h: Any) -> Any:
    return (abs(xp.fft.ifft(xp.fft.fft(x) * h)) ** 2).sum(1)


class FilteredEnergy(Case):
    target = Target("peer", 1 / 6)

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.name = f"sum(abs(ifft(fft(x)·h))², axis=1), complex64 {shape_text(shape)}"

    def create_inputs(self, client: arrayd.Client) -> None:
        client.run(normal_steps("x", self.shape, "complex64"))
        client.run(normal_steps("h", self.shape[1:], "complex64", seed=2))

    def call(self) -> dict[str, Any]:
        steps = [
            step("fft", "$spectrum", x="x"),
            step("multiply", "$product", a="$spectrum", b="h"),
            step("ifft", "$filtered", x="$product"),
            step("abs", "$size", x="$filtered"),
            step("square", "$power", x="$size"),
            step("sum", "y", x="$power", axis=1),
        ]
        return {"op": "run", "steps": steps}

    def check(self, client: arrayd.Client) -> None:
        rows = sample_positions(self.shape[0])
        expected = filtered_energy(np, widen(take(client, "x", rows, 0)), widen(client.get("h")))
        expect_close(take(client, "y", rows, 0), expected, SINGLE_TOLERANCE)

    def peer_work(self, peer: Peer) -> Work:
        x, h = peer.normal(self.shape, "complex64"), peer.normal(self.shape[1:], "complex64")
        return peer.bind(functools.partial(filtered_energy, peer.xp), x, h)


def cases(quick: bool) -> list[Case]:
    return [FilteredEnergy((32, 64) if quick else (16384, 4096))]
