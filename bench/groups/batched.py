"""Cholesky factors and inverses of very many small matrices."""

from typing import Any

import numpy as np

import arrayd
from case import Case, Target
from data import SINGLE_TOLERANCE, expect_close, sample_positions, step, take, widen
from library import Array, Work
from peers import Peer

TARGETS = {"cholesky": Target("floor", 1.5), "inv": Target("peer", 1 / 5)}


class Batch(Case):
    """The diagonals dominate, so either triangle is that of a positive-definite matrix."""

    def __init__(
        self, op: str, count: int, n: int, target: Target | None = None, dtype: str = "float32"
    ) -> None:
        self.op, self.n, self.shape, self.dtype = op, n, (count, n, n), dtype
        self.name = f"{op} of {count} matrices {n}x{n}"
        self.target = target
        self.moved_bytes = 2 * np.dtype(dtype).itemsize * count * n * n
        self.parts = 2 if "complex" in dtype else 1

    def create_inputs(self, client: arrayd.Client) -> None:
        shape, real = (*self.shape[:2], self.parts * self.n), np.finfo(self.dtype).dtype.name
        draw = step("random", "$x", distribution="uniform", shape=shape, dtype=real, seed=1)
        client.run([draw, step("view", "x", x="$x", dtype=self.dtype)])
        client.call("set_diagonal", x="x", values=self.parts * self.n, add=True, overwrite=True)

    def call(self) -> dict[str, Any]:
        return step(self.op, "y", x="x")

    def check(self, client: arrayd.Client) -> None:
        positions = sample_positions(self.shape[0], 64)
        expected = getattr(np.linalg, self.op)(widen(take(client, "x", positions, 0)))
        expect_close(take(client, "y", positions, 0), expected, SINGLE_TOLERANCE)

    def peer_matrices(self, peer: Peer) -> Array:
        diagonal = peer.upload((self.n + 1) * np.eye(self.n, dtype=self.dtype))
        x = peer.cast(peer.xp.tanh(peer.normal(self.shape, "float32")), diagonal)
        x += diagonal
        return x

    def peer_work(self, peer: Peer) -> Work:
        function = peer.cholesky if self.op == "cholesky" else peer.xp.linalg.inv
        return peer.bind(function, self.peer_matrices(peer))


def cases(quick: bool) -> list[Case]:
    sizes = [(1_000_000, 4), (200_000, 16), (100_000, 32)]
    return [
        Batch(op, count // 1000 if quick else count, n, target)
        for op, target in TARGETS.items()
        for count, n in sizes
    ]
