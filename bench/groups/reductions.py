"""Single-precision reductions in each layout that needs a strategy of its own."""

import math
from operator import methodcaller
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
)
from library import Work
from peers import Peer

RESULT_BYTES = {"sum": 4, "argmax": 8, "var": 4}


class Reduction(Case):
    target = Target("floor", 1.25)

    def __init__(self, reducer: str, shape: tuple[int, ...], axis: int) -> None:
        self.reducer, self.shape, self.axis = reducer, shape, axis
        self.name = f"{reducer} {shape_text(shape)}" + (f" axis {axis}" if shape[1:] else "")
        count = math.prod(shape)
        self.moved_bytes = 4 * count + RESULT_BYTES[reducer] * count // shape[axis]

    def create_inputs(self, client: arrayd.Client) -> None:
        client.run(normal_steps("x", self.shape, "float32"))

    def call(self) -> dict[str, Any]:
        return step(self.reducer, "y", x="x", axis=self.axis)

    def check(self, client: arrayd.Client) -> None:
        if len(self.shape) == 1:
            x, y = client.get("x"), client.get("y")
        else:
            kept = 1 if self.axis == 0 else 0  # the first axis of the result
            # Each of a few columns is a large download, so one has to do.
            length = self.shape[kept]
            positions = sample_positions(length) if length > 8 else np.array([length - 1])
            x, y = take(client, "x", positions, kept), take(client, "y", positions, 0)
        options = {} if self.reducer == "argmax" else {"dtype": np.float64}
        expect_close(y, getattr(x, self.reducer)(self.axis, **options), SINGLE_TOLERANCE)

    def peer_work(self, peer: Peer) -> Work:
        # They take their fastest path through a whole array when they are given no axis.
        axes = [self.axis] if self.shape[1:] else []
        options = {"correction": 0} if (peer.name, self.reducer) == ("PyTorch", "var") else {}
        return peer.bind(
            methodcaller(self.reducer, *axes, **options), peer.normal(self.shape, "float32")
        )


def cases(quick: bool) -> list[Case]:
    side, block = (64, (16, 16, 16)) if quick else (16384, (512, 1024, 512))
    square, tall = (side, side), (side * side // 4, 4)
    layouts: list[tuple[tuple[int, ...], int]] = [
        ((side * side,), 0),
        (square, 0),
        (square, 1),
        (tall, 0),
        (tall, 1),
        (block, 1),
    ]
    return [Reduction(reducer, *layout) for reducer in RESULT_BYTES for layout in layouts]
