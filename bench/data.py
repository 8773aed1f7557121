"""Making large arrays on the server, and checking small samples of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import arrayd

# Errors are relative to the largest expected magnitude.
SINGLE_TOLERANCE = 1e-5
DOUBLE_TOLERANCE = 1e-12


class WrongResult(Exception):
    pass


def step(op: str, out: str, **args: Any) -> dict[str, Any]:
    return {"op": op, "out": out, **args}


def normal_steps(
    out: str, shape: tuple[int, ...], dtype: str, seed: int = 1
) -> list[dict[str, Any]]:
    """Steps of a program that draw normal values."""
    if np.dtype(dtype).kind == "c":
        parts = normal_steps(
            "$parts", (*shape[:-1], 2 * shape[-1]), np.finfo(dtype).dtype.name, seed
        )
        return [*parts, step("view", out, x="$parts", dtype=dtype)]
    return [step("random", out, distribution="normal", shape=list(shape), dtype=dtype, seed=seed)]


def sample_positions(length: int, count: int = 8) -> NDArray[np.int64]:
    """Sorted positions that include the first and the last, where mistakes gather."""
    inner = np.random.default_rng(length).integers(length, size=count - 2)
    return np.unique(np.concatenate([[0, length - 1], inner]))


def take(client: arrayd.Client, name: str, positions: ArrayLike, axis: int | None) -> NDArray[Any]:
    return np.asarray(client.call("take", x=name, indices=np.asarray(positions), axis=axis))


def widen(x: NDArray[Any]) -> NDArray[Any]:
    return x.astype(np.promote_types(x.dtype, np.float64), copy=False)


def expect_close(actual: NDArray[Any], expected: ArrayLike, tolerance: float) -> None:
    """Integers must be equal, and NaN must be where it is expected."""
    wanted = np.asarray(expected)
    if actual.shape != wanted.shape:
        raise WrongResult(f"the shape is {actual.shape}, not {wanted.shape}")
    missing = np.isnan(wanted)
    if not np.array_equal(np.isnan(actual), missing):
        raise WrongResult("NaN is in the wrong places")
    error = np.abs(actual - wanted)[~missing].max(initial=0)
    allowed = 0 if wanted.dtype.kind == "i" else tolerance * np.abs(wanted[~missing]).max(initial=0)
    if error > allowed:
        raise WrongResult(f"the error is {error:.3g}, and {allowed:.3g} is allowed")


def shape_text(shape: tuple[int, ...]) -> str:
    def length_text(length: int) -> str:
        is_large_power = length >= 1 << 20 and length.bit_count() == 1
        return f"2^{length.bit_length() - 1}" if is_large_power else str(length)

    return "x".join(map(length_text, shape))
