"""Cholesky factors and inverses of very many small float32 matrices."""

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

    def __init__(self, op: str, count: int, n: int, target: Target | None = None) -> None:
        self.op, self.n, self.shape = op, n, (count, n, n)
        self.name = f"{op} of {count} matrices {n}x{n}"
        self.target = target
        self.moved_bytes = 2 * 4 * count * n * n

    def create_inputs(self, client: arrayd.Client) -> None:
        client.call(
            "random", distribution="uniform", shape=self.shape, dtype="float32", seed=1, out="x"
        )
        client.call("set_diagonal", x="x", values=self.n, add=True, overwrite=True)

    def call(self) -> dict[str, Any]:
        return step(self.op, "y", x="x")

    def check(self, client: arrayd.Client) -> None:
        positions = sample_positions(self.shape[0], 64)
        expected = getattr(np.linalg, self.op)(widen(take(client, "x", positions, 0)))
        expect_close(take(client, "y", positions, 0), expected, SINGLE_TOLERANCE)

    def peer_matrices(self, peer: Peer) -> Array:
        x = peer.xp.tanh(peer.normal(self.shape, "float32"))
        x += peer.upload((self.n + 1) * np.eye(self.n, dtype=np.float32))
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
