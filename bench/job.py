"""A computation that is written once, and timed and checked alike on every contender."""

import functools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from case import Target
from data import expect_close, widen
from library import Array, Library
from measure import attempt, elapsed_ms, time_work

CHECKED_VALUES = 100_000

Inputs = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class Job:
    """`function` takes a library and the inputs, and returns one array.

    That must be within `tolerance` of `expected`, or else of what NumPy gives in double precision.
    """

    name: str
    function: Callable[..., Array]
    make_inputs: Callable[[np.random.Generator], Inputs]
    tolerance: float
    expected: ArrayLike | None = None
    target: Target | None = None


def some_values(x: NDArray[Any]) -> NDArray[Any]:
    """All of a small array. Of a large one, random ones, and the first and the last."""
    if x.size <= CHECKED_VALUES:
        return x
    positions = np.random.default_rng(0).integers(x.size, size=CHECKED_VALUES)
    return np.asarray(x.flat[np.r_[0, positions, x.size - 1]])


class Trial:
    """A job with its inputs, and the right answer."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.inputs = job.make_inputs(np.random.default_rng(0))
        expected = job.expected
        if expected is None:
            wide = (x if x.dtype.kind == "i" else widen(x) for x in self.inputs)
            expected = job.function(Library(), *wide)
        self._shape, self._expected = np.shape(expected), some_values(np.asarray(expected))
        if not np.isfinite(self._expected).all():
            raise ValueError(f"{job.name} has no finite answer")

    def bind(self, library: Library) -> Callable[[], Array]:
        function = functools.partial(self.job.function, library)
        return library.bind(function, *map(library.upload, self.inputs))

    def check(self, result: NDArray[Any]) -> None:
        expect_close(np.array(result.shape, int), np.array(self._shape, int), 0)
        expect_close(some_values(result), self._expected, self.job.tolerance)


def prepare(jobs: Iterable[Job]) -> Iterator[Trial]:
    """Starts on all at once, in the background. Take them all before timing anything."""
    threads = ThreadPoolExecutor()
    trials = threads.map(Trial, jobs)
    threads.shutdown(wait=False)
    return trials


@dataclass
class Race:
    """By contender. One that failed, or gave a wrong result, has no time."""

    warm_ms: dict[str, float] = field(default_factory=dict)
    first_ms: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def own_ms(self) -> float | None:
        return self.warm_ms.get("arrayd")

    @property
    def peer_ms(self) -> float | None:
        """Of the fastest peer."""
        return min((ms for name, ms in self.warm_ms.items() if name != "arrayd"), default=None)

    def cells(self, contenders: Iterable[Library]) -> list[float | str]:
        return [self.warm_ms.get(library.name, "failed") for library in contenders]

    def verdict(self, is_met: Callable[[float, float], bool] | None) -> str:
        """`is_met` takes arrayd's time and the fastest peer's."""
        if self.own_ms is None:
            return "FAILED"
        if not is_met:
            return "measured"
        if self.peer_ms is None:
            return "no peer"
        return "met" if is_met(self.own_ms, self.peer_ms) else "missed"


def run_race(trial: Trial, contenders: Iterable[Library], quick: bool) -> Race:
    race = Race()

    def enter(library: Library) -> None:
        work = trial.bind(library)
        start = time.perf_counter()
        work()
        library.synchronize()
        race.first_ms[library.name] = elapsed_ms(start)
        taken_ms = time_work(library, work, min(race.warm_ms.values(), default=math.inf), quick)
        trial.check(library.download(work()))  # of a warm call, which may take another path
        race.warm_ms[library.name] = taken_ms

    for library in contenders:
        if failure := attempt(functools.partial(enter, library)):
            race.failures[library.name] = failure
            attempt(library.recover)
        attempt(library.release_memory)
    return race


def failure_notes(races: dict[str, Race]) -> Iterator[str]:
    """What went wrong, by job. Raises at the end if any of it was arrayd's."""
    for name, race in races.items():
        yield from (f"{name}: {who} failed: {why}" for who, why in race.failures.items())
    if failed := sum(race.own_ms is None for race in races.values()):
        raise RuntimeError(f"arrayd failed {failed} of {len(races)}")


def normal(rng: np.random.Generator, shape: Any, dtype: str = "float32") -> NDArray[Any]:
    values = np.empty(shape, dtype)
    parts = values.view(values.real.dtype)
    rng.standard_normal(dtype=parts.dtype, out=parts)
    return values
