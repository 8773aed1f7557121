"""Reductions of ragged lists: short ones, long ones, and one that holds half of all values."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import arrayd
from case import Case, Target
from data import SINGLE_TOLERANCE, expect_close, normal_steps, sample_positions, step, widen
from library import Work
from peers import Peer


@dataclass(frozen=True)
class Lists:
    """`count` values, in lists of Poisson lengths that follow one of length `head`, if any."""

    count: int
    mean_length: int
    head: int = 0

    def __str__(self) -> str:
        return f"{'one long list, then ' if self.head else ''}Poisson({self.mean_length})"

    @functools.cached_property
    def offsets(self) -> NDArray[np.int64]:
        # Drawing every length would take seconds, so a million repeat.
        drawn = np.random.default_rng(0).poisson(self.mean_length, min(self.count, 1 << 20))
        repeats = self.count // int(drawn.sum()) + 1
        ends = self.head + np.cumsum(np.tile(drawn, repeats))
        starts = [0, self.head] if self.head else [0]
        return np.concatenate([starts, ends[: np.searchsorted(ends, self.count)], [self.count]])


@dataclass(frozen=True)
class Reducer:
    name: str
    dtype: str
    result_bytes: int
    of_nothing: float


REDUCERS = [
    Reducer("sum", "float32", 4, 0.0),
    Reducer("argmax", "float32", 8, -1),
    Reducer("var", "float32", 4, np.nan),
    Reducer("prod", "complex64", 8, 1.0),
]
LISTS_PER_SAMPLE = 50


class RaggedReduction(Case):
    def __init__(self, reducer: Reducer, lists: Lists) -> None:
        self.reducer, self.lists = reducer, lists
        self.name = f"{reducer.name} {reducer.dtype}, {lists}"
        self.target = Target("floor", 1.6) if reducer.name == "sum" else None
        value_bytes = np.dtype(reducer.dtype).itemsize * lists.count
        self.moved_bytes = value_bytes + (8 + reducer.result_bytes) * (len(lists.offsets) - 1)

    def create_inputs(self, client: arrayd.Client) -> None:
        client.put("offsets", self.lists.offsets)
        client.run(normal_steps("x", (self.lists.count,), self.reducer.dtype))
        if self.reducer.name == "prod":  # on the unit circle, so that long products stay finite
            client.call("sign", x="x", out="x")

    def call(self) -> dict[str, Any]:
        return step("segment_reduce", "y", x="x", offsets="offsets", reducer=self.reducer.name)

    def check(self, client: arrayd.Client) -> None:
        list_count = len(self.lists.offsets) - 1
        for first in sample_positions(list_count - LISTS_PER_SAMPLE + 1, 5).tolist():
            end = first + LISTS_PER_SAMPLE
            offsets = self.lists.offsets[first : end + 1]
            x = client.call("slice", x="x", index=[[int(offsets[0]), int(offsets[-1]), 1]])
            y = client.call("slice", x="y", index=[[first, end, 1]])
            expected = [self._reduce(x[a:b]) for a, b in itertools.pairwise(offsets - offsets[0])]
            expect_close(y, expected, SINGLE_TOLERANCE)

    def _reduce(self, values: NDArray[Any]) -> Any:
        if values.size == 0:
            return self.reducer.of_nothing
        return getattr(widen(values), self.reducer.name)()

    def peer_work(self, peer: Peer) -> Work | None:
        if self.reducer.name != "sum" or peer.name == "jax.jit":  # which takes no offsets
            return None
        x, offsets = peer.normal((self.lists.count,), "float32"), peer.upload(self.lists.offsets)
        if peer.name == "PyTorch":
            return lambda: peer.xp.segment_reduce(x, "sum", offsets=offsets, unsafe=True)
        # This does less than arrayd: like NumPy's, it gives an empty list the next list's item.
        return lambda: peer.xp.add.reduceat(x, offsets[:-1])


def cases(quick: bool) -> list[Case]:
    count = 1 << (15 if quick else 27)
    layouts = [Lists(count, 4), Lists(count, 200), Lists(count, 8, head=count // 2)]
    return [RaggedReduction(reducer, lists) for reducer in REDUCERS for lists in layouts]
