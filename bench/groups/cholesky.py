"""Large Cholesky factorizations, of either triangle."""

import math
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
    step,
    take,
    widen,
)
from library import Work
from peers import Peer

# It would keep the memory of a larger one, and leave too little for the others.
LARGEST_FOR_JAX = 16384


class Factorization(Case):
    """Of R + Rᵀ for normal R, with a diagonal that lifts every eigenvalue above zero."""

    def __init__(self, n: int, upper: bool, dtype: str = "float64") -> None:
        self.n, self.upper, self.dtype = n, upper, dtype
        self.target = Target("peer", 1.05 if dtype == "float64" else 1 / 2)
        self.tolerance = DOUBLE_TOLERANCE if dtype == "float64" else SINGLE_TOLERANCE
        self.diagonal = 4 * math.sqrt(n)  # the rest has eigenvalues within about 2.83 √n of zero
        self.name = f"{dtype} n = {n}, {'upper' if upper else 'lower'}"

    def create_inputs(self, client: arrayd.Client) -> None:
        client.run(
            [
                *normal_steps("$r", (self.n, self.n), self.dtype),
                step("transpose", "$t", x="$r"),
                step("add", "$symmetric", a="$r", b="$t"),
                step("set_diagonal", "x", x="$symmetric", values=self.diagonal),
            ]
        )

    def call(self) -> dict[str, Any]:
        return step("cholesky", "y", x="x", upper=self.upper)

    def check(self, client: arrayd.Client) -> None:
        rows = sample_positions(self.n, 32)
        lower = take(client, "y", rows, 1).T if self.upper else take(client, "y", rows, 0)
        expect_close(lower, np.where(np.arange(self.n) <= rows[:, None], lower, 0), 0)
        expect_close(widen(lower) @ lower.T, take(client, "x", rows, 0)[:, rows], self.tolerance)

    def peer_work(self, peer: Peer) -> Work | None:
        if peer.name == "jax.jit" and self.n > LARGEST_FOR_JAX:
            return None
        x = peer.normal((self.n, self.n), self.dtype)
        x = x + x.T
        cholesky = peer.xp.linalg.cholesky
        if peer.name == "PyTorch":
            x.fill_diagonal_(self.diagonal)
            return lambda: cholesky(x, upper=self.upper)
        if peer.name == "jax.jit":
            x = peer.xp.fill_diagonal(x, self.diagonal, inplace=False)
            return peer.bind(lambda x: cholesky(x, upper=self.upper, symmetrize_input=False), x)
        peer.xp.fill_diagonal(x, self.diagonal)
        # CuPy offers only the lower factor, whose transpose is a view and costs nothing.
        return lambda: cholesky(x)


def cases(quick: bool) -> list[Case]:
    sizes = (48, 200) if quick else (8192, 32768)
    return [Factorization(n, upper) for n in sizes for upper in (False, True)]


def single_cases(quick: bool) -> list[Case]:
    return [Factorization(200 if quick else 32768, False, "float32")]
