"""Inputs that are hard to put in order, and the order that they should get."""

import numpy as np

from samples import COMPLEX, DTYPES, sample, sample_bits

REAL_DTYPES = [dtype for dtype in DTYPES if dtype not in COMPLEX]


def awkward(rng, shape, dtype):
    """Half from the dtype's whole range, and half ties, among them its limits and both zeros."""
    kind = np.dtype(dtype).kind
    if kind == "c":
        parts = rng.choice([0.0, -0.0, 1, -1, 2.5, np.inf, np.nan], (*shape, 2))
        return parts.astype(np.finfo(dtype).dtype).view(dtype)[..., 0]
    if kind == "b":
        return sample(rng, shape, dtype)
    limits = np.finfo(dtype) if kind == "f" else np.iinfo(dtype)
    ties = [0, 1, limits.min, limits.max]
    if kind == "f":
        tiny = limits.smallest_subnormal
        ties += [-0.0, np.inf, -np.inf, np.nan, -np.nan, tiny, -tiny]
    ties = rng.choice(np.array(ties, dtype), shape)
    return np.where(rng.random(shape) < 0.5, ties, sample_bits(rng, shape, dtype))


def sort_keys(x, descending):
    """For lexsort, which takes the key that matters most last."""
    if x.dtype.kind not in "fc":
        return [~x if descending else x]
    with np.errstate(invalid="ignore"):
        return [*(-part if descending else part for part in (x.imag, x.real)), np.isnan(x)]


def stable_order(x, axis=-1, descending=False):
    """NaN is last in both directions."""
    return np.lexsort(sort_keys(x, descending), axis=axis)
