"""Sorting and selection: of one long row, of many rows, and of ragged lists."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import arrayd
from case import Case, Target
from data import (
    SINGLE_TOLERANCE,
    WrongResult,
    expect_close,
    normal_steps,
    sample_positions,
    shape_text,
    step,
    take,
)
from groups.ragged import LISTS_PER_SAMPLE, Lists
from library import Array, Work
from peers import Awkward, Peer

K = 10


def draw(client: arrayd.Client, shape: tuple[int, ...], dtype: str) -> None:
    if np.dtype(dtype).kind == "f":
        client.run(normal_steps("x", shape, dtype))
    else:
        bounds = {"high": 2**31 - 1, "dtype": dtype}
        client.call("random", distribution="integers", shape=list(shape), out="x", **bounds)


class Ordering(Case):
    """Along the last axis."""

    def __init__(
        self, op: str, shape: tuple[int, ...], dtype: str = "float32", ratio: float | None = None
    ) -> None:
        self.op, self.shape, self.dtype = op, shape, dtype
        self.name = f"{op} {dtype} {shape_text(shape)}"
        self.target = Target("peer", ratio) if ratio else None
        item_bytes = np.dtype(dtype).itemsize
        written = {"sort": item_bytes, "argsort": 8}.get(op, 0)
        self.moved_bytes = math.prod(shape) * (item_bytes + written)

    def create_inputs(self, client: arrayd.Client) -> None:
        draw(client, self.shape, self.dtype)

    def call(self) -> dict[str, Any]:
        if self.op == "top_k":
            return {"op": "top_k", "x": "x", "k": K, "out": {"values": "y", "indices": "y.at"}}
        return step(self.op, "y", x="x", axis=-1)

    def check(self, client: arrayd.Client) -> None:
        if self.shape[1:]:
            rows = sample_positions(self.shape[0])
            x, y = take(client, "x", rows, 0), take(client, "y", rows, 0)
        else:
            x, y = client.get("x"), client.get("y")
        if self.op == "median":
            expect_close(y, np.median(x, -1), SINGLE_TOLERANCE)
        elif self.op == "top_k":
            expect_close(y, np.sort(x)[..., ::-1][..., :K], 0)
        elif not np.array_equal(
            np.take_along_axis(x, y, -1) if self.op == "argsort" else y, np.sort(x)
        ):
            raise WrongResult("the values are not in order")

    def peer_work(self, peer: Peer) -> Work:
        x = peer.normal(self.shape, "float64" if self.dtype == "float64" else "float32")
        x = abs(x) * 2**28 if "int" in self.dtype else x
        x = peer.cast(x, peer.upload(np.zeros(1, self.dtype)))

        def work(x: Array) -> Array:
            if self.op == "top_k":
                return peer.top_k(x, K)
            return peer.median(x) if self.op == "median" else getattr(peer.xp, self.op)(x)

        return peer.bind(work, x)


class RaggedSort(Case):
    specialists = ("Awkward",)

    def __init__(self, op: str, lists: Lists, ratio: float | None = None) -> None:
        self.op, self.lists = op, lists
        self.name = f"{op} float32, {lists}"
        self.target = Target("peer", ratio) if ratio else None
        self.moved_bytes = (8 if op == "segment_sort" else 12) * lists.count + lists.offsets.nbytes

    def create_inputs(self, client: arrayd.Client) -> None:
        client.put("offsets", self.lists.offsets)
        draw(client, (self.lists.count,), "float32")

    def call(self) -> dict[str, Any]:
        return step(self.op, "y", x="x", offsets="offsets")

    def check(self, client: arrayd.Client) -> None:
        for first in sample_positions(len(self.lists.offsets) - LISTS_PER_SAMPLE, 5).tolist():
            offsets = self.lists.offsets[first : first + LISTS_PER_SAMPLE + 1]
            index = [[int(offsets[0]), int(offsets[-1]), 1]]
            x, y = (client.call("slice", x=name, index=index) for name in "xy")
            for start, end in itertools.pairwise(offsets - offsets[0]):
                self._check_list(x[start:end], y[start:end])

    def _check_list(self, x: NDArray[Any], y: NDArray[Any]) -> None:
        if not np.array_equal(y if self.op == "segment_sort" else x[y], np.sort(x)):
            raise WrongResult("a list is not in order")

    def peer_work(self, peer: Peer) -> Work | None:
        if not isinstance(peer, Awkward):
            return None
        lists = peer.lists(peer.normal((self.lists.count,), "float32"), self.lists.offsets)
        sort = peer.ak.sort if self.op == "segment_sort" else peer.ak.argsort
        return lambda: sort(lists, axis=1)


def cases(quick: bool) -> list[Case]:
    def size(*shape: int) -> tuple[int, ...]:
        return (max(shape[0] >> 13, 2), *shape[1:]) if quick else shape

    long, count = size(1 << 26), 1 << (15 if quick else 27)
    return [
        Ordering("sort", long, ratio=1.05),
        Ordering("sort", size(65536, 1024), ratio=1 / 1.5),
        Ordering("median", long, ratio=1 / 3),
        Ordering("median", size(16384, 4096), ratio=1 / 3),
        Ordering("top_k", size(16384, 4096), ratio=1 / 3),
        RaggedSort("segment_sort", Lists(count, 4), 1 / 2),
        RaggedSort("segment_sort", Lists(count, 200), 1 / 10),
        Ordering("sort", size(1_000_003)),
        Ordering("sort", size(1 << 25), "float64"),
        Ordering("sort", size(1 << 25), "int64"),
        Ordering("argsort", size(1 << 25)),
        Ordering("sort", size(5_000_000, 12)),
        Ordering("sort", size(200_000, 300), "float64"),
        Ordering("argsort", size(65536, 1024)),
        Ordering("sort", size(12_000, 5000)),
        Ordering("median", size(1 << 25), "float64"),
        Ordering("median", size(600_000, 101)),
        Ordering("median", size(65536, 1000)),
        Ordering("median", size(600, 100_000)),
        Ordering("top_k", long),
        Ordering("top_k", size(1024, 50_000), "float16"),
        RaggedSort("segment_argsort", Lists(count, 4)),
        RaggedSort("segment_sort", Lists(count, 20)),
        RaggedSort("segment_sort", Lists(count, 8, head=count // 2)),
    ]
