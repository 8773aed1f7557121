"""arrayd as a contender: NumPy's own functions on remote arrays, through the Python client."""

import contextlib
import os
import signal
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from library import Array, Body, Library, State, Work
from process import PATIENCE_S, running_server
from study import Setting

# No job comes near this on a GPU, and one that hangs should not cost the time of all the rest.
GPU_PATIENCE_S = 15


class Eager(Library):
    """Each operation is a request, to a server that runs until `close`."""

    name = "arrayd"

    def __init__(self, setting: Setting, **env: str) -> None:
        self._setting, self._env = setting, env
        self._running = contextlib.ExitStack()
        self._start()

    def _start(self) -> None:
        binary, devices = self._setting.binary, self._setting.devices
        patience_s = GPU_PATIENCE_S if "cuda" in devices else PATIENCE_S
        server = running_server(binary, devices, "16GiB", env=self._env, patience_s=patience_s)
        self.server = self._running.enter_context(server)
        self.client = self.server.client

    def close(self) -> None:
        self._running.close()

    def recover(self) -> None:
        """The server may be dead or stuck, so it is replaced."""
        os.kill(self.server.pid, signal.SIGKILL)
        self.close()
        self._start()

    def device_name(self) -> str:
        return str(self.client.devices()[0]["name"])

    def upload(self, array: NDArray[Any]) -> Array:
        return self.client.asarray(array)

    def random(self, distribution: str, shape: tuple[int, ...], dtype: str = "float32") -> Array:
        return self.client.apply("random", distribution=distribution, shape=shape, dtype=dtype)

    def transpose_each(self, matrices: Array) -> Array:
        return matrices.transpose(0, 2, 1)

    def frame(self, x: Array, length: int, step: int) -> Array:
        return self.client.apply("frame", x=x, length=length, step=step)

    def solve_lower(self, triangle: Array, b: Array) -> Array:
        return self.client.linalg.solve_triangular(triangle, b)


class Traced(Eager):
    """A whole job is one function on the server, loops included."""

    def bind(self, function: Callable[..., Array], *arrays: Array) -> Work:
        return super().bind(self.client.function(function), *arrays)

    def loop(
        self, times: int, body: Body, state: State, while_: Callable[..., Array] | None = None
    ) -> State:
        return tuple(self.client.loop(times, body, state, while_=while_))

    def scan(self, body: Body, state: State, sequences: Sequence[Array]) -> State:
        def one_pass(i: Array, *state: Array) -> State:
            return body(*state, *(rows[i] for rows in sequences))

        return tuple(self.client.loop(len(sequences[0]), one_pass, state, index=True))
