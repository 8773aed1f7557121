"""Monte Carlo. Each contender draws its own numbers, so the results are checked against theory.

The tolerances are about seven standard errors.
"""

import math
from statistics import NormalDist

import numpy as np

from job import Inputs, Job
from library import Array, Library, State


def asian_option(quick: bool) -> Job:
    """A call at the money on the geometric mean of a year's prices, whose logarithm is normal."""
    paths, steps = (2000, 4) if quick else (1_000_000, 252)
    volatility = 0.2
    drift, spread = -(volatility**2) / 2 / steps, volatility / math.sqrt(steps)

    def price(lib: Library, zeros: Array) -> Array:
        def advance(log_price: Array, total: Array) -> State:
            log_price = log_price + (drift + spread * lib.random("normal", (paths,)))
            return log_price, total + log_price

        _, total = lib.loop(steps, advance, (zeros, zeros))
        return lib.xp.clip(lib.xp.exp(total / steps) - 1, 0, None).mean()

    mean = drift * (steps + 1) / 2
    deviation = spread * math.sqrt((steps + 1) * (2 * steps + 1) / (6 * steps))
    below = NormalDist().cdf
    exact = math.exp(mean + deviation**2 / 2) * below(mean / deviation + deviation)
    exact -= below(mean / deviation)

    def inputs(rng: np.random.Generator) -> Inputs:
        return [np.zeros(paths, np.float32)]

    name = f"Asian option, {paths} paths, {steps} steps"
    return Job(name, price, inputs, 11 / math.sqrt(paths), exact)


def metropolis(quick: bool) -> Job:
    """Random walks that start far out on a normal density, and estimate its variances."""
    chains, width, steps = (500, 2, 40) if quick else (50_000, 8, 300)
    scales = np.linspace(1, 1.5, width, dtype=np.float32)
    stride = 2.4 / math.sqrt(width)

    def variances(lib: Library, x: Array, scales: Array) -> Array:
        xp = lib.xp

        def log_density(x: Array) -> Array:
            return ((x / scales) ** 2).sum(axis=1) / -2

        def walk(x: Array, level: Array) -> State:
            proposal = x + stride * lib.random("normal", (chains, width))
            new_level = log_density(proposal)
            is_taken = xp.log(lib.random("uniform", (chains,))) < new_level - level
            return xp.where(is_taken[:, None], proposal, x), xp.where(is_taken, new_level, level)

        x, _ = lib.loop(steps, walk, (x, log_density(x)))
        return (x * x).mean(axis=0)

    def inputs(rng: np.random.Generator) -> Inputs:
        return np.full((chains, width), 3, np.float32), scales

    name = f"Metropolis, {chains} chains, d = {width}, {steps} steps"
    return Job(name, variances, inputs, 10 / math.sqrt(chains), scales**2)
