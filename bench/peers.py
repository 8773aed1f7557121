"""The libraries that arrayd is timed beside. They run in this process, on the first GPU or the CPU.

None may round float32 to TF32 in a matrix product, since arrayd does not.
"""

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from library import Array, Body, Library, State, Work


class Peer(Library):
    """Its constructor raises if it is not installed, or cannot use the device."""

    is_specialist = False  # then it runs only the cases that name it
    version: str

    def __init__(self, on_gpu: bool) -> None:
        self.version = np.__version__

    def normal(self, shape: tuple[int, ...], dtype: str) -> Array:
        if np.dtype(dtype).kind == "c":
            pairs = self.random("normal", (*shape[:-1], 2 * shape[-1]), np.finfo(dtype).dtype.name)
            return pairs.view(getattr(self.xp, dtype))
        return self.random("normal", shape, dtype)

    def solve_factored(self, lower: Array, b: Array) -> Array:
        """With a batch of Cholesky factors."""
        return self.xp.linalg.solve(lower @ self.transpose_each(lower), b)

    def median(self, x: Array) -> Array:
        """Along the last axis, like `top_k`."""
        return self.xp.median(x, axis=-1)

    def top_k(self, x: Array, k: int) -> Array:
        """It may leave the positions out of order."""
        return self.xp.argpartition(x, -k, axis=-1)[..., -k:]

    def pinned_upload(self, size_bytes: int) -> Work:
        """Makes both ends of a copy from pinned main memory, and returns the copy."""
        raise NotImplementedError


class CuPy(Peer):
    name = "CuPy"

    def __init__(self, on_gpu: bool) -> None:
        if not on_gpu:
            raise RuntimeError("it needs a GPU")
        os.environ["CUPY_TF32"] = "0"
        import cupy

        self.xp, self.version = cupy, cupy.__version__
        self.synchronize()

    def download(self, x: Array) -> NDArray[Any]:
        return np.asarray(x.get())

    def synchronize(self) -> None:
        self.xp.cuda.runtime.deviceSynchronize()

    def release_memory(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()

    def random(self, distribution: str, shape: tuple[int, ...], dtype: str = "float32") -> Array:
        random = self.xp.random
        draw = random.standard_normal if distribution == "normal" else random.random_sample
        return draw(shape, dtype=dtype)

    def solve_lower(self, triangle: Array, b: Array) -> Array:
        from cupyx.scipy.linalg import solve_triangular

        return solve_triangular(triangle, b, lower=True)

    def solve_factored(self, lower: Array, b: Array) -> Array:
        from cupyx.scipy.linalg import solve_triangular

        return solve_triangular(lower, self.solve_lower(lower, b), trans="T", lower=True)

    def pinned_upload(self, size_bytes: int) -> Work:
        import cupyx

        source, target = cupyx.zeros_pinned(size_bytes, "uint8"), self.xp.empty(size_bytes, "uint8")
        return lambda: target.set(source)


class PyTorch(Peer):
    name = "PyTorch"

    def __init__(self, on_gpu: bool) -> None:
        import torch

        torch.set_float32_matmul_precision("highest")
        self.xp, self.version = torch, str(torch.__version__)
        self._device = "cuda" if on_gpu else "cpu"
        self._runtime = getattr(torch, self._device)
        self.synchronize()

    def upload(self, array: NDArray[Any]) -> Array:
        return self.xp.from_numpy(array).to(self._device)

    def download(self, x: Array) -> NDArray[Any]:
        return np.asarray(x.numpy(force=True))

    def synchronize(self) -> None:
        self._runtime.synchronize()

    def release_memory(self) -> None:
        self.xp.cuda.empty_cache()

    def random(self, distribution: str, shape: tuple[int, ...], dtype: str = "float32") -> Array:
        draw = self.xp.randn if distribution == "normal" else self.xp.rand
        return draw(shape, dtype=getattr(self.xp, dtype), device=self._device)

    def cast(self, x: Array, like: Array) -> Array:
        return x.to(like.dtype)

    def frame(self, x: Array, length: int, step: int) -> Array:
        return x.unfold(-1, length, step)

    def solve_lower(self, triangle: Array, b: Array) -> Array:
        return self.xp.linalg.solve_triangular(triangle, b, upper=False)

    def solve_factored(self, lower: Array, b: Array) -> Array:
        return self.xp.cholesky_solve(b, lower)

    def median(self, x: Array) -> Array:
        """It gives the lower of the middle two, and is fastest on a vector when given no axis."""
        return x.median() if x.ndim == 1 else x.median(-1).values

    def top_k(self, x: Array, k: int) -> Array:
        return x.topk(k)

    def pinned_upload(self, size_bytes: int) -> Work:
        source = self.xp.zeros(size_bytes, dtype=self.xp.uint8, pin_memory=True)
        target = self.xp.empty_like(source, device=self._device)
        return lambda: target.copy_(source, non_blocking=True)


class KeOps(PyTorch):
    name = "KeOps"
    is_specialist = True

    def __init__(self, on_gpu: bool) -> None:
        super().__init__(on_gpu)
        os.environ.update(KEOPS_VERBOSE="0", PYKEOPS_VERBOSE="0")
        with contextlib.redirect_stdout(sys.stderr):  # its warnings would land in the table
            import pykeops.torch

        if on_gpu and not pykeops.config.gpu_available:  # it would quietly use the CPU
            raise RuntimeError("it did not find CUDA's libraries")
        self.version, self.lazy = pykeops.__version__, pykeops.torch.LazyTensor


class Awkward(CuPy):
    name = "Awkward"
    is_specialist = True

    def __init__(self, on_gpu: bool) -> None:
        super().__init__(on_gpu)
        self.ak = importlib.import_module("awkward")
        self.version = self.ak.__version__

    def lists(self, values: Array, offsets: NDArray[np.int64]) -> Array:
        index, contents = self.ak.index.Index64(self.upload(offsets)), self.ak.contents
        return self.ak.Array(contents.ListOffsetArray(index, contents.NumpyArray(values)))


class Jax(Peer):
    """It keeps all the memory that it has ever used, so it should sit out the largest cases."""

    name = "jax.jit"

    def __init__(self, on_gpu: bool) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax
        import jax.scipy.linalg

        jax.config.update("jax_platforms", "cuda" if on_gpu else "cpu")
        jax.config.update("jax_enable_x64", True)  # float32 arrays stay float32
        jax.config.update("jax_default_matmul_precision", "highest")
        self.jax, self.xp, self.version = jax, jax.numpy, jax.__version__
        self._key = jax.random.key(0)

    def bind(self, function: Callable[..., Array], *arrays: Array) -> Work:
        # The key is an argument, or the compiler could draw the numbers once, as constants.
        key, compiled = self._key, self.jax.jit(functools.partial(self._with_key, function))
        return lambda: compiled(key, *arrays).block_until_ready()

    def _with_key(self, function: Callable[..., Any], key: Array, *arrays: Array) -> Any:
        outer, self._key = self._key, key
        try:
            return function(*arrays)
        finally:
            self._key = outer

    def _split_key(self) -> Array:
        self._key, key = self.jax.random.split(self._key)
        return key

    def loop(
        self, times: int, body: Body, state: State, while_: Callable[..., Array] | None = None
    ) -> State:
        lax, key = self.jax.lax, self._split_key()

        def one_pass(i: Array, state: State) -> Any:
            return self._with_key(body, self.jax.random.fold_in(key, i), *state)

        if not while_:
            return tuple(lax.fori_loop(0, times, one_pass, state))
        _, state = lax.while_loop(
            lambda at: (at[0] < times) & while_(*at[1]),
            lambda at: (at[0] + 1, one_pass(*at)),
            (0, state),
        )
        return state

    def scan(self, body: Body, state: State, sequences: Sequence[Array]) -> State:
        state, _ = self.jax.lax.scan(lambda at, rows: (body(*at, *rows), None), state, sequences)
        return state

    def random(self, distribution: str, shape: tuple[int, ...], dtype: str = "float32") -> Array:
        return getattr(self.jax.random, distribution)(self._split_key(), shape, dtype)

    def normal(self, shape: tuple[int, ...], dtype: str) -> Array:
        # A flat draw compiles once for every shape of that size.
        flat = self.random("normal", (int(np.prod(shape)),), dtype)
        return flat.reshape(shape)

    def frame(self, x: Array, length: int, step: int) -> Array:
        starts = self.xp.arange(0, x.shape[-1] - length + 1, step, dtype="int32")
        cut = functools.partial(self.jax.lax.dynamic_slice_in_dim, x, slice_size=length, axis=-1)
        return self.jax.vmap(cut, out_axes=-2)(starts)

    def cholesky(self, matrices: Array) -> Array:
        return self.xp.linalg.cholesky(matrices, symmetrize_input=False)

    def solve_lower(self, triangle: Array, b: Array) -> Array:
        return self.jax.scipy.linalg.solve_triangular(triangle, b, lower=True)

    def solve_factored(self, lower: Array, b: Array) -> Array:
        return self.jax.scipy.linalg.cho_solve((lower, True), b)

    def top_k(self, x: Array, k: int) -> Array:
        return self.jax.lax.top_k(x, k)[1]


# PyTorch goes first: it needs the CUDA libraries that it ships with, and the others can use any.
PEERS: dict[str, type[Peer]] = {
    kind.name: kind for kind in (PyTorch, CuPy, Jax, KeOps, Awkward, Peer)
}
BESIDE_A_GPU = ["PyTorch", "CuPy", "jax.jit", "KeOps", "Awkward"]


@dataclass
class Roster:
    peers: list[Peer] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)  # why, by name

    def versions(self) -> list[str]:
        return [f"{peer.name} {peer.version}" for peer in self.peers]

    def notes(self) -> list[str]:
        return [f"{name} is missing: {why}" for name, why in self.missing.items()]


def describe(error: Exception) -> str:
    """On one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def load_peers(names: Iterable[str], on_gpu: bool, specialists: Iterable[str] = ()) -> Roster:
    """Specialists can be slow to load, so they are left out unless they are among `specialists`."""
    roster = Roster()
    for name, kind in PEERS.items():
        if name in names and (not kind.is_specialist or name in specialists):
            try:
                roster.peers.append(kind(on_gpu))
            except Exception as error:
                roster.missing[name] = describe(error)
    return roster
