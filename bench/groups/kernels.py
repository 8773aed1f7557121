"""Gaussian kernel products, and a regression built on them, beside KeOps and tiled products."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from falkon import Falkon
from numpy.typing import NDArray

import arrayd
from case import Case, Target
from data import (
    SINGLE_TOLERANCE,
    WrongResult,
    expect_close,
    normal_steps,
    sample_positions,
    step,
    take,
    widen,
)
from library import Work
from peers import Jax, KeOps, Peer

PEER_TILE_ROWS = 25_000
MOST_FUSED_COORDINATES = 8


def gaussian(x: NDArray[Any], y: NDArray[Any], sigma: float) -> NDArray[Any]:
    x, y = widen(x) / sigma, widen(y) / sigma
    return np.asarray(np.exp(x @ y.T - (x * x).sum(1)[:, None] / 2 - (y * y).sum(1) / 2))


def peer_tiles(torch: Any, x: Any, y: Any, sigma: float) -> Iterator[Any]:
    """K(x, y), some rows at a time."""
    x, y = x / sigma, y / sigma
    halves = (y * y).sum(1) / -2
    for rows in x.split(PEER_TILE_ROWS):
        yield torch.addmm(halves, rows, y.T).sub_((rows * rows).sum(1, keepdim=True) / 2).exp_()


def jax_product(peer: Jax, sigma: float, x: Any, y: Any, v: Any) -> Any:
    """By differences where the compiler can fuse them all, and otherwise in tiles."""
    x, y, exp = x / sigma, y / sigma, peer.xp.exp
    if x.shape[1] <= MOST_FUSED_COORDINATES:
        squares = sum((a[:, None] - b) ** 2 for a, b in zip(x.T, y.T, strict=True))
        return (exp(squares / -2) * v).sum(1)
    halves = (y * y).sum(1) / 2

    def row(point: Any) -> Any:
        return (exp(y @ point - halves - (point * point).sum() / 2) * v).sum()

    return peer.jax.lax.map(row, x, batch_size=PEER_TILE_ROWS)


def keops_kernel(peer: KeOps, x: Any, y: Any, sigma: float) -> Any:
    """K(x, y), as a formula."""
    scale = sigma * math.sqrt(2)
    return (-peer.lazy(x[:, None] / scale).sqdist(peer.lazy(y[None] / scale))).exp()


class Product(Case):
    """Sigma is the points' spread, or for a narrow kernel a third, which takes a slower route."""

    specialists = ("KeOps",)

    def __init__(self, n: int, m: int, d: int, speedup: float | None, narrow: bool = False) -> None:
        self.shapes = {"x": (n, d), "centres": (m, d), "v": (m,)}
        self.sigma = math.sqrt(d) / (3 if narrow else 1)
        self.name = f"K·v, {n}x{m}, d = {d}" + (", narrow" if narrow else "")
        self.target = Target("PyTorch", 1 / speedup) if speedup else None

    def create_inputs(self, client: arrayd.Client) -> None:
        for seed, (name, shape) in enumerate(self.shapes.items()):
            client.run(normal_steps(name, shape, "float32", seed))

    def call(self) -> dict[str, Any]:
        kernel = {"name": "gaussian", "sigma": self.sigma}
        return step("kernel_matvec", "y", x="x", y="centres", v="v", kernel=kernel)

    def check(self, client: arrayd.Client) -> None:
        rows = sample_positions(self.shapes["x"][0], 32)
        k = gaussian(take(client, "x", rows, 0), client.get("centres"), self.sigma)
        expect_close(take(client, "y", rows, 0), k @ client.get("v"), 2 * SINGLE_TOLERANCE)

    def peer_work(self, peer: Peer) -> Work | None:
        if peer.name not in ("PyTorch", "jax.jit", "KeOps"):
            return None
        x, y, v = (peer.normal(shape, "float32") for shape in self.shapes.values())
        if isinstance(peer, Jax):
            return peer.bind(functools.partial(jax_product, peer, self.sigma), x, y, v)
        if isinstance(peer, KeOps):
            return lambda: keops_kernel(peer, x, y, self.sigma) @ v
        return lambda: peer.xp.cat([k @ v for k in peer_tiles(peer.xp, x, y, self.sigma)])


class Regression(Case):
    """Fits the sine of the first coordinate with examples/falkon.py, and predicts it."""

    specialists = ("KeOps",)
    WIDTH, SIGMA, ITERATIONS, MAX_RMS_ERROR = 8, 3.0, 10, 0.2

    def __init__(self, n: int, m: int) -> None:
        kernel = {"name": "gaussian", "sigma": self.SIGMA}
        self.n, self.m = n, m
        self.model = Falkon(n, m, kernel, 1e-5, 1e-5 * m, self.ITERATIONS)
        self.name = (
            f"Falkon, {n} points, {m} centres, d = {self.WIDTH}, {self.ITERATIONS} iterations"
        )

    def create_inputs(self, client: arrayd.Client) -> None:
        client.run(
            [
                *normal_steps("x", (self.n, self.WIDTH), "float32"),
                step("slice", "centres", x="x", index=[[0, self.m]]),
                step("slice", "$first", x="x", index=[None, 0]),
                step("sin", "targets", x="$first"),
            ]
        )

    def call(self) -> dict[str, Any]:
        return {"op": "run", "steps": [*self.model.fit(), self.model.predict("y", "x")]}

    def check(self, client: arrayd.Client) -> None:
        error = np.sqrt(np.mean((client.get("y") - client.get("targets")) ** 2))
        if not error < self.MAX_RMS_ERROR:
            raise WrongResult(f"the predictions are off by {error:.3g}")

    def peer_work(self, peer: Peer) -> Work | None:
        if peer.name not in ("PyTorch", "KeOps"):
            return None
        x = peer.normal((self.n, self.WIDTH), "float32")
        targets = x[:, 0].sin()
        return lambda: self.fit_and_predict(peer, x, targets)

    def fit_and_predict(self, peer: Peer, x: Any, targets: Any) -> Any:
        torch, model, centres = peer.xp, self.model, x[: self.m]
        tile_rows = self.n if isinstance(peer, KeOps) else PEER_TILE_ROWS

        def factor(matrix: Any, shift: float) -> Any:
            matrix.diagonal().add_(shift)
            return torch.linalg.cholesky(matrix, upper=True)

        def solve(upper: Any, b: Any, transposed: bool = False) -> Any:
            matrix = upper.T if transposed else upper
            return torch.linalg.solve_triangular(matrix, b[:, None], upper=not transposed)[:, 0]

        def tiles() -> Iterator[Any]:
            if isinstance(peer, KeOps):
                return iter([keops_kernel(peer, x, centres, self.SIGMA)])
            return peer_tiles(torch, x, centres, self.SIGMA)

        t = factor(torch.cat(list(peer_tiles(torch, centres, centres, self.SIGMA))), model.jitter)
        a = factor(t @ t.T / self.m, model.penalty)
        right = sum(k.t() @ w for k, w in zip(tiles(), targets.split(tile_rows), strict=True))
        direction = residual = solve(a, solve(t, right / self.n, True), True)
        beta, error = torch.zeros_like(residual), residual @ residual
        for _ in range(model.iterations):
            v = solve(a, direction)
            u = solve(t, v)
            image = solve(t, sum(k.t() @ (k @ u) for k in tiles()) / self.n, True)
            image = solve(a, image + model.penalty * v, True)
            length = error / (direction @ image)
            beta, residual = beta + length * direction, residual - length * image
            previous, error = error, residual @ residual
            direction = residual + error / previous * direction
        weights = solve(t, solve(a, beta))
        return torch.cat([k @ weights for k in tiles()])


def cases(quick: bool) -> list[Case]:
    n, m = (500, 200) if quick else (500_000, 20_000)
    products = [Product(n, m, d, speedup) for d, speedup in [(3, 20), (32, 4), (256, 1)]]
    return [*products, Product(n, m, 32, None, narrow=True), Regression(2 * n, m)]
