"""Statistics: linear algebra, from very many small matrices to one large one."""

import numpy as np

from job import Inputs, Job, normal
from jobs.solvers import LOOP_TARGET
from library import Array, Library, State


def kalman(quick: bool) -> Job:
    """Each track has a position and a velocity in space, and only the position is seen."""
    tracks, steps = (10, 3) if quick else (10_000, 50)

    def follow(
        lib: Library, x: Array, p: Array, f: Array, q: Array, h: Array, r: Array, seen: Array
    ) -> Array:
        def update(x: Array, p: Array, z: Array) -> State:
            x, p = x @ f.T, f @ p @ f.T + q
            ph = p @ h.T
            gain = lib.xp.linalg.solve(h @ ph + r, lib.transpose_each(ph))
            return x + ((z - x @ h.T)[:, None] @ gain)[:, 0], p - ph @ gain

        return lib.scan(update, (x, p), [seen])[0]

    def inputs(rng: np.random.Generator) -> Inputs:
        p = np.eye(6) * rng.uniform(1, 2, (tracks, 1, 1))
        model = np.eye(6) + np.eye(6, k=3) / 10, np.eye(6) / 100, np.eye(3, 6), np.eye(3) / 4
        arrays = np.zeros((tracks, 6)), p, *model, normal(rng, (steps, tracks, 3))
        return [array.astype(np.float32) for array in arrays]

    name = f"Kalman filters, {tracks} of 6x6, {steps} steps"
    return Job(name, follow, inputs, 1e-4, target=LOOP_TARGET)


def logistic_regression(quick: bool) -> Job:
    n, width, steps = (100, 3, 2) if quick else (200_000, 100, 8)

    def fit(lib: Library, x: Array, labels: Array, weights: Array) -> Array:
        def newton(weights: Array) -> State:
            p = 1 / (1 + lib.xp.exp(-(x @ weights)))
            hessian = x.T @ (x * (p * (1 - p))[:, None])
            return (weights + lib.xp.linalg.solve(hessian, (labels - p) @ x),)

        return lib.loop(steps, newton, (weights,))[0]

    def inputs(rng: np.random.Generator) -> Inputs:
        x = normal(rng, (n, width), "float64")
        labels = x @ rng.normal(0, 0.2, width) > rng.logistic(size=n)
        return x, labels.astype(np.float64), np.zeros(width)

    name = f"Logistic regression, float64 {n}x{width}, {steps} Newton steps"
    return Job(name, fit, inputs, 1e-9)


def gaussian_process(quick: bool) -> Job:
    n, queries = (20, 5) if quick else (4000, 1000)

    def predict(lib: Library, x: Array, y: Array, at: Array, noise: Array) -> Array:
        xp = lib.xp

        def kernel(a: Array, b: Array) -> Array:
            return xp.exp(a @ b.T - (a * a).sum(axis=1)[:, None] / 2 - (b * b).sum(axis=1) / 2)

        factor = lib.cholesky(kernel(x, x) + noise)
        cross, weights = lib.solve_lower(factor, kernel(x, at)), lib.solve_lower(factor, y)
        return xp.stack([weights[:, 0] @ cross, 1 - (cross * cross).sum(axis=0)])

    def inputs(rng: np.random.Generator) -> Inputs:
        x, at = (normal(rng, (count, 8), "float64") / 2 for count in (n, queries))
        return x, np.sin(x.sum(axis=1, keepdims=True)), at, np.eye(n) / 100

    name = f"Gaussian process, float64, {n} points, {queries} means and variances"
    return Job(name, predict, inputs, 1e-8)
