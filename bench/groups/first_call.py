"""The first call of a program that needs several new kernels, beside the slowest of them alone.

A piece of a program is as near to one kernel as a call can be. Two servers start with nothing
compiled: one runs the whole program, and the other each piece by itself. Their caches hold a file
for each kernel.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from data import SINGLE_TOLERANCE, expect_close, widen
from job import normal
from library import Array
from measure import elapsed_ms
from remote import Eager
from study import Row, Rows, Setting, Table

MOST_OVER_SLOWEST, MOST_SLOWEST_MS = 1.5, 1000

Piece = Callable[[Array], Array]

# No two pieces share a kernel, even in different programs. Each takes a batch of square matrices.
PROGRAMS: dict[str, list[Piece]] = {
    "Three elementwise formulas": [
        lambda x: x / (1 + np.exp(-x)),
        lambda x: np.log1p(x * x) - np.tanh(x),
        lambda x: np.where(x > 0, np.sqrt(abs(x)), np.expm1(x / 8)),
    ],
    "Six statistics": [
        lambda x: x.mean(axis=0),
        lambda x: x.var(axis=0),
        lambda x: abs(x).max(axis=2),
        lambda x: (x * x).sum(axis=1),
        lambda x: (x > 1).sum(),
        lambda x: x.argmin(axis=0),
    ],
    "Small Cholesky factors and four reductions": [
        lambda x: np.linalg.cholesky(x),
        lambda x: np.cos(x).sum(axis=2),
        lambda x: np.exp(x / 8).mean(axis=0),
        lambda x: (x - 1).min(axis=1),
        lambda x: (x * x * x).sum(),
    ],
}


@dataclass(frozen=True)
class FirstCall:
    ms: float
    kernels: set[str]


class ColdServer(Eager):
    def __init__(self, setting: Setting, cache: Path) -> None:
        # NVRTC would otherwise find the kernels in the driver's own cache.
        super().__init__(setting, ARRAYD_KERNEL_CACHE=str(cache), CUDA_CACHE_DISABLE="1")
        self._cache = cache

    def kernels(self) -> set[str]:
        return {path.name for path in self._cache.glob("*.kernel")}

    def first_call(self, pieces: Sequence[Piece], matrices: Array) -> FirstCall:
        x = self.upload(matrices)
        np.negative(x)  # the first compilation of all also loads the compiler
        before = self.kernels()
        start = time.perf_counter()
        with self.client.program():
            results = [piece(x) for piece in pieces]
        taken_ms = elapsed_ms(start)
        compiled = self.kernels() - before
        for piece, result in zip(pieces, results, strict=True):
            expect_close(self.download(result), piece(widen(matrices)), SINGLE_TOLERANCE)
        return FirstCall(taken_ms, compiled)


def compare(whole: ColdServer, apart: ColdServer, pieces: list[Piece], matrices: Array) -> Row:
    first = whole.first_call(pieces, matrices)
    alone = [apart.first_call([piece], matrices) for piece in pieces]
    slowest = max(alone, key=lambda call: call.ms)
    ratio = first.ms / slowest.ms
    verdict = "met" if ratio <= MOST_OVER_SLOWEST and slowest.ms <= MOST_SLOWEST_MS else "missed"
    if not first.kernels:
        verdict = "nothing compiled"
    elif not slowest.kernels <= first.kernels:
        verdict = "the slowest piece has other kernels alone"
    elif len(slowest.kernels) > 1:
        verdict += f"; the slowest piece has {len(slowest.kernels)} kernels"
    target = f"≤ {MOST_OVER_SLOWEST}x; ≤ {MOST_SLOWEST_MS} ms"
    total_ms = sum(call.ms for call in alone)
    return [len(first.kernels), first.ms, slowest.ms, total_ms, ratio, target, verdict]


def study(setting: Setting) -> Iterator[Table | str]:
    # Work of a few thousand items would get one general kernel, whatever its layout.
    matrices = normal(np.random.default_rng(0), (100 if setting.quick else 10_000, 6, 6))
    matrices += 12 * np.eye(6, dtype=np.float32)
    columns = ["Program", "Kernels", "First call", "Slowest alone", "All, one by one", "/ slowest"]
    with (
        tempfile.TemporaryDirectory() as caches,
        closing(ColdServer(setting, Path(caches, "whole"))) as whole,
        closing(ColdServer(setting, Path(caches, "apart"))) as apart,
    ):
        rows = Rows(setting, whole, apart)
        yield rows.table(
            "First calls with an empty kernel cache, in ms by the caller's clock",
            [*columns, "Target", "Verdict"],
            {name: partial(compare, whole, apart, PROGRAMS[name], matrices) for name in PROGRAMS},
        )
    yield from rows.notes()
