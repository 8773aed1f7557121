"""What lets a job be written once: the few calls in which array libraries differ."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = Any  # of whichever library runs the job
State = tuple[Array, ...]
Body = Callable[..., State]
Work = Callable[[], Any]


class Library:
    """NumPy. The others override what they spell differently, or can do faster."""

    name = "NumPy"
    xp: Any = np

    def upload(self, array: NDArray[Any]) -> Array:
        return self.xp.asarray(array)

    def download(self, x: Array) -> NDArray[Any]:
        return np.asarray(x)

    def bind(self, function: Callable[..., Array], *arrays: Array) -> Work:
        """The call of `function` on `arrays`, compiled if the library compiles."""
        return functools.partial(function, *arrays)

    def synchronize(self) -> None:
        """Waits for what a bound call has left running."""

    def release_memory(self) -> None:
        """Gives what the library's allocator has cached back to the driver."""

    def recover(self) -> None:
        """Gets ready for the next job after one has failed."""

    def loop(
        self, times: int, body: Body, state: State, while_: Callable[..., Array] | None = None
    ) -> State:
        """Replaces `state` with `body(*state)`, at most `times` times, while `while_(*state)`."""
        for _ in range(times):
            if while_ and not while_(*state):
                break
            state = body(*state)
        return state

    def scan(self, body: Body, state: State, sequences: Sequence[Array]) -> State:
        """As `loop`, but each pass also gets the next row of each sequence, after the state."""
        for i in range(len(sequences[0])):
            state = body(*state, *(sequence[i] for sequence in sequences))
        return state

    def random(self, distribution: str, shape: tuple[int, ...], dtype: str = "float32") -> Array:
        """New "normal" or "uniform" values at each call and pass."""
        rng = np.random.default_rng()
        draw: Any = rng.standard_normal if distribution == "normal" else rng.random
        return draw(shape, dtype)

    def cast(self, x: Array, like: Array) -> Array:
        return x.astype(like.dtype)

    def transpose_each(self, matrices: Array) -> Array:
        return matrices.swapaxes(1, 2)

    def frame(self, x: Array, length: int, step: int) -> Array:
        """Cuts the last axis into frames that overlap."""
        shape = (*x.shape[:-1], (x.shape[-1] - length) // step + 1, length)
        strides = (*x.strides[:-1], step * x.strides[-1], x.strides[-1])
        return self.xp.lib.stride_tricks.as_strided(x, shape, strides)

    def cholesky(self, matrices: Array) -> Array:
        """Reads only the lower triangle."""
        return self.xp.linalg.cholesky(matrices)

    def solve_lower(self, triangle: Array, b: Array) -> Array:
        return np.linalg.solve(triangle, b)
