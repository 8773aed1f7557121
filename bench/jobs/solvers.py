"""Solvers and simulations: many short steps, where the cost of each launch tells."""

import math

import numpy as np

from case import Target
from job import Inputs, Job, normal
from library import Array, Library, State

LOOP_TARGET = Target("peer", 1.15)


def conjugate_gradient(quick: bool) -> Job:
    n, steps = (32, 5) if quick else (2048, 100)

    def solve(lib: Library, a: Array, b: Array) -> Array:
        def descend(x: Array, residual: Array, direction: Array, error: Array) -> State:
            image = a @ direction
            length = error / (direction @ image)
            residual = residual - length * image
            next_error = residual @ residual
            turned = residual + next_error / error * direction
            return x + length * direction, residual, turned, next_error

        return lib.loop(steps, descend, (0 * b, b, b, b @ b))[0]

    def inputs(rng: np.random.Generator) -> Inputs:
        r = normal(rng, (n, n), "float64") / math.sqrt(8 * n)  # r + rᵀ has eigenvalues in ±1
        return r + r.T + 1.05 * np.eye(n), normal(rng, n, "float64")

    name = f"Conjugate gradient, float64 {n}x{n}, {steps} steps"
    return Job(name, solve, inputs, 1e-9, target=LOOP_TARGET)


def allen_cahn(quick: bool) -> Job:
    """The reaction is explicit, and the diffusion is implicit, in the frequency domain."""
    side, steps = (16, 5) if quick else (256, 100)
    dt = 0.05

    def evolve(lib: Library, u: Array, damping: Array) -> Array:
        def advance(u: Array) -> State:
            return (lib.xp.fft.irfft2(lib.xp.fft.rfft2(u + dt * (u - u * u * u)) * damping),)

        return lib.loop(steps, advance, (u,))[0]

    def inputs(rng: np.random.Generator) -> Inputs:
        k2 = np.fft.fftfreq(side)[:, None] ** 2 + np.fft.rfftfreq(side) ** 2
        return normal(rng, (side, side)) / 4, (1 / (1 + 40 * dt * k2)).astype(np.float32)

    name = f"Spectral Allen-Cahn PDE, {side}x{side}, {steps} steps"
    return Job(name, evolve, inputs, 1e-3, target=LOOP_TARGET)


def sinkhorn(quick: bool) -> Job:
    n, m, blur = (30, 20, 0.2) if quick else (4000, 3000, 0.02)

    def transport(lib: Library, x: Array, y: Array) -> Array:
        k = lib.xp.exp(((x[:, None] - y) ** 2).sum(axis=2) / -blur)

        def balance(u: Array, v: Array, kv: Array) -> State:
            u = 1 / kv
            v = (n / m) / (u @ k)
            return u, v, k @ v

        def is_unbalanced(u: Array, v: Array, kv: Array) -> Array:
            return abs(u * kv - 1).mean() > 1e-4

        u, v, _ = lib.loop(1000, balance, (x[:, 0], y[:, 0], k.sum(axis=1)), is_unbalanced)
        return u[:, None] * (k @ (v[:, None] * y))  # where each point of x goes

    def inputs(rng: np.random.Generator) -> Inputs:
        return rng.random((n, 2), np.float32), rng.random((m, 2), np.float32) ** 2

    # A contender may stop a pass sooner or later than NumPy.
    return Job(f"Sinkhorn transport, {n}x{m}, until it converges", transport, inputs, 1e-3)


def n_body(quick: bool) -> Job:
    n, steps = (20, 2) if quick else (3000, 8)
    dt, softening = 0.01, 0.01

    def simulate(lib: Library, positions: Array, velocities: Array, masses: Array) -> Array:
        def advance(positions: Array, velocities: Array) -> State:
            gaps = positions - positions[:, None]
            squares = (gaps * gaps).sum(axis=2) + softening
            pulls = masses / (squares * lib.xp.sqrt(squares))
            velocities = velocities + dt * (gaps * pulls[:, :, None]).sum(axis=1)
            return positions + dt * velocities, velocities

        return lib.loop(steps, advance, (positions, velocities))[1]

    def inputs(rng: np.random.Generator) -> Inputs:
        return normal(rng, (n, 3)), np.zeros((n, 3), np.float32), rng.random(n, np.float32) / n

    return Job(f"Gravity of {n} bodies, {steps} steps", simulate, inputs, 1e-4)
