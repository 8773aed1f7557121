"""Single library calls, eager, beside the peers and by the caller's clock."""

import math
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from data import DOUBLE_TOLERANCE, SINGLE_TOLERANCE, shape_text
from job import Inputs, Job, Race, failure_notes, normal, prepare, run_race
from remote import Eager
from study import Row, Setting, Table

MOST_EXTRA_MS = 0.15

Shape = tuple[int, ...]


def tolerance(dtype: str) -> float:
    return DOUBLE_TOLERANCE if dtype in ("float64", "complex128") else SINGLE_TOLERANCE


def rfft(dtype: str, shape: Shape) -> Job:
    return Job(
        f"rfft, {dtype} {shape_text(shape)}",
        lambda lib, x: lib.xp.fft.rfft(x),
        lambda rng: [normal(rng, shape, dtype)],
        tolerance(dtype),
    )


def matmul(dtype: str, shape: Shape) -> Job:
    m, k, n = shape
    return Job(
        f"matmul, {dtype} {m}x{k} by {k}x{n}",
        lambda lib, a, b: a @ b,
        lambda rng: [normal(rng, (m, k), dtype), normal(rng, (k, n), dtype)],
        tolerance(dtype),
    )


def cholesky(dtype: str, shape: Shape) -> Job:
    n = shape[-1]

    def inputs(rng: np.random.Generator) -> Inputs:
        r = normal(rng, (*shape, n), dtype) / math.sqrt(8 * n)  # r + rᵀ has eigenvalues near ±1
        return [r + r.swapaxes(-1, -2) + 3 * np.eye(n, dtype=dtype)]

    name = f"cholesky, {dtype} {shape_text((*shape, n))}"
    return Job(name, lambda lib, x: lib.cholesky(x), inputs, tolerance(dtype))


CALLS = [
    (rfft, "float32", (8192, 4096)),
    (rfft, "float32", (20_000, 3000)),
    (rfft, "float64", (1 << 24,)),
    (matmul, "float32", (2048, 2048, 2048)),
    (matmul, "float32", (3001, 1999, 2503)),
    (matmul, "float64", (1500, 1500, 1500)),
    (matmul, "complex64", (1024, 2048, 1024)),
    (cholesky, "float64", (512,)),
    (cholesky, "float64", (2048,)),
    (cholesky, "float32", (1001,)),
]


def call_row(name: str, race: Race, times: Row) -> Row:
    extra_ms = race.own_ms - race.peer_ms if race.own_ms and race.peer_ms else None
    verdict = race.verdict(lambda own, peer: own <= peer + MOST_EXTRA_MS)
    return [name, *times, extra_ms, f"≤ peer + {MOST_EXTRA_MS}", verdict]


def study(setting: Setting) -> Iterator[Table | str]:
    listed = [
        make(dtype, tuple(math.isqrt(length) for length in shape) if setting.quick else shape)
        for make, dtype, shape in CALLS
    ]
    preparing = prepare(job for job in listed if setting.wants(job.name))
    races: dict[str, Race] = {}
    with closing(Eager(setting)) as own:
        roster = setting.load_peers()
        trials = list(preparing)
        contenders = [own, *roster.peers]

        def rows() -> Iterator[Row]:
            for trial in trials:
                race = races[trial.job.name] = run_race(trial, contenders, setting.quick)
                yield call_row(trial.job.name, race, [*race.cells(contenders)])

        names = [library.name for library in contenders]
        yield Table(
            "One eager call, in ms by the caller's clock",
            ["Call", *names, "Beyond the peer", "Target", "Verdict"],
            rows(),
        )
    yield from roster.notes()
    yield from failure_notes(races)
